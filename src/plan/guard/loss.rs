//! The values that a deploy would lose, and how the user is asked about them.

use std::collections::HashSet;

use super::sides::Sides;
use crate::diagnostic::Diagnostic;
use crate::k8s::{Kind, Object, claim};
use crate::replay::{SecretField, Spot};
use crate::settings::Requests;

pub struct Loss<'a> {
    pub field: &'a SecretField,
    pub spot: &'a Spot,
    pub cause: String,
    /// False if `--keep-value` would not help.
    pub can_be_kept: bool,
}

/// One answer holds for a secret wherever it stands, so each is named once: where a user would look for it.
pub fn unanswered<'a>(
    mut losses: Vec<Loss<'a>>,
    fields: &[SecretField],
    sides: &Sides,
    requests: &Requests,
) -> Vec<Loss<'a>> {
    let is_given_up = |field: &SecretField| {
        let (object, key) = (sides.wanted(&field.object), Some(field.key.as_str()));
        requests.abandons(object, key) || requests.rotates(object, key)
    };
    let mut answered = HashSet::new();
    for field in fields.iter().filter(|field| is_given_up(field)) {
        answered.extend(field.spots.iter().filter_map(|spot| spot.draw));
    }
    losses.sort_by_key(|loss| {
        (
            loss.field.object.known_kind() != Kind::Secret,
            loss.spot.range.len() < loss.field.text.trim().len(),
        )
    });
    let mut named = HashSet::new();
    losses.retain(|loss| {
        // A certificate can be kept only together with its key, so both are named.
        let is_open = match loss.spot.draw {
            Some(draw) if loss.spot.is_certificate => !answered.contains(&draw),
            Some(draw) => answered.insert(draw),
            None => true,
        };
        is_open && !is_given_up(loss.field) && named.insert(name_of(loss.field))
    });
    losses
}

pub fn refusal(losses: &[Loss], sides: &Sides) -> Option<Diagnostic> {
    let (mut refusal, keeps, takes) = match losses {
        [] => return None,
        [only] => (
            Diagnostic::new(headline(only, sides)).detail(&only.cause),
            "keeps the deployed one",
            "takes the new one",
        ),
        _ => (
            Diagnostic::new(format!("{} values would be replaced", losses.len())),
            "keeps the deployed ones",
            "takes the new ones",
        ),
    };
    if losses.len() > 1 {
        for loss in losses {
            refusal = refusal
                .detail(headline(loss, sides))
                .detail(format!("  {}", loss.cause));
        }
    }
    let all: Vec<String> = losses.iter().map(|loss| name_of(loss.field)).collect();
    let keepable: Vec<String> = losses
        .iter()
        .filter(|loss| loss.can_be_kept)
        .map(|loss| name_of(loss.field))
        .collect();
    let mut hint = format!("`--abandon {}` {takes}", all.join(","));
    if keepable.is_empty() {
        hint = format!("set the earlier value in the chart's values, or {hint}");
    } else {
        hint = format!("`--keep-value {}` {keeps}. {hint}", keepable.join(","));
    }
    Some(refusal.nothing_changed().hint(hint))
}

fn headline(loss: &Loss, sides: &Sides) -> String {
    let field = loss.field;
    let headline = format!("{} would get a new {}", field.object, field.key);
    match sides
        .readers(&field.object, &field.key)
        .find(|reader| claim::has_any(reader))
    {
        Some(reader) => format!(
            "{headline}, and {} has a volume that may know the old one",
            reader.base_id()
        ),
        None => headline,
    }
}

fn name_of(field: &SecretField) -> String {
    format!("{}:{}", field.object, field.key)
}
