//! The deploy at hand, and how a render for it differs from the baseline.

use serde_json::Value;

use super::interface::Request;
use super::record::Record;
use super::render::{Field, Lists, Render, field, stamps, texts_of};
use crate::cluster;
use crate::helm::CommandLine;
use crate::k8s::compare::lists::counterpart;
use crate::k8s::compare::{Comparison, Holder};
use crate::k8s::hook::{self, Operation, runs_after_install};
use crate::k8s::{Id, Kind, Object, marks};
use crate::release::{Baseline, OnChangeHooks, unversioned};
use crate::settings::{Policy, Settings};
use crate::yaml::path::Path;

/// What is asked, which hooks will run, and the baseline that it starts from.
pub struct Deploy<'a> {
    pub baseline: &'a Baseline,
    pub request: Request<'a>,
    /// The baseline's, with hooks, and with names and references as they were before versioning.
    pub objects: Vec<Value>,

    /// Whose hooks run now. None do under `--no-hooks`.
    operations: Vec<Operation>,
    /// Whether `lookup` asks the cluster.
    pub has_lookups: bool,
    /// Whether Helm only prints the render, and gives `lookup` nothing although the deploy would.
    pub is_client_dry_run: bool,
    pub hooks: OnChangeHooks<'a>,
    /// For a command that a message suggests.
    pub kubectl_flags: Vec<String>,
}

impl<'a> Deploy<'a> {
    pub fn new(request: Request<'a>, baseline: &'a Baseline, line: &CommandLine) -> Self {
        let objects = unversioned(&baseline.given());

        let is_upgrade = baseline.history.latest().is_some();
        let mut operations = match baseline.render_in_cluster() {
            Some(earlier) => earlier.operations.clone(),
            None if is_upgrade => vec![Operation::Upgrade],
            None => vec![Operation::Install],
        };
        if line.is_on("no-hooks") {
            operations.clear();
        }
        let is_client_dry_run = baseline.is_release()
            && line.is_on("dry-run")
            && line.value("dry-run") != Some("server");
        let asks_the_cluster = baseline.is_release() && !is_client_dry_run;
        Self {
            operations,
            is_client_dry_run,
            has_lookups: baseline
                .render_in_cluster()
                .map_or(asks_the_cluster, |it| it.has_lookups),
            hooks: OnChangeHooks {
                baseline,
                settings: &request.options.settings,
                requests: request.requests,
                lookups: request.lookups,
                stored_hashes: |revision| {
                    Record::in_stored_chart(&revision.chart)
                        .unwrap_or_default()
                        .hooks
                        .outside
                },
            },
            kubectl_flags: cluster::kubectl_flags(line),
            objects,
            baseline,
            request,
        }
    }

    pub fn namespace(&self) -> &str {
        &self.baseline.release.namespace
    }

    /// The object's predecessor in the baseline, with the names that the chart gives.
    pub fn partner(&self, object: &Value) -> Option<&Value> {
        self.named(&self.baseline.release.base_id(object), object.is_hook())
    }

    fn named(&self, id: &Id, is_hook: bool) -> Option<&Value> {
        self.objects
            .get(self.baseline.position_in_given(id, is_hook)?)
    }

    /// The same, as it is in the cluster now.
    pub fn live(&self, object: &Value) -> Option<&Value> {
        self.baseline.live_of(self.baseline.predecessor(object)?)
    }

    /// The deployed value of a field, or null.
    pub fn deployed_value(&self, render: &Render, field: &Field) -> &Value {
        let object = render.object_of(field);
        self.partner(object)
            .map_or(&Value::Null, |old| counterpart(object, &field.path, old))
    }

    pub fn policy(&self, object: &Value) -> Policy {
        self.request.options.settings.policy(object)
    }

    /// Whether `--keep-value` names the field.
    pub fn is_to_be_kept(&self, render: &Render, field: &Field) -> bool {
        let (requests, object) = (self.request.requests, render.object_of(field));
        !requests.keep_value.is_empty() && requests.keeps(object, &field.key_in_requests(object))
    }

    pub fn fields_to_be_kept(&self, render: &Render) -> Vec<Field> {
        let mut fields = Vec::new();
        if !self.request.requests.keep_value.is_empty() {
            for (object, value) in render.objects.iter().enumerate() {
                fields.extend(
                    texts_of(value)
                        .into_iter()
                        .map(|(path, _)| Field { object, path }),
                );
            }
            fields.retain(|field| self.is_to_be_kept(render, field));
        }
        fields
    }

    /// With the stamps of this render.
    pub fn settings_for(&self, render: &Render) -> Settings {
        let mut settings = self.request.options.settings.clone();
        settings
            .stamps
            .narrow_to(stamps::drawn_keys(render, |_| false));
        settings
    }

    /// Whether the filter may have replaced the field, as it goes by the key alone.
    pub fn is_stamp(&self, field: &Field) -> bool {
        field.is_stamp(&self.request.options.settings.stamps)
    }

    /// Whether this is a hook that Helm runs in this deploy, unless it is skipped.
    pub fn runs(&self, object: &Value) -> bool {
        let fires_it = |operation: &Operation| !hook::events_during(object, *operation).is_empty();
        self.operations.iter().any(fires_it)
    }

    /// A hook that only ran at the install is rendered anew, but never applied.
    pub fn counts(&self, object: &Value) -> bool {
        !object.is_hook()
            || self.runs(object)
            || !self.operations.is_empty() && runs_after_install(object)
            // What will apply the render, and which of its hooks, is not known.
            || self.baseline.render_in_cluster().is_some()
    }

    /// Where the render really differs from what was deployed. A new object is one such field.
    pub fn changes(&self, render: &Render) -> Vec<Field> {
        let mut partners = Vec::new();
        for object in &render.objects {
            partners.push(self.earlier_self(render, object));
        }
        let stamps = self.settings_for(render).stamps;
        let is_data = |field: &Field, old: &Value| {
            let key = field.metadata_key().unwrap_or_default();
            stamps.is_known(key)
                && !stamps.contains(key)
                && field.is_in_pod_template(render.object_of(field))
                || old.as_str().is_some_and(marks::is_fixed_checksum)
        };
        self.differences(render, &partners, is_data)
    }

    /// The partner, under whichever name an earlier render printed it.
    pub fn earlier_self(&self, render: &Render, object: &Value) -> Option<&Value> {
        self.partner(object)
            .or_else(|| self.zeroed_job(render, object))
    }

    /// An earlier `helm template` may have given a Job's name zeros for its generated parts.
    fn zeroed_job(&self, render: &Render, job: &Value) -> Option<&Value> {
        if self.baseline.is_release() || job.known_kind() != Kind::Job {
            return None;
        }
        let id = Id {
            name: render.zeroed(job.name()),
            ..self.baseline.release.id(job)
        };
        self.named(&id, job.is_hook())
    }

    /// The same without any field that the filter may have replaced. `partners` has the deployed object for each
    /// rendered one.
    pub fn changes_from(&self, render: &Render, partners: &[Option<&Value>]) -> Vec<Field> {
        self.differences(render, partners, |_, _| false)
    }

    /// `counts_anyway` is given a field that looks like noise, and its deployed value.
    fn differences(
        &self,
        render: &Render,
        partners: &[Option<&Value>],
        counts_anyway: impl Fn(&Field, &Value) -> bool,
    ) -> Vec<Field> {
        let mut changes = Vec::new();
        for (index, (object, partner)) in render.objects.iter().zip(partners).enumerate() {
            let field_at = |path| Field {
                object: index,
                path,
            };
            match partner {
                _ if !self.counts(object) => {}
                None => changes.push(field_at(Path::default())),
                Some(old) => {
                    for field in field::differences(object, old, Lists::ByName)
                        .into_iter()
                        .map(field_at)
                    {
                        if !self.is_noise(object, &field.path, old)
                            || counts_anyway(&field, counterpart(object, &field.path, old))
                        {
                            changes.push(field);
                        }
                    }
                }
            }
        }
        changes
    }

    /// Whether a difference comes from the filter, or from a label that moves by itself.
    fn is_noise(&self, object: &Value, path: &Path, old: &Value) -> bool {
        let old_value = counterpart(object, path, old);
        let keys: Vec<&str> = path.outward().collect();
        let is_own_mark = match keys[..] {
            [
                key,
                "labels" | "annotations" | "matchLabels" | "selector",
                ..,
            ] => {
                let holder = if keys.contains(&"template") {
                    Holder::PodTemplate
                } else {
                    Holder::Object
                };
                let settings = &self.request.options.settings;
                settings.is_noise(Comparison::Render, key, holder)
                    || old_value == marks::STEADY
                    || old_value.as_str().is_some_and(marks::is_fixed_checksum)
            }
            ["name", "metadata"] => !self.baseline.is_release() && object.known_kind() == Kind::Job,
            ["namespace", "metadata"] => true,
            ["manualSelector", "spec"] => object.known_kind() == Kind::Job,
            _ => false,
        };
        let is_left = || {
            keys == ["replicas", "spec"]
                || self
                    .policy(object)
                    .leave
                    .iter()
                    .any(|pattern| pattern.covers(path))
        };
        is_own_mark || old.annotation(marks::LEFT).is_some() && is_left()
    }
}
