//! Divides a template file into *bodies*: its top level, and each `define` or `block`.

use std::ops::Range;

use super::lexer::{self, Action, Form, Malformed, Operand};

pub struct Outline<'t> {
    pub text: &'t [u8],
    pub actions: Vec<Action<'t>>,
    /// The top level comes first.
    pub bodies: Vec<Body<'t>>,
}

#[derive(Default)]
pub struct Body<'t> {
    /// `None` for the top level.
    pub name: Option<&'t str>,
    /// What lies between its `define` and its `end`.
    pub span: Range<usize>,
    /// The positions of those two among the actions.
    pub delimiters: Option<(usize, usize)>,
    /// The positions of its own actions, which leaves out those of the bodies inside it.
    pub actions: Vec<usize>,
    /// The positions of the bodies directly inside it.
    pub inner: Vec<usize>,
}

impl<'t> Outline<'t> {
    pub fn of(text: &'t [u8]) -> Result<Self, Malformed> {
        let actions = lexer::actions(text)?;
        let mut bodies = vec![Body {
            span: 0..text.len(),
            ..Body::default()
        }];
        // For each action that awaits its `end`: its position, and the body that it stands in.
        let mut unclosed: Vec<(usize, usize)> = Vec::new();
        let mut current = 0;
        for (position, action) in actions.iter().enumerate() {
            let malformed = Malformed(action.span.start);
            match action.keyword {
                Some("define" | "block") => {
                    let name = action.name.as_ref().and_then(Operand::quoted);
                    let inner = bodies.len();
                    bodies.push(Body {
                        name: Some(name.ok_or(malformed)?),
                        ..Body::default()
                    });
                    bodies[current].inner.push(inner);
                    bodies[current].actions.push(position);
                    unclosed.push((position, current));
                    current = inner;
                    continue;
                }
                Some("if" | "range" | "with") => unclosed.push((position, current)),
                Some("end") => {
                    let (opening, outer) = unclosed.pop().ok_or(malformed)?;
                    if outer != current {
                        bodies[current].span = actions[opening].span.end..action.span.start;
                        bodies[current].delimiters = Some((opening, position));
                        current = outer;
                        continue;
                    }
                }
                _ => {}
            }
            bodies[current].actions.push(position);
        }
        match unclosed.pop() {
            Some((opening, _)) => Err(Malformed(actions[opening].span.start)),
            None => Ok(Self {
                text,
                actions,
                bodies,
            }),
        }
    }

    pub fn actions_of<'a>(&'a self, body: &'a Body) -> impl Iterator<Item = &'a Action<'t>> {
        body.actions.iter().map(|position| &self.actions[*position])
    }

    /// The `define` and the `end` around a body.
    pub fn delimiters_of(&self, body: &Body) -> Option<(&Action<'t>, &Action<'t>)> {
        let (opening, closing) = body.delimiters?;
        Some((&self.actions[opening], &self.actions[closing]))
    }

    /// Whether a body has nothing but white space, comments and `define`s. Go lets no such body
    /// replace another of the same name.
    pub fn is_blank(&self, body: &Body) -> bool {
        let mut holes: Vec<Range<usize>> = Vec::new();
        for action in self.actions_of(body) {
            let is_comment = action.keyword.is_none() && action.pipeline.commands.is_empty();
            if is_comment {
                holes.push(action.span.clone());
            } else if action.keyword != Some("define") {
                return false;
            }
        }
        for inner in &body.inner {
            if let Some((opening, closing)) = self.delimiters_of(&self.bodies[*inner]) {
                holes.push(opening.span.start..closing.span.end);
            }
        }
        holes.push(body.span.end..body.span.end);
        holes.sort_by_key(|hole| hole.start);
        let mut done = body.span.start;
        for hole in holes {
            if !self.text[done..hole.start].trim_ascii().is_empty() {
                return false;
            }
            done = hole.end;
        }
        true
    }

    /// The operands such as `.` and `.a.b`, where no `with` or `range` has given the dot another value.
    pub fn uses_of_the_context<'a>(&'a self, body: &'a Body) -> Vec<&'a Operand<'t>> {
        struct Open {
            is_with: bool,
            moves_the_dot: bool,
        }
        let starts_at_the_dot = |operand: &&Operand| {
            let rest = operand.word.strip_prefix('.');
            let is_field =
                rest.is_some_and(|it| !it.starts_with(|first: char| first.is_ascii_digit()));
            matches!(operand.form, Form::Word) && is_field
        };
        let (mut uses, mut unclosed) = (Vec::new(), Vec::<Open>::new());
        for action in self.actions_of(body) {
            if let (Some("else"), Some(open)) = (action.keyword, unclosed.last_mut()) {
                open.moves_the_dot = false;
            }
            if unclosed.iter().all(|open| !open.moves_the_dot) {
                uses.extend(
                    action
                        .pipeline
                        .operands()
                        .into_iter()
                        .filter(starts_at_the_dot),
                );
            }
            match (action.keyword, unclosed.last_mut()) {
                (Some("else"), Some(open)) => {
                    open.moves_the_dot = open.is_with && !action.pipeline.commands.is_empty();
                }
                (Some(keyword @ ("if" | "range" | "with")), _) => unclosed.push(Open {
                    is_with: keyword == "with",
                    moves_the_dot: keyword != "if",
                }),
                (Some("end"), _) => drop(unclosed.pop()),
                _ => {}
            }
        }
        uses
    }
}
