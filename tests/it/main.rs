//! The product as its users meet it: the command, and the library's public functions.

mod demo;
mod inputs;
mod kg;
mod metrics;
mod runs;
mod support;
