//! The annotation `becalm/filled`. This is a stored format.
//!
//! A chart ships a Secret with `tls.crt: ""`, and an operator writes its certificate there. The manifest then gets the live
//! value, so that Helm leaves it, and the annotation says what the chart has: `{"data[\"tls.crt\"]": ""}`.

use serde_json::{Map, Value};

use super::{Object, marks};
use crate::yaml::path::{Path, Pattern};

/// Each place, with the chart's empty value.
pub fn read(object: &Value) -> Vec<(Path, Value)> {
    let note = object.annotation(marks::FILLED).unwrap_or_default();
    let mut places = Vec::new();
    for (place, empty) in serde_json::from_str::<Map<String, Value>>(note).unwrap_or_default() {
        if let Ok(Pattern(steps)) = place.parse() {
            places.push((Path(steps.into_iter().flatten().collect()), empty));
        }
    }
    places
}

pub fn note(object: &mut Value, places: Vec<(Path, Value)>) {
    let note = Map::from_iter(
        places
            .into_iter()
            .map(|(path, empty)| (path.to_string(), empty)),
    );
    if !note.is_empty() {
        object.annotate(marks::FILLED, &Value::Object(note).to_string());
    }
}

/// Makes a stored object what the chart rendered.
pub fn empty_again(object: &mut Value) {
    for (path, empty) in read(object) {
        path.set(object, empty);
    }
}
