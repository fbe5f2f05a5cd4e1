//! A deploy that succeeds leaves pods that run, and a retry just works.

use serde_json::json;

use crate::corrections::workload;
use crate::definitions::pool;
use crate::support::*;

on_both_helms!(
    a_hook_that_was_left_behind_runs_again,
    a_dropped_account_is_no_longer_named,
    what_a_controller_has_filled_in_stays,
);

const ACCOUNT: &str = "---\napiVersion: v1\nkind: ServiceAccount\nmetadata: {name: web}\n";

/// A Deployment or a StatefulSet with one more line in its pod's spec.
fn with_pod(kind: &str, line: &str, container: &str) -> String {
    format!("{}      {line}\n", workload(kind, "", container))
}

fn hook(annotations: &str, container: &str) -> String {
    format!(
        "---
apiVersion: batch/v1
kind: Job
metadata: {{name: prepare, annotations: {{{annotations}}}}}
spec:
  backoffLimit: 0
  template:
    spec: {{restartPolicy: Never, containers: [{{name: main, image: '{{{{ .Values.tool }}}}', {container}}}]}}
"
    )
}

#[test]
fn a_pod_that_the_server_would_refuse_stops_the_deploy() {
    let release = Release::new(Helm::V4, "objects");
    release.template(&workload("StatefulSet", "", ""));
    release.deploy(&[]);
    let label = "pod-security.kubernetes.io/enforce=baseline";
    release
        .kubectl(&["label", "namespace", &release.namespace, label])
        .succeeded();

    // The account that is yet to come must not hide the refusal.
    let privileged = "securityContext: {capabilities: {add: [SYS_ADMIN]}}";
    release.template(&(with_pod("StatefulSet", "serviceAccountName: web", privileged) + ACCOUNT));
    release
        .upgrade(&[])
        .refused(&["StatefulSet/web", "PodSecurity"]);
    // No pod is asked for.
    release.template(&workload("StatefulSet", "replicas: 0", privileged));
    release.run_plan(&[]).succeeded();

    let name = &release.namespace;
    let set = with_pod("StatefulSet", &format!("priorityClassName: {name}"), "");
    release.template(&set);
    release.upgrade(&[]).refused(&["no PriorityClass"]);
    let class = json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": name}, "value": 1});
    release.template(&format!("{set}---\n{class}"));
    assert!(!release.deploy(&[]).stderr.contains("warning"));
}

#[test]
fn what_a_pod_will_wait_for_in_vain_is_named() {
    let release = Release::new(Helm::V3, "objects");
    let claim = "---\napiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: files}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}\n";
    let volume = "volumes: [{name: files, persistentVolumeClaim: {claimName: files}}]";
    let web = |sources: &str| {
        let container = format!(
            "volumeMounts: [{{name: files, mountPath: /f}}]\n          envFrom: [{sources}]"
        );
        with_pod("Deployment", volume, &container) + claim
    };
    release.template(&web(""));
    assert!(!release.deploy(&[]).stderr.contains("warning"));
    release.wait_for_condition("Deployment/web", "Available");

    let secret = |name: &str, annotations: &str| {
        format!(
            "---\napiVersion: v1\nkind: Secret\nmetadata: {{name: {name}, annotations: {{{annotations}}}}}\n"
        )
    };
    let sources =
        "{secretRef: {name: signing}}, {secretRef: {name: late}}, {configMapRef: {name: typo}},
            {secretRef: {name: spare, optional: true}}";
    let objects = [
        web(sources),
        secret("signing", ""),
        secret("late", "helm.sh/hook: pre-install"),
        hook(
            "helm.sh/hook: pre-upgrade",
            "envFrom: [{secretRef: {name: signing}}]",
        ),
    ];
    release.template(&objects.concat());
    let said = release.upgrade(&["--set=tool=tool:1"]).succeeded().said(&[
        "Job/prepare will wait for Secret/signing",
        "Deployment/web will wait for Secret/late",
        "Deployment/web will wait for ConfigMap/typo",
        "PersistentVolumeClaim/files is ReadWriteOnce",
    ]);
    assert_eq!(said.stderr.matches("will wait for").count(), 3);
}

fn a_hook_that_was_left_behind_runs_again(helm: Helm) {
    let release = Release::new(helm, "objects");
    let marks =
        "helm.sh/hook: 'pre-install,pre-upgrade', helm.sh/hook-delete-policy: hook-succeeded";
    let account = ACCOUNT.replace("web}", &format!("prepare, annotations: {{{marks}}}}}"));
    release.template(&[workload("Deployment", "", ""), hook(marks, ""), account].concat());
    release.upgrade(&["--set=tool=fail"]).exited(1);

    let mut cut_off = release.start_upgrade(&["--set=tool=slow"]);
    cut_off.until_pod("slow");
    cut_off.kill_with_children();
    cut_off.finish().failed();

    let mut retry = release.start_upgrade(&["--set=tool=linger-slow"]);
    retry.until_it_says("waiting for Job/prepare to end");
    release.move_pods("slow", PodState::Failed);
    release.move_pods("linger-slow", PodState::Succeeded);
    assert!(!retry.finish().succeeded().stderr.contains("has failed"));
}

#[test]
fn atomic_waits_for_a_pod_where_helm_3_waits_for_none() {
    let release = Release::new(Helm::V3, "objects");
    let strategy = "strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}";
    release.template(&workload("Deployment", strategy, ""));
    release.deploy(&["--atomic"]);
    let outcome = release
        .upgrade(&["--set=image=crash", "--atomic", "--timeout=8s"])
        .exited(1)
        .said(&["CrashLoopBackOff", "has been rolled back"]);
    assert_eq!(outcome.after["Deployment/web"].image(), "web:1");
    assert_eq!(release.revisions(), ["superseded", "failed", "deployed"]);
}

#[test]
fn helm_4_does_not_give_up_on_the_fix_for_a_stuck_stateful_set() {
    let release = Release::new(Helm::V4, "objects");
    release.template(&workload("StatefulSet", "", ""));
    release.upgrade(&["--set=image=crash"]).succeeded();
    release.wait_for_pods("crash", 1);
    release
        .upgrade(&["--rollback-on-failure"])
        .succeeded()
        .said(&["--wait=legacy"]);
    assert_eq!(release.get("Pod/web-0").image(), "web:1");
}

#[test]
fn a_wait_that_times_out_names_a_claim_and_a_load_balancer() {
    let release = Release::new(Helm::V3, "objects");
    let spec = "{type: LoadBalancer, allocateLoadBalancerNodePorts: false, ports: [{port: 80}]}";
    let claim = "---\napiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: backups}
spec: {accessModes: [ReadWriteOnce], storageClassName: none, resources: {requests: {storage: 1Gi}}}";
    release.template(&(crate::corrections::service("front", spec) + claim));
    release
        .upgrade(&["--wait", "--timeout=2s"])
        .exited(1)
        .said(&[
            "Service/front is not ready",
            "PersistentVolumeClaim/backups is not ready",
        ]);
}

fn a_dropped_account_is_no_longer_named(helm: Helm) {
    let release = Release::new(helm, "objects");
    release.template(&(with_pod("Deployment", "serviceAccountName: web", "") + ACCOUNT));
    release.deploy(&[]);
    release.template(&workload("Deployment", "", ""));
    let web = &release.deploy(&[]).after["Deployment/web"];
    assert_eq!(web.text("/spec/template/spec/serviceAccountName"), "");
}

#[test]
fn a_custom_resource_that_was_edited_is_put_back_on_helm_3() {
    let release = Release::new(Helm::V3, "objects");
    let group = format!("{}.test", release.namespace);
    let properties = json!({"size": {"type": "integer"}, "note": {"type": "string"}});
    release.write(
        "chart/crds/pool.json",
        &pool(&group, "v1", &properties).to_string(),
    );
    release.template(&format!(
        "apiVersion: {group}/v1\nkind: Pool\nmetadata: {{name: main}}\nspec: {{size: 10}}"
    ));
    release.deploy(&[]);
    let id = format!("pools.{group}/main");
    let edit = r#"--patch={"spec": {"size": 30, "note": "mine"}}"#;
    release
        .kubectl(&["patch", &id, "--type=merge", edit])
        .succeeded();
    release.deploy(&[]);
    assert_eq!(
        release.look_up(&id)["spec"],
        json!({"size": 10, "note": "mine"})
    );
}

#[test]
fn a_correction_that_was_cut_off_is_made_by_the_next_deploy() {
    let release = Release::new(Helm::V3, "objects");
    let choose = |keys: &str| {
        release.template(&format!(
            "apiVersion: v1\nkind: Secret\nmetadata: {{name: api}}\nstringData: {keys}"
        ));
    };
    choose("{user: shop, token: old, cookie: old}");
    release.deploy(&[]);
    choose("{user: shop}");
    release.deploy(&[]);
    // As if the patch had never come. The cookie is a controller's by now.
    release.patch(
        "Secret/api",
        &json!({"stringData": {"token": "old", "cookie": "new"}}),
    );
    let after = release.deploy(&[]).after;
    assert_eq!(
        after["Secret/api"]["data"],
        json!({"user": "c2hvcA==", "cookie": "bmV3"})
    );
}

fn what_a_controller_has_filled_in_stays(helm: Helm) {
    let release = Release::new(helm, "objects");
    let objects = "---
apiVersion: v1
kind: Secret
metadata: {name: serving}
data: {crt: '{{ .Values.crt }}'}
stringData: {key: ''}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: state}
data:
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: reader}
rules: []
";
    let web = workload("Deployment", "", "envFrom: [{secretRef: {name: serving}}]");
    let stamped = "{labels: {app: web}, annotations: {at: '{{ now | unixEpoch }}'}}";
    release.template(&(web.replace("{labels: {app: web}}", stamped) + objects));
    release.deploy(&[]);
    let rule = json!({"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]});
    for (id, patch) in [
        (
            "secret/serving",
            json!({"stringData": {"crt": "made", "key": "later"}}),
        ),
        ("configmap/state", json!({"data": {"leader": "a"}})),
        ("role/reader", json!({"rules": [rule]})),
    ] {
        let patch = format!("--patch={patch}");
        release
            .kubectl(&[
                "patch",
                id,
                "--type=merge",
                "--field-manager=operator",
                &patch,
            ])
            .succeeded();
    }
    for _ in 0..2 {
        let after = release.deploy(&[]).caused(&[], &[]).after;
        assert_eq!(
            after["Secret/serving"]["data"],
            json!({"crt": "bWFkZQ==", "key": "bGF0ZXI="})
        );
        assert_eq!(after["ConfigMap/state"].data("leader"), "a");
        assert_eq!(release.look_up("role/reader")["rules"], json!([rule]));
    }
    let after = release.deploy(&["--set=crt=b3du"]).after;
    assert_eq!(after["Secret/serving"]["data"]["crt"], "b3du");
}

#[test]
fn a_limit_range_stops_a_deploy_that_does_not_lift_it_and_a_quota_only_warns() {
    let release = Release::new(Helm::V3, "objects");
    let choose = |allowed: &str, asked: &str| {
        let range = format!(
            "---\napiVersion: v1\nkind: LimitRange\nmetadata: {{name: most}}\nspec: {{limits: [{{type: Container, max: {{cpu: {allowed}}}}}]}}"
        );
        release.template(
            &(workload(
                "Deployment",
                "",
                &format!("resources: {{limits: {{cpu: {asked}}}}}"),
            ) + &range),
        );
    };
    choose("1", "1");
    release.deploy(&["--wait"]);
    choose("1", "2");
    release.upgrade(&[]).refused(&["maximum cpu usage"]);
    choose("4", "2");
    release.deploy(&["--wait"]);

    release
        .kubectl(&["create", "quota", "few", "--hard=pods=0"])
        .succeeded();
    // No quota controller runs here.
    let status = r#"--patch={"status": {"hard": {"pods": "0"}, "used": {"pods": "1"}}}"#;
    release
        .kubectl(&[
            "patch",
            "quota/few",
            "--subresource=status",
            "--type=merge",
            status,
        ])
        .succeeded();
    choose("4", "3");
    release
        .upgrade(&[])
        .succeeded()
        .said(&["may refuse the new pods", "exceeded quota"]);
}

#[test]
fn a_restart_for_config_that_is_put_back_needs_its_pod_too() {
    let release = Release::new(Helm::V3, "objects");
    let config =
        "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata: {LEVEL: info}";
    release.template(
        &(workload(
            "StatefulSet",
            "",
            "envFrom: [{configMapRef: {name: settings}}]",
        ) + config),
    );
    release.deploy(&["--wait"]);
    release.patch("ConfigMap/settings", &json!({"data": {"LEVEL": "debug"}}));
    let label = "pod-security.kubernetes.io/enforce=restricted";
    release
        .kubectl(&["label", "namespace", &release.namespace, label])
        .succeeded();
    release
        .upgrade(&[])
        .refused(&["StatefulSet/web", "PodSecurity"]);
}
