use serde_json::{Value, json};

use super::fake::{Release, Template, database, hashed_token, secret, workload};
use crate::replay::Reason;
use crate::replay::render::Purpose;

fn password_in(chart: &mut Template, name: &str) -> Value {
    secret(name, json!({"password": chart.random("password", 16)}))
}

#[test]
fn a_deploy_with_no_change_takes_one_render() {
    for chart in [database, hashed_token] {
        let mut release = Release::default();
        release.deploy(chart).deploy(chart);
        assert_eq!(release.renders, [Purpose::Candidate]);
    }
}

#[test]
fn a_value_outlasts_a_new_name_key_namespace_or_call_site() {
    let refactors: [(super::fake::Chart, &str, &str); 5] = [
        (|chart| vec![password_in(chart, "auth")], "auth", "password"),
        (
            |chart| vec![secret("db", json!({"password": chart.random("moved", 16)}))],
            "db",
            "password",
        ),
        (
            |chart| {
                vec![secret(
                    "db",
                    json!({"adminPassword": chart.random("edited", 16)}),
                )]
            },
            "db",
            "adminPassword",
        ),
        (
            |chart| {
                vec![secret(
                    "db-auth",
                    json!({"password": chart.random("moved", 16)}),
                )]
            },
            "db-auth",
            "password",
        ),
        (
            |chart| {
                let mut object = secret("db", json!({"password": chart.random("moved", 16)}));
                object["metadata"]["namespace"] = "shop".into();
                vec![object]
            },
            "db",
            "password",
        ),
    ];
    for (refactored, name, key) in refactors {
        let mut release = Release::default();
        let first = release
            .deploy(|chart| vec![password_in(chart, "db")])
            .read("db", "password");
        assert_eq!(
            release.deploy(refactored).read(name, key),
            first,
            "{name}:{key}"
        );
    }
}

#[test]
fn a_key_of_another_name_gets_the_value_only_if_its_reader_follows() {
    fn with_reader(chart: &mut Template) -> Vec<Value> {
        let key = chart.value("key");
        let variable = json!({"name": chart.value("variable"), "valueFrom": {"secretKeyRef": {"name": "db", "key": key}}});
        vec![
            secret("db", json!({&key: chart.random(&key, 16)})),
            workload(
                "Deployment",
                "web",
                json!({"name": "main", "env": [variable]}),
            ),
        ]
    }
    let mut release = Release::with(json!({"key": "password", "variable": "DB"}));
    let first = release.deploy(with_reader).read("db", "password");
    assert_eq!(
        release
            .set("key", "root")
            .deploy(with_reader)
            .read("db", "root"),
        first
    );
    assert_ne!(
        release
            .set("key", "jwt")
            .set("variable", "JWT")
            .deploy(with_reader)
            .read("db", "jwt"),
        first
    );
}

#[test]
fn a_like_call_that_comes_and_goes_before_another_does_not_take_its_value() {
    let mut release = Release::default();
    let first = release
        .deploy(|chart| vec![password_in(chart, "db")])
        .read("db", "password");
    release.deploy(|chart| vec![password_in(chart, "cache"), password_in(chart, "db")]);
    assert_eq!(release.reasons(), [Reason::FirstUse, Reason::CallMoved]);
    assert_eq!(release.read("db", "password"), first);
    assert_ne!(release.read("cache", "password"), first);
    assert_eq!(
        release
            .deploy(|chart| vec![password_in(chart, "db")])
            .read("db", "password"),
        first
    );
}

#[test]
fn like_lines_of_one_file_go_by_their_headings() {
    fn sections(chart: &mut Template) -> Vec<Value> {
        let mut file = String::new();
        for name in chart.value("sections").split(' ') {
            let password = chart.random("password", 16);
            file += &format!(
                "[{name}]\nhost = {}\npassword = {password}\n",
                chart.value("host")
            );
        }
        vec![secret("app", json!({"ini": file}))]
    }
    let last_line = |release: &mut Release| {
        release
            .deploy(sections)
            .read("app", "ini")
            .lines()
            .last()
            .map(String::from)
    };
    let mut release = Release::with(json!({"sections": "db", "host": "a"}));
    let first = last_line(&mut release);
    assert_eq!(
        last_line(release.set("sections", "cache db").set("host", "b")),
        first
    );
}

#[test]
fn a_user_keeps_her_password_and_leaves_it_to_nobody() {
    fn numbered(chart: &mut Template) -> Vec<Value> {
        let passwords = chart.each(&chart.list("users"), |chart, _| {
            chart.random("password", 16)
        });
        let keys = passwords
            .iter()
            .enumerate()
            .map(|(index, password)| (format!("user-{index}"), password.as_str()));
        vec![secret("users", keys.collect())]
    }
    let mut release = Release::with(json!({"users": ["ann", "ben"]}));
    release.deploy(numbered);
    let [ann, ben] = ["user-0", "user-1"].map(|key| release.read("users", key));
    release.set("users", json!(["ben", "cat"])).deploy(numbered);
    assert_eq!(release.read("users", "user-0"), ben);
    assert!(![ann, ben].contains(&release.read("users", "user-1")));
}

#[test]
fn a_bare_list_of_passwords_is_paired_only_while_its_length_stays_or_on_request() {
    fn list(chart: &mut Template) -> Vec<Value> {
        let passwords = chart.each(&chart.list("counter"), |chart, _| {
            chart.random("password", 16)
        });
        vec![secret("users", json!({"passwords": passwords.join(",")}))]
    }
    let mut release = Release::with(json!({"counter": [0, 1]}));
    let two = release.deploy(list).read("users", "passwords");
    assert_eq!(release.deploy(list).read("users", "passwords"), two);
    let three = release
        .set("counter", json!([0, 1, 2]))
        .keeping("Secret/users:passwords")
        .deploy(list)
        .read("users", "passwords");
    assert!(three.starts_with(&format!("{two},")));
    let after = release
        .set("counter", json!([0, 1]))
        .deploy(list)
        .read("users", "passwords");
    assert!(after.split(',').all(|password| !three.contains(password)));
}

#[test]
fn named_lines_of_a_counted_loop_stay_when_it_grows() {
    fn nodes(chart: &mut Template) -> Vec<Value> {
        let lines = chart.each(&chart.list("counter"), |chart, number| {
            format!("node-{number} = {}\n", chart.random("key", 16))
        });
        vec![secret("nodes", json!({"keys": lines.concat()}))]
    }
    let mut release = Release::with(json!({"counter": [0, 1]}));
    let two = release.deploy(nodes).read("nodes", "keys");
    assert!(
        release
            .set("counter", json!([0, 1, 2]))
            .deploy(nodes)
            .read("nodes", "keys")
            .starts_with(&two)
    );
}

#[test]
fn other_arguments_give_a_new_value() {
    let mut release = Release::default();
    release
        .deploy(database)
        .set("length", "32")
        .deploy(database);
    assert_eq!(release.read("db", "password").len(), 32);
    assert_eq!(release.reasons(), [Reason::OtherArguments]);
}

#[test]
fn one_key_is_rotated_even_if_it_is_hashed() {
    fn three(chart: &mut Template) -> Vec<Value> {
        let [a, b, c] = ["a", "b", "c"].map(|site| chart.random(site, 16));
        vec![secret(
            "db",
            json!({"a": a, "b": super::fake::hash(&b), "c": super::fake::hash(&c)}),
        )]
    }
    let all = |release: &mut Release| ["a", "b", "c"].map(|key| release.read("db", key));
    let mut release = Release::default();
    release.deploy(three);
    for (key, changes) in [
        ("Secret/db:a", [true, false, false]),
        ("Secret/db:b", [false, true, false]),
    ] {
        let (before, after) = (all(&mut release), all(release.rotating(key).deploy(three)));
        assert_eq!([0, 1, 2].map(|it| before[it] != after[it]), changes);
    }
}
