//! The values that a command line supplies, as far as they can be read without Helm.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::command_line::CommandLine;
use super::session::Session;
use super::set_flag::{self, Syntax};
use crate::k8s::manifest;
use crate::secrets::is_secret;
use crate::yaml::path::leaves;

const SET_FLAGS: [&str; 4] = ["set", "set-string", "set-literal", "set-json"];
const FILE_FLAGS: [&str; 2] = ["values", "set-file"];
/// Flags that decide whether the last revision's values count too.
const REUSE_FLAGS: [&str; 3] = ["reuse-values", "reset-values", "reset-then-reuse-values"];

#[derive(Default)]
pub struct Supplied {
    /// The content of each file, and the text of each `--set`.
    pub texts: Vec<Vec<u8>>,
    /// Each scalar with the last part of its key: `("tag", "2")` for `image.tag=2`.
    pub settings: Vec<(String, String)>,
    /// False if some come from a URL or a plugin.
    pub is_complete: bool,
    /// All of them, merged as Helm will store them. `None` unless all could be read.
    pub values: Option<Value>,
    /// Under `--reuse-values`, Helm takes the deployed chart's defaults in place of this one's.
    pub reuses_defaults: bool,
    pub read_at: jiff::Timestamp,
}

impl Supplied {
    /// `stored` are the values of the last revision.
    pub fn read(session: &Session, stored: &Value) -> Self {
        let line = &session.line;
        let mut supplied = Self {
            is_complete: !line.is_wrapped(),
            read_at: jiff::Timestamp::now(),
            ..Self::default()
        };
        supplied.texts.extend(
            SET_FLAGS
                .iter()
                .flat_map(|flag| line.values(flag))
                .map(Vec::from),
        );

        // In Helm's order: a later one wins.
        let (mut values, mut is_understood) = (json!({}), true);
        for file in line.values("values").flat_map(|list| list.split(',')) {
            is_understood &= supplied.merge_file(session, file, &mut values).is_some();
        }
        for flag in ["set-json", "set", "set-string", "set-file", "set-literal"] {
            for list in line.values(flag) {
                is_understood &= supplied.set(session, flag, list, &mut values).is_some();
            }
        }

        let [reuses, resets, resets_then_reuses] = REUSE_FLAGS.map(|flag| line.is_on(flag));
        let supplies_nothing = values == json!({}) && supplied.is_complete && is_understood;
        if !resets && (reuses || resets_then_reuses || supplies_nothing) && stored.is_object() {
            supplied.texts.push(stored.to_string().into_bytes());
            let given = std::mem::replace(&mut values, stored.clone());
            merge(&mut values, given);
        }
        supplied.reuses_defaults = reuses && !resets;
        supplied.settings = settings_in(&values);
        supplied.values = (supplied.is_complete && is_understood).then_some(values);
        supplied
    }

    /// The values of settings such as `auth.password`.
    pub fn secrets(&self) -> Vec<String> {
        secrets_among(&self.settings)
    }

    fn merge_file(&mut self, session: &Session, file: &str, values: &mut Value) -> Option<()> {
        for document in manifest::objects(&self.read_file(session, file)?).ok()? {
            merge(values, document);
        }
        Some(())
    }

    fn set(&mut self, session: &Session, flag: &str, list: &str, values: &mut Value) -> Option<()> {
        let syntax = match flag {
            "set-json" if list.trim_start().starts_with('{') => {
                merge(values, serde_json::from_str(list).ok()?);
                return Some(());
            }
            "set-json" => Syntax::Json,
            "set" => Syntax::Typed,
            "set-literal" => Syntax::Literal,
            _ => Syntax::Text,
        };
        for mut assignment in set_flag::parse(list, syntax)? {
            if flag == "set-file" {
                assignment.value = self.read_file(session, assignment.value.as_str()?)?.into();
            }
            assignment.apply_to(values)?;
        }
        Some(())
    }

    fn read_file(&mut self, session: &Session, file: &str) -> Option<String> {
        let content = match file.trim() {
            "-" => session.stdin.clone(),
            _ => fs::read(file).ok(),
        };
        // Helm also reads UTF-16, in which nothing can be searched for.
        self.is_complete &= content.as_ref().is_some_and(|bytes| !bytes.contains(&0));
        let text = String::from_utf8_lossy(content.as_ref()?).into_owned();
        self.texts.extend(content);
        Some(text)
    }
}

/// As Helm merges values: mappings key by key, and anything else whole.
pub fn merge(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            for (key, value) in over {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, over) => *base = over,
    }
}

pub fn secrets_among(settings: &[(String, String)]) -> Vec<String> {
    let secrets = settings.iter().filter(|(key, value)| is_secret(key, value));
    secrets.map(|(_, value)| value.clone()).collect()
}

/// Each scalar of some values with the last part of its key.
pub fn settings_in(values: &Value) -> Vec<(String, String)> {
    let mut settings = Vec::new();
    for (path, value) in leaves(values) {
        let key = path.outward().next().unwrap_or_default().to_owned();
        match value {
            Value::String(text) => settings.push((key, text.clone())),
            other => settings.push((key, other.to_string())),
        }
    }
    settings
}

/// Makes the command supply `values`, which `file` holds, and nothing else.
pub fn replace(line: &mut CommandLine, values: &Value, file: &Path) {
    // A number from a file is a float, and prints as 1e+06. Only `--set` makes an integer, and Helm
    // does not store which it was. What this command sets so, the earlier one probably did too.
    let mut integers = Vec::new();
    for setting in line.values("set").flat_map(|list| list.split(',')) {
        let Some((key, _)) = setting.split_once('=') else {
            continue;
        };
        let pointer = format!("/{}", key.replace(['.', '['], "/").replace(']', ""));
        if let Some(number) = values.pointer(&pointer).and_then(Value::as_i64) {
            integers.push(format!("{key}={number}"));
        }
    }
    line.remove(&[&SET_FLAGS[..], &FILE_FLAGS, &REUSE_FLAGS].concat());
    line.add("values", &file.display().to_string());
    for setting in integers {
        line.add("set", &setting);
    }
    if line.subcommand() == "upgrade" {
        line.add("reset-values", "true");
    }
}
