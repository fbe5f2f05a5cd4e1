//! What a manifest cannot do without: the objects that it names, and its namespaces and CRDs.
//!
//! A custom resource may name an object in any field, so the field's own name has to tell. These all name the Secret
//! `db`:
//!
//! ```text
//! secretName: db    passwordSecretRef: {name: db}    source: {kind: Secret, name: db}
//! ```
//!
//! A wrong guess only keeps an object, with a warning.

use std::collections::HashMap;

use serde_json::Value;

use crate::k8s::hook::runs_after_install;
use crate::k8s::kinds::OTHER_WORDS;
use crate::k8s::{Id, Object, claim, definition};
use crate::release::Release;
use crate::yaml::path::{Path, leaves};

/// What may follow the word for a kind in the name of a field.
const ENDINGS: [&str; 6] = ["", "s", "name", "names", "ref", "refs"];

/// An `optional` reference does not count: taking such config away is how a chart switches it off.
pub struct InUse<'v> {
    release: &'v Release,
    users: Vec<&'v Value>,
    /// By the text that may be a name.
    mentions: HashMap<&'v str, Vec<Mention<'v>>>,
}

struct Mention<'v> {
    user: &'v Value,
    path: Path,
}

impl<'v> InUse<'v> {
    pub fn by(objects: &'v [Value], release: &'v Release) -> Self {
        let mut users = Vec::new();
        let mut mentions: HashMap<&str, Vec<Mention>> = HashMap::new();
        for user in objects {
            if user.is_definition() || user.is_hook() && !runs_after_install(user) {
                continue;
            }
            users.push(user);
            for (path, value) in leaves(user) {
                if let Some(text) = value.as_str() {
                    let mention = Mention { user, path };
                    mentions.entry(text).or_default().push(mention);
                }
            }
        }
        Self {
            release,
            users,
            mentions,
        }
    }

    /// One object that needs this one.
    pub fn user_of(&self, object: &Value) -> Option<Id> {
        let id = self.release.id(object);
        for mention in self.mentions.get(object.name()).into_iter().flatten() {
            if mention.names(&id, self.release) {
                return Some(self.release.id(mention.user));
            }
        }
        let mut users = self.users.iter();
        let user = users.find(|user| self.needs_without_naming(user, object))?;
        Some(self.release.id(user))
    }

    fn needs_without_naming(&self, user: &Value, object: &Value) -> bool {
        let namespace = self.release.id(user).namespace;
        match object.kind() {
            "Namespace" => namespace == object.name(),
            "CustomResourceDefinition" => definition::defines(object, user),
            "PersistentVolumeClaim" => {
                namespace == self.release.id(object).namespace
                    && claim::is_mounted_by(object.name(), user)
            }
            _ => false,
        }
    }
}

impl Mention<'_> {
    fn names(&self, id: &Id, release: &Release) -> bool {
        let holder = self.path.parent().get(self.user);
        let namespace = match holder["namespace"].as_str() {
            Some(stated) => stated.to_owned(),
            None => release.id(self.user).namespace,
        };
        if holder["optional"] == true || namespace != id.namespace {
            return false;
        }
        let mut keys = self.path.outward();
        match keys.next() {
            Some("name") if holder["kind"].is_string() => holder["kind"] == *id.kind,
            Some("name") => keys.next().is_some_and(|key| speaks_of(key, &id.kind)),
            Some(key) => speaks_of(key, &id.kind),
            None => false,
        }
    }
}

/// Whether the name of a field ends in a word for the kind, as `existingClaim` and `auth-secret` do.
fn speaks_of(key: &str, kind: &str) -> bool {
    let key = key.to_lowercase().replace(['-', '_'], "");
    let mut words = vec![kind.to_lowercase()];
    for (_, word) in OTHER_WORDS.iter().filter(|row| row.0 == kind) {
        words.push((*word).into());
    }
    let ends_in = |word: &String| {
        let mut endings = ENDINGS.iter();
        endings.any(|ending| key.ends_with(&format!("{word}{ending}")))
    };
    words.iter().any(ends_in)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_field_names_an_object_if_it_speaks_of_its_kind() {
        let release = Release {
            name: "shop".into(),
            namespace: "prod".into(),
        };
        let (secret, claim) = ("Secret", "PersistentVolumeClaim");
        for (kind, spec, is_used) in [
            (secret, json!({"auth": {"secretName": "db"}}), true),
            (secret, json!({"superuserSecret": {"name": "db"}}), true),
            (secret, json!({"imagePullSecrets": [{"name": "db"}]}), true),
            (secret, json!({"certificateRefs": [{"name": "db"}]}), true),
            (secret, json!({"example.test/auth-secret": "db"}), true),
            (claim, json!({"existingClaim": "db"}), true),
            (claim, json!({"from": {"kind": claim, "name": "db"}}), true),
            (claim, json!({"secretName": "db"}), false),
            (secret, json!({"volumes": [{"name": "db"}]}), false),
            (secret, json!({"secretKeyRef": {"key": "db"}}), false),
            (secret, json!({"secretProviderClass": "db"}), false),
            (
                secret,
                json!({"secretRef": {"name": "db", "namespace": "test"}}),
                false,
            ),
            (
                secret,
                json!({"secretRef": {"name": "db", "optional": true}}),
                false,
            ),
        ] {
            let users = [json!({"kind": "Pool", "metadata": {"name": "main"}, "spec": spec})];
            let object = json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "db"}});
            let user = InUse::by(&users, &release).user_of(&object);
            assert_eq!(user.is_some(), is_used, "{kind} in {spec}");
        }
    }
}
