//! Puts the findings into words.

use memchr::memmem;
use serde_json::Value;

use super::experiment::{self, Differences};
use super::known::Known;
use super::lost;
use super::suspects::{Search, Suspect};
use super::tree::{are_same, name};
use crate::diagnostic::{Diagnostic, Result};
use crate::helm::chart::Chart;
use crate::helm::supplied::Supplied;
use crate::release::Revision;
use crate::secrets::Redactor;
use crate::yaml::path::{Path, is_empty};

/// More findings of one kind share a warning.
const SEPARATE: usize = 5;
/// More are only counted.
const LISTED: usize = 15;
/// A longer default is not quoted.
const LONGEST_QUOTED: usize = 60;

pub struct Inputs<'a> {
    pub chart: &'a Chart,
    pub supplied: &'a Supplied,
    pub deployed: Option<&'a Revision>,
    /// The render, with its hooks.
    pub objects: &'a [Value],
}

/// Renders nothing unless there is something to say, or seems to be.
pub fn warnings(inputs: &Inputs, differences: Differences) -> Result<Vec<Diagnostic>> {
    let Inputs {
        chart,
        supplied,
        deployed,
        objects,
    } = *inputs;
    let Some(values) = &supplied.values else {
        return Ok(Vec::new());
    };
    let had_values = deployed.is_some_and(|deployed| !is_empty(&deployed.values));
    if is_empty(values) && !had_values && !supplied.reuses_defaults {
        return Ok(Vec::new());
    }
    let known = Known::of(chart, &supplied.texts);
    // Under the SQL driver, the deployed defaults are unknown.
    let earlier = deployed.and_then(|deployed| deployed.chart.get("values"));
    let mut hidden = Vec::new();
    if supplied.reuses_defaults
        && let Some(earlier) = earlier
    {
        hidden = lost::hidden_defaults(&known, values, earlier);
    }
    let earlier = earlier.unwrap_or(&Value::Null);

    let mut suspects = Search::new(&known, earlier, values, objects).suspects();
    suspects.retain(|suspect| !is_anchor(&suspect.path, supplied));
    // An experiment gets the chart's own defaults, so those that are in force count as values.
    let mut in_force = values.clone();
    for path in &hidden {
        path.set(&mut in_force, path.get(earlier).clone());
    }
    let mut warnings = grouped(
        "keys have no effect",
        unread(&suspects, &known, &in_force, differences)?,
    );

    let dropped = deployed.map_or(Vec::new(), |deployed| {
        lost::dropped(&known, values, deployed)
    });
    if dropped.is_empty() && hidden.is_empty() {
        return Ok(warnings);
    }
    let redactor = Redactor::new(objects, &supplied.secrets());
    let quote = |path: &Path, tree: &Value| {
        let shown = redactor.value(name(path), path.get(tree)).to_string();
        Some(shown).filter(|text| text.len() <= LONGEST_QUOTED)
    };

    let revision = deployed.map_or(0, |deployed| deployed.number);
    let mut lines = Vec::new();
    for path in &dropped {
        let mut line = format!("{path} was set in revision {revision} and is not now");
        if !are_same(path.get(&known.defaults), &Value::Null) {
            let default = quote(path, &known.defaults).unwrap_or("its default".into());
            line += &format!(", so it goes back to {default}");
        }
        lines.push(line);
    }
    warnings.extend(grouped("values are dropped", lines));

    if !hidden.is_empty() && differences(values)? != Some(Vec::new()) {
        let mut lines = Vec::new();
        for path in &hidden {
            lines.push(match (quote(path, earlier), quote(path, &known.defaults)) {
                (_, Some(new)) if path.get(earlier).is_null() => {
                    format!("{path} stays unset, and is not {new}")
                }
                (Some(old), Some(new)) if old != new => {
                    format!("{path} stays {old}, and is not {new}")
                }
                _ => path.to_string(),
            });
        }
        let warning = listing(
            "--reuse-values hides the chart's new defaults".into(),
            lines,
        );
        warnings
            .push(warning.hint("--reset-then-reuse-values takes them, and keeps your own values"));
    }
    Ok(warnings)
}

/// A key such as `common: &common` is there for other keys of its file.
fn is_anchor(path: &Path, supplied: &Supplied) -> bool {
    let anchor = format!("{}: &", name(path));
    supplied
        .texts
        .iter()
        .any(|text| memmem::find(text, anchor.as_bytes()).is_some())
}

/// A line for each suspect that proves to have no effect.
fn unread(
    suspects: &[Suspect],
    known: &Known,
    values: &Value,
    differences: Differences,
) -> Result<Vec<String>> {
    let mut left = Vec::from_iter(suspects);
    let mut lines = Vec::new();
    for proven in experiment::without_effect(&left, values, &[], differences)? {
        lines.push(suggesting(
            format!("{} has no effect", proven.path),
            &proven.nearest,
        ));
        left.retain(|suspect| suspect.path != proven.path);
    }
    // A program may read the copy of all values, so only what is plainly misspelt is named.
    left.retain(|suspect| suspect.is_misspelt);
    if left.is_empty() || !known.may_echo() {
        return Ok(lines);
    }
    let echoes = experiment::echoes(values, differences)?;
    if let Some(first) = echoes.first() {
        for proven in experiment::without_effect(&left, values, &echoes, differences)? {
            let finding = format!(
                "{} has no effect, except that any key changes {}",
                proven.path, first.object
            );
            lines.push(suggesting(finding, &proven.nearest));
        }
    }
    Ok(lines)
}

fn suggesting(finding: String, nearest: &[Path]) -> String {
    let mut names = Vec::from_iter(nearest.iter().map(Path::to_string));
    match names.pop() {
        None => finding,
        Some(only) if names.is_empty() => format!("{finding}. Did you mean {only}?"),
        Some(last) => format!("{finding}. Did you mean {} or {last}?", names.join(", ")),
    }
}

fn grouped(what: &str, lines: Vec<String>) -> Vec<Diagnostic> {
    if lines.len() <= SEPARATE {
        return lines.into_iter().map(Diagnostic::new).collect();
    }
    vec![listing(format!("{} {what}", lines.len()), lines)]
}

fn listing(heading: String, mut lines: Vec<String>) -> Diagnostic {
    if lines.len() > LISTED {
        let more = lines.split_off(LISTED).len();
        lines.push(format!("and {more} more"));
    }
    Diagnostic::new(heading).detail(lines.join("\n"))
}
