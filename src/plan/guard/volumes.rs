//! Refuses a deploy that would start a workload on an empty volume where it had its data, as when a claim, a claim
//! template or a StatefulSet is renamed. That no claim is deleted is for `decide/claims/` to see to.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::Value;

use super::sides::{Pair, Sides};
use crate::diagnostic::Diagnostic;
use crate::k8s::claim::{self, Mount, Volume};
use crate::k8s::{Id, Object};
use crate::plan::model::answers::Listed;
use crate::release::Baseline;
use crate::settings::Requests;
use crate::yaml::path::entries;

/// The live PVCs by namespace.
type Claims = HashMap<String, Listed>;

/// Where the guard has to know the live PVCs: nowhere, as long as no object and no mount comes or goes.
pub fn namespaces(sides: &Sides) -> BTreeSet<String> {
    let mut namespaces = BTreeSet::new();
    for old in sides.leaving() {
        namespaces.insert(match old.kind() {
            "Namespace" => old.name().into(),
            _ => sides.id(old).namespace,
        });
    }
    for (id, new) in &sides.after {
        let old = sides.before.get(id).copied().unwrap_or(&Value::Null);
        if persistent_mounts(old) != persistent_mounts(new) {
            namespaces.insert(id.namespace.clone());
        }
    }
    namespaces
}

fn persistent_mounts(workload: &Value) -> Vec<Mount<'_>> {
    let mut mounts = claim::mounts(workload);
    mounts.retain(|mount| mount.volume.is_persistent());
    mounts
}

/// The claims in a namespace that exist, and are not being deleted. `None` if they could not be listed.
pub(super) fn present<'c>(claims: &'c Claims, namespace: &str) -> Option<Vec<&'c Value>> {
    let listed = claims.get(namespace)?.as_ref().ok()?;
    Some(
        listed
            .iter()
            .filter(|claim| !claim.is_terminating())
            .collect(),
    )
}

pub fn refusal(sides: &Sides, claims: &Claims, requests: &Requests) -> Option<Diagnostic> {
    let mut left: BTreeMap<Id, String> = BTreeMap::new();
    for pair in sides.workloads() {
        let namespace = sides.id(pair.old).namespace;
        for mount in persistent_mounts(pair.old) {
            if !gets_an_empty_volume(&mount, pair, sides, claims) {
                continue;
            }
            for name in holding_data(&mount.volume, pair.old, present(claims, &namespace)) {
                if !requests.abandons_claim(&name) {
                    left.entry(claim::id(&namespace, &name))
                        .or_insert_with(|| what_happens(&mount, pair));
                }
            }
        }
    }
    let names: Vec<String> = left.keys().map(ToString::to_string).collect();
    let mut refusal = match &names[..] {
        [] => return None,
        [only] => Diagnostic::new(format!("the data in {only} would be left behind")),
        _ => Diagnostic::new(format!(
            "the data in {} would be left behind",
            names.join(", ")
        )),
    };
    for line in BTreeSet::from_iter(left.into_values()) {
        refusal = refusal.detail(line);
    }
    let hint = format!(
        "have the chart mount the old claim, or keep the old name. `--abandon {}` goes ahead, and deletes nothing",
        names.join(",")
    );
    Some(refusal.nothing_changed().hint(hint))
}

/// For a render that another tool applies, which deletes a claim that leaves the chart unless `annotation` spares it.
pub fn refusal_to_delete(
    sides: &Sides,
    claims: &Claims,
    requests: &Requests,
    is_spared: fn(&Value) -> bool,
    annotation: &str,
) -> Option<Diagnostic> {
    let mut names = Vec::new();
    for old in sides
        .leaving()
        .filter(|old| claim::is_claim(old) && !old.is_hook())
    {
        let id = sides.id(old);
        let live = match claims.get(&id.namespace) {
            Some(Ok(claims)) => claims.iter().find(|live| live.name() == old.name()),
            Some(Err(_)) | None => Some(old),
        };
        if live.is_some_and(|live| !is_spared(live)) && !requests.abandons(old, None) {
            names.push(id.to_string());
        }
    }
    let names = (!names.is_empty()).then(|| names.join(","))?;
    let refusal = Diagnostic::new(format!(
        "{names} would leave the chart, and be deleted with its data"
    ));
    Some(refusal.nothing_changed().hint(format!(
        "`--abandon {names}` goes ahead. To keep the claim, first annotate it with {annotation}"
    )))
}

fn what_happens(mount: &Mount, Pair { old, new }: Pair) -> String {
    let mut line = format!("{} would start with an empty volume", new.base_id());
    if !mount.path.is_empty() {
        line = format!("{line} at {}", mount.path);
    }
    if old.base_id() != new.base_id() {
        line = format!("{line}, in place of {}", old.base_id());
    }
    line
}

/// Where claims cannot be listed, those that the workload's pods need are taken to exist.
fn holding_data(volume: &Volume, workload: &Value, present: Option<Vec<&Value>>) -> Vec<String> {
    let mut names = match (present, volume) {
        (Some(claims), _) => claims.iter().map(|claim| claim.name().to_owned()).collect(),
        (None, Volume::Claim(name)) => vec![(*name).to_owned()],
        (None, _) => claim::names(workload, claim::ordinals(workload)),
    };
    names.retain(|name| volume.uses(name));
    names
}

fn gets_an_empty_volume(
    mount: &Mount,
    Pair { old, new }: Pair,
    sides: &Sides,
    claims: &Claims,
) -> bool {
    let mut mounts = claim::mounts(new);
    // To declare the claim is not enough, once its place in a container is gone.
    mounts.retain(|other| {
        !other.path.is_empty() || mount.path.is_empty() || other.volume != mount.volume
    });
    let is_the_same = |other: &Mount| match (&mount.volume, &other.volume) {
        (Volume::Claim(name), volume) | (volume, Volume::Claim(name)) => volume.uses(name),
        (ours, theirs) => ours == theirs,
    };
    let earlier = claim::mounts(old);
    let is_at_its_path = |other: &&Mount| !mount.path.is_empty() && other.path == mount.path;
    if sides.id(old).namespace == sides.id(new).namespace && mounts.iter().any(is_the_same) {
        // Another folder of the same claim is as empty as another claim.
        let is_new_folder = |other: &Mount| {
            earlier
                .iter()
                .all(|it| (&it.volume, it.sub_path) != (&mount.volume, other.sub_path))
        };
        let mut at_its_path = mounts.iter().filter(is_at_its_path).peekable();
        return at_its_path.peek().is_some()
            && at_its_path.all(|other| is_the_same(other) && is_new_folder(other));
    }
    // A new chart may mount its data elsewhere, and call the volume something else.
    let has_its_name = |other: &&Mount| other.name == mount.name;
    let is_a_new_claim = |other: &&Mount| {
        other.volume.is_persistent() && earlier.iter().all(|it| it.volume != other.volume)
    };
    let successor = (mounts.iter().find(is_at_its_path))
        .or_else(|| mounts.iter().find(has_its_name))
        .or_else(|| mounts.iter().find(is_a_new_claim));
    successor.is_some_and(|successor| is_empty(successor, new, sides, claims))
}

fn is_empty(mount: &Mount, workload: &Value, sides: &Sides, claims: &Claims) -> bool {
    let namespace = sides.id(workload).namespace;
    let mut present = present(claims, &namespace).unwrap_or_default().into_iter();
    if present.any(|claim| mount.volume.uses(claim.name())) {
        return false;
    }
    match &mount.volume {
        Volume::Scratch => true,
        Volume::Other => false,
        Volume::Template(_) => {
            claim::templates(workload).any(|it| it.name() == mount.name && claim::starts_empty(it))
        }
        // For a claim that nobody has made yet, the pod waits.
        Volume::Claim(name) => {
            let id = claim::id(&namespace, name);
            let is_live = sides.live(&id).is_some_and(|live| !live.is_terminating());
            !is_live
                && sides
                    .after
                    .get(&id)
                    .is_some_and(|wanted| claim::starts_empty(wanted))
        }
    }
}

/// For a workload that is new to the release: a claim of its own from an earlier install. One that the user made for it
/// does not count.
pub(super) fn left_for<'c>(
    workload: &Value,
    sides: &Sides,
    claims: &'c Claims,
) -> Option<&'c Value> {
    let id = sides.id(workload);
    if sides.before.contains_key(&id) {
        return None;
    }
    // A StatefulSet's controller gives its claims the labels of the selector.
    let is_from_its_controller = |claim: &Value| {
        let mut labels = entries(&workload["spec"]["selector"]["matchLabels"]).peekable();
        claim::templates(workload).next().is_some()
            && labels.peek().is_some()
            && labels.all(|(key, value)| claim.label(key) == value.as_str())
    };
    let is_in_use = |claim: &Value| {
        sides
            .before
            .values()
            .any(|other| claim::is_mounted_by(claim.name(), other) || other.id() == claim.id())
    };
    present(claims, &id.namespace)?.into_iter().find(|claim| {
        claim::is_mounted_by(claim.name(), workload)
            && !is_in_use(claim)
            && (sides.baseline.release.owns(claim) || is_from_its_controller(claim))
    })
}

/// What a rollback leaves. The claims that only a failed revision mounted must not keep the old version from coming back.
pub fn sides_of_rollback<'a>(baseline: &'a Baseline, wanted: &'a [Value]) -> Sides<'a> {
    let deployed = baseline
        .history
        .current()
        .map(|revision| Vec::from_iter(&revision.objects));
    Sides::between(baseline, deployed.unwrap_or_default(), wanted)
}
