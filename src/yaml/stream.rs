//! Splits a stream into documents, as Kubernetes does: by `---` lines, before any parsing.

use serde::de::IgnoredAny;

use super::error::SyntaxError;
use super::limits::{ALIAS_LIMIT_IN_WORDS, MAX_DOCUMENTS, alias_allowance};
use super::nodes::Anchors;
use super::parse::parse;
use super::splice;

/// The separators and texts of a stream's documents, joined in order, are the stream.
#[derive(Clone, Copy, Debug)]
pub struct Document<'a> {
    /// The `---` line before the text, if there is one.
    pub separator: &'a str,
    pub text: &'a str,
    /// Where the text starts in the stream.
    pub offset: usize,
}

/// An error's offset is in the stream.
pub fn split(stream: &str) -> Result<Vec<Document<'_>>, SyntaxError> {
    if let Some(documents) = json_values(stream) {
        check_count(&documents, 0)?;
        return Ok(documents);
    }
    let bom = stream.len() - stream.trim_start_matches('\u{feff}').len();
    let on_first_line = stream[bom..].starts_with("---").then_some(bom);
    let on_later_lines = memchr::memmem::find_iter(stream.as_bytes(), b"\n---").map(|at| at + 1);

    let mut documents = Vec::new();
    let mut separator = &stream[..bom];
    let mut offset = bom;
    for start in on_first_line.into_iter().chain(on_later_lines) {
        let line = stream[start..]
            .split_inclusive('\n')
            .next()
            .unwrap_or_default();
        let rest = line["---".len()..].trim();
        if !rest.is_empty() && !rest.starts_with('#') {
            return Err(SyntaxError::new(
                "only a comment may follow `---` on its line",
                start,
            ));
        }
        check_count(&documents, start)?;
        documents.push(Document {
            separator,
            text: &stream[offset..start],
            offset,
        });
        separator = line;
        offset = start + line.len();
    }
    documents.push(Document {
        separator,
        text: &stream[offset..],
        offset,
    });
    Ok(documents)
}

fn check_count(documents: &[Document], offset: usize) -> Result<(), SyntaxError> {
    if documents.len() < MAX_DOCUMENTS {
        return Ok(());
    }
    Err(SyntaxError::limit(
        format!("the stream has more than {MAX_DOCUMENTS} documents"),
        offset,
    ))
}

/// JSON objects one after another, as `kubectl -o json` prints them.
fn json_values(stream: &str) -> Option<Vec<Document<'_>>> {
    if !stream.trim_start().starts_with('{') {
        return None;
    }
    let mut values = serde_json::Deserializer::from_str(stream).into_iter::<IgnoredAny>();
    let mut documents = Vec::new();
    let mut offset = 0;
    while documents.len() < MAX_DOCUMENTS
        && let Some(value) = values.next()
    {
        value.ok()?;
        let end = stream.len() - stream[values.byte_offset()..].trim_start().len();
        documents.push(Document {
            separator: "",
            text: &stream[offset..end],
            offset,
        });
        offset = end;
    }
    Some(documents)
}

/// Spells out aliases to anchors of earlier documents, which Helm 4 leaves behind when it splits a List.
///
/// Lines keep their numbers.
pub fn inline_shared_anchors(stream: &str) -> Result<String, SyntaxError> {
    let mut anchors = Anchors::new();
    let mut inlined = String::with_capacity(stream.len());
    for document in split(stream)? {
        inlined.push_str(document.separator);
        let in_stream = |error: SyntaxError| SyntaxError {
            offset: document.offset + error.offset,
            ..error
        };
        let parsed = parse(document.text, &anchors).map_err(in_stream)?;
        // Rewriting a document to its own value changes nothing but such aliases.
        let rewritten = splice::rewrite(&parsed, &parsed.value()).map_err(in_stream)?;
        inlined.push_str(rewritten.as_deref().unwrap_or(document.text));
        for (name, node) in &parsed.anchors {
            anchors.insert(name.clone(), parsed.value_at(*node));
        }
        if inlined.len() > alias_allowance(stream) {
            let problem = format!("aliases expand past {ALIAS_LIMIT_IN_WORDS} the stream's size");
            return Err(SyntaxError::limit(problem, document.offset));
        }
    }
    Ok(inlined)
}
