//! PEM blocks, however a chart has indented or escaped them.

use memchr::memmem;

use crate::k8s::config;

const DASHES: &str = "-----";
/// Several times the largest key or certificate that Helm makes.
const LONGEST: usize = 32 << 10;

/// The length of the block at the start of a text.
pub fn length_at(text: &[u8]) -> Option<usize> {
    if !text.starts_with(b"-----BEGIN ") {
        return None;
    }
    let last_dashes = memmem::find_iter(&text[..text.len().min(LONGEST)], DASHES).nth(3)?;
    Some(last_dashes + DASHES.len())
}

/// Such as `CERTIFICATE`.
pub fn label(block: &str) -> &str {
    let header = block.split(DASHES).nth(1).unwrap_or_default();
    header.strip_prefix("BEGIN ").unwrap_or_default()
}

/// The base64 alone.
pub fn body(block: &str) -> String {
    let inside = block.split(DASHES).nth(2).unwrap_or_default();
    let mut body = inside.replace("\\n", "").replace("\\r", "");
    body.retain(|character| character.is_ascii_alphanumeric() || "+/=".contains(character));
    body
}

pub fn der(block: &str) -> Option<Vec<u8>> {
    config::decode(&body(block)).filter(|der| !der.is_empty())
}

/// The block as Helm makes it.
pub fn canonical(block: &str) -> String {
    let label = label(block);
    let mut text = format!("{DASHES}BEGIN {label}{DASHES}\n");
    for line in body(block).as_bytes().chunks(64) {
        text.extend([&String::from_utf8_lossy(line), "\n"]);
    }
    text + &format!("{DASHES}END {label}{DASHES}\n")
}
