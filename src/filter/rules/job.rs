//! A versioned Job's template holds nothing that can move under the same name.

use super::Subject;
use crate::diagnostic::{Diagnostic, Result};
use crate::k8s::{Kind, job, marks};
use crate::settings::Run;
use crate::yaml::path::Path;

pub fn apply(subject: &mut Subject) -> Result<()> {
    if subject.member.kind != Kind::Job {
        return Ok(());
    }
    let Subject {
        survey, original, ..
    } = *subject;
    let place = Path::keys(["spec", "template"]);
    let template = place.get(original);
    if subject.member.policy.run == Run::Always {
        if survey.options.run_id.is_none()
            && survey
                .stamps(original)
                .chain(survey.stamps(template))
                .next()
                .is_none()
        {
            let warning = format!(
                "{} is to run on every deploy, but nothing tells one deploy from the next",
                subject.member.id
            );
            subject.warn(
                Diagnostic::new(warning)
                    .hint("set BECALM_RUN_ID, or give the Job a stamp such as `rollme`"),
            );
        }
    } else if !original["spec"]["ttlSecondsAfterFinished"].is_null()
        && survey.options.helper.is_none()
    {
        subject.caution(
            "once its TTL (ttlSecondsAfterFinished) has removed it, the next upgrade runs it again"
                .into(),
        );
    }
    let Some(version) = subject.version() else {
        return Ok(());
    };
    if job::peer_domain(&original["spec"]).is_some() {
        let names = "its pods' host names change with its name; only those spelled NAME-INDEX.SUBDOMAIN follow";
        subject.caution(format!(
            "{names}, and `becalm/versioned: \"false\"` keeps them all"
        ));
    }
    let reason = "a replacement under --force must carry the selector of the live Job";
    subject.set(&Path::keys(["spec", "manualSelector"]), true, reason);
    subject.set(
        &Path::keys(["spec", "selector", "matchLabels", job::NAME_LABEL]),
        version.name.as_str(),
        reason,
    );
    for label in job::NAME_LABELS {
        subject.set_metadata(&place, "labels", label, &version.name, reason);
    }
    for label in survey.free_chart_labels(template) {
        subject.set_metadata(
            &place,
            "labels",
            label,
            marks::STEADY,
            "a new chart version alone is no reason to run",
        );
    }
    Ok(())
}
