//! Sends one request to the API server and waits for its answer.

use std::mem::ManuallyDrop;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use http::header::ACCEPT;
use http::{HeaderValue, Method, StatusCode};
use http_body_util::BodyExt;
use serde_json::Value;
use tokio::task::AbortHandle;
use tower::BoxError;

use super::connection::Connection;
use super::credential::Credential;
use super::failure::{self, Answer, Failure};
use super::plugin::Plugin;
use super::stack;
use crate::diagnostic::{Context, Result};
use crate::helm::process;

/// How many requests one task has under way at once: enough to hide the latency, too few to be throttled.
pub const CONCURRENCY: usize = 12;
/// Longer than the 30 seconds that an admission webhook may take. Includes the client's retries after a 429 or a 503.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(40);
/// The same after a signal. becalm still takes back its own steps then, if the server answers.
const INTERRUPTED_TIMEOUT: Duration = Duration::from_secs(4);
/// How often a request that waits looks for a signal.
const TICK: Duration = Duration::from_millis(100);
pub(super) const JSON: &str = "application/json";

/// Before each new attempt at a GET whose connection dropped. Most often it was only an idle one that had been closed.
const RETRY_PAUSES: [Duration; 3] = [
    Duration::ZERO,
    Duration::from_millis(300),
    Duration::from_secs(1),
];

type Request = http::Request<Vec<u8>>;
type Response = http::Response<Vec<u8>>;

pub(super) struct Transport {
    pub connection: Connection,
    pub plugin: Option<Plugin>,
    client: Mutex<Option<Authenticated>>,
    /// Whether the last request was given up after a signal. The next ones then get only a moment.
    is_silent: AtomicBool,
    /// Shutting it down would wait for the lookup of a host's name, which hangs when a VPN has dropped.
    runtime: ManuallyDrop<tokio::runtime::Runtime>,
}

#[derive(Clone)]
struct Authenticated {
    client: kube::Client,
    /// What the client was built with.
    credential: Credential,
}

impl Transport {
    pub fn new(connection: Connection) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .context("cannot start the Kubernetes client")?;
        let transport = Self {
            plugin: Plugin::of(&connection),
            connection,
            client: Mutex::default(),
            is_silent: AtomicBool::new(false),
            runtime: ManuallyDrop::new(runtime),
        };
        // Helm would fare no better with a plugin that fails.
        if let Some(plugin) = &transport.plugin {
            plugin.grant()?;
        }
        transport
            .client()
            .map_err(|error| error.hint(failure::WITHOUT_CONNECTION))?;
        Ok(transport)
    }

    /// A new credential takes new connections, since it may be a certificate.
    fn client(&self) -> Result<Authenticated> {
        let mut known = self.client.lock().unwrap_or_else(PoisonError::into_inner);
        let last = known.as_ref().map(|known| &known.credential);
        let credential = Credential::current(&self.connection, self.plugin.as_ref(), last)?;
        if let Some(known) = &*known
            && known.credential == credential
        {
            return Ok(known.clone());
        }
        let _context = self.runtime.enter();
        let client = stack::client(&self.connection, &credential)?;
        Ok(known.insert(Authenticated { client, credential }).clone())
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
        request: std::result::Result<Request, impl std::error::Error + 'static>,
    ) -> Answer<Value> {
        self.send_for(REQUEST_TIMEOUT, request)
    }

    /// The same with another timeout.
    pub fn send_for(
        &self,
        timeout: Duration,
        request: std::result::Result<Request, impl std::error::Error + 'static>,
    ) -> Answer<Value> {
        let body = self.send_within(timeout, request)?;
        serde_json::from_slice(&body)
            .map_err(|_| Failure::Unreadable(format!("what {} sent is not JSON", self.route())))
    }

    /// The same for an answer that need not be JSON.
    pub fn send_within(
        &self,
        timeout: Duration,
        request: std::result::Result<Request, impl std::error::Error + 'static>,
    ) -> Answer<Vec<u8>> {
        let response = self.logged(request.map_err(Failure::not_sent)?, timeout)?;
        if response.status().is_success() {
            return Ok(response.into_body());
        }
        let reply = serde_json::from_slice(response.body());
        Err(Failure::refused(
            response.status(),
            &reply.unwrap_or_default(),
        ))
    }

    /// Gives the server's response as it is, whatever its status.
    pub fn pass_on(&self, request: http::Result<Request>) -> Answer<Response> {
        self.logged(request.map_err(Failure::not_sent)?, REQUEST_TIMEOUT)
    }

    fn logged(&self, mut request: Request, timeout: Duration) -> Answer<Response> {
        request
            .headers_mut()
            .entry(ACCEPT)
            .or_insert(HeaderValue::from_static(JSON));
        let (method, uri) = (request.method(), request.uri());
        let started = Instant::now();
        let answer = self.exchange(&request, timeout);
        let code = answer.as_ref().map(Response::status);
        let status = match &code {
            Ok(code) if code.is_success() => "ok",
            Ok(code) => code.as_str(),
            Err(_) => "unreachable",
        };
        tracing::debug!(%method, %uri, %status, elapsed = ?started.elapsed(), "API request");
        answer
    }

    /// Runs a task with the client, beside the caller, until it ends or is aborted.
    pub fn spawn<F>(&self, task: impl FnOnce(kube::Client) -> F) -> Answer<AbortHandle>
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let client = self.client().map_err(Failure::not_sent)?.client;
        Ok(self.runtime.spawn(task(client)).abort_handle())
    }

    fn exchange(&self, request: &Request, timeout: Duration) -> Answer<Response> {
        let mut pauses = RETRY_PAUSES.iter();
        let mut plugin = self.plugin.as_ref();
        loop {
            let Authenticated { client, credential } = self.client().map_err(Failure::not_sent)?;
            let response = match self.attempt(&client, request.clone(), timeout) {
                Ok(Some(response)) => response,
                Ok(None) => return Err(Failure::Interrupted),
                Err(error) => {
                    // Any other request may have had its effect.
                    if request.method() == Method::GET
                        && failure::is_dropped(&*error)
                        && let Some(pause) = pauses.next()
                    {
                        thread::sleep(*pause);
                        continue;
                    }
                    return Err(Failure::Unreachable(format!(
                        "{}: {}",
                        self.route(),
                        failure::cause_of(&*error)
                    )));
                }
            };
            // A credential can end before the time that its plugin gave, or without one.
            if response.status() == StatusCode::UNAUTHORIZED
                && let Some(plugin) = plugin.take()
            {
                plugin.forget(&credential.token, &credential.identity);
                continue;
            }
            return Ok(response);
        }
    }

    /// `None` if it is given up after a signal.
    fn attempt(
        &self,
        client: &kube::Client,
        request: Request,
        timeout: Duration,
    ) -> std::result::Result<Option<Response>, BoxError> {
        let exchange = async {
            let (head, body) = client.send(request.map(Into::into)).await?.into_parts();
            let body = body.collect().await?.to_bytes().into();
            Ok::<_, BoxError>(http::Response::from_parts(head, body))
        };
        let started = Instant::now();
        self.runtime.block_on(async {
            let mut exchange = pin!(tokio::time::timeout(timeout, exchange));
            loop {
                if let Ok(response) = tokio::time::timeout(TICK, &mut exchange).await {
                    self.is_silent.store(false, Ordering::Relaxed);
                    return response?.map(Some);
                }
                let has_waited_enough = started.elapsed() > INTERRUPTED_TIMEOUT
                    || self.is_silent.load(Ordering::Relaxed);
                if has_waited_enough && process::check_interrupt().is_err() {
                    self.is_silent.store(true, Ordering::Relaxed);
                    return Ok(None);
                }
            }
        })
    }

    /// The server and the proxy, without any password in their addresses.
    fn route(&self) -> String {
        let shown = |address: &http::Uri| {
            let authority = address.authority().map_or("", |it| it.as_str());
            authority.rsplit('@').next().unwrap_or_default().to_owned()
        };
        let server = shown(&self.connection.server);
        match &self.connection.proxy {
            Some(proxy) => format!("{server} through the proxy {}", shown(proxy)),
            None => server,
        }
    }
}
