//! The record in the output of `helm template`, where there is no release to store it in. This is a
//! stored format.
//!
//! It is the last line. People encrypt the Secrets of such a file before they commit it, and not its comments. So the
//! line must tell nothing to someone who cannot read those Secrets, and has one of two forms:
//!
//! - `# becalm-record-v1: BASE64` is encrypted with a key made from the content of the Secrets. That takes a generated
//!   value in them, since anything else there may be guessed.
//! - `# becalm-record-v2: BASE64` is not encrypted. It has only values that the rest of the file shows anyway.
//!
//! Any other record is not printed, and the next render reads the values back.

use base64::prelude::*;
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::hmac;
use serde_json::Value;
use wildmatch::WildMatch;

use super::format::{Address, Entry, NoRecord, Record, Standing};
use crate::k8s::{Kind, Object, config};
use crate::replay::instrument::Product;
use crate::secrets::spelling::spellings;

const ANY_VERSION: &str = "# becalm-record-v";
const SEALED: &str = "# becalm-record-v1: ";
const OPEN: &str = "# becalm-record-v2: ";
/// Random characters that nobody can go through. Many charts make passwords of this length.
const UNGUESSABLE: usize = 10;

fn secret_of(objects: &[Value]) -> hmac::Key {
    let secrets = objects
        .iter()
        .filter(|object| object.known_kind() == Kind::Secret);
    let values = secrets.flat_map(|secret| config::content(secret).into_values());
    // A tool that rewrites the file may change the order, and the white space at an end.
    let mut values: Vec<String> = values
        .map(|bytes| hex::encode(bytes.trim_ascii()))
        .collect();
    values.sort_unstable();
    hmac::Key::new(hmac::HMAC_SHA256, values.join(" ").as_bytes())
}

fn cipher(secret: &hmac::Key) -> Option<LessSafeKey> {
    let key = UnboundKey::new(&CHACHA20_POLY1305, hmac::sign(secret, b"key").as_ref());
    key.ok().map(LessSafeKey::new)
}

/// The line for a render with these objects.
pub fn seal(record: &Record, objects: &[Value]) -> Option<String> {
    let hidden = record
        .draws
        .values()
        .filter(|entry| is_only_in_secrets(entry, objects));
    if hidden.map(|entry| entry.value.len()).sum::<usize>() >= UNGUESSABLE {
        return encrypted(record, objects);
    }
    let text = public_part(record, objects)?.to_json().to_string();
    Some(format!("{OPEN}{}\n", config::encode(&text)))
}

/// The Secret among the objects that an address lies in.
fn secret_at<'o>(address: &Address, objects: &'o [Value]) -> Option<&'o Value> {
    let (_, name) = address.object.strip_prefix("/Secret/")?.split_once('/')?;
    let name = WildMatch::new(name);
    objects
        .iter()
        .find(|it| it.known_kind() == Kind::Secret && name.matches(it.base_name()))
}

fn is_only_in_secrets(entry: &Entry, objects: &[Value]) -> bool {
    let is_content = |address: &Address| {
        let is_in_section = config::SECTIONS
            .iter()
            .any(|it| address.field.starts_with(it));
        is_in_section && secret_at(address, objects).is_some()
    };
    let is_random = entry.standing != Standing::Withdrawn
        && !entry.call.is_moment()
        && !matches!(entry.call.product(), Product::Number | Product::Order);
    if entry.places.is_empty() {
        return is_random && entry.traced.iter().flatten().any(is_content);
    }
    // A certificate is public, and its key is not.
    let has_key = !entry.private_key.is_empty() && entry.places.iter().any(is_content);
    is_random && (has_key || entry.places.iter().all(is_content))
}

/// The record without the user's values, if all the rest stands in objects other than Secrets. A pin or the arguments
/// of `htpasswd` are a fast hash of what may be a password.
fn public_part(record: &Record, objects: &[Value]) -> Option<Record> {
    let others = objects.iter().filter(|it| it.known_kind() != Kind::Secret);
    let shown: String = others.map(Value::to_string).collect();
    let is_public = |entry: &Entry| {
        let is_plain = matches!(entry.call.product(), Product::Text | Product::Number);
        let is_shown = spellings(&entry.value)
            .iter()
            .any(|it| shown.contains(&it.text));
        let is_public_element =
            |it: &String| it.starts_with('#') || shown.contains(it.trim_matches('"'));
        (entry.call.is_moment() || is_plain && is_shown)
            && entry
                .places
                .iter()
                .all(|it| secret_at(it, objects).is_none())
            && entry.elements.iter().all(is_public_element)
    };
    (record.pins.is_empty() && record.draws.values().all(is_public)).then(|| Record {
        draws: record.draws.clone(),
        ..Record::default()
    })
}

fn encrypted(record: &Record, objects: &[Value]) -> Option<String> {
    let (secret, mut bytes) = (
        secret_of(objects),
        record.to_json().to_string().into_bytes(),
    );
    // A nonce that follows from the text keeps two equal renders equal, and repeats for no other.
    let nonce: [u8; NONCE_LEN] = *hmac::sign(&secret, &bytes).as_ref().first_chunk()?;
    cipher(&secret)?
        .seal_in_place_append_tag(
            Nonce::assume_unique_for_key(nonce),
            Aad::empty(),
            &mut bytes,
        )
        .ok()?;
    Some(format!(
        "{SEALED}{}\n",
        BASE64_STANDARD.encode([&nonce[..], &bytes].concat())
    ))
}

/// `objects` are those of `text`.
pub fn open(text: &str, objects: &[Value]) -> Result<Record, NoRecord> {
    let mut lines = text.lines().rev().map(str::trim);
    let line = lines
        .find(|line| line.starts_with(ANY_VERSION))
        .ok_or(NoRecord::Absent)?;
    if let Some(text) = line.strip_prefix(OPEN) {
        return Record::from_json(&config::decode(text).ok_or(NoRecord::Damaged)?);
    }
    let sealed = line.strip_prefix(SEALED).ok_or(NoRecord::TooNew)?;
    let unseal = || {
        let mut bytes = config::decode(sealed)?;
        let (nonce, body) = bytes.split_first_chunk_mut()?;
        let nonce = Nonce::assume_unique_for_key(*nonce);
        Some(
            cipher(&secret_of(objects))?
                .open_in_place(nonce, Aad::empty(), body)
                .ok()?
                .to_vec(),
        )
    };
    Record::from_json(&unseal().ok_or(NoRecord::Damaged)?)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const PASSWORD: &str = "x7Kq2mB9Zt4L";

    fn object(kind: &str, section: &str, value: &str) -> [Value; 1] {
        [
            json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "db"}, section: {"url": value}}),
        ]
    }

    /// With one draw, which lands in the object `db` of this kind.
    fn record(call: &str, value: &str, kind: &str) -> Record {
        let place = json!({"object": format!("/{kind}//db"), "field": "data.url", "line": ""});
        let draw = json!({"call": call, "arguments": "a", "value": value, "scope": "s", "places": [place]});
        serde_json::from_value(json!({"draws": {"k": draw}, "values": "digest"})).unwrap()
    }

    #[test]
    fn only_the_secrets_of_the_render_open_its_record() {
        let record = record("randAlphaNum", PASSWORD, "Secret");
        let line = seal(&record, &object("Secret", "stringData", PASSWORD)).unwrap();
        assert!(open(&line, &object("Secret", "data", "eDdLcTJtQjladDRM")) == Ok(record));
        let other = object("Secret", "stringData", "other");
        assert_eq!(open(&line, &other).err(), Some(NoRecord::Damaged));
        assert_eq!(
            open("# becalm-record-v3: AA==", &[]).err(),
            Some(NoRecord::TooNew)
        );
        assert_eq!(open("kind: Secret", &[]).err(), Some(NoRecord::Absent));
    }

    #[test]
    fn nothing_is_sealed_with_secrets_that_can_be_guessed() {
        let hash = "admin:$2a$10$abcdefghijklmnopqrstuv";
        let users = object("ConfigMap", "data", hash);
        let guessable = [users.clone(), object("Secret", "stringData", "Summer2026")].concat();
        for objects in [&users[..], &guessable] {
            assert_eq!(seal(&record("htpasswd", hash, "ConfigMap"), objects), None);
        }
        let pin = object("Secret", "stringData", "7421");
        assert_eq!(seal(&record("randNumeric", "7421", "Secret"), &pin), None);
    }

    #[test]
    fn values_that_the_file_shows_anyway_need_no_key() {
        let record = record("randAlphaNum", PASSWORD, "ConfigMap");
        let line = seal(&record, &object("ConfigMap", "data", PASSWORD)).unwrap();
        let opened = open(&line, &[]).unwrap();
        assert!(line.starts_with("# becalm-record-v2: ") && opened.draws == record.draws);
        assert_eq!(opened.values, "");
        assert_eq!(
            seal(&record, &object("ConfigMap", "data", "its hash")),
            None
        );
    }

    #[test]
    fn version_1_opens_although_its_render_had_no_secret() {
        let line = "# becalm-record-v1: B4oUrbcT+lKIT8IHWooj9N+MSF1QnMjxauP4XbtgZtwFj7PsI0FSkZOVYYduNTjrqUXkr8HTZTAwITACr8OC\
            nGDK3FcgbTheYiFaJ5IcLuHSmUYHie9AdW5rHb+xZ3UUa42FLTj/D35ONeeO7LgctO/Z8j7hl+fGM3hqCr8t0SaUv6+KJBeuLWdt+z6GEb/I\
            7rWjwtb60eowIZelRt2bTSN/uj5qSVNFS2KM/qZGxSfbzKuoRR2TxPisc78EbNv5NxcuNnCGEMI82kbGjArKSUJHafan3eLgI6E+op6g3dCn\
            QFrNHdNctoz2VhLwS5ikbfuJv/bESAMebO5p9zKBaDHeoI3ucUt7XbRq+OevEYEYNB9ku6/r9SSmhCWuN+/mhw==";
        let values = open(line, &[])
            .unwrap()
            .draws
            .into_values()
            .map(|it| it.value);
        assert_eq!(Vec::from_iter(values), ["jmPuTtxEu1Kh"]);
    }
}
