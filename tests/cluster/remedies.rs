//! An update that Kubernetes would refuse is made to work, or stopped before anything changes.

use serde_json::json;

use crate::support::*;

on_both_helms!(
    a_refusal_names_the_field_both_values_and_the_way_out,
    objects_without_state_are_replaced,
    a_recreated_stateful_set_keeps_its_pods_and_grows_its_claims,
    a_value_of_the_wrong_type_stops_the_upgrade_before_it_starts,
    a_rollback_gets_the_same_preflight_and_remedies,
);
on_one_helm!(
    Helm::V4;
    nothing_is_replaced_unless_the_whole_plan_passes,
    a_claim_that_cannot_grow_stays_as_it_is,
    another_kind_is_deleted_and_created,
    a_claim_is_never_deleted_by_cascade,
    an_object_of_another_release_is_never_deleted,
    a_rollback_says_which_jobs_run_again,
);
on_one_helm!(
    Helm::V3;
    a_chart_version_in_a_selector_or_claim_template_is_held,
    a_secret_is_replaced_only_on_request,
    a_workload_with_a_new_selector_leaves_no_orphans,
    a_claim_is_never_deleted,
    a_job_that_runs_again_does_not_take_its_claim_along,
    a_binding_to_a_new_role_is_replaced_for_a_user_who_may_not_escalate,
);

const CLAIM: &str = "PersistentVolumeClaim/data-store-0";
const UPLOADS: &str = "PersistentVolumeClaim/uploads";

/// The `stateful` chart, installed, with its store running.
pub fn installed(release: Release, flags: &[&str]) -> Release {
    release.add_gates();
    release.deploy(flags);
    release.wait_for_condition("Pod/store-0", "Ready");
    release
}

fn stateful(helm: Helm) -> Release {
    installed(Release::new(helm, "stateful"), &[])
}

pub fn claim_size(release: &Release) -> String {
    release
        .get("StatefulSet/store")
        .text("/spec/volumeClaimTemplates/0/spec/resources/requests/storage")
        .into()
}

#[track_caller]
pub fn assert_data_kept(release: &Release, before: &Objects) {
    for id in ["Pod/store-0", CLAIM, UPLOADS, "Secret/key"] {
        let now = release.get(id);
        assert!(
            now.uid() == before[id].uid() && !now.is_terminating(),
            "{id} was deleted"
        );
    }
}

fn a_refusal_names_the_field_both_values_and_the_way_out(helm: Helm) {
    let release = stateful(helm);
    let set = "--set=store.size=5Gi,image=web:2";
    let words = [
        "StatefulSet/store",
        "volumeClaimTemplates",
        "1Gi",
        "5Gi",
        "--recreate",
    ];
    release
        .run_plan(&[set, "--detailed-exitcode"])
        .exited(1)
        .printed(&words);
    release.upgrade(&[set]).refused(&words);
    release
        .upgrade(&[&[set], helm.force()].concat())
        .refused(&words);
    assert_eq!(release.revisions(), ["deployed"]);
}

fn a_chart_version_in_a_selector_or_claim_template_is_held(helm: Helm) {
    let release = stateful(helm);
    release.bump_chart_version();
    release.deploy(&[]).changed_nothing();

    let outcome = release.deploy(&["--set=image=web:2"]);
    assert_eq!(outcome.changed(), ["Deployment/web"]);
    assert_eq!(
        outcome.after["Deployment/web"].pod_template()["metadata"]["labels"],
        outcome.after["Service/web"]["spec"]["selector"]
    );
}

fn objects_without_state_are_replaced(helm: Helm) {
    let outcome = stateful(helm).deploy(&["--set=role=writer,motto=second"]);
    assert_eq!(outcome.changed(), ["ConfigMap/motto", "RoleBinding/access"]);
    assert_eq!(
        outcome.after["RoleBinding/access"].text("/roleRef/name"),
        "writer"
    );
    assert_eq!(outcome.after["ConfigMap/motto"].data("motto"), "second");

    let release = Release::new(helm, "jobs");
    let unversioned = "--set-string=annotations.becalm/versioned=false";
    release.deploy(&[unversioned]);
    let after = release
        .deploy(&[unversioned, "--set=image=migrate:2"])
        .caused(&[], &["shop"])
        .after;
    assert_eq!(after["Job/shop"].name(), "shop");
}

fn nothing_is_replaced_unless_the_whole_plan_passes(helm: Helm) {
    let release = stateful(helm).with_options(&["--recreate", "StatefulSet/store"]);
    let history = release.history();
    release
        .upgrade(&["--set=role=writer,store.size=2Gi,clusterIP=None"])
        .refused(&["Service/web", "clusterIP"]);
    assert!(
        history
            .events(&["RoleBinding", "StatefulSet"])
            .iter()
            .all(|event| !event.deleted)
    );
}

fn a_secret_is_replaced_only_on_request(helm: Helm) {
    let release = stateful(helm);
    release
        .upgrade(&["--set=key=second-key"])
        .refused(&["Secret/key"]);
    let after = release
        .with_env("BECALM_RECREATE", "Secret/key")
        .deploy(&["--set=key=second-key"])
        .after;
    assert_eq!(after["Secret/key"].data("key"), "second-key");
}

fn resize_the_store(helm: Helm, expandable: bool) -> Release {
    let release = Release::new(helm, "stateful");
    let class = release.namespace.clone();
    release.add_storage_class(&class, expandable);
    // Under this policy the StatefulSet owns its claims, and a plain delete would take them with it.
    let policy =
        "serviceName: store\n  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}";
    release.edit("chart/templates/store.yaml", "serviceName: store", policy);
    let class = format!("--set=store.class={class}");
    let release = installed(release, &[&class]);
    release.bind_claim("data-store-0");

    let outcome = release.deploy(&[
        &class,
        "--set=store.size=2Gi",
        "--set-string=store.annotations.becalm/recreate=true",
    ]);
    assert!(outcome.replaced("StatefulSet/store"));
    assert_eq!(claim_size(&release), "2Gi");
    let store = outcome.after["StatefulSet/store"].uid();
    wait_until("the pod to be adopted", || {
        release
            .get("Pod/store-0")
            .text("/metadata/ownerReferences/0/uid")
            == store
    });
    assert_data_kept(&release, &outcome.before);
    release
}

fn a_recreated_stateful_set_keeps_its_pods_and_grows_its_claims(helm: Helm) {
    assert_eq!(
        resize_the_store(helm, true)
            .get(CLAIM)
            .text("/spec/resources/requests/storage"),
        "2Gi"
    );
}

fn a_claim_that_cannot_grow_stays_as_it_is(helm: Helm) {
    assert_eq!(
        resize_the_store(helm, false)
            .get(CLAIM)
            .text("/spec/resources/requests/storage"),
        "1Gi"
    );
}

fn a_workload_with_a_new_selector_leaves_no_orphans(helm: Helm) {
    let release = stateful(helm);
    let set = "--set=selector=front,image=web:2";
    release
        .upgrade(&[set])
        .refused(&["Deployment/web", "selector", "front"]);
    assert!(
        release
            .with_options(&["--recreate", "Deployment/web"])
            .deploy(&[set])
            .replaced("Deployment/web")
    );
    release.wait_for_pods("web:2", 1);
    release.wait_for_pods("example.test/web:1", 0);
    wait_until("the old ReplicaSet to go", || {
        release.all("ReplicaSet").iter().count() == 1
    });
}

fn another_kind_is_deleted_and_created(helm: Helm) {
    let release = stateful(helm).with_options(&["--recreate", "Service/web"]);
    assert_eq!(
        release.deploy(&["--set=clusterIP=None"]).after["Service/web"].text("/spec/clusterIP"),
        "None"
    );
    // The option allows a replacement. It does not ask for one.
    release.deploy(&["--set=clusterIP=None"]).changed_nothing();
}

fn a_claim_is_never_deleted(helm: Helm) {
    let release = stateful(helm).with_options(&["--recreate", UPLOADS]);
    let outcome = release
        .upgrade(&["--set=accessMode=ReadWriteMany"])
        .refused(&[UPLOADS]);
    assert_data_kept(&release, &outcome.before);
}

fn a_claim_is_never_deleted_by_cascade(helm: Helm) {
    let release = stateful(helm).with_options(&["--recreate", "Service/web"]);
    let owner = json!({"apiVersion": "v1", "kind": "Service", "name": "web", "uid": release.get("Service/web").uid()});
    release.patch(UPLOADS, &json!({"metadata": {"ownerReferences": [owner]}}));

    // It may refuse, or set the claim free first. An owner that is gone would have it collected.
    let outcome = release.upgrade(&["--set=clusterIP=None"]);
    assert_data_kept(&release, &outcome.before);
    assert!(
        outcome.kept("Service/web")
            || release
                .get(UPLOADS)
                .list("/metadata/ownerReferences")
                .is_empty()
    );
}

fn a_job_that_runs_again_does_not_take_its_claim_along(helm: Helm) {
    let release = Release::new(helm, "jobs");
    let job = release.deploy(&[]).after["Job/shop"].clone();
    let owner =
        json!({"apiVersion": "batch/v1", "kind": "Job", "name": job.name(), "uid": job.uid()});
    let spec =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let metadata = json!({"name": "uploads", "ownerReferences": [owner]});
    release.create(&json!({"kind": "PersistentVolumeClaim", "metadata": metadata, "spec": spec}));

    release
        .with_options(&["--rerun", "shop"])
        .deploy(&[])
        .caused(&[], &["shop"]);
    let claim = release.get(UPLOADS);
    assert!(!claim.is_terminating() && claim.list("/metadata/ownerReferences").is_empty());
}

pub fn objects_file(release: &Release, objects: &[serde_json::Value]) -> [&'static str; 2] {
    release.write("objects.json", &json!({"objects": objects}).to_string());
    ["-f", "objects.json"]
}

fn a_value_of_the_wrong_type_stops_the_upgrade_before_it_starts(helm: Helm) {
    let release = Release::new(helm, "objects");
    let map = |name: &str, value| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"key": value}});
    release.deploy(&objects_file(
        &release,
        &[map("first", json!("a")), map("second", json!("a"))],
    ));
    for mistyped in ["second", "new"] {
        let flags = objects_file(
            &release,
            &[map("first", json!("b")), map(mistyped, json!(1))],
        );
        release
            .upgrade(&flags)
            .refused(&[&format!("ConfigMap/{mistyped}"), "string"]);
    }
}

fn a_binding_to_a_new_role_is_replaced_for_a_user_who_may_not_escalate(helm: Helm) {
    let verbs = [
        "get", "list", "watch", "create", "update", "patch", "delete",
    ];
    let release = Release::new(helm, "objects")
        .as_tenant(&json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": verbs}]));
    for role in ["reader", "writer"] {
        let (version, reference) = (
            "rbac.authorization.k8s.io/v1",
            json!({"kind": "Role", "name": role}),
        );
        let objects = [
            json!({"apiVersion": version, "kind": "Role", "metadata": {"name": role}}),
            json!({"apiVersion": version, "kind": "RoleBinding", "metadata": {"name": "access"}, "roleRef": reference}),
        ];
        let after = release.deploy(&objects_file(&release, &objects)).after;
        assert_eq!(after["RoleBinding/access"].text("/roleRef/name"), role);
    }
}

fn an_object_of_another_release_is_never_deleted(helm: Helm) {
    let release = stateful(helm);
    release.patch(
        "RoleBinding/access",
        &json!({"metadata": {"annotations": {"meta.helm.sh/release-name": "other"}}}),
    );
    release
        .upgrade(&["--set=role=writer"])
        .refused(&["RoleBinding/access"]);
}

fn a_rollback_gets_the_same_preflight_and_remedies(helm: Helm) {
    let release = stateful(helm);
    let recreating = release.with_options(&["--recreate", "StatefulSet/store"]);
    let before = recreating
        .deploy(&["--set=store.size=2Gi,role=writer,image=web:2"])
        .before;

    let after = recreating
        .becalm(&["helm", "rollback", "shop", "1"])
        .succeeded()
        .after;
    assert_eq!(claim_size(&release), "1Gi");
    assert_eq!(after["RoleBinding/access"].text("/roleRef/name"), "reader");
    assert_data_kept(&release, &before);
}

fn a_rollback_says_which_jobs_run_again(helm: Helm) {
    let release = Release::new(helm, "shop");
    let first = release.deploy(&[]).after;
    release.deploy(&["--set=migrate.image=migrate:2"]);
    let rollback = release.becalm(&["helm", "rollback", "shop"]).succeeded();
    rollback
        .caused(&[], &["migrate"])
        .said(&[&first["Job/migrate"].id()]);
}
