//! The filter as a KRM function. `tests/cluster` runs it under real kustomize.

use serde_json::{Value, json};

use crate::support::Filter;

fn list(items: &[Value], config: &Value) -> String {
    json!({"apiVersion": "config.kubernetes.io/v1", "kind": "ResourceList", "items": items, "functionConfig": config})
        .to_string()
}

fn items(output: &str) -> Value {
    serde_yaml::from_str::<Value>(output).unwrap()["items"].take()
}

fn job(annotations: &Value) -> Value {
    json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": "migrate", "annotations": annotations},
        "spec": {"template": {"spec": {"containers": [{"name": "run", "envFrom": [{"configMapRef": {"name": "flags"}}]}]}}},
    })
}

fn config_map(name: &str, annotations: &Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "annotations": annotations}, "data": {"a": "b"}})
}

#[test]
fn tracking_annotations_come_back_unchanged_and_enter_no_hash() {
    let tracking = json!({
        "internal.config.kubernetes.io/path": "base/jobs/migrate",
        "kustomize.config.k8s.io/id": "kind: Job\nname: migrate\n",
    });
    let run = Filter::default().text(&list(
        &[job(&tracking), config_map("flags", &tracking)],
        &Value::Null,
    ));
    assert_eq!(run.stderr, "");
    let tracked = items(&run.stdout);
    for (key, value) in tracking.as_object().unwrap() {
        assert_eq!(
            [0, 1].map(|index| &tracked[index]["metadata"]["annotations"][key]),
            [value; 2]
        );
    }
    let bare = Filter::default().text(&list(
        &[job(&json!({})), config_map("flags", &json!({}))],
        &Value::Null,
    ));
    assert_ne!(tracked[0]["metadata"]["name"], "migrate");
    assert_eq!(
        tracked[0]["metadata"]["name"],
        items(&bare.stdout)[0]["metadata"]["name"]
    );
}

#[test]
fn each_form_of_function_config_replaces_the_settings_file() {
    let objects = json!([{"match": {"kind": "Job"}, "versioned": false}]);
    let file = json!({"objects": objects}).to_string();
    let name = |filter: Filter, config: &Value| {
        items(&filter.text(&list(&[job(&json!({}))], config)).stdout)[0]["metadata"]["name"].clone()
    };
    for config in [
        json!({"kind": "Settings", "spec": {"objects": objects}}),
        json!({"kind": "Settings", "objects": objects}),
        json!({"kind": "ConfigMap", "data": {"becalm.yaml": file}}),
    ] {
        assert_eq!(name(Filter::default(), &config), "migrate");
    }
    assert_eq!(
        name(Filter::settings(&file), &json!({"kind": "Settings"})),
        "migrate"
    );
    assert_ne!(
        name(
            Filter::settings(&file),
            &json!({"kind": "Settings", "spec": {"version": 1}})
        ),
        "migrate"
    );
}

#[test]
fn local_config_and_an_empty_list_pass_as_they_are() {
    let local = job(&json!({"config.kubernetes.io/local-config": "true"}));
    for input in [list(&[local], &Value::Null), list(&[], &Value::Null)] {
        assert_eq!(Filter::default().text(&input).stdout, input);
    }
}

#[test]
fn an_earlier_name_that_two_objects_share_is_warned_of() {
    let renamed = json!({"internal.config.kubernetes.io/previousNames": "flags"});
    let input = list(
        &[
            job(&json!({})),
            config_map("a-flags", &renamed),
            config_map("b-flags", &renamed),
        ],
        &Value::Null,
    );
    assert!(
        Filter::default()
            .text(&input)
            .stderr
            .contains("several objects were once ConfigMap/flags")
    );
}
