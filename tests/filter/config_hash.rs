use serde_json::Value;

use crate::support::*;

const KEYS: [&str; 3] = ["a", "b", "tls.crt"];

/// The keys of the ConfigMap and Secret `settings` whose change restarts the workload.
fn keys_read(workload: &Value, adjust: impl Fn(Value) -> Value) -> String {
    let hash = |changed: &str| {
        let data = KEYS
            .map(|key| format!("{key}: {}", if key == changed { "new" } else { "old" }))
            .join(", ");
        let config = [config_map("settings", &data), secret("settings", &data)].map(&adjust);
        filter(&[std::slice::from_ref(workload), &config].concat())[0]
            .config_hash()
            .map(String::from)
    };
    let unchanged = hash("");
    KEYS.into_iter()
        .filter(|key| hash(key) != unchanged)
        .collect::<Vec<_>>()
        .join(" ")
}

fn mounting(source: &str, mount: &str) -> Value {
    let web = deployment("web").with(POD, &format!("volumes: [{{name: files, {source}}}]"));
    web.with(
        CONTAINER,
        &format!("volumeMounts: [{{name: files, mountPath: /etc/shop, {mount}}}]"),
    )
}

#[test]
fn just_the_keys_that_a_pod_reads_count() {
    let web = deployment("web");
    let items = "items: [{key: a, path: one/a}, {key: b, path: one-b}, {key: tls.crt, path: c}]";
    let cases = [
        (reading(&web), "a b tls.crt"),
        (
            web.with(
                POD,
                "initContainers: [{envFrom: [{secretRef: {name: settings}}]}]",
            ),
            "a b tls.crt",
        ),
        (
            web.with(
                CONTAINER,
                "env: [{name: A, valueFrom: {configMapKeyRef: {name: settings, key: a}}}]",
            ),
            "a",
        ),
        (
            web.with(
                CONTAINER,
                "env: [{name: B, valueFrom: {secretKeyRef: {name: settings, key: b}}}]",
            ),
            "b",
        ),
        (mounting("configMap: {name: settings}", ""), "a b"),
        (
            mounting("secret: {secretName: settings}", "subPath: tls.crt"),
            "tls.crt",
        ),
        (
            mounting(&format!("secret: {{secretName: settings, {items}}}"), ""),
            "a b",
        ),
        (
            mounting(
                &format!("secret: {{secretName: settings, {items}}}"),
                "subPath: one",
            ),
            "a",
        ),
        (
            mounting(
                "projected: {sources: [{secret: {name: settings, items: [{key: b, path: b}]}}]}",
                "",
            ),
            "b",
        ),
        (
            mounting("projected: {sources: [{configMap: {name: settings}}]}", ""),
            "a b",
        ),
        (web.with(POD, "imagePullSecrets: [{name: settings}]"), ""),
    ];
    for (workload, keys) in cases {
        assert_eq!(keys_read(&workload, |config| config), keys, "{workload}");
    }
}

#[test]
fn mounted_certificates_count_with_a_stamp_or_on_request() {
    let web = mounting("secret: {secretName: settings}", "");
    for opted_in in [
        web.with(POD_ANNOTATIONS, "rollme: x"),
        web.with(ANNOTATIONS, "becalm/restart: on-change"),
    ] {
        assert_eq!(keys_read(&opted_in, |config| config), "a b tls.crt");
    }
    let pem = r#"ca: "\n-----BEGIN CERTIFICATE-----", key: -----BEGIN RSA PRIVATE KEY-----"#;
    assert_eq!(filter(&[web.clone(), secret("settings", pem)])[0], web);
    assert!(
        filter(&[web, secret("settings", "license.key: x")])[0]
            .config_hash()
            .is_some()
    );
}

#[test]
fn a_private_key_counts_unless_it_is_named_after_a_certificate() {
    let counts = |certificate: &str, key: &str| {
        let data = format!(
            "{certificate}: -----BEGIN CERTIFICATE-----, {key}: -----BEGIN PRIVATE KEY-----"
        );
        filter(&[
            mounting("secret: {secretName: settings}", ""),
            secret("settings", &data),
        ])[0]
            .config_hash()
            .is_some()
    };
    for (certificate, key) in [
        ("server.pem", "server-key.pem"),
        ("fullchain.pem", "privkey.pem"),
        ("tlsCert", "tlsKey"),
    ] {
        assert!(!counts(certificate, key), "{key}");
    }
    assert!(counts("db-ca.crt", "jwt-signing-key") && counts("tls.crt", "signing.pem"));
}

#[test]
fn config_in_a_hook_counts_only_for_a_stamped_workload() {
    let web = reading(&deployment("web"));
    assert_eq!(keys_read(&web, |config| hook(&config)), "");
    assert_eq!(
        keys_read(&web.with(POD_ANNOTATIONS, "rollme: x"), |config| hook(
            &config
        )),
        "a b tls.crt"
    );
}

#[test]
fn either_side_can_opt_out() {
    let (web, never) = (reading(&deployment("web")), "becalm/restart: never");
    assert_eq!(
        keys_read(&web.with(ANNOTATIONS, never), |config| config),
        ""
    );
    assert_eq!(
        keys_read(&web, |config| config.with(ANNOTATIONS, never)),
        ""
    );
}

#[test]
fn a_side_that_states_no_namespace_matches_any() {
    let within =
        |object: Value, namespace| object.with("/metadata", &format!("namespace: {namespace}"));
    for (reader, config, matches) in [
        ("a", "a", true),
        ("a", "null", true),
        ("null", "a", true),
        ("a", "b", false),
    ] {
        let output = filter(&[
            within(reading(&deployment("web")), reader),
            within(config_map("settings", "a: b"), config),
        ]);
        assert_eq!(
            output[0].config_hash().is_some(),
            matches,
            "{reader} reads {config}"
        );
    }
    let beside = |data| {
        let [own, other] = [("a: b", "a"), (data, "null")]
            .map(|(data, ns)| within(config_map("settings", data), ns));
        filter(&[within(reading(&deployment("web")), "a"), other, own]).remove(0)
    };
    assert_eq!(beside("a: c"), beside("a: d"));
}

#[test]
fn a_workload_that_reads_nothing_in_the_stream_is_not_touched() {
    let input = stream(&[
        deployment("web"),
        reading(&deployment("worker")),
        secret("settings", "a: b"),
    ]);
    assert_eq!(Filter::default().text(&input).stdout, input);
}

#[test]
fn only_the_bytes_that_a_pod_sees_count() {
    let hash =
        |secret: Value| filter(&[mounting("secret: {secretName: settings}", ""), secret]).remove(0);
    let plain = secret("settings", "a: one");
    assert_eq!(
        hash(plain.clone()),
        hash(object("v1", "Secret", "settings").with("/data", "a: b25l"))
    );
    assert_eq!(
        hash(plain.clone()),
        hash(
            plain
                .with("/data", "a: dHdv")
                .with("/metadata/labels", "chart: shop-2")
        )
    );
    assert_ne!(hash(plain), hash(secret("settings", "ao: ne")));
}

#[test]
fn a_key_changes_every_hash() {
    let input = [
        reading(&deployment("web")).with(POD_LABELS, "date: x"),
        job("migrate"),
        config_map("settings", "a: b"),
    ];
    let marks = |key| {
        let output = Filter::default()
            .variable("BECALM_HASH_KEY", key)
            .objects(&input);
        let generation = &output[1].at(ANNOTATIONS)["becalm/generation"];
        [
            output[0].at(POD_ANNOTATIONS),
            output[0].at(POD_LABELS),
            &output[1].name().into(),
            generation,
        ]
        .map(Value::clone)
    };
    for other in ["", "two"] {
        assert!(
            marks("one")
                .iter()
                .zip(marks(other))
                .all(|(one, other)| *one != other)
        );
    }
}
