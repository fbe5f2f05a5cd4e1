//! `becalm helm template`, where there is no release: steadies what it safely can, and holds the rest from an earlier
//! render.

use super::Task;
use super::filter::filter;
use crate::apply::Outcome;
use crate::diagnostic::Result;
use crate::helm::CommandLine;
use crate::k8s::manifest;
use crate::plan::or_nothing;
use crate::release::history::{History, Revision};
use crate::release::{Before, Release};
use crate::replay::{self, Started};

/// Gives what is to go to stdout, beyond what Helm printed itself.
pub fn run(task: &Task, line: CommandLine, previous: Option<&str>) -> Result<(String, Outcome)> {
    let objects = previous.map(manifest::objects).transpose()?;
    let history = History(
        objects
            .into_iter()
            .map(|objects| Revision {
                objects,
                ..Revision::default()
            })
            .collect(),
    );
    let namespace = line
        .value("namespace")
        .map(String::from)
        .or(std::env::var("HELM_NAMESPACE").ok());
    let release = Release {
        name: line.release().unwrap_or_default().into(),
        namespace: namespace.unwrap_or("default".into()),
    };
    let before = Before::new(&release, &history, None);
    let prints_all = line.subcommand() == "template"
        && line
            .value("output-dir")
            .or(line.value("show-only"))
            .is_none();
    // Helm 3 prints hooks without showing them to a post-renderer, so becalm prints in its place where it can.
    if prints_all && task.helm.major()? == 3 {
        let filtered = filter(
            task,
            replay::dry_run(task.request(), line, &before)?,
            &before,
        )?;
        return Ok((
            filtered.stream,
            Outcome {
                warnings: filtered.warnings,
                ..Outcome::default()
            },
        ));
    }
    let (rendered, run) = match replay::start(task.request(), line, &before)? {
        Started::Paused(rendered, run) => (rendered, run),
        Started::Ended(helm) => return Ok((String::new(), Outcome::of(&helm))),
    };
    let filtered = filter(task, *rendered, &before)?;
    let helm = run.resume(or_nothing(&filtered.stream))?;
    Ok((
        String::new(),
        Outcome {
            warnings: filtered.warnings,
            ..Outcome::of(&helm)
        },
    ))
}
