//! The findings of `becalm check`, and the settings that cure them in the plain filter.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{count, printable};
use crate::volatile::{Effect, Finding};
use crate::yaml;

/// What cures a finding: the filter as it is, the filter with more settings, or only the helper.
fn cure(finding: &Finding) -> (&'static str, &'static str) {
    match finding {
        Finding { cured: true, .. } => ("filter", "the filter cures it"),
        Finding { stamp: Some(_), .. } => (
            "settings",
            "it takes the helper, or the filter with a becalm.yaml",
        ),
        _ => ("helper", "it takes the helper"),
    }
}

fn consequence(effect: Effect) -> &'static str {
    match effect {
        Effect::Restart => "restart: its pods are replaced on every upgrade",
        Effect::Rerun => "rerun: it runs on every upgrade",
        Effect::Rotation => "rotation: the value is replaced on every upgrade",
        Effect::Refusal => "refusal: the field is immutable, so every upgrade fails",
        Effect::Update => "update: the object changes on every upgrade",
    }
}

pub fn text(findings: &[Finding]) -> String {
    let entry = |finding: &Finding| {
        let Finding {
            object,
            template,
            path,
            cause,
            ..
        } = finding;
        let moot = if finding.may_be_moot {
            "\n  this may be moot: the chart uses `lookup`, which finds nothing without a cluster"
        } else {
            ""
        };
        let heading = printable(&format!(
            "{object} {path}{}",
            if template.is_empty() {
                String::new()
            } else {
                format!(" ({template})")
            }
        ));
        format!(
            "{heading}\n  {cause}; {}\n  {}{moot}\n\n",
            consequence(finding.effect),
            cure(finding).1
        )
    };
    let uncured = findings.iter().filter(|finding| !finding.cured).count();
    let verdict = match findings.len() {
        0 => "No volatile fields: the chart renders the same every time.".into(),
        all if uncured == 0 => {
            format!("{}, all cured by the filter.", count(all, "volatile field"))
        }
        all => format!(
            "{}; the filter alone leaves {uncured}. `--output config` prints a becalm.yaml for it.",
            count(all, "volatile field")
        ),
    };
    findings.iter().map(entry).collect::<String>() + &verdict + "\n"
}

pub fn json(findings: &[Finding]) -> Value {
    let entry = |finding: &Finding| {
        json!({
            "object": finding.object.to_string(),
            "template": finding.template,
            "field": finding.path.to_string(),
            "cause": finding.cause,
            "effect": finding.effect,
            "cure": cure(finding).0,
            "lookup": finding.may_be_moot,
        })
    };
    json!({"findings": findings.iter().map(entry).collect::<Value>()})
}

/// A `becalm.yaml` under which the plain filter restarts as little as it can for this chart.
pub fn config(findings: &[Finding]) -> String {
    let uncured = || findings.iter().filter(|finding| !finding.cured);
    let stamps: BTreeSet<&String> = uncured()
        .filter_map(|finding| finding.stamp.as_ref())
        .collect();
    let rotating: BTreeSet<_> = uncured()
        .filter(|finding| {
            finding.effect == Effect::Rotation && finding.object.known_kind().is_config()
        })
        .map(|finding| &finding.object)
        .collect();
    let rules: Value = rotating
        .iter()
        .map(|id| json!({"match": {"kind": id.kind, "name": id.name}, "restart": "never"}))
        .collect();
    let mut notes = Vec::new();
    if !rotating.is_empty() {
        notes.push(
            "The objects below still get new values on every upgrade, and no change to them restarts anything."
                .to_owned(),
        );
    }
    let beyond = uncured().filter(|finding| finding.stamp.is_none());
    notes.extend(beyond.map(|finding| {
        printable(&format!(
            "Only the helper holds {} {}",
            finding.object, finding.path
        ))
    }));
    let comments: String = notes.iter().map(|note| format!("# {note}\n")).collect();
    comments + &yaml::document(&json!({"version": 1, "stamps": {"add": stamps}, "objects": rules}))
}
