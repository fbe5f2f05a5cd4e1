//! One file per rule, and the list that orders them.

mod config_hash;
mod equivalent;
mod generation;
mod job;
mod references;
mod stamps;
mod versioned;

use std::borrow::Cow;
use std::cell::OnceCell;

use serde_json::Value;

use crate::diagnostic::{Diagnostic, Result};
use crate::digest::Digest;
use crate::filter::index::{Member, Survey, Version};
use crate::k8s::{Id, Kind, Object, pod};
use crate::yaml::path::Path;

type Rule = fn(&mut Subject) -> Result<()>;

/// Each rule, and whether it also applies to hooks.
const RULES: [(Rule, bool); 7] = [
    (references::apply, true),
    (versioned::apply, false),
    (job::apply, false),
    (generation::apply, false),
    (config_hash::apply, false),
    (stamps::apply, false),
    (equivalent::apply, false),
];

/// Each template that is hashed by itself costs a pass over the whole object. Past this many, they share one hash.
const SEPARATE_TEMPLATES: usize = 50;

/// What the rules have to say about a stream.
#[derive(Default)]
pub struct Notes {
    /// Each change with its reason. Recorded only on request.
    pub changes: Vec<(Id, String)>,
    /// Things that may go wrong unless the user acts.
    pub warnings: Vec<Diagnostic>,
    /// Things that are usually fine. Recorded only on request.
    pub cautions: Vec<Diagnostic>,
}

/// The object that a rule works on. Rules read `original` and write `object`.
pub struct Subject<'a> {
    object: Cow<'a, Value>,
    original: &'a Value,
    member: &'a Member,
    survey: &'a Survey<'a>,
    /// The places of the pod templates.
    templates: Vec<Path>,
    fingerprint: OnceCell<Digest>,
    notes: &'a mut Notes,
    /// A place that a rule could not set, because something other than a mapping is in the way.
    blocked: Option<Path>,
}

/// The object as the rules want it; `None` if they leave it alone.
pub fn apply(
    survey: &Survey,
    member: &Member,
    original: &Value,
    notes: &mut Notes,
) -> Result<Option<Value>> {
    if member.policy.ignore || member.id.kind == "CustomResourceDefinition" {
        return Ok(None);
    }
    let object = Cow::Borrowed(original);
    let references_only = member.hook || member.kind == Kind::Job && object.name().is_empty();
    let templates = pod::templates(original);
    let mut subject = Subject {
        object,
        original,
        member,
        survey,
        templates,
        fingerprint: OnceCell::new(),
        notes,
        blocked: None,
    };
    RULES
        .iter()
        .filter(|(_, on_hooks)| *on_hooks || !references_only)
        .try_for_each(|(rule, _)| rule(&mut subject))?;
    if let Some(path) = subject.blocked {
        return Err(Diagnostic::new(format!(
            "cannot set {path}: a field on the way there is not a mapping"
        )));
    }
    Ok(if let Cow::Owned(edited) = subject.object {
        Some(edited)
    } else {
        None
    })
}

impl Notes {
    pub fn append(&mut self, other: Self) {
        self.changes.extend(other.changes);
        self.warnings.extend(other.warnings);
        self.cautions.extend(other.cautions);
    }
}

impl<'a> Subject<'a> {
    fn fingerprint(&self) -> Digest {
        *self.fingerprint.get_or_init(|| {
            self.survey
                .template_fingerprint(self.member, self.original, &self.templates)
        })
    }

    /// The fingerprint as it is written into manifests.
    fn hash(&self) -> String {
        self.fingerprint().mark(&self.survey.options.hash_key)
    }

    /// The same for one pod template, so that a change to one of several restarts only its pods.
    fn template_hash(&self, path: &Path) -> String {
        if !(2..=SEPARATE_TEMPLATES).contains(&self.templates.len()) {
            return self.hash();
        }
        let alone = std::slice::from_ref(path);
        self.survey
            .template_fingerprint(self.member, self.original, alone)
            .mark(&self.survey.options.hash_key)
    }

    /// The object's version, if its name follows its content.
    fn version(&self) -> Option<&'a Version> {
        self.survey
            .versions
            .get(&self.member.index)
            .filter(|version| version.name != self.member.id.name)
    }

    /// A Job that keeps its name cannot take a new pod template, unless the helper is there to replace it.
    fn is_frozen(&self) -> bool {
        self.member.kind == Kind::Job
            && self.version().is_none()
            && self.survey.options.helper.is_none()
    }

    fn set(&mut self, path: &Path, value: impl Into<Value>, reason: &str) {
        let value = value.into();
        if *path.get(&self.object) != value {
            self.explain(|| format!("{path} = {value}: {reason}"));
            match path.get_mut(self.object.to_mut()) {
                Some(place) => *place = value,
                None => self.blocked = Some(path.clone()),
            }
        }
    }

    /// Sets a label or annotation of the object or template at `holder`.
    fn set_metadata(&mut self, holder: &Path, section: &str, key: &str, value: &str, reason: &str) {
        let mut path = holder.clone();
        path.0.extend(Path::keys(["metadata", section, key]).0);
        self.set(&path, value, reason);
    }

    fn explain(&mut self, change: impl FnOnce() -> String) {
        if self.survey.options.explain {
            self.notes.changes.push((self.member.id.clone(), change()));
        }
    }

    fn warn(&mut self, warning: Diagnostic) {
        if !self.notes.warnings.contains(&warning) {
            self.notes.warnings.push(warning);
        }
    }

    fn caution(&mut self, caution: String) {
        let caution = Diagnostic::new(format!("{}: {caution}", self.member.id));
        if self.survey.options.explain && !self.notes.cautions.contains(&caution) {
            self.notes.cautions.push(caution);
        }
    }
}
