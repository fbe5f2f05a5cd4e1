//! Equivalent means untouched: starting to use the helper, or a new chart version, restarts and reruns nothing.

use crate::support::*;

on_both_helms!(
    a_release_of_plain_helm_is_adopted,
    a_release_of_the_filter_is_adopted,
    generated_values_of_plain_helm_are_adopted,
    the_updatable_fields_of_an_adopted_job_are_updated_in_place,
);
on_one_helm!(
    Helm::V4;
    a_change_made_while_adopting_is_not_lost,
    a_chart_version_bump_changes_nothing,
);
on_one_helm!(
    Helm::V3;
    a_chart_label_that_a_service_selects_restarts_nothing,
);

fn installed(helm: Helm, chart: &str, via: Via) -> Release {
    let release = Release::new(helm, chart);
    release.via(via).deploy(&[]);
    release
}

fn adopt_and_change(helm: Helm, via: Via) {
    let release = installed(helm, "shop", via);
    release.deploy(&[]).caused(&[], &[]);
    release.deploy(helm.force()).caused(&[], &[]);

    let flags = ["--set=password=second-password,settings.schema=2"];
    release
        .deploy(&flags)
        .caused(&["Deployment/worker"], &["migrate"]);
    release.deploy(&flags).changed_nothing();
}

fn a_release_of_plain_helm_is_adopted(helm: Helm) {
    adopt_and_change(helm, Via::PlainHelm);
}

fn a_release_of_the_filter_is_adopted(helm: Helm) {
    adopt_and_change(helm, Via::Filter);
}

fn a_change_made_while_adopting_is_not_lost(helm: Helm) {
    let release = installed(helm, "shop", Via::PlainHelm);
    release
        .deploy(&["--set=settings.logLevel=debug,migrate.image=migrate:2"])
        .caused(&["Deployment/web"], &["migrate"]);
}

fn generated_values_of_plain_helm_are_adopted(helm: Helm) {
    for chart in ["passwords", "certificates", "volatile"] {
        let outcome = installed(helm, chart, Via::PlainHelm)
            .deploy(&[])
            .caused(&[], &[]);
        for cron in outcome.before.of_kind("CronJob") {
            assert_eq!(
                outcome.after[&cron.id()]["spec"]["schedule"],
                cron["spec"]["schedule"]
            );
        }
        // A CronJob gains its generation mark, and a Job states its selector. Neither runs anything.
        let changed = outcome.changed();
        assert!(
            changed
                .iter()
                .all(|id| id.contains("Job/") && !outcome.replaced(id)),
            "{chart}: {changed:?} changed"
        );
    }
}

fn a_chart_label_that_a_service_selects_restarts_nothing(helm: Helm) {
    let release = Release::new(helm, "objects");
    let objects = r#"
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web, helm.sh/chart: web-{{ .Chart.Version }} }}
    spec: {containers: [{name: web, image: "web:1"}]}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: web, helm.sh/chart: web-{{ .Chart.Version }} }
  ports: [{port: 80}]
"#;
    release.write("chart/templates/web.yaml", objects);
    release.deploy(&[]);
    release.bump_chart_version();
    release.deploy(&[]).changed_nothing();
}

fn a_chart_version_bump_changes_nothing(helm: Helm) {
    let release = installed(helm, "shop", Via::Helper);
    release.bump_chart_version();
    release.deploy(&[]).changed_nothing();

    let after = release
        .deploy(&["--set=image=web:2"])
        .caused(&["Deployment/web"], &[])
        .after;
    assert_eq!(
        after["Deployment/web"].pod_template()["metadata"]["labels"]["helm.sh/chart"],
        "shop-0.2.0"
    );
}

fn the_updatable_fields_of_an_adopted_job_are_updated_in_place(helm: Helm) {
    let release = installed(helm, "shop", Via::PlainHelm);
    let after = release
        .deploy(&["--set=migrate.backoffLimit=5"])
        .caused(&[], &[])
        .after;
    assert_eq!(after["Job/migrate"]["spec"]["backoffLimit"], 5);
}
