//! The CRDs in a chart's `crds/`, which Helm installs and never upgrades, and API versions that are gone.

use serde_json::Value;

use super::situation::Situation;
use crate::diagnostic::Diagnostic;
use crate::k8s::hook::Operation;
use crate::k8s::{Object, definition, marks};
use crate::plan::model::answers::Definition;
use crate::plan::model::change::{Action, Change, Decisions};
use crate::plan::model::intent::{Intent, Method};
use crate::plan::model::reason::ChangeReason;
use crate::settings::Requests;

const WAY_OUT: &str = "the same command with `--upgrade-crds` applies them first";

/// Whether the definition reaches the cluster before the other objects do.
pub fn is_applied(definition: &Definition, intent: &Intent, requests: &Requests) -> bool {
    requests.upgrade_crds || is_applied_by_helm(definition, intent)
}

/// At an install Helm creates a missing one, and under server-side apply also updates the others.
fn is_applied_by_helm(definition: &Definition, intent: &Intent) -> bool {
    let applies = matches!(intent.method, Method::Apply { .. });
    intent.operation == Operation::Install && (definition.live.is_none() || applies)
}

/// Gives the definitions that becalm applies.
pub(super) fn decide(situation: &Situation, decisions: &mut Decisions) -> Vec<Value> {
    let (mut to_apply, mut outdated) = (Vec::new(), Vec::new());
    for definition in &situation.facts.definitions {
        if !is_applied(definition, &situation.intent, situation.requests) {
            outdated.push(definition);
            continue;
        }
        let mut change = change(definition, situation);
        if let Some(refusal) = refusal(definition, situation) {
            change.action = Action::Refused;
            decisions.refuse(refusal);
        } else if !is_applied_by_helm(definition, &situation.intent) {
            to_apply.push(definition.wanted.clone());
        }
        decisions.changes.push(change);
    }
    if !outdated.is_empty() {
        report_outdated(&outdated, situation, decisions);
    }
    decisions
        .refusals
        .extend(refuse_unserved(situation, &to_apply));
    to_apply
}

fn change(definition: &Definition, situation: &Situation) -> Change {
    let id = situation.release.id(&definition.wanted);
    let mut change = Change::new(id, Action::Create).because(ChangeReason::FromCrdsFolder);
    if let Some(live) = &definition.live {
        change.action = Action::Update;
        change.fields = situation.compare(live, &definition.wanted);
        // The server fills in the rest, and keeps it.
        let is_in_versions =
            |path: &crate::yaml::path::Path| path.outward().any(|key| key == "versions");
        change
            .fields
            .retain(|field| !field.after.is_null() || is_in_versions(&field.path));
    }
    change
}

fn refusal(definition: &Definition, situation: &Situation) -> Option<Diagnostic> {
    let id = definition.wanted.id();
    if let Some(live) = &definition.live {
        if let [version, ..] = definition::dropped_versions(&definition.wanted, live)[..] {
            let refusal = Diagnostic::new(format!(
                "{id} cannot drop the version {version}: objects may be stored in it"
            ));
            return Some(refusal.hint(
                "write each object again in the storage version, then take this one out of the CRD's status.storedVersions",
            ));
        }
        // Helm reads each stored object, in the version that it was stored with.
        let loses_its_version = |object: &&&Value| {
            definition::defines(live, object)
                && definition::schema_for(live, object).is_some()
                && definition::schema_for(&definition.wanted, object).is_none()
        };
        if let Some(object) = situation
            .stored
            .values()
            .filter(loses_its_version)
            .min_by_key(|it| it.id())
        {
            let refusal = Diagnostic::new(format!(
                "{id} cannot stop serving {}: Helm could no longer read {}",
                object.text("apiVersion"),
                object.id()
            ));
            return Some(refusal.hint(
                "upgrade once without `--upgrade-crds`, so that the release has the new version",
            ));
        }
        if let Some(owner) = live.annotation(marks::RELEASE_NAME)
            && !situation.release.owns(live)
            && !is_applied_by_helm(definition, &situation.intent)
        {
            let refusal = Diagnostic::new(format!("{id} belongs to the release {owner}"));
            return Some(refusal.hint("upgrade that release instead"));
        }
    }
    // A plan with read-only credentials gets this answer too, so only a request for the step makes it a refusal.
    let objection = definition
        .objection
        .as_ref()
        .filter(|_| situation.requests.upgrade_crds)?;
    Some(Diagnostic::new(format!(
        "{id} cannot be applied: {}",
        objection.summary()
    )))
}

fn report_outdated(outdated: &[&Definition], situation: &Situation, decisions: &mut Decisions) {
    let (mut differences, mut needs) = (Vec::new(), Vec::new());
    for definition in outdated {
        let state = if definition.live.is_some() {
            "differs"
        } else {
            "is missing"
        };
        differences.push(format!("{} {state}", definition.wanted.name()));
        for object in sent_objects(situation) {
            needs.extend(
                need(object, definition).map(|what| format!("{} needs {what}", object.id())),
            );
        }
    }
    if needs.is_empty() || situation.facts.hook_for_definitions.is_some() {
        let warning = Diagnostic::new(
            "the chart's crds/ differ from the cluster's, and Helm does not upgrade them",
        );
        decisions.warn(warning.detail(differences.join("\n")).hint(WAY_OUT));
        return;
    }
    let refusal = Diagnostic::new(
        "the cluster's CRDs lack what the chart's crds/ have, and Helm does not upgrade them",
    );
    decisions.refuse(refusal.detail(needs.join("\n")).hint(WAY_OUT));
}

/// The objects of the manifest, and the hooks that run.
fn sent_objects<'s>(situation: &Situation<'s>) -> impl Iterator<Item = &'s Value> {
    let intent = situation.intent;
    situation
        .manifest
        .objects
        .iter()
        .filter(move |object| !object.is_hook() || intent.fires(object))
}

/// What an object takes from the chart's definition that the cluster's does not have.
fn need(object: &Value, Definition { wanted, live, .. }: &Definition) -> Option<String> {
    if !definition::defines(wanted, object) {
        return None;
    }
    let new = definition::schema_for(wanted, object)?;
    let Some(old) = live
        .as_ref()
        .and_then(|live| definition::schema_for(live, object))
    else {
        return Some(format!(
            "{} in {}",
            wanted.name(),
            object.text("apiVersion")
        ));
    };
    let unknown_to_both = definition::unknown_fields(object, new);
    let mut unknown = definition::unknown_fields(object, old).into_iter();
    let field = unknown.find(|field| !unknown_to_both.contains(field))?;
    Some(format!("the field {field}"))
}

/// Helm reads every object of the stored manifest before it upgrades, even one that is about to go.
fn refuse_unserved(situation: &Situation, to_apply: &[Value]) -> Option<Diagnostic> {
    let comes_back = |object: &Value| {
        let serves = |it: &Value| {
            definition::defines(it, object) && definition::schema_for(it, object).is_some()
        };
        to_apply.iter().any(serves)
    };
    let mut lines = Vec::new();
    for object in situation.facts.unserved.iter().filter(|it| !comes_back(it)) {
        lines.push(format!("{} in {}", object.id(), object.text("apiVersion")));
    }
    if lines.is_empty() {
        return None;
    }
    let (name, namespace) = (&situation.release.name, &situation.release.namespace);
    let refusal = Diagnostic::new(format!(
        "Helm cannot read release {name}: it is stored with API versions that the cluster no longer serves"
    ));
    Some(refusal.detail(lines.join("\n")).nothing_changed().hint(format!(
        "the plugin `helm mapkubeapis {name} --namespace {namespace}` rewrites the stored manifest; \
         for a custom kind, installing its CRD again also does"
    )))
}
