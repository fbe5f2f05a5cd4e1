//! Clears away what an earlier deploy has left of a hook, where Helm does not.
//!
//! Under a delete policy without `before-hook-creation`, a hook that failed or was cut off stays. Helm 3 then fails half
//! way, since it exists. Helm 4 applies the hook onto it, and takes the old Job's result for a new one.

use kube::api::PropagationPolicy;
use serde_json::Value;

use crate::diagnostic::Diagnostic;
use crate::k8s::compare::applied;
use crate::k8s::hook;
use crate::k8s::{Object, immutable, job, marks};
use crate::plan::decide::situation::Situation;
use crate::plan::model::change::Decisions;
use crate::plan::{Edit, IfStuck, Intent, Method, Wait};
use crate::release::Release;
use crate::settings::Rollout;

/// Whether Helm would trip over this hook's last run. A server-side apply does not mind an object without pods.
pub fn would_trip(hook: &Value, intent: Intent) -> bool {
    !hook::is_deleted_before_it_runs(hook)
        && (hook::has_pods(hook.kind()) || !matches!(intent.method, Method::Apply { .. }))
}

pub(in crate::plan::decide) fn clear(situation: &Situation, decisions: &mut Decisions) {
    let Situation {
        intent, release, ..
    } = *situation;
    let mut hooks = Vec::from_iter(situation.manifest.running_hooks(intent));
    hooks.retain(|hook| would_trip(hook, intent) && !situation.is_stored(hook));
    hooks.sort_by_key(|hook| release.id(hook));
    hooks.dedup_by_key(|hook| release.id(hook));
    for hook in hooks {
        let id = release.id(hook);
        let Some(live) = situation.facts.last_runs.get(&id) else {
            continue;
        };
        if !may_delete(hook, live, release) {
            let warning = format!("{id} exists, and is in the way of the hook of that name");
            decisions.warn(Diagnostic::new(warning).hint(
                "delete it, or add `before-hook-creation` to the hook's `helm.sh/hook-delete-policy`",
            ));
            continue;
        }
        if live.is_terminating() {
            decisions.waits.push(Wait::Gone(live.clone()));
            continue;
        }
        let is_awaited =
            |wait: &Wait| matches!(wait, Wait::JobEnd { job, .. } if job.uid() == live.uid());
        if job::is_unfinished(live)
            && situation.policy(hook).rollout != Some(Rollout::Immediate)
            && !decisions.waits.iter().any(is_awaited)
        {
            decisions.waits.push(Wait::JobEnd {
                job: live.clone(),
                if_stuck: IfStuck::Leave,
            });
        }
        decisions.edits.push(Edit::Delete {
            live: live.clone(),
            propagation: PropagationPolicy::Foreground,
            put_back: false,
        });
    }
}

/// Helm does not mark a hook as its release's, and an install that was undone leaves no history. So any hook of that name
/// counts that does not say otherwise. One without pods goes only if it was never meant to outlast its deploy.
fn may_delete(hook: &Value, live: &Value, release: &Release) -> bool {
    let is_anothers = live.annotation(marks::RELEASE_NAME).is_some() && !release.owns(live)
        || [applied::INSTANCE_LABEL, "release"].iter().any(|key| {
            live.label(key)
                .is_some_and(|name| name != release.name && Some(name) != hook.label(key))
        });
    live.is_hook()
        && !is_anothers
        && !live.is_kept()
        && !immutable::is_never_deleted(live)
        && (hook::has_pods(live.kind()) || hook::is_deleted_after_success(live))
}
