//! Renders a chart so that its generated values stay as they were deployed.

pub mod lab;

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};
use std::process::Output;

use serde_json::Value;

use crate::diagnostic::{Diagnostic, Result};
use crate::helm::relay::{Relay, Streams};
use crate::helm::{CommandLine, Helm, Session};
use crate::k8s::{Id, Object, manifest};
use crate::release::history::History;
use crate::release::{Before, baseline};
use crate::settings::{Options, Requests};
use crate::volatile::{self, Held, Past};
use lab::Lab;

/// What the user asks of a render, beyond Helm's command line.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub helm: &'a Helm,
    pub options: &'a Options,
    pub requests: &'a Requests,
}

/// A chart as Helm rendered it, before the filter's rules.
pub struct Rendered {
    /// The text of `objects`, for `manifest::replace` to keep its comments and quoting.
    pub stream: String,
    pub objects: Vec<Value>,
    /// The hooks that Helm 3 keeps out of the stream.
    pub hidden_hooks: Vec<Value>,
    pub generated: Vec<Generated>,
    /// Generated values, new and old, that no message may show.
    pub secrets: Vec<String>,
    /// The workloads that plain Helm restarts on every deploy.
    pub restless: HashSet<Id>,
    /// For each workload, the stamp keys that the user's values set to ask for a restart.
    pub user_stamps: HashMap<Id, Vec<String>>,
    pub warnings: Vec<Diagnostic>,
}

/// A generated value, by the first place that it lands in.
#[derive(Clone, Debug, PartialEq)]
pub struct Generated {
    pub object: Id,
    pub field: String,
    pub reason: Reason,
}

/// Why a generated value is kept or new.
#[derive(Clone, Debug, PartialEq)]
pub enum Reason {
    Unchanged,
}

impl Reason {
    pub fn keeps(&self) -> bool {
        *self == Self::Unchanged
    }
}

impl std::fmt::Display for Reason {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("it was deployed, and nothing asks for a new one")
    }
}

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
    let session = Session::new(request.helm, line)?;
    let mut run = session.start(Streams::Inherited)?;
    match Lab::beside(&session, &mut run)? {
        Some(lab) => Ok(Started::Paused(
            Box::new(rendered(&request, lab, before)?),
            Paused(run),
        )),
        None => Ok(Started::Ended(run.finish()?)),
    }
}

/// Renders as that command would, and prints and applies nothing.
pub fn dry_run(request: Request, line: CommandLine, before: &Before) -> Result<Rendered> {
    let session = Session::new(request.helm, line)?;
    rendered(&request, Lab::beside_dry_run(&session)?, before)
}

fn rendered(request: &Request, mut lab: Lab, before: &Before) -> Result<Rendered> {
    let held = hold(request, &mut lab, before)?;
    let hidden_hooks = hidden_hooks(request, &lab, &held, before.history)?;
    let renewal =
        |(id, path, reason)| Diagnostic::new(format!("{id} takes a new value at {path}: {reason}"));
    let kept = |(object, path): (Id, crate::yaml::path::Path)| Generated {
        object,
        field: path.to_string(),
        reason: Reason::Unchanged,
    };
    Ok(Rendered {
        stream: lab.experiment.stream,
        objects: held.objects,
        hidden_hooks,
        generated: held.fields.into_iter().map(kept).collect(),
        secrets: held.secrets,
        restless: held.restless,
        user_stamps: HashMap::new(),
        warnings: lab
            .warnings
            .into_iter()
            .chain(held.renewed.into_iter().map(renewal))
            .collect(),
    })
}

fn hold(task: &Request, lab: &mut Lab, before: &Before) -> Result<Held> {
    let current = before.history.current().filter(|_| before.site.is_some());
    let compare_values = lab.values_comparison();
    let changed_values = LazyCell::new(|| compare_values(&before.release.name, current?.number));
    let past = Past {
        objects: baseline::unversioned(
            &before
                .given
                .iter()
                .map(|(_, object)| *object)
                .collect::<Vec<_>>(),
        ),
        namespace: &before.release.namespace,
        settings: &task.options.settings,
        rotate: &task.requests.rotate,
        is_first_revision: current.is_some_and(|current| current.number == 1),
        is_other_chart_version: current
            .zip(lab.chart_version())
            .is_some_and(|(old, new)| old.chart_version != new),
        changed_values: &|| (*changed_values).clone(),
    };
    let mut held = lab.hold(&past, before.history.next_number())?;
    if before.site.is_none() {
        volatile::steady(&lab.experiment, &task.options.settings, &mut held);
    }
    Ok(held)
}

/// The hooks that Helm 3 keeps from the post-renderer. If the extra render failed, the stored ones are the best guess.
fn hidden_hooks(task: &Request, lab: &Lab, held: &Held, history: &History) -> Result<Vec<Value>> {
    let with_real_names = |hooks: &String| {
        held.aliases
            .iter()
            .fold(hooks.clone(), |hooks, (seen, real)| {
                hooks.replace(seen, real)
            })
    };
    match (&lab.hidden_hooks, history.latest()) {
        (Some(hooks), _) => manifest::objects(&with_real_names(hooks)),
        (None, Some(latest)) if task.helm.major()? == 3 => Ok(latest
            .objects
            .iter()
            .filter(|object| object.is_hook())
            .cloned()
            .collect()),
        (None, _) => Ok(Vec::new()),
    }
}
