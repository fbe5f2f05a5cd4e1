//! A release that is pending, seen from another machine.

use rustix::process::Signal;
use serde_json::json;

use crate::support::*;

on_both_helms!(what_plain_helm_left_pending_is_freed_only_by_the_advice);

fn elsewhere(release: &Release) -> Release {
    release.with_env("XDG_CACHE_HOME", release.folder.join("elsewhere"))
}

const CRASHING: [&str; 2] = ["--set=image=crash", "--wait"];

/// Helm writes its record anew before a hook, and this user may not patch it.
#[test]
fn a_deploy_with_something_left_to_apply_is_freed_only_on_its_own_machine() {
    let release = Release::new(Helm::V4, "migrations");
    release.add_gates();
    let tenant = release.as_tenant(&json!([
        {"apiGroups": [""], "resources": ["secrets"], "resourceNames": ["db"], "verbs": ["patch"]},
        {"apiGroups": [""], "resources": ["secrets"], "verbs": ["get", "list", "create", "update"]},
        {"apiGroups": ["*"], "resources": ["configmaps", "jobs", "deployments"], "verbs": ["*"]},
    ]));
    let mut install = tenant.start_upgrade(&["--set=gates.pre=slow-gate"]);
    install.until_pod("slow-gate");
    release.wait_for_heartbeat(1);
    install.kill_with_children();
    install.finish().failed();
    elsewhere(&tenant)
        .upgrade(&[])
        .exited(1)
        .said(&["may have yet to apply", "rollback shop 1"]);
    let plan = |machine: &Release| machine.run_plan(&[]).exited(1);
    plan(&elsewhere(&tenant)).said(&["A deploy is refused too", "may have yet to apply"]);
    plan(&tenant).said(&["marks revision 1 as failed", "cut off on this machine"]);
    assert_eq!(release.revisions(), ["pending-install"]);

    // `helmfile apply` deploys only after this.
    tenant.diff(&["--detailed-exitcode"]).exited(2);
    tenant.deploy(&[]).said(&["revision 1 was cut off"]);
    assert_eq!(release.revisions().last().unwrap(), "deployed");
}

#[test]
fn a_sleeper_that_was_taken_over_stops_its_helm() {
    let release = Release::new(Helm::V3, "migrations");
    release.deploy(&[]);
    let mut sleeper = release.start_upgrade(&[&CRASHING[..], &["--atomic"]].concat());
    sleeper.until_it_says("CrashLoopBackOff");
    release.wait_for_heartbeat(2);
    let pipeline = elsewhere(&release);
    pipeline.upgrade(&[]).exited(1).said(&["pending-upgrade"]);

    sleeper.signal_with_children(Signal::STOP);
    pipeline
        .deploy(&["--set=image=app:3"])
        .said(&["revision 2 was cut off"]);
    sleeper.signal_with_children(Signal::CONT);
    let outcome = sleeper.finish().exited(1).said(&["has taken over"]);
    assert_eq!(outcome.after["Deployment/web"].image(), "app:3");
    assert_eq!(release.revisions(), ["superseded", "failed", "deployed"]);
}

#[test]
fn a_rollback_stops_the_deploy_that_it_overtakes() {
    let release = Release::new(Helm::V4, "migrations");
    release.add_gates();
    release.deploy(&[]);
    let mut upgrade = release.start_upgrade(&["--set=image=app:2,gates.pre=slow-gate"]);
    upgrade.until_pod("slow-gate");
    release.wait_for_heartbeat(2);
    release.helm(&["rollback", "shop", "1"]).succeeded();
    upgrade.finish().exited(1).said(&["has taken over"]);
    assert_eq!(release.revisions(), ["superseded", "failed", "deployed"]);
}

/// `1:3` is what commit 18c9e6d left on the record.
#[test]
fn a_heartbeat_of_version_1_frees_a_release_and_a_later_one_does_not() {
    let release = Release::new(Helm::V4, "migrations");
    let mut install = release.via(Via::PlainHelm).start_upgrade(&CRASHING);
    install.until_pod("crash");
    install.kill_with_children();
    install.finish().failed();
    let leave = |beat: &str| {
        let patch = json!({"metadata": {"annotations": {"becalm/heartbeat": beat}}});
        release.patch("Secret/sh.helm.release.v1.shop.v1", &patch);
    };
    leave("3:3");
    release.upgrade(&[]).exited(1).said(&["pending-install"]);
    leave("1:3");
    release.deploy(&[]).said(&["revision 1 was cut off"]);
}

fn what_plain_helm_left_pending_is_freed_only_by_the_advice(helm: Helm) {
    let release = Release::new(helm, "classic");
    release.add_gates();
    let plain = release.via(Via::PlainHelm);
    let cut_off = |image: &str| {
        let mut upgrade = plain.start_upgrade(&[&format!("--set=gates.pre={image}")]);
        upgrade.until_pod(image);
        upgrade.kill_with_children();
        upgrade.finish().failed();
    };
    let follow_advice = |expected: &str| {
        let before = release.revisions();
        let refusal = release.upgrade(&[]).refused(&[expected]).stderr;
        assert_eq!(release.revisions(), before);
        let advice = refusal
            .split('`')
            .find(|part| part.starts_with("becalm helm"))
            .unwrap();
        release.run(&["sh", "-c", advice]).succeeded();
        release.wait_for_condition("Job/shop", "Complete");
    };
    cut_off("slow-install");
    follow_advice("rollback shop 1");
    // The revision to go back to is not the one just before the pending one.
    plain.upgrade(&["--set=gates.pre=fail"]).failed();
    cut_off("slow-upgrade");
    follow_advice("rollback shop 2");
    release.deploy(&[]);
}
