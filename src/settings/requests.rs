//! `--rerun`, `--rotate` and `--recreate`.

use serde_json::Value;

use crate::k8s::Object;

/// What the user asked for beyond the chart.
#[derive(Clone, Default)]
pub struct Requests {
    /// Names of Jobs.
    pub rerun: Vec<String>,
    /// Objects as KIND/NAME.
    pub rotate: Vec<String>,
    pub recreate: Vec<String>,
}

impl Requests {
    pub fn reruns(&self, object: &Value) -> bool {
        object.kind() == "Job"
            && self
                .rerun
                .iter()
                .any(|name| names(name, object) || names(&format!("Job/{name}"), object))
    }

    pub fn recreates(&self, object: &Value) -> bool {
        self.recreate.iter().any(|name| names(name, object))
    }

    /// The requests that name no object of the release, each as it was typed.
    pub fn unmatched(&self, objects: &[Value]) -> Vec<String> {
        let missing = |flag: &str, name: &String, prefix: &str| {
            let found = objects
                .iter()
                .any(|object| names(name, object) || names(&format!("{prefix}{name}"), object));
            (!found).then(|| format!("--{flag} {name}"))
        };
        let lists = [
            ("rerun", &self.rerun, "Job/"),
            ("rotate", &self.rotate, ""),
            ("recreate", &self.recreate, ""),
        ];
        lists
            .iter()
            .flat_map(|(flag, list, prefix)| {
                list.iter().filter_map(|name| missing(flag, name, prefix))
            })
            .collect()
    }
}

fn names(request: &str, object: &Value) -> bool {
    [object.id(), object.base_id()]
        .iter()
        .any(|id| request.eq_ignore_ascii_case(&id.to_string()))
}
