//! `becalm name`.

use std::collections::BTreeSet;

use crate::cluster::Cluster;
use crate::diagnostic::{Diagnostic, Result, unknown};
use crate::helm::{CommandLine, Helm};
use crate::k8s::{Object, kinds};
use crate::release::{Baseline, Store};

/// The name in the cluster of the object that the chart calls `wanted`, which is KIND/NAME.
pub fn run(helm: &Helm, line: &CommandLine, release: &str, wanted: &str) -> Result<String> {
    let Some((kind, name)) = wanted.split_once('/') else {
        return Err(
            Diagnostic::new(format!("`{wanted}` is not of the form KIND/NAME"))
                .hint(format!("try `Job/{wanted}`")),
        );
    };
    let cluster = Cluster::connect_for(helm, line)?;
    let store = Store::new(helm, line, &cluster, release);
    let history = store.history()?;
    // After a failed upgrade, only the cluster tells which version it was given.
    let baseline = if history.0.len() > 1 {
        Baseline::read(&cluster, store.release(), history)?
    } else {
        store.baseline_of(history)
    };
    baseline.require_release()?;
    let mut names = BTreeSet::new();
    for (id, object) in baseline.predecessors() {
        if kinds::is_called(&id.kind, kind) && (id.name == name || object.name() == name) {
            names.insert(object.name());
        }
    }
    match Vec::from_iter(names)[..] {
        [only] => Ok(only.into()),
        [] => {
            let known: BTreeSet<String> = baseline
                .predecessors()
                .map(|(id, _)| id.to_string())
                .collect();
            Err(unknown("object", wanted, known.iter().map(String::as_str)))
        }
        ref several => Err(Diagnostic::new(format!(
            "release {release} has {wanted} in several namespaces, as {}",
            several.join(" and ")
        ))),
    }
}
