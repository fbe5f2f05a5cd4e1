//! The PVCs, Secrets and ConfigMaps that a manifest cannot do without.

use std::collections::HashMap;

use serde_json::Value;

use crate::k8s::hook::runs_after_install;
use crate::k8s::{Id, Object, config};
use crate::release::Release;
use crate::yaml::path::{items, leaves};

const CLAIM: &str = "PersistentVolumeClaim";

/// For each, one object that mounts or reads it. An `optional` reference does not count: taking such config away is how
/// a chart switches it off.
pub(super) struct InUse {
    users: HashMap<Id, Id>,
    /// A StatefulSet mounts the claims that are named TEMPLATE-NAME-ORDINAL. These are without the ordinal.
    stems: HashMap<Id, Id>,
}

impl InUse {
    pub fn by<'v>(objects: impl IntoIterator<Item = &'v Value>, release: &Release) -> Self {
        let (mut users, mut stems) = (HashMap::new(), HashMap::new());
        for object in objects {
            if object.is_definition() || object.is_hook() && !runs_after_install(object) {
                continue;
            }
            let user = release.id(object);
            let named = |kind: &str, name: String| Id {
                group: String::new(),
                kind: kind.into(),
                namespace: user.namespace.clone(),
                name,
            };
            for (path, value) in leaves(object) {
                let mut keys = path.outward();
                if let Some(name) = value.as_str()
                    && let Some(kind) = kind_named_by(keys.next(), keys.next())
                    && path.parent().get(object)["optional"] != true
                {
                    users
                        .entry(named(kind, name.into()))
                        .or_insert_with(|| user.clone());
                }
            }
            for template in items(&object["spec"]["volumeClaimTemplates"]) {
                let stem = format!("{}-{}", template.name(), object.name());
                stems.insert(named(CLAIM, stem), user.clone());
            }
        }
        Self { users, stems }
    }

    pub fn user_of(&self, id: &Id) -> Option<&Id> {
        if let Some(user) = self.users.get(id) {
            return Some(user);
        }
        let (stem, ordinal) = id.name.rsplit_once('-')?;
        ordinal.parse::<u32>().ok()?;
        self.stems.get(&Id {
            name: stem.into(),
            ..id.clone()
        })
    }
}

fn kind_named_by(key: Option<&str>, holder: Option<&str>) -> Option<&'static str> {
    let field = (key?, holder?);
    if field == ("claimName", "persistentVolumeClaim") {
        return Some(CLAIM);
    }
    let row = config::REFERENCES
        .iter()
        .find(|row| (row.1, row.2) == field)?;
    Some(row.0.name())
}
