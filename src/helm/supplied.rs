//! The values that a command line supplies, as far as they can be read without Helm.

use std::fs;
use std::path::Path;

use serde_json::Value;

use super::command_line::CommandLine;
use super::session::Session;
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
}

impl Supplied {
    /// `stored` are the values of the last revision.
    pub fn read(session: &Session, stored: &Value) -> Self {
        let line = &session.line;
        let mut supplied = Self {
            is_complete: !line.is_wrapped(),
            ..Self::default()
        };
        for list in SET_FLAGS.iter().flat_map(|flag| line.values(flag)) {
            supplied.texts.push(list.into());
            for (key, value) in list.split(',').filter_map(|pair| pair.split_once('=')) {
                let key = key.replace("\\.", "\0");
                let last = key.rsplit('.').next().unwrap_or_default();
                match serde_json::from_str::<Value>(value) {
                    Ok(tree) if tree.is_object() => supplied.settings.extend(settings_in(&tree)),
                    _ => {
                        let value = value.trim_matches('"').to_owned();
                        supplied.settings.push((last.replace('\0', "."), value));
                    }
                }
            }
        }
        for flag in FILE_FLAGS {
            for entry in line.values(flag).flat_map(|list| list.split(',')) {
                let file = match entry.split_once('=') {
                    Some((_, file)) if flag == "set-file" => file,
                    _ => entry,
                };
                let content = match file.trim() {
                    "-" => session.stdin.clone(),
                    _ => fs::read(file).ok(),
                };
                match content {
                    Some(bytes) => supplied.add_file(bytes),
                    None => supplied.is_complete = false,
                }
            }
        }
        let [reuses, resets, resets_then_reuses] = REUSE_FLAGS.map(|flag| line.is_on(flag));
        let supplies_nothing = supplied.texts.is_empty() && supplied.is_complete;
        if !resets && (reuses || resets_then_reuses || supplies_nothing) && stored.is_object() {
            supplied.add_file(stored.to_string().into_bytes());
        }
        supplied
    }

    /// The values of settings such as `auth.password`.
    pub fn secrets(&self) -> Vec<String> {
        secrets_among(&self.settings)
    }

    fn add_file(&mut self, bytes: Vec<u8>) {
        // Helm also reads UTF-16, in which nothing can be searched for.
        self.is_complete &= !bytes.contains(&0);
        let text = String::from_utf8_lossy(&bytes);
        // Helm reports a file that does not parse, and one for `--set-file` need not.
        for tree in crate::k8s::manifest::objects(&text).unwrap_or_default() {
            self.settings.extend(settings_in(&tree));
        }
        self.texts.push(bytes);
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
