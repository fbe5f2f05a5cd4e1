//! Values that were replaced behind keeping's back: by a rollback, or by an upgrade with plain Helm.

use serde_json::Value;

use super::reader::is_harmless;
use super::starting::{self, StartingRecord};
use crate::diagnostic::Diagnostic;
use crate::k8s::{Kind, Object};
use crate::release::{Baseline, Revision};
use crate::replay::deploy::Deploy;
use crate::replay::record::{Address, Entry, Record, Standing, Successors};

/// How far back an adoption looks for a revision with a record. Each is a request.
const MAX_PLAIN_REVISIONS: u64 = 3;

/// What a rollback does to the values that were replaced on purpose.
#[derive(Default)]
pub struct Revival {
    pub successors: Successors,
    pub warnings: Vec<Diagnostic>,
}

pub fn by_rollback(baseline: &Baseline, target: &Revision) -> Revival {
    let mut revival = Revival::default();
    let Ok(in_force) = starting::stored(baseline) else {
        return revival;
    };
    let restored = Record::in_stored_chart(&target.chart).unwrap_or_default();
    for (key, mut entry) in in_force.draws {
        let is_edited = take_in_edit(&mut entry, baseline);
        let older = restored
            .draws
            .values()
            .find(|older| entry.has_replaced(&older.value));
        let address = match older {
            Some(older) => older
                .addresses()
                .min_by_key(|it| it.content_key().is_none()),
            // Plain Helm has left no record.
            None => entry.places.iter().find(|place| {
                place
                    .content_in(&target.objects)
                    .is_some_and(|text| entry.has_replaced(&text))
            }),
        };
        let Some(address) = address else { continue };
        // A chart that keeps a value by `lookup` may never have used the later draw.
        let never_left = address.content_in(baseline.given()).is_some_and(|now| {
            !is_edited
                && (older.is_some_and(|older| now.contains(&older.value))
                    || address.content_in(&target.objects) == Some(now))
        });
        if never_left && entry.standing != Standing::Undone {
            continue;
        }
        let mut warning = Diagnostic::new(format!(
            "{address} gets back the value of revision {}, which has been replaced since",
            target.number
        ));
        warning = if in_force.values.is_empty() {
            warning.detail("The next upgrade replaces it again.")
        } else {
            warning.detail(
                "The next upgrade replaces it again, unless the chart keeps it by `lookup`.",
            )
        };
        revival.warnings.push(warning.hint(format!(
            "to stay with the older one, give that upgrade `--keep-value {address}`"
        )));
        if entry.standing == Standing::Undone {
            entry.standing = Standing::Current;
        }
        revival.successors.0.insert(key, entry);
    }
    revival
}

/// Someone may have replaced the value in its Secret since the last upgrade. Tells whether that is so.
fn take_in_edit(entry: &mut Entry, baseline: &Baseline) -> bool {
    let mut secrets = baseline.given();
    secrets.retain(|it| it.known_kind() == Kind::Secret);
    let live: Vec<&Value> = secrets
        .iter()
        .filter_map(|it| baseline.live_of(it))
        .collect();
    for place in entry.places.clone() {
        if let Some(deployed) = place.content_in(secrets.iter().copied())
            && let Some(edited) = place.content_in(live.iter().copied())
            && deployed.contains(&entry.value)
            && !edited.contains(&entry.value)
            && !entry.call.is_moment()
        {
            entry.replaced = entry.with_predecessors();
            if deployed == entry.value && is_harmless(&edited) {
                entry.value = edited;
            } else {
                entry.standing = Standing::Withdrawn;
            }
            return true;
        }
    }
    false
}

/// For the adoption of a revision that plain Helm deployed over one of becalm's.
pub fn by_plain_helm(
    deploy: &Deploy,
    plain: &Revision,
    adopted: &StartingRecord,
) -> Option<Diagnostic> {
    let adopted: Vec<&Address> = adopted
        .record
        .draws
        .values()
        .flat_map(Entry::addresses)
        .collect();
    if adopted.is_empty() {
        return None;
    }
    let (older, record) = last_with_a_record(deploy, plain)?;
    let mut replaced = Vec::new();
    for entry in record
        .draws
        .values()
        .filter(|entry| !entry.call.is_moment())
    {
        let is_replaced = |address: &&Address| {
            let (Some(then), Some(now)) = (
                address.content_in(&older.objects),
                address.content_in(&plain.objects),
            ) else {
                return false;
            };
            then != now
                && !now.contains(&entry.value)
                && adopted.iter().any(|it| it.is_same_field(address))
        };
        replaced.extend(entry.addresses().find(is_replaced).map(Address::to_string));
    }
    replaced.sort_unstable();
    replaced.dedup();
    if replaced.is_empty() {
        return None;
    }
    let name = &deploy.baseline.release.name;
    let warning = Diagnostic::new(format!(
        "an upgrade without becalm has replaced {} since revision {}",
        replaced.join(", "),
        older.number
    ));
    Some(warning.detail("What is in the cluster now is kept.").hint(format!(
        "if a volume knows only the earlier value, `becalm helm rollback {name} {} -n {}` brings it back",
        older.number,
        deploy.namespace()
    )))
}

fn last_with_a_record(deploy: &Deploy, plain: &Revision) -> Option<(Revision, Record)> {
    for number in (plain.number.saturating_sub(MAX_PLAIN_REVISIONS).max(1)..plain.number).rev() {
        let older = deploy
            .request
            .lookups?
            .revision(&deploy.baseline.release.name, number)?;
        if let Ok(mut record) = Record::in_stored_chart(&older.chart)
            && older.status.has_succeeded()
            && older.installation == plain.installation
        {
            record.leave_out(deploy.namespace());
            return Some((older, record));
        }
    }
    None
}
