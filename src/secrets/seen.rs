//! The redactor of this process. It learns each secret as that is read or rendered, and all that `screen` prints passes
//! it. So a message that quotes a value by mistake still shows none.

use std::sync::{LazyLock, PoisonError, RwLock};

use serde_json::Value;

use super::redactor::Redactor;

static SEEN: LazyLock<RwLock<Redactor>> = LazyLock::new(RwLock::default);

/// The secrets in these objects, and these further values.
pub fn learn<'v>(objects: impl IntoIterator<Item = &'v Value>, values: &[String]) {
    let mut redactor = SEEN.write().unwrap_or_else(PoisonError::into_inner);
    redactor.learn(objects, values);
}

pub fn with<R>(redact: impl FnOnce(&Redactor) -> R) -> R {
    redact(&SEEN.read().unwrap_or_else(PoisonError::into_inner))
}

/// A message as it may be shown.
pub fn message(text: &str) -> String {
    with(|redactor| redactor.apply(text))
}

/// The same for a report in text, JSON or Markdown.
pub fn report(text: &str) -> String {
    with(|redactor| redactor.report(text))
}
