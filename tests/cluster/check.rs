//! `becalm check`, which needs Helm but no cluster.

use std::net::TcpListener;

use crate::support::*;

on_one_helm!(
    Helm::V4;
    findings_name_the_object_field_and_template,
    a_steady_chart_passes,
    the_call_is_named_with_its_file_and_line,
    what_replay_cannot_reach_is_reported,
    a_lookup_is_noted
);

/// Runs it with a kubeconfig whose server must not be dialled.
fn check(release: &Release, flags: &[&str]) -> Outcome {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let mut kubeconfig = release.plane.kubeconfig("admin");
    kubeconfig["clusters"][0]["cluster"]["server"] =
        format!("https://{}", server.local_addr().unwrap()).into();
    release.write("kubeconfig", &kubeconfig.to_string());
    let outcome = release.becalm(&[&["check", "./chart"], flags].concat());
    assert!(server.accept().is_err(), "it dialled the cluster");
    outcome
}

fn findings_name_the_object_field_and_template(helm: Helm) {
    let cases = [
        (
            "shop",
            [
                "Deployment/web",
                "rollme",
                "templates/web.yaml",
                "restart",
                "randAlphaNum",
            ],
        ),
        (
            "passwords",
            [
                "Secret/db",
                "password",
                "templates/secrets.yaml",
                "rotat",
                "helper",
            ],
        ),
        (
            "volatile",
            [
                "Deployment/web",
                "example.test/second",
                "templates/jobs.yaml",
                "rerun",
                "helper",
            ],
        ),
    ];
    let curable = Release::new(helm, "shop");
    check(&curable, &[]).printed(&["the post-renderer cures it"]);
    check(&curable, &["--output", "json"]).printed(&["\"filter\""]);
    for (chart, words) in cases {
        let release = Release::new(helm, chart);
        check(&release, &[]).exited(1).printed(&words);
        assert!(
            !check(&release, &["--output", "json"])
                .exited(1)
                .printed(&words)
                .json()
                .is_null()
        );
    }
}

fn a_steady_chart_passes(helm: Helm) {
    check(&Release::new(helm, "resized"), &[]).succeeded();
    let release = Release::new(helm, "passwords");
    check(&release, &["--set=password=given,token=given"]).succeeded();
}

fn a_lookup_is_noted(helm: Helm) {
    let release = Release::new(helm, "objects");
    let secret = r#"
{{- $stored := lookup "v1" "Secret" .Release.Namespace "db" | dig "data" "password" "" }}
apiVersion: v1
kind: Secret
metadata: {name: db}
data:
  password: {{ $stored | default (randAlphaNum 16 | b64enc) }}
"#;
    release.write("chart/templates/secret.yaml", secret);
    check(&release, &[]).printed(&["Secret/db", "lookup"]);
}

fn the_call_is_named_with_its_file_and_line(helm: Helm) {
    let release = Release::new(helm, "passwords");
    let report = check(&release, &["--output=json"]).exited(1).json();
    let call = serde_json::json!([{"function": "randAlphaNum", "file": "templates/_config.tpl", "line": 3}]);
    for object in ["Secret/db", "StatefulSet/db"] {
        let mut findings = report["findings"].as_array().unwrap().iter();
        assert_eq!(
            findings
                .find(|finding| finding["object"] == object)
                .unwrap()["calls"],
            call
        );
    }
}

fn what_replay_cannot_reach_is_reported(helm: Helm) {
    let release = Release::new(helm, "objects");
    let config = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: id}\ndata:\n  id: {{ tpl .Values.text . }}\n";
    release.write("chart/templates/config.yaml", config);
    let text = r#"text: '{{ define "id" }}{{ uuidv4 }}{{ end }}{{ include (print "i" "d") . }}'"#;
    release.write("chart/values.yaml", text);
    check(&release, &[])
        .exited(1)
        .printed(&["ConfigMap/id", "cannot keep"]);
}

#[test]
fn a_workload_that_would_stop_pulling_is_named() {
    let release = Release::new(Helm::V4, "migrations");
    release.write(
        "stamped.yaml",
        "podAnnotations: '{rollme: {{ randAlpha 5 }} }'",
    );
    let run = |image: &str| check(&release, &["--values=stamped.yaml", image]);
    run("--set=image=app").printed(&["Deployment/web never pulls a new app"]);
    assert!(!run("--set=image=app:1").stdout.contains("never pulls"));
}
