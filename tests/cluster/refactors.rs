//! Whatever becomes of a chart, each deployed secret stays with its owner, or the deploy is refused.
//!
//! Seeded charts go through seeded refactors under `--previous`, which needs Helm and no cluster. A secret's owner is the
//! variable that shows it, the section of a file or a user's name, and no refactor changes those.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use base64::prelude::*;
use fastrand::Rng;
use serde::Deserialize;
use serde_json::Value;

use crate::support::*;

const CHARTS: u64 = 6;
const STEPS: usize = 8;
const USERS: [&str; 6] = ["ann", "ben", "cleo", "dan", "eve", "fay"];

/// A Secret, and the workload that reads it.
#[derive(Clone)]
struct Part {
    number: usize,
    workload: String,
    secret: String,
    file: usize,
    states_namespace: bool,
    passwords: Vec<Password>,
    users: Vec<&'static str>,
}

#[derive(Clone)]
struct Password {
    number: usize,
    key: String,
    length: usize,
    form: Form,
    route: Route,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Whole,
    InUrl,
    InSection,
    Hashed,
}

#[derive(Clone, Copy)]
enum Route {
    Direct,
    Variable,
    NamedTemplate,
    Tpl,
}

const ROUTES: [Route; 4] = [
    Route::Direct,
    Route::Variable,
    Route::NamedTemplate,
    Route::Tpl,
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Refactor {
    RenameSecret,
    RenameKey,
    RenameAll,
    StateNamespace,
    MoveToFile,
    ReorderParts,
    ReorderPasswords,
    ReorderUsers,
    Wrap,
    AddUser,
    DropUser,
    AddPassword,
    ChangeSetting,
    /// The only one that asks for another password.
    ChangeLength,
}

use Refactor::*;

const REFACTORS: [Refactor; 14] = [
    RenameSecret,
    RenameKey,
    RenameAll,
    StateNamespace,
    MoveToFile,
    ReorderParts,
    ReorderPasswords,
    ReorderUsers,
    Wrap,
    AddUser,
    DropUser,
    AddPassword,
    ChangeSetting,
    ChangeLength,
];

#[derive(Clone, Default)]
struct Chart {
    parts: Vec<Part>,
    host: usize,
    /// For names that no part has had.
    counter: usize,
}

impl Chart {
    fn new(rng: &mut Rng) -> Self {
        let mut chart = Self::default();
        for number in 0..rng.usize(2..4) {
            let passwords = (0..rng.usize(2..5)).map(|_| chart.password(rng)).collect();
            chart.parts.push(Part {
                number,
                workload: format!("app{number}"),
                secret: format!("auth{number}"),
                file: rng.usize(..2),
                states_namespace: false,
                passwords,
                users: USERS[..rng.usize(1..4)].into(),
            });
        }
        chart
    }

    fn password(&mut self, rng: &mut Rng) -> Password {
        self.counter += 1;
        Password {
            number: self.counter,
            key: format!("key{}", self.counter),
            length: rng.choice([16, 16, 24]).unwrap(),
            form: rng
                .choice([
                    Form::Whole,
                    Form::Whole,
                    Form::InUrl,
                    Form::InSection,
                    Form::InSection,
                    Form::Hashed,
                ])
                .unwrap(),
            route: rng.choice(ROUTES).unwrap(),
        }
    }

    fn apply(&mut self, refactor: Refactor, rng: &mut Rng) {
        let added = self.password(rng);
        let (fresh, position) = (added.number, rng.usize(..self.parts.len()));
        let part = &mut self.parts[position];
        let one = rng.usize(..part.passwords.len());
        match refactor {
            RenameSecret => part.secret = format!("auth{}-{fresh}", part.number),
            RenameKey => part.passwords[one].key = added.key,
            RenameAll => {
                for part in &mut self.parts {
                    part.secret = format!("n{fresh}-auth{}", part.number);
                    part.workload = format!("n{fresh}-app{}", part.number);
                }
            }
            StateNamespace => part.states_namespace ^= true,
            MoveToFile => part.file = fresh,
            ReorderParts => self.parts.rotate_left(1),
            ReorderPasswords => part.passwords.rotate_left(1),
            ReorderUsers => part.users.reverse(),
            Wrap => part.passwords[one].route = added.route,
            AddUser => {
                if let Some(user) = USERS.iter().find(|user| !part.users.contains(user)) {
                    part.users.insert(rng.usize(..=part.users.len()), user);
                }
            }
            DropUser if part.users.is_empty() => {}
            DropUser => drop(part.users.remove(rng.usize(..part.users.len()))),
            AddPassword => part.passwords.insert(one, added),
            ChangeSetting => self.host = fresh,
            ChangeLength => part.passwords[one].length += 4,
        }
    }

    fn write(&self, folder: &Path) {
        let _ = fs::remove_dir_all(folder);
        fs::create_dir_all(folder.join("templates")).unwrap();
        let mut files = BTreeMap::from([
            (
                "Chart.yaml".to_owned(),
                "{apiVersion: v2, name: shop, version: 1.0.0}".to_owned(),
            ),
            ("values.yaml".into(), format!("host: host{}\n", self.host)),
            (
                "templates/_helpers.tpl".into(),
                r#"{{ define "password" }}{{ randAlphaNum (int .) }}{{ end }}"#.into(),
            ),
        ]);
        for part in &self.parts {
            *files.entry("values.yaml".into()).or_default() +=
                &format!("users{}: {:?}\n", part.number, part.users);
            *files
                .entry(format!("templates/{}.yaml", part.file))
                .or_default() += &part.template();
        }
        for (name, text) in files {
            fs::write(folder.join(name), text).unwrap();
        }
    }
}

impl Part {
    fn template(&self) -> String {
        let Self {
            number,
            workload,
            secret,
            ..
        } = self;
        let (mut variables, mut keys, mut sections, mut env) =
            (String::new(), String::new(), String::new(), String::new());
        let mut show = |variable: &str, key: &str| {
            env += &format!(
                "{{name: {variable}, valueFrom: {{secretKeyRef: {{name: {secret}, key: {key}}}}}}}, "
            )
        };
        for Password {
            number,
            key,
            length,
            form,
            route,
        } in &self.passwords
        {
            let call = match route {
                Route::Direct => format!("randAlphaNum {length}"),
                Route::Variable => {
                    variables += &format!("{{{{ $p{number} := randAlphaNum {length} }}}}\n");
                    format!("$p{number}")
                }
                Route::NamedTemplate => format!("include \"password\" {length}"),
                Route::Tpl => format!("tpl \"{{{{ randAlphaNum {length} }}}}\" $"),
            };
            match form {
                Form::Whole => keys += &format!("  {key}: {{{{ {call} | quote }}}}\n"),
                Form::InUrl => {
                    keys +=
                        &format!("  {key}: db://app:{{{{ {call} }}}}@{{{{ .Values.host }}}}/app\n")
                }
                Form::Hashed => keys += &format!("  {key}: {{{{ {call} | sha256sum | quote }}}}\n"),
                Form::InSection => {
                    sections += &format!(
                        "    [P{number}]\n    host = {{{{ .Values.host }}}}\n    password = {{{{ {call} }}}}\n"
                    )
                }
            }
            if *form != Form::InSection {
                show(&format!("P{number}"), key);
            }
        }
        show("SECTIONS", "app.ini");
        show("USERS", "users");
        let namespace = if self.states_namespace {
            ", namespace: '{{ .Release.Namespace }}'"
        } else {
            ""
        };
        format!(
            "---
{variables}apiVersion: v1
kind: Secret
metadata: {{name: {secret}{namespace}}}
stringData:
{keys}  app.ini: |
    # settings
{sections}  users: |
    # users
    {{{{- range .Values.users{number} }}}}
    {{{{ . }}}}:{{{{ randAlphaNum 16 }}}}
    {{{{- end }}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{name: {workload}}}
spec:
  selector: {{matchLabels: {{app: app{number}}}}}
  template:
    metadata: {{labels: {{app: app{number}}}}}
    spec:
      containers: [{{name: main, image: 'app{number}:1', env: [{env}]}}]
"
        )
    }
}

/// What the workloads of a manifest see, by owner.
fn secrets(manifest: &str) -> BTreeMap<String, String> {
    let objects: Vec<Value> = serde_yaml::Deserializer::from_str(manifest)
        .map(|it| Value::deserialize(it).unwrap())
        .collect();
    let mut secrets = BTreeMap::new();
    for workload in objects.iter().filter(|it| it["kind"] == "Deployment") {
        let container = &workload["spec"]["template"]["spec"]["containers"][0];
        for variable in container["env"].as_array().unwrap() {
            let source = &variable["valueFrom"]["secretKeyRef"];
            let secret = objects
                .iter()
                .find(|it| it["kind"] == "Secret" && it["metadata"]["name"] == source["name"])
                .unwrap();
            let key = source["key"].as_str().unwrap();
            let text = match secret["stringData"][key].as_str() {
                Some(text) => text.to_owned(),
                None => String::from_utf8(
                    BASE64_STANDARD
                        .decode(secret["data"][key].as_str().unwrap())
                        .unwrap(),
                )
                .unwrap(),
            };
            let lines: Vec<&str> = text.lines().skip(1).collect();
            match variable["name"].as_str().unwrap() {
                "SECTIONS" => secrets.extend(
                    lines
                        .chunks(3)
                        .map(|it| (it[0].to_owned(), it[2].to_owned())),
                ),
                "USERS" => secrets.extend(lines.iter().map(|line| {
                    let (user, password) = line.split_once(':').unwrap();
                    (
                        format!("{user} of {}", container["image"]),
                        password.to_owned(),
                    )
                })),
                owner => drop(secrets.insert(owner.into(), text.split('@').next().unwrap().into())),
            }
        }
    }
    secrets
}

fn render(folder: &Path, chart: &Chart, sabotage: Option<usize>) -> Output {
    chart.write(&folder.join("chart"));
    let mut command = Command::new(env!("CARGO_BIN_EXE_becalm"));
    command
        .current_dir(folder)
        .env("BECALM_HELM", Helm::V3.bin().join("helm"))
        .env("KUBECONFIG", "none");
    command.envs(sabotage.map(|number| ("BECALM_BREAK_MATCHING", number.to_string())));
    command
        .args([
            "--previous",
            "previous.yaml",
            "helm",
            "template",
            "shop",
            "./chart",
        ])
        .output()
        .unwrap()
}

/// Gives the refactors that were refused. With `is_broken`, becalm pairs one value wrongly in each deploy.
fn refusals(is_broken: bool) -> Vec<(Refactor, String)> {
    let mut refusals = Vec::new();
    for seed in 0..CHARTS {
        let (mut rng, folder) = (Rng::with_seed(seed), scratch_folder("refactors-"));
        let mut chart = Chart::new(&mut rng);
        let first = render(&folder, &chart, None);
        assert!(first.status.success(), "{first:?}");
        let mut deployed = String::from_utf8(first.stdout).unwrap();
        for step in 0..STEPS {
            fs::write(folder.join("previous.yaml"), &deployed).unwrap();
            let (refactor, mut next) = (rng.choice(REFACTORS).unwrap(), chart.clone());
            next.apply(refactor, &mut rng);
            let output = render(&folder, &next, is_broken.then_some(rng.usize(..1000)));
            let story = format!(
                "seed {seed}, step {step}, {refactor:?}: {}",
                String::from_utf8_lossy(&output.stderr)
            );
            if !output.status.success() {
                assert!(story.contains("--abandon Secret/"), "{story}");
                refusals.push((refactor, story));
                continue;
            }
            let manifest = String::from_utf8(output.stdout).unwrap();
            let (before, after) = (secrets(&deployed), secrets(&manifest));
            for (owner, secret) in &after {
                match before.get(owner) {
                    Some(earlier) => {
                        assert_eq!(secret, earlier, "the secret of {owner} in {story}")
                    }
                    None if is_broken => {}
                    None => assert!(
                        before.values().all(|it| it != secret),
                        "{owner} has another's secret in {story}"
                    ),
                }
            }
            (chart, deployed) = (next, manifest);
        }
    }
    println!(
        "{} of {} deploys were refused",
        refusals.len(),
        CHARTS as usize * STEPS
    );
    refusals
}

#[test]
fn no_ordinary_refactor_loses_a_secret_or_is_refused() {
    let mut refusals = refusals(false);
    refusals.retain(|(refactor, _)| *refactor != ChangeLength);
    assert!(refusals.is_empty(), "{refusals:#?}");
}

#[test]
fn with_matching_broken_the_guard_alone_loses_nothing() {
    let refusals = refusals(true);
    assert!(
        refusals
            .iter()
            .any(|(refactor, _)| *refactor != ChangeLength),
        "matching was not broken"
    );
}
