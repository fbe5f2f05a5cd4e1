//! The canonical form of a value, and its hash.
//!
//! This is a stored format: hashes are in users' pod templates and Job names, so a change here restarts every pod.
//! Golden tests pin it.

use hmac::{Hmac, Mac};
use ring::rand::SystemRandom;
use serde_json::{Map, Value};
use sha2::{Digest as _, Sha256};

use crate::diagnostic::{Diagnostic, Result};
use crate::k8s::marks;

/// Hexadecimal digits at the end of a versioned name. Few, because a Job's name has only 63 characters.
pub const NAME_DIGITS: usize = 10;
/// Hexadecimal digits in a label or annotation. With 64 bits, a change has no real chance of going unnoticed.
const MARK_DIGITS: usize = 16;

/// Bytes reserved for a canonical form, so that a usual pod template fits without growing it.
const USUAL_FORM_SIZE: usize = 1000;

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

    /// The digest as it is written into a manifest. With a key it is an HMAC, which cannot be used to test guesses at
    /// a password that went into it.
    pub fn mark(&self, key: &HashKey) -> String {
        hex::encode(&self.keyed(key).0[..MARK_DIGITS / 2])
    }

    pub fn keyed(&self, key: &HashKey) -> Self {
        match key.0.clone() {
            Some(mac) => Self(mac.chain_update(self.0).finalize().into_bytes().into()),
            None => *self,
        }
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

/// `BECALM_HASH_KEY`, if it is set.
#[derive(Clone, Default)]
pub struct HashKey(Option<Hmac<Sha256>>);

impl HashKey {
    /// An empty key is no key.
    pub fn new(key: &[u8]) -> Self {
        if key.is_empty() {
            return Self(None);
        }
        Self(Hmac::new_from_slice(key).ok())
    }

    pub fn is_set(&self) -> bool {
        self.0.is_some()
    }
}

/// A release's own secret, with which the helper *conceals* each hash that it writes on a workload. Someone who sees
/// `becalm/config-hash` and no Secret then cannot render the chart with a guess at a password and compare.
///
/// It works on the finished mark, so a mark from before the release had a key can still be compared with a later one.
/// The default is no key, and leaves marks as they are.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct ReleaseKey(Option<[u8; 32]>);

impl ReleaseKey {
    /// Starts the stored form.
    const VERSION: &str = "v1:";

    pub fn random() -> Result<Self> {
        let bytes = ring::rand::generate(&SystemRandom::new())
            .map_err(|_| Diagnostic::new("the system gives no random numbers"))?;
        Ok(Self(Some(bytes.expose())))
    }

    /// From the UID of a Secret, which is as hidden as its content. Every process that reads it gets the same key.
    pub fn from_uid(uid: &str) -> Self {
        let digest = Canonical::default().text("release key").text(uid).finish();
        Self(Some(digest.0))
    }

    pub fn parse(text: &str) -> Option<Self> {
        let bytes = hex::decode(text.strip_prefix(Self::VERSION)?).ok()?;
        Some(Self(Some(bytes.try_into().ok()?)))
    }

    /// The stored form.
    pub fn to_text(self) -> Option<String> {
        Some(format!("{}{}", Self::VERSION, hex::encode(self.0?)))
    }

    pub fn conceal(&self, mark: &str) -> String {
        match &self.0 {
            Some(key) => Digest::of_bytes(mark.as_bytes()).mark(&HashKey::new(key)),
            None => mark.into(),
        }
    }

    /// Whether `stored` stands for the same as `mark`. Either may be from before the release had this key.
    pub fn is_same(&self, stored: &str, mark: &str) -> bool {
        stored == mark || self.conceal(stored) == mark || stored == self.conceal(mark)
    }

    /// Conceals each mark in a text, such as `{"Secret/db":"9f86d081884c7d65"}`.
    pub fn conceal_within(&self, text: &str) -> String {
        let mut words = Vec::new();
        for word in text.split('"') {
            words.push(if marks::is_hash(word) {
                self.conceal(word)
            } else {
                word.into()
            });
        }
        words.join("\"")
    }
}

/// Builds a digest from parts. Each part is tagged and delimited, so no two sequences of parts share a form.
pub struct Canonical(Vec<u8>);

impl Default for Canonical {
    fn default() -> Self {
        Self(Vec::with_capacity(USUAL_FORM_SIZE))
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
        for digest in &digests {
            self.digest(digest);
        }
        self
    }

    /// Keys in sorted order, without the fields that Kubernetes takes for unset.
    pub fn value(&mut self, value: &Value) -> &mut Self {
        match value {
            Value::String(text) => {
                self.text(text);
            }
            Value::Array(items) => {
                self.0.push(b'[');
                for item in items {
                    self.value(item);
                }
                self.0.push(b']');
            }
            Value::Object(map) => {
                self.0.push(b'{');
                for (key, value) in map {
                    if !is_unset(key, value) {
                        self.field(key, value);
                    }
                }
                self.0.push(b'}');
            }
            scalar => {
                self.0.push(b'=');
                self.text(&scalar.to_string());
            }
        }
        self
    }

    fn field(&mut self, key: &str, value: &Value) {
        self.text(key);
        if let Value::Object(map) = value
            && has_null_string(key, map)
        {
            let mut strings = map.clone();
            for value in strings.values_mut() {
                if value.is_null() {
                    *value = "".into();
                }
            }
            self.value(&strings.into());
        } else {
            self.value(value);
        }
    }

    pub fn finish(&self) -> Digest {
        Digest::of_bytes(&self.0)
    }
}

fn has_null_string(key: &str, map: &Map<String, Value>) -> bool {
    STRING_MAPPINGS.contains(&key) && map.values().any(Value::is_null)
}

/// Whether Kubernetes reads this field as it would a missing one.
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
