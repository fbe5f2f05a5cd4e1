//! The *record*: what one deploy leaves for the next. This is a stored format.
//!
//! It is a named template in the chart's copy, which is how the runtime reads it. Helm stores that
//! chart with the revision, so the record follows a rollback and goes with an uninstall, under any
//! storage driver, and is as secret as the manifest beside it.
//!
//! ```text
//! {"version": 2, "draws": {"5c1f0e3a9b7d2c44": {"call": "randAlphaNum", "arguments": "a1b2…",
//!   "value": "x7Kq…", "scope": "shop/templates/db.yaml",
//!   "places": [{"object": "/Secret//db", "field": "data.password", "line": "e3b0…"}]}}}
//! ```

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use wildmatch::WildMatch;

use crate::digest::Digest;
use crate::k8s::{Object, config};
use crate::release::stored_file;
use crate::replay::instrument::Call;

pub const FILE: &str = "templates/_becalm-record.tpl";
/// Version 2 only adds to an entry, so version 1 is read as it is.
const FORMAT_VERSION: u64 = 2;
/// Helm keeps ten revisions to roll back to, unless it is told otherwise.
const MAX_REPLACED: usize = 10;
const TEMPLATE_START: &str = r#"{{define "becalm.record"}}"#;
const TEMPLATE_END: &str = "{{end}}";

/// Names a draw by how the render got to it: the file, the call sites and the loop elements.
pub type Key = String;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub draws: BTreeMap<Key, Entry>,
    /// The texts that draw on their way through `tpl`.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub texts: BTreeSet<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pins: Vec<Pin>,
    /// The release's own objects that `lookup` did not find, as KIND/NAMESPACE/NAME.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub missing: BTreeSet<String>,
    /// Whether that was during an install.
    #[serde(skip_serializing_if = "is_default")]
    pub was_install: bool,
    /// For a chart that uses `lookup`, a digest of the values.
    #[serde(skip_serializing_if = "is_default")]
    pub values: String,
    /// See `release/expired_jobs.rs`.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub expiring_jobs: BTreeSet<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub hooks: HookNotes,
}

/// About the hooks with `becalm/hook: on-change`, each as KIND/NAMESPACE/NAME.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct HookNotes {
    /// On Helm 3, where only the runtime can edit a hook: those that it keeps from running.
    pub skipped: BTreeSet<String>,
    /// For each that reads config outside the release, a hash of that config.
    pub outside: BTreeMap<String, String>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub call: Call,
    /// A digest of the call's arguments. An empty one fits any.
    pub arguments: String,
    pub value: String,
    /// A certificate's key. Empty if it was never deployed, and so could not be read back.
    #[serde(default, skip_serializing_if = "is_default")]
    pub private_key: String,
    /// The template file in which it was drawn.
    pub scope: String,
    /// The call site in that file that led to it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub site: String,
    /// What the element of each `range` around it goes by, as JSON. A counter has `#` before it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub elements: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub places: Vec<Address>,
    /// A digest of the lines around its first place.
    #[serde(default, skip_serializing_if = "is_default")]
    pub section: String,
    /// A digest of the first of those lines, if that is not its own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub heading: String,
    /// A digest of each value that it has replaced on purpose, as after a leak. The latest comes last.
    #[serde(default, skip_serializing_if = "is_default")]
    pub replaced: Vec<String>,
    /// For a value without a place: the fields that were found to depend on it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub traced: Option<Vec<Address>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub standing: Standing,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Standing {
    #[default]
    Current,
    /// The deployed value could not be read back. This one only lets the chart render the same.
    StandIn,
    /// It was deployed once, and the manifest no longer shows it.
    Withdrawn,
    /// A rollback has brought back a value that this one had replaced. No stored record has this; see `successors.rs`.
    Undone,
}

/// Where a value landed, in a form that outlasts a render.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Address {
    /// GROUP/KIND/NAMESPACE/NAME, with `*` for a generated part of the name. The release's namespace is left out.
    pub object: String,
    pub field: String,
    /// A digest of the words before the value on its line.
    pub line: String,
}

/// A whole field that keeps its deployed value for as long as the chart computes the same for it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Pin {
    pub object: String,
    pub field: String,
    /// A digest of what the chart computes.
    pub computed: String,
    pub cause: PinCause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PinCause {
    /// It was made from a draw that cannot be read back.
    Unreadable,
    /// It has the order that `keys` or `values` gave under plain Helm.
    Order,
    /// It is a checksum that differs only by the chart's version, or by what `lookup` now finds.
    Checksum,
    /// Helm 4 changed its line breaks on the way through a plain post-renderer.
    LineBreaks,
    /// The filter, or an earlier becalm, took it for a stamp. It stays only until its pods restart anyway.
    FormerStamp,
}

/// Why a revision has no record to replay.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NoRecord {
    Absent,
    Damaged,
    TooNew,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// JSON that can stand in a template as text.
pub fn as_template_text(value: &Value) -> String {
    // Only inside a string can one brace follow another. Twice, for a run of three.
    let escape = |json: String| json.replace("{{", r"{\u007b");
    escape(escape(value.to_string()))
}

/// An object as the record names it.
pub fn name_of(object: &Value, name: &str, release_namespace: &str) -> String {
    let namespace = Some(object.namespace()).filter(|own| *own != release_namespace);
    [
        object.group(),
        object.kind(),
        namespace.unwrap_or_default(),
        name,
    ]
    .join("/")
}

fn digest(value: &str) -> String {
    Digest::of_bytes(value.trim().as_bytes()).mark(&Default::default())
}

impl Address {
    fn kind(&self) -> &str {
        self.object.split('/').nth(1).unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.object.rsplit('/').next().unwrap_or_default()
    }

    /// By kind and name.
    pub fn is_in(&self, object: &Value) -> bool {
        self.kind() == object.kind() && WildMatch::new(self.name()).matches(object.base_name())
    }

    pub fn is_same_field(&self, other: &Self) -> bool {
        self.object == other.object && self.field == other.field
    }

    /// The key, if this is content of a ConfigMap or Secret.
    pub fn content_key(&self) -> Option<&str> {
        self.field.strip_prefix("data.")
    }

    /// That content, in one of these objects.
    pub fn content_in<'v>(&self, objects: impl IntoIterator<Item = &'v Value>) -> Option<String> {
        let object = objects.into_iter().find(|object| self.is_in(object))?;
        Some(config::as_text(&config::content_at(
            object,
            self.content_key()?,
        )?))
    }
}

/// As the user names it in `--rotate`.
impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            out,
            "{}/{}:{}",
            self.kind(),
            self.name(),
            self.content_key().unwrap_or(&self.field)
        )
    }
}

impl Entry {
    /// Every field that is known to depend on it.
    pub fn addresses(&self) -> impl Iterator<Item = &Address> {
        self.places.iter().chain(self.traced.iter().flatten())
    }

    /// What [`Self::replaced`] is for the value that replaces this one.
    pub fn with_predecessors(&self) -> Vec<String> {
        let mut digests = self.replaced.clone();
        digests.push(digest(&self.value));
        digests.split_off(digests.len().saturating_sub(MAX_REPLACED))
    }

    pub fn has_replaced(&self, value: &str) -> bool {
        !self.replaced.is_empty() && self.replaced.contains(&digest(value))
    }

    /// Whether an experiment has found that no field depends on it, but for labels and annotations.
    pub fn is_unused(&self) -> bool {
        self.traced.as_ref().is_some_and(Vec::is_empty)
    }

    pub fn has_traces(&self) -> bool {
        self.traced
            .as_ref()
            .is_some_and(|fields| !fields.is_empty())
    }
}

impl Record {
    /// Whether a chart states the release's namespace makes no difference, and earlier records have it as stated.
    pub fn leave_out(&mut self, release_namespace: &str) {
        let stated = format!("/{release_namespace}/");
        let leave_out = |object: &mut String| {
            if let Some((at, _)) = object.match_indices('/').nth(1)
                && object[at..].starts_with(&stated)
            {
                object.replace_range(at..at + stated.len(), "//");
            }
        };
        for entry in self.draws.values_mut() {
            for address in entry
                .places
                .iter_mut()
                .chain(entry.traced.iter_mut().flatten())
            {
                leave_out(&mut address.object);
            }
        }
        for pin in &mut self.pins {
            leave_out(&mut pin.object);
        }
    }

    pub fn to_json(&self) -> Value {
        let mut json = serde_json::json!(self);
        json["version"] = FORMAT_VERSION.into();
        json
    }

    pub fn from_json(text: &[u8]) -> Result<Self, NoRecord> {
        let json: Value = serde_json::from_slice(text).map_err(|_| NoRecord::Damaged)?;
        match json["version"].as_u64() {
            Some(1..=FORMAT_VERSION) => serde_json::from_value(json).map_err(|_| NoRecord::Damaged),
            Some(version) if version > FORMAT_VERSION => Err(NoRecord::TooNew),
            _ => Err(NoRecord::Damaged),
        }
    }

    pub fn to_template(&self) -> String {
        [
            TEMPLATE_START,
            &as_template_text(&self.to_json()),
            TEMPLATE_END,
        ]
        .concat()
    }

    /// `chart` is what Helm stored with a revision.
    pub fn in_stored_chart(chart: &Value) -> Result<Self, NoRecord> {
        let file = stored_file(chart, FILE).ok_or(NoRecord::Absent)?;
        let json = file.strip_prefix(TEMPLATE_START.as_bytes());
        let json = json.and_then(|it| it.strip_suffix(TEMPLATE_END.as_bytes()));
        Self::from_json(json.ok_or(NoRecord::Damaged)?)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn stored(text: &str) -> Value {
        json!({"templates": [{"name": "templates/_becalm-record.tpl", "data": config::encode(text)}]})
    }

    #[test]
    fn version_1_opens_whole() {
        let mut json = json!({ "version": 1,
            "draws": {"k": {
                "call": "genCA", "arguments": "a", "value": "c", "private_key": "p", "scope": "s",
                "elements": ["\"e\""], "standing": "stand-in", "section": "d", "traced": [],
                "places": [{"object": "/Secret//db", "field": "data.ca", "line": "l"}],
            }},
            "texts": ["t"], "missing": ["Secret/n/db"], "was_install": true, "values": "v",
            "pins": [{"object": "o", "field": "f", "computed": "c", "cause": "checksum"}],
            "expiring_jobs": ["j"], "hooks": {"skipped": ["Job//m"], "outside": {"Job//m": "h"}},
        });
        let template = format!("{{{{define \"becalm.record\"}}}}{json}{{{{end}}}}");
        let record = Record::in_stored_chart(&stored(&template));
        json["version"] = 2.into();
        assert_eq!(record.map(|record| record.to_json()), Ok(json));
    }

    #[test]
    fn a_value_cannot_open_an_action() {
        let texts = ["{{ a }}", "{{{ b", "{{{{ c"].map(String::from).into();
        let record = Record {
            texts,
            ..Record::default()
        };
        assert_eq!(record.to_template().matches("{{").count(), 2);
        assert!(Record::in_stored_chart(&stored(&record.to_template())) == Ok(record));
    }

    #[test]
    fn each_way_to_have_none_is_told_apart() {
        let open = |json: &str| Record::from_json(json.as_bytes()).err();
        assert_eq!(
            open(r#"{"version": 3, "draws": 7}"#),
            Some(NoRecord::TooNew)
        );
        assert_eq!(
            open(r#"{"version": 1, "draws": 7}"#),
            Some(NoRecord::Damaged)
        );
        assert_eq!(open("{"), Some(NoRecord::Damaged));
        assert_eq!(
            Record::in_stored_chart(&json!({})).err(),
            Some(NoRecord::Absent)
        );
    }
}
