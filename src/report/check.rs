//! The findings of `becalm check`, and the settings that cure them in the filter.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use wildmatch::WildMatch;

use super::{count, printable};
use crate::commands::check::{Checked, STAND_IN_NAME};
use crate::k8s::Id;
use crate::replay::{Cause, Effect, Finding, Product};
use crate::yaml;

/// What it takes to keep a field from changing.
#[derive(Clone, Copy)]
enum Cure {
    Filter,
    Settings,
    HelperOrSettings,
    Helper,
    None,
}

impl Cure {
    fn of(finding: &Finding) -> Self {
        let (is_reached, is_stamp) = (finding.cause != Cause::Unreached, finding.stamp.is_some());
        match (is_reached, is_stamp) {
            _ if finding.cured => Self::Filter,
            (false, true) => Self::Settings,
            (false, false) => Self::None,
            (true, true) => Self::HelperOrSettings,
            (true, false) => Self::Helper,
        }
    }

    fn in_json(self) -> &'static str {
        match self {
            Self::Filter => "filter",
            Self::Settings | Self::HelperOrSettings => "settings",
            Self::Helper => "helper",
            Self::None => "none",
        }
    }

    fn in_words(self) -> &'static str {
        match self {
            Self::Filter => "the post-renderer cures it",
            Self::Settings => "it takes a becalm.yaml",
            Self::HelperOrSettings => {
                "it takes the helper, or the post-renderer with a becalm.yaml"
            }
            Self::Helper => "it takes the helper",
            Self::None => "only a change to the chart cures it",
        }
    }
}

fn describe(cause: Cause) -> &'static str {
    match cause {
        Cause::Draw(Product::Text | Product::Number) => "a random value",
        Cause::Draw(Product::Revision) => "the release's revision",
        Cause::Draw(Product::Time | Product::Date) => "the time of the render",
        Cause::Draw(Product::Salted) => "a salted hash",
        Cause::Draw(Product::PrivateKey | Product::Certificate) => "a generated certificate or key",
        Cause::Draw(Product::Order) => "an order that varies",
        Cause::Checksum => "a checksum over a generated value",
        Cause::Unreached => "something that becalm cannot keep",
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

fn entry(finding: &Finding) -> String {
    let mut heading = format!("{} {}", finding.object, finding.path);
    if !finding.template.is_empty() {
        heading += &format!(" ({})", finding.template);
    }
    let mut lines = vec![
        heading,
        format!(
            "  {}; {}",
            describe(finding.cause),
            consequence(finding.effect)
        ),
    ];
    for (site, function) in &finding.calls {
        lines.push(format!("  from {function} at {}:{}", site.file, site.line));
    }
    lines.push(format!("  {}", Cure::of(finding).in_words()));
    for image in &finding.pulls {
        lines.push(format!("  without this restart, {} never pulls a new {image}: use the helper, or `becalm/restart: always`", finding.object));
    }
    if finding.may_be_moot {
        lines.push(
            "  this may be moot: the chart uses `lookup`, which finds nothing without a cluster"
                .into(),
        );
    }
    lines
        .iter()
        .map(|line| printable(line) + "\n")
        .collect::<String>()
        + "\n"
}

pub fn text(Checked { findings, .. }: &Checked) -> String {
    let uncured = findings.iter().filter(|finding| !finding.cured).count();
    let verdict = match findings.len() {
        0 => "The chart renders the same every time.".into(),
        all if uncured == 0 => {
            format!(
                "{}, all cured by the post-renderer.",
                count(all, "generated value")
            )
        }
        all => format!(
            "{}; the post-renderer alone leaves {uncured}. `--output config` prints a becalm.yaml for it.",
            count(all, "generated value")
        ),
    };
    findings.iter().map(entry).collect::<String>() + &verdict + "\n"
}

pub fn json(Checked { findings, .. }: &Checked) -> Value {
    let entry = |finding: &Finding| {
        json!({
            "object": finding.object.to_string(),
            "template": finding.template,
            "field": finding.path.to_string(),
            "cause": describe(finding.cause),
            "calls": finding.calls.iter().map(|(site, function)| {
                json!({"function": function, "file": site.file, "line": site.line})
            }).collect::<Value>(),
            "effect": finding.effect,
            "cure": Cure::of(finding).in_json(),
            "pulls": finding.pulls,
            "lookup": finding.may_be_moot,
        })
    };
    json!({"findings": findings.iter().map(entry).collect::<Value>()})
}

/// What matches an object under any release name: `*db` for `release-name-db`. The hyphen goes too, as many charts
/// drop the prefix for a release that is named after them. `None` if it might match an object that does not rotate,
/// whose real changes would then restart nothing.
fn name_pattern(id: &Id, rotating: &BTreeSet<&Id>, objects: Option<&[Id]>) -> Option<String> {
    if !id.name.contains(STAND_IN_NAME) {
        return Some(id.name.clone());
    }
    let pattern = id
        .name
        .replace(&format!("{STAND_IN_NAME}-"), "*")
        .replace(STAND_IN_NAME, "*");
    let matcher = WildMatch::new(&pattern);
    let is_caught = |other: &Id| {
        other.kind == id.kind && matcher.matches(&other.name) && !rotating.contains(other)
    };
    if pattern == "*" || objects?.iter().any(is_caught) {
        return None;
    }
    Some(pattern)
}

/// A `becalm.yaml` under which the filter restarts as little as it can for this chart.
pub fn config(Checked { findings, objects }: &Checked) -> String {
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
    let (mut rules, mut notes) = (Vec::new(), Vec::new());
    for id in &rotating {
        match name_pattern(id, &rotating, objects.as_deref()) {
            Some(name) => rules.push(json!({"match": {"kind": id.kind, "name": name}, "restart": "never"})),
            None => notes.push(printable(&format!(
                "A rule for {id} takes the real name of the release, as in `becalm check RELEASE CHART`."
            ))),
        }
    }
    if !rules.is_empty() {
        notes.push(
            "The objects below still get new values on every upgrade, and no change to them restarts anything."
                .to_owned(),
        );
    }
    let beyond = uncured().filter(|finding| finding.stamp.is_none());
    notes.extend(beyond.map(|finding| {
        printable(&format!(
            "Only the helper keeps {} {}",
            finding.object, finding.path
        ))
    }));
    for finding in findings.iter().filter(|finding| !finding.pulls.is_empty()) {
        notes.push(printable(&format!(
            "{} needs `restart: always` to pull a new {}",
            finding.object,
            finding.pulls.join(", ")
        )));
    }
    let comments: String = notes.iter().map(|note| format!("# {note}\n")).collect();
    comments + &yaml::document(&json!({"version": 1, "stamps": {"add": stamps}, "objects": rules}))
}
