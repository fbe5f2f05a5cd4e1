//! The changed lines of a config file in a Secret. Of each line, only the name of its setting is shown.

use similar::{Algorithm, DiffTag, capture_diff_slices};

use crate::secrets::{HIDDEN, Redactor};

/// A longer word before `=` is data.
const LONGEST_NAME: usize = 64;
/// So is one with more digits than `sha256` has.
const MOST_DIGITS: usize = 3;
/// The shortest diff takes quadratic time.
const MOST_LINES: usize = 5000;

#[derive(Debug, PartialEq)]
pub struct SecretLine {
    pub change: LineChange,
    /// In the new file, or in the old one for a line that goes.
    pub number: usize,
    /// Such as `password = (hidden)`.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum LineChange {
    Added,
    Removed,
    Changed,
}

/// Empty unless both versions are files of settings. A password or a key has no part that may be shown.
pub(super) fn changed_lines(before: &[u8], after: &[u8], redactor: &Redactor) -> Vec<SecretLine> {
    let (Some(old), Some(new)) = (settings_file(before), settings_file(after)) else {
        return Vec::new();
    };
    let mut found = Vec::new();
    for operation in capture_diff_slices(Algorithm::Myers, &old, &new) {
        if operation.tag() == DiffTag::Equal {
            continue;
        }
        let line = |change, file: &[&str], index: usize| SecretLine {
            change,
            number: index + 1,
            text: masked(file[index], redactor),
        };
        let removed = operation.old_range();
        let mut removed = Vec::from_iter(removed.map(|it| line(LineChange::Removed, &old, it)));
        let mut added = Vec::new();
        for index in operation.new_range() {
            let mut line = line(LineChange::Added, &new, index);
            if let Some(earlier) = removed.iter().position(|it| it.text == line.text) {
                removed.remove(earlier);
                line.change = LineChange::Changed;
            }
            added.push(line);
        }
        found.extend(removed.into_iter().chain(added));
    }
    found
}

/// Its lines, if there are several and at least half of them are settings.
fn settings_file(bytes: &[u8]) -> Option<Vec<&str>> {
    let lines: Vec<&str> = str::from_utf8(bytes).ok()?.lines().collect();
    let is_content = |line: &&&str| line.trim().starts_with(|it| !"#;[]{}".contains(it));
    let content = lines.iter().filter(is_content);
    let settings = content.clone().filter_map(|line| up_to_value(line)).count();
    let is_file = (2..=MOST_LINES).contains(&lines.len()) && settings * 2 >= content.count().max(1);
    is_file.then_some(lines)
}

fn masked(line: &str, redactor: &Redactor) -> String {
    // What looks like a setting may be part of a password, which the redactor knows.
    let line = redactor.apply(line);
    match up_to_value(&line) {
        Some(start) if start == line.trim() => start.into(),
        Some(start) => format!("{start}{HIDDEN}"),
        None if line.trim().is_empty() => String::new(),
        None => HIDDEN.into(),
    }
}

/// `password = ` of `password = x`, and likewise in YAML, JSON and a shell.
fn up_to_value(line: &str) -> Option<&str> {
    let line = line.trim();
    let (before, after) = line.split_at(line.find([':', '='])?);
    let name = before
        .trim_start_matches("- ")
        .trim_start_matches("export ");
    let name = name.trim().trim_matches('"');
    let is_name = name.starts_with(|it: char| it.is_ascii_alphabetic())
        && name.len() <= LONGEST_NAME
        && name.bytes().filter(u8::is_ascii_digit).count() <= MOST_DIGITS
        && name
            .bytes()
            .all(|it| it.is_ascii_alphanumeric() || b"_.-".contains(&it));
    let value = after[1..].trim_start();
    let is_assignment = if let Some(rest) = after.strip_prefix(':') {
        // Not `user:hash`.
        value.is_empty() || rest.starts_with(' ')
    } else {
        // Not the end of base64.
        !value.is_empty() && !value.starts_with('=')
    };
    (is_name && is_assignment).then(|| &line[..line.len() - value.len()])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(before: &str, after: &str) -> Vec<String> {
        changed_lines(before.as_bytes(), after.as_bytes(), &Redactor::default())
            .iter()
            .map(|line| format!("{:?} {} {}", line.change, line.number, line.text))
            .collect()
    }

    #[test]
    fn a_line_shows_its_setting_and_no_value() {
        assert_eq!(
            lines(
                "[db]\nhost = a\nlevel: info\nexport OLD=1\nport = 1\n",
                "[db]\nhost = b\nlevel: info\nport = 1\n  \"pool\": 5,\nadmin:hunter2\n"
            ),
            [
                "Changed 2 host = (hidden)",
                "Removed 4 export OLD=(hidden)",
                "Added 5 \"pool\": (hidden)",
                "Added 6 (hidden)"
            ]
        );
    }

    #[test]
    fn what_is_no_file_of_settings_shows_nothing() {
        for text in [
            "open=sesame",
            "open=sesame\n",
            "admin:$2y$abc\nguest:$2y$def\n",
            "-----BEGIN KEY-----\nabcdef\nghij==\n-----END KEY-----\n",
            "k3y9x7q2: admin\nw8p4z6m1: guest\n",
        ] {
            assert_eq!(lines(text, &text.replace('e', "o")), [""; 0], "{text}");
        }
    }
}
