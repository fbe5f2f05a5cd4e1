//! `becalm helm install`, `becalm helm upgrade` and `becalm plan`.
//!
//! The release is read, and Helm renders and is paused in its post-renderer. From the two come the manifest and the
//! plan. `plan` stops there; a deploy carries out the plan's steps and lets Helm go on.

use super::carry_out::{Outcome, carry_out};
use super::prepare::{Prepared, prepare};
use super::{Task, abandoned};
use crate::diagnostic::Result;
use crate::helm::CommandLine;
use crate::release::{Before, Deployed};
use crate::replay::{self, Started};

/// What `becalm helm` with this command line would do. Changes nothing.
pub fn plan(task: &Task, line: CommandLine) -> Result<Prepared> {
    let site = open(task, &line)?;
    let rendered = replay::dry_run(task.request(), line.clone(), &Before::in_cluster(&site))?;
    prepare(task, &line, rendered, site)
}

pub fn deploy(task: &Task, line: CommandLine) -> Result<Outcome> {
    if !line.is_on("dry-run") {
        abandoned::free(task, &line)?;
    }
    let note = abandoned::Note::open();
    let site = open(task, &line)?;
    let outcome = match replay::start(task.request(), line.clone(), &Before::in_cluster(&site))? {
        Started::Ended(helm) => {
            // Helm has said why it ended. For a pending release it does not say the way out.
            let pending = site.history.refuse_pending(&site.release.name).err();
            Outcome {
                errors: Vec::from_iter(pending),
                ..Outcome::of(&helm)
            }
        }
        Started::Paused(rendered, helm) => carry_out(
            task,
            &line,
            prepare(task, &line, *rendered, site)?,
            |site, stream| {
                note.write(site);
                helm.resume(stream)
            },
        )?,
    };
    if outcome.code != 0 {
        note.close_after_failure(task, &line);
    }
    Ok(outcome)
}

fn open(task: &Task, line: &CommandLine) -> Result<Deployed> {
    task.helm.ask_version_early();
    Deployed::open(task.helm, line, line.release())?.fetch_stored()
}
