use serde_json::Value;

use crate::support::*;

/// Whether two renders that differ in the key come out the same.
fn is_steadied(filter: &Filter, objects: &[Value], place: &str, key: &str) -> bool {
    let render = |value: &str| {
        let stamped = objects[0].with(place, &format!("{key}: {value}"));
        let output = filter.objects(&[&[stamped], &objects[1..]].concat());
        assert!(output[0].at(place).get(key).is_some(), "{key} is gone");
        output
    };
    render("x7Kq2") == render("'1700000000'")
}

#[test]
fn known_keys_are_steadied() {
    let keys = "rollme rollMe example.com/roll-me timestamp date deployed-at deployedAt deploy-date deploy_date \
                lastdeploy-timestamp last-deploy-timestamp random-annotation releaseRevision release-revision \
                helm.sh/created charts.example/password-last-update skaffold.dev/run-id \
                deploy.cloud.google.com/release-id";
    for key in keys.split(' ') {
        assert!(
            is_steadied(
                &Filter::default(),
                &[deployment("web")],
                POD_ANNOTATIONS,
                key
            ),
            "{key}"
        );
        assert!(
            is_steadied(&Filter::default(), &[deployment("web")], POD_LABELS, key),
            "{key}"
        );
    }
}

#[test]
fn other_keys_stay_whatever_their_value() {
    let keys =
        "kubectl.kubernetes.io/restartedAt checksum/config checksum/date update validate revision";
    let web = keys.split(' ').fold(deployment("web"), |web, key| {
        web.with(POD_ANNOTATIONS, &format!("{key}: 2026-01-01"))
    });
    assert_eq!(filter(std::slice::from_ref(&web)), [web]);
}

#[test]
fn users_add_and_remove_keys() {
    let filter = Filter::settings("stamps: {add: ['example.com/built-*'], remove: [date]}");
    assert!(is_steadied(
        &filter,
        &[deployment("web")],
        POD_ANNOTATIONS,
        "example.com/built-at"
    ));
    assert!(!is_steadied(
        &filter,
        &[deployment("web")],
        POD_ANNOTATIONS,
        "date"
    ));
}

#[test]
fn a_stamp_moves_with_the_template_and_its_config_only() {
    let web = reading(&deployment("web")).with(POD_ANNOTATIONS, "rollme: x");
    let stamp = |web: &Value, data| {
        filter(&[web.clone(), config_map("settings", data)])[0].at(POD_ANNOTATIONS)["rollme"]
            .clone()
    };
    assert_ne!(stamp(&web, "a: b"), stamp(&web, "a: c"));
    assert_ne!(
        stamp(&web, "a: b"),
        stamp(&web.with(CONTAINER, "image: 'shop:2'"), "a: b")
    );
    assert_eq!(
        stamp(&web, "a: b"),
        stamp(&web.with("/spec", "replicas: 3"), "a: b")
    );
}

#[test]
fn templates_are_found_in_any_kind_and_in_lists() {
    let pod = "containers: [{name: main, image: shop}]";
    for template in [
        "/spec/template",
        "/spec/jobTargetRef/template",
        "/template",
        "/spec/a/b/template",
    ] {
        let custom =
            object("example.com/v1", "Unheard", "x").with(&format!("{template}/spec"), pod);
        let place = format!("{template}/metadata/annotations");
        assert!(
            is_steadied(
                &Filter::default(),
                std::slice::from_ref(&custom),
                &place,
                "rollme"
            ),
            "{template}"
        );
        let list = serde_json::json!({"apiVersion": "v1", "kind": "List", "items": [custom]});
        assert!(
            is_steadied(
                &Filter::default(),
                &[list],
                &format!("/items/0{place}"),
                "rollme"
            ),
            "{template}"
        );
    }
}

#[test]
fn one_of_several_templates_changes_alone() {
    let template = deployment("web")
        .with(POD_ANNOTATIONS, "rollme: x")
        .at(TEMPLATE)
        .clone();
    let groups = format!("head: {{template: {template}}}, workers: {{template: {template}}}");
    let cluster = object("ray.io/v1", "RayCluster", "x").with("/spec", &groups);
    let changed = cluster.with(
        "/spec/workers/template/spec/containers/0",
        "image: 'shop:2'",
    );
    let [old, new] = [cluster, changed].map(|cluster| filter(&[cluster]).remove(0));
    assert_eq!(old.at("/spec/head"), new.at("/spec/head"));
    assert_ne!(
        old.at("/spec/workers/template/metadata"),
        new.at("/spec/workers/template/metadata")
    );
}

#[test]
fn on_an_object_itself_annotations_are_steadied_and_labels_stay() {
    for object in [
        deployment("web"),
        job("migrate"),
        secret("login", "a: b"),
        object("v1", "Service", "web"),
    ] {
        let objects = [object];
        assert!(is_steadied(
            &Filter::default(),
            &objects,
            ANNOTATIONS,
            "rollme"
        ));
        assert!(!is_steadied(
            &Filter::default(),
            &objects,
            "/metadata/labels",
            "skaffold.dev/run-id"
        ));
    }
}

#[test]
fn a_label_that_a_selector_uses_stays() {
    let selectors = [
        "selector: {date: x7Kq2}",
        "selector: {app: other, date: x7Kq2}",
        "podSelector: {matchExpressions: [{key: date, operator: Exists}]}",
        "workloadSelector: {labels: {date: x7Kq2}}",
    ];
    let web = deployment("web").with(POD_LABELS, "date: x7Kq2");
    for selector in selectors {
        assert_eq!(
            filter(&[
                web.clone(),
                object("v1", "Any", "x").with("/spec", selector)
            ])[0],
            web,
            "{selector}"
        );
    }
    let on_nodes = deployment("web").with(POD, "nodeSelector: {date: x7Kq2}");
    assert!(is_steadied(
        &Filter::default(),
        &[on_nodes],
        POD_LABELS,
        "date"
    ));
}

#[test]
fn a_stamp_in_any_claim_template_gets_a_constant() {
    let ephemeral =
        |workload: Value| workload.with(POD, "volumes: [{name: scratch, ephemeral: {}}]");
    let in_pod = "/spec/template/spec/volumes/0/ephemeral/volumeClaimTemplate/metadata/labels";
    let cases = [
        (
            deployment("store").with("/spec", "volumeClaimTemplates: [{}]"),
            "/spec/volumeClaimTemplates/0/metadata/labels",
        ),
        (
            object("example.com/v1", "Database", "x"),
            "/spec/storage/volumeClaimTemplate/metadata/annotations",
        ),
        (
            ephemeral(deployment("web").with(POD_ANNOTATIONS, "rollme: x")),
            in_pod,
        ),
        (ephemeral(job("migrate")), in_pod),
    ];
    for (object, place) in cases {
        assert_eq!(
            filter(&[object.with(place, "timestamp: now")])[0].at(place)["timestamp"],
            "steady"
        );
        assert!(
            is_steadied(&Filter::default(), &[object], place, "timestamp"),
            "{place}"
        );
    }
}

#[test]
fn hooks_definitions_and_objects_that_opt_out_stay() {
    let web = deployment("web")
        .with(POD_ANNOTATIONS, "rollme: x")
        .with(ANNOTATIONS, "date: x");
    let objects = [
        hook(&web),
        web.with(ANNOTATIONS, "becalm/ignore: 'true'"),
        web.with(ANNOTATIONS, "becalm/restart: always"),
        web.with(POD_ANNOTATIONS, "becalm/restart: always"),
        web.with("", "kind: CustomResourceDefinition"),
    ];
    assert_eq!(filter(&objects), objects);
    let as_json: String = objects
        .iter()
        .map(|object| format!("---\n{object}\n"))
        .collect();
    assert_eq!(Filter::default().text(&as_json).stdout, as_json);
}

#[test]
fn in_skaffolds_chain_final_images_count_and_pods_get_a_run_id() {
    let render = |run_id: &str, tag: &str| {
        let builds = format!(r#"{{"builds": [{{"imageName": "shop", "tag": "shop:{tag}"}}]}}"#);
        let command_line = format!(
            "filter --label=skaffold.dev/run-id={run_id} --build-artifacts 'the builds.json'"
        );
        let chained = Filter::default()
            .file("the builds.json", &builds)
            .variable("SKAFFOLD_CMDLINE", &command_line);
        chained.objects(&[
            deployment("web"),
            job("migrate"),
            deployment("cache").with(CONTAINER, "image: cache"),
        ])
    };
    let (first, rebuilt) = (render("a", "1"), render("b", "2"));
    assert_eq!(first, render("b", "1"));
    assert_ne!(
        first[0].at(POD_LABELS)["skaffold.dev/run-id"],
        rebuilt[0].at(POD_LABELS)["skaffold.dev/run-id"]
    );
    assert_ne!(first[1].name(), rebuilt[1].name());
    assert_eq!(first[2], rebuilt[2]);
    assert_eq!(rebuilt[0].at(CONTAINER)["image"], "shop:1");
}
