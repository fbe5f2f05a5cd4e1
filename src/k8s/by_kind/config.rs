//! The content of ConfigMaps and Secrets, and the fields through which objects name them.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::*;
use serde_json::Value;

use crate::k8s::{Kind, Object};
use crate::yaml::path::entries;

/// A field that names config, as its key and the key of the mapping that holds it.
pub const REFERENCES: [(Kind, &str, &str); 12] = [
    (Kind::ConfigMap, "name", "configMap"),
    (Kind::ConfigMap, "name", "configMapRef"),
    (Kind::ConfigMap, "name", "configMapKeyRef"),
    (Kind::Secret, "name", "secret"),
    (Kind::Secret, "name", "secretRef"),
    (Kind::Secret, "name", "secretKeyRef"),
    (Kind::Secret, "name", "imagePullSecrets"),
    (Kind::Secret, "name", "nodePublishSecretRef"),
    (Kind::Secret, "name", "secrets"),
    (Kind::Secret, "secretName", "secret"),
    (Kind::Secret, "secretName", "tls"),
    (Kind::Secret, "secretName", "azureFile"),
];

/// The top-level fields that hold content. Later ones override earlier ones.
pub const SECTIONS: [&str; 3] = ["binaryData", "data", "stringData"];

const CERTIFICATE_SUFFIXES: [&str; 4] = [".crt", ".cert", ".cer", ".pem"];

/// What a file's name says of its role and format, and not of whose it is. Longer words come first.
const ROLE_WORDS: [&str; 12] = [
    "certificate",
    "private",
    "public",
    "chain",
    "full",
    "cert",
    "priv",
    "cer",
    "crt",
    "key",
    "pem",
    "pub",
];

pub type Content<'a> = BTreeMap<&'a str, Cow<'a, [u8]>>;

pub fn is_encoded(kind: Kind, section: &str) -> bool {
    matches!(
        (kind, section),
        (Kind::Secret, "data") | (Kind::ConfigMap, "binaryData")
    )
}

/// Like Kubernetes, passes over line breaks.
pub fn decode(text: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD
        .decode(text)
        .or_else(|_| BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")))
        .ok()
}

pub fn decode_text(text: &str) -> Option<String> {
    String::from_utf8(decode(text)?).ok()
}

/// Content as text, or else in base64.
pub fn as_text(bytes: &[u8]) -> String {
    str::from_utf8(bytes).map_or_else(|_| encode_bytes(bytes), String::from)
}

pub fn encode_bytes(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(bytes)
}

pub fn encode(text: &str) -> String {
    BASE64_STANDARD.encode(text)
}

/// Each key with the bytes that a pod would see.
pub fn content(object: &Value) -> Content<'_> {
    let kind = object.known_kind();
    let mut content = Content::new();
    for section in SECTIONS {
        for (key, value) in entries(&object[section]) {
            content.insert(key, bytes_of(kind, section, value));
        }
    }
    content
}

/// The same for one key, without decoding the others.
pub fn content_at<'a>(object: &'a Value, key: &str) -> Option<Cow<'a, [u8]>> {
    for section in SECTIONS.iter().rev() {
        if let Some(value) = object[section].get(key) {
            return Some(bytes_of(object.known_kind(), section, value));
        }
    }
    None
}

fn bytes_of<'a>(kind: Kind, section: &str, value: &'a Value) -> Cow<'a, [u8]> {
    match value {
        Value::String(text) if is_encoded(kind, section) => {
            decode(text).map_or(text.as_bytes().into(), Cow::Owned)
        }
        Value::String(text) => text.as_bytes().into(),
        Value::Null => Cow::default(),
        other => other.to_string().into_bytes().into(),
    }
}

/// The keys that hold certificates, and the private keys that belong to those.
pub fn certificate_keys<'a>(content: &Content<'a>) -> Vec<&'a str> {
    let is_certificate = |key: &str, bytes: &[u8]| {
        let named = CERTIFICATE_SUFFIXES
            .iter()
            .any(|suffix| key.ends_with(suffix));
        named && pem_label(bytes).is_none()
            || pem_label(bytes).is_some_and(|label| label.starts_with(b"CERTIFICATE"))
    };
    let certificates = content
        .iter()
        .filter(|(key, bytes)| is_certificate(key, bytes));
    let subjects: BTreeSet<String> = certificates.map(|(key, _)| subject(key)).collect();
    if subjects.is_empty() {
        return Vec::new();
    }
    // `tls.key` belongs to `tls.crt`, and `key.pem` to any. `license.key` belongs to neither.
    let is_material = |key: &str, bytes: &[u8]| {
        let is_pem = pem_label(bytes).is_some();
        let is_paired = || subjects.contains(&subject(key)) || is_pem && subject(key).is_empty();
        is_certificate(key, bytes) || (is_pem || key.ends_with(".key")) && is_paired()
    };
    content
        .iter()
        .filter(|(key, bytes)| is_material(key, bytes))
        .map(|(key, _)| *key)
        .collect()
}

/// What follows the `BEGIN` of PEM text.
fn pem_label(bytes: &[u8]) -> Option<&[u8]> {
    bytes.trim_ascii_start().strip_prefix(b"-----BEGIN ")
}

/// `server` for `server.crt`, `server-key.pem` and `serverKey` alike.
fn subject(key: &str) -> String {
    let letters = key.to_lowercase().replace(['.', '-', '_'], "");
    ROLE_WORDS
        .iter()
        .fold(letters, |rest, word| rest.replace(word, ""))
}
