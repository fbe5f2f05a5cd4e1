//! Renders until the copy holds the record of the very render that it gives.
//!
//! The usual deploy takes one render: every draw is in the record, and nothing is decided anew. A
//! new or renewed value takes a second, so that Helm stores it.

use std::collections::HashSet;
use std::process::Output;

use super::choice::Chooser;
use super::context::Context;
use super::copy::Setup;
use super::earlier::Earlier;
use super::pins::{self, Pinning};
use super::reason::Reason;
use super::record::Record;
use super::render::Render;
use super::renderer::{Attempt, Waiting};
use super::{moments, size};
use crate::diagnostic::{Diagnostic, Result};
use crate::helm::process;

/// Each link in a chain of draws or of changed objects may take a render. Real charts take four.
const MAX_RENDERS: usize = 24;

/// A render with its final values, and the Helm that waits with it.
pub struct Settled {
    pub waiting: Waiting,
    pub record: Record,
    /// For each draw.
    pub reasons: Vec<Reason>,
    pub pinning: Pinning,
    pub warnings: Vec<Diagnostic>,
}

pub enum Outcome {
    Settled(Box<Settled>),
    /// The chart itself does not render, and Helm has said why.
    Ended(Output),
    /// Only the copy does not.
    CopyFailed,
}

/// `values` is a digest of them. Unless it `is_stored`, the record need not reach Helm.
pub fn settle(
    context: Context,
    earlier: &Earlier,
    values: &str,
    is_stored: bool,
) -> Result<Outcome> {
    let mut chooser = Chooser::new(context, earlier, earlier.record.values != values);
    let mut record = Record {
        values: values.into(),
        ..earlier.record.clone()
    };
    for _ in 0..MAX_RENDERS {
        let setup = Setup::default();
        let waiting = match render(context, &record, &setup, true)? {
            Ok(waiting) => waiting,
            Err(outcome) => return Ok(outcome),
        };
        let render = &waiting.render;
        refuse_if_overtaken(context, render)?;
        let choice = chooser.choose(render, &HashSet::new())?;
        let mut next = Record {
            draws: choice.draws,
            texts: render.texts.clone(),
            values: values.into(),
            ..Record::default()
        };
        let Some(reasons) = choice.reasons else {
            record = Record {
                pins: record.pins,
                ..next
            };
            continue;
        };
        let pinning = pins::decide(context, render, &earlier.record, &next)?;
        complete(&mut next, context, render, &pinning);
        let outdated =
            moments::outdated(context, render, &reasons, &pinning.changes, &earlier.record)?;
        if !outdated.is_empty() {
            next.draws = chooser.choose(render, &outdated)?.draws;
        } else if next == record || !is_stored {
            let settled = Settled {
                waiting,
                record: next,
                reasons,
                pinning,
                warnings: chooser.warnings,
            };
            return last_render(context, settled, is_stored);
        } else if !context.copy.may_draw() && next.pins == record.pins {
            // Nothing but bookkeeping differs, and no draw depends on that.
            let settled = Settled {
                waiting,
                record,
                reasons,
                pinning,
                warnings: chooser.warnings,
            };
            return last_render(context, settled, is_stored);
        }
        record = next;
    }
    Err(Diagnostic::new(
        "the chart's generated values do not settle: each render asks for other ones",
    )
    .detail("Nothing was changed.")
    .hint("`becalm check` shows what differs between renders"))
}

/// Adds what the next deploy has to know besides the draws.
fn complete(record: &mut Record, context: Context, render: &Render, pinning: &Pinning) {
    record.pins = pinning
        .pinned
        .iter()
        .map(|(field, cause)| pins::pin(render, field, *cause))
        .collect();
    if context.previous.has_lookups {
        record.missing =
            render
                .log
                .lookups_among(&render.objects, context.previous.namespace(), false);
        record.was_install = !record.missing.is_empty() && !render.log.upgrade;
    }
    if render.draws().iter().any(|draw| draw.call.is_moment()) {
        record.expiring_jobs = render
            .objects
            .iter()
            .filter_map(moments::job_digest)
            .collect();
    }
}

/// The record was read before Helm started. If Helm builds on another revision, it is the wrong one.
fn refuse_if_overtaken(context: Context, render: &Render) -> Result<()> {
    let before = context.previous.before;
    if before.deployed.is_none()
        || !render.log.upgrade
        || render.log.revision == before.history.next_number()
    {
        return Ok(());
    }
    Err(Diagnostic::new(format!(
        "release {} was deployed by someone else meanwhile",
        before.release.name
    ))
    .detail("Nothing was changed.")
    .hint("run the command again"))
}

/// Renders once more where the command differs from the one that has settled the values.
fn last_render(context: Context, mut settled: Settled, is_stored: bool) -> Result<Outcome> {
    let mut setup = Setup::default();
    if is_stored && !size::fits(context.copy, &settled.record, &settled.waiting.render) {
        setup.record_in_subchart = true;
        settled.warnings.push(
            Diagnostic::new(
                "the release is too near Helm's size limit to store its generated values",
            )
            .detail("The next deploy reads them back from the manifest."),
        );
    } else if !context.renderer.hides_objects()? {
        return Ok(Outcome::Settled(Box::new(settled)));
    }
    // Helm 3 would write the log into the folder.
    setup.without_log =
        context.renderer.hides_objects()? && context.renderer.session.line.is_on("output-dir");
    let Settled {
        waiting: Waiting {
            render: whole,
            helm,
        },
        record,
        reasons,
        mut pinning,
        warnings,
    } = settled;
    drop(helm);
    let waiting = match render(context, &record, &setup, false)? {
        Ok(waiting) => waiting,
        Err(outcome) => return Ok(outcome),
    };
    // The objects may now stand at other positions.
    pinning.changes.clear();
    pinning.lost.clear();
    pinning.pinned.retain_mut(|(field, _)| {
        let position = waiting
            .render
            .objects
            .iter()
            .position(|object| object == whole.object_of(field));
        position
            .inspect(|position| field.object = *position)
            .is_some()
    });
    Ok(Outcome::Settled(Box::new(Settled {
        waiting,
        record,
        reasons,
        pinning,
        warnings,
    })))
}

/// Starts the user's command. With `whole`, no flag hides an object.
fn render(
    context: Context,
    record: &Record,
    setup: &Setup,
    whole: bool,
) -> Result<std::result::Result<Waiting, Outcome>> {
    let renderer = context.renderer;
    if !context.copy.is_needed_for(record) {
        return Ok(match renderer.plain(false)? {
            Attempt::Waiting(waiting) => Ok(*waiting),
            Attempt::Ended(helm) => Err(Outcome::Ended(renderer.explain_end(helm)?)),
        });
    }
    if let Attempt::Waiting(waiting) = renderer.replay(context.copy, record, setup, whole)? {
        return Ok(Ok(*waiting));
    }
    process::check_interrupt()?;
    // Only the chart itself gives an error with the user's own file, line and text.
    if let Attempt::Ended(helm) = renderer.plain(false)? {
        return Ok(Err(Outcome::Ended(renderer.explain_end(helm)?)));
    }
    // A passing fault, as of the network, must not pass for a fault of the copy.
    Ok(match renderer.replay(context.copy, record, setup, whole)? {
        Attempt::Waiting(waiting) => Ok(*waiting),
        Attempt::Ended(_) => Err(Outcome::CopyFailed),
    })
}
