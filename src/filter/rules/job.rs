//! Under one name, a versioned Job's selector and pod template never change, so Kubernetes accepts every update to it.

use super::draft::Draft;
use crate::diagnostic::{Diagnostic, Result};
use crate::filter::index::stamps;
use crate::k8s::{Kind, job, marks};
use crate::settings::Run;
use crate::yaml::path::Path;

pub fn apply(draft: &mut Draft) -> Result<()> {
    if draft.info.kind != Kind::Job {
        return Ok(());
    }
    warn_about_reruns(draft);
    let Some(version) = draft.renamed_version() else {
        return Ok(());
    };
    if job::peer_domain(&draft.original["spec"]).is_some() {
        draft.caution(
            "its pods' host names change with its name; only those spelled NAME-INDEX.SUBDOMAIN follow, \
             and `becalm/versioned: \"false\"` keeps them all",
        );
    }

    // Left to itself, the API server makes up a selector from the Job's UID, which no manifest can repeat.
    let reason = "a replacement under --force must carry the selector of the live Job";
    let name = version.name.as_str();
    let template = Path::keys(["spec", "template"]);
    let selector = Path::keys(["spec", "selector", "matchLabels", job::NAME_LABEL]);
    draft.set(&Path::keys(["spec", "manualSelector"]), true, reason);
    draft.set(&selector, name, reason);
    for label in job::NAME_LABELS {
        draft.set_label(&template, label, name, reason);
    }

    let reason = "a new chart version alone is no reason to run";
    for label in stamps::rewritable_chart_labels(draft.index, template.get(draft.original)) {
        draft.set_label(&template, label, marks::STEADY, reason);
    }
    Ok(())
}

/// Warns if the Job will run less often than the user asked, or more often than they may expect.
fn warn_about_reruns(draft: &mut Draft) {
    let options = draft.options;
    let job = draft.original;
    match draft.info.policy.run {
        Run::Always => {
            let has_stamp = !stamps::all(options, job).is_empty()
                || !stamps::all(options, &job["spec"]["template"]).is_empty();
            if options.run_id.is_none() && !has_stamp {
                let warning = Diagnostic::new(format!(
                    "{} is to run on every deploy, but nothing tells one deploy from the next",
                    draft.info.id
                ));
                let hint = "set BECALM_RUN_ID, or give the Job a stamp such as `rollme`";
                draft.warn(warning.hint(hint));
            }
        }
        Run::OnChange => {
            if job::expires(job) && options.helper.is_none() {
                draft.caution(
                    "once its TTL (ttlSecondsAfterFinished) has removed it, the next upgrade runs it again",
                );
            }
        }
    }
}
