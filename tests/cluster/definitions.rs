//! The CRDs in `crds/`, and API versions that are gone.

use serde_json::{Value, json};

use crate::support::*;

on_both_helms!(
    a_new_kind_is_served_before_helm_looks_for_it,
    the_crds_of_a_disabled_subchart_do_not_count,
    a_removed_api_version_gets_one_message,
);
on_one_helm!(
    Helm::V4;
    a_stored_version_is_not_dropped,
);
on_one_helm!(
    Helm::V3;
    an_object_that_needs_the_new_crd_is_refused_until_that_is_applied,
    a_version_is_served_until_the_release_has_left_it,
);

/// A CRD whose spec has these properties.
pub fn pool(group: &str, version: &str, properties: &Value) -> Value {
    let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": properties}}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("pools.{group}")},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": "Pool", "plural": "pools"},
            "versions": [{"name": version, "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
        },
    })
}

const POOL: &str = "apiVersion: {{ .Release.Namespace }}.test/v1
kind: Pool
metadata: {name: main}
spec: {{ toJson (.Values.spec | default dict) }}";

fn group(release: &Release) -> String {
    format!("{}.test", release.namespace)
}

fn define(release: &Release, file: &str, version: &str, fields: &[&str]) {
    let properties: Value = fields
        .iter()
        .map(|name| (*name, json!({"type": "integer"})))
        .collect();
    release.write(
        file,
        &pool(&group(release), version, &properties).to_string(),
    );
}

fn with_a_pool(helm: Helm) -> Release {
    let release = Release::new(helm, "objects");
    define(&release, "chart/crds/pool.json", "v1", &["size"]);
    release.template(POOL);
    release.deploy(&[]);
    release
}

fn an_object_that_needs_the_new_crd_is_refused_until_that_is_applied(helm: Helm) {
    let release = with_a_pool(helm);
    assert!(!release.deploy(&[]).stderr.contains("crds/"));
    define(&release, "chart/crds/pool.json", "v1", &["size", "workers"]);
    release
        .deploy(&["--set=spec.size=2"])
        .said(&["--upgrade-crds"]);
    release
        .upgrade(&["--set=spec.workers=3"])
        .refused(&["Pool/main needs the field spec.workers", "--upgrade-crds"]);

    // Values from stdin can be read only once, and this deploy renders twice.
    let upgrading = release
        .with_options(&["--upgrade-crds"])
        .with_stdin("spec: {workers: 3}");
    let digest = upgrading.plan(&["-f", "-"]).digest;
    upgrading
        .with_env("BECALM_EXPECT", digest)
        .upgrade(&["-f", "-"])
        .succeeded();
    let live = release.look_up(&format!("pools.{}/main", group(&release)));
    assert_eq!(live["spec"], json!({"workers": 3}));
}

fn a_new_kind_is_served_before_helm_looks_for_it(helm: Helm) {
    let release = Release::new(helm, "objects");
    release.deploy(&[]);
    define(&release, "chart/crds/pool.json", "v1", &["size"]);
    release.template(POOL);
    release
        .upgrade(&[])
        .refused(&["Pool/main needs pools.", "--upgrade-crds"]);
    release.with_options(&["--upgrade-crds"]).deploy(&[]);
    release.look_up(&format!("pools.{}/main", group(&release)));
}

fn a_stored_version_is_not_dropped(helm: Helm) {
    let release = with_a_pool(helm);
    define(&release, "chart/crds/pool.json", "v2", &["size"]);
    let upgrading = release.with_options(&["--upgrade-crds"]);
    upgrading
        .upgrade(&[])
        .refused(&["cannot drop the version v1", "storedVersions"]);
    let live = release.look_up(&format!("crd/pools.{}", group(&release)));
    assert_eq!(live["spec"]["versions"][0]["name"], "v1");
}

fn the_crds_of_a_disabled_subchart_do_not_count(helm: Helm) {
    let release = Release::new(helm, "objects");
    let dependency = "\ndependencies: [{name: pools, version: 1.0.0, condition: pools.enabled}]\n";
    release.write(
        "chart/Chart.yaml",
        &(release.read("chart/Chart.yaml") + dependency),
    );
    release.write(
        "chart/charts/pools/Chart.yaml",
        "{apiVersion: v2, name: pools, version: 1.0.0}",
    );
    define(
        &release,
        "chart/charts/pools/crds/pool.json",
        "v1",
        &["size"],
    );
    release.deploy(&["--set=pools.enabled=false"]);
    let upgrading = release.with_options(&["--upgrade-crds"]);
    assert_eq!(upgrading.plan(&["--set=pools.enabled=false"]).steps(), NONE);
    assert_eq!(
        upgrading.plan(&["--set=pools.enabled=true"]).steps(),
        [format!(
            "before apply CustomResourceDefinition/pools.{}",
            group(&release)
        )]
    );
}

fn a_removed_api_version_gets_one_message(helm: Helm) {
    let release = with_a_pool(helm);
    let name = format!("pools.{}", group(&release));
    release.kubectl(&["delete", "crd", &name]).succeeded();
    let discovery = format!("/apis/{}/v1", group(&release));
    wait_until("the kind to go", || {
        !release
            .kubectl(&["get", "--raw", &discovery])
            .status
            .success()
    });
    release.template("");
    let outcome = release
        .upgrade(&[])
        .refused(&["Pool/main in", "helm mapkubeapis shop"]);
    assert_eq!(outcome.stderr.matches("error").count(), 1);
}

fn a_version_is_served_until_the_release_has_left_it(helm: Helm) {
    let release = Release::new(helm, "objects");
    let define_both = |serves_beta: bool| {
        let mut definition = pool(&group(&release), "v1", &json!({}));
        let versions = definition["spec"]["versions"].as_array_mut().unwrap();
        let schema = versions[0]["schema"].clone();
        versions.push(
            json!({"name": "v1beta1", "served": serves_beta, "storage": false, "schema": schema}),
        );
        release.write("chart/crds/pool.json", &definition.to_string());
    };
    define_both(true);
    release.template(&POOL.replace("/v1", "/v1beta1"));
    release.deploy(&[]);

    define_both(false);
    release.template(POOL);
    let upgrading = release.with_options(&["--upgrade-crds"]);
    upgrading
        .upgrade(&[])
        .refused(&["cannot stop serving", "once without"]);
    release.deploy(&[]);
    upgrading.deploy(&[]);
}
