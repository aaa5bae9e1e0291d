//! End-to-end tests of the binary, each in a temporary directory.

mod export;
mod help;
mod logging;
mod reading;
mod report;
mod safety;
mod sandbox;
mod stream;
mod tables;
mod times;
