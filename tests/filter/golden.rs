//! Hashes are stored in users' clusters. If one of these changes, every user's pods restart and Jobs run again.

use serde_json::Value;

use crate::support::*;

fn hashes(filter: &Filter) -> [String; 5] {
    let web = reading(&deployment("web")).with(POD_ANNOTATIONS, "rollme: x");
    let migrate = job("migrate").with(
        CONTAINER,
        "env: [{name: A, valueFrom: {secretKeyRef: {name: login, key: a}}}]",
    );
    let seed = job("seed").with(
        CONTAINER,
        "args: [job/migrate], stdin: true, resources: {limits: {cpu: 0.5}}",
    );
    let settings = config_map("settings", "a: b, c: é").with("", "immutable: true");
    let output = filter.objects(&[web, migrate, seed, settings, secret("login", "a: b")]);
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let stamp = text(&output[0].at(POD_ANNOTATIONS)["rollme"]);
    let [migrate, seed, settings] = [1, 2, 3].map(|index| output[index].name().to_owned());
    [
        stamp,
        output[0].config_hash().unwrap().into(),
        migrate,
        seed,
        settings,
    ]
}

#[test]
fn plain_hashes() {
    assert_eq!(
        hashes(&Filter::default()),
        [
            "7d71c009145f33cc",
            "38ea12f9f23674bc",
            "migrate-ff672130cd",
            "seed-14263af78c",
            "settings-2fab599469"
        ]
    );
}

#[test]
fn keyed_hashes() {
    assert_eq!(
        hashes(&Filter::default().variable("BECALM_HASH_KEY", "key")),
        [
            "b4657482abdcf242",
            "188439204882563c",
            "migrate-044c721495",
            "seed-6d398e9ad3",
            "settings-e6352bc47b"
        ]
    );
}
