//! Whatever goes wrong in the middle of an upgrade, no data is lost and the next run converges.

use rustix::process::Signal;
use serde_json::json;

use crate::remedies::{assert_data_kept, claim_size, installed};
use crate::support::*;

on_both_helms!(
    what_was_deleted_is_put_back_when_helm_fails,
    an_automatic_rollback_after_a_delete_loses_nothing,
    an_automatic_rollback_after_a_replacement_goes_through,
    becalm_is_killed_after_a_delete,
    the_api_server_goes_away,
);
on_one_helm!(
    Helm::V4;
    a_deleted_job_is_not_put_back,
    an_install_that_was_killed_is_finished_by_the_next_run,
);
on_one_helm!(
    Helm::V3;
    what_was_deleted_is_put_back_on_ctrl_c,
    becalm_and_helm_are_both_killed,
    the_user_may_touch_only_one_namespace,
);

const CHANGE: &str = "--set=store.size=2Gi,role=writer,motto=second";
const REPLACED: [&str; 3] = ["ConfigMap/motto", "RoleBinding/access", "StatefulSet/store"];

fn recreating(release: Release) -> Release {
    installed(release, &[]).with_options(&["--recreate", "StatefulSet/store"])
}

/// Starts the upgrade, and returns once becalm has deleted and Helm has yet to create.
fn pause_after_the_deletes(release: &Release, flags: &[&str]) -> Running {
    let mut upgrade =
        release.start_upgrade(&[&[CHANGE, "--set=gates.pre=slow-gate"], flags].concat());
    upgrade.until_pod("slow-gate");
    assert_eq!(release.versions("StatefulSet/store"), []);
    upgrade
}

#[track_caller]
fn assert_put_back(outcome: &Outcome) {
    for id in REPLACED {
        assert_eq!(outcome.after[id].content(), outcome.before[id].content());
    }
}

#[track_caller]
fn assert_converges(release: &Release, before: &Objects) {
    let after = release.deploy(&[CHANGE]).after;
    assert_eq!(claim_size(release), "2Gi");
    assert_eq!(after["RoleBinding/access"].text("/roleRef/name"), "writer");
    assert_eq!(after["ConfigMap/motto"].data("motto"), "second");
    assert_data_kept(release, before);
    release.deploy(&[CHANGE]).changed_nothing();
}

fn what_was_deleted_is_put_back_when_helm_fails(helm: Helm) {
    let release = recreating(Release::new(helm, "stateful"));
    let upgrade = pause_after_the_deletes(&release, &[]);
    release.move_pods("slow-gate", PodState::Failed);
    let outcome = upgrade.finish().exited(1);
    assert_put_back(&outcome);
    assert_converges(&release, &outcome.before);
}

fn what_was_deleted_is_put_back_on_ctrl_c(helm: Helm) {
    let release = recreating(Release::new(helm, "stateful"));
    let upgrade = pause_after_the_deletes(&release, &[]);
    upgrade.press_ctrl_c();
    let outcome = upgrade.finish().failed();
    assert_put_back(&outcome);
    assert_converges(&release, &outcome.before);
}

fn an_automatic_rollback_after_a_delete_loses_nothing(helm: Helm) {
    let release = recreating(Release::new(helm, "stateful"));
    let atomic = helm.atomic();
    let outcome = release
        .upgrade(&[CHANGE, "--set=gates.pre=fail", atomic, "--timeout=2s"])
        .exited(1);
    assert_put_back(&outcome);
    assert_converges(&release, &outcome.before);
}

fn an_automatic_rollback_after_a_replacement_goes_through(helm: Helm) {
    let release = recreating(Release::new(helm, "stateful"));
    // Helm waits for it, in the upgrade and in the rollback.
    release.bind_claim("uploads");
    let atomic = helm.atomic();
    let outcome = release
        .upgrade(&[CHANGE, "--set=gates.post=fail", atomic, "--timeout=60s"])
        .exited(1);
    assert_eq!(release.revisions().last().unwrap(), "deployed");
    assert_eq!(
        outcome.after["ConfigMap/motto"]["data"],
        outcome.before["ConfigMap/motto"]["data"]
    );
    assert_data_kept(&release, &outcome.before);
}

/// Putting it back would run it again.
fn a_deleted_job_is_not_put_back(helm: Helm) {
    let release = Release::new(helm, "jobs");
    release.add_gates();
    let unversioned = "--set-string=annotations.becalm/versioned=false";
    release.deploy(&[unversioned]);
    release
        .upgrade(&[unversioned, "--set=image=migrate:2,gates.pre=fail"])
        .failed()
        .caused(&[], &[]);
    let after = release
        .deploy(&[unversioned, "--set=image=migrate:2"])
        .caused(&[], &["shop"])
        .after;
    assert_eq!(after["Job/shop"].image(), "migrate:2");
}

fn becalm_is_killed_after_a_delete(helm: Helm) {
    let release = recreating(Release::new(helm, "stateful"));
    let upgrade = pause_after_the_deletes(&release, &[]);
    upgrade.signal(Signal::KILL);
    // Helm ends with becalm, although its hook goes on.
    wait_until("Helm's end", || release.revisions()[1] == "failed");
    assert_converges(&release, &upgrade.finish().failed().before);
}

fn becalm_and_helm_are_both_killed(helm: Helm) {
    let release = recreating(Release::new(helm, "stateful"));
    let upgrade = pause_after_the_deletes(&release, &[]);
    // A Helm that is still at work is not taken for a dead one.
    release.upgrade(&[CHANGE]).exited(1).said(&["pending"]);
    upgrade.kill_with_children();
    assert_converges(&release, &upgrade.finish().failed().before);
    assert_eq!(release.revisions()[1], "failed");
}

fn an_install_that_was_killed_is_finished_by_the_next_run(helm: Helm) {
    let release = Release::new(helm, "jobs");
    release.add_gates();
    // Helm dates an install before it renders, and this takes more than a second.
    release.write(
        "chart/templates/slow.yaml",
        "{{ range until 12 }}{{ $_ := bcrypt \"a\" }}{{ end }}",
    );
    let mut install = release.start_upgrade(&["--set=gates.pre=slow-gate"]);
    install.until_pod("slow-gate");
    install.kill_with_children();
    install.finish().failed();
    release.deploy(&[]);
    assert_eq!(release.revisions().last().unwrap(), "deployed");
}

fn the_api_server_goes_away(helm: Helm) {
    let release = recreating(Release::on(ControlPlane::start("outage"), helm, "stateful"));
    // Helm 3 gives up by itself here. Helm 4 would wait on, and is stopped when the lease has run out.
    let (timeout, cause) = match helm {
        Helm::V3 => ("--timeout=8s", "UPGRADE FAILED"),
        Helm::V4 => ("--timeout=10m", "cannot renew this deploy's lease"),
    };
    let upgrade = pause_after_the_deletes(&release, &[timeout]);
    release.wait_for_heartbeat(2);
    release.plane.stop_api_server();
    let before = upgrade
        .finish()
        .exited(1)
        .said(&[cause, "StatefulSet/store"])
        .before;
    let address = release.plane.url().replace("https://", "");
    release.upgrade(&[CHANGE]).exited(1).said(&[&address]);
    release.run_plan(&[CHANGE]).exited(1).said(&[&address]);

    release.plane.restart_api_server();
    assert_eq!(release.revisions(), ["deployed", "pending-upgrade"]);
    assert_converges(&release, &before);
}

fn the_user_may_touch_only_one_namespace(helm: Helm) {
    let release = Release::new(helm, "stateful");
    let release = recreating(
        release.as_tenant(&json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}])),
    );
    release.kubectl(&["get", "storageclasses"]).failed();
    release.bind_claim("data-store-0");
    assert_eq!(
        release
            .plan(&[CHANGE])
            .objects(|change| change.action == "recreate"),
        REPLACED
    );
    let before = release
        .upgrade(&[CHANGE, "--set=gates.pre=fail"])
        .exited(1)
        .before;
    assert_converges(&release, &before);
    release
        .with_options(&[])
        .becalm(&["prune", "shop"])
        .succeeded();
}
