use std::collections::HashMap;

use serde_json::{Value, json};

use super::{Sides, displaced, values, volumes};
use crate::k8s::{Object, config};
use crate::plan::Facts;
use crate::release::{Baseline, History, Release, Revision};
use crate::replay::{EarlierSecret, Making, SecretField, SecretFields, Spot};
use crate::settings::Requests;
use crate::yaml::path::Path;

/// In these tests a secret is a word that starts with `NEW` or `OLD`.
fn field(object: &Value, key: &str, text: &str) -> SecretField {
    let mut spots = Vec::new();
    for (prefix, making) in [("NEW", Making::New), ("OLD", Making::Kept)] {
        for (start, _) in text.match_indices(prefix) {
            spots.push(Spot {
                range: start..start + 4,
                making,
                call: Some("randAlpha 4 (db.yaml:3)".into()),
                ..Spot::default()
            });
        }
    }
    SecretField {
        object: object.id().or_in("eu"),
        path: Path::keys(["stringData", key]),
        key: key.into(),
        text: text.into(),
        spots,
    }
}

fn recorded() -> Vec<EarlierSecret> {
    ["OLD1", "OLD2"]
        .map(|value| EarlierSecret {
            value: value.into(),
            call: "randAlpha 4".into(),
        })
        .into()
}

#[test]
fn a_secret_displaces_what_stood_in_its_place_and_nothing_else() {
    let cases = [
        ("chosen", "NEW1", Some("chosen")),
        ("OLD1", "OLD2", Some("OLD1")),
        (
            "host = a\npassword = chosen\n",
            "host = b\npassword = NEW1\n",
            Some("chosen"),
        ),
        ("db://app:chosen@a/x", "db://app:NEW1@b/x", Some("chosen")),
        (
            r#"{"host":"a","pw":"chosen"}"#,
            r#"{"host":"b","pw":"NEW1"}"#,
            Some("chosen"),
        ),
        ("password = OLD1", "pass: NEW1", Some("OLD1")),
        (
            "[a]\npw = OLD1\n[b]\npw = OLD2",
            "[a]\npw = OLD2\n[b]\npw = OLD1",
            Some("OLD1"),
        ),
        (
            "x = 1\na = OLD1\nb = OLD2",
            "x = 2\na = OLD2\nb = OLD1\ny = 3",
            Some("OLD1"),
        ),
        (
            "[a]\npw = same\n[b]\npw = same\n",
            "[a]\npw = NEW1\n[b]\npw = same\n",
            Some("same"),
        ),
        ("ann:OLD1\n", "ann:OLD1\nben:NEW1\n", None),
        ("ann:OLD1\nben:OLD2\n", "ben:OLD2\n", None),
        ("OLD1,OLD2", "NEW1,OLD1,OLD2", None),
        (
            "[a]\npw = OLD1\n[b]\npw = OLD2",
            "[b]\npw = OLD2\n[a]\npw = OLD1",
            None,
        ),
        (
            "[a]\nhost = x\npw = chosen\n",
            "[a]\nhost = y\npw = chosen\n[b]\npw = NEW1\n",
            None,
        ),
        ("admin_pw = one\n", "admin_pw = two\npw = NEW1\n", None),
        ("pw = \"\"\n", "pw = NEW1\n", None),
        ("redis://cache:6379", "redis://:NEW1@cache:6379", None),
        ("zone1OLD1", "zone2OLD1", None),
    ];
    let earlier = recorded();
    for (old, new, expected) in cases {
        let field = field(&Value::Null, "file", new);
        let found = field
            .spots
            .iter()
            .find_map(|spot| displaced::by(spot, &field, old, &earlier));
        assert_eq!(found, expected, "{old:?} -> {new:?}");
    }
}

fn secret(name: &str, key: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {key: value}})
}

/// `pod` and `container` are YAML fields.
fn workload(id: &str, pod: &str, container: &str) -> Value {
    let (kind, name) = id.split_once('/').unwrap();
    let text = format!(
        "{{apiVersion: apps/v1, kind: {kind}, metadata: {{name: {name}}}, spec: {{selector: {{matchLabels: {{app: db}}}},
        template: {{spec: {{containers: [{{name: main, image: 'db:1', {container}}}], {pod}}}}}}}}}"
    );
    serde_yaml::from_str(&text).unwrap()
}

fn reader(id: &str, secret: &str, key: &str) -> Value {
    workload(
        id,
        "",
        &format!(
            "env: [{{name: PW, valueFrom: {{secretKeyRef: {{name: {secret}, key: {key}}}}}}}]"
        ),
    )
}

const AT_DATA: &str = "volumeMounts: [{name: data, mountPath: /data}]";

fn database(name: &str) -> Value {
    let mut set = workload(
        &format!("StatefulSet/{name}"),
        "",
        &format!("{AT_DATA}, envFrom: [{{secretRef: {{name: db}}}}]"),
    );
    set["spec"]["volumeClaimTemplates"] = json!([{"metadata": {"name": "data"}}]);
    set
}

fn mounting(source: &str) -> Value {
    workload(
        "Deployment/web",
        &format!("volumes: [{{name: data, {source}}}]"),
        AT_DATA,
    )
}

fn claim(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name, "namespace": "eu"}})
}

#[derive(Default)]
struct Deploy {
    deployed: Vec<Value>,
    /// Where the cluster differs from that, or has more.
    live: Vec<Value>,
    wanted: Vec<Value>,
    abandon: Vec<&'static str>,
}

impl Deploy {
    fn of(deployed: &[Value], wanted: &[Value]) -> Self {
        Self {
            deployed: deployed.into(),
            wanted: wanted.into(),
            ..Self::default()
        }
    }

    fn with_live(self, live: &[Value]) -> Self {
        Self {
            live: live.into(),
            ..self
        }
    }

    fn abandoning(self, name: &'static str) -> Self {
        Self {
            abandon: vec![name],
            ..self
        }
    }

    /// The refusals, or nothing.
    fn verdict(&self) -> String {
        let release = Release {
            name: "shop".into(),
            namespace: "eu".into(),
        };
        let live = self
            .deployed
            .iter()
            .chain(&self.live)
            .map(|it| (release.id(it), it.clone()))
            .collect();
        let history = History(vec![Revision {
            objects: self.deployed.clone(),
            ..Revision::default()
        }]);
        let baseline = Baseline::of_release(release, history, live);
        let mut secrets = SecretFields {
            earlier: recorded(),
            ..SecretFields::default()
        };
        for object in &self.wanted {
            for (key, text) in config::content(object) {
                secrets
                    .fields
                    .push(field(object, key, &String::from_utf8_lossy(&text)));
            }
        }
        let claims = self
            .live
            .iter()
            .filter(|it| it.kind() == "PersistentVolumeClaim")
            .cloned()
            .collect();
        let facts = Facts {
            claims: HashMap::from([("eu".into(), Ok(claims))]),
            ..Facts::default()
        };
        let requests = Requests {
            abandon: self.abandon.iter().map(ToString::to_string).collect(),
            ..Requests::default()
        };
        let sides = Sides::new(&baseline, &self.wanted);
        let refusals = [
            values::refusal(&sides, &secrets, &facts, &requests),
            volumes::refusal(&sides, &facts.claims, &requests),
        ];
        refusals.iter().flatten().map(ToString::to_string).collect()
    }
}

#[test]
fn a_new_password_in_an_old_field_needs_consent() {
    let deploy = || {
        Deploy::of(
            &[secret("db", "pw", "chosen"), database("db")],
            &[secret("db", "pw", "NEW1"), database("db")],
        )
    };
    assert_eq!(
        deploy().verdict(),
        "Secret/db would get a new pw, and StatefulSet/db has a volume that may know the old one
  the chart now calls randAlpha 4 (db.yaml:3); the deployed one may have come from a value that is no longer set
  Nothing was changed.
  help: `--keep-value Secret/db:pw` keeps the deployed one. `--abandon Secret/db:pw` takes the new one"
    );
    assert_eq!(deploy().abandoning("Secret/db:pw").verdict(), "");
    assert_eq!(deploy().abandoning("Secret/db").verdict(), "");
    assert_ne!(deploy().abandoning("Secret/db:other").verdict(), "");
}

#[test]
fn text_that_is_joined_to_a_whole_password_makes_it_another() {
    let deploy = |old, new| Deploy::of(&[secret("db", "pw", old)], &[secret("db", "pw", new)]);
    for (old, new) in [
        ("OLD1", "OLD1Aa1!"),
        ("OLD1", "x-OLD1"),
        ("OLD1", "OLD1NEW1"),
        ("OLD1Aa1!", "OLD1"),
    ] {
        let verdict = deploy(old, new).verdict();
        assert!(
            verdict.starts_with("Secret/db would get a new pw"),
            "{old} -> {new}"
        );
        assert!(!verdict.contains("--keep-value"), "{verdict}");
        assert_eq!(deploy(old, new).abandoning("Secret/db:pw").verdict(), "");
    }
    for (old, new) in [
        ("db://app:OLD1@a/x", "db://app:OLD1@b/x"),
        ("OLD1", "OLD1\n"),
        ("OLD1", "NEW1, OLD1"),
        ("OLD1", "OLD1\nNEW1\n"),
        ("OLD1,OLD2", "OLD2"),
    ] {
        assert_eq!(deploy(old, new).verdict(), "", "{old} -> {new}");
    }
}

#[test]
fn every_loss_is_listed_at_once() {
    let old = [secret("a", "pw", "OLD1"), secret("b", "pw", "OLD2")];
    let verdict = Deploy::of(
        &old,
        &[secret("a", "pw", "NEW1"), secret("b", "pw", "NEW2")],
    )
    .verdict();
    assert!(
        verdict.contains("`--abandon Secret/a:pw,Secret/b:pw`"),
        "{verdict}"
    );
}

#[test]
fn the_cluster_says_what_is_in_force() {
    let kept = [secret("db", "pw", "OLD1")];
    assert_eq!(Deploy::of(&kept, &kept).verdict(), "");
    let edited = Deploy::of(&kept, &kept).with_live(&[secret("db", "pw", "by hand")]);
    assert!(edited.verdict().contains("not the one that was deployed"));
}

#[test]
fn a_variable_keeps_its_password_under_any_name() {
    let old = [
        secret("db", "pw", "OLD1"),
        reader("Deployment/web", "db", "pw"),
    ];
    let renamed = |value, workload| {
        [
            secret("auth", "key", value),
            reader(workload, "auth", "key"),
        ]
    };
    for workload in ["Deployment/web", "Deployment/shop-web", "StatefulSet/web"] {
        assert_eq!(Deploy::of(&old, &renamed("OLD1", workload)).verdict(), "");
        assert!(
            Deploy::of(&old, &renamed("NEW1", workload))
                .verdict()
                .starts_with("Secret/auth would get a new key")
        );
    }
    let own = Deploy::of(
        &[reader("Deployment/web", "mine", "pw")],
        &renamed("NEW1", "Deployment/web"),
    );
    assert!(
        own.with_live(&[secret("mine", "pw", "chosen")])
            .verdict()
            .starts_with("Secret/auth")
    );
}

#[test]
fn one_part_may_go_while_another_comes() {
    let mut queue = reader("Deployment/queue", "queue", "pw");
    queue["spec"]["template"]["spec"]["containers"][0]["image"] = "queue:1".into();
    let old = [
        secret("cache", "pw", "OLD1"),
        reader("Deployment/cache", "cache", "pw"),
    ];
    assert_eq!(
        Deploy::of(&old, &[secret("queue", "pw", "NEW1"), queue]).verdict(),
        ""
    );
}

#[test]
fn a_new_password_over_the_claim_of_an_earlier_install_is_refused() {
    let install = || Deploy::of(&[], &[secret("db", "pw", "NEW1"), database("db")]);
    let mut left = claim("data-db-0");
    assert_eq!(
        install().with_live(&[left.clone()]).verdict(),
        "",
        "the user made that one"
    );
    left.set_label("app", "db");
    assert!(
        install()
            .with_live(&[left.clone()])
            .verdict()
            .contains("data-db-0 is left from an earlier install")
    );
    left["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z".into();
    assert_eq!(install().with_live(&[left]).verdict(), "");
}

#[test]
fn a_mount_does_not_get_an_empty_volume_unasked() {
    let files = mounting("persistentVolumeClaim: {claimName: files}");
    let other = mounting("persistentVolumeClaim: {claimName: other}");
    let change = |wanted: &[Value]| {
        Deploy::of(&[claim("files"), files.clone()], wanted).with_live(&[claim("files")])
    };
    let mut restored = claim("other");
    restored["spec"]["dataSource"] = json!({"kind": "VolumeSnapshot", "name": "nightly"});

    for wanted in [
        vec![mounting("emptyDir: {}")],
        vec![claim("other"), other.clone()],
        vec![database("web")],
    ] {
        assert!(
            change(&wanted)
                .verdict()
                .starts_with("the data in PersistentVolumeClaim/files would be left behind")
        );
        assert_eq!(
            change(&wanted)
                .abandoning("PersistentVolumeClaim/files")
                .verdict(),
            ""
        );
    }
    for wanted in [
        vec![files.clone()],
        vec![other.clone()],
        vec![restored, other.clone()],
        vec![mounting("nfs: {path: /}")],
        vec![],
    ] {
        assert_eq!(change(&wanted).verdict(), "");
    }
}

#[test]
fn a_mount_may_go_with_nothing_in_its_place() {
    let files = "{name: files, persistentVolumeClaim: {claimName: files}}";
    let web = |volumes: &str, mounts: &str| {
        [workload(
            "Deployment/web",
            &format!("volumes: [{volumes}]"),
            &format!("volumeMounts: [{mounts}]"),
        )]
    };
    let verdict = |volumes: &str, mounts| {
        let deployed = web(files, "{name: files, mountPath: /data}");
        Deploy::of(&deployed, &web(volumes, mounts))
            .with_live(&[claim("files")])
            .verdict()
    };
    assert_eq!(verdict("", ""), "");
    assert_eq!(verdict(files, ""), "");
    let both = format!("{files}, {{name: scratch, emptyDir: {{}}}}");
    assert!(
        verdict(&both, "{name: scratch, mountPath: /data}").contains("files would be left behind")
    );
    assert_eq!(
        verdict(
            &both,
            "{name: scratch, mountPath: /data}, {name: files, mountPath: /data/db}"
        ),
        ""
    );
}

#[test]
fn a_renamed_stateful_set_leaves_each_of_its_claims_behind() {
    let rename = || Deploy::of(&[database("db")], &[database("shop-db")]);
    let verdict = rename()
        .with_live(&[claim("data-db-0"), claim("data-db-1"), claim("data-db-x-0")])
        .verdict();
    assert!(
        verdict.contains(
            "`--abandon PersistentVolumeClaim/data-db-0,PersistentVolumeClaim/data-db-1`"
        ),
        "{verdict}"
    );
    assert_eq!(rename().verdict(), "");
    assert_eq!(
        rename()
            .with_live(&[claim("data-db-0"), claim("data-shop-db-0")])
            .verdict(),
        ""
    );
}

#[test]
fn another_folder_of_the_same_claim_counts_as_empty() {
    let folder = |name: &str| {
        let mut workload = mounting("persistentVolumeClaim: {claimName: files}");
        workload["spec"]["template"]["spec"]["containers"][0]["volumeMounts"][0]["subPath"] =
            name.into();
        [workload]
    };
    let verdict = |new| {
        Deploy::of(&folder("a"), &folder(new))
            .with_live(&[claim("files")])
            .verdict()
    };
    assert_eq!(verdict("a"), "");
    assert!(
        verdict("b").contains("would be left behind")
            && verdict("").contains("would be left behind")
    );
}

#[test]
fn a_renamed_stateful_set_is_known_under_another_image() {
    let mut renamed = database("shop-db");
    renamed["spec"]["template"]["spec"]["containers"][0]["image"] = "other:1".into();
    let verdict = Deploy::of(&[database("db")], &[renamed])
        .with_live(&[claim("data-db-0")])
        .verdict();
    assert!(verdict.contains("data-db-0 would be left behind"));
}
