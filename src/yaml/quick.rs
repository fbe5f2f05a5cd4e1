//! A fast reader for the plain block style that most charts use.
//!
//! It only ever accepts or declines: each function returns `None` to decline. Anything unusual, and every error, is
//! left to libyaml. Tests and a fuzz target check that both give the same nodes. On large inputs it saves the filter
//! two thirds of its work; docs/speed.md has the figures.

use std::borrow::Cow;

use super::limits::MAX_NODES;
use super::nodes::{Node, Shape};

/// This reader recurses, with several calls for each level. Deeper documents are left to libyaml, which does not.
const MAX_DEPTH: usize = 60;
/// YAML limits a key to 1024 characters. Whatever comes near that is left to libyaml.
const MAX_KEY: usize = 1000;

/// Usual manifests have a node for about every ten bytes. Room for that many is reserved, up to a cap, since a huge
/// document may be one long string.
const BYTES_PER_NODE: usize = 10;
const MAX_RESERVED_NODES: usize = 1 << 16;

/// By byte: whether a plain scalar needs a closer look there.
const MAY_END_SCALAR: [bool; 256] = {
    let (mut table, mut bytes) = ([false; 256], b"\n:#,[]{}?".as_slice());
    while let [byte, rest @ ..] = bytes {
        (table[*byte as usize], bytes) = (true, rest);
    }
    table
};

pub fn parse(text: &str) -> Option<Vec<Node<'_>>> {
    if !is_ordinary(text) || !(text.is_empty() || text.ends_with('\n')) {
        return None;
    }
    let mut reader = Reader {
        text,
        at: 0,
        column: None,
        depth: 0,
        nodes: Vec::with_capacity((text.len() / BYTES_PER_NODE).min(MAX_RESERVED_NODES)),
    };
    reader.skip_to_content();
    if reader.column.is_some() {
        reader.collection()?;
    }
    if reader.column.is_some() || reader.nodes.len() > MAX_NODES {
        return None;
    }
    Some(reader.nodes)
}

/// Whether the text is free of tabs, unusual line breaks and the characters that YAML forbids.
fn is_ordinary(text: &str) -> bool {
    let unusual = |character: char| {
        character.is_control() && character != '\n'
            || matches!(
                character,
                '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
            )
    };
    // A fold, unlike `all`, has no early exit and so is vectorised.
    let is_printable_ascii = text.bytes().fold(true, |so_far, byte| {
        so_far & (matches!(byte, b' '..=b'~') | (byte == b'\n'))
    });
    is_printable_ascii || !text.contains(unusual)
}

struct Reader<'a> {
    text: &'a str,
    at: usize,
    /// The column of the next content; `None` at the end.
    column: Option<usize>,
    depth: usize,
    nodes: Vec<Node<'a>>,
}

impl<'a> Reader<'a> {
    /// The end of the text reads as a line break.
    fn byte(&self, at: usize) -> u8 {
        self.text.as_bytes().get(at).copied().unwrap_or(b'\n')
    }

    fn is_blank(&self, at: usize) -> bool {
        matches!(self.byte(at), b' ' | b'\n')
    }

    fn at_dash(&self) -> bool {
        self.byte(self.at) == b'-' && self.is_blank(self.at + 1)
    }

    fn line_end(&self) -> usize {
        let rest = self.text.as_bytes().get(self.at..).unwrap_or_default();
        self.at + memchr::memchr(b'\n', rest).unwrap_or(rest.len())
    }

    fn skip_spaces(&mut self) -> usize {
        let start = self.at;
        while self.byte(self.at) == b' ' {
            self.at += 1;
        }
        self.at - start
    }

    /// From the start of a line, passes blank lines and comments.
    fn skip_to_content(&mut self) {
        self.column = None;
        while self.at < self.text.len() {
            let column = self.skip_spaces();
            if !matches!(self.byte(self.at), b'\n' | b'#') {
                self.column = Some(column);
                return;
            }
            self.at = self.line_end() + 1;
        }
    }

    /// Passes the rest of the line, if it holds at most a comment.
    fn finish_line(&mut self) -> Option<()> {
        self.skip_spaces();
        match self.byte(self.at) {
            b'\n' => self.at += 1,
            b'#' if self.is_blank(self.at - 1) => self.at = self.line_end() + 1,
            _ => return None,
        }
        Some(())
    }

    #[inline(always)]
    fn push(&mut self, shape: Shape<'a>, start: usize, end: usize) {
        self.nodes.push(Node {
            shape,
            span: start..end,
            after: self.nodes.len() + 1,
        });
    }

    /// Reads a collection's content with `read`, which returns where it ends.
    fn nested(
        &mut self,
        shape: Shape<'a>,
        read: impl FnOnce(&mut Self) -> Option<usize>,
    ) -> Option<()> {
        let index = self.nodes.len();
        self.push(shape, self.at, self.at);
        self.depth += 1;
        if self.depth > MAX_DEPTH || index > MAX_NODES {
            return None;
        }
        let end = read(self)?;
        self.depth -= 1;
        self.nodes[index].span.end = end;
        self.nodes[index].after = self.nodes.len();
        Some(())
    }

    /// Reads a block mapping or sequence in the current column.
    fn collection(&mut self) -> Option<()> {
        let (column, sequence) = (self.column?, self.at_dash());
        let shape = if sequence {
            Shape::Sequence { flow: false }
        } else {
            Shape::Mapping { flow: false }
        };
        self.nested(shape, |reader| {
            loop {
                let value = if sequence {
                    reader.item(column)?
                } else {
                    reader.entry(column)?
                };
                if reader.column > Some(column) {
                    return None;
                }
                if reader.column < Some(column) || reader.at_dash() != sequence {
                    return Some(reader.nodes[value].span.end);
                }
            }
        })
    }

    /// Reads `key: value`, and returns the value's node.
    fn entry(&mut self, column: usize) -> Option<usize> {
        self.key(false)?;
        let node = self.nodes.len();
        self.value(column, true)?;
        Some(node)
    }

    /// Reads `- value`, and returns the value's node.
    fn item(&mut self, column: usize) -> Option<usize> {
        let (dash, node) = (self.at, self.nodes.len());
        self.at += 1;
        let gap = self.skip_spaces();
        if self.starts_collection() {
            self.column = Some(column + 1 + gap);
            self.collection()?;
        } else {
            self.at = dash + 1;
            self.value(column, false)?;
        }
        Some(node)
    }

    /// Looks ahead for a dash or a key, and consumes nothing.
    fn starts_collection(&mut self) -> bool {
        let (at, nodes) = (self.at, self.nodes.len());
        let starts = self.at_dash() || self.key(false).is_some();
        self.at = at;
        self.nodes.truncate(nodes);
        starts
    }

    fn key(&mut self, flow: bool) -> Option<()> {
        let start = self.at;
        self.scalar(flow)?;
        self.at += 1;
        let has_colon = self.byte(self.at - 1) == b':' && self.is_blank(self.at);
        if !has_colon || self.at - start >= MAX_KEY {
            return None;
        }
        Some(())
    }

    /// Reads what follows a colon or a dash in column `parent`.
    fn value(&mut self, parent: usize, after_key: bool) -> Option<()> {
        let indicator_end = self.at;
        if self.finish_line().is_some() {
            self.skip_to_content();
            if self.column == Some(parent) && after_key && self.at_dash() {
                return self.collection();
            } else if self.column <= Some(parent) {
                self.push(Shape::Plain("".into()), indicator_end, indicator_end);
                return Some(());
            } else if self.starts_collection() {
                return self.collection();
            }
        }
        if matches!(self.byte(self.at), b'|' | b'>') {
            self.block(parent)?;
        } else {
            self.inline(false)?;
            self.finish_line()?;
        }
        self.skip_to_content();
        Some(())
    }

    /// A scalar or a flow collection on one line.
    fn inline(&mut self, flow: bool) -> Option<()> {
        let (shape, closer) = match self.byte(self.at) {
            b'[' => (Shape::Sequence { flow: true }, b']'),
            b'{' => (Shape::Mapping { flow: true }, b'}'),
            _ => return self.scalar(flow),
        };
        self.nested(shape, |reader| {
            reader.at += 1;
            reader.skip_spaces();
            while reader.byte(reader.at) != closer {
                if closer == b'}' {
                    reader.key(true)?;
                    reader.skip_spaces();
                }
                reader.inline(true)?;
                reader.skip_spaces();
                match reader.byte(reader.at) {
                    b',' => reader.at += 1,
                    other if other != closer => return None,
                    _ => {}
                }
                reader.skip_spaces();
            }
            reader.at += 1;
            Some(reader.at)
        })
    }

    fn scalar(&mut self, flow: bool) -> Option<()> {
        let (start, text) = (self.at, self.text);
        match self.byte(start) {
            _ if self.nodes.len() > MAX_NODES => return None,
            quote @ (b'"' | b'\'') => return self.quoted(quote),
            b'-' if self.is_blank(start + 1) => return None,
            b'-' | b'.' if matches!(text.get(start..start + 3), Some("---" | "...")) => {
                return None;
            }
            b'?' | b':' | b',' | b'[' | b']' | b'{' | b'}' | b'#' | b'&' | b'*' | b'!' | b'|'
            | b'>' => return None,
            b'%' | b'@' | b'`' | b'\n' => return None,
            _ => {}
        }
        let mut end = start;
        loop {
            end += text
                .as_bytes()
                .get(end..)?
                .iter()
                .position(|byte| MAY_END_SCALAR[usize::from(*byte)])?;
            match self.byte(end) {
                b'\n' => break,
                b':' if self.is_blank(end + 1) => break,
                b'#' if self.byte(end - 1) == b' ' => break,
                b',' | b'[' | b']' | b'{' | b'}' if flow => break,
                b'?' if flow => return None,
                b':' if flow && !self.byte(end + 1).is_ascii_alphanumeric() => return None,
                _ => end += 1,
            }
        }
        let plain = text[start..end].trim_ascii_end();
        self.at = start + plain.len();
        self.push(Shape::Plain(plain.into()), start, self.at);
        Some(())
    }

    /// A quoted string on one line, with only the commonest escapes.
    fn quoted(&mut self, quote: u8) -> Option<()> {
        let (start, text) = (self.at, self.text);
        let escape = if quote == b'"' { b'\\' } else { quote };
        let mut value = Cow::Borrowed("");
        self.at += 1;
        loop {
            let stop =
                self.at + memchr::memchr3(quote, escape, b'\n', text.as_bytes().get(self.at..)?)?;
            value += &text[self.at..stop];
            value += match [self.byte(stop), self.byte(stop + 1)] {
                [b'\'', b'\''] => "'",
                [b'\\', b'"'] => "\"",
                [b'\\', b'\\'] => "\\",
                [b'\\', b'n'] => "\n",
                [b'\\', b't'] => "\t",
                [b'\\' | b'\n', _] => return None,
                _ => {
                    self.at = stop + 1;
                    self.push(Shape::Text(value), start, self.at);
                    return Some(());
                }
            };
            self.at = stop + 2;
        }
    }

    /// A `|` block whose first line holds text, or a `>` block of one plain paragraph.
    fn block(&mut self, parent: usize) -> Option<()> {
        let (start, chomping) = (self.at, self.byte(self.at + 1));
        self.at += 1 + usize::from(matches!(chomping, b'-' | b'+'));
        self.finish_line()?;
        let mut lines = self.text.get(self.at..)?.split_terminator('\n').peekable();
        let indent = lines.peek()?.bytes().position(|byte| byte != b' ')?;
        if indent <= parent {
            return None;
        }
        let mut value = String::new();
        for line in lines.take_while(|line| line.bytes().take(indent).all(|byte| byte == b' ')) {
            value.push_str(line.get(indent..).unwrap_or_default());
            value.push('\n');
            self.at += line.len() + 1;
        }
        let content = value.trim_end_matches('\n').len();
        if self.byte(start) == b'>' {
            if ["\n\n", "\n "]
                .iter()
                .any(|unfolded| value[..content].contains(unfolded))
            {
                return None;
            }
            value = value[..content].replace('\n', " ") + &value[content..];
        }
        match chomping {
            b'+' => {}
            b'-' => value.truncate(content),
            _ => value.truncate(content + 1),
        }
        self.push(
            Shape::Text(value.into()),
            start,
            self.text[..self.at].trim_ascii_end().len(),
        );
        Some(())
    }
}
