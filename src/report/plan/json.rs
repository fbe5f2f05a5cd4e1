//! A plan for a program. Nothing is folded, and no field of it may be renamed or removed.

use serde_json::{Value, json};

use super::steps;
use super::values::{self, Entry};
use crate::k8s::hook::Operation;
use crate::plan::{Change, Content, Decided, Detail, FieldChange, Hook};
use crate::release::ChartVersion;

pub fn json(plan: &Decided) -> Value {
    let content = |content: &Option<Content>| content.as_ref().map(|it| it.shown(&plan.redactor));
    let change = |change: &Change| {
        json!({
            "object": change.id.to_string(),
            "namespace": change.id.namespace,
            "action": change.action.word(),
            "restarts": change.restarts,
            "runs": change.runs,
            "reasons": change.reasons_in_words(),
            "fields": change.fields.iter().map(field).collect::<Value>(),
            "content": content(&change.content),
        })
    };
    let hook = |hook: &Hook| {
        json!({
            "object": hook.id.to_string(),
            "events": hook.event_list(),
            "change": hook.change,
            "fields": hook.fields.iter().map(field).collect::<Value>(),
            "content": content(&hook.content),
        })
    };
    json!({
        "release": plan.release.name,
        "namespace": plan.release.namespace,
        "operation": operation(plan.operation),
        "revision": plan.revision,
        "chart": {"before": chart(&plan.deployed_chart), "after": chart(&plan.manifest.chart)},
        "changes": plan.changes.iter().map(change).collect::<Value>(),
        "digest": plan.digest(),
        "unchecked": plan.changes.iter().filter(|change| change.is_unchecked()).count(),
        "hooks": plan.running_hooks().map(hook).collect::<Value>(),
        "changed_hooks": plan.changed_hooks().map(hook).collect::<Value>(),
        "steps": steps::describe(plan).iter().map(|step| step.json()).collect::<Value>(),
        "held": values::held(plan).iter().map(Entry::json).collect::<Value>(),
        "newly_held": values::newly_kept(plan).iter().map(Entry::json).collect::<Value>(),
        "generated": values::new(plan).iter().map(Entry::json).collect::<Value>(),
        "warnings": plan.warnings.iter().map(ToString::to_string).collect::<Value>(),
        "refusals": plan.refusals.iter().map(ToString::to_string).collect::<Value>(),
    })
}

fn operation(operation: Operation) -> &'static str {
    match operation {
        Operation::Install => "install",
        Operation::Upgrade => "upgrade",
        Operation::Rollback => "rollback",
        Operation::Uninstall => "uninstall",
    }
}

fn chart(version: &ChartVersion) -> Option<Value> {
    (!version.chart.is_empty())
        .then(|| json!({"version": version.chart, "app_version": version.app}))
}

fn field(field: &FieldChange) -> Value {
    let mut json = json!({
        "path": field.path.to_string(),
        "name": field.place.to_string(),
        "before": field.before,
        "after": field.after,
    });
    if let Some(noise) = field.noise {
        json["noise"] = json!(noise);
    }
    if let Some(drift) = &field.drift {
        json["drift"] = json!({"manager": drift.manager});
    }
    if let Detail::SecretFile(lines) = &field.detail {
        let lines = lines.iter();
        json["lines"] = lines
            .map(|line| json!({"change": line.change, "number": line.number, "text": line.text}))
            .collect();
    }
    json
}
