//! Images whose tag may stand for another image tomorrow, and whether pods restart to pull them.
//!
//! [`pod::floats`] says which tags float. A chart with `rollme: {{ randAlphaNum 5 }}` beside `image: app:latest`
//! gets new images by restarting on every deploy.
//!
//! | The workload has | Without `--resolve-images` | With it |
//! |---|---|---|
//! | the chart's own stamp, and a floating tag | restarts as with Helm | restarts if the digest has moved, or in doubt |
//! | no such stamp, or a fixed tag that is always pulled | stays | restarts if the digest has moved |
//!
//! `becalm/images` on the workload is a JSON object: each image with the digest that it last had, and under `:stamps` a
//! hash of the stamps that the values gave.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::Value;

use crate::digest::Digest;
use crate::k8s::{Id, Object, marks, pod, readiness};
use crate::plan::Manifest;
use crate::plan::model::reason::ChangeReason;
use crate::release::Baseline;
use crate::replay::Rendered;
use crate::settings::{Restart, Settings};

/// No image has this name, since one cannot start with a colon.
const STAMPS: &str = ":stamps";

/// The workloads of a render that have a floating tag.
#[derive(Default)]
pub struct Floating {
    workloads: Vec<Workload>,
    /// What registries say now. `None` without `--resolve-images`.
    pub digests: Option<HashMap<String, String>>,
}

struct Workload {
    /// By its name before versioning.
    id: Id,
    images: Vec<Image>,
    /// Whether plain Helm would restart it in this deploy, for its stamp.
    has_new_stamp: bool,
    /// Set for stamps that come from the values, and so are new only sometimes.
    stamps_hash: Option<String>,
    /// Its `becalm/images`, as deployed.
    noted: BTreeMap<String, String>,
}

struct Image {
    name: String,
    /// False under `imagePullPolicy: Never`, where no registry knows what the node has.
    is_pulled: bool,
    /// False for a fixed tag that is always pulled. Only its registry can show that it has moved.
    floats: bool,
}

impl Floating {
    pub fn find(rendered: &Rendered, baseline: &Baseline, settings: &Settings) -> Self {
        let mut workloads = Vec::new();
        for object in &rendered.objects {
            let (images, policy) = (watched_images(object), settings.policy(object));
            let is_left_alone =
                policy.ignore || matches!(policy.restart, Some(Restart::Always | Restart::Never));
            if images.is_empty()
                || is_left_alone
                || object.is_hook()
                || !readiness::replaces_pods(object)
            {
                continue;
            }
            let id = baseline.release.base_id(object);
            let deployed = baseline.predecessor(object).unwrap_or(&Value::Null);
            let noted: BTreeMap<String, String> =
                serde_json::from_str(deployed.annotation(marks::IMAGES).unwrap_or_default())
                    .unwrap_or_default();
            let stamps = settings.stamps.of_chart(object);
            let (mut has_new_stamp, mut stamps_hash) = (false, None);
            // Stating `on-change` says that the stamp is not needed.
            if policy.restart.is_none() && images.iter().any(|image| image.floats) {
                if rendered.drawn_stamps.contains(&id) {
                    has_new_stamp = true;
                } else if !stamps.is_empty() && baseline.is_release() {
                    let hash = Digest::of_value(&stamps.iter().copied().cloned().collect())
                        .mark(&Default::default());
                    has_new_stamp = match noted.get(STAMPS) {
                        Some(noted) => *noted != hash,
                        None => settings.stamps.of_chart(deployed) != stamps,
                    };
                    stamps_hash = Some(hash);
                }
            }
            workloads.push(Workload {
                id,
                images,
                has_new_stamp,
                stamps_hash,
                noted,
            });
        }
        Self {
            workloads,
            digests: None,
        }
    }

    /// The images to ask registries about, each once.
    pub fn images(&self) -> Vec<&str> {
        let all = self.workloads.iter().flat_map(|workload| &workload.images);
        let pulled = all
            .filter(|image| image.is_pulled)
            .map(|image| image.name.as_str());
        Vec::from_iter(BTreeSet::from_iter(pulled))
    }

    /// Notes which workloads restart, and gives those among `objects` their next `becalm/images`.
    pub(super) fn follow(
        &self,
        manifest: &mut Manifest,
        objects: &mut [Value],
        baseline: &Baseline,
    ) {
        let by_id: HashMap<&Id, &Workload> = self.workloads.iter().map(|it| (&it.id, it)).collect();
        for object in objects.iter_mut().filter(|object| !object.is_hook()) {
            let Some(workload) = by_id.get(&baseline.release.base_id(object)) else {
                continue;
            };
            let (reasons, images) = self.judge(workload);
            match images {
                Some(images) => object.annotate(marks::IMAGES, &images),
                // A rollback would bring back the digests of its revision.
                None => object.remove_metadata("annotations", marks::IMAGES),
            }
            // A new workload has no pods to restart.
            if baseline.predecessor(object).is_some() {
                manifest.need_restarts(reasons.into_iter().map(|it| (workload.id.clone(), it)));
            }
        }
    }

    /// Why the workload restarts, if it does, and its next `becalm/images`.
    fn judge(&self, workload: &Workload) -> (Vec<ChangeReason>, Option<String>) {
        let (mut reasons, mut notes) = (Vec::new(), BTreeMap::new());
        for Image {
            name,
            is_pulled,
            floats,
        } in &workload.images
        {
            let now = match &self.digests {
                Some(digests) if *is_pulled => digests.get(name),
                _ => None,
            };
            let noted = workload.noted.get(name);
            let reason = match (noted, now) {
                (Some(noted), Some(now)) if noted == now => None,
                (Some(_), Some(_)) => Some(ChangeReason::ImageMoved(name.clone())),
                _ if !workload.has_new_stamp || !floats => None,
                _ if self.digests.is_some() => Some(ChangeReason::ImageInDoubt(name.clone())),
                _ => Some(ChangeReason::FloatingTag(name.clone())),
            };
            // Pods that restart blindly pull an image that nobody has noted.
            let known = if reason.is_some() { now } else { now.or(noted) };
            notes.extend(known.map(|digest| (name.as_str(), digest.as_str())));
            reasons.extend(reason);
        }
        notes.extend(workload.stamps_hash.as_deref().map(|hash| (STAMPS, hash)));
        let annotation = (!notes.is_empty()).then(|| Value::from_iter(notes).to_string());
        (reasons, annotation)
    }
}

fn watched_images(object: &Value) -> Vec<Image> {
    let mut images: Vec<Image> = Vec::new();
    for template in pod::templates(object) {
        for container in pod::containers(template.get(object)) {
            let (name, pulls) = (container.text("image"), container.text("imagePullPolicy"));
            let floats = pod::floats(container);
            let may_move = floats || pulls == "Always" && !name.contains('@');
            if may_move && images.iter().all(|image| image.name != name) {
                images.push(Image {
                    name: name.into(),
                    is_pulled: pulls != "Never",
                    floats,
                });
            }
        }
    }
    images
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::release::{History, Release, Revision};

    fn web(image: &str, pod_annotations: Value) -> Value {
        let template = json!({"metadata": {"annotations": pod_annotations}, "spec": {"containers": [{"image": image}]}});
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": {"template": template}})
    }

    /// Gives the reasons to restart `new`, and notes on it what the deploy would.
    fn judge(
        old: &Value,
        new: &mut Value,
        is_drawn: bool,
        digests: Option<&[(&str, &str)]>,
    ) -> Vec<ChangeReason> {
        let history = History(vec![Revision {
            objects: vec![old.clone()],
            ..Revision::default()
        }]);
        let release = Release::default();
        let mut rendered = Rendered {
            objects: vec![new.clone()],
            ..Rendered::default()
        };
        if is_drawn {
            rendered.drawn_stamps.insert(new.id());
        }
        let mut floating = Floating::find(
            &rendered,
            &Baseline::of_release(release, history, HashMap::new()),
            &Settings::default(),
        );
        floating.digests = digests.map(|all| {
            all.iter()
                .map(|(a, b)| (a.to_string(), b.to_string()))
                .collect()
        });
        let Some(workload) = floating.workloads.first() else {
            return Vec::new();
        };
        let (reasons, notes) = floating.judge(workload);
        new.annotate(marks::IMAGES, &notes.unwrap_or_default());
        reasons
    }

    #[test]
    fn only_a_floating_tag_keeps_the_restart_of_a_stamp() {
        for (image, pulls, restarts) in [
            ("app", "IfNotPresent", true),
            ("app:latest", "Never", true),
            ("registry.test:5000/app", "", true),
            ("app:latest@sha256:ab", "Always", false),
            ("app@sha256:ab", "Always", false),
            ("app:main", "", false),
            ("app:main", "Always", true),
            ("app:16", "Always", true),
            ("app:1.25-alpine3.18.4", "Always", true),
            ("app:1.2.3-SNAPSHOT", "Always", true),
            ("app:defaced", "Always", true),
            ("app:1.2.3", "Always", false),
            ("app:v1.2.3-alpine", "Always", false),
            ("app:release-10.0.1.4", "Always", false),
            ("app:main-3a7a61b", "Always", false),
            ("app:20260115", "Always", false),
        ] {
            let mut new = web(image, json!({"rollme": "x"}));
            new["spec"]["template"]["spec"]["containers"][0]["imagePullPolicy"] = pulls.into();
            assert_eq!(
                !judge(&new.clone(), &mut new, true, None).is_empty(),
                restarts,
                "{image}"
            );
        }
    }

    #[test]
    fn a_stamp_from_the_values_restarts_only_when_it_changes() {
        let stamped = |time: &str| web("app", json!({"timestamp": time}));
        let (mut first, mut second, mut third) = (stamped("1"), stamped("2"), stamped("2"));
        assert_eq!(judge(&stamped("1"), &mut first, false, None), []);
        assert_eq!(
            judge(&first, &mut second, false, None),
            [ChangeReason::FloatingTag("app".into())]
        );
        assert_eq!(judge(&second, &mut third, false, None), []);
    }

    #[test]
    fn skaffolds_run_id_is_no_stamp_of_the_chart() {
        let run = |id: &str| web("app", json!({"skaffold.dev/run-id": id}));
        assert_eq!(judge(&run("a"), &mut run("b"), false, None), []);
    }

    #[test]
    fn without_a_stamp_only_a_digest_that_is_seen_to_move_restarts() {
        let [mut first, mut unreachable, mut moved] = [(); 3].map(|()| web("app", json!({})));
        assert_eq!(
            judge(&first.clone(), &mut first, false, Some(&[("app", "a")])),
            []
        );
        assert_eq!(judge(&first, &mut unreachable, false, Some(&[])), []);
        let reasons = judge(&unreachable, &mut moved, false, Some(&[("app", "b")]));
        assert_eq!(reasons, [ChangeReason::ImageMoved("app".into())]);
    }

    #[test]
    fn a_blind_restart_forgets_the_digest() {
        let [mut first, mut blind, mut next] = [(); 3].map(|()| web("app", json!({"rollme": "x"})));
        judge(&first.clone(), &mut first, true, Some(&[("app", "a")]));
        judge(&first, &mut blind, true, None);
        let reasons = judge(&blind, &mut next, true, Some(&[("app", "a")]));
        assert_eq!(reasons, [ChangeReason::ImageInDoubt("app".into())]);
    }
}
