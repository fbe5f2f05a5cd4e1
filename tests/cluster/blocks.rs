//! Helm 4 parses and prints the manifest around a post-renderer, which changes some values.

use crate::support::*;

on_both_helms!(
    the_helper_sends_what_plain_helm_would,
    the_filter_changes_no_more_than_any_post_renderer,
    the_items_of_a_list_may_share_an_anchor,
    what_the_filter_deployed_restarts_nothing,
);

/// Each is the end of a ConfigMap, and one is the end of its file.
const ENDINGS: [&str; 9] = [
    "data:\n  a: >\n    run \\\n      --indented \\\n    done\n",
    "data:\n  a: >-\n    one\n\n      two\n    three\n",
    "data:\n  a: |\n    last line\n",
    "data:\n  a: |+\n    kept\n\n\n",
    "data:\n  a: |2\n\n      starts late\n",
    "data:\n  a: &shared >\n    one\n      two\n  b: *shared\n",
    "data: {a: , b: 'one\n\n  two'}\n",
    "  annotations: {first: a}\n  annotations: {second: b}\n",
    "data:\n  a: |+\n    kept at the end\n\n",
];

const WORKLOAD: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: main
        image: {{ .Values.image | default \"web:1\" }}
        envFrom: [{configMapRef: {name: block-0}}, {configMapRef: {name: block-2}}, {configMapRef: {name: block-8}}]
        args:
        - >
          run
            --indented
";

fn write_chart(release: &Release) {
    let mut text = String::new();
    for (number, ending) in ENDINGS.iter().enumerate() {
        text += &format!(
            "---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: block-{number}\n{ending}"
        );
    }
    release.write("chart/templates/objects.yaml", &text);
    release.write("chart/templates/web.yaml", WORKLOAD);
}

/// What the cluster holds after a first install.
fn installed(release: &Release, flags: &[&str]) -> Vec<serde_json::Value> {
    let objects = release.deploy(flags).after;
    let mut values = vec![objects["Deployment/web"].container().clone()];
    for number in 0..ENDINGS.len() {
        let config = &objects[&format!("ConfigMap/block-{number}")[..]].0;
        values.extend([
            config["data"].clone(),
            config["metadata"]["annotations"].clone(),
        ]);
    }
    release.helm(&["uninstall", "shop"]).succeeded();
    values
}

pub fn compare_with_plain_helm(release: &Release) {
    write_chart(release);
    assert_eq!(
        installed(release, &[]),
        installed(&release.via(Via::PlainHelm), &[])
    );
}

fn the_helper_sends_what_plain_helm_would(helm: Helm) {
    compare_with_plain_helm(&Release::new(helm, "objects"));
}

fn the_filter_changes_no_more_than_any_post_renderer(helm: Helm) {
    let release = Release::new(helm, "objects");
    write_chart(&release);
    crate::drop_in::add_post_renderer(&release, "#!/bin/sh\nexec cat\n");
    assert_eq!(
        installed(&release.via(Via::Filter), &[]),
        installed(&release.via(Via::PlainHelm), &["--post-renderer=own"])
    );
}

fn what_the_filter_deployed_restarts_nothing(helm: Helm) {
    let release = Release::new(helm, "objects");
    write_chart(&release);
    release.via(Via::Filter).deploy(&[]);
    release.deploy(&[]).caused(&[], &[]);
    release.deploy(&[]).changed_nothing();
    let after = release.deploy(&["--set=image=web:2"]).after;
    assert_eq!(
        after["Deployment/web"].container()["args"][0],
        "run\n  --indented\n"
    );
}

fn the_items_of_a_list_may_share_an_anchor(helm: Helm) {
    let release = Release::new(helm, "objects");
    let item = |name: &str, data: &str| {
        format!("- {{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: {data}}}\n")
    };
    let items = item("one", "&shared {level: info}") + &item("two", "*shared");
    release.write(
        "chart/templates/objects.yaml",
        &format!("apiVersion: v1\nkind: List\nitems:\n{items}"),
    );
    assert_eq!(
        release.deploy(&[]).after["ConfigMap/two"].data("level"),
        "info"
    );
    release.deploy(&[]).changed_nothing();
}
