//! What the user wants for one object, and the annotations that say it.

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::diagnostic::{Diagnostic, Result, unknown};
use crate::k8s::{Object, marks};
use crate::yaml::path::{Pattern, entries};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Restart {
    OnChange,
    Always,
    Never,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Run {
    #[default]
    OnChange,
    Always,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Rollout {
    Wait,
    Immediate,
    Gradual,
}

/// When an upgrade runs a hook.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Hook {
    #[default]
    Always,
    OnChange,
}

/// Whether a rollback runs a Job again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Rollback {
    #[default]
    Run,
    Skip,
}

/// `None` means that the user said nothing. That is not always the same as stating the default: only a stated
/// `becalm/restart: on-change` makes mounted certificates and config outside the release count.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub ignore: bool,
    pub restart: Option<Restart>,
    pub run: Run,
    pub versioned: Option<bool>,
    pub rollout: Option<Rollout>,
    pub recreate: bool,
    pub leave: Vec<Pattern>,
    pub hook: Hook,
    pub rollback: Rollback,
}

const ANNOTATIONS: [&str; 9] = [
    "becalm/ignore",
    "becalm/restart",
    "becalm/run",
    "becalm/versioned",
    "becalm/rollout",
    "becalm/recreate",
    "becalm/leave",
    "becalm/hook",
    "becalm/rollback",
];

impl Policy {
    /// Applies the annotations of an object or of a pod template, and gives those that are wrong.
    pub(super) fn read_annotations(&mut self, holder: &Value) -> Vec<Diagnostic> {
        let mut mistakes = Vec::new();
        for (key, value) in entries(&holder.metadata()["annotations"]) {
            let is_written_by_becalm = marks::ANNOTATIONS.contains(&key.as_str());
            if !key.starts_with("becalm/") || is_written_by_becalm {
                continue;
            }
            let text = match value {
                Value::String(text) => text.clone(),
                unquoted => unquoted.to_string(),
            };
            mistakes.extend(self.read_annotation(key, &text).err());
        }
        mistakes
    }

    fn read_annotation(&mut self, key: &str, text: &str) -> Result<()> {
        match key {
            "becalm/ignore" => self.ignore = flag(key, text)?,
            "becalm/restart" => self.restart = Some(choose(key, text)?),
            "becalm/run" => self.run = choose(key, text)?,
            "becalm/versioned" => self.versioned = Some(flag(key, text)?),
            "becalm/rollout" => self.rollout = Some(choose(key, text)?),
            "becalm/recreate" => self.recreate = flag(key, text)?,
            "becalm/leave" => self.leave = paths(text)?,
            "becalm/hook" => self.hook = choose(key, text)?,
            "becalm/rollback" => self.rollback = choose(key, text)?,
            _ => return Err(unknown("annotation", key, ANNOTATIONS)),
        }
        Ok(())
    }
}

fn flag(key: &str, text: &str) -> Result<bool> {
    let word = text.trim().to_lowercase();
    word.parse()
        .map_err(|_| unknown(&format!("{key} value"), text, ["true", "false"]))
}

/// Reads a list that is separated by commas.
fn paths(text: &str) -> Result<Vec<Pattern>> {
    text.split(',')
        .filter(|path| !path.trim().is_empty())
        .map(|path| path.parse::<Pattern>().map_err(Diagnostic::new))
        .collect()
}

fn choose<T: ValueEnum>(key: &str, text: &str) -> Result<T> {
    T::from_str(text.trim(), true).map_err(|_| {
        let known = Vec::from_iter(T::value_variants().iter().filter_map(T::to_possible_value));
        unknown(
            &format!("{key} value"),
            text,
            known.iter().map(|it| it.get_name()),
        )
    })
}
