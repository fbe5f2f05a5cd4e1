//! `--atomic`, `--rollback-on-failure` and `becalm/rollback: skip`.

use crate::support::*;

on_both_helms!(
    an_automatic_rollback_waits_for_the_migration,
    a_migration_that_does_not_end_is_left_running,
    a_failed_install_is_uninstalled_only_once_its_job_has_ended,
    a_skipped_job_comes_back_complete_and_stays_so,
);

fn installed(helm: Helm) -> Release {
    let release = Release::new(helm, "migrations");
    release.deploy(&[]);
    release.wait_for_condition("Job/migrate", "Complete");
    release
}

/// Helm rolls back after a Ctrl-C too.
fn an_automatic_rollback_waits_for_the_migration(helm: Helm) {
    let release = installed(helm);
    let mut upgrade = release.start_upgrade(&["--set=schema=slow,image=crash", helm.atomic()]);
    upgrade.until_it_says("CrashLoopBackOff");
    upgrade.press_ctrl_c();
    upgrade.until_it_says("to end");
    assert_eq!(release.get("Job/migrate").image(), "slow");
    release.move_pods("slow", PodState::Succeeded);
    let after = upgrade
        .finish()
        .failed()
        .said(&["has been rolled back"])
        .after;
    assert_eq!(after["Deployment/web"].image(), "app:1");
    assert_eq!(release.revisions(), ["superseded", "failed", "deployed"]);
}

fn a_migration_that_does_not_end_is_left_running(helm: Helm) {
    let release = installed(helm);
    let outcome = release
        .upgrade(&[
            "--set=schema=slow",
            helm.atomic(),
            "--wait-for-jobs",
            "--cleanup-on-fail",
            "--timeout=2s",
        ])
        .exited(1)
        .said(&[
            "has not been rolled back",
            "Revision 2 is failed",
            "rollback shop 1",
        ]);
    assert!(!outcome.stderr.contains("Nothing was changed"));
    assert_eq!(outcome.after["Job/migrate"].image(), "slow");
    assert_eq!(release.unfinished_pods("slow").len(), 1);
}

fn a_failed_install_is_uninstalled_only_once_its_job_has_ended(helm: Helm) {
    let release = Release::new(helm, "migrations");
    let mut install = release.start_upgrade(&["--set=schema=slow,image=crash", helm.atomic()]);
    install.until_it_says("CrashLoopBackOff");
    install.press_ctrl_c();
    install.until_it_says("to end");
    assert_eq!(release.revisions(), ["failed"]);
    release.move_pods("slow", PodState::Succeeded);
    install.finish().failed().said(&["has been uninstalled"]);
    assert_eq!(release.revisions(), NONE);
}

/// Only the new revision has the annotation, and the old pods wait for their Job by name.
fn a_skipped_job_comes_back_complete_and_stays_so(helm: Helm) {
    let release = Release::new(helm, "migrations");
    let (waits, skip) = (
        "--set=args={job/migrate}",
        "--set=annotations.becalm/rollback=skip",
    );
    release.deploy(&[waits]);
    release.wait_for_condition("Job/migrate", "Complete");
    release.deploy(&[waits, skip, "--set=schema=migrate:2,image=app:2"]);
    release.wait_for_condition("Job/migrate", "Complete");
    let stored = || {
        release
            .helm(&["get", "manifest", "shop", "--revision=1"])
            .stdout
    };
    let manifest = stored();

    let after = release
        .becalm(&["helm", "rollback", "shop", "1"])
        .succeeded()
        .after;
    assert_eq!(after["Deployment/web"].image(), "app:1");
    let awaited = format!("job/{}", after["Job/migrate"].name());
    assert_eq!(after["Deployment/web"].container()["args"][0], awaited);
    release.wait_for_condition("Job/migrate", "Complete");
    assert_eq!(release.get("Job/migrate")["status"].get("succeeded"), None);
    assert_eq!(stored(), manifest);

    release.deploy(&[waits]).changed_nothing();
    release
        .with_options(&["--rerun", "migrate"])
        .deploy(&[waits])
        .caused(&[], &["migrate"]);
    release.wait_for_condition("Job/migrate", "Complete");
    assert_eq!(release.get("Job/migrate")["status"]["succeeded"], 1);
}

#[test]
fn an_automatic_rollback_waits_for_a_hook_that_is_still_running() {
    let release = installed(Helm::V3);
    let hook = r"--set=name=hook,annotations.helm\.sh/hook=pre-upgrade";
    release
        .upgrade(&[hook, "--set=schema=slow", "--atomic", "--timeout=2s"])
        .exited(1)
        .said(&["has not been rolled back", "Job/hook"]);
    assert_eq!(release.unfinished_pods("slow").len(), 1);
}

#[test]
fn skipping_the_job_of_a_failed_revision_comes_with_a_warning() {
    let release = installed(Helm::V3);
    let skip = "--set=annotations.becalm/rollback=skip";
    let failing = [
        skip,
        "--set=schema=fail",
        "--wait",
        "--wait-for-jobs",
        "--timeout=1s",
    ];
    release.upgrade(&failing).exited(1);
    release.deploy(&[skip, "--set=schema=migrate:2"]);
    release
        .becalm(&["helm", "rollback", "shop", "2"])
        .succeeded()
        .said(&["may never have run", "--rerun migrate"]);
}

#[test]
fn the_next_deploy_puts_back_what_a_killed_rollback_had_edited() {
    let release = Release::new(Helm::V3, "migrations");
    let skip = "--set=annotations.becalm/rollback=skip";
    release.deploy(&[skip]);
    release.deploy(&[skip, "--set=schema=migrate:2"]);
    release.wait_for_condition("Job/migrate", "Complete");
    let first = || {
        release
            .helm(&["get", "manifest", "shop", "--revision=1"])
            .stdout
    };
    let original = first();

    let stalling = "#!/bin/sh\n[ \"$1\" = rollback ] && exec sleep 600\nexec helm \"$@\"\n";
    let mut rollback = release
        .with_env("BECALM_HELM", release.write("stalling", stalling))
        .start_becalm(&["helm", "rollback", "shop", "1"]);
    rollback.until("the edit", || (first() != original).then_some(()));
    rollback.kill_with_children();
    rollback.finish().failed();

    release.deploy(&[skip, "--set=schema=migrate:2"]);
    assert_eq!(first(), original);
}
