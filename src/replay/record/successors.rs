//! The values that a rollback has undone, for the next upgrade to put back. This is a stored format.
//!
//! Say that revision 1 has a password that leaks, and revision 2 rotates it. A rollback to 1 brings the leaked one back,
//! with the record of revision 1. The rotated one is its *successor*, and is stored beside that record.
//!
//! ```text
//! {"version": 1, "revision": 3, "draws": {…}}
//! ```

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::format::{Entry, Key, Record, Standing, as_template_text};
use crate::release::{Revision, stored_file};

const FORMAT_VERSION: u64 = 1;

#[derive(Clone, Default)]
pub struct Successors(pub(in crate::replay) BTreeMap<Key, Entry>);

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u64,
    /// A later rollback copies the file with the rest of the chart.
    revision: u64,
    draws: BTreeMap<Key, Entry>,
}

impl Successors {
    /// Its name in a revision's chart.
    pub const FILE: &str = "templates/_becalm-successors.tpl";

    /// `None` if there are none.
    pub fn to_template(&self, revision: u64) -> Option<String> {
        let stored = Stored {
            version: FORMAT_VERSION,
            revision,
            draws: self.0.clone(),
        };
        (!self.0.is_empty()).then(|| as_template_text(&json!(stored)))
    }

    /// Without them, the next upgrade keeps what the cluster has.
    pub fn of(revision: &Revision) -> Self {
        let json = stored_file(&revision.chart, Self::FILE);
        match json.and_then(|json| serde_json::from_slice::<Stored>(&json).ok()) {
            Some(stored)
                if stored.version == FORMAT_VERSION && stored.revision == revision.number =>
            {
                Self(stored.draws)
            }
            _ => Self::default(),
        }
    }

    /// Gives each value of the record its successor.
    pub fn put_into(&self, record: &mut Record) {
        for entry in record.draws.values_mut() {
            if let Some(later) = self
                .0
                .values()
                .find(|later| later.has_replaced(&entry.value))
            {
                (entry.value, entry.private_key) = (later.value.clone(), later.private_key.clone());
                entry.replaced = later.replaced.clone();
                entry.standing = match later.standing {
                    Standing::Withdrawn => Standing::Withdrawn,
                    _ => Standing::Undone,
                };
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::k8s::config;

    #[test]
    fn version_1_opens_only_in_its_own_revision() {
        let text = r#"{"version": 1, "revision": 3, "draws": {"k": {"call": "uuidv4", "arguments": "", "value": "v", "scope": "s"}}}"#;
        let chart = json!({"templates": [{"name": "templates/_becalm-successors.tpl", "data": config::encode(text)}]});
        let count = |number| {
            Successors::of(&Revision {
                number,
                chart: chart.clone(),
                ..Revision::default()
            })
            .0
            .len()
        };
        assert_eq!([count(3), count(5)], [1, 0]);
    }
}
