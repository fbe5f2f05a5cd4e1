//! `becalm check`: renders a chart several times with no cluster, and finds what differs.

use super::Task;
use crate::diagnostic::Result;
use crate::helm::{CommandLine, Session};
use crate::replay::lab::Lab;
use crate::volatile::{self, Effect, Finding};

/// Beside the first. A small random number can agree in a few renders by chance.
const FURTHER_RENDERS: usize = 2;

pub fn run(task: &Task, line: CommandLine) -> Result<Vec<Finding>> {
    let session = Session::new(task.helm, line)?;
    let mut lab = Lab::beside_dry_run(&session)?;
    lab.extend(FURTHER_RENDERS)?;
    lab.warnings.pop().map_or(Ok(()), Err)?;
    let mut findings = volatile::findings(&lab.experiment, &task.options.settings);
    note_lookups(&mut findings, &lab.experiment.sources);
    Ok(findings)
}

/// With no cluster `lookup` finds nothing, so a value that a chart would keep is generated anew.
fn note_lookups(findings: &mut [Finding], templates: &[(String, String)]) {
    let looks_up = |text: &str| {
        text.split("{{").skip(1).any(|action| {
            action
                .split("}}")
                .next()
                .is_some_and(|action| action.contains("lookup "))
        })
    };
    let in_partial = templates
        .iter()
        .any(|(path, text)| path.contains("/_") && looks_up(text));
    for finding in findings
        .iter_mut()
        .filter(|finding| finding.effect != Effect::Restart || !finding.cured)
    {
        let file = finding
            .template
            .rsplit_once("/templates/")
            .map(|(_, file)| format!("/templates/{file}"));
        let mut sources = templates
            .iter()
            .filter(|(path, _)| file.as_ref().is_some_and(|file| path.ends_with(file)));
        finding.may_be_moot = sources.any(|(_, text)| {
            looks_up(text)
                || in_partial && finding.effect == Effect::Rotation && text.contains("include ")
        });
    }
    let any_moot = findings.iter().any(|finding| finding.may_be_moot);
    findings
        .iter_mut()
        .filter(|finding| finding.cause == volatile::CHECKSUM)
        .for_each(|finding| finding.may_be_moot |= any_moot);
}
