//! Tells a renamed key or object from one that goes while another comes.

use crate::k8s::pod;
use crate::replay::deploy::Deploy;
use crate::replay::record::{Address, Entry};
use crate::replay::render::{Lists, Render, field};

/// Whether one of the new places is one of the old ones under another name.
pub fn link(deploy: &Deploy, render: &Render, old: &Entry, new: &Entry) -> bool {
    let is_new_name =
        |old: &str, new: &str| resemble(old, new) || readers_follow(deploy, render, old, new);
    let is_renamed = |old: &Address, new: &Address| match (old.content_key(), new.content_key()) {
        (Some(old_key), Some(new_key)) if old.object == new.object => is_new_name(old_key, new_key),
        _ => old.field == new.field && is_new_name(old.name(), new.name()),
    };
    old.addresses()
        .any(|old| new.addresses().any(|new| is_renamed(old, new)))
}

/// As `password` and `adminPassword` do, and `redis-password` and `db-password` do not.
fn resemble(one: &str, other: &str) -> bool {
    let [one, other] = [one, other].map(|name| name.to_lowercase().replace(['-', '_', '.'], ""));
    let extends = |long: &str, short: &str| {
        let rest = long.strip_prefix(short).or(long.strip_suffix(short));
        // `user1` is not `user12`.
        rest.is_some_and(|rest| !rest.starts_with(|it: char| it.is_ascii_digit()))
    };
    extends(&one, &other) || extends(&other, &one)
}

/// Whether a workload has the new name just where it had the old one, and for the same variable.
fn readers_follow(deploy: &Deploy, render: &Render, old_name: &str, new_name: &str) -> bool {
    for workload in render
        .objects
        .iter()
        .filter(|object| pod::runs_pods(object))
    {
        let Some(old) = deploy.partner(workload) else {
            continue;
        };
        let changes = field::differences(workload, old, Lists::ByPosition);
        if changes
            .iter()
            .any(|path| path.get(old) == old_name && path.get(workload) == new_name)
        {
            return true;
        }
    }
    false
}
