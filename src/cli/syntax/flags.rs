//! The flags of the commands that also take Helm's.
//!
//! clap cannot parse such a command line, since it does not know which of Helm's flags take a value. So it hands the
//! words over whole, and `CommandLine` reads them. The definitions here serve the help, the completions and the man
//! pages, and tell `CommandLine` which flags there are.

use clap::builder::PossibleValuesParser;
use clap::{Arg, ArgAction, ValueHint};

use super::global::Global;
use crate::diagnostic::{Result, unknown};
use crate::helm::CommandLine;
use crate::report::Format;

/// The first of each is the default.
pub const CHECK_FORMATS: &[Format] = &[Format::Text, Format::Json, Format::Config];
pub const PLAN_FORMATS: &[Format] = &[Format::Text, Format::Json, Format::Markdown];
pub const PLAIN_FORMATS: &[Format] = &[Format::Text, Format::Json];

pub fn check() -> Vec<Arg> {
    [
        vec![output(CHECK_FORMATS)],
        global(&["config"]),
        chart_values(),
    ]
    .concat()
}

pub fn plan() -> Vec<Arg> {
    let own = vec![
        output(PLAN_FORMATS),
        switch("detailed-exitcode", "Exit 2 if there are changes"),
    ];
    [
        own,
        on_any_cluster(),
        requests(),
        global(&["upgrade_crds"]),
        chart_values(),
    ]
    .concat()
}

pub fn why() -> Vec<Arg> {
    let own = vec![
        option(
            "revision",
            "N",
            "The revision to explain [default: the latest]",
        ),
        output(PLAIN_FORMATS),
    ];
    [own, on_one_cluster()].concat()
}

pub fn prune() -> Vec<Arg> {
    let own = vec![
        switch("dry-run", "Only list what would be deleted"),
        option(
            "keep",
            "N",
            "Keep N finished Jobs of older generations for each Job or CronJob",
        ),
        option("cascade", "POLICY", "How their pods are deleted")
            .value_parser(["background", "foreground"]),
        output(PLAIN_FORMATS),
    ];
    [own, on_any_cluster()].concat()
}

pub fn variant_up_baseline() -> Vec<Arg> {
    let own = vec![
        option(
            "replicas",
            "N|N%",
            "How many pods, or what share of the primary's [default: 1]",
        ),
        option("workload", "NAME", "Only this Deployment; may be repeated"),
        switch("service", "Add ClusterIP Services for the variant alone"),
        switch(
            "share-volumes",
            "Copy a Deployment although it writes to a PersistentVolumeClaim",
        ),
        switch("dry-run", "Only print the manifests, with secrets hidden"),
    ];
    [own, variant_list()].concat()
}

pub fn variant_up_canary() -> Vec<Arg> {
    [variant_up_baseline(), requests(), chart_values()].concat()
}

pub fn variant_list() -> Vec<Arg> {
    [vec![output(PLAIN_FORMATS)], on_any_cluster()].concat()
}

pub fn variant_clean() -> Vec<Arg> {
    [
        vec![switch("dry-run", "Only list what would be deleted")],
        variant_list(),
    ]
    .concat()
}

/// For every command that can run on several clusters.
fn on_any_cluster() -> Vec<Arg> {
    let clusters = [
        option(
            "context",
            "NAME",
            "A target in becalm.yaml, or a kubeconfig context; may be repeated",
        ),
        switch("all-targets", "Every target in becalm.yaml"),
        option(
            "timeout",
            "DURATION",
            "The limit for each cluster [default: 5m]",
        ),
    ];
    let mut flags = global(&["config", "explain", "quiet"]);
    flags.extend(clusters.map(|flag| flag.help_heading("Clusters")));
    flags.extend(on_one_cluster());
    flags
}

pub fn on_one_cluster() -> Vec<Arg> {
    let flags = [
        option("namespace", "NAME", "The release's namespace").short('n'),
        option("kubeconfig", "FILE", "As in Helm").value_hint(ValueHint::FilePath),
        option(
            "kube-context",
            "NAME",
            "As in Helm, like every other --kube-* flag",
        ),
    ];
    flags.map(|flag| flag.help_heading("Clusters")).into()
}

fn requests() -> Vec<Arg> {
    global(&[
        "rerun",
        "rotate",
        "abandon",
        "keep_value",
        "recreate",
        "resolve_images",
    ])
}

fn chart_values() -> Vec<Arg> {
    let flags = [
        option("values", "FILE", "A file of values")
            .short('f')
            .value_hint(ValueHint::FilePath),
        option("set", "KEY=VALUE", "A value"),
        option("version", "VERSION", "The version of the chart"),
    ];
    flags
        .map(|flag| flag.help_heading("The most common of Helm's flags"))
        .into()
}

/// These of the global flags, as they may stand after a command.
fn global(names: &[&str]) -> Vec<Arg> {
    let mut flags = Global::flags();
    flags.retain(|flag| names.contains(&flag.get_id().as_str()));
    debug_assert_eq!(flags.len(), names.len(), "an unknown id in {names:?}");
    flags
        .into_iter()
        .map(|flag| {
            flag.short(None)
                .env(None)
                .display_order(None)
                .help_heading(None)
        })
        .collect()
}

fn output(formats: &[Format]) -> Arg {
    let names = PossibleValuesParser::new(formats.iter().map(|format| format.name()));
    option(
        "output",
        "FORMAT",
        "The format of the report [default: text]",
    )
    .short('o')
    .value_parser(names)
}

fn option(name: &'static str, value_name: &'static str, help: &'static str) -> Arg {
    Arg::new(name)
        .long(name)
        .value_name(value_name)
        .help(help)
        .action(ArgAction::Append)
}

fn switch(name: &'static str, help: &'static str) -> Arg {
    Arg::new(name)
        .long(name)
        .help(help)
        .action(ArgAction::SetTrue)
}

/// Every flag that may stand among Helm's.
pub fn all() -> Vec<Arg> {
    [
        Global::flags(),
        check(),
        plan(),
        prune(),
        variant_up_canary(),
        variant_clean(),
    ]
    .concat()
}

/// The command line of these words and then the user's, among which becalm's flags and Helm's may stand.
pub fn parse(words: &[&str], arguments: &[String]) -> CommandLine {
    parse_with(words, arguments, &[])
}

/// The same, where the flags in `also_valued` take the next word too.
pub fn parse_with(words: &[&str], arguments: &[String], also_valued: &[&str]) -> CommandLine {
    let all = all();
    let valued: Vec<&str> = all
        .iter()
        .filter(|flag| flag.get_action().takes_values())
        .filter_map(Arg::get_long)
        .chain(also_valued.iter().copied())
        .collect();
    let arguments = arguments.iter().map(String::as_str);
    CommandLine::parse_with(words.iter().copied().chain(arguments), &valued)
}

/// For a command that passes nothing on to Helm: refuses any flag but these and those that say which cluster.
pub fn allow_only(line: &CommandLine, flags: &[Arg]) -> Result<()> {
    let names: Vec<&str> = flags.iter().filter_map(Arg::get_long).collect();
    line.allow_only(&names)
}

/// Takes `--output` out of the command line.
pub fn take_format(line: &mut CommandLine, formats: &[Format]) -> Result<Format> {
    let Some(asked) = line.take("output") else {
        return Ok(formats[0]);
    };
    match formats.iter().find(|format| format.name() == asked) {
        Some(format) => Ok(*format),
        None => Err(unknown(
            "--output value",
            &asked,
            formats.iter().map(|format| format.name()),
        )),
    }
}
