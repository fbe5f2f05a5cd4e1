//! Finds the labels and annotations that change alike on many objects, which a plan shows once.

use super::causes;
use crate::k8s::Id;
use crate::plan::{Action, Decided, FieldChange};

/// On fewer objects, it is shown with each.
const FEWEST_TO_SHARE: usize = 4;

pub struct Shared<'a> {
    pub field: &'a FieldChange,
    pub objects: Vec<&'a Id>,
}

pub fn is_alike(one: &FieldChange, other: &FieldChange) -> bool {
    one.place == other.place && one.before == other.before && one.after == other.after
}

pub fn find(plan: &Decided) -> Vec<Shared<'_>> {
    let mut all: Vec<Shared> = Vec::new();
    for change in plan.changes.iter().filter(|it| it.action == Action::Update) {
        // A workload keeps the only fields that explain its restart.
        let is_explained = !causes::above_diff(change).is_empty();
        for field in &change.fields {
            let may_share = match Vec::from_iter(field.path.outward())[..] {
                [.., "metadata"] => true,
                [_, "labels" | "annotations", "metadata", ..] => is_explained,
                _ => false,
            };
            if !may_share || field.noise.is_some() || field.drift.is_some() {
                continue;
            }
            match all.iter_mut().find(|it| is_alike(it.field, field)) {
                Some(shared) => shared.objects.push(&change.id),
                None => all.push(Shared {
                    field,
                    objects: vec![&change.id],
                }),
            }
        }
    }
    all.retain(|shared| shared.objects.len() >= FEWEST_TO_SHARE);
    all
}
