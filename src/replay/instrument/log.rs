//! What the runtime reports of one render. It arrives as a document in the stream.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;

use super::call::{Call, FORMAT, Product};
use crate::diagnostic::{Diagnostic, Result};
use crate::helm::{Version, documents};
use crate::k8s::{Object, config, manifest, marks};
use crate::replay::record::{Entry, Key};

const KIND: &str = "BecalmLog";
/// Among the arguments of `genSignedCert`.
const SIGNER_POSITION: usize = 4;

#[derive(Default, Deserialize)]
pub struct Log {
    /// In the order in which they were made.
    #[serde(deserialize_with = "in_order")]
    pub draws: Vec<Draw>,
    /// Whether `lookup` found each KIND/NAMESPACE/NAME.
    pub lookups: BTreeMap<String, bool>,
    /// The texts for `tpl` that may draw, by their digest.
    pub texts: BTreeMap<String, String>,
    /// The output of files, by their name: on Helm 3, of those that have a hook.
    pub files: BTreeMap<String, String>,
    /// Whether `files` has all output, and Helm's own stream none.
    pub is_verbatim: bool,
    /// The digests of the files in the `crds/` of enabled subcharts.
    pub crds: BTreeMap<String, bool>,
    pub release: String,
    pub upgrade: bool,
}

/// One call of a function whose result is not decided by its arguments.
#[derive(Clone, Deserialize)]
pub struct Draw {
    #[serde(default)]
    pub key: Key,
    pub call: Call,
    /// The arguments, and their digest.
    pub given: Vec<Value>,
    pub arguments: String,
    pub value: String,
    pub private_key: String,
    /// Whether the real call was made, rather than the record read.
    pub is_fresh: bool,
    pub scope: String,
    /// The call sites of the `include`s that led to it, and then its own.
    pub sites: Vec<String>,
    pub elements: Vec<String>,

    /// The files that Helm was rendering when it was used. A checksum adds its own to the scope.
    pub files: BTreeMap<String, bool>,
    position: usize,
}

fn in_order<'de, D: serde::Deserializer<'de>>(
    input: D,
) -> std::result::Result<Vec<Draw>, D::Error> {
    let by_key = BTreeMap::<Key, Draw>::deserialize(input)?;
    let mut draws: Vec<Draw> = by_key
        .into_iter()
        .map(|(key, draw)| Draw { key, ..draw })
        .collect();
    draws.sort_by_key(|draw| draw.position);
    Ok(draws)
}

impl Draw {
    pub fn product(&self) -> Product {
        self.call.product()
    }

    /// The certificate of the authority that signs this one.
    pub fn signer(&self) -> Option<&str> {
        if !self.call.function().starts_with("genSignedCert") {
            return None;
        }
        self.given.get(SIGNER_POSITION)?.as_str()
    }

    /// The key that a certificate is made for, if the call does not make one itself.
    pub fn given_key(&self) -> Option<&str> {
        if !self.call.function().ends_with("WithKey") {
            return None;
        }
        self.given.last()?.as_str()
    }

    /// For a date: Go's layout, such as `2006-01-02`.
    pub fn layout(&self) -> &str {
        let layout = match self.call.function() {
            FORMAT => self.given.last(),
            "htmlDate" | "htmlDateInZone" => return "2006-01-02",
            _ => self.given.first(),
        };
        layout.and_then(Value::as_str).unwrap_or_default()
    }

    /// For a time: how `{{ now }}` prints it, up to its zone.
    pub fn bare_time(&self) -> Option<String> {
        if self.product() != Product::Time {
            return None;
        }
        let (day, rest) = self.value.split_once('T')?;
        Some(format!("{day} {}", rest.split(['Z', '+', '-']).next()?))
    }

    /// Whether the next deploy needs it. The order of `keys` is fixed anyway, and the notes tell
    /// the present time.
    pub fn is_recorded(&self) -> bool {
        self.product() != Product::Order
            && !(self.call.is_moment() && self.scope.ends_with("NOTES.txt"))
    }

    /// An entry that replays it.
    pub fn entry(&self) -> Entry {
        Entry {
            call: self.call.clone(),
            arguments: self.arguments.clone(),
            value: self.value.clone(),
            private_key: self.private_key.clone(),
            scope: self.scope.clone(),
            elements: self.elements.clone(),
            site: self.sites.first().cloned().unwrap_or_default(),
            ..Entry::default()
        }
    }
}

impl Log {
    /// Gives the stream without the log, and the log. A chart that was not copied has an empty one.
    pub fn take_from(stream: String) -> Result<(String, Self)> {
        let sources = manifest::sources(&stream)?;
        let Some(source) = sources.iter().find(|source| source.kind == Some(KIND)) else {
            return Ok((stream, Self::default()));
        };
        // A parser's message could quote a generated value.
        let unreadable = || Diagnostic::new("cannot read the log of the chart's generated values");
        let json = config::decode(source.parse()?.value().text("log")).ok_or_else(unreadable)?;
        let log = serde_json::from_slice(&json).map_err(|_| unreadable())?;
        let document = source.document;
        let before = &stream[..document.offset - document.separator.len()];
        let mut after = &stream[document.offset + document.text.len()..];
        if document.separator.is_empty() {
            after = after.strip_prefix("---\n").unwrap_or(after);
        }
        Ok(([before, after].concat(), log))
    }

    /// The hooks that Helm 3 keeps out of the stream, each with its template.
    pub fn hidden_hooks(&self, version: Version) -> Result<Vec<(Value, String)>> {
        let mut hooks = Vec::new();
        if self.is_verbatim {
            return Ok(hooks);
        }
        for (template, output) in &self.files {
            for document in documents::split(output, version) {
                if document.contains(marks::HOOK) {
                    let own = manifest::objects(&document)?
                        .into_iter()
                        .filter(Object::is_hook);
                    hooks.extend(own.map(|hook| (hook, template.clone())));
                }
            }
        }
        Ok(hooks)
    }

    /// Whether `lookup` found this object; `None` if the chart did not ask for it.
    pub fn looked_up(&self, object: &Value, namespace: &str) -> Option<bool> {
        self.lookups.get(&lookup_name(object, namespace)).copied()
    }

    /// Those of the objects that the chart asked for, and that `lookup` found or did not.
    pub fn lookups_among(
        &self,
        objects: &[Value],
        namespace: &str,
        found: bool,
    ) -> BTreeSet<String> {
        let asked = objects
            .iter()
            .filter(|object| self.looked_up(object, namespace) == Some(found));
        asked.map(|object| lookup_name(object, namespace)).collect()
    }
}

fn lookup_name(object: &Value, namespace: &str) -> String {
    let id = object.id().or_in(namespace);
    format!("{}/{}/{}", id.kind, id.namespace, id.name)
}
