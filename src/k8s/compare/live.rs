//! Compares an object of a manifest with the live one, which has defaults and a status besides.

use std::borrow::Cow;

use serde_json::Value;

use crate::k8s::{Kind, Object, config};
use crate::yaml::path::{entries, items};

/// How many of an object's values the live one has too, and how many it has not.
#[derive(Default)]
pub struct Agreement {
    pub same: usize,
    pub different: usize,
}

impl Agreement {
    pub fn of(object: &Value, live: &Value) -> Self {
        let mut agreement = Self::default();
        agreement.count(&with_plain_content(object), &with_plain_content(live));
        agreement
    }

    fn count(&mut self, ours: &Value, theirs: &Value) {
        match ours {
            Value::Null => {}
            Value::Object(_) => {
                for (key, child) in entries(ours) {
                    self.count(child, &theirs[key]);
                }
            }
            Value::Array(list) => {
                for (index, item) in list.iter().enumerate() {
                    self.count(item, &theirs[index]);
                }
            }
            _ if ours == theirs => self.same += 1,
            _ => self.different += 1,
        }
    }
}

/// Whether sending the object again is sure to leave the live one as it is. A null clears what the server filled in,
/// and a list may replace a longer one.
pub fn is_in_place(object: &Value, live: &Value) -> bool {
    fn fits(ours: &Value, theirs: &Value) -> bool {
        match ours {
            Value::Object(map) => map.iter().all(|(key, child)| fits(child, &theirs[key])),
            Value::Array(list) => {
                list.len() == items(theirs).count()
                    && list.iter().zip(items(theirs)).all(|(a, b)| fits(a, b))
            }
            _ => ours == theirs,
        }
    }
    fits(&with_plain_content(object), &with_plain_content(live))
}

/// Whether two answers of the server are the same but for its own notes on them.
pub fn has_same_content(one: &Value, other: &Value) -> bool {
    let [one, other] = [one, other].map(|object| {
        let mut content = object.clone();
        if let Some(Value::Object(metadata)) = content.get_mut("metadata") {
            metadata.retain(|key, _| ["labels", "annotations"].contains(&key.as_str()));
        }
        if let Some(fields) = content.as_object_mut() {
            fields.remove("status");
        }
        content
    });
    one == other
}

/// A Secret with `stringData` merged into `data`, as the server stores it, and each value in one spelling. Any other
/// object as it is.
pub fn with_plain_content(object: &Value) -> Cow<'_, Value> {
    let mut plain = Cow::Borrowed(object);
    if object.known_kind() == Kind::Secret
        && let Some(map) = plain.to_mut().as_object_mut()
    {
        let content = config::content(object);
        map.remove("stringData");
        map.insert(
            "data".into(),
            content
                .iter()
                .map(|(key, bytes)| (*key, hex::encode(bytes)))
                .collect(),
        );
    }
    plain
}
