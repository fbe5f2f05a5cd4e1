//! A blocking client for the API server that Helm talks to. Objects are plain JSON.

mod client;
mod connection;
mod discovery;
mod failure;
#[cfg(test)]
mod tests;
mod transport;

pub use client::{Cluster, Sender, Write};
pub use connection::contexts;
pub use discovery::Resource;
pub use failure::{Answer, Failure};
pub use transport::CONCURRENCY;
