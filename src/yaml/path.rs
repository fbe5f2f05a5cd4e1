//! Places in a value, and patterns over them such as `spec.containers[*].resources`.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde_json::{Map, Value};

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Step {
    Key(String),
    Index(usize),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Path(pub Vec<Step>);

impl Path {
    pub fn keys<'k>(keys: impl IntoIterator<Item = &'k str>) -> Self {
        Self(
            keys.into_iter()
                .map(|key| Step::Key(key.to_owned()))
                .collect(),
        )
    }

    pub fn key(&self, key: &str) -> Self {
        self.then(Step::Key(key.to_owned()))
    }

    pub fn then(&self, step: Step) -> Self {
        Self(self.0.iter().cloned().chain([step]).collect())
    }

    /// The root is its own parent.
    pub fn parent(&self) -> Self {
        Self(self.0[..self.0.len().saturating_sub(1)].to_vec())
    }

    /// The keys from the innermost outward, without list positions.
    pub fn outward(&self) -> impl Iterator<Item = &str> {
        self.0.iter().rev().filter_map(|step| {
            if let Step::Key(key) = step {
                Some(key.as_str())
            } else {
                None
            }
        })
    }

    pub fn starts_with(&self, prefix: &Self) -> bool {
        self.0.starts_with(&prefix.0)
    }

    pub fn get<'v>(&self, root: &'v Value) -> &'v Value {
        self.0.iter().fold(root, |value, step| match step {
            Step::Key(key) => &value[key],
            Step::Index(index) => &value[index],
        })
    }

    /// The place itself, creating mappings where there are none. `None` if something else is in the way.
    pub fn get_mut<'v>(&self, root: &'v mut Value) -> Option<&'v mut Value> {
        self.0.iter().try_fold(root, |value, step| match step {
            Step::Key(key) => Some(mapping(value)?.entry(key).or_insert(Value::Null)),
            Step::Index(index) => value.get_mut(index),
        })
    }

    pub fn set(&self, root: &mut Value, value: Value) {
        if let Some(place) = self.get_mut(root) {
            *place = value;
        }
    }
}

/// The value as a mapping; null becomes an empty one.
pub fn mapping(value: &mut Value) -> Option<&mut Map<String, Value>> {
    if value.is_null() {
        *value = Map::new().into();
    }
    value.as_object_mut()
}

pub fn items(value: &Value) -> impl Iterator<Item = &Value> + Clone {
    value.as_array().into_iter().flatten()
}

pub fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// The place of every mapping entry that passes the test, without looking inside those that do.
pub fn find(root: &Value, test: impl Fn(&str, &Value) -> bool + Copy) -> Vec<Path> {
    let mut found = Vec::new();
    // Paths are built on the way out, so that a search without a find allocates nothing.
    let mut add = |step: &dyn Fn() -> Step, inside: Vec<Path>| {
        found.extend(
            inside
                .into_iter()
                .map(|path| Path([step()].into_iter().chain(path.0).collect())),
        );
    };
    match root {
        Value::Object(map) => map.iter().for_each(|(key, child)| {
            add(
                &|| Step::Key(key.clone()),
                if test(key, child) {
                    vec![Path::default()]
                } else {
                    find(child, test)
                },
            );
        }),
        Value::Array(list) => {
            list.iter()
                .enumerate()
                .for_each(|(index, child)| add(&|| Step::Index(index), find(child, test)));
        }
        _ => {}
    }
    found
}

/// Every scalar in the value, with its place.
pub fn leaves(root: &Value) -> Vec<(Path, &Value)> {
    fn collect<'v>(value: &'v Value, path: Path, found: &mut Vec<(Path, &'v Value)>) {
        match value {
            Value::Object(map) => map
                .iter()
                .for_each(|(key, child)| collect(child, path.key(key), found)),
            Value::Array(list) => {
                list.iter().enumerate().for_each(|(index, child)| {
                    collect(child, path.then(Step::Index(index)), found)
                });
            }
            _ => found.push((path, value)),
        }
    }
    let mut found = Vec::new();
    collect(root, Path::default(), &mut found);
    found
}

impl Display for Path {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0
            .iter()
            .enumerate()
            .try_for_each(|(position, step)| match step {
                Step::Index(index) => write!(out, "[{index}]"),
                Step::Key(key) if key.contains(['.', '[', ' ']) => write!(out, "[{key:?}]"),
                Step::Key(key) => write!(out, "{}{key}", if position == 0 { "" } else { "." }),
            })
    }
}

/// A path in which `None` stands for every item of a list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern(pub Vec<Option<Step>>);

impl Pattern {
    /// Whether the path is a place that the pattern names, or lies inside one.
    pub fn covers(&self, path: &Path) -> bool {
        self.0.len() <= path.0.len()
            && self
                .0
                .iter()
                .zip(&path.0)
                .all(|(own, step)| own.as_ref().is_none_or(|own| own == step))
    }
}

impl FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let malformed = || {
            format!("`{text}` is not a path such as `spec.template.spec.containers[*].resources`")
        };
        let mut steps = Vec::new();
        let mut rest = text.trim().trim_start_matches('.');
        while !rest.is_empty() {
            let (step, tail) = match rest.strip_prefix('[') {
                Some(bracketed) => match bracketed.split_once(']').ok_or_else(malformed)? {
                    ("*", tail) => (None, tail),
                    (key, tail) if key.starts_with(['"', '\'']) => {
                        (Some(Step::Key(key.trim_matches(['"', '\'']).into())), tail)
                    }
                    (index, tail) => (
                        Some(Step::Index(index.parse().map_err(|_| malformed())?)),
                        tail,
                    ),
                },
                None => match rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len())) {
                    (key, _) if key.is_empty() || key.contains([' ', ']', '*']) => {
                        return Err(malformed());
                    }
                    (key, tail) => (Some(Step::Key(key.to_owned())), tail),
                },
            };
            steps.push(step);
            rest = tail.strip_prefix('.').unwrap_or(tail);
        }
        if steps.is_empty() {
            Err(malformed())
        } else {
            Ok(Self(steps))
        }
    }
}
