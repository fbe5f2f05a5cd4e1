//! Label selectors, wherever an object keeps them.

use std::collections::HashSet;

use serde_json::Value;

use super::{Object, job};
use crate::yaml::path::{Path, Step, entries, items};

/// Fields that end in `Selector` but do not select pods.
const NOT_FOR_PODS: [&str; 2] = ["nodeSelector", "namespaceSelector"];

#[derive(Clone, Debug)]
pub struct Selector {
    /// The place of the required labels.
    pub path: Path,
    required: Vec<(String, String)>,
    /// The keys of expressions.
    tested: Vec<String>,
}

impl Selector {
    pub fn labels(&self) -> impl Iterator<Item = &str> {
        self.required
            .iter()
            .map(|(key, _)| key)
            .chain(&self.tested)
            .map(String::as_str)
    }

    pub fn required(&self) -> impl Iterator<Item = (&str, &str)> {
        self.required
            .iter()
            .map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// Whether the selector could pick this template's pods by `label`. A label that the template lacks rules
    /// nothing out, since controllers and operators add their own. Only to a Job's pods are those labels known.
    pub fn depends_on(&self, label: &str, template: &Value) -> bool {
        let is_job = matches!(
            template["spec"].text("restartPolicy"),
            "Never" | "OnFailure"
        );
        let compatible = |(key, value)| {
            key == label
                || is_job && job::adds_label(key)
                || template.label(key).map_or(!is_job, |own| own == value)
        };
        self.labels().any(|used| used == label) && self.required().all(compatible)
    }

    fn read(value: &Value, path: Path) -> Self {
        if let Some(text) = value.as_str() {
            let keys = text
                .split(',')
                .filter_map(|term| term.split(['=', '!', ' ']).find(|part| !part.is_empty()));
            return Self {
                path,
                required: Vec::new(),
                tested: keys.map(String::from).collect(),
            };
        }
        let (labels, path) = value
            .get("matchLabels")
            .map_or((value, path.clone()), |labels| {
                (labels, path.key("matchLabels"))
            });
        let scalars = entries(labels).filter(|(_, value)| !value.is_array() && !value.is_object());
        let spelled = |value: &Value| {
            value
                .as_str()
                .map_or_else(|| value.to_string(), String::from)
        };
        let required = scalars
            .map(|(key, value)| (key.clone(), spelled(value)))
            .collect();
        Self {
            path,
            required,
            tested: items(&value["matchExpressions"])
                .map(|test| test.text("key").into())
                .collect(),
        }
    }
}

pub fn is_selector_field(key: &str) -> bool {
    let key = key.strip_suffix('s').unwrap_or(key);
    key == "selector"
        || key == "workloadLabel"
        || key.ends_with("Selector") && !NOT_FOR_PODS.contains(&key)
}

pub fn selectors(object: &Value) -> Vec<Selector> {
    fn search(value: &Value, path: &mut Path, found: &mut Vec<Selector>) {
        let keyed = entries(value)
            .filter(|(key, child)| is_selector_field(key) || child.is_object() || child.is_array());
        let children = keyed.map(|(key, child)| (Step::Key(key.clone()), child));
        for (step, child) in children.chain(
            items(value)
                .enumerate()
                .map(|(index, child)| (Step::Index(index), child)),
        ) {
            path.0.push(step);
            // Istio nests its labels one level further.
            let nested = child["labels"].is_object();
            let field = path.outward().find(|key| *key != "labels");
            if !child.is_array() && !nested && field.is_some_and(is_selector_field) {
                found.push(Selector::read(child, path.clone()));
            } else {
                search(child, path, found);
            }
            path.0.pop();
        }
    }
    let mut found = Vec::new();
    search(object, &mut Path::default(), &mut found);
    found
}

/// The selectors of all these objects. What looks like one in a CRD is its schema.
pub fn in_manifest(objects: &[Value]) -> impl Iterator<Item = Selector> {
    objects
        .iter()
        .filter(|object| !object.is_definition())
        .flat_map(selectors)
}

/// The keys of the labels that any of those uses.
pub fn labels_in(objects: &[Value]) -> HashSet<String> {
    let labels = |selector: Selector| Vec::from_iter(selector.labels().map(String::from));
    in_manifest(objects).flat_map(labels).collect()
}

/// The `labelSelector` of a request for the objects that have all these labels.
pub fn query<'a>(labels: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let terms: Vec<String> = labels
        .into_iter()
        .map(|(key, value)| format!("{key}={value}"))
        .collect();
    terms.join(",")
}

/// The `labelSelector` of a request for a live workload's pods. It goes by `matchLabels` alone, so it may find more.
pub fn query_for_pods(workload: &Value) -> String {
    let labels = entries(&workload["spec"]["selector"]["matchLabels"]);
    query(labels.map(|(key, value)| (key.as_str(), value.as_str().unwrap_or_default())))
}
