//! A variant runs no Job. So its pods must not wait for one that only an upgrade would create.

use serde_json::Value;

use super::copies::Originals;
use super::identity::Variant;
use crate::cluster::Cluster;
use crate::diagnostic::{Diagnostic, Result};
use crate::filter::words;
use crate::k8s::{Kind, Object, config, pod};
use crate::yaml::path::leaves;

/// As kubectl and k8s-wait-for spell the kind.
const KIND_WORDS: [&str; 6] = ["job", "jobs", "job.batch", "jobs.batch", "job-wr", "job-we"];

/// Refuses the copies if one of them names a Job of the manifest that the cluster lacks.
pub fn refuse_missing(
    cluster: &Cluster,
    originals: &Originals,
    copies: &[Value],
    variant: Variant,
) -> Result<()> {
    let texts: Vec<(&Value, Vec<String>)> =
        copies.iter().map(|copy| (copy, texts_of(copy))).collect();
    for job in originals
        .objects
        .iter()
        .filter(|object| object.known_kind() == Kind::Job)
    {
        let Some((copy, _)) = texts
            .iter()
            .find(|(_, texts)| texts.iter().any(|text| names(text, job)))
        else {
            continue;
        };
        if cluster.get(job)?.is_none() {
            let (copy, missing, job) = (copy.id(), job.id(), job.base_id());
            return Err(Diagnostic::new(format!("{copy} names {missing}, which does not exist"))
                .detail(format!("A {variant} runs no Job, so its pods would wait for ever. Nothing was changed."))
                .hint(format!(
                    "run {job} first, with an upgrade that changes only that, or give the {variant} the deployed values for it"
                )));
        }
    }
    Ok(())
}

/// Each value of a ConfigMap or Secret, and all that each container is started with.
fn texts_of(copy: &Value) -> Vec<String> {
    let content = config::content(copy).into_values();
    let mut texts: Vec<String> = content
        .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
        .collect();
    for container in pod::containers(&copy["spec"]["template"]) {
        let parts = ["command", "args", "env"]
            .into_iter()
            .flat_map(|field| leaves(&container[field]));
        texts.push(Vec::from_iter(parts.filter_map(|(_, part)| part.as_str())).join(" "));
    }
    texts
}

/// A name with a hash can mean nothing else. Any other counts only right after its kind, as in `job/migrate`.
fn names(text: &str, job: &Value) -> bool {
    let mut is_after_kind = false;
    for (_, word) in words(text) {
        if word == job.name() && (is_after_kind || job.name() != job.base_name()) {
            return true;
        }
        is_after_kind = KIND_WORDS.contains(&word.to_lowercase().as_str());
    }
    false
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_plain_name_counts_only_after_its_kind() {
        let plain = json!({"metadata": {"name": "migrate"}});
        let versioned =
            json!({"metadata": {"name": "migrate-1a", "annotations": {"becalm/name": "migrate"}}});
        for (text, job, expected) in [
            ("wait job/migrate", &plain, true),
            ("get jobs.batch migrate", &plain, true),
            ("rails migrate", &plain, false),
            ("wait job/migrate-data", &plain, false),
            ("WAIT_FOR migrate-1a", &versioned, true),
        ] {
            assert_eq!(names(text, job), expected, "{text}");
        }
    }
}
