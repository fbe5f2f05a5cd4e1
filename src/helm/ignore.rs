//! `.helmignore`, read as Helm reads it. It is not `.gitignore`: a `!` line ignores whatever it does
//! not match.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use regex::Regex;

use crate::diagnostic::{Context, Diagnostic, Result};

/// Helm adds this to every chart's rules.
const HIDDEN_TEMPLATES: &str = "templates/.?*";

pub struct Rules(Vec<Rule>);

struct Rule {
    pattern: Regex,
    is_negated: bool,
    only_folders: bool,
}

impl Rules {
    pub fn of_chart(folder: &Path) -> Result<Self> {
        match fs::read(folder.join(".helmignore")) {
            Err(error) if error.kind() == ErrorKind::NotFound => Self::parse(""),
            bytes => Self::parse(&String::from_utf8_lossy(
                &bytes.context("cannot read .helmignore")?,
            )),
        }
    }

    fn parse(text: &str) -> Result<Self> {
        let mut rules = Vec::new();
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        for line in lines.chain([HIDDEN_TEMPLATES]) {
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            if line.contains("**") {
                return Err(Diagnostic::new("Helm does not support `**` in .helmignore"));
            }
            let glob = line.strip_prefix('!').unwrap_or(line);
            let glob = glob.strip_suffix('/').unwrap_or(glob);
            // Without a slash, a rule is about the last part of a path.
            let start = if glob.contains('/') { "^" } else { "(^|/)" };
            let pattern = translate(glob.strip_prefix('/').unwrap_or(glob));
            rules.push(Rule {
                pattern: Regex::new(&format!("{start}{pattern}$")).map_err(|_| {
                    Diagnostic::new(format!("`{line}` in .helmignore is malformed"))
                })?,
                is_negated: line.starts_with('!'),
                only_folders: line.ends_with('/'),
            });
        }
        Ok(Self(rules))
    }

    pub fn ignores(&self, path: &str, is_folder: bool) -> bool {
        self.0.iter().any(|rule| {
            let matches = (is_folder || !rule.only_folders) && rule.pattern.is_match(path);
            matches != rule.is_negated
        })
    }
}

/// A pattern of Go's `filepath.Match` as a regular expression.
fn translate(glob: &str) -> String {
    let mut pattern = String::new();
    let mut in_class = false;
    let mut characters = glob.chars();
    while let Some(character) = characters.next() {
        match (character, in_class) {
            ('*', false) => pattern.push_str("[^/]*"),
            ('?', false) => pattern.push_str("[^/]"),
            ('[', false) | (']', true) => {
                in_class = !in_class;
                pattern.push(character);
            }
            ('^' | '-', true) => pattern.push(character),
            ('\\', _) => pattern.push_str(&regex::escape(&String::from_iter(characters.next()))),
            _ => pattern.push_str(&regex::escape(&character.to_string())),
        }
    }
    pattern
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_follow_helm() {
        for (rule, path, is_folder, is_ignored) in [
            ("*.md", "docs/a.md", false, true),
            ("/*.md", "docs/a.md", false, false),
            ("docs/*.md", "docs/a.md", false, true),
            ("docs/*.md", "more/docs/a.md", false, false),
            ("ci/", "charts/a/ci", true, true),
            ("ci/", "ci", false, false),
            ("a[^b-d].txt\r", "ae.txt", false, true),
            ("a\\*", "ab", false, false),
            ("!keep", "other", false, true),
            ("!keep", "keep", false, false),
            ("# *", "templates/.swap", false, true),
        ] {
            let ignored = Rules::parse(rule).unwrap().ignores(path, is_folder);
            assert_eq!(ignored, is_ignored, "{rule} on {path}");
        }
    }
}
