//! What to mend after a command that was cut off.
//!
//! A deploy that has fallen silent may only be asleep. If its Helm wakes with something left to apply, that lands on top
//! of whatever was deployed meanwhile. So another machine takes over only once the cluster shows that Helm was through.
//!
//! [`Freeing`] a release is the one step that is decided and taken before the rest of the plan, since Helm renders nothing for
//! a pending release.

use std::cmp::Reverse;

use serde_json::Value;

use crate::k8s::compare::Agreement;
use crate::k8s::hook::{self, Operation};
use crate::k8s::{Id, Object};
use crate::plan::Recovery;
use crate::release::{Baseline, HookRun, Listed, Revision, RevisionStatus};

pub(super) fn of_edits(revisions: &[Listed]) -> Vec<Recovery> {
    let edited = revisions.iter().filter(|it| it.is_edited);
    edited
        .map(|it| Recovery {
            revision: it.number,
        })
        .collect()
}

/// What this machine knows of the deploy behind a pending revision.
#[derive(Clone, Copy, PartialEq)]
pub enum Here {
    /// Its becalm or its Helm is there.
    Running,
    CutOff,
    Unknown,
}

/// Whether a deploy marks a pending revision as failed, as its Helm would have, and goes on.
#[derive(Debug, PartialEq)]
pub enum Freeing {
    AtOnce,
    /// Only once the heartbeat has stood still for long enough.
    IfSilent,
    /// Its Helm may have yet to apply this object.
    Unsafe(Id),
    /// Its deploy is alive, or nothing could show that it is not.
    Never,
}

impl Freeing {
    /// `with_heartbeat` has the revisions from the deployed one to the pending one, if that has a heartbeat.
    pub fn decide(here: Here, with_heartbeat: Option<&Baseline>) -> Self {
        match (here, with_heartbeat) {
            (Here::CutOff, _) => Self::AtOnce,
            (Here::Running, _) | (Here::Unknown, None) => Self::Never,
            (Here::Unknown, Some(baseline)) => {
                left_to_apply(baseline).map_or(Self::IfSilent, Self::Unsafe)
            }
        }
    }

    /// For `becalm plan`.
    pub fn in_words(&self, revision: u64) -> String {
        let frees =
            format!("A deploy without --expect marks revision {revision} as failed and goes on");
        match self {
            Self::AtOnce => format!("{frees}, since that was cut off on this machine."),
            Self::IfSilent => format!("{frees}, unless its heartbeat shows a sign of life."),
            Self::Unsafe(id) => format!(
                "A deploy is refused too, since the Helm of revision {revision} may have yet to apply {id}."
            ),
            Self::Never => "A deploy is refused too.".into(),
        }
    }
}

/// What the cluster shows of Helm's work on one object.
#[derive(PartialEq)]
enum Progress {
    Written,
    /// An earlier revision had it the same, so there is nothing to see.
    Unchanged,
    NotSeen,
}

/// An object that the Helm of the latest revision may have yet to write, run or delete.
fn left_to_apply(baseline: &Baseline) -> Option<Id> {
    let (pending, earlier) = baseline.history.0.split_last()?;
    let release = &baseline.release;
    let [before, after] = operation_of(pending).events();
    let hook_of = |event| {
        pending.objects.iter().find(|it| {
            hook::events(it).contains(&event) && pending.run_of(it) != Some(HookRun::Skipped)
        })
    };
    if let Some(hook) = hook_of(after) {
        return Some(release.id(hook));
    }
    let mut has_begun = false;
    for wanted in pending.objects.iter().filter(|it| !it.is_hook()) {
        match progress(wanted, earlier, baseline) {
            Progress::Written => has_begun = true,
            Progress::Unchanged => {}
            Progress::NotSeen => return Some(release.id(wanted)),
        }
    }
    // Helm does not record a hook's end. Only an object that it has written shows that it is past them.
    if !has_begun && let Some(hook) = hook_of(before) {
        return Some(release.id(hook));
    }
    let compared = match pending.status {
        RevisionStatus::PendingRollback => earlier.last(),
        _ => (earlier
            .iter()
            .find(|it| it.status == RevisionStatus::Deployed))
        .or(earlier.last()),
    };
    let is_yet_to_go = |old: &&Value| {
        let is_there = |live: &Value| !live.is_kept() && !live.is_terminating();
        !old.is_hook()
            && version_in(pending, old, baseline).is_none()
            && baseline.live_of(old).is_some_and(is_there)
    };
    let old = compared?.objects.iter().find(is_yet_to_go)?;
    Some(release.id(old))
}

fn operation_of(pending: &Revision) -> Operation {
    match pending.status {
        RevisionStatus::PendingInstall => Operation::Install,
        RevisionStatus::PendingRollback => Operation::Rollback,
        _ => Operation::Upgrade,
    }
}

fn version_in<'r>(
    revision: &'r Revision,
    object: &Value,
    baseline: &Baseline,
) -> Option<&'r Value> {
    let id = baseline.release.id(object);
    let mut objects = revision.objects.iter().filter(|it| !it.is_hook());
    objects.find(|it| it.name() == id.name && baseline.release.id(it) == id)
}

/// The live object must be more like the wanted one than like each earlier version that differs.
fn progress(wanted: &Value, earlier: &[Revision], baseline: &Baseline) -> Progress {
    let Some(live) = baseline.live_of(wanted) else {
        return Progress::NotSeen;
    };
    let likeness = |version: &Value| {
        let agreement = Agreement::of(version, live);
        (Reverse(agreement.different), agreement.same)
    };
    let mut progress = Progress::Written;
    for revision in earlier {
        match version_in(revision, wanted, baseline) {
            None => {}
            Some(old) if old == wanted => progress = Progress::Unchanged,
            Some(old) if likeness(wanted) > likeness(old) => {}
            Some(_) => return Progress::NotSeen,
        }
    }
    progress
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::release::{History, Release};

    fn config(name: &str, data: Value) -> Value {
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data})
    }

    fn hook(event: &str) -> Value {
        json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": event, "annotations": {"helm.sh/hook": event}}})
    }

    /// The first revision is deployed, the last is pending, and those between them have failed.
    fn baseline(revisions: &[&[&Value]], live: &[&Value]) -> Baseline {
        let release = Release {
            name: "shop".into(),
            namespace: "prod".into(),
        };
        let mut history = History::default();
        for (index, objects) in revisions.iter().enumerate() {
            history.0.push(Revision {
                status: match index {
                    0 => RevisionStatus::Deployed,
                    _ if index + 1 == revisions.len() => RevisionStatus::PendingUpgrade,
                    _ => RevisionStatus::Failed,
                },
                objects: objects.iter().copied().cloned().collect(),
                ..Revision::default()
            });
        }
        let live = live
            .iter()
            .map(|it| (release.id(it), (*it).clone()))
            .collect();
        Baseline::of_release(release, history, live)
    }

    fn left(revisions: &[&[&Value]], live: &[&Value]) -> Option<String> {
        left_to_apply(&baseline(revisions, live)).map(|id| id.name)
    }

    #[test]
    fn another_machine_takes_over_only_a_deploy_with_a_heartbeat_and_nothing_left() {
        let new = &config("a", json!({}));
        let (through, halfway) = (
            &baseline(&[&[], &[new]], &[new]),
            &baseline(&[&[], &[new]], &[]),
        );
        for (here, with_heartbeat, expected) in [
            (Here::CutOff, Some(halfway), Freeing::AtOnce),
            (Here::Running, Some(through), Freeing::Never),
            (Here::Unknown, None, Freeing::Never),
            (Here::Unknown, Some(through), Freeing::IfSilent),
            (
                Here::Unknown,
                Some(halfway),
                Freeing::Unsafe(new.id().or_in("prod")),
            ),
        ] {
            assert_eq!(Freeing::decide(here, with_heartbeat), expected);
        }
    }

    #[test]
    fn an_object_is_left_until_it_is_seen_written() {
        let old = &config("a", json!({"x": "1"}));
        for data in [json!({"x": "2"}), json!({}), json!({"x": "1", "y": "1"})] {
            let new = &config("a", data);
            assert_eq!(left(&[&[old], &[new]], &[old]).as_deref(), Some("a"));
            assert_eq!(left(&[&[old], &[new]], &[new]), None);
        }
        assert_eq!(left(&[&[], &[old]], &[]).as_deref(), Some("a"));
        assert_eq!(left(&[&[old], &[]], &[old]).as_deref(), Some("a"));
        assert_eq!(left(&[&[old], &[]], &[]), None);
    }

    #[test]
    fn only_a_write_shows_that_helm_is_past_its_first_hooks() {
        let [old, new] = &["1", "2"].map(|x| config("a", json!({"x": x})));
        let (pre, post) = (&hook("pre-upgrade"), &hook("post-upgrade"));
        assert_eq!(left(&[&[old], &[new, pre]], &[new]), None);
        assert_eq!(left(&[&[old], &[old]], &[old]), None);
        assert!(left(&[&[old], &[old, pre]], &[old]).is_some());
        // It was the failed revision that wrote it.
        assert!(left(&[&[old], &[new], &[new, pre]], &[new]).is_some());
        assert!(left(&[&[old], &[new, post]], &[new]).is_some());
    }
}
