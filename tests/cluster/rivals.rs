//! What happens to a deploy while it waits.

use std::fs::File;
use std::io::Write;

use serde_json::json;

use crate::support::*;

on_both_helms!(a_deploy_that_was_overtaken_while_waiting_changes_nothing,);
on_one_helm!(
    Helm::V3;
    a_wait_ends_when_helm_dies,
);

const SLOW: &str = "--set=image=slow";
const MOTTO: &str = "{{- if .Values.motto }}
apiVersion: v1
kind: ConfigMap
metadata: {name: motto}
immutable: true
data: {motto: {{ .Values.motto }} }
{{- end }}";

/// A release whose Job runs, and an upgrade that waits for it and will then replace a ConfigMap.
fn waiting_upgrade(helm: Helm, flags: &[&str]) -> (Release, Running) {
    let release = Release::new(helm, "jobs");
    release.add_gates();
    release.write("chart/templates/motto.yaml", MOTTO);
    release.deploy(&[SLOW, "--set=motto=first"]);
    release.wait_for_pods("slow", 1);
    let mut upgrade =
        release.start_upgrade(&[&["--set=image=migrate:2,motto=mine"], flags].concat());
    upgrade.until_it_says("waiting for Job/");
    (release, upgrade)
}

fn a_deploy_that_was_overtaken_while_waiting_changes_nothing(helm: Helm) {
    let (release, upgrade) = waiting_upgrade(helm, &[]);
    let theirs = release.deploy(&[SLOW, "--set=motto=theirs"]).after;
    release.move_pods("slow", PodState::Succeeded);
    let outcome = upgrade
        .finish()
        .exited(1)
        .said(&["revision 2 is now deployed", "Nothing was changed"]);
    assert_eq!(outcome.after["ConfigMap/motto"], theirs["ConfigMap/motto"]);
    assert_eq!(release.revisions(), ["superseded", "deployed"]);
}

fn a_wait_ends_when_helm_dies(helm: Helm) {
    let (_release, upgrade) = waiting_upgrade(helm, &[]);
    upgrade.kill_children();
    upgrade
        .finish()
        .refused(&["Helm ended while becalm was waiting"]);
}

#[test]
fn an_object_is_put_back_as_it_was_after_the_wait() {
    let (release, upgrade) = waiting_upgrade(Helm::V3, &["--set=gates.pre=fail"]);
    release.patch(
        "ConfigMap/motto",
        &json!({"metadata": {"labels": {"added": "meanwhile"}}}),
    );
    release.move_pods("slow", PodState::Succeeded);
    let outcome = upgrade
        .finish()
        .exited(1)
        .said(&["put back ConfigMap/motto"]);
    assert_eq!(
        outcome.after["ConfigMap/motto"].label("added"),
        Some("meanwhile")
    );
}

#[test]
fn what_another_deploy_has_removed_is_not_put_back() {
    let (release, mut upgrade) = waiting_upgrade(Helm::V3, &[]);
    let finalizers = |list: &[&str]| json!({"metadata": {"finalizers": list}});
    release.patch("ConfigMap/motto", &finalizers(&["example.test/hold"]));
    release.move_pods("slow", PodState::Succeeded);
    upgrade.until_it_says("ConfigMap/motto to go");
    release.deploy(&[SLOW]);
    release.patch("ConfigMap/motto", &finalizers(&[]));
    let outcome = upgrade
        .finish()
        .exited(1)
        .said(&["revision 2 is now deployed"]);
    assert!(outcome.after.get("ConfigMap/motto").is_none());
}

#[test]
fn an_install_that_comes_second_leaves_the_first_alone() {
    let release = Release::new(Helm::V3, "objects");
    release.template(&crate::corrections::workload("Deployment", "", ""));
    release.run(&["mkfifo", "late.yaml"]).succeeded();
    let late = release.start_upgrade(&["--values=late.yaml", "--atomic", "--timeout=2s"]);
    // This returns once becalm has read the release, and asks for the values.
    let path = release.folder.join("late.yaml");
    let mut values = File::options().write(true).open(path).unwrap();
    release.deploy(&[]);
    values.write_all(b"image: crash").unwrap();
    drop(values);
    let outcome = late.finish().exited(1);
    outcome.said(&["revision 1 is now deployed", "Nothing was changed"]);
    assert_eq!(release.revisions(), ["deployed"]);
}
