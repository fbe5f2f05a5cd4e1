//! `becalm variant up`.

use super::pipeline::Pipeline;
use super::{Task, upgrade};
use crate::apply::Waiter;
use crate::diagnostic::{Diagnostic, Result};
use crate::helm::CommandLine;
use crate::release::RevisionStatus;
use crate::secrets::Redactor;
use crate::variant::copies::{self, Originals, VariantSpec};
use crate::variant::up::{Launch, Launched};
use crate::variant::{Variant, awaited_jobs};

/// `line` is a `helm upgrade`. For a baseline it needs no chart.
pub fn up(task: &Task, mut line: CommandLine, name: &str, spec: &VariantSpec) -> Result<Launched> {
    let waiter = Waiter::new(line.timeout()?, task.progress);
    let is_dry_run = line.is_on("dry-run");
    line.remove(&["dry-run"]);

    // A canary is a copy of what an upgrade would apply. That plan's refusals are about updating the release itself,
    // which is not to happen.
    let (pipeline, upgrade, warnings) = match spec.variant {
        Variant::Baseline => (Pipeline::open(task, line, Some(name))?, None, Vec::new()),
        Variant::Canary => {
            let (plan, pipeline) = upgrade::plan(task, line)?;
            let plan = plan.into_report();
            (pipeline, Some(plan.manifest.objects), plan.warnings)
        }
    };
    let deployed = &pipeline.baseline;
    deployed.require_release()?;
    pipeline.store().refuse_in_progress(&deployed.history)?;
    let primary = match deployed.history.current() {
        Some(current) if current.status == RevisionStatus::Deployed => &current.objects,
        _ => {
            let message = format!(
                "no revision of release {name} was deployed with success, so it has no primary"
            );
            return Err(Diagnostic::new(message));
        }
    };

    let originals = Originals {
        release: &deployed.release,
        objects: upgrade.as_ref().unwrap_or(primary),
        deployed: primary,
        live: &deployed.live,
        hash_key: &task.options.hash_key,
    };
    let copies = copies::copies(&originals, spec)?;

    awaited_jobs::refuse_missing(&pipeline.cluster, &originals, &copies.objects, spec.variant)?;

    let every_version = originals
        .objects
        .iter()
        .chain(primary)
        .chain(deployed.live.values());
    let launch = Launch {
        cluster: &pipeline.cluster,
        release: &deployed.release,
        variant: spec.variant,
        redactor: Redactor::new(every_version, &[]),
        key: deployed.key,
        waiter,
    };
    Ok(Launched {
        warnings: [warnings, copies.warnings].concat(),
        ..launch.run(&copies.objects, is_dry_run)?
    })
}
