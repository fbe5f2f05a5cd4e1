//! The ways in which a chart or a program may write a value. Replay finds its draws by them, and the redactor secrets.

use base64::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Spelling {
    Plain,
    /// For a quoted string or a URL.
    Escaped,
    /// A UUID.
    WithoutDashes,
    Lower,
    Upper,
}

pub struct Spelled {
    pub text: String,
    pub spelling: Spelling,
}

/// The value itself comes first, and no text comes twice.
pub fn spellings(value: &str) -> Vec<Spelled> {
    let mut all: Vec<Spelled> = Vec::new();
    let mut add = |text: String, spelling| {
        if all.iter().all(|other| other.text != text) {
            all.push(Spelled { text, spelling });
        }
    };
    add(value.into(), Spelling::Plain);
    if is_uuid(value) {
        add(value.replace('-', ""), Spelling::WithoutDashes);
    }
    if !value.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        for text in escapes(value) {
            add(text, Spelling::Escaped);
        }
    }
    add(value.to_lowercase(), Spelling::Lower);
    add(value.to_uppercase(), Spelling::Upper);
    all
}

fn is_uuid(value: &str) -> bool {
    value.split('-').map(str::len).eq([8, 4, 4, 4, 12])
}

fn escapes(value: &str) -> [String; 7] {
    // Helm's `quote`, for a value without control characters.
    let quoted = value.replace('\\', r"\\").replace('"', "\\\"");
    let json = serde_json::Value::from(value).to_string();
    let json = &json[1..json.len() - 1];
    // Helm's `toJson` also escapes what means something in HTML.
    let helms_json = json
        .replace('<', r"\u003c")
        .replace('>', r"\u003e")
        .replace('&', r"\u0026");
    let form: String = form_urlencoded::byte_serialize(value.as_bytes()).collect();
    // Helm's `urlquery` differs from a form's encoding in two characters.
    let query = form.replace('*', "%2A").replace("%7E", "~");
    let in_path = query.replace('+', "%20");
    // In YAML or SQL.
    let single_quoted = value.replace('\'', "''");
    [
        quoted,
        json.into(),
        helms_json,
        query,
        in_path,
        form,
        single_quoted,
    ]
}

/// What base64 makes of these bytes inside a longer text. That depends on their offset modulo three, and the digits at
/// either end are left out, since they depend on the neighbours too.
pub fn in_base64(bytes: &[u8]) -> [String; 3] {
    [0, 1, 2].map(|offset| {
        let encoded = BASE64_STANDARD.encode([&[0, 0][..offset], bytes].concat());
        let start = (offset * 8).div_ceil(6);
        let end = (offset + bytes.len()) * 8 / 6;
        encoded.get(start..end).unwrap_or_default().to_owned()
    })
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
