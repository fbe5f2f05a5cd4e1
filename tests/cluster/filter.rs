//! `helm upgrade --post-renderer becalm`.

use serde_json::json;

use crate::support::*;

on_both_helms!(
    the_classic_chart_upgrades,
    the_classic_chart_upgrades_with_force,
    a_chart_of_hooks_alone_installs,
    a_failing_filter_leaves_the_release_alone,
    plain_helm_can_roll_back_and_uninstall,
);
on_one_helm!(
    Helm::V4;
    a_job_is_not_rerun_for_a_chart_version_or_an_updatable_field,
    an_immutable_config_map_is_versioned,
    a_run_id_reruns_a_job_that_always_runs,
    long_job_names_fit_and_stay_distinct,
);
on_one_helm!(
    Helm::V3;
    only_the_readers_of_changed_config_restart,
    references_follow_a_renamed_job,
    versions_of_a_deployment_do_not_select_each_other,
    settings_keep_a_secret_from_restarting_its_readers,
);

fn filtered(helm: Helm, chart: &str) -> Release {
    Release::new(helm, chart).via(Via::Filter)
}

fn upgrade_the_classic_chart(helm: Helm, flags: &[&str]) {
    let release = filtered(helm, "classic");
    release.deploy(&[]).caused(&[], &["shop"]);
    release.deploy(flags).changed_nothing();

    let flags = [flags, &["--set=image=app:2"]].concat();
    let outcome = release
        .deploy(&flags)
        .caused(&["Deployment/shop"], &["shop"]);
    assert_ne!(
        outcome.before["Job/shop"].name(),
        outcome.after["Job/shop"].name()
    );
    release.wait_for_condition("Job/shop", "Complete");
    release.deploy(&flags).changed_nothing();
}

fn the_classic_chart_upgrades(helm: Helm) {
    upgrade_the_classic_chart(helm, &[]);
}

fn the_classic_chart_upgrades_with_force(helm: Helm) {
    upgrade_the_classic_chart(helm, helm.force());
}

fn only_the_readers_of_changed_config_restart(helm: Helm) {
    let release = filtered(helm, "shop");
    release.deploy(&[]);
    release.deploy(&[]).changed_nothing();

    let mut flags = Vec::new();
    let steps: [(&str, &[&str], &[&str]); 4] = [
        ("--set=settings.unread=b", &[], &[]),
        ("--set=settings.logLevel=debug", &["Deployment/web"], &[]),
        (
            "--set=password=second-password",
            &["Deployment/worker"],
            &[],
        ),
        ("--set=settings.schema=2", &[], &["migrate"]),
    ];
    for (flag, restarts, jobs) in steps {
        flags.push(flag);
        release.deploy(&flags).caused(restarts, jobs);
    }
}

fn a_job_is_not_rerun_for_a_chart_version_or_an_updatable_field(helm: Helm) {
    let release = filtered(helm, "shop");
    release.deploy(&[]);
    release.bump_chart_version();
    let outcome = release.deploy(&["--set=migrate.backoffLimit=5"]);
    assert_eq!(outcome.new_jobs(), NONE);
    assert_eq!(outcome.after["Job/migrate"]["spec"]["backoffLimit"], 5);
}

fn references_follow_a_renamed_job(helm: Helm) {
    let release = filtered(helm, "waiting");
    release.deploy(&[]);
    let after = release
        .deploy(&["--set=image=migrate:2"])
        .caused(&["Deployment/web"], &["migrate", "seed"])
        .after;

    let job = after["Job/migrate"].name();
    assert_ne!(job, "migrate");
    assert_eq!(
        after["Deployment/web"].text("/spec/template/spec/initContainers/0/command/3"),
        format!("job/{job}")
    );
    assert_eq!(after["Job/seed"].container()["env"][0]["value"], job);
    assert_eq!(
        after["Role/wait"]["rules"][0]["resourceNames"],
        json!([job])
    );
    assert_eq!(after["Service/migrate"].name(), "migrate");
}

fn an_immutable_config_map_is_versioned(helm: Helm) {
    let release = filtered(helm, "versioned");
    release.deploy(&["--set=versioned=false"]);
    let after = release
        .deploy(&["--set=versioned=false,colour=red"])
        .caused(&["Deployment/web"], &[])
        .after;
    let theme = &after["ConfigMap/theme"];
    assert_eq!(theme.data("colour"), "red");
    assert_eq!(
        after["Deployment/web"].container()["envFrom"][0]["configMapRef"]["name"],
        theme.name()
    );
}

fn versions_of_a_deployment_do_not_select_each_other(helm: Helm) {
    let release = filtered(helm, "versioned");
    release.deploy(&[]);
    let scaled = release.deploy(&["--set=replicas=2"]);
    assert!(!scaled.replaced("Deployment/web"));

    let Outcome { before, after, .. } = release.deploy(&["--set=image=web:2"]);
    let web = &after["Deployment/web"];
    let version = web.label("becalm/version").unwrap();
    assert_ne!(
        before["Deployment/web"].label("becalm/version").unwrap(),
        version
    );
    assert_eq!(web.name(), format!("web-{version}"));
    assert_eq!(
        web["spec"]["selector"]["matchLabels"]["becalm/version"],
        version
    );
    assert_eq!(
        web.pod_template()["metadata"]["labels"]["becalm/version"],
        version
    );
    assert_eq!(
        after["HorizontalPodAutoscaler/web"].text("/spec/scaleTargetRef/name"),
        web.name()
    );
    assert_eq!(
        after["Service/web"]["spec"]["selector"],
        json!({"app": "web"})
    );
}

fn a_run_id_reruns_a_job_that_always_runs(helm: Helm) {
    let release = filtered(helm, "jobs");
    let deploy = |run: &str| {
        release
            .with_env("BECALM_RUN_ID", run)
            .deploy(&["--set=annotations.becalm/run=always"])
    };
    deploy("1");
    deploy("1").changed_nothing();
    deploy("2").caused(&[], &["shop"]);
}

fn settings_keep_a_secret_from_restarting_its_readers(helm: Helm) {
    let release = filtered(helm, "shop");
    release.write(
        "becalm.yaml",
        "objects:\n  - {match: {kind: Secret, name: db}, restart: never}\n",
    );
    release.deploy(&[]);
    assert_eq!(
        release
            .deploy(&["--set=password=second-password"])
            .changed(),
        ["Secret/db"]
    );
}

fn long_job_names_fit_and_stay_distinct(helm: Helm) {
    let release = filtered(helm, "objects");
    let job = |name: String, mode: &str| {
        let pod =
            json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": "task:1"}]});
        let spec = json!({"completionMode": mode, "completions": 11, "parallelism": 11, "template": {"spec": pod}});
        json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec})
    };
    let name = |length: usize, last: char| format!("{}{last}", "j".repeat(length - 1));
    let jobs = [
        job(name(63, 'a'), "NonIndexed"),
        job(name(63, 'b'), "NonIndexed"),
        job(name(60, 'c'), "Indexed"),
    ];
    release.write("jobs.json", &json!({"objects": jobs}).to_string());
    assert_eq!(release.deploy(&["-f", "jobs.json"]).new_jobs().len(), 3);
    release.wait_for_condition(&format!("Job/{}", name(60, 'c')), "Complete");
}

fn a_chart_of_hooks_alone_installs(helm: Helm) {
    let release = filtered(helm, "gates");
    let mut install = release.start_upgrade(&["--set=pre=slow-gate"]);
    install.until_pod("slow-gate");
    assert_eq!(release.get("Job/pre-gate").name(), "pre-gate");
    release.move_pods("slow-gate", PodState::Succeeded);
    install.finish().succeeded();
}

fn a_failing_filter_leaves_the_release_alone(helm: Helm) {
    let release = filtered(helm, "classic");
    release.deploy(&[]);
    release.write("becalm.yaml", "stmaps: {}\n");
    release
        .upgrade(&["--set=image=app:2"])
        .failed()
        .changed_nothing();
    assert_eq!(release.revisions(), ["deployed"]);
}

fn plain_helm_can_roll_back_and_uninstall(helm: Helm) {
    let release = filtered(helm, "classic");
    let first = release.deploy(&[]).after;
    release.deploy(&["--set=image=app:2"]);
    let rolled_back = release.helm(&["rollback", "shop", "1"]).succeeded().after;
    assert_eq!(rolled_back["Job/shop"].name(), first["Job/shop"].name());
    release.helm(&["uninstall", "shop"]).succeeded();
    release.wait_until_gone("Job/shop");
}
