//! `becalm exec`. The Helm commands that run under it use `journal.rs` and `review.rs` too.

mod helmfile;
pub mod journal;
pub mod review;

use std::ffi::OsString;
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use clap::Args;

use super::common::environment::Resolved;
use super::common::{console, environment, targets};
use super::syntax::global::Global;
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::helm::{self, CommandLine, PrivateFolder, process};
use crate::report::Format;
use crate::report::plan::Depth;
use crate::report::releases::Releases;

#[derive(Args)]
pub struct Arguments {
    /// The program and its arguments
    #[arg(
        value_name = "COMMAND",
        required = true,
        trailing_var_arg = true,
        allow_hyphen_values = true
    )]
    command: Vec<OsString>,
}

pub fn run(mut global: Global, Arguments { command }: &Arguments) -> Result<u8> {
    // A mistake should show now, and not in the middle of the tool's work.
    environment::options(global.config.as_deref())?;
    helmfile::refuse_other_helm(command, &environment::helm()?)?;
    let expected = copy_reviewed_report(&mut global)?;
    let mut reports = Vec::new();
    for file in std::mem::take(&mut global.report)
        .iter()
        .flat_map(|list| files_in(list))
    {
        reports.push(ReportFile::create(file)?);
    }
    process::forward_signals()?;

    let own_journal = process::private_folder()?;
    let code = run_with_shim(&global, command, own_journal.path())?;
    let so_far = Releases::new(journal::read(own_journal.path())?);
    // A tool that has failed may not have got to the release that was meant. 2 stands for changes.
    let has_seen_all = code == 0 || code == 2 && !so_far.has_failure();
    let mut errors = Vec::new();
    if has_seen_all && so_far.to_be_uninstalled().next().is_some() {
        errors.extend(plan_uninstalls(&global, own_journal.path()).err());
    }
    let entries = journal::read(own_journal.path())?;
    let outer_journal = journal::folder();
    if let Some(outer) = &outer_journal {
        for entry in &entries {
            journal::append(outer, entry)?;
        }
    }

    let releases = Releases::new(entries);
    // Under another `becalm exec`, that one has the last word.
    if outer_journal.is_none() {
        let summary = releases.summary();
        if !global.quiet && !summary.is_empty() {
            console::note(&summary);
        }
        if has_seen_all {
            for request in releases.unmatched(global.requests().unmatched(&[])) {
                let fault = if releases.is_idle(&request) {
                    "finds no generated value to replace"
                } else {
                    "names nothing"
                };
                errors.push(Diagnostic::new(format!("{request} {fault} in any release")));
            }
            if let Some(expected) = &expected {
                let left_out = expected.reviewed.left_out(&releases);
                // A pipeline's variable also reaches steps such as `helmfile lint`.
                if releases.handled().next().is_some() {
                    errors.extend(left_out);
                } else if !global.quiet {
                    left_out.iter().for_each(console::warning);
                }
            }
        }
    }
    errors.iter().for_each(console::error);
    for report in reports {
        let mut errors = targets::texts(&errors);
        if !has_seen_all {
            errors.push(format!(
                "the command ended with status {code}, so releases may be missing"
            ));
        }
        report.write(&releases, &errors, Depth::of(global.explain))?;
    }
    Ok(if errors.is_empty() { code } else { 1 })
}

/// The report that `--expect` names.
struct Expected {
    reviewed: review::Reviewed,
    _copy: PrivateFolder,
}

/// Tools run Helm in other folders, and `--report` may be about to overwrite the file.
fn copy_reviewed_report(global: &mut Global) -> Result<Option<Expected>> {
    let Some(file) = review::report_in(global.expect.as_deref()) else {
        return Ok(None);
    };
    let reviewed = review::Reviewed::read(file)?;
    let folder = process::private_folder()?;
    let copy = folder.path().join(&reviewed.file_name);
    fs::copy(file, &copy).context(format!("cannot copy {}", file.display()))?;
    global.expect = Some(copy.to_string_lossy().into());
    Ok(Some(Expected {
        reviewed,
        _copy: folder,
    }))
}

fn plan_uninstalls(global: &Global, journal: &Path) -> Result<()> {
    let resolved = Resolved::new(global.clone(), &mut CommandLine::default())?;
    let planned = review::plan_uninstalls(&resolved.task(), journal);
    planned
        .map(drop)
        .context("cannot tell which releases helmfile would uninstall")
}

/// Gives the command's exit status.
fn run_with_shim(global: &Global, command: &[OsString], journal: &Path) -> Result<u8> {
    let shim = helm::shim()?;
    let inherited = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths(
        [shim.path().to_owned()]
            .into_iter()
            .chain(env::split_paths(&inherited)),
    )
    .context("cannot extend PATH")?;
    let mut child = Command::new(&command[0]);
    let own_helm = shim.path().join(helm::SHIM_NAME);
    child.args(helmfile::arguments_with(command, &own_helm));
    child.env("PATH", path).env(helmfile::VARIABLE, &own_helm);
    // Tools run Helm in other folders.
    let absolute = |file: Option<&Path>| path::absolute(file?).ok();
    let global = Global {
        config: absolute(environment::settings_file(global.config.as_deref())),
        previous: absolute(global.previous.as_deref()),
        ..global.clone()
    };
    child.envs(global.variables());
    child.env(journal::VARIABLE, journal);
    child.env_remove("BECALM_REPORT");
    Ok(process::exit_code(
        process::spawn(&mut child, None)?.wait()?.status,
    ))
}

fn format_of(report: &Path) -> Option<Format> {
    match report.extension()?.to_ascii_lowercase().to_str()? {
        "md" | "markdown" => Some(Format::Markdown),
        "json" => Some(Format::Json),
        _ => None,
    }
}

/// A comma parts two reports only after a whole name, since a folder's name may hold one.
fn files_in(list: &Path) -> Vec<PathBuf> {
    let Some(text) = list.to_str() else {
        return vec![list.into()];
    };
    let (mut files, mut start) = (Vec::new(), 0);
    for (end, _) in text.match_indices(',') {
        if format_of(Path::new(&text[start..end])).is_some() {
            files.push(&text[start..end]);
            start = end + 1;
        }
    }
    files.push(&text[start..]);
    files.retain(|file| !file.is_empty());
    files.iter().map(|file| file.trim_start().into()).collect()
}

/// What `--report` names.
struct ReportFile {
    path: PathBuf,
    format: Format,
}

impl ReportFile {
    /// Empties it, so that the report of an earlier run cannot pass for this one's.
    fn create(path: PathBuf) -> Result<Self> {
        let Some(format) = format_of(&path) else {
            let error = format!("--report cannot tell the format of {}", path.display());
            return Err(Diagnostic::new(error).hint("end the name in .md or .json"));
        };
        let file = Self { path, format };
        file.fill("")?;
        Ok(file)
    }

    fn write(&self, releases: &Releases, errors: &[String], depth: Depth) -> Result<()> {
        self.fill(&match self.format {
            Format::Json => releases.json(errors),
            _ => releases.markdown(errors, depth),
        })
    }

    fn fill(&self, text: &str) -> Result<()> {
        fs::write(&self.path, text).context(format!("cannot write {}", self.path.display()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comma_in_a_folders_name_parts_no_reports() {
        for (list, files) in [
            ("", &[][..]),
            ("a.md, b.JSON,", &["a.md", "b.JSON"]),
            (
                "os=linux,jdk=21/a.md,b.json",
                &["os=linux,jdk=21/a.md", "b.json"],
            ),
        ] {
            assert_eq!(
                files_in(Path::new(list)),
                Vec::from_iter(files.iter().map(Path::new))
            );
        }
    }
}
