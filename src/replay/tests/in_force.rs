use serde_json::{Value, json};

use super::fake::{Release, Template, database, hash, hashed_token, secret};
use crate::replay::Reason;
use crate::replay::render::Purpose;

#[test]
fn a_password_replaced_by_hand_is_taken_over_everywhere() {
    let mut release = Release::with(json!({"host": "a"}));
    release
        .deploy(database)
        .edit("db", "password", Some("by-hand"));
    for _ in 0..2 {
        assert_eq!(
            release.deploy(database).read("client", "url"),
            "db://app:by-hand@a/app"
        );
    }
}

#[test]
fn a_replaced_value_that_cannot_be_taken_over_does_not_return() {
    for (chart, key) in [
        (database as super::fake::Chart, "password"),
        (hashed_token, "token"),
    ] {
        let mut release = Release::default();
        let leaked = release.deploy(chart).read("db", key);
        assert_ne!(
            release
                .edit("db", key, Some("by (hand)"))
                .deploy(chart)
                .read("db", key),
            leaked
        );
        release
            .edit("db", key, Some("by (hand)"))
            .keeping(&format!("Secret/db:{key}"))
            .deploy(chart);
        assert_eq!(release.deploy(chart).read("db", key), "by (hand)");
    }
}

#[test]
fn an_install_takes_over_a_secret_that_is_there() {
    let mut release = Release::default();
    release
        .edit("db", "password", Some("restored"))
        .deploy(database);
    assert_eq!(release.read("client", "url"), "db://app:restored@/app");
}

#[test]
fn after_a_failed_upgrade_the_value_in_the_cluster_stays() {
    for (chart, key) in [
        (database as super::fake::Chart, "password"),
        (hashed_token, "token"),
    ] {
        for has_applied in [false, true] {
            let mut release = Release::default();
            let in_force = release
                .deploy(chart)
                .rotating("Secret/db")
                .fail(chart, has_applied)
                .read("db", key);
            assert_eq!(
                release.deploy(chart).read("db", key),
                in_force,
                "{key}, {has_applied}"
            );
        }
    }
}

#[test]
fn a_change_of_length_that_never_reached_the_cluster_can_be_taken_back() {
    let mut release = Release::default();
    let first = release.deploy(hashed_token).read("db", "token");
    release.set("length", "32").fail(
        |chart| [hashed_token(chart), vec![secret("extra", json!({}))]].concat(),
        false,
    );
    assert_eq!(
        release
            .set("length", "16")
            .deploy(hashed_token)
            .read("db", "token"),
        first
    );
}

#[test]
fn the_upgrade_after_a_rollback_puts_a_rotated_value_back() {
    for (chart, key) in [
        (database as super::fake::Chart, "password"),
        (hashed_token, "token"),
    ] {
        let mut release = Release::default();
        let leaked = release.deploy(chart).read("db", key);
        let rotated = release
            .rotating("Secret/db")
            .deploy(chart)
            .deploy(chart)
            .read("db", key);
        for _ in 0..2 {
            let warnings = release.roll_back(1);
            assert!(
                warnings.len() == 1
                    && warnings[0].contains(&format!("Secret/db:{key}"))
                    && !warnings[0].contains(&leaked)
            );
        }
        assert_eq!(release.deploy(chart).read("db", key), rotated);
        assert_eq!(release.deploy(chart).read("db", key), rotated);
        release.roll_back(1);
        release.keeping(&format!("Secret/db:{key}")).deploy(chart);
        assert_eq!(release.deploy(chart).read("db", key), leaked);
    }
}

#[test]
fn so_it_does_with_one_that_was_set_by_hand() {
    let mut release = Release::default();
    release
        .deploy(database)
        .deploy(database)
        .edit("db", "password", Some("by-hand"));
    assert_eq!(release.roll_back(1).len(), 1);
    assert_eq!(release.deploy(database).read("db", "password"), "by-hand");
}

#[test]
fn a_rollback_undoes_for_good_what_plain_helm_replaced() {
    let mut release = Release::default();
    let first = release.deploy(database).read("db", "password");
    release.deploy_with_plain_helm(database).deploy(database);
    assert!(release.roll_back(1).is_empty());
    assert_eq!(release.deploy(database).read("db", "password"), first);
}

#[test]
fn keep_value_outlasts_a_change_of_the_call_and_lets_the_rest_change() {
    let mut release = Release::with(json!({"host": "a"}));
    let first = release.deploy(database).read("db", "password");
    release
        .set("length", "32")
        .set("host", "b")
        .keeping("Secret/db:password")
        .deploy(database);
    assert_eq!(release.reasons(), [Reason::KeptOnRequest]);
    assert_eq!(
        release
            .set("host", "c")
            .deploy(database)
            .read("client", "url"),
        format!("db://app:{first}@c/app")
    );
}

#[test]
fn keep_value_is_a_new_answer_only_until_it_is_stored() {
    for (chart, field) in [
        (database as super::fake::Chart, "Secret/db:password"),
        (hashed_token, "Secret/db:token"),
    ] {
        let mut release = Release::default();
        release.deploy(chart).set("length", "32");
        for is_new in [true, false, false] {
            let reasons = release.keeping(field).deploy(chart).reasons();
            assert_eq!(reasons.contains(&Reason::KeptOnRequest), is_new, "{field}");
        }
    }
}

#[test]
fn each_rotation_that_replaces_nothing_is_told() {
    let mut release = Release::default();
    release.deploy(looked_up).rotating("Secret/db:session");
    release.rotating("Secret/db:key").deploy(looked_up);
    let [idle] = &release.rendered.idle_rotations[..] else {
        panic!("one of the two is kept by lookup");
    };
    assert_eq!(idle.option, "--rotate Secret/db:key");
    let complaint = idle.complaint.to_string();
    assert!(
        complaint.contains(r#"-p '{"stringData":{"key":"NEW"}}'"#),
        "{complaint}"
    );
}

#[test]
fn keep_value_says_when_it_has_nothing_to_keep() {
    let warnings = |release: &mut Release, field| {
        let warnings = release
            .keeping(field)
            .deploy(database)
            .rendered
            .warnings
            .iter();
        Vec::from_iter(warnings.map(ToString::to_string)).concat()
    };
    let mut release = Release::default();
    assert!(
        warnings(&mut release, "Secret/db:password")
            .contains("Secret/db:password has nothing to keep")
    );
    assert_eq!(warnings(&mut release, "Secret/db:password"), "");
    assert!(
        warnings(&mut release, "Secret/db:pasword")
            .contains("Secret/db:pasword has nothing to keep")
    );
}

fn looked_up(chart: &mut Template) -> Vec<Value> {
    let stored = chart
        .lookup("db", "key")
        .filter(|_| chart.value("renew").is_empty());
    let key = stored.unwrap_or_else(|| hash(&chart.random("key", 16)));
    let mut session = chart.value("session");
    if session.is_empty() {
        session = chart.random("session", 20);
    }
    vec![secret("db", json!({"key": key, "session": session}))]
}

#[test]
fn a_chart_that_keeps_a_value_by_lookup_decides_on_a_new_one() {
    let mut release = Release::default();
    let session = release.deploy(looked_up).read("db", "session");
    let mut seen = vec![release.read("db", "key")];
    for _ in 0..2 {
        release.set("renew", "yes").deploy(looked_up);
        assert!(!seen.contains(&release.read("db", "key")));
        assert!(
            release
                .rendered
                .secret_fields
                .fields
                .iter()
                .flat_map(|it| &it.spots)
                .all(|it| it.making != crate::replay::Making::New)
        );
        seen.push(release.set("renew", "").deploy(looked_up).read("db", "key"));
    }
    assert!(
        !seen.contains(
            &release
                .edit("db", "key", None)
                .deploy(looked_up)
                .read("db", "key")
        )
    );
    assert_eq!(release.read("db", "session"), session);
}

/// It keeps the token for as long as the key stays that it was made for.
fn token_for_a_key(chart: &mut Template) -> Vec<Value> {
    let key = chart.random("key", 32);
    let is_for_this_key = chart.lookup("db", "for") == Some(hash(&key));
    let stored = chart.lookup("db", "token").filter(|_| is_for_this_key);
    let token = stored.unwrap_or_else(|| chart.random("token", 16));
    vec![
        secret("signing", json!({"key": key})),
        secret("db", json!({"for": hash(&key), "token": token})),
    ]
}

#[test]
fn a_chart_may_ask_for_a_new_value_because_another_is_rotated() {
    for (upgrades, level) in [(0, "info"), (0, "debug"), (1, "info"), (1, "debug")] {
        let mut release = Release::with(json!({"level": "info"}));
        let token = release.deploy(token_for_a_key).read("db", "token");
        for _ in 0..upgrades {
            assert_eq!(release.deploy(token_for_a_key).read("db", "token"), token);
        }
        release.set("level", level).rotating("Secret/signing:key");
        assert_ne!(release.deploy(token_for_a_key).read("db", "token"), token);
        assert_eq!(release.reasons(), [Reason::Rotated, Reason::ChartAsks]);
    }
}

#[test]
fn a_rotation_leaves_the_other_values_of_a_secret_that_is_looked_up() {
    let mut release = Release::default();
    let key = release.deploy(looked_up).read("db", "key");
    let session = release.read("db", "session");
    release.rotating("Secret/db:session").deploy(looked_up);
    assert_ne!(release.read("db", "session"), session);
    assert_eq!(release.read("db", "key"), key);
}

#[test]
fn a_forgotten_setting_is_not_the_charts_decision() {
    let mut release = Release::with(json!({"session": "chosen"}));
    release
        .deploy(looked_up)
        .set("session", "")
        .deploy(looked_up);
    assert_eq!(release.reasons(), [Reason::FirstUse]);
}

fn with_default(chart: &mut Template) -> Vec<Value> {
    let drawn = chart.random("password", 16);
    let password = chart.lookup("db", "password").unwrap_or(drawn);
    vec![secret("db", json!({"password": password}))]
}

#[test]
fn a_value_that_lookup_goes_on_keeping_is_not_drawn_again() {
    let mut release = Release::default();
    release.deploy(with_default).deploy(with_default);
    release.set("level", "debug").deploy(with_default);
    assert_eq!(release.reasons(), [Reason::Unchanged]);
    let deployable = release
        .renders
        .iter()
        .filter(|it| **it == Purpose::Candidate);
    assert_eq!(deployable.count(), 1);
}

#[test]
fn a_rollback_says_nothing_of_a_value_that_lookup_has_kept_all_along() {
    let mut release = Release::default();
    release
        .deploy(with_default)
        .set("level", "debug")
        .deploy(with_default);
    assert!(release.roll_back(1).is_empty());
}
