//! Writes new values. Every string is quoted, so none can be read as a number or a boolean.

use serde_json::Value;

use super::scalar;

/// A whole document in block style.
pub fn document(value: &Value) -> String {
    block(value, "\n") + "\n"
}

/// JSON on one line, without the raw characters that YAML forbids or takes for line breaks.
pub fn flow(value: &Value) -> String {
    let json = value.to_string();
    if json.bytes().all(|byte| byte < 0x7f) {
        return json;
    }
    let mut escaped = String::new();
    for character in json.chars() {
        match character {
            '\x7f'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
                escaped += &format!("\\u{:04x}", u32::from(character));
            }
            _ => escaped.push(character),
        }
    }
    escaped
}

/// Block style, starting at the current column. `newline` is a line break and the indentation of that column.
pub fn block(value: &Value, newline: &str) -> String {
    let lines: Vec<String> = match value {
        Value::Object(map) if !map.is_empty() => map
            .iter()
            .map(|(key, value)| entry(key, value, newline))
            .collect(),
        Value::Array(items) if !items.is_empty() => items
            .iter()
            .map(|item| format!("- {}", block(item, &format!("{newline}  "))))
            .collect(),
        _ => return flow(value),
    };
    lines.join(newline)
}

/// `key: value` in block style. The key is quoted only if it has to be.
pub fn entry(key: &str, value: &Value, newline: &str) -> String {
    let plain = key.starts_with(|first: char| first.is_ascii_alphabetic())
        && key
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"./_-".contains(&byte))
        && scalar::typed(key).is_none();
    let key = if plain {
        key.to_owned()
    } else {
        flow(&key.into())
    };
    key + ":" + &after_colon(value, newline)
}

/// What follows `key:` in a block mapping.
pub fn after_colon(value: &Value, newline: &str) -> String {
    if value.as_object().is_some_and(|map| !map.is_empty())
        || value.as_array().is_some_and(|items| !items.is_empty())
    {
        let deeper = format!("{newline}  ");
        format!("{deeper}{}", block(value, &deeper))
    } else {
        format!(" {}", flow(value))
    }
}
