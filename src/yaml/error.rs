//! Why a document could not be read.

#[derive(Debug, PartialEq)]
pub struct SyntaxError {
    pub problem: String,
    /// A byte offset in the document.
    pub offset: usize,
    /// The cause is an alias whose anchor an earlier document may define.
    pub dangling_alias: bool,
    /// The text may be valid, but is more than becalm reads.
    pub past_limit: bool,
}

impl SyntaxError {
    pub(super) fn new(problem: impl Into<String>, offset: usize) -> Self {
        Self {
            problem: problem.into(),
            offset,
            dangling_alias: false,
            past_limit: false,
        }
    }

    pub(super) fn limit(problem: impl Into<String>, offset: usize) -> Self {
        Self {
            past_limit: true,
            ..Self::new(problem, offset)
        }
    }
}
