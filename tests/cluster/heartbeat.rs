//! A release that is pending, seen from another machine.

use serde_json::json;

use crate::support::*;

on_both_helms!(what_plain_helm_left_pending_is_freed_only_by_the_advice);

fn elsewhere(release: &Release) -> Release {
    release.with_env("XDG_CACHE_HOME", release.folder.join("elsewhere"))
}

/// Helm writes its record anew before a hook. `faults::the_api_server_goes_away` has an upgrade on both Helms.
#[test]
fn a_live_install_is_left_alone_and_a_dead_one_is_freed() {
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
    elsewhere(&tenant)
        .upgrade(&[])
        .exited(1)
        .said(&["pending-install"]);
    assert_eq!(release.revisions(), ["pending-install"]);

    install.kill_with_children();
    install.finish().failed();
    // `helmfile apply` deploys only after this.
    tenant.diff(&["--detailed-exitcode"]).exited(2);
    elsewhere(&tenant)
        .deploy(&[])
        .said(&["revision 1 was cut off"]);
    assert_eq!(release.revisions().last().unwrap(), "deployed");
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
