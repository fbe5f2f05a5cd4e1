//! `becalm helm template`, where there is no release. An earlier render may stand in for one.

use super::Task;
use super::filter::filter;
use crate::apply::Outcome;
use crate::diagnostic::Result;
use crate::helm::{CommandLine, Major};
use crate::k8s::{Object, manifest, marks};
use crate::plan::or_nothing;
use crate::release::history::{History, Revision};
use crate::release::{Before, Release};
use crate::replay::{self, Started};

/// Gives what is to go to stdout, beyond what Helm printed itself.
pub fn run(task: &Task, line: CommandLine, previous: Option<&str>) -> Result<(String, Outcome)> {
    let mut history = History::default();
    if let Some(text) = previous {
        history.0.push(Revision {
            objects: manifest::objects(text)?,
            printed: Some(text.into()),
            ..Revision::default()
        });
    }
    let namespace = line.value("namespace").map(String::from);
    let namespace = namespace.or(std::env::var("HELM_NAMESPACE").ok());
    let release = Release {
        name: line.release().unwrap_or_default().into(),
        namespace: namespace.unwrap_or("default".into()),
    };
    let before = Before::new(&release, &history, None);
    let prints_all = line.subcommand() == "template"
        && line.value("output-dir").is_none()
        && line.value("show-only").is_none();

    // Helm 3 prints hooks without showing them to a post-renderer, so becalm prints in its place.
    let (mut rendered, helm) = if prints_all && task.helm.major()? == Major::Three {
        (
            replay::dry_run(task.request(), line.clone(), &before)?,
            None,
        )
    } else {
        match replay::start(task.request(), line.clone(), &before)? {
            Started::Paused(rendered, helm) => (*rendered, Some(helm)),
            Started::Ended(helm) => return Ok((String::new(), Outcome::of(&helm))),
        }
    };
    let record = rendered.record_to_print.take();
    let filtered = filter(task, rendered, &before)?;
    let (mut output, mut outcome) = match helm {
        Some(helm) => (
            String::new(),
            Outcome::of(&helm.resume(or_nothing(&filtered.stream))?),
        ),
        None => (filtered.stream.clone(), Outcome::default()),
    };
    if let Some(record) = record
        && prints_all
        && outcome.code == 0
    {
        let mut printed = manifest::objects(&filtered.stream)?;
        printed.retain(|object| is_printed(object, &line));
        output.extend(replay::seal(&record, &printed));
    }
    outcome.warnings = filtered.warnings;
    Ok((output, outcome))
}

fn is_printed(object: &serde_json::Value, line: &CommandLine) -> bool {
    match object.annotation(marks::HOOK) {
        Some(events) => {
            let is_skipped_test = line.is_on("skip-tests") && events.contains("test");
            !is_skipped_test && !line.is_on("no-hooks")
        }
        None => true,
    }
}
