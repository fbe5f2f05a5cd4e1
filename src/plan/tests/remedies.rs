//! What becomes of an update that the server refuses.

use super::*;

#[test]
fn only_what_the_server_itself_calls_immutable_is_replaced_unasked() {
    let action = |live: &Value, refusal| {
        Scene::of(live.clone(), live.clone(), Some(refusal))
            .plan()
            .changes[0]
            .action
    };
    let [mutable, immutable] =
        ["data: {}", "immutable: true"].map(|rest| object("v1", "ConfigMap/motto", rest));
    assert_eq!(
        action(&immutable, naming("data", "Forbidden")),
        Action::Recreate
    );
    assert_eq!(
        action(&mutable, naming("data", "Forbidden")),
        Action::Refused
    );
    assert_eq!(
        action(&job("migrate", "a"), naming("", "a policy denied it")),
        Action::Refused
    );
}

#[test]
fn an_object_on_its_way_out_is_not_deleted_again() {
    let wanted = object("apps/v1", "StatefulSet/store", "spec: {}");
    let steps = |finalizers, refusal| {
        let live = with(wanted.clone(), "metadata.deletionTimestamp", "now");
        let mut scene = Scene::of(
            with(live, "metadata.finalizers", finalizers),
            wanted.clone(),
            refusal,
        );
        scene.requests.recreate.push("StatefulSet/store".into());
        scene.steps()
    };
    assert_eq!(steps("[orphan]", None), ["see store gone"]);
    assert_eq!(
        steps("[orphan]", Some(naming("spec", "Forbidden"))),
        ["see store gone"]
    );
    assert!(steps("[example.test/stuck]", None).is_empty());
}

#[test]
fn a_running_job_of_the_current_generation_is_waited_for_even_under_immediate() {
    let steps = |generation| {
        let wanted = annotated(job("migrate", generation), "becalm/rollout", "immediate");
        Scene::of(
            job("migrate", "a"),
            wanted,
            Some(naming("spec.selector", "Required value")),
        )
        .steps()
    };
    assert_eq!(
        steps("a"),
        ["await migrate or KeepWaiting", "delete migrate Foreground"]
    );
    assert_eq!(steps("b"), ["delete migrate Foreground"]);
}

#[test]
fn a_stateful_set_is_replaced_only_on_request_and_never_takes_its_claims_along() {
    let store = |selector: &str| {
        let spec = format!(
            "spec: {{selector: {selector}, persistentVolumeClaimRetentionPolicy: {{whenDeleted: Delete}}}}"
        );
        object("apps/v1", "StatefulSet/store", &spec)
    };
    let mut scene = Scene::of(
        store("{a: b}"),
        store("{a: b}"),
        Some(naming("spec", "Forbidden")),
    );
    assert!(
        scene.plan().refusals[0]
            .to_string()
            .contains("--recreate StatefulSet/store")
    );
    scene.requests.recreate.push("StatefulSet/store".into());
    assert_eq!(scene.steps(), ["RetainClaims store", "delete store Orphan"]);
    scene.wanted = vec![store("{a: c}")];
    assert!(
        scene.plan().refusals[0]
            .to_string()
            .contains("would take its claims along")
    );
}

#[test]
fn a_claim_is_not_replaced_even_on_request_and_a_refused_plan_has_no_steps() {
    let objects = vec![
        job("migrate", "a"),
        object("v1", "PersistentVolumeClaim/data", "spec: {}"),
    ];
    let mut scene = Scene {
        wanted: objects.clone(),
        deployed: objects,
        refusal: Some(naming("spec", "Forbidden")),
        ..Scene::default()
    };
    scene
        .requests
        .recreate
        .push("PersistentVolumeClaim/data".into());
    let actions: Vec<Action> = scene
        .plan()
        .changes
        .iter()
        .map(|change| change.action)
        .collect();
    assert_eq!(actions, [Action::Recreate, Action::Refused]);
    assert_eq!(scene.steps(), [""; 0]);
}

#[test]
fn a_no_counts_as_a_refusal_only_if_helm_would_get_it_too() {
    use crate::plan::decide::refusal::Meaning;
    use http::StatusCode as Code;

    let (service, prerequisites) = (object("v1", "Service/web", ""), Prerequisites::default());
    let (invalid, port_taken) = (
        naming("spec", "Invalid"),
        naming("spec.ports", "already allocated"),
    );
    let webhook = Status::from("admission webhook denied it".to_owned());
    let live = Some(&service);
    let unprocessable = Code::UNPROCESSABLE_ENTITY;
    for (code, status, live, meaning) in [
        (unprocessable, &invalid, live, Meaning::Refused),
        (Code::CONFLICT, &invalid, live, Meaning::Conflict),
        (Code::BAD_REQUEST, &invalid, None, Meaning::Malformed),
        (Code::BAD_REQUEST, &webhook, live, Meaning::Refused),
        (Code::BAD_REQUEST, &webhook, None, Meaning::Refused),
        (
            unprocessable,
            &port_taken,
            live,
            Meaning::DeadEnd(DeadEnd::Allocated),
        ),
        (Code::FORBIDDEN, &webhook, live, Meaning::Forbidden),
    ] {
        let found = refusal::classify(&service, live, code, status, &prerequisites);
        assert_eq!(found, meaning, "{code}");
    }

    let quoting = Status::from("hunter2 is too short".to_owned());
    assert_eq!(
        refusal::classify(
            &secret("hunter2"),
            None,
            Code::BAD_GATEWAY,
            &quoting,
            &prerequisites
        ),
        Meaning::Unchecked(Doubt::Server("502 Bad Gateway".into()))
    );
}

#[test]
fn a_refusal_is_in_doubt_if_the_deploy_first_changes_its_cause() {
    let script = "spec: {containers: [{args: ['kubectl delete sts store --cascade=orphan']}]}";
    let wanted = [
        annotated(
            object("v1", "Pod/upgrader", script),
            marks::HOOK,
            "pre-upgrade",
        ),
        object(
            "storage.k8s.io/v1",
            "StorageClass/fast",
            "allowVolumeExpansion: true",
        ),
        object("v1", "ResourceQuota/limits", "spec: {}"),
    ];
    let is_in_doubt = |id: &str, rest: &str, message: &str, event| {
        let deployed = &Baseline::of_release(release(), History::default(), HashMap::new());
        let prerequisites = Prerequisites::new(&wanted, &[], &HashMap::new(), deployed, event);
        prerequisites
            .doubt(&object("v1", id, rest), false, &message.to_owned().into())
            .is_some()
    };
    let (upgrade, rollback) = (Some(Event::PreUpgrade), Some(Event::PreRollback));
    let over_quota = "forbidden: exceeded quota: limits, requested: 1";
    let claim = "PersistentVolumeClaim/data";
    for (id, rest, message, event, expected) in [
        ("StatefulSet/store", "", "", upgrade, true),
        ("StatefulSet/store", "", "", rollback, false),
        ("Service/store", "", "", upgrade, false),
        ("Service/web", "", over_quota, None, true),
        (claim, "spec: {storageClassName: fast}", "", None, true),
        (claim, "spec: {storageClassName: slow}", "", None, false),
    ] {
        assert_eq!(
            is_in_doubt(id, rest, message, event),
            expected,
            "{id} {rest}"
        );
    }
}
