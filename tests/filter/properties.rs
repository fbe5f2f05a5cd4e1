//! Seeded random releases in random spellings. Every run here also checks that a second pass changes nothing.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::*;

const SEEDS: u64 = 60;
/// Few names, so that objects of different kinds often share one.
const NAMES: [&str; 3] = ["one", "two", "three"];

/// `@` is any of the names.
const ON_WORKLOADS: [(&str, &str); 12] = [
    (POD_ANNOTATIONS, "rollme: stamp"),
    (POD_LABELS, "timestamp: stamp, helm.sh/chart: shop-1"),
    (ANNOTATIONS, "deployed-at: stamp"),
    (ANNOTATIONS, "becalm/versioned: 'true'"),
    (ANNOTATIONS, "becalm/restart: never"),
    ("/metadata", "namespace: shop"),
    (
        CONTAINER,
        "envFrom: [{configMapRef: {name: @}}, {secretRef: {name: @}}]",
    ),
    (
        CONTAINER,
        r#"args: [sh, -c, "set -e\nkubectl wait job/@\n"], tty: true"#,
    ),
    (
        CONTAINER,
        "env: [{name: JOBS, value: '@,shop:@'}, {name: A, value: 'true'}]",
    ),
    (CONTAINER, "command: [--job, @]"),
    (
        POD,
        "volumes: [{name: files, configMap: {name: @, defaultMode: 420}}]",
    ),
    ("/spec", "parallelism: 2"),
];
const ON_CONFIG: [(&str, &str); 6] = [
    ("", "immutable: true"),
    ("/metadata", "namespace: shop"),
    (ANNOTATIONS, "date: stamp"),
    (ANNOTATIONS, "becalm/versioned: 'true'"),
    (ANNOTATIONS, "helm.sh/hook: pre-install"),
    ("/data", r#"wait.sh: "kubectl get job @\n""#),
];

fn release(random: &mut Rng) -> Vec<Value> {
    let mut objects = Vec::new();
    for name in NAMES {
        let service = object("v1", "Service", name)
            .with("/spec", "selector: {app: shop}, ports: [{port: 80}]");
        let bases = [
            (deployment(name), &ON_WORKLOADS[..]),
            (job(name), &ON_WORKLOADS),
            (config_map(name, "a: '0644', b: é"), &ON_CONFIG),
            (secret(name, "a: b"), &ON_CONFIG[..5]),
            (service, &[]),
        ];
        for (mut object, features) in bases {
            for (place, fields) in features {
                if random.u8(..3) == 0 {
                    object = object.with(
                        place,
                        &fields.replace('@', NAMES[random.usize(..NAMES.len())]),
                    );
                }
            }
            objects.extend((random.u8(..4) > 0).then_some(object));
        }
    }
    objects
}

/// What follows `key:` or `-`, in one of the ways in which YAML can say the value.
fn spell(value: &Value, indent: usize, random: &mut Rng) -> String {
    let newline = format!("\n{:indent$}", "");
    let deeper = indent + random.usize(1..5);
    match value {
        _ if random.u8(..8) == 0 => format!(" {value}"),
        Value::Object(map) => {
            let mut entries: Vec<_> = map.iter().collect();
            random.shuffle(&mut entries);
            let entry = |(key, value)| {
                let overridden = if random.u8(..12) == 0 {
                    format!("{newline}{key}: overridden")
                } else {
                    String::new()
                };
                format!(
                    "{overridden}{newline}{key}:{}",
                    spell(value, deeper, random)
                )
            };
            entries.into_iter().map(entry).collect()
        }
        Value::Array(items) => items
            .iter()
            .map(|item| format!("{newline}-{}", spell(item, deeper, random)))
            .collect(),
        Value::String(text) if text.ends_with('\n') => text
            .lines()
            .fold(" |".into(), |block, line| format!("{block}{newline}{line}")),
        Value::String(text) => match random.u8(..5) {
            0 => format!(" '{text}' # note"),
            1 => format!(" >-{newline}{text}"),
            2 => format!(" &anchor{} !!str {text}", random.u16(..)),
            _ if ["true", "0644"].contains(&text.as_str()) => format!(" {value}"),
            _ => format!(" {text}"),
        },
        Value::Bool(true) => format!(" {}", ["true", "yes", "On"][random.usize(..3)]),
        _ => value
            .as_u64()
            .filter(|_| random.bool())
            .map_or(format!(" {value}"), |number| format!(" 0x{number:x}")),
    }
}

fn documents(objects: &[Value], random: &mut Rng) -> Vec<String> {
    let line_end = if random.u8(..4) == 0 { "\r\n" } else { "\n" };
    let document = |object| {
        format!("---\n# Source: shop\n{}\n", spell(object, 0, random)).replace('\n', line_end)
    };
    objects.iter().map(document).collect()
}

/// Every hash and versioned name in the output, sorted.
fn hashes(output: &str) -> Vec<&str> {
    let is_hash = |word: &&str| {
        matches!(word.len(), 10 | 16) && word.bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    let mut hashes: Vec<&str> = output
        .split(|next: char| !next.is_ascii_alphanumeric())
        .filter(is_hash)
        .collect();
    hashes.sort_unstable();
    hashes
}

#[test]
fn every_spelling_and_order_gives_the_same_hashes() {
    for seed in 0..SEEDS {
        let random = &mut Rng::with_seed(seed);
        let mut objects = release(random);
        let plain = Filter::default().run(&objects).stdout;
        assert!(!hashes(&plain).is_empty());
        random.shuffle(&mut objects);
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
        for spelled in [
            documents(&objects, random).concat(),
            documents(&[list], random).concat(),
        ] {
            assert_eq!(
                hashes(&Filter::default().text(&spelled).stdout),
                hashes(&plain),
                "seed {seed}:\n{spelled}"
            );
        }
    }
}

#[test]
fn stamps_make_no_difference() {
    for seed in 0..SEEDS {
        let input = stream(&release(&mut Rng::with_seed(seed)));
        let [first, second] =
            [input.replace(": stamp", ": other"), input].map(|text| Filter::default().text(&text));
        for (first, second) in first.objects().iter().zip(second.objects()) {
            assert!(
                *first == second || first.at(ANNOTATIONS)["helm.sh/hook"].is_string(),
                "seed {seed}: {first}"
            );
        }
    }
}

#[test]
fn bytes_that_no_rule_edits_stay() {
    for seed in 0..SEEDS {
        let random = &mut Rng::with_seed(seed);
        let objects = release(random);
        let input = documents(&objects, random);
        let output = Filter::default().text(&input.concat()).stdout;
        let plain = Filter::default().objects(&objects);
        for (index, written) in output.split("---").skip(1).enumerate() {
            let original = &input[index]["---".len()..];
            assert_eq!(
                original == written,
                objects[index] == plain[index],
                "seed {seed}:\n{original}"
            );
            for kept in ["# Source", "# note", "overridden", "0x1a4"] {
                assert_eq!(
                    written.matches(kept).count(),
                    original.matches(kept).count(),
                    "seed {seed}:\n{written}"
                );
            }
            assert!(
                !original.contains('\r')
                    || written.matches('\n').count() == written.matches("\r\n").count()
            );
        }
    }
}
