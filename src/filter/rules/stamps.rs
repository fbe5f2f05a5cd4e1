//! A stamp keeps its key, and gets a value that changes only when something real does.

use serde_json::Value;

use super::Subject;
use crate::diagnostic::Result;
use crate::k8s::{Object, marks, pod};
use crate::yaml::path::Path;

/// Tags that commonly move to another image.
const FLOATING_TAGS: [&str; 9] = [
    "", ":latest", ":stable", ":main", ":master", ":dev", ":develop", ":edge", ":nightly",
];

const REASON: &str = "a stamp, now a hash of what it stands for";

pub fn apply(subject: &mut Subject) -> Result<()> {
    let Subject {
        survey,
        member,
        original,
        ..
    } = *subject;
    steady_claim_templates(subject);
    for path in subject.templates.clone() {
        let template = path.get(original);
        let stamps = survey.free_stamps(member, template);
        if !stamps.is_empty() && survey.options.explain {
            caution_about_the_unseen(subject, template);
        }
        for (section, key) in stamps {
            let value = if subject.is_frozen() {
                marks::STEADY.into()
            } else {
                subject.template_hash(&path)
            };
            subject.set_metadata(&path, section, &key, &value, REASON);
        }
        if survey.gets_run_id(member) && !survey.is_selected_by(marks::SKAFFOLD_RUN_ID, template) {
            let hash = subject.template_hash(&path);
            subject.set_metadata(
                &path,
                "labels",
                marks::SKAFFOLD_RUN_ID,
                &hash,
                "Skaffold finds pods by it",
            );
        }
        if path.outward().nth(2) == Some("jobTemplate") {
            let job_template = path.parent().parent();
            for (section, key) in survey.free_stamps(member, job_template.get(original)) {
                subject.set_metadata(
                    &job_template,
                    section,
                    &key,
                    &subject.template_hash(&path),
                    REASON,
                );
            }
        }
    }
    // Labels on the object itself stay: Skaffold and Cloud Deploy find their run's objects by them.
    for (section, key) in survey
        .stamps(original)
        .filter(|(section, _)| *section == "annotations")
    {
        if survey.keeps_stamps(member) {
            break;
        } else if subject.templates.is_empty() && !member.kind.is_config() {
            subject.set_metadata(
                &Path::default(),
                section,
                key,
                marks::STEADY,
                "a stamp that restarts nothing",
            );
        } else {
            subject.set_metadata(&Path::default(), section, key, &subject.hash(), REASON);
        }
    }
    Ok(())
}

fn steady_claim_templates(subject: &mut Subject) {
    let Subject {
        survey, original, ..
    } = *subject;
    for path in pod::claim_templates(original) {
        for (section, key) in survey.stamps(path.get(original)) {
            subject.set_metadata(
                &path,
                section,
                key,
                marks::STEADY,
                "a stamp where nothing may change",
            );
        }
    }
}

/// The restart on every deploy may have been how the pods picked up something that is not in the stream.
fn caution_about_the_unseen(subject: &mut Subject, template: &Value) {
    let Subject { survey, member, .. } = *subject;
    let way_out = "`becalm/restart: always` keeps the restart on every deploy";
    for container in pod::containers(template) {
        let image = container.text("image");
        let (name, tag) = pod::split_image(image);
        let floating = FLOATING_TAGS.contains(&tag)
            || container["imagePullPolicy"] == "Always" && !tag.contains('@');
        let built = survey
            .options
            .skaffold_images
            .as_ref()
            .is_some_and(|images| images.contains_key(name));
        if floating && !built {
            subject.caution(format!(
                "its stamp may have served to pull the floating image tag {image}; {way_out}"
            ));
        }
    }
    for read in pod::reads(template)
        .iter()
        .filter(|_| survey.options.helper.is_none())
    {
        if survey
            .catalogue
            .config(read.kind, read.name, &member.id.namespace)
            .is_empty()
        {
            let config = format!("{}/{}", read.kind.name(), read.name);
            subject.caution(format!(
                "its stamp may have stood for {config}, which is outside the stream; {way_out}"
            ));
        }
    }
}
