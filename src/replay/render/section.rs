//! The *section* of a value: the lines that belong with its own. It tells apart two values whose own
//! lines are alike.
//!
//! ```text
//! - name: alice      the section of the first value
//!   password: *
//! - name: bob        that of the second
//!   password: *
//! ```

use super::hole::Hole;
use crate::digest::Digest;

/// On each side. A name is rarely further away, and the cost of a long file stays linear.
const MAX_LINES: usize = 6;

/// A digest of a text's words, so that spacing and punctuation may change. `*` is a word.
pub fn digest(text: &str) -> String {
    let words = text.split(|it: char| !it.is_alphanumeric() && it != '*');
    let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
    Digest::of_bytes(words.join(" ").as_bytes()).mark(&Default::default())
}

#[derive(Clone)]
pub struct Section {
    pub digest: String,
    /// Of its first line alone. Empty if that is the value's own.
    pub heading: String,
}

/// The section of each hole.
pub fn around(text: &str, holes: &[Hole]) -> Vec<Section> {
    let (mut masked, mut numbers) = (String::new(), Vec::new());
    let (mut done, mut number) = (0, 0);
    for hole in holes {
        let before = text.get(done..hole.range.start).unwrap_or_default();
        number += before.matches('\n').count();
        numbers.push(number);
        masked.extend([before, "*"]);
        done = hole.range.end;
    }
    masked.push_str(text.get(done..).unwrap_or_default());
    let lines: Vec<&str> = masked.split('\n').collect();
    let mut sections = Vec::new();
    for same_line in numbers.chunk_by(usize::eq) {
        let section = section_of(&lines, same_line[0]);
        let heading = section
            .first()
            .filter(|first| **first != lines[same_line[0]]);
        let own = Section {
            digest: digest(&section.join("\n")),
            heading: heading.map_or_else(String::new, |line| digest(line)),
        };
        sections.extend(std::iter::repeat_n(own, same_line.len()));
    }
    sections
}

fn section_of<'l>(lines: &'l [&'l str], own: usize) -> &'l [&'l str] {
    let indent = |line: &str| line.len() - line.trim_start_matches([' ', '\t', '-']).len();
    let starts_one = |line: &str| {
        line.trim().is_empty()
            || line.trim_start().starts_with(['-', '[', '{'])
            || indent(line) < indent(lines[own])
    };
    let (mut start, mut end) = (own, own + 1);
    while start > own.saturating_sub(MAX_LINES) && !starts_one(lines[start]) {
        start -= 1;
    }
    while end < lines.len().min(own + MAX_LINES) && !starts_one(lines[end]) {
        end += 1;
    }
    &lines[start..end]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_section_is_a_list_item_a_mapping_or_a_table() {
        let list = ["- name: a", "  password: *", "- password: *", "  name: b"];
        assert_eq!(section_of(&list, 1), &list[..2]);
        assert_eq!(section_of(&list, 2), &list[2..]);
        let mapping = ["a:", "  password: *", "b:", "  user: x", "  password: *"];
        assert_eq!(section_of(&mapping, 4), &mapping[2..]);
        let tables = ["[a]", "password=*", "port=1", "[b]", "password=*"];
        assert_eq!(section_of(&tables, 1), &tables[..3]);
    }
}
