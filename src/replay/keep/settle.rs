//! The loop of replay: render, choose the values, write them into the copy, and repeat until a render
//! changes nothing.
//!
//! The usual deploy takes one render, since every draw is in the record. A new value takes a second,
//! so that the copy which Helm stores has it. A chart with a time or revision also takes one experiment.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};
use std::ops::ControlFlow::{self, Break, Continue};

use super::chooser::{Choice, Chooser};
use super::moments;
use super::pins::on_request;
use super::pins::{self, Pinning};
use super::reason::Reason;
use crate::diagnostic::{Diagnostic, Result};
use crate::release::expired_jobs;
use crate::replay::adopt::StartingRecord;
use crate::replay::context::Context;
use crate::replay::instrument::Setup;
use crate::replay::record::{Record, size};
use crate::replay::render::{NoRender, Render};
use crate::replay::stamps;

/// Each link in a chain of draws or of changed objects may take a render. This is several times the
/// longest chain that makes sense.
const MAX_RENDERS: usize = 24;

/// A render with its final values. It is the renderer's last candidate.
pub struct Settled {
    pub render: Render,
    pub record: Record,
    /// For each draw.
    pub reasons: Vec<Reason>,
    pub pinning: Pinning,
    /// If times or revisions have moved on to the present, the render from before they did.
    pub at_deployed_time: Option<Render>,
    /// As KIND/NAMESPACE/NAME.
    pub skipped_hooks: BTreeSet<String>,
    pub warnings: Vec<Diagnostic>,
}

pub fn settle(
    context: Context,
    earlier: &StartingRecord,
    values_digest: &str,
) -> Result<ControlFlow<NoRender, Settled>> {
    let stores_revision = context.occasion.stores_revision;
    let mut chooser = Chooser::new(context, earlier, earlier.record.values != values_digest);
    let mut record = Record {
        values: values_digest.into(),
        ..earlier.record.clone()
    };
    let mut at_deployed_time = None;
    for _ in 0..MAX_RENDERS {
        let candidate =
            match context
                .renderer
                .candidate(context.copy, &record, &Setup::default())?
            {
                Continue(render) => render,
                Break(failure) => return Ok(Break(failure)),
            };
        let render = &candidate;
        let mut next = Record {
            texts: render.texts.clone(),
            values: values_digest.into(),
            ..Record::default()
        };
        let reasons;
        (next.draws, reasons) = match chooser.choose(render, &HashSet::new())? {
            Choice::Rendered { draws, reasons } => (draws, reasons),
            Choice::RenderAgain(draws) => {
                record = Record {
                    draws,
                    pins: record.pins,
                    ..next
                };
                continue;
            }
        };
        let kept = on_request::whole_fields(
            context.deploy,
            render,
            &chooser,
            &reasons,
            &earlier.record,
            &mut next,
        )?;
        let pinning = pins::pin_fields(context, render, earlier, &next, kept)?;
        complete(&mut next, context, render, &pinning);
        let skipped_hooks = note_hooks(&mut next, context, render, &pinning);
        let outdated =
            moments::outdated(context, render, &reasons, &pinning.changes, &earlier.record)?;
        // Without draws, only pins and hooks are worth another render.
        let is_in_the_copy = next == record
            || !context.copy.may_draw() && next.pins == record.pins && next.hooks == record.hooks;
        if !outdated.is_empty() {
            let (Choice::Rendered { draws, .. } | Choice::RenderAgain(draws)) =
                chooser.choose(render, &outdated)?;
            next.draws = draws;
            at_deployed_time.get_or_insert(candidate);
        } else if is_in_the_copy || !stores_revision {
            let requests = &context.deploy.request.requests.keep_value;
            let idle = on_request::with_nothing_to_keep(requests, render, &chooser);
            let settled = Settled {
                render: candidate,
                record: next,
                reasons,
                pinning,
                at_deployed_time,
                skipped_hooks,
                warnings: [chooser.warnings, idle].concat(),
            };
            if stores_revision && !size::fits(context.copy, &settled.record, &settled.render) {
                return without_storing_the_record(context, settled);
            }
            return Ok(Continue(settled));
        }
        record = next;
    }
    Err(Diagnostic::new(
        "the chart's generated values do not settle: each render asks for other ones",
    )
    .nothing_changed()
    .hint("`becalm check` shows what differs between renders"))
}

/// Adds what the next deploy has to know besides the draws.
fn complete(record: &mut Record, context: Context, render: &Render, pinning: &Pinning) {
    for (field, cause) in &pinning.pinned {
        record.pins.push(pins::pin(render, field, *cause));
    }
    if context.deploy.has_lookups {
        record.missing =
            render
                .log
                .lookups_among(&render.objects, context.deploy.namespace(), false);
        record.was_install = !record.missing.is_empty() && !render.log.upgrade;
    }
    if render.draws().iter().any(|draw| draw.call.is_moment()) {
        record.expiring_jobs = expired_jobs::digests(&render.objects);
    }
}

/// Gives the hooks that are not to run, and adds to the record what it has to say of hooks.
fn note_hooks(
    record: &mut Record,
    context: Context,
    render: &Render,
    pinning: &Pinning,
) -> BTreeSet<String> {
    let deploy = context.deploy;
    let mut objects = Cow::Borrowed(&render.objects[..]);
    for (field, _) in &pinning.pinned {
        let deployed = deploy.deployed_value(render, field).clone();
        field
            .path
            .set(&mut objects.to_mut()[field.object], deployed);
    }
    let skipped = stamps::hooks_to_skip(deploy, render, &objects);
    record.hooks.outside = deploy.hooks.outside_hashes(&objects);
    if context.occasion.is_helm_3 {
        record.hooks.skipped = skipped.clone();
    }
    skipped
}

/// The same render, from a copy whose record is in a subchart, which Helm does not store.
fn without_storing_the_record(
    context: Context,
    mut settled: Settled,
) -> Result<ControlFlow<NoRender, Settled>> {
    let setup = Setup {
        record_in_subchart: true,
        ..Setup::default()
    };
    settled.render = match context
        .renderer
        .candidate(context.copy, &settled.record, &setup)?
    {
        Continue(render) => render,
        Break(failure) => return Ok(Break(failure)),
    };
    settled.warnings.push(
        Diagnostic::new("the release is too near Helm's size limit to store its generated values")
            .detail("The next deploy reads them back from the manifest."),
    );
    Ok(Continue(settled))
}
