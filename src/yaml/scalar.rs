//! The type of an unquoted scalar, by the YAML 1.1 rules that Kubernetes applies.

use serde_json::Value;

/// A whole number below this fits in an `i64`.
const INTEGER_RANGE: f64 = 9e18;

/// The null, boolean or number that the text stands for; `None` if it is a string.
#[inline]
pub fn typed(text: &str) -> Option<Value> {
    // Most scalars are such words, and no null, boolean or number is.
    let is_long_word = text.len() > "false".len() && text.as_bytes()[0].is_ascii_alphabetic();
    if is_long_word { None } else { special(text) }
}

fn special(text: &str) -> Option<Value> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => {
            Some(true.into())
        }
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => {
            Some(false.into())
        }
        _ if text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) => {
            if text.contains('_') {
                number(&text.replace('_', ""))
            } else {
                number(text)
            }
        }
        _ => None,
    }
}

fn number(text: &str) -> Option<Value> {
    if let Some(integer) = integer(text) {
        return Some(integer.into());
    }
    let numeric = text
        .bytes()
        .all(|byte| byte.is_ascii_digit() || b"+-.eE".contains(&byte));
    if !numeric {
        return None;
    }
    let float: f64 = text.parse().ok()?;
    if !float.is_finite() {
        None
    } else if float.fract() == 0.0 && float.abs() < INTEGER_RANGE {
        // Kubernetes passes through JSON, where 1.0 and 1 are one number.
        Some((float as i64).into())
    } else {
        Some(float.into())
    }
}

fn integer(text: &str) -> Option<i64> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', _, ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    // `from_str_radix` would accept a second sign.
    if digits.starts_with(['+', '-']) {
        return None;
    }
    let magnitude = i128::from_str_radix(digits, radix).ok()?;
    let sign = if text.starts_with('-') { -1 } else { 1 };
    i64::try_from(sign * magnitude).ok()
}
