//! becalm's global flags. They stand before the command, in a variable, or among Helm's flags.
//!
//! A new one needs a field in [`Global`], a line in each of [`Global::absorb`] and [`Global::uses`], and a row in the
//! table of `scope.rs`.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use clap::{Arg, Args, Command};

use crate::helm::{CommandLine, switch_value};
use crate::settings::Requests;

const REFUSED: &str = "When a deploy is refused";
const PIPELINES: &str = "Pipelines and settings";
const NO_RELEASE: &str = "Where no release stores the values";

/// Skaffold passes no arguments, so each of these has a variable too.
#[derive(Args, Clone, Default)]
pub struct Global {
    /// Generate this object's values anew, or only the one under KEY
    #[arg(
        long,
        value_name = "KIND/NAME[:KEY]",
        env = "BECALM_ROTATE",
        value_delimiter = ','
    )]
    pub rotate: Vec<String>,
    /// Run this Job again although it has not changed
    #[arg(long, value_name = "JOB", env = "BECALM_RERUN", value_delimiter = ',')]
    pub rerun: Vec<String>,
    /// Deploy only if the plan has this digest, one of several, or one in this report
    #[arg(long, value_name = "DIGEST|FILE.json", env = "BECALM_EXPECT")]
    pub expect: Option<String>,
    /// Print each change and its reason to stderr, and fold nothing in a plan
    #[arg(long, env = "BECALM_EXPLAIN", value_parser = switch)]
    pub explain: bool,
    /// Print no warnings, progress or summary
    #[arg(long, short, env = "BECALM_QUIET", value_parser = switch)]
    pub quiet: bool,
    /// Keep the deployed value in this field although the chart's call has changed
    #[arg(
        long,
        value_name = "KIND/NAME:KEY",
        env = "BECALM_KEEP_VALUE",
        value_delimiter = ',',
        help_heading = REFUSED
    )]
    pub keep_value: Vec<String>,
    /// Go ahead although this object's value, or this claim's data, is left behind
    #[arg(
        long,
        value_name = "KIND/NAME[:KEY]",
        env = "BECALM_ABANDON",
        value_delimiter = ',',
        help_heading = REFUSED
    )]
    pub abandon: Vec<String>,
    /// Delete and create this object if its update is refused
    #[arg(
        long,
        value_name = "KIND/NAME",
        env = "BECALM_RECREATE",
        value_delimiter = ',',
        help_heading = REFUSED
    )]
    pub recreate: Vec<String>,
    /// Apply the chart's crds/ on an upgrade too
    #[arg(
        long,
        env = "BECALM_UPGRADE_CRDS",
        value_parser = switch,
        help_heading = REFUSED
    )]
    pub upgrade_crds: bool,
    /// For `exec`: write the plans of all releases, as Markdown (.md) or JSON (.json); may be repeated
    #[arg(
        long,
        value_name = "FILE",
        env = "BECALM_REPORT",
        value_parser = any_path,
        help_heading = PIPELINES
    )]
    pub report: Vec<PathBuf>,
    /// With an empty plan, make no revision and run no hook
    #[arg(
        long,
        env = "BECALM_IF_CHANGED",
        value_parser = switch,
        help_heading = PIPELINES
    )]
    pub if_changed: bool,
    /// Restart for a floating image tag only if its digest in the registry has moved
    #[arg(
        long,
        env = "BECALM_RESOLVE_IMAGES",
        value_parser = switch,
        help_heading = PIPELINES
    )]
    pub resolve_images: bool,
    /// The settings file [default: ./becalm.yaml, if there is one]
    #[arg(
        long,
        value_name = "FILE",
        env = "BECALM_CONFIG",
        value_parser = any_path,
        help_heading = PIPELINES
    )]
    pub config: Option<PathBuf>,
    /// For `helm template`: keep generated values from the objects in the cluster
    #[arg(
        long,
        env = "BECALM_LIVE",
        value_parser = switch,
        help_heading = NO_RELEASE
    )]
    pub live: bool,
    /// For `helm template` or an install: keep generated values from this earlier render
    #[arg(
        long,
        value_name = "FILE",
        env = "BECALM_PREVIOUS",
        value_parser = any_path,
        help_heading = NO_RELEASE
    )]
    pub previous: Option<PathBuf>,
}

/// Unlike clap's own parser this takes an empty variable, which stands for an unset one.
fn any_path(text: &str) -> std::result::Result<PathBuf, std::convert::Infallible> {
    Ok(text.into())
}

/// A mistyped `false` must not turn a switch on.
fn switch(text: &str) -> std::result::Result<bool, &'static str> {
    switch_value(text).ok_or("it is neither true nor false")
}

impl Global {
    /// The flags as clap knows them.
    pub fn flags() -> Vec<Arg> {
        Self::augment_args(Command::new("becalm"))
            .get_arguments()
            .cloned()
            .collect()
    }

    /// Takes the global flags out of Helm's command line. A file or a switch there wins, and lists add up.
    pub fn absorb(self, line: &mut CommandLine) -> Self {
        let file = |stated: Option<String>, earlier: Option<PathBuf>| {
            stated
                .map(PathBuf::from)
                .or(earlier)
                .filter(|file| !file.as_os_str().is_empty())
        };
        let mut report = self.report;
        report.extend(line.take_all("report").into_iter().map(PathBuf::from));
        report.retain(|file| !file.as_os_str().is_empty());
        Self {
            config: file(line.take("config"), self.config),
            explain: line.take_switch("explain").unwrap_or(self.explain),
            quiet: line.take_switch("quiet").unwrap_or(self.quiet),
            rerun: [self.rerun, line.take_all("rerun")].concat(),
            rotate: [self.rotate, line.take_all("rotate")].concat(),
            abandon: [self.abandon, line.take_all("abandon")].concat(),
            keep_value: [self.keep_value, line.take_all("keep-value")].concat(),
            recreate: [self.recreate, line.take_all("recreate")].concat(),
            expect: line.take("expect").or(self.expect),
            upgrade_crds: line
                .take_switch("upgrade-crds")
                .unwrap_or(self.upgrade_crds),
            if_changed: line.take_switch("if-changed").unwrap_or(self.if_changed),
            resolve_images: line
                .take_switch("resolve-images")
                .unwrap_or(self.resolve_images),
            previous: file(line.take("previous"), self.previous),
            live: line.take_switch("live").unwrap_or(self.live),
            report,
        }
    }

    /// Each flag that is set, with its value: what another becalm needs to be told.
    pub fn uses(&self) -> Vec<(&'static str, OsString)> {
        let Self {
            config,
            explain,
            quiet,
            rerun,
            rotate,
            abandon,
            keep_value,
            recreate,
            expect,
            upgrade_crds,
            if_changed,
            resolve_images,
            previous,
            live,
            report,
        } = self;
        let mut uses = Vec::new();
        for (flag, file) in [("config", config), ("previous", previous)] {
            if let Some(file) = file {
                uses.push((flag, file.into()));
            }
        }
        if !report.is_empty() {
            let files = Vec::from_iter(report.iter().map(|file| file.as_os_str()));
            uses.push(("report", files.join(OsStr::new(","))));
        }
        if let Some(digests) = expect {
            uses.push(("expect", digests.into()));
        }
        for (flag, is_on) in [
            ("explain", explain),
            ("quiet", quiet),
            ("upgrade-crds", upgrade_crds),
            ("live", live),
            ("if-changed", if_changed),
            ("resolve-images", resolve_images),
        ] {
            // Also one that is off, since the other becalm may inherit a variable that turns it on.
            uses.push((flag, is_on.to_string().into()));
        }
        for (flag, names) in [
            ("rerun", rerun),
            ("rotate", rotate),
            ("abandon", abandon),
            ("keep-value", keep_value),
            ("recreate", recreate),
        ] {
            if !names.is_empty() {
                uses.push((flag, names.join(",").into()));
            }
        }
        uses
    }

    /// The same as environment variables.
    pub fn variables(&self) -> Vec<(OsString, OsString)> {
        let flags = Self::flags();
        let mut variables = Vec::new();
        for (name, value) in self.uses() {
            let flag = flags.iter().find(|flag| flag.get_long() == Some(name));
            if let Some(variable) = flag.and_then(Arg::get_env) {
                variables.push((variable.to_owned(), value));
            }
        }
        variables
    }

    pub fn requests(&self) -> Requests {
        let names = |lists: &[String]| {
            let names = lists.iter().flat_map(|list| list.split(',')).map(str::trim);
            names
                .filter(|name| !name.is_empty())
                .map(String::from)
                .collect()
        };
        Requests {
            rerun: names(&self.rerun),
            rotate: names(&self.rotate),
            abandon: names(&self.abandon),
            keep_value: names(&self.keep_value),
            previous: None,
            recreate: names(&self.recreate),
            expect: (self.expect.as_ref()).map(|list| names(&[list.to_lowercase()])),
            expected_report: None,
            upgrade_crds: self.upgrade_crds,
            if_changed: self.if_changed,
            resolve_images: self.resolve_images,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_switch_among_helms_flags_turns_off_what_was_on() {
        for flag in Global::flags()
            .iter()
            .filter(|it| !it.get_action().takes_values())
        {
            let name = flag.get_long().unwrap();
            let on = Global::default().absorb(&mut CommandLine::parse([format!("--{name}")]));
            assert!(on.uses().contains(&(name, "true".into())), "{name}");
            for value in ["false", "0", "No", "off"] {
                let off = on
                    .clone()
                    .absorb(&mut CommandLine::parse([format!("--{name}={value}")]));
                assert!(
                    off.uses().contains(&(name, "false".into())),
                    "{name}={value}"
                );
            }
        }
    }

    #[test]
    fn every_flag_is_taken_from_among_helms_and_passed_on_as_its_variable() {
        let flags = Global::flags();
        let spelled = flags
            .iter()
            .map(|flag| format!("--{}=a", flag.get_long().unwrap()));
        let mut line = CommandLine::parse(spelled);
        let variables = Global::default().absorb(&mut line).variables();
        assert_eq!(line.arguments(), [""; 0]);
        for flag in &flags {
            assert!(
                variables
                    .iter()
                    .any(|(name, _)| Some(&**name) == flag.get_env()),
                "{flag:?}"
            );
        }
    }
}
