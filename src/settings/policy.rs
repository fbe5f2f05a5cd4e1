//! What the user wants for one object, and the annotations that say it.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::diagnostic::{Diagnostic, Result, unknown};
use crate::k8s::{Object, marks};
use crate::yaml::path::{Pattern, entries};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Restart {
    OnChange,
    Always,
    Never,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Run {
    #[default]
    OnChange,
    Always,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Rollout {
    Wait,
    Immediate,
    Gradual,
}

/// `None` is the default, which depends on the object and can differ from the same value stated outright.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub ignore: bool,
    pub restart: Option<Restart>,
    pub run: Run,
    pub versioned: Option<bool>,
    pub rollout: Option<Rollout>,
    pub recreate: bool,
    pub leave: Vec<Pattern>,
}

const ANNOTATIONS: [&str; 7] = [
    "becalm/ignore",
    "becalm/restart",
    "becalm/run",
    "becalm/versioned",
    "becalm/rollout",
    "becalm/recreate",
    "becalm/leave",
];
const FLAGS: [(&str, bool); 2] = [("true", true), ("false", false)];
const RESTARTS: [(&str, Restart); 3] = [
    ("on-change", Restart::OnChange),
    ("always", Restart::Always),
    ("never", Restart::Never),
];
const RUNS: [(&str, Run); 2] = [("on-change", Run::OnChange), ("always", Run::Always)];
const ROLLOUTS: [(&str, Rollout); 3] = [
    ("wait", Rollout::Wait),
    ("immediate", Rollout::Immediate),
    ("gradual", Rollout::Gradual),
];

impl Policy {
    /// Applies the annotations of an object or of a pod template.
    pub(super) fn read_annotations(&mut self, holder: &Value) -> Result<()> {
        let own = entries(&holder.metadata()["annotations"])
            .filter(|(key, _)| key.starts_with("becalm/"));
        for (key, value) in own.filter(|(key, _)| !marks::ANNOTATIONS.contains(&key.as_str())) {
            let text = value
                .as_str()
                .map_or_else(|| value.to_string(), String::from);
            match key.as_str() {
                "becalm/ignore" => self.ignore = flag(key, &text)?,
                "becalm/restart" => self.restart = Some(choose(key, &text, &RESTARTS)?),
                "becalm/run" => self.run = choose(key, &text, &RUNS)?,
                "becalm/versioned" => self.versioned = Some(flag(key, &text)?),
                "becalm/rollout" => self.rollout = Some(choose(key, &text, &ROLLOUTS)?),
                "becalm/recreate" => self.recreate = flag(key, &text)?,
                "becalm/leave" => {
                    let paths = text
                        .split(',')
                        .filter(|path| !path.trim().is_empty())
                        .map(str::parse);
                    self.leave = paths
                        .collect::<std::result::Result<_, String>>()
                        .map_err(Diagnostic::new)?;
                }
                _ => return Err(unknown("annotation", key, ANNOTATIONS)),
            }
        }
        Ok(())
    }
}

fn flag(key: &str, text: &str) -> Result<bool> {
    choose(key, text, &FLAGS)
}

fn choose<T: Copy>(key: &str, text: &str, choices: &[(&str, T)]) -> Result<T> {
    let chosen = choices
        .iter()
        .find(|(word, _)| word.eq_ignore_ascii_case(text.trim()));
    chosen.map(|(_, value)| *value).ok_or_else(|| {
        unknown(
            &format!("{key} value"),
            text,
            choices.iter().map(|row| row.0),
        )
    })
}
