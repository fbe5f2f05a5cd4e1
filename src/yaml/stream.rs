//! Splits a stream into documents, as Kubernetes does: by `---` lines, before any parsing.

use serde::de::IgnoredAny;

use super::tree::{Anchors, SyntaxError, Tree};

const MAX_DOCUMENTS: usize = 1_000_000;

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
        return check_count(&documents, 0).map(|()| documents);
    }
    let first = stream.len() - stream.trim_start_matches('\u{feff}').len();
    let later = memchr::memmem::find_iter(stream.as_bytes(), b"\n---").map(|at| at + 1);
    let mut documents = Vec::new();
    let (mut separator, mut offset) = (&stream[..first], first);
    for start in stream[first..]
        .starts_with("---")
        .then_some(first)
        .into_iter()
        .chain(later)
    {
        let line = stream[start..]
            .split_inclusive('\n')
            .next()
            .unwrap_or_default();
        let rest = line[3..].trim();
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
        (separator, offset) = (line, start + line.len());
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
    let (mut documents, mut offset) = (Vec::new(), 0);
    while let Some(value) = values.next().filter(|_| documents.len() < MAX_DOCUMENTS) {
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
    let limit = 20 * stream.len() + (1 << 20);
    for document in split(stream)? {
        inlined.push_str(document.separator);
        let in_stream = |error: SyntaxError| SyntaxError {
            offset: document.offset + error.offset,
            ..error
        };
        let tree = Tree::parse_after(document.text, &anchors).map_err(in_stream)?;
        inlined.push_str(
            tree.rewrite(&tree.value())
                .map_err(in_stream)?
                .as_deref()
                .unwrap_or(document.text),
        );
        anchors.extend(
            tree.anchors
                .iter()
                .map(|(name, node)| (name.clone(), tree.value_at(*node))),
        );
        if inlined.len() > limit {
            let problem = "aliases expand past 1 MiB plus 20 times the stream's size";
            return Err(SyntaxError::limit(problem, document.offset));
        }
    }
    Ok(inlined)
}
