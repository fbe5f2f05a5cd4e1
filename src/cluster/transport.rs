//! Sends one request to the API server and waits for its answer.

use std::time::{Duration, Instant};

use http::HeaderValue;
use http::header::ACCEPT;
use http_body_util::BodyExt;
use serde_json::Value;

use super::connection;
use super::failure::{self, Answer, Failure};
use crate::diagnostic::{Context, Result};
use crate::helm::CommandLine;

/// How many requests one task has under way at once: enough to hide the latency, too few to be throttled.
pub const CONCURRENCY: usize = 12;
/// Longer than the 30 seconds that an admission webhook may take. Includes the client's retries after a 429 or a 503.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(40);
pub(super) const JSON: &str = "application/json";

pub(super) struct Transport {
    client: kube::Client,
    runtime: tokio::runtime::Runtime,
    /// The API server's address.
    pub server: String,
}

impl Transport {
    pub fn connect(line: &CommandLine) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .context("cannot start the Kubernetes client")?;
        let config = runtime.block_on(connection::config(line))?;
        let server = config.cluster_url.to_string();
        let client = runtime
            .block_on(async { kube::Client::try_from(config) })
            .map_err(|error| failure::cause_of(&error))
            .context("cannot set up the Kubernetes client")?;
        Ok(Self {
            client,
            runtime,
            server,
        })
    }

    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// Reads a path that is no resource, in one of the media types in `accept`.
    pub fn get(&self, path: &str, accept: &'static str) -> Answer<Value> {
        self.send(
            http::Request::get(path)
                .header(ACCEPT, accept)
                .body(Vec::new()),
        )
    }

    /// Takes a request as a builder gives it. Logs neither body, since either may be a Secret.
    pub fn send(
        &self,
        request: std::result::Result<http::Request<Vec<u8>>, impl std::error::Error + 'static>,
    ) -> Answer<Value> {
        let mut request = request.map_err(Failure::unreachable)?;
        request
            .headers_mut()
            .entry(ACCEPT)
            .or_insert(HeaderValue::from_static(JSON));
        let (method, uri) = (request.method().clone(), request.uri().clone());
        let started = Instant::now();
        let answer = self.exchange(request);
        let status = match &answer {
            Ok(_) => "ok",
            Err(Failure::Status(code, _)) => code.as_str(),
            Err(Failure::Unreachable(_)) => "unreachable",
        };
        tracing::debug!(%method, %uri, %status, elapsed = ?started.elapsed(), "API request");
        answer
    }

    fn exchange(&self, request: http::Request<Vec<u8>>) -> Answer<Value> {
        let exchange = async {
            let (head, body) = self
                .client
                .send(request.map(Into::into))
                .await?
                .into_parts();
            Ok::<_, kube::Error>((head.status, body.collect().await?.to_bytes()))
        };
        let timed = self
            .runtime
            .block_on(async { tokio::time::timeout(REQUEST_TIMEOUT, exchange).await });
        let (status, bytes) = timed
            .map_err(Failure::unreachable)?
            .map_err(Failure::unreachable)?;
        let reply = serde_json::from_slice(&bytes);
        if status.is_success() {
            reply.map_err(Failure::unreachable)
        } else {
            Err(Failure::refused(status, &reply.unwrap_or_default()))
        }
    }
}
