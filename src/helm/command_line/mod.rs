//! Helm's command line, parsed far enough to read and swap a few flags. The rest passes through in its order.

mod flags;
mod line;
mod mistakes;
#[cfg(test)]
mod tests;
mod tokens;

pub use flags::switch_value;
pub use line::CommandLine;
