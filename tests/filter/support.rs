//! Runs the filter, and builds the objects that tests start from.

use std::fs;

use assert_cmd::Command;
use serde::Deserialize;
use serde_json::{Value, json};

/// The filter in an empty folder, with an empty environment.
#[derive(Clone, Default)]
pub struct Filter {
    arguments: Vec<String>,
    variables: Vec<(String, String)>,
    files: Vec<(String, String)>,
}

pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Filter {
    pub fn argument(mut self, argument: &str) -> Self {
        self.arguments.push(argument.into());
        self
    }

    pub fn variable(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    pub fn file(mut self, name: &str, text: &str) -> Self {
        self.files.push((name.into(), text.into()));
        self
    }

    pub fn settings(text: &str) -> Self {
        Self::default().file("becalm.yaml", text)
    }

    pub fn explaining() -> Self {
        Self::default().argument("--explain")
    }

    fn attempt(&self, input: &[u8]) -> Run {
        let folder = tempfile::tempdir().unwrap();
        self.files
            .iter()
            .for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
        let mut command = Command::new(env!("CARGO_BIN_EXE_becalm"));
        command
            .current_dir(&folder)
            .env_clear()
            .envs(self.variables.clone())
            .args(&self.arguments);
        let output = command.write_stdin(input).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Run {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    /// A run that must succeed, and whose output a second run must leave as it is.
    #[track_caller]
    pub fn text(&self, input: &str) -> Run {
        let run = self.attempt(input.as_bytes());
        assert_eq!(run.code, Some(0), "{}\n{input}", run.stderr);
        let again = self.attempt(run.stdout.as_bytes());
        assert!(
            again.stdout == run.stdout,
            "a second pass changes the output:\n{}",
            diff(&run.stdout, &again.stdout)
        );
        run
    }

    #[track_caller]
    pub fn run(&self, objects: &[Value]) -> Run {
        self.text(&stream(objects))
    }

    #[track_caller]
    pub fn objects(&self, objects: &[Value]) -> Vec<Value> {
        self.run(objects).objects()
    }

    /// The message of a run that must fail, and must leave nothing that could be deployed.
    #[track_caller]
    pub fn refusal(&self, input: impl AsRef<[u8]>) -> String {
        let run = self.attempt(input.as_ref());
        assert_eq!(run.code, Some(1), "{}", run.stderr);
        assert_eq!(run.stdout.lines().count(), 1, "{}", run.stdout);
        assert!(
            serde_yaml::from_str::<serde_yaml::Value>(&run.stdout).is_err(),
            "{}",
            run.stdout
        );
        run.stderr
    }
}

impl Run {
    pub fn objects(&self) -> Vec<Value> {
        let documents =
            serde_yaml::Deserializer::from_str(self.stdout.trim_start_matches('\u{feff}'));
        documents
            .map(|document| Value::deserialize(document).unwrap())
            .filter(|value| !value.is_null())
            .collect()
    }
}

#[track_caller]
pub fn filter(objects: &[Value]) -> Vec<Value> {
    Filter::default().objects(objects)
}

pub fn stream(objects: &[Value]) -> String {
    objects
        .iter()
        .map(|object| format!("---\n{}", serde_yaml::to_string(object).unwrap()))
        .collect()
}

pub fn diff(old: &str, new: &str) -> String {
    similar::TextDiff::from_lines(old, new)
        .unified_diff()
        .context_radius(2)
        .to_string()
}

pub fn yaml(text: &str) -> Value {
    serde_yaml::from_str(text).unwrap_or_else(|error| panic!("{error}: {text}"))
}

pub const TEMPLATE: &str = "/spec/template";
pub const POD: &str = "/spec/template/spec";
pub const CONTAINER: &str = "/spec/template/spec/containers/0";
pub const POD_LABELS: &str = "/spec/template/metadata/labels";
pub const POD_ANNOTATIONS: &str = "/spec/template/metadata/annotations";
pub const ANNOTATIONS: &str = "/metadata/annotations";

pub trait Manifest {
    /// A copy with these YAML fields set in the mapping at a JSON pointer, which is made if need be.
    fn with(&self, pointer: &str, fields: &str) -> Value;
    fn at(&self, pointer: &str) -> &Value;
    fn name(&self) -> &str;
    fn config_hash(&self) -> Option<&str>;
}

impl Manifest for Value {
    fn with(&self, pointer: &str, fields: &str) -> Value {
        let mut copy = self.clone();
        let place =
            pointer
                .split('/')
                .skip(1)
                .fold(&mut copy, |value, step| match step.parse::<usize>() {
                    Ok(index) => &mut value[index],
                    Err(_) => &mut value[step],
                });
        for (key, value) in yaml(&format!("{{{fields}}}")).as_object().unwrap() {
            place[key] = value.clone();
        }
        copy
    }

    #[track_caller]
    fn at(&self, pointer: &str) -> &Value {
        self.pointer(pointer)
            .unwrap_or_else(|| panic!("nothing at {pointer} in {self}"))
    }

    fn name(&self) -> &str {
        self["metadata"]["name"].as_str().unwrap()
    }

    fn config_hash(&self) -> Option<&str> {
        self["spec"]["template"]["metadata"]["annotations"]["becalm/config-hash"].as_str()
    }
}

pub fn object(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}})
}

pub fn deployment(name: &str) -> Value {
    object("apps/v1", "Deployment", name)
        .with("/spec/selector/matchLabels", &format!("app: {name}"))
        .with(POD_LABELS, &format!("app: {name}"))
        .with(POD, "containers: [{name: main, image: 'shop:1'}]")
}

pub fn job(name: &str) -> Value {
    object("batch/v1", "Job", name).with(
        POD,
        "restartPolicy: Never, containers: [{name: main, image: 'shop:1'}]",
    )
}

pub fn config_map(name: &str, data: &str) -> Value {
    object("v1", "ConfigMap", name).with("/data", data)
}

pub fn secret(name: &str, data: &str) -> Value {
    object("v1", "Secret", name).with("/stringData", data)
}

pub fn hook(object: &Value) -> Value {
    object.with(ANNOTATIONS, "helm.sh/hook: pre-upgrade")
}

/// The workload, reading every key of the ConfigMap `settings`.
pub fn reading(workload: &Value) -> Value {
    workload.with(CONTAINER, "envFrom: [{configMapRef: {name: settings}}]")
}
