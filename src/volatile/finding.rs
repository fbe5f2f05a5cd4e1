//! What the volatile fields of a chart would cause, and what can be done about them with no past to go by.

use serde::Serialize;

use super::checksum;
use super::experiment::{Experiment, Field};
use super::hold::Held;
use super::hole::{Class, Hole};
use super::text;
use crate::k8s::{Id, Kind, Object, config, immutable, marks, pod};
use crate::settings::Settings;
use crate::yaml::path::Path;

pub const CHECKSUM: &str = "a checksum over something volatile";

/// What a plain `helm upgrade` with no change does because of a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    Restart,
    Rerun,
    Rotation,
    Refusal,
    /// The object is updated, and nothing else happens.
    Update,
}

#[derive(Debug)]
pub struct Finding {
    pub object: Id,
    pub template: String,
    pub path: Path,
    /// What moves in it.
    pub cause: &'static str,
    pub effect: Effect,
    /// Whether the plain filter cures it with the present settings.
    pub cured: bool,
    /// The key under which it could be declared a stamp.
    pub stamp: Option<String>,
    /// Whether the chart may keep the value by itself, through `lookup`.
    pub may_be_moot: bool,
}

/// Hooks are made anew on every deploy anyway, so only config among them counts.
pub fn findings(experiment: &Experiment, settings: &Settings) -> Vec<Finding> {
    let selected = experiment.selected_labels();
    let finding = |field: Field| {
        let object = &experiment.objects[field.object];
        let class = field.holes.iter().map(|hole| hole.class).max()?;
        let in_template = field.is_in_pod_template(&experiment.objects);
        let is_content = object.known_kind().is_config()
            && field
                .path
                .outward()
                .last()
                .is_some_and(|key| config::SECTIONS.contains(&key));
        let effect = match object.known_kind() {
            _ if object.is_hook() && !is_content => return None,
            Kind::Job if field.is_name() => Effect::Rerun,
            _ if immutable::covers(object, &field.path) => Effect::Refusal,
            _ if in_template || field.is_name() && !pod::templates(object).is_empty() => {
                Effect::Restart
            }
            _ if is_content || class == Class::Pem => Effect::Rotation,
            _ => Effect::Update,
        };
        let is_label = field.path.outward().nth(1) == Some("labels");
        let on_own_labels = is_label && field.path.0.len() == 3;
        let stamp = field
            .metadata_key()
            .filter(|key| !(on_own_labels || is_label && selected.contains(*key)))
            .map(String::from);
        let cause = if checksum::is_moving(&field, &experiment.objects) {
            CHECKSUM
        } else {
            describe(class)
        };
        let cured = stamp
            .as_ref()
            .is_some_and(|key| settings.stamps.contains(key));
        let template = experiment
            .templates
            .get(field.object)
            .cloned()
            .unwrap_or_default();
        Some(Finding {
            object: object.id(),
            template,
            path: field.path,
            cause,
            effect,
            cured,
            stamp,
            may_be_moot: false,
        })
    };
    experiment
        .fields()
        .into_iter()
        .filter_map(finding)
        .collect()
}

fn describe(class: Class) -> &'static str {
    match class {
        Class::Number | Class::Random | Class::Loose | Class::Name | Class::Escaped => {
            "a random value"
        }
        Class::Revision => "the release's revision",
        Class::Time => "the time of the render",
        Class::Salted => "a salted hash",
        Class::Pem => "a generated certificate or key",
        Class::Shuffled => "an order that varies",
    }
}

/// With no earlier render to hold values from, gives a constant to those that only record that a render happened:
/// labels and annotations whose value no other kind of field uses, and the suffixes of Jobs' names. The config hash
/// and versioned names take over their work. Checksums are left to [`super::hold`], which knows what changed.
pub fn steady(experiment: &Experiment, settings: &Settings, held: &mut Held) {
    let selected = experiment.selected_labels();
    let fields = experiment.fields();
    let is_record = |field: &Field| {
        let object = &experiment.objects[field.object];
        let free_key = field
            .metadata_key()
            .is_some_and(|key| !selected.contains(key) && !settings.stamps.contains(key));
        let is_plain = field.holes.iter().all(|hole| hole.class <= Class::Time)
            && !checksum::is_moving(field, &experiment.objects);
        let is_left = settings.policy(object).is_ok_and(|policy| {
            policy.ignore || policy.restart.is_some() || policy.versioned == Some(false)
        });
        is_plain
            && !is_left
            && !object.is_hook()
            && (free_key || field.is_name() && object.known_kind() == Kind::Job)
    };
    let (records, others): (Vec<&Field>, Vec<&Field>) = fields
        .iter()
        .filter(|field| field.moves())
        .partition(|field| is_record(field));
    let is_used = |field: &Field| {
        let generated = field
            .holes
            .iter()
            .filter(|hole| hole.class <= Class::Loose)
            .map(|hole| field.value(hole));
        generated
            .chain(field.is_name().then_some(field.text.as_str()))
            .any(|value| others.iter().any(|other| other.text.contains(value)))
    };
    for field in records.into_iter().filter(|field| !is_used(field)) {
        let rendered = field.path.get(&experiment.objects[field.object]);
        let zeros = "0".repeat(field.text.len());
        let width = |hole: &Hole| {
            if matches!(hole.class, Class::Random | Class::Time) {
                hole.range.len()
            } else {
                1
            }
        };
        let zeroed = text::splice(
            &field.text,
            field
                .holes
                .iter()
                .map(|hole| (hole.range.clone(), &zeros[..width(hole)])),
        );
        let object = &mut held.objects[field.object];
        if field.path.get(object) == rendered {
            held.renewed
                .retain(|(id, path, _)| (id, path) != (&object.id(), &field.path));
            field.path.set(
                object,
                if field.is_name() {
                    zeroed.into()
                } else {
                    marks::STEADY.into()
                },
            );
        }
    }
}
