//! A pod template carries a hash of the config that it reads, so its pods restart when that changes.

use std::collections::BTreeSet;

use super::draft::Draft;
use crate::diagnostic::Result;
use crate::k8s::marks;

pub fn apply(draft: &mut Draft) -> Result<()> {
    if draft.has_immutable_template() {
        return Ok(());
    }
    for path in draft.templates.clone() {
        let template = path.get(draft.original);
        let Some(config) = draft.hashes.config_hash(draft.info, template) else {
            continue;
        };

        let mut sources = BTreeSet::new();
        if draft.options.explain {
            for source in config.sources {
                sources.insert(draft.index.objects[source].id.to_string());
            }
        }
        let reason = format!("it reads {}", Vec::from_iter(sources).join(", "));
        let hash = draft.options.mark(config.digest);
        draft.set_annotation(&path, marks::CONFIG_HASH, &hash, &reason);
    }
    Ok(())
}
