//! Proves that a key has no effect: the chart renders the same without it, and the same with another value in it.
//!
//! One render would not do. A value may be the one that the template falls back to, or only its key may count.

use serde_json::{Value, json};

use super::suspects::Suspect;
use super::tree::name;
use crate::diagnostic::Result;
use crate::yaml::path::Path;

/// Enough to pick one key out of sixteen that work. What is not settled by then is not named.
const MOST_RENDERS: usize = 12;
/// A key that no chart knows.
const CONTROL: &str = "becalmControl";

/// Renders the chart with these values in place of the user's, and gives the fields that differ. `None` if the chart
/// fails, or has other objects.
pub type Differences<'a> = &'a dyn Fn(&Value) -> Result<Option<Vec<Difference>>>;

#[derive(Clone, PartialEq)]
pub struct Difference {
    /// KIND/NAME.
    pub object: String,
    pub field: Path,
}

/// The fields that any key changes, as with `toYaml .Values | sha256sum`.
pub fn echoes(values: &Value, differences: Differences) -> Result<Vec<Difference>> {
    let mut with_control = values.clone();
    Path::keys([CONTROL]).set(&mut with_control, "x".into());
    Ok(differences(&with_control)?.unwrap_or_default())
}

/// The suspects that change no field, or only `echoes`. All are tried at once, which mostly settles it. A group that
/// has an effect is halved.
pub fn without_effect<'s>(
    suspects: &[&'s Suspect],
    values: &Value,
    echoes: &[Difference],
    differences: Differences,
) -> Result<Vec<&'s Suspect>> {
    let (mut proven, mut groups, mut renders) = (Vec::new(), vec![suspects], 0);
    while let Some(group) = groups.pop()
        && !group.is_empty()
        && renders < MOST_RENDERS
    {
        let mut is_unnoticed = |edit: fn(&mut Value, &Path)| -> Result<bool> {
            let mut edited = values.clone();
            for suspect in group {
                edit(&mut edited, &suspect.path);
            }
            renders += 1;
            Ok(differences(&edited)?
                .is_some_and(|fields| fields.iter().all(|it| echoes.contains(it))))
        };
        if is_unnoticed(remove)? && is_unnoticed(change)? {
            proven.extend(group);
        } else if group.len() > 1 {
            let (first, second) = group.split_at(group.len() / 2);
            groups.extend([second, first]);
        }
    }
    Ok(proven)
}

fn remove(values: &mut Value, path: &Path) {
    if let Some(Value::Object(parent)) = path.parent().get_mut(values) {
        parent.remove(name(path));
    }
}

fn change(values: &mut Value, path: &Path) {
    let changed = other_than(path.get(values));
    path.set(values, changed);
}

/// Of the same type and shape, so that it gets as far through the templates and the schema.
fn other_than(value: &Value) -> Value {
    match value {
        Value::Null => "x".into(),
        Value::Bool(on) => (!on).into(),
        Value::Number(_) => {
            if *value == 1 {
                2.into()
            } else {
                1.into()
            }
        }
        Value::String(text) => format!("{text}x").into(),
        Value::Array(items) if items.is_empty() => json!(["x"]),
        Value::Array(items) => items.iter().map(other_than).collect(),
        Value::Object(map) if map.is_empty() => json!({"x": "x"}),
        Value::Object(map) => map
            .iter()
            .map(|(key, child)| (key.clone(), other_than(child)))
            .collect(),
    }
}
