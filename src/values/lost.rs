//! Values that the deployed revision had and this one lacks, and defaults that never arrive.

use serde_json::Value;

use super::known::{GLOBAL, Known};
use super::suspects::Search;
use super::tree::{are_same, has, overrides, settings};
use crate::release::Revision;
use crate::yaml::path::{Path, is_empty};

/// The keys that the user set for the deployed revision, and that go back to another default now.
pub fn dropped(known: &Known, values: &Value, deployed: &Revision) -> Vec<Path> {
    let mut paths = settings(&deployed.values);
    paths.retain(|path| {
        let (earlier, default) = (path.get(&deployed.values), path.get(&known.defaults));
        !overrides(values, path) && differ(earlier, default)
    });
    if paths.is_empty() {
        return paths;
    }
    // To mend a typo, or to follow a key that the chart has renamed, loses nothing.
    let search = Search::new(
        known,
        &deployed.chart["values"],
        &deployed.values,
        &deployed.objects,
    );
    for suspect in search.suspects().iter().filter(|it| !it.nearest.is_empty()) {
        paths.retain(|path| !path.starts_with(&suspect.path));
    }
    paths
}

/// The keys whose default is new or changed since `earlier`, which `--reuse-values` puts in place of the chart's.
pub fn hidden_defaults(known: &Known, values: &Value, earlier: &Value) -> Vec<Path> {
    let mut paths = settings(&known.defaults);
    paths.retain(|path| {
        let (old, new) = (path.get(earlier), path.get(&known.defaults));
        // A subchart's own default applies unless Helm stored another. Its `global` is only a copy of the chart's.
        let is_replaced = has(&known.own_defaults, path)
            || has(earlier, path) && path.outward().all(|key| key != GLOBAL);
        is_replaced && !overrides(values, path) && differ(old, new)
    });
    paths
}

/// To a template, one empty value is as good as another.
fn differ(ours: &Value, theirs: &Value) -> bool {
    let are_empty = is_empty(ours) && is_empty(theirs);
    !are_empty && !are_same(ours, theirs)
}
