//! References follow a rename.

use super::Subject;
use crate::diagnostic::{Diagnostic, Result};
use crate::filter::index::mentions;

pub fn apply(subject: &mut Subject) -> Result<()> {
    let survey = subject.survey;
    let name_of = |target| {
        survey
            .versions
            .get(&target)
            .map_or(survey.catalogue.members[target].name.as_str(), |version| {
                &version.name
            })
    };
    let mut found = survey.known_mentions(subject.member, subject.original);
    found
        .retain(|mention| name_of(mention.target) != survey.catalogue.members[mention.target].name);
    for mention in &found {
        let (from, target, name) = (
            &subject.member.id,
            &survey.catalogue.members[mention.target].id,
            name_of(mention.target),
        );
        if mention.is_reference() {
            subject.explain(|| format!("{} follows {target} to its name {name}", mention.path));
        } else if mention.target != subject.member.index {
            let warning = format!(
                "{from} may refer to {target} at {}, and was not changed to {name}",
                mention.path
            );
            let way_out = format!(
                "settle it in becalm.yaml: `references: [{{to: {target}, in: {{name: {}}}, follow: true}}]`, or `follow: false`",
                from.name
            );
            subject.warn(Diagnostic::new(warning).hint(way_out));
        }
    }
    if !found.is_empty() {
        mentions::respell(subject.object.to_mut(), &found, name_of);
    }
    Ok(())
}
