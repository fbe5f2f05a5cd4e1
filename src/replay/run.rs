//! The way in: from a command line and what was deployed to a [`Rendered`].

use std::ops::ControlFlow::{self, Break, Continue};
use std::path::Path;
use std::process::Output;

use serde_json::Value;

use super::account::secret_fields::{self, Chosen};
use super::account::{certificates, digest, user_values};
use super::adopt::{StartingRecord, replaced, starting};
use super::context::{Context, Occasion};
use super::deploy::Deploy;
use super::instrument::{ChartCopy, Reporting};
use super::interface::{Rendered, Request};
use super::keep::{Settled, settle};
use super::record::{Memory, NoRecord, Record, Successors};
use super::render::{Attempt, Audience, HelmRenderer, NoRender, Paused, Render, Waiting};
use super::stateless::constants;
use super::{account, adopt, stamps};
use crate::cluster::Mirror;
use crate::diagnostic::{Diagnostic, Result};
use crate::digest::Canonical;
use crate::helm::chart::{self, Chart};
use crate::helm::supplied::{Supplied, secrets_among, settings_in};
use crate::helm::{Major, Session, crds, process};
use crate::k8s::{Object, marks};
use crate::release::{Baseline, ChartVersion, Revision, RevisionStatus, Source, key};
use crate::secrets::seen;
use crate::yaml::path::leaves;

pub enum Started {
    /// Helm has rendered the chart, and waits for the manifest to apply.
    Paused(Box<Rendered>, Paused),
    /// Helm ended without a render, and has said why.
    Ended(Output),
}

/// One Helm command on its way to a render.
pub struct Replay<'a> {
    renderer: HelmRenderer<'a>,
    supplied: Supplied,
    /// Those among the user's values.
    secrets: Vec<String>,
    /// The error is why the chart cannot be copied.
    copy: Result<ChartCopy>,
}

impl<'a> Replay<'a> {
    /// Copies the chart. The baseline need not have its live objects yet.
    pub fn new(
        session: &'a Session,
        baseline: &Baseline,
        audience: Audience,
        mirror: Option<&'a Mirror>,
    ) -> Self {
        let stored_values = baseline
            .history
            .current()
            .map_or(&Value::Null, |current| &current.values);
        let supplied = Supplied::read(session, stored_values);
        // Helm may quote one of these in an error.
        let mut secrets = supplied.secrets();
        secrets.extend(secrets_among(&settings_in(stored_values)));
        seen::learn([], &secrets);

        let mut copy = copy_of(session, &supplied);
        if let Ok(copy) = &mut copy
            && baseline.is_release()
        {
            copy.key_template = key::template(baseline.key);
        }
        let mut renderer = HelmRenderer::new(session, audience, &baseline.release.namespace);
        // A plugin that fetches values may need the user's own kubeconfig.
        renderer.mirror = mirror.filter(|_| supplied.is_complete);
        Self {
            renderer,
            supplied,
            secrets,
            copy,
        }
    }

    /// After a deploy that succeeded, the first render does not depend on the live objects, and need not wait for them.
    /// Tells whether this is such a case.
    pub fn start_helm_early(&self, baseline: &Baseline) -> Result<bool> {
        if let [only] = &baseline.history.0[..]
            && only.status == RevisionStatus::Deployed
            && let (Ok(copy), Ok(mut record)) = (&self.copy, starting::stored(baseline))
        {
            add_remembered(&mut record, baseline);
            record.values = values_digest(copy, &self.supplied);
            self.renderer.start_early(copy, record)?;
            return Ok(true);
        }
        Ok(false)
    }

    pub fn run(self, request: Request, baseline: &Baseline) -> Result<Started> {
        let mut started = self.render(request, baseline)?;
        if let Started::Paused(rendered, _) = &mut started {
            // An experiment that a signal has ended looks like one that the chart does not render for.
            process::check_interrupt()?;
            rendered.secrets.extend(self.secrets);
            let objects = rendered.objects.iter().chain(&rendered.hidden_hooks);
            seen::learn(objects, &rendered.secrets);
        }
        Ok(started)
    }

    fn render(&self, request: Request, baseline: &Baseline) -> Result<Started> {
        let Self {
            renderer, supplied, ..
        } = self;
        let (session, is_plan) = (renderer.session, renderer.audience == Audience::Becalm);
        let deploy = Deploy::new(request, baseline, &session.line);
        let occasion = Occasion {
            is_helm_3: session.helm.major()? == Major::Three,
            is_template: session.line.subcommand() == "template",
            is_plan,
            stores_revision: !is_plan && baseline.is_release() && !session.line.is_on("dry-run"),
            needs_digest: is_plan || request.requests.expect.is_some(),
        };
        let copy = match &self.copy {
            Ok(copy) => copy,
            Err(cause) => return without_replay(renderer, &deploy, occasion, supplied, cause),
        };
        let context = Context {
            renderer,
            copy,
            deploy: &deploy,
            occasion,
        };
        match with_the_copy(context, supplied)? {
            Break(NoRender::Ended(helm)) => Ok(Started::Ended(helm)),
            Break(NoRender::CopyFailed) => {
                let cause =
                    Diagnostic::new("the chart does not render with its random calls intercepted");
                without_replay(renderer, &deploy, occasion, supplied, &cause)
            }
            Continue(Replayed { rendered, render }) => {
                let helm = renderer.pause(renderer.take_candidate()?, &render);
                let helm = helm.skipping(rendered.skipped_hooks.clone());
                Ok(Started::Paused(Box::new(rendered), helm))
            }
        }
    }
}

pub(super) fn copy_of(session: &Session, supplied: &Supplied) -> Result<ChartCopy> {
    let chart = Chart::load(Path::new(session.line.chart().unwrap_or_default()))?;
    ChartCopy::new(chart, supplied, Reporting::of(session)?)
}

pub(super) struct Replayed {
    pub rendered: Rendered,
    /// The candidate that it was made from.
    pub render: Render,
}

/// All of replay that does not depend on what renders the chart.
pub(super) fn with_the_copy(
    context: Context,
    supplied: &Supplied,
) -> Result<ControlFlow<NoRender, Replayed>> {
    // If the chart does not render at all, Helm's own error says more than this one.
    let (mut earlier, adoption_failure) = match starting_record(context) {
        Ok(earlier) => (earlier, None),
        Err(error) => (StartingRecord::default(), Some(error)),
    };
    add_remembered(&mut earlier.record, context.deploy.baseline);
    match settle::settle(context, &earlier, &values_digest(context.copy, supplied))? {
        Break(failure) => Ok(Break(failure)),
        Continue(_) if let Some(error) = adoption_failure => {
            Err(error.detail("Nothing was changed, as generated values would have been lost."))
        }
        Continue(settled) => finish(context, settled, earlier, supplied).map(Continue),
    }
}

fn add_remembered(record: &mut Record, baseline: &Baseline) {
    record.recall(&baseline.remembered);
    record.leave_out(&baseline.release.namespace);
}

fn starting_record(context: Context) -> Result<StartingRecord> {
    let baseline = context.deploy.baseline;
    let starting::Unrecorded { revision, cause } = match starting::stored(baseline) {
        Ok(record) => return adopt::complete(context, record),
        Err(missing) => missing,
    };
    let has_held_checksums = |object: &Value| object.annotation(marks::CHECKSUMS).is_some();
    let mut earlier = StartingRecord::default();
    if context.copy.may_draw() || context.deploy.objects.iter().any(has_held_checksums) {
        earlier = adopt::adopt(context, revision)?;
    }
    if let Some(revision) = revision {
        let warning = replaced::by_plain_helm(context.deploy, revision, &earlier);
        earlier
            .warnings
            .extend(warning.filter(|_| cause == NoRecord::Absent));
        Successors::of(revision).put_into(&mut earlier.record);
    }
    let has_marks = |object: &Value| {
        leaves(object)
            .iter()
            .any(|(path, _)| path.outward().next() == Some(marks::CONFIG_HASH))
    };
    earlier.may_have_other_line_breaks = !context.occasion.is_helm_3
        && context
            .deploy
            .objects
            .iter()
            .filter(|object| !object.is_definition())
            .any(has_marks);
    // To adopt a release is routine. Each value that is lost by it gets a warning of its own.
    if cause != NoRecord::Absent {
        earlier.warnings.insert(0, no_record(revision, cause));
    }
    Ok(earlier)
}

fn no_record(revision: Option<&Revision>, cause: NoRecord) -> Diagnostic {
    let holder = match revision {
        Some(revision) => format!("revision {}", revision.number),
        None => "the earlier render".into(),
    };
    let problem = match cause {
        NoRecord::Absent | NoRecord::Damaged => "has a damaged record of its generated values",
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
    // Values that cannot be read count as changed every time.
    if !supplied.is_complete {
        form.text(&supplied.read_at.to_string());
    }
    form.finish().mark(&Default::default())
}

/// Hands a settled render on. With no release, it first gets what `stateless/` adds.
fn finish(
    context: Context,
    settled: Settled,
    earlier: StartingRecord,
    supplied: &Supplied,
) -> Result<Replayed> {
    let Settled {
        render,
        record,
        reasons,
        pinning,
        at_deployed_time,
        skipped_hooks,
        warnings,
    } = settled;
    let mut rendered = account::replayed(context, &render, &reasons, &pinning);
    if let Some(earlier) = &at_deployed_time {
        rendered.hooks_at_deployed_time = account::hooks_in(earlier, &render);
    }
    add_from_chart(
        &mut rendered,
        &context.copy.original,
        &render,
        context.deploy,
    )?;
    if context.occasion.needs_digest {
        let masks = digest::masks(context, &render, &reasons, &record).unwrap_or_else(|_| {
            rendered.warnings.push(Diagnostic::new(
                "the chart does not render with other generated values, so no deploy will match this plan's digest",
            ));
            Vec::new()
        });
        rendered.digest = Some(digest::digest(context.deploy, &rendered, &masks, supplied));
    }
    rendered.drawn_stamps = stamps::drawn(context.deploy, &render);
    let chosen = Chosen {
        render: &render,
        reasons: &reasons,
        record: &record,
        earlier: &earlier.record,
        changes: &pinning.changes,
    };
    let is_upgrade = !context.deploy.objects.is_empty();
    if context.deploy.is_client_dry_run && is_upgrade && !render.log.lookups.is_empty() {
        // Each password that the chart keeps by `lookup` would look replaced.
        let warning = Diagnostic::new(
            "the chart's `lookup` finds nothing in this dry run, so its passwords are not checked",
        );
        let hint = "`becalm plan` and --dry-run=server show what the upgrade would do";
        rendered.warnings.push(warning.hint(hint));
    } else {
        rendered.secret_fields = secret_fields::find(context, &chosen);
    }
    rendered.skipped_hooks = skipped_hooks;
    rendered.warnings = [
        user_values::warnings(context, &render, supplied)?,
        earlier.warnings,
        warnings,
        pinning.warnings,
        rendered.warnings,
        certificates::warnings(
            &render,
            context.deploy.namespace(),
            jiff::Timestamp::now().as_second(),
        ),
    ]
    .concat();
    rendered
        .secrets
        .extend(account::values_to_mask(&earlier.record));
    rendered.secrets.extend(account::values_to_mask(&record));
    rendered.secrets.extend(values_before_patches(context));
    if !context.deploy.baseline.is_release() {
        constants::finish(context, &render, record, &mut rendered)?;
    }
    Ok(Replayed { rendered, render })
}

/// Adds the chart's version and its CRDs. Helm does not read `crds/` in an upgrade, so a fault there stops one only if it
/// is to apply them.
fn add_from_chart(
    rendered: &mut Rendered,
    chart: &Chart,
    render: &Render,
    deploy: &Deploy,
) -> Result<()> {
    if !deploy.baseline.is_release() {
        return Ok(());
    }
    // Helm has read these files too, and has refused the chart if they are wrong.
    let metadata = chart.metadata().unwrap_or_default();
    if let Some((_, own)) = metadata.iter().find(|(folder, _)| folder.is_empty()) {
        rendered.chart = ChartVersion::of(own);
    }
    match crds::of(chart, &render.log.crds) {
        Ok(definitions) => rendered.definitions = definitions,
        Err(error) if deploy.request.requests.upgrade_crds => return Err(error),
        Err(error) => {
            let warning = Diagnostic::new("the chart's crds/ are not compared with the cluster's");
            rendered.warnings.push(warning.detail(error.to_string()));
        }
    }
    Ok(())
}

/// To Helm, a chart that helmfile has patched is plain text. Its memory tells which values in it were generated.
fn values_before_patches(context: Context) -> Vec<String> {
    let own = context.copy.original.files.get(Memory::FILE);
    let revisions = context.deploy.baseline.history.0.iter();
    let memories = revisions
        .filter_map(Memory::in_revision)
        .chain(own.map(|it| Memory::unpack(it)));
    memories
        .flatten()
        .flat_map(|memory| account::values_to_mask(&memory.record))
        .collect()
}

/// Goes on with the chart itself, as plain Helm would.
fn without_replay(
    renderer: &HelmRenderer,
    deploy: &Deploy,
    occasion: Occasion,
    supplied: &Supplied,
    cause: &Diagnostic,
) -> Result<Started> {
    let Waiting { render, helm } = match renderer.plain()? {
        Attempt::Waiting(waiting) => *waiting,
        Attempt::Ended(helm) => return Ok(Started::Ended(renderer.explain_end(helm)?)),
    };
    let mut rendered = account::as_rendered(&render);
    if occasion.is_helm_3 {
        // The deployed hooks are the best guess at those that Helm 3 hides.
        rendered.hidden_hooks = deploy
            .objects
            .iter()
            .filter(|object| object.is_hook())
            .cloned()
            .collect();
    }
    let chart = Path::new(renderer.session.line.chart().unwrap_or_default());
    match Chart::load(chart) {
        Ok(chart) => add_from_chart(&mut rendered, &chart, &render, deploy)?,
        Err(error) if deploy.request.requests.upgrade_crds => return Err(error),
        // The warning below gives the same cause.
        Err(_) => {}
    }
    if occasion.needs_digest {
        rendered.digest = Some(digest::digest(deploy, &rendered, &[], supplied));
    }
    if !matches!(deploy.baseline.source, Source::Nothing) {
        let Attempt::Waiting(second) = renderer.plain()? else {
            return Err(Diagnostic::new("a further render of the chart failed").nothing_changed());
        };
        rendered.secret_fields =
            secret_fields::without_replay(deploy, &render, &second.render, cause);
    }
    let warning = Diagnostic::new("generated values cannot be kept for this chart");
    rendered.warnings.push(warning.detail(cause.to_string()));
    Ok(Started::Paused(
        Box::new(rendered),
        renderer.pause(helm, &render),
    ))
}
