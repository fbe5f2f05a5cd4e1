//! Learns the secret values of a release, and hides them wherever a chart or a program puts them.

use std::collections::HashSet;
use std::ops::Range;

use serde_json::Value;

use super::known::{Known, SHORTEST_INSIDE, is_plain_word};
use super::names::{holds_secret, is_password, is_secret, name_within};
use super::scan;
use crate::k8s::{Kind, Object, config};
use crate::yaml::path::entries;

pub const HIDDEN: &str = "(hidden)";
/// Hexadecimal digits in the shortest of a chart's checksums.
const CHECKSUM_DIGITS: usize = 32;

#[derive(Default)]
pub struct Redactor {
    known: Known,
    /// The names, images and keys in the release, and each word of them. A Secret often holds the name of a host or
    /// a user as well, and to hide `postgres` in every image would only tell that it is the password.
    names: HashSet<String>,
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
                    self.known.learn(bytes);
                }
            }
        }
        for value in values {
            self.known.learn(value.as_bytes());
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
                self.known.learn(text.as_bytes());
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

    /// Where the known values are, of those that `counts`.
    fn known_in(&self, text: &str, counts: impl Fn(&str) -> bool) -> Vec<Range<usize>> {
        self.known
            .find(text, |value| !self.is_name(value) && counts(value))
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
