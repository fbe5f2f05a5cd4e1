//! What `plan`, `prune` and `variant` share: running on each cluster, and printing the reports.

use std::path::Path;

use super::{console, environment};
use crate::cli::syntax::global::Global;
use crate::cli::syntax::scope;
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::helm::{CommandLine, copy_inputs, process};
use crate::parallel;
use crate::report::Format;
use crate::report::targets::{ClusterReport, Reports};
use crate::secrets::seen;
use crate::variant::clusters::{self, Needs};
use crate::variant::worker::{self, Report};

/// How many clusters are worked on at once unless becalm.yaml says. Each takes a Helm and a becalm of its own.
const DEFAULT_PARALLEL: usize = 4;

/// Runs `line`, which is becalm's own, on each cluster. Progress, warnings and errors are printed as they come.
pub fn run_on_each(global: Global, mut line: CommandLine, needs: Needs) -> Result<Reports> {
    process::forward_signals()?;
    line.timeout()?;
    pass_on(global, &mut line, needs);
    // Only one reader can have what comes through a pipe.
    let copies = process::private_folder()?;
    let input = copy_inputs(&mut line, &["values", "set-file", "config"], copies.path())?
        .unwrap_or_default();
    let config = line.value("config").map(Path::new);
    let settings = environment::options(config)?.settings;
    let folder = environment::settings_file(config)
        .and_then(Path::parent)
        .unwrap_or(Path::new(""));
    let is_quiet = line.is_on("quiet");
    let names_cluster = clusters::are_named(&line)
        || line
            .value("kube-context")
            .or(line.value("kubeconfig"))
            .is_some();
    // Helm updates dependencies in the chart's own folder.
    let at_once = if line.is_on("dependency-update") {
        1
    } else {
        settings.parallel.map_or(DEFAULT_PARALLEL, usize::from)
    };
    let destinations = clusters::resolve(line.clone(), &settings, folder, needs)?;
    if !names_cluster && !settings.targets.is_empty() && !is_quiet {
        let warning =
            Diagnostic::new("only the current context is used, not the targets in becalm.yaml");
        console::warning(&warning.hint("name targets with --context, or use --all-targets"));
    }
    let reports = parallel::map(&destinations, at_once, |destination| {
        let prefix = if destination.is_named {
            format!("[{}] ", destination.name)
        } else {
            String::new()
        };
        let report = worker::run(destination, &input, |line| {
            console::note(&format!("{prefix}{line}"))
        });
        let report = report.unwrap_or_else(Report::from);
        print_messages(&report, &prefix, is_quiet);
        ClusterReport {
            name: destination.name.clone(),
            report,
        }
    });
    Ok(Reports {
        are_named: clusters::are_named(&line),
        reports,
    })
}

/// The same, for a command whose report has this format. Prints it and gives the exit status.
pub fn report_on_each(
    global: Global,
    line: CommandLine,
    needs: Needs,
    format: Format,
) -> Result<u8> {
    let all = run_on_each(global, line, needs)?;
    console::print(&all.in_format(format)).map(|()| all.code())
}

/// Puts the global flags into the line that each worker gets, wherever they stood.
fn pass_on(global: Global, line: &mut CommandLine, needs: Needs) {
    for (flag, value) in global.absorb(line).uses() {
        // The others are about rendering a chart, and a command that renders none would refuse them.
        if needs == Needs::HelmAndValues || scope::applies_everywhere(flag) {
            line.add(flag, &value.to_string_lossy());
        }
    }
}

/// Does the work for one cluster, and prints its report: for the user, or for the becalm that asked for it.
pub fn run_here(
    format: Format,
    is_quiet: bool,
    work: impl FnOnce() -> Result<Report>,
) -> Result<u8> {
    if worker::is_worker() {
        worker::end_with_parent();
        let report = work().unwrap_or_else(Report::from);
        console::print(
            &(serde_json::to_string(&report).context("cannot write the report")? + "\n"),
        )?;
        return Ok(report.code);
    }
    let report = work()?;
    console::print(&if format == Format::Json {
        crate::report::json(&report.json)
    } else {
        report.text.clone()
    })?;
    print_messages(&report, "", is_quiet);
    Ok(report.code)
}

fn print_messages(report: &Report, prefix: &str, is_quiet: bool) {
    let message = |text: &String| Diagnostic::new(format!("{prefix}{text}"));
    if !is_quiet {
        for warning in &report.warnings {
            console::warning(&message(warning));
        }
    }
    for error in &report.errors {
        console::error(&message(error));
    }
}

pub fn texts(messages: &[Diagnostic]) -> Vec<String> {
    messages
        .iter()
        .map(|it| seen::message(&it.to_string()))
        .collect()
}
