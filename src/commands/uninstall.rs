//! `becalm helm uninstall`: Helm's own, and then whatever becalm kept beside the manifest.

use kube::api::PropagationPolicy;

use super::Task;
use crate::apply::Outcome;
use crate::apply::prune::{Deleting, delete_all};
use crate::diagnostic::{Diagnostic, Result};
use crate::helm::CommandLine;
use crate::plan::JobRecord;
use crate::plan::prune::after_uninstall;
use crate::release::{Deployed, Search};
use crate::variant::{VariantSet, clean};

pub fn run(task: &Task, line: &CommandLine) -> Result<Outcome> {
    let mut releases = Vec::new();
    for name in line.operands() {
        releases.push(Deployed::open(task.helm, line, Some(name))?);
    }
    let mut outcome = Outcome::of(&task.helm.run(line)?);
    if outcome.code != 0 || line.is_on("dry-run") {
        return Ok(outcome);
    }
    let deleting = Deleting::With(match line.value("cascade") {
        Some("orphan") => PropagationPolicy::Orphan,
        _ => PropagationPolicy::Background,
    });
    for deployed in &releases {
        clean_variants(deployed, &mut outcome);
        let listing = deployed.list_generations(&[], Search::Thorough)?;
        outcome
            .warnings
            .extend(listing.gap("older generations that cannot be listed stay in the cluster"));
        let generations = listing.objects;
        // If it cannot be read, the garbage collector removes it, along with Helm's record that owns it.
        let job_record = deployed
            .cluster
            .get(&JobRecord::identity(&deployed.release))
            .unwrap_or_default();
        let deletions = after_uninstall(&deployed.release, &generations, job_record.as_ref());
        outcome
            .pruned
            .extend(delete_all(&deployed.cluster, &deletions, &deleting));
    }
    Ok(outcome)
}

/// Helm has succeeded, and a user who may not look for variants must still be able to uninstall.
fn clean_variants(deployed: &Deployed, outcome: &mut Outcome) {
    let both = VariantSet {
        release: &deployed.release,
        variant: None,
    };
    match clean::clean(&deployed.cluster, both, false) {
        Ok(cleaned) => {
            if cleaned
                .deleted
                .iter()
                .any(|deleted| deleted.failure.is_some())
            {
                outcome.code = 1;
            }
            outcome.pruned.extend(cleaned.deleted);
            outcome.warnings.extend(cleaned.warnings);
        }
        Err(error) => {
            let message = format!(
                "cannot look for variants of release {}: {error}",
                deployed.release.name
            );
            let [baseline, canary] = ["baseline", "canary"].map(|variant| {
                deployed.cluster.suggest(&format!(
                    "becalm variant clean {variant} {}",
                    deployed.release.name
                ))
            });
            let way_out = format!("{baseline} and {canary} remove them without the release");
            outcome
                .warnings
                .push(Diagnostic::new(message).hint(way_out));
        }
    }
}
