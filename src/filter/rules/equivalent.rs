//! Under the helper, a workload in which nothing real changed keeps its deployed pod template.

use serde_json::Value;

use super::Subject;
use crate::diagnostic::Result;
use crate::k8s::{Kind, Object, marks};
use crate::yaml::path::Path;

pub fn apply(subject: &mut Subject) -> Result<()> {
    let Subject { survey, member, .. } = *subject;
    if survey.options.helper.is_none() || subject.templates.is_empty() {
        return Ok(());
    }
    let Some(deployed) = survey.options.equivalent(&member.id, subject.fingerprint()) else {
        return Ok(());
    };
    // A Deployment that is no longer versioned is another object.
    if deployed.name() != subject.object.name() {
        return Ok(());
    }
    subject.explain(|| "keeps its deployed pod template: nothing real changed".into());
    for path in &subject.templates {
        path.set(subject.object.to_mut(), path.get(deployed).clone());
    }
    if member.kind == Kind::Job
        && let Some(Value::Object(spec)) = subject.object.to_mut().get_mut("spec")
    {
        for field in ["selector", "manualSelector"] {
            match deployed["spec"].get(field) {
                Some(value) => spec.insert(field.into(), value.clone()),
                None => spec.remove(field),
            };
        }
    }
    for holder in [Path::default(), Path::keys(["spec", "jobTemplate"])] {
        if let Some(generation) = holder.get(deployed).annotation(marks::GENERATION) {
            subject.set_metadata(
                &holder,
                "annotations",
                marks::GENERATION,
                generation,
                "it is the same generation",
            );
        }
    }
    Ok(())
}
