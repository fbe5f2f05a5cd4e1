//! Updates that the cluster's own rules refuse, though Kubernetes would take them.

use serde_json::{Value, json};

use crate::remedies::objects_file;
use crate::support::*;

on_both_helms!(an_update_that_a_policy_refuses_is_not_forced_by_a_replacement);

fn config_map(name: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"key": value}})
}

/// Refuses every update of the Job `task`, with this status reason.
fn freeze_the_job(release: &Release, reason: &str) {
    let (name, group) = (&release.namespace, "/apis/admissionregistration.k8s.io/v1");
    let jobs = json!({"apiGroups": ["batch"], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["jobs"]});
    let here = json!({"matchLabels": {"kubernetes.io/metadata.name": name}});
    let policy = json!({
        "matchConstraints": {"resourceRules": [jobs], "namespaceSelector": here},
        "validations": [{"expression": "false", "message": "the Job is frozen", "reason": reason}],
    });
    let binding = json!({"policyName": name, "validationActions": ["Deny"]});
    for (resource, spec) in [
        ("validatingadmissionpolicies", policy),
        ("validatingadmissionpolicybindings", binding),
    ] {
        let object = json!({"metadata": {"name": name}, "spec": spec});
        release
            .plane
            .api
            .call("POST", &format!("{group}/{resource}"), &object);
    }
    let probe = ["annotate", "job/task", "probe=x", "--dry-run=server"];
    wait_until("the policy to hold", || {
        release.kubectl(&probe).stderr.contains("frozen")
    });
}

fn an_update_that_a_policy_refuses_is_not_forced_by_a_replacement(helm: Helm) {
    let objects = |value: &str| {
        let annotations = json!({"becalm/versioned": "false", "note": value});
        let pod =
            json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": "task:1"}]});
        let (metadata, spec) = (
            json!({"name": "task", "annotations": annotations}),
            json!({"template": {"spec": pod}}),
        );
        [
            config_map("first", value),
            json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec}),
        ]
    };
    for reason in ["Invalid", "Forbidden"] {
        let release = Release::new(helm, "objects");
        release.deploy(&objects_file(&release, &objects("a")));
        release.wait_for_condition("Job/task", "Complete");
        freeze_the_job(&release, reason);
        let outcome = release
            .upgrade(&objects_file(&release, &objects("b")))
            .refused(&["Job/task", "frozen"]);
        assert!(
            !outcome.stderr.contains("immutable") && !outcome.stderr.contains("controller-uid")
        );
    }
}

#[test]
fn a_webhooks_denial_stops_the_deploy_unless_an_earlier_object_may_satisfy_it() {
    let plane = ControlPlane::with_webhooks();
    webhook::register(&plane, |map| {
        (map["data"]["key"] == "rude").then_some("mind your words")
    });
    for helm in [Helm::V3, Helm::V4] {
        let release = Release::on(plane.clone(), helm, "objects");
        let probe = [
            "create",
            "configmap",
            "probe",
            "--from-literal=key=rude",
            "--dry-run=server",
        ];
        wait_until("the webhook to be asked", || {
            release.kubectl(&probe).stderr.contains("mind your words")
        });
        release.deploy(&objects_file(
            &release,
            &[config_map("first", "a"), config_map("second", "a")],
        ));

        let changed = objects_file(
            &release,
            &[config_map("first", "b"), config_map("second", "rude")],
        );
        release
            .upgrade(&changed)
            .refused(&["ConfigMap/second", "mind your words"]);
        release
            .with_options(&["--recreate=ConfigMap/second"])
            .upgrade(&changed)
            .refused(&["refuses too"]);

        let added = [config_map("first", "b"), config_map("third", "rude")];
        release
            .upgrade(&objects_file(&release, &added))
            .refused(&["ConfigMap/third", "mind your words"]);

        let mut referring = config_map("third", "rude");
        referring["data"]["permit"] = "licence".into();
        let permit = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "licence"}});
        release
            .run_plan(&objects_file(&release, &[referring, permit]))
            .succeeded()
            .printed(&["Secret/licence comes first", "1 unchecked"]);
    }
}
