//! What a new pod will wait for in vain: an object that is not there when it starts, or a volume that an old pod holds.
//!
//! These are only warnings, since somebody else may provide it in time.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::diagnostic::Diagnostic;
use crate::k8s::pod::{self, Need};
use crate::k8s::{Id, Object, claim, config, deployment, hook, immutable};
use crate::plan::NewPod;
use crate::plan::decide::situation::Situation;
use crate::plan::model::change::Decisions;
use crate::yaml::path::{entries, items, leaves};

/// What Kubernetes puts into every namespace.
const ALWAYS_THERE: [(&str, &str); 2] = [
    ("ServiceAccount", "default"),
    ("ConfigMap", "kube-root-ca.crt"),
];

pub fn of(pod: &Value) -> Vec<Need<'_>> {
    let mut needs = pod::needs(pod);
    needs.retain(|need| !ALWAYS_THERE.contains(&(need.kind, need.name)));
    needs
}

pub(in crate::plan::decide) fn warn(situation: &Situation, decisions: &mut Decisions) {
    for new in &situation.facts.new_pods {
        let mut named = BTreeSet::new();
        for need in of(&new.pod) {
            let id = Id::core(need.kind, new.pod.namespace(), need.name);
            let warning = match situation.facts.needed.get(&id) {
                None => None,
                Some(Some(claim)) if need.kind == claim::KIND => held_volume(new, claim, situation),
                Some(live) => missing(new, &need, &id, live.as_ref(), situation),
            };
            decisions
                .warnings
                .extend(warning.filter(|_| named.insert(id)));
        }
    }
}

fn missing(
    new: &NewPod,
    need: &Need,
    id: &Id,
    live: Option<&Value>,
    situation: &Situation,
) -> Option<Diagnostic> {
    let Situation {
        manifest,
        intent,
        release,
        ..
    } = *situation;
    let (workload, workload_id) = (&new.workload, &new.workload_id);
    let serves = |it: &Value| {
        need.key
            .is_none_or(|key| config::content_at(it, key).is_some())
    };
    let [first_event, _] = intent.operation.events();
    let comes_first = |it: &Value| hook::events(it).contains(&first_event);
    let providers = manifest
        .objects
        .iter()
        .filter(|it| release.id(it) == *id && serves(it));
    let lacks_only_the_key = providers.clone().next().is_none()
        && manifest.objects.iter().any(|it| release.id(it) == *id);
    let what = match need.key {
        Some(key) if live.is_some() || lacks_only_the_key => format!("the key {key} of {id}"),
        _ => id.to_string(),
    };
    let waits = |why: &str| Diagnostic::new(format!("{workload_id} will wait for {what}, {why}"));

    let mut warning = None;
    for provider in providers {
        let runs = provider.is_hook() && intent.fires(provider) && !manifest.skips(provider);
        let is_too_late = comes_first(workload)
            && !(runs && comes_first(provider) && hook::order(provider) <= hook::order(workload));
        warning = Some(if provider.is_hook() && !runs {
            waits("a hook that this deploy does not run")
                .hint("create it yourself, or add `pre-upgrade` to its `helm.sh/hook`")
        } else if is_too_late {
            waits("which Helm applies only after that hook").hint(format!(
                "make it a {first_event} hook with a lower weight, or deploy once without the hook"
            ))
        } else if runs && !workload.is_hook() && hook::is_deleted_after_success(provider) {
            waits("a hook that Helm deletes once it has run")
                .hint("take `hook-succeeded` out of its `helm.sh/hook-delete-policy`")
        } else {
            return None;
        });
    }
    match live {
        Some(live) if serves(live) => None,
        _ if warning.is_some() => warning,
        // A controller may add a key at any time.
        Some(_) => None,
        None if may_be_made_later(need, situation) => None,
        None => Some(
            waits("which does not exist and is not in the release")
                .hint("create it, or correct its name in the values"),
        ),
    }
}

/// Whether a StatefulSet, an operator or a hook of the release may create it.
fn may_be_made_later(need: &Need, situation: &Situation) -> bool {
    let resource = format!("{}s", need.kind.to_lowercase());
    let has = |list: &Value, word: &str| items(list).any(|it| it == word || it == "*");
    let may_create = |rule: &Value| {
        has(&rule["resources"], &resource)
            && (has(&rule["verbs"], "create") || has(&rule["verbs"], "patch"))
    };
    let objects = &situation.manifest.objects;
    let names_it = |part: &Value| leaves(part).iter().any(|(_, value)| *value == need.name);
    objects.iter().any(|object| match object.kind() {
        "Role" | "ClusterRole" => items(&object["rules"]).any(may_create),
        // The role may be one such as `edit`.
        "RoleBinding" | "ClusterRoleBinding" => {
            let role = object["roleRef"].text("name");
            !role.starts_with("system:")
                && !objects
                    .iter()
                    .any(|it| it.kind().ends_with("Role") && it.name() == role)
        }
        "StatefulSet" => {
            let makes_it = |template| claim::Volume::of_template(template, object).uses(need.name);
            need.kind == claim::KIND && claim::templates(object).any(makes_it)
        }
        "Ingress" => names_it(&object["spec"]["tls"]),
        _ if !immutable::is_built_in(object) => {
            need.name.contains(object.name()) || names_it(&object["spec"])
        }
        _ => {
            let mut annotations = entries(&object.metadata()["annotations"]);
            annotations.any(|(key, value)| value == need.name && !key.starts_with("becalm/"))
        }
    })
}

/// A rolling update that may be short of no pod keeps the old one until the new one is ready.
fn held_volume(new: &NewPod, claim: &Value, situation: &Situation) -> Option<Diagnostic> {
    let (workload, id, spec) = (&new.workload, &new.workload_id, &new.pod["spec"]);
    let live = situation
        .live
        .get(id)
        .filter(|it| it.kind() == "Deployment")?;
    let old_pod = pod::made_by(live, &id.namespace)?;
    let is_held = live["status"]["replicas"].as_u64() > Some(0)
        && pod::needs(&old_pod)
            .iter()
            .any(|it| it.kind == claim::KIND && it.name == claim.name());
    let keeps_old_pod = workload["spec"]["strategy"]["type"] != "Recreate"
        && workload["spec"]["paused"] != true
        && deployment::max_unavailable(workload) == 0;
    let stays_on_its_node = !spec.text("nodeName").is_empty()
        || spec["nodeSelector"]["kubernetes.io/hostname"].is_string()
        || spec["affinity"]["podAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
            .is_array();
    let modes = Vec::from_iter(items(&claim["spec"]["accessModes"]).filter_map(Value::as_str));
    let (mode, when) = match modes[..] {
        _ if !is_held || !keeps_old_pod => return None,
        [mode @ "ReadWriteOncePod"] => (mode, ""),
        [mode @ "ReadWriteOnce"] if !stays_on_its_node => {
            (mode, " if its new pod gets another node")
        }
        _ => return None,
    };
    let warning = Diagnostic::new(format!("{id} will not finish its rollout{when}"));
    let detail = format!(
        "{} is {mode}, and the old pod holds it until the new one is ready.",
        claim.id()
    );
    Some(
        warning
            .detail(detail)
            .hint("set the Deployment's strategy to `Recreate`"),
    )
}
