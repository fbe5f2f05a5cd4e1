//! A chart with `rollme` restarts its pods on every deploy so that no change is missed. The config hash stands in for
//! that only where Kubernetes itself hands the config to the pod. This covers the other objects that the pod names:
//!
//! ```text
//! serviceAccountName: web        its annotations give the pod a cloud role, at its start
//! args: [--configmap=settings]   the program reads it through the API
//! ```

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::Value;

use super::mark;
use crate::filter::words;
use crate::k8s::compare::{Comparison, Holder, with_plain_content};
use crate::k8s::{Id, Object, pod};
use crate::plan::manifest::live_values::leave;
use crate::plan::model::reason::ChangeReason;
use crate::plan::{Inputs, Manifest};
use crate::release::Baseline;
use crate::settings::{Options, Restart};
use crate::yaml::path::{Path, Step, leaves};

/// The fields of a pod that name an object: the last keys of each, innermost first, and the kind.
const REFERENCES: [(&[&str], &str); 9] = [
    (&["serviceAccountName", "spec"], "ServiceAccount"),
    (&["serviceAccount", "spec"], "ServiceAccount"),
    (&["priorityClassName", "spec"], "PriorityClass"),
    (&["runtimeClassName", "spec"], "RuntimeClass"),
    (&["subdomain", "spec"], "Service"),
    (&["name", "imagePullSecrets"], "Secret"),
    (&["name", "nodePublishSecretRef"], "Secret"),
    (&["secretName", "azureFile"], "Secret"),
    (
        &["claimName", "persistentVolumeClaim"],
        "PersistentVolumeClaim",
    ),
];

/// In and below these keys, any word may be the name of an object of any kind.
const FREE_TEXT: [&str; 5] = [
    "command",
    "args",
    "value",
    "annotations",
    "volumeAttributes",
];

/// A word of a pod template that may name an object.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Name<'a> {
    word: &'a str,
    /// `None` for any.
    kind: Option<&'static str>,
}

pub fn follow(inputs: Inputs, manifest: &mut Manifest, baseline: &Baseline) {
    let release = &baseline.release;
    // A word that a workload goes by means its Service or its account.
    let can_be_named = |object: &&Value| {
        !pod::runs_pods(object) && (!object.is_hook() || inputs.intent.fires(object))
    };
    let mut wanted: HashMap<&str, Vec<&Value>> = HashMap::new();
    if !manifest.asking_for_restarts.is_empty() {
        for object in manifest.objects.iter().filter(can_be_named) {
            wanted.entry(object.name()).or_default().push(object);
        }
    }

    let mut restarted = Vec::new();
    for workload in &manifest.objects {
        let id = release.base_id(workload);
        if !manifest.asking_for_restarts.contains(&id)
            || !mark::may_restart(workload, baseline, &inputs.options.settings)
        {
            continue;
        }
        let mut changed = BTreeSet::new();
        for name in names_in(workload) {
            for object in wanted.get(name.word).into_iter().flatten() {
                if name.kind.is_none_or(|kind| kind == object.kind())
                    && has_changed(object, &id, baseline, inputs.options)
                {
                    changed.insert(release.id(object));
                }
            }
        }
        for object in changed {
            restarted.push((id.clone(), ChangeReason::NamedObject(object)));
        }
    }
    manifest.need_restarts(restarted);
}

fn names_in(workload: &Value) -> BTreeSet<Name<'_>> {
    let mut names = BTreeSet::new();
    for template in pod::templates(workload) {
        let template = template.get(workload);
        for (path, value) in leaves(template) {
            let (Some(text), keys) = (value.as_str(), Vec::from_iter(path.outward())) else {
                continue;
            };
            if let Some((_, kind)) = REFERENCES.iter().find(|(last, _)| keys.starts_with(last)) {
                let kind = Some(*kind);
                names.insert(Name { word: text, kind });
            } else if keys.iter().any(|key| FREE_TEXT.contains(key)) {
                names.extend(names_in_text(text));
            }
        }
        if pod::account(template).is_empty() {
            let (word, kind) = ("default", Some("ServiceAccount"));
            names.insert(Name { word, kind });
        }
    }
    names
}

/// Charts give one name to a Service and to the config beside it. `http://web`, `web:80` and `web.shop.svc` are hosts.
fn names_in_text(text: &str) -> Vec<Name<'_>> {
    let mut names = Vec::new();
    for (start, word) in words(text) {
        let (before, after) = (&text[..start], &text[start + word.len()..]);
        let port = after.strip_prefix(':').unwrap_or_default();
        let is_host = before.ends_with("://") || port.starts_with(|it: char| it.is_ascii_digit());
        let kind = is_host.then_some("Service");
        names.push(Name { word, kind });
        if let Some((word, _)) = word.split_once('.') {
            let kind = Some("Service");
            names.push(Name { word, kind });
        }
    }
    names
}

/// Whether the object is not what it was when the workload was deployed. After a failed upgrade, that may be earlier
/// than when the object was.
fn has_changed(object: &Value, workload: &Id, baseline: &Baseline, options: &Options) -> bool {
    if options.settings.policy(object).restart == Some(Restart::Never) {
        return false;
    }
    let release = &baseline.release;
    let earlier = match baseline.origin(workload) {
        Some(revision) => {
            let id = release.id(object);
            let is_it = |it: &&Value| it.name() == id.name && release.id(it) == id;
            revision.objects.iter().find(is_it)
        }
        None => baseline.predecessor(object),
    };
    // What `--live` takes over from a cluster is only some of the objects, and has the server's defaults.
    let may_be_live = baseline.render_in_cluster().is_some();
    let Some(mut earlier) = earlier.cloned() else {
        return !may_be_live;
    };
    leave::restore(&mut earlier, object, &options.hash_key);
    let (new, old) = (substance(object, options), substance(&earlier, options));
    if may_be_live {
        return new.iter().any(|(path, value)| old.get(path) != Some(value));
    }
    new != old
}

/// The values that could mean something to a pod.
fn substance(object: &Value, options: &Options) -> BTreeMap<Path, Value> {
    let mut values = BTreeMap::new();
    for (path, value) in leaves(&with_plain_content(object)) {
        let counts = match &path.0[..] {
            [Step::Key(top), _, Step::Key(key)] if top == "metadata" => {
                !options.settings.stamps.is_known(key)
                    && !Comparison::Render.passes_over(key, Holder::Object)
            }
            [Step::Key(top), ..] => top != "metadata" && top != "status",
            _ => true,
        };
        // The server stores a null as an empty string, and becalm then spells it so.
        if counts && !value.is_null() && *value != "" {
            values.insert(path, value.clone());
        }
    }
    values
}
