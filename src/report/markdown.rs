//! Puts any text into Markdown so that it shows as it is.

use super::printable;

/// More backticks than any run in the text, so that nothing in it can close them.
fn fence(text: &str, at_least: usize) -> String {
    "`".repeat(
        text.split(|character| character != '`')
            .map(|run| run.len() + 1)
            .fold(at_least, usize::max),
    )
}

/// Inline code that may stand in a table.
pub(super) fn code(text: &str) -> String {
    let (fence, text) = (fence(text, 1), printable(text).replace('|', "\\|"));
    if fence.len() > 1 {
        format!("{fence} {text} {fence}")
    } else {
        format!("{fence}{text}{fence}")
    }
}

/// A line of prose, in which a name or a version may hold any character.
pub(super) fn escaped(text: &str) -> String {
    let mut shown = String::new();
    for character in printable(text).replace("->", "→").chars() {
        if "\\`*_[]<>|&~@#$".contains(character) {
            shown.push('\\');
        }
        shown.push(character);
    }
    shown
}

pub(super) fn block(language: &str, text: &str) -> String {
    format!(
        "{fence}{language}\n{text}\n{fence}\n",
        fence = fence(text, 3)
    )
}
