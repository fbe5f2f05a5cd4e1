//! The two example set-ups for Skaffold, run by the stand-in in `support/skaffold`.

use crate::support::*;

on_one_helm!(
    Helm::V4;
    without_becalm_every_run_restarts_and_a_new_image_is_refused,
    under_exec_only_the_users_of_a_new_image_change,
    under_exec_with_force,
    under_exec_a_release_of_plain_skaffold_is_adopted,
    under_exec_render_gives_the_same_pod_templates_each_time,
);

const EXEC: &[&str] = &["becalm", "exec", "--"];
const RUN_ID: &str = "skaffold.dev/run-id";

fn project(helm: Helm, example: &str) -> Release {
    let release = Release::new(helm, example);
    release.write("bin/skaffold", include_str!("support/skaffold"));
    release
}

fn skaffold(release: &Release, prefix: &[&str], arguments: &[&str]) -> Outcome {
    let in_project = ["sh", "-c", r#"cd chart && exec "$@""#, "sh"];
    let target = [
        "--namespace",
        &release.namespace,
        "--kube-context",
        &release.plane.name,
    ];
    release.run(&[&in_project, prefix, &["skaffold"], arguments, &target].concat())
}

fn without_becalm_every_run_restarts_and_a_new_image_is_refused(helm: Helm) {
    let release = project(helm, "skaffold-exec");
    let run = |tag| skaffold(&release, &[], &["run", "--tag", tag]);
    assert_eq!(run("1").succeeded().after["Job/migrate"].image(), "app:1");
    run("1")
        .succeeded()
        .caused(&["Deployment/web", "StatefulSet/cache"], &[]);
    run("2").failed().said(&["immutable"]);
}

fn run_with_the_same_image_and_a_new_one(release: &Release, prefix: &[&str], flags: &[&str]) {
    let run =
        |tag| skaffold(release, prefix, &[&["run", "--tag", tag], flags].concat()).succeeded();
    run("1").caused(&[], &["migrate"]);

    // Skaffold finds objects by this run's id, and their pods by whatever id the template has.
    let Outcome { before, after, .. } = run("1").changed_nothing();
    let web = &after["Deployment/web"];
    assert!(web.label(RUN_ID).unwrap().starts_with("run-"));
    assert_ne!(web.label(RUN_ID), before["Deployment/web"].label(RUN_ID));
    let pod_run_id = |web: &Object| {
        web.pod_template()["metadata"]["labels"][RUN_ID]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let first_id = pod_run_id(web);

    let after = run("2").caused(&["Deployment/web"], &["migrate"]).after;
    assert_eq!(after["Job/migrate"].image(), "app:2");
    assert_ne!(pod_run_id(&after["Deployment/web"]), first_id);
}

fn under_exec_only_the_users_of_a_new_image_change(helm: Helm) {
    run_with_the_same_image_and_a_new_one(&project(helm, "skaffold-exec"), EXEC, &[]);
}

fn under_exec_with_force(helm: Helm) {
    run_with_the_same_image_and_a_new_one(&project(helm, "skaffold-exec"), EXEC, &["--force"]);
}

fn under_exec_a_release_of_plain_skaffold_is_adopted(helm: Helm) {
    let release = project(helm, "skaffold-exec");
    skaffold(&release, &[], &["run", "--tag", "1"]).succeeded();
    skaffold(&release, EXEC, &["run", "--tag", "1"])
        .succeeded()
        .caused(&[], &[]);
}

fn under_exec_render_gives_the_same_pod_templates_each_time(helm: Helm) {
    let release = project(helm, "skaffold-exec");
    let render = || {
        let manifests = skaffold(&release, EXEC, &["render", "--tag", "1"])
            .succeeded()
            .changed_nothing()
            .stdout;
        let templates = release
            .with_stdin(&manifests)
            .run(&["yq", "[.metadata.name, .spec.template]"]);
        templates
            .succeeded()
            .printed(&["app:1", "migrate-", RUN_ID])
            .stdout
    };
    assert_eq!(render(), render());
}

#[test]
fn chained_only_the_users_of_a_new_image_change() {
    run_with_the_same_image_and_a_new_one(&project(Helm::V3, "skaffold-chain"), &[], &[]);
}

#[test]
fn chained_with_force() {
    run_with_the_same_image_and_a_new_one(&project(Helm::V3, "skaffold-chain"), &[], &["--force"]);
}

#[test]
fn chained_a_failing_filter_does_not_empty_the_release() {
    let release = project(Helm::V3, "skaffold-chain");
    skaffold(&release, &[], &["run", "--tag", "1"]).succeeded();
    release.write("chart/becalm.yaml", "stmaps: {}\n");
    skaffold(&release, &[], &["run", "--tag", "2"])
        .failed()
        .changed_nothing();
}
