use serde_json::{Value, json};

use super::fake::{Release, Template, hash, hashed_token, secret};
use crate::replay::Reason;
use crate::replay::keep::Loss;

fn token_and_url(chart: &mut Template) -> Vec<Value> {
    let length = chart.value("length").parse().unwrap_or(16);
    let token = hash(&chart.random("token", length));
    let url = format!("db://{token}@{}", chart.value("host"));
    vec![secret(
        "db",
        json!({"token": token, "url": url, "other": hash(&chart.random("other", 16))}),
    )]
}

#[test]
fn an_unreadable_value_is_kept_in_all_fields_or_none() {
    let mut release = Release::with(json!({"host": "one"}));
    release.deploy_with_plain_helm(token_and_url);
    let [url, other] = ["url", "other"].map(|key| release.read("db", key));
    assert_eq!(
        release
            .deploy(token_and_url)
            .deploy(token_and_url)
            .read("db", "url"),
        url
    );
    release.set("host", "two").deploy(token_and_url);
    assert!(release.reasons().contains(&Reason::Lost(Loss::Hidden)));
    assert_eq!(
        release.read("db", "url"),
        format!("db://{}@two", release.read("db", "token"))
    );
    assert_eq!(release.read("db", "other"), other);
}

#[test]
fn rotate_ends_a_pin() {
    let mut release = Release::default();
    let first = release
        .deploy_with_plain_helm(hashed_token)
        .read("db", "token");
    let second = release
        .deploy(hashed_token)
        .rotating("Secret/db")
        .deploy(hashed_token)
        .read("db", "token");
    assert_ne!(second, first);
    assert_eq!(release.deploy(hashed_token).read("db", "token"), second);
}

#[test]
fn keep_value_pins_an_unreadable_value_only_in_all_of_its_fields() {
    let mut release = Release::default();
    let url = release.deploy(token_and_url).read("db", "url");
    let refusal = release
        .set("length", "32")
        .keeping("Secret/db:token")
        .try_deploy(token_and_url);
    assert!(
        refusal
            .unwrap_err()
            .to_string()
            .contains("other fields need it too")
    );
    release
        .keeping("Secret/db:token")
        .keeping("Secret/db:url")
        .deploy(token_and_url);
    assert_eq!(release.deploy(token_and_url).read("db", "url"), url);
}

#[test]
fn keep_value_hides_no_setting_from_later_deploys() {
    let chart: super::fake::Chart =
        |chart| vec![secret("db", json!({"password": chart.value("password")}))];
    let mut release = Release::with(json!({"password": "old"}));
    release
        .deploy(chart)
        .set("password", "new")
        .keeping("Secret/db:password");
    assert_eq!(release.deploy(chart).read("db", "password"), "old");
    assert_eq!(release.deploy(chart).read("db", "password"), "new");
}
