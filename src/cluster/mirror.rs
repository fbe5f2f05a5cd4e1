//! The *mirror*: a read-only stand-in for the API server, for the Helms whose render is only looked at.
//!
//! Before it renders, each Helm reads the release, the cluster's kinds and every `lookup`, one request after the other.
//! The mirror asks the cluster for each of these once, and gives later Helms the same answer at once. It passes on
//! nothing but a GET, so those Helms cannot change anything.
//!
//! It is an HTTP proxy on loopback. It opens only when a Helm needs it, and takes a password that only a private
//! kubeconfig has.

use std::collections::HashMap;
use std::convert::Infallible;
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use base64::prelude::*;
use http::header::{
    ACCEPT, ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_TYPE, PROXY_AUTHORIZATION, RETRY_AFTER,
};
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode, Uri};
use http_body_util::Full;
use hyper::body::Bytes;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::task::AbortHandle;

use super::client::Cluster;
use super::kubeconfig;
use super::stack::NoRetries;
use super::transport::{JSON, Transport};
use crate::diagnostic::{Context, Result};
use crate::digest::Digest;
use crate::helm::{CommandLine, Helm, PrivateFolder, process};
use crate::k8s::Object;

/// No resolver knows this name, and none is asked: the proxy gets every request.
const SERVER: &str = "http://mirror.becalm.invalid";
const KUBECONFIG: &str = "kubeconfig";

pub struct Mirror<'a> {
    cluster: &'a Cluster,
    answers: Arc<Answers>,
    /// `None` if no port can be opened.
    proxy: OnceLock<Option<Proxy>>,
}

struct Answers {
    transport: Arc<Transport>,
    hides_superseded: bool,
    known: Mutex<HashMap<Question, Slot>>,
}

/// The answer to one question. It has a lock of its own, so that Helms which run side by side ask once.
type Slot = Arc<Mutex<Option<Response<Bytes>>>>;

/// All of a request that reaches the cluster.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Question {
    /// With the query.
    path: String,
    accept: HeaderValue,
}

struct Proxy {
    task: AbortHandle,
    /// Holds the kubeconfig and Helm's cache.
    folder: PrivateFolder,
}

impl<'a> Mirror<'a> {
    /// Helm unpacks every stored revision twice, and looks at a superseded one only if none is deployed. So where the
    /// release `has_a_deployed_revision`, the mirror leaves those out.
    pub fn new(cluster: &'a Cluster, has_a_deployed_revision: bool) -> Self {
        let answers = Answers {
            transport: cluster.transport.clone(),
            hides_superseded: has_a_deployed_revision,
            known: Mutex::default(),
        };
        Self {
            cluster,
            answers: Arc::new(answers),
            proxy: OnceLock::new(),
        }
    }

    /// Takes in the Secrets and ConfigMaps among objects that have just been read. They are what most charts look up.
    pub fn learn<'v>(&self, live: impl Iterator<Item = &'v Value>) {
        for object in live.filter(|it| it.known_kind().is_config()) {
            let Ok(collection) = self.cluster.collection_of(object) else {
                continue;
            };
            let question = Question {
                path: format!("{}/{}", collection.url_path, object.name()),
                accept: HeaderValue::from_static(JSON),
            };
            let slot = self.answers.slot(&question);
            let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
            slot.get_or_insert_with(|| as_json(StatusCode::OK, object));
        }
    }

    /// The same Helm and command, led to the mirror. `None` if that cannot be opened.
    pub fn redirect(&self, helm: &Helm, line: &CommandLine) -> Option<(Helm, CommandLine)> {
        let kubeconfig = self.kubeconfig()?;
        let mut line = line.without_cluster();
        // An install creates them before it renders. The Helm that deploys has done so.
        line.add("skip-crds", "true");
        let cache = kubeconfig.with_file_name("cache");
        Some((helm.with_only(&kubeconfig, &cache), line))
    }

    /// Opens the proxy.
    pub(super) fn kubeconfig(&self) -> Option<PathBuf> {
        let open = || Proxy::open(&self.answers, &self.cluster.namespace).ok();
        let proxy = self.proxy.get_or_init(open).as_ref()?;
        Some(proxy.folder.path().join(KUBECONFIG))
    }
}

impl Proxy {
    fn open(answers: &Arc<Answers>, namespace: &str) -> Result<Self> {
        let attempt = "cannot open a port on loopback";
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).context(attempt)?;
        listener.set_nonblocking(true).context(attempt)?;
        let address = listener.local_addr().context(attempt)?;
        let random = ring::rand::generate::<[u8; 16]>(&ring::rand::SystemRandom::new());
        let login = format!("becalm:{}", hex::encode(random.context(attempt)?.expose()));

        let folder = process::private_folder()?;
        let cluster = json!({"server": SERVER, "proxy-url": format!("http://{login}@{address}")});
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "mirror",
            "contexts": [{"name": "mirror", "context": {"cluster": "mirror", "namespace": namespace}}],
            "clusters": [{"name": "mirror", "cluster": cluster}],
        });
        kubeconfig::write_for_helm(&folder.path().join(KUBECONFIG), &config.to_string())?;

        let authorization = format!("Basic {}", BASE64_STANDARD.encode(login));
        let serving = serve(
            listener,
            Digest::of_bytes(authorization.as_bytes()),
            answers.clone(),
        );
        let task = answers.transport.spawn(|_| serving)?;
        Ok(Self { task, folder })
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn serve(listener: TcpListener, authorization: Digest, answers: Arc<Answers>) {
    let Ok(listener) = tokio::net::TcpListener::from_std(listener) else {
        return;
    };
    while let Ok((stream, _)) = listener.accept().await {
        let _ = stream.set_nodelay(true);
        let answers = answers.clone();
        let service =
            service_fn(move |request| respond(request.map(drop), authorization, answers.clone()));
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
    }
}

async fn respond(
    request: Request<()>,
    authorization: Digest,
    answers: Arc<Answers>,
) -> std::result::Result<Response<Full<Bytes>>, Infallible> {
    let response = match turned_away(&request, authorization) {
        Some(code) => failure(code),
        None => {
            let answer = tokio::task::spawn_blocking(move || answers.to(&request));
            (answer.await).unwrap_or_else(|_| failure(StatusCode::BAD_GATEWAY))
        }
    };
    Ok(response.map(Full::new))
}

fn turned_away(request: &Request<()>, authorization: Digest) -> Option<StatusCode> {
    // How long it takes to compare two digests tells nothing of the password.
    let given = request.headers().get(PROXY_AUTHORIZATION);
    if given.map(|it| Digest::of_bytes(it.as_bytes())) != Some(authorization) {
        Some(StatusCode::PROXY_AUTHENTICATION_REQUIRED)
    } else if request.method() != Method::GET {
        Some(StatusCode::METHOD_NOT_ALLOWED)
    } else {
        None
    }
}

impl Answers {
    fn slot(&self, question: &Question) -> Slot {
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        known.entry(question.clone()).or_default().clone()
    }

    fn to(&self, request: &Request<()>) -> Response<Bytes> {
        let question = Question::of(request.uri(), request.headers(), self.hides_superseded);
        let slot = self.slot(&question);
        let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = &*slot {
            return known.clone();
        }
        let response = self.ask(&question);
        // Any other failure may pass.
        if response.status().is_success() || response.status() == StatusCode::NOT_FOUND {
            *slot = Some(response.clone());
        }
        response
    }

    fn ask(&self, question: &Question) -> Response<Bytes> {
        // Every Helm takes gzip, and a release is large.
        let request = Request::get(&question.path)
            .header(ACCEPT, &question.accept)
            .header(ACCEPT_ENCODING, "gzip");
        // Helm goes on at once after the 503 of an API that is down, such as a broken metrics-server.
        let request = request.extension(NoRetries);
        let Ok(theirs) = self.transport.pass_on(request.body(Vec::new())) else {
            return failure(StatusCode::BAD_GATEWAY);
        };
        let (head, body) = theirs.into_parts();
        let mut response = Response::new(body.into());
        *response.status_mut() = head.status;
        for name in [CONTENT_TYPE, CONTENT_ENCODING, RETRY_AFTER] {
            if let Some(value) = head.headers.get(&name) {
                response.headers_mut().insert(name, value.clone());
            }
        }
        response
    }
}

impl Question {
    fn of(uri: &Uri, headers: &HeaderMap, hides_superseded: bool) -> Self {
        let mut query = form_urlencoded::Serializer::new(String::new());
        for (key, value) in form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()) {
            let lists_revisions = key == "labelSelector" && value.ends_with("owner=helm");
            if lists_revisions && hides_superseded {
                query.append_pair(&key, &format!("{value},status!=superseded"));
            } else if key != "timeout" {
                query.append_pair(&key, &value);
            }
        }
        let path = match query.finish() {
            query if query.is_empty() => uri.path().into(),
            query => format!("{}?{query}", uri.path()),
        };
        let accept = headers.get(ACCEPT).cloned();
        Self {
            path,
            accept: accept.unwrap_or(HeaderValue::from_static(JSON)),
        }
    }
}

fn as_json(code: StatusCode, body: &Value) -> Response<Bytes> {
    let mut response = Response::new(body.to_string().into());
    *response.status_mut() = code;
    (response.headers_mut()).insert(CONTENT_TYPE, HeaderValue::from_static(JSON));
    response
}

fn failure(code: StatusCode) -> Response<Bytes> {
    let status =
        json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code.as_u16()});
    as_json(code, &status)
}
