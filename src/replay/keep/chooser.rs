//! Chooses the value of each draw, over the renders of one deploy.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::decide::{DrawFacts, Origin, decide};
use super::live_secrets::{self, Replacement};
use super::reason::Reason;
use super::trace::{self, Traces};
use super::{evidence, matching};
use crate::diagnostic::{Diagnostic, Result};
use crate::replay::adopt::Earlier;
use crate::replay::context::Context;
use crate::replay::record::{Entry, Key, Standing};
use crate::replay::render::Render;

pub struct Chooser<'a> {
    context: Context<'a>,
    earlier: &'a Earlier,
    /// The earlier entries, with the values that live Secrets have in their place.
    entries: BTreeMap<Key, Entry>,
    from_live_secrets: HashSet<Key>,
    /// The earlier entries that are not kept. No later render undoes that.
    renewed: HashMap<Key, Reason>,
    /// What the real calls have made in this deploy.
    drawn: HashSet<(Key, String)>,
    traces: Traces,
    /// Whether the chart's own switch for a new value may have been set since the last deploy.
    may_ask_for_new: bool,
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
    pub fn new(context: Context<'a>, earlier: &'a Earlier, values_changed: bool) -> Self {
        Self {
            context,
            earlier,
            entries: earlier.record.draws.clone(),
            from_live_secrets: HashSet::new(),
            renewed: HashMap::new(),
            drawn: HashSet::new(),
            traces: Traces::new(),
            may_ask_for_new: values_changed,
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
        let mut pairs = matching::pair(&self.entries, render, &self.traces);
        self.take_from_returning_secrets(render, &mut pairs)?;
        // What a render shows of one value can be trusted only once all have found their draws.
        let (draws, is_rendered) = self.next_entries(render, &pairs);
        if !is_rendered {
            return Ok(Choice::RenderAgain(draws));
        }
        let mut facts = self.facts(render, &pairs)?;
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
        let (draws, is_rendered) = self.next_entries(render, &pairs);
        if !is_rendered {
            return Ok(Choice::RenderAgain(draws));
        }
        let kept = render
            .draws()
            .iter()
            .zip(&reasons)
            .filter(|(_, reason)| reason.keeps());
        let kept = kept
            .filter_map(|(draw, _)| self.traces.get(&draw.key))
            .flatten()
            .collect();
        for warning in trace::overwritten(self.context, render, &kept) {
            self.warn(warning);
        }
        Ok(Choice::Rendered { draws, reasons })
    }

    /// Only for a draw that has no value in use elsewhere.
    fn take_from_returning_secrets(
        &mut self,
        render: &Render,
        pairs: &mut [Option<Key>],
    ) -> Result<()> {
        for (position, found) in live_secrets::in_returning_secrets(self.context.previous, render)?
        {
            let Replacement::Usable { value, private_key } = found else {
                continue;
            };
            let own_key = &render.draws()[position].key;
            let key = match &pairs[position] {
                Some(key) if self.entries[key].standing == Standing::Withdrawn => key.clone(),
                None if !pairs.iter().flatten().any(|key| key == own_key) => own_key.clone(),
                _ => continue,
            };
            let mut entry = render.entry(position);
            entry.places = render.places[position]
                .iter()
                .map(|it| it.address.clone())
                .collect();
            (entry.value, entry.private_key) = (value, private_key);
            self.entries.insert(key.clone(), entry);
            self.from_live_secrets.insert(key.clone());
            pairs[position] = Some(key);
        }
        Ok(())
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
                entry.standing = if is_withdrawn {
                    Standing::Withdrawn
                } else {
                    earlier.standing
                };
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
            entries.insert(draw.key.clone(), entry);
        }
        (entries, is_rendered)
    }

    fn facts(&mut self, render: &Render, pairs: &[Option<Key>]) -> Result<Vec<DrawFacts>> {
        let is_kept = |position: &usize| self.kept_entry(pairs[*position].as_ref()).is_some();
        let kept: Vec<usize> = (0..pairs.len()).filter(is_kept).collect();
        let mut all = evidence::of_places(self.context, render, &kept)?;
        for (position, replacement) in live_secrets::find(self.context.previous, render) {
            let Some(key) = pairs[position]
                .as_ref()
                .filter(|_| kept.binary_search(&position).is_ok())
            else {
                continue;
            };
            match (replacement, self.entries.get_mut(key)) {
                (Replacement::Usable { value, private_key }, Some(entry)) => {
                    (entry.value, entry.private_key) = (value, private_key);
                    self.from_live_secrets.insert(key.clone());
                }
                _ => all[position].is_replaced_unusably = true,
            }
        }
        if std::mem::take(&mut self.may_ask_for_new) {
            match evidence::kept_by_lookup(self.context, render, &kept) {
                Ok(draws) => draws.into_iter().for_each(|draw| all[draw].chart_asks_for_new = true),
                Err(_) => self.warnings.push(
                    Diagnostic::new("the chart does not render with the stored values, so a switch in yours that asks for a new password is not seen")
                        .hint("use --rotate"),
                ),
            }
        }
        let displaced = matching::Displaced::new(&self.entries, pairs);
        let now = jiff::Timestamp::now().as_second();
        for (position, (facts, draw)) in all.iter_mut().zip(render.draws()).enumerate() {
            facts.now = now;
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
            facts.loss = self.earlier.losses.get(key).copied();
            facts.origin = if self.from_live_secrets.contains(key) {
                Origin::LiveSecret
            } else if self.earlier.is_adopted {
                Origin::ReadBack
            } else if *key != draw.key {
                Origin::MovedCall
            } else {
                Origin::SameCall
            };
        }
        Ok(all)
    }
}
