//! `becalm prune`.

use crate::apply::prune::{self, Deleting, Pruned};
use crate::cluster::Cluster;
use crate::diagnostic::Result;
use crate::helm::{CommandLine, Helm};
use crate::plan::Current;
use crate::plan::prune::Pruning;
use crate::release::{
    Store,
    listing::{self, Search},
};
use crate::settings::Settings;

/// `line` says which cluster.
pub fn run(
    helm: &Helm,
    line: &CommandLine,
    name: &str,
    settings: &Settings,
    deleting: &Deleting,
) -> Result<Vec<Pruned>> {
    let cluster = Cluster::connect_for(helm, line)?;
    let store = Store::new(helm, line, &cluster, name);
    let deployed = store.baseline_of(store.history()?);
    deployed.require_release()?;
    let listing = listing::generations(&cluster, &deployed, &[], Search::Thorough)?;
    if let Some(error) =
        listing.gap("nothing was pruned, since not all older generations can be listed")
    {
        return Err(error);
    }
    let generations = listing.objects;

    // A deploy that began after the release was read may have created what now looks like a leftover.
    let deployed = store.baseline_of(store.history()?);
    store.refuse_in_progress(&deployed.history)?;
    deployed.require_release()?;

    let current = Current::new(deployed.history.objects(), &deployed.release);
    let pruning = Pruning::of_all(&generations, &current, settings);
    prune::run(&cluster, &deployed, &pruning, &generations, deleting)
}
