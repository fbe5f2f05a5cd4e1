//! Refuses a deploy that would replace a password or a key, unless the user or the chart has asked for that.
//!
//! A value is *displaced* if a secret stands where it stood: in the same field of the same object, or in what a workload
//! sees under the same variable or file. Adding a value, or dropping one with nothing in its place, displaces nothing.

use serde_json::Value;

use super::former::{self, Former};
use super::loss::{self, Loss};
use super::sides::{Pair, Sides};
use super::{displaced, volumes};
use crate::diagnostic::Diagnostic;
use crate::k8s::{Object, pod};
use crate::plan::model::answers::Facts;
use crate::replay::{Generated, Making, Reason, SecretField, SecretFields, Spot};
use crate::settings::Requests;

struct Guard<'a> {
    sides: &'a Sides<'a>,
    secrets: &'a SecretFields,
    facts: &'a Facts,
}

pub fn refusal(
    sides: &Sides,
    secrets: &SecretFields,
    facts: &Facts,
    requests: &Requests,
) -> Option<Diagnostic> {
    let losses = all_losses(sides, secrets, facts);
    loss::refusal(
        &loss::unanswered(losses, &secrets.fields, sides, requests),
        sides,
    )
}

/// For a deploy that the guard has let pass. A value that it would have refused for is not kept, though its draw is.
pub fn mark_abandoned(
    generated: &mut [Generated],
    sides: &Sides,
    secrets: &SecretFields,
    facts: &Facts,
    namespace: &str,
) {
    for Loss { field, spot, .. } in all_losses(sides, secrets, facts) {
        if spot.making != Making::Kept {
            continue;
        }
        // The account has a value under its first place, which may be another field.
        let mut places = Vec::from_iter(&secrets.fields);
        places.retain(|place| place.spots.iter().any(|it| it.draw == spot.draw));
        let own = generated.iter_mut().find(|value| {
            let object = value.object.clone().or_in(namespace);
            let is_at =
                |it: &&SecretField| it.object == object && it.path.to_string() == value.field;
            value.reason.keeps() && places.iter().any(is_at)
        });
        if let Some(own) = own {
            *own = Generated {
                object: field.object.clone(),
                field: field.path.to_string(),
                reason: Reason::Abandoned,
            };
        }
    }
}

fn all_losses<'a>(sides: &'a Sides, secrets: &'a SecretFields, facts: &'a Facts) -> Vec<Loss<'a>> {
    if secrets.fields.is_empty() {
        return Vec::new();
    }
    let guard = Guard {
        sides,
        secrets,
        facts,
    };
    let mut losses = Vec::new();
    for (field, formers) in
        secrets
            .fields
            .iter()
            .zip(former::of_each(&secrets.fields, sides, facts))
    {
        if formers.is_empty() {
            losses.extend(
                guard
                    .moved_and_replaced(field)
                    .or_else(|| guard.over_old_data(field)),
            );
        }
        for former in &formers {
            losses.extend(guard.losses(field, former));
        }
    }
    losses
}

/// The config from outside the release that a deployed workload reads. A new secret may be about to take its place.
pub fn outside_config(sides: &Sides, secrets: &SecretFields) -> Vec<Value> {
    let mut spots = secrets.fields.iter().flat_map(|field| &field.spots);
    let mut config = Vec::new();
    if !spots.any(|spot| spot.making == Making::New) {
        return config;
    }
    for Pair { old, new } in sides.workloads() {
        let namespace = sides.id(old).namespace;
        for read in pod::all_reads(old) {
            if !pod::all_reads(new).any(|other| (other.kind, other.name) == (read.kind, read.name))
            {
                config.push(read.identity(&namespace));
            }
        }
    }
    config
}

impl<'a> Guard<'a> {
    fn losses(&self, field: &'a SecretField, former: &Former) -> Vec<Loss<'a>> {
        let loss = |spot, cause| Loss {
            field,
            spot,
            cause,
            can_be_kept: self.secrets.doubt.is_none() && former.holder == field.object,
        };
        let Some(old) = &former.text else {
            let new = field.spots.iter().filter(|spot| spot.making == Making::New);
            return new
                .map(|spot| {
                    loss(
                        spot,
                        format!("its readers had the one in {}", former.holder),
                    )
                })
                .collect();
        };
        // A pin or `becalm/leave` may have put the old text back.
        let wanted = self.sides.wanted(&field.object);
        let last_word =
            former::text_at(wanted, &field.key).or_else(|| former::scalar(field.path.get(wanted)));
        if last_word.is_some_and(|text| text.trim() == old.trim()) {
            return Vec::new();
        }
        let mut losses = Vec::new();
        for spot in field
            .spots
            .iter()
            .filter(|spot| spot.making != Making::Asked)
        {
            if displaced::gains_or_loses_text(spot, field, old) {
                let cause =
                    "its generated part is kept, but the chart changes the text around that";
                losses.push(Loss {
                    can_be_kept: false,
                    ..loss(spot, cause.into())
                });
                continue;
            }
            let displaced = match spot.making {
                Making::Derived | Making::TakenOver if !former.is_edited => None,
                _ => displaced::by(spot, field, old, &self.secrets.earlier),
            };
            if let Some(value) = displaced
                && !self.only_changes_a_list(spot, field, former, value)
            {
                losses.push(loss(spot, self.cause(spot, field, former, value)));
            }
        }
        losses
    }

    /// In a list of users, one's password may come to stand where another's did. Each still has her own.
    fn only_changes_a_list(
        &self,
        spot: &Spot,
        field: &SecretField,
        former: &Former,
        displaced: &str,
    ) -> bool {
        let Some(item) = &spot.item else {
            return false;
        };
        let old = former.text.as_deref().unwrap_or_default();
        let was_its_own = old
            .lines()
            .any(|line| line.contains(displaced) && has_word(line, item))
            || has_word(&former.holder.name, item) && displaced == old.trim();
        if was_its_own {
            return false;
        }
        let is_new_item = (has_word(&field.text, item) || has_word(&field.object.name, item))
            && !has_word(old, item)
            && !has_word(&former.holder.name, item);
        let is_known = self
            .secrets
            .earlier
            .iter()
            .any(|secret| secret.value == displaced);
        let has_moved = is_known
            && self
                .secrets
                .fields
                .iter()
                .any(|other| other.text.contains(displaced));
        is_new_item || has_moved || spot.making == Making::Kept && is_known
    }

    fn cause(&self, spot: &Spot, field: &SecretField, former: &Former, displaced: &str) -> String {
        if let Some(doubt) = &self.secrets.doubt {
            return format!("no generated value can be kept: {doubt}");
        }
        if former.is_edited && former.holder == field.object {
            return "the one in the cluster is not the one that was deployed, and cannot be taken over".into();
        }
        let Some(call) = &spot.call else {
            return "it is made anew in each render, in a way that cannot be kept".into();
        };
        let earlier = self
            .secrets
            .earlier
            .iter()
            .find(|secret| secret.value == displaced);
        match earlier {
            Some(earlier) if !call.starts_with(&format!("{} ", earlier.call)) => {
                format!(
                    "the chart now calls {call}, where it called {}",
                    earlier.call
                )
            }
            Some(_) => {
                format!("it cannot be told whether the deployed one belongs to the call of {call}")
            }
            None if former.holder != field.object => format!(
                "the chart now calls {call}, in place of the one in {}",
                former.holder
            ),
            None => format!(
                "the chart now calls {call}; the deployed one may have come from a value that is no longer set"
            ),
        }
    }

    /// A call whose field has a new name, and whose value is new too.
    fn moved_and_replaced(&self, field: &'a SecretField) -> Option<Loss<'a>> {
        let is_gone = |value: &String| {
            self.secrets
                .fields
                .iter()
                .all(|other| !other.text.contains(value))
        };
        let spot = field.spots.iter().find(|spot| {
            spot.making == Making::New && spot.earlier_value.as_ref().is_some_and(is_gone)
        })?;
        let cause = format!(
            "the call of {} has made a value that is deployed under another name",
            spot.call.as_ref()?
        );
        Some(Loss {
            field,
            spot,
            cause,
            can_be_kept: false,
        })
    }

    /// A new password for a new workload, whose volume is left from an earlier install.
    fn over_old_data(&self, field: &'a SecretField) -> Option<Loss<'a>> {
        let spot = field
            .spots
            .iter()
            .find(|spot| spot.making == Making::New && !spot.is_certificate)?;
        let claim = self
            .sides
            .readers(&field.object, &field.key)
            .find_map(|reader| volumes::left_for(reader, self.sides, &self.facts.claims))?;
        let cause = format!(
            "{} is left from an earlier install, whose value is not remembered",
            claim.id()
        );
        Some(Loss {
            field,
            spot,
            cause,
            can_be_kept: false,
        })
    }
}

fn has_word(text: &str, word: &str) -> bool {
    let is_in_a_word = |it: char| it.is_alphanumeric();
    text.match_indices(word).any(|(at, _)| {
        !text[..at].ends_with(is_in_a_word) && !text[at + word.len()..].starts_with(is_in_a_word)
    })
}
