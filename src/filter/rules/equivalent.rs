//! Under the helper, a workload in which nothing real changed keeps its deployed pod template.
//!
//! That is why moving to the helper restarts nothing: a template gets becalm's hashes only at its next real change.

use serde_json::Value;

use super::draft::Draft;
use crate::diagnostic::Result;
use crate::k8s::{Kind, Object, marks};
use crate::yaml::path::Path;

pub fn apply(draft: &mut Draft) -> Result<()> {
    let options = draft.options;
    if options.helper.is_none() || draft.templates.is_empty() {
        return Ok(());
    }
    let Some(deployed) = options.equivalent(&draft.info.id, draft.fingerprint()) else {
        return Ok(());
    };
    // A Deployment that is no longer versioned is another object.
    if deployed.name() != draft.edited.name() {
        return Ok(());
    }

    draft.explain(|| "keeps its deployed pod template: nothing real changed".into());
    let object = draft.edited.to_mut();
    for path in &draft.templates {
        path.set(object, path.get(deployed).clone());
    }
    if draft.info.kind == Kind::Job {
        copy_job_selector(deployed, object);
    }
    for holder in [Path::default(), Path::keys(["spec", "jobTemplate"])] {
        if let Some(generation) = holder.get(deployed).annotation(marks::GENERATION) {
            let reason = "it is the same generation";
            draft.set_annotation(&holder, marks::GENERATION, generation, reason);
        }
    }
    Ok(())
}

/// A Job's selector must match the labels of its pod template, so the two are kept together.
fn copy_job_selector(deployed: &Value, job: &mut Value) {
    let Some(Value::Object(spec)) = job.get_mut("spec") else {
        return;
    };
    for field in ["selector", "manualSelector"] {
        match deployed["spec"].get(field) {
            Some(value) => spec.insert(field.into(), value.clone()),
            None => spec.remove(field),
        };
    }
}
