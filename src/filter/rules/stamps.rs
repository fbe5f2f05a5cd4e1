//! A stamp keeps its key, and gets a value that changes only when something real does.

use serde_json::Value;

use super::draft::Draft;
use crate::diagnostic::Result;
use crate::filter::index::stamps::{self, Section};
use crate::k8s::{Object, marks, pod};
use crate::yaml::path::Path;

/// Tags that commonly move to another image.
const FLOATING_TAGS: [&str; 9] = [
    "", ":latest", ":stable", ":main", ":master", ":dev", ":develop", ":edge", ":nightly",
];

const REASON: &str = "a stamp, now a hash of what it stands for";
const WAY_OUT: &str = "`becalm/restart: always` keeps the restart on every deploy";

pub fn apply(draft: &mut Draft) -> Result<()> {
    rewrite_in_claim_templates(draft);
    for template in draft.templates.clone() {
        rewrite_in_pod_template(draft, &template);
        rewrite_in_job_template(draft, &template);
    }
    rewrite_on_object(draft);
    Ok(())
}

/// Kubernetes refuses any change to a volume claim template, so a stamp there becomes a constant.
fn rewrite_in_claim_templates(draft: &mut Draft) {
    let reason = "a stamp where nothing may change";
    for path in pod::claim_templates(draft.original) {
        for stamp in stamps::all(draft.options, path.get(draft.original)) {
            draft.set_metadata(&path, stamp.section, &stamp.key, marks::STEADY, reason);
        }
    }
}

fn rewrite_in_pod_template(draft: &mut Draft, path: &Path) {
    let template = path.get(draft.original);
    let found = stamps::rewritable(draft.index, draft.info, template);
    if !found.is_empty() && draft.options.explain {
        caution_about_floating_tags(draft, template);
        caution_about_outside_config(draft, template);
    }
    for stamp in found {
        let value = if draft.has_immutable_template() {
            marks::STEADY.into()
        } else {
            draft.template_hash(path)
        };
        draft.set_metadata(path, stamp.section, &stamp.key, &value, REASON);
    }

    if stamps::gets_skaffold_run_id(draft.options, draft.info)
        && !stamps::is_selected(draft.index, marks::SKAFFOLD_RUN_ID, template)
    {
        let hash = draft.template_hash(path);
        draft.set_label(
            path,
            marks::SKAFFOLD_RUN_ID,
            &hash,
            "Skaffold finds pods by it",
        );
    }
}

/// If the pod template is at `jobTemplate.spec.template`, that job template has metadata of its own.
fn rewrite_in_job_template(draft: &mut Draft, pod_template: &Path) {
    if pod_template.outward().nth(2) != Some("jobTemplate") {
        return;
    }
    let path = pod_template.parent().parent();
    for stamp in stamps::rewritable(draft.index, draft.info, path.get(draft.original)) {
        let hash = draft.template_hash(pod_template);
        draft.set_metadata(&path, stamp.section, &stamp.key, &hash, REASON);
    }
}

fn rewrite_on_object(draft: &mut Draft) {
    if stamps::stay_as_rendered(draft.options, draft.info) {
        return;
    }
    let root = Path::default();
    for stamp in stamps::all(draft.options, draft.original) {
        // Skaffold and Cloud Deploy find the objects of their run by such labels.
        if stamp.section == Section::Labels {
            continue;
        }
        if draft.templates.is_empty() && !draft.info.kind.is_config() {
            let reason = "a stamp that restarts nothing";
            draft.set_annotation(&root, &stamp.key, marks::STEADY, reason);
        } else {
            let hash = draft.hash();
            draft.set_annotation(&root, &stamp.key, &hash, REASON);
        }
    }
}

/// The restart on every deploy may have been how the pods got a new image under an old tag.
fn caution_about_floating_tags(draft: &mut Draft, template: &Value) {
    for container in pod::containers(template) {
        let image = container.text("image");
        let (name, tag) = pod::split_image(image);
        let is_floating = FLOATING_TAGS.contains(&tag) || pod::floats(container);
        let skaffold_sets_tag = match &draft.options.skaffold_images {
            Some(images) => images.contains_key(name),
            None => false,
        };
        let helper_restarts_it = draft.options.helper.is_some() && pod::floats(container);
        if is_floating && !skaffold_sets_tag && !helper_restarts_it {
            draft.caution(&format!(
                "its stamp may have served to pull the floating image tag {image}; {WAY_OUT}"
            ));
        }
    }
}

/// The restart on every deploy may have been how the pods picked up config that is not in the stream.
fn caution_about_outside_config(draft: &mut Draft, template: &Value) {
    // The helper reads such config from the cluster.
    if draft.options.helper.is_some() {
        return;
    }
    for read in pod::reads(template) {
        let namespace = &draft.info.id.namespace;
        let in_stream = draft.index.find_config(read.kind, read.name, namespace);
        if in_stream.is_empty() {
            let config = format!("{}/{}", read.kind.name(), read.name);
            draft.caution(&format!(
                "its stamp may have stood for {config}, which is outside the stream; {WAY_OUT}"
            ));
        }
    }
}
