//! What a user may not list never counts as not being there.

use serde_json::json;

use crate::support::*;

on_both_helms!(a_job_that_may_own_a_claim_is_not_deleted);

/// As a user who may do anything to these resources, and all but list Jobs and CronJobs.
fn limited_to(release: &Release, resources: &[&str]) -> Release {
    release.as_tenant(&json!([
        {"apiGroups": ["*"], "resources": resources, "verbs": ["*"]},
        {"apiGroups": ["batch"], "resources": ["*"], "verbs": ["get", "create", "patch", "delete"]},
    ]))
}

fn blind_to_claims(release: &Release) -> Release {
    limited_to(release, &["secrets", "configmaps", "pods", "jobs"])
}

fn a_job_that_may_own_a_claim_is_not_deleted(helm: Helm) {
    let release = Release::new(helm, "jobs");
    release.deploy(&[]);
    release.wait_for_condition("Job/shop", "Complete");
    let job = release.get("Job/shop");
    let owner =
        json!({"apiVersion": "batch/v1", "kind": "Job", "name": job.name(), "uid": job.uid()});
    release.create(&json!({
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": "data", "ownerReferences": [owner]},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
    }));
    let rerunning = blind_to_claims(&release).with_options(&["--rerun", "shop"]);
    rerunning.run_plan(&[]).exited(1);
    let outcome = rerunning
        .upgrade(&[])
        .refused(&["may own a PVC", "persistentvolumeclaims"]);
    assert!(outcome.kept("PersistentVolumeClaim/data"));
}

#[test]
fn a_failed_job_stays_and_the_deploy_goes_on() {
    let release = blind_to_claims(&Release::new(Helm::V3, "jobs"));
    release.deploy(&["--set=image=fail"]);
    release.wait_for_condition("Job/shop", "Failed");
    release
        .deploy(&["--set=image=fail"])
        .changed_nothing()
        .said(&["is not run again"]);
}

#[test]
fn a_job_is_not_replaced() {
    let release = blind_to_claims(&Release::new(Helm::V3, "jobs"));
    let unversioned = "--set-string=annotations.becalm/versioned=false";
    release.deploy(&[unversioned]);
    release
        .upgrade(&[unversioned, "--set=image=migrate:2"])
        .refused(&["owns no data"]);
}

#[test]
fn an_old_job_is_not_pruned() {
    let release = blind_to_claims(&Release::new(Helm::V3, "jobs"));
    release.write("becalm.yaml", "prune: {keep: 1}");
    release.deploy(&[]);
    release.wait_for_condition("Job/shop", "Complete");
    release.deploy(&["--set=image=migrate:2"]);
    release
        .becalm(&["prune", "shop", "--keep=0"])
        .exited(1)
        .changed_nothing()
        .printed(&["cannot tell which PVCs"]);
}

#[test]
fn jobs_that_cannot_be_listed_are_reported() {
    let release = limited_to(&Release::new(Helm::V3, "jobs"), &["secrets", "configmaps"]);
    release.deploy(&[]).said(&["neither waited for nor pruned"]);
    release
        .becalm(&["prune", "shop"])
        .refused(&["nothing was pruned", "jobs"]);
    release
        .becalm(&["helm", "uninstall", "shop"])
        .succeeded()
        .said(&["stay in the cluster"]);
}

#[test]
fn autoscalers_that_cannot_be_listed_are_reported() {
    let release = limited_to(
        &Release::new(Helm::V3, "objects"),
        &["secrets", "deployments"],
    );
    let web = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 1, \
        selector: {matchLabels: {app: web}}, \
        template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: web}] } } } }";
    release.write(
        "chart/templates/web.yaml",
        &format!("# A comment keeps this from being read as JSON.\n{web}"),
    );
    release.deploy(&[]);
    release.patch("Deployment/web", &json!({"spec": {"replicas": 2}}));
    release.deploy(&[]).said(&["autoscaler", "forbidden"]);
}
