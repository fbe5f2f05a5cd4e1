//! A volatile field together with what its predecessor had in each hole.

use std::collections::HashMap;
use std::ops::Range;

use serde_json::Value;

use super::experiment::{self, Field};
use super::hole::{Class, Hole};
use super::{escape, recall, text};
use crate::filter::words;
use crate::k8s::Object;
use crate::k8s::lists::counterpart;

pub struct Recalled {
    pub field: Field,
    pub old_text: Option<String>,
    /// By hole.
    pub old: Vec<Option<String>>,
}

/// An object's name that has a hole in it.
struct MovingName {
    old: Option<String>,
    /// As the extra renders had it, and as the real one has.
    seen: Vec<String>,
}

pub fn recall_all(
    fields: Vec<Field>,
    objects: &[Value],
    predecessors: &[Option<&Value>],
) -> Vec<Recalled> {
    let is_moving_name =
        |field: &&Field| field.is_name() && field.moves() && !objects[field.object].is_hook();
    let name = |field: &Field| {
        let old = predecessors[field.object].map(|old| old.name().to_owned());
        (
            field.text.clone(),
            MovingName {
                old,
                seen: spellings(field),
            },
        )
    };
    let names: HashMap<String, MovingName> =
        fields.iter().filter(is_moving_name).map(name).collect();
    let recall = |field: Field| {
        let object = &objects[field.object];
        Recalled::new(predecessors[field.object], object, field).with_whole_names(&names)
    };
    let mut recalled: Vec<Recalled> = fields.into_iter().map(recall).collect();
    escape::link(&mut recalled, objects);
    recalled
}

/// The field's text in each render.
fn spellings(field: &Field) -> Vec<String> {
    let in_probe = |probe: usize| {
        let seen = field
            .holes
            .iter()
            .filter_map(|hole| Some((hole.range.clone(), hole.seen.get(probe)?.as_str())));
        text::splice(&field.text, seen)
    };
    let probes = field
        .holes
        .iter()
        .map(|hole| hole.seen.len())
        .max()
        .unwrap_or(0);
    (0..probes)
        .map(in_probe)
        .chain([field.text.clone()])
        .collect()
}

impl Recalled {
    fn new(predecessor: Option<&Value>, object: &Value, field: Field) -> Self {
        let old_value = predecessor.map(|old| counterpart(object, &field.path, old));
        let old_text = old_value.and_then(|value| experiment::unfold(object, &field.path, value));
        let old = match &old_text {
            Some(old_text) => recall::recall(&field.text, &field.holes, old_text),
            None => vec![None; field.holes.len()],
        };
        Self {
            field,
            old_text,
            old,
        }
    }

    /// Wherever a moving name stands it becomes one hole, so that references and the object cannot part.
    fn with_whole_names(mut self, names: &HashMap<String, MovingName>) -> Self {
        let words = words(&self.field.text).take_while(|_| !names.is_empty());
        let found: Vec<_> = words
            .filter_map(|(start, word)| Some((start..start + word.len(), names.get(word)?)))
            .collect();
        for (range, name) in found {
            if !self.overlapping(&range).is_empty() {
                self.put(
                    Hole {
                        range,
                        class: Class::Name,
                        seen: name.seen.clone(),
                    },
                    name.old.clone(),
                );
            }
        }
        self
    }

    /// The positions of the holes that overlap this range of the text.
    fn overlapping(&self, range: &Range<usize>) -> Range<usize> {
        let holes = &self.field.holes;
        holes.partition_point(|hole| hole.range.end <= range.start)
            ..holes.partition_point(|hole| hole.range.start < range.end)
    }

    /// Adds a hole in the place of those that it overlaps.
    pub fn put(&mut self, hole: Hole, old: Option<String>) {
        let positions = self.overlapping(&hole.range);
        self.field.holes.splice(positions.clone(), [hole]);
        self.old.splice(positions, [old]);
    }
}
