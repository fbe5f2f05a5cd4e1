//! Runs the rules over a stream, and splices the edited documents into it.

use std::borrow::Cow;
use std::collections::HashSet;

use super::hashes::Hashes;
use super::index::{Index, ObjectInfo};
use super::rules::{self, Notes};
use crate::diagnostic::Result;
use crate::digest::Digest;
use crate::k8s::manifest::{self, Source};
use crate::k8s::{Id, pod};
use crate::settings::Options;

/// Stands for an empty stream, because Helm 4 takes empty output for a failure.
pub const NOTHING: &str = "# becalm: there is nothing to render\n";

pub struct Rendered<'a> {
    /// The output in order. What no rule edited is borrowed from the input.
    pub pieces: Vec<Cow<'a, str>>,
    pub notes: Notes,
    /// Under the helper, the versioned objects that another object refers to, or may.
    pub mentioned: HashSet<Id>,
}

/// What the rules made of one document.
struct Outcome {
    document: usize,
    /// `None` if they changed nothing.
    text: Option<String>,
    notes: Notes,
}

/// Filters `stream`, which has been through [`manifest::untangle`].
///
/// `hidden_hooks` are the hooks that Helm 3 keeps from a post-renderer. They are read, since they may name an object
/// of the stream, but are neither edited nor printed.
pub fn render<'a>(
    stream: &'a str,
    hidden_hooks: &'a str,
    options: &'a Options,
) -> Result<Rendered<'a>> {
    let index = Index::new(stream, hidden_hooks, options)?;
    let hashes = Hashes::new(&index)?;

    let outcomes = index.each_document(|document, source| {
        let may_change =
            |info: &ObjectInfo| !info.hidden && (info.may_need_rules || hashes.has_mentions(info));
        if !index.in_document(document).iter().any(may_change) {
            return Ok(None);
        }
        edit_document(&index, &hashes, document, source).map(Some)
    })?;

    let mut notes = Notes::default();
    let mut pieces = Vec::new();
    let mut copied = 0;
    for outcome in outcomes {
        notes.append(outcome.notes);
        if let Some(text) = outcome.text {
            let document = index.sources[outcome.document].document;
            pieces.push(stream[copied..document.offset].into());
            pieces.push(text.into());
            copied = document.offset + document.text.len();
        }
    }
    pieces.push(stream[copied..].into());
    if stream.trim_start_matches('\u{feff}').trim().is_empty() {
        pieces = vec![NOTHING.into()];
    }

    let mut mentioned = HashSet::new();
    if options.helper.is_some() {
        mentioned.extend(hashes.mentioned().map(|info| info.id.clone()));
    }
    Ok(Rendered {
        pieces,
        notes,
        mentioned,
    })
}

fn edit_document(
    index: &Index,
    hashes: &Hashes,
    document: usize,
    source: &Source,
) -> Result<Outcome> {
    let tree = source.parse()?;
    let mut root = tree.value();
    let mut notes = Notes::default();
    let mut changed = false;

    let objects = manifest::objects_in(&mut root);
    for (info, object) in index.in_document(document).iter().zip(objects) {
        let edited = rules::apply(index, hashes, info, object, &mut notes)
            .map_err(|error| source.locate(error, object))?;
        if let Some(edited) = edited {
            *object = edited;
            changed = true;
        }
    }

    let text = if changed {
        source.rewrite(&tree, &root)?
    } else {
        None
    };
    Ok(Outcome {
        document,
        text,
        notes,
    })
}

/// The fingerprint of each workload and each versioned object of a stream, by its base name.
pub fn fingerprints(stream: &str, options: &Options) -> Result<Vec<(Id, Digest)>> {
    let index = Index::new(stream, "", options)?;
    let hashes = Hashes::new(&index)?;
    let found = index.each_object(
        |_, _| true,
        |info, object| {
            let templates = pod::templates(object);
            if info.hook || (!info.versioned && templates.is_empty()) {
                return None;
            }
            let fingerprint = hashes.fingerprint(info, object, &templates);
            Some((info.id.clone(), fingerprint))
        },
    )?;
    Ok(found.collect())
}
