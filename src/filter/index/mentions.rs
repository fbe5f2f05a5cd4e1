//! Finds where an object spells the name of a versioned object, and respells it.

use std::collections::HashSet;
use std::ops::Range;

use serde_json::Value;

use super::catalogue::Member;
use super::command::{SPELLINGS, Spelling};
use super::verdict::{Scope, Site, Verdict};
use super::{Survey, peers};
use crate::k8s::{Kind, config};
use crate::yaml::path::{Path, Step};

#[derive(Clone, Debug)]
pub struct Mention {
    /// The member that is named.
    pub target: usize,
    pub verdict: Verdict,
    pub path: Path,
    /// In the string at `path`, or in its decoded text if `encoded`.
    range: Range<usize>,
    encoded: bool,
}

impl Mention {
    pub fn is_reference(&self) -> bool {
        self.verdict != Verdict::Doubtful
    }
}

/// A step of the walk: the collection, and the key or position taken in it.
pub(super) type Trail<'v> = [(&'v Value, Result<&'v str, usize>)];

pub fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '-' | '.' | '_')
}

/// Every run of name characters, with its offset.
pub fn words(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let (bytes, mut at) = (text.as_bytes(), 0);
    std::iter::from_fn(move || {
        let mut start = at
            + bytes[at..]
                .iter()
                .position(|byte| byte.is_ascii_alphanumeric())?;
        // An escaped `=` in a URL.
        if text[..start].ends_with('%') && matches!(bytes[start..], [b'3', b'D' | b'd', ..]) {
            start += 2;
        }
        at = start
            + bytes[start..]
                .iter()
                .take_while(|byte| is_name_character(char::from(**byte)))
                .count();
        Some((start, &text[start..at]))
    })
}

impl Survey<'_> {
    /// A quick test on a document's raw text, in which an escape could hide a name.
    pub(super) fn may_mention(&self, text: &str) -> bool {
        text.contains('\\')
            || words(text).any(|(_, word)| self.catalogue.is_versioned_name(word))
            || self.catalogue.has_peers && peers::hosts(text).next().is_some()
    }

    /// The mentions in the member's own object, without a search where the survey has found none.
    pub fn known_mentions(&self, from: &Member, object: &Value) -> Vec<Mention> {
        if self.mentioning[from.index] {
            self.mentions(from, object)
        } else {
            Vec::new()
        }
    }

    /// The mentions in `value`, which is the member's object or stands in for it.
    pub fn mentions(&self, from: &Member, value: &Value) -> Vec<Mention> {
        let mut found = Vec::new();
        if self.catalogue.has_versioned() {
            self.walk(from, value, &mut Vec::new(), &mut found);
        }
        found
    }

    fn walk<'v>(
        &self,
        from: &Member,
        value: &'v Value,
        trail: &mut Vec<(&'v Value, Result<&'v str, usize>)>,
        found: &mut Vec<Mention>,
    ) {
        let mut descend = |step, child| {
            trail.push((value, step));
            self.walk(from, child, trail, found);
            trail.pop();
        };
        match value {
            Value::Object(map) => map.iter().for_each(|(key, child)| descend(Ok(key), child)),
            Value::Array(items) => items
                .iter()
                .enumerate()
                .for_each(|(index, child)| descend(Err(index), child)),
            Value::String(text) => match trail[..] {
                [(_, Ok("apiVersion" | "kind"))] | [(_, Ok("metadata")), (_, Ok("name"))] => {}
                [(_, Ok(section)), _] if config::is_encoded(from.kind, section) => {
                    self.scan(
                        from,
                        &config::decode_text(text).unwrap_or_default(),
                        true,
                        trail,
                        found,
                    );
                }
                _ => self.scan(from, text, false, trail, found),
            },
            _ => {}
        }
    }

    fn scan(
        &self,
        from: &Member,
        text: &str,
        encoded: bool,
        trail: &Trail,
        found: &mut Vec<Mention>,
    ) {
        let (mut site, earlier) = (None, found.len());
        for (start, word) in words(text).filter(|(_, word)| self.catalogue.is_versioned_name(word))
        {
            // A flag such as `--migrate` is another word. The default in `${JOB:-migrate}` is not.
            let is_apart = [":-", "%3D", "%3d"]
                .iter()
                .any(|lead| text[..start].ends_with(lead));
            if text[..start].ends_with(is_name_character) && !is_apart {
                continue;
            }
            let (site, range) = (
                site.get_or_insert_with(|| Site::new(trail, text)),
                start..start + word.len(),
            );
            let kinds = SPELLINGS
                .iter()
                .filter(|kind| !self.catalogue.versioned(kind.kind, word, "").is_empty());
            let mut meanings: Vec<_> = kinds
                .filter_map(|kind| self.meaning(from, word, kind, site, &range, trail))
                .collect();
            // Where a word surely names one object, its namesakes of other kinds are beyond doubt.
            if meanings
                .iter()
                .any(|(_, verdict)| *verdict != Verdict::Doubtful)
            {
                meanings.retain(|(_, verdict)| *verdict != Verdict::Doubtful);
            }
            let mention = |(target, verdict)| Mention {
                target,
                verdict,
                path: path_of(trail),
                range: range.clone(),
                encoded,
            };
            found.extend(meanings.into_iter().map(mention));
        }
        if self.catalogue.has_peers {
            for host in peers::hosts(text) {
                let Some(target) = self.peer_job(from, &text[host.job.clone()], host.domain, trail)
                else {
                    continue;
                };
                found.push(Mention {
                    target,
                    verdict: Verdict::Reference,
                    path: path_of(trail),
                    range: host.job,
                    encoded,
                });
            }
            found[earlier..].sort_by_key(|mention| mention.range.start);
        }
    }

    /// The Indexed Job of this name, if its pods are in `domain`, or that is known only at run time.
    fn peer_job(
        &self,
        from: &Member,
        name: &str,
        domain: Option<&str>,
        trail: &Trail,
    ) -> Option<usize> {
        let job = &self.catalogue.members[*self
            .catalogue
            .versioned(Kind::Job, name, &from.id.namespace)
            .first()?];
        let own_domain = job.peer_domain.as_deref()?;
        let declared =
            self.options
                .settings
                .declared(&job.id, trail.first()?.0, || path_of(trail), false);
        (domain.is_none_or(|domain| domain == own_domain) && declared != Some(false))
            .then_some(job.index)
    }

    /// The member of this kind that the word means, or may.
    fn meaning(
        &self,
        from: &Member,
        word: &str,
        spelling: &Spelling,
        site: &Site,
        range: &Range<usize>,
        trail: &Trail,
    ) -> Option<(usize, Verdict)> {
        let (verdict, scope) = site.judge(spelling, range);
        let within = |namespace| self.catalogue.versioned(spelling.kind, word, namespace);
        let meant = match (&scope, within(&from.id.namespace)) {
            (Scope::Stated(namespace), _) => within(namespace),
            (Scope::Unknown, []) => within(""),
            (_, own) => own,
        };
        let [first, last] =
            [meant.first()?, meant.last()?].map(|index| &self.catalogue.members[*index]);
        let verdict = verdict.map(|sure| {
            if first.id == last.id {
                sure
            } else {
                Verdict::Doubtful
            }
        });
        let (root, doubtful) = (trail.first()?.0, verdict == Some(Verdict::Doubtful));
        let verdict =
            match self
                .options
                .settings
                .declared(&first.id, root, || path_of(trail), doubtful)
            {
                Some(true) if doubtful || verdict.is_none() => Verdict::Reference,
                Some(false) => return None,
                _ => verdict?,
            };
        Some((first.index, verdict))
    }
}

fn path_of(trail: &Trail) -> Path {
    Path(
        trail
            .iter()
            .map(|(_, step)| step.map_or_else(Step::Index, |key| Step::Key(key.into())))
            .collect(),
    )
}

/// Respells each reference among the mentions with the name that `name_of` gives for its target.
pub fn respell<'n>(object: &mut Value, mentions: &[Mention], name_of: impl Fn(usize) -> &'n str) {
    let (shared, own): (Vec<&Mention>, Vec<&Mention>) = mentions
        .iter()
        .filter(|mention| mention.is_reference())
        .partition(|mention| mention.verdict == Verdict::Shared);
    for in_one_string in own.chunk_by(|a, b| a.path == b.path) {
        let Mention { path, encoded, .. } = in_one_string[0];
        let Some(written) = path.get(object).as_str() else {
            continue;
        };
        let old = if *encoded {
            config::decode_text(written).unwrap_or_default()
        } else {
            written.to_owned()
        };
        let (mut new, mut done) = (String::new(), 0);
        for mention in in_one_string {
            if let Some(between) = old.get(done..mention.range.start) {
                new.extend([between, name_of(mention.target)]);
                done = mention.range.end;
            }
        }
        new.push_str(&old[done..]);
        if new != old {
            path.set(
                object,
                if *encoded { config::encode(&new) } else { new }.into(),
            );
        }
    }
    for in_one_list in shared.chunk_by(|a, b| a.path.parent() == b.path.parent()) {
        let Some(Value::Array(names)) = in_one_list[0].path.parent().get_mut(object) else {
            continue;
        };
        let mut listed: HashSet<String> = names
            .iter()
            .filter_map(Value::as_str)
            .map(String::from)
            .collect();
        let additions = in_one_list.iter().map(|mention| name_of(mention.target));
        names.extend(
            additions
                .filter(|name| listed.insert((*name).into()))
                .map(Value::from),
        );
    }
}
