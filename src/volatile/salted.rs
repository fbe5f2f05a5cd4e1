//! A bcrypt hash hides its input. To tell whether the input changed, it has to be found.

use serde_json::Value;

use crate::k8s::{Kind, Object, config};
use crate::parallel;
use crate::yaml::path::leaves;

/// Each guess costs tens of milliseconds.
const MAX_GUESSES: usize = 48;
const MAX_LENGTH: usize = 72;
const PASSWORD_WORDS: [&str; 6] = ["pass", "pwd", "secret", "token", "cred", "auth"];

/// A string that may be a password, with the name that it goes by.
pub struct Guess {
    pub name: String,
    pub value: String,
}

/// The values of the chart's Secrets, and those that the user or the chart's defaults supplied.
pub fn guesses(objects: &[Value], supplied: &Value) -> Vec<Guess> {
    let secrets = objects
        .iter()
        .filter(|object| object.known_kind() == Kind::Secret)
        .flat_map(config::content);
    let stored = secrets.map(|(key, bytes)| Guess {
        name: key.into(),
        value: String::from_utf8_lossy(&bytes).into(),
    });
    let given = leaves(supplied)
        .into_iter()
        .filter(|(_, value)| value.is_string() || value.is_number());
    let given = given.map(|(path, value)| Guess {
        name: path.to_string(),
        value: value
            .as_str()
            .map_or_else(|| value.to_string(), String::from),
    });
    stored
        .chain(given)
        .filter(|guess| (1..=MAX_LENGTH).contains(&guess.value.len()))
        .collect()
}

/// The guess that the hash is of. `place` names where the hash stands; guesses with like names go first.
pub fn input<'g>(hash: &str, place: &str, guesses: &'g [Guess]) -> Option<&'g str> {
    let place = place.to_lowercase();
    let mut ranked: Vec<&Guess> = guesses.iter().collect();
    ranked.sort_by_cached_key(|guess| {
        let name = guess.name.to_lowercase();
        let shared = name
            .split(|character: char| !character.is_alphabetic())
            .filter(|word| word.len() > 2 && place.contains(word));
        (
            PASSWORD_WORDS
                .iter()
                .position(|word| name.contains(word))
                .unwrap_or(usize::MAX),
            std::cmp::Reverse(shared.count()),
        )
    });
    let mut seen = std::collections::HashSet::new();
    let values: Vec<&str> = ranked
        .iter()
        .map(|guess| guess.value.as_str())
        .filter(|value| seen.insert(*value))
        .take(MAX_GUESSES)
        .collect();
    values.chunks(parallel::cores()).find_map(|batch| {
        parallel::map(batch, batch.len(), |value| {
            matches(hash, value).then_some(*value)
        })
        .into_iter()
        .flatten()
        .next()
    })
}

pub fn matches(hash: &str, input: &str) -> bool {
    bcrypt::verify(input, hash).unwrap_or(false)
}

/// A hash of `input` with the cost and salt of `like`.
pub fn rehash(like: &str, input: &str) -> Option<String> {
    let parts: bcrypt::HashParts = like.parse().ok()?;
    let hash = bcrypt::hash_with_salt(input, parts.get_cost(), parts.get_salt_raw())
        .ok()?
        .to_string();
    Some(format!("{}{}", like.get(..4)?, hash.get(4..)?))
}
