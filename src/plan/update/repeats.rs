//! Lists in which several items have one merge key, such as a port that is both TCP and UDP.
//!
//! A patch names an item by that key alone. So it deletes all of them to delete one, and merges a second item into the
//! first:
//!
//! ```text
//! live     443/TCP            443/TCP, 443/UDP
//! wanted   443/TCP, 443/UDP   443/TCP
//! Helm     443/UDP            nothing
//! ```

use serde_json::Value;

use crate::k8s::compare;
use crate::k8s::compare::lists;
use crate::yaml::path::{entries, items};

/// The three versions of one list.
pub struct Lists<'a> {
    pub key: &'static str,
    /// A value of the key that several items have.
    pub repeated: &'a Value,
    stored: &'a Value,
    wanted: &'a Value,
    live: &'a Value,
}

impl<'a> Lists<'a> {
    /// `None` for an ordinary list.
    pub fn with_repeats(
        name: &str,
        stored: &'a Value,
        wanted: &'a Value,
        live: &'a Value,
    ) -> Option<Self> {
        let key = lists::merge_key(name, wanted)?;
        let mut versions = [wanted, stored, live].into_iter();
        let repeated = versions.find_map(|list| lists::repeated(list, key))?;
        (!repeated.is_null()).then_some(Self {
            key,
            repeated,
            stored,
            wanted,
            live,
        })
    }

    fn namesakes(&self, list: &'a Value, item: &Value) -> Vec<&'a Value> {
        items(list)
            .filter(|other| other[self.key] == item[self.key])
            .collect()
    }

    /// Each wanted item with its partner in another list: the first with its key for the first, and so on.
    fn pairs(&self, other: &'a Value) -> Vec<(&'a Value, Option<&'a Value>)> {
        let mut pairs: Vec<(&Value, Option<&Value>)> = Vec::new();
        for item in items(self.wanted) {
            let earlier = pairs
                .iter()
                .filter(|(it, _)| it[self.key] == item[self.key]);
            let partner = self.namesakes(other, item).get(earlier.count()).copied();
            pairs.push((item, partner));
        }
        pairs
    }

    /// The items of Helm's patch, each with the fields that are not live yet.
    fn additions(&self) -> Vec<Value> {
        let mut additions = Vec::new();
        for (item, live) in self.pairs(self.live) {
            let Some(live) = live else {
                additions.push(item.clone());
                continue;
            };
            if !compare::is_in_place(item, live) {
                let differs = |(name, value): &(&String, &Value)| {
                    *name == self.key || !compare::is_in_place(value, &live[*name])
                };
                let fields = entries(item).filter(differs);
                additions.push(
                    fields
                        .map(|(name, value)| (name.clone(), value.clone()))
                        .collect(),
                );
            }
        }
        additions
    }

    fn is_deleted(&self, item: &Value) -> bool {
        self.namesakes(self.stored, item).len() > self.namesakes(self.wanted, item).len()
    }

    /// Whether the chart has not changed the list, and the live one has its items.
    pub fn are_settled(&self) -> bool {
        self.stored == self.wanted && self.additions().is_empty()
    }

    /// Whether the server refuses Helm's patch, in which items with one key stand together, for not being in the order
    /// that the same patch asks for.
    pub fn is_out_of_order(&self) -> bool {
        let order: Vec<&Value> = items(self.wanted).map(|item| &item[self.key]).collect();
        let mut additions = self.additions();
        additions.sort_by_key(|item| order.iter().position(|key| **key == item[self.key]));
        let mut rest = order.iter();
        let is_in_order = additions
            .iter()
            .all(|item| rest.any(|key| **key == item[self.key]));
        // With a deletion, Helm merges the items of its patch first.
        !is_in_order && !items(self.stored).any(|item| self.is_deleted(item))
    }

    pub fn as_helm_merges(&self) -> Value {
        let mut list: Vec<Value> = items(self.live).cloned().collect();
        list.retain(|item| !self.is_deleted(item));
        for addition in self.additions() {
            match list
                .iter_mut()
                .find(|item| item[self.key] == addition[self.key])
            {
                Some(item) => self.merge_into(item, &addition),
                None => list.push(addition),
            }
        }
        list.into()
    }

    /// A `value` that gives way to a `valueFrom` goes with the same patch.
    fn merge_into(&self, item: &mut Value, addition: &Value) {
        let first = |list| self.namesakes(list, addition).first().copied();
        let (stored, wanted) = (first(self.stored), first(self.wanted));
        let Some(fields) = item.as_object_mut() else {
            return;
        };
        let states =
            |version: Option<&Value>, name: &str| version.is_some_and(|it| it.get(name).is_some());
        fields.retain(|name, _| states(wanted, name) || !states(stored, name));
        fields.extend(entries(addition).map(|(name, value)| (name.clone(), value.clone())));
    }

    /// The wanted items, and those that others have added. The server fills in its defaults again.
    pub fn as_wanted(&self) -> Value {
        let is_foreign = |item: &&Value| {
            self.namesakes(self.stored, item).is_empty()
                && self.namesakes(self.wanted, item).is_empty()
        };
        let foreign = items(self.live).filter(is_foreign);
        items(self.wanted).chain(foreign).cloned().collect()
    }
}
