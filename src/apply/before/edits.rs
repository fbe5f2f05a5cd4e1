//! Makes a plan's edits to live objects, and takes them back if Helm fails.
//!
//! Nothing is written down. Each edit leaves the cluster in a state from which the next run's plan finishes the job.

use std::collections::HashMap;
use std::thread;
use std::time::{Duration, Instant};

use kube::api::PropagationPolicy;
use serde_json::{Value, json};

use crate::apply::delete::Deleter;
use crate::apply::waiter::Progress;
use crate::cluster::{Answer, Cluster, Sender, Write};
use crate::diagnostic::{Diagnostic, Result};
use crate::helm::process;
use crate::k8s::Object;
use crate::plan::{Edit, Patch, leave};
use crate::yaml::path::{Path, Pattern};

/// How long to go on trying to put things back: enough for an API server to restart, and for a deletion to finish.
const UNDO_PATIENCE: Duration = Duration::from_secs(20);
/// Short, since an object that is not back yet may be one that users miss.
const UNDO_PAUSE: Duration = Duration::from_millis(300);
/// What the server sets when it creates or deletes an object.
const SERVER_FIELDS: [&str; 6] = [
    "uid",
    "resourceVersion",
    "creationTimestamp",
    "generation",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
];

pub struct Editor<'a> {
    cluster: &'a Cluster,
    progress: Progress<'a>,
    /// An edit whose request failed may still have reached the server, so it is among these too.
    begun: Vec<&'a Edit>,
    /// By UID, each object to put back, as it was just before the edits. The plan's copy is from before the waits.
    copies: HashMap<&'a str, Value>,
}

enum Undo {
    Done,
    StillTerminating,
}

impl<'a> Editor<'a> {
    pub fn new(cluster: &'a Cluster, progress: Progress<'a>) -> Self {
        Self {
            cluster,
            progress,
            begun: Vec::new(),
            copies: HashMap::new(),
        }
    }

    /// Deletes the stuck Jobs, and then makes the edits. Gives every object that it deleted, which may not be gone yet.
    pub fn run(&mut self, stuck_jobs: &[&'a Value], edits: &'a [Edit]) -> Result<Vec<&'a Value>> {
        let mut deleted = stuck_jobs.to_vec();
        for edit in edits {
            if let Edit::Delete { live, put_back, .. } = edit {
                deleted.push(live);
                if *put_back && let Some(now) = self.cluster.get_same(live)? {
                    self.copies.insert(live.uid(), now);
                }
            }
        }
        let freed = edits
            .iter()
            .filter(|edit| matches!(edit, Edit::FreeClaims { .. }));
        let deleter = Deleter::new(
            self.cluster,
            deleted.iter().copied().chain(freed.map(Edit::object)),
        )?;
        for job in stuck_jobs {
            deleter.delete(job, PropagationPolicy::Foreground)?;
        }
        for edit in edits {
            process::check_interrupt()?;
            self.begun.push(edit);
            match edit {
                Edit::Delete {
                    live, propagation, ..
                } => deleter.delete(live, propagation.clone())?,
                Edit::Patch { live, patch } => {
                    tracing::debug!(object = %live.id(), "patching");
                    self.cluster.patch(live, &patch.forward())?;
                }
                Edit::FreeClaims { live } => deleter.spare_claims(live)?,
                Edit::Disown { live, fields } => self.disown(live, fields)?,
                Edit::SwitchStrategy {
                    live,
                    path,
                    strategy,
                } => self.set_strategy(live, path, strategy)?,
            }
        }
        Ok(deleted)
    }

    fn disown(&self, live: &Value, fields: &[Pattern]) -> Answer<()> {
        tracing::debug!(object = %live.id(), "taking fields from their managers");
        let now = self.cluster.get(live)?.unwrap_or_default();
        let patch = json!({"metadata": {"managedFields": leave::disowned(&now, fields)}});
        self.cluster.patch(live, &patch)
    }

    fn set_strategy(&self, live: &Value, path: &Path, strategy: &Value) -> Answer<()> {
        let mut patch = Value::Null;
        let whole = json!({"type": strategy["type"], "rollingUpdate": strategy["rollingUpdate"]});
        path.set(&mut patch, whole);
        self.cluster.patch(live, &patch)?;
        self.disown(live, &[Pattern(path.0.iter().cloned().map(Some).collect())])
    }

    pub fn has_begun(&self) -> bool {
        !self.begun.is_empty()
    }

    /// Takes back the edits to the objects that are still wanted, the last first. Gives an error for each that it
    /// could not.
    pub fn undo(&self, is_wanted: impl Fn(&Value) -> bool) -> Vec<Diagnostic> {
        let deadline = Instant::now() + UNDO_PATIENCE;
        let mut errors = Vec::new();
        for edit in self.begun.iter().rev() {
            if is_wanted(edit.object()) {
                errors.extend(self.undo_by(deadline, edit).err());
            }
        }
        errors
    }

    /// Once Helm has succeeded.
    pub fn lift_shields(&self) -> Vec<Diagnostic> {
        let deadline = Instant::now() + UNDO_PATIENCE;
        let shields = self.begun.iter().filter(|edit| {
            matches!(
                edit,
                Edit::Patch {
                    patch: Patch::Shield,
                    ..
                }
            )
        });
        shields
            .filter_map(|edit| self.undo_by(deadline, edit).err())
            .collect()
    }

    fn undo_by(&self, deadline: Instant, edit: &Edit) -> Result<()> {
        let id = edit.object().id();
        tracing::debug!(object = %id, "undoing");
        loop {
            let cause = match self.try_undo(edit) {
                Ok(Undo::Done) => return Ok(()),
                Ok(Undo::StillTerminating) => "it is still being deleted".to_owned(),
                Err(failure) => failure.to_string(),
            };
            if Instant::now() > deadline {
                return Err(Diagnostic::new(format!("cannot put back {id}: {cause}"))
                    .hint("the next deploy finishes the job"));
            }
            thread::sleep(UNDO_PAUSE);
        }
    }

    fn try_undo(&self, edit: &Edit) -> Answer<Undo> {
        match edit {
            Edit::Delete {
                live,
                put_back: true,
                ..
            } => return self.put_back(live),
            Edit::Patch { live, patch } => {
                if let Some(undo) = patch.undo() {
                    self.cluster.patch(live, &undo)?;
                }
            }
            Edit::SwitchStrategy { live, path, .. } => {
                // Once Helm has brought new pods, they roll out as their chart says.
                let template = |it: &Value| it["spec"]["template"].clone();
                if self
                    .cluster
                    .get_same(live)?
                    .is_some_and(|now| template(&now) == template(live))
                {
                    self.set_strategy(live, path, path.get(live))?;
                }
            }
            Edit::Delete { .. } | Edit::FreeClaims { .. } | Edit::Disown { .. } => {}
        }
        Ok(Undo::Done)
    }

    /// Creates a deleted object again. If Helm got as far as creating the new one, that stays.
    fn put_back(&self, live: &Value) -> Answer<Undo> {
        match self.cluster.get(live)? {
            Some(now) if now.is_terminating() => return Ok(Undo::StillTerminating),
            Some(_) => return Ok(Undo::Done),
            None => {}
        }
        // Without a copy, it was somebody else who deleted it.
        let Some(mut object) = self.copies.get(live.uid()).cloned() else {
            return Ok(Undo::Done);
        };
        if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
            metadata.retain(|key, _| !SERVER_FIELDS.contains(&key.as_str()));
        }
        self.cluster.write(&object, Write::Create, Sender::Helm)?;
        (self.progress)(&format!("put back {}", live.id()));
        Ok(Undo::Done)
    }
}
