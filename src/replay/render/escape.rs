//! How a value with symbols in it is escaped where a chart embeds it, and the way back.

/// After `quote`, `toJson` and `urlquery`.
pub fn escapes(value: &str) -> [String; 3] {
    let quoted = value.replace('\\', r"\\").replace('"', "\\\"");
    let json = quoted
        .replace('<', r"\u003c")
        .replace('>', r"\u003e")
        .replace('&', r"\u0026");
    let query: String = form_urlencoded::byte_serialize(value.as_bytes()).collect();
    [quoted, json, query.replace('*', "%2A").replace("%7E", "~")]
}

/// Each way to read `count` characters from the start of a text: the bytes used, and the value.
pub fn unescapes(text: &str, count: usize) -> Vec<(usize, String)> {
    let readers = [plain, backslashed, percent_encoded];
    readers
        .into_iter()
        .filter_map(|next| read(text, count, next))
        .collect()
}

/// The first character of a text, and how many bytes spell it.
type Reader = fn(&str) -> Option<(char, usize)>;

fn read(text: &str, count: usize, next: Reader) -> Option<(usize, String)> {
    let (mut used, mut value) = (0, String::new());
    for _ in 0..count {
        let (character, length) = next(text.get(used..)?)?;
        value.push(character);
        used += length;
    }
    Some((used, value))
}

fn plain(text: &str) -> Option<(char, usize)> {
    text.chars()
        .next()
        .map(|character| (character, character.len_utf8()))
}

fn backslashed(text: &str) -> Option<(char, usize)> {
    match text.as_bytes() {
        [b'\\', b'u', ..] => Some((hexadecimal(text.get(2..6)?)?, 6)),
        [b'\\', symbol @ (b'\\' | b'"'), ..] => Some((char::from(*symbol), 2)),
        _ => plain(text),
    }
}

fn percent_encoded(text: &str) -> Option<(char, usize)> {
    match text.as_bytes() {
        [b'%', ..] => Some((hexadecimal(text.get(1..3)?)?, 3)),
        [b'+', ..] => Some((' ', 1)),
        _ => plain(text),
    }
}

fn hexadecimal(digits: &str) -> Option<char> {
    char::from_u32(u32::from_str_radix(digits, 16).ok()?)
}
