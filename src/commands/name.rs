//! `becalm name`.

use std::collections::BTreeSet;

use crate::diagnostic::{Diagnostic, Result, unknown};
use crate::helm::{CommandLine, Helm};
use crate::k8s::kinds::SHORT_NAMES;
use crate::k8s::{Id, Object};
use crate::release::{Before, Deployed};

/// The name in the cluster of the object that the chart calls `wanted`, which is KIND/NAME.
pub fn run(helm: &Helm, line: &CommandLine, release: &str, wanted: &str) -> Result<String> {
    let Some((kind, name)) = wanted.split_once('/') else {
        return Err(
            Diagnostic::new(format!("`{wanted}` is not of the form KIND/NAME"))
                .hint(format!("try `Job/{wanted}`")),
        );
    };
    let mut deployed = Deployed::open(helm, line, Some(release))?;
    deployed.require_release()?;
    // After a failed upgrade, only the cluster tells which version it was given.
    if deployed.history.0.len() > 1 {
        deployed = deployed.fetch_stored()?;
    }
    let before = Before::in_cluster(&deployed);
    let mut names = BTreeSet::new();
    for (id, (_, object)) in &before.by_id {
        if is_kind(id, kind) && (id.name == name || object.name() == name) {
            names.insert(object.name());
        }
    }
    match Vec::from_iter(names)[..] {
        [only] => Ok(only.into()),
        [] => {
            let known: BTreeSet<String> = before.by_id.keys().map(Id::to_string).collect();
            Err(unknown("object", wanted, known.iter().map(String::as_str)))
        }
        ref several => Err(Diagnostic::new(format!(
            "release {release} has {wanted} in several namespaces, as {}",
            several.join(" and ")
        ))),
    }
}

/// In any of the ways that kubectl spells a kind.
fn is_kind(id: &Id, word: &str) -> bool {
    let (kind, word) = (id.kind.to_lowercase(), word.to_lowercase());
    word == kind || word.strip_suffix('s') == Some(&kind) || SHORT_NAMES.contains(&(&kind, &word))
}
