//! Real helmfile under `becalm exec`, with no helm-diff plugin: its diff, its patches, and the closing summary.

use serde_json::{Value, json};

use crate::support::*;

on_both_helms!(
    apply_deploys_only_the_releases_that_changed,
    patches_hold_generated_values,
);

/// Each release is of the chart in the folder, with these further keys.
fn write_helmfile(release: &Release, releases: &[(&str, Value)]) {
    let mut all = Vec::new();
    for (name, more) in releases {
        let mut one = json!({"name": name, "namespace": release.namespace, "chart": "./chart"});
        one.as_object_mut()
            .unwrap()
            .extend(more.as_object().unwrap().clone());
        all.push(one);
    }
    release.write("helmfile.yaml", &format!("releases: {}", json!(all)));
}

fn helmfile(release: &Release, options: &[&str], arguments: &[&str]) -> Outcome {
    let start = [&["becalm"], options, &["exec", "--", "helmfile"]].concat();
    release.run(&[&start[..], arguments, &["--skip-deps"]].concat())
}

/// The CRD is the whole cluster's, and releases that install it at once trip over each other.
fn without_crds(helm: Helm) -> Release {
    let release = Release::new(helm, "synced");
    std::fs::remove_dir_all(release.folder.join("chart/crds")).unwrap();
    release
}

fn apply_deploys_only_the_releases_that_changed(helm: Helm) {
    let release = without_crds(helm);
    write_helmfile(&release, &[("shop", json!({})), ("blog", json!({}))]);
    helmfile(&release, &[], &["apply"])
        .succeeded()
        .said(&["summary of 2 releases"]);
    let unchanged = helmfile(&release, &[], &["diff", "--detailed-exitcode"]).succeeded();
    assert!(
        unchanged
            .stdout
            .lines()
            .all(|line| line.is_empty() || line.starts_with("Comparing"))
    );

    let debug = json!({"values": [{"level": "debug"}]});
    write_helmfile(&release, &[("shop", debug), ("blog", json!({}))]);
    let options = [
        "--report",
        "plans.md",
        "--rotate",
        "Secret/shop-db:password",
    ];
    helmfile(&release, &options, &["diff", "--detailed-exitcode"])
        .exited(2)
        .printed(&["Deployment/shop-web restarts"]);
    let (report, password) = (
        release.read("plans.md"),
        release.get("Secret/shop-db").data("password"),
    );
    assert!(report.contains("No changes: `blog in") && report.contains("`Secret/shop-db`"));
    assert!(
        !report.contains(&password) && !report.contains("names nothing"),
        "{report}"
    );

    helmfile(&release, &["--report", "plans.json"], &["apply"])
        .succeeded()
        .caused(&["Deployment/shop-web"], &[])
        .said(&["Deployment/shop-web restarts"]);
    assert_eq!(release.named("blog").revisions(), ["deployed"]);
    let report: Value = serde_json::from_str(&release.read("plans.json")).unwrap();
    let outcomes = report["releases"].as_array().unwrap().iter();
    let outcomes: Value = outcomes
        .map(|it| json!([it["release"], it["outcome"]]))
        .collect();
    assert_eq!(outcomes, json!([["blog", "planned"], ["shop", "deployed"]]));
}

#[test]
fn one_release_that_differs_from_the_report_stops_all() {
    let release = Release::new(Helm::V3, "objects");
    release.template(
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }} }, data: {level: {{ .Values.level }} }}",
    );
    let estate = |api: &str, shop: &str, gone: &[&str]| {
        let one = |name, level| {
            let more = json!({"values": [{"level": level}], "installed": !gone.contains(&name)});
            (name, more)
        };
        let all = [
            one("api", api),
            one("shop", shop),
            one("ledger", "info"),
            one("blog", "info"),
        ];
        write_helmfile(&release, &all);
    };
    estate("info", "info", &[]);
    helmfile(&release, &[], &["sync"]).succeeded();
    estate("debug", "debug", &["ledger"]);
    helmfile(
        &release,
        &["--report", "plans.json", "--report", "plans.md"],
        &["diff"],
    )
    .succeeded()
    .said(&[
        "will be uninstalled",
        "deleted: ConfigMap/ledger",
        "no changes: blog",
    ]);

    assert!(release.read("plans.md").contains("**will be uninstalled**"));

    let apply = || helmfile(&release, &["--expect", "plans.json"], &["apply"]);
    for (shop, gone) in [
        ("trace", &["ledger"][..]),
        ("info", &["ledger"]),
        ("debug", &["ledger", "blog"]),
    ] {
        estate("debug", shop, gone);
        apply().refused(&["--expect"]);
    }
    write_helmfile(&release, &[("new", json!({"values": [{"level": "info"}]}))]);
    apply().refused(&[
        "Release new is not in plans.json",
        "review the report again",
    ]);
    write_helmfile(
        &release,
        &[("shop", json!({"values": [{"level": "trace"}]}))],
    );
    apply().refused(&["release shop differs from the one in plans.json"]);
    write_helmfile(
        &release,
        &[("blog", json!({"values": [{"level": "info"}]}))],
    );
    apply().refused(&[
        "plans.json has changes for shop, which this run did not deploy",
        "changes for ledger",
    ]);

    estate("debug", "debug", &["ledger"]);
    assert_eq!(
        apply().succeeded().changed(),
        ["ConfigMap/api", "ConfigMap/ledger", "ConfigMap/shop"]
    );
}

#[test]
fn an_answer_to_the_guard_is_deployed_once_although_no_object_changes() {
    let patch = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db", "labels": {"a": "b"}}});
    for patches in [json!([]), json!([patch])] {
        let release = Release::new(Helm::V3, "objects");
        release.template(
            "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: '{{ randAlphaNum (int .Values.length) }}'}}",
        );
        let write = |length: u32| {
            let more = json!({"values": [{"length": length}], "strategicMergePatches": patches});
            write_helmfile(&release, &[("shop", more)]);
        };
        let apply = |options: &[&str]| helmfile(&release, options, &["apply"]);
        write(16);
        apply(&[]).succeeded();
        write(32);
        let refused = apply(&[]).refused(&["would get a new password"]);
        if patches == json!([]) {
            refused.said(&[&format!("shop in {}: refused", release.namespace)]);
        }

        let keeping = ["--keep-value", "Secret/db:password"];
        apply(&keeping)
            .succeeded()
            .changed_nothing()
            .printed(&["kept from now on: Secret/db", "1 value to keep"]);
        apply(&keeping).succeeded().said(&["no changes: shop"]);
        apply(&[]).succeeded().said(&["no changes: shop"]);
        helmfile(
            &release,
            &["--if-changed", keeping[0], keeping[1]],
            &["sync"],
        )
        .succeeded();
        assert_eq!(release.revisions().len(), 2);

        write(40);
        apply(&["--abandon", "Secret/db:password"]).succeeded();
        assert_eq!(release.get("Secret/db").data("password").len(), 40);
    }
}

#[test]
fn a_rotation_that_replaces_nothing_fails_and_its_help_works() {
    let release = Release::new(Helm::V4, "objects");
    release.template(
        r#"{{- $live := (lookup "v1" "Secret" .Release.Namespace "db").data | default dict }}
apiVersion: v1
kind: Secret
metadata: {name: db}
data:
  password: {{ $live.password | default (randAlphaNum 16 | b64enc) }}
  token: {{ $live.token | default (randAlphaNum 24 | b64enc) }}"#,
    );
    write_helmfile(&release, &[("shop", json!({}))]);
    let first = release.deploy(&[]).after["Secret/db"].clone();
    let rotating = ["--rotate", "Secret/db:password"];
    let error = "error: --rotate Secret/db:password finds no generated value to replace";
    helmfile(&release, &rotating, &["apply"]).refused(&[error, "kubectl patch"]);
    let said = release
        .with_options(&rotating)
        .upgrade(&[])
        .refused(&[error])
        .stderr;

    let command = said
        .split('`')
        .find(|it| it.starts_with("kubectl"))
        .unwrap();
    release
        .run(&["sh", "-c", &command.replace("NEW", "chosen4me")])
        .succeeded();
    release.upgrade(&[]).succeeded();
    let second = release.get("Secret/db");
    assert_eq!(second.data("password"), "chosen4me");
    assert_eq!(second.data("token"), first.data("token"));
}

/// The release starts under plain helmfile. The Job's patch finds it only by the chart's name for it.
fn patches_hold_generated_values(helm: Helm) {
    let release = without_crds(helm);
    let write = |level: &str| {
        let patch = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "shop-migrate"}, "spec": {"backoffLimit": 1}});
        let prefix = json!({
            "apiVersion": "builtin", "kind": "PrefixSuffixTransformer", "metadata": {"name": "prefix"},
            "prefix": "eu-", "fieldSpecs": [{"path": "metadata/name"}],
        });
        let patched = json!({"strategicMergePatches": [patch], "transformers": [prefix], "values": [{"level": level}]});
        let moved = json!({"forceNamespace": release.namespace});
        write_helmfile(&release, &[("shop", patched), ("blog", moved)]);
    };
    write("info");
    release
        .run(&["helmfile", "sync", "--skip-deps"])
        .succeeded();
    let adopted = helmfile(&release, &[], &["sync"])
        .succeeded()
        .caused(&[], &[]);
    assert!(adopted.kept("Secret/eu-shop-db") && adopted.kept("Secret/blog-db"));
    helmfile(&release, &[], &["diff", "--detailed-exitcode"]).succeeded();

    write("debug");
    let changed = helmfile(&release, &[], &["apply"]).succeeded().changed();
    assert_eq!(
        changed,
        ["ConfigMap/eu-shop-settings", "Deployment/eu-shop-web"]
    );
}

/// At the install, `lookup` found nothing, and the checksum drew a password of its own.
#[test]
fn adopting_a_patched_chart_that_uses_lookup_restarts_nothing() {
    let release = without_crds(Helm::V3);
    release.write(
        "chart/templates/secret.yaml",
        r#"{{- $live := lookup "v1" "Secret" .Release.Namespace "shop-db" | dig "data" "password" "" }}
apiVersion: v1
kind: Secret
metadata: {name: shop-db}
data:
  password: {{ $live | default (randAlphaNum 20 | b64enc) }}
"#,
    );
    let patch = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "shop-migrate"}, "spec": {"backoffLimit": 1}});
    write_helmfile(
        &release,
        &[("shop", json!({"strategicMergePatches": [patch]}))],
    );
    release
        .run(&["helmfile", "sync", "--skip-deps"])
        .succeeded();
    for _ in 0..2 {
        let synced = helmfile(&release, &[], &["sync"]).succeeded();
        assert!(synced.caused(&[], &[]).kept("Secret/shop-db"));
    }
}

#[test]
fn a_patched_release_rotates_on_request_and_shows_no_value() {
    let release = Release::new(Helm::V3, "volatile");
    let target = json!({"version": "v1", "group": "apps", "kind": "Deployment", "name": "web"});
    let patch =
        json!({"target": target, "patch": [{"op": "add", "path": "/spec/replicas", "value": 2}]});
    write_helmfile(&release, &[("shop", json!({"jsonPatches": [patch]}))]);
    helmfile(&release, &[], &["sync"]).succeeded();
    helmfile(&release, &[], &["diff", "--detailed-exitcode"]).succeeded();

    let file = release.get("ConfigMap/cluster").data("cluster.conf");
    let value = file.lines().next().unwrap().strip_prefix("id = ").unwrap();
    let rotated = helmfile(&release, &["--rotate", "ConfigMap/cluster"], &["apply"]).succeeded();
    assert_eq!(rotated.changed(), ["ConfigMap/cluster"]);
    assert!(!rotated.stdout.contains(value) && !rotated.stderr.contains(value));
}

#[test]
fn a_patched_release_still_pulls_latest() {
    let release = Release::new(Helm::V3, "migrations");
    release.edit(
        "chart/templates/all.yaml",
        "{{ tpl .Values.podAnnotations . }}",
        "{rollme: {{ randAlpha 8 }} }",
    );
    let target = json!({"version": "v1", "group": "apps", "kind": "Deployment", "name": "web"});
    let patch =
        json!({"target": target, "patch": [{"op": "add", "path": "/spec/replicas", "value": 2}]});
    write_helmfile(
        &release,
        &[(
            "shop",
            json!({"jsonPatches": [patch], "values": [{"image": "app"}]}),
        )],
    );
    helmfile(&release, &[], &["sync"]).succeeded();
    helmfile(&release, &[], &["sync"])
        .succeeded()
        .caused(&["Deployment/web"], &[]);
}

#[test]
fn the_diff_has_the_plugins_flags_and_statuses() {
    let release = Release::new(Helm::V4, "passwords");
    let diff = |flags: &[&str]| release.diff(flags);
    diff(&[])
        .exited(1)
        .said(&["there is no release shop", "--allow-unreleased"]);
    diff(&["--allow-unreleased", "--detailed-exitcode"])
        .exited(2)
        .printed(&["+ Secret/db"]);
    assert_eq!(release.revisions(), NONE);

    release.deploy(&[]);
    assert_eq!(diff(&["--detailed-exitcode"]).succeeded().stdout, "");
    let shown = diff(&["--color", "--set=image=example.test/web:2"])
        .succeeded()
        .stdout;
    assert!(shown.contains("example.test/web:2") && shown.contains('\u{1b}'));
    let suppressed = diff(&[
        "--set=image=example.test/web:2",
        "--suppress",
        "Deployment",
        "--detailed-exitcode",
    ]);
    let suppressed = suppressed
        .exited(2)
        .printed(&["Deployment/web restarts"])
        .stdout;
    assert!(!suppressed.contains("example.test/web:2"), "{suppressed}");
    let pod =
        "{apiVersion: v1, kind: Pod, metadata: {name: probe, annotations: {helm.sh/hook: test}},
        spec: {containers: [{name: probe, image: example.test/probe}]}}";
    release.write("chart/templates/test.yaml", pod);
    diff(&["--detailed-exitcode"]).succeeded();
    diff(&["--detailed-exitcode", "--include-tests"]).exited(2);
    diff(&["--detailed-exitcode", "--set=hook=true"]).exited(2);
    diff(&["--detailed-exitcode", "--set=hook=true", "--no-hooks"]).succeeded();
    diff(&["--show-secrets"])
        .exited(1)
        .said(&["--show-secrets"]);
    diff(&["--no-such-flag"])
        .exited(1)
        .said(&["--no-such-flag"]);
}

#[test]
fn drift_alone_is_a_change_only_in_a_three_way_diff() {
    let release = Release::new(Helm::V4, "migrations");
    let diff = |flags: &[&str]| release.diff(&[&["--detailed-exitcode"], flags].concat());
    release.deploy(&[]);
    release.kubectl(&["delete", "jobs", "--all"]).succeeded();
    let quiet = diff(&[])
        .succeeded()
        .said(&["Job/migrate", "--three-way-merge"]);
    assert_eq!(quiet.stdout, "");
    diff(&["--three-way-merge"])
        .exited(2)
        .printed(&["Job/migrate"]);
    diff(&["--set=image=app:2"])
        .exited(2)
        .printed(&["Job/migrate"]);
    release
        .with_options(&["--rerun", "migrate"])
        .diff(&["--detailed-exitcode"])
        .exited(2);

    // helmfile passes `--force-conflicts` to the upgrade alone.
    release.patch("ConfigMap/settings", &json!({"data": {"LEVEL": "edited"}}));
    diff(&["--set=level=debug"])
        .exited(2)
        .said(&["--force-conflicts"]);
}

#[test]
fn other_diffs_go_to_the_plugin() {
    let release = Release::new(Helm::V3, "passwords");
    let manifest = "{name: diff, version: 3.13.0, command: echo the plugin got}";
    let plugin = release.write("plugins/diff/plugin.yaml", manifest);
    let release = release.with_env("HELM_PLUGINS", plugin.ancestors().nth(2).unwrap());
    let reaches_it = |release: &Release, words: &[&str]| {
        let outcome = release
            .becalm(&[&["helm", "diff"], words].concat())
            .succeeded();
        outcome.printed(&[&format!("the plugin got {}", words.join(" "))])
    };
    reaches_it(&release, &["revision", "shop", "1"]);
    reaches_it(
        &release,
        &["upgrade", "shop", "./chart", "--output", "json"],
    );
    reaches_it(&release, &["upgrade", "shop", "./chart", "--show-secrets"])
        .said(&["answers instead"]);
    let hidden = "helm diff upgrade shop ./chart --dry-run 2>/dev/null";
    release
        .run(&["becalm", "exec", "--", "sh", "-c", hidden])
        .succeeded()
        .said(&["shop: passed on", "--dry-run"]);
    reaches_it(
        &release.with_env("BECALM_DIFF", "plugin"),
        &["upgrade", "shop", "./chart"],
    );
}

#[test]
fn the_summary_has_what_the_tool_hides() {
    let release = Release::new(Helm::V3, "classic");
    let exec = |options: &[&str], flags: &str| {
        let script = format!(
            "helm upgrade --install shop ./chart -n {} {flags} 2>/dev/null",
            release.namespace
        );
        release.run(&[&["becalm"], options, &["exec", "--", "sh", "-c", &script]].concat())
    };
    exec(&["--report", "plans.txt"], "").refused(&["end the name in .md or .json"]);
    exec(&["--rerun", "typo"], "").exited(1).said(&[
        "shop in",
        "deployed",
        "--rerun typo names nothing in any release",
    ]);
    assert_eq!(exec(&["--quiet"], "").succeeded().stderr, "");
    exec(&["--report", "plans.md"], "--timeout soon")
        .exited(1)
        .said(&["failed"]);
    assert!(release.read("plans.md").contains("releases may be missing"));
}

#[test]
fn a_helmfile_that_names_its_helm_does_not_go_past_becalm() {
    let release = Release::new(Helm::V3, "passwords");
    release.deploy(&[]);
    write_helmfile(&release, &[("shop", json!({}))]);
    let releases = release.read("helmfile.yaml");
    let name =
        |helm: &str| release.write("helmfile.yaml", &format!("helmBinary: {helm}\n{releases}"));

    name(release.run(&["sh", "-c", "command -v helm"]).stdout.trim());
    helmfile(&release, &[], &["sync"])
        .succeeded()
        .changed_nothing();
    let script = [
        "becalm",
        "exec",
        "--",
        "sh",
        "-c",
        "helmfile sync --skip-deps",
    ];
    release.run(&script).succeeded().changed_nothing();

    name("/opt/another/helm");
    helmfile(&release, &[], &["sync"]).refused(&["/opt/another/helm", "BECALM_HELM"]);
}

#[test]
fn an_api_that_an_earlier_release_will_bring_counts_as_a_change() {
    let release = Release::new(Helm::V4, "objects");
    let chart = |otherwise: &str| {
        release.template(&format!(
            "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: settings}}}}
---
{{{{- if .Capabilities.APIVersions.Has \"coming.example.test/v1\" }}}}
{{apiVersion: coming.example.test/v1, kind: Monitor, metadata: {{name: web}}}}
{{{{- else }}}}{otherwise}{{{{ end }}}}"
        ));
    };
    let diff = |apis: &str| {
        release.diff(&[
            "--detailed-exitcode",
            "--disable-validation",
            "--api-versions",
            apis,
        ])
    };
    chart("");
    release.deploy(&[]);
    diff("apps/v1,unused.example.test/v1").exited(0);
    diff("coming.example.test/v1")
        .exited(2)
        .printed(&["+ Monitor/web"]);
    chart(r#"{{ fail "install the operator first" }}"#);
    diff("coming.example.test/v1").exited(2);
    diff("unused.example.test/v1")
        .exited(1)
        .said(&["install the operator first"]);
}

/// An install creates the CRD before it renders, and no dry run does.
#[test]
fn a_chart_that_looks_up_its_own_kind_counts_as_a_change() {
    let release = Release::new(Helm::V3, "synced");
    release.edit(
        "chart/crds/widget.yaml",
        "synced.example",
        "unserved.example",
    );
    let widget = r#"
apiVersion: unserved.example.test/v1
kind: Widget
metadata: {name: {{ lookup "unserved.example.test/v1" "Widget" .Release.Namespace "a" | dig "metadata" "name" "b" }} }
"#;
    release.write("chart/templates/widget.yaml", widget);
    let flags = [
        "--allow-unreleased",
        "--disable-validation",
        "--detailed-exitcode",
    ];
    release.diff(&flags).exited(2).printed(&["+ Widget/b"]);
}
