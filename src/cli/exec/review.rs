//! `--expect` with a report, and the releases that helmfile is going to uninstall.
//!
//! helmfile runs no diff for a release with `installed: false`. It only asks `helm list` whether that exists. So a
//! release that it asks about, and does nothing else with, is one that `helmfile apply` uninstalls.

use std::fs::{self, File};
use std::path::Path;

use serde_json::Value;

use super::journal;
use crate::cli::common::environment::Resolved;
use crate::commands::{Task, uninstall};
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::helm::CommandLine;
use crate::k8s::Object;
use crate::release::Release;
use crate::report::plan::Depth;
use crate::report::releases::{Entry, Releases, Reported, Stage};
use crate::settings::ExpectedReport;
use crate::yaml::path::items;

/// The switches with which helmfile asks whether a release exists.
const STATUSES: [&str; 4] = ["uninstalling", "deployed", "failed", "pending"];

/// The file that `--expect` names, unless it names digests.
pub fn report_in(expect: Option<&str>) -> Option<&Path> {
    let file = Path::new(expect?);
    file.extension()?
        .eq_ignore_ascii_case("json")
        .then_some(file)
}

/// The plans in a report of `becalm exec`, or in what `becalm plan --output json` has printed.
#[derive(Default)]
pub struct Reviewed {
    /// Without its folder, since `becalm exec` passes a copy on.
    pub file_name: String,
    plans: Vec<Value>,
}

impl Reviewed {
    /// Puts the report's digests in the place of its name. Only a command that `--expect` applies to reads the file.
    pub fn take_from(resolved: &mut Resolved) -> Result<Self> {
        let Some(file) = report_in(resolved.global.expect.as_deref()) else {
            return Ok(Self::default());
        };
        let reviewed = Self::read(file)?;
        let (mut digests, mut releases) = (Vec::new(), Vec::new());
        for plan in &reviewed.plans {
            digests.push(plan.text("digest").into());
            releases.push(format!(
                "{}/{}",
                plan.text("namespace"),
                plan.text("release")
            ));
        }
        let file_name = reviewed.file_name.clone();
        resolved.expect(
            digests,
            ExpectedReport {
                file_name,
                releases,
            },
        );
        Ok(reviewed)
    }

    pub fn read(file: &Path) -> Result<Self> {
        let attempt = format!("--expect cannot read {}", file.display());
        let text = fs::read_to_string(file).context(&attempt)?;
        let report: Value =
            serde_json::from_str(text.trim_start_matches('\u{feff}')).context(&attempt)?;
        let plans = items(&report["releases"])
            .chain(items(&report["targets"]))
            .chain([&report]);
        let plans: Vec<Value> = plans
            .filter(|plan| plan["digest"].is_string())
            .cloned()
            .collect();
        if plans.is_empty() {
            let error = Diagnostic::new(format!("--expect finds no plan in {}", file.display()));
            return Err(
                error.hint("`becalm --report plans.json exec -- helmfile diff` writes the plans")
            );
        }
        Ok(Self {
            file_name: file.file_name().unwrap_or_default().display().to_string(),
            plans,
        })
    }

    /// Whether the reviewer saw any change to this release.
    pub fn has_changes_to(&self, release: &Release, context: &str) -> bool {
        self.with_changes().any(|plan| {
            is_of(plan, &release.name, context) && plan["namespace"] == *release.namespace
        })
    }

    /// A complaint for each release with reviewed changes that no command has planned or deployed.
    pub fn left_out(&self, releases: &Releases) -> Vec<Diagnostic> {
        let mut complaints = Vec::new();
        for plan in self.with_changes() {
            let is_handled = releases.handled().any(|entry| {
                is_of(plan, &entry.release, &entry.context)
                    && (entry.namespace.is_empty() || plan["namespace"] == *entry.namespace)
            });
            if !is_handled {
                let (file, name) = (&self.file_name, plan.text("release"));
                let complaint =
                    format!("{file} has changes for {name}, which this run did not deploy");
                let hint = "the review and the deploy must select the same releases; make and review the report again";
                complaints.push(Diagnostic::new(complaint).hint(hint));
            }
        }
        complaints
    }

    fn with_changes(&self) -> impl Iterator<Item = &Value> {
        self.plans.iter().filter(|plan| {
            let lists = ["changes", "changed_hooks", "newly_held"];
            lists.iter().any(|list| items(&plan[list]).next().is_some())
        })
    }
}

/// The plan of `becalm plan` names no context.
fn is_of(plan: &Value, release: &str, context: &str) -> bool {
    plan["release"] == release && plan["context"].as_str().is_none_or(|own| own == context)
}

/// If this is helmfile's question whether a release exists: the `helm uninstall` that may follow.
pub fn uninstall_after(arguments: &[String]) -> Option<CommandLine> {
    let list = CommandLine::parse_with(arguments, &["filter"]);
    let name = list.value("filter")?.strip_prefix('^')?.strip_suffix('$')?;
    let is_helmfiles = list.subcommand() == "list" && STATUSES.iter().all(|it| list.is_on(it));
    is_helmfiles.then(|| list.on_same_cluster(&["uninstall", name]))
}

/// Adds the plan of each release that is to be uninstalled to the journal, and gives those entries.
pub fn plan_uninstalls(task: &Task, folder: &Path) -> Result<Vec<Entry>> {
    // helmfile uninstalls several at once, and each has to be planned before any begins.
    let attempt = "cannot lock the journal of `becalm exec`";
    let lock = File::create(folder.join("lock")).context(attempt)?;
    lock.lock().context(attempt)?;
    let mut entries = Vec::new();
    for entry in Releases::new(journal::read(folder)?).to_be_uninstalled() {
        let mut entry = entry.clone();
        if entry.plan.is_none() {
            let depth = Depth::of(task.options.explain);
            match uninstall::plan(task, &CommandLine::parse(&entry.uninstall))? {
                Some(plan) => entry.plan = Some(Reported::of(&plan, Stage::Planned, depth)),
                None => continue,
            }
            journal::append(folder, &entry)?;
        }
        entries.push(entry);
    }
    Ok(entries)
}

/// Under `becalm exec --expect`, the first uninstall checks all that are to come. helmfile goes on to its deploys although
/// an uninstall has failed, so a mismatch is noted in the journal, where it stops those too.
pub fn require_expected_uninstalls(task: &Task, is_uninstall: bool) -> Result<()> {
    let Some(folder) = journal::folder().filter(|_| task.requests.expect.is_some()) else {
        return Ok(());
    };
    let mismatch = folder.join("mismatch");
    if is_uninstall {
        let check = |entry: &Entry| {
            let digest = entry.plan.as_ref().and_then(Reported::digest);
            uninstall::require_expected(task, &entry.release, digest)
        };
        let checked = plan_uninstalls(task, &folder).and_then(|all| all.iter().try_for_each(check));
        if checked.is_err() {
            File::create(mismatch).context("cannot tell `becalm exec` to stop")?;
        }
        checked
    } else if mismatch.exists() {
        let error = "the uninstall of another release is no plan that --expect names";
        Err(Diagnostic::new(error).nothing_changed())
    } else {
        Ok(())
    }
}
