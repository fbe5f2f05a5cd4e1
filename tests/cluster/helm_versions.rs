//! The oldest Helm of each major that becalm supports. Every other test runs the newest.

use crate::support::*;

on_both_helms!(
    values_are_kept_through_a_releases_life,
    a_job_runs_again_only_if_it_changes,
    blocks_arrive_as_with_plain_helm
);

fn oldest(helm: Helm, chart: &str) -> Release {
    let (group, version) = match helm {
        Helm::V3 => ("helm3-oldest", "v3.9"),
        Helm::V4 => ("helm4-oldest", "v4.0"),
    };
    let release = Release::new(helm, chart).with_tools(group);
    release.run(&["helm", "version"]).printed(&[version]);
    release
}

fn values_are_kept_through_a_releases_life(helm: Helm) {
    let release = oldest(helm, "passwords");
    release.via(Via::PlainHelm).deploy(&[]);
    assert!(release.deploy(&[]).caused(&[], &[]).kept("Secret/db"));
    release.deploy(&[]).changed_nothing();
    let plan = release.plan(&["--set=image=web:2"]);
    assert_eq!(
        plan.objects(|change| change.action != "unchanged"),
        ["Deployment/web"]
    );
    assert_eq!(
        release.deploy(&["--set=image=web:2"]).changed(),
        ["Deployment/web"]
    );
    assert_eq!(
        release
            .becalm(&["helm", "rollback", "shop"])
            .succeeded()
            .changed(),
        ["Deployment/web"]
    );
    release.deploy(&[]).changed_nothing();
}

fn a_job_runs_again_only_if_it_changes(helm: Helm) {
    let release = oldest(helm, "objects");
    let job = "apiVersion: batch/v1\nkind: Job\nmetadata:\n  name: migrate\nspec:\n  template:\n    spec:\n      \
               restartPolicy: Never\n      containers: [{name: main, image: \"app:{{ .Values.tag }}\"}]\n";
    release.write("chart/templates/objects.yaml", job);
    release.deploy(&["--set=tag=1"]).caused(&[], &["migrate"]);
    release.deploy(&["--set=tag=1"]).caused(&[], &[]);
    release.deploy(&["--set=tag=2"]).caused(&[], &["migrate"]);
}

fn blocks_arrive_as_with_plain_helm(helm: Helm) {
    crate::blocks::compare_with_plain_helm(&oldest(helm, "objects"));
}

#[test]
fn a_helm_that_deletes_what_changes_its_api_version_is_refused() {
    let release = oldest(Helm::V4, "objects");
    release.template(
        "apiVersion: autoscaling/{{ .Values.version }}\nkind: HorizontalPodAutoscaler\nmetadata: {name: web}\n\
         spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}\n",
    );
    release.upgrade(&["--set=version=v1"]).succeeded();
    release
        .upgrade(&["--set=version=v2"])
        .refused(&["HorizontalPodAutoscaler/web: autoscaling/v1 -> autoscaling/v2"]);
}
