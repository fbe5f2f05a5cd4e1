//! The PVCs that a deploy deletes although they leave no manifest.

use std::ops::Range;

use serde_json::Value;

use super::situation::Situation;
use crate::diagnostic::Diagnostic;
use crate::k8s::{Id, Kind, Object, hook};
use crate::plan::model::change::{Action, Change, Decisions};
use crate::plan::model::reason::ChangeReason;
use crate::settings::Hook;
use crate::yaml::path::items;

const CLAIM: &str = "PersistentVolumeClaim";

/// For a StatefulSet that Helm deletes.
pub(super) fn note_deleted_with(live: &Value, situation: &Situation, decisions: &mut Decisions) {
    if deletes_claims(live, "whenDeleted") {
        note(live, ordinals(live), situation, decisions);
    }
}

/// `updated` is the StatefulSet as it will be.
pub(super) fn note_scaled_down(
    live: &Value,
    updated: &Value,
    situation: &Situation,
    decisions: &mut Decisions,
) {
    if deletes_claims(updated, "whenScaled") {
        let dropped = ordinals(updated).end..ordinals(live).end;
        note(live, dropped, situation, decisions);
    }
}

/// Helm deletes a hook before it creates it again, whatever it holds.
pub(super) fn warn_of_hooks(situation: &Situation, decisions: &mut Decisions) {
    for object in situation
        .manifest
        .objects
        .iter()
        .filter(|it| it.kind() == CLAIM)
    {
        if situation.intent.fires(object)
            && hook::is_deleted_before_it_runs(object)
            && !hook::is_deleted_after_success(object)
            && situation.predecessor(object).is_some()
            && situation.settings.policy(object).hook == Hook::Always
        {
            let warning = Diagnostic::new(format!(
                "{} is a hook, so Helm deletes it with all that it holds, and creates it again",
                object.id()
            ));
            decisions
                .warnings
                .push(warning.hint("`becalm/hook: on-change` keeps it while it does not change"));
        }
    }
}

fn deletes_claims(object: &Value, when: &str) -> bool {
    object.known_kind() == Kind::StatefulSet
        && object["spec"]["persistentVolumeClaimRetentionPolicy"][when] == "Delete"
}

fn ordinals(stateful_set: &Value) -> Range<u64> {
    let spec = &stateful_set["spec"];
    let start = spec["ordinals"]["start"].as_u64().unwrap_or(0);
    start..start.saturating_add(spec["replicas"].as_u64().unwrap_or(1))
}

fn note(live: &Value, ordinals: Range<u64>, situation: &Situation, decisions: &mut Decisions) {
    let owner = situation.release.id(live);
    for template in items(&live["spec"]["volumeClaimTemplates"]) {
        for ordinal in ordinals.clone() {
            let claim = Id {
                group: String::new(),
                kind: CLAIM.into(),
                namespace: owner.namespace.clone(),
                name: format!("{}-{}-{ordinal}", template.name(), live.name()),
            };
            let reason = ChangeReason::RetentionPolicyOf(owner.clone());
            decisions
                .changes
                .push(Change::new(claim, Action::Delete).because(reason));
        }
    }
}
