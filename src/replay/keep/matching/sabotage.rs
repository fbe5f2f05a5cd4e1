//! Breaks matching on purpose, for the test that the guard alone loses nothing. No release build has this.

use std::collections::BTreeMap;

use crate::replay::record::{Entry, Key};

/// `BECALM_BREAK_MATCHING=N` picks an earlier value. An odd N swaps it with a like one, and an even N forgets it.
pub fn pair_wrongly(earlier: &BTreeMap<Key, Entry>, pairs: &mut [Option<Key>]) {
    let Some(number) = std::env::var("BECALM_BREAK_MATCHING")
        .ok()
        .and_then(|it| it.parse::<usize>().ok())
    else {
        return;
    };
    let Some((victim, entry)) = earlier.iter().cycle().nth(number / 2) else {
        return;
    };
    let is_alike = |(key, other): &(&Key, &Entry)| {
        *key != victim && (&other.call, &other.arguments) == (&entry.call, &entry.arguments)
    };
    let other = earlier
        .iter()
        .find(is_alike)
        .map(|(key, _)| key)
        .filter(|_| number % 2 == 1);
    for pair in pairs {
        if pair.as_ref() == Some(victim) {
            *pair = other.cloned();
        } else if other.is_some() && pair.as_ref() == other {
            *pair = Some(victim.clone());
        }
    }
}
