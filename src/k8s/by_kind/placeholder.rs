//! A *placeholder* is a Job with `completions: 0`, in place of one that must not run.
//!
//! Kubernetes marks it as complete and makes no pod. So `kubectl wait job/migrate` in an init container goes on, where
//! it would wait for ever for a Job that was left out.

use serde_json::{Map, Value};

use crate::k8s::{Object, marks};

/// `completions`, and the fields that the API server checks against it.
const FIELDS: [&str; 3] = ["completions", "maxFailedIndexes", "successPolicy"];

pub fn is_placeholder(job: &Value) -> bool {
    job.annotation(marks::PLACEHOLDER).is_some()
}

pub fn make(job: &mut Value) {
    let Some(Value::Object(spec)) = job.get_mut("spec") else {
        return;
    };
    let mut replaced = Map::new();
    for field in FIELDS {
        replaced.extend(spec.remove_entry(field));
    }
    spec.insert("completions".into(), 0.into());
    job.annotate(marks::PLACEHOLDER, &Value::from(replaced).to_string());
}

/// Undoes [`make`]. Any other object stays as it is.
pub fn restore(job: &mut Value) {
    let replaced = job.annotation(marks::PLACEHOLDER).map(serde_json::from_str);
    let (Some(Ok(Value::Object(replaced))), Some(Value::Object(spec))) =
        (replaced, job.get_mut("spec"))
    else {
        return;
    };
    spec.remove("completions");
    spec.extend(replaced);
    job.remove_metadata("annotations", marks::PLACEHOLDER);
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_placeholder_has_nothing_to_complete_and_gives_the_job_back() {
        for spec in [
            json!({"backoffLimit": 1}),
            json!({"completionMode": "Indexed", "completions": 3, "maxFailedIndexes": 2}),
        ] {
            let original = json!({"metadata": {"annotations": {}}, "spec": spec});
            let mut job = original.clone();
            make(&mut job);
            assert_eq!(job["spec"]["completions"], 0);
            assert_eq!(job["spec"].get("maxFailedIndexes"), None);
            restore(&mut job);
            assert_eq!(job, original);
        }
    }
}
