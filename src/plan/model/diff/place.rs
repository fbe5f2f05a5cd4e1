//! Where a field is, as people say it: `container web, env POOL_SIZE` for `spec.template.spec.containers[0].env[10].value`.

use std::fmt::{self, Display};

use serde_json::Value;

use crate::k8s::Object;
use crate::yaml::path::{Path, Step, items};

/// What one item of these lists is called.
const NOUNS: [(&str, &str); 9] = [
    ("containers", "container"),
    ("initContainers", "init container"),
    ("env", "env"),
    ("ports", "port"),
    ("volumes", "volume"),
    ("volumeMounts", "mount"),
    ("volumeClaimTemplates", "claim template"),
    ("webhooks", "webhook"),
    ("versions", "version"),
];

/// The ways to a built-in kind's pod template, which a reader takes for granted.
const POD_TEMPLATES: [&[&str]; 2] = [
    &["spec", "template"],
    &["spec", "jobTemplate", "spec", "template"],
];

/// A path in which the items of lists go by their names. So it means the same in every version of an object.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Place(Vec<Part>);

#[derive(Clone, Debug, PartialEq)]
enum Part {
    Key(String),
    Named(String),
    Index(usize),
}

/// What tells an item from the others of its list. One volume may be mounted several times, so a mount goes by its path.
pub(super) fn name_of(item: &Value) -> Option<String> {
    let candidates = [
        &item["mountPath"],
        &item["name"],
        &item.metadata()["name"],
        &item["containerPort"],
        &item["port"],
    ];
    candidates.into_iter().find_map(|name| match name {
        Value::String(text) if !text.is_empty() => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    })
}

impl Place {
    pub fn key(&self, key: &str) -> Self {
        self.then(Part::Key(key.into()))
    }

    pub(super) fn item(&self, item: &Value, index: usize) -> Self {
        self.then(name_of(item).map_or(Part::Index(index), Part::Named))
    }

    fn then(&self, part: Part) -> Self {
        Self(self.0.iter().cloned().chain([part]).collect())
    }

    /// The same place as a path into this object. `None` if the object lacks a named item on the way.
    pub fn path_in(&self, object: &Value) -> Option<Path> {
        let mut path = Path::default();
        for part in &self.0 {
            path.0.push(match part {
                Part::Key(key) => Step::Key(key.clone()),
                Part::Index(index) => Step::Index(*index),
                Part::Named(name) => {
                    let is_it = |item: &Value| name_of(item).as_ref() == Some(name);
                    Step::Index(items(path.get(object)).position(is_it)?)
                }
            });
        }
        Some(path)
    }

    /// Null if there is no such place.
    pub fn get<'v>(&self, object: &'v Value) -> &'v Value {
        self.path_in(object)
            .map_or(&Value::Null, |path| path.get(object))
    }

    /// Whether it is a whole item, whose name the place already says.
    pub fn is_named_item(&self) -> bool {
        matches!(self.0.last(), Some(Part::Named(_)))
    }

    pub fn is_image(&self) -> bool {
        matches!(
            &self.0[..],
            [.., Part::Key(list), Part::Named(_), Part::Key(key)]
                if key == "image" && ["containers", "initContainers"].contains(&list.as_str())
        )
    }

    /// Without the container, for a line with little room: `env POOL_SIZE`.
    pub fn briefly(&self) -> String {
        let mut phrases = self.phrases();
        if phrases.len() > 1
            && phrases[0]
                .trim_start_matches("init ")
                .starts_with("container ")
        {
            phrases.remove(0);
        }
        phrases.join(", ")
    }

    fn phrases(&self) -> Vec<String> {
        let in_pod = POD_TEMPLATES.iter().find_map(|way| after(&self.0, way));
        let (owner, parts) = match in_pod {
            Some(rest) => ("pod ", rest),
            None => ("", &self.0[..]),
        };
        for (section, noun) in [("labels", "label"), ("annotations", "annotation")] {
            if let Some([Part::Key(key)]) = after(parts, &["metadata", section]) {
                return vec![format!("{owner}{noun} {key}")];
            }
        }
        if let Some([Part::Key(key)]) = after(&self.0, &["data"]) {
            return vec![key.clone()];
        }
        let Some(in_spec) = after(parts, &["spec"]) else {
            return with_nouns(owner, parts);
        };
        if in_pod.is_some() || named_item(in_spec).is_some() {
            with_nouns(owner, in_spec)
        } else {
            with_nouns(owner, parts)
        }
    }
}

/// What follows these keys, if the parts start with them and go on.
fn after<'p>(parts: &'p [Part], keys: &[&str]) -> Option<&'p [Part]> {
    let (start, rest) = parts.split_at_checked(keys.len())?;
    let is_key = |(part, key): (&Part, &&str)| matches!(part, Part::Key(own) if own == key);
    (start.iter().zip(keys).all(is_key) && !rest.is_empty()).then_some(rest)
}

/// `container web`, if the first two parts are a list with a noun and one of its items.
fn named_item(parts: &[Part]) -> Option<String> {
    let [Part::Key(list), Part::Named(name), ..] = parts else {
        return None;
    };
    let (_, noun) = NOUNS.iter().find(|(known, _)| known == list)?;
    Some(format!("{noun} {name}"))
}

/// A phrase for each item with a noun, and one for each stretch of the path around those.
fn with_nouns(owner: &str, mut parts: &[Part]) -> Vec<String> {
    let mut phrases = Vec::new();
    while !parts.is_empty() {
        if let Some(phrase) = named_item(parts) {
            let is_variables_value = phrase.starts_with("env ")
                && matches!(&parts[2..], [Part::Key(key)] if key == "value");
            phrases.push(phrase);
            parts = if is_variables_value { &[] } else { &parts[2..] };
            continue;
        }
        let next_item = (1..parts.len()).find(|at| named_item(&parts[*at..]).is_some());
        let (stretch, rest) = parts.split_at(next_item.unwrap_or(parts.len()));
        let owner = if phrases.is_empty() { owner } else { "" };
        phrases.push(format!("{owner}{}", spell(stretch)));
        parts = rest;
    }
    phrases
}

fn spell(parts: &[Part]) -> String {
    let mut text = String::new();
    for part in parts {
        text += &match part {
            Part::Index(index) => format!("[{index}]"),
            Part::Named(name) => format!("[{name}]"),
            Part::Key(key) if key.contains(['.', '[', ' ']) => format!("[{key:?}]"),
            Part::Key(key) if text.is_empty() => key.clone(),
            Part::Key(key) => format!(".{key}"),
        };
    }
    text
}

impl Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.phrases().join(", "))
    }
}
