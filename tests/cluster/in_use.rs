//! Objects that leave the manifest while others need them.

use serde_json::json;

use crate::corrections::workload;
use crate::definitions::pool;
use crate::support::*;

on_one_helm!(
    Helm::V3;
    what_the_manifest_still_uses_is_kept_and_the_rest_goes,
    config_that_is_rendered_only_at_install_restarts_and_reruns_nothing,
    a_crd_and_a_namespace_stay_for_what_is_in_them,
    a_kept_secret_comes_back_with_its_password,
    a_secret_in_use_is_not_lost_by_becoming_a_hook,
);

const CLAIM: &str = "---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: NAME}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
";

const READERS: &str = "---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}, annotations: {rollme: '{{ randAlphaNum 5 }}'}}
    spec:
      volumes: [{name: files, persistentVolumeClaim: {claimName: files}}]
      containers:
        - name: main
          image: web:1
          envFrom: [{secretRef: {name: db}}, {configMapRef: {name: extra, optional: true}}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: seed}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: 'seed:1', envFrom: [{secretRef: {name: db}}]}]
";

fn what_the_manifest_still_uses_is_kept_and_the_rest_goes(helm: Helm) {
    let release = Release::new(helm, "objects");
    let config = "---
{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: hunter2}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: extra}, data: {A: b}}
";
    let claims = CLAIM.replace("NAME", "files") + &CLAIM.replace("NAME", "cache");
    release.template(&[&claims, config, READERS].concat());
    release.deploy(&[]);

    release.template(READERS);
    let outcome = release.deploy(&[]).caused(&["Deployment/web"], &[]).said(&[
        "PersistentVolumeClaim/files leaves the release and is kept, since Deployment/web still uses it",
        "Secret/db leaves the release and is kept",
        "PersistentVolumeClaim/cache leaves the release, and is kept with its data",
"kubectl delete persistentvolumeclaim/cache -n",
    ]);
    assert!(outcome.kept("Secret/db") && outcome.after.get("ConfigMap/extra").is_none());
    assert!(!outcome.after["PersistentVolumeClaim/files"].is_terminating());
    release.deploy(&[]).changed_nothing();
}

fn config_that_is_rendered_only_at_install_restarts_and_reruns_nothing(helm: Helm) {
    let release = Release::new(helm, "objects");
    let secret = "{{ if .Release.IsInstall }}
apiVersion: v1
kind: Secret
metadata: {name: db, annotations: {helm.sh/resource-policy: keep}}
stringData: {password: '{{ randAlphaNum 16 }}'}
{{ end }}
";
    release.template(&[secret, READERS].concat());
    release.deploy(&[]);
    for _ in 0..2 {
        release.deploy(&[]).changed_nothing();
    }
}

fn a_crd_and_a_namespace_stay_for_what_is_in_them(helm: Helm) {
    let release = Release::new(helm, "objects");
    let (group, data) = (
        format!("{}.test", release.namespace),
        format!("{}-data", release.namespace),
    );
    let definition = pool(&group, "v1", &json!({})).to_string();
    let holders = format!(
        "{definition}\n---\n{{apiVersion: v1, kind: Namespace, metadata: {{name: {data}}}}}\n"
    );
    let content = format!(
        "---\n{{apiVersion: {group}/v1, kind: Pool, metadata: {{name: main, namespace: {data}}}}}\n"
    );
    release.template(&holders);
    release.deploy(&[]);
    release.template(&[&holders[..], &content].concat());
    release.deploy(&[]);

    release.template(&content);
    release.deploy(&[]).said(&[
        &format!("Namespace/{data} leaves the release and is kept"),
        &format!("pools.{group} leaves the release and is kept"),
    ]);
    for object in [format!("namespace/{data}"), format!("crd/pools.{group}")] {
        let get = ["get", &object, "-o=jsonpath={.metadata.deletionTimestamp}"];
        assert_eq!(release.kubectl(&get).succeeded().stdout, "");
    }
}

const SECRET: &str = "{{ $early := randAlphaNum 16 }}
{{ if not .Values.existing }}
apiVersion: v1
kind: Secret
metadata: {name: db, annotations: {{ toJson (.Values.annotations | default dict) }} }
stringData: {early: '{{ $early }}', late: '{{ randAlphaNum 16 }}'}
{{ end }}
";

fn with_a_secret_in_use(helm: Helm) -> Release {
    let release = Release::new(helm, "objects");
    let reader = workload("Deployment", "", "envFrom: [{secretRef: {name: db}}]");
    release.template(&[SECRET, &reader].concat());
    release.deploy(&[]);
    release
}

fn a_kept_secret_comes_back_with_its_password(helm: Helm) {
    let release = with_a_secret_in_use(helm);
    let passwords = || release.get("Secret/db")["data"].clone();
    let first = passwords();
    release.deploy(&["--set=existing=true"]);
    release.deploy(&["--set=existing=false"]);
    assert_eq!(passwords(), first);
    release.deploy(&[]).changed_nothing();

    release.deploy(&[r"--set=annotations.helm\.sh/resource-policy=keep"]);
    release.helm(&["uninstall", "shop"]).succeeded();
    release.deploy(&[]);
    assert_eq!(passwords(), first);
    release.deploy(&["--set=existing=true"]);
    release
        .with_options(&["--rotate", "Secret/db"])
        .deploy(&["--set=existing=false"]);
    assert_ne!(passwords()["late"], first["late"]);
}

fn a_secret_in_use_is_not_lost_by_becoming_a_hook(helm: Helm) {
    let release = with_a_secret_in_use(helm);
    let first = release.get("Secret/db")["data"].clone();
    let hook = r"--set=annotations.helm\.sh/hook=pre-upgrade";
    release
        .upgrade(&[hook])
        .refused(&["it becomes a hook", "--no-hooks"]);
    release.upgrade(&[hook, "--no-hooks"]).succeeded();
    release.deploy(&[hook]);
    assert_eq!(release.get("Secret/db")["data"], first);
}
