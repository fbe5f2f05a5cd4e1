//! Places in a value, and patterns over them such as `spec.containers[*].resources`.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Deserialize, Deserializer, de};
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

    /// Null if there is no such place.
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

    /// Makes this field of `to` as it is in `from`, also if it is missing there.
    pub fn copy(&self, from: &Value, to: &mut Value) {
        match (self.get(from), self.0.last()) {
            (Value::Null, Some(Step::Key(key))) => {
                if let Some(Value::Object(holder)) = self.parent().get_mut(to) {
                    holder.remove(key);
                }
            }
            (value, _) => self.set(to, value.clone()),
        }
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

/// The items of a list. Anything else has none.
pub fn items(value: &Value) -> impl Iterator<Item = &Value> + Clone {
    value.as_array().into_iter().flatten()
}

/// The entries of a mapping. Anything else has none.
pub fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// The place of every mapping entry that passes the test, without looking inside those that do.
pub fn find(root: &Value, test: impl Fn(&str, &Value) -> bool + Copy) -> Vec<Path> {
    // Each path gets its steps on the way back out, so that a search without a find allocates nothing.
    let mut found = Vec::new();
    match root {
        Value::Object(map) => {
            for (key, child) in map {
                if test(key, child) {
                    found.push(Path::keys([key.as_str()]));
                    continue;
                }
                for mut path in find(child, test) {
                    path.0.insert(0, Step::Key(key.clone()));
                    found.push(path);
                }
            }
        }
        Value::Array(list) => {
            for (index, child) in list.iter().enumerate() {
                for mut path in find(child, test) {
                    path.0.insert(0, Step::Index(index));
                    found.push(path);
                }
            }
        }
        _ => {}
    }
    found
}

/// Every scalar in the value, with its place.
pub fn leaves(root: &Value) -> Vec<(Path, &Value)> {
    fn collect<'v>(value: &'v Value, path: Path, found: &mut Vec<(Path, &'v Value)>) {
        match value {
            Value::Object(map) => {
                for (key, child) in map {
                    collect(child, path.key(key), found);
                }
            }
            Value::Array(list) => {
                for (index, child) in list.iter().enumerate() {
                    collect(child, path.then(Step::Index(index)), found);
                }
            }
            _ => found.push((path, value)),
        }
    }
    let mut found = Vec::new();
    collect(root, Path::default(), &mut found);
    found
}

/// Null, `""`, `[]` or `{}`.
pub fn is_empty(value: &Value) -> bool {
    match value {
        Value::Object(map) => map.is_empty(),
        Value::Array(list) => list.is_empty(),
        other => other.is_null() || other == "",
    }
}

impl Display for Path {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, step) in self.0.iter().enumerate() {
            match step {
                Step::Index(index) => write!(out, "[{index}]")?,
                Step::Key(key) if key.contains(['.', '[', ' ']) => write!(out, "[{key:?}]")?,
                Step::Key(key) if position == 0 => write!(out, "{key}")?,
                Step::Key(key) => write!(out, ".{key}")?,
            }
        }
        Ok(())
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
            let (step, tail) = first_step(rest).ok_or_else(malformed)?;
            steps.push(step);
            rest = tail.strip_prefix('.').unwrap_or(tail);
        }
        if steps.is_empty() {
            return Err(malformed());
        }
        Ok(Self(steps))
    }
}

/// Reads `key`, `["key"]`, `[0]` or `[*]` from the start of a pattern, and returns it with the text after it.
fn first_step(text: &str) -> Option<(Option<Step>, &str)> {
    const QUOTES: [char; 2] = ['"', '\''];
    if let Some(bracketed) = text.strip_prefix('[') {
        let (inside, tail) = bracketed.split_once(']')?;
        let step = match inside {
            "*" => None,
            key if key.starts_with(QUOTES) => Some(Step::Key(key.trim_matches(QUOTES).into())),
            index => Some(Step::Index(index.parse().ok()?)),
        };
        return Some((step, tail));
    }
    let (key, tail) = text.split_at(text.find(['.', '[']).unwrap_or(text.len()));
    if key.is_empty() || key.contains([' ', ']', '*']) {
        return None;
    }
    Some((Some(Step::Key(key.into())), tail))
}

impl<'de> Deserialize<'de> for Pattern {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        String::deserialize(input)?
            .parse()
            .map_err(de::Error::custom)
    }
}
