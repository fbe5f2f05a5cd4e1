//! Reads the actions of a Go template, far enough to find where each command starts and ends.
//!
//! ```text
//! password: {{- $p := default (randAlphaNum 16) .Values.password | quote }}
//!               ^^    ^^^^^^^ ^^^^^^^^^^^^^^^^^ ^^^^^^^^^^^^^^^^   ^^^^^
//!         variable    one command of three operands                another
//! ```
//!
//! It works on bytes, since Go's templates need not be UTF-8.

use std::ops::Range;

use memchr::memmem;

/// No real template nests brackets like this, and reading them takes stack.
const MAX_DEPTH: usize = 100;
const KEYWORDS: [&str; 10] = [
    "if", "else", "end", "range", "with", "define", "block", "template", "break", "continue",
];

/// The offset at which a text stops being a template.
#[derive(Debug, PartialEq)]
pub struct Malformed(pub usize);

/// Everything from a `{{` to its `}}`.
pub struct Action<'t> {
    pub span: Range<usize>,
    /// Whether it takes away the white space before it, and after it.
    pub trims_before: bool,
    pub trims_after: bool,
    /// `else` also stands for `else if` and `else with`.
    pub keyword: Option<&'t str>,
    /// The template that `define`, `block` or `template` names.
    pub name: Option<Operand<'t>>,
    pub pipeline: Pipeline<'t>,
}

#[derive(Default)]
pub struct Pipeline<'t> {
    /// Those before `:=` or `=`.
    pub variables: Vec<&'t str>,
    /// None is empty.
    pub commands: Vec<Vec<Operand<'t>>>,
}

pub struct Operand<'t> {
    pub span: Range<usize>,
    /// A function, variable, field or number. After brackets, the fields that follow them.
    pub word: &'t str,
    pub form: Form<'t>,
}

pub enum Form<'t> {
    Word,
    /// What stands between the quotes.
    Quoted(&'t [u8]),
    Brackets(Pipeline<'t>),
}

impl<'t> Operand<'t> {
    pub fn quoted(&self) -> Option<&'t str> {
        match self.form {
            Form::Quoted(bytes) => str::from_utf8(bytes).ok(),
            _ => None,
        }
    }
}

impl<'t> Pipeline<'t> {
    /// Every operand, at any depth.
    pub fn operands(&self) -> Vec<&Operand<'t>> {
        let mut found = Vec::new();
        for operand in self.commands.iter().flatten() {
            found.push(operand);
            if let Form::Brackets(inner) = &operand.form {
                found.extend(inner.operands());
            }
        }
        found
    }
}

/// The actions in order. A comment is an action with nothing in it.
pub fn actions(text: &[u8]) -> Result<Vec<Action<'_>>, Malformed> {
    let mut lexer = Lexer { text, at: 0 };
    let mut actions = Vec::new();
    let opening = memmem::Finder::new(b"{{");
    while let Some(distance) = opening.find(lexer.rest()) {
        lexer.at += distance;
        actions.push(lexer.action()?);
    }
    Ok(actions)
}

fn is_space(byte: &u8) -> bool {
    b" \t\r\n".contains(byte)
}

struct Lexer<'t> {
    text: &'t [u8],
    at: usize,
}

impl<'t> Lexer<'t> {
    fn rest(&self) -> &'t [u8] {
        self.text.get(self.at..).unwrap_or_default()
    }

    fn take(&mut self, expected: &str) -> bool {
        let is_next = self.rest().starts_with(expected.as_bytes());
        if is_next {
            self.at += expected.len();
        }
        is_next
    }

    fn skip_space(&mut self) {
        self.at += self.rest().iter().take_while(|byte| is_space(byte)).count();
    }

    fn action(&mut self) -> Result<Action<'t>, Malformed> {
        let start = self.at;
        self.take("{{");
        let trims_before = self.rest().get(1).is_some_and(is_space) && self.take("-");
        self.skip_space();
        let (mut keyword, mut name) = (None, None);
        if self.take("/*") {
            self.at += memmem::find(self.rest(), b"*/").ok_or(Malformed(start))? + "*/".len();
        } else {
            keyword = self.keyword();
        }
        match keyword {
            Some("else") => drop(self.keyword()),
            Some("define" | "block" | "template") => name = Some(self.operand(0)?),
            _ => {}
        }
        let pipeline = self.pipeline(0)?;
        let trims_after = self.take("-");
        if !self.take("}}") {
            return Err(Malformed(self.at));
        }
        Ok(Action {
            span: start..self.at,
            trims_before,
            trims_after,
            keyword,
            name,
            pipeline,
        })
    }

    /// A dot or a dollar sign may follow it at once, as in `with.Values`.
    fn keyword(&mut self) -> Option<&'t str> {
        let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'_';
        let word = &self.rest()[..self.rest().iter().take_while(is_part).count()];
        let keyword = KEYWORDS.into_iter().find(|it| it.as_bytes() == word)?;
        self.at += keyword.len();
        self.skip_space();
        Some(keyword)
    }

    fn word(&mut self) -> &'t str {
        let is_part = |byte: &&u8| {
            byte.is_ascii_alphanumeric() || b"_$.+-".contains(byte) || !byte.is_ascii()
        };
        let length = self.rest().iter().take_while(is_part).count();
        let word = str::from_utf8(&self.rest()[..length]).unwrap_or_default();
        self.at += word.len();
        word
    }

    /// Reads up to the closing bracket or the end of the action.
    fn pipeline(&mut self, depth: usize) -> Result<Pipeline<'t>, Malformed> {
        let mut pipeline = Pipeline::default();
        let mut command: Vec<Operand> = Vec::new();
        loop {
            self.skip_space();
            let is_at_end = [")", "}}", "-}}"]
                .iter()
                .any(|end| self.rest().starts_with(end.as_bytes()));
            if is_at_end || self.take("|") {
                if !command.is_empty() {
                    pipeline.commands.push(std::mem::take(&mut command));
                }
                if is_at_end {
                    return Ok(pipeline);
                }
            } else if self.take(":=") || self.take("=") {
                pipeline.variables = command.drain(..).map(|operand| operand.word).collect();
            } else if !self.take(",") {
                command.push(self.operand(depth)?);
            }
        }
    }

    fn operand(&mut self, depth: usize) -> Result<Operand<'t>, Malformed> {
        let start = self.at;
        let form = match self.rest().first() {
            Some(quote @ (b'"' | b'\'' | b'`')) => Form::Quoted(self.quoted(*quote)?),
            Some(b'(') if depth < MAX_DEPTH => {
                self.at += 1;
                let inner = self.pipeline(depth + 1)?;
                if !self.take(")") {
                    return Err(Malformed(start));
                }
                Form::Brackets(inner)
            }
            _ => Form::Word,
        };
        let word = match form {
            Form::Quoted(_) => "",
            _ => self.word(),
        };
        if self.at == start {
            return Err(Malformed(start));
        }
        Ok(Operand {
            span: start..self.at,
            word,
            form,
        })
    }

    fn quoted(&mut self, quote: u8) -> Result<&'t [u8], Malformed> {
        let start = self.at;
        self.at += 1;
        loop {
            match self.rest().first() {
                None => return Err(Malformed(start)),
                Some(b'\\') if quote != b'`' => self.at += 2,
                Some(byte) if *byte == quote => {
                    self.at += 1;
                    return Ok(&self.text[start + 1..self.at - 1]);
                }
                Some(_) => self.at += 1,
            }
        }
    }
}
