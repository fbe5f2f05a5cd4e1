//! The way in: from a command line and what was deployed to a [`Rendered`].

use std::path::Path;
use std::process::Output;

use serde_json::Value;

use super::context::Context;
use super::copy::ChartCopy;
use super::earlier::{self, Earlier};
use super::previous::Previous;
use super::record::NoRecord;
use super::rendered::{Rendered, Request};
use super::renderer::{Attempt, Audience, Renderer, Waiting};
use super::settle::{self, Outcome, Settled};
use super::{adoption, outcome, stamps, stateless};
use crate::diagnostic::{Diagnostic, Result};
use crate::digest::Canonical;
use crate::filter::NOTHING;
use crate::helm::chart::{self, Chart};
use crate::helm::relay::Relay;
use crate::helm::supplied::Supplied;
use crate::helm::{CommandLine, Major, Session, process};
use crate::k8s::{Object, manifest, marks};
use crate::release::Before;
use crate::release::history::Revision;

pub enum Started {
    /// Helm has rendered the chart, and waits for the manifest to apply.
    Paused(Box<Rendered>, Paused),
    /// Helm ended without a render, and has said why.
    Ended(Output),
}

/// A Helm that waits in its post-renderer. Dropped, it ends without having applied anything.
pub struct Paused(Relay);

impl Paused {
    /// Lets Helm go on with this manifest, and waits for its end.
    pub fn resume(self, stream: &str) -> Result<Output> {
        self.0.resume(stream)
    }
}

/// Starts the user's own Helm command.
pub fn start(request: Request, line: CommandLine, before: &Before) -> Result<Started> {
    run(request, line, before, Audience::User)
}

/// Renders as that command would, and prints and applies nothing. Under `helm template`, the stream
/// has the hooks too.
pub fn dry_run(request: Request, mut line: CommandLine, before: &Before) -> Result<Rendered> {
    let is_template = line.subcommand() == "template";
    line.remove(&["output", "debug", "hide-secret"]);
    if !is_template && !line.is_on("dry-run") {
        line.add("dry-run", "server");
    }
    let Started::Paused(mut rendered, helm) = run(request, line, before, Audience::Becalm)? else {
        return Err(Diagnostic::new("Helm rendered nothing"));
    };
    if is_template {
        // Given nothing else, Helm prints just the hooks that it kept out of the stream.
        let printed = process::stdout_of("`helm template`", helm.resume(NOTHING)?)?;
        let hooks = printed.find("---\n").map_or("", |start| &printed[start..]);
        rendered.objects.extend(manifest::objects(hooks)?);
        rendered.stream.push_str(hooks);
        rendered.hidden_hooks.clear();
    }
    Ok(*rendered)
}

pub(super) fn copy_of(session: &Session, supplied: &Supplied) -> Result<ChartCopy> {
    let chart = Chart::load(Path::new(session.line.chart().unwrap_or_default()))?;
    ChartCopy::new(chart, supplied, session.helm.major()? == Major::Three)
}

fn run(
    request: Request,
    line: CommandLine,
    before: &Before,
    audience: Audience,
) -> Result<Started> {
    let session = Session::new(request.helm, line)?;
    let stored_values = before
        .history
        .current()
        .map_or(&Value::Null, |current| &current.values);
    let supplied = Supplied::read(&session, stored_values);
    let renderer = Renderer::new(&session, audience);
    let previous = Previous::new(request, before, &session.line);
    let copy = match copy_of(&session, &supplied) {
        Ok(copy) => copy,
        Err(cause) => return without_replay(&renderer, &previous, &supplied, &cause),
    };
    let context = Context {
        renderer: &renderer,
        copy: &copy,
        previous: &previous,
    };
    // If the chart does not render at all, Helm's own error says more than this one.
    let (earlier, adoption_failure) = match earlier_record(context) {
        Ok(earlier) => (earlier, None),
        Err(error) => (Earlier::default(), Some(error)),
    };
    let is_stored =
        audience == Audience::User && before.deployed.is_some() && !session.line.is_on("dry-run");
    match settle::settle(
        context,
        &earlier,
        &values_digest(&copy, &supplied),
        is_stored,
    )? {
        Outcome::Ended(helm) => Ok(Started::Ended(helm)),
        Outcome::CopyFailed => {
            let cause =
                Diagnostic::new("the chart does not render with its random calls intercepted");
            without_replay(&renderer, &previous, &supplied, &cause)
        }
        Outcome::Settled(_) if let Some(error) = adoption_failure => {
            Err(error.detail("Nothing was changed, as generated values would have been lost."))
        }
        Outcome::Settled(settled) => finish(context, *settled, earlier, &supplied),
    }
}

fn earlier_record(context: Context) -> Result<Earlier> {
    let before = context.previous.before;
    let (revision, cause) = match earlier::stored(before) {
        Ok(record) => {
            return Ok(Earlier {
                record,
                ..Earlier::default()
            });
        }
        Err(missing) => missing,
    };
    let has_held_checksums = |object: &Value| object.annotation(marks::CHECKSUMS).is_some();
    if !context.copy.may_draw() && !context.previous.objects.iter().any(has_held_checksums) {
        return Ok(Earlier::default());
    }
    let mut earlier = adoption::adopt(context, revision)?;
    let has_values = earlier
        .record
        .draws
        .values()
        .any(|entry| !entry.places.is_empty());
    if cause != NoRecord::Absent
        || before.deployed.is_some() && (has_values || !earlier.record.pins.is_empty())
    {
        earlier
            .warnings
            .insert(0, no_record(before, revision, cause));
    }
    Ok(earlier)
}

fn no_record(before: &Before, revision: &Revision, cause: NoRecord) -> Diagnostic {
    let holder = match before.deployed {
        Some(_) => format!("revision {}", revision.number),
        None => "the earlier render".into(),
    };
    let problem = match cause {
        NoRecord::Absent => {
            "has no record of its generated values: it was deployed without becalm, or by an earlier one"
        }
        NoRecord::Damaged => "has a damaged record of its generated values",
        NoRecord::TooNew => "has a record of its generated values from a later becalm",
    };
    Diagnostic::new(format!("{holder} {problem}")).detail("They are read back from its manifest.")
}

/// Changes with the values, so that a chart's own switch for a new password is not missed.
fn values_digest(copy: &ChartCopy, supplied: &Supplied) -> String {
    if !copy.may_look_up() {
        return String::new();
    }
    let mut form = Canonical::default();
    let defaults = copy.original.files.get(chart::VALUES);
    for text in supplied.texts.iter().chain(defaults) {
        form.bytes(text);
    }
    if !supplied.is_complete {
        form.text(&jiff::Timestamp::now().to_string());
    }
    form.finish().mark(&Default::default())
}

fn finish(
    context: Context,
    settled: Settled,
    earlier: Earlier,
    supplied: &Supplied,
) -> Result<Started> {
    let Settled {
        waiting: Waiting { render, helm },
        record,
        reasons,
        pinning,
        warnings,
    } = settled;
    let mut rendered = outcome::replayed(context, &render, &reasons, &pinning);
    rendered.user_stamps = stamps::set_by_user(context.previous, &render, supplied);
    rendered.warnings = [
        earlier.warnings,
        warnings,
        pinning.warnings,
        rendered.warnings,
    ]
    .concat();
    let replaced = earlier
        .record
        .draws
        .into_values()
        .filter(|entry| !entry.call.is_moment());
    for entry in replaced.filter(|entry| {
        entry
            .places
            .iter()
            .all(|place| place.field != "metadata.name")
    }) {
        if entry.call.product() != super::call::Product::Number {
            rendered.secrets.extend([entry.value, entry.private_key]);
        }
    }
    if context.previous.before.deployed.is_none() && !context.renderer.hides_objects()? {
        let constants = stateless::constants(context, &render)?;
        rendered.record_to_print =
            stateless::record_to_print(context, &render, &record, &constants)?;
        for (field, value) in constants {
            field.path.set(&mut rendered.objects[field.object], value);
        }
    }
    Ok(Started::Paused(Box::new(rendered), Paused(helm)))
}

/// Goes on with the chart itself, as plain Helm would.
fn without_replay(
    renderer: &Renderer,
    previous: &Previous,
    supplied: &Supplied,
    cause: &Diagnostic,
) -> Result<Started> {
    let Waiting { render, helm } = match renderer.plain(true)? {
        Attempt::Waiting(waiting) => *waiting,
        Attempt::Ended(helm) => return Ok(Started::Ended(renderer.explain_end(helm)?)),
    };
    let mut rendered = outcome::as_rendered(previous, &render);
    rendered.user_stamps = stamps::set_by_user(previous, &render, supplied);
    if renderer.session.helm.major()? == Major::Three {
        // The deployed hooks are the best guess at those that Helm 3 hides.
        rendered.hidden_hooks = previous
            .objects
            .iter()
            .filter(|object| object.is_hook())
            .cloned()
            .collect();
    }
    let warning = Diagnostic::new("generated values will rotate, as they do with plain Helm");
    rendered.warnings.push(warning.detail(cause.to_string()));
    Ok(Started::Paused(Box::new(rendered), Paused(helm)))
}
