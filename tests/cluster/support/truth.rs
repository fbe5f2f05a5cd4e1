//! The property that every deploy of these tests is held to: afterwards each changed object is as the plan said, and a
//! second plan is empty.

use serde_json::Value;

use super::objects::Objects;
use super::plan::{Change, Field, Plan};
use super::release::Release;

/// Why a second plan may rightly have a change: a Job has ended or failed since.
const LATER_EVENTS: [&str; 2] = ["pruned: ", "it failed last time"];

/// The reasons with which a plan says that a delete waits for pods, or is a controller's to make.
const DELAYS: [&str; 5] = [
    "it stays until",
    "it stays while",
    "it serves until",
    "pruned afterwards",
    "RetentionPolicy",
];

#[track_caller]
pub(super) fn assert_came_true(release: &Release, plan: &Plan, after: &Objects) {
    for change in &plan.changes {
        let id = &change.object;
        let live = find(release, change, after);
        if change.action == "delete" {
            let is_gone = live.is_none_or(|live| live["metadata"]["deletionTimestamp"].is_string());
            let may_wait = change
                .reasons
                .iter()
                .any(|reason| DELAYS.iter().any(|delay| reason.contains(delay)));
            assert!(is_gone || may_wait, "{id} was not deleted");
            continue;
        }
        let Some(live) = live else {
            // Its TTL may have removed it already.
            assert!(id.starts_with("Job/"), "{id} does not exist");
            continue;
        };
        for field in &change.fields {
            // No dry run can show a replacement, so the server has yet to fill in and respell.
            let is_servers = field.after.is_null() || field.path.contains(".resources.");
            if change.action != "update" && is_servers {
                continue;
            }
            assert!(
                holds(&live, field),
                "{id} is not as planned at {field:?}: {live}"
            );
        }
    }
}

#[track_caller]
pub(super) fn assert_empty(second: &Plan) {
    let is_later_event = |change: &Change| {
        let mut reasons = change.reasons.iter();
        reasons.any(|reason| LATER_EVENTS.iter().any(|event| reason.starts_with(event)))
    };
    let is_empty = second.changes.iter().all(is_later_event) && second.changed_hooks.is_empty();
    assert!(is_empty, "a second plan is not empty: {second:#?}");
}

fn find(release: &Release, change: &Change, after: &Objects) -> Option<Value> {
    let namespace = change.namespace.as_deref().unwrap_or(&release.namespace);
    if let Some(object) = after
        .get(&change.object)
        .filter(|_| namespace == release.namespace)
    {
        return Some(object.0.clone());
    }
    release.plane.api.find(namespace, &change.object)
}

fn holds(live: &Value, field: &Field) -> bool {
    let pointer = pointer(&field.path);
    let now = live.pointer(&pointer).unwrap_or(&Value::Null);
    let (list, last) = pointer.rsplit_once('/').unwrap();
    if field.after.is_null() && last.parse::<usize>().is_ok() {
        // A removed item goes by its old position.
        let items = live.pointer(list).and_then(Value::as_array);
        return !items.is_some_and(|items| items.contains(&field.before));
    }
    // For a list that only changes its order, a plan gives the names.
    let names = now
        .as_array()
        .map(|items| items.iter().map(|it| it["name"].clone()).collect());
    fits(&field.after, now) || names.as_ref() == Some(&field.after)
}

/// Where no dry run gave the planned value, it lacks the server's defaults.
fn fits(planned: &Value, live: &Value) -> bool {
    match (planned, live) {
        (Value::Object(map), _) => map.iter().all(|(key, child)| fits(child, &live[key])),
        (Value::Array(ours), Value::Array(theirs)) => {
            ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(a, b)| fits(a, b))
        }
        (Value::String(text), _) if text.contains("(hidden)") => !live.is_null(),
        _ => planned == live,
    }
}

/// `a.b[0]["c.d"]` as a JSON pointer.
fn pointer(path: &str) -> String {
    let mut pointer = String::new();
    for (position, part) in path.split('"').enumerate() {
        let is_quoted = position % 2 == 1;
        let keys = part.split(|c| !is_quoted && ".[]".contains(c));
        for key in keys.filter(|key| !key.is_empty()) {
            pointer += &format!("/{}", key.replace('/', "~1"));
        }
    }
    pointer
}
