//! A generated value stays with its owner when the chart or a list around it changes.
//! None of this depends on the Helm, so the tests take turns.

use crate::replay::{chart, deployment, secret};
use crate::support::*;

const TEMPLATE: &str = "chart/templates/objects.yaml";
const FILE: &str = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: users\nstringData:\n  file: |";

/// The word after `lead` in the deployed file.
fn password_after(outcome: &Outcome, lead: &str) -> String {
    let file = outcome.after["Secret/users"].data("file");
    let (_, rest) = file.split_once(lead).unwrap();
    rest.chars()
        .take_while(char::is_ascii_alphanumeric)
        .collect()
}

#[test]
fn a_position_in_a_loop_is_no_owner() {
    for start in [
        "{{- range $i := until (len .Values.users) }}{{ $user := index $.Values.users $i }}",
        r#"{{- range $_, $user := split " " (join " " .Values.users) }}"#,
    ] {
        let body = "\n    {{ $user }}:{{ randAlphaNum 12 }}\n{{- end }}\n";
        let release = chart(Helm::V3, &[FILE, start, body].concat());
        let first = release.deploy(&["--set=users={alice,bob}"]);
        let second = release.deploy(&["--set=users={bob}"]);
        assert_eq!(
            password_after(&second, "bob:"),
            password_after(&first, "bob:")
        );

        let third = release
            .with_options(&["--abandon=Secret/users:file"])
            .deploy(&["--set=users={carol}"]);
        assert!(
            !first.after["Secret/users"]
                .data("file")
                .contains(&password_after(&third, "carol:"))
        );
    }
}

#[test]
fn values_on_like_lines_go_by_their_sections() {
    let file = |users: &[&str]| {
        let entry =
            |user| format!("\n    - name: {user}\n      password: {{{{ randAlphaNum 12 }}}}");
        FILE.to_owned() + &String::from_iter(users.iter().map(entry))
    };
    let release = chart(Helm::V4, &file(&["alice", "bob"]));
    let first = release.deploy(&[]);
    release.write(TEMPLATE, &file(&["guest", "alice", "bob"]));
    let second = release.deploy(&[]);
    for lead in ["alice\n  password: ", "bob\n  password: "] {
        assert_eq!(password_after(&second, lead), password_after(&first, lead));
    }
}

#[test]
fn the_user_says_whose_a_value_is_once_its_item_has_another_name() {
    let release = chart(
        Helm::V3,
        &format!("{FILE}\n    alice={{{{ randAlphaNum 12 }}}}\n"),
    );
    release.deploy(&[]);
    let body =
        "{{- range .Values.users }}\n    {{ .username }}={{ randAlphaNum 12 }}\n{{- end }}\n";
    release.write(TEMPLATE, &[FILE, body].concat());
    for name in ["Alice", "Smith"] {
        let users = format!("--set=users[0].username=alice,users[0].name={name}");
        release
            .upgrade(&[&users])
            .refused(&["--keep-value Secret/users:file"]);
        release
            .with_options(&["--keep-value=Secret/users:file"])
            .deploy(&[&users])
            .changed_nothing();
        release.deploy(&[&users]).changed_nothing();
    }
}

#[test]
fn a_value_that_cannot_be_seen_stays_with_its_field() {
    let entries = [
        ("pin", "randNumeric 6"),
        ("seed", ".Values.seed | default (randAlphaNum 20 | b32enc)"),
    ];
    let release = chart(Helm::V4, &secret("db", &entries));
    let first = release.deploy(&[]).after;
    release.write(
        TEMPLATE,
        &(secret("cache", &entries) + &secret("db", &entries)),
    );
    assert_eq!(release.deploy(&[]).changed(), ["Secret/cache"]);
    release
        .run(&["mv", TEMPLATE, "chart/templates/moved.yaml"])
        .succeeded();
    release.deploy(&[]).changed_nothing();

    release.deploy(&["--set=seed=mine"]);
    release
        .upgrade(&[])
        .refused(&["a value that is no longer set"]);
    let last = release
        .with_options(&["--abandon=Secret/db:seed,Secret/cache:seed"])
        .deploy(&[])
        .after;
    assert_ne!(
        last["Secret/db"].data("seed"),
        first["Secret/db"].data("seed")
    );
    assert_eq!(
        last["Secret/db"].data("pin"),
        first["Secret/db"].data("pin")
    );
}

#[test]
fn a_live_value_that_cannot_be_taken_over_is_not_overwritten_in_silence() {
    let release = chart(
        Helm::V3,
        &secret("db", &[("seed", "randAlphaNum 20 | b32enc")]),
    );
    release.deploy(&[]);
    release.patch(
        "Secret/db",
        &serde_json::json!({"stringData": {"seed": "mine"}}),
    );
    release.upgrade(&[]).refused(&["cannot be taken over"]);
    release
        .with_options(&["--keep-value=Secret/db:seed"])
        .deploy(&[]);
    assert_eq!(release.deploy(&[]).after["Secret/db"].data("seed"), "mine");
}

#[test]
fn a_checksum_over_a_named_template_follows_a_rotation() {
    let named = secret("db", &[("password", "randAlphaNum 20")]);
    let checksum = r#"annotations: {checksum/db: {{ include "db" . | sha256sum }} }"#;
    let workload = deployment("web", checksum, "image: web:1");
    let release = chart(
        Helm::V4,
        &format!(r#"{{{{ define "db" }}}}{named}{{{{ end }}}}{{{{ include "db" . }}}}{workload}"#),
    );
    release.deploy(&[]);
    let outcome = release
        .with_options(&["--rotate=Secret/db:password"])
        .deploy(&[]);
    assert!(
        !outcome
            .caused(&["Deployment/web"], &[])
            .stderr
            .contains("warning")
    );
}

#[test]
fn a_test_of_the_revision_gets_the_true_one() {
    for test in [
        "{{ if gt .Release.Revision 1 }}",
        "{{ $n := .Release.Revision }}{{ if gt $n 1 }}",
    ] {
        let release = chart(
            Helm::V3,
            &[test, &secret("later", &[("a", "1")]), "{{ end }}"].concat(),
        );
        assert_eq!(release.never_at_rest().deploy(&[]).changed(), NONE);
        assert_eq!(release.deploy(&[]).changed(), ["Secret/later"]);
    }
}

const CHECKSUM: &str = r#"annotations: {checksum/db: {{ include (print .Template.BasePath "/db.yaml") . | sha256sum }} }"#;

#[test]
fn a_large_number_from_set_does_not_disturb_an_adoption() {
    let release = chart(Helm::V3, &deployment("web", CHECKSUM, "image: web:1"));
    release.write(
        "chart/templates/db.yaml",
        &secret(
            "db",
            &[("password", "randAlphaNum 20"), ("max", ".Values.max")],
        ),
    );
    release.via(Via::PlainHelm).deploy(&["--set=max=10485760"]);
    release.deploy(&["--set=max=10485760"]).caused(&[], &[]);
}

#[test]
fn a_subcharts_change_in_an_adoption_moves_its_checksum() {
    let release = chart(Helm::V4, "");
    let write = |file: &str, text: &str| release.write(&format!("chart/charts/db/{file}"), text);
    write("Chart.yaml", "apiVersion: v2\nname: db\nversion: 1.0.0\n");
    write(
        "templates/web.yaml",
        &deployment("web", CHECKSUM, "image: web:1"),
    );
    write(
        "templates/db.yaml",
        &secret("db", &[("password", "randAlphaNum 20"), ("level", "1")]),
    );
    release.via(Via::PlainHelm).deploy(&[]);
    release.edit("chart/charts/db/templates/db.yaml", "{{ 1 ", "{{ 2 ");
    let outcome = release.deploy(&[]).caused(&["Deployment/web"], &[]);
    assert_eq!(
        outcome.after["Secret/db"].data("password"),
        outcome.before["Secret/db"].data("password")
    );
}
