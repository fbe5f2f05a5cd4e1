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
use crate::replay::instrument::Setup;
use crate::replay::record::Record;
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

    /// Those of the draws whose field the chart would fill by `lookup`, with the last deploy's values and at its time.
    /// The `unrecorded` ones may follow a value that the user has set, which is no doing of `lookup`.
    pub fn kept_by_the_chart(&self, draws: &[usize], unrecorded: &[usize]) -> Result<Vec<usize>> {
        let mut kept = self.as_in_force(draws, Setup::default())?;
        let mut doubtful = kept.clone();
        doubtful.retain(|draw| unrecorded.contains(draw));
        let setup = Setup {
            missing: self.render.log.lookups_among(
                &self.render.objects,
                self.context.deploy.namespace(),
                true,
            ),
            as_install: true,
            ..Setup::default()
        };
        let set_by_the_user = self.as_in_force(&doubtful, setup)?;
        kept.retain(|draw| !set_by_the_user.contains(draw));
        Ok(kept)
    }

    /// Those with a field that has its text in force although they are drawn anew.
    fn as_in_force(&self, draws: &[usize], setup: Setup) -> Result<Vec<usize>> {
        if draws.is_empty() {
            return Ok(Vec::new());
        }
        let mut record = self.render.replay();
        let moments = self
            .earlier
            .draws
            .iter()
            .filter(|(_, entry)| entry.call.is_moment());
        record
            .draws
            .extend(moments.map(|(key, entry)| (key.clone(), entry.clone())));
        for draw in draws {
            record.draws.remove(&self.render.draws()[*draw].key);
        }
        let then = self.context.renderer.experiment(&Experiment {
            values: self.context.stored_values(),
            setup,
            ..self.context.experiment(Purpose::TestLookup, record)
        })?;
        let partners = self.render.pair(&then);
        let is_in_force = |field: &Field| {
            let text = partners[field.object]
                .and_then(|then| field::text_in_other(self.render.object_of(field), field, then));
            text.as_deref().map(str::trim) == self.in_force.0[field].current().map(str::trim)
        };
        let mut draws = draws.to_vec();
        draws.retain(|draw| self.fields(*draw).into_iter().any(is_in_force));
        Ok(draws)
    }
}
