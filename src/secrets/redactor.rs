//! Keeps secret values out of whatever is shown, wherever a chart puts them.

use std::collections::{HashMap, HashSet};

use base64::prelude::*;
use serde_json::Value;

use crate::k8s::{Kind, Object, config};

pub const HIDDEN: &str = "(hidden)";
/// Shorter values, such as `1` and `on`, would hide what is no secret.
const SHORTEST: usize = 4;
/// Shorter values are hidden only where they stand alone, as they turn up in other words by chance.
const SHORTEST_INSIDE: usize = 6;
/// A line this long in a file of a Secret may be key material, whatever it is called.
const LONG_LINE: usize = 32;
/// Variables and settings with these words in their names hold secrets even outside a Secret.
const SECRET_WORDS: [&str; 9] = [
    "password",
    "passwd",
    "passphrase",
    "secret",
    "token",
    "apikey",
    "api_key",
    "private_key",
    "credential",
];
const SECRET_ENDINGS: [&str; 2] = ["_pass", "_pwd"];

#[derive(Default)]
pub struct Redactor {
    short: HashSet<String>,
    /// By their first bytes, so that a text is read once however many there are.
    long: HashMap<[u8; SHORTEST_INSIDE], HashSet<String>>,
}

impl Redactor {
    /// Hides the content of every Secret among the objects, and these generated values.
    pub fn new<'v>(objects: impl IntoIterator<Item = &'v Value>, generated: &[String]) -> Self {
        let secrets = objects
            .into_iter()
            .filter(|object| object.known_kind() == Kind::Secret);
        let contents = secrets.flat_map(|secret| config::content(secret).into_values());
        let distinct: HashSet<_> = contents
            .chain(generated.iter().map(|value| value.as_bytes().into()))
            .collect();
        let mut redactor = Self::default();
        for bytes in distinct
            .iter()
            .filter(|bytes| bytes.trim_ascii().len() >= SHORTEST)
        {
            let text = String::from_utf8_lossy(bytes);
            redactor.add(BASE64_STANDARD.encode(bytes));
            let parts = secret_words(&text)
                .chain(url_passwords(&text))
                .chain(named_secrets(&text));
            for value in parts.chain([text.trim()]) {
                for spelling in spellings(value) {
                    redactor.add(spelling);
                }
            }
        }
        redactor
    }

    fn add(&mut self, value: String) {
        match value.as_bytes().first_chunk() {
            Some(start) => self.long.entry(*start).or_default().insert(value),
            None => self.short.insert(value),
        };
    }

    pub fn apply(&self, text: &str) -> String {
        if self.short.contains(text) {
            return HIDDEN.into();
        }
        let (mut shown, mut hidden_until) = (String::new(), 0);
        for (at, character) in text.char_indices() {
            let length = self.longest_at_start(&text[at..]);
            match length {
                _ if at < hidden_until => {}
                Some(_) => shown.push_str(HIDDEN),
                None => shown.push(character),
            }
            hidden_until = hidden_until.max(at + length.unwrap_or(0));
        }
        shown
    }

    /// For what a pod or a controller wrote, in which a short secret too may stand as one word among others, and in
    /// which `password=...` may show one that becalm has never seen.
    pub fn prose(&self, line: &str) -> String {
        let is_boundary =
            |character: char| character.is_whitespace() || "\"'=:,;()[]{}@&".contains(character);
        let (mut shown, mut name) = (String::new(), String::new());
        let mut is_value = false;
        let mut line = self.apply(line);
        for password in Vec::from_iter(url_passwords(&line).map(String::from)) {
            line = line.replace(&format!(":{password}@"), &format!(":{HIDDEN}@"));
        }
        for piece in line.split_inclusive(is_boundary) {
            let word = piece.trim_end_matches(is_boundary);
            let boundary = &piece[word.len()..];
            if word.is_empty() {
                shown.push_str(piece);
            } else {
                let is_secret = is_value && !shown.ends_with('(') || self.short.contains(word);
                shown.extend([if is_secret { HIDDEN } else { word }, boundary]);
                (name, is_value) = (word.to_owned(), false);
            }
            if boundary == "=" && holds_secret(&name) {
                is_value = true;
            }
        }
        shown
    }

    fn longest_at_start(&self, text: &str) -> Option<usize> {
        let candidates = self
            .long
            .get(text.as_bytes().first_chunk::<SHORTEST_INSIDE>()?)?;
        candidates
            .iter()
            .filter(|value| text.starts_with(*value))
            .map(String::len)
            .max()
    }

    /// The value with every secret in it hidden. `name` is the key or variable that it stands under.
    pub fn value(&self, name: &str, value: &Value) -> Value {
        match value {
            Value::Null | Value::Bool(_) => value.clone(),
            Value::Array(items) => items.iter().map(|item| self.value(name, item)).collect(),
            Value::Object(map) => map
                .iter()
                .map(|(key, child)| {
                    (
                        key.clone(),
                        self.value(name_within(value, name, key), child),
                    )
                })
                .collect(),
            _ if holds_secret(name) => HIDDEN.into(),
            Value::String(text) => match text.split_once('=') {
                Some((flag, _)) if is_flag(flag) && holds_secret(flag) => {
                    format!("{flag}={HIDDEN}").into()
                }
                _ => self.apply(text).into(),
            },
            // A port is often in a Secret too, and is shorter than this.
            Value::Number(number) if self.longest_at_start(&number.to_string()).is_some() => {
                HIDDEN.into()
            }
            Value::Number(_) => value.clone(),
        }
    }
}

/// What an entry of a mapping goes by: its key, or for a `value` the name of its variable or of the mapping.
pub fn name_within<'a>(mapping: &'a Value, mapping_name: &'a str, key: &'a str) -> &'a str {
    if key == "value" {
        mapping["name"].as_str().unwrap_or(mapping_name)
    } else {
        key
    }
}

/// The values in a file of settings or keys, which may turn up elsewhere without the rest of the file.
fn secret_words(file: &str) -> impl Iterator<Item = &str> {
    let lines = file
        .lines()
        .map(str::trim)
        .filter(|line| line.len() >= LONG_LINE || mentions_secret(line));
    let last_words = lines.filter_map(|line| line.trim_end_matches('=').rsplit([' ', '=']).next());
    last_words
        .map(|word| word.trim_matches(['"', '\'', ',']))
        .filter(|word| word.len() >= SHORTEST_INSIDE)
}

/// As in `postgres://shop:PASSWORD@db/shop`.
fn url_passwords(text: &str) -> impl Iterator<Item = &str> {
    text.split("://").skip(1).filter_map(|rest| {
        let authority = rest
            .split(|it: char| it == '/' || it.is_whitespace())
            .next()?;
        let (login, _) = authority.rsplit_once('@')?;
        let (_, password) = login.split_once(':')?;
        (password.len() >= SHORTEST).then_some(password)
    })
}

/// Among several settings on one line, as in `{"token": "TOKEN", "user": "shop"}` or `Password=PASSWORD;Host=db`.
fn named_secrets(text: &str) -> impl Iterator<Item = &str> {
    text.split([',', ';', '&', '{', '}', '\n'])
        .filter_map(|setting| {
            let (name, value) = setting.split_once([':', '='])?;
            let value = value.trim().trim_matches(['"', '\'']);
            (holds_secret(name.trim().trim_matches('"')) && value.len() >= SHORTEST_INSIDE)
                .then_some(value)
        })
}

/// A value as it is, and in each way that a chart or a message may escape it.
fn spellings(value: &str) -> [String; 7] {
    let quoted = Value::from(value).to_string();
    let in_json = &quoted[1..quoted.len() - 1];
    let in_form: String = form_urlencoded::byte_serialize(value.as_bytes()).collect();
    [
        value.into(),
        in_json.into(),
        // Helm's `toJson`, which also escapes what means something in HTML.
        in_json
            .replace('<', "\\u003c")
            .replace('>', "\\u003e")
            .replace('&', "\\u0026"),
        // Between double quotes, with control characters left as they are.
        value.replace('\\', "\\\\").replace('"', "\\\""),
        // Between single quotes, in YAML or SQL.
        value.replace('\'', "''"),
        // Helm's `urlquery`, which differs from a form's encoding in two characters.
        in_form.replace('*', "%2A").replace("%7E", "~"),
        in_form,
    ]
}

fn is_flag(text: &str) -> bool {
    text.starts_with('-') && !text.contains(char::is_whitespace)
}

fn mentions_secret(text: &str) -> bool {
    let text = text.to_lowercase();
    SECRET_WORDS.iter().any(|word| text.contains(word))
        || SECRET_ENDINGS.iter().any(|ending| text.ends_with(ending))
}

/// `checksum/secret` and `secretName` only point at one.
fn holds_secret(name: &str) -> bool {
    mentions_secret(name) && !name.contains('/') && !name.ends_with("Name")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prose_hides_short_secrets_and_the_values_of_secret_names() {
        let redactor = Redactor::new([], &["7421".into(), "hunter22".into()]);
        for (line, expected) in [
            ("pin 7421, port 17421", "pin (hidden), port 17421"),
            ("db://shop:hunter22@db", "db://shop:(hidden)@db"),
            ("password=hunter22 user=shop", "password=(hidden) user=shop"),
            (
                r#"API_TOKEN="unknown" next"#,
                r#"API_TOKEN="(hidden)" next"#,
            ),
            (
                "at db://shop:unknown@db:1/a",
                "at db://shop:(hidden)@db:1/a",
            ),
            (r#"secret "db" not found"#, r#"secret "db" not found"#),
        ] {
            assert_eq!(redactor.prose(line), expected);
        }
    }

    #[test]
    fn a_password_within_a_longer_value_is_hidden_by_itself() {
        for value in [
            "postgres://shop:hunter22@db/shop?sslmode=disable",
            r#"{"password": "hunter22", "user": "shop"}"#,
            "Host=db;Password=hunter22;User=shop",
        ] {
            let redactor = Redactor::new([], &[value.into()]);
            assert_eq!(redactor.prose("shop gave hunter22"), "shop gave (hidden)");
        }
    }
}
