//! Picks the user's keys that look as if they had no effect. Each of these *suspects* costs renders, so for values
//! without a mistake there should be none.

use std::cell::OnceCell;

use memchr::memmem;
use serde_json::Value;

use super::known::{GLOBAL, Known};
use super::nearest::Finder;
use super::tree::{ancestors, has, name};
use crate::k8s::{Kind, Object, config};
use crate::yaml::path::{Path, entries, is_empty, leaves};

pub struct Suspect {
    /// As high up as may be: `imag` for `imag.tag`.
    pub path: Path,
    pub nearest: Vec<Path>,
    /// Whether it is a slip or two away from a key beside it.
    pub is_misspelt: bool,
}

pub struct Search<'a> {
    known: &'a Known,
    /// The defaults of the deployed chart.
    earlier: &'a Value,
    values: &'a Value,
    /// What was rendered from those values.
    objects: &'a [Value],
    finder: OnceCell<Finder<'a>>,
    /// The objects in lower case, with each scalar on a line after the keys that lead to it.
    output: OnceCell<String>,
}

impl<'a> Search<'a> {
    pub fn new(
        known: &'a Known,
        earlier: &'a Value,
        values: &'a Value,
        objects: &'a [Value],
    ) -> Self {
        Self {
            known,
            earlier,
            values,
            objects,
            finder: OnceCell::new(),
            output: OnceCell::new(),
        }
    }

    /// Those that are near another key come first.
    pub fn suspects(&self) -> Vec<Suspect> {
        let mut suspects = Vec::new();
        if self.known.reads_values {
            self.visit(&Path::default(), &mut suspects);
        }
        suspects.sort_by_key(|suspect| suspect.nearest.is_empty());
        suspects
    }

    fn visit(&self, parent: &Path, suspects: &mut Vec<Suspect>) {
        let known = self.known;
        for (key, _) in entries(parent.get(self.values)) {
            let path = parent.key(key);
            let is_declared = has(&known.defaults, &path) && known.may_read(&path);
            if is_declared || has(&known.read, &path) || known.is_read_in_two_steps(&path) {
                self.visit(&path, suspects);
            } else {
                suspects.extend(self.judge(path));
            }
        }
    }

    /// For a key that no template is seen to read.
    fn judge(&self, path: Path) -> Option<Suspect> {
        let finder = self
            .finder
            .get_or_init(|| Finder::new(self.known, self.earlier));
        let is_free = self.takes_any_key(&path.parent());
        let misspelt = finder.misspelt(&path);
        let is_misspelt = !misspelt.is_empty();
        let nearest = if is_misspelt || is_free {
            misspelt
        } else {
            finder.otherwise(&path)
        };
        if nearest.is_empty() && (is_free || self.may_be_meant(&path)) {
            return None;
        }
        let may_be_an_echo = is_misspelt && self.known.may_echo();
        if !may_be_an_echo && self.is_passed_through(&path) {
            return None;
        }
        Some(Suspect {
            path,
            nearest,
            is_misspelt,
        })
    }

    /// For a key that is near no other.
    fn may_be_meant(&self, path: &Path) -> bool {
        name(path) == GLOBAL
            || self.is_switched_off(path)
            || self.known.is_loose(path) && !has(self.earlier, path)
            || self.lines_with(name(path)).next().is_some()
    }

    /// As `podAnnotations: {}` does. Many charts share one `global`, and each reads only a part.
    fn takes_any_key(&self, path: &Path) -> bool {
        !path.0.is_empty() && (is_empty(path.get(&self.known.defaults)) || name(path) == GLOBAL)
    }

    /// Under `enabled: false` a key has no effect, and that is no mistake.
    fn is_switched_off(&self, path: &Path) -> bool {
        ancestors(path).any(|above| {
            let switch = above.key("enabled");
            let source = if has(self.values, &switch) {
                self.values
            } else {
                &self.known.defaults
            };
            *switch.get(source) == false
        })
    }

    /// Whether the output has the key beside its value, as after `toYaml`.
    fn is_passed_through(&self, path: &Path) -> bool {
        leaves(path.get(self.values)).iter().any(|(_, value)| {
            let text = text_of(value).to_lowercase();
            let start = text.lines().next().unwrap_or_default();
            self.lines_with(name(path))
                .any(|line| places_of(start, line).next().is_some())
        })
    }

    fn lines_with(&self, key: &str) -> impl Iterator<Item = &str> {
        let output = self.output.get_or_init(|| flattened(self.objects));
        let places = Vec::from_iter(places_of(&key.to_lowercase(), output));
        places.into_iter().filter_map(|at| {
            let start = output[..at].rfind('\n').map_or(0, |end| end + 1);
            output[start..].lines().next()
        })
    }
}

/// Where it stands as a word of its own.
fn places_of(word: &str, text: &str) -> impl Iterator<Item = usize> {
    memmem::find_iter(text.as_bytes(), word.as_bytes()).filter(|at| {
        let neighbours = text.get(..*at).zip(text.get(at + word.len()..));
        neighbours.is_some_and(|(before, after)| {
            !before.ends_with(char::is_alphanumeric) && !after.starts_with(char::is_alphanumeric)
        })
    })
}

fn text_of(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), String::from)
}

fn flattened(objects: &[Value]) -> String {
    let mut text = String::new();
    for object in objects.iter().filter(|object| !object.is_definition()) {
        for (path, value) in leaves(object) {
            text += &format!("{path} {}\n", text_of(value));
        }
        if object.known_kind() == Kind::Secret {
            for (key, bytes) in config::content(object) {
                text += &format!("{key} {}\n", String::from_utf8_lossy(&bytes));
            }
        }
    }
    text.to_lowercase()
}
