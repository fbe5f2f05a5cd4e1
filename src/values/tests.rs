use std::cell::Cell;

use serde_json::{Value, json};

use super::{Difference, Inputs, warnings};
use crate::helm::chart::Chart;
use crate::helm::supplied::Supplied;
use crate::release::Revision;
use crate::yaml::path::Path;

const FILES: [(&str, &str); 6] = [
    (
        "Chart.yaml",
        "name: shop\ndependencies: [{name: redis, alias: cache, condition: useCache, tags: [backend]}]",
    ),
    (
        "values.yaml",
        "replicas: 1\nlogging: info\npassword: letmein\nimage: {tag: '1'}\npodAnnotations: {}\n\
        ingress: {enabled: false, host: a}\nconfig: {level: 1}\nleftover: 1",
    ),
    (
        "templates/web.yaml",
        r#"{{ .Values.replicas }} {{ .Values.logging }} {{ .Values.password }} {{ $.Values.extra.size }}
        {{ with .Values.image }}{{ .tag }} {{ .digest }}{{ end }} {{ toYaml .Values.podAnnotations }}
        {{ if .Values.ingress.enabled }}{{ toYaml .Values.ingress }}{{ end }} {{ toYaml .Values.config }}
        {{/* .Values.replcas */}} {{ index .Values "odd-one" }}"#,
    ),
    ("charts/r.tgz.d/Chart.yaml", "name: redis"),
    ("charts/r.tgz.d/values.yaml", "port: 6379"),
    (
        "charts/r.tgz.d/templates/a.yaml",
        "{{ .Values.port }} {{ .Values.global.registry }}",
    ),
];

#[derive(Default)]
struct Scene {
    values: Value,
    deployed: Option<Revision>,
    reuses_defaults: bool,
    /// The keys that change the render, as JSON pointers.
    working: Vec<&'static str>,
    /// Whether any key changes a checksum.
    echoes: bool,
    renders: Cell<usize>,
}

impl Scene {
    fn of(values: Value) -> Self {
        Self {
            values,
            ..Self::default()
        }
    }

    fn after(mut self, values: Value, defaults: Value) -> Self {
        self.deployed = Some(Revision {
            number: 7,
            values,
            chart: json!({"values": defaults}),
            ..Revision::default()
        });
        self
    }

    fn warnings(&self) -> Vec<String> {
        let inputs = Inputs {
            chart: &Chart {
                files: FILES.map(|(path, text)| (path.into(), text.into())).into(),
            },
            supplied: &Supplied {
                values: Some(self.values.clone()),
                texts: vec![b"shared: &shared 1".to_vec()],
                reuses_defaults: self.reuses_defaults,
                ..Supplied::default()
            },
            deployed: self.deployed.as_ref(),
            objects: &[json!({"kind": "ConfigMap", "data": {"app.ini": "COLOUR=\n red"}})],
        };
        let differences = |other: &Value| {
            self.renders.set(self.renders.get() + 1);
            let takes_new_defaults = self.reuses_defaults && other.get("logging").is_none();
            let mut changed = Vec::new();
            if self.echoes {
                changed.push("Deployment/web");
            }
            if takes_new_defaults
                || self
                    .working
                    .iter()
                    .any(|key| other.pointer(key) != self.values.pointer(key))
            {
                changed.push("ConfigMap/settings");
            }
            let difference = |object: &str| Difference {
                object: object.into(),
                field: Path::default(),
            };
            Ok(Some(changed.into_iter().map(difference).collect()))
        };
        warnings(&inputs, &differences)
            .unwrap()
            .iter()
            .map(ToString::to_string)
            .collect()
    }
}

#[test]
fn values_without_a_mistake_cost_no_render() {
    let scene = Scene::of(json!({
        "replicas": 2, "extra": {"size": 1}, "image": {"digest": "d"}, "podAnnotations": {"replicas": "a"},
        "ingress": {"class": "c"}, "config": {"colour": "red"}, "logging": "debug", "odd-one": 1, "shared": 1,
        "cache": {"port": 1}, "useCache": true, "tags": {"backend": true}, "global": {"registry": "r", "team": "t"},
    }));
    assert_eq!(scene.warnings(), [""; 0]);
    assert_eq!(scene.renders.get(), 0);
}

#[test]
fn a_key_without_effect_is_named_with_the_one_that_was_meant() {
    for (values, wrong, meant) in [
        (json!({"replcas": 3}), "replcas", "replicas"),
        (json!({"replicaCount": 3}), "replicaCount", "replicas"),
        (
            json!({"pod_annotations": {"a": "b"}}),
            "pod_annotations",
            "podAnnotations",
        ),
        (json!({"image": {"tga": 3}}), "image.tga", "image.tag"),
        (json!({"image.tag": 3}), r#"["image.tag"]"#, "image.tag"),
        (json!({"tag": 3}), "tag", "tags"),
        (json!({"host": "b"}), "host", "ingress.host"),
        (
            json!({"image": {"replicas": 3}}),
            "image.replicas",
            "replicas",
        ),
        (
            json!({"ingress": {"enabeld": true}}),
            "ingress.enabeld",
            "ingress.enabled",
        ),
        (json!({"extra": {"sise": 1}}), "extra.sise", "extra.size"),
        (json!({"cache": {"prot": 1}}), "cache.prot", "cache.port"),
        (
            json!({"global": {"registy": "r"}}),
            "global.registy",
            "global.registry",
        ),
    ] {
        let scene = Scene::of(values);
        assert_eq!(
            scene.warnings(),
            [format!("{wrong} has no effect. Did you mean {meant}?")]
        );
        assert_eq!(scene.renders.get(), 2);
    }
    assert_eq!(
        Scene::of(json!({"leftover": 2, "zebra": 1})).warnings(),
        ["leftover has no effect", "zebra has no effect"]
    );
}

#[test]
fn a_suspect_that_works_is_not_named() {
    let scene = Scene {
        working: vec!["/replcas", "/zebra"],
        ..Scene::of(json!({"replcas": 3, "yak": 1, "zebra": 1}))
    };
    assert_eq!(scene.warnings(), ["yak has no effect"]);
}

#[test]
fn a_checksum_of_all_values_does_not_cover_up_a_typo() {
    let scene = Scene {
        echoes: true,
        working: vec!["/config/levels"],
        ..Scene::of(json!({"replcas": 3, "config": {"levels": 2}, "zebra": 1}))
    };
    assert_eq!(
        scene.warnings(),
        [
            "replcas has no effect, except that any key changes Deployment/web. Did you mean replicas?"
        ]
    );
}

#[test]
fn the_renders_are_bounded() {
    let values = (0..100)
        .map(|number| (format!("key{number:02}"), 1))
        .collect();
    let scene = Scene {
        working: vec!["/key00", "/key30", "/key60", "/key90"],
        ..Scene::of(values)
    };
    assert!(
        scene
            .warnings()
            .iter()
            .all(|warning| !warning.contains("key00"))
    );
    assert!(scene.renders.get() <= 13);
}

#[test]
fn a_renamed_key_is_named_and_to_follow_it_drops_nothing() {
    let old = json!({"verbosity": "debug"});
    let with = |values| {
        Scene::of(values)
            .after(old.clone(), json!({"verbosity": "info", "replicas": 1}))
            .warnings()
    };
    assert_eq!(
        with(old.clone()),
        ["verbosity has no effect. Did you mean logging?"]
    );
    assert_eq!(with(json!({"logging": "debug"})), [""; 0]);
}

#[test]
fn a_dropped_value_is_named_and_not_shown() {
    let old = json!({
        "logging": "debug", "password": "hunter22", "replicas": 1.0, "podAnnotations": {"a": "b"}, "image": {"tag": "2"},
    });
    assert_eq!(
        Scene::of(json!({"image": null}))
            .after(old, json!({}))
            .warnings(),
        [
            r#"logging was set in revision 7 and is not now, so it goes back to "info""#,
            r#"password was set in revision 7 and is not now, so it goes back to "(hidden)""#,
            "podAnnotations.a was set in revision 7 and is not now",
        ]
    );
}

#[test]
fn reuse_values_hides_new_defaults_but_none_that_the_user_overrides() {
    let old_defaults = json!({
        "replicas": 5, "logging": "warn", "password": "letmein", "ingress": {"enabled": false, "host": "a"},
        "config": {"level": 1.0}, "leftover": 1,
    });
    let values = json!({"replicas": 2, "loging": "x"});
    let scene = Scene {
        reuses_defaults: true,
        ..Scene::of(values.clone()).after(values, old_defaults)
    };
    let warnings = scene.warnings();
    assert_eq!(warnings[0], "loging has no effect. Did you mean logging?");
    assert_eq!(
        Vec::from_iter(warnings[1].lines().take(3)),
        [
            "--reuse-values hides the chart's new defaults",
            r#"  image.tag stays unset, and is not "1""#,
            r#"  logging stays "warn", and is not "info""#,
        ]
    );
    assert_eq!(warnings[1].lines().count(), 4);
}
