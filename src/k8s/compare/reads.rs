//! Whether config that a pod reads has changed.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::k8s::config::{self, Content};
use crate::k8s::pod::Read;

/// The part of a ConfigMap or Secret that the pod sees.
pub fn read_content<'a>(read: &Read, config: &'a Value) -> Content<'a> {
    let mut content = config::content(config);
    content.retain(|key, _| read.covers(key));
    content
}

/// The keys that the pod reads, and that were added, removed or changed. Null stands for config that is not there.
pub fn changed_keys<'a>(read: &Read, old: &'a Value, new: &'a Value) -> BTreeSet<&'a str> {
    let (old, new) = (read_content(read, old), read_content(read, new));
    let keys = old.keys().chain(new.keys()).copied();
    keys.filter(|key| old.get(key) != new.get(key)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::k8s::Kind;
    use crate::k8s::pod::Keys;

    #[test]
    fn only_a_key_that_is_read_counts_and_its_spelling_does_not() {
        let secret = |section: &str, content| json!({"apiVersion": "v1", "kind": "Secret", section: content});
        let old = secret(
            "data",
            json!({"same": "eA==", "changed": "eA==", "gone": "eA=="}),
        );
        let new = secret(
            "stringData",
            json!({"same": "x", "changed": "y", "added": "x"}),
        );
        let changed = |keys| {
            let read = Read {
                kind: Kind::Secret,
                name: "db",
                keys,
                refreshed: false,
            };
            Vec::from_iter(changed_keys(&read, &old, &new))
        };
        assert_eq!(changed(Keys::All), ["added", "changed", "gone"]);
        assert_eq!(changed(Keys::Only(vec!["same", "gone"])), ["gone"]);
    }
}
