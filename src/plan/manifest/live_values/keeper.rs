//! Gives an object of the new manifest the live values that must stay, such as the replicas that an autoscaler has set.

use std::collections::HashSet;

use serde_json::Value;

use super::{empty_fields, leave, tidy};
use crate::diagnostic::Result;
use crate::k8s::hook::Operation;
use crate::k8s::{Id, Kind, Object, claim};
use crate::plan::Held;
use crate::plan::Inputs;
use crate::plan::manifest::{labels, lasting};
use crate::plan::model::intent::{Intent, Method};
use crate::plan::model::reason::HeldReason;
use crate::release::{Baseline, Release};
use crate::settings::{Options, Requests};
use crate::yaml::path::Pattern;

pub struct Keeper<'a> {
    baseline: &'a Baseline,
    options: &'a Options,
    requests: &'a Requests,
    intent: Intent,
    scaling: Scaling,
}

impl<'a> Keeper<'a> {
    /// `autoscalers` are the live ones, and `wanted` is the new manifest.
    pub fn new(
        inputs: Inputs<'a>,
        baseline: &'a Baseline,
        autoscalers: &[Value],
        wanted: &[Value],
    ) -> Self {
        Self {
            baseline,
            options: inputs.options,
            requests: inputs.requests,
            intent: inputs.intent,
            scaling: Scaling::new(autoscalers, wanted, &baseline.release),
        }
    }

    /// Edits the object, adds what it kept to `held`, and gives the fields that another field manager may own.
    pub fn keep_live_values(
        &self,
        object: &mut Value,
        predecessor: &Value,
        held: &mut Vec<Held>,
    ) -> Result<Vec<Pattern>> {
        let policy = self.options.settings.checked_policy(object)?;
        if policy.ignore {
            return Ok(Vec::new());
        }
        let id = self.baseline.release.id(object);
        for path in labels::claim_templates(object, predecessor, self.options) {
            held.push(Held::at(&id, &path, HeldReason::ClaimTemplate));
        }
        let Some(live) = self.baseline.live_of(predecessor) else {
            return Ok(Vec::new());
        };
        let is_rollback = self.intent.operation == Operation::Rollback;
        if object.known_kind() == Kind::Job && !is_rollback {
            labels::job_selector(object, predecessor, live);
        }
        let is_among = |workloads: &HashSet<Id>| {
            [id.name.as_str(), live.name()]
                .iter()
                .any(|name| workloads.contains(&Id::core(&id.kind, &id.namespace, name)))
        };
        if object.name() == live.name() && !object.is_definition() {
            tidy::spell_out_empty_strings(object, live);
        }
        let mut fields = policy.leave;
        // The deployed version counts too, so that a chart can take such a field over.
        let mut further = [leave::filled_in(object), leave::filled_in(predecessor)].concat();
        let live = &*empty_fields::with_string_data(live);
        empty_fields::spell_out_empty_mappings(object, predecessor, live);
        let key = &self.options.hash_key;
        let (filled, rendered) = (
            empty_fields::find_filled(object, predecessor, live),
            object.clone(),
        );
        further.extend(filled.iter().cloned().map(leave::pattern_of));
        if is_rollback {
            // The old revision may be from before the annotation.
            further.extend(self.options.settings.checked_policy(predecessor)?.leave);
        }
        for field in further {
            if !fields.contains(&field) {
                fields.push(field);
            }
        }
        let stays_scaled = is_among(&self.scaling.after);
        if stays_scaled {
            fields.push(leave::replicas());
        }
        let replaces = self.intent.method == Method::Replace;
        for path in leave::apply(object, &fields, predecessor, live, replaces, key) {
            held.push(Held::at(&id, &path, HeldReason::LeftToController));
        }
        if lasting::keep_size(
            object,
            predecessor,
            live,
            is_rollback,
            &self.options.hash_key,
        ) {
            held.push(Held::at(&id, &claim::size(), HeldReason::ClaimHasGrown));
        }
        // The chart takes the size back from whoever grew the claim.
        if claim::is_claim(object) {
            fields.push(leave::pattern_of(claim::size()));
        }
        if is_rollback && !policy.recreate && !self.requests.recreates(object) {
            for path in lasting::in_rollback(object, predecessor, live) {
                held.push(Held::at(&id, &path, HeldReason::CannotGoBack));
            }
        }
        empty_fields::note(object, &rendered, &filled);
        // The chart takes the replicas back from an autoscaler that goes.
        if !stays_scaled && is_among(&self.scaling.before) {
            fields.push(leave::replicas());
        }
        Ok(fields)
    }
}

/// The workloads that an autoscaler scales, before the deploy and after it. They go without their API group, which an
/// autoscaler need not state.
struct Scaling {
    before: HashSet<Id>,
    after: HashSet<Id>,
}

impl Scaling {
    fn new(live_autoscalers: &[Value], wanted: &[Value], release: &Release) -> Self {
        let scaled_by = |object: &Value| {
            let (kind, name) = leave::scale_target(object)?;
            Some(Id::core(kind, &release.id(object).namespace, name))
        };
        // The release's own autoscalers go on only if the chart still has them.
        let lasting = live_autoscalers
            .iter()
            .filter(|live| !release.owns(live) || live.is_kept());
        Self {
            before: live_autoscalers.iter().filter_map(scaled_by).collect(),
            after: lasting.chain(wanted).filter_map(scaled_by).collect(),
        }
    }
}
