//! A pod template changes when the config that it reads does.

use std::collections::BTreeSet;

use super::Subject;
use crate::diagnostic::Result;
use crate::k8s::marks;

pub fn apply(subject: &mut Subject) -> Result<()> {
    if subject.is_frozen() {
        return Ok(());
    }
    let Subject {
        survey,
        member,
        original,
        ..
    } = *subject;
    for path in subject.templates.clone() {
        let usage = survey.usage(member, path.get(original));
        let explained = usage.counted.iter().filter(|_| survey.options.explain);
        let sources: BTreeSet<String> = explained
            .map(|index| survey.catalogue.members[*index].id.to_string())
            .collect();
        if let Some(digest) = survey.config_hash(usage) {
            let reason = format!("it reads {}", Vec::from_iter(sources).join(", "));
            subject.set_metadata(
                &path,
                "annotations",
                marks::CONFIG_HASH,
                &digest.mark(&survey.options.hash_key),
                &reason,
            );
        }
    }
    Ok(())
}
