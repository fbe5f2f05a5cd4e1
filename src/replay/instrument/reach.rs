//! Works out what has to be rewritten, so that as much of a chart as possible runs as it is.
//!
//! A named template *leads to a draw* if it makes one, or includes a template that does. So does
//! `tpl`, but only if some text among the chart's files or the values could make one.

use std::collections::HashSet;

use regex::bytes::Regex;

use super::call::{self, Product};
use super::lexer::{Action, Form, Operand};
use super::outline::{Body, Outline};

/// Functions after which the order of `keys` or `values` no longer shows.
const BLIND_TO_ORDER: [&str; 2] = ["sortAlpha", "len"];

#[derive(Default)]
pub struct Reach {
    /// The named templates that lead to a draw.
    pub names: HashSet<String>,
    /// Whether `tpl` does.
    pub texts: bool,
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
    texts: bool,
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
            ("tpl", _) => self.texts = true,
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
    /// `texts` are whatever might reach `tpl`; `None` if they are not all known.
    pub fn of(outlines: &[Outline], texts: Option<&[&[u8]]>) -> Self {
        let mut bodies = Vec::new();
        let mut literals: Vec<&[u8]> = Vec::new();
        for outline in outlines {
            for body in &outline.bodies {
                bodies.push((body.name, Uses::of(outline, body)));
            }
            for operand in outline.actions.iter().flat_map(|it| it.pipeline.operands()) {
                if let Form::Quoted(literal) = operand.form {
                    literals.push(literal);
                }
            }
        }
        let mut reach = Self {
            any: bodies.iter().any(|(_, uses)| uses.draws),
            ..Self::default()
        };
        reach.spread(&bodies);
        if bodies.iter().any(|(_, uses)| uses.texts) {
            reach.texts =
                texts.is_none_or(|texts| reach.may_draw_in(texts.iter().chain(&literals)));
            reach.any |= reach.texts;
            reach.spread(&bodies);
        }
        if reach.any {
            // Whether a chart keeps a value by itself shows in what it looks up.
            for outline in outlines {
                for body in &outline.bodies {
                    let mut operands = outline
                        .actions_of(body)
                        .flat_map(|it| it.pipeline.operands());
                    if operands.any(|operand| operand.word == "lookup") {
                        reach.names.extend(body.name.map(String::from));
                    }
                }
            }
            reach.spread(&bodies);
        }
        reach
    }

    /// Adds every name that leads to a draw by what is known so far.
    fn spread(&mut self, bodies: &[(Option<&str>, Uses)]) {
        loop {
            let known = self.names.len();
            for (name, uses) in bodies {
                let leads_to_a_draw = uses.draws
                    || uses.texts && self.texts
                    || uses.anything && self.any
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

    /// Whether an action in any of the texts has a word that could lead to a draw. The texts are
    /// raw files, in which a template may be quoted or folded, so this errs on the side of yes.
    fn may_draw_in<'a>(&self, texts: impl Iterator<Item = &'a &'a [u8]>) -> bool {
        let (Ok(action), Ok(word)) = (
            Regex::new(r"(?s-u)\{\{.*?(\}\}|\z)"),
            Regex::new(r"(?-u)[\w./-]+"),
        ) else {
            return true;
        };
        let leads_to_a_draw = |word: &str| {
            call::product_of(word.trim_matches('-')).is_some()
                || word.starts_with("now.")
                || word.ends_with(".Revision")
                || self.names.contains(word)
                || self.any
                    && (word == "lookup" || word.ends_with("BasePath") || is_file_name(word))
        };
        for action in texts.flat_map(|text| action.find_iter(text)) {
            let mut words = word.find_iter(action.as_bytes());
            if words.any(|word| str::from_utf8(word.as_bytes()).is_ok_and(leads_to_a_draw)) {
                return true;
            }
        }
        false
    }
}
