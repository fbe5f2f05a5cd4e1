//! Releases that the first release of becalm deployed open whole, and nothing in them restarts.
//!
//! `tests/data/handover` has the manifests that commit 3a7a61b stored for `testcharts/handover`, after
//! an install, a new chart version and one more upgrade. Plain Helm stores them again here.

use crate::support::*;

on_both_helms!(
    nothing_restarts_reruns_or_rotates,
    a_change_made_in_the_handover_is_not_lost
);

const ROLLME: &str = "--set=podAnnotations.rollme=one";

fn as_it_was_left(helm: Helm) -> Release {
    let release = Release::new(helm, "handover");
    release.bump_chart_version();
    let manifest = match helm {
        Helm::V3 => include_str!("../data/handover/helm3.yaml"),
        Helm::V4 => include_str!("../data/handover/helm4.yaml"),
    };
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
    assert!(
        release
            .get("Deployment/web")
            .annotation("becalm/checksums")
            .is_some()
    );
    release
}

fn nothing_restarts_reruns_or_rotates(helm: Helm) {
    let release = as_it_was_left(helm);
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

fn a_change_made_in_the_handover_is_not_lost(helm: Helm) {
    let outcome = as_it_was_left(helm).deploy(&[ROLLME, "--set=level=debug"]);
    assert!(outcome.caused(&["Deployment/agent"], &[]).kept("Secret/db"));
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
