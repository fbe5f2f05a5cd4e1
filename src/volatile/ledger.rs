//! Which holes hold the same generated value. Times, revisions and orders are not in it: they are held place by place.

use std::collections::HashMap;

use super::experiment::{self, Experiment};
use super::hole::{Class, Hole};
use super::past::{Past, runs_after_install};
use super::recalled::Recalled;
use super::token::Token;
use super::{certificate, opaque};
use crate::k8s::Object;

/// Shorter values are the same only if they agree in the extra renders too.
const SHORTEST_UNIQUE: usize = 5;

#[derive(Default)]
pub struct Ledger {
    pub tokens: Vec<Token>,
    /// For a field's position and one of its holes, the token.
    pub token_of: HashMap<(usize, usize), usize>,
    by_value: HashMap<(String, Vec<String>), usize>,
}

impl Ledger {
    pub fn new(fields: &[Recalled], experiment: &Experiment, past: &Past) -> Self {
        let mut ledger = Self::default();
        // A hook that did not run was never given to the cluster, so what other objects had counts first.
        let mut positions: Vec<usize> = (0..fields.len()).collect();
        positions
            .sort_by_key(|position| experiment.objects[fields[*position].field.object].is_hook());
        for position in positions {
            ledger.enter(position, &fields[position], experiment, past);
        }
        ledger.heed_hidden_hooks(experiment);
        ledger
    }

    fn enter(
        &mut self,
        position: usize,
        Recalled { field, old, .. }: &Recalled,
        experiment: &Experiment,
        past: &Past,
    ) {
        let object = &experiment.objects[field.object];
        let may_introduce = field.may_hold_its_own(&experiment.objects);
        let hides = |name| format!("it hides the value {name}, which changed");
        let objection = past
            .objection(object)
            .or_else(|| opaque::changed_input(field, experiment, past).map(hides));
        let is_generated = |(_, hole): &(usize, &Hole)| {
            !matches!(hole.class, Class::Time | Class::Revision | Class::Shuffled)
        };
        for (index, hole) in field.holes.iter().enumerate().filter(is_generated) {
            let canonical = |text: &str| {
                if hole.class == Class::Pem {
                    certificate::canonical(text)
                } else {
                    text.to_owned()
                }
            };
            let value = field.value(hole);
            let distinction = match hole.class {
                Class::Escaped => vec![old[index].clone().unwrap_or_default()],
                _ if value.len() < SHORTEST_UNIQUE => hole.seen.clone(),
                _ => Vec::new(),
            };
            let identity = (canonical(value), distinction);
            if !may_introduce
                && hole.class != Class::Escaped
                && !self.by_value.contains_key(&identity)
            {
                continue;
            }
            let number = *self.by_value.entry(identity).or_insert_with(|| {
                self.tokens.push(Token::new(
                    hole,
                    value,
                    format!("{} {}", object.name(), field.path),
                ));
                self.tokens.len() - 1
            });
            let token = &mut self.tokens[number];
            token.objects.insert(field.object);
            token.objection = token.objection.take().or(objection.clone());
            if !object.is_hook() || token.recalled.is_empty() {
                token.recalled.extend(old[index].as_deref().map(canonical));
            }
            self.token_of.insert((position, index), number);
        }
    }

    fn heed_hidden_hooks(&mut self, experiment: &Experiment) {
        for hook in experiment
            .probes
            .iter()
            .flat_map(|probe| &probe.hidden_hooks)
            .filter(|hook| runs_after_install(hook))
        {
            let texts = experiment::places(hook)
                .into_iter()
                .filter_map(|(path, value)| experiment::unfold(hook, &path, value));
            let text = texts.collect::<Vec<_>>().join("\n");
            for token in self
                .tokens
                .iter_mut()
                .filter(|token| token.objection.is_none() && token.is_seen_in(&text))
            {
                token.objection = Some(format!(
                    "the hook {} uses it too, and Helm 3 lets nothing edit hooks",
                    hook.id()
                ));
            }
        }
    }
}
