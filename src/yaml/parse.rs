//! Reads one document with the fastest reader that can.

use super::error::SyntaxError;
use super::nodes::{Anchors, Node, Parsed, Shape};
use super::{libyaml, quick};

pub fn parse<'a>(text: &'a str, earlier: &Anchors) -> Result<Parsed<'a>, SyntaxError> {
    if let Some(nodes) = quick::parse(text) {
        return Ok(Parsed::new(text, nodes));
    }
    let error = match libyaml::parse(text, earlier) {
        Ok(parsed) => return Ok(parsed),
        Err(error) if error.past_limit => return Err(error),
        Err(error) => error,
    };

    // Kubernetes also reads JSON that is not valid YAML, such as an emoji escaped as a surrogate pair.
    let Ok(json) = serde_json::from_str(text) else {
        return Err(error);
    };
    let root = Node {
        shape: Shape::Opaque(json),
        span: 0..text.trim_end().len(),
        after: 1,
    };
    Ok(Parsed::new(text, vec![root]))
}
