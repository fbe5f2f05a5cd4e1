//! Which fields a plan shows, and what it hides.

use super::*;

fn lines(before: &Value, after: &Value) -> Vec<String> {
    let fields = diff::fields(before, after, &Settings::default(), &Redactor::default());
    fields
        .iter()
        .map(|field| format!("{} {} {}", field.path, field.before, field.after))
        .collect()
}

#[test]
fn a_renamed_variable_does_not_give_its_old_value_away() {
    let [before, after] = [
        "{name: DB_PASSWORD, value: hunter2}",
        "{name: MODE, value: fast}",
    ]
    .map(|variable| web(&format!("[{{name: main, env: [{variable}]}}]")));
    assert_eq!(
        lines(&before, &after)[1],
        r#"spec.template.spec.containers[0].env[0] {"name":"DB_PASSWORD","value":"(hidden)"} null"#
    );
}

#[test]
fn a_secret_is_compared_by_content_and_never_shown() {
    assert_eq!(
        lines(
            &object("v1", "Secret/db", "data: {key: YQ==}"),
            &secret("a")
        ),
        [""; 0]
    );
    assert_eq!(
        lines(&secret("a"), &secret("b")),
        [r#"data.key "(hidden)" "(hidden)""#]
    );
}

#[test]
fn the_rules_of_an_aggregated_role_are_no_change() {
    let role = |rules| {
        with(
            object("v1", "ClusterRole/view", "aggregationRule: {}"),
            "rules",
            rules,
        )
    };
    assert_eq!(lines(&role("[{verbs: [get]}]"), &role("[]")), [""; 0]);
}

#[test]
fn items_are_matched_by_name() {
    let changed = lines(
        &web("[{name: a}, {name: b}]"),
        &web("[{name: b}, {name: a}]"),
    );
    assert_eq!(
        changed,
        [r#"spec.template.spec.containers ["a","b"] ["b","a"]"#]
    );
}

#[test]
fn pods_that_nothing_replaces_do_not_restart() {
    let on_delete = object(
        "apps/v1",
        "StatefulSet/store",
        "spec: {updateStrategy: {type: OnDelete}}",
    );
    assert!(readiness::replaces_pods(&web("[]")) && !readiness::replaces_pods(&on_delete));
}
