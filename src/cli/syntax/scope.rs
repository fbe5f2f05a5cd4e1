//! Which commands each global flag applies to. A flag is refused elsewhere, since whoever typed it counts on its effect.
//!
//! A variable is never refused: it is set for a whole script, and `becalm exec` passes its flags on in that way.

use super::flags;
use super::global::Global;
use crate::diagnostic::{Diagnostic, Result};
use crate::helm::{CommandLine, switch_value};
use crate::variant::worker;

use Action::{Canary, Deploy, Diff, Plan, Render, Rollback, Uninstall};

pub const UNINSTALL: [&str; 4] = ["uninstall", "delete", "del", "un"];

/// What a command does with a release.
#[derive(Clone, Copy, PartialEq)]
enum Action {
    Deploy,
    Rollback,
    Uninstall,
    Plan,
    /// `helm diff upgrade`, to which helmfile gives the flags of the deploy.
    Diff,
    Render,
    Canary,
}

/// `None` for a flag that applies to every command. Each applies to `becalm exec`.
fn actions_of(flag: &str) -> Option<&'static [Action]> {
    Some(match flag {
        "abandon" => &[Deploy, Rollback, Uninstall, Plan, Diff, Render, Canary],
        "rerun" => &[Deploy, Rollback, Plan, Diff, Render, Canary],
        "rotate" | "keep-value" => &[Deploy, Plan, Diff, Render, Canary],
        "recreate" => &[Deploy, Rollback, Plan, Diff, Canary],
        "resolve-images" => &[Deploy, Plan, Diff, Canary],
        "upgrade-crds" | "if-changed" => &[Deploy, Plan, Diff],
        "expect" => &[Deploy, Rollback, Uninstall, Diff],
        "previous" => &[Deploy, Plan, Diff, Render],
        "live" => &[Render],
        "report" => &[],
        _ => return None,
    })
}

pub fn applies_everywhere(flag: &str) -> bool {
    actions_of(flag).is_none()
}

/// What stands on the command line itself.
#[derive(Default)]
pub struct Typed {
    /// becalm's command, such as `variant up`. Empty for the filter.
    pub command: String,
    /// The global flags before it.
    pub leading: Vec<String>,
    /// What follows a command that takes Helm's flags.
    pub line: CommandLine,
}

impl Typed {
    pub fn check(&self, global: &Global) -> Result<()> {
        // A worker's flags are those of its parent, and its parent's variables.
        if self.command == "exec" || worker::is_worker() {
            return Ok(());
        }
        let action = self.action();
        let mut line = self.line.clone();
        // Any other command of Helm may be a plugin, with flags of its own by these names.
        if self.command == "helm" && action.is_none() {
            line = CommandLine::default();
        }
        check_own_switches(&line)?;
        // Helm 3 takes it for no dry run. Where becalm deletes, an unset variable must not decide that.
        if self.command != "helm" && line.value("dry-run") == Some("") {
            return Err(Diagnostic::new("the value of --dry-run is empty"));
        }
        let global = global.clone().absorb(&mut line.clone());
        for (flag, value) in global.uses() {
            let is_typed = self.leading.iter().any(|it| it == flag) || line.value(flag).is_some();
            let applies = actions_of(flag)
                .is_none_or(|actions| action.is_some_and(|it| actions.contains(&it)));
            if is_typed && value != "false" && !applies {
                let error = format!("--{flag} does not apply to {}", self.name());
                let hint = match flag {
                    "report" => "use `becalm --report FILE exec -- helm ...`",
                    _ => "leave it out",
                };
                return Err(Diagnostic::new(error).hint(hint));
            }
        }
        Ok(())
    }

    fn action(&self) -> Option<Action> {
        match (self.command.as_str(), self.line.subcommand()) {
            ("helm", _) if only_renders(&self.line) => Some(Render),
            ("helm", "install" | "upgrade") => Some(Deploy),
            ("helm", "rollback") => Some(Rollback),
            ("helm", _) if is_uninstall(&self.line) => Some(Uninstall),
            ("helm", "diff") if self.line.operands().contains(&"upgrade") => Some(Diff),
            ("plan", _) => Some(Plan),
            ("argocd", _) => Some(Render),
            ("variant up", "canary") => Some(Canary),
            _ => None,
        }
    }

    fn name(&self) -> String {
        match self.command.as_str() {
            "" => "the post-renderer".into(),
            "helm" | "variant up" => {
                format!("`becalm {} {}`", self.command, self.line.subcommand())
            }
            other => format!("`becalm {other}`"),
        }
    }
}

/// An upgrade reads the release even in a dry run on the client.
pub fn only_renders(line: &CommandLine) -> bool {
    let is_on_client = line.is_on("dry-run") && line.value("dry-run") != Some("server");
    line.subcommand() == "template" || line.subcommand() == "install" && is_on_client
}

fn is_uninstall(line: &CommandLine) -> bool {
    UNINSTALL.contains(&line.subcommand())
}

/// clap checks those before the command. `--dry-run` has Helm's modes, and is checked with Helm's switches.
fn check_own_switches(line: &CommandLine) -> Result<()> {
    for flag in flags::all() {
        if let Some(name) = flag.get_long().filter(|name| *name != "dry-run")
            && !flag.get_action().takes_values()
            && line.values(name).any(|value| switch_value(value).is_none())
        {
            let error = format!("the value of --{name} is neither true nor false");
            return Err(Diagnostic::new(error));
        }
    }
    line.check_switches()
}
