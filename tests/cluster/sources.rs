//! Where charts and values come from: repositories, registries, signed archives and Helm's plugins.

use std::fs;
use std::net::TcpStream;

use crate::support::file_server::{self, Files};
use crate::support::*;

on_both_helms!(
    a_chart_comes_from_an_oci_registry,
    a_downloader_plugin_gives_values_and_fetches_the_chart_once,
    the_secrets_plugin_works,
    a_deploy_through_an_unknown_plugin_is_announced,
);
on_one_helm!(
    Helm::V4;
    a_chart_comes_from_a_repository,
);
on_one_helm!(
    Helm::V3;
    a_signature_is_verified,
);

const ARCHIVE: &str = "packages/passwords-0.1.0.tgz";

fn packaged(helm: Helm) -> Release {
    let release = Release::new(helm, "passwords").with_tools("publishing");
    release
        .run(&["helm", "package", "./chart", "--destination", "packages"])
        .succeeded();
    release
}

fn deploy_twice_from(release: &Release, source: &[&str]) {
    let upgrade = [
        &["helm", "upgrade", "--install", "shop", "--version", "0.1.0"],
        source,
    ]
    .concat();
    assert!(
        release
            .becalm(&upgrade)
            .succeeded()
            .after
            .get("Secret/db")
            .is_some()
    );
    release.becalm(&upgrade).succeeded().changed_nothing();
}

fn install_plugin(release: &Release, name: &str, fields: &str, script: &str) {
    release.write(&format!("{name}/run"), script);
    release.write(
        &format!("{name}/plugin.yaml"),
        &format!("name: {name}\nversion: 0.1.0\n{fields}"),
    );
    release
        .run(&["helm", "plugin", "install", &format!("./{name}")])
        .succeeded();
}

fn a_chart_comes_from_a_repository(helm: Helm) {
    let release = packaged(helm);
    release
        .run(&["helm", "repo", "index", "packages"])
        .succeeded();
    let address = file_server::serve(Files::from([
        (
            "/index.yaml".into(),
            release.read("packages/index.yaml").into(),
        ),
        (
            "/passwords-0.1.0.tgz".into(),
            fs::read(release.folder.join(ARCHIVE)).unwrap(),
        ),
    ]));
    release
        .run(&["helm", "repo", "add", "local", &format!("http://{address}")])
        .succeeded();
    deploy_twice_from(&release, &["local/passwords"]);
}

fn a_chart_comes_from_an_oci_registry(helm: Helm) {
    let release = packaged(helm);
    let [port] = free_ports();
    let address = format!("127.0.0.1:{port}");
    let _registry = release.start(&["crane", "registry", "serve", "--address", &address]);
    wait_until("the registry", || TcpStream::connect(&address).is_ok());
    let charts = format!("oci://{address}/charts");
    release
        .run(&["helm", "push", ARCHIVE, &charts, "--plain-http"])
        .succeeded();
    deploy_twice_from(&release, &[&format!("{charts}/passwords"), "--plain-http"]);
}

fn a_downloader_plugin_gives_values_and_fetches_the_chart_once(helm: Helm) {
    let release = packaged(helm);
    let script = format!(
        "#!/bin/sh\ncd '{}'\necho \"$4\" >>fetched\ncat \"${{4#shelf://}}\"\n",
        release.folder.display()
    );
    install_plugin(
        &release,
        "shelf",
        "downloaders: [{command: run, protocols: [shelf]}]\n",
        &script,
    );
    release.write("packages/values.yaml", "host: replica\n");
    deploy_twice_from(
        &release,
        &[
            &format!("shelf://{ARCHIVE}"),
            "-f",
            "shelf://packages/values.yaml",
        ],
    );
    assert!(
        release
            .get("Secret/client")
            .data("url")
            .ends_with("@replica/shop")
    );
    assert_eq!(release.read("fetched").matches(ARCHIVE).count(), 2);
}

fn a_signature_is_verified(helm: Helm) {
    let release = packaged(helm);
    let install = [
        "helm",
        "install",
        "shop",
        ARCHIVE,
        "--verify",
        "--keyring=public.gpg",
    ];
    let gpg = |words: &[&str]| {
        let start = [
            "gpg",
            "--batch",
            "--pinentry-mode=loopback",
            "--passphrase=",
        ];
        release.run(&[&start, words].concat()).succeeded();
    };
    gpg(&["--quick-generate-key", "charts@example.test", "rsa2048"]);
    gpg(&["--output=public.gpg", "--export"]);
    gpg(&["--output=secret.gpg", "--export-secret-keys"]);
    release.run(&["gpgconf", "--kill", "all"]).succeeded();
    release.becalm(&install).refused(&["prov"]);

    let sign = [
        "--sign",
        "--key=charts@example.test",
        "--keyring=secret.gpg",
    ];
    release
        .run(&[&["helm", "package", "./chart", "-d", "packages"], &sign[..]].concat())
        .succeeded();
    deploy_twice_from(&release, &install[3..]);

    release.write("chart/templates/NOTES.txt", "not what was signed");
    release
        .run(&["helm", "package", "./chart", "-d", "packages"])
        .succeeded();
    release
        .becalm(&[&["helm", "upgrade"], &install[2..]].concat())
        .refused(&["sha256"]);
}

fn the_secrets_plugin_works(helm: Helm) {
    let release = Release::new(helm, "passwords");
    // Like helm-secrets, it decrypts each values file and calls Helm again. Its cipher is base64.
    let wrapper = r#"#!/usr/bin/env bash
clear=$(mktemp) && trap 'rm "$clear"' EXIT
for word; do
  case $word in --evaluate-templates | --ignore-missing-values | true) continue ;; esac
  if [[ $word == *.enc ]]; then base64 -d <"$word" >"$clear" && word=$clear; fi
  words+=("$word")
done
"$HELM_BIN" "${words[@]}"
"#;
    release.write("secrets/run", wrapper);
    release.write(
        "secrets/plugin.yaml",
        "name: secrets\nversion: 0.1.0\ncommand: $HELM_PLUGIN_DIR/run\n",
    );
    release
        .run(&["helm", "plugin", "install", "./secrets"])
        .succeeded();
    release.write("values.enc", "aG9zdDogcmVwbGljYQo=\n");

    let upgrade = [
        "helm",
        "secrets",
        "--evaluate-templates",
        "--ignore-missing-values",
        "true",
        "upgrade",
        "--install",
        "shop",
        "./chart",
        "-f",
        "values.enc",
    ];
    assert!(
        release.becalm(&upgrade).succeeded().after["Secret/client"]
            .data("url")
            .ends_with("@replica/shop")
    );
    release.becalm(&upgrade).succeeded().changed_nothing();
}

fn a_deploy_through_an_unknown_plugin_is_announced(helm: Helm) {
    let release = Release::new(helm, "passwords");
    let script = "#!/bin/sh\necho wrapped >&2\nexec \"$HELM_BIN\" \"$@\"\n";
    install_plugin(&release, "wrap", "command: $HELM_PLUGIN_DIR/run\n", script);
    let outcome = release
        .becalm(&["helm", "wrap", "install", "shop", "./chart"])
        .succeeded();
    let (before, _) = outcome.stderr.split_once("wrapped").unwrap();
    assert!(before.contains("without becalm"));
}
