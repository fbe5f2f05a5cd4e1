//! Adds to the changes what only their reader needs: the content of what comes and goes, which fields merely follow from
//! something else, and which have drifted. No step depends on any of it.

use serde_json::Value;

use super::drift::{self, Versions};
use super::situation::Situation;
use crate::k8s::{Object, marks, pod};
use crate::plan::model::change::{Action, Change, Decisions};
use crate::plan::model::diff::{Content, FieldChange, Noise};
use crate::plan::model::reason::ChangeReason;
use crate::release::ChartVersion;
use crate::secrets::HIDDEN;

/// Hexadecimal digits in what `sha256sum` gives. A commit has fewer, and is no checksum.
const SHA256_DIGITS: usize = 64;

pub(super) fn describe(situation: &Situation, decisions: &mut Decisions) {
    let followers = Followers::new(situation, &decisions.changes);
    for change in &mut decisions.changes {
        add_object(change, situation);
        decisions.warnings.extend(change.drift_warning());
    }
    let of_objects = decisions.changes.iter_mut().flat_map(|it| &mut it.fields);
    let of_hooks = decisions.hooks.iter_mut().flat_map(|it| &mut it.fields);
    for field in of_objects.chain(of_hooks).filter(|it| it.drift.is_none()) {
        field.noise = followers.noise(field);
    }
}

fn add_object(change: &mut Change, situation: &Situation) {
    let id = &change.id;
    let mut definitions = situation.manifest.definitions.iter();
    let wanted = (situation.current.get(id))
        .or_else(|| definitions.find(|it| situation.release.id(it) == *id));
    let given = (situation.stored.get(id).copied()).or(situation.baseline.predecessor_named(id));
    let live = situation.live.get(id);
    let Some(object) = wanted.or(given).or(live) else {
        return;
    };
    change.name_in_chart = object.base_name().into();
    change.has_pods = pod::runs_pods(object);
    if matches!(change.action, Action::Create | Action::Delete) && !change.is_a_version() {
        change.content = Some(Content::of(object, situation.settings));
    } else if change.action != Action::Refused
        && let (Some(wanted), Some(live)) = (wanted, live)
        && let Some(given) = situation.baseline.predecessor(wanted)
    {
        drift::mark(
            change,
            &Versions {
                given,
                live,
                wanted,
            },
        );
    }
}

/// Knows what other fields may follow from.
struct Followers<'a> {
    situation: &'a Situation<'a>,
    deployed: ChartVersion,
    renames: Vec<Rename>,
}

/// From one version of an object to the next, as from `migrate-1a2b` to `migrate-3c4d`.
struct Rename {
    old: String,
    new: String,
}

impl<'a> Followers<'a> {
    fn new(situation: &'a Situation, changes: &[Change]) -> Self {
        let mut renames = Vec::new();
        for change in changes {
            for reason in &change.reasons {
                if let ChangeReason::NewVersionOf(old) = reason {
                    renames.push(Rename {
                        old: old.name.clone(),
                        new: change.id.name.clone(),
                    });
                }
            }
        }
        Self {
            situation,
            deployed: situation.deployed_chart(),
            renames,
        }
    }

    fn noise(&self, field: &FieldChange) -> Option<Noise> {
        let mut keys = field.path.outward();
        let (key, section) = (keys.next()?, keys.next().unwrap_or_default());
        if ["labels", "annotations"].contains(&section) {
            if let Some(noise) = Noise::of_key(key) {
                return Some(noise);
            }
            if self.situation.settings.stamps.contains(key) {
                return Some(Noise::Mark);
            }
            if section == "labels" && self.follows_version(field) {
                return Some(Noise::Version);
            }
            if is_checksum(key, &field.before) && is_checksum(key, &field.after) {
                return Some(Noise::Checksum);
            }
        }
        // The selector that becalm states for a Job or a versioned Deployment.
        if section == "matchLabels" && Noise::of_key(key) == Some(Noise::Mark) {
            return Some(Noise::Mark);
        }
        self.follows_a_name(field).then_some(Noise::Name)
    }

    /// For a label under a key of the chart's own, such as `version: v1.4.0`.
    fn follows_version(&self, field: &FieldChange) -> bool {
        let (Some(before), Some(after)) = (field.before.as_str(), field.after.as_str()) else {
            return false;
        };
        let (old, new) = (&self.deployed, &self.situation.manifest.chart);
        let follows = |old: &str, new: &str| {
            !old.is_empty()
                && old != new
                && before.contains(old)
                && before.replace(old, new) == after
        };
        follows(&old.chart, &new.chart) || follows(&old.app, &new.app)
    }

    fn follows_a_name(&self, field: &FieldChange) -> bool {
        if self.renames.is_empty() {
            return false;
        }
        let (before, after) = (field.before.to_string(), field.after.to_string());
        let mut with_old_names = after.clone();
        for Rename { old, new } in &self.renames {
            with_old_names = with_old_names.replace(new, old);
        }
        // What is hidden may differ too.
        before != after && with_old_names == before && !after.contains(HIDDEN)
    }
}

/// Or none at all, as before the chart had one.
fn is_checksum(key: &str, value: &Value) -> bool {
    let Some(text) = value.as_str() else {
        return value.is_null();
    };
    let is_digest = text.len() == SHA256_DIGITS && text.bytes().all(|it| it.is_ascii_hexdigit());
    is_digest || marks::is_fixed_checksum(text) || key.contains("checksum") && text == HIDDEN
}
