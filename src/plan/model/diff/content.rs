//! All that a new or a deleted object holds.

use serde_json::Value;

use super::fields::essence;
use super::noise::Noise;
use crate::secrets::Redactor;
use crate::settings::Settings;

/// It may hold secrets, so it can be read only through a redactor. That takes time, which a deploy need not spend.
pub struct Content(Value);

impl Content {
    pub fn of(object: &Value, settings: &Settings) -> Self {
        Self(essence(object, settings)).keeping(&|_, _, value| !value.is_null())
    }

    pub fn shown(&self, redactor: &Redactor) -> Value {
        redactor.object(&self.0)
    }

    pub fn without_noise(&self) -> Self {
        self.keeping(&|holder, key, _| {
            !["labels", "annotations"].contains(&holder) || Noise::of_key(key).is_none()
        })
    }

    /// With only the entries that pass a test of their mapping's key, their own key and their value.
    pub fn keeping(&self, test: &dyn Fn(&str, &str, &Value) -> bool) -> Self {
        let mut object = self.0.clone();
        retain("", &mut object, test);
        Self(object)
    }
}

fn retain(holder: &str, value: &mut Value, test: &dyn Fn(&str, &str, &Value) -> bool) {
    match value {
        Value::Object(map) => map.retain(|key, inner| {
            retain(key, inner, test);
            let is_empty = inner.as_object().is_some_and(|inner| inner.is_empty());
            let is_emptied =
                is_empty && ["labels", "annotations", "metadata"].contains(&key.as_str());
            !is_emptied && test(holder, key, inner)
        }),
        Value::Array(items) => items.iter_mut().for_each(|item| retain("", item, test)),
        _ => {}
    }
}
