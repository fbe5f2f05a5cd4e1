//! The canonical form of a value, and its hash.
//!
//! This is a stored format: hashes are in users' pod templates and Job names, so a change here restarts every pod.
//! Golden tests pin it.

use hmac::{Hmac, Mac};
use serde_json::{Map, Value};
use sha2::{Digest as _, Sha256};

/// Hexadecimal digits in a name's suffix, and in any other hash that becalm writes.
pub const NAME_DIGITS: usize = 10;
const MARK_DIGITS: usize = 16;

/// Mappings that mean the same whether empty or absent. Others may not: an empty selector selects everything.
const OPTIONAL_MAPPINGS: [&str; 6] = [
    "metadata",
    "labels",
    "annotations",
    "resources",
    "nodeSelector",
    "matchLabels",
];

/// Mappings of strings, in which Kubernetes reads a null as an empty string.
const STRING_MAPPINGS: [&str; 4] = ["labels", "annotations", "nodeSelector", "matchLabels"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Digest([u8; 32]);

impl Digest {
    pub fn of_bytes(bytes: &[u8]) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    pub fn of_value(value: &Value) -> Self {
        Canonical::default().value(value).finish()
    }

    /// What may be published of the digest. With a key it cannot be used to test guesses at the input.
    pub fn mark(&self, key: &HashKey) -> String {
        let keyed = key.0.as_ref().map(|mac| {
            mac.clone()
                .chain_update(self.0)
                .finalize()
                .into_bytes()
                .into()
        });
        hex::encode(&keyed.unwrap_or(self.0)[..MARK_DIGITS / 2])
    }
}

#[derive(Clone, Default)]
pub struct HashKey(Option<Hmac<Sha256>>);

impl HashKey {
    /// An empty key is no key.
    pub fn new(key: &[u8]) -> Self {
        Self(Hmac::new_from_slice(key).ok().filter(|_| !key.is_empty()))
    }
}

/// Builds a digest from parts. Each part is tagged and delimited, so no two sequences of parts share a form.
pub struct Canonical(Vec<u8>);

impl Default for Canonical {
    fn default() -> Self {
        Self(Vec::with_capacity(1000))
    }
}

impl Canonical {
    pub fn text(&mut self, text: &str) -> &mut Self {
        self.0.push(b's');
        self.0.extend(text.as_bytes());
        // UTF-8 never holds this byte.
        self.0.push(0xff);
        self
    }

    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.push(b'b');
        self.0.extend((bytes.len() as u64).to_be_bytes());
        self.0.extend(bytes);
        self
    }

    pub fn digest(&mut self, digest: &Digest) -> &mut Self {
        self.0.push(b'#');
        self.0.extend(digest.0);
        self
    }

    /// Digests whose order and repetition mean nothing.
    pub fn set(&mut self, digests: impl IntoIterator<Item = Digest>) -> &mut Self {
        let mut digests: Vec<Digest> = digests.into_iter().collect();
        digests.sort_unstable();
        digests.dedup();
        self.0.push(b'(');
        digests
            .iter()
            .fold(self, |form, digest| form.digest(digest))
    }

    /// Keys in sorted order, without the fields that Kubernetes takes for unset.
    pub fn value(&mut self, value: &Value) -> &mut Self {
        match value {
            Value::String(text) => self.text(text),
            Value::Array(items) => {
                self.0.push(b'[');
                items.iter().fold(&mut *self, Self::value).0.push(b']');
                self
            }
            Value::Object(map) => {
                self.0.push(b'{');
                let set = map.iter().filter(|(key, value)| !is_unset(key, value));
                set.fold(&mut *self, |form, (key, value)| {
                    form.text(key).field(key, value)
                })
                .0
                .push(b'}');
                self
            }
            scalar => {
                self.0.push(b'=');
                self.text(&scalar.to_string())
            }
        }
    }

    fn field(&mut self, key: &str, value: &Value) -> &mut Self {
        let Some(strings) = value.as_object().filter(|map| has_null_string(key, map)) else {
            return self.value(value);
        };
        let read = |value: &Value| {
            if value.is_null() {
                "".into()
            } else {
                value.clone()
            }
        };
        self.value(
            &strings
                .iter()
                .map(|(key, value)| (key, read(value)))
                .collect(),
        )
    }

    pub fn finish(&self) -> Digest {
        Digest::of_bytes(&self.0)
    }
}

fn has_null_string(key: &str, map: &Map<String, Value>) -> bool {
    STRING_MAPPINGS.contains(&key) && map.values().any(Value::is_null)
}

pub fn is_unset(key: &str, value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Array(items) => items.is_empty(),
        Value::Object(map) if has_null_string(key, map) => false,
        Value::Object(map) => {
            OPTIONAL_MAPPINGS.contains(&key) && map.iter().all(|(key, value)| is_unset(key, value))
        }
        _ => false,
    }
}
