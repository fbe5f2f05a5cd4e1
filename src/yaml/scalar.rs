//! The type of an unquoted scalar, by the YAML 1.1 rules that Kubernetes applies.

use serde_json::Value;

/// The null, boolean or number that the text stands for; `None` if it is a string.
#[inline]
pub fn typed(text: &str) -> Option<Value> {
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
    let float: f64 = text
        .parse()
        .ok()
        .filter(|float: &f64| numeric && float.is_finite())?;
    // Kubernetes passes through JSON, where 1.0 and 1 are one number.
    Some(if float.fract() == 0.0 && float.abs() < 9e18 {
        (float as i64).into()
    } else {
        float.into()
    })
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
    let magnitude = i128::from_str_radix(digits, radix)
        .ok()
        .filter(|_| !digits.starts_with(['+', '-']))?;
    i64::try_from(if text.starts_with('-') {
        -magnitude
    } else {
        magnitude
    })
    .ok()
}
