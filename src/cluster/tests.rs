//! What a real server cannot be made to do on demand.

use std::io::{BufRead, BufReader, Write as _};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use base64::prelude::*;
use serde_json::{Value, json};

use super::{Cluster, Failure, Mirror, Sender, Write};
use crate::diagnostic::Result;
use crate::helm::CommandLine;
use crate::k8s::Object;

fn connect(server: &str, user: &Value) -> Result<Cluster> {
    let kubeconfig = json!({
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "clusters": [{"name": "test", "cluster": {}}],
        "users": [{"name": "test", "user": user}],
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, kubeconfig.to_string()).unwrap();
    let path = file.path().to_str().unwrap();
    Cluster::connect(&CommandLine::parse([
        "--kubeconfig",
        path,
        "--kube-context=test",
        "--kube-apiserver",
        server,
    ]))
}

/// A server on loopback that gives these answers in turn, and its address. For the code 0 it hangs up.
fn serve(answers: Vec<(u16, Value)>) -> String {
    serve_and_tell(answers).0
}

/// The same, with the lines of the head of each request.
fn serve_and_tell(answers: Vec<(u16, Value)>) -> (String, Receiver<Vec<String>>) {
    let (tell, heard) = mpsc::channel();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for (code, body) in answers {
            let (mut stream, _) = listener.accept().unwrap();
            let lines = BufReader::new(&stream).lines().map(|line| line.unwrap());
            let _ = tell.send(lines.take_while(|line| !line.is_empty()).collect());
            if code == 0 {
                continue;
            }
            write!(
                stream,
                "HTTP/1.1 {code} Status\r\nConnection: close\r\n\r\n{body}"
            )
            .unwrap();
        }
    });
    (address, heard)
}

#[test]
fn a_list_outlasts_throttling_and_an_expired_continue_token() {
    let pod = |name: &str| json!({"metadata": {"name": name}});
    let server = serve(vec![
        (
            200,
            json!({"resources": [{"name": "pods", "kind": "Pod", "namespaced": true}]}),
        ),
        (429, json!({})),
        (
            200,
            json!({"metadata": {"continue": "next"}, "items": [pod("a")]}),
        ),
        (410, json!({})),
        (200, json!({"items": [pod("a"), pod("b")]})),
    ]);
    let pods = connect(&server, &json!({}))
        .unwrap()
        .list("v1", "Pod", "shop", "")
        .unwrap();
    assert_eq!(
        pods.iter().map(Object::name).collect::<Vec<_>>(),
        ["a", "b"]
    );
}

#[test]
fn a_failing_credential_plugin_gives_nothing_away() {
    let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "false", "interactiveMode": "Never",
        "env": [{"name": "CLIENT_SECRET", "value": "hunter2"}]});
    let message = connect(&serve(Vec::new()), &json!({"exec": exec}))
        .err()
        .unwrap()
        .to_string();
    assert!(
        message.contains("credential plugin") && !message.contains("hunter2"),
        "{message}"
    );
}

fn discovery() -> (u16, Value) {
    (
        200,
        json!({"resources": [{"name": "pods", "kind": "Pod", "namespaced": true}]}),
    )
}

#[test]
fn only_a_get_is_sent_again_after_a_dropped_connection() {
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}});
    let (dropped, found) = ((0, Value::Null), (200, pod.clone()));
    let server = serve(vec![
        dropped.clone(),
        dropped.clone(),
        discovery(),
        found.clone(),
        dropped,
        found,
    ]);
    let cluster = connect(&server, &json!({})).unwrap();
    assert_eq!(cluster.get(&pod).unwrap(), Some(pod.clone()));
    let failure = cluster
        .write(&pod, Write::Create, Sender::Becalm)
        .unwrap_err();
    assert!(
        failure.to_string().contains(&server["http://".len()..]),
        "{failure}"
    );
}

#[test]
fn an_answer_that_is_no_list_is_not_an_empty_one() {
    let cluster = connect(&serve(vec![discovery(), (200, json!({}))]), &json!({})).unwrap();
    assert!(cluster.list("v1", "Pod", "shop", "").is_err());
}

#[test]
fn a_token_that_fits_no_header_is_an_error() {
    let error = connect(&serve(Vec::new()), &json!({"token": "hunter2\n"}))
        .err()
        .unwrap()
        .to_string();
    assert!(
        error.contains("token") && !error.contains("hunter2"),
        "{error}"
    );
}

#[test]
fn a_plugin_runs_again_when_its_token_is_turned_down() {
    let runs = tempfile::NamedTempFile::new().unwrap();
    let script = r#"echo >>"$0"; echo '{"status": {"token": "a"}}'"#;
    let exec =
        json!({"command": "sh", "args": ["-c", script, runs.path()], "interactiveMode": "Never"});
    let server = serve(vec![
        discovery(),
        (401, json!({})),
        (200, json!({"items": []})),
    ]);
    let cluster = connect(&server, &json!({"exec": exec})).unwrap();
    assert!(cluster.list("v1", "Pod", "shop", "").unwrap().is_empty());
    assert_eq!(std::fs::read_to_string(runs).unwrap(), "\n\n");
}

#[test]
fn a_request_has_a_user_agent_and_its_name_encoded_once() {
    let (server, heard) = serve_and_tell(vec![discovery(), (200, json!({}))]);
    let name = "system:a_b c?d#é";
    let object =
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": "shop"}});
    connect(&server, &json!({})).unwrap().get(&object).unwrap();
    let head = heard.iter().nth(1).unwrap();
    assert_eq!(
        head[0],
        "GET /api/v1/namespaces/shop/pods/system:a_b%20c%3Fd%23%C3%A9 HTTP/1.1"
    );
    assert!(
        head.iter()
            .any(|line| line.starts_with("user-agent: becalm/"))
    );
}

#[test]
fn a_request_that_cannot_be_made_is_not_an_unreachable_cluster() {
    let cluster = connect(&serve(vec![discovery()]), &json!({})).unwrap();
    let object = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a/b"}});
    assert_eq!(cluster.get(&object).unwrap(), None);
    let failure = cluster.write(&object, Write::Replace, Sender::Becalm);
    assert!(matches!(failure, Err(Failure::NotSent(_))), "{failure:?}");
}

/// The status and body that the mirror gives for a request such as `GET /version`, with its password or with another.
fn through(mirror: &Mirror, request: &str, password: Option<&str>) -> (u16, String) {
    let config = std::fs::read(mirror.kubeconfig().unwrap()).unwrap();
    let config: Value = serde_json::from_slice(&config).unwrap();
    let proxy = config["clusters"][0]["cluster"].text("proxy-url");
    let (login, address) = proxy["http://".len()..].split_once('@').unwrap();
    let login = password.map_or(login.into(), |it| format!("becalm:{it}"));
    let mut stream = TcpStream::connect(address).unwrap();
    let head = format!(
        "Proxy-Authorization: Basic {}",
        BASE64_STANDARD.encode(login)
    );
    write!(
        stream,
        "{request} HTTP/1.1\r\n{head}\r\nConnection: close\r\n\r\n"
    )
    .unwrap();
    let response = std::io::read_to_string(stream).unwrap();
    let (head, body) = response.split_once("\r\n\r\n").unwrap();
    (
        head.split(' ').nth(1).unwrap().parse().unwrap(),
        body.into(),
    )
}

#[test]
fn the_mirror_asks_once_unless_the_answer_is_a_failure_that_may_pass() {
    let server = serve(vec![
        (503, json!("broken")),
        (200, json!("1.34")),
        (404, json!("none")),
    ]);
    let cluster = connect(&server, &json!({})).unwrap();
    let mirror = Mirror::new(&cluster, false);
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db", "namespace": "shop"}});
    mirror.learn([&secret].into_iter());

    let answers = [
        ("GET /version", 503, json!("broken")),
        ("GET /version", 200, json!("1.34")),
        ("GET /version?timeout=32s", 200, json!("1.34")),
        ("GET /api/v1/namespaces/shop/secrets/db", 200, secret),
        (
            "GET /api/v1/namespaces/shop/secrets/other",
            404,
            json!("none"),
        ),
        (
            "GET /api/v1/namespaces/shop/secrets/other",
            404,
            json!("none"),
        ),
    ];
    for (request, code, body) in answers {
        assert_eq!(
            through(&mirror, request, None),
            (code, body.to_string()),
            "{request}"
        );
    }
}

#[test]
fn the_mirror_passes_on_no_write_and_nothing_without_its_password() {
    let (server, heard) = serve_and_tell(vec![(200, json!({}))]);
    let cluster = connect(&server, &json!({})).unwrap();
    let mirror = Mirror::new(&cluster, true);
    assert_eq!(through(&mirror, "GET /version", Some("guess")).0, 407);
    for method in ["POST", "PUT", "PATCH", "DELETE"] {
        assert_eq!(
            through(&mirror, &format!("{method} /api/v1/namespaces/shop"), None).0,
            405
        );
    }

    through(
        &mirror,
        "GET /api/v1/secrets?labelSelector=name%3Dshop%2Cowner%3Dhelm",
        None,
    );
    let first = heard.recv().unwrap();
    assert_eq!(
        first[0],
        "GET /api/v1/secrets?labelSelector=name%3Dshop%2Cowner%3Dhelm%2Cstatus%21%3Dsuperseded HTTP/1.1"
    );
    assert!(
        !first
            .concat()
            .to_lowercase()
            .contains("proxy-authorization")
    );
}
