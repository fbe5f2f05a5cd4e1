//! Works out what has to be rewritten, so that as much of a chart as possible runs as it is.
//!
//! A named template *leads to a draw* if it makes one, or includes a template that does. So does
//! `tpl`, since its text may come from anywhere.

use std::collections::HashSet;

use super::call::{self, Product};
use super::lexer::{Action, Form, Operand};
use super::outline::{Body, Outline};

/// Functions after which the order of `keys` or `values` no longer shows.
const BLIND_TO_ORDER: [&str; 2] = ["sortAlpha", "len"];

#[derive(Clone, Default)]
pub struct Reach {
    /// The named templates that lead to a draw.
    pub names: HashSet<String>,

    /// Whether anything does.
    pub any: bool,
}

/// The call that an operand stands for, if it is one. `now.Unix` is a call of `now`.
pub fn call_in(operand: &Operand) -> Option<&'static str> {
    let word = operand.word;
    let is_revision = match word.strip_suffix(".Revision") {
        // `.Revision` and `$release.Revision` may be it too. The runtime goes by the value.
        Some(holder) => holder.ends_with(".Release") || !holder.contains('.'),
        None => false,
    };
    if is_revision {
        return Some(call::REVISION);
    }
    let function = word.split('.').next().unwrap_or_default();
    let bare = ["now", "uuidv4"].into_iter().find(|name| *name == function);
    bare.filter(|_| matches!(operand.form, Form::Word))
}

/// `$time.Format "2006"`. Without an argument, that is a field of the same name.
pub fn is_format_method(command: &[Operand]) -> bool {
    command.len() == 2 && command[0].word.ends_with(call::FORMAT)
}

/// Whether the command after this one sorts or counts its result.
pub fn hides_order(next: Option<&Vec<Operand>>) -> bool {
    next.is_some_and(|command| BLIND_TO_ORDER.contains(&command[0].word))
}

/// A template that Helm made of a file is named after its path.
pub fn is_file_name(name: &str) -> bool {
    name.contains("/templates/")
}

/// What one body does.
#[derive(Default)]
struct Uses<'t> {
    draws: bool,
    looks_up: bool,
    /// Whether it includes a file, or a template whose name it computes.
    anything: bool,
    names: Vec<&'t str>,
}

impl<'t> Uses<'t> {
    fn of(outline: &Outline<'t>, body: &Body) -> Self {
        let mut uses = Self::default();
        for action in outline.actions_of(body) {
            uses.add(action);
        }
        uses
    }

    fn add(&mut self, action: &Action<'t>) {
        if action.keyword != Some("define") {
            self.names
                .extend(action.name.as_ref().and_then(Operand::quoted));
        }
        let mut pipelines = vec![&action.pipeline];
        for operand in action.pipeline.operands() {
            self.draws |= call_in(operand).is_some();
            if let Form::Brackets(inner) = &operand.form {
                pipelines.push(inner);
            }
        }
        for commands in pipelines.iter().map(|pipeline| &pipeline.commands) {
            for (position, command) in commands.iter().enumerate() {
                self.add_command(command, commands.get(position + 1));
            }
        }
    }

    fn add_command(&mut self, command: &[Operand<'t>], next: Option<&Vec<Operand>>) {
        let function = command[0].word;
        match (function, command.get(1).and_then(Operand::quoted)) {
            ("tpl", _) => self.draws = true,
            ("lookup", _) => self.looks_up = true,
            ("include", Some(name)) if !is_file_name(name) => self.names.push(name),
            ("include", _) => self.anything = true,
            _ => match call::product_of(function) {
                _ if is_format_method(command) => self.draws = true,
                Some(Product::Order) => self.draws |= !hides_order(next),
                Some(_) => self.draws = true,
                None => {}
            },
        }
    }
}

impl Reach {
    pub fn of(outlines: &[Outline]) -> Self {
        let mut reach = Self::default();
        reach.add(outlines);
        reach
    }

    /// Takes in more templates, which may include those that are known.
    pub fn add(&mut self, outlines: &[Outline]) {
        let mut bodies = Vec::new();
        for outline in outlines {
            for body in &outline.bodies {
                bodies.push((body.name, Uses::of(outline, body)));
            }
        }
        self.any |= bodies.iter().any(|(_, uses)| uses.draws);
        loop {
            let known = self.names.len();
            for (name, uses) in &bodies {
                // Whether a chart keeps a value by itself shows in what it looks up.
                let leads_to_a_draw = uses.draws
                    || self.any && (uses.anything || uses.looks_up)
                    || uses.names.iter().any(|name| self.names.contains(*name));
                if leads_to_a_draw && let Some(name) = name {
                    self.names.insert((*name).to_owned());
                }
            }
            if self.names.len() == known {
                return;
            }
        }
    }
}
