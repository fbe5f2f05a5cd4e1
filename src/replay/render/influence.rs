//! Finds by experiment which fields depend on which draws. That is for values that cannot be seen
//! in the manifest: those that are hashed, short or formatted.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::field::Field;
use super::output::Render;
use super::renderer::{Experiment, Renderer};
use crate::diagnostic::Result;
use crate::replay::instrument::{Draw, Product};
use crate::replay::record::Record;

/// Up to this many groups get a render each. More share renders, by the bits of their numbers.
const ONE_BY_ONE: usize = 12;
/// Moves every part of a date and a time.
const TIME_SHIFT: SignedDuration = SignedDuration::new(((397 * 24 + 5) * 60 + 7) * 60 + 11, 1);

/// What a draw gets in place of its value.
#[derive(Clone, Copy)]
pub enum Variation {
    /// The real call's result. A moment may then look the same.
    Present,
    /// A value that is sure to differ.
    Other,
}

pub struct Influence<'a> {
    pub renderer: &'a dyn Renderer,
    /// How `render` was made. Its record is not used.
    pub base: Experiment<'a>,
    pub render: &'a Render,
    pub variation: Variation,
}

/// A field that moves, and what may move it: positions among the groups or the draws.
pub struct Dependence {
    pub field: Field,
    pub causes: Vec<usize>,
}

/// Gives a draw the `distance`th other value, or takes it out so that it is drawn anew.
pub fn vary(record: &mut Record, draw: &Draw, distance: i32) {
    let number = |value: &serde_json::Value| value.as_i64().unwrap_or_default();
    let other = match (draw.product(), draw.value.parse::<i64>(), &draw.given[..]) {
        (Product::Order, ..) => Some("reversed".into()),
        (Product::Revision, Ok(revision), _) => {
            Some(revision.saturating_add(distance.into()).to_string())
        }
        (Product::Number, Ok(value), [low, high]) => {
            let (low, high) = (i128::from(number(low)), i128::from(number(high)));
            let offset = (i128::from(value) - low + i128::from(distance)).checked_rem(high - low);
            offset.map(|offset| (low + offset).to_string())
        }
        // Into the past, which every chart has seen.
        (Product::Time, ..) => (draw.value.parse::<Timestamp>().ok())
            .and_then(|time| time.checked_sub(TIME_SHIFT.checked_mul(distance)?).ok())
            .map(|time| time.to_string()),
        _ => None,
    };
    match other {
        Some(value) => record.draws.insert(
            draw.key.clone(),
            crate::replay::record::Entry {
                value,
                ..draw.entry()
            },
        ),
        None => record.draws.remove(&draw.key),
    };
}

impl<'a> Influence<'a> {
    /// The render with other values for the draws at these positions.
    pub fn varied(&self, draws: &[usize]) -> Result<Arc<Render>> {
        self.renderer.experiment(&self.experiment(draws))
    }

    /// The fields that depend on any of these draws.
    pub fn fields(&self, draws: &[usize]) -> Result<Vec<Field>> {
        if draws.is_empty() {
            return Ok(Vec::new());
        }
        Ok(self.render.differences(&*self.varied(draws)?))
    }

    /// Which groups of draws each of the fields depends on. Where groups share renders, a field that
    /// depends on several may be given more.
    pub fn of_groups(&self, groups: &[Vec<usize>], fields: Vec<Field>) -> Result<Vec<Dependence>> {
        let all: Vec<usize> = (0..groups.len()).collect();
        let mut trials: Vec<Vec<usize>> = Vec::new();
        if groups.len() > ONE_BY_ONE {
            for bit in 0..groups.len().next_power_of_two().ilog2() {
                let (set, clear) = all.iter().partition(|group| *group >> bit & 1 == 1);
                trials.extend([set, clear]);
            }
        } else if groups.len() > 1 && !fields.is_empty() {
            trials.extend(all.iter().map(|group| vec![*group]));
        }
        let draws_of = |trial: &Vec<usize>| {
            Vec::from_iter(trial.iter().flat_map(|group| groups[*group].clone()))
        };
        let experiments: Vec<_> = trials
            .iter()
            .map(|trial| self.experiment(&draws_of(trial)))
            .collect();
        let renders = self.renderer.experiments(&experiments)?;
        let moved: Vec<Vec<Field>> = renders
            .iter()
            .map(|it| self.render.differences(it))
            .collect();
        let mut dependences = Vec::new();
        for field in fields {
            let mut causes = all.clone();
            for (trial, moved) in trials.iter().zip(&moved) {
                if !moved.iter().any(|other| other.overlaps(&field)) {
                    causes.retain(|group| trial.binary_search(group).is_err());
                }
            }
            dependences.push(Dependence { field, causes });
        }
        Ok(dependences)
    }

    /// The same with each draw alone in its group. The result names draws by their positions.
    pub fn of_each(&self, draws: &[usize], fields: Vec<Field>) -> Result<Vec<Dependence>> {
        let groups: Vec<Vec<usize>> = draws.iter().map(|draw| vec![*draw]).collect();
        let mut dependences = self.of_groups(&groups, fields)?;
        for cause in dependences.iter_mut().flat_map(|it| &mut it.causes) {
            *cause = draws[*cause];
        }
        Ok(dependences)
    }

    fn experiment(&self, draws: &[usize]) -> Experiment<'a> {
        let mut experiment = Experiment {
            record: self.render.replay(),
            ..self.base.clone()
        };
        for draw in draws.iter().map(|position| &self.render.draws()[*position]) {
            experiment.unlike.push(draw.value.clone());
            match self.variation {
                Variation::Present => drop(experiment.record.draws.remove(&draw.key)),
                Variation::Other => vary(&mut experiment.record, draw, 1),
            }
        }
        experiment
    }
}
