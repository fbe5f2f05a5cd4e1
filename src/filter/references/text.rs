//! Splits text into words that could be the name of an object.

/// `=` as it is escaped in a URL: `labelSelector=job-name%3Dmigrate`.
const ESCAPED_EQUALS: [&str; 2] = ["%3D", "%3d"];

pub fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '-' | '.' | '_')
}

/// Every run of name characters that starts with a letter or a digit, with its offset.
pub fn words(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let bytes = text.as_bytes();
    let mut end = 0;
    std::iter::from_fn(move || {
        let mut start = end + bytes[end..].iter().position(u8::is_ascii_alphanumeric)?;
        // The digits of an escaped `=` are no part of the word after it.
        if text[..start].ends_with('%') && matches!(bytes[start..], [b'3', b'D' | b'd', ..]) {
            start += "3D".len();
        }
        let length = bytes[start..]
            .iter()
            .take_while(|byte| is_name_character(char::from(**byte)))
            .count();
        end = start + length;
        Some((start, &text[start..end]))
    })
}

/// Whether a word that follows this text stands by itself. `migrate` does not in `--migrate`, but does as the default
/// in `${JOB:-migrate}`.
pub fn is_word_boundary(before: &str) -> bool {
    !before.ends_with(is_name_character)
        || before.ends_with(":-")
        || ESCAPED_EQUALS.iter().any(|escape| before.ends_with(escape))
}

/// The name characters at the end of the text.
pub fn last_word(text: &str) -> &str {
    text.rsplit(|character| !is_name_character(character))
        .next()
        .unwrap_or_default()
}

/// Joins continued lines, and reads the escapes that a selector has in a URL.
pub fn unescape(mut text: String) -> String {
    const ESCAPES: [(&str, &str); 7] = [
        ("\\\n", " "),
        ("%3D", "="),
        ("%3d", "="),
        ("%2F", "/"),
        ("%2f", "/"),
        ("%2C", ","),
        ("%2c", ","),
    ];
    if text.contains(['\\', '%']) {
        for (escape, meaning) in ESCAPES {
            text = text.replace(escape, meaning);
        }
    }
    text
}
