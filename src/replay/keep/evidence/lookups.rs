//! Where a chart keeps a value by `lookup`, and `lookup` works, the chart decides.
//!
//! ```text
//! password: {{ get $live.data "password" | default (randAlphaNum 16 | b64enc) }}
//! ```
//!
//! If this field takes the draw, the chart wants a new value: the key was deleted, or a switch of the chart's says so.

use super::in_force::InForce;
use super::trace::Dependents;
use crate::diagnostic::Result;
use crate::k8s::{Object, hook};
use crate::replay::context::Context;
use crate::replay::deploy::Deploy;
use crate::replay::record::{Key, Record};
use crate::replay::render::{Experiment, Field, Purpose, Render, field};

/// Whether the field was deployed, and the chart's `lookup` no longer finds it. That says nothing of a hook that Helm
/// deletes once it has run.
pub fn was_deleted(deploy: &Deploy, render: &Render, field: &Field, in_force: &InForce) -> bool {
    let (object, texts) = (render.object_of(field), &in_force.0[field]);
    let is_gone = match render.log.looked_up(object, deploy.namespace()) {
        Some(is_found) => !is_found || texts.is_removed,
        None => false,
    };
    deploy.has_lookups
        && is_gone
        && texts.deployed.is_some()
        && (!object.is_hook() || deploy.runs(object) && !hook::is_deleted_after_success(object))
}

pub struct LookupTest<'a> {
    pub context: Context<'a>,
    pub render: &'a Render,
    pub dependents: &'a Dependents,
    pub in_force: &'a InForce,
    /// The last deploy's record.
    pub earlier: &'a Record,
    /// Its draws that have a new value by now.
    pub renewed: Vec<&'a Key>,
}

impl LookupTest<'_> {
    /// The draw's fields that have a text in force, in objects that `lookup` has found.
    pub fn fields(&self, draw: usize) -> Vec<&Field> {
        let is_found = |field: &&Field| {
            let found = self.render.log.looked_up(
                self.render.object_of(field),
                self.context.deploy.namespace(),
            );
            found == Some(true) && self.in_force.0[*field].current().is_some()
        };
        self.dependents[draw].iter().filter(is_found).collect()
    }

    /// Those of the draws with a field that the chart would fill by `lookup` with the last deploy's values, time and
    /// other draws, and does not fill so now. The `unrecorded` ones may follow a value that the user has set, which is no
    /// doing of `lookup`.
    pub fn asked_for_by_the_chart(
        &self,
        draws: &[usize],
        unrecorded: &[usize],
    ) -> Result<Vec<usize>> {
        if draws.is_empty() {
            return Ok(Vec::new());
        }
        let renderer = self.context.renderer;
        let renders = renderer.experiments(&[self.as_deployed(draws), self.drawing_anew(draws)])?;
        let (then, now) = (&renders[0], &renders[1]);
        let mut kept = draws.to_vec();
        kept.retain(|draw| {
            let still = self.in_force_in(now, *draw);
            (self.in_force_in(then, *draw).iter()).any(|field| !still.contains(field))
        });

        let mut doubtful = kept.clone();
        doubtful.retain(|draw| unrecorded.contains(draw));
        if !doubtful.is_empty() {
            let mut install = self.as_deployed(&doubtful);
            let namespace = self.context.deploy.namespace();
            install.setup.missing =
                (self.render.log).lookups_among(&self.render.objects, namespace, true);
            install.setup.as_install = true;
            let install = renderer.experiment(&install)?;
            kept.retain(|draw| {
                !doubtful.contains(draw) || self.in_force_in(&install, *draw).is_empty()
            });
        }
        Ok(kept)
    }

    fn drawing_anew(&self, draws: &[usize]) -> Experiment<'_> {
        let mut record = self.render.replay();
        for draw in draws {
            record.draws.remove(&self.render.draws()[*draw].key);
        }
        self.context.experiment(Purpose::TestLookup, record)
    }

    /// The same, with the last deploy's values, time and other draws.
    fn as_deployed(&self, draws: &[usize]) -> Experiment<'_> {
        let mut experiment = self.drawing_anew(draws);
        experiment.values = self.context.stored_values();
        for (key, entry) in &self.earlier.draws {
            if entry.call.is_moment() || self.renewed.contains(&key) {
                experiment.record.draws.insert(key.clone(), entry.clone());
            }
        }
        experiment
    }

    /// The draw's fields that have their text in force in another render.
    fn in_force_in(&self, other: &Render, draw: usize) -> Vec<&Field> {
        let partners = self.render.pair(other);
        let mut fields = self.fields(draw);
        fields.retain(|field| {
            let text = partners[field.object]
                .and_then(|other| field::text_in_other(self.render.object_of(field), field, other));
            text.as_deref().map(str::trim) == self.in_force.0[*field].current().map(str::trim)
        });
        fields
    }
}
