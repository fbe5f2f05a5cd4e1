//! The workloads that plain Helm restarts on every deploy, and the config that they read from outside the release.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::cluster::{Answer, CONCURRENCY};
use crate::diagnostic::{Diagnostic, Result};
use crate::k8s::{Id, Object, marks, pod};
use crate::parallel;
use crate::plan::outside::{self, Reading, Use};
use crate::release::Before;
use crate::release::Deployed;
use crate::replay::Rendered;
use crate::settings::Options;
use crate::settings::{Restart, Settings};
use crate::yaml::path::entries;

#[derive(Default)]
pub struct Stamped {
    readings: HashMap<Id, Reading>,
    pub warnings: Vec<Diagnostic>,
}

impl Stamped {
    /// Notes on each workload what it reads now, for the next deploy to compare with.
    pub fn find(
        held: &mut Rendered,
        hidden_hooks: &[&Value],
        before: &Before,
        options: &Options,
    ) -> Result<Self> {
        let release = before.release;
        let inside: HashSet<Id> = held
            .objects
            .iter()
            .chain(hidden_hooks.iter().copied())
            .map(|object| release.id(object))
            .collect();
        let is_stamped = |object: &Value| {
            let policy = options.settings.policy(object).unwrap_or_default();
            let is_exempt =
                object.is_hook() || policy.ignore || policy.restart == Some(Restart::Never);
            !is_exempt
                && (held.restless.contains(&release.base_id(object))
                    || has_stamp(object, &options.settings))
        };
        let workloads: Vec<(usize, Vec<Use>)> = (held.objects.iter().enumerate())
            .filter(|(_, object)| is_stamped(object))
            .map(|(index, workload)| {
                let mut uses = outside::uses(workload, &release.id(workload).namespace);
                uses.retain(|usage| before.site.is_some() && !inside.contains(&usage.config.id()));
                (index, uses)
            })
            .collect();
        let wanted = workloads
            .iter()
            .flat_map(|(_, uses)| uses)
            .map(|usage| &usage.config);
        let live = before
            .site
            .map(|site| fetch(site, wanted))
            .unwrap_or_default();

        let (mut stamped, mut records) = (Self::default(), Vec::new());
        for (index, uses) in &workloads {
            let (workload, mut found, mut unreadable) =
                (&held.objects[*index], Vec::new(), Vec::new());
            for usage in uses {
                match &live[&usage.config.id()] {
                    Ok(config) => found.extend(config.as_ref().map(|config| (usage, config))),
                    Err(failure) if failure.is_forbidden() => {
                        unreadable.push(usage.config.id().to_string())
                    }
                    Err(failure) => return Err(failure.clone().into()),
                }
            }
            let deployed = before
                .predecessor(workload)
                .map(|(revision, object)| (object, revision.deployed_at));
            let (id, mut reading) = (
                release.base_id(workload),
                outside::read(&found, deployed, &options.hash_key),
            );
            for config in unreadable {
                let warning = format!(
                    "{id} restarts as with plain Helm: it reads {config}, which you may not read"
                );
                stamped.warnings.push(Diagnostic::new(warning));
                reading
                    .hashes
                    .insert(config.clone(), options.run_id.clone().unwrap_or_default());
                reading.changed.push(config);
            }
            records.extend((!uses.is_empty()).then(|| (*index, record(&reading))));
            stamped.readings.insert(id, reading);
        }
        records
            .into_iter()
            .for_each(|(index, record)| held.objects[index].annotate(marks::OUTSIDE_HASH, &record));
        Ok(stamped)
    }

    /// What goes into each workload's config hash.
    pub fn as_rendered(&self) -> HashMap<Id, Option<String>> {
        let hash = |reading: &Reading| (!reading.hashes.is_empty()).then(|| record(reading));
        self.readings
            .iter()
            .map(|(id, reading)| (id.clone(), hash(reading)))
            .collect()
    }

    /// The same for the deployed workloads. All that matters is whether it differs.
    pub fn as_deployed(&self) -> HashMap<Id, Option<String>> {
        let changed = self
            .readings
            .iter()
            .filter(|(_, reading)| !reading.changed.is_empty());
        self.as_rendered()
            .into_iter()
            .chain(changed.map(|(id, _)| (id.clone(), Some(String::new()))))
            .collect()
    }

    pub fn changes(&self) -> HashMap<Id, Vec<String>> {
        self.readings
            .iter()
            .map(|(id, reading)| (id.clone(), reading.changed.clone()))
            .collect()
    }
}

fn record(reading: &Reading) -> String {
    Value::from_iter(reading.hashes.clone()).to_string()
}

fn has_stamp(object: &Value, settings: &Settings) -> bool {
    pod::templates(object).iter().any(|template| {
        let metadata = template.get(object).metadata();
        entries(&metadata["labels"])
            .chain(entries(&metadata["annotations"]))
            .any(|(key, _)| settings.stamps.contains(key))
    })
}

fn fetch<'v>(
    site: &Deployed,
    configs: impl Iterator<Item = &'v Value>,
) -> HashMap<Id, Answer<Option<Value>>> {
    let distinct = Vec::from_iter(
        configs
            .map(|config| (config.id(), config))
            .collect::<HashMap<_, _>>(),
    );
    parallel::map(&distinct, CONCURRENCY, |(id, config)| {
        (id.clone(), site.cluster.get(config))
    })
    .into_iter()
    .collect()
}
