//! The options that ask for something beyond the chart, such as `--rerun`.

use serde_json::{Value, json};

use crate::diagnostic::Result;
use crate::k8s::{Object, claim, config};

/// What the user asked for beyond the chart.
#[derive(Clone, Default)]
pub struct Requests {
    /// Names of Jobs.
    pub rerun: Vec<String>,
    /// Objects as KIND/NAME, or single keys of them as KIND/NAME:KEY.
    pub rotate: Vec<String>,
    /// The same, for the values and the claims that may be left behind.
    pub abandon: Vec<String>,
    /// Fields as KIND/NAME:KEY.
    pub keep_value: Vec<String>,
    /// Objects as KIND/NAME.
    pub recreate: Vec<String>,
    /// The digests of the plans that may be deployed.
    pub expect: Option<Vec<String>>,
    /// Where those come from, if `--expect` names a file.
    pub expected_report: Option<ExpectedReport>,
    /// For an install: the text of `--previous`. An upgrade does without, even if it cannot be read.
    pub previous: Option<Result<String>>,
    pub upgrade_crds: bool,
    /// Make no revision if the plan is empty.
    pub if_changed: bool,
    /// Ask registries for the digests behind floating tags.
    pub resolve_images: bool,
}

#[derive(Clone)]
pub struct ExpectedReport {
    pub file_name: String,
    /// Each release that it has a plan for, as NAMESPACE/NAME.
    pub releases: Vec<String>,
}

impl Requests {
    pub fn reruns(&self, object: &Value) -> bool {
        // A hook of another kind is named as KIND/NAME.
        (object.kind() == "Job" || object.is_hook())
            && self
                .rerun
                .iter()
                .any(|name| names(name, object) || names(&format!("Job/{name}"), object))
    }

    pub fn recreates(&self, object: &Value) -> bool {
        self.recreate.iter().any(|name| names(name, object))
    }

    /// Whether `--rotate` names this key of the object, or the whole object.
    pub fn rotates(&self, object: &Value, key: Option<&str>) -> bool {
        self.rotate
            .iter()
            .any(|request| names_key(request, object, key))
    }

    /// The same for `--abandon`.
    pub fn abandons(&self, object: &Value, key: Option<&str>) -> bool {
        self.abandon
            .iter()
            .any(|request| names_key(request, object, key))
    }

    /// Whether `--keep-value` names this key of the object.
    pub fn keeps(&self, object: &Value, key: &str) -> bool {
        self.keep_value
            .iter()
            .any(|request| names_key(request, object, Some(key)))
    }

    /// Whether `--abandon` names the PVC of this name.
    pub fn abandons_claim(&self, name: &str) -> bool {
        self.abandons(
            &json!({"kind": claim::KIND, "metadata": {"name": name}}),
            None,
        )
    }

    /// Whether `--rotate` names the object, or a key that it has.
    pub fn rotates_part_of(&self, object: &Value) -> bool {
        self.rotate
            .iter()
            .any(|request| rotates_part_of(request, object))
    }

    /// The requests that name no object of the release, each as it was typed.
    pub fn unmatched<'v>(&self, objects: impl IntoIterator<Item = &'v Value>) -> Vec<String> {
        let objects = Vec::from_iter(objects);
        let is_named = |request: &str| objects.iter().any(|object| names(request, object));
        let mut unmatched = Vec::new();
        for job in &self.rerun {
            if !is_named(job) && !is_named(&format!("Job/{job}")) {
                unmatched.push(format!("--rerun {job}"));
            }
        }
        for request in &self.rotate {
            if !objects
                .iter()
                .any(|object| rotates_part_of(request, object))
            {
                unmatched.push(format!("--rotate {request}"));
            }
        }
        for request in &self.keep_value {
            if !objects.iter().any(|object| names_part_of(request, object)) {
                unmatched.push(format!("--keep-value {request}"));
            }
        }
        for request in self.recreate.iter().filter(|request| !is_named(request)) {
            unmatched.push(format!("--recreate {request}"));
        }
        unmatched
    }
}

/// Whether a request names the object, or a key that it has.
pub fn rotates_part_of(request: &str, object: &Value) -> bool {
    let mut keys = config::content(object).into_keys();
    names(request, object) || keys.any(|key| names_key(request, object, Some(key)))
}

/// Whether a request names the object, with any key or none.
pub fn names_part_of(request: &str, object: &Value) -> bool {
    names_key(
        request,
        object,
        request.rsplit_once(':').map(|(_, key)| key),
    )
}

/// The names of some kinds hold colons, and a key never does.
pub fn names_key(request: &str, object: &Value, key: Option<&str>) -> bool {
    let names_the_key = |(name, wanted)| key == Some(wanted) && names(name, object);
    names(request, object) || request.rsplit_once(':').is_some_and(names_the_key)
}

fn names(request: &str, object: &Value) -> bool {
    [object.id(), object.base_id()]
        .iter()
        .any(|id| request.eq_ignore_ascii_case(&id.to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_to_keep_must_be_in_an_object_of_the_release() {
        let requests = Requests {
            keep_value: ["secret/db:password", "Secret/db", "Secret/bd:password"]
                .map(String::from)
                .into(),
            ..Requests::default()
        };
        let secret = json!({"kind": "Secret", "metadata": {"name": "db"}});
        assert_eq!(
            requests.unmatched([&secret]),
            ["--keep-value Secret/bd:password"]
        );
    }
}
