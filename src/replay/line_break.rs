//! Before any post-renderer sees a document, Helm 4 trims it. A block scalar at its end so loses the final line break
//! that it had when plain Helm deployed it.

use serde_json::Value;

use crate::k8s::lists::counterpart;
use crate::k8s::{Object, marks};
use crate::yaml::path::{Path, leaves};

/// The fields of an object in `stream` that differ from the deployed ones only by that loss, with their
/// deployed values.
pub fn lost(rendered: &Value, deployed: &Value, stream: &str) -> Vec<(Path, Value)> {
    if rendered.annotation(marks::HELM_FILENAME).is_none() || rendered.is_definition() {
        return Vec::new();
    }
    let ends_a_document = |path: &Path| {
        let last_line = path
            .get(rendered)
            .as_str()
            .and_then(|text| text.lines().last())
            .unwrap_or_default();
        // In a block, nothing but indentation comes before it.
        let ending = format!("  {last_line}\n");
        stream.ends_with(&ending) || stream.contains(&format!("{ending}---"))
    };
    let restore = |(path, value): (Path, &Value)| {
        let old = counterpart(rendered, &path, deployed);
        let is_trimmed =
            value.is_string() && old != value && old.as_str().map(str::trim_end) == value.as_str();
        (is_trimmed && ends_a_document(&path)).then(|| (path, old.clone()))
    };
    leaves(rendered).into_iter().filter_map(restore).collect()
}
