//! Hooks in the plan, and deploying only what was reviewed.

use crate::support::*;

on_one_helm!(
    Helm::V3;
    a_changed_hook_is_a_change_and_a_new_revision_number_is_none,
    a_random_name_is_no_change_to_a_hook,
    only_the_reviewed_plan_is_deployed,
    a_rollback_and_an_uninstall_are_reviewed_too,
    an_edit_in_the_cluster_is_told_from_a_change,
    the_digest_covers_the_text_beside_the_hash_of_a_new_value,
    the_digest_leaves_out_new_values_and_nothing_else,
);

const MIGRATION: &str = "apiVersion: batch/v1
kind: Job
metadata:
  name: migrate-{{ .Release.Revision }}
  annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}
spec:
  template:
    metadata: {annotations: {rollme: '{{ randAlphaNum 5 }}'}}
    spec:
      restartPolicy: Never
      containers: [{name: main, image: 'migrate:{{ .Values.schema | default 1 }}', args: ['{{ now | unixEpoch }}']}]
{{ if .Values.cleans }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: clean, annotations: {helm.sh/hook: pre-delete}}
data: {script: drop-everything}
{{ end }}";

fn a_changed_hook_is_a_change_and_a_new_revision_number_is_none(helm: Helm) {
    let release = Release::new(helm, "objects");
    release.template(MIGRATION);
    release.deploy(&[]);
    release
        .run_plan(&["--detailed-exitcode"])
        .succeeded()
        .printed(&["Job/migrate-2 (pre-upgrade)"]);
    assert_ne!(
        release.plan(&[]).digest,
        release.plan(&["--no-hooks"]).digest
    );
    for format in ["text", "markdown", "json"] {
        release
            .run_plan(&[
                "--detailed-exitcode",
                "--set=schema=drop-orders,cleans=true",
                "--output",
                format,
            ])
            .exited(2)
            .printed(&["migrate:1", "migrate:drop-orders", "drop-everything"]);
    }
    let outcome = release
        .deploy(&["--set=schema=2"])
        .said(&["hooks that run: Job/migrate-2"]);
    assert!(!outcome.stderr.contains("no Job runs"));
}

const CHART: &str = r#"{{ $password := randAlphaNum 16 }}
apiVersion: v1
kind: Secret
metadata: {name: db}
stringData:
  token: {{ .Values.token | default "hunter2" }}
  {{- if .Values.host }}
  url: postgres://app:{{ $password }}@{{ .Values.host }}/app
  login: {{ htpasswd "app" $password }}
  tls.crt: {{ (genCA "shop" 365).Cert | quote }}
  {{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {LEVEL: {{ .Values.level | default "info" }}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: seed}
spec:
  template:
    metadata: {annotations: {at: '{{ now }}'}}
    spec:
      restartPolicy: Never
      containers: [{name: main, image: 'seed:1', envFrom: [{secretRef: {name: db}}]}]"#;

fn expecting(release: &Release, digest: &str) -> Release {
    release.with_env("BECALM_EXPECT", digest)
}

fn only_the_reviewed_plan_is_deployed(helm: Helm) {
    let release = Release::new(helm, "objects");
    release.template(CHART);
    release.deploy(&[]);
    let debug = ["--set=level=debug"];
    let digest = release.plan(&debug).digest;
    for format in ["text", "markdown"] {
        release
            .run_plan(&[debug[0], "--output", format])
            .printed(&[&digest]);
    }
    let reviewed = expecting(&release, &digest);
    reviewed
        .upgrade(&["--set=level=trace"])
        .refused(&["LEVEL: info -> trace", "--expect"]);
    reviewed
        .becalm(&["helm", "rollback", "shop", "1"])
        .refused(&["--expect"]);
    for malformed in ["", "null", &digest[1..]] {
        expecting(&release, malformed)
            .upgrade(&debug)
            .refused(&["hexadecimal"]);
    }
    assert_eq!(release.revisions(), ["deployed"]);

    release.deploy(&[]);
    reviewed.upgrade(&debug).refused(&["--expect"]);
    expecting(&release, &release.plan(&debug).digest).deploy(&debug);
    assert_eq!(release.get("ConfigMap/settings").data("LEVEL"), "debug");
}

fn the_digest_leaves_out_new_values_and_nothing_else(helm: Helm) {
    let release = Release::new(helm, "objects");
    release.template(CHART);
    // For the install, and then for an upgrade that draws.
    for flags in [&[][..], &["--set=host=db"]] {
        let digest = release.plan(flags).digest;
        let with = |other| release.plan(&[flags, &[other]].concat()).digest;
        assert_ne!(with("--set=host=elsewhere"), digest);
        assert_ne!(with("--set=level=debug"), digest);
        // Before the install, a digest of the token would let a reader test guesses.
        assert_eq!(with("--set=token=hunter3") == digest, flags.is_empty());
        expecting(&release, &digest).deploy(flags);
    }
}

fn a_random_name_is_no_change_to_a_hook(helm: Helm) {
    let release = Release::new(helm, "objects");
    release.template(&MIGRATION.replace(".Release.Revision", "randAlphaNum 5 | lower"));
    release.deploy(&[]);
    release.run_plan(&["--detailed-exitcode"]).succeeded();
    release
        .run_plan(&["--detailed-exitcode", "--set=schema=2"])
        .exited(2);
}

fn the_digest_covers_the_text_beside_the_hash_of_a_new_value(helm: Helm) {
    let release = Release::new(helm, "objects");
    release.deploy(&[]);
    release.template(
        "apiVersion: v1
kind: ConfigMap
metadata: {name: users}
data: {users.xml: '<hash>{{ randAlphaNum 16 | sha256sum }}</hash><ip>{{ .Values.ip }}</ip>'}",
    );
    let digest = |ip: &str| release.plan(&[&format!("--set=ip={ip}")]).digest;
    let reviewed = digest("10.0.0.0/8");
    assert_eq!(reviewed, digest("10.0.0.0/8"));
    assert_ne!(reviewed, digest("0.0.0.0/0"));
}

fn a_rollback_and_an_uninstall_are_reviewed_too(helm: Helm) {
    let release = Release::new(helm, "objects");
    release.template(CHART);
    release.deploy(&[]);
    release.deploy(&["--set=level=debug"]);
    let review = |command: &[&str], shown: &str| {
        let dry_run = release.becalm(&[command, &["--dry-run"]].concat());
        let plan = dry_run
            .succeeded()
            .changed_nothing()
            .printed(&[shown])
            .stdout;
        plan.split_once("Digest: ").unwrap().1.trim().to_owned()
    };
    let (rollback, uninstall) = (["helm", "rollback", "shop"], ["helm", "uninstall", "shop"]);
    let of_rollback = review(&rollback, "LEVEL: debug -> info");
    let too_early = review(&uninstall, "- Secret/db");
    expecting(&release, &too_early)
        .becalm(&rollback)
        .refused(&["--expect"]);
    expecting(&release, &of_rollback)
        .becalm(&rollback)
        .succeeded();

    expecting(&release, &too_early)
        .becalm(&uninstall)
        .refused(&["--expect"]);
    let reviewed = expecting(&release, &review(&uninstall, "uninstall of revision 3"));
    reviewed.becalm(&uninstall).succeeded();
    assert_eq!(release.revisions(), NONE);
}

fn an_edit_in_the_cluster_is_told_from_a_change(helm: Helm) {
    let release = Release::new(helm, "shop");
    release.deploy(&[]);
    release
        .kubectl(&["set", "image", "deployment/web", "*=edited:1"])
        .succeeded();
    let warning = "image was changed in the cluster by kubectl-set, and is put back";
    let mut flags = vec!["--set=settings.logLevel=debug"];
    if helm == Helm::V4 {
        flags.push("--force-conflicts");
    }
    let plan = release.run_plan(&flags);
    let plan = plan.succeeded().printed(&[warning]).said(&[warning]).stdout;
    assert_eq!(plan.matches("(drift: ").count(), 1, "{plan}");
}
