//! Pins the fields that differ from the deployed ones only because of a draw that cannot be read back.

use std::collections::BTreeMap;

use serde_json::Value;

use super::starting::StartingRecord;
use super::values::partners;
use crate::diagnostic::{Diagnostic, Result};
use crate::k8s::compare::lists::{counterpart, counterpart_path};
use crate::k8s::{Object, marks};
use crate::replay::context::Context;
use crate::replay::deploy::Deploy;
use crate::replay::instrument::{Product, Setup};
use crate::replay::keep::{Loss, pins};
use crate::replay::record::{PinCause, Standing};
use crate::replay::render::{Experiment, Field, Influence, Render, Spelling, Variation, field};

/// In `becalm/checksums`, for a checksum that differed between renders.
const MOVING: &str = "moving";
/// Two random texts may have a symbol or two in common at an end.
const SHORTEST_FIXED_TEXT: usize = 3;

/// Whether an earlier becalm has held checksums in the deployed object, and noted them on it.
pub fn has_held_checksums(deploy: &Deploy, object: &Value) -> bool {
    deploy
        .partner(object)
        .is_some_and(|old| old.annotation(marks::CHECKSUMS).is_some())
}

/// `render` is the reference render.
pub fn pin(
    context: Context,
    base: &Experiment,
    render: &Render,
    earlier: &mut StartingRecord,
) -> Result<()> {
    let partners = partners(context.deploy, render);
    let mut changes = context.deploy.changes_from(render, &partners);
    // A hook is made anew anyway, unless it is config. Helm 3 lets nothing edit one.
    changes.retain(|field| {
        let object = render.object_of(field);
        field.object < render.visible && (!object.is_hook() || object.known_kind().is_config())
    });
    let influence = Influence {
        renderer: context.renderer,
        base: base.clone(),
        render,
        variation: Variation::Other,
    };
    let mut finder = PinFinder {
        render,
        partners: &partners,
        influence,
        changes,
        pinned: BTreeMap::new(),
    };
    finder.held_checksums();
    finder.unreadable_values(earlier)?;
    finder.orders()?;
    finder.checksums_of_second_draws(context.deploy)?;
    finder.unpin_checksums_of_changed_subcharts();
    // With the earlier values unknown, any difference may also be what a pinned field hides.
    if base.values.is_none() && !finder.open().is_empty() {
        let is_content = |field: &&Field| !field.is_checksum(render.object_of(field));
        for (field, _) in finder
            .pinned
            .iter()
            .filter(|(field, cause)| **cause == PinCause::Unreadable && is_content(field))
        {
            earlier.warnings.push(Diagnostic::new(format!(
                "{} takes a new value at {}: the deployed one cannot be read back, and the render has other changes",
                render.object_of(field).id(),
                field.path
            )));
        }
        finder.pinned.retain(|_, cause| *cause == PinCause::Order);
    }
    for (field, cause) in finder.pinned.iter().filter(|_| base.values.is_none()) {
        let object = render.object_of(field);
        if *cause == PinCause::Unreadable && !field.is_checksum(object) {
            let warning = format!(
                "{} keeps its earlier value at {}, whatever your values now say: what it was made from cannot be read back",
                object.id(),
                field.path
            );
            earlier.warnings.push(Diagnostic::new(warning).hint(format!(
                "if you have changed one that goes into it, add `--rotate {}`",
                object.id()
            )));
        }
    }
    earlier.record.pins = finder
        .pinned
        .iter()
        .map(|(field, cause)| pins::pin(render, field, *cause))
        .collect();
    Ok(())
}

struct PinFinder<'a> {
    render: &'a Render,
    partners: &'a [Option<&'a Value>],
    influence: Influence<'a>,
    /// Where the reference render differs from what is deployed.
    changes: Vec<Field>,
    pinned: BTreeMap<Field, PinCause>,
}

impl PinFinder<'_> {
    fn open(&self) -> Vec<Field> {
        self.changes
            .iter()
            .filter(|field| !self.pinned.contains_key(field))
            .cloned()
            .collect()
    }

    fn is_checksum(&self, field: &Field) -> bool {
        let object = self.render.object_of(field);
        let was_there = self.partners[field.object]
            .is_some_and(|old| counterpart(object, &field.path, old).is_string());
        was_there && field.is_checksum(object)
    }

    /// The text of a field in the same object of another render, or of the deployed manifest.
    fn text_in(&self, field: &Field, other: Option<&Value>) -> Option<String> {
        let other = other?;
        let path = counterpart_path(self.render.object_of(field), &field.path, other)?;
        (!path.get(other).is_null()).then(|| field::all_text_at(other, &path))
    }

    fn held_checksums(&mut self) {
        for field in self.open() {
            let noted =
                self.partners[field.object].and_then(|old| old.annotation(marks::CHECKSUMS));
            let noted: Value = noted
                .and_then(|text| serde_json::from_str(text).ok())
                .unwrap_or_default();
            let Some(last) = field.metadata_key().and_then(|key| noted.get(key)) else {
                continue;
            };
            if last == MOVING || last == field.path.get(self.render.object_of(&field)) {
                self.pinned.insert(field, PinCause::Checksum);
            }
        }
    }

    /// The open fields that move with these draws, each with whether the deployed one differs only
    /// where they do.
    fn moving_with(&self, draws: &[usize]) -> Result<Vec<(Field, bool)>> {
        if draws.is_empty() || self.open().is_empty() {
            return Ok(Vec::new());
        }
        let varied = self.influence.varied(draws)?;
        let (moved, others) = (self.render.differences(&varied), self.render.pair(&varied));
        let mut found = Vec::new();
        for field in self
            .open()
            .into_iter()
            .filter(|field| moved.iter().any(|it| it.overlaps(field)))
        {
            let own = field::all_text_at(self.render.object_of(&field), &field.path);
            let is_alike = match (
                self.text_in(&field, others[field.object]),
                self.text_in(&field, self.partners[field.object]),
            ) {
                (Some(other), Some(deployed)) if !field.is_name() && !field.path.0.is_empty() => {
                    differ_alike(&own, &other, &deployed) || is_bare_time(&deployed)
                }
                _ => false,
            };
            found.push((field, is_alike));
        }
        Ok(found)
    }

    /// A value that is hidden, or only partly visible, as in `randBytes 32 | replace "+" "-"`.
    fn is_unreadable(&self, position: usize, earlier: &StartingRecord) -> bool {
        let (draw, places) = (
            &self.render.draws()[position],
            &self.render.places[position],
        );
        let entry = earlier.record.draws.get(&draw.key);
        let is_stand_in = entry.is_some_and(|entry| entry.standing == Standing::StandIn);
        match earlier.losses.get(&draw.key) {
            None if places.is_empty() => is_stand_in,
            None => places.iter().any(|place| {
                place.spelling == Spelling::Truncated && self.changes.contains(&place.field)
            }),
            Some(loss) => *loss == Loss::NotFound && draw.product() == Product::Text,
        }
    }

    fn unreadable_values(&mut self, earlier: &mut StartingRecord) -> Result<()> {
        let render = self.render;
        let mut unreadable = Vec::from_iter(0..render.draws().len());
        unreadable.retain(|draw| self.is_unreadable(*draw, earlier));
        for (field, is_alike) in self.moving_with(&unreadable)? {
            let mut shown = unreadable.clone();
            shown.retain(|draw| {
                render.places[*draw]
                    .iter()
                    .any(|place| place.field == field)
            });
            // With another length, the deployed text is not of this call at all.
            let length = |object| {
                self.text_in(&field, object)
                    .map(|text| text.trim_end().len())
            };
            let fits = shown.is_empty()
                || length(Some(render.object_of(&field))) == length(self.partners[field.object]);
            if is_alike && fits || self.is_checksum(&field) {
                for key in shown.iter().map(|draw| &render.draws()[*draw].key) {
                    earlier.losses.remove(key);
                    earlier
                        .record
                        .draws
                        .entry(key.clone())
                        .and_modify(|entry| entry.standing = Standing::StandIn);
                }
                self.pinned.insert(field, PinCause::Unreadable);
            } else if shown.is_empty()
                && field.content_key().is_some()
                && self.text_in(&field, self.partners[field.object]).is_some()
            {
                let id = self.render.object_of(&field).id();
                earlier.warnings.push(Diagnostic::new(format!(
                    "{id} takes a new value at {}: the deployed one cannot be read back, and the text around it has changed",
                    field.path
                )));
            }
        }
        Ok(())
    }

    /// An object keeps its order as a whole or not at all, since its fields may share one list.
    fn orders(&mut self) -> Result<()> {
        let is_order =
            |position: &usize| self.render.draws()[*position].product() == Product::Order;
        let orders: Vec<usize> = (0..self.render.draws().len()).filter(is_order).collect();
        let moving = self.moving_with(&orders)?;
        for (field, _) in &moving {
            if self.is_checksum(field) {
                self.pinned.insert(field.clone(), PinCause::Checksum);
            }
        }
        for (object, partner) in self.partners.iter().enumerate() {
            let mut open = self.open();
            open.retain(|field| field.object == object && !self.is_checksum(field));
            let (mut own, mut deployed) = (String::new(), String::new());
            for field in &open {
                own += &(field::all_text_at(self.render.object_of(field), &field.path) + "\n");
                deployed += &(self.text_in(field, *partner).unwrap_or_default() + "\n");
            }
            let is_moving = moving.iter().any(|(field, _)| open.contains(field));
            let are_alike = open
                .iter()
                .all(|field| moving.contains(&(field.clone(), true)));
            if is_moving
                && (sorted_words(&own) == sorted_words(&deployed)
                    || are_alike && self.influence.base.values.is_some())
            {
                self.pinned
                    .extend(open.into_iter().map(|field| (field, PinCause::Order)));
            }
        }
        Ok(())
    }

    /// Helm stores no subchart, so the reference render has today's. If config in one differs from
    /// what is deployed, any of its checksums may cover that.
    fn unpin_checksums_of_changed_subcharts(&mut self) {
        let render = self.render;
        let subchart = |field: &Field| {
            let (chart, _) = render.templates[field.object].rsplit_once("/templates/")?;
            chart.contains("/charts/").then_some(chart)
        };
        let mut changed = self.open();
        changed.retain(|field| field.content_key().is_some());
        let changed: Vec<&str> = changed.iter().filter_map(subchart).collect();
        self.pinned.retain(|field, _| {
            !field.is_checksum(render.object_of(field))
                || subchart(field).is_none_or(|chart| !changed.contains(&chart))
        });
    }

    /// Under plain Helm, a checksum that includes a Secret's template draws a second time, and
    /// covers a password that was never deployed. With `lookup`, that happens only at the install.
    fn checksums_of_second_draws(&mut self, deploy: &Deploy) -> Result<()> {
        let mut checksums = self.open();
        checksums.retain(|field| self.is_checksum(field));
        if checksums.is_empty() {
            return Ok(());
        }
        let missing = self
            .render
            .log
            .lookups_among(&self.render.objects, deploy.namespace(), true);
        let setup = Setup {
            as_install: !missing.is_empty(),
            missing,
            ..self.influence.base.setup.clone()
        };
        let renderer = self.influence.renderer;
        let base = Experiment {
            record: self.render.replay(),
            setup,
            ..self.influence.base.clone()
        };
        let first = renderer.experiment(&base)?;
        let mut random: Vec<usize> = (0..first.draws().len()).collect();
        random.retain(|position| !first.draws()[*position].call.is_moment());
        let second = Influence {
            renderer,
            base,
            render: &first,
            variation: Variation::Other,
        }
        .varied(&random)?;
        let (first, second) = (self.render.pair(&first), self.render.pair(&second));
        for field in checksums {
            if self.text_in(&field, first[field.object])
                != self.text_in(&field, second[field.object])
            {
                self.pinned.insert(field, PinCause::Checksum);
            }
        }
        Ok(())
    }
}

/// As Go prints `now` when the chart does not format it. A replayed time lacks the reading of the monotonic clock.
fn is_bare_time(text: &str) -> bool {
    let Some((time, clock)) = text.split_once(" m=+") else {
        return false;
    };
    let starts_with_date = time
        .get(..10)
        .is_some_and(|day| day.parse::<jiff::civil::Date>().is_ok());
    starts_with_date && clock.trim_end().parse::<f64>().is_ok()
}

fn sorted_words(text: &str) -> Vec<&str> {
    let mut words: Vec<&str> = text
        .split(|it: char| !it.is_alphanumeric())
        .filter(|it| !it.is_empty())
        .collect();
    words.sort_unstable();
    words
}

/// Whether `deployed` has all that `own` and `other` have in common: their equal lines, and the
/// equal words at both ends of the others.
fn differ_alike(own: &str, other: &str, deployed: &str) -> bool {
    let [own, other, deployed] =
        [own, other, deployed].map(|text| Vec::from_iter(text.trim_end().lines()));
    if own.len() != other.len() || own.len() != deployed.len() {
        return false;
    }
    let is_random = |character: char| character.is_alphanumeric() || "+/=".contains(character);
    own.iter()
        .zip(other)
        .zip(deployed)
        .all(|((own, other), deployed)| {
            if *own == other {
                return *own == deployed;
            }
            let start = own
                .bytes()
                .zip(other.bytes())
                .take_while(|(a, b)| a == b)
                .count();
            let end = own
                .bytes()
                .rev()
                .zip(other.bytes().rev())
                .take_while(|(a, b)| a == b)
                .count();
            let start = own[..own.floor_char_boundary(start)].trim_end_matches(is_random);
            let end = own[own.ceil_char_boundary(own.len() - end)..].trim_start_matches(is_random);
            (start.len() < SHORTEST_FIXED_TEXT || deployed.starts_with(start))
                && (end.len() < SHORTEST_FIXED_TEXT || deployed.ends_with(end))
        })
}
