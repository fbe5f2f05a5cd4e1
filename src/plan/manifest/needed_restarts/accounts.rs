//! Helm deletes and creates a hook each time that it runs. If that is a ServiceAccount, the tokens of running pods stop
//! working.

use serde_json::Value;

use super::mark;
use crate::diagnostic::Diagnostic;
use crate::k8s::hook::{self, Operation};
use crate::k8s::{Object, pod, readiness};
use crate::plan::model::reason::ChangeReason;
use crate::plan::{Inputs, Manifest};
use crate::release::{Baseline, HookRun, Revision, RevisionStatus};
use crate::settings::Restart;
use crate::yaml::path::Path;

pub fn follow(inputs: Inputs, manifest: &mut Manifest, baseline: &Baseline) {
    let settings = &inputs.options.settings;
    let (mut restarted, mut warnings) = (Vec::new(), Vec::new());
    for account in manifest.hooks() {
        // New pods could not be made at all without the account.
        if account.kind() != "ServiceAccount" || hook::is_deleted_after_success(account) {
            continue;
        }
        let (operation, workloads) = if inputs.intent.fires(account) && !manifest.skips(account) {
            (inputs.intent.operation, Vec::from_iter(&manifest.objects))
        } else {
            let workloads = left_behind(account, &manifest.objects, baseline);
            (Operation::Upgrade, workloads)
        };
        let events = hook::events(account);
        let [comes_first, comes_last] = operation.events().map(|event| events.contains(&event));
        let account = baseline.release.id(account);
        for workload in workloads {
            let (id, policy) = (
                baseline.release.base_id(workload),
                settings.policy(workload),
            );
            if id.namespace != account.namespace
                || !runs_as(workload, &account.name)
                || workload.is_hook()
                || policy.ignore
                || policy.restart == Some(Restart::Never)
                || baseline.predecessor(workload).is_none()
            {
                continue;
            }
            let is_out_of_reach = comes_last && readiness::replaces_pods(workload)
                || comes_first && readiness::updates_on_delete(workload);
            if is_out_of_reach {
                let warning =
                    format!("the pods of {id} keep a token of {account}, which a hook recreates");
                let hint = "delete them afterwards; `becalm/hook: on-change` on the account leaves it in place";
                warnings.push(Diagnostic::new(warning).hint(hint));
            } else if comes_first && mark::may_restart(workload, baseline, settings) {
                restarted.push((id, ChangeReason::NewServiceAccount(account.clone())));
            }
        }
    }
    manifest.need_restarts(restarted);
    manifest.warnings.extend(warnings);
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

fn runs_as(workload: &Value, account: &str) -> bool {
    let names_it = |template: &Path| match pod::account(template.get(workload)) {
        "" => account == "default",
        stated => stated == account,
    };
    pod::templates(workload).iter().any(names_it)
}
