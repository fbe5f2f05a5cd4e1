//! A validating admission webhook on loopback.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::{fs, thread};

use base64::prelude::*;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use super::ControlPlane;

/// The objection to an object, if there is one.
pub type Judge = fn(&Value) -> Option<&'static str>;

type Stream = StreamOwned<ServerConnection, TcpStream>;

/// Answers each connection from the API server. It borrows that one's certificate, which names loopback.
pub(super) fn serve(
    plane: &ControlPlane,
    answer: impl Fn(Stream) -> io::Result<()> + Clone + Send + 'static,
) -> SocketAddr {
    let file = plane.certificate_authority();
    let chain = CertificateDer::pem_file_iter(&file)
        .unwrap()
        .map(Result::unwrap)
        .collect();
    let key = PrivateKeyDer::from_pem_file(file.with_extension("key")).unwrap();
    // ring is what becalm itself is built with.
    #[allow(deprecated)]
    let builder =
        ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let tls = Arc::new(
        builder
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(chain, key)
            .unwrap(),
    );
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let stream = StreamOwned::new(ServerConnection::new(Arc::clone(&tls)).unwrap(), stream);
            let answer = answer.clone();
            thread::spawn(move || answer(stream));
        }
    });
    address
}

/// Has `judge` pass on each ConfigMap that is written.
pub fn register(plane: &ControlPlane, judge: Judge) {
    let url = format!(
        "https://{}",
        serve(plane, move |stream| review(stream, judge))
    );
    let file = plane.certificate_authority();
    let webhook = json!({
        "name": "judge.example.test",
        "clientConfig": {"url": url, "caBundle": BASE64_STANDARD.encode(fs::read(file).unwrap())},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": ["configmaps"]}],
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
    });
    let configuration = json!({"metadata": {"name": "judge"}, "webhooks": [webhook]});
    plane.api.call(
        "POST",
        "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations",
        &configuration,
    );
}

fn review(stream: impl Read + Write, judge: Judge) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    stream
        .by_ref()
        .lines()
        .map_while(Result::ok)
        .find(String::is_empty);
    let asked: Value = serde_json::Deserializer::from_reader(&mut stream)
        .into_iter()
        .next()
        .unwrap_or(Ok(Value::Null))?;
    let objection = judge(&asked["request"]["object"]);
    // With no code of its own, a denial reaches the client as 400, like a malformed object.
    let response = json!({"uid": asked["request"]["uid"], "allowed": objection.is_none(), "status": {"message": objection}});
    let body =
        json!({"apiVersion": asked["apiVersion"], "kind": "AdmissionReview", "response": response})
            .to_string();
    let head = format!(
        "HTTP/1.0 200 OK\r\nContent-Type: application/json\r\nContent-Length: {}",
        body.len()
    );
    stream
        .get_mut()
        .write_all(format!("{head}\r\n\r\n{body}").as_bytes())?;
    stream.get_mut().flush()
}
