//! Renders that are only looked at read the cluster through becalm's mirror.

use serde_json::json;

use crate::support::*;

on_both_helms!(a_plan_asks_the_cluster_once_for_what_all_its_renders_need);

/// It edits what it has looked up, and prints a number that a round through JSON would turn into 2e+06.
const CHART: &str = r#"
{{- $_ := unset (lookup "apps/v1" "Deployment" .Release.Namespace "other") "spec" }}
{{- $live := (lookup "v1" "Secret" .Release.Namespace "db").data | default dict }}
{{- $other := lookup "apps/v1" "Deployment" .Release.Namespace "other" }}
apiVersion: v1
kind: Secret
metadata: {name: db}
data:
  password: {{ $live.password | default (randAlphaNum 16 | b64enc) }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  level: {{ .Values.level | default "info" }}
  found: "{{ $other.spec.progressDeadlineSeconds }}"
  cluster: "{{ .Capabilities.KubeVersion.Minor }} {{ .Capabilities.APIVersions.Has "policy/v1beta1" }}"
"#;

fn a_plan_asks_the_cluster_once_for_what_all_its_renders_need(helm: Helm) {
    let release = Release::new(helm, "objects");
    release.template(CHART);
    release
        .kubectl(&[
            "create",
            "deployment",
            "other",
            "--image=app:1",
            "--replicas=0",
        ])
        .succeeded();
    release.patch(
        "Deployment/other",
        &json!({"spec": {"progressDeadlineSeconds": 2_000_000}}),
    );
    release.deploy(&[]);
    assert!(release.deploy(&[]).kept("Secret/db"));
    assert_eq!(release.get("ConfigMap/settings").data("found"), "2000000");

    let oldest = if helm == Helm::V3 {
        "helm3-oldest"
    } else {
        "helm4-oldest"
    };
    for release in [release.with_tools(oldest), release] {
        let release = release
            .with_env("BECALM_LOG", "debug")
            .with_env("HELM_KUBEAPISERVER", release.plane.url());
        assert!(
            release
                .plan(&[])
                .objects(|change| change.action != "unchanged")
                .is_empty()
        );
        let log = release.run_plan(&["--set=level=debug"]).succeeded().stderr;
        let count = |words: &str| log.matches(words).count();
        assert_eq!(count("Helm has rendered"), 3, "{log}");
        assert_eq!(count("running Helm subcommand=\"upgrade\""), 3, "{log}");
        assert_eq!(count("/deployments/other "), 1, "{log}");
        assert_eq!(count("uri=/apis "), 1, "{log}");
    }
}

#[test]
fn a_signal_during_an_experiment_stores_no_revision() {
    let release = Release::new(Helm::V3, "objects");
    release.template(CHART);
    let other = ["create", "deployment", "other", "--image=app:1"];
    release.kubectl(&other).succeeded();
    release.deploy(&[]);
    // Only the Helms that the mirror serves are given a cache of their own.
    let script = r#"#!/bin/sh
[ -z "$KUBECACHEDIR" ] || { kill -TERM "$PPID"; exec sleep 10; }
exec helm "$@"
"#;
    let outcome = release
        .with_env("BECALM_HELM", release.write("cancelling", script))
        .upgrade(&["--set=level=debug"])
        .failed()
        .said(&["interrupted"]);
    assert!(!outcome.stderr.contains("warning"), "{}", outcome.stderr);
    assert_eq!(release.revisions(), ["deployed"]);
}
