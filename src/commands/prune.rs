//! `becalm prune`.

use crate::apply::prune::{self, Deleting, Pruned};
use crate::diagnostic::Result;
use crate::helm::{CommandLine, Helm};
use crate::plan::Current;
use crate::plan::prune::Pruning;
use crate::release::{Deployed, Search};
use crate::settings::Settings;

/// `line` says which cluster.
pub fn run(
    helm: &Helm,
    line: &CommandLine,
    name: &str,
    settings: &Settings,
    deleting: &Deleting,
) -> Result<Vec<Pruned>> {
    let deployed = Deployed::open(helm, line, Some(name))?;
    deployed.require_release()?;
    let listing = deployed.list_generations(&[], Search::Thorough)?;
    if let Some(error) =
        listing.gap("nothing was pruned, since not all older generations can be listed")
    {
        return Err(error);
    }
    let generations = listing.objects;

    // A deploy that began after the release was read may have created what now looks like a leftover.
    let deployed = deployed.reread_history(helm, line)?;
    deployed.refuse_pending()?;
    deployed.require_release()?;

    let current = Current::new(deployed.history.objects(), &deployed.release);
    let pruning = Pruning::of_all(&generations, &current, settings);
    prune::run(&deployed, &pruning, &generations, deleting)
}
