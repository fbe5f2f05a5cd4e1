//! Learns the secret values of a release, and hides them wherever a chart or a program puts them.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use base64::prelude::*;
use serde_json::Value;

use super::names::{holds_secret, is_password, is_placeholder, is_secret, name_within};
use super::scan;
use super::spelling::{in_base64, spellings};
use crate::digest::Digest;
use crate::k8s::{Kind, Object, config};
use crate::yaml::path::entries;

pub const HIDDEN: &str = "(hidden)";
/// Shorter values, such as `1` and `on`, would hide what is no secret.
const SHORTEST: usize = 4;
/// Shorter values are hidden only where they stand alone, as they turn up in other words by chance.
const SHORTEST_INSIDE: usize = 6;
/// A word this long is no word of English. With digits too, it may be key material, whatever it is called.
const LONG_WORD: usize = 16;
/// Something longer is a file, which is not respelled as a whole. The secrets in it are learnt one by one.
const LONGEST_RESPELLED: usize = 512;
/// Hexadecimal digits in the shortest of a chart's checksums.
const CHECKSUM_DIGITS: usize = 32;

#[derive(Default)]
pub struct Redactor {
    /// Each spelling of each known value, by its first bytes, so that a text is read once however many there are.
    needles: HashMap<[u8; SHORTEST], Vec<Needle>>,
    /// What has been learnt already. Most values come in several versions of their object.
    learnt: HashSet<Digest>,
    /// The names, images and keys in the release, and each word of them. A Secret often holds the name of a host or
    /// a user as well, and to hide `postgres` in every image would only tell that it is the password.
    names: HashSet<String>,
}

struct Needle {
    text: String,
    form: Form,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Whole,
    /// Random, so that its start alone tells it, as after `trunc`.
    Random,
    /// The middle of a run of base64, all of which is hidden.
    Base64,
}

impl Redactor {
    /// Knows the secrets in these objects, and these further values.
    pub fn new<'v>(objects: impl IntoIterator<Item = &'v Value>, values: &[String]) -> Self {
        let mut redactor = Self::default();
        redactor.learn(objects, values);
        redactor
    }

    pub fn learn<'v>(&mut self, objects: impl IntoIterator<Item = &'v Value>, values: &[String]) {
        for object in objects.into_iter().filter(|it| !it.is_definition()) {
            self.learn_fields("", object);
            if object.known_kind() == Kind::Secret {
                for bytes in config::content(object).values() {
                    self.learn_content(bytes);
                }
            }
        }
        for value in values {
            self.learn_content(value.as_bytes());
        }
    }

    /// Notes the names, and the values of variables such as `DB_PASSWORD`.
    fn learn_fields(&mut self, name: &str, value: &Value) {
        match value {
            Value::Array(items) => items.iter().for_each(|item| self.learn_fields(name, item)),
            Value::Object(map) => {
                for (key, child) in map.iter().filter(|(key, _)| *key != "managedFields") {
                    self.learn_name(key);
                    self.learn_fields(name_within(value, name, key), child);
                }
            }
            Value::String(text) if is_name_field(name) => self.learn_name(text),
            Value::String(text) if text.len() >= SHORTEST_INSIDE && is_secret(name, text) => {
                self.learn_content(text.as_bytes());
            }
            _ => {}
        }
    }

    fn learn_name(&mut self, name: &str) {
        if !self.names.contains(name) {
            let words = name.split(|it: char| !it.is_ascii_alphanumeric());
            self.names.extend(words.chain([name]).map(String::from));
        }
    }

    /// A value or a file that is secret as a whole. A part of it may turn up elsewhere without the rest.
    fn learn_content(&mut self, bytes: &[u8]) {
        if bytes.trim_ascii().len() < SHORTEST || !self.learnt.insert(Digest::of_bytes(bytes)) {
            return;
        }
        let Ok(text) = str::from_utf8(bytes) else {
            return self.add(BASE64_STANDARD.encode(bytes), Form::Whole);
        };
        if is_placeholder(text) {
            return;
        }
        self.add(BASE64_STANDARD.encode(bytes), Form::Whole);
        self.learn_value(text.trim());
        for find in scan::secrets_in(text) {
            self.learn_value(&text[find.range]);
        }
        for word in text.split(|it: char| !is_base64(it)) {
            if word.len() < text.trim().len() && looks_like_a_key(word) {
                self.add(word.into(), Form::Whole);
            }
        }
    }

    fn learn_value(&mut self, value: &str) {
        if value.len() > LONGEST_RESPELLED {
            return self.add(value.into(), Form::Whole);
        }
        let form = if is_random(value) {
            Form::Random
        } else {
            Form::Whole
        };
        // A chart may both change the case and escape, or escape twice. `DEBUG` tells nothing of `debug`, though.
        let mut texts = HashSet::from([value.to_owned()]);
        if !is_plain_word(value) {
            for first in spellings(value) {
                texts.extend(spellings(&first.text).into_iter().map(|it| it.text));
            }
        }
        for text in texts {
            self.add(text, form);
        }
        if value.len() < SHORTEST_INSIDE {
            return;
        }
        for spelled in spellings(value) {
            for once in in_base64(spelled.text.as_bytes()) {
                // As in a Docker config: `user:password` in base64, in JSON, in base64.
                for twice in in_base64(once.as_bytes()) {
                    self.add(twice, Form::Base64);
                }
                self.add(once, Form::Base64);
            }
        }
        // What `sha256sum` gives.
        self.add(
            hex::encode(Digest::of_bytes(value.as_bytes()).as_bytes()),
            Form::Whole,
        );
    }

    fn add(&mut self, text: String, form: Form) {
        if let Some(start) = text.as_bytes().first_chunk() {
            let needles = self.needles.entry(*start).or_default();
            if needles.iter().all(|other| other.text != text) {
                needles.push(Needle { text, form });
            }
        }
    }

    /// Where the known values are, of those that `counts`.
    fn known_in(&self, text: &str, counts: impl Fn(&str) -> bool) -> Vec<Range<usize>> {
        let mut ranges = Vec::new();
        if self.needles.is_empty() {
            return ranges;
        }
        for (at, _) in text.char_indices() {
            let start = text.as_bytes()[at..].first_chunk();
            for needle in start
                .and_then(|it| self.needles.get(it))
                .into_iter()
                .flatten()
            {
                if let Some(range) = needle.at(text, at)
                    && !self.is_name(&needle.text)
                    && counts(&needle.text)
                {
                    ranges.push(range);
                }
            }
        }
        ranges
    }

    fn is_name(&self, text: &str) -> bool {
        self.names.contains(text) && !text.contains(|it: char| it.is_ascii_uppercase())
    }

    /// For a message of becalm, Helm or the API server, in which `password: ` is mostly followed by more English.
    pub fn apply(&self, text: &str) -> String {
        let mut ranges = self.known_in(text, |value| {
            value.len() >= SHORTEST_INSIDE || value == text
        });
        ranges.extend(scan::by_form(text));
        hide(text, ranges)
    }

    /// For a finished report, whose own words and brackets must stay although a Secret holds `update` or `["a"]`.
    pub(super) fn report(&self, text: &str) -> String {
        let counts = |value: &str| {
            value.len() >= SHORTEST_INSIDE
                && !is_plain_word(value)
                && !value.starts_with(['{', '[', '"'])
        };
        hide(text, self.known_in(text, counts))
    }

    /// For a file, a log or any other text that is not becalm's, where `password=...` may show an unknown secret.
    pub fn prose(&self, text: &str) -> String {
        let mut ranges = self.known_in(text, |_| true);
        for find in scan::secrets_in(text) {
            if !self.points_at_a_secret(find.name, &text[find.range.clone()]) {
                ranges.push(find.range);
            }
        }
        hide(text, ranges)
    }

    /// As `--auth-secret=db` does, where the release has a Secret `db`.
    fn points_at_a_secret(&self, name: &str, value: &str) -> bool {
        name.to_ascii_lowercase().contains("secret") && !is_password(name) && self.is_name(value)
    }

    /// The value with every secret in it hidden. `name` is the key or variable that it stands under.
    pub fn value(&self, name: &str, value: &Value) -> Value {
        match value {
            Value::Null | Value::Bool(_) => value.clone(),
            Value::Array(items) => {
                let (mut shown, mut flag) = (Vec::new(), None);
                for item in items {
                    let text = item.as_str().unwrap_or_default();
                    let is_flag = text.starts_with('-');
                    shown.push(match flag {
                        Some(flag) if !is_flag && holds_secret(flag) => self.value(flag, item),
                        _ if is_flag => self.argument(text).into(),
                        _ => self.value(name, item),
                    });
                    flag = (is_flag && !text.contains(['=', ' '])).then_some(text);
                }
                shown.into()
            }
            Value::Object(map) => map
                .iter()
                .map(|(key, child)| {
                    (
                        key.clone(),
                        self.value(name_within(value, name, key), child),
                    )
                })
                .collect(),
            Value::String(text) if self.hides_whole(name, text) => HIDDEN.into(),
            Value::String(text) => self.prose(text).into(),
            // A port is often in a Secret too, and is shorter than this.
            Value::Number(number) => {
                let digits = number.to_string();
                let is_known = digits.len() >= SHORTEST_INSIDE && self.apply(&digits) == HIDDEN;
                if is_known || holds_secret(name) {
                    HIDDEN.into()
                } else {
                    value.clone()
                }
            }
        }
    }

    /// One argument of a command, in which a value goes on to the end whatever it holds.
    fn argument(&self, text: &str) -> String {
        match text.split_once('=') {
            Some((flag, value)) if !flag.contains(' ') && self.hides_whole(flag, value) => {
                format!("{flag}={HIDDEN}")
            }
            _ => self.prose(text),
        }
    }

    fn hides_whole(&self, name: &str, text: &str) -> bool {
        // A chart's checksum of its Secret would let a reader test guesses.
        let is_checksum = name.contains("checksum")
            && text.len() >= CHECKSUM_DIGITS
            && text.bytes().all(|it| it.is_ascii_hexdigit());
        is_checksum || is_secret(name, text) && !self.points_at_a_secret(name, text)
    }

    /// The object as it may be printed. Of a Secret's content, only the keys stay.
    pub fn object(&self, object: &Value) -> Value {
        let mut shown = self.value("", object);
        if object.known_kind() == Kind::Secret {
            for section in config::SECTIONS
                .iter()
                .filter(|it| object[**it].is_object())
            {
                shown[section] = entries(&object[section])
                    .map(|(key, _)| (key.clone(), HIDDEN))
                    .collect();
            }
        }
        shown
    }
}

impl Needle {
    /// A user's random token may start with a word, as in `production-x7Kq2mB9`.
    fn is_told_by(&self, start: &str) -> bool {
        let first_word = start.split(['-', '_']).next().unwrap_or_default();
        self.form == Form::Random
            && first_word.len() >= SHORTEST_INSIDE
            && !is_plain_word(first_word)
    }

    /// What to hide, if it stands there.
    fn at(&self, text: &str, at: usize) -> Option<Range<usize>> {
        let (before, rest) = text.split_at(at);
        let length = self
            .text
            .bytes()
            .zip(rest.bytes())
            .take_while(|(a, b)| a == b)
            .count();
        if length < self.text.len() && !self.is_told_by(rest.get(..length)?) {
            return None;
        }
        let after = rest.get(length..)?;
        if self.form == Form::Base64 {
            let after = after.trim_start_matches(is_base64).trim_start_matches('=');
            return Some(before.trim_end_matches(is_base64).len()..text.len() - after.len());
        }
        let is_in_a_word = |it: char| it.is_alphanumeric() || "_-./".contains(it);
        let stands_alone = !before.ends_with(is_in_a_word)
            && !after.trim_end_matches('.').starts_with(is_in_a_word);
        (length >= SHORTEST_INSIDE || stands_alone).then_some(at..at + length)
    }
}

fn hide(text: &str, mut ranges: Vec<Range<usize>>) -> String {
    ranges.sort_by_key(|range| range.start);
    let (mut shown, mut copied) = (String::new(), 0);
    for range in ranges {
        // A text may pass twice, and a Secret may hold the word `hidden`.
        let is_hidden = text
            .get(range.start.saturating_sub(1)..)
            .is_some_and(|it| it.starts_with(HIDDEN));
        if is_hidden && range.len() < HIDDEN.len() {
            continue;
        }
        if range.start >= copied {
            shown.extend([&text[copied..range.start], HIDDEN]);
        }
        copied = copied.max(range.end);
    }
    shown + &text[copied..]
}

fn is_name_field(key: &str) -> bool {
    ["name", "namespace", "image", "host", "mountPath"].contains(&key) || key.ends_with("Name")
}

fn is_base64(character: char) -> bool {
    character.is_ascii_alphanumeric() || "+/".contains(character)
}

/// Such as `debug`, `Production` or `INFO`.
fn is_plain_word(value: &str) -> bool {
    let rest = value.trim_start_matches(|it: char| it.is_ascii_uppercase());
    let capitals = value.len() - rest.len();
    value.len() < LONG_WORD
        && (rest.is_empty() || capitals <= 1 && rest.bytes().all(|it| it.is_ascii_lowercase()))
}

/// Whether it changes between digits, capitals and small letters more often than a name or a path does.
fn is_random(value: &str) -> bool {
    let class = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let changes = value
        .as_bytes()
        .windows(2)
        .filter(|pair| class(&pair[0]) != class(&pair[1]));
    value.len() >= LONG_WORD
        && value.chars().all(|it| is_base64(it) || "=-_".contains(it))
        && changes.count() * 5 >= value.len()
}

fn looks_like_a_key(word: &str) -> bool {
    is_random(word) && word.contains(|it: char| it.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn knowing(value: &str) -> Redactor {
        Redactor::new([], &[value.into()])
    }

    fn secret(content: Value) -> Value {
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": content})
    }

    #[test]
    fn a_known_value_is_hidden_in_every_spelling() {
        let uuid = "1b9d6bcd-bbfd-4b2d-9b5d-ab8dfbbd4bed";
        for (value, spelled) in [
            ("p@ss\"word", "p@ss\\\"word"),
            ("p@ss\"word", "p@ss\\\\\\\"word"),
            ("p@ss\"word", "p%40ss%22word"),
            ("p@ss\"word", "cEBzcyJ3b3Jk"),
            ("a<b&'c*~\"d", r#"a\u003cb\u0026'c*~\"d"#),
            ("a<b&'c*~\"d", "a<b&''c*~\"d"),
            ("a<b&'c*~\"d", "a%3Cb%26%27c%2A~%22d"),
            ("open sesame", "open%20sesame"),
            ("x7Kq2mB9", "x7kq2mb9"),
            ("x7Kq2mB9", "X7KQ2MB9"),
            ("x7Kq2mB9Zt4Lw8Rc", "x7Kq2mB9"),
            (uuid, "1b9d6bcdbbfd4b2d9b5dab8dfbbd4bed"),
            (uuid, "1B9D6BCDBBFD4B2D9B5DAB8DFBBD4BED"),
        ] {
            assert_eq!(
                knowing(value).apply(&format!("é {spelled}.")),
                "é (hidden).",
                "{spelled}"
            );
        }
    }

    #[test]
    fn base64_hides_nothing_at_any_offset() {
        for user in ["a", "ab", "abc"] {
            let once = config::encode(&format!("{user}:hunter22!"));
            let twice = config::encode(&format!("{user} {once}"));
            let shown = knowing("hunter22").apply(&format!("{once} {twice}"));
            assert_eq!(shown, "(hidden) (hidden)");
        }
    }

    #[test]
    fn values_that_overlap_leave_nothing_showing() {
        let redactor = Redactor::new([], &["abcdefgh".into(), "efghijkl".into(), "hidden".into()]);
        assert_eq!(
            redactor.apply("<abcdefghijkl> (hidden)"),
            "<(hidden)> (hidden)"
        );
    }

    #[test]
    fn a_short_value_is_hidden_only_on_its_own() {
        assert_eq!(
            knowing("7421").prose("pin 7421, port 17421"),
            "pin (hidden), port 17421"
        );
        assert_eq!(
            ["root", "chroot"].map(|it| knowing("root").apply(it)),
            ["(hidden)", "chroot"]
        );
    }

    #[test]
    fn a_password_within_a_longer_value_is_hidden_by_itself() {
        for value in [
            "postgres://shop:hunter22@db/shop?sslmode=disable",
            r#"{"password": "hunter22", "user": "shop"}"#,
            "Host=db;Password=hunter22;User=shop",
        ] {
            assert_eq!(
                knowing(value).prose("shop gave hunter22"),
                "shop gave (hidden)"
            );
        }
    }

    #[test]
    fn the_hosts_and_paths_in_a_secret_file_stay() {
        let file = "upstream = orders.production.svc.cluster.local\nlog = /var/log/shop/production/web1.log\nseed x7Kq2mB9Zt4Lw8Rc";
        let text = "orders.production.svc.cluster.local /var/log/shop/production/web1.log";
        assert_eq!(
            knowing(file).prose(&format!("{text} x7Kq2mB9Zt4Lw8Rc")),
            format!("{text} (hidden)")
        );
    }

    #[test]
    fn a_name_stays_although_a_secret_holds_it() {
        let secret = secret(json!({"user": "postgres", "host": "shop-db", "tls": "true"}));
        let pod = json!({"metadata": {"name": "shop-db"}, "image": "postgres:16"});
        let redactor = Redactor::new([&secret, &pod], &[]);
        let value =
            json!({"image": "postgres:17", "args": ["shop-db", "true", "--auth-secret=db"]});
        assert_eq!(redactor.value("", &value), value);
        assert_eq!(redactor.value("PGPASSWORD", &json!("postgres")), HIDDEN);
        assert_eq!(redactor.object(&secret)["stringData"]["user"], HIDDEN);
    }

    #[test]
    fn the_value_of_a_secret_variable_is_known_elsewhere() {
        let pod = json!({"env": [{"name": "DB_PASSWORD", "value": "sesame"}]});
        assert_eq!(Redactor::new([&pod], &[]).apply("-a sesame"), "-a (hidden)");
    }

    #[test]
    fn numbers_flags_and_nested_values_are_hidden() {
        let with = |it: &str, pin: Value| {
            json!({
                "pin": pin, "port": 80, "secretName": "db", "token": {"value": it}, "passwords": {"alice": it},
                "args": [format!("--db-password={it}"), "--level=2", "--api-key", it, "--token", "--level", "2"],
                "env": [{"name": "PASSWORD", "value": it}, {"name": "TOKEN", "value": "$(PASSWORD)"}],
            })
        };
        let shown = knowing("123456").value("", &with("a b", json!(123456)));
        assert_eq!(shown, with(HIDDEN, json!(HIDDEN)));
    }

    #[test]
    fn a_report_keeps_its_own_words() {
        let redactor = Redactor::new([&secret(json!({"ddl": "update", "key": "hunter22"}))], &[]);
        let shown = redactor.report(r#"{"action": "update", "path": "hunter22"}"#);
        assert_eq!(shown, r#"{"action": "update", "path": "(hidden)"}"#);
    }
}
