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

pub(super) fn block(language: &str, text: &str) -> String {
    format!(
        "{fence}{language}\n{text}\n{fence}\n",
        fence = fence(text, 3)
    )
}
