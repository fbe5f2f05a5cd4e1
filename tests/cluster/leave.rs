//! A field that another controller manages keeps its live value while the chart's own value is unchanged.

use crate::corrections::workload;
use crate::support::*;

on_both_helms!(
    resources_that_a_resizer_set_stay_until_the_chart_changes_them,
    replicas_that_an_autoscaler_set_stay_until_the_chart_changes_them,
    replicas_without_an_autoscaler_are_the_charts,
    a_rollback_leaves_the_same_fields_alone,
    the_chart_takes_replicas_back_from_an_autoscaler_that_goes,
);
on_one_helm!(
    Helm::V3;
    a_workload_at_zero_starts_when_an_autoscaler_takes_over,
);

fn resources_that_a_resizer_set_stay_until_the_chart_changes_them(helm: Helm) {
    let release = Release::new(helm, "resized");
    let cpu = || release.get("Deployment/web").container()["resources"]["limits"]["cpu"].clone();
    release.deploy(&[]);
    release
        .kubectl(&["set", "resources", "deployment/web", "--limits=cpu=500m"])
        .succeeded();

    assert_eq!(release.plan(&[]).objects(|change| change.restarts), NONE);
    release.deploy(&[]).changed_nothing();
    release
        .deploy(&["--set=image=web:2"])
        .caused(&["Deployment/web"], &[]);
    assert_eq!(cpu(), "500m");
    release.deploy(&["--set=image=web:2,cpu=200m"]);
    assert_eq!(cpu(), "200m");
}

fn scale(release: &Release, replicas: u32) {
    release.patch(
        "Deployment/web/scale",
        &serde_json::json!({"spec": {"replicas": replicas}}),
    );
}

fn replicas_that_an_autoscaler_set_stay_until_the_chart_changes_them(helm: Helm) {
    let release = Release::new(helm, "resized");
    release.deploy(&[]);
    for replicas in [3, 4] {
        scale(&release, replicas);
        release.deploy(&[]).changed_nothing();
    }
    assert_eq!(
        release.deploy(&["--set=replicas=2"]).after["Deployment/web"]["spec"]["replicas"],
        2
    );
    scale(&release, 5);
    release
        .deploy(&[&["--set=replicas=2"], helm.force()].concat())
        .changed_nothing();
}

fn replicas_without_an_autoscaler_are_the_charts(helm: Helm) {
    let release = Release::new(helm, "resized");
    release.deploy(&["--set=autoscaler=false"]);
    scale(&release, 3);
    let take_back: &[&str] = if helm == Helm::V4 {
        &["--force-conflicts"]
    } else {
        &[]
    };
    let after = release
        .deploy(&[&["--set=autoscaler=false"], take_back].concat())
        .after;
    assert_eq!(after["Deployment/web"]["spec"]["replicas"], 1);
}

fn the_chart_takes_replicas_back_from_an_autoscaler_that_goes(helm: Helm) {
    let release = Release::new(helm, "resized");
    release.deploy(&[]);
    scale(&release, 3);
    assert_eq!(
        release.deploy(&["--set=autoscaler=false"]).after["Deployment/web"]["spec"]["replicas"],
        1
    );
    release
        .deploy(&["--set=autoscaler=false"])
        .changed_nothing();
}

fn a_rollback_leaves_the_same_fields_alone(helm: Helm) {
    let release = Release::new(helm, "resized");
    release.deploy(&["--set=image=web:1"]);
    let first = || {
        release
            .helm(&["get", "manifest", "shop", "--revision=1"])
            .stdout
    };
    let stored = first();
    release.deploy(&["--set=image=web:2"]);
    scale(&release, 3);
    release
        .kubectl(&["set", "resources", "deployment/web", "--limits=cpu=500m"])
        .succeeded();

    let after = release
        .becalm(&["helm", "rollback", "shop"])
        .succeeded()
        .after;
    let web = &after["Deployment/web"];
    assert_eq!(web.image(), "web:1");
    assert_eq!(web.container()["resources"]["limits"]["cpu"], "500m");
    assert_eq!(web["spec"]["replicas"], 3);
    assert_eq!(first(), stored);
    release.deploy(&["--set=image=web:1"]).changed_nothing();
}

fn a_workload_at_zero_starts_when_an_autoscaler_takes_over(helm: Helm) {
    let release = Release::new(helm, "objects");
    release.template(&workload("Deployment", "replicas: 0", ""));
    release.deploy(&[]);
    let autoscaler = "---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec: {maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}";
    release.template(&(workload("Deployment", "", "") + autoscaler));
    release.deploy(&[]);
    assert_eq!(release.get("Deployment/web")["spec"]["replicas"], 1);
}
