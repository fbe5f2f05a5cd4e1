//! One object while the rules edit it.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::slice;

use serde_json::Value;

use super::notes::{Edit, Notes};
use crate::diagnostic::{Diagnostic, Result};
use crate::digest::Digest;
use crate::filter::hashes::{Hashes, Version};
use crate::filter::index::stamps::Section;
use crate::filter::index::{Index, ObjectInfo};
use crate::k8s::{Kind, pod};
use crate::settings::Options;
use crate::yaml::path::Path;

/// Hashing one pod template by itself costs a pass over the whole object, so the cost grows with the square of their
/// number. In an object with more than this many, all share one hash.
const MAX_SEPARATE_TEMPLATES: usize = 50;

/// Rules read `original`, so that none depends on what another wrote. They write with the `set` methods, whose reason
/// is what `--explain` prints.
pub struct Draft<'a> {
    pub options: &'a Options,
    pub index: &'a Index<'a>,
    pub hashes: &'a Hashes<'a>,
    pub info: &'a ObjectInfo,
    pub original: &'a Value,
    /// Where the object's pod templates are.
    pub templates: Vec<Path>,
    /// The object with the edits so far. It is copied at the first.
    pub edited: Cow<'a, Value>,
    fingerprint: OnceCell<Digest>,
    notes: &'a mut Notes,
    /// A field that a rule could not set, because something other than a mapping is in the way.
    blocked: Option<Path>,
}

impl<'a> Draft<'a> {
    pub fn new(
        index: &'a Index<'a>,
        hashes: &'a Hashes<'a>,
        info: &'a ObjectInfo,
        original: &'a Value,
        notes: &'a mut Notes,
    ) -> Self {
        Self {
            options: index.options,
            index,
            hashes,
            info,
            original,
            templates: pod::templates(original),
            edited: Cow::Borrowed(original),
            fingerprint: OnceCell::new(),
            notes,
            blocked: None,
        }
    }

    /// The edited object; `None` if no rule wrote to it.
    pub fn finish(self) -> Result<Option<Value>> {
        if let Some(path) = self.blocked {
            return Err(Diagnostic::new(format!(
                "cannot set {path}: a field on the way there is not a mapping"
            )));
        }
        match self.edited {
            Cow::Owned(edited) => Ok(Some(edited)),
            Cow::Borrowed(_) => Ok(None),
        }
    }

    pub fn fingerprint(&self) -> Digest {
        *self.fingerprint.get_or_init(|| {
            self.hashes
                .fingerprint(self.info, self.original, &self.templates)
        })
    }

    /// The fingerprint as it is written into manifests.
    pub fn hash(&self) -> String {
        self.options.mark(self.fingerprint())
    }

    /// The same for one pod template, so that a change to one of several restarts only its pods.
    pub fn template_hash(&self, template: &Path) -> String {
        let count = self.templates.len();
        if count <= 1 || count > MAX_SEPARATE_TEMPLATES {
            return self.hash();
        }
        let fingerprint =
            self.hashes
                .fingerprint(self.info, self.original, slice::from_ref(template));
        self.options.mark(fingerprint)
    }

    /// The object's version, if that gives it a name other than its base name.
    pub fn renamed_version(&self) -> Option<&'a Version> {
        self.hashes
            .version(self.info.number)
            .filter(|version| version.name != self.info.id.name)
    }

    /// Whether Kubernetes would refuse a change to the pod template. That is so for a Job that keeps its name, unless
    /// the helper is there to delete and create it.
    pub fn has_immutable_template(&self) -> bool {
        self.info.kind == Kind::Job
            && self.renamed_version().is_none()
            && self.options.helper.is_none()
    }

    pub fn set(&mut self, path: &Path, value: impl Into<Value>, reason: &str) {
        let value = value.into();
        if *path.get(&self.edited) == value {
            return;
        }
        self.explain(|| format!("{path} = {value}: {reason}"));
        match path.get_mut(self.edited.to_mut()) {
            Some(place) => *place = value,
            None => self.blocked = Some(path.clone()),
        }
    }

    /// `holder` is the path of a template, or the empty path for the object itself.
    pub fn set_metadata(
        &mut self,
        holder: &Path,
        section: Section,
        key: &str,
        value: &str,
        reason: &str,
    ) {
        let mut path = holder.clone();
        path.0
            .extend(Path::keys(["metadata", section.key(), key]).0);
        self.set(&path, value, reason);
    }

    pub fn set_label(&mut self, holder: &Path, key: &str, value: &str, reason: &str) {
        self.set_metadata(holder, Section::Labels, key, value, reason);
    }

    pub fn set_annotation(&mut self, holder: &Path, key: &str, value: &str, reason: &str) {
        self.set_metadata(holder, Section::Annotations, key, value, reason);
    }

    /// Records a change for `--explain`.
    pub fn explain(&mut self, change: impl FnOnce() -> String) {
        if self.options.explain {
            self.notes.changes.push(Edit {
                object: self.info.id.clone(),
                words: change(),
            });
        }
    }

    pub fn warn(&mut self, warning: Diagnostic) {
        if !self.notes.warnings.contains(&warning) {
            self.notes.warnings.push(warning);
        }
    }

    /// Warns only under `--explain`.
    pub fn caution(&mut self, caution: &str) {
        let caution = Diagnostic::new(format!("{}: {caution}", self.info.id));
        if self.options.explain && !self.notes.cautions.contains(&caution) {
            self.notes.cautions.push(caution);
        }
    }
}
