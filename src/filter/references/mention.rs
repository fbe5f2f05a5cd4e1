//! A place where one object spells the name of another, and how to write a new name there.

use std::collections::HashSet;
use std::ops::Range;

use serde_json::Value;

use crate::filter::index::{Index, ObjectNumber};
use crate::k8s::config;
use crate::yaml::path::Path;

/// A word that equals the name of a versioned object, and refers to that object or may.
#[derive(Clone, Debug)]
pub struct Mention {
    /// The object that is named.
    pub target: ObjectNumber,
    pub meaning: Meaning,
    /// The string that holds the word.
    pub path: Path,
    /// Where the word is in that string, once it has been decoded.
    pub(super) range: Range<usize>,
    pub(super) encoding: Encoding,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    /// A field through which a pod or a controller reads config: `configMapRef: {name: settings}`.
    ConfigRead,
    /// Any other reference that is beyond doubt: `kubectl wait job/migrate`.
    Reference,
    /// An item of `resourceNames` in an RBAC rule that covers other kinds too. The old name may be that of a Service,
    /// say, so it has to stay beside the new one.
    SharedListItem,
    /// It may or may not refer to the object: `--wait-for=migrate`. It is never rewritten.
    Doubtful,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Encoding {
    Plain,
    /// As in the `data` of a Secret.
    Base64,
}

impl Mention {
    pub fn is_reference(&self) -> bool {
        self.meaning != Meaning::Doubtful
    }
}

/// Rewrites each reference among the mentions to the name that `name_of` gives for its target.
///
/// The mentions are in the order in which the search found them.
pub fn rename<'n>(
    object: &mut Value,
    mentions: &[Mention],
    name_of: impl Fn(ObjectNumber) -> &'n str,
) {
    let (shared, replaced): (Vec<&Mention>, Vec<&Mention>) = mentions
        .iter()
        .filter(|mention| mention.is_reference())
        .partition(|mention| mention.meaning == Meaning::SharedListItem);
    for in_one_string in replaced.chunk_by(|a, b| a.path == b.path) {
        replace_in_string(object, in_one_string, &name_of);
    }
    for in_one_list in shared.chunk_by(|a, b| a.path.parent() == b.path.parent()) {
        add_to_list(object, in_one_list, &name_of);
    }
}

/// Rewrites references to the names that the chart gave, so that filtered output hashes as its input did.
pub fn restore_base_names(index: &Index, object: &mut Value, mentions: &[Mention]) {
    rename(object, mentions, |target| &index.objects[target].id.name);
}

fn replace_in_string<'n>(
    object: &mut Value,
    mentions: &[&Mention],
    name_of: impl Fn(ObjectNumber) -> &'n str,
) {
    let Mention { path, encoding, .. } = mentions[0];
    let Some(written) = path.get(object).as_str() else {
        return;
    };
    let old = match encoding {
        Encoding::Plain => written.to_owned(),
        Encoding::Base64 => config::decode_text(written).unwrap_or_default(),
    };

    let mut new = String::new();
    let mut copied = 0;
    for mention in mentions {
        // A word can name objects of two kinds. The second mention then overlaps the first, and is passed over.
        if let Some(between) = old.get(copied..mention.range.start) {
            new.push_str(between);
            new.push_str(name_of(mention.target));
            copied = mention.range.end;
        }
    }
    new.push_str(&old[copied..]);

    if new != old {
        let written = match encoding {
            Encoding::Plain => new,
            Encoding::Base64 => config::encode(&new),
        };
        path.set(object, written.into());
    }
}

fn add_to_list<'n>(
    object: &mut Value,
    mentions: &[&Mention],
    name_of: impl Fn(ObjectNumber) -> &'n str,
) {
    let Some(Value::Array(list)) = mentions[0].path.parent().get_mut(object) else {
        return;
    };
    let mut listed: HashSet<String> = list
        .iter()
        .filter_map(Value::as_str)
        .map(String::from)
        .collect();
    for mention in mentions {
        let name = name_of(mention.target);
        if listed.insert(name.into()) {
            list.push(name.into());
        }
    }
}
