//! A blocking client for the API server that Helm talks to. Objects are plain JSON.

mod client;
mod connection;
mod credential;
mod discovery;
mod failure;
mod kubeconfig;
mod loan;
mod mirror;
mod plugin;
pub mod provider;
mod proxy;
mod stack;
#[cfg(test)]
mod tests;
mod tls;
mod transport;
mod watch;

pub use client::{Cluster, Sender, Write};
pub use connection::{contexts, kubectl_flags};
pub use discovery::Resource;
pub use failure::{Answer, Failure};
pub use mirror::Mirror;
pub use transport::CONCURRENCY;
pub use watch::{Watch, WatchEvent};
