//! Rendering where there is no release: `becalm helm template`, and the recipes that build on it.

use serde_json::Value;

use crate::markdown::blocks;
use crate::support::synced::objects;
use crate::support::*;

on_one_helm!(
    Helm::V3;
    stamps_need_no_earlier_render,
    unknown_stamps_and_job_suffixes_need_none_either,
    the_flux_recipe_holds_generated_values,
    the_second_render_is_the_first_byte_for_byte,
    a_salted_hash_is_held_from_the_earlier_render,
    a_real_change_gets_past_the_earlier_render,
    a_value_that_cannot_be_read_back_travels_sealed,
    an_emptied_earlier_render_is_refused,
    the_settings_that_check_prints_steady_the_plain_filter,
);

fn template(release: &Release, flags: &[&str]) -> String {
    release
        .becalm(&[&["helm", "template", "shop", "./chart"], flags].concat())
        .succeeded()
        .stdout
}

fn of_kind(kind: &str, stream: &str) -> Vec<Value> {
    let found: Vec<Value> = objects(stream)
        .into_iter()
        .filter(|object| object["kind"] == kind)
        .collect();
    assert!(!found.is_empty(), "no {kind} in {stream}");
    found
}

fn stamps_need_no_earlier_render(helm: Helm) {
    let release = Release::new(helm, "shop");
    let plain = || {
        release
            .helm(&["template", "shop", "./chart"])
            .succeeded()
            .stdout
    };
    assert_ne!(plain(), plain());
    assert_eq!(template(&release, &[]), template(&release, &[]));
}

fn unknown_stamps_and_job_suffixes_need_none_either(helm: Helm) {
    let release = Release::new(helm, "volatile");
    let steadied = |stream: String| {
        (
            of_kind("Job", &stream),
            of_kind("Deployment", &stream)[0]["spec"]["template"]["metadata"].clone(),
        )
    };
    assert_eq!(
        steadied(template(&release, &[])),
        steadied(template(&release, &[]))
    );
}

#[test]
fn with_no_state_a_new_password_restarts_all_of_its_readers() {
    let release = Release::new(Helm::V3, "passwords");
    let [first, second] = [(); 2].map(|()| template(&release, &[]));
    for kind in ["Deployment", "StatefulSet"] {
        assert_ne!(of_kind(kind, &first), of_kind(kind, &second));
    }
}

#[test]
fn with_no_state_only_the_drawn_part_of_a_stamp_is_constant() {
    let release = Release::new(Helm::V3, "migrations");
    release.write("stamped.yaml", "podAnnotations: '{rollme: b41-{{ randAlpha 8 }}, date: soon, random: {{ randAlpha 8 | b32enc | quote }} }'");
    let [first, second] = [(); 2].map(|()| {
        let web = of_kind(
            "Deployment",
            &template(&release, &["--values=stamped.yaml"]),
        )
        .remove(0);
        web["spec"]["template"]["metadata"]["annotations"].clone()
    });
    assert_eq!([&first["rollme"], &first["date"]], ["b41-steady", "soon"]);
    assert_eq!([&second["rollme"], &second["date"]], ["b41-steady", "soon"]);
    // The hash of the pod and its config.
    assert_eq!(first["random"].as_str().map(str::len), Some(16));
}

fn the_flux_recipe_holds_generated_values(helm: Helm) {
    let script = &blocks("docs/gitops.md", "Flux", "sh")[0];
    for chart in ["passwords", "volatile", "certificates"] {
        let release = Release::new(helm, chart);
        release.write("deploy/.keep", "");
        let [first, second, third] = [(); 3].map(|()| {
            release.run(&["sh", "-ec", script]).succeeded();
            release.read("deploy/shop.yaml")
        });
        assert_eq!(of_kind("Deployment", &first).len(), 1);
        assert_eq!(objects(&first), objects(&second), "{chart}");
        assert_eq!(second, third, "{chart}");
    }
}

fn renders_the_same_from_the_first(release: &Release) {
    let first = template(release, &[]);
    release.write("first.yaml", &first);
    assert_eq!(first, template(release, &["--previous", "first.yaml"]));
}

fn the_second_render_is_the_first_byte_for_byte(helm: Helm) {
    for chart in ["passwords", "volatile", "certificates"] {
        renders_the_same_from_the_first(&Release::new(helm, chart));
    }
}

fn a_salted_hash_is_held_from_the_earlier_render(helm: Helm) {
    renders_the_same_from_the_first(&Release::new(helm, "htpasswd"));
}

fn a_real_change_gets_past_the_earlier_render(helm: Helm) {
    let release = Release::new(helm, "passwords");
    let first = template(&release, &[]);
    release.write("first.yaml", &first);
    let second = template(
        &release,
        &["--previous", "first.yaml", "--set", "logLevel=debug"],
    );
    let pairs = of_kind("Secret", &first)
        .into_iter()
        .zip(of_kind("Secret", &second));
    let changed: Vec<Value> = pairs
        .filter(|(old, new)| old != new)
        .map(|(old, _)| old["metadata"]["name"].clone())
        .collect();
    assert_eq!(changed, ["file"]);
    assert_ne!(
        of_kind("Deployment", &first),
        of_kind("Deployment", &second)
    );
}

fn an_emptied_earlier_render_is_refused(helm: Helm) {
    let script = "becalm --previous shop.yaml helm template shop ./chart >shop.yaml";
    Release::new(helm, "passwords")
        .run(&["sh", "-c", script])
        .failed()
        .said(&["shop.yaml is empty"]);
}

fn the_settings_that_check_prints_steady_the_plain_filter(helm: Helm) {
    let release = Release::new(helm, "passwords").via(Via::Filter);
    release.deploy(&[]);
    release
        .deploy(&[])
        .caused(&["Deployment/web", "StatefulSet/db"], &[]);

    release.write(
        "becalm.yaml",
        &release
            .becalm(&["check", "./chart", "--output", "config"])
            .exited(1)
            .stdout,
    );
    release.deploy(&[]);
    release.deploy(&[]).caused(&[], &[]);
    release
        .deploy(&["--set", "image=example.test/web:2"])
        .caused(&["Deployment/web"], &[]);
}

fn a_value_that_cannot_be_read_back_travels_sealed(helm: Helm) {
    let release = Release::new(helm, "handover");
    let first = template(&release, &[]);
    assert!(
        first
            .lines()
            .last()
            .unwrap()
            .starts_with("# becalm-record-v1: ")
    );
    release.write("first.yaml", &first);
    assert_eq!(template(&release, &["--previous", "first.yaml"]), first);
    let second = template(&release, &["--previous", "first.yaml", "--set=level=debug"]);
    assert_eq!(of_kind("Secret", &second), of_kind("Secret", &first));
    assert_ne!(of_kind("ConfigMap", &second), of_kind("ConfigMap", &first));
}
