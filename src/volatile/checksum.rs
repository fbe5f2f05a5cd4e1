//! A chart's own checksums. One is held only while nothing that it may stand for has changed.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};

use super::experiment::{Experiment, Field};
use super::opaque;
use super::past::{Past, runs_after_install};
use super::recalled::Recalled;
use crate::k8s::{Id, Kind, Object, config, marks, pod};
use crate::yaml::path::{Path, entries};

const CHECKSUM_WORDS: [&str; 5] = ["checksum", "hash", "sha1", "sha256", "digest"];
const SECRET_WORDS: [&str; 4] = ["secret", "password", "credential", "token"];
/// In the record, for a checksum that differed between renders.
const MOVING: &str = "moving";

/// A ConfigMap or Secret as a pod names it.
type Name<'a> = (Kind, &'a str);

fn has_word(name: &str, words: &[&str]) -> bool {
    words.iter().any(|word| name.to_lowercase().contains(word))
}

fn is_hex(text: &str, digits: usize) -> bool {
    text.len() >= digits && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn is_named_checksum(name: &str, value: &str) -> bool {
    has_word(name, &CHECKSUM_WORDS) && !name.starts_with("becalm/") && is_hex(value, 6)
}

/// Whether the field is a label, annotation or variable that holds a checksum over something volatile.
pub fn is_moving(field: &Field, objects: &[Value]) -> bool {
    let is_named = field
        .metadata_key()
        .or(field.variable(objects))
        .is_some_and(|name| is_named_checksum(name, &field.text));
    field.moves() && (is_named || field.metadata_key().is_some() && is_hex(&field.text, 32))
}

fn name(config: &Value) -> Name<'_> {
    (config.known_kind(), config.name())
}

fn reads(object: &Value) -> HashSet<Name<'_>> {
    pod::all_reads(object)
        .map(|read| (read.kind, read.name))
        .collect()
}

#[derive(Default)]
pub struct Verdicts {
    /// The checksums to put back, each with its object and place.
    pub kept: Vec<(usize, Path, Value)>,
    /// For each object, what the next deploy has to know about its checksums.
    pub records: HashMap<usize, Map<String, Value>>,
}

pub struct Checksums<'a> {
    /// With other values already held.
    objects: &'a [Value],
    /// The objects that hold volatile values, which are what makes a checksum move.
    carriers: HashSet<usize>,
    experiment: &'a Experiment,
    past: &'a Past<'a>,
    deployed: HashMap<Id, &'a Value>,
    /// The config whose content changed. Hidden hooks have no position.
    changed: Vec<(&'a Value, Option<usize>)>,
    read_by_any: HashSet<Name<'a>>,
}

impl<'a> Checksums<'a> {
    pub fn new(
        objects: &'a [Value],
        carriers: HashSet<usize>,
        experiment: &'a Experiment,
        past: &'a Past,
    ) -> Self {
        let deployed: HashMap<Id, &Value> = past
            .objects
            .iter()
            .map(|object| (past.id(object), object))
            .collect();
        let hidden = experiment
            .probes
            .iter()
            .take(1)
            .flat_map(|probe| &probe.hidden_hooks);
        let hidden = hidden
            .filter(|hook| runs_after_install(hook))
            .map(|hook| (hook, None));
        let is_changed = |(object, _): &(&Value, _)| {
            let old = deployed.get(&past.id(object));
            object.known_kind().is_config()
                && old.is_none_or(|old| config::content(old) != config::content(object))
        };
        let changed = objects
            .iter()
            .zip((0..).map(Some))
            .chain(hidden)
            .filter(is_changed)
            .collect();
        let read_by_any = objects.iter().flat_map(reads).collect();
        Self {
            objects,
            carriers,
            experiment,
            past,
            deployed,
            changed,
            read_by_any,
        }
    }

    pub fn judge(&self, moving: &[Recalled], predecessors: &[Option<&Value>]) -> Verdicts {
        let mut verdicts = Verdicts::default();
        for recalled in moving.iter().filter(|recalled| {
            self.past
                .may_hold_alone(&self.objects[recalled.field.object])
        }) {
            self.judge_moving(recalled, &mut verdicts);
        }
        for (index, old) in predecessors.iter().enumerate() {
            if let Some(old) = old.filter(|_| self.past.may_hold_alone(&self.objects[index])) {
                self.judge_steady(index, old, &mut verdicts);
            }
        }
        verdicts
    }

    fn judge_moving(
        &self,
        Recalled {
            field, old_text, ..
        }: &Recalled,
        verdicts: &mut Verdicts,
    ) {
        if let Some(key) = field
            .metadata_key()
            .filter(|_| field.is_in_pod_template(self.objects))
        {
            verdicts
                .records
                .entry(field.object)
                .or_default()
                .insert(key.into(), MOVING.into());
        }
        // If the object reads a carrier, that explains why its checksum moves. Otherwise any carrier may.
        let read = reads(&self.objects[field.object]);
        let reads_carrier = self
            .carriers
            .iter()
            .any(|carrier| read.contains(&name(&self.objects[*carrier])));
        let is_suspect = |config: usize| {
            !self.read_by_any.contains(&name(&self.objects[config]))
                || self.carriers.contains(&config) && !reads_carrier
        };
        let has_changed = self.covers_a_change(field.object, field.label(self.objects), is_suspect)
            || opaque::changed_input(field, self.experiment, self.past).is_some();
        if let Some(old) = old_text.as_deref().filter(|_| !has_changed) {
            verdicts
                .kept
                .push((field.object, field.path.clone(), old.into()));
        }
    }

    /// For the checksums that every render agrees on, and that differ from the deployed ones.
    fn judge_steady(&self, index: usize, old: &Value, verdicts: &mut Verdicts) {
        let object = &self.objects[index];
        for annotations in pod::templates(object)
            .iter()
            .map(|template| template.key("metadata").key("annotations"))
        {
            for (key, new) in entries(annotations.get(object)) {
                let deployed = &annotations.get(old)[key];
                let differs = is_named_checksum(key, new.as_str().unwrap_or_default())
                    && deployed.is_string()
                    && deployed != new;
                let moves = verdicts
                    .records
                    .get(&index)
                    .is_some_and(|record| record.contains_key(key));
                if differs && !moves && self.differs_for_no_reason(index, key, new, old) {
                    verdicts
                        .records
                        .entry(index)
                        .or_default()
                        .insert(key.clone(), new.clone());
                    verdicts
                        .kept
                        .push((index, annotations.key(key), deployed.clone()));
                }
            }
        }
    }

    /// A steady checksum is real, but for two cases: at the install it covered a password that `lookup` did not have
    /// yet, or it covers a file with the chart's version in its labels.
    fn differs_for_no_reason(&self, index: usize, key: &str, new: &Value, old: &Value) -> bool {
        let record: Value = old
            .annotation(marks::CHECKSUMS)
            .and_then(|text| serde_json::from_str(text).ok())
            .unwrap_or_default();
        if record[key] == *new {
            return true;
        }
        if self.covers_a_change(index, key, |_| true) {
            return false;
        }
        record[key] == MOVING
            || self.covers_only_like_config(index, key)
            || self.has_same_inputs(index, key)
    }

    /// Whether the checksum's line in the template names nothing but files of config that is as deployed.
    fn covers_only_like_config(&self, index: usize, key: &str) -> bool {
        let named = self.in_named_files(index, key);
        let line = opaque::lines(self.experiment, index, key).concat();
        let files: HashSet<&String> = named
            .iter()
            .map(|position| &self.experiment.templates[*position])
            .collect();
        let names_more = [".Values", ".Files", "lookup"]
            .iter()
            .any(|word| line.contains(word))
            || line.matches("\"/").count() != files.len();
        let is_as_deployed = |position: &usize| {
            let config = &self.objects[*position];
            let old = self.deployed.get(&self.past.id(config));
            config.known_kind().is_config()
                && old.is_some_and(|old| self.own_metadata(old) == self.own_metadata(config))
        };
        !named.is_empty() && !names_more && named.iter().all(is_as_deployed)
    }

    /// The labels and annotations that neither move by themselves nor come from Helm or becalm.
    fn own_metadata<'v>(&self, object: &'v Value) -> Vec<(&'v String, &'v Value)> {
        let all = ["labels", "annotations"]
            .into_iter()
            .flat_map(|section| entries(&object.metadata()[section]));
        let is_foreign = |key: &str| {
            marks::CHART_LABELS.contains(&key)
                || marks::ANNOTATIONS.contains(&key)
                || key == marks::HELM_FILENAME
        };
        all.filter(|(key, _)| !is_foreign(key) && !self.past.settings.stamps.contains(key))
            .collect()
    }

    /// Where the template does not tell: whether the user's values are the same, the pods read only the chart's own
    /// config, and one of the two cases applies.
    fn has_same_inputs(&self, index: usize, key: &str) -> bool {
        let (read, past) = (reads(&self.objects[index]), self.past);
        let reads_only_the_chart = !read.is_empty()
            && read
                .iter()
                .all(|read| self.objects.iter().any(|object| name(object) == *read));
        let follows_install = past.is_first_revision
            && has_word(key, &SECRET_WORDS)
            && read.iter().any(|(kind, _)| *kind == Kind::Secret);
        reads_only_the_chart
            && (follows_install || past.is_other_chart_version)
            && (past.changed_values)().is_some_and(|changed| changed.is_empty())
    }

    /// Whether config changed that the checksum under `label` may cover: what its object reads, and the files that its
    /// line in the template names. If that names none, `is_suspect` picks among the config of the same chart.
    fn covers_a_change(
        &self,
        index: usize,
        label: &str,
        is_suspect: impl Fn(usize) -> bool,
    ) -> bool {
        if self.changed.is_empty() {
            return false;
        }
        let (read, named) = (
            reads(&self.objects[index]),
            self.in_named_files(index, label),
        );
        self.changed
            .iter()
            .any(|(config, position)| match position {
                _ if read.contains(&name(config)) => true,
                Some(position) if named.is_empty() => {
                    self.chart_of(*position) == self.chart_of(index) && is_suspect(*position)
                }
                Some(position) => named.contains(position),
                None => !self.read_by_any.contains(&name(config)),
            })
    }

    /// The objects from the files that the checksum's line names, as in `include (print $.Template.BasePath "/x.yaml")`.
    fn in_named_files(&self, index: usize, label: &str) -> Vec<usize> {
        let line = opaque::lines(self.experiment, index, label).concat();
        let is_named = |position: &usize| {
            let file = opaque::file_of(&self.experiment.templates[*position]);
            file.is_some_and(|file| line.contains(&format!("/{file}\"")))
                && self.chart_of(*position) == self.chart_of(index)
        };
        (0..self.experiment.templates.len())
            .take_while(|_| !line.is_empty())
            .filter(is_named)
            .collect()
    }

    fn chart_of(&self, index: usize) -> Option<&str> {
        Some(
            self.experiment
                .templates
                .get(index)?
                .rsplit_once("/templates/")?
                .0,
        )
    }
}
