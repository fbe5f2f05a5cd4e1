//! Restarts that are needed although nothing in the manifest changes for the pods: to pull a floating tag, or to get a
//! token of a ServiceAccount that a hook has made anew.
//!
//! Such a workload gets the revision's number in `becalm/restarted` on its pod template. No fingerprint counts that
//! annotation, so the next deploy without such a need keeps the template as it is.

use std::collections::HashMap;

use serde_json::Value;

use super::floating::Floating;
use crate::diagnostic::Diagnostic;
use crate::k8s::hook::{self, Event};
use crate::k8s::{Id, Object, marks, pod, readiness};
use crate::plan::Manifest;
use crate::plan::decide::restarts;
use crate::plan::model::reason::ChangeReason;
use crate::release::RevisionStatus;
use crate::release::{Baseline, HookRun, Revision};
use crate::replay::Rendered;
use crate::settings::{Restart, Settings};
use crate::yaml::path::Path;

/// Workloads go by their names before versioning.
#[derive(Default)]
pub struct NeededRestarts {
    reasons: HashMap<Id, Vec<ChangeReason>>,
    /// The value of `becalm/images`.
    images: HashMap<Id, String>,
    warnings: Vec<Diagnostic>,
}

impl NeededRestarts {
    pub fn decide(
        rendered: &Rendered,
        floating: &Floating,
        baseline: &Baseline,
        runs_hooks: bool,
        settings: &Settings,
    ) -> Self {
        let mut needed = Self::default();
        for workload in &floating.workloads {
            let (reasons, images) = floating.judge(workload);
            needed
                .images
                .extend(images.map(|images| (workload.id.clone(), images)));
            if !reasons.is_empty() {
                needed.reasons.insert(workload.id.clone(), reasons);
            }
        }
        for account in rendered.objects.iter().chain(&rendered.hidden_hooks) {
            // New pods could not be made at all without the account.
            if account.kind() != "ServiceAccount"
                || !account.is_hook()
                || hook::is_deleted_after_success(account)
            {
                continue;
            }
            if runs_hooks && !rendered.skipped_hooks.contains(&hook::key(account)) {
                needed.follow_account(account, &rendered.objects, baseline, settings);
            } else {
                let left_behind = left_behind(account, &rendered.objects, baseline);
                needed.follow_account(account, left_behind, baseline, settings);
            }
        }
        // A new workload has no pods to restart.
        needed
            .reasons
            .retain(|id, _| baseline.predecessor_named(id).is_some());
        needed
    }

    fn follow_account<'o>(
        &mut self,
        account: &Value,
        objects: impl IntoIterator<Item = &'o Value>,
        baseline: &Baseline,
        settings: &Settings,
    ) {
        let (events, account) = (hook::events(account), baseline.release.id(account));
        for object in objects {
            let id = baseline.release.base_id(object);
            if id.namespace != account.namespace || !runs_as(object, &account.name) {
                continue;
            }
            let policy = settings.policy(object);
            if object.is_hook() || policy.ignore || policy.restart == Some(Restart::Never) {
                continue;
            }
            let is_out_of_reach = events.contains(&Event::PostUpgrade)
                && restarts::replaces_pods(object)
                || events.contains(&Event::PreUpgrade) && readiness::updates_on_delete(object);
            if is_out_of_reach && baseline.predecessor_named(&id).is_some() {
                let warning =
                    format!("the pods of {id} keep a token of {account}, which a hook recreates");
                let hint = "delete them afterwards; `becalm/hook: on-change` on the account leaves it in place";
                self.warnings.push(Diagnostic::new(warning).hint(hint));
            } else if events.contains(&Event::PreUpgrade) && restarts::replaces_pods(object) {
                let reason = ChangeReason::NewServiceAccount(account.clone());
                self.reasons.entry(id).or_default().push(reason);
            }
        }
    }

    /// Edits the objects of the filtered manifest, and not yet its text.
    pub fn mark(self, manifest: &mut Manifest, baseline: &Baseline) {
        let revision = baseline.history.next_number().to_string();
        for object in manifest
            .objects
            .iter_mut()
            .filter(|object| !object.is_hook())
        {
            let id = baseline.release.base_id(object);
            if let Some(images) = self.images.get(&id) {
                object.annotate(marks::IMAGES, images);
            }
            if self.reasons.contains_key(&id) {
                for template in pod::templates(object) {
                    mark_in(&template).set(object, revision.as_str().into());
                }
            }
        }
        manifest.needed_restarts = self.reasons;
        manifest.warnings.extend(self.warnings);
    }
}

/// The objects that a failed deploy did not get to, after it had made this account anew.
fn left_behind<'o>(account: &Value, objects: &'o [Value], baseline: &Baseline) -> Vec<&'o Value> {
    let made_it = |revision: &&Revision| {
        revision.status == RevisionStatus::Failed
            && revision.run_of(account) == Some(HookRun::Succeeded)
    };
    let Some(failed) = baseline.history.0.iter().rfind(made_it) else {
        return Vec::new();
    };
    let is_older = |object: &&Value| {
        let origin = baseline.origin(&baseline.release.base_id(object));
        origin.is_some_and(|revision| revision.number < failed.number)
    };
    objects.iter().filter(is_older).collect()
}

fn mark_in(template: &Path) -> Path {
    template
        .key("metadata")
        .key("annotations")
        .key(marks::RESTARTED)
}

fn runs_as(workload: &Value, account: &str) -> bool {
    pod::templates(workload).iter().any(|template| {
        let spec = &template.get(workload)["spec"];
        let stated = [spec.text("serviceAccountName"), spec.text("serviceAccount")];
        stated
            .into_iter()
            .find(|name| !name.is_empty())
            .unwrap_or("default")
            == account
    })
}
