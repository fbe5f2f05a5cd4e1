//! References follow a rename: `job/migrate` becomes `job/migrate-42f24325ba`.

use super::draft::Draft;
use crate::diagnostic::{Diagnostic, Result};
use crate::filter::references;

pub fn apply(draft: &mut Draft) -> Result<()> {
    let hashes = draft.hashes;
    let objects = &draft.index.objects;
    let from = &draft.info.id;

    let mut mentions = hashes.mentions(draft.info, draft.original);
    mentions.retain(|mention| hashes.final_name(mention.target) != objects[mention.target].name);
    if mentions.is_empty() {
        return Ok(());
    }

    for mention in &mentions {
        let path = &mention.path;
        let target = &objects[mention.target].id;
        let name = hashes.final_name(mention.target);
        if mention.is_reference() {
            draft.explain(|| format!("{path} follows {target} to its name {name}"));
        } else if mention.target != draft.info.number {
            let warning =
                format!("{from} may refer to {target} at {path}, and was not changed to {name}");
            let hint = format!(
                "settle it in becalm.yaml: `references: [{{to: {target}, in: {{name: {}}}, follow: true}}]`, or `follow: false`",
                from.name
            );
            draft.warn(Diagnostic::new(warning).hint(hint));
        }
    }
    references::rename(draft.edited.to_mut(), &mentions, |target| {
        hashes.final_name(target)
    });
    Ok(())
}
