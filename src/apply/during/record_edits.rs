//! Has a rollback's declaration and substitution in Helm's records, until Helm has read them.
//!
//! Each edit carries its own undo. If becalm is killed in that moment, the next command's plan puts the revision back.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::Value;

use super::helm_end::HelmEnd;
use crate::apply::heartbeat::REQUEST_TIMEOUT;
use crate::apply::helm_record;
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::helm::storage;
use crate::k8s::{Object, manifest, marks};
use crate::plan::{Steps, Substitution};
use crate::release::{Store, Undo};
use crate::yaml::path::{Path, items};

const PAUSE: Duration = Duration::from_millis(100);

pub struct RecordEdits<'a> {
    store: Store<'a>,
    originals: Vec<Original>,
}

struct Original {
    revision: u64,
    /// Of the record.
    uid: String,
    release: Value,
}

impl<'a> RecordEdits<'a> {
    pub fn new(store: Store<'a>) -> Self {
        Self {
            store,
            originals: Vec::new(),
        }
    }

    /// Also after an error, they have to be undone.
    pub fn make(&mut self, steps: &Steps) -> Result<()> {
        let (declaration, substitution) = (steps.declaration.as_ref(), steps.substitution.as_ref());
        if substitution.is_some_and(Substitution::prevents_a_run) && storage::kind().is_none() {
            return Err(Diagnostic::new(
                "`becalm/rollback: skip` does not work with Helm's SQL storage driver",
            )
            .hint("upgrade to the old version of the chart without that Job"));
        }
        let mut revisions = BTreeSet::from_iter(declaration.map(|it| it.revision));
        revisions.extend(substitution.map(|it| it.revision));
        for revision in revisions {
            // Without such a record, Helm runs all the same.
            let Some(mut record) = helm_record::read(self.store, revision)? else {
                continue;
            };
            let original = Original {
                revision,
                uid: record.object.uid().into(),
                release: record.release.clone(),
            };
            let release = &mut record.release;
            if let Some(substitution) = substitution.filter(|it| it.revision == revision) {
                substitute(release, substitution)?;
            }
            if let Some(declaration) = declaration.filter(|it| it.revision == revision) {
                let declared = manifest::stream_of(&declaration.objects);
                let manifest = format!("{}\n{declared}", release.text("manifest"));
                Path::keys(["manifest"]).set(release, manifest.into());
            }
            Undo::attach(&original.release, release);
            record.object.annotate(marks::EDITED, "true");
            self.originals.push(original);
            record.write(self.store)?;
        }
        Ok(())
    }

    /// Helm has read the old revisions by the time that it stores the new one.
    pub fn undo_once_read(&self, new_revision: u64, end: &HelmEnd) {
        let Some(record) = storage::identity(self.store.name, new_revision) else {
            return;
        };
        while !self.originals.is_empty() && !end.comes_within(PAUSE) {
            let stored = self.store.cluster.get_metadata(&record, REQUEST_TIMEOUT);
            if matches!(stored, Ok(Some(_))) && self.undo().is_ok() {
                return;
            }
        }
    }

    /// It is due again after Helm's end: a rollback that fails writes the latest revision back as it has read it.
    pub fn undo(&self) -> Result<()> {
        for original in &self.originals {
            let attempt = format!(
                "cannot put back Helm's record of revision {}",
                original.revision
            );
            self.put_back(original).context(attempt)?;
        }
        Ok(())
    }

    fn put_back(&self, original: &Original) -> Result<()> {
        let record = helm_record::read(self.store, original.revision)?;
        let Some(mut record) = record.filter(|it| it.object.uid() == original.uid) else {
            return Ok(());
        };
        let found = record.release.clone();
        Undo::attach(&original.release, &mut record.release);
        Undo::apply_own(&mut record.release)?;
        if record.release == found {
            return Ok(());
        }
        record.object.remove_metadata("annotations", marks::EDITED);
        Ok(record.write(self.store)?)
    }
}

fn substitute(release: &mut Value, substitution: &Substitution) -> Result<()> {
    let stream = release.text("manifest");
    let in_place_of = |stored: Value| {
        let mut substitutes = substitution.edited.iter().chain(&substitution.jobs);
        let substitute = substitutes.find(|object| object.id() == stored.id());
        Some(substitute.cloned().unwrap_or(stored))
    };
    let stream = manifest::replace(
        stream,
        manifest::objects(stream)?.into_iter().map(in_place_of),
    )?;
    Path::keys(["manifest"]).set(release, stream.into());
    let hooks = release.get_mut("hooks").and_then(Value::as_array_mut);
    for hook in hooks.into_iter().flatten() {
        let is_it =
            |skipped: &Value| (skipped.kind(), skipped.name()) == (hook.kind(), hook.text("name"));
        if substitution.hooks.iter().any(is_it) {
            let others = items(&hook["events"]).filter(|event| {
                !["pre-rollback", "post-rollback"]
                    .iter()
                    .any(|it| *event == it)
            });
            hook["events"] = others.cloned().collect();
        }
    }
    Ok(())
}
