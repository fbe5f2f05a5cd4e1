//! A password with symbols in it is escaped wherever a chart embeds it, so it has another length in each render.
//! Such a place is found by searching for the escaped value, and follows the field that holds the value whole.

use std::collections::BTreeMap;

use serde_json::Value;

use super::hole::{Class, Hole};
use super::recalled::Recalled;
use super::text;

const SHORTEST: usize = 8;

/// As it is, and after `urlquery`, `toJson`, `quote` and doubling for single quotes.
pub const ESCAPES: [fn(&str) -> String; 5] = [
    str::to_owned,
    |value| {
        form_urlencoded::byte_serialize(value.as_bytes())
            .collect::<String>()
            .replace('*', "%2A")
            .replace("%7E", "~")
    },
    |value| {
        backslashed(value)
            .replace('<', "\\u003c")
            .replace('>', "\\u003e")
            .replace('&', "\\u0026")
    },
    backslashed,
    |value| value.replace('\'', "''"),
];

fn backslashed(value: &str) -> String {
    value.replace('\\', "\\\\").replace('"', "\\\"")
}

/// A field that is one generated value and nothing else.
struct Whole {
    value: String,
    old: Option<String>,
    seen: Vec<String>,
}

impl Whole {
    fn of(Recalled { field, old, .. }: &Recalled) -> Option<Self> {
        let ([hole], [old]) = (&field.holes[..], &old[..]) else {
            return None;
        };
        let value = field.value(hole);
        let is_whole = hole.class == Class::Random
            && value.len() >= SHORTEST
            && text::without_markers(&field.text) == value;
        let has_symbols = [value]
            .into_iter()
            .chain(old.as_deref())
            .any(|value| ESCAPES.iter().any(|escape| escape(value) != value));
        (is_whole && has_symbols).then(|| Self {
            value: value.into(),
            old: old.clone(),
            seen: hole.seen.clone(),
        })
    }

    /// Each spelling of the value in this place, the shortest first, with the old value spelled alike. Two escapes
    /// may agree on this value and differ on the old one; the deployed text and the extra renders tell which it is.
    fn spellings_in(&self, place: &Recalled) -> BTreeMap<(usize, String), Option<String>> {
        let evidence = |escape: &fn(&str) -> String| {
            let deployed = self
                .old
                .as_deref()
                .map(escape)
                .filter(|old| place.old_text.iter().any(|text| text.contains(old)));
            let in_probes = self.seen.iter().filter(|seen| {
                place
                    .field
                    .others
                    .iter()
                    .any(|text| text.contains(&escape(seen)))
            });
            (deployed.map(|old| old.len()), in_probes.count())
        };
        let mut escapes: Vec<_> = ESCAPES
            .into_iter()
            .rev()
            .filter(|escape| place.field.text.contains(&escape(&self.value)))
            .collect();
        escapes.sort_by_key(evidence);
        let spell = |escape: fn(&str) -> String| {
            (
                (escape(&self.value).len(), escape(&self.value)),
                self.old.as_deref().map(escape),
            )
        };
        escapes.into_iter().map(spell).collect()
    }
}

/// Makes each embedded occurrence of a whole value one hole, whose old value is the whole's, escaped alike.
pub fn link(fields: &mut [Recalled], objects: &[Value]) {
    let whole = |recalled: &Recalled| {
        Whole::of(recalled).filter(|_| recalled.field.may_hold_its_own(objects))
    };
    let wholes: Vec<Option<Whole>> = fields.iter().map(whole).collect();
    for (place, _) in fields
        .iter_mut()
        .zip(&wholes)
        .filter(|(_, whole)| whole.is_none())
    {
        for whole in wholes.iter().flatten() {
            for ((length, spelling), old) in whole.spellings_in(place) {
                let starts: Vec<usize> = place
                    .field
                    .text
                    .match_indices(&spelling)
                    .map(|(start, _)| start)
                    .collect();
                for start in starts {
                    let hole = Hole {
                        range: start..start + length,
                        class: Class::Escaped,
                        seen: vec![whole.value.clone()],
                    };
                    place.put(hole, old.clone());
                }
            }
        }
    }
}
