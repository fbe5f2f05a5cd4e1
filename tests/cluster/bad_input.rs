//! The helper says what is wrong and leaves nothing half done.

use crate::support::*;

on_one_helm!(
    Helm::V3;
    a_missing_release_is_named,
    a_pending_release_is_left_alone,
    a_chart_that_does_not_render_gives_helms_message,
    bad_settings_stop_the_upgrade,
    passwords_are_held_when_the_chart_refuses_another_revision,
);

#[test]
fn a_missing_helm_is_named() {
    let release = Release::new(Helm::V3, "classic");
    let release = release.with_env("PATH", release.folder.join("bin"));
    release.upgrade(&[]).refused(&["helm", "PATH"]);
    release.run_plan(&[]).refused(&["helm", "PATH"]);
}

fn a_missing_release_is_named(helm: Helm) {
    let release = Release::new(helm, "classic");
    release
        .becalm(&["helm", "upgrade", "absent", "./chart"])
        .refused(&["absent"]);
    release.becalm(&["helm", "rollback", "absent"]).exited(1);
    release.becalm(&["prune", "absent"]).refused(&["absent"]);
}

fn a_pending_release_is_left_alone(helm: Helm) {
    let release = Release::new(helm, "stateful");
    release.add_gates();
    release.deploy(&[]);
    let mut first = release.start_upgrade(&["--set=gates.pre=slow-gate"]);
    first.until_pod("slow-gate");

    release
        .upgrade(&["--set=role=writer"])
        .refused(&["shop", "pending"]);
    release.move_pods("slow-gate", PodState::Succeeded);
    first.finish().succeeded();
    assert_eq!(release.revisions(), ["superseded", "deployed"]);
}

fn a_chart_that_does_not_render_gives_helms_message(helm: Helm) {
    let release = Release::new(helm, "classic");
    release.deploy(&[]);
    release.write(
        "chart/templates/broken.yaml",
        r#"{{ fail "set a licence key" }}"#,
    );
    release.upgrade(&[]).refused(&["set a licence key"]);
    release.run_plan(&[]).refused(&["set a licence key"]);
}

fn bad_settings_stop_the_upgrade(helm: Helm) {
    let release = Release::new(helm, "jobs");
    release.deploy(&[]);
    release
        .upgrade(&["--set=image=migrate:2,annotations.becalm/rollout=gradul"])
        .refused(&["gradul", "gradual"]);
    release
        .with_options(&["--rerun", "absent"])
        .upgrade(&["--set=image=migrate:2"])
        .refused(&["absent"]);
    release.write("becalm.yaml", "stmaps: {}\n");
    release
        .upgrade(&["--set=image=migrate:2"])
        .refused(&["stmaps", "stamps"]);
    assert_eq!(release.revisions(), ["deployed"]);
}

fn passwords_are_held_when_the_chart_refuses_another_revision(helm: Helm) {
    let release = Release::new(helm, "passwords");
    let guard = "{{ if gt .Release.Revision 5 }}{{ fail \"too old\" }}{{ end }}";
    release.write("chart/templates/guard.yaml", guard);
    release.via(Via::PlainHelm).deploy(&[]);
    release.deploy(&[]).changed_nothing();
    release.deploy(&[]).changed_nothing();
}
