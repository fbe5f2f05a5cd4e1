//! Lays the real render beside extra ones, object by object and field by field.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::clock::Clock;
use super::hole::{self, Class, Faces, Hole};
use super::{CLOCK_SHIFT, order, text};
use crate::k8s::lists::counterpart;
use crate::k8s::{Id, Object, config, pod, selector};
use crate::yaml::path::{Path, Step, entries, items};

/// An extra render.
pub struct Probe {
    pub objects: Vec<Value>,
    /// Hooks that the real render has too, but that nothing can edit.
    pub hidden_hooks: Vec<Value>,
    /// Its zone, in seconds east of UTC.
    pub offset: i32,
}

pub struct Experiment {
    /// The real render, after the user's post-renderer.
    pub stream: String,
    pub objects: Vec<Value>,
    /// For each object, the chart template that it came from, if known.
    pub templates: Vec<String>,
    /// The path and text of the chart's templates, as far as they are known.
    pub sources: Vec<(String, String)>,
    pub probes: Vec<Probe>,
    pub clock: Clock,
    /// What the user and the chart's defaults supplied, as far as it is known. None of it is volatile.
    pub supplied: Value,
}

/// A string, number or list of strings that differs between renders.
#[derive(Debug)]
pub struct Field {
    pub object: usize,
    pub path: Path,
    pub(super) text: String,
    /// The text in each extra render in which it differs.
    pub(super) others: Vec<String>,
    /// Empty if the renders differ in a way that cannot be told apart from a setting.
    pub(super) holes: Vec<Hole>,
}

impl Field {
    pub(super) fn value(&self, hole: &Hole) -> &str {
        &self.text[hole.range.clone()]
    }

    pub fn moves(&self) -> bool {
        !self.holes.is_empty()
    }

    pub(super) fn is_in_pod_template(&self, objects: &[Value]) -> bool {
        pod::templates(&objects[self.object])
            .iter()
            .any(|template| self.path.starts_with(template))
    }

    /// A hook is made anew on every deploy, so what only hooks use is held only if it is config.
    pub(super) fn may_hold_its_own(&self, objects: &[Value]) -> bool {
        let object = &objects[self.object];
        !object.is_hook() || object.known_kind().is_config() && !self.is_name()
    }

    pub(super) fn is_name(&self) -> bool {
        self.path.outward().eq(["name", "metadata"])
    }

    /// The name of the environment variable that the field is the value of.
    pub(super) fn variable<'o>(&self, objects: &'o [Value]) -> Option<&'o str> {
        let (_, holder) = self
            .path
            .0
            .split_last()
            .filter(|_| self.path.outward().take(2).eq(["value", "env"]))?;
        Some(
            Path(holder.to_vec())
                .get(&objects[self.object])
                .text("name"),
        )
    }

    /// What the field goes by: its variable's name, or its key.
    pub(super) fn label<'a>(&'a self, objects: &'a [Value]) -> &'a str {
        self.variable(objects)
            .or(self.path.outward().next())
            .unwrap_or_default()
    }

    /// The key, if the field is a label or annotation.
    pub(super) fn metadata_key(&self) -> Option<&str> {
        let mut keys = self.path.outward();
        keys.next().filter(|_| {
            matches!(
                (keys.next(), keys.next()),
                (Some("labels" | "annotations"), Some("metadata"))
            )
        })
    }
}

impl Experiment {
    /// The keys of the labels that any selector uses.
    pub(super) fn selected_labels(&self) -> HashSet<String> {
        let selectors = selector::in_manifest(&self.objects);
        selectors
            .flat_map(|selector| selector.labels().map(String::from).collect::<Vec<_>>())
            .collect()
    }

    /// For each object, the lists whose order differs between renders.
    pub(super) fn shuffled_lists(&self) -> Vec<HashSet<Path>> {
        let twins: Vec<_> = self
            .probes
            .iter()
            .map(|probe| pair(&self.objects, &probe.objects))
            .collect();
        let lists = |(index, object)| {
            twins
                .iter()
                .filter_map(|twins| twins[index])
                .flat_map(|twin| order::reordered(object, twin))
                .collect()
        };
        self.objects.iter().enumerate().map(lists).collect()
    }

    pub fn fields(&self) -> Vec<Field> {
        let ours = self.clock.face(self.clock.offset, &[0]);
        let faces: Vec<_> = self
            .probes
            .iter()
            .map(|probe| self.clock.face(probe.offset, &[0, CLOCK_SHIFT]))
            .collect();
        let twins: Vec<_> = self
            .probes
            .iter()
            .map(|probe| pair(&self.objects, &probe.objects))
            .collect();
        let supplied = self.supplied.to_string();
        let mut fields = Vec::new();
        for (index, object) in self
            .objects
            .iter()
            .enumerate()
            .filter(|(_, object)| !object.is_definition() || has_webhook(object))
        {
            for (path, value) in places(object) {
                let Some(text) = unfold(object, &path, value) else {
                    continue;
                };
                let (mut holes, mut others) = (Vec::new(), Vec::new());
                for ((probe, theirs), twins) in self.probes.iter().zip(&faces).zip(&twins) {
                    let twin = twins[index]
                        .map(|twin| counterpart(object, &path, twin))
                        .filter(|twin| *twin != value);
                    if let Some(other) = twin
                        .and_then(|twin| unfold(object, &path, twin))
                        .filter(|other| *other != text)
                    {
                        holes.extend(hole::compare(
                            &text,
                            &other,
                            Faces {
                                ours: &ours,
                                theirs,
                                zones_differ: probe.offset != self.clock.offset,
                            },
                        ));
                        others.push(other);
                    }
                }
                let moments = ours
                    .moments(&text)
                    .into_iter()
                    .filter(|moment| !supplied.contains(&text[moment.clone()]));
                holes.extend(moments.map(|range| Hole {
                    range,
                    class: Class::Time,
                    seen: Vec::new(),
                }));
                if !others.is_empty() || !holes.is_empty() {
                    fields.push(Field {
                        object: index,
                        path,
                        text,
                        others,
                        holes: hole::unite(holes),
                    });
                }
            }
        }
        fields
    }
}

/// A definition is large, and only a conversion webhook's CA moves in it.
fn has_webhook(definition: &Value) -> bool {
    definition["spec"]["conversion"]["webhook"].is_object()
}

pub(super) fn unfold(object: &Value, path: &Path, value: &Value) -> Option<String> {
    text::unfold(
        value,
        matches!(&path.0[..], [Step::Key(section), _] if config::is_encoded(object.known_kind(), section)),
    )
}

/// Every scalar and every list of strings.
pub(super) fn places(object: &Value) -> Vec<(Path, &Value)> {
    fn collect<'v>(value: &'v Value, path: Path, found: &mut Vec<(Path, &'v Value)>) {
        if !value.is_object() && items(value).all(Value::is_string) {
            return found.push((path, value));
        }
        entries(value)
            .filter(|(key, _)| *key != "openAPIV3Schema")
            .for_each(|(key, child)| collect(child, path.key(key), found));
        items(value)
            .enumerate()
            .for_each(|(index, child)| collect(child, path.then(Step::Index(index)), found));
    }
    let mut found = Vec::new();
    collect(object, Path::default(), &mut found);
    found
}

/// For each of our objects, the same one in another render: by identity, or else the nearest in name.
fn pair<'t>(ours: &[Value], theirs: &'t [Value]) -> Vec<Option<&'t Value>> {
    let own: HashSet<Id> = ours.iter().map(Object::id).collect();
    let mut by_id: HashMap<Id, Vec<&Value>> = HashMap::new();
    theirs
        .iter()
        .rev()
        .for_each(|object| by_id.entry(object.id()).or_default().push(object));
    let mut strays: Vec<&Value> = theirs
        .iter()
        .filter(|object| !own.contains(&object.id()))
        .collect();
    let twin = |object: &Value| {
        by_id.get_mut(&object.id()).and_then(Vec::pop).or_else(|| {
            let alike = strays.iter().enumerate().filter(|(_, stray)| {
                stray.kind() == object.kind() && stray.is_hook() == object.is_hook()
            });
            let (nearest, _) =
                alike.min_by_key(|(_, stray)| strsim::levenshtein(stray.name(), object.name()))?;
            Some(strays.remove(nearest))
        })
    };
    ours.iter().map(twin).collect()
}
