//! becalm as a function of real kustomize, set up as the recipe says.

use serde::Deserialize;
use serde_json::Value;

use crate::markdown::{self, blocks, commands};
use crate::support::*;

const HEADING: &str = "kustomize and kpt";

fn project(kustomization: &str) -> Release {
    let release = Release::new(Helm::V3, "classic");
    release.write(
        "shop.yaml",
        &markdown::read("examples/shop.yaml").replace("rollme", "example.com/built-at"),
    );
    release.write(
        "function.yaml",
        &blocks("docs/post-renderer.md", HEADING, "yaml")[0],
    );
    release.write(
        "kustomization.yaml",
        &format!("transformers: [function.yaml]\n{kustomization}"),
    );
    release
}

fn build(release: &Release) -> Outcome {
    release.run(&commands(&blocks("docs/post-renderer.md", HEADING, "sh")[0])[0])
}

fn objects(outcome: Outcome) -> Vec<Value> {
    let stream = outcome.succeeded().stdout;
    serde_yaml::Deserializer::from_str(&stream)
        .map(|document| Value::deserialize(document).unwrap())
        .collect()
}

fn of_kind(kind: &str, outcome: Outcome) -> Value {
    objects(outcome)
        .into_iter()
        .find(|object| object["kind"] == kind)
        .expect(kind)
}

#[test]
fn it_gives_what_the_plain_filter_gives_with_the_same_settings() {
    let release = project("resources: [shop.yaml]");
    let built = build(&release).printed(&["job/migrate-"]);
    assert_eq!(built.stderr, "");
    assert!(!built.stdout.contains("x7Kq2"));
    release.write("plain.yaml", "stamps: {add: [example.com/built-at]}");
    assert_eq!(
        objects(built),
        objects(release.run(&["becalm", "--config", "plain.yaml", "render", "shop.yaml"]))
    );
}

#[test]
fn config_counts_although_a_prefix_has_renamed_it() {
    let release = project("resources: [shop.yaml]\nnamePrefix: prod-\nnamespace: shop");
    let template = || of_kind("Deployment", build(&release))["spec"]["template"].clone();
    let before = template();
    assert_eq!(
        before["spec"]["containers"][0]["envFrom"][0]["configMapRef"]["name"],
        "prod-settings"
    );
    assert_eq!(objects(build(&release)).len(), 3);
    release.edit("shop.yaml", "logLevel: info", "logLevel: debug");
    assert_ne!(before["metadata"], template()["metadata"]);
}

#[test]
fn a_job_that_reads_generated_config_is_renamed_with_it() {
    let release = project(
        "resources: [job.yaml]\nnameSuffix: -eu\nconfigMapGenerator: [{name: flags, literals: [level=1]}]",
    );
    release.write(
        "job.yaml",
        "apiVersion: batch/v1\nkind: Job\nmetadata: {name: seed}\n\
         spec: {template: {spec: {containers: [{name: seed, envFrom: [{configMapRef: {name: flags}}]}]}}}\n",
    );
    let name = || {
        of_kind("Job", build(&release).printed(&["name: flags-eu-"]))["metadata"]["name"].clone()
    };
    let before = name();
    assert_eq!(before, name());
    release.edit("kustomization.yaml", "level=1", "level=2");
    assert_ne!(before, name());
}

#[test]
fn a_mistake_in_the_function_config_stops_the_build() {
    let release = project("resources: [shop.yaml]");
    release.edit("function.yaml", "stamps:", "stamp:");
    build(&release)
        .failed()
        .said(&["functionConfig", "did you mean `stamps`?"]);
}
