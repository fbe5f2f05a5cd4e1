//! What `plan`, `prune` and `variant` share: running on each cluster, and printing the reports.

use std::path::Path;

use super::{Global, console, environment};
use crate::commands::targets::{self, Needs};
use crate::commands::worker::{self, Report};
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::helm::{CommandLine, copy_inputs, process};
use crate::parallel;
use crate::report::targets::Reports;

/// The flags that each of these commands takes.
pub const FLAGS: [&str; 7] = [
    "context",
    "all-targets",
    "timeout",
    "output",
    "config",
    "quiet",
    "explain",
];
const DEFAULT_PARALLEL: usize = 4;

pub const HELP: &str = "Clusters:\n  \
    --context NAME                   A target in becalm.yaml, or a kubeconfig context; may be repeated\n  \
    --all-targets                    Every target in becalm.yaml\n  \
    --timeout DURATION               The limit for each cluster [default: 5m]\n  \
    -n, --kubeconfig, --kube-*       As in Helm";

/// Runs `line`, which is becalm's own, on each cluster. Progress, warnings and errors are printed as they come.
pub fn run_on_each(global: &Global, mut line: CommandLine, needs: Needs) -> Result<Reports> {
    process::forward_signals()?;
    line.timeout()?;
    add_options(global, &mut line, needs);
    // Only one reader can have what comes through a pipe.
    let copies = process::private_folder()?;
    let input = copy_inputs(&mut line, &["values", "set-file", "config"], copies.path())?
        .unwrap_or_default();
    let config = line.value("config").map(Path::new);
    let settings = environment::options(config)?.settings;
    let folder = environment::settings_file(config)
        .and_then(Path::parent)
        .unwrap_or(Path::new(""));
    let is_quiet = line.value("quiet").is_some();
    let names_cluster = targets::are_named(&line)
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
    let targets = targets::resolve(line.clone(), &settings, folder, needs)?;
    if !names_cluster && !settings.targets.is_empty() && !is_quiet {
        let warning =
            Diagnostic::new("only the current context is used, not the targets in becalm.yaml");
        console::warning(&warning.hint("name targets with --context, or use --all-targets"));
    }
    let reports = parallel::map(&targets, at_once, |target| {
        let prefix = if target.is_named {
            format!("[{}] ", target.name)
        } else {
            String::new()
        };
        let report = worker::run(target, &input, |line| {
            console::note(&format!("{prefix}{line}"))
        });
        let report = report.unwrap_or_else(Report::from);
        print_messages(&report, &prefix, is_quiet);
        (target.name.clone(), report)
    });
    Ok(Reports {
        are_named: targets::are_named(&line),
        reports,
    })
}

/// The same, for a command whose report has this format. Prints it and gives the exit status.
pub fn report_on_each(
    global: &Global,
    line: CommandLine,
    needs: Needs,
    format: &str,
) -> Result<u8> {
    let all = run_on_each(global, line, needs)?;
    console::print(&all.in_format(format)).map(|()| all.code())
}

/// Those of becalm's options that stood before the subcommand.
fn add_options(global: &Global, line: &mut CommandLine, needs: Needs) {
    if let Some(config) = global
        .config
        .as_ref()
        .filter(|_| line.value("config").is_none())
    {
        line.add("config", &config.display().to_string());
    }
    for (flag, _) in [("quiet", global.quiet), ("explain", global.explain)]
        .iter()
        .filter(|(_, is_on)| *is_on)
    {
        line.add(flag, "true");
    }
    let requests = [
        ("rerun", &global.rerun),
        ("rotate", &global.rotate),
        ("recreate", &global.recreate),
    ];
    for (flag, names) in requests.iter().filter(|_| needs == Needs::HelmAndValues) {
        names.iter().for_each(|name| line.add(flag, name));
    }
}

/// Does the work for one cluster, and prints its report: for the user, or for the becalm that asked for it.
pub fn run_here(format: &str, is_quiet: bool, work: impl FnOnce() -> Result<Report>) -> Result<u8> {
    if worker::is_worker() {
        worker::end_with_parent();
        let report = work().unwrap_or_else(Report::from);
        console::print(
            &(serde_json::to_string(&report).context("cannot write the report")? + "\n"),
        )?;
        return Ok(report.code);
    }
    let report = work()?;
    console::print(&if format == "json" {
        crate::report::json(&report.json)
    } else {
        report.text.clone()
    })?;
    print_messages(&report, "", is_quiet);
    Ok(report.code)
}

fn print_messages(report: &Report, prefix: &str, is_quiet: bool) {
    let message = |text: &String| Diagnostic::new(format!("{prefix}{text}"));
    report
        .warnings
        .iter()
        .filter(|_| !is_quiet)
        .for_each(|text| console::warning(&message(text)));
    report
        .errors
        .iter()
        .for_each(|text| console::error(&message(text)));
}

pub fn texts(messages: &[Diagnostic]) -> Vec<String> {
    messages.iter().map(ToString::to_string).collect()
}
