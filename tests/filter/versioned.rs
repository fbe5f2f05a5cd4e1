use serde_json::Value;

use crate::support::*;

const VERSIONED: &str = "becalm/versioned: 'true'";

fn immutable(data: &str) -> Value {
    config_map("settings", data).with("", "immutable: true")
}

#[test]
fn an_immutable_config_map_is_named_after_its_content() {
    let reader = |name: &str| {
        let volumes = format!(
            "volumes: [{{name: settings, projected: {{sources: [{{configMap: {{name: {name}}}}}]}}}}]"
        );
        let sources = format!(
            "envFrom: [{{configMapRef: {{name: {name}}}}}, {{secretRef: {{name: settings}}}}]"
        );
        deployment("settings")
            .with(POD, &volumes)
            .with(CONTAINER, &sources)
    };
    let name = |config: Value| {
        let output = filter(&[config, reader("settings")]);
        assert_eq!(output[1].at(POD), reader(output[0].name()).at(POD));
        output[0].name().to_owned()
    };
    assert_ne!(name(immutable("a: b")), name(immutable("a: c")));
    assert_eq!(
        name(immutable("a: b")),
        name(immutable("a: b").with("/metadata/labels", "chart: a-2"))
    );
}

#[test]
fn other_config_keeps_its_name_unless_asked() {
    let web = deployment("web").with(
        CONTAINER,
        "envFrom: [{configMapRef: {name: settings}}, {secretRef: {name: settings}}]",
    );
    let cases = [
        (config_map("settings", "a: b"), web.clone()),
        (
            secret("settings", "a: b").with("", "immutable: true"),
            web.clone(),
        ),
        (
            immutable("a: b").with(ANNOTATIONS, "helm.sh/resource-policy: keep"),
            web.clone(),
        ),
        (immutable("a: b"), deployment("web")),
        (
            immutable("a: b"),
            web.with(CONTAINER, "args: [--config=settings]"),
        ),
        (
            immutable("a: b"),
            web.with(CONTAINER, "args: [-log=info, -config=settings]"),
        ),
        (
            immutable("a: b"),
            web.with(CONTAINER, "args: ['configmap://settings']"),
        ),
        (
            immutable("a: b"),
            web.with(CONTAINER, "args: ['k8s://prod/settings/app.yaml']"),
        ),
        (
            immutable("a: b"),
            web.with(CONTAINER, "args: ['echo source: settings > /etc/app.yaml']"),
        ),
        (
            immutable("a: b"),
            web.with(
                CONTAINER,
                "env: [{name: CONFIG, value: $(NAMESPACE)/settings}]",
            ),
        ),
    ];
    for (config, web) in cases {
        assert_eq!(filter(&[config.clone(), web.clone()])[0], config);
        assert_ne!(
            filter(&[config.with(ANNOTATIONS, VERSIONED), web])[0].name(),
            "settings"
        );
    }
}

#[test]
fn a_job_and_its_config_may_share_a_name() {
    let waiter = deployment("web").with(
        CONTAINER,
        "args: [job/settings], env: [{name: JOB, value: settings}]",
    );
    let run = Filter::default().run(&[immutable("a: b"), reading(&job("settings")), waiter]);
    let output = run.objects();
    assert_ne!(output[0].name(), "settings");
    assert_eq!(
        output[1].at(CONTAINER)["envFrom"][0]["configMapRef"]["name"],
        output[0].name()
    );
    assert_eq!(output[2].at(CONTAINER)["env"][0]["value"], output[1].name());
    assert_eq!(run.stderr, "");
}

#[test]
fn a_deployments_version_ignores_its_replicas() {
    let web = reading(&deployment("web")).with(ANNOTATIONS, VERSIONED);
    let name = |web: &Value, data| {
        filter(&[web.clone(), config_map("settings", data)])[0]
            .name()
            .to_owned()
    };
    assert_eq!(
        name(&web, "a: b"),
        name(&web.with("/spec", "replicas: 5"), "a: b")
    );
    assert_ne!(
        name(&web, "a: b"),
        name(&web.with(CONTAINER, "image: 'shop:2'"), "a: b")
    );
    assert_ne!(name(&web, "a: b"), name(&web, "a: c"));
}

#[test]
fn a_deployment_whose_versions_cannot_overlap_is_refused() {
    let web = deployment("web").with(ANNOTATIONS, VERSIONED);
    let with_claim = web.with(
        POD,
        "volumes: [{name: data, persistentVolumeClaim: {claimName: uploads}}]",
    );
    let refusal = |web| Filter::default().refusal(stream(&[web]));
    assert!(
        refusal(web.with("/spec/strategy", "type: Recreate")).contains("its strategy is Recreate")
    );
    assert!(refusal(with_claim.clone()).contains("it writes to the PersistentVolumeClaim uploads"));
    assert_ne!(
        filter(&[with_claim.with(CONTAINER, "volumeMounts: [{name: data, readOnly: true}]")])[0]
            .name(),
        "web"
    );
}
