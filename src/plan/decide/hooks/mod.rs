//! Which hooks run, and which of them differ from those that Helm has stored.
//!
//! Helm makes a hook anew each time, so it is compared with its stored self and not with the cluster.

pub mod hook_runs;
pub mod left_hooks;

use serde_json::Value;

use super::situation::Situation;
use crate::k8s::Object;
use crate::k8s::hook;
use crate::plan::model::diff::{Content, FieldChange};
use crate::plan::{Hook, HookChange};
use crate::release::unversioned;
use crate::replay::Reason;
use crate::yaml::path::leaves;

pub(super) fn decide(situation: &Situation) -> Vec<Hook> {
    let Situation {
        manifest,
        release,
        intent,
        baseline,
        ..
    } = situation;
    let stored: Vec<&Value> = intent.stored_with_hooks(baseline).iter().collect();
    let mut left: Vec<&Value> = stored.iter().copied().filter(|it| it.is_hook()).collect();
    let mut hooks = Vec::new();
    for wanted in manifest.objects.iter().filter(|it| it.is_hook()) {
        let mut events = hook::events_during(wanted, intent.operation);
        if !intent.runs_hooks {
            events.clear();
        }
        let at_deployed_time = manifest.hooks_at_deployed_time.get(&wanted.id());
        let steady = at_deployed_time.unwrap_or(wanted);
        let old = take(&mut left, steady, situation);
        let is_renamed =
            old.is_none() && take_renamed(&mut left, wanted, steady, &stored, situation);
        if events.is_empty() && !hook::runs_after_install(wanted) {
            continue;
        }
        let (change, fields) = match (old, at_deployed_time) {
            (None, _) if is_renamed => (HookChange::Unchanged, Vec::new()),
            (None, _) => (HookChange::New, content(wanted, situation)),
            (Some(old), Some(steady)) if is_same(old, steady, &stored, situation) => {
                (HookChange::Unchanged, Vec::new())
            }
            (Some(old), _) => match differences(old, wanted, situation) {
                fields if fields.is_empty() => (HookChange::Unchanged, fields),
                fields => (HookChange::Changed, fields),
            },
        };
        if change != HookChange::Unchanged || !events.is_empty() {
            if manifest.skips(wanted) {
                events.clear();
            }
            hooks.push(Hook {
                id: release.id(wanted),
                events,
                change,
                fields,
                content: (change == HookChange::New)
                    .then(|| Content::of(wanted, situation.settings)),
                is_test: hook::is_only_a_test(wanted),
                last_run: (situation.facts.last_runs.get(&release.id(wanted)))
                    .map(|it| it.uid().into()),
            });
        }
    }
    for old in left.into_iter().filter(|old| hook::runs_after_install(old)) {
        hooks.push(Hook {
            id: release.id(old),
            events: Vec::new(),
            change: HookChange::Removed,
            fields: Vec::new(),
            content: Some(Content::of(old, situation.settings)),
            is_test: hook::is_only_a_test(old),
            last_run: None,
        });
    }
    hooks
}

/// Two hooks may have one name, each for its own events.
fn take<'s>(left: &mut Vec<&'s Value>, hook: &Value, situation: &Situation) -> Option<&'s Value> {
    let id = situation.release.id(hook);
    let is_namesake = |old: &&Value| situation.release.id(old) == id;
    let is_twin = |old: &&Value| is_namesake(old) && hook::events(old) == hook::events(hook);
    let position = left.iter().position(is_twin);
    Some(left.remove(position.or_else(|| left.iter().position(is_namesake))?))
}

/// Whether the hook has a random name, and one of the stored hooks differs from it in nothing else.
fn take_renamed(
    left: &mut Vec<&Value>,
    wanted: &Value,
    steady: &Value,
    stored: &[&Value],
    situation: &Situation,
) -> bool {
    let has_random_name = situation.manifest.generated.iter().any(|value| {
        value.reason == Reason::NamesWhatIsReplaced
            && (&value.object.kind[..], &value.object.name[..]) == (wanted.kind(), wanted.name())
    });
    if !has_random_name {
        return false;
    }
    let is_twin = |old: &&Value| {
        let mut renamed = steady.clone();
        for (path, value) in leaves(steady) {
            if let Some(text) = value.as_str().filter(|it| it.contains(steady.name())) {
                path.set(&mut renamed, text.replace(steady.name(), old.name()).into());
            }
        }
        old.kind() == steady.kind()
            && (is_same(old, &renamed, stored, situation)
                || differences(old, &renamed, situation).is_empty())
    };
    let position = left.iter().position(is_twin);
    position.map(|position| left.remove(position)).is_some()
}

/// `rendered` has not been through the filter, so it spells versioned names as the chart does.
fn is_same(old: &Value, rendered: &Value, stored: &[&Value], situation: &Situation) -> bool {
    let mut objects = stored.to_vec();
    objects.retain(|object| object.name() != object.base_name());
    objects.push(old);
    let old = unversioned(&objects).pop().unwrap_or_default();
    differences(&old, rendered, situation).is_empty()
}

fn differences(old: &Value, new: &Value, situation: &Situation) -> Vec<FieldChange> {
    let mut fields = situation.compare(old, new);
    fields.retain(|field| {
        let mut keys = field.path.outward();
        let (key, holder) = (keys.next().unwrap_or_default(), keys.next());
        !(matches!(holder, Some("labels" | "annotations"))
            && situation.settings.stamps.contains(key))
    });
    fields
}

/// What a hook holds besides its identity, field by field.
fn content(hook: &Value, situation: &Situation) -> Vec<FieldChange> {
    let mut blank = skeleton(hook);
    for key in ["apiVersion", "kind", "metadata"] {
        blank[key] = hook[key].clone();
    }
    differences(&blank, hook, situation)
}

/// The mappings of a value, without anything else in them.
fn skeleton(value: &Value) -> Value {
    let Value::Object(map) = value else {
        return Value::Null;
    };
    let inner = map
        .iter()
        .map(|(key, child)| (key.clone(), skeleton(child)));
    inner.collect()
}
