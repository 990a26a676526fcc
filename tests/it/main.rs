//! The product as its users meet it: the command, and the library's public functions.

mod advice;
mod captioning;
mod classes;
mod data_sets;
mod demo;
mod extraction;
mod inputs;
mod inspection;
mod kg;
mod languages;
mod limits;
mod metrics;
mod parser;
mod ranks;
mod rating;
mod records;
mod resuming;
mod runs;
mod segments;
mod steering;
mod stored;
mod strangers;
mod support;
mod terminal;
mod videos;
