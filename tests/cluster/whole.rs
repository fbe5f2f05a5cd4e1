//! Upgrades that plain Helm leaves half applied are refused beforehand, and others' fields stay as they are.

use base64::prelude::*;
use serde_json::json;

use crate::corrections::{service, workload};
use crate::support::*;

on_both_helms!(
    a_service_does_not_stay_headless_in_silence,
    switching_an_autoscaler_on_keeps_the_replicas,
    an_injected_ca_bundle_stays,
    a_replacement_keeps_a_claims_volume,
    the_config_hash_gives_way_where_a_template_may_not_change,
);
on_one_helm!(
    Helm::V4;
    a_new_object_that_cannot_be_created_stops_the_upgrade,
);
on_one_helm!(
    Helm::V3;
    a_node_port_passes_only_from_a_service_that_is_updated_first,
);

fn settings(level: &str) -> String {
    format!(
        "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: settings}}\ndata: {{LEVEL: {level}}}\n"
    )
}

fn a_service_does_not_stay_headless_in_silence(helm: Helm) {
    let release = Release::new(helm, "objects");
    release.template(&service("web", "{clusterIP: None, ports: [{port: 80}]}"));
    release.deploy(&[]);
    release.template(&service("web", "{ports: [{port: 80}]}"));
    release
        .upgrade(&[])
        .refused(&["spec.clusterIP", "--recreate Service/web"]);
    release
        .with_options(&["--recreate=Service/web"])
        .deploy(&[]);
    assert_ne!(release.get("Service/web")["spec"]["clusterIP"], "None");
}

fn a_node_port_passes_only_from_a_service_that_is_updated_first(helm: Helm) {
    let release = Release::new(helm, "objects");
    let plain = "{ports: [{port: 80}]}";
    release
        .template(&(settings("info") + &service("old", "{type: NodePort, ports: [{port: 80}]}")));
    release.deploy(&[]);
    let port = release.get("Service/old")["spec"]["ports"][0]["nodePort"].clone();
    let new = service(
        "new",
        &format!("{{type: NodePort, ports: [{{port: 80, nodePort: {port}}}]}}"),
    );

    for services in [new.clone(), new.clone() + &service("old", plain)] {
        release.template(&(settings("debug") + &services));
        release
            .upgrade(&[])
            .refused(&["Service/new", "already allocated"]);
    }
    release.template(&(settings("debug") + &service("old", plain) + &new));
    release.deploy(&[]).said(&["1 object unchecked"]);
    assert_eq!(
        release.get("Service/new")["spec"]["ports"][0]["nodePort"],
        port
    );
}

fn a_new_object_that_cannot_be_created_stops_the_upgrade(helm: Helm) {
    let release = Release::new(helm, "objects");
    release.template(&settings("info"));
    release.deploy(&[]);
    let web = service("web", "{ports: [{port: 80}]}");

    release.template(
        &(settings("debug") + &web.replace("name: web", "name: web, namespace: nowhere")),
    );
    release
        .upgrade(&[])
        .refused(&["Service/web", "create the namespace"]);

    release.template(&(settings("debug") + &web));
    let reads = json!({"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]});
    let writes = json!({"apiGroups": [""], "resources": ["secrets", "configmaps"], "verbs": ["*"]});
    let tenant = release.as_tenant(&json!([reads, writes]));
    tenant
        .upgrade(&[])
        .refused(&["Service/web cannot be created", "has that right"]);

    release.patch("Role/tenant", &json!({"rules": [reads]}));
    wait_until("the role to shrink", || {
        !tenant
            .kubectl(&["auth", "can-i", "create", "secrets"])
            .status
            .success()
    });
    let report = tenant
        .run_plan(&[])
        .succeeded()
        .printed(&["2 unchecked"])
        .stdout;
    assert!(
        report.starts_with("These credentials may not write"),
        "{report}"
    );

    release
        .kubectl(&["create", "quota", "none", "--hard=services=0"])
        .succeeded();
    let status =
        json!({"status": {"hard": {"services": "0"}, "used": {"services": "0"}}}).to_string();
    release
        .kubectl(&[
            "patch",
            "quota/none",
            "--subresource=status",
            "--patch",
            &status,
        ])
        .succeeded();
    let probe = [
        "create",
        "service",
        "clusterip",
        "probe",
        "--tcp=80",
        "--dry-run=server",
    ];
    wait_until("the quota to hold", || {
        release.kubectl(&probe).stderr.contains("exceeded quota")
    });
    release
        .upgrade(&[])
        .refused(&["Service/web", "exceeded quota"]);
}

#[test]
fn a_replacement_under_server_side_apply_is_refused_before_it_leaves_a_failed_revision() {
    let release = Release::new(Helm::V4, "objects");
    release.template(&settings("info"));
    release.deploy(&[]);
    release
        .upgrade(&["--force-replace"])
        .refused(&["--server-side=false"]);
    assert_eq!(release.revisions(), ["deployed"]);
}

fn switching_an_autoscaler_on_keeps_the_replicas(helm: Helm) {
    let release = Release::new(helm, "objects");
    let replicas = || release.get("Deployment/web")["spec"]["replicas"].clone();
    release.template(&workload("Deployment", "replicas: 4", ""));
    release.deploy(&[]);
    let autoscaler = "---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, maxReplicas: 9}";
    release.template(&(workload("Deployment", "", "") + autoscaler));
    release.deploy(&[]);
    assert_eq!(replicas(), 4);
    release.patch("Deployment/web", &json!({"spec": {"replicas": 6}}));
    release.deploy(&["--set=image=web:2"]);
    assert_eq!(replicas(), 6);
}

fn an_injected_ca_bundle_stays(helm: Helm) {
    let release = Release::new(helm, "objects");
    let name = &release.namespace;
    let client = "{url: 'https://127.0.0.1:1', caBundle: '{{ .Values.bundle }}'}";
    release.template(&format!(
        "apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {{name: {name}}}
webhooks:
  - {{name: a.example.test, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {client}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {{name: pools.{name}.test}}
spec:
  group: {name}.test
  scope: Namespaced
  names: {{kind: Pool, plural: pools}}
  versions: [{{name: v1, served: true, storage: true, schema: {{openAPIV3Schema: {{type: object}}}}}}]
  conversion: {{strategy: Webhook, webhook: {{conversionReviewVersions: [v1], clientConfig: {client}}}}}"
    ));
    let places = [
        (
            format!("validatingwebhookconfiguration/{name}"),
            "/webhooks/0/clientConfig/caBundle",
        ),
        (
            format!("crd/pools.{name}.test"),
            "/spec/conversion/webhook/clientConfig/caBundle",
        ),
    ];
    let authority = std::fs::read_to_string(release.plane.certificate_authority()).unwrap();
    let [injected, own] = ["", "\n"].map(|end| BASE64_STANDARD.encode(authority.clone() + end));
    let assert_bundles = |expected: &str| {
        for (id, pointer) in &places {
            assert_eq!(
                release.look_up(id).pointer(pointer).unwrap(),
                expected,
                "{id}"
            );
        }
    };
    release.deploy(&[]);
    for (id, pointer) in &places {
        let patch = json!([{"op": "add", "path": pointer, "value": injected}]).to_string();
        release
            .kubectl(&["patch", id, "--type=json", "--patch", &patch])
            .succeeded();
    }
    release.deploy(&[]);
    assert_bundles(&injected);
    release.deploy(&[&format!("--set=bundle={own}")]);
    assert_bundles(&own);
}

fn a_replacement_keeps_a_claims_volume(helm: Helm) {
    let release = Release::new(helm, "objects");
    release.template(
        "apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: files}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}",
    );
    release.deploy(&[]);
    let bound = json!({"spec": {"volumeName": "disk-1", "storageClassName": "standard"}});
    release.patch("PersistentVolumeClaim/files", &bound);
    for flags in [helm.force(), &[]] {
        release.deploy(flags).changed_nothing();
    }
}

fn the_config_hash_gives_way_where_a_template_may_not_change(helm: Helm) {
    let release = Release::new(helm, "objects");
    let group = format!("{}.test", release.namespace);
    let template = json!({
        "type": "object",
        "properties": {"metadata": {"type": "object", "properties": {
            "annotations": {"type": "object", "additionalProperties": {"type": "string"}},
        }}},
        "x-kubernetes-preserve-unknown-fields": true,
        "x-kubernetes-validations": [{"rule": "self == oldSelf", "message": "frozen"}],
    });
    let definition = crate::definitions::pool(&group, "v1", &json!({"template": template}));
    release.write("chart/crds/pool.json", &definition.to_string());
    let pool = format!(
        "---
apiVersion: {group}/v1
kind: Pool
metadata: {{name: main}}
spec: {{template: {{spec: {{containers: [{{envFrom: [{{configMapRef: {{name: settings}}}}]}}]}}}}}}"
    );
    release.template(&(settings("info") + &pool));
    release.deploy(&[]);
    release.template(&(settings("debug") + &pool));
    release.deploy(&[]).said(&["Pool/main does not restart"]);
    assert_eq!(release.get("ConfigMap/settings").data("LEVEL"), "debug");
}
