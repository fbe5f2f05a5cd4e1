//! Where Helm's update succeeds and yet does not give what the chart says.
//!
//! The chart wants each field that it states to be so, and each that it has stopped stating to be gone. A *gap* is a place
//! where Helm's update may not see to that. The server is asked for the object with and without the gaps closed. If the
//! two differ, becalm *corrects* the object with a patch of its own, as soon as Helm has written it. Any earlier, the change
//! would come before the hooks; any later, `--wait` would wait for pods that cannot start.

use std::fmt::{self, Display};

use serde_json::Value;

use super::patch;
use super::repeats::Lists;
use crate::k8s::compare::lists;
use crate::k8s::compare::lists::namesake;
use crate::k8s::{Kind, Object, compare, config, immutable, pod};
use crate::plan::model::intent::Method;
use crate::yaml::path::{Path, Step, entries, is_empty, items};

/// It holds secrets, and only its gaps' words are ever printed.
#[derive(Clone)]
pub struct Correction {
    pub wanted: Value,
    pub gaps: Vec<Gap>,
    /// A merge patch back to the deployed revision, to make before Helm's own, which would otherwise be refused.
    pub restoration: Option<Value>,
}

#[derive(Clone)]
pub enum Gap {
    /// The server has copied a field to this place, where Helm does not look when the chart drops it: a key of
    /// `stringData` into `data`, or `serviceAccountName` into `serviceAccount`.
    Copy(Path),
    /// Helm's patch to a custom resource has only what differs between two manifests, and so not what the cluster lacks.
    Unpatched(Path),
    /// Helm compares with one revision, and knows nothing of what another has set. This is the object in that one.
    Leftovers(Value),
    /// See `repeats.rs`.
    Repeats {
        path: Path,
        /// Such as `port 443`.
        repeated: String,
        list: Value,
        is_out_of_order: bool,
    },
}

/// What an object was in earlier revisions.
#[derive(Clone, Copy)]
pub struct StoredVersions<'a> {
    /// In the one that Helm compares with.
    pub stored: &'a Value,
    pub failed: &'a [Value],
    /// In those that the stored revision had to correct, which a fault may have kept it from.
    pub uncorrected: &'a [Value],
}

impl Display for Gap {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Copy(path) => write!(out, "remove {path}"),
            Self::Unpatched(path) => write!(out, "set {path} as the chart has it"),
            Self::Leftovers(_) => out.write_str("remove what an earlier upgrade has left"),
            Self::Repeats { path, .. } => {
                write!(out, "set {path}, whose items Helm cannot tell apart")
            }
        }
    }
}

impl Correction {
    /// `None` if Helm's update does all.
    pub fn needed_for(
        wanted: &Value,
        versions: StoredVersions,
        live: &Value,
        method: Method,
    ) -> Option<Self> {
        let StoredVersions {
            stored,
            failed,
            uncorrected,
        } = versions;
        let mut gaps = Vec::new();
        if method != Method::Replace {
            for old in failed.iter().chain([stored]) {
                gaps.extend(copies(old, wanted, live).into_iter().map(Gap::Copy));
            }
            // The correction has most likely been made, and a controller may have taken the field over since.
            for old in uncorrected {
                let old_content = compare::with_plain_content(old);
                let is_as_it_was = |path: &Path| {
                    wanted.known_kind() != Kind::Secret
                        || path.get(&old_content) == path.get(&compare::with_plain_content(live))
                };
                gaps.extend(
                    copies(old, wanted, live)
                        .into_iter()
                        .filter(is_as_it_was)
                        .map(Gap::Copy),
                );
            }
        }
        if method == Method::Patch {
            let others = failed.iter().chain(uncorrected);
            for other in others.filter(|it| *it != stored && *it != wanted) {
                gaps.push(Gap::Leftovers(other.clone()));
            }
            if immutable::is_built_in(wanted) {
                find_repeats(&Path::default(), stored, wanted, live, &mut gaps);
                keep_node_ports(wanted, live, &mut gaps);
            } else {
                let by_helm = patch::client_side(stored, wanted, live);
                find_unpatched(&Path::default(), wanted, &by_helm, &mut gaps);
            }
        }
        (!gaps.is_empty()).then(|| Self {
            wanted: wanted.clone(),
            gaps,
            restoration: None,
        })
    }

    /// What the object is to be, given what Helm has made of it.
    pub fn applied_to(&self, object: &Value) -> Value {
        let mut object = object.clone();
        for gap in &self.gaps {
            match gap {
                Gap::Copy(path) => {
                    if let Some(Value::Object(fields)) = path.parent().get_mut(&mut object) {
                        fields.remove(path.outward().next().unwrap_or_default());
                    }
                }
                Gap::Unpatched(path) => path.set(&mut object, path.get(&self.wanted).clone()),
                Gap::Leftovers(other) => {
                    let merges_lists = immutable::is_built_in(&self.wanted);
                    take_back("", other, &self.wanted, &mut object, merges_lists);
                }
                Gap::Repeats { path, list, .. } => {
                    if let Some(path) = lists::counterpart_path(&self.wanted, path, &object) {
                        path.set(&mut object, list.clone());
                    }
                }
            }
        }
        object
    }

    /// Why Helm's own patch may be refused, if it is to change a list with repeats.
    pub fn repeats_in_words(&self) -> Option<String> {
        self.gaps.iter().find_map(|gap| match gap {
            Gap::Repeats { path, repeated, .. } => Some(format!(
                "Helm cannot patch {path}, in which several items have the {repeated}"
            )),
            _ => None,
        })
    }

    pub fn is_out_of_order(&self) -> bool {
        let is_so = |gap: &Gap| {
            matches!(
                gap,
                Gap::Repeats {
                    is_out_of_order: true,
                    ..
                }
            )
        };
        self.gaps.iter().any(is_so)
    }
}

/// Where the live object has the server's copy of a field that `old` states and `wanted` does not.
fn copies(old: &Value, wanted: &Value, live: &Value) -> Vec<Path> {
    let mut paths = Vec::new();
    for (key, _) in entries(&old["stringData"]) {
        if live["data"].get(key).is_some() && config::content_at(wanted, key).is_none() {
            paths.push(Path::keys(["data", key]));
        }
    }
    // A Job's template cannot be updated, and an operator copies nothing.
    if wanted.known_kind() == Kind::Job || !immutable::is_built_in(wanted) {
        return paths;
    }
    for template in pod::templates(wanted) {
        let [was, wants, is] = [old, wanted, live].map(|it| pod::account(template.get(it)));
        let spec = template.key("spec");
        let is_unstated = |field: &str| spec.get(wanted).text(field).is_empty();
        if !was.is_empty() && was == is && was != wants && is_unstated("serviceAccountName") {
            let fields = ["serviceAccountName", "serviceAccount"].into_iter();
            paths.extend(fields.filter(|it| is_unstated(it)).map(|it| spec.key(it)));
        }
    }
    paths
}

/// An empty value is left to whoever has filled it in, and the status to the controller.
fn find_unpatched(path: &Path, wanted: &Value, by_helm: &Value, gaps: &mut Vec<Gap>) {
    for (key, value) in entries(wanted) {
        let is_the_servers = path.0.is_empty() && key == "status"
            || *path == Path::keys(["metadata"])
                && !["labels", "annotations"].contains(&key.as_str());
        if is_the_servers || is_empty(value) {
            continue;
        }
        if value.is_object() && by_helm[key].is_object() {
            find_unpatched(&path.key(key), value, &by_helm[key], gaps);
        } else if !compare::is_in_place(value, &by_helm[key]) {
            gaps.push(Gap::Unpatched(path.key(key)));
        }
    }
}

fn find_repeats(path: &Path, stored: &Value, wanted: &Value, live: &Value, gaps: &mut Vec<Gap>) {
    if live.is_null() {
        return;
    }
    for (key, child) in entries(wanted) {
        if child.is_object() || child.is_array() {
            find_repeats(&path.key(key), &stored[key], child, &live[key], gaps);
        }
    }
    let name = path.outward().next().unwrap_or_default();
    if !wanted.is_array() {
        return;
    }
    if let Some(lists) = Lists::with_repeats(name, stored, wanted, live) {
        if !lists.are_settled() {
            gaps.push(Gap::Repeats {
                path: path.clone(),
                repeated: format!("{} {}", lists.key, lists.repeated),
                list: lists.as_wanted(),
                is_out_of_order: lists.is_out_of_order(),
            });
        }
    } else if let Some(key) = lists::merge_key(name, wanted) {
        for (index, item) in items(wanted).enumerate() {
            let [stored, live] = [stored, live].map(|list| namesake(list, key, item));
            find_repeats(&path.then(Step::Index(index)), stored, item, live, gaps);
        }
    }
}

/// Helm's patch drops a port with its twin, and the server would give it another node port when it comes back.
fn keep_node_ports(wanted: &Value, live: &Value, gaps: &mut [Gap]) {
    let has_node_ports = matches!(wanted["spec"].text("type"), "NodePort" | "LoadBalancer");
    if wanted.kind() != "Service" || !has_node_ports {
        return;
    }
    let identity = |port: &Value| {
        let protocol = port["protocol"].as_str().unwrap_or("TCP");
        (port["port"].clone(), protocol.to_owned())
    };
    for gap in gaps {
        let Gap::Repeats {
            list: Value::Array(ports),
            ..
        } = gap
        else {
            continue;
        };
        for port in ports.iter_mut().filter(|it| it["nodePort"].is_null()) {
            let old = items(&live["spec"]["ports"]).find(|old| identity(old) == identity(port));
            if let Some(number) = old.and_then(|old| old.get("nodePort")) {
                Path::keys(["nodePort"]).set(port, number.clone());
            }
        }
    }
}

/// Takes out of `now` what `other` has set and `wanted` does not. What someone has changed since then stays.
fn take_back(name: &str, other: &Value, wanted: &Value, now: &mut Value, merges_lists: bool) {
    if other == wanted {
        return;
    }
    let is_ordinary = |key: &&str| {
        [other, wanted]
            .iter()
            .all(|it| lists::repeated(it, key).is_none())
    };
    let merge_key = lists::merge_key(name, other).filter(is_ordinary);
    match (other, &mut *now, merge_key) {
        (Value::Object(_), Value::Object(fields), _) if wanted.is_object() || wanted.is_null() => {
            for (key, value) in entries(other) {
                if let Some(field) = fields.get_mut(key) {
                    take_back(key, value, &wanted[key], field, merges_lists);
                    if wanted[key].is_null() && is_empty(field) && !field.is_string() {
                        fields.remove(key);
                    }
                }
            }
            // Helm's patch to a custom resource does not bring back what `other` has removed.
            for (key, value) in entries(wanted) {
                if other[key].is_null() && !value.is_null() && !merges_lists {
                    fields.entry(key).or_insert_with(|| value.clone());
                }
            }
            // Of a mapping such as a probe, only the server's defaults are left, which are not valid alone.
            let is_emptied = entries(other).all(|(key, _)| !fields.contains_key(key));
            if wanted.is_null() && is_emptied && !SHARED_MAPPINGS.contains(&name) {
                *now = Value::Null;
            }
        }
        (Value::Array(_), Value::Array(list), Some(key)) if merges_lists => {
            let is_leftover = |item: &Value| {
                !namesake(other, key, item).is_null() && namesake(wanted, key, item).is_null()
            };
            list.retain(|item| !is_leftover(item));
            for item in list {
                let [other, wanted] = [other, wanted].map(|list| namesake(list, key, item));
                take_back("", other, wanted, item, merges_lists);
            }
        }
        (Value::Null, ..) => {}
        (_, value, _) => {
            if is_still(other, value) {
                *value = wanted.clone();
            }
        }
    }
}

/// Mappings to which others add entries of their own.
const SHARED_MAPPINGS: [&str; 4] = ["metadata", "labels", "annotations", "data"];

/// The server spells a quantity in its own way, so `0.5` may have become `500m`.
fn is_still(set: &Value, now: &Value) -> bool {
    let is_quantity = |value: &Value| {
        value.is_number()
            || value
                .as_str()
                .is_some_and(|it| it.starts_with(|c: char| c.is_ascii_digit()))
    };
    compare::is_in_place(set, now) || now.is_string() && is_quantity(set) && is_quantity(now)
}
