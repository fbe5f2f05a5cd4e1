//! The steps of a plan in words. Of the objects in them, only names are shown.

use kube::api::PropagationPolicy;
use serde::Serialize;
use serde_json::{Value, json};

use crate::helm::storage;
use crate::k8s::{Id, Object};
use crate::plan::prune::{Candidate, Condition};
use crate::plan::{Correction, Decided, Edit, IfStuck, Patch, Recovery, Wait};
use crate::report::count;

/// Relative to Helm's applying the manifest.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum When {
    Before,
    After,
}

pub(super) struct Described {
    pub when: When,
    /// The value of `action` in JSON.
    action: &'static str,
    object: Id,
    pub description: String,
}

impl Described {
    /// Whether it only keeps becalm's own notes.
    pub fn is_bookkeeping(&self) -> bool {
        self.action == "record"
    }

    pub fn json(&self) -> Value {
        json!({
            "when": self.when,
            "action": self.action,
            "object": self.object.to_string(),
            "namespace": self.object.namespace,
            "description": self.description,
        })
    }
}

/// In the order in which they are taken.
pub(super) fn describe(plan: &Decided) -> Vec<Described> {
    let steps = &plan.steps;
    let mut all = Vec::new();
    let mut add = |when, object: &Value, (action, description)| {
        all.push(Described {
            when,
            action,
            object: plan.release.id(object),
            description,
        });
    };
    for &Recovery { revision } in &steps.recoveries {
        let words = format!(
            "put back revision {revision}, which a rollback had edited when it was cut off"
        );
        let record = storage::identity(&plan.release.name, revision).unwrap_or_default();
        add(When::Before, &record, ("recover", words));
    }
    for definition in &steps.definitions {
        let words = format!("apply {} from crds/", definition.id());
        add(When::Before, definition, ("apply", words));
    }
    for wait in &steps.waits {
        let (Wait::JobEnd { job: object, .. } | Wait::Gone(object)) = wait;
        add(When::Before, object, ("wait", of_wait(wait)));
    }
    if let Some(secret) = &steps.remembering.before {
        let words = format!(
            "write {} with the values that leave, for as long as their volumes stay",
            secret.id()
        );
        add(When::Before, secret, ("remember", words));
    }
    for edit in &steps.edits {
        add(When::Before, edit.object(), of_edit(edit));
    }
    if let Some(declaration) = &steps.declaration {
        for object in &declaration.objects {
            let (id, revision) = (object.id(), declaration.revision);
            let words = format!("add {id} to Helm's record of revision {revision} while Helm runs");
            add(When::Before, object, ("declare", words));
        }
    }
    for correction in &steps.corrections {
        add(
            When::After,
            &correction.wanted,
            ("correct", of_correction(correction)),
        );
    }
    for secret in steps
        .remembering
        .after
        .iter()
        .chain(&steps.remembering.spent)
    {
        let words = format!(
            "take the values that are back in the release out of {}",
            secret.id()
        );
        add(When::After, secret, ("forget", words));
    }
    for live in &steps.leftovers {
        let words = format!("delete {}, which a failed upgrade left behind", live.id());
        add(When::After, live, ("delete", words));
    }
    if let Some(substitution) = &steps.substitution {
        for job in substitution.jobs.iter().chain(&substitution.hooks) {
            let (id, revision) = (job.id(), substitution.revision);
            let words = format!("keep {id} from running, in Helm's record of revision {revision}");
            add(When::Before, job, ("substitute", words));
        }
        for object in &substitution.edited {
            let (id, revision) = (object.id(), substitution.revision);
            let words =
                format!("edit {id} in Helm's record of revision {revision} while Helm runs");
            add(When::Before, object, ("substitute", words));
        }
    }
    for stuck in &steps.stuck_pods {
        let (pod, set) = (stuck.pod.id(), stuck.stateful_set.id());
        let words =
            format!("delete {pod} if it crashes or cannot start, and keeps {set} from rolling out");
        add(When::After, &stuck.pod, ("delete", words));
    }
    let candidates = steps.pruning.at_risk();
    for candidate in &candidates {
        if let Condition::Replaced(Some(new)) = &candidate.condition {
            add(
                When::After,
                new,
                ("wait", format!("wait for {} to be available", new.id())),
            );
        }
    }
    for candidate in candidates {
        add(
            When::After,
            &candidate.live,
            ("prune", of_candidate(candidate)),
        );
    }
    if let Some(record) = &steps.job_record {
        let words = format!(
            "note in {} which Jobs with a TTL have succeeded",
            record.config_map.id()
        );
        add(When::After, &record.config_map, ("record", words));
    }
    all
}

fn of_wait(wait: &Wait) -> String {
    match wait {
        Wait::Gone(live) => format!("wait for {} to go, which is being deleted", live.id()),
        Wait::JobEnd { job, if_stuck } => {
            let otherwise = match if_stuck {
                IfStuck::KeepWaiting => "",
                IfStuck::Leave => ", unless its pods crash or cannot start",
                IfStuck::Delete => ", and delete it if its pods crash or cannot start",
            };
            format!("wait for {} to end{otherwise}", job.id())
        }
    }
}

fn of_edit(edit: &Edit) -> (&'static str, String) {
    let id = edit.object().id();
    match edit {
        Edit::Delete { propagation, .. } => {
            let with = match propagation {
                PropagationPolicy::Orphan => "but nothing that it owns",
                PropagationPolicy::Foreground => "and its pods, but no PVC",
                PropagationPolicy::Background => "and what it owns, but no PVC",
            };
            ("delete", format!("delete {id} {with}"))
        }
        Edit::Patch { patch, .. } => match patch {
            Patch::Retire => (
                "retire",
                format!("annotate {id} so that Helm leaves it for pruning"),
            ),
            Patch::Keep => ("keep", format!("annotate {id} so that Helm keeps it")),
            Patch::Shield => (
                "keep",
                format!("annotate {id} so that Helm keeps it, for as long as Helm runs"),
            ),
            Patch::Revive => (
                "revive",
                format!("take {id} back into the release, and clear its ownerReferences"),
            ),
            Patch::ResizeClaim(size) => {
                let size = size.as_str().map_or_else(|| size.to_string(), String::from);
                ("resize", format!("resize {id} to {size}"))
            }
            Patch::Restore(_) => (
                "restore",
                format!("take back what a failed upgrade has set in {id}, which Helm cannot patch"),
            ),
            Patch::RetainClaims => (
                "retain",
                format!("set {id} to retain its PVCs when it is deleted"),
            ),
        },
        Edit::SwitchStrategy { path, .. } => (
            "switch",
            format!("set {path} of {id}, and remove the server's defaults for the old one"),
        ),
        Edit::FreeClaims { .. } => (
            "retain",
            format!("take {id} out of the ownerReferences of its PVCs"),
        ),
        Edit::Disown { .. } => (
            "disown",
            format!(
                "edit the managedFields of {id}, so that Helm may set the fields left to other controllers"
            ),
        ),
    }
}

fn of_correction(correction: &Correction) -> String {
    let mut parts: Vec<String> = correction.gaps.iter().map(ToString::to_string).collect();
    parts.dedup();
    format!(
        "patch {} once Helm has: {}",
        correction.wanted.id(),
        parts.join("; ")
    )
}

fn of_candidate(candidate: &Candidate) -> String {
    let id = candidate.live.id();
    match &candidate.condition {
        Condition::Replaced(_) | Condition::Uninstalled => format!("delete {id}"),
        Condition::Job(retention) if retention.is_stopped => {
            format!("delete {id}, even if it is running")
        }
        Condition::Job(retention) if retention.keep == 0 => {
            format!("delete {id} if it has finished")
        }
        Condition::Job(retention) => {
            let kept = count(retention.keep, "finished Job");
            format!("delete {id} if it has finished and is not among the newest {kept}")
        }
        Condition::Unused => {
            format!("delete {id} if nothing uses it, or else make its users its owners")
        }
    }
}
