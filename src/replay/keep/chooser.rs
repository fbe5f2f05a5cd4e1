//! Chooses the value of each draw, over the renders of one deploy.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::decide::{DrawFacts, Origin, decide};
use super::evidence::in_force::{Found, InForce, Takeover};
use super::evidence::lookups::LookupTest;
use super::evidence::trace::{self, Dependents, Traces};
use super::reason::Reason;
use super::{evidence, matching};
use crate::diagnostic::{Diagnostic, Result};
use crate::replay::adopt::StartingRecord;
use crate::replay::context::Context;
use crate::replay::record::{Entry, Key, Standing};
use crate::replay::render::Render;

pub struct Chooser<'a> {
    context: Context<'a>,
    earlier: &'a StartingRecord,
    /// The earlier entries, with the values that live Secrets have in their place.
    entries: BTreeMap<Key, Entry>,
    /// Those that have such a value, and why.
    taken_over: HashMap<Key, Origin>,
    /// The earlier entries that are not kept. No later render undoes that.
    renewed: HashMap<Key, Reason>,
    /// What the real calls have made in this deploy.
    drawn: HashSet<(Key, String)>,
    traces: Traces,
    values_changed: bool,
    /// For each draw that was tested, whether the chart itself asks for a new value.
    chart_asks: HashMap<Key, bool>,
    /// Of the last render that had its values.
    pub dependents: Dependents,
    pub in_force: InForce,
    pub warnings: Vec<Diagnostic>,
}

/// The chosen values, as entries for the record.
pub enum Choice {
    /// The render has them all. There is a reason for each of its draws.
    Rendered {
        draws: BTreeMap<Key, Entry>,
        reasons: Vec<Reason>,
    },
    RenderAgain(BTreeMap<Key, Entry>),
}

impl<'a> Chooser<'a> {
    pub fn new(context: Context<'a>, earlier: &'a StartingRecord, values_changed: bool) -> Self {
        Self {
            context,
            earlier,
            entries: earlier.record.draws.clone(),
            taken_over: HashMap::new(),
            renewed: HashMap::new(),
            drawn: HashSet::new(),
            traces: Traces::new(),
            values_changed,
            chart_asks: HashMap::new(),
            dependents: Dependents::new(),
            in_force: InForce::default(),
            warnings: Vec::new(),
        }
    }

    /// `outdated` are the moments that are to be the present.
    pub fn choose(&mut self, render: &Render, outdated: &HashSet<usize>) -> Result<Choice> {
        let fresh = render.draws().iter().filter(|draw| draw.is_fresh);
        self.drawn
            .extend(fresh.map(|draw| (draw.key.clone(), draw.value.clone())));
        match trace::traces(self.context, render, &self.entries, &self.traces) {
            Ok(traces) => self.traces = traces,
            Err(_) => self.warn(Diagnostic::new(
                "the chart does not render with other generated values, so those that it does not show go by their calls alone",
            )),
        }
        let mut pairs = matching::pair(self.context, &self.entries, render, &self.traces);
        // What a render shows of one value can be trusted only once all have found their draws.
        let (draws, is_rendered) = self.next_entries(render, &pairs);
        if !is_rendered {
            return Ok(Choice::RenderAgain(draws));
        }
        self.dependents = trace::dependents(self.context, render, &self.traces)?;
        self.in_force = InForce::read(self.context.deploy, render, &self.dependents)?;
        let mut facts = evidence::of_fields(
            self.context.deploy,
            render,
            &self.dependents,
            &self.in_force,
            &self.earlier.record,
        );
        self.take_over(render, &mut pairs, &mut facts);
        // A certificate can be read back only once its authority has been.
        if let (draws, false) = self.next_entries(render, &pairs) {
            return Ok(Choice::RenderAgain(draws));
        }
        self.test_lookups(render, &pairs);
        self.add_history(render, &pairs, &mut facts);
        let new_inputs = self.new_inputs().len();
        let mut reasons = vec![Reason::FirstUse; pairs.len()];
        // Backwards, since a new certificate needs the key of the authority before it.
        let mut signers = HashSet::new();
        for (position, draw) in render.draws().iter().enumerate().rev() {
            let (key, facts) = (pairs[position].as_ref(), &mut facts[position]);
            facts.is_outdated = outdated.contains(&position);
            facts.needs_its_key |= signers.contains(draw.value.as_str());
            let reason = match key.and_then(|key| self.renewed.get(key)) {
                Some(reason) => *reason,
                None => decide(key.map(|key| &self.entries[key]), facts),
            };
            if !reason.keeps() {
                self.renewed.extend(key.map(|key| (key.clone(), reason)));
                if !render.places[position].is_empty() {
                    signers.extend(draw.signer());
                }
            }
            reasons[position] = reason;
        }
        self.renew_second_draws(render, &pairs, &reasons);
        if self.new_inputs().len() > new_inputs {
            // At another time, or with another key, the chart may decide otherwise.
            self.chart_asks.retain(|_, asks| *asks);
        }
        let (draws, is_rendered) = self.next_entries(render, &pairs);
        if !is_rendered {
            return Ok(Choice::RenderAgain(draws));
        }

        Ok(Choice::Rendered { draws, reasons })
    }

    /// Gives each draw the value that the cluster has in its place, where that is another.
    fn take_over(&mut self, render: &Render, pairs: &mut [Option<Key>], facts: &mut [DrawFacts]) {
        let mut takeover = Takeover::new(render, &self.in_force);
        let mut paired: HashSet<Key> = pairs.iter().flatten().cloned().collect();
        for (position, (draw, fields)) in render.draws().iter().zip(&self.dependents).enumerate() {
            let key = pairs[position].as_ref();
            if !draw.is_recorded()
                || key.is_some_and(|key| {
                    self.renewed.contains_key(key) || self.taken_over.contains_key(key)
                })
            {
                continue;
            }
            let earlier = key.map(|key| &self.entries[key]);
            let is_in_use = earlier.is_some_and(|entry| entry.standing != Standing::Withdrawn)
                && fields.iter().any(|field| self.in_force.0[field].is_managed);
            let (value, private_key) = match takeover.of(position, fields, is_in_use) {
                Some(Found::Value { value, private_key }) => (value, private_key),
                Some(Found::Unusable) => {
                    facts[position].is_replaced_unusably = true;
                    continue;
                }
                None => continue,
            };
            let mut entry = Entry {
                value,
                private_key,
                traced: self.traces.get(&draw.key).cloned(),
                ..render.entry(position)
            };
            match earlier {
                Some(earlier)
                    if earlier.value != entry.value && earlier.standing != Standing::Undone =>
                {
                    entry.replaced = earlier.with_predecessors()
                }
                Some(earlier)
                    if earlier.value == entry.value && earlier.standing == Standing::Current =>
                {
                    continue;
                }
                _ => {}
            }
            let mut key = key.unwrap_or(&draw.key).clone();
            while earlier.is_none() && !paired.insert(key.clone()) {
                key.push('+');
            }
            let is_asked = fields
                .iter()
                .any(|field| self.in_force.0[field].is_to_be_kept);
            self.taken_over.insert(
                key.clone(),
                if is_asked {
                    Origin::KeepValue
                } else {
                    Origin::LiveSecret
                },
            );
            self.entries.insert(key.clone(), entry);
            pairs[position] = Some(key);
        }
    }

    /// The times that have moved on and the secrets that are replaced. A chart may make its own choices by them.
    fn new_inputs(&self) -> Vec<&Key> {
        let mut keys = Vec::new();
        for (key, reason) in &self.renewed {
            if *reason == Reason::ObjectChanges || reason.retires_the_earlier() {
                keys.push(key);
            }
        }
        keys
    }

    /// Finds out for which draws the chart itself asks for a new value. With the same inputs, it cannot have changed its
    /// mind about one that is in the record.
    fn test_lookups(&mut self, render: &Render, pairs: &[Option<Key>]) {
        let test = LookupTest {
            context: self.context,
            render,
            dependents: &self.dependents,
            in_force: &self.in_force,
            earlier: &self.earlier.record,
            renewed: self.new_inputs(),
        };
        let has_other_inputs = self.values_changed && self.context.stored_values().is_some()
            || !test.renewed.is_empty();
        let (mut suspects, mut unrecorded) = (Vec::new(), Vec::new());
        for (position, (draw, key)) in render.draws().iter().zip(pairs).enumerate() {
            let is_settled = key.as_ref().is_some_and(|key| {
                self.renewed.contains_key(key)
                    || self.taken_over.get(key) == Some(&Origin::KeepValue)
            });
            if has_other_inputs
                && !is_settled
                && !self.chart_asks.contains_key(&draw.key)
                && !test.fields(position).is_empty()
            {
                suspects.push(position);
                if key.as_ref().is_none_or(|key| {
                    *key != draw.key || self.entries[key].standing == Standing::Withdrawn
                }) {
                    unrecorded.push(position);
                }
            }
        }
        let asked = test.asked_for_by_the_chart(&suspects, &unrecorded);
        for draw in suspects {
            let asks = asked.as_ref().is_ok_and(|asked| asked.contains(&draw));
            self.chart_asks
                .insert(render.draws()[draw].key.clone(), asks);
        }
        if asked.is_err() {
            self.warn(
            Diagnostic::new("the chart does not render with the stored values, so a switch in yours that asks for a new password is not seen")
                .hint("use --rotate"),
        );
        }
    }

    fn warn(&mut self, warning: Diagnostic) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// A checksum over a named template makes that template's calls a second time. Those draws follow
    /// the ones that they stand for, so that the checksum moves when the Secret does.
    fn renew_second_draws(&mut self, render: &Render, pairs: &[Option<Key>], reasons: &[Reason]) {
        let mut renewed_calls = HashMap::new();
        for (position, draw) in render.draws().iter().enumerate() {
            if pairs[position].is_some()
                && !reasons[position].keeps()
                && !draw.call.is_moment()
                && !render.places[position].is_empty()
            {
                renewed_calls.insert((draw.sites.last(), &draw.elements), reasons[position]);
            }
        }
        for (draw, key) in render.draws().iter().zip(pairs) {
            if let Some(reason) = renewed_calls.get(&(draw.sites.last(), &draw.elements))
                && let Some(key) = key
                && self.traces.get(&draw.key).is_some_and(Vec::is_empty)
            {
                self.renewed.entry(key.clone()).or_insert(*reason);
            }
        }
    }

    fn kept_entry(&self, key: Option<&Key>) -> Option<&Entry> {
        self.entries
            .get(key.filter(|key| !self.renewed.contains_key(*key))?)
    }

    /// An entry for each draw that has its value, and whether the render already shows them all.
    fn next_entries(&self, render: &Render, pairs: &[Option<Key>]) -> (BTreeMap<Key, Entry>, bool) {
        let (mut entries, mut is_rendered) = (BTreeMap::new(), true);
        let mut keyless = HashSet::new();
        for (position, draw) in render
            .draws()
            .iter()
            .enumerate()
            .filter(|(_, draw)| draw.is_recorded())
        {
            let mut entry = render.entry(position);
            if entry.places.is_empty() {
                entry.traced = self.traces.get(&draw.key).cloned();
            }
            if let Some(earlier) = self.kept_entry(pairs[position].as_ref()) {
                is_rendered &= earlier.value == draw.value
                    && (earlier.private_key.is_empty() || earlier.private_key == draw.private_key);
                let mut is_withdrawn =
                    !earlier.places.is_empty() && entry.places.is_empty() && !draw.call.is_moment();
                if earlier.has_traces() && entry.traced.as_ref().is_some_and(Vec::is_empty) {
                    // It keeps its fields, since a change in one of them may be its return.
                    is_withdrawn = true;
                    entry.traced = earlier.traced.clone();
                }
                entry.standing = match earlier.standing {
                    _ if is_withdrawn => Standing::Withdrawn,
                    Standing::Undone => Standing::Current,
                    standing => standing,
                };
                entry.replaced = earlier.replaced.clone();
                entry.value = earlier.value.clone();
                entry.private_key = earlier.private_key.clone();
                if entry.private_key.is_empty() {
                    keyless.insert(earlier.value.as_str());
                }
            } else if !self.drawn.contains(&(draw.key.clone(), draw.value.clone())) {
                is_rendered = false;
                continue;
            } else if draw.signer().is_some_and(|signer| keyless.contains(signer)) {
                // The runtime could not sign it.
                entry.standing = Standing::StandIn;
            }
            if let Some(key) = &pairs[position]
                && self
                    .renewed
                    .get(key)
                    .is_some_and(Reason::retires_the_earlier)
            {
                entry.replaced = self.entries[key].with_predecessors();
            }
            entries.insert(draw.key.clone(), entry);
        }
        (entries, is_rendered)
    }

    /// Adds the facts that do not follow from the render alone.
    fn add_history(&self, render: &Render, pairs: &[Option<Key>], all: &mut [DrawFacts]) {
        let displaced = matching::Displaced::new(&self.entries, pairs);
        let now = jiff::Timestamp::now().as_second();
        for (position, (facts, draw)) in all.iter_mut().zip(render.draws()).enumerate() {
            facts.now = now;
            facts.chart_asks_for_new = self.chart_asks.get(&draw.key) == Some(&true);
            facts.displaces = displaced.by(draw, &render.places[position]);
            let Some(key) = &pairs[position] else {
                continue;
            };
            facts.is_shown |= self.entries[key].standing == Standing::Withdrawn
                && self.entries[key].has_traces()
                && self
                    .traces
                    .get(&draw.key)
                    .is_some_and(|fields| !fields.is_empty());
            facts.loss = self
                .earlier
                .losses
                .get(key)
                .copied()
                .filter(|_| !self.taken_over.contains_key(key));
            facts.origin = if let Some(origin) = self.taken_over.get(key) {
                *origin
            } else if self.earlier.is_adopted {
                Origin::ReadBack
            } else if *key != draw.key {
                Origin::MovedCall
            } else {
                Origin::SameCall
            };
        }
    }
}
