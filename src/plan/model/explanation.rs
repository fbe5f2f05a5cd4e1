//! What a deploy leaves for `becalm why`. This is a stored format.
//!
//! It has names, paths and reasons, and no value of any field.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::change::Action;
use super::hook::{Hook, HookChange};
use super::reason::ChangeReason;
use crate::k8s::{Id, Object};
use crate::plan::Plan;
use crate::plan::decide::hooks::hook_runs;

pub const FORMAT_VERSION: u64 = 1;
/// A ConfigMap can have thousands of keys, and Helm's record has a size limit.
const MOST_REASONS: usize = 20;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Explanation {
    pub version: u64,
    /// A rollback starts with a copy of the explanation of the revision that it goes back to.
    pub revision: u64,
    pub restarted: Vec<Entry>,
    pub ran: Vec<Entry>,
    /// The hooks and Jobs that were kept from running.
    pub skipped: Vec<Entry>,
    pub recreated: Vec<Entry>,
    /// The generated values that are new.
    pub rotated: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
pub struct Entry {
    /// KIND/NAME.
    pub object: String,
    pub namespace: String,
    pub reasons: Vec<String>,
}

impl Explanation {
    pub fn of(plan: &Plan, revision: u64) -> Self {
        let entry = |id: &Id, mut reasons: Vec<String>| {
            if reasons.len() > MOST_REASONS {
                let more = reasons.split_off(MOST_REASONS).len();
                reasons.push(format!("and {more} more"));
            }
            Entry {
                object: id.to_string(),
                namespace: id.clone().or_in(&plan.release.namespace).namespace,
                reasons: reasons
                    .iter()
                    .map(|reason| plan.redactor.apply(reason))
                    .collect(),
            }
        };
        let mut explanation = Self {
            version: FORMAT_VERSION,
            revision,
            ..Self::default()
        };
        for change in &plan.changes {
            let list = match change.action {
                _ if change.runs => &mut explanation.ran,
                _ if change.reasons.contains(&ChangeReason::NotRunOnRollback) => {
                    &mut explanation.skipped
                }
                _ if change.restarts => &mut explanation.restarted,
                Action::Recreate => &mut explanation.recreated,
                _ => continue,
            };
            let mut reasons = change.reasons_in_words();
            if reasons.is_empty() && change.action == Action::Create {
                reasons.push("it is new".into());
            }
            list.push(entry(&change.id, reasons));
        }
        for stuck in &plan.steps.stuck_pods {
            let reason = format!(
                "it never became ready, and kept {} from rolling out",
                stuck.stateful_set.id()
            );
            explanation
                .restarted
                .push(entry(&stuck.pod.id(), vec![reason]));
        }
        for Hook {
            id: hook,
            events,
            change,
            fields,
            ..
        } in plan.running_hooks()
        {
            let events: Vec<String> = events.iter().map(ToString::to_string).collect();
            let mut reasons = vec![format!("it is a hook on {}", events.join(" and "))];
            if *change == HookChange::Changed {
                reasons.extend(fields.iter().map(|field| field.place.to_string()));
            } else if plan.on_change_hooks.due.contains(hook) {
                reasons.push(hook_runs::DUE.into());
            }
            explanation.ran.push(entry(hook, reasons));
        }
        for hook in &plan.on_change_hooks.skipped {
            explanation
                .skipped
                .push(entry(hook, vec![hook_runs::SKIPPED.into()]));
        }
        let mut rotated: BTreeMap<&Id, Vec<String>> = BTreeMap::new();
        for value in plan.generated.iter().filter(|value| !value.reason.keeps()) {
            let reason = format!("{}: {}", value.field, value.reason);
            rotated.entry(&value.object).or_default().push(reason);
        }
        for (object, reasons) in rotated {
            explanation.rotated.push(entry(object, reasons));
        }
        explanation
    }
}
