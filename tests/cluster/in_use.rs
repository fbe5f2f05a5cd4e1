//! A PVC, Secret or ConfigMap that leaves the manifest.

use crate::support::*;

on_both_helms!(
    what_the_manifest_still_uses_is_kept_and_the_rest_goes,
    config_that_is_rendered_only_at_install_restarts_and_reruns_nothing,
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
        "PersistentVolumeClaim/cache is deleted",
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
