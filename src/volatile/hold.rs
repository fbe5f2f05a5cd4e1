//! Puts back the values that the cluster was last given.

use std::collections::HashSet;

use serde_json::Value;

use super::checksum::{self, Checksums};
use super::experiment::{Experiment, Field};
use super::hole::Class;
use super::ledger::Ledger;
use super::past::Past;
use super::recalled::{self, Recalled};
use super::token::{self, Resolution};
use super::{certificate, line_break, order, salted, text};
use crate::k8s::{Id, Object, marks};
use crate::settings::Restart;
use crate::yaml::path::Path;

/// How many extra renders it takes to rule out that they agreed by chance: in a choice among few, or in a text.
const PROBES_FOR_CHOICES: usize = 5;
const PROBES_FOR_TEXT: usize = 2;

#[derive(Default)]
pub struct Held {
    /// The real render with the held values in it.
    pub objects: Vec<Value>,
    /// The fields that got their deployed value.
    pub fields: Vec<(Id, Path)>,
    /// The fields that were deployed before and take a new value all the same, each with the reason.
    pub renewed: Vec<(Id, Path, String)>,
    /// Each moving name as an extra render had it, and as the real one has.
    pub aliases: Vec<(String, String)>,
    /// The workloads that plain Helm restarts on every deploy.
    pub restless: HashSet<Id>,
    /// Generated values, new and old, that no message may show.
    pub secrets: Vec<String>,
    /// With fewer extra renders than this, chance may have spoiled the result.
    pub probes_wanted: usize,
}

pub fn hold(experiment: &Experiment, past: &Past) -> Held {
    let objects = &experiment.objects;
    let mut held = Held {
        objects: objects.clone(),
        ..Held::default()
    };
    let mut fields = experiment.fields();
    let predecessors = past.predecessors(objects, &fields);
    let restless = fields
        .iter()
        .filter(|field| field.moves() && field.is_in_pod_template(objects));
    let restless: Vec<usize> = restless.map(|field| field.object).collect();
    let selected = experiment.selected_labels();
    fields.retain(|field| !is_left_to_the_rules(field, objects, &selected, past));

    let recalled = recalled::recall_all(fields, objects, &predecessors).into_iter();
    let (moving_checksums, fields): (Vec<_>, Vec<_>) =
        recalled.partition(|it| checksum::is_moving(&it.field, objects));
    let ledger = Ledger::new(&fields, experiment, past);
    let guesses = || salted::guesses(objects, &experiment.supplied);
    let resolutions = token::resolve(&ledger.tokens, guesses, *experiment.clock.during.end());
    for (position, recalled) in fields.iter().enumerate() {
        let resolution = |hole| {
            ledger
                .token_of
                .get(&(position, hole))
                .map(|token| &resolutions[*token])
        };
        held.fill(recalled, resolution, &objects[recalled.field.object], past);
    }

    for (index, old) in predecessors
        .iter()
        .enumerate()
        .filter_map(|(index, old)| Some((index, (*old)?)))
    {
        for (path, value) in line_break::lost(
            &held.objects[index],
            &objects[index],
            old,
            &experiment.stream,
        ) {
            held.keep(index, path, value);
        }
    }

    let carriers = fields
        .iter()
        .filter(|it| it.field.moves())
        .map(|it| it.field.object)
        .collect();
    let verdicts = Checksums::new(&held.objects, carriers, experiment, past)
        .judge(&moving_checksums, &predecessors);
    for (index, path, value) in verdicts.kept {
        held.keep(index, path, value);
    }
    for (index, record) in verdicts.records {
        held.objects[index].annotate(marks::CHECKSUMS, &Value::Object(record).to_string());
    }
    held.restore_orders(experiment, &predecessors);

    held.restless = restless
        .into_iter()
        .map(|index| past.id(&held.objects[index]))
        .collect();
    for token in ledger.tokens {
        match token.class {
            Class::Name => held.aliases.extend(
                token
                    .seen
                    .into_iter()
                    .map(|seen| (seen, token.value.clone())),
            ),
            _ => held
                .secrets
                .extend(token.recalled.into_iter().chain([token.value])),
        }
    }
    held
}

/// The rules give a stamp its value unless a selector needs it. `becalm/restart: always` wants anything like a stamp
/// as rendered.
fn is_left_to_the_rules(
    field: &Field,
    objects: &[Value],
    selected: &HashSet<String>,
    past: &Past,
) -> bool {
    let key = field.metadata_key().filter(|key| !selected.contains(*key));
    let is_stamp_like = key.is_some()
        || field
            .holes
            .iter()
            .all(|hole| matches!(hole.class, Class::Time | Class::Revision));
    let restarts_always = || {
        past.settings
            .policy(&objects[field.object])
            .is_ok_and(|policy| policy.restart == Some(Restart::Always))
    };
    key.is_some_and(|key| past.settings.stamps.contains(key))
        || is_stamp_like && field.is_in_pod_template(objects) && restarts_always()
}

impl Held {
    fn keep(&mut self, object: usize, path: Path, value: Value) {
        path.set(&mut self.objects[object], value);
        self.fields.push((self.objects[object].id(), path));
    }

    fn want_probes(&mut self, count: usize) {
        self.probes_wanted = self.probes_wanted.max(count);
    }

    /// Fills the holes of one field. `resolution` gives a hole's, if it holds a generated value.
    fn fill<'r>(
        &mut self,
        recalled: &Recalled,
        resolution: impl Fn(usize) -> Option<&'r Resolution>,
        object: &Value,
        past: &Past,
    ) {
        let Recalled {
            field,
            old_text,
            old,
        } = recalled;
        let (mut fillings, mut objection) = (Vec::new(), None);
        for (index, hole) in field.holes.iter().enumerate() {
            let filling = match resolution(index) {
                Some(Ok(old)) if hole.class == Class::Pem => {
                    Some(certificate::relayout(old, field.value(hole)))
                }
                Some(resolution) => resolution
                    .as_ref()
                    .inspect_err(|reason| objection = Some(*reason))
                    .ok()
                    .cloned(),
                None => old[index].clone().filter(|_| past.may_hold_alone(object)),
            };
            fillings.extend(filling.map(|filling| (hole.range.clone(), filling)));
        }
        let filled = text::splice(
            &field.text,
            fillings
                .iter()
                .map(|(range, filling)| (range.clone(), filling.as_str())),
        );
        if old_text.as_ref().is_some_and(|old| *old != filled) && !object.is_hook() {
            self.renewed
                .extend(objection.map(|reason| (object.id(), field.path.clone(), reason.clone())));
            self.want_probes(PROBES_FOR_TEXT);
        }
        if filled != field.text {
            self.keep(
                field.object,
                field.path.clone(),
                text::fold(&filled, field.path.get(object)),
            );
        }
    }

    /// A changed order or schedule that no render has shown to vary may still be chance.
    fn restore_orders(&mut self, experiment: &Experiment, predecessors: &[Option<&Value>]) {
        for (index, shuffled) in experiment.shuffled_lists().iter().enumerate() {
            let Some(old) = predecessors[index].filter(|old| !old.is_hook()) else {
                continue;
            };
            let (varying, changed): (Vec<_>, Vec<_>) = order::reordered(&self.objects[index], old)
                .into_iter()
                .partition(|path| shuffled.contains(path));
            for path in varying {
                let list = order::as_deployed(&self.objects[index], &path, old);
                self.keep(index, path, list);
            }
            if !changed.is_empty()
                || old["spec"]["schedule"] != self.objects[index]["spec"]["schedule"]
            {
                self.want_probes(PROBES_FOR_CHOICES);
            }
        }
    }
}
