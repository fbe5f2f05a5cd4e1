//! Replay reaches every call, changes nothing else about a render, and fails in the open.

use std::io::Read;
use std::thread::sleep;
use std::time::Duration;

use base64::prelude::*;
use flate2::Compression;
use flate2::read::{GzDecoder, GzEncoder};
use serde_json::{Value, json};

use crate::support::*;

on_one_helm!(
    Helm::V4;
    the_copy_renders_what_the_chart_renders,
    calls_in_packed_and_aliased_subcharts_are_kept_apart,
    no_file_is_lost_whatever_a_template_does_to_a_context,
    hooks_and_notes_get_the_kept_value,
    an_error_has_the_users_own_file_and_line,
    a_chart_whose_copy_fails_is_deployed_as_it_is,
    a_record_that_cannot_be_used_leads_to_adoption,
    json_output_lacks_the_record,
    a_record_does_not_push_a_release_over_the_size_limit,
    a_plain_rollback_brings_its_record,
    the_upgrade_after_a_rollback_ends_a_leaked_password,
    a_release_moves_with_its_manifest,
    keep_value_answers_a_refusal_for_good,
    a_password_replaced_in_the_cluster_is_taken_over,
    a_chart_that_keeps_its_password_can_ask_for_a_new_one,
    a_certificate_outlives_its_authoritys_unknown_key_until_that_is_needed,
    an_adopted_order_stays_until_its_object_changes,
    a_checksum_stays_over_a_version_and_moves_with_a_file,
    a_claim_keeps_its_name,
    a_generated_release_name_reaches_the_chart,
    missing_dependencies_are_updated,
);

/// A release of a chart with this one template.
pub fn chart(helm: Helm, template: &str) -> Release {
    let release = Release::new(helm, "objects");
    release.write("chart/templates/objects.yaml", template);
    release
}

pub fn secret(name: &str, entries: &[(&str, &str)]) -> String {
    let lines = entries
        .iter()
        .map(|(key, value)| format!("  {key}: {{{{ {value} | quote }}}}\n"));
    format!(
        "\n---\napiVersion: v1\nkind: Secret\nmetadata:\n  name: {name}\nstringData:\n{}",
        String::from_iter(lines)
    )
}

/// `pod` is the rest of its pod template's metadata, and `container` the rest of its container.
pub fn deployment(name: &str, pod: &str, container: &str) -> String {
    format!(
        "\n---\napiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: {name}\nspec:\n  selector:\n    matchLabels: {{app: {name}}}\n  \
         template:\n    metadata:\n      labels: {{app: {name}}}\n      {pod}\n    spec:\n      containers:\n      - name: main\n        {container}\n"
    )
}

fn password_chart(helm: Helm) -> Release {
    chart(helm, &secret("db", &[("password", "randAlphaNum 20")]))
}

/// Edits what Helm has stored of a revision.
fn edit_revision(release: &Release, number: u32, edit: impl FnOnce(&mut Value)) {
    let name = format!("sh.helm.release.v1.shop.v{number}");
    let template = r#"-o=go-template={{.data.release | base64decode}}"#;
    let packed = release
        .kubectl(&["get", "secret", &name, template])
        .succeeded()
        .stdout;
    let mut stored: Value =
        serde_json::from_reader(GzDecoder::new(&BASE64_STANDARD.decode(packed).unwrap()[..]))
            .unwrap();
    edit(&mut stored);
    let mut packed = Vec::new();
    GzEncoder::new(stored.to_string().as_bytes(), Compression::fast())
        .read_to_end(&mut packed)
        .unwrap();
    release.patch(
        &format!("Secret/{name}"),
        &json!({"stringData": {"release": BASE64_STANDARD.encode(packed)}}),
    );
}

fn record_in(stored: &mut Value) -> Option<&mut Value> {
    let mut templates = stored["chart"]["templates"]
        .as_array_mut()
        .unwrap()
        .iter_mut();
    Some(&mut templates.find(|file| file["name"] == "templates/_becalm-record.tpl")?["data"])
}

fn the_copy_renders_what_the_chart_renders(helm: Helm) {
    let release = Release::new(helm, "awkward");
    let content = |outcome: Outcome| {
        let object: Value = serde_yaml::from_str(&outcome.succeeded().stdout).unwrap();
        object["data"].clone()
    };
    let expected = content(release.helm(&["template", "shop", "./chart"]));
    assert!(expected.as_object().unwrap().len() > 10);
    let outcome = release.becalm(&["helm", "template", "shop", "./chart"]);
    assert_eq!(outcome.stderr, "");
    assert_eq!(content(outcome), expected);

    // Each of its calls is reached, so the same chart with real draws is steady.
    release.deploy(&["--set=length=12"]);
    release.deploy(&["--set=length=12"]).changed_nothing();
}

fn calls_in_packed_and_aliased_subcharts_are_kept_apart(helm: Helm) {
    let release = chart(helm, "");
    let metadata = |name: &str| format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\n");
    release.write("db/Chart.yaml", &metadata("db"));
    release.write(
        "db/templates/secret.yaml",
        &secret(
            "{{ .Chart.Name }}",
            &[("password", r#"include "lib.password" 20"#)],
        ),
    );
    release.write("lib/Chart.yaml", &(metadata("lib") + "type: library\n"));
    release.write(
        "lib/templates/_password.tpl",
        r#"{{ define "lib.password" }}{{ randAlphaNum . }}{{ end }}"#,
    );
    release
        .run(&["helm", "package", "lib", "-d", "db/charts"])
        .succeeded();
    release
        .run(&["helm", "package", "db", "-d", "chart/charts"])
        .succeeded();
    let aliases = "dependencies: [{name: db, version: 1.0.0, alias: one}, {name: db, version: 1.0.0, alias: two}]\n";
    release.write("chart/Chart.yaml", &(metadata("shop") + aliases));

    let after = release.via(Via::PlainHelm).deploy(&[]).after;
    assert_ne!(
        after["Secret/one"].data("password"),
        after["Secret/two"].data("password")
    );
    release.deploy(&[]).changed_nothing();
    release.deploy(&[]).changed_nothing();
}

fn no_file_is_lost_whatever_a_template_does_to_a_context(helm: Helm) {
    let password = |name| secret(name, &[("password", "randAlphaNum 20")]);
    let release = chart(helm, &password("top"));
    let write = |file: &str, text: &str| release.write(&format!("chart/{file}"), text);
    write(
        "charts/db/Chart.yaml",
        "apiVersion: v2\nname: db\nversion: 1.0.0\n",
    );
    // Helm renders deeper files first, and then in reverse order of name.
    write(
        "charts/db/templates/z.yaml",
        r#"{{ $_ := set . "Release" (deepCopy .Release) }}"#,
    );
    write("charts/db/templates/m.yaml", &password("second"));
    write("charts/db/templates/a.yaml", &password("third"));
    write(
        "templates/z.yaml",
        r#"{{ range list "Release" "Subcharts" }}{{ $_ := unset $ . }}{{ end }}"#,
    );
    assert_eq!(
        release.deploy(&[]).changed(),
        ["Secret/second", "Secret/third", "Secret/top"]
    );
    release.deploy(&[]).changed_nothing();

    // This one comes after the log.
    write("templates/!a.yaml", &secret("last", &[("a", "1")]));
    let printed = release
        .becalm(&["helm", "template", "shop", "./chart"])
        .succeeded();
    assert!(printed.stdout.contains("name: last"));
}

fn hooks_and_notes_get_the_kept_value(helm: Helm) {
    let release = Release::new(helm, "passwords");
    release.write(
        "chart/templates/NOTES.txt",
        r#"Log in with {{ include "passwords.password" . }}."#,
    );
    let first = release.deploy(&["--set=hook=true"]).after["Secret/db"].data("password");
    let outcome = release
        .deploy(&["--set=hook=true"])
        .changed_nothing()
        .printed(&[&format!("with {first}.")]);
    assert_eq!(outcome.after["Secret/hook"].data("password"), first);
    assert_eq!(outcome.stdout.matches("STATUS").count(), 1);
}

fn an_error_has_the_users_own_file_and_line(helm: Helm) {
    let release = chart(
        helm,
        "# {{ randAlphaNum 8 }}\n\n# {{ randAlphaNum .Values.length.of.it }}\n",
    );
    let plain = release.via(Via::PlainHelm).upgrade(&[]).failed();
    let helped = release.upgrade(&[]).refused(&["objects.yaml:3"]);
    assert_eq!((helped.stdout, helped.stderr), (plain.stdout, plain.stderr));
}

fn a_chart_whose_copy_fails_is_deployed_as_it_is(helm: Helm) {
    // Go takes this constant for a whole number only where it stands as the function's own argument.
    let release = chart(helm, &secret("db", &[("password", "randAlphaNum 2e1")])).never_at_rest();
    let outcome = release.deploy(&[]).said(&["warning", "cannot be kept"]);
    assert_eq!(outcome.after["Secret/db"].data("password").len(), 20);
    assert!(!outcome.stderr.contains("becalm.draw"));
}

fn a_record_that_cannot_be_used_leads_to_adoption(helm: Helm) {
    let release = password_chart(helm);
    release.deploy(&[]);
    let later = r#"{{define "becalm.record"}}{"version": 99}{{end}}"#;
    for (revision, (text, word)) in
        (1..).zip([("{{/* cut off */}}", "damaged"), (later, "later becalm")])
    {
        edit_revision(&release, revision, |stored| {
            *record_in(stored).unwrap() = BASE64_STANDARD.encode(text).into()
        });
        release
            .deploy(&[])
            .changed_nothing()
            .said(&["warning", word]);
    }
    assert!(
        !release
            .deploy(&[])
            .changed_nothing()
            .stderr
            .contains("warning")
    );
}

fn json_output_lacks_the_record(helm: Helm) {
    let release = password_chart(helm);
    release.deploy(&[]);
    let mut printed = release
        .deploy(&["--dry-run=server", "--hide-secret", "--output=json"])
        .json();
    assert!(record_in(&mut printed).is_none_or(|data| data == ""));
}

fn a_record_does_not_push_a_release_over_the_size_limit(helm: Helm) {
    // These take about 450 KB when packed. A release may have 780 KB.
    let each = secret("key-{{ $number }}", &[("key", "randAlphaNum 30000")]);
    let release = chart(
        helm,
        &format!("{{{{ range $number := until 20 }}}}{each}{{{{ end }}}}"),
    );
    release.deploy(&[]).said(&["size limit"]);
    release.deploy(&[]).changed_nothing();
}

fn a_plain_rollback_brings_its_record(helm: Helm) {
    let release = chart(
        helm,
        &secret(
            "db",
            &[("token", r#"print (randAlphaNum 20) "salt" | sha1sum"#)],
        ),
    );
    let first = release.deploy(&[]).after["Secret/db"].data("token");
    assert!(
        !release
            .with_options(&["--rotate=Secret/db"])
            .deploy(&[])
            .kept("Secret/db")
    );
    release.helm(&["rollback", "shop", "1"]).succeeded();
    assert_eq!(release.deploy(&[]).after["Secret/db"].data("token"), first);
}

fn the_upgrade_after_a_rollback_ends_a_leaked_password(helm: Helm) {
    let release = password_chart(helm);
    release.deploy(&[]);
    let rotated = release
        .with_options(&["--rotate=Secret/db"])
        .deploy(&[])
        .after["Secret/db"]
        .data("password");
    release
        .becalm(&["helm", "rollback", "shop", "1"])
        .succeeded()
        .said(&["warning: Secret/db:password"]);
    assert_eq!(
        release.deploy(&[]).after["Secret/db"].data("password"),
        rotated
    );

    release.via(Via::PlainHelm).deploy(&[]);
    release
        .deploy(&[])
        .changed_nothing()
        .said(&["Secret/db:password", "rollback shop 4"]);
}

fn a_release_moves_with_its_manifest(helm: Helm) {
    let (here, there) = (
        Release::new(helm, "passwords"),
        Release::new(helm, "passwords"),
    );
    let before = here.deploy(&[]).after;
    there.write(
        "moved.yaml",
        &here.helm(&["get", "manifest", "shop"]).succeeded().stdout,
    );
    let after = there
        .with_options(&["--previous=moved.yaml"])
        .deploy(&[])
        .after;
    for (secret, key) in [
        ("Secret/db", "password"),
        ("Secret/client", "url"),
        ("Secret/file", "app.ini"),
    ] {
        assert_eq!(after[secret].data(key), before[secret].data(key));
    }
}

fn keep_value_answers_a_refusal_for_good(helm: Helm) {
    let write = |length: u8| {
        let hashed = format!("print (randAlphaNum {length}) \"salt\" | sha1sum");
        secret(
            "db",
            &[
                ("password", &format!("randAlphaNum {length}")),
                ("token", &hashed),
            ],
        )
    };
    let release = chart(helm, &write(16));
    release.deploy(&[]);
    release.write("chart/templates/objects.yaml", &write(32));
    release
        .upgrade(&[])
        .refused(&["--keep-value Secret/db:password,Secret/db:token"]);
    release
        .with_env("BECALM_KEEP_VALUE", "Secret/db:password,Secret/db:token")
        .deploy(&[])
        .changed_nothing();
    release.deploy(&[]).changed_nothing();
}

fn a_password_replaced_in_the_cluster_is_taken_over(helm: Helm) {
    let release = Release::new(helm, "passwords");
    release.deploy(&[]);
    release.patch(
        "Secret/db",
        &json!({"stringData": {"password": "set-by-hand"}}),
    );
    let after = release.deploy(&[]).after;
    assert_eq!(after["Secret/db"].data("password"), "set-by-hand");
    assert!(after["Secret/client"].data("url").contains(":set-by-hand@"));
    release.deploy(&[]).changed_nothing();
}

fn a_chart_that_keeps_its_password_can_ask_for_a_new_one(helm: Helm) {
    let stored = r#"{{- $stored := lookup "v1" "Secret" .Release.Namespace "db" | dig "data" "password" "" | b64dec }}"#;
    let password = "ternary \"\" $stored (not (empty .Values.renew)) | default (randAlphaNum 20)";
    let release = chart(
        helm,
        &(stored.to_owned()
            + &secret(
                "db",
                &[("password", password), ("session", "randAlphaNum 20")],
            )),
    );
    let mut seen = vec![release.deploy(&[]).after["Secret/db"].data("password")];
    for _ in 0..2 {
        let outcome = release.deploy(&["--set=renew=true"]);
        assert_eq!(
            outcome.before["Secret/db"].data("session"),
            outcome.after["Secret/db"].data("session")
        );
        assert!(!seen.contains(&outcome.after["Secret/db"].data("password")));
        seen.push(outcome.after["Secret/db"].data("password"));
        release.deploy(&[]).changed_nothing();
    }
    release.kubectl(&["delete", "secret", "db"]).succeeded();
    assert!(!seen.contains(&release.deploy(&[]).after["Secret/db"].data("password")));
}

fn a_certificate_outlives_its_authoritys_unknown_key_until_that_is_needed(helm: Helm) {
    let release = Release::new(helm, "certificates");
    let authority = |outcome: Outcome| outcome.after["Secret/tls"].data("ca.crt");
    let first = authority(release.via(Via::PlainHelm).deploy(&[]));
    release.deploy(&[]).changed_nothing();
    let second = authority(
        release
            .deploy(&["--set=name=a.example.test"])
            .said(&["never deployed"]),
    );
    assert_ne!(second, first);
    crate::holding::certificate(&release);
    // The record has this one's key.
    assert_eq!(
        authority(release.deploy(&["--set=name=b.example.test"])),
        second
    );
    crate::holding::certificate(&release);
}

fn an_adopted_order_stays_until_its_object_changes(helm: Helm) {
    let places = [
        ("names", r#"keys .Values.ports | join ",""#),
        ("ports", r#"values .Values.ports | join ",""#),
    ];
    let release = chart(helm, &secret("ports", &places));
    // Go lists this many keys in sorted order too rarely to matter.
    let ports: serde_json::Map<_, _> = ('a'..='p')
        .zip(1..)
        .map(|(name, port)| (name.into(), json!(port)))
        .collect();
    release.write("chart/values.yaml", &json!({"ports": ports}).to_string());
    release.via(Via::PlainHelm).deploy(&[]);
    release.deploy(&[]).changed_nothing();
    release.deploy(&[]).changed_nothing();
    let after = &release.deploy(&["--set=ports.a=99"]).after["Secret/ports"];
    assert_eq!(after.data("names"), "a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p");
    assert_eq!(
        after.data("ports"),
        "99,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16"
    );
}

fn a_checksum_stays_over_a_version_and_moves_with_a_file(helm: Helm) {
    let checksum = r#"annotations: {any-key: {{ print .Chart.Version (.Files.Get "rules") | sha256sum | quote }} }"#;
    let release = chart(helm, &deployment("web", checksum, "image: web:1"));
    release.write("chart/rules", "one");
    release.deploy(&[]);
    release.bump_chart_version();
    release.deploy(&[]).changed_nothing();
    release.deploy(&[]).changed_nothing();
    release.edit("chart/Chart.yaml", "0.2.0", "0.3.0");
    release.write("chart/rules", "two");
    release.deploy(&[]).caused(&["Deployment/web"], &[]);
}

fn a_claim_keeps_its_name(helm: Helm) {
    let claim = "{{ $name := now | date \"files-20060102150405\" }}\napiVersion: v1\nkind: PersistentVolumeClaim\nmetadata:\n  name: {{ $name }}\n\
                 spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}\n";
    let container =
        "image: web:{{ .Values.tag }}\n        args: [{{ $name }}, {{ now | unixEpoch | quote }}]";
    let release = chart(
        helm,
        &(claim.to_owned() + &deployment("web", "", container)),
    );
    release.via(Via::PlainHelm).deploy(&["--set=tag=1"]);
    // The chart's clock counts seconds.
    sleep(Duration::from_secs(1));
    release.edit(
        "chart/templates/objects.yaml",
        "now | date \"files-20060102150405\"",
        "date \"files-20060102150405\" now",
    );
    let outcome = release.deploy(&["--set=tag=2"]);
    assert_eq!(outcome.changed(), ["Deployment/web"]);
    let [old, new] = [&outcome.before, &outcome.after]
        .map(|objects| objects["Deployment/web"].container()["args"].clone());
    assert_eq!(new[0], old[0]);
    assert_ne!(new[1], old[1]);
}

fn a_generated_release_name_reaches_the_chart(helm: Helm) {
    let release = chart(
        helm,
        &secret(
            "db",
            &[
                ("release", ".Release.Name"),
                ("hash", "bcrypt .Release.Name"),
            ],
        ),
    );
    let after = &release
        .becalm(&["helm", "install", "--generate-name", "./chart"])
        .succeeded()
        .after["Secret/db"];
    assert!(after.data("release").starts_with("chart-"));
    assert!(bcrypt::verify(after.data("release"), &after.data("hash")).unwrap());
    release
        .named(&after.data("release"))
        .deploy(&[])
        .changed_nothing();
}

fn missing_dependencies_are_updated(helm: Helm) {
    let release = chart(helm, "");
    release.write(
        "db/Chart.yaml",
        "apiVersion: v2\nname: db\nversion: 1.0.0\n",
    );
    release.write(
        "db/templates/secret.yaml",
        &secret("db", &[("password", "randAlphaNum 20")]),
    );
    let dependency = "dependencies: [{name: db, version: 1.0.0, repository: \"file://../db\"}]\n";
    release.write(
        "chart/Chart.yaml",
        &(release.read("chart/Chart.yaml") + dependency),
    );
    assert!(
        release
            .deploy(&["--dependency-update"])
            .after
            .get("Secret/db")
            .is_some()
    );
    release.deploy(&["--dependency-update"]).changed_nothing();
}
