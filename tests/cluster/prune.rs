//! `becalm prune`.

use serde_json::json;

use crate::generations::{GRADUAL, cron_run, finish};
use crate::support::*;

on_one_helm!(
    Helm::V4;
    finished_jobs_of_older_generations_go,
    a_set_number_is_kept,
    a_running_job_goes_only_under_immediate,
    leftovers_of_a_failed_revision_go,
    two_releases_in_one_namespace_do_not_prune_each_other,
    nothing_goes_while_the_release_is_pending,
);

fn prune(release: &Release, flags: &[&str]) -> Outcome {
    release.becalm(&[&["prune", &release.name], flags].concat())
}

/// Deploys generations that are each still running when the next comes, and returns the ids of their Jobs.
fn stale_jobs(release: &Release, count: usize) -> Vec<String> {
    let mut ids = Vec::new();
    for tag in 0..count {
        let image = format!("slow-{}:{tag}", release.name);
        let after = release
            .deploy(&[&format!("--set=image={image}"), GRADUAL])
            .after;
        ids.extend(
            after
                .of_kind("Job")
                .filter(|job| job.image() == image)
                .map(Object::id),
        );
        release.wait_for_pods(&image, 1);
    }
    release.deploy(&[GRADUAL]);
    ids
}

fn with_a_finished_stale_job(release: &Release) -> String {
    let id = stale_jobs(release, 1).remove(0);
    finish(release, &format!("slow-{}:0", release.name));
    id
}

fn finished_jobs_of_older_generations_go(helm: Helm) {
    let release = Release::new(helm, "jobs");
    let stale = with_a_finished_stale_job(&release);
    release
        .kubectl(&["create", "job", "shop-by-hand", "--image=task:1"])
        .succeeded();
    release.wait_for_condition("Job/shop-by-hand", "Complete");

    prune(&release, &["--dry-run"])
        .succeeded()
        .changed_nothing()
        .printed(&[&stale]);
    assert!(
        prune(&release, &["--dry-run", "--output", "json"])
            .succeeded()
            .json()
            .to_string()
            .contains(&stale)
    );
    let outcome = prune(&release, &[]).succeeded().printed(&[&stale]);
    assert_eq!(outcome.changed(), [stale]);
    assert!(outcome.kept("Job/shop-by-hand"));
    wait_until("its pod to go", || {
        release
            .all("Pod")
            .iter()
            .all(|pod| pod.image() != "slow-shop:0")
    });
    prune(&release, &[]).succeeded().changed_nothing();
}

fn a_set_number_is_kept(helm: Helm) {
    let release = Release::new(helm, "jobs");
    let stale = stale_jobs(&release, 2);
    release.move_pods("slow-shop:0", PodState::Succeeded);
    release.wait_for_condition(&stale[0], "Complete");
    finish(&release, "slow-shop:1");
    release.write("becalm.yaml", "prune: {keep: 1}\n");
    assert_eq!(prune(&release, &[]).succeeded().changed(), stale[..1]);
}

fn a_running_job_goes_only_under_immediate(helm: Helm) {
    let release = Release::new(helm, "jobs");
    let filtered = release.via(Via::Filter);
    filtered.deploy(&["--set=cron.image=slow:1"]);
    release.create(&cron_run(&release, "run"));
    release.wait_for_pods("slow:1", 1);
    filtered.deploy(&["--set=cron.image=report:2"]);
    assert!(prune(&release, &[]).succeeded().kept("Job/run"));

    release.write(
        "becalm.yaml",
        "objects: [{match: {kind: CronJob}, rollout: immediate}]\n",
    );
    prune(&release, &[]).succeeded();
    release.wait_until_gone("Job/run");
}

fn leftovers_of_a_failed_revision_go(helm: Helm) {
    let release = Release::new(helm, "jobs").via(Via::Filter);
    release.add_gates();
    release.deploy(&[]);
    release
        .upgrade(&["--set=image=migrate:2,gates.post=fail"])
        .failed();
    release.deploy(&["--set=image=migrate:3"]);
    release.wait_for_condition("Job/shop", "Complete");
    assert_eq!(release.versions("Job/shop").len(), 2);
    assert_eq!(
        prune(&release, &[]).succeeded().after["Job/shop"].image(),
        "migrate:3"
    );
}

fn two_releases_in_one_namespace_do_not_prune_each_other(helm: Helm) {
    let shop = Release::new(helm, "jobs");
    let other = shop.named("shop-two");
    let [of_shop, of_other] = [&shop, &other].map(with_a_finished_stale_job);
    assert_eq!(prune(&shop, &[]).succeeded().changed(), [of_shop]);
    shop.deploy(&[GRADUAL]).changed_nothing();
    assert!(
        shop.becalm(&["helm", "uninstall", "shop"])
            .succeeded()
            .kept(&of_other)
    );
    assert_eq!(prune(&other, &[]).succeeded().changed(), [of_other]);
}

fn nothing_goes_while_the_release_is_pending(helm: Helm) {
    let release = Release::new(helm, "jobs");
    release.add_gates();
    let stale = with_a_finished_stale_job(&release);
    let mut upgrade = release
        .via(Via::Filter)
        .start_upgrade(&[GRADUAL, "--set=gates.pre=slow-gate"]);
    upgrade.until_pod("slow-gate");
    let outcome = prune(&release, &[]);
    assert!(outcome.kept(&stale));
    assert!((outcome.stdout + &outcome.stderr).contains("pending"));
}

/// A release whose CronJob has left this many finished Jobs, `run-0` and on, of an older generation.
fn with_stale_runs(count: usize) -> Release {
    let release = Release::new(Helm::V3, "jobs").via(Via::Filter);
    release.deploy(&[]);
    let mut job = cron_run(&release, "");
    // The Job controller stays out of it, so no pods are made.
    job["spec"]["managedBy"] = "example.test/tests".into();
    let now = "2025-01-01T00:00:00Z";
    let conditions =
        ["SuccessCriteriaMet", "Complete"].map(|kind| json!({"type": kind, "status": "True"}));
    let status = json!({"status": {"startTime": now, "completionTime": now, "succeeded": 1, "conditions": conditions}});
    for number in 0..count {
        job["metadata"]["name"] = format!("run-{number}").into();
        release.patch(&format!("{}/status", release.create(&job).id()), &status);
    }
    release.deploy(&["--set=cron.image=report:2"]);
    release
}

#[test]
fn a_thousand_stale_jobs_go() {
    let release = with_stale_runs(1000);
    let outcome = prune(&release, &[]).succeeded();
    assert_eq!(outcome.before.of_kind("Job").count(), 1001);
    assert_eq!(
        outcome
            .after
            .of_kind("Job")
            .map(Object::chart_name)
            .collect::<Vec<_>>(),
        ["shop"]
    );
}

#[test]
fn it_goes_on_past_a_failure_and_reports_it() {
    let release = with_stale_runs(3).as_tenant(&json!([
        {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]},
        {"apiGroups": ["batch"], "resources": ["jobs"], "resourceNames": ["run-0", "run-2"], "verbs": ["delete"]},
    ]));
    let outcome = prune(&release, &[]).exited(1);
    assert_eq!(
        outcome
            .after
            .of_kind("Job")
            .map(Object::chart_name)
            .collect::<Vec<_>>(),
        ["run-1", "shop"]
    );
    assert!((outcome.stdout + &outcome.stderr).contains("Job/run-1"));
}

#[test]
fn cascade_chooses_how_dependents_go() {
    for (cascade, waits_for_dependents) in [("background", false), ("foreground", true)] {
        let release = with_stale_runs(1);
        let history = release.history();
        prune(&release, &["--cascade", cascade]).succeeded();
        release.wait_until_gone("Job/run-0");
        let waited = |object: &Object| {
            object
                .list("/metadata/finalizers")
                .contains(&"foregroundDeletion".into())
        };
        assert_eq!(
            history
                .events(&["Job"])
                .iter()
                .any(|event| waited(&event.object)),
            waits_for_dependents
        );
    }
}
