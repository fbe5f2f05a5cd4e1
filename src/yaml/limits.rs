//! How much becalm reads. Each limit is far beyond any real chart, and is listed in docs/post-renderer.md.

/// Documents in a stream. Each costs some memory even if it is empty.
pub const MAX_DOCUMENTS: usize = 1_000_000;

/// Keys, values and collections in one document, which is in memory as a whole.
pub const MAX_NODES: usize = 4_000_000;

/// Levels of nesting. Values are built, compared and dropped by recursion, which must not overflow a thread's stack.
pub const MAX_DEPTH: usize = 200;

/// Strings of one document that hold the escape `\'`. Each costs another parse of the document.
pub const MAX_REPAIRS: usize = 200;

/// Aliases may add this many bytes to any text, and `ALIAS_FACTOR` times its size on top. Without a limit, a few lines
/// of aliases to aliases expand to gigabytes.
const ALIAS_BASE: usize = 1 << 20;
const ALIAS_FACTOR: usize = 20;
/// That limit, for messages.
pub const ALIAS_LIMIT_IN_WORDS: &str = "1 MiB plus 20 times";

pub fn alias_allowance(text: &str) -> usize {
    ALIAS_BASE + ALIAS_FACTOR * text.len()
}
