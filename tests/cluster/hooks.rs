//! `becalm/hook: on-change` and `--if-changed`.

use serde_json::json;

use crate::support::*;

on_both_helms!(
    a_hook_runs_only_if_it_changed_or_has_not_succeeded,
    a_skipped_hook_stays_and_keeps_its_other_events,
);
on_one_helm!(
    Helm::V4;
    a_hook_that_is_still_running_is_waited_for_and_then_replaced,
);
on_one_helm!(
    Helm::V3;
    if_changed_makes_a_revision_only_for_a_change,
);

const HOOK: &str = r"--set=annotations.helm\.sh/hook=pre-install\,pre-upgrade\,pre-rollback";
const ON_CHANGE: &str = "--set=annotations.becalm/hook=on-change";

fn a_hook_runs_only_if_it_changed_or_has_not_succeeded(helm: Helm) {
    let release = Release::new(helm, "migrations");
    release.write(
        "becalm.yaml",
        "objects: [{match: {kind: Job}, hook: on-change}]",
    );
    // Nothing in the cluster shows that this hook has run, and its name differs in each render.
    release.write(
        "hook.yaml",
        "name: migrate-{{ .Release.Revision }}-{{ randAlpha 8 | lower }}\n\
         annotations: {helm.sh/hook: 'pre-install,pre-upgrade', helm.sh/hook-delete-policy: hook-succeeded}",
    );
    release.create(
        &json!({"kind": "Secret", "metadata": {"name": "outside"}, "stringData": {"key": "first"}}),
    );
    let history = release.history();
    let upgrade = |release: &Release, step: &str, values: &str| {
        release.upgrade(&["--values=hook.yaml", &format!("--set=step={step},{values}")])
    };
    upgrade(&release, "install", "").succeeded();
    release.bump_chart_version();
    upgrade(&release, "unrelated", "image=app:2")
        .succeeded()
        .said(&["is skipped"]);
    upgrade(&release, "config", "level=debug").succeeded();
    upgrade(&release, "same", "level=debug").succeeded();
    release.patch("Secret/outside", &json!({"stringData": {"key": "second"}}));
    upgrade(&release, "outside", "level=debug").succeeded();
    for step in ["failure", "retry"] {
        upgrade(&release, step, "image=app:3,schema=fail")
            .exited(1)
            .caused(&[], &[]);
    }
    upgrade(&release, "fix", "schema=migrate:2").succeeded();
    upgrade(&release, "settled", "schema=migrate:2").succeeded();

    let events = history.events(&["Job"]);
    let mut steps: Vec<&str> = Vec::new();
    for step in events.iter().filter_map(|event| event.object.label("step")) {
        if !steps.contains(&step) {
            steps.push(step);
        }
    }
    assert_eq!(
        steps,
        ["install", "config", "outside", "failure", "retry", "fix"]
    );
}

fn a_skipped_hook_stays_and_keeps_its_other_events(helm: Helm) {
    let release = Release::new(helm, "migrations");
    release.deploy(&[HOOK, ON_CHANGE]);
    assert!(release.deploy(&[HOOK, ON_CHANGE]).kept("Job/migrate"));
    let rollback = release.helm(&["rollback", "shop", "2"]).succeeded();
    assert!(rollback.replaced("Job/migrate"));
    assert_eq!(
        rollback.after["Job/migrate"].container(),
        rollback.before["Job/migrate"].container()
    );
    let rerunning = release.with_options(&["--rerun", "migrate", "--if-changed"]);
    assert!(rerunning.deploy(&[HOOK, ON_CHANGE]).replaced("Job/migrate"));
}

/// Under these delete policies, plain Helm would fail on finding it.
fn a_hook_that_is_still_running_is_waited_for_and_then_replaced(helm: Helm) {
    let release = Release::new(helm, "migrations");
    let policy = r"--set=annotations.helm\.sh/hook-delete-policy=hook-succeeded";
    release
        .upgrade(&[HOOK, ON_CHANGE, policy, "--set=schema=slow", "--timeout=1s"])
        .exited(1)
        .said(&["Job/migrate has not ended"]);
    let mut next = release.start_upgrade(&[
        HOOK,
        ON_CHANGE,
        r"--set=annotations.helm\.sh/hook-delete-policy=hook-failed",
    ]);
    next.until_it_says("waiting for Job/migrate to end");
    release.move_pods("slow", PodState::Succeeded);
    assert_eq!(
        next.finish().succeeded().after["Job/migrate"].image(),
        "migrate:1"
    );
}

fn if_changed_makes_a_revision_only_for_a_change(helm: Helm) {
    let release = Release::new(helm, "migrations").with_env("BECALM_IF_CHANGED", "true");
    release.deploy(&[HOOK]);
    let unchanged = release
        .deploy(&[HOOK, "--output=json"])
        .said(&["stays at revision 1"]);
    assert!(unchanged.kept("Job/migrate"));
    assert_eq!(unchanged.json()["version"], 1);
    assert_eq!(release.revisions(), ["deployed"]);

    // The hook alone changes, and fails. Going back then has no change either, but must mend the release.
    release.upgrade(&[HOOK, "--set=schema=fail"]).exited(1);
    release.deploy(&[HOOK]);
    assert_eq!(release.revisions(), ["superseded", "failed", "deployed"]);
}

#[test]
fn a_hook_that_succeeds_after_helms_timeout_does_not_run_again() {
    let release = Release::new(Helm::V4, "migrations");
    let flags = [HOOK, ON_CHANGE, "--set=schema=slow"];
    release
        .upgrade(&[&flags[..], &["--timeout=1s"]].concat())
        .exited(1);
    let mut next = release.start_upgrade(&flags);
    next.until_it_says("waiting for Job/migrate to end");
    release.move_pods("slow", PodState::Succeeded);
    assert!(next.finish().succeeded().kept("Job/migrate"));
}

#[test]
fn an_install_hook_does_not_stand_in_for_the_upgrade_hook_of_its_name() {
    let release = Release::new(Helm::V3, "migrations");
    let job = |event: &str| {
        json!({"apiVersion": "batch/v1", "kind": "Job",
            "metadata": {"name": "seed", "annotations": {"helm.sh/hook": event, "becalm/hook": "on-change"}},
            "spec": {"template": {"spec": {"restartPolicy": "Never", "containers": [{"name": "seed", "image": event}]}}}})
    };
    for event in ["pre-install", "pre-upgrade"] {
        release.write(
            &format!("chart/templates/{event}.yaml"),
            &job(event).to_string(),
        );
    }
    release.deploy(&[]);
    assert_eq!(
        release.upgrade(&[]).succeeded().after["Job/seed"].image(),
        "pre-upgrade"
    );
    assert!(release.upgrade(&[]).succeeded().kept("Job/seed"));
}

#[test]
fn a_hook_that_would_read_old_config_or_not_run_at_all_is_named() {
    let release = Release::new(Helm::V3, "migrations");
    let at_install = r"--set=annotations.helm\.sh/hook=pre-install";
    release
        .upgrade(&[at_install, "--set=schema=fail"])
        .exited(1);
    release
        .deploy(&[at_install])
        .said(&["Job/migrate runs only in an install"]);
    release
        .deploy(&[HOOK, ON_CHANGE, "--set=level=debug"])
        .said(&["Job/migrate runs before Helm updates ConfigMap/settings"]);
}
