//! Which item of a new list was which item of the old one.

use serde_json::Value;

use super::place::name_of;

/// An item of these lists under another name is another item. Any other may have been renamed, as a container is.
const NEVER_RENAMED: [&str; 3] = ["env", "volumes", "volumeMounts"];

/// For each new item, the position of its earlier self. So one more rule in a Role is one change, wherever it goes.
pub(super) fn pair(list: &str, old: &[Value], new: &[Value]) -> Vec<Option<usize>> {
    let [old_names, new_names] = [old, new].map(|items| Vec::from_iter(items.iter().map(name_of)));
    let may_be_renamed = old.len() == new.len() && !NEVER_RENAMED.contains(&list);
    let from_best_to_worst_guess: [&dyn Fn(usize, usize) -> bool; 3] = [
        &|from, to| old[from] == new[to],
        &|from, to| old_names[from] == new_names[to],
        &|from, to| may_be_renamed && from == to,
    ];
    let (mut pairs, mut is_taken) = (vec![None; new.len()], vec![false; old.len()]);
    for is_same in from_best_to_worst_guess {
        for (to, pair) in pairs.iter_mut().enumerate() {
            if pair.is_none()
                && let Some(from) = (0..old.len()).find(|it| !is_taken[*it] && is_same(*it, to))
            {
                (*pair, is_taken[from]) = (Some(from), true);
            }
        }
    }
    // A new order can be shown only by name.
    if is_reordered(&pairs) && !old.iter().chain(new).all(|it| it["name"].is_string()) {
        return (0..new.len())
            .map(|position| (position < old.len()).then_some(position))
            .collect();
    }
    pairs
}

pub(super) fn is_reordered(pairs: &[Option<usize>]) -> bool {
    !pairs.iter().flatten().is_sorted()
}
