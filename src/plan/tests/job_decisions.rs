//! When a Job is waited for, deleted or run again.

use std::time::Duration;

use super::*;

fn is_stuck(job: &Value, pods: &[&Value]) -> bool {
    jobs::is_stuck(job, pods, Duration::ZERO)
}

#[test]
fn a_job_runs_again_if_it_failed_or_is_asked_to_and_not_otherwise() {
    let wanted = job("migrate", "a");
    let failed = with(
        wanted.clone(),
        "status.conditions",
        "[{type: Failed, status: 'True'}]",
    );
    let scene = Scene::of(failed, wanted.clone(), None);
    assert_eq!(
        scene.plan().changes[0].reasons,
        [ChangeReason::FailedLastTime]
    );
    assert_eq!(scene.steps(), ["delete migrate Foreground"]);

    let mut scene = Scene::of(complete(wanted.clone()), wanted, None);
    assert!(scene.plan().changes.is_empty() && scene.steps().is_empty());
    scene.requests.rerun.push("migrate".into());
    assert_eq!(scene.steps(), ["delete migrate Background"]);
}

#[test]
fn the_rollout_of_the_new_job_decides_about_the_running_one_unless_that_is_kept() {
    let steps = |rollout: Option<&str>, is_kept| {
        let [mut old, mut new] = ["migrate-1", "migrate-2"].map(|name| versioned(job(name, name)));
        if let Some(rollout) = rollout {
            new.annotate("becalm/rollout", rollout);
        }
        if is_kept {
            old.annotate(marks::RESOURCE_POLICY, "keep");
        }
        Scene::of(old, new, None).steps()
    };
    assert_eq!(steps(None, false), ["await migrate-1 or Delete"]);
    assert_eq!(
        steps(Some("immediate"), false),
        ["delete migrate-1 Foreground"]
    );
    assert_eq!(steps(Some("gradual"), false), ["Retire migrate-1"]);
    assert_eq!(steps(Some("immediate"), true), ["await migrate-1 or Leave"]);
    assert_eq!(steps(Some("gradual"), true), [""; 0]);
}

#[test]
fn a_rollback_to_a_retired_job_runs_it_again_and_declares_it_to_helm_3() {
    let [old, new] = ["migrate-1", "migrate-2"].map(|name| complete(versioned(job(name, name))));
    let scene = Scene {
        leftovers: vec![annotated(old.clone(), marks::RETIRED, "true")],
        is_rollback_on_helm_3: true,
        ..Scene::of(new, old.clone(), None)
    };
    let plan = scene.plan();
    assert_eq!(plan.changes[0].reasons, [ChangeReason::BackToItsSpec]);
    let declaration = plan.into_report().steps.declaration.unwrap();
    assert_eq!((declaration.revision, declaration.objects), (7, vec![old]));
}

#[test]
fn a_job_with_a_ttl_is_recorded_only_if_it_is_known_to_have_succeeded() {
    let wanted = with(job("migrate", "a"), "spec.ttlSecondsAfterFinished", "0");
    let recorded = |before: &Value, after: Option<Value>| {
        let plan = Scene::of(before.clone(), wanted.clone(), None).plan();
        plan.steps
            .job_record
            .as_ref()
            .unwrap()
            .data(&[after], plan.revision)
    };
    let (done, entry) = (
        complete(wanted.clone()),
        Some(json!({"eu_migrate": "a", "revision": "8"})),
    );
    assert_eq!(recorded(&wanted, Some(done.clone())), entry);
    assert_eq!(recorded(&done, None), entry);
    assert_eq!(recorded(&wanted, None), None);
    assert_eq!(recorded(&done, Some(wanted.clone())), None);
}

#[test]
fn a_job_without_pods_is_stuck_only_after_a_while() {
    let is_stuck_after = |seconds| jobs::is_stuck(&Value::Null, &[], Duration::from_secs(seconds));
    assert!(!is_stuck_after(15) && is_stuck_after(16));
}

#[test]
fn a_job_is_not_stuck_on_a_failure_that_a_later_pod_made_good() {
    let pod = |time: &str, phase: &str| json!({"metadata": {"creationTimestamp": time}, "status": {"phase": phase}});
    assert!(!is_stuck(
        &Value::Null,
        &[&pod("1", "Failed"), &pod("2", "Succeeded")]
    ));
    assert!(is_stuck(
        &Value::Null,
        &[&pod("1", "Succeeded"), &pod("2", "Failed")]
    ));
    assert!(!is_stuck(
        &Value::Null,
        &[&pod("1", "Failed"), &pod("2", "Running")]
    ));
    assert!(!is_stuck(&Value::Null, &[]));
}
