//! What becomes of a Job that is still running, has failed or is gone when the next deploy comes.

use rustix::process::Signal;
use serde_json::json;

use crate::support::*;

on_one_helm!(
    Helm::V4;
    jobs_and_those_of_a_cron_job_carry_their_generation,
    a_running_job_of_the_current_generation_is_left_alone,
    wait_never_runs_two_generations_together,
    wait_gives_up_at_the_timeout_with_nothing_changed,
    wait_does_not_wait_for_a_job_that_cannot_succeed,
    a_job_that_helm_keeps_is_waited_for_and_never_deleted,
    immediate_sees_the_old_pods_gone_first,
    gradual_lets_the_old_job_finish_beside_the_new_one,
    the_jobs_of_a_cron_job_follow_its_policy,
    rerun_runs_an_unchanged_job_once_more,
    run_always_runs_on_every_deploy,
    a_failed_job_is_retried,
    a_job_that_its_ttl_removed_is_skipped_if_it_was_seen_to_succeed,
    a_job_that_its_ttl_removed_unseen_runs_again,
    a_job_that_its_ttl_removed_runs_again_if_something_waits_for_it,
    a_job_that_its_ttl_removed_runs_again_after_a_failed_revision_ran_another,
    going_back_runs_the_earlier_job_again,
    a_kill_during_the_wait_loses_nothing,
    a_kill_before_or_after_helm_applies_is_followed_by_a_run_that_converges,
    plain_helm_can_roll_back_and_uninstall_once_settled,
    rollback_and_uninstall_work_while_an_older_generation_runs,
);

pub const GRADUAL: &str = "--set=annotations.becalm/rollout=gradual";
const IMMEDIATE: &str = "--set=annotations.becalm/rollout=immediate";
const NEXT: &str = "--set=image=migrate:2";

/// The `jobs` chart, with its Job's pod started.
fn running(helm: Helm, image: &str, flags: &[&str]) -> Release {
    let release = Release::new(helm, "jobs");
    release.add_gates();
    release.deploy(&[&[format!("--set=image={image}").as_str()], flags].concat());
    release.wait_for_pods(image, 1);
    release
}

fn completed(helm: Helm, flags: &[&str]) -> Release {
    let release = Release::new(helm, "jobs");
    release.deploy(flags);
    release.wait_for_condition("Job/shop", "Complete");
    release
}

/// Ends the pod with this image, and waits until every Job is complete.
pub fn finish(release: &Release, image: &str) {
    release.move_pods(image, PodState::Succeeded);
    wait_until("the Jobs to complete", || {
        release
            .all("Job")
            .iter()
            .all(|job| job.has_condition("Complete"))
    });
}

/// The Job that the release's CronJob would spawn now.
pub fn cron_run(release: &Release, name: &str) -> serde_json::Value {
    let cron = release.get(&format!("CronJob/{}-report", release.name));
    let mut job = cron["spec"]["jobTemplate"].clone();
    job["apiVersion"] = "batch/v1".into();
    job["kind"] = "Job".into();
    job["metadata"]["name"] = name.into();
    job["metadata"]["ownerReferences"] = json!([{"apiVersion": "batch/v1", "kind": "CronJob", "name": cron.name(), "uid": cron.uid(), "controller": true}]);
    job
}

fn jobs_and_those_of_a_cron_job_carry_their_generation(helm: Helm) {
    let release = Release::new(helm, "jobs");
    let generations = |flags: &[&str]| {
        let job = release.deploy(flags).after["Job/shop"].clone();
        [job, Object(cron_run(&release, "run"))]
            .map(|job| job.annotation("becalm/generation").unwrap().to_owned())
    };
    let first = generations(&[]);
    assert_eq!(generations(&["--set=ttl=3600"]), first);
    let second = generations(&[NEXT, "--set=cron.image=report:2"]);
    assert!(first[0] != second[0] && first[1] != second[1]);
}

fn a_running_job_of_the_current_generation_is_left_alone(helm: Helm) {
    let release = running(helm, "slow:1", &[IMMEDIATE]);
    let (job, pods) = (release.get("Job/shop"), release.unfinished_pods("slow:1"));
    let same = ["--set=image=slow:1", IMMEDIATE];
    release.deploy(&same);
    release.deploy(&[&same, helm.force()].concat());
    release.becalm(&["prune", "shop"]).succeeded();
    // Whatever these two decide, it is not to kill the Job.
    release
        .with_options(&["--rerun", "shop"])
        .upgrade(&[same[0], same[1], "--timeout=2s"]);
    release
        .upgrade(&[same[0], same[1], "--set=gates.post=fail"])
        .failed();
    assert_eq!(release.get("Job/shop").uid(), job.uid());
    assert_eq!(release.unfinished_pods("slow:1"), pods);
}

fn wait_never_runs_two_generations_together(helm: Helm) {
    let release = running(helm, "slow-linger:1", &[]);
    let old = release.get("Job/shop");
    release
        .run_plan(&[NEXT])
        .succeeded()
        .printed(&[old.name(), "wait"]);

    let history = release.history();
    let mut upgrade = release.start_upgrade(&[NEXT]);
    upgrade.until_it_says(old.name());
    assert_eq!(release.get("Job/shop").uid(), old.uid());
    release.move_pods("slow-linger:1", PodState::Succeeded);
    upgrade.finish().succeeded().caused(&[], &["shop"]);
    release.wait_for_condition("Job/shop", "Complete");
    assert_eq!(release.get("Job/shop").image(), "migrate:2");
    assert_eq!(history.most_pods_at_once(Object::is_unfinished), 1);
}

fn wait_gives_up_at_the_timeout_with_nothing_changed(helm: Helm) {
    let release = running(helm, "slow:1", &[]);
    let old = release.get("Job/shop");
    release
        .upgrade(&[NEXT, "--set=cron.image=report:2", "--timeout=2s"])
        .refused(&[old.name()]);
    assert_eq!(release.revisions(), ["deployed"]);
}

fn wait_does_not_wait_for_a_job_that_cannot_succeed(helm: Helm) {
    let release = running(helm, "crash:1", &[]);
    release
        .deploy(&["--set=image=missing:2", "--timeout=1h"])
        .caused(&[], &["shop"]);
    release.wait_for_pods("missing:2", 1);
    let after = release
        .deploy(&["--set=image=migrate:3", "--timeout=1h"])
        .after;
    assert_eq!(after["Job/shop"].image(), "migrate:3");
}

fn a_job_that_helm_keeps_is_waited_for_and_never_deleted(helm: Helm) {
    let keep = r"--set=annotations.helm\.sh/resource-policy=keep";
    let release = running(helm, "slow:1", &[keep]);
    let first = release.get("Job/shop").id();
    release
        .run_plan(&[keep, NEXT])
        .succeeded()
        .printed(&[&format!("waits for {first}")]);
    release
        .upgrade(&[keep, NEXT, IMMEDIATE, "--timeout=2s"])
        .refused(&[&first]);

    release.deploy(&[keep, "--set=image=crash:1", GRADUAL]);
    release.wait_for_pods("crash:1", 1);
    release
        .deploy(&[keep, NEXT, "--timeout=1h"])
        .said(&["not waiting"]);
    let jobs = release.versions("Job/shop");
    assert_eq!(jobs.iter().filter(|job| !job.is_terminating()).count(), 3);
}

fn immediate_sees_the_old_pods_gone_first(helm: Helm) {
    let release = running(helm, "slow-linger:1", &[IMMEDIATE]);
    let history = release.history();
    release
        .deploy(&["--set=image=slow:2", IMMEDIATE])
        .caused(&[], &["shop"]);
    release.wait_for_pods("slow:2", 1);
    assert_eq!(release.get("Job/shop").image(), "slow:2");
    assert_eq!(history.most_pods_at_once(Object::is_unfinished), 1);
}

fn gradual_lets_the_old_job_finish_beside_the_new_one(helm: Helm) {
    let release = running(helm, "slow:1", &[GRADUAL]);
    let old = release.get("Job/shop").id();
    assert!(
        release
            .deploy(&[NEXT, GRADUAL])
            .caused(&[], &["shop"])
            .kept(&old)
    );
    release.deploy(&[NEXT, GRADUAL]).changed_nothing();

    finish(&release, "slow:1");
    assert_eq!(release.plan(&[NEXT, GRADUAL]).change(&old).action, "delete");
    assert_eq!(release.deploy(&[NEXT, GRADUAL]).changed(), [old]);
}

fn the_jobs_of_a_cron_job_follow_its_policy(helm: Helm) {
    let release = completed(helm, &["--set=cron.image=slow:1"]);
    release.create(&cron_run(&release, "first-run"));
    release.wait_for_pods("slow:1", 1);
    assert!(
        release
            .deploy(&["--set=cron.image=slow:2"])
            .kept("Job/first-run")
    );

    release.create(&cron_run(&release, "second-run"));
    release.wait_for_pods("slow:2", 1);
    let waiting = [
        "--set=cron.image=slow:2,cron.annotations.becalm/rollout=wait",
        "--timeout=2s",
    ];
    release.upgrade(&waiting).refused(&["first-run"]);
    assert!(
        release
            .deploy(&["--set=cron.image=slow:2,cron.annotations.becalm/rollout=immediate"])
            .kept("Job/second-run")
    );
    release.wait_until_gone("Job/first-run");
}

fn rerun_runs_an_unchanged_job_once_more(helm: Helm) {
    let release = completed(helm, &[]);
    let job = release.get("Job/shop").id();
    for rerunning in [
        release.with_options(&["--rerun", "shop"]),
        release.with_env("BECALM_RERUN", "shop"),
    ] {
        assert_eq!(
            rerunning
                .plan(&[])
                .objects(|change| change.action == "recreate"),
            [&job]
        );
        assert_eq!(
            rerunning.deploy(&[]).caused(&[], &["shop"]).changed(),
            [job.as_str()]
        );
        release.wait_for_condition("Job/shop", "Complete");
    }
    release.deploy(&[]).changed_nothing();
}

fn run_always_runs_on_every_deploy(helm: Helm) {
    let always = ["--set=annotations.becalm/run=always"];
    let release = Release::new(helm, "jobs").never_at_rest();
    for _ in 0..3 {
        release.deploy(&always).caused(&[], &["shop"]);
        release.wait_for_condition("Job/shop", "Complete");
        assert_eq!(release.versions("Job/shop").len(), 1);
    }
}

fn a_failed_job_is_retried(helm: Helm) {
    let release = running(helm, "slow:1", &[]);
    release.move_pods("slow:1", PodState::Failed);
    release.wait_for_condition("Job/shop", "Failed");
    let job = release.get("Job/shop").id();
    assert_eq!(
        release.plan(&["--set=image=slow:1"]).change(&job).action,
        "recreate"
    );
    assert_eq!(
        release
            .deploy(&["--set=image=slow:1"])
            .caused(&[], &["shop"])
            .changed(),
        [job]
    );
    finish(&release, "slow:1");
    release.deploy(&["--set=image=slow:1"]).changed_nothing();
}

/// Has the TTL controller remove a finished Job now.
fn expire(release: &Release, id: &str) {
    release.patch(
        &release.get(id).id(),
        &json!({"spec": {"ttlSecondsAfterFinished": 0}}),
    );
    release.wait_until_gone(id);
}

fn a_job_that_its_ttl_removed_is_skipped_if_it_was_seen_to_succeed(helm: Helm) {
    let ttl = ["--set=ttl=3600"];
    let release = completed(helm, &ttl);
    release.deploy(&ttl).changed_nothing();
    expire(&release, "Job/shop");
    release.deploy(&ttl).caused(&[], &[]);
    release.deploy(&ttl).caused(&[], &[]);
    release
        .with_options(&["--rerun", "shop"])
        .deploy(&ttl)
        .caused(&[], &["shop"]);
    release.deploy(&[ttl[0], NEXT]).caused(&[], &["shop"]);
}

fn a_job_that_its_ttl_removed_unseen_runs_again(helm: Helm) {
    let release = running(helm, "slow:1", &["--set=ttl=3600"]);
    finish(&release, "slow:1");
    expire(&release, "Job/shop");
    release
        .deploy(&["--set=image=slow:1,ttl=3600"])
        .caused(&[], &["shop"]);
}

fn a_job_that_its_ttl_removed_runs_again_if_something_waits_for_it(helm: Helm) {
    let release = Release::new(helm, "waiting");
    release.edit(
        "chart/templates/jobs.yaml",
        "\nspec:\n",
        "\nspec:\n  ttlSecondsAfterFinished: 3600\n",
    );
    release.deploy(&[]);
    release.wait_for_condition("Job/migrate", "Complete");
    release.deploy(&[]).changed_nothing();
    expire(&release, "Job/migrate");
    release.deploy(&[]).caused(&[], &["migrate"]);
}

fn a_job_that_its_ttl_removed_runs_again_after_a_failed_revision_ran_another(helm: Helm) {
    let ttl = ["--set=ttl=3600"];
    let release = completed(helm, &ttl);
    release.add_gates();
    release.deploy(&ttl).changed_nothing();
    release
        .upgrade(&[ttl[0], NEXT, "--set=gates.post=fail"])
        .failed();
    release.deploy(&ttl).caused(&[], &["shop"]);
}

fn going_back_runs_the_earlier_job_again(helm: Helm) {
    let release = running(helm, "slow:1", &[GRADUAL]);
    release.deploy(&[NEXT, GRADUAL]);
    finish(&release, "slow:1");
    assert_eq!(release.versions("Job/shop").len(), 2);
    release
        .deploy(&["--set=image=slow:1", GRADUAL])
        .caused(&[], &["shop"]);
    release.wait_for_pods("slow:1", 1);
}

fn a_kill_during_the_wait_loses_nothing(helm: Helm) {
    let release = running(helm, "slow:1", &[]);
    let mut upgrade = release.start_upgrade(&[NEXT]);
    upgrade.until_it_says(release.get("Job/shop").name());
    upgrade.signal(Signal::KILL);
    assert_eq!(release.get("Job/shop").image(), "slow:1");
    release.move_pods("slow:1", PodState::Succeeded);
    upgrade.finish().failed();
    assert_eq!(
        release.deploy(&[NEXT]).after["Job/shop"].image(),
        "migrate:2"
    );
}

fn a_kill_before_or_after_helm_applies_is_followed_by_a_run_that_converges(helm: Helm) {
    let release = running(helm, "slow:0", &[GRADUAL]);
    let steps = [
        ("pre", PodState::Failed),
        ("pre", PodState::Succeeded),
        ("post", PodState::Failed),
        ("post", PodState::Succeeded),
    ];
    for (number, (gate, end)) in steps.into_iter().enumerate() {
        let [old, new] = [number, number + 1].map(|tag| format!("slow:{tag}"));
        let set = format!("--set=image={new}");
        let mut upgrade =
            release.start_upgrade(&[&set, GRADUAL, &format!("--set=gates.{gate}=slow-gate")]);
        upgrade.until_pod("slow-gate");
        upgrade.signal(Signal::KILL);
        release.move_pods("slow-gate", end);
        let killed = upgrade.finish().failed();

        let outcome = release.deploy(&[&set, GRADUAL]);
        assert_eq!(
            [killed.new_jobs(), outcome.new_jobs()].concat(),
            ["shop"],
            "the new Job runs once"
        );
        assert_eq!(
            release.unfinished_pods(&old).len(),
            1,
            "the old Job goes on"
        );
        release.wait_for_pods(&new, 1);
        release.move_pods(&old, PodState::Succeeded);
    }
    finish(&release, "slow:4");
    assert_eq!(
        release.deploy(&["--set=image=slow:4", GRADUAL]).after["Job/shop"].image(),
        "slow:4"
    );
}

fn plain_helm_can_roll_back_and_uninstall_once_settled(helm: Helm) {
    let release = running(helm, "slow:1", &[GRADUAL]);
    release.deploy(&[NEXT, GRADUAL]);
    finish(&release, "slow:1");
    release.becalm(&["prune", "shop"]).succeeded();

    let after = release
        .helm(&["rollback", "shop", "1"])
        .succeeded()
        .caused(&[], &["shop"])
        .after;
    assert_eq!(after["Job/shop"].image(), "slow:1");
    release.helm(&["uninstall", "shop"]).succeeded();
    release.wait_until_empty();
}

fn rollback_and_uninstall_work_while_an_older_generation_runs(helm: Helm) {
    let release = running(helm, "slow:1", &[GRADUAL]);
    let first = release.get("Job/shop").id();
    release.deploy(&["--set=image=slow:2", GRADUAL]);
    // The Job that the rollback makes current again is still running, so it is not deleted.
    assert!(
        release
            .becalm(&["helm", "rollback", "shop", "1"])
            .succeeded()
            .kept(&first)
    );

    assert!(
        release
            .deploy(&["--set=image=slow:3", GRADUAL])
            .kept(&first)
    );
    release.becalm(&["helm", "uninstall", "shop"]).succeeded();
    release.wait_until_empty();
}
