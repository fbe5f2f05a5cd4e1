//! Puts a client together from kube's layers, with becalm's choice of proxy and TLS under them.

use std::time::Duration;

use base64::prelude::*;
use http::header::USER_AGENT;
use http::{HeaderValue, Request, Response, Uri};
use hyper::rt::{Read, Write};
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connection as Connected, HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::retry::RetryPolicy;
use kube::client::{Body, ConfigExt};
use kube::{Client, Config};
use percent_encoding::percent_decode_str;
use rustls::pki_types::ServerName;
use secrecy::ExposeSecret;
use tower::retry::{Policy, RetryLayer};
use tower::{BoxError, Service, ServiceBuilder};

use super::connection::Connection;
use super::credential::Credential;
use super::{failure, tls};
use crate::diagnostic::{Context, Result};

/// As in client-go.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const SOCKS_PORT: u16 = 1080;
/// Firewalls turn away a request without one, and audit logs show it.
const AGENT: &str = concat!("becalm/", env!("CARGO_PKG_VERSION"));

/// Must be called within the runtime.
pub(super) fn client(connection: &Connection, credential: &Credential) -> Result<Client> {
    let mut config = Config::new(connection.server.clone());
    config
        .headers
        .push((USER_AGENT, HeaderValue::from_static(AGENT)));
    config.auth_info = connection.user.clone();
    // These two are in the credential.
    (config.auth_info.token_file, config.auth_info.exec) = (None, None);
    if let Some(token) = &credential.token {
        config.auth_info.token = Some(token.as_str().into());
    }
    // kube panics on a token that cannot go into a header.
    if let Some(token) = &config.auth_info.token {
        let token = token.expose_secret();
        HeaderValue::from_str(token).context("the token cannot be used")?;
    }
    let uses_tls = |address: &Uri| address.scheme_str() == Some("https");
    // Where nothing is encrypted, the system's roots need not exist.
    let trust = if uses_tls(&connection.server) || connection.proxy.as_ref().is_some_and(uses_tls) {
        &connection.trust
    } else {
        &tls::Trust::Any
    };
    let name = connection.cluster.tls_server_name.clone();
    let stack = Stack {
        config,
        tls: tls::config(trust, credential.identity.as_ref())?,
        server_name: name
            .map(ServerName::try_from)
            .transpose()
            .context("cannot use the TLS server name")?,
    };
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    // Or the first request on each connection waits 40 ms for the server to acknowledge the end of the TLS handshake.
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    let Some(proxy) = &connection.proxy else {
        return stack.over(tcp);
    };
    let login = login_of(proxy);
    if matches!(proxy.scheme_str(), Some("socks5" | "socks5h")) {
        let (host, port) = (
            proxy.host().unwrap_or_default(),
            proxy.port_u16().unwrap_or(SOCKS_PORT),
        );
        let address = format!("socks5://{host}:{port}")
            .parse()
            .context("cannot use the proxy")?;
        let mut socks = SocksV5::new(address, tcp);
        if let Some(Login { user, password }) = login {
            socks = socks.with_auth(user, password);
        }
        return stack.over(socks);
    }
    let mut tunnel = Tunnel::new(proxy.clone(), stack.secured(tcp));
    if let Some(Login { user, password }) = login {
        let basic = format!(
            "Basic {}",
            BASE64_STANDARD.encode(format!("{user}:{password}"))
        );
        tunnel = tunnel.with_auth(basic.parse().context("cannot use the proxy")?);
    }
    stack.over(tunnel)
}

struct Login {
    user: String,
    password: String,
}

fn login_of(proxy: &Uri) -> Option<Login> {
    let (login, _) = proxy.authority()?.as_str().rsplit_once('@')?;
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    Some(Login {
        user: decode(user),
        password: decode(password),
    })
}

struct Stack {
    config: Config,
    tls: rustls::ClientConfig,
    server_name: Option<ServerName<'static>>,
}

impl Stack {
    /// Adds TLS for an `https` address.
    fn secured<C>(&self, connector: C) -> HttpsConnector<C> {
        let mut builder = HttpsConnectorBuilder::new()
            .with_tls_config(self.tls.clone())
            .https_or_http();
        if let Some(name) = &self.server_name {
            builder = builder.with_server_name_resolver(FixedServerNameResolver::new(name.clone()));
        }
        builder.enable_http1().wrap_connector(connector)
    }

    fn over<C>(&self, connector: C) -> Result<Client>
    where
        C: Service<Uri> + Clone + Send + Sync + 'static,
        C::Response: Connected + Read + Write + Send + Unpin + 'static,
        C::Future: Send + 'static,
        C::Error: Into<BoxError>,
    {
        let http = hyper_util::client::legacy::Builder::new(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .build::<_, Body>(self.secured(connector));
        let (attempt, cause) = (
            "cannot set up the Kubernetes client",
            |error: kube::Error| failure::cause_of(&error),
        );
        let service = ServiceBuilder::new()
            .layer(self.config.base_uri_layer())
            .layer(RetryLayer::new(Retries(RetryPolicy::server_retry())))
            .option_layer(self.config.auth_layer().map_err(cause).context(attempt)?)
            .layer(
                self.config
                    .extra_headers_layer()
                    .map_err(cause)
                    .context(attempt)?,
            )
            .map_err(BoxError::from)
            .service(http);
        Ok(Client::new(service, ""))
    }
}

/// As an extension of a request, says that its sender does its own retrying.
#[derive(Clone)]
pub(super) struct NoRetries;

/// kube's retries after a 429, 503 or 504, for every other request.
#[derive(Clone)]
struct Retries(RetryPolicy);

impl<B> Policy<Request<Body>, Response<B>, BoxError> for Retries {
    type Future = tokio::time::Sleep;

    fn retry(
        &mut self,
        request: &mut Request<Body>,
        result: &mut std::result::Result<Response<B>, BoxError>,
    ) -> Option<Self::Future> {
        self.0.retry(request, result)
    }

    fn clone_request(&mut self, request: &Request<Body>) -> Option<Request<Body>> {
        if request.extensions().get::<NoRetries>().is_some() {
            return None;
        }
        Policy::<_, Response<B>, _>::clone_request(&mut self.0, request)
    }
}
