//! No password and no volume is lost unasked.

use serde_json::{Value, json};

use crate::corrections::workload;
use crate::support::*;

on_one_helm!(
    Helm::V3;
    a_password_lasts_as_long_as_its_claim,
    a_rollback_brings_the_old_image_back_beside_a_grown_claim,
    what_another_release_has_taken_over_is_not_deleted,
);
on_one_helm!(
    Helm::V4;
    a_forgotten_password_is_refused_until_it_is_given_up,
    a_stateful_set_takes_no_claim_along,
    the_summary_tells_a_new_password_from_a_kept_one,
    the_hint_keeps_a_fixed_certificate_with_its_key,
    a_forgotten_value_is_refused_in_any_spelling,
    a_claim_that_is_a_hook_keeps_its_data,
    a_claim_that_was_grown_by_hand_keeps_its_size,
);

const DATABASE: &str = "{{ if not .Values.off }}
apiVersion: v1
kind: Secret
metadata: {name: db}
stringData:
  password: {{ .Values.password | default (randAlphaNum 16) | quote }}
  token: {{ print (randAlphaNum 8) 1 | sha1sum | quote }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: {{ .Values.name | default \"db\" }} }
spec:
  replicas: {{ .Values.replicas | default 1 }}
  persistentVolumeClaimRetentionPolicy: {{ .Values.retention | default dict | toJson }}
  selector: {matchLabels: {app: {{ .Values.name | default \"db\" }} }}
  template:
    metadata: {labels: {app: {{ .Values.name | default \"db\" }} }}
    spec:
      containers:
        - {name: main, image: 'db:1', envFrom: [{secretRef: {name: db}}], volumeMounts: [{name: data, mountPath: /data}]}
  volumeClaimTemplates:
    - {metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
{{ end }}
";

const FILES: &str = "{{ if not .Values.off }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: files, annotations: {{ .Values.annotations | default dict | toJson }} }
spec:
  accessModes: [ReadWriteOnce]
  storageClassName: {{ .Release.Namespace }}
  resources: {requests: {storage: {{ .Values.size | default \"1Gi\" }} }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: main, image: 'web:{{ .Values.tag | default 1 }}'}]
      volumes: [{name: files, persistentVolumeClaim: {claimName: files}}]
{{ end }}
";

const CLAIM: &str = "PersistentVolumeClaim/files";
const SIZE: &str = "/spec/resources/requests/storage";

fn with(helm: Helm, template: &str) -> Release {
    let release = Release::new(helm, "objects");
    release.template(template);
    release
}

fn wait_for_claims(release: &Release, count: usize) {
    wait_until("the claims", || {
        release.all("PersistentVolumeClaim").iter().count() == count
    });
}

fn passwords(release: &Release) -> Value {
    release.get("Secret/db")["data"].clone()
}

fn a_forgotten_password_is_refused_until_it_is_given_up(helm: Helm) {
    let release = with(helm, DATABASE);
    release.deploy(&["--set=password=chosen-by-hand"]);
    let words = [
        "Secret/db would get a new password, and StatefulSet/db has a volume",
        "--abandon Secret/db:password",
    ];
    let refused = release.upgrade(&[]).refused(&words);
    assert!(!refused.stderr.contains("chosen-by-hand"));
    release.run_plan(&[]).failed().said(&words);

    let first = passwords(&release);
    let abandoning = release.with_options(&["--abandon", "Secret/db:password"]);
    abandoning.deploy(&[]);
    let second = passwords(&release);
    assert!(second["password"] != first["password"] && second["token"] == first["token"]);
    abandoning.deploy(&[]).changed_nothing();
}

fn a_password_lasts_as_long_as_its_claim(helm: Helm) {
    let release = with(helm, DATABASE);
    let uninstall = || {
        release
            .becalm(&["helm", "uninstall", "shop", "--wait"])
            .succeeded()
    };
    release.deploy(&[]);
    wait_for_claims(&release, 1);
    let first = passwords(&release);

    release
        .deploy(&["--set=off=true"])
        .said(&["its data stays in data-db-0"]);
    let back = release.deploy(&["--set=off=false"]);
    assert_eq!(passwords(&release), first);
    assert!(back.after.get("Secret/becalm.shop.memory").is_none());

    uninstall();
    release.deploy(&[]);
    assert_eq!(passwords(&release), first);

    release.helm(&["uninstall", "shop", "--wait"]).succeeded();
    release
        .upgrade(&[])
        .refused(&["data-db-0 is left from an earlier install"]);
    release
        .with_options(&["--abandon", "Secret/db"])
        .deploy(&[]);

    assert!(uninstall().after.get("Secret/becalm.shop.memory").is_some());
    release.kubectl(&["delete", "pvc", "--all"]).succeeded();
    release.wait_until_gone("Secret/becalm.shop.memory");
}

fn a_stateful_set_takes_no_claim_along(helm: Helm) {
    let release = with(helm, DATABASE);
    let deletes = "--set=retention.whenDeleted=Delete,retention.whenScaled=Delete";
    release.deploy(&[deletes, "--set=replicas=2"]);
    wait_for_claims(&release, 2);
    release
        .upgrade(&[deletes])
        .refused(&["which deletes PersistentVolumeClaim/data-db-1"]);
    release
        .with_options(&["--abandon", "PersistentVolumeClaim/data-db-1"])
        .deploy(&[deletes]);
    wait_for_claims(&release, 1);

    let renamed = [deletes, "--set=name=store"];
    release
        .upgrade(&renamed)
        .refused(&["the data in PersistentVolumeClaim/data-db-0 would be left behind"]);
    release
        .with_options(&["--abandon", "PersistentVolumeClaim/data-db-0"])
        .deploy(&renamed);
    release.wait_until_gone("Pod/db-0");
    let claim = release.get("PersistentVolumeClaim/data-db-0");
    assert!(!claim.is_terminating() && claim["metadata"]["ownerReferences"].is_null());
}

fn a_claim_that_is_a_hook_keeps_its_data(helm: Helm) {
    let release = with(helm, FILES);
    let hook = r"--set=annotations.helm\.sh/hook=pre-install\,pre-upgrade\,pre-rollback";
    release.deploy(&[hook]);
    let uid = release.get(CLAIM).uid().to_owned();
    release.deploy(&[hook, "--set=tag=2"]);
    release
        .becalm(&["helm", "rollback", "shop", "1"])
        .succeeded();
    release
        .upgrade(&[hook, "--set=size=2Gi"])
        .refused(&["files is a hook"]);
    let claim = release.get(CLAIM);
    assert!(claim.uid() == uid && !claim.is_terminating());
}

fn with_a_bound_claim(helm: Helm) -> Release {
    let release = with(helm, FILES);
    release.add_storage_class(&release.namespace, true);
    release.deploy(&[]);
    release.bind_claim("files");
    release
}

fn a_rollback_brings_the_old_image_back_beside_a_grown_claim(helm: Helm) {
    let release = with_a_bound_claim(helm);
    release.deploy(&["--set=size=2Gi,tag=2"]);
    release.bind_claim("files");
    release
        .upgrade(&["--set=size=1Gi,tag=2"])
        .refused(&["files cannot be updated"]);

    let after = release
        .becalm(&["helm", "rollback", "shop", "1"])
        .succeeded()
        .after;
    assert_eq!(
        after["Deployment/web"].text("/spec/template/spec/containers/0/image"),
        "web:1"
    );
    assert_eq!(after[CLAIM].text(SIZE), "2Gi");
    release.deploy(&["--set=size=1Gi"]).changed_nothing();
}

fn a_claim_that_was_grown_by_hand_keeps_its_size(helm: Helm) {
    let release = with_a_bound_claim(helm);
    release.patch(
        CLAIM,
        &json!({"spec": {"resources": {"requests": {"storage": "3Gi"}}}}),
    );
    release.bind_claim("files");
    assert_eq!(
        release.deploy(&["--set=tag=2"]).after[CLAIM].text(SIZE),
        "3Gi"
    );
    assert_eq!(
        release.deploy(&["--set=size=4Gi"]).after[CLAIM].text(SIZE),
        "4Gi"
    );
}

fn what_another_release_has_taken_over_is_not_deleted(helm: Helm) {
    let release = with(helm, FILES);
    release.deploy(&[]);
    release
        .named("store")
        .upgrade(&["--take-ownership"])
        .succeeded();
    release
        .becalm(&["helm", "uninstall", "shop"])
        .refused(&["now belongs to release store"]);
    let outcome = release.upgrade(&["--set=off=true"]).succeeded();
    for id in [CLAIM, "Deployment/web"] {
        assert!(outcome.kept(id) && !outcome.after[id].is_terminating());
        assert!(outcome.after[id]["metadata"]["annotations"]["helm.sh/resource-policy"].is_null());
    }
}

fn a_forgotten_value_is_refused_in_any_spelling(helm: Helm) {
    let secret = "{{ $other := genSelfSignedCert \"other\" nil nil 30 }}
apiVersion: v1
kind: Secret
metadata: {name: db}
stringData:
  hash: {{ .Values.hash | default (randAlphaNum 16) | sha256sum | quote }}
  other.crt: {{ $other.Cert | quote }}
  ca.crt: {{ (genCA \"ca\" (.Values.days | default 30 | int)).Cert | quote }}
  {{- if .Values.key }}
  tls.key: {{ .Values.key }}
  {{- else }}
  tls.key: {{ (genSelfSignedCert \"web\" nil nil 30).Key | quote }}
  {{- end }}
";
    let arguments = "args: [{{ if .Values.log }}--log, all, {{ end }}--pass, '{{ .Values.pass | default (randAlphaNum 16) }}']";
    let release = with(
        helm,
        &[secret, &workload("Deployment", "", arguments)].concat(),
    );
    let set = "--set=hash=one,key=two,pass=three";
    release.upgrade(&[set]).succeeded();
    release.upgrade(&["--set=log=true,days=90"]).refused(&[
        "4 values would be replaced",
        "Secret/db:hash",
        "Secret/db:ca.crt",
        "Secret/db:tls.key",
        "Deployment/web:spec.template.spec.containers.main.args",
    ]);
}

fn the_hint_keeps_a_fixed_certificate_with_its_key(helm: Helm) {
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: tls}\nstringData:\n";
    let release = with(
        helm,
        &format!("{secret}  tls.crt: shipped\n  tls.key: along\n"),
    );
    release.upgrade(&[]).succeeded();
    let generated = "  {{- $ca := genCA \"ca\" 30 }}\n  tls.crt: {{ quote $ca.Cert }}\n  tls.key: {{ quote $ca.Key }}\n";
    release.template(&[secret, generated].concat());
    let both = "Secret/tls:tls.crt,Secret/tls:tls.key";
    release
        .upgrade(&[])
        .refused(&[&format!("--keep-value {both}")]);
    release
        .with_options(&["--keep-value", both])
        .deploy(&[])
        .changed_nothing();
}

fn the_summary_tells_a_new_password_from_a_kept_one(helm: Helm) {
    let release = with(
        helm,
        "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: '{{ .Values.prefix }}{{ randAlphaNum 16 }}'}}",
    );
    let news = "Secret/db gets a new value: stringData.password";
    assert!(!release.deploy(&[]).stderr.contains("new value"));
    let joined = ["--set=prefix=v2-"];
    release
        .upgrade(&joined)
        .refused(&["changes the text around that"]);
    let abandoning = release.with_options(&["--abandon", "Secret/db:password"]);
    assert!(
        !abandoning
            .deploy(&joined)
            .said(&[news])
            .stderr
            .contains("kept")
    );
    abandoning.deploy(&joined).said(&["kept 1 value"]);
    release
        .with_options(&["--rotate", "Secret/db"])
        .deploy(&joined)
        .said(&[news]);
}
