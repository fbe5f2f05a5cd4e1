//! Searches every string of an object for the names of versioned objects.

use std::ops::Range;

use serde_json::Value;

use super::field::{Ancestor, Field, Judgement, Namespace, Turn};
use super::kinds::{KindNames, VERSIONED_KINDS};
use super::mention::{Encoding, Meaning, Mention};
use super::pod_hosts::{self, PodHost};
use super::text::{is_word_boundary, words};
use crate::filter::index::{Index, ObjectInfo, ObjectNumber};
use crate::k8s::{Kind, config};
use crate::settings::Declared;
use crate::yaml::path::{Path, Step};

/// A quick test on the raw text of a document. False only if it has no mention outside base64.
pub fn may_have_mentions(index: &Index, text: &str) -> bool {
    // An escape in a quoted string could hide a name.
    text.contains('\\')
        || words(text).any(|(_, word)| index.is_versioned_name(word))
        || (index.has_pod_hosts && pod_hosts::find(text).next().is_some())
}

/// The mentions in an object. Those in one string come together, from left to right.
pub fn mentions(index: &Index, info: &ObjectInfo, object: &Value) -> Vec<Mention> {
    let mut search = Search {
        index,
        info,
        object,
        ancestors: Vec::new(),
        found: Vec::new(),
    };
    if index.has_versioned() {
        search.visit(object);
    }
    search.found
}

/// An object that a word refers to, or may.
struct Target {
    object: ObjectNumber,
    meaning: Meaning,
}

struct Search<'s> {
    index: &'s Index<'s>,
    /// The object that is being searched.
    info: &'s ObjectInfo,
    object: &'s Value,
    /// The way from the object down to the value that is being visited.
    ancestors: Vec<Ancestor<'s>>,
    found: Vec<Mention>,
}

impl<'s> Search<'s> {
    fn visit(&mut self, value: &'s Value) {
        match value {
            Value::Object(map) => {
                for (key, child) in map {
                    self.descend(value, Turn::Key(key), child);
                }
            }
            Value::Array(items) => {
                for (position, child) in items.iter().enumerate() {
                    self.descend(value, Turn::Item(position), child);
                }
            }
            Value::String(text) => self.visit_string(text),
            _ => {}
        }
    }

    fn descend(&mut self, parent: &'s Value, turn: Turn<'s>, child: &'s Value) {
        self.ancestors.push(Ancestor { parent, turn });
        self.visit(child);
        self.ancestors.pop();
    }

    fn visit_string(&mut self, text: &str) {
        match self.ancestors[..] {
            // What the object itself is called.
            [only] if matches!(only.turn, Turn::Key("apiVersion" | "kind")) => {}
            [outer, inner] if [outer.turn, inner.turn] == ["metadata", "name"].map(Turn::Key) => {}
            [
                Ancestor {
                    turn: Turn::Key(section),
                    ..
                },
                _,
            ] if config::is_encoded(self.info.kind, section) => {
                let decoded = config::decode_text(text).unwrap_or_default();
                self.search_text(&decoded, Encoding::Base64);
            }
            _ => self.search_text(text, Encoding::Plain),
        }
    }

    fn search_text(&mut self, text: &str, encoding: Encoding) {
        let mut found = Vec::new();
        let mut add = |target, meaning, range| {
            found.push(Mention {
                target,
                meaning,
                path: self.path(),
                range,
                encoding,
            });
        };

        // Most strings hold no name, so the field is not looked at until one does.
        let mut field = None;
        for (start, word) in words(text) {
            if !self.index.is_versioned_name(word) || !is_word_boundary(&text[..start]) {
                continue;
            }
            let field = field.get_or_insert_with(|| Field::new(&self.ancestors, text));
            let range = start..start + word.len();
            for target in self.targets(field, word, &range) {
                add(target.object, target.meaning, range.clone());
            }
        }

        if self.index.has_pod_hosts {
            for host in pod_hosts::find(text) {
                if let Some(job) = self.job_of_host(text, &host) {
                    add(job, Meaning::Reference, host.job);
                }
            }
            found.sort_by_key(|mention| mention.range.start);
        }
        self.found.append(&mut found);
    }

    /// The objects that a word refers to, or may. Objects of several kinds can share one name.
    fn targets(&self, field: &Field, word: &str, range: &Range<usize>) -> Vec<Target> {
        let mut targets = Vec::new();
        for names in &VERSIONED_KINDS {
            if !self.index.find_versioned(names.kind, word, "").is_empty() {
                targets.extend(self.target_of_kind(names, field, word, range));
            }
        }
        // A word that surely names one object does not name the others.
        let is_sure = |target: &Target| target.meaning != Meaning::Doubtful;
        if targets.iter().any(is_sure) {
            targets.retain(is_sure);
        }
        targets
    }

    fn target_of_kind(
        &self,
        names: &KindNames,
        field: &Field,
        word: &str,
        range: &Range<usize>,
    ) -> Option<Target> {
        let Judgement {
            mut meaning,
            namespace,
        } = field.judge(names, range);

        let find_in = |namespace: &str| self.index.find_versioned(names.kind, word, namespace);
        let in_own_namespace = find_in(&self.info.id.namespace);
        let candidates = match &namespace {
            Namespace::Stated(namespace) => find_in(namespace),
            Namespace::Unknown if in_own_namespace.is_empty() => find_in(""),
            Namespace::Unknown | Namespace::Own => in_own_namespace,
        };
        let first = &self.index.objects[*candidates.first()?];
        let last = &self.index.objects[*candidates.last()?];
        // Objects in several namespaces fit, and nothing says which is meant.
        if meaning.is_some() && first.id != last.id {
            meaning = Some(Meaning::Doubtful);
        }

        let doubtful = meaning == Some(Meaning::Doubtful);
        let meaning = match self.declared(first, doubtful) {
            Some(Declared::OnlySharesTheName) => return None,
            Some(Declared::Reference) if doubtful || meaning.is_none() => Meaning::Reference,
            _ => meaning?,
        };
        Some(Target {
            object: first.number,
            meaning,
        })
    }

    /// The Indexed Job whose pod has this host name.
    fn job_of_host(&self, text: &str, host: &PodHost) -> Option<ObjectNumber> {
        let name = &text[host.job.clone()];
        let namespace = &self.info.id.namespace;
        let candidates = self.index.find_versioned(Kind::Job, name, namespace);
        let job = &self.index.objects[*candidates.first()?];

        let subdomain = job.pod_subdomain.as_deref()?;
        if host.subdomain.is_some_and(|written| written != subdomain)
            || self.declared(job, false) == Some(Declared::OnlySharesTheName)
        {
            return None;
        }
        Some(job.number)
    }

    /// What `references` in becalm.yaml says about a mention of `target` in the string that is being visited.
    fn declared(&self, target: &ObjectInfo, doubtful: bool) -> Option<Declared> {
        let settings = &self.index.options.settings;
        settings.declared(&target.id, self.object, || self.path(), doubtful)
    }

    fn path(&self) -> Path {
        let steps = self.ancestors.iter().map(|ancestor| match ancestor.turn {
            Turn::Key(key) => Step::Key(key.into()),
            Turn::Item(position) => Step::Index(position),
        });
        Path(steps.collect())
    }
}
