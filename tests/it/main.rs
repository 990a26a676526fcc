//! The product as its users meet it: the command, and the library's public functions.

mod captioning;
mod data_sets;
mod demo;
mod extraction;
mod inputs;
mod kg;
mod metrics;
mod parser;
mod runs;
mod stored;
mod support;
mod videos;
