//! What goes into an object's fingerprint, and what is left out.

use std::collections::HashMap;

use serde_json::Value;

use super::config::{Configs, Content};
use super::partial::PartialHash;
use crate::digest::Canonical;
use crate::filter::index::{Index, ObjectInfo, ObjectNumber, stamps};
use crate::filter::references::{self, Mention};
use crate::k8s::compare::Comparison;
use crate::k8s::{Kind, Object, job, pod};
use crate::settings::{Options, Run};
use crate::yaml::path::{Path, entries, items};

/// The fingerprint of an object with these pod templates and mentions, but for the versions that it refers to.
pub fn partial(
    index: &Index,
    configs: &Configs,
    info: &ObjectInfo,
    object: &Value,
    templates: &[Path],
    mentions: &[Mention],
) -> PartialHash {
    let mut form = Canonical::default();
    form.text(&info.id.kind).text(&info.id.name);
    if let Some(content) = configs.content(info) {
        return of_config(form, object, content);
    }

    let hashed_fields = match info.kind {
        Kind::Job => vec![Path::keys(["spec"])],
        Kind::CronJob => vec![cron_job_spec()],
        Kind::Deployment => vec![
            Path::keys(["spec", "selector"]),
            Path::keys(["spec", "template"]),
        ],
        _ => templates.to_vec(),
    };
    let stripped = stripped(index, info, object, templates, mentions);
    for field in &hashed_fields {
        form.value(field.get(&stripped));
    }

    let mut refers_to: Vec<ObjectNumber> = Vec::new();
    for mention in mentions {
        let is_hashed = hashed_fields
            .iter()
            .any(|field| mention.path.starts_with(field));
        if is_hashed && mention.is_reference() {
            refers_to.push(mention.target);
        }
    }

    for template in templates {
        let usage = configs.usage(info, template.get(object));
        let config = usage.hash.unwrap_or_default();
        form.digest(&config.own);
        refers_to.extend(config.refers_to);
    }
    if info.kind == Kind::Job && info.policy.run == Run::Always {
        form.value(&deploy_token(index.options, object));
    }

    refers_to.retain(|target| *target != info.number);
    PartialHash {
        own: form.finish(),
        refers_to,
    }
}

fn of_config(mut form: Canonical, object: &Value, content: &Content) -> PartialHash {
    let keys = content.all_keys.clone().unwrap_or_default();
    let secret_type = match object["type"].as_str() {
        None | Some("Opaque") => "",
        Some(stated) => stated,
    };
    let is_immutable = object["immutable"] == true;
    form.text(secret_type)
        .value(&is_immutable.into())
        .digest(&keys.own);
    PartialHash {
        own: form.finish(),
        refers_to: keys.refers_to,
    }
}

/// What tells one deploy from the next, for a Job that is to run on each: `BECALM_RUN_ID`, or else its own stamps.
fn deploy_token(options: &Options, job: &Value) -> Value {
    match &options.run_id {
        Some(run_id) => run_id.as_str().into(),
        None => stamps::all(options, job)
            .iter()
            .map(|stamp| job.metadata()[stamp.section.key()][&stamp.key].clone())
            .collect(),
    }
}

fn cron_job_spec() -> Path {
    Path::keys(["spec", "jobTemplate", "spec"])
}

/// The object without what changes by itself, and without what becalm or the API server put in.
///
/// Whatever a rule writes into a pod template needs a row in `k8s/compare/noise.rs`, or a second pass would hash
/// something else.
fn stripped(
    index: &Index,
    info: &ObjectInfo,
    object: &Value,
    templates: &[Path],
    mentions: &[Mention],
) -> Value {
    let mut object = object.clone();
    references::restore_base_names(index, &mut object, mentions);
    for path in templates {
        if let Some(template) = path.get_mut(&mut object) {
            strip_template(index, info, template);
        }
    }
    let (kind, spec) = match info.kind {
        Kind::CronJob => (Kind::Job, cron_job_spec().get_mut(&mut object)),
        kind => (kind, object.get_mut("spec")),
    };
    if let Some(spec) = spec {
        strip_spec(kind, spec);
    }
    object
}

fn strip_template(index: &Index, info: &ObjectInfo, template: &mut Value) {
    for stamp in stamps::rewritable(index, info, template) {
        template.remove_metadata(stamp.section.key(), &stamp.key);
    }
    for label in stamps::rewritable_chart_labels(index, template) {
        template.remove_metadata("labels", label);
    }
    for section in ["labels", "annotations"] {
        for key in comparison(info.kind).listed(section) {
            template.remove_metadata(section, key);
        }
    }

    for path in pod::claim_templates(template) {
        if let Some(claim) = path.get_mut(template) {
            for stamp in stamps::all(index.options, claim) {
                claim.remove_metadata(stamp.section.key(), &stamp.key);
            }
        }
    }
    if let Some(images) = &index.options.skaffold_images {
        use_built_images(template, images);
    }
}

/// Puts in the images that Skaffold will set after the filter has run. It leaves one that is pinned by a digest.
fn use_built_images(template: &mut Value, built_images: &HashMap<String, String>) {
    let Some(spec) = template.get_mut("spec") else {
        return;
    };
    for list in pod::CONTAINER_LISTS {
        let Some(Value::Array(containers)) = spec.get_mut(list) else {
            continue;
        };
        for container in containers {
            let (name, tag) = pod::split_image(container.text("image"));
            if !tag.contains('@')
                && let Some(built) = built_images.get(name)
            {
                Path::keys(["image"]).set(container, built.as_str().into());
            }
        }
    }
}

fn comparison(kind: Kind) -> Comparison {
    match kind {
        Kind::Job => Comparison::JobFingerprint,
        _ => Comparison::Fingerprint,
    }
}

fn strip_spec(kind: Kind, spec: &mut Value) {
    // The default of `completions` depends on `parallelism`, which is about to go.
    let completions = job::completions(spec);
    let Value::Object(spec) = spec else {
        return;
    };

    if let Some(selector) = spec.get_mut("selector") {
        if let Some(Value::Object(labels)) = selector.get_mut("matchLabels") {
            for label in comparison(kind).listed("labels") {
                labels.remove(label);
            }
        }
        let is_empty = entries(&selector["matchLabels"]).next().is_none()
            && items(&selector["matchExpressions"]).next().is_none();
        if is_empty {
            spec.remove("selector");
        }
    }

    if kind == Kind::Job {
        spec.retain(|key, _| !job::UPDATABLE.contains(&key.as_str()) && key != "manualSelector");
        spec.insert("completions".into(), completions);
    }
}
