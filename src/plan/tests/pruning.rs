//! Which older generations are deleted.

use super::*;

fn stale(manifest: &[Value], live: &[Value], pods: Option<&[Value]>) -> Vec<String> {
    let release = release();
    let pruning = Pruning::of_all(
        live,
        &Current::new(manifest.iter(), &release),
        &Settings::default(),
    );
    swept(&pruning, live, pods)
}

fn swept(pruning: &Pruning, generations: &[Value], pods: Option<&[Value]>) -> Vec<String> {
    let sweep = pruning.sweep(&AtPruning {
        generations,
        pods,
        still_serving: Default::default(),
    });
    sweep
        .deletions
        .iter()
        .map(|deletion| deletion.live.name().to_owned())
        .collect()
}

#[test]
fn only_what_the_plan_names_is_pruned_and_only_if_it_is_still_the_releases() {
    let old = complete(job("old", "a"));
    let pruning = Scene {
        leftovers: vec![old.clone()],
        ..Scene::default()
    }
    .plan()
    .into_report()
    .steps
    .pruning;
    assert_eq!(
        swept(
            &pruning,
            &[old.clone(), complete(job("unplanned", "a"))],
            None
        ),
        ["old"]
    );
    for changed in [
        annotated(old.clone(), marks::RESOURCE_POLICY, "keep"),
        annotated(old.clone(), marks::RELEASE_NAME, "other"),
        with(old, "metadata.uid", "another"),
    ] {
        assert_eq!(swept(&pruning, &[changed], None), [""; 0]);
    }
}

#[test]
fn a_job_that_is_let_finish_is_pruned_only_if_it_has() {
    let [old, new] = ["migrate-1", "migrate-2"]
        .map(|name| annotated(versioned(job(name, name)), "becalm/rollout", "gradual"));
    let pruning = Scene::of(old.clone(), new, None)
        .plan()
        .into_report()
        .steps
        .pruning;
    assert_eq!(swept(&pruning, std::slice::from_ref(&old), None), [""; 0]);
    assert_eq!(swept(&pruning, &[complete(old)], None), ["migrate-1"]);
}

#[test]
fn an_old_deployment_that_still_serves_stays_and_becomes_the_owner_of_its_config() {
    let deployment = |version: u32| {
        let spec = format!(
            "spec: {{template: {{spec: {{volumes: [{{name: a, configMap: {{name: theme-{version}}}}}]}}}}}}"
        );
        versioned(object(
            "apps/v1",
            &format!("Deployment/web-{version}"),
            &spec,
        ))
    };
    let scene = Scene {
        deployed: vec![theme(1), deployment(1)],
        wanted: vec![theme(2), deployment(2)],
        ..Scene::default()
    };
    assert_eq!(scene.steps(), ["Retire theme-1", "Retire web-1"]);
    let pruning = scene.plan().into_report().steps.pruning;
    assert_eq!(
        swept(&pruning, &scene.deployed, Some(&[])),
        ["web-1", "theme-1"]
    );

    let sweep = pruning.sweep(&AtPruning {
        generations: &scene.deployed,
        pods: Some(&[]),
        still_serving: ["Deployment/web-1"].into(),
    });
    assert!(sweep.deletions.is_empty());
    assert_eq!(
        sweep.handovers[0].patch["metadata"]["ownerReferences"][0]["name"],
        "web-1"
    );
}

fn theme(version: u32) -> Value {
    versioned(object("v1", &format!("ConfigMap/theme-{version}"), ""))
}

#[test]
fn only_the_releases_own_marked_objects_go() {
    let old = |name| complete(job(name, "a"));
    let live = [
        old("ours"),
        annotated(old("theirs"), marks::RELEASE_NAME, "other"),
        annotated(old("hook"), marks::HOOK, "pre-upgrade"),
        annotated(old("kept"), marks::RESOURCE_POLICY, "keep"),
        object("v1", "ConfigMap/unmarked", ""),
    ];
    assert_eq!(stale(&[], &live, Some(&[])), ["ours"]);
}

#[test]
fn a_failed_revision_does_not_outdate_the_jobs_of_the_deployed_cron_job() {
    let cron_job = |generation: &str| {
        let template = format!(
            "spec: {{jobTemplate: {{metadata: {{annotations: {{becalm/generation: {generation}}}}}}}}}"
        );
        annotated(
            object("batch/v1", "CronJob/report", &template),
            "becalm/rollout",
            "immediate",
        )
    };
    let run = [with(
        job("run", "a"),
        "metadata.ownerReferences",
        "[{kind: CronJob, name: report}]",
    )];
    assert_eq!(stale(&[cron_job("a"), cron_job("b")], &run, None), [""; 0]);
    assert_eq!(stale(&[cron_job("b")], &run, None), ["run"]);
}

#[test]
fn config_stays_while_anything_may_use_it() {
    let pod = object(
        "v1",
        "Pod/web",
        "spec: {volumes: [{name: a, configMap: {name: theme-1}}]}",
    );
    assert_eq!(
        stale(
            &[],
            &[theme(1)],
            Some(&[with(pod.clone(), "status.phase", "Succeeded")])
        ),
        ["theme-1"]
    );
    assert_eq!(stale(&[], &[theme(1)], Some(&[pod])), [""; 0]);
    assert_eq!(stale(&[], &[theme(1)], None), [""; 0]);
}

#[test]
fn a_job_between_two_pods_keeps_its_config() {
    let gradual = |name, generation| {
        annotated(
            versioned(job(name, generation)),
            "becalm/rollout",
            "gradual",
        )
    };
    let (deployed, wanted) = (
        vec![theme(1), gradual("migrate-1", "a")],
        vec![theme(2), gradual("migrate-2", "b")],
    );
    let scene = Scene {
        wanted,
        deployed,
        ..Scene::default()
    };
    assert_eq!(scene.steps(), ["Retire theme-1", "Retire migrate-1"]);
    assert_eq!(
        swept(&scene.plan().steps.pruning, &scene.deployed, Some(&[])),
        [""; 0]
    );
}

#[test]
fn the_plan_counts_the_job_that_it_replaces_among_those_to_keep() {
    let [oldest, old, new] =
        ["migrate-1", "migrate-2", "migrate-3"].map(|name| complete(versioned(job(name, name))));
    let mut scene = Scene {
        leftovers: vec![oldest],
        ..Scene::of(old, new, None)
    };
    scene.settings.prune.keep = 1;
    assert_eq!(scene.plan().changes.last().unwrap().id.name, "migrate-1");
}
