//! Restarts that are needed although the manifest does not change for the pods.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

use base64::prelude::*;
use serde_json::json;

use crate::support::*;

on_both_helms!(
    pods_restart_when_a_hook_recreates_their_service_account,
    a_stuck_pod_makes_way_for_the_fix,
);

const WEB: [&str; 1] = ["Deployment/web"];
const STAMPED: &str = "podAnnotations: '{built: {{ now | unixEpoch | quote }} }'";

#[test]
fn a_stamp_beside_latest_still_restarts() {
    let release = Release::new(Helm::V4, "migrations").never_at_rest();
    release.write("stamped.yaml", STAMPED);
    let flags = [
        "--values=stamped.yaml",
        "--set=image=app:latest,schema=migrate",
    ];
    release.deploy(&flags);
    release
        .with_options(&["--if-changed"])
        .deploy(&flags)
        .caused(&WEB, &[])
        .said(&["pulls the latest app:latest"]);
    // The annotation that restarted the pods stays, since dropping it would restart them again.
    release.write(
        "becalm.yaml",
        "objects: [{match: {name: web}, restart: on-change}]",
    );
    release.deploy(&flags).caused(&[], &[]);
}

#[test]
fn a_migration_runs_with_the_pods_that_pull_its_image() {
    let release = Release::new(Helm::V3, "migrations").never_at_rest();
    release.write(
        "stamped.yaml",
        &format!("{STAMPED}\nname: 'migrate-{{{{ randAlpha 8 | lower }}}}'"),
    );
    let flags = [
        "--values=stamped.yaml",
        "--set=image=app:latest,schema=app:latest",
    ];
    release.deploy(&flags);
    let outcome = release.deploy(&flags);
    assert_eq!(outcome.restarted(), WEB);
    assert_eq!(outcome.new_jobs().len(), 1);
}

#[test]
fn config_that_is_put_back_restarts_its_readers_once() {
    let release = Release::new(Helm::V3, "migrations");
    release.deploy(&[]);
    release.patch("ConfigMap/settings", &json!({"data": {"LEVEL": "trace"}}));
    release.deploy(&[]).caused(&WEB, &[]).said(&["put back"]);
    release.patch("ConfigMap/settings", &json!({"data": {"LEVEL": "trace"}}));
    release
        .becalm(&["helm", "rollback", "shop", "2"])
        .succeeded()
        .caused(&WEB, &[]);
}

/// Stands in front of a registry, and lets only this login through. Gives its own address.
fn behind_a_login(registry: String, login: &str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let header = format!("Basic {login}");
    let pass = move |mut client: TcpStream| -> io::Result<()> {
        let mut reader = BufReader::new(client.try_clone()?);
        // Anything but a method is the start of TLS.
        if !reader
            .fill_buf()?
            .first()
            .is_some_and(u8::is_ascii_uppercase)
        {
            return Ok(());
        }
        let head: Vec<String> = reader
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty())
            .collect();
        if !head.iter().any(|line| line.ends_with(&header)) {
            return client.write_all(
                b"HTTP/1.0 401 Unauthorized\r\nWWW-Authenticate: Basic realm=\"test\"\r\n\r\n",
            );
        }
        let mut server = TcpStream::connect(&registry)?;
        write!(server, "{}\r\nConnection: close\r\n\r\n", head.join("\r\n"))?;
        io::copy(&mut server, &mut client).map(drop)
    };
    thread::spawn(move || {
        listener
            .incoming()
            .flatten()
            .for_each(|client| drop(pass(client)))
    });
    address
}

#[test]
fn a_resolved_image_restarts_only_when_its_digest_moves() {
    let release = Release::new(Helm::V3, "migrations")
        .with_tools("publishing")
        .with_options(&["--resolve-images"]);
    let [port] = free_ports();
    let registry = format!("127.0.0.1:{port}");
    let _registry = release.start(&["crane", "registry", "serve", "--address", &registry]);
    wait_until("the registry", || TcpStream::connect(&registry).is_ok());
    let push = |content: &str| {
        release.write("file", content);
        release
            .run(&["tar", "-cf", "layer.tar", "file"])
            .succeeded();
        let tag = format!("{registry}/app:latest");
        release
            .run(&[
                "crane",
                "append",
                "--oci-empty-base",
                "-f",
                "layer.tar",
                "-t",
                &tag,
            ])
            .succeeded();
    };
    let login = BASE64_STANDARD.encode("shop:opensesame");
    let address = behind_a_login(registry.clone(), &login);
    release.write(
        "home/.docker/config.json",
        &json!({"auths": {&address: {"auth": login}}}).to_string(),
    );
    release.write("stamped.yaml", STAMPED);
    let image = format!("--set=image={address}/app");
    let flags = ["--values=stamped.yaml", &image];

    push("first");
    release.deploy(&flags);
    release.deploy(&flags).changed_nothing();
    push("second");
    release
        .deploy(&flags)
        .caused(&WEB, &[])
        .said(&["has moved"]);
    release.deploy(&flags).changed_nothing();
    release.write("home/.docker/config.json", "{}");
    release
        .never_at_rest()
        .deploy(&flags)
        .caused(&WEB, &[])
        .said(&["cannot tell whether"]);
}

fn pods_restart_when_a_hook_recreates_their_service_account(helm: Helm) {
    let release = Release::new(helm, "migrations").never_at_rest();
    release.write(
        "chart/templates/account.yaml",
        "apiVersion: v1\nkind: ServiceAccount\nmetadata:\n  name: web\n  annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}",
    );
    let flags = ["--set=pod.serviceAccountName=web"];
    let account = || {
        release
            .kubectl(&["get", "sa/web", "-o=jsonpath={.metadata.uid}"])
            .succeeded()
            .stdout
    };
    release.deploy(&flags);
    release
        .deploy(&flags)
        .caused(&WEB, &[])
        .said(&["ServiceAccount/web"]);

    let before = account();
    release
        .with_options(&["--if-changed"])
        .deploy(&flags)
        .changed_nothing();
    release.write(
        "becalm.yaml",
        "objects: [{match: {kind: ServiceAccount}, hook: on-change}]",
    );
    release.deploy(&flags).changed_nothing();
    assert_eq!(account(), before);
    release.kubectl(&["delete", "sa/web"]).succeeded();
    release.deploy(&flags).caused(&WEB, &[]);
}

#[test]
fn pods_restart_after_a_failed_deploy_has_recreated_their_service_account() {
    let release = Release::new(Helm::V3, "migrations");
    release.write(
        "chart/templates/account.yaml",
        "apiVersion: v1\nkind: ServiceAccount\nmetadata:\n  name: web\n  \
         annotations: {helm.sh/hook: 'pre-install,pre-upgrade', helm.sh/hook-weight: '-1', becalm/hook: on-change}",
    );
    let hook = r"--set=pod.serviceAccountName=web,annotations.helm\.sh/hook=pre-upgrade";
    release.deploy(&[hook]);
    release.edit(
        "chart/templates/account.yaml",
        "metadata:",
        "automountServiceAccountToken: true\nmetadata:",
    );
    release.upgrade(&[hook, "--set=schema=fail"]).exited(1);
    release
        .deploy(&[hook])
        .caused(&WEB, &[])
        .said(&["ServiceAccount/web"]);
    release.deploy(&[hook]).caused(&[], &[]);
}

#[test]
fn on_change_counts_config_outside_the_release() {
    let release = Release::new(Helm::V3, "migrations");
    release.create(
        &json!({"kind": "Secret", "metadata": {"name": "outside"}, "stringData": {"key": "first"}}),
    );
    release.deploy(&[]);
    release.write("becalm.yaml", "objects: [{match: {}, restart: on-change}]");
    release.deploy(&[]).caused(&[], &[]);
    release.patch("Secret/outside", &json!({"stringData": {"key": "second"}}));
    release
        .deploy(&[])
        .caused(&WEB, &[])
        .said(&["Secret/outside"]);
    release.deploy(&[]).changed_nothing();
}

fn deploy_store(release: &Release, strategy: &str, image: &str, flags: &[&str]) -> Outcome {
    let labels = json!({"app": "store"});
    let store = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "store"}, "spec": {
        "selector": {"matchLabels": labels},
        "updateStrategy": {"type": strategy},
        "template": {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "store", "image": image}]}},
    }});
    release.write("store.json", &json!({"objects": [store]}).to_string());
    release.deploy(&[&["--values=store.json"], flags].concat())
}

#[test]
fn under_on_delete_the_user_is_told_that_the_pods_stay() {
    let release = Release::new(Helm::V3, "objects");
    assert!(
        !deploy_store(&release, "OnDelete", "store:1", &[])
            .stderr
            .contains("OnDelete")
    );
    deploy_store(&release, "OnDelete", "store:2", &[])
        .said(&["StatefulSet/store keep the old", "OnDelete"]);
}

fn a_stuck_pod_makes_way_for_the_fix(helm: Helm) {
    let release = Release::new(helm, "objects");
    deploy_store(&release, "RollingUpdate", "missing-linger", &[]);
    release.wait_for_pods("missing-linger", 1);
    assert!(deploy_store(&release, "RollingUpdate", "missing-linger", &[]).kept("Pod/store-0"));
    let fix = deploy_store(
        &release,
        "RollingUpdate",
        "store:2",
        &["--wait", "--timeout=60s"],
    )
    .said(&["deleted Pod/store-0"]);
    assert_eq!(fix.after["Pod/store-0"].image(), "store:2");
}
