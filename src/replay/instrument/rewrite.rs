//! Routes the calls of one body through the runtime.
//!
//! ```text
//! {{ randAlphaNum 16 | quote }}
//! {{ list $becalm $becalm_at "9f2c41d07a" "randAlphaNum" 16 | include "becalm.draw" | get $becalm | quote }}
//! ```
//!
//! `list` takes the call's arguments as they stand, and a piped one too. `include` can only return
//! text, so the runtime leaves the value in `$becalm` and returns its key. `$becalm_at` says how the
//! render got here: through which `include`s, and for which element of each `range`. The ten digits
//! are the *call site*.

use std::collections::HashMap;
use std::ops::Range;

use super::call::{self, Product};
use super::lexer::{Action, Form, Operand, Pipeline};
use super::outline::{Body, Outline};
use super::reach::{self, Reach};
use crate::digest::Canonical;

const DRAW: &str = r#" | include "becalm.draw" | get $becalm"#;
const COMPARISONS: [&str; 6] = ["eq", "ne", "lt", "le", "gt", "ge"];

/// Text to put in place of a range of the template.
pub type Edit = (Range<usize>, String);

#[derive(Default)]
pub struct Rewritten {
    /// In order, and without overlaps.
    pub edits: Vec<Edit>,
    /// Each call site with the offset of its action.
    pub sites: Vec<(String, usize)>,
}

/// The name of the rewritten twin of a named template, quoted.
pub fn twin_name(name: &str) -> String {
    format!(r#""becalm:{name}""#)
}

pub fn opening(trims: bool) -> &'static str {
    if trims { "{{- " } else { "{{" }
}

pub fn closing(trims: bool) -> &'static str {
    if trims { " -}}" } else { "}}" }
}

/// `owner` tells this body from others with the same text.
pub fn body(outline: &Outline, body: &Body, owner: &str, reach: &Reach) -> Rewritten {
    let mut rewriter = Rewriter {
        text: outline.text,
        reach,
        owner,
        action: 0..0,
        is_hashed: false,
        compares: false,
        seen: HashMap::new(),
        done: Rewritten::default(),
    };
    // For each action that awaits its `end`: how many edits there were once it was read.
    let mut unclosed: Vec<(&Action, usize)> = Vec::new();
    for action in outline.actions_of(body) {
        rewriter.action(action);
        match action.keyword {
            Some("if" | "range" | "with") => unclosed.push((action, rewriter.done.edits.len())),
            Some("end") => {
                if let Some((start, edits)) = unclosed.pop()
                    && start.keyword == Some("range")
                    && rewriter.done.edits.len() > edits
                {
                    rewriter.note_element(start);
                }
            }
            _ => {}
        }
    }
    let mut rewritten = rewriter.done;
    rewritten
        .edits
        .sort_by_key(|(range, _)| (range.start, range.end));
    rewritten
}

/// A part of the text with the edits that lie in it.
pub fn apply(text: &[u8], span: Range<usize>, edits: &[Edit]) -> Vec<u8> {
    let (mut result, mut done) = (Vec::new(), span.start);
    for (range, replacement) in edits {
        if range.start >= done && range.end <= span.end {
            result.extend(&text[done..range.start]);
            result.extend(replacement.as_bytes());
            done = range.end;
        }
    }
    result.extend(&text[done..span.end]);
    result
}

struct Rewriter<'a> {
    text: &'a [u8],
    reach: &'a Reach,
    owner: &'a str,
    /// The action that is being read, and whether it hashes something.
    action: Range<usize>,
    is_hashed: bool,
    /// Whether it compares something. A chart that asks "is this the first revision?" gets the truth.
    compares: bool,
    /// How often each wording has been a call site.
    seen: HashMap<&'a [u8], usize>,
    done: Rewritten,
}

impl Rewriter<'_> {
    fn replace(&mut self, range: Range<usize>, text: impl Into<String>) {
        self.done.edits.push((range, text.into()));
    }

    fn insert(&mut self, at: usize, text: impl Into<String>) {
        self.replace(at..at, text);
    }

    /// Names the call by its action and the text before it on its line, and not by a line number,
    /// so that it keeps its name when the chart around it changes.
    fn site(&mut self) -> String {
        /// Enough to tell two keys apart, and keeps the cost of a very long line linear.
        const LONGEST_LEAD: usize = 80;
        let lead = &self.text[self.action.start.saturating_sub(LONGEST_LEAD)..self.action.start];
        let lead_length = lead.iter().rev().take_while(|byte| **byte != b'\n').count();
        let wording = self.text[self.action.start - lead_length..self.action.end].trim_ascii();
        let count = self.seen.entry(wording).or_default();
        *count += 1;
        let mut form = Canonical::default();
        form.text(self.owner)
            .bytes(wording)
            .text(&count.to_string());
        let mut site = form.finish().mark(&Default::default());
        site.truncate(10);
        self.done.sites.push((site.clone(), self.action.start));
        site
    }

    /// The start of a command that hands its operands to the runtime.
    fn list(&mut self) -> String {
        format!(r#"list $becalm $becalm_at "{}""#, self.site())
    }

    /// The same for a twin, which takes the state, the way here and its context.
    fn list_for_twin(&mut self) -> String {
        let site = self.site();
        format!(r#"list $becalm (dict "up" $becalm_at "site" "{site}")"#)
    }

    fn note_element(&mut self, range: &Action) {
        let key = match range.pipeline.variables[..] {
            [key, _] => key,
            _ => "nil",
        };
        let end = closing(range.trims_after);
        let note =
            format!(r#"{{{{$becalm_at := dict "up" $becalm_at "key" {key} "element" .{end}"#);
        self.insert(range.span.end, note);
    }

    fn action(&mut self, action: &Action) {
        self.action = action.span.clone();
        let is_hash = |operand: &&Operand| operand.word.ends_with("sum");
        self.is_hashed = action.pipeline.operands().iter().any(is_hash);
        let is_comparison = |operand: &&Operand| COMPARISONS.contains(&operand.word);
        self.compares = action.pipeline.operands().iter().any(is_comparison);
        let mut context = None;
        if let Some(name) = &action.name
            && let Some(quoted) = name.quoted()
            && action.keyword != Some("define")
            && self.reach.names.contains(quoted)
        {
            let list = self.list_for_twin();
            let twin = twin_name(quoted);
            match action.pipeline.commands.last().and_then(|it| it.last()) {
                Some(last) => {
                    self.replace(name.span.clone(), format!("{twin} {list} ("));
                    context = Some(last.span.end);
                }
                None => self.replace(name.span.clone(), format!("{twin} {list} nil")),
            }
        }
        self.pipeline(&action.pipeline);
        if let Some(end) = context {
            self.insert(end, ")");
        }
    }

    fn pipeline(&mut self, pipeline: &Pipeline) {
        let mut commands = pipeline.commands.iter().peekable();
        while let Some(command) = commands.next() {
            let (first, mut arguments) = (&command[0], &command[1..]);
            let end = command.last().map_or(first.span.end, |last| last.span.end);
            let mut ending = (end..end, String::new());
            match (first.word, arguments.first().and_then(Operand::quoted)) {
                ("include", Some(name)) if !reach::is_file_name(name) => {
                    if self.reach.names.contains(name) {
                        let list = self.list_for_twin();
                        self.replace(first.span.start..arguments[0].span.end, list);
                        arguments = &arguments[1..];
                        ending.1 = format!(" | include {}", twin_name(name));
                    }
                }
                ("include", _) if self.reach.any => {
                    let list = format!("{} {}", self.list_for_twin(), self.is_hashed);
                    self.replace(first.span.clone(), list);
                    ending.1 = r#" | include "becalm.include""#.into();
                }
                ("tpl", _) => {
                    let list = self.list_for_twin();
                    self.replace(first.span.clone(), list);
                    ending.1 = r#" | include "becalm.tpl""#.into();
                }
                ("lookup", _) if self.reach.any => {
                    self.replace(first.span.clone(), "list $becalm ");
                    ending.1 = r#" | include "becalm.lookup" | get $becalm"#.into();
                }
                _ if reach::is_format_method(command) => {
                    self.format_method(first);
                    ending.1 = DRAW.into();
                }
                (function, _) => match call::product_of(function) {
                    Some(Product::Order) if reach::hides_order(commands.peek().copied()) => {}
                    None => self.operand(first, first.span.end),
                    Some(product) => {
                        let mut call = function.to_owned();
                        let is_hash = |next: &&Vec<Operand>| {
                            next.len() == 1 && call::HASHES.iter().any(|it| it.0 == next[0].word)
                        };
                        if product == Product::Text
                            && let Some(hash) = commands.next_if(is_hash)
                        {
                            call = format!("{function} | {}", hash[0].word);
                            ending.0.end = hash[0].span.end;
                        }
                        let list = self.list();
                        self.replace(first.span.clone(), format!(r#"{list} "{call}""#));
                        ending.1 = DRAW.into();
                    }
                },
            }
            for argument in arguments {
                self.operand(argument, argument.span.end);
            }
            if !ending.1.is_empty() {
                self.done.edits.push(ending);
            }
        }
    }

    /// `$time.Format "2006"` becomes a call with the time as its first argument.
    fn format_method(&mut self, operand: &Operand) {
        let list = self.list();
        let method = operand.span.end - call::FORMAT.len()..operand.span.end;
        self.insert(
            operand.span.start,
            format!(r#" {list} "{}" "#, call::FORMAT),
        );
        self.operand(operand, method.start);
        let is_on_the_dot = method.start == operand.span.start;
        self.replace(method, if is_on_the_dot { "." } else { "" });
    }

    /// Rewrites what is a call without being the start of a command. It ends before `end`.
    fn operand(&mut self, operand: &Operand, end: usize) {
        let call = reach::call_in(operand).filter(|call| *call != call::REVISION || !self.compares);
        let start = operand.span.start;
        match call {
            Some(call::REVISION) => {
                let list = self.list();
                self.insert(start, format!(r#" ({list} "{}" "#, call::REVISION));
            }
            Some(function) => {
                let draw = format!(r#"({} "{function}"{DRAW})"#, self.list());
                self.replace(start..start + function.len(), draw);
            }
            None => {}
        }
        if let Form::Brackets(inner) = &operand.form {
            self.pipeline(inner);
        }
        if call == Some(call::REVISION) {
            self.insert(end, format!("{DRAW})"));
        }
    }
}
