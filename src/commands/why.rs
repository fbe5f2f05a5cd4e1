//! `becalm why`.

use crate::apply::explanation;
use crate::cluster::Cluster;
use crate::diagnostic::{Diagnostic, Result};
use crate::helm::{CommandLine, Helm};
use crate::plan::explanation::Explanation;
use crate::release::{Revision, Store};

/// The revision with this number, or the latest, and what its deploy left.
pub fn run(
    helm: &Helm,
    line: &CommandLine,
    release: &str,
    number: Option<u64>,
) -> Result<(Revision, Explanation)> {
    let cluster = Cluster::connect_for(helm, line)?;
    let store = Store::new(helm, line, &cluster, release);
    let Some(revision) = store.revision_through_helm(number.unwrap_or(0))? else {
        let error = match number {
            Some(number) => format!("Helm has no revision {number} of release {release}"),
            None => format!("there is no release {release}"),
        };
        return Err(Diagnostic::new(error).hint("`helm history` lists the revisions of a release"));
    };
    match explanation::read(&revision)? {
        Some(explanation) => Ok((revision, explanation)),
        None => {
            let cause = if revision.status.is_in_progress() {
                "Its deploy has not ended."
            } else {
                "It was deployed without becalm or by an earlier one, or its deploy was cut off."
            };
            let error = format!(
                "revision {} of release {release} has no explanation",
                revision.number
            );
            Err(Diagnostic::new(error).detail(cause))
        }
    }
}
