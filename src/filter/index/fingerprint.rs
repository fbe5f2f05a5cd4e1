//! What a workload really is: its template without anything that merely moves, and the config that it reads.
//!
//! These digests end up in names and annotations. Like the canonical form, they are a stored format.

use serde_json::Value;

use super::Survey;
use super::catalogue::Member;
use super::mentions::{self, Mention};
use crate::digest::{Canonical, Digest};
use crate::k8s::{Kind, Object, job, marks, pod};
use crate::settings::Run;
use crate::yaml::path::{Path, entries, items};

/// A digest that still lacks the versions of the objects that it refers to.
#[derive(Clone, Default)]
pub struct Partial {
    pub own: Digest,
    pub refers_to: Vec<usize>,
}

impl Partial {
    /// `None` if there are no parts.
    pub fn union<'p>(parts: impl IntoIterator<Item = &'p Self>) -> Option<Self> {
        let (digests, targets): (Vec<_>, Vec<_>) = parts
            .into_iter()
            .map(|part| (part.own, &part.refers_to))
            .unzip();
        let refers_to = targets.into_iter().flatten().copied().collect();
        (!digests.is_empty()).then(|| Self {
            own: Canonical::default().set(digests).finish(),
            refers_to,
        })
    }
}

impl Survey<'_> {
    /// Equal for two objects exactly when replacing one by the other need restart or rerun nothing.
    pub fn fingerprint(&self, member: &Member, object: &Value) -> Digest {
        self.template_fingerprint(member, object, &pod::templates(object))
    }

    /// The same, as far as these of the object's pod templates go.
    pub fn template_fingerprint(
        &self,
        member: &Member,
        object: &Value,
        templates: &[Path],
    ) -> Digest {
        match self.versions.get(&member.index) {
            Some(version) => version.fingerprint,
            None => self.complete(&self.partial(
                member,
                object,
                templates,
                &self.known_mentions(member, object),
            )),
        }
    }

    pub(super) fn complete(&self, partial: &Partial) -> Digest {
        let versions = partial
            .refers_to
            .iter()
            .filter_map(|target| self.versions.get(target));
        Canonical::default()
            .digest(&partial.own)
            .set(versions.map(|version| version.fingerprint))
            .finish()
    }

    /// Respells references with the names before versioning, so that a second pass hashes what the first did.
    pub(super) fn unversion<'m>(
        &self,
        object: &mut Value,
        mentions: &'m [Mention],
    ) -> impl Iterator<Item = &'m Mention> + use<'m> {
        mentions::respell(object, mentions, |target| {
            &self.catalogue.members[target].id.name
        });
        mentions.iter().filter(|mention| mention.is_reference())
    }

    pub(super) fn partial(
        &self,
        member: &Member,
        object: &Value,
        templates: &[Path],
        mentions: &[Mention],
    ) -> Partial {
        let mut form = Canonical::default();
        form.text(&member.id.kind).text(&member.id.name);
        if let Some(config) = self.config(member) {
            let content = config.whole.clone().unwrap_or_default();
            let secret_type = object["type"]
                .as_str()
                .filter(|stated| *stated != "Opaque")
                .unwrap_or_default();
            form.text(secret_type)
                .value(&(object["immutable"] == true).into())
                .digest(&content.own);
            return Partial {
                own: form.finish(),
                ..content
            };
        }
        let parts = match member.kind {
            Kind::Job => vec![Path::keys(["spec"])],
            Kind::CronJob => vec![Path::keys(["spec", "jobTemplate", "spec"])],
            Kind::Deployment => vec![
                Path::keys(["spec", "selector"]),
                Path::keys(["spec", "template"]),
            ],
            _ => templates.to_vec(),
        };
        let mut bare = object.clone();
        let references = self.unversion(&mut bare, mentions);
        let in_parts =
            references.filter(|mention| parts.iter().any(|part| mention.path.starts_with(part)));
        let mut refers_to: Vec<usize> = in_parts.map(|mention| mention.target).collect();
        templates
            .iter()
            .for_each(|path| self.strip_template(member, path.get_mut(&mut bare)));
        match member.kind {
            Kind::CronJob => strip_spec(Kind::Job, parts[0].get_mut(&mut bare)),
            kind => strip_spec(kind, bare.get_mut("spec")),
        }
        for part in &parts {
            form.value(part.get(&bare));
        }
        for config in templates.iter().map(|path| {
            self.usage(member, path.get(object))
                .content
                .unwrap_or_default()
        }) {
            form.digest(&config.own);
            refers_to.extend(config.refers_to);
        }
        if member.kind == Kind::Job && member.policy.run == Run::Always {
            let own_stamps = self
                .stamps(object)
                .map(|(section, key)| object.metadata()[section][key].clone());
            form.value(
                &self
                    .options
                    .run_id
                    .clone()
                    .map_or_else(|| own_stamps.collect(), Value::from),
            );
        }
        refers_to.retain(|target| *target != member.index);
        Partial {
            own: form.finish(),
            refers_to,
        }
    }

    /// Takes out what moves by itself and what becalm or the server put in, and puts in Skaffold's final images.
    fn strip_template(&self, member: &Member, template: Option<&mut Value>) {
        let Some(template) = template else { return };
        for (section, key) in self.free_stamps(member, template) {
            template.remove_metadata(section, &key);
        }
        for label in self
            .free_chart_labels(template)
            .into_iter()
            .chain(generated_labels(member.kind))
        {
            template.remove_metadata("labels", label);
        }
        template.remove_metadata("annotations", marks::CONFIG_HASH);
        for path in pod::claim_templates(template) {
            let Some(claim) = path.get_mut(template) else {
                continue;
            };
            let stamps: Vec<_> = self
                .stamps(claim)
                .map(|(section, key)| (section, key.clone()))
                .collect();
            stamps
                .iter()
                .for_each(|(section, key)| claim.remove_metadata(section, key));
        }
        let Some(images) = &self.options.skaffold_images else {
            return;
        };
        for list in pod::CONTAINER_LISTS {
            let containers = template
                .get_mut("spec")
                .and_then(|spec| spec.get_mut(list)?.as_array_mut());
            for container in containers.into_iter().flatten() {
                let (name, tag) = pod::split_image(container.text("image"));
                if let Some(built) = images.get(name).filter(|_| !tag.contains('@')) {
                    Path::keys(["image"]).set(container, built.as_str().into());
                }
            }
        }
    }
}

/// The labels that becalm or the server put in the selector and pod template of this kind.
fn generated_labels(kind: Kind) -> impl Iterator<Item = &'static str> {
    job::NAME_LABELS
        .into_iter()
        .chain(job::UID_LABELS)
        .filter(move |_| kind == Kind::Job)
        .chain([marks::VERSION])
}

fn strip_spec(kind: Kind, spec: Option<&mut Value>) {
    let Some((completions, Value::Object(spec))) = spec.map(|spec| (job::completions(spec), spec))
    else {
        return;
    };
    if let Some(Value::Object(labels)) = spec
        .get_mut("selector")
        .and_then(|selector| selector.get_mut("matchLabels"))
    {
        generated_labels(kind).for_each(|label| drop(labels.remove(label)));
    }
    let says_nothing = |selector: &Value| {
        entries(&selector["matchLabels"]).count() + items(&selector["matchExpressions"]).count()
            == 0
    };
    if spec.get("selector").is_some_and(says_nothing) {
        spec.remove("selector");
    }
    if kind == Kind::Job {
        spec.retain(|key, _| !job::UPDATABLE.contains(&key.as_str()) && key != "manualSelector");
        spec.insert("completions".into(), completions);
    }
}
