//! Finds mistakes in a command line, before becalm acts on a wrong reading of it.

use super::flags::{CONNECTION, SWITCHES, VALUED, go_bool, modes};
use super::line::CommandLine;
use super::tokens::Token;
use crate::diagnostic::{Diagnostic, Result, unknown};

/// Subcommands that may be followed by a word such as `install`, and deploy nothing.
const NEVER_DEPLOY: [&str; 13] = [
    "__complete",
    "completion",
    "create",
    "diff",
    "get",
    "help",
    "history",
    "lint",
    "plugin",
    "repo",
    "search",
    "show",
    "status",
];

impl CommandLine {
    /// For becalm's own commands: refuses any flag but these and those that say which cluster.
    pub fn allow_only(&self, flags: &[&str]) -> Result<()> {
        let known = || flags.iter().chain(&CONNECTION).copied();
        for token in &self.0 {
            if let Token::Flag { name, spelled, .. } = token
                && !known().any(|flag| flag == name)
            {
                return Err(unknown("flag", spelled, known()));
            }
        }
        Ok(())
    }

    /// becalm acts on some switches in Helm's place, so it must refuse the values that Helm would.
    pub fn check_switches(&self) -> Result<()> {
        for switch in SWITCHES {
            let modes = modes(switch);
            let is_wrong = |value| go_bool(value).is_none() && !modes.contains(&value);
            if self.values(switch).any(is_wrong) {
                let mut known = vec!["true", "false"];
                known.extend(modes.iter().filter(|mode| !mode.is_empty()));
                return Err(Diagnostic::new(format!(
                    "--{switch} takes one of: {}",
                    known.join(", ")
                )));
            }
        }
        Ok(())
    }

    /// In `upgrade shop ./chart --tiemout 5m`, becalm would take `5m` for the chart. `is_switch` is asked about each
    /// flag that becalm does not know and that has a word after it.
    pub fn check_operands(&self, is_switch: impl Fn(&str) -> Result<bool>) -> Result<()> {
        let start = self.subcommand_position().unwrap_or_default();
        for pair in self.0[start..].windows(2) {
            if let [
                Token::Flag {
                    name,
                    spelled,
                    value: None,
                    ..
                },
                Token::Word(_),
            ] = pair
                && !SWITCHES.contains(&name.as_str())
                && !spelled.contains('=')
                && !is_switch(spelled)?
            {
                let known = VALUED.into_iter().chain(SWITCHES);
                return Err(unknown("flag", spelled, known).detail(format!(
                    "If your Helm has this flag, write it as {spelled}=VALUE."
                )));
            }
        }
        let count = self.operands().len();
        if count > 2 && ["install", "upgrade", "template"].contains(&self.subcommand()) {
            let error = format!("a release and a chart are two arguments, but there are {count}");
            return Err(Diagnostic::new(error)
                .hint("a switch takes its value after `=`, as in --atomic=true"));
        }
        Ok(())
    }

    /// For a line that becalm does not help with: the word that suggests it deploys all the same,
    /// through a plugin or behind a flag that becalm does not know.
    pub fn hidden_deploy(&self) -> Option<&str> {
        if NEVER_DEPLOY.contains(&self.subcommand()) || self.is_on("help") {
            return None;
        }
        self.operands()
            .into_iter()
            .find(|word| ["install", "upgrade", "rollback"].contains(word))
    }
}
