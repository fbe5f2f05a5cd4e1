//! The record in the output of `helm template`, where there is no release to store it in. This is a
//! stored format.
//!
//! It is a last line `# becalm-record-v1: BASE64`. People encrypt the Secrets of such a file before
//! they commit it, and not its comments. So the record is encrypted with a key made from the content
//! of those Secrets: it tells nothing to someone who cannot read them.

use base64::prelude::*;
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::hmac;
use serde_json::Value;

use super::format::{NoRecord, Record};
use crate::k8s::{Kind, Object, config};

const ANY_VERSION: &str = "# becalm-record-v";
const START: &str = "# becalm-record-v1: ";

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
        "{START}{}\n",
        BASE64_STANDARD.encode([&nonce[..], &bytes].concat())
    ))
}

/// `objects` are those of `text`.
pub fn open(text: &str, objects: &[Value]) -> Result<Record, NoRecord> {
    let mut lines = text.lines().rev().map(str::trim);
    let line = lines
        .find(|line| line.starts_with(ANY_VERSION))
        .ok_or(NoRecord::Absent)?;
    let sealed = line.strip_prefix(START).ok_or(NoRecord::TooNew)?;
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

    fn secret(section: &str, value: &str) -> [Value; 1] {
        [json!({"apiVersion": "v1", "kind": "Secret", section: {"password": value}})]
    }

    #[test]
    fn only_the_secrets_of_the_render_open_its_record() {
        let record = Record {
            values: "digest".into(),
            ..Record::default()
        };
        let line = seal(&record, &secret("stringData", "x7Kq2")).unwrap();
        assert!(open(&line, &secret("data", "eDdLcTI=")) == Ok(record));
        assert_eq!(
            open(&line, &secret("stringData", "other")).err(),
            Some(NoRecord::Damaged)
        );
        assert_eq!(
            open("# becalm-record-v2: AA==", &[]).err(),
            Some(NoRecord::TooNew)
        );
        assert_eq!(open("kind: Secret", &[]).err(), Some(NoRecord::Absent));
    }
}
