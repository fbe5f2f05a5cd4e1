use serde_json::{Value, json};

use super::fake::{Release, Template, database, secret};
use crate::replay::Reason;

#[test]
fn a_value_is_read_back_together_with_a_change() {
    let mut release = Release::with(json!({"host": "a"}));
    let first = release
        .deploy_with_plain_helm(database)
        .read("db", "password");
    release.set("host", "b").deploy(database);
    assert_eq!(release.reasons(), [Reason::ReadBack]);
    assert_eq!(
        release.read("client", "url"),
        format!("db://app:{first}@b/app")
    );
}

#[test]
fn a_value_that_is_partly_visible_is_pinned_as_a_whole() {
    fn composed(chart: &mut Template) -> Vec<Value> {
        let parts = [
            chart.random("first", 3),
            chart.random("second", 16),
            chart.random("third", 4),
        ];
        let mut keys = json!({"parts": parts.concat()});
        for key in ["a", "b", "c", "d", "e", "f"] {
            keys[key] = chart.random(key, 24).replace('Z', "-").into();
        }
        vec![secret("db", keys)]
    }
    let mut release = Release::default();
    let first = release.deploy_with_plain_helm(composed).objects()["db"].clone();
    for _ in 0..3 {
        assert_eq!(*release.deploy(composed).objects()["db"], first);
        assert!(release.reasons().iter().all(Reason::keeps));
    }
}

#[test]
fn a_value_whose_places_disagree_is_not_guessed() {
    let mut release = Release::default();
    release.deploy_with_plain_helm(|chart| {
        vec![secret(
            "db",
            json!({"a": chart.random("a", 16), "b": chart.random("b", 16)}),
        )]
    });
    release.deploy(|chart| {
        let password = chart.random("a", 16);
        vec![secret("db", json!({"a": password, "b": password}))]
    });
    assert_eq!(
        release.reasons(),
        [Reason::Lost(crate::replay::keep::Loss::Ambiguous)]
    );
}
