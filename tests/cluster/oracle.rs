//! What becalm deploys is what Helm renders, for some outcome of the chart's random calls.
//!
//! Seeded charts go through seeded changes. Each chart is written twice: with its calls, for becalm,
//! and with constants in their place, for plain Helm. The two must give the same objects. The
//! constants come from the deployed Secret `drawn`, which shows each value as it is.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde::Deserialize;
use serde_json::Value;

use crate::support::*;

on_both_helms!(charts_installed_by_becalm, charts_installed_by_plain_helm);

const STEPS: usize = 4;
const CALLS: [&str; 8] = [
    "randAlphaNum 16",
    "randAlphaNum 16",
    "randAlpha 9",
    "randNumeric 12",
    "randAscii 24",
    "randBytes 18",
    "uuidv4",
    "shuffle \"abcdefghijklmnop\"",
];
const USES: [&str; 7] = [
    r#"printf "db://app:%s@%s/app" (urlquery VALUE) .Values.host"#,
    r#"print VALUE .Values.host | sha1sum"#,
    r#"print .Values.host VALUE"#,
    r#"dict "auth" (print "app:" VALUE | b64enc) "host" .Values.host | toJson"#,
    r#"printf "host = %s\nkey = %q\n" .Values.host VALUE"#,
    r#"VALUE | upper | trunc 7"#,
    r#"adler32sum VALUE"#,
];
const USERS: [&str; 5] = ["alice", "bob", "carol", "dave", "erin"];

/// How a chart gets to a call.
#[derive(Clone, Copy)]
enum Route {
    Direct,
    Argument,
    NamedTemplate,
    WithoutContext,
    Tpl,
}

const ROUTES: [Route; 5] = [
    Route::Direct,
    Route::Argument,
    Route::NamedTemplate,
    Route::WithoutContext,
    Route::Tpl,
];

struct Draw {
    name: String,
    call: &'static str,
    route: Route,
    uses: Vec<&'static str>,
}

struct Chart {
    draws: Vec<Draw>,
    users: Vec<&'static str>,
    host: String,
    version: usize,
    made: usize,
}

/// The values that are deployed, by the name of their draw or user.
type Drawn = BTreeMap<String, String>;

fn pick<T: Copy>(chance: &mut Rng, all: &[T]) -> T {
    all[chance.usize(..all.len())]
}

impl Chart {
    fn new(chance: &mut Rng) -> Self {
        let mut chart = Self {
            draws: Vec::new(),
            users: USERS[..3].into(),
            host: "one".into(),
            version: 1,
            made: 0,
        };
        (0..4).for_each(|_| chart.insert_draw(chance));
        chart
    }

    fn insert_draw(&mut self, chance: &mut Rng) {
        self.made += 1;
        let draw = Draw {
            name: format!("v{}", self.made),
            call: pick(chance, &CALLS),
            route: pick(chance, &ROUTES),
            uses: (0..2).map(|_| pick(chance, &USES)).collect(),
        };
        self.draws.insert(chance.usize(..=self.draws.len()), draw);
    }

    /// Gives the name of the value that has to be new because of the change, if there is one.
    fn change(&mut self, chance: &mut Rng) -> Option<String> {
        let position = chance.usize(..self.draws.len());
        match chance.usize(..8) {
            0 => self.host.push('x'),
            1 => self.insert_draw(chance),
            2 if self.draws.len() > 1 => drop(self.draws.remove(position)),
            3 => self.draws[position].route = pick(chance, &ROUTES),
            4 => self.draws[position].uses.push(pick(chance, &USES)),
            5 => {
                self.users.remove(0);
                self.users
                    .extend(USERS.iter().rev().find(|user| !self.users.contains(user)));
            }
            6 if self.draws[position].call != "randAlphaNum 20" => {
                self.draws[position].call = "randAlphaNum 20";
                return Some(self.draws[position].name.clone());
            }
            _ => self.version += 1,
        }
        None
    }

    /// With `constants`, it makes no random call.
    fn write(&self, release: &Release, folder: &str, constants: Option<&Drawn>) {
        let (mut helpers, mut top, mut drawn, mut uses) =
            (String::new(), String::new(), String::new(), String::new());
        let mut values = serde_json::json!({"host": self.host, "users": self.users});
        for Draw {
            name,
            call,
            route,
            uses: own,
        } in &self.draws
        {
            let call = constants.map_or(call.to_string(), |constants| {
                format!("{:?}", constants[name])
            });
            helpers += &format!("{{{{- define \"{name}\" }}}}{{{{ {call} }}}}{{{{ end }}}}\n");
            values[name] = format!("{{{{ {call} }}}}").into();
            let expression = match route {
                Route::Direct => call,
                Route::Argument => format!("default ({call}) .Values.unset"),
                Route::NamedTemplate => format!("include \"{name}\" ."),
                Route::WithoutContext => format!("7 | include \"{name}\""),
                Route::Tpl => format!("tpl .Values.{name} ."),
            };
            top += &format!("{{{{- ${name} := {expression} }}}}\n");
            drawn += &format!("  {name}: {{{{ b64enc ${name} }}}}\n");
            for (number, usage) in own.iter().enumerate() {
                uses += &format!(
                    "  {name}-{number}: {{{{ {} | b64enc }}}}\n",
                    usage.replace("VALUE", &format!("${name}"))
                );
            }
        }
        let password = match constants {
            Some(constants) => format!(
                "get (fromJson {:?}) .",
                serde_json::json!(constants).to_string()
            ),
            None => "randAlphaNum 16".into(),
        };
        let secret = "apiVersion: v1\nkind: Secret\nmetadata:\n  name:";
        let template = format!(
            r#"{top}{{{{- $users := list }}}}
{secret} drawn
data:
{drawn}{{{{- range .Values.users }}}}
  {{{{- $password := {password} }}}}
  {{{{- $users = append $users (dict "password" $password "user" .) }}}}
  {{{{ . }}}}: {{{{ b64enc $password }}}}
{{{{- end }}}}
---
{secret} uses
data:
{uses}  users: {{{{ toYaml $users | b64enc }}}}
"#
        );
        let metadata = format!(
            "apiVersion: v2\nname: generated\nversion: 0.{}.0\n",
            self.version
        );
        release.write(&format!("{folder}/Chart.yaml"), &metadata);
        release.write(&format!("{folder}/values.yaml"), &values.to_string());
        release.write(&format!("{folder}/templates/_helpers.tpl"), &helpers);
        release.write(&format!("{folder}/templates/objects.yaml"), &template);
    }
}

fn drawn(release: &Release) -> Drawn {
    let secret = release.get("Secret/drawn");
    secret["data"]
        .as_object()
        .unwrap()
        .keys()
        .map(|key| (key.clone(), secret.data(key)))
        .collect()
}

fn follow(helm: Helm, seed: u64, install: Via) {
    println!("seed {seed}");
    let (mut chance, release) = (Rng::with_seed(seed), Release::new(helm, "objects"));
    let mut chart = Chart::new(&mut chance);
    chart.write(&release, "chart", None);
    release.via(install).deploy(&[]);
    for _ in 0..STEPS {
        let before = drawn(&release);
        let renewed = Vec::from_iter(
            [chart.change(&mut chance), chart.change(&mut chance)]
                .into_iter()
                .flatten(),
        );
        chart.write(&release, "chart", None);
        let consent: &[&str] = if renewed.is_empty() {
            &[]
        } else {
            &["--abandon=Secret/drawn,Secret/uses"]
        };
        release.with_options(consent).deploy(&[]);

        let after = drawn(&release);
        for (name, value) in &after {
            let owner = before
                .iter()
                .find(|(_, old)| *old == value)
                .map(|(owner, _)| owner);
            let is_kept = before.contains_key(name) && !renewed.contains(name);
            assert_eq!(owner, is_kept.then_some(name), "whose value {name} has");
        }
        chart.write(&release, "constants", Some(&after));
        let expected = release
            .helm(&["template", "shop", "./constants"])
            .succeeded()
            .stdout;
        let expected: Vec<Value> = serde_yaml::Deserializer::from_str(&expected)
            .map(|it| Value::deserialize(it).unwrap())
            .collect();
        assert_eq!(expected.len(), 2);
        for object in expected {
            let name = object["metadata"]["name"].as_str().unwrap();
            assert_eq!(
                release.get(&format!("Secret/{name}"))["data"],
                object["data"],
                "{name}"
            );
        }
    }
}

/// `ORACLE_SEEDS=200` tries more.
fn seeds(first: u64) -> impl Iterator<Item = u64> {
    let count = std::env::var("ORACLE_SEEDS").map_or(4, |count| count.parse().unwrap());
    (first..).take(count)
}

fn charts_installed_by_becalm(helm: Helm) {
    seeds(1000 * helm as u64).for_each(|seed| follow(helm, seed, Via::Helper));
}

fn charts_installed_by_plain_helm(helm: Helm) {
    seeds(2000 + 1000 * helm as u64).for_each(|seed| follow(helm, seed, Via::PlainHelm));
}
