//! Finds the secrets in a file or a log that their surroundings give away.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::names::{holds_secret, is_harmless, is_password, is_placeholder};

/// In each, the group is the secret. The classes are ASCII's, since Unicode's are slow to compile.
const FORMS: [&str; 12] = [
    // The password in a URL.
    r#"://[^\s/:@"']*:([^\s/"']+)@"#,
    // The same with a slash, which would also follow a port.
    r#"://[^\s/:@"']*:([0-9]*[^\s/"'@0-9$][^\s"'@,]*)@"#,
    // A token in place of a URL's user.
    r"://([[:word:]-]{20,})@",
    // A data source name of Go.
    r#"[[:word:]]:([^\s"':/]+)@(?:tcp|unix)\("#,
    r#"curl .*(?:-u|--user)[ =]["']?[^\s:"']+:([^\s"']+)"#,
    r#"(?m)(?:^|[ /])(?:mysql|mariadb)(?:admin|dump)? (?:[^;&|\n]* )?-p["']?([^\s"']+)"#,
    r#"redis-cli (?:[^;&|\n]* )?-a +["']?([^\s"']+)"#,
    r"(?i)identified (?:with [[:word:]]+ )?by '([^'\n]+)'",
    r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----\s*([^-].*?)\s*(?:-----END|\z)",
    // The hash of a password, against which guesses can be tested.
    r"(\$(?:2[abxy]|apr1|[156y]|argon2i?d?)\$[[:word:]./$=,+-]{20,})",
    // A JSON web token.
    r"(eyJ[[:word:]-]+\.eyJ[[:word:]-]+\.[[:word:]-]+)",
    // Tokens of GitHub, GitLab, Slack and Stripe.
    r"(?:gh[pousr]_|github_pat_|glpat-|xox[abp]-|sk_live_|hooks\.slack\.com/services/)([[:word:]/-]{16,})",
];
/// How an `Authorization` header goes on.
const SCHEMES: [&str; 4] = ["bearer", "basic", "token", "apikey"];
/// After `Bearer`, these belong to a sentence.
const ABOUT_BEARERS: [&str; 6] = [
    "token",
    "tokens",
    "auth",
    "authentication",
    "realm",
    "scheme",
];
const QUOTES: [&str; 4] = ["\\\"", "\"", "'", "`"];

static COMPILED: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    FORMS
        .iter()
        .filter_map(|form| Regex::new(form).ok())
        .collect()
});

pub struct Find<'t> {
    pub range: Range<usize>,
    /// Of the setting or flag. Empty if the form alone tells.
    pub name: &'t str,
}

/// They may overlap, and are in no order.
pub fn secrets_in(text: &str) -> Vec<Find<'_>> {
    let mut finds = Vec::from_iter(
        by_form(text)
            .into_iter()
            .map(|range| Find { range, name: "" }),
    );
    let is_in_name = |it: char| it.is_ascii_alphanumeric() || "_.-".contains(it);
    let mut at = 0;
    while let Some(gap) = text[at..].find(is_in_name) {
        let start = at + gap;
        at = text[start..]
            .find(|it| !is_in_name(it))
            .map_or(text.len(), |length| start + length);
        let setting = Setting {
            text,
            name: start..at,
        };
        if let Some(range) = setting.secret() {
            at = range.end;
            finds.push(Find {
                range,
                name: setting.name(),
            });
        }
    }
    finds
}

/// Those that no sentence can be mistaken for.
pub fn by_form(text: &str) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    for form in COMPILED.iter().filter(|form| form.is_match(text)) {
        let secrets = form.captures_iter(text).filter_map(|it| it.get(1));
        ranges.extend(
            secrets
                .filter(|it| !is_placeholder(it.as_str()))
                .map(|it| it.range()),
        );
    }
    ranges
}

/// A word in a text, which may be the name of a setting.
struct Setting<'t> {
    text: &'t str,
    name: Range<usize>,
}

impl<'t> Setting<'t> {
    fn name(&self) -> &'t str {
        &self.text[self.name.clone()]
    }

    /// Where its value is, if that is a secret.
    fn secret(&self) -> Option<Range<usize>> {
        let (name, rest) = (self.name(), &self.text[self.name.end..]);
        let value = if name.eq_ignore_ascii_case("bearer") {
            let token = word(rest.strip_prefix(' ')?);
            let first = token.split('=').next().unwrap_or_default();
            Some(token).filter(|_| !ABOUT_BEARERS.contains(&first.trim_end_matches(':')))?
        } else if self.is_in_a_path() || !holds_secret(name) {
            return None;
        } else {
            self.value(rest)?
        };
        // Every value is a slice of the text.
        let start = value.as_ptr().addr() - self.text.as_ptr().addr();
        (!is_harmless(name, value)).then_some(start..start + value.len())
    }

    /// As in `open /run/secrets/token: no such file`, or `checksum/secret: 9f86`.
    fn is_in_a_path(&self) -> bool {
        let before = &self.text[..self.name.start];
        before.ends_with('/') && !self.text[self.name.end..].starts_with('=')
    }

    /// What stands before the name on its line, if that is no more than indentation and the like.
    fn indentation(&self) -> Option<&'t str> {
        let before = &self.text[..self.name.start];
        let start = before.trim_end_matches([' ', '\t', '-', '"', '\'']);
        let start = start
            .strip_suffix("export")
            .unwrap_or(start)
            .trim_end_matches([' ', '\t']);
        (start.is_empty() || start.ends_with('\n')).then(|| &before[start.len()..])
    }

    /// `rest` is all that follows the name.
    fn value(&self, rest: &'t str) -> Option<&'t str> {
        if let Some(content) = rest.strip_prefix('>')
            && self.text[..self.name.start].ends_with('<')
        {
            return Some(content.split_once("</")?.0).filter(|text| !text.contains('<'));
        }
        if let Some(value) = self.value_of_a_pair(rest) {
            return Some(value);
        }
        let after_name = rest.trim_start_matches(['\\', '"', '\'', ']']);
        let after_space = after_name.trim_start_matches([' ', '\t']);
        for sign in ["=>", ":=", "=", ":"] {
            if let Some(value) = after_space.strip_prefix(sign) {
                return self.assigned(value, sign == ":");
            }
        }
        if self.name().starts_with('-') {
            // In a shell, or the next item of a list in JSON or YAML.
            let next = after_name.trim_start_matches([',', ' ', '\t', '\n', '\\']);
            let next = next.strip_prefix("- ").unwrap_or(next);
            let value = quoted(next).unwrap_or_else(|| word(next));
            let is_value = next.len() < after_name.len() && !value.starts_with('-');
            return is_value.then_some(value);
        }
        // `requirepass x` on a line of its own, or `PASSWORD 'x'` in SQL.
        if !is_password(self.name()) || !rest.starts_with([' ', '\t']) {
            return None;
        }
        let line = first_line(after_space).trim_end();
        let is_directive = self.indentation().is_some() && !line.contains(' ');
        quoted(line).or(is_directive.then(|| word(line)))
    }

    /// Where the name is itself a value: `name: PASSWORD` before `value: x` in YAML, JSON or XML, and
    /// `define('PASSWORD', 'x')`.
    fn value_of_a_pair(&self, rest: &'t str) -> Option<&'t str> {
        let before = self.text[..self.name.start].trim_end_matches(['"', '\'', ' ']);
        let after = rest.strip_prefix("</name>").unwrap_or(rest);
        let after = after.trim_start_matches(|it: char| it.is_whitespace() || "\"',<".contains(it));
        if before.ends_with("define(") {
            return quoted(rest.split_once(',')?.1.trim_start());
        }
        let value = after.strip_prefix("value")?.trim_start_matches('"');
        if let Some(content) = value.strip_prefix('>') {
            return Some(content.split_once("</")?.0);
        }
        let value = value.strip_prefix([':', '='])?.trim_start_matches(' ');
        Some(quoted(value).unwrap_or_else(|| first_line(value).trim_end_matches([' ', '}'])))
    }

    /// `rest` is all that follows the sign.
    fn assigned(&self, rest: &'t str, is_colon: bool) -> Option<&'t str> {
        let value = rest.trim_start_matches([' ', '\t']);
        let line = first_line(value).trim_end();
        // `password= user=shop`, and `a == b` or `a::b` in a program.
        let is_next_setting = !is_colon
            && value.len() < rest.len()
            && starts_setting(value)
            && !self.text[self.name.end..].starts_with(' ');
        if is_next_setting || rest.starts_with(['=', ':']) {
            return None;
        }
        if let Some(inside) = quoted(value) {
            return Some(without_scheme(inside));
        }
        let is_structure = line.starts_with(['{', '[']) && !line.starts_with("{{");
        if is_structure && (line.len() == 1 || line.contains(['"', ' '])) {
            return None;
        }
        let Some(indentation) = self.indentation() else {
            let is_sentence = is_colon && !is_password(self.name()) && self.starts_sentence(line);
            return (!is_sentence).then(|| word(without_scheme(line)));
        };
        if is_colon && line.starts_with(['|', '>']) && line.len() <= 2 {
            return Some(block(&value[first_line(value).len()..], indentation.len()));
        }
        if self.name().starts_with('-') || is_placeholder(word(line)) {
            return Some(word(line));
        }
        // A passphrase may have spaces.
        let line = line.split(" #").next().unwrap_or_default();
        let end = next_setting(line, &[' ', ';', '&', ',']);
        Some(without_scheme(
            line[..end].trim_end_matches([' ', ',', ';']),
        ))
    }

    /// As after `cannot fetch a token: `.
    fn starts_sentence(&self, line: &str) -> bool {
        let is_plain =
            |word: &str| !word.is_empty() && word.bytes().all(|it| it.is_ascii_lowercase());
        let mut words = line.split(' ');
        let starts_plainly =
            words.next().is_some_and(is_plain) && words.next().is_some_and(is_plain);
        is_plain(self.name()) && starts_plainly && without_scheme(line) == line
    }
}

fn without_scheme(value: &str) -> &str {
    match value.split_once(' ') {
        Some((scheme, rest)) if SCHEMES.iter().any(|it| scheme.eq_ignore_ascii_case(it)) => rest,
        _ => value,
    }
}

fn first_line(text: &str) -> &str {
    text.split('\n').next().unwrap_or_default()
}

/// What stands between the quotes at the start of a text. Without a closing quote, that is the rest of the line.
fn quoted(text: &str) -> Option<&str> {
    let quote = QUOTES.iter().find(|quote| text.starts_with(**quote))?;
    let inside = &text[quote.len()..];
    let mut characters = inside.char_indices();
    while let Some((at, character)) = characters.next() {
        let is_doubled = *quote == "'" && inside[at..].starts_with("''");
        if !is_doubled && inside[at..].starts_with(quote) || character == '\n' {
            return Some(&inside[..at]);
        }
        if is_doubled || character == '\\' {
            characters.next();
        }
    }
    Some(inside)
}

/// A value without quotes among other text, and without the punctuation after it.
fn word(text: &str) -> &str {
    for (start, end) in [("{{", "}}"), ("$(", ")"), ("${", "}")] {
        if let Some(length) = text
            .strip_prefix(start)
            .and_then(|it| first_line(it).find(end))
        {
            let (variable, rest) = text.split_at(start.len() + length + end.len());
            if word(rest).is_empty() {
                return variable;
            }
        }
    }
    let word = text
        .split(|it: char| it.is_whitespace() || it == '"')
        .next()
        .unwrap_or_default();
    word[..next_setting(word, &[';', '&', ','])]
        .trim_end_matches([',', ';', '\'', '\\', ')', ']', '}'])
}

/// Where one of these separators and a further `NAME=` stand, or else the end.
fn next_setting(text: &str, separators: &[char]) -> usize {
    let mut places = text.match_indices(separators).map(|(at, _)| at);
    places
        .find(|at| starts_setting(&text[at + 1..]))
        .unwrap_or(text.len())
}

fn starts_setting(text: &str) -> bool {
    let rest = text.trim_start_matches(|it: char| it.is_ascii_alphabetic() || "_-.".contains(it));
    rest.len() < text.len()
        && rest
            .strip_prefix('=')
            .is_some_and(|value| value.starts_with(|it: char| it != '=' && !it.is_whitespace()))
}

/// The lines at the start of a text that are indented further than this.
fn block(text: &str, indentation: usize) -> &str {
    let is_inside =
        |line: &&str| line.trim().is_empty() || line.len() - line.trim_start().len() > indentation;
    let length = text
        .split_inclusive('\n')
        .take_while(is_inside)
        .map(str::len)
        .sum();
    text[..length].trim()
}

#[cfg(test)]
mod tests {
    use crate::secrets::Redactor;

    #[test]
    fn every_form_compiles() {
        assert_eq!(super::COMPILED.len(), super::FORMS.len());
    }

    /// Each secret stands between « and ».
    #[test]
    fn the_secret_goes_and_all_around_it_stays() {
        for marked in [
            "run --password «sesame» --level 2",
            "run --db-password=«sesame» now",
            r#"["--token", "«sesame»", "-v"]"#,
            "- --password\n- «sesame»\n- --level",
            "postgres://shop:«se@sa:me»@db:5432/shop",
            "redis://:«se/same»@cache",
            "jdbc:mysql://db/shop?password=«sesame»&ssl=true",
            "shop:«sesame»@tcp(db:3306)/shop",
            "Host=db;Password=«sesame»;User=shop",
            "password=«sesame» user=shop",
            "[db]\npassword = «open sesame» # old\nport = 1",
            "export API_KEY=«c2VzYW1l==»",
            "db:\n  password: «sesame»\n  user: shop",
            "  token: |\n    «ses\n    ame»\n  user: shop",
            "password: '«it''s»'",
            r#"config: {"db_password": "«se\"same»", "user": "é"}"#,
            r#"msg="{\"password\":\"«sesame»\"}""#,
            "12:00 INFO login with password: «sesame» failed",
            "map[password:«sesame» user:shop]",
            "Authorization: Bearer «sesame»",
            "sent Authorization: Basic «c2hvcDp4» to db",
            r#"-H "Bearer «sesame»""#,
            "<password>«sesame»</password>",
            "- name: DB_PASSWORD\n  value: «sesame»\n- name: LEVEL\n  value: info",
            r#"{"name": "DB_PASSWORD", "value": "«sesame»"}"#,
            r#"<add key="DbPassword" value="«sesame»"/>"#,
            "<name>ConnectionPassword</name>\n<value>«sesame»</value>",
            "define('DB_PASSWORD', '«sesame»');",
            "redis-cli -h cache -a «sesame» ping",
            "'password' => '«sesame»',",
            "NEO4J_AUTH=«neo4j/sesame»\nERLANG_COOKIE_FILE=x",
            "erlang_cookie: «sesame»",
            "port 1\nrequirepass «sesame»\n",
            "CREATE USER shop WITH PASSWORD '«sesame»';",
            "CREATE USER shop IDENTIFIED BY '«sesame»';",
            "curl -s -u shop:«sesame» http://db",
            "mysql -u shop -p«sesame» shop",
            "admin:«$2a$10$abcdefghijklmnopqrstuv»",
            "-----BEGIN RSA PRIVATE KEY-----\n«AAAA\nBBBB»\n-----END RSA PRIVATE KEY-----",
            "got «eyJhbGc.eyJzdWI.c2ln».",
        ] {
            let (before, rest) = marked.split_once('«').unwrap();
            let (secret, after) = rest.split_once('»').unwrap();
            let shown = Redactor::default().prose(&[before, secret, after].concat());
            assert_eq!(shown, [before, "(hidden)", after].concat());
            assert_eq!(Redactor::default().prose(&shown), shown);
        }
    }

    #[test]
    fn what_only_resembles_a_secret_stays() {
        for text in [
            "secretName: db\npasswordFile: /etc/x\nexistingSecret: db",
            "password: $(DB_PASSWORD)\nuse_token: x\ntoken: true\npassword:\n  file: x",
            "run --password-file /etc/x --password --level 2 --token $TOKEN",
            r#"PASSWORD="$(cat /etc/x)" TOKEN={{ .Token }}"#,
            "postgres://shop:$(PASSWORD)@db/shop oci://registry:5000/shop@sha256:9f86",
            r#"secret "db" not found"#,
            "FATAL: password authentication failed for user shop",
            "open /run/secrets/token: no such file",
            "failed to fetch oauth token: unexpected status 401",
            "the Bearer token is missing",
            "checksum/secret: 9f86",
            "auth: ldap\nauth:\n  user: shop",
            "proxy_pass http://web;",
            "password= user=shop",
            "- name: DB_PASSWORD\n  valueFrom: {}",
            r#"{"secret": {"secretName": "db"}}"#,
        ] {
            assert_eq!(Redactor::default().prose(text), text);
        }
    }

    #[test]
    fn a_text_may_end_anywhere() {
        let text = "é <token>é password: |\n é\n--pw \\\"é\\ token='é'' Bearer é pass=$(é secret:=é{{ a://é:é@";
        for (at, _) in text.char_indices() {
            for part in [&text[..at], &text[at..]] {
                assert!(
                    super::secrets_in(part)
                        .iter()
                        .all(|it| part.get(it.range.clone()).is_some())
                );
            }
        }
    }
}
