//! A digest or a ciphertext with something random in it hides whatever else went in. No render can show that, but
//! the line of the template that makes it often does.

use super::experiment::{Experiment, Field};
use super::past::Past;

const HIDING_FUNCTIONS: [&str; 7] = [
    "checksumTemplate",
    "sha1sum",
    "sha256sum",
    "sha512sum",
    "adler32sum",
    "encryptAES",
    "derivePassword",
];

/// A template's path inside its chart's `templates` folder.
pub(super) fn file_of(path: &str) -> Option<&str> {
    path.rsplit_once("templates/").map(|(_, file)| file)
}

/// The lines of an object's template that put something through a hiding function, at the key or variable `label`.
pub(super) fn lines<'e>(experiment: &'e Experiment, object: usize, label: &str) -> Vec<&'e str> {
    let file = experiment
        .templates
        .get(object)
        .and_then(|path| file_of(path));
    let sources = experiment
        .sources
        .iter()
        .filter(|(path, _)| file.is_some() && file_of(path) == file);
    let pairs =
        sources.flat_map(|(_, text)| [""].into_iter().chain(text.lines()).zip(text.lines()));
    // A variable's value is on the line after its name.
    let labelled = pairs.filter(|(before, line)| {
        line.contains(&format!("{label}:"))
            || line.contains("value:") && format!("{before}{line}").contains(label)
    });
    labelled
        .map(|(_, line)| line)
        .filter(|line| {
            HIDING_FUNCTIONS
                .iter()
                .any(|function| line.contains(function))
        })
        .collect()
}

/// The name of a value that the user changed and that the field may hide.
pub(super) fn changed_input(field: &Field, experiment: &Experiment, past: &Past) -> Option<String> {
    let ends = |character: char| !character.is_alphanumeric() && !"._".contains(character);
    let mentions = lines(experiment, field.object, field.label(&experiment.objects))
        .into_iter()
        .flat_map(|line| line.split(".Values").skip(1));
    let inputs: Vec<String> = mentions
        .map(|rest| format!("{}.", rest.split(ends).next().unwrap_or_default()))
        .collect();
    let changed = if inputs.is_empty() {
        None
    } else {
        (past.changed_values)()
    }?;
    // A subchart sees its values without the keys that lead to them.
    changed.into_iter().find(|name| {
        inputs
            .iter()
            .any(|input| format!(".{name}.").replace('[', ".").contains(input))
    })
}
