//! What became of the user's values, as a plan and a deploy tell it.

use crate::support::*;

on_both_helms!(only_a_key_without_effect_is_named);
on_one_helm!(Helm::V3; dropped_values_and_hidden_defaults_are_named);

/// No search of its text shows that it reads `betaSwitch`, or the keys under `sites`.
const CHART: &str = r#"apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  SIZE: '{{ .Values.replicas }} {{ .Values.level }} {{ randAlphaNum 12 }}'
  BETA: '{{ if index .Values (printf "%sSwitch" "beta") }}on{{ end }}'
  SITES: '{{ len .Values.sites }}'"#;

fn installed(helm: Helm, flags: &[&str]) -> Release {
    let release = Release::new(helm, "objects");
    release.template(CHART);
    release.write(
        "chart/values.yaml",
        "replicas: 1\nlevel: info\nsites: {north: 1}",
    );
    release.deploy(flags);
    release
}

fn warnings(outcome: &Outcome) -> Vec<&str> {
    outcome
        .stderr
        .lines()
        .filter_map(|line| line.strip_prefix("warning: "))
        .collect()
}

fn only_a_key_without_effect_is_named(helm: Helm) {
    let release = installed(helm, &[]).with_env("BECALM_LOG", "debug");
    release.write("values.yaml", "betaSwitch: false\nsites: {south: 1}");
    let flags = ["-f", "values.yaml", "--set=replcas=3,replicas=2000000"];
    let named = ["replcas has no effect. Did you mean replicas?"];
    assert_eq!(
        warnings(&release.upgrade(&flags).succeeded().said(&["TestValues"])),
        named
    );

    let again = release.upgrade(&flags).succeeded();
    assert!(warnings(&again).is_empty() && !again.stderr.contains("TestValues"));
    assert_eq!(
        release
            .run_plan(&[&flags[..], &["--output=json"]].concat())
            .json()["warnings"],
        serde_json::json!(named)
    );
}

fn dropped_values_and_hidden_defaults_are_named(helm: Helm) {
    let release = installed(helm, &["--set=level=debug"]);
    assert_eq!(
        warnings(&release.deploy(&["--set=replicas=2"])),
        [r#"level was set in revision 1 and is not now, so it goes back to "info""#]
    );
    release.edit("chart/values.yaml", "info", "warn");
    release.bump_chart_version();
    release
        .becalm(&[
            "helm",
            "upgrade",
            "shop",
            "./chart",
            "--reuse-values",
            "--set=levle=x",
        ])
        .succeeded()
        .said(&[
            r#"level stays "info", and is not "warn""#,
            "levle has no effect",
        ]);
}
