//! Charts are closures here, so that each property can be tried on hundreds of seeded renders.

use fastrand::Rng;
use jiff::Timestamp;
use jiff::tz::Offset;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::*;
use crate::k8s::config;
use crate::settings::Settings;

const NOW: i64 = 1_800_000_000;
const LAST_YEAR: i64 = NOW - 400 * 86_400 - 4_321;
const DISTANT: i32 = -(11 * 60 + 53) * 60;
const SOURCE: &str = "sealed: {{ encryptAES \"key\" .Values.setting }}";
const ROUNDS: u64 = 100;

/// What a template can draw on.
struct Render {
    random: Rng,
    now: i64,
    offset: i32,
    revision: u64,
    /// The one value that the user sets.
    setting: &'static str,
}

impl Render {
    fn pick(&mut self, alphabet: &str, count: usize) -> String {
        (0..count)
            .map(|_| char::from(alphabet.as_bytes()[self.random.usize(..alphabet.len())]))
            .collect()
    }

    fn word(&mut self, count: usize) -> String {
        (0..count).map(|_| self.random.alphanumeric()).collect()
    }

    fn hex(&mut self, count: usize) -> String {
        self.pick("0123456789abcdef", count)
    }

    fn time(&self, seconds: i64, layout: &str) -> String {
        let zone = Offset::from_seconds(self.offset).unwrap().to_time_zone();
        Timestamp::from_second(seconds)
            .unwrap()
            .to_zoned_datetime(zone)
            .strftime(layout)
            .to_string()
    }
}

type Chart<'a> = &'a dyn Fn(&mut Render) -> Vec<Value>;

/// Installs with the setting `old`, then upgrades with `new`, adding extra renders as the helper does.
fn upgrade(
    chart: Chart,
    seed: u64,
    [old, new]: [&'static str; 2],
    rotate: &[String],
) -> (Vec<Value>, Held) {
    let mut seeds = Rng::with_seed(seed);
    let mut render = |now, offset, revision, setting| {
        chart(&mut Render {
            random: seeds.fork(),
            now,
            offset,
            revision,
            setting,
        })
    };
    let deployed = render(LAST_YEAR, 0, 1, old);
    let objects = render(NOW, 0, 12, new);
    let clock = Clock {
        during: NOW..=NOW,
        offset: 0,
    };
    let mut experiment = Experiment {
        stream: String::new(),
        objects: objects.clone(),
        templates: vec!["shop/templates/all.yaml".into(); objects.len()],
        sources: vec![("templates/all.yaml".into(), SOURCE.into())],
        probes: Vec::new(),
        clock,
        supplied: json!([new]),
    };
    let settings = Settings::default();
    let past = Past {
        objects: deployed.clone(),
        namespace: "shop",
        settings: &settings,
        rotate,
        is_first_revision: true,
        is_other_chart_version: false,
        changed_values: &|| Some(Vec::from_iter((old != new).then(|| "setting".to_owned()))),
    };
    loop {
        let offset = if experiment.probes.is_empty() {
            DISTANT
        } else {
            0
        };
        experiment.probes.push(Probe {
            objects: render(NOW, offset, 12 + REVISION_SHIFT, new),
            hidden_hooks: Vec::new(),
            offset,
        });
        let held = hold(&experiment, &past);
        if held.probes_wanted <= experiment.probes.len() {
            return (deployed, held);
        }
    }
}

fn secret(name: &str, text: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": {"file": config::encode(text)}})
}

fn content(secret: &Value) -> String {
    config::decode_text(secret["data"]["file"].as_str().unwrap()).unwrap()
}

fn workload(annotations: Value, container: Value) -> Value {
    let template =
        json!({"metadata": {"annotations": annotations}, "spec": {"containers": [container]}});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": {"template": template}})
}

type Generator = fn(&mut Render) -> String;

const GENERATORS: [(&str, Generator); 17] = [
    ("alphanumeric", |render| render.word(16)),
    ("short", |render| render.word(5)),
    ("hexadecimal", |render| render.hex(32)),
    ("digits", |render| render.pick("0123456789", 12)),
    ("uuid", |render| {
        format!(
            "{}-{}-4{}-{}{}-{}",
            render.hex(8),
            render.hex(4),
            render.hex(3),
            render.pick("89ab", 1),
            render.hex(3),
            render.hex(12)
        )
    }),
    ("symbols", |render| {
        (0..24)
            .map(|_| char::from(render.random.u8(b' '..=b'~')))
            .collect()
    }),
    ("base64 of bytes", |render| {
        render.pick(
            "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/",
            43,
        ) + "="
    }),
    ("base64 of a word", |render| {
        config::encode(&render.word(20))
    }),
    ("glued to a prefix", |render| {
        format!("service{}", render.word(10))
    }),
    ("a port", |render| {
        render.random.u32(900..40_000).to_string()
    }),
    ("revision", |render| format!("r{}", render.revision)),
    ("epoch", |render| render.now.to_string()),
    ("date", |render| render.time(render.now, "%Y-%m-%d")),
    ("compact time", |render| {
        render.time(render.now, "%Y%m%d%H%M%S")
    }),
    ("Go's time", |render| {
        format!(
            "{}.{} {} UTC m=+0.0{}",
            render.time(render.now, "%F %T"),
            render.random.u32(1..999_999_999),
            render.time(render.now, "%z"),
            render.random.u32(..99_999_999)
        )
    }),
    ("RFC 3339", |render| {
        render.time(render.now, "%FT%T%:z").replace("+00:00", "Z")
    }),
    ("words", |render| render.time(render.now, "%a, %-d %B %Y")),
];

const SURROUNDINGS: [fn(&str, &str) -> String; 5] = [
    |value, setting| format!("[server]\nlevel = {setting}\ntoken = {value}\nport = 80\n"),
    |value, setting| format!("{{\"level\":\"{setting}\",\"token\":\"{value}\"}}"),
    |value, setting| format!("postgres://shop:{value}@{setting}:5432/shop"),
    |value, setting| format!("postgres://{setting}:{value}@db:5432/shop"),
    |value, setting| {
        format!(
            "auth: {}",
            config::encode(&format!("user={setting}\npassword={value}\n"))
        )
    },
];

#[test]
fn every_kind_of_value_is_held_and_no_setting_beside_it_is_swallowed() {
    let mut faults = std::collections::BTreeMap::new();
    for (name, generate) in GENERATORS {
        for (place, surround) in SURROUNDINGS.iter().enumerate() {
            for (seed, new) in (0..ROUNDS / 5).flat_map(|seed| [(seed, "alpha"), (seed, "omega")]) {
                let chart = |render: &mut Render| {
                    vec![secret("app", &surround(&generate(render), render.setting))]
                };
                let (_, held) = upgrade(&chart, seed, ["alpha", new], &[]);
                let mut first = Render {
                    random: Rng::with_seed(seed).fork(),
                    now: LAST_YEAR,
                    offset: 0,
                    revision: 1,
                    setting: new,
                };
                let (got, wanted) = (content(&held.objects[0]), content(&chart(&mut first)[0]));
                if got != wanted {
                    faults
                        .entry((name, place, new))
                        .or_insert((0, got, wanted))
                        .0 += 1;
                }
            }
        }
    }
    assert!(
        faults.is_empty(),
        "{}",
        faults
            .iter()
            .map(|fault| format!("{fault:?}\n"))
            .collect::<String>()
    );
}

#[test]
fn a_value_that_the_user_now_sets_wins() {
    let chart = |render: &mut Render| {
        vec![secret(
            "db",
            &if render.setting.is_empty() {
                render.word(8)
            } else {
                render.setting.into()
            },
        )]
    };
    assert_eq!(
        content(&upgrade(&chart, 1, ["", "by-hand1"], &[]).1.objects[0]),
        "by-hand1"
    );
}

#[test]
fn a_changed_length_or_prefix_is_a_real_change() {
    for seed in 0..ROUNDS {
        let longer =
            |render: &mut Render| vec![secret("db", &render.word(render.setting.len() * 4))];
        let (_, held) = upgrade(&longer, seed, ["four", "longer"], &[]);
        assert_eq!(
            (content(&held.objects[0]).len(), held.renewed.len()),
            (24, 1)
        );
        let prefixed = |render: &mut Render| {
            vec![secret(
                "db",
                &format!("{}{}", { render.setting }, render.word(12)),
            )]
        };
        assert!(
            content(
                &upgrade(&prefixed, seed, ["staging", "release"], &[])
                    .1
                    .objects[0]
            )
            .starts_with("release")
        );
    }
}

#[test]
fn a_date_that_the_user_set_is_never_held() {
    let chart = |render: &mut Render| {
        vec![secret(
            "licence",
            &render.time(render.setting.parse().unwrap(), "until %F %T"),
        )]
    };
    assert_eq!(
        content(
            &upgrade(&chart, 1, ["1700000000", "1900000000"], &[])
                .1
                .objects[0]
        ),
        "until 2030-03-17 17:46:40"
    );
    let verbatim = |render: &mut Render| vec![secret("built", render.setting)];
    assert_eq!(
        content(
            &upgrade(&verbatim, 1, ["1700000000", "1800000000"], &[])
                .1
                .objects[0]
        ),
        "1800000000"
    );
}

#[test]
fn like_lines_each_keep_their_own_value() {
    let chart = |render: &mut Render| {
        let users: Vec<(&str, String)> = ["ann", "bob", "cy"]
            .into_iter()
            .map(|user| (user, render.word(12)))
            .collect();
        let present = users.iter().filter(|(user, _)| *user != render.setting);
        vec![secret(
            "users",
            &present
                .map(|(user, password)| format!("[{user}]\npassword={password}\n"))
                .collect::<String>(),
        )]
    };
    for seed in 0..ROUNDS {
        let (deployed, held) = upgrade(&chart, seed, ["", "ann"], &[]);
        assert!(content(&deployed[0]).ends_with(&content(&held.objects[0])));
    }
}

fn shared_password(render: &mut Render) -> Vec<Value> {
    let password = render.word(16);
    let mut objects = vec![
        secret("db", &password),
        secret("digest", &hex::encode(Sha256::digest(&password))),
    ];
    objects.extend(
        (render.setting == "client").then(|| secret("client", &format!("db://shop:{password}@db"))),
    );
    objects
}

#[test]
fn a_new_user_of_a_held_value_gets_the_held_one() {
    let (deployed, held) = upgrade(&shared_password, 1, ["", "client"], &[]);
    assert_eq!(held.objects[..2], deployed);
    assert_eq!(
        content(&held.objects[2]),
        format!("db://shop:{}@db", content(&deployed[0]))
    );
}

#[test]
fn rotation_reaches_every_place_and_what_is_derived() {
    let (deployed, held) = upgrade(
        &shared_password,
        1,
        ["client", "client"],
        &["secret/db".into()],
    );
    let password = content(&held.objects[0]);
    assert_ne!(password, content(&deployed[0]));
    assert_eq!(
        content(&held.objects[1]),
        hex::encode(Sha256::digest(&password))
    );
    assert!(content(&held.objects[2]).contains(&password));
}

#[test]
fn a_salted_hash_is_held_only_while_it_matches_its_input() {
    let chart = |render: &mut Render| {
        let salt = std::array::from_fn(|_| render.random.u8(..));
        vec![secret(
            "auth",
            &format!(
                "admin:{}",
                bcrypt::hash_with_salt(render.setting, 4, salt).unwrap()
            ),
        )]
    };
    let (deployed, held) = upgrade(&chart, 1, ["sesame", "sesame"], &[]);
    assert_eq!(held.objects, deployed);
    let (_, held) = upgrade(&chart, 1, ["sesame", "barley"], &[]);
    assert!(salted::matches(
        content(&held.objects[0]).trim_start_matches("admin:"),
        "barley"
    ));
}

#[test]
fn an_argument_is_found_again_after_others_moved() {
    let chart = |render: &mut Render| {
        let arguments = format!(
            "{} --token {} --name abcdefghijkl",
            { render.setting },
            render.word(12)
        );
        vec![workload(
            json!({}),
            json!({"name": "main", "args": arguments.split_whitespace().collect::<Value>()}),
        )]
    };
    let (deployed, held) = upgrade(&chart, 1, ["", "--verbose --colour"], &[]);
    let arguments = |object: &Value| {
        object["spec"]["template"]["spec"]["containers"][0]["args"]
            .as_array()
            .unwrap()
            .clone()
    };
    assert_eq!(arguments(&held.objects[0])[2..], arguments(&deployed[0]));
}

#[test]
fn a_random_schedule_is_held() {
    let chart = |render: &mut Render| {
        let schedule = format!(
            "{} {} * * {}",
            render.random.u8(..60),
            render.random.u8(..24),
            render.random.u8(..7)
        );
        vec![
            json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "backup"}, "spec": {"schedule": schedule}}),
        ]
    };
    for seed in 0..ROUNDS {
        let (deployed, held) = upgrade(&chart, seed, ["", ""], &[]);
        assert_eq!(held.objects, deployed, "seed {seed}");
    }
}

#[test]
fn a_list_in_varying_order_keeps_its_order_until_it_changes() {
    let chart = |render: &mut Render| {
        let mut names = vec![
            "one",
            "two",
            "six",
            "ten",
            "red",
            "tan",
            "sky",
            render.setting,
        ];
        render.random.shuffle(&mut names);
        let variables: Value = names
            .iter()
            .map(|name| json!({"name": name, "value": "1"}))
            .collect();
        vec![
            secret("peers", &names.join(",")),
            workload(json!({}), json!({"name": "main", "env": variables})),
        ]
    };
    for seed in 0..ROUNDS {
        let (deployed, held) = upgrade(&chart, seed, ["old", "old"], &[]);
        assert_eq!(held.objects, deployed);
        let (_, held) = upgrade(&chart, seed, ["old", "new"], &[]);
        assert!(
            content(&held.objects[0]).contains("new")
                && held.objects[1].to_string().contains("new")
        );
    }
}

#[test]
fn a_moving_checksum_is_held_until_what_it_may_cover_changes() {
    let chart = |render: &mut Render| {
        let unmounted = secret(
            "unmounted",
            &format!("{} {}", { render.setting }, render.word(16)),
        );
        vec![
            workload(
                json!({"checksum/secret": render.hex(64)}),
                json!({"name": "main"}),
            ),
            unmounted,
        ]
    };
    let is_held = |settings| {
        let (deployed, held) = upgrade(&chart, 1, settings, &[]);
        held.objects[0]["spec"] == deployed[0]["spec"]
    };
    assert!(is_held(["info", "info"]) && !is_held(["info", "debug"]));
}

#[test]
fn a_steady_checksum_that_changed_is_a_real_change() {
    let chart = |render: &mut Render| {
        let container = json!({"name": "main", "envFrom": [{"secretRef": {"name": "app"}}]});
        vec![
            workload(
                json!({"checksum/secret": hex::encode(Sha256::digest(render.setting))}),
                container,
            ),
            secret("app", "fixed"),
        ]
    };
    let (deployed, held) = upgrade(&chart, 1, ["one", "two"], &[]);
    assert_ne!(held.objects[0]["spec"], deployed[0]["spec"]);
}

#[test]
fn a_ciphertext_is_new_when_the_value_in_it_changes() {
    let chart = |render: &mut Render| {
        vec![
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "app"}, "data": {"sealed": render.word(44)}}),
        ]
    };
    let is_held = |settings| {
        let (deployed, held) = upgrade(&chart, 1, settings, &[]);
        held.objects == deployed
    };
    assert!(is_held(["one", "one"]) && !is_held(["one", "two"]));
}

#[test]
fn a_password_with_symbols_is_held_however_it_is_escaped() {
    let places = |password: &str, setting: &str| -> Vec<Value> {
        let embedded = escape::ESCAPES.iter().enumerate().map(|(index, escape)| {
            secret(
                &index.to_string(),
                &format!("{setting}:\"{}\"@db", escape(password)),
            )
        });
        [secret("db", password)]
            .into_iter()
            .chain(embedded)
            .collect()
    };
    let chart = |render: &mut Render| places(&GENERATORS[5].1(render), render.setting);
    for (seed, new) in (0..ROUNDS).flat_map(|seed| [(seed, "alpha"), (seed, "longer")]) {
        let (deployed, held) = upgrade(&chart, seed, ["alpha", new], &[]);
        assert_eq!(
            held.objects,
            places(&content(&deployed[0]), new),
            "seed {seed}"
        );
    }
}
