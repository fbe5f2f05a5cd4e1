//! `becalm --live helm template`, and a template with no state at all.

use serde_json::json;

use crate::support::synced::{apply, changed, find, objects};
use crate::support::*;

on_both_helms!(
    an_application_is_taken_over_and_then_renders_the_same,
    lookup_works,
    values_that_nothing_keeps_reach_their_pods_and_can_be_taken_over,
);

fn plain(release: &Release) -> String {
    release
        .helm(&["template", "shop", "./chart"])
        .succeeded()
        .stdout
}

fn try_live(release: &Release, flags: &[&str]) -> Outcome {
    release.becalm(&[&["--live", "helm", "template", "shop", "./chart"], flags].concat())
}

fn live(release: &Release, flags: &[&str]) -> String {
    try_live(release, flags).succeeded().stdout
}

/// Gives the first sync under becalm.
fn take_over(release: &Release, apply_flags: &[&str]) -> Outcome {
    apply(release, &plain(release), apply_flags);
    let first = live(release, &[]);
    let synced = apply(release, &first, apply_flags);
    assert_eq!(changed(&synced), NONE);
    assert_eq!(live(release, &[]), first);
    synced
}

fn an_application_is_taken_over_and_then_renders_the_same(helm: Helm) {
    let release = Release::new(helm, "synced");
    let flags: &[&str] = match helm {
        Helm::V3 => &[],
        Helm::V4 => &["--server-side"],
    };
    take_over(&release, flags);

    let debug = live(&release, &["--set=level=debug"]);
    assert_eq!(
        changed(&apply(&release, &debug, flags)),
        ["ConfigMap/shop-settings", "Deployment/shop-web"]
    );
    assert_eq!(live(&release, &["--set=level=debug"]), debug);
    assert_eq!(release.revisions(), NONE);
}

#[test]
fn certificates_times_and_generated_names_are_taken_over() {
    take_over(&Release::new(Helm::V3, "certificates"), &[]);
    let synced = take_over(&Release::new(Helm::V4, "volatile"), &[]);
    let [old, new] = [&synced.before, &synced.after].map(|it| it.get("CronJob/backup").unwrap());
    assert_eq!(old.text("/spec/schedule"), new.text("/spec/schedule"));
}

#[test]
fn an_unformatted_time_in_a_pod_template_is_taken_over() {
    let release = Release::new(Helm::V3, "synced");
    let annotations = "      annotations:\n        deployed: {{ now | quote }}\n";
    release.edit(
        "chart/templates/workloads.yaml",
        "      annotations:\n",
        annotations,
    );
    take_over(&release, &[]);
}

fn lookup_works(helm: Helm) {
    let release = Release::new(helm, "synced");
    let template = r#"
{{- $found := lookup "v1" "Secret" .Release.Namespace "kept" }}
apiVersion: v1
kind: Secret
metadata: {name: kept}
data:
  token: {{ if $found }}{{ $found.data.token }}{{ else }}{{ randAlphaNum 20 | b64enc }}{{ end }}
  outside: {{ (lookup "v1" "ConfigMap" .Release.Namespace "outside").data.word | b64enc }}
"#;
    release.write("chart/templates/kept.yaml", template);
    release.create(
        &json!({"kind": "ConfigMap", "metadata": {"name": "outside"}, "data": {"word": "found"}}),
    );
    let rules = json!([{"apiGroups": ["", "apps", "batch"], "resources": ["*"], "verbs": ["get"]}]);
    let reader = release.as_tenant(&rules);
    wait_until("the role", || {
        reader
            .kubectl(&["get", "configmap/outside"])
            .status
            .success()
    });
    let first = live(&reader, &[]);
    apply(&release, &first, &[]);
    assert_eq!(release.get("Secret/kept").data("outside"), "found");

    let with_crds = live(&reader, &["--include-crds"]);
    find(&with_crds, "CustomResourceDefinition", "widgets");
    assert_eq!(
        find(&with_crds, "Secret", "kept"),
        find(&first, "Secret", "kept")
    );
    assert_eq!(live(&release, &[]), first);
}

#[test]
fn a_sync_that_was_cut_off_and_a_password_that_was_replaced_lose_nothing() {
    let release = Release::new(Helm::V3, "synced");
    apply(&release, &live(&release, &[]), &[]);
    let extra = find(
        &live(&release, &["--set=extra=true"]),
        "Secret",
        "shop-extra",
    );
    apply(&release, &extra.to_string(), &[]);
    release.patch(
        "Secret/shop-db",
        &json!({"stringData": {"password": "after-the-leak"}}),
    );

    let next = live(&release, &["--set=extra=true"]);
    assert_eq!(find(&next, "Secret", "shop-extra"), extra);
    assert_eq!(
        find(&next, "Secret", "shop-db")["stringData"]["url"],
        "postgres://shop:after-the-leak@db/shop"
    );
}

#[test]
fn passwords_that_were_replaced_before_the_takeover_stay() {
    let release = Release::new(Helm::V4, "synced");
    release.edit("chart/values.yaml", "extra: false", "extra: true");
    apply(&release, &plain(&release), &[]);
    release.patch(
        "Secret/shop-db",
        &json!({"stringData": {"password": "after-the-leak"}}),
    );
    release.patch(
        "Secret/shop-extra",
        &json!({"stringData": {"token": "chosenByHand"}}),
    );

    let first = live(&release, &[]);
    assert_eq!(
        find(&first, "Secret", "shop-extra")["stringData"]["token"],
        "chosenByHand"
    );
    assert_eq!(
        find(&first, "Secret", "shop-db")["stringData"]["url"],
        "postgres://shop:after-the-leak@db/shop"
    );
    assert!(first.contains(&release.get("Secret/shop-db").data("salted")));
}

#[test]
fn hooks_get_the_present_only_with_a_change() {
    let release = Release::new(Helm::V4, "synced");
    let hook = r#"
apiVersion: batch/v1
kind: Job
metadata:
  name: backup-{{ randAlpha 6 | lower }}
  annotations: {helm.sh/hook: pre-upgrade}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: backup, image: example.test/backup:1, args: [{{ now | date "150405.000" | quote }}]}]
"#;
    release.write("chart/templates/hook.yaml", hook);
    let first = live(&release, &[]);
    apply(&release, &first, &[]);
    assert_eq!(live(&release, &[]), first);

    let second = live(&release, &["--set=level=debug"]);
    let [old, new] = [&first, &second].map(|stream| find(stream, "Job", "backup"));
    assert!(old["metadata"]["name"] != new["metadata"]["name"] && old["spec"] != new["spec"]);
    apply(&release, &second, &[]);
    assert_eq!(live(&release, &["--set=level=debug"]), second);
}

#[test]
fn a_cluster_that_cannot_be_read_gives_no_manifest() {
    let release = Release::new(Helm::V4, "synced");
    let only_secrets = json!([{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}]);
    let forbidden = try_live(&release.as_tenant(&only_secrets), &[]);
    assert_eq!(
        forbidden
            .exited(1)
            .said(&["forbidden", "Nothing was printed"])
            .stdout,
        ""
    );

    // Nothing listens on the one, and the other has no page to serve.
    let closed = format!("https://127.0.0.1:{}", free_ports::<1>()[0]);
    let empty = format!("http://{}", file_server::serve(Default::default()));
    for server in [closed, empty] {
        assert_eq!(
            try_live(&release, &["--kube-apiserver", &server])
                .exited(1)
                .stdout,
            ""
        );
    }
}

fn values_that_nothing_keeps_reach_their_pods_and_can_be_taken_over(helm: Helm) {
    let release = Release::new(helm, "synced");
    let salted = r#"
  {{- $authority := genCA "authority" 30 }}
  login: {{ htpasswd "admin" .Values.note | quote }}
  tls.crt: {{ (genSignedCert "web" nil nil 30 $authority).Cert | quote }}
  salted:"#;
    release.edit("chart/templates/secret.yaml", "\n  salted:", salted);
    let render = |flags: &[&str]| {
        release
            .becalm(&[&["helm", "template", "shop", "./chart"], flags].concat())
            .succeeded()
    };
    let pods = |stream: &str| {
        (
            find(stream, "Deployment", "shop"),
            find(stream, "Job", "shop"),
        )
    };

    let first = render(&[])
        .said(&["Secret/shop-db stringData.password", "--live", "--previous"])
        .stdout;
    let second = render(&[]).stdout;
    assert_ne!(
        find(&first, "Secret", "shop"),
        find(&second, "Secret", "shop")
    );
    let ((web, job), (next_web, next_job)) = (pods(&first), pods(&second));
    assert!(web != next_web && job["metadata"]["name"] != next_job["metadata"]["name"]);

    apply(&release, &first, &[]);
    let held = live(&release, &[]);
    assert_eq!(objects(&held).len(), objects(&first).len() + 1);
    assert_eq!(changed(&apply(&release, &held, &[])), NONE);
}
