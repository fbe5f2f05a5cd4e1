//! `becalm helm template`, where there is no release. An earlier render may stand in for one.

use std::path::Path;

use super::Task;
use super::filter::filter;
use crate::apply::Outcome;
use crate::diagnostic::Result;
use crate::helm::{CommandLine, Major, output_dir};
use crate::k8s::{Object, manifest, marks};
use crate::plan::or_nothing;
use crate::release::history::{History, Revision};
use crate::release::{Before, Release};
use crate::replay::{self, Started};

#[derive(Default)]
pub struct Printed {
    /// What is to go there, beyond what Helm printed itself.
    pub stdout: String,
    pub objects: Vec<serde_json::Value>,
    pub outcome: Outcome,
}

pub fn run(task: &Task, line: CommandLine, previous: Option<&str>) -> Result<Printed> {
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
    let is_template = line.subcommand() == "template";
    let shows_part = line.value("show-only").is_some();
    // Helm 3 shows its post-renderer no hooks, and under `--output-dir` nothing at all. So becalm
    // takes what it would print, and prints or writes that in its place.
    let replaces_output = is_template && !shows_part && task.helm.major()? == Major::Three;
    let mut own_line = line.clone();
    let folder = if replaces_output {
        own_line.take("output-dir")
    } else {
        None
    };

    let (mut rendered, helm) = match replay::start(task.request(), own_line, &before)? {
        Started::Paused(rendered, helm) => (*rendered, helm),
        Started::Ended(helm) => {
            return Ok(Printed {
                outcome: Outcome::of(&helm),
                ..Printed::default()
            });
        }
    };
    let record = rendered.record_to_print.take();
    let (filtered, mut output, mut outcome);
    if replaces_output {
        outcome = Outcome::of(&helm.add_hooks_to(&mut rendered, line.is_on("validate"))?);
        if outcome.code != 0 {
            return Ok(Printed {
                outcome,
                ..Printed::default()
            });
        }
        filtered = filter(task, rendered, &before)?;
        output = match &folder {
            Some(folder) if line.is_on("release-name") => {
                output_dir::write(&filtered.stream, &Path::new(folder).join(&release.name))?
            }
            Some(folder) => output_dir::write(&filtered.stream, Path::new(folder))?,
            None => filtered.stream.clone(),
        };
    } else {
        filtered = filter(task, rendered, &before)?;
        outcome = Outcome::of(&helm.resume(or_nothing(&filtered.stream))?);
        output = String::new();
    }
    let prints_all = is_template && !shows_part && line.value("output-dir").is_none();
    if let Some(record) = record
        && prints_all
        && outcome.code == 0
    {
        let mut printed = manifest::objects(&filtered.stream)?;
        printed.retain(|object| is_printed(object, &line));
        output.extend(replay::seal(&record, &printed));
    }
    outcome.warnings = filtered.warnings;
    Ok(Printed {
        stdout: output,
        objects: manifest::objects(&filtered.stream)?,
        outcome,
    })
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
