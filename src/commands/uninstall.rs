//! `becalm helm uninstall`: Helm's own, and then whatever becalm kept beside the manifest.

use super::Outcome;
use super::{Task, finished, prune, variant_clean};
use crate::diagnostic::{Diagnostic, Result};
use crate::helm::CommandLine;
use crate::k8s::{Object, marks};
use crate::plan::prune::{Current, Stale};
use crate::plan::variant::Scope;
use crate::release::Deployed;

pub fn run(task: &Task, line: &CommandLine) -> Result<Outcome> {
    let sites = line
        .operands()
        .into_iter()
        .map(|name| Deployed::open(task.helm, line, Some(name)))
        .collect::<Result<Vec<_>>>()?;
    let mut outcome = Outcome::of(&task.helm.run(line)?);
    if outcome.code != 0 || line.is_on("dry-run") {
        return Ok(outcome);
    }
    let propagation = if line.value("cascade") == Some("orphan") {
        "Orphan"
    } else {
        prune::USUAL.propagation
    };
    for site in &sites {
        clean_variants(site, &mut outcome);
        let nothing = Current::new(std::iter::empty(), &site.release);
        let mut leftovers = site.neighbours(site.history.objects(), true)?;
        // Helm has just deleted the manifest's own objects.
        let is_leftover = |live: &serde_json::Value| {
            live.annotation(marks::RETIRED).is_some()
                || live.metadata()["deletionTimestamp"].is_null()
        };
        leftovers.retain(|live| nothing.has_outlived(live) && is_leftover(live));
        leftovers.extend(
            site.cluster
                .get(&finished::record_of(&site.release))
                .ok()
                .flatten(),
        );
        let stale: Vec<Stale> = leftovers
            .iter()
            .map(|live| Stale {
                live,
                reason: "left from the release",
            })
            .collect();
        outcome.pruned.extend(prune::delete_all(
            site,
            &stale,
            prune::Manner {
                propagation,
                dry_run: false,
            },
        ));
    }
    Ok(outcome)
}

/// Helm has succeeded, and a user who may not look for variants must still be able to uninstall.
fn clean_variants(site: &Deployed, outcome: &mut Outcome) {
    match variant_clean::clean(
        &site.cluster,
        Scope {
            release: &site.release,
            variant: None,
        },
        false,
    ) {
        Ok(cleaned) => {
            outcome.code |= u8::from(
                cleaned
                    .deleted
                    .iter()
                    .any(|deleted| deleted.failure.is_some()),
            );
            outcome.pruned.extend(cleaned.deleted);
            outcome.warnings.extend(cleaned.warnings);
        }
        Err(error) => outcome.warnings.push(
            Diagnostic::new(format!(
                "cannot look for variants of release {}: {error}",
                site.release.name
            ))
            .hint("`becalm variant clean` removes them without the release"),
        ),
    }
}
