//! A stream of Kubernetes objects: its documents, the objects in each, and where an error lies.

use std::borrow::Cow;

use memchr::memmem;
use serde_json::Value;

use super::{Object, marks};
use crate::diagnostic::{Diagnostic, Place, Result};
use crate::yaml::{self, Document, SyntaxError, Tree};

/// The largest stream that becalm reads.
pub const MAX_BYTES: usize = 256 << 20;

/// One document of a stream.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    stream: &'a str,
    pub document: Document<'a>,
    /// The kind, if one plain line at the top level states it.
    pub kind: Option<&'a str>,
}

/// Spells out aliases that cross documents, if there are any, so that each document stands alone.
pub fn untangle(stream: &str) -> Result<Cow<'_, str>> {
    let anchored = |text: &str| {
        memchr::memchr_iter(b'&', text.as_bytes()).any(|at| {
            let named = text
                .as_bytes()
                .get(at + 1)
                .is_some_and(|next| next.is_ascii_alphanumeric() || b"_-".contains(next));
            named && text[..at].ends_with([' ', '\t', '\n', '[', '{', ','])
        })
    };
    if !anchored(stream) {
        return Ok(stream.into());
    }
    let dangles = |source: &Source| {
        let text = source.document.text;
        !source.is_definition()
            && text.contains('*')
            && Tree::parse(text).is_err_and(|error| error.dangling_alias)
    };
    if !sources(stream)?.iter().any(dangles) {
        return Ok(stream.into());
    }
    yaml::inline_shared_anchors(stream)
        .map(Cow::Owned)
        .map_err(|error| syntax_error(stream, &error))
}

pub fn sources(stream: &str) -> Result<Vec<Source<'_>>> {
    let documents = yaml::split(stream).map_err(|error| syntax_error(stream, &error))?;
    let finder = memmem::Finder::new(b"\nkind:");
    let source = |document| {
        let Document { text, .. } = document;
        let later = finder.find_iter(text.as_bytes()).map(|at| at + 1);
        let mut lines = text
            .starts_with("kind:")
            .then_some(0)
            .into_iter()
            .chain(later);
        let only = match (lines.next(), lines.next()) {
            (Some(first), None) => Some(first),
            _ => None,
        };
        Source {
            stream,
            document,
            kind: only
                .and_then(|at| text[at + "kind:".len()..].lines().next())
                .map(str::trim),
        }
    };
    Ok(documents.into_iter().map(source).collect())
}

/// `error.offset` is in the stream.
fn syntax_error(stream: &str, error: &SyntaxError) -> Diagnostic {
    let line = stream
        .as_bytes()
        .iter()
        .take(error.offset)
        .filter(|byte| **byte == b'\n')
        .count()
        + 1;
    let start = stream[..stream.floor_char_boundary(error.offset)]
        .rfind("\n---")
        .map_or(0, |at| at + 1);
    let text = stream[start..].split("\n---").next().unwrap_or_default();
    let fault = if error.past_limit {
        "past a limit"
    } else {
        "not valid YAML"
    };
    Diagnostic::new(format!("the input is {fault}: {}", error.problem)).at(Place {
        line: Some(line),
        ..guess_place(text)
    })
}

/// Names a document from its lines alone, as it may not parse.
fn guess_place(text: &str) -> Place {
    let word = |rest: &str| rest.trim().trim_matches(['"', '\'']).to_owned();
    let kind = text
        .lines()
        .find_map(|line| line.strip_prefix("kind:"))
        .map(word);
    let metadata = text
        .lines()
        .skip_while(|line| line.trim_end() != "metadata:")
        .skip(1);
    let mut fields = metadata
        .filter(|line| !line.trim().is_empty())
        .take_while(|line| line.starts_with(' '))
        .peekable();
    let indent = fields
        .peek()
        .map_or(0, |line| line.len() - line.trim_start().len());
    let name = fields.find_map(|line| line.get(indent..)?.strip_prefix("name:"));
    let template = text.lines().find_map(|line| {
        line.strip_prefix("# Source:").or_else(|| {
            line.trim()
                .strip_prefix(marks::HELM_FILENAME)?
                .strip_prefix(':')
        })
    });
    let object =
        kind.map(|kind| name.map_or_else(|| kind.clone(), |name| format!("{kind}/{}", word(name))));
    Place {
        line: None,
        object,
        template: template.map(word),
    }
}

impl<'a> Source<'a> {
    /// CRDs are most of a large chart's bytes, and no rule touches them.
    pub fn is_definition(&self) -> bool {
        self.kind == Some("CustomResourceDefinition")
    }

    pub fn parse(&self) -> Result<Tree<'a>> {
        Tree::parse(self.document.text).map_err(|error| self.in_stream(error))
    }

    /// The document's text once it means `value`; `None` if it already does.
    pub fn rewrite(&self, tree: &Tree, value: &Value) -> Result<Option<String>> {
        tree.rewrite(value).map_err(|error| self.in_stream(error))
    }

    /// Like `rewrite`, but a changed string is quoted as the chart quoted it wherever that reads back right, so that
    /// two renders with held values agree byte for byte.
    fn rewrite_in_style(&self, tree: &Tree, value: &Value) -> Result<String> {
        let draft = tree.overwrite_strings(value);
        // Most documents stay as they are, and need not be parsed again.
        if draft == self.document.text {
            return Ok(self.rewrite(tree, value)?.unwrap_or(draft));
        }
        match Tree::parse(&draft).and_then(|tree| tree.rewrite(value)) {
            Ok(corrected) => Ok(corrected.unwrap_or(draft)),
            Err(_) => Ok(self
                .rewrite(tree, value)?
                .unwrap_or_else(|| self.document.text.into())),
        }
    }

    fn in_stream(&self, error: SyntaxError) -> Diagnostic {
        let last = self.document.text.len().saturating_sub(1);
        syntax_error(
            self.stream,
            &SyntaxError {
                offset: self.document.offset + error.offset.min(last),
                ..error
            },
        )
    }

    /// The chart template that the document came from.
    pub fn template(&self) -> Option<String> {
        guess_place(self.document.text).template
    }

    /// Says that an error is about this object of the document.
    pub fn locate(&self, error: Diagnostic, object: &Value) -> Diagnostic {
        let comments = self
            .document
            .text
            .lines()
            .take_while(|line| line.starts_with('#'))
            .count();
        let line = memchr::memchr_iter(b'\n', &self.stream.as_bytes()[..self.document.offset])
            .count()
            + comments
            + 1;
        error.at(Place {
            line: Some(line),
            object: Some(object.id().to_string()),
            template: self.template(),
        })
    }
}

pub fn is_list(value: &Value) -> bool {
    value.kind().ends_with("List") && value["items"].is_array()
}

/// The objects in a document: itself, or the items of a List.
pub fn objects_in(root: &mut Value) -> Vec<&mut Value> {
    if is_list(root) {
        root["items"]
            .as_array_mut()
            .into_iter()
            .flatten()
            .flat_map(objects_in)
            .collect()
    } else if root.is_object() {
        vec![root]
    } else {
        Vec::new()
    }
}

/// Every object of a stream, in order.
pub fn objects(stream: &str) -> Result<Vec<Value>> {
    Ok(with_templates(stream)?
        .into_iter()
        .map(|(object, _)| object)
        .collect())
}

/// Every object of a stream with the chart template that it came from, if the stream says.
pub fn with_templates(stream: &str) -> Result<Vec<(Value, String)>> {
    let mut found = Vec::new();
    for source in sources(&untangle(stream)?)? {
        let template = source.template().unwrap_or_default();
        for object in objects_in(&mut source.parse()?.value()) {
            let template = object
                .annotation(marks::HELM_FILENAME)
                .unwrap_or(&template)
                .to_owned();
            found.push((object.take(), template));
        }
    }
    Ok(found)
}

/// The stream with its objects changed to these, which stand in the same order. `None` drops an object.
pub fn replace(stream: &str, objects: impl IntoIterator<Item = Option<Value>>) -> Result<String> {
    let mut objects = objects.into_iter();
    let mut text = String::with_capacity(stream.len());
    for source in sources(&untangle(stream)?)? {
        let tree = source.parse()?;
        let mut root = tree.value();
        let was_empty = root.is_null();
        for (place, object) in objects_in(&mut root).into_iter().zip(&mut objects) {
            *place = object.unwrap_or_default();
        }
        if is_list(&root)
            && let Some(items) = root["items"].as_array_mut()
        {
            items.retain(|item| !item.is_null());
        }
        if was_empty || !root.is_null() {
            text.push_str(source.document.separator);
            text.push_str(&source.rewrite_in_style(&tree, &root)?);
        }
    }
    Ok(text)
}

/// A stream of these objects.
pub fn stream_of<'v>(objects: impl IntoIterator<Item = &'v Value>) -> String {
    objects
        .into_iter()
        .map(|object| format!("---\n{}", yaml::document(object)))
        .collect()
}
