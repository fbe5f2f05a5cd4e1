//! How each becalm under `becalm exec` tells it what happened, since helmfile and Skaffold hide Helm's stderr.
//!
//! The *journal* is a private folder with one file for each Helm command. A file gets its name only when it is complete,
//! so commands that run side by side need no lock.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::apply::{Ending, Outcome};
use crate::cli::common::console;
use crate::cli::common::environment::{self, Resolved};
use crate::cli::common::targets::texts;
use crate::commands::Unmatched;
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::helm::CommandLine;
use crate::plan::Decided;
use crate::replay::IdleRotation;
use crate::report::plan::Depth;
use crate::report::releases::{Entry, Reported, Stage};
use crate::secrets::seen;
use crate::settings::Requests;

/// Names the folder.
pub const VARIABLE: &str = "BECALM_JOURNAL";
const EXTENSION: &str = "json";

/// The journal as one command writes to it. Outside `becalm exec` it does nothing.
pub struct Journal<'a> {
    blank: Entry,
    requests: &'a Requests,
    depth: Depth,
}

/// What the requests are checked against, in a command that has no plan.
pub struct Render {
    pub objects: Vec<Value>,
    pub idle_rotations: Vec<IdleRotation>,
}

/// The journal of the `becalm exec` that this process runs under.
pub fn folder() -> Option<PathBuf> {
    environment::variable(VARIABLE).map(PathBuf::from)
}

pub fn unmatched(is_shim: bool) -> Unmatched {
    if !is_shim {
        Unmatched::Error
    } else if folder().is_some() {
        Unmatched::LeftToExec
    } else {
        Unmatched::Warning
    }
}

/// Says which release a command is about.
fn blank_entry(line: &CommandLine) -> Entry {
    let stated = |flag: &str, variable: &str| {
        let value = line.value(flag).map(String::from);
        value
            .or(environment::variable(variable))
            .unwrap_or_default()
    };
    Entry {
        release: line.operands().first().copied().unwrap_or_default().into(),
        namespace: stated("namespace", "HELM_NAMESPACE"),
        context: stated("kube-context", "HELM_KUBECONTEXT"),
        ..Entry::default()
    }
}

/// Warns that a plugin runs this command, such as `diff upgrade shop ./chart`, without becalm.
pub fn warn_of_plugin(line: &CommandLine, warning: &Diagnostic) {
    console::warning(warning);
    note_plugin(line, vec![warning.to_string()]);
}

pub fn note_plugin(line: &CommandLine, warnings: Vec<String>) {
    let mut line = line.clone();
    line.remove_subcommand();
    write(&Entry {
        stage: Stage::PassedOn,
        warnings,
        ..blank_entry(&line)
    });
}

/// For a `helm uninstall` that helmfile may be about to run.
pub fn note_uninstall_to_come(line: &CommandLine) {
    write(&Entry {
        stage: Stage::ToBeUninstalled,
        uninstall: line.arguments(),
        ..blank_entry(line)
    });
}

/// The deploy has happened, so a failure here is no reason to report it as failed.
fn write(entry: &Entry) {
    if let Some(folder) = folder()
        && let Err(error) = append(&folder, entry)
    {
        console::warning(&error);
    }
}

impl<'a> Journal<'a> {
    pub fn of_command(line: &CommandLine, resolved: &'a Resolved) -> Self {
        Self {
            blank: blank_entry(line),
            requests: resolved.task().requests,
            depth: resolved.depth(),
        }
    }

    /// Empty if the command line does not say.
    pub fn context(&self) -> &str {
        &self.blank.context
    }

    /// Passes the result on.
    pub fn noting_failure<T>(&self, result: Result<T>) -> Result<T> {
        if let Err(error) = &result {
            write(&Entry {
                stage: Stage::Failed,
                errors: vec![seen::message(&error.to_string())],
                ..self.blank.clone()
            });
        }
        result
    }

    /// For a plan that is only shown.
    pub fn note_plan(&self, plan: &Decided) {
        if folder().is_some() {
            let mut entry = self.entry(Stage::Planned, &plan.warnings);
            self.note_requests(
                &mut entry,
                &plan.manifest.objects,
                &plan.manifest.idle_rotations,
            );
            entry.plan = Some(Reported::of(plan, Stage::Planned, self.depth));
            entry.errors = texts(&plan.refusals);
            write(&entry);
        }
    }

    /// `stage` is what the command has done if it succeeded. `rendered` is its manifest, if it has no plan.
    pub fn note_outcome(&self, stage: Stage, outcome: &Outcome, rendered: Option<&Render>) {
        if folder().is_none() {
            return;
        }
        if let Ending::Previewed(plan) = &outcome.ending {
            return self.note_plan(plan);
        }
        let is_skipped = matches!(outcome.ending, Ending::Skipped(_));
        let plan = match &outcome.ending {
            Ending::Applied(plan) => Some(&**plan),
            _ => None,
        };
        let stage = match outcome.code {
            0 if is_skipped => Stage::Unchanged,
            0 => stage,
            _ => Stage::Failed,
        };
        let mut entry = self.entry(stage, &outcome.warnings);
        if let Ending::Applied(plan) | Ending::Skipped(plan) = &outcome.ending {
            self.note_requests(
                &mut entry,
                &plan.manifest.objects,
                &plan.manifest.idle_rotations,
            );
        } else if let Some(render) = rendered {
            self.note_requests(&mut entry, &render.objects, &render.idle_rotations);
        }
        entry.plan = plan.map(|plan| Reported::of(plan, stage, self.depth));
        entry.errors = texts(&outcome.errors);
        write(&entry);
    }

    fn entry(&self, stage: Stage, warnings: &[Diagnostic]) -> Entry {
        Entry {
            stage,
            warnings: texts(warnings),
            ..self.blank.clone()
        }
    }

    fn note_requests(&self, entry: &mut Entry, objects: &[Value], idle: &[IdleRotation]) {
        entry.idle = idle.iter().map(|it| it.option.clone()).collect();
        entry.unmatched = [self.requests.unmatched(objects), entry.idle.clone()].concat();
        entry.matched = self.requests.unmatched(&[]);
        entry.matched.retain(|it| !entry.unmatched.contains(it));
    }
}

pub fn append(folder: &Path, entry: &Entry) -> Result<()> {
    let attempt = "cannot tell `becalm exec` about this release";
    // The names sort by time, and the random part keeps two of one instant apart.
    let now = format!("{:020}-", jiff::Timestamp::now().as_nanosecond());
    let file = tempfile::Builder::new().prefix(&now).tempfile_in(folder);
    let file = file.context(attempt)?;
    // `becalm exec` prints it, and has not seen the release's secrets.
    let text = seen::report(&serde_json::to_string(entry).context(attempt)?);
    fs::write(&file, text).context(attempt)?;
    let complete = file.path().with_extension(EXTENSION);
    file.persist(complete).map(drop).context(attempt)
}

/// In the order in which they were written.
pub fn read(folder: &Path) -> Result<Vec<Entry>> {
    let attempt = "cannot read what happened to the releases";
    let mut files = Vec::new();
    for file in fs::read_dir(folder).context(attempt)? {
        let path = file.context(attempt)?.path();
        if path.extension().is_some_and(|it| it == EXTENSION) {
            files.push(path);
        }
    }
    files.sort();
    let mut entries = Vec::new();
    for file in files {
        entries.push(serde_json::from_slice(&fs::read(file).context(attempt)?).context(attempt)?);
    }
    Ok(entries)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_that_end_at_once_are_all_heard() {
        let folder = tempfile::tempdir().unwrap();
        std::thread::scope(|scope| {
            for number in 0..32 {
                let entry = Entry {
                    release: number.to_string(),
                    ..Entry::default()
                };
                let folder = folder.path();
                scope.spawn(move || append(folder, &entry).unwrap());
            }
        });
        fs::write(folder.path().join("cut-off"), "{").unwrap();
        let entries = read(folder.path()).unwrap();
        let mut numbers: Vec<u32> = entries
            .iter()
            .map(|it| it.release.parse().unwrap())
            .collect();
        numbers.sort_unstable();
        assert_eq!(numbers, Vec::from_iter(0..32));
    }
}
