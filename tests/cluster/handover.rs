//! Releases that an earlier becalm deployed open whole, and nothing in them restarts.
//!
//! `tests/data/handover` has what two commits stored for `testcharts/handover` in the third revision, after a new chart
//! version: the manifests of 3a7a61b, and the whole revisions of 18c9e6d, with its record and explanation.

use std::io::Write;

use base64::prelude::*;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use crate::support::*;

on_both_helms!(
    nothing_restarts_reruns_or_rotates,
    a_change_made_in_the_handover_is_not_lost,
    an_earlier_revision_is_explained_and_can_be_rolled_back_to,
);

const ROLLME: &str = "--set=podAnnotations.rollme=one";

/// Plain Helm stores the manifest again.
fn with_manifest(helm: Helm, manifest: &str) -> Release {
    let release = Release::new(helm, "handover");
    release.bump_chart_version();
    release.write("stored.yaml", manifest);
    crate::drop_in::add_post_renderer(
        &release,
        "#!/bin/sh\ncat >/dev/null\nexec cat stored.yaml\n",
    );
    for _ in 0..3 {
        release
            .via(Via::PlainHelm)
            .deploy(&[ROLLME, "--post-renderer=own"]);
    }
    release
}

fn left_by_3a7a61b(helm: Helm) -> Release {
    let manifest = match helm {
        Helm::V3 => include_str!("../data/handover/helm3.yaml"),
        Helm::V4 => include_str!("../data/handover/helm4.yaml"),
    };
    let release = with_manifest(helm, manifest);
    let web = release.get("Deployment/web");
    assert!(web.annotation("becalm/checksums").is_some());
    release
}

fn left_by_18c9e6d(helm: Helm) -> Release {
    let stored = match helm {
        Helm::V3 => include_str!("../data/handover/revision-helm3.json"),
        Helm::V4 => include_str!("../data/handover/revision-helm4.json"),
    };
    let mut revision: Value = serde_json::from_str(stored).unwrap();
    let release = with_manifest(helm, revision["manifest"].as_str().unwrap());
    revision["namespace"] = json!(release.namespace);
    let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
    packed.write_all(revision.to_string().as_bytes()).unwrap();
    let encoded = BASE64_STANDARD.encode(packed.finish().unwrap());
    let patch = json!({"stringData": {"release": encoded}});
    release.patch("Secret/sh.helm.release.v1.shop.v3", &patch);
    release
}

fn nothing_restarts_reruns_or_rotates(helm: Helm) {
    for release in [left_by_3a7a61b(helm), left_by_18c9e6d(helm)] {
        let first = release.deploy(&[ROLLME]).caused(&[], &[]);
        assert!(first.kept("Secret/db"));
        release.deploy(&[ROLLME]).changed_nothing();
        release.edit("chart/Chart.yaml", "0.2.0", "0.3.0");
        assert!(release.deploy(&[ROLLME]).caused(&[], &[]).kept("Secret/db"));

        let after = release
            .deploy(&["--set=podAnnotations.rollme=two"])
            .caused(&["Deployment/agent"], &[])
            .after;
        assert_eq!(
            after["Deployment/agent"].text("/spec/template/metadata/annotations/rollme"),
            "two"
        );
    }
}

fn a_change_made_in_the_handover_is_not_lost(helm: Helm) {
    for release in [left_by_3a7a61b(helm), left_by_18c9e6d(helm)] {
        let outcome = release.deploy(&[ROLLME, "--set=level=debug"]);
        assert!(outcome.caused(&["Deployment/agent"], &[]).kept("Secret/db"));
    }
}

fn an_earlier_revision_is_explained_and_can_be_rolled_back_to(helm: Helm) {
    let release = left_by_18c9e6d(helm);
    let why = release.becalm(&["why", "shop"]).succeeded();
    why.printed(&["Deployment/agent", "ConfigMap/settings"]);

    release.deploy(&[ROLLME, "--set=level=debug"]);
    let rollback = release.becalm(&["helm", "rollback", "shop", "3"]);
    let rollback = rollback.succeeded().caused(&["Deployment/agent"], &[]);
    assert!(rollback.kept("Secret/db"));
    assert!(release.deploy(&[ROLLME]).caused(&[], &[]).kept("Secret/db"));
}

#[test]
fn a_constant_that_the_filter_hashed_comes_back_with_the_next_restart() {
    let release = Release::new(Helm::V3, "migrations");
    release.write("dated.yaml", "podAnnotations: '{release-date: spring}'");
    let deploy = |flag| release.deploy(&["--values=dated.yaml", flag]);
    release
        .via(Via::Filter)
        .deploy(&["--values=dated.yaml", "--set=level=info"]);
    deploy("--set=level=info").caused(&[], &[]);
    let after = deploy("--set=level=debug").after;
    assert_eq!(
        after["Deployment/web"].text("/spec/template/metadata/annotations/release-date"),
        "spring"
    );
}
