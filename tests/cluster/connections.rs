//! Ways to reach a cluster that Helm accepts, and those that it must not.

use std::fs;

use base64::prelude::*;
use serde_json::{Value, json};

use crate::support::*;

on_both_helms!(
    a_plugin_runs_once_however_many_helms_start,
    helm_refreshes_an_expired_credential,
);
on_one_helm!(
    Helm::V4;
    a_plugin_gets_the_terminal,
);

/// With these fields in the kubeconfig's cluster, and this user.
fn reaching(release: &Release, cluster: Value, user: Value) -> Release {
    let mut kubeconfig = release.plane.kubeconfig("admin");
    for (key, value) in cluster.as_object().unwrap() {
        kubeconfig["clusters"][0]["cluster"][key] = value.clone();
    }
    kubeconfig["users"][0]["user"] = user;
    release.with_env(
        "KUBECONFIG",
        release.write("other.kubeconfig", &kubeconfig.to_string()),
    )
}

fn admin() -> Value {
    json!({"token": "admin"})
}

fn installed(helm: Helm) -> Release {
    let release = Release::new(helm, "passwords");
    release.deploy(&[]);
    release
}

#[test]
fn a_kubeconfig_may_be_untidy() {
    let release = installed(Helm::V3);
    release.write("token", "admin\n");
    let authority =
        BASE64_STANDARD.encode(fs::read(release.plane.certificate_authority()).unwrap());
    let wrapped = format!("{}\n{}\n", &authority[..64], &authority[64..]);
    let empty = json!({"token": "admin", "tokenFile": "", "client-certificate": "", "client-certificate-data": "",
        "client-key-data": "", "username": "", "password": "", "as": ""});
    let unused = json!({"apiVersion": "client.authentication.k8s.io/v1beta1", "command": "false", "interactiveMode": ""});
    for (cluster, user) in [
        (json!({}), json!({"token": "", "tokenFile": "token"})),
        (
            json!({"certificate-authority-data": "", "tls-server-name": "", "proxy-url": ""}),
            empty,
        ),
        (
            json!({"certificate-authority": "", "certificate-authority-data": wrapped}),
            admin(),
        ),
        (json!({}), json!({"tokenFile": "token", "exec": unused})),
    ] {
        reaching(&release, cluster, user)
            .deploy(&[])
            .changed_nothing();
    }
}

#[test]
fn odd_proxy_variables_and_missing_roots_do_no_harm() {
    let release = installed(Helm::V3);
    let address = release.plane.url().replace("https://", "");
    let proxied = release
        .with_env("HTTPS_PROXY", address)
        .with_env("NO_PROXY", ",<local>,127.0.0.1");
    proxied.deploy(&[]).changed_nothing();

    let rootless = release
        .with_env("SSL_CERT_FILE", "/dev/null")
        .with_env("SSL_CERT_DIR", "home");
    let skipping = json!({"certificate-authority": null, "insecure-skip-tls-verify": true});
    reaching(&rootless, skipping, admin())
        .deploy(&[])
        .changed_nothing();
    reaching(&rootless, json!({"certificate-authority": null}), admin())
        .upgrade(&[])
        .refused(&["certificate authority", "--post-renderer becalm"]);
}

#[test]
fn the_kubeconfigs_proxy_carries_becalms_requests() {
    let release = installed(Helm::V3);
    let proxy = proxy::Proxy::to(&release.plane);
    let cluster = json!({"proxy-url": format!("http://me:p%40ss@{}", proxy.address)});
    // This command starts no Helm.
    reaching(&release, cluster, admin())
        .with_env("NO_PROXY", "*")
        .becalm(&["prune", "shop"])
        .succeeded();
    assert!(proxy.heard().contains(&BASE64_STANDARD.encode("me:p@ss")));
}

#[test]
fn a_pinned_certificate_is_trusted_for_its_names_only() {
    let release = installed(Helm::V3);
    let chain = fs::read_to_string(release.plane.certificate_authority()).unwrap();
    let own = chain
        .split_inclusive("-----END CERTIFICATE-----\n")
        .next()
        .unwrap();
    let pin = release.write("pin.crt", own);
    reaching(&release, json!({"certificate-authority": pin}), admin())
        .deploy(&[])
        .changed_nothing();

    let misnamed = json!({"certificate-authority": pin, "tls-server-name": "other.example.test"});
    reaching(&release, misnamed, admin())
        .becalm(&["prune", "shop"])
        .refused(&["not valid for name"]);

    release
        .run(&[
            "sh",
            "-c",
            &format!("{SELF_SIGNED} -keyout other.key -out other.crt"),
        ])
        .succeeded();
    reaching(
        &release,
        json!({"certificate-authority": "other.crt"}),
        admin(),
    )
    .upgrade(&[])
    .refused(&["invalid peer certificate", "--post-renderer becalm"]);
}

/// Such a certificate is marked as an authority.
const SELF_SIGNED: &str = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test \
    -addext subjectAltName=IP:127.0.0.1";

#[test]
fn a_self_signed_server_and_a_version_1_client_certificate() {
    let maker = Release::new(Helm::V3, "passwords");
    let script = format!(
        "{SELF_SIGNED} -keyout server.key -out server.crt &&
        openssl req -new -newkey rsa:2048 -nodes -subj /O=system:masters/CN=old -keyout client.key -out client.csr &&
        openssl x509 -req -in client.csr -CA server.crt -CAkey server.key -set_serial 1 -outform der -out client.der"
    );
    maker.run(&["sh", "-c", &script]).succeeded();
    let (certificate, key) = (
        maker.folder.join("server.crt"),
        maker.folder.join("server.key"),
    );
    let client =
        certificates::as_version_1(&fs::read(maker.folder.join("client.der")).unwrap(), &key);
    let plane = ControlPlane::serving(&certificate, &key);
    let user = json!({"client-certificate": maker.write("client.crt", &client), "client-key": maker.folder.join("client.key")});
    let release = reaching(&Release::on(plane, Helm::V3, "passwords"), json!({}), user);
    release.deploy(&[]);
    release.deploy(&[]).changed_nothing();
}

/// With a plugin that counts its runs in `runs`. `status` is a shell word for more fields of its answer.
fn logging_in(release: &Release, mode: &str, prompt: &str, status: &str) -> Release {
    let script = format!(
        r#"#!/bin/sh
[ "$1 $SECRET" = "it's one word hunter2" ] || exit 1
echo run >>runs
{prompt}
printf '{{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {{"token": "admin"%s}}}}' {status}
"#
    );
    release.write("login", &script);
    release.write("runs", "");
    let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "./login", "args": ["it's one word"],
        "env": [{"name": "SECRET", "value": "hunter2"}], "interactiveMode": mode});
    reaching(release, json!({}), json!({"exec": exec}))
}

fn runs(release: &Release) -> usize {
    release.read("runs").lines().count()
}

fn a_plugin_runs_once_however_many_helms_start(helm: Helm) {
    let release = Release::new(helm, "passwords");
    release.add_gates();
    // Taking over from plain Helm takes several renders.
    release.via(Via::PlainHelm).deploy(&[]);
    let user = logging_in(&release, "Never", "echo Touch your key >&2", "''");
    let mut upgrade = user.start_upgrade(&["--set=gates.pre=slow-gate"]);
    upgrade.until_pod("slow-gate");
    for file in release
        .files_in("tmp")
        .iter()
        .filter(|file| file.ends_with("kubeconfig"))
    {
        let text = fs::read_to_string(file).unwrap();
        assert!(!text.contains("token") && !text.contains("hunter2"));
    }
    release.move_pods("slow-gate", PodState::Succeeded);
    upgrade.finish().succeeded().said(&["Touch your key"]);
    assert_eq!(runs(&release), 1);

    release
        .upgrade(&["--kubeconfig", user.kubeconfig()])
        .succeeded()
        .changed_nothing();
    assert_eq!(runs(&release), 2);
    assert!(release.files_in("tmp").is_empty());
}

fn a_plugin_gets_the_terminal(helm: Helm) {
    let release = Release::new(helm, "passwords");
    release.via(Via::PlainHelm).deploy(&[]);
    let prompt = r#"printf 'PIN: ' >&2; [ -t 0 ] && read -r pin && [ "$pin" = 1234 ] || exit 1"#;
    let user = logging_in(&release, "Always", prompt, "''");
    user.upgrade(&[]).refused(&["needs a terminal"]);
    let upgrade = format!("becalm helm upgrade shop ./chart -n {}", release.namespace);
    user.with_stdin("1234\n")
        .run(&["script", "-qec", &upgrade, "/dev/null"])
        .succeeded()
        .printed(&["PIN: "]);
    assert_eq!(runs(&release), 1);
}

fn helm_refreshes_an_expired_credential(helm: Helm) {
    let release = Release::new(helm, "passwords");
    release.add_gates();
    let expiry = r#"", \"expirationTimestamp\": \"$(date -ud +3seconds +%FT%TZ | tee expiry)\"""#;
    let user = logging_in(&release, "Never", r#"cat /proc/$PPID/comm >>asker"#, expiry);
    let mut upgrade = user.start_upgrade(&["--set=gates.pre=slow-gate"]);
    upgrade.until_pod("slow-gate");
    wait_until("the credential to expire", || {
        release
            .read("expiry")
            .trim()
            .parse()
            .is_ok_and(|expiry: jiff::Timestamp| expiry < jiff::Timestamp::now())
    });
    release.move_pods("slow-gate", PodState::Succeeded);
    upgrade.finish().succeeded();
    assert!(release.read("asker").lines().any(|asker| asker == "helm"));
}
