//! All the releases that one `becalm exec` has seen: its closing summary, and the file of `--report`.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::markdown::{block, code};
use super::{count, plan, printable, summary};
use crate::plan::Decided;

/// What a Helm command did with a release.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    #[default]
    Rendered,
    Planned,
    Deployed,
    Unchanged,
    RolledBack,
    Uninstalled,
    Failed,
    /// A plugin ran the command, without becalm.
    PassedOn,
}

impl Stage {
    fn in_words(self) -> &'static str {
        match self {
            Self::Rendered => "rendered",
            Self::Planned => "planned",
            Self::Deployed => "deployed",
            Self::Unchanged => "unchanged",
            Self::RolledBack => "rolled back",
            Self::Uninstalled => "uninstalled",
            Self::Failed => "failed",
            Self::PassedOn => "passed on to a plugin",
        }
    }
}

/// One Helm command. Like a plan's report, it holds no secret value.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Entry {
    pub release: String,
    /// These two are empty if the command line does not say.
    pub namespace: String,
    pub context: String,
    pub stage: Stage,
    pub plan: Option<Reported>,
    pub warnings: Vec<String>,
    pub errors: Vec<String>,
    /// The requests, such as `--rotate Secret/db`, that named an object of this release, and those that did not.
    pub matched: Vec<String>,
    pub unmatched: Vec<String>,
}

/// A plan in each format.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Reported {
    lines: Vec<String>,
    markdown: String,
    json: Value,
}

impl Reported {
    pub fn of(plan: &Decided) -> Self {
        let mut lines = vec![plan::headline(plan)];
        if !plan.is_empty() || plan.running_hooks().next().is_some() {
            lines.extend(summary::lines(plan));
        }
        Self {
            lines,
            markdown: plan::markdown(plan),
            json: plan::json(plan),
        }
    }
}

impl Entry {
    fn identity(&self) -> [&str; 3] {
        [&self.context, &self.namespace, &self.release]
    }

    /// `shop in prod on eu`.
    fn name(&self) -> String {
        let mut name = self.release.clone();
        for (word, place) in [("in", &self.namespace), ("on", &self.context)] {
            if !place.is_empty() {
                name += &format!(" {word} {place}");
            }
        }
        printable(&name)
    }

    /// `helmfile apply` may render a release, plan it and then deploy it. The last of those tells the most.
    fn is_outdone_by(&self, later: &Self) -> bool {
        self.identity() == later.identity()
            && match self.stage {
                Stage::Rendered => true,
                Stage::Planned => later.plan.is_some(),
                _ => false,
            }
    }
}

/// By release, and for each in the order in which they ended.
pub struct Releases(Vec<Entry>);

impl Releases {
    /// `entries` are in the order in which they ended.
    pub fn new(entries: Vec<Entry>) -> Self {
        let mut kept: Vec<Entry> = Vec::new();
        for mut entry in entries {
            let outdone: Vec<Entry> = kept
                .extract_if(.., |earlier| earlier.is_outdone_by(&entry))
                .collect();
            for earlier in outdone {
                entry.matched.extend(earlier.matched);
                entry.unmatched.extend(earlier.unmatched);
                for warning in earlier.warnings {
                    if !entry.warnings.contains(&warning) {
                        entry.warnings.push(warning);
                    }
                }
            }
            kept.push(entry);
        }
        kept.sort_by(|a, b| a.identity().cmp(&b.identity()));
        Self(kept)
    }

    pub fn has_failure(&self) -> bool {
        let has_failed = |entry: &Entry| entry.stage == Stage::Failed || !entry.errors.is_empty();
        self.0.iter().any(has_failed)
    }

    /// The requests that named nothing in any release: among `requests`, and those that a command was given by itself.
    pub fn unmatched(&self, mut requests: Vec<String>) -> Vec<String> {
        for entry in &self.0 {
            requests.extend(entry.unmatched.clone());
        }
        requests.sort();
        requests.dedup();
        requests.retain(|request| self.0.iter().all(|it| !it.matched.contains(request)));
        requests
    }

    /// Empty if there is nothing to tell. A render that went well is no news.
    pub fn summary(&self) -> String {
        let mut told: Vec<&Entry> = self.0.iter().collect();
        told.retain(|entry| entry.stage != Stage::Rendered || !entry.warnings.is_empty());
        let mut lines = Vec::new();
        for entry in &told {
            lines.push(format!("  {}: {}", entry.name(), entry.stage.in_words()));
            let mut details = Vec::new();
            if let Some(plan) = &entry.plan {
                details.extend(plan.lines.clone());
            }
            details.extend(entry.warnings.iter().map(|it| format!("warning: {it}")));
            details.extend(entry.errors.iter().map(|it| format!("error: {it}")));
            for line in details.iter().flat_map(|detail| detail.lines()) {
                lines.push(format!("    {}", printable(line)));
            }
        }
        told.dedup_by_key(|entry| entry.identity());
        if told.is_empty() {
            return String::new();
        }
        let releases = count(told.len(), "release");
        format!("becalm: summary of {releases}\n{}", lines.join("\n"))
    }

    /// `errors` are about no single release.
    pub fn json(&self, errors: &[String]) -> String {
        let mut releases = Vec::new();
        for entry in &self.0 {
            let mut json = match &entry.plan {
                Some(plan) => plan.json.clone(),
                None => json!({"release": entry.release, "namespace": entry.namespace}),
            };
            if let Some(fields) = json.as_object_mut() {
                fields.insert("context".into(), json!(entry.context));
                fields.insert("outcome".into(), json!(entry.stage));
                fields.insert("warnings".into(), json!(entry.warnings));
                fields.insert("errors".into(), json!(entry.errors));
            }
            releases.push(json);
        }
        super::json(&json!({"releases": releases, "errors": errors}))
    }

    pub fn markdown(&self, errors: &[String]) -> String {
        let mut parts = Vec::new();
        let list = |heading: &str, messages: &[String]| {
            let text = block("text", &messages.join("\n"));
            (!messages.is_empty()).then(|| format!("**{heading}**\n\n{text}"))
        };
        parts.extend(list("Errors", errors));
        for entry in &self.0 {
            let (name, stage) = (code(&entry.name()), entry.stage.in_words());
            parts.push(format!("## {name}: {stage}\n"));
            let shown = entry.plan.as_ref().map_or("", |plan| &plan.markdown);
            if !shown.is_empty() {
                parts.push(shown.into());
            }
            for (heading, messages) in [("Errors", &entry.errors), ("Warnings", &entry.warnings)] {
                let mut others = messages.clone();
                others.retain(|message| !shown.contains(message));
                parts.extend(list(heading, &others));
            }
        }
        if self.0.is_empty() {
            parts.push("No release was planned or deployed.\n".into());
        }
        parts.join("\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(release: &str, stage: Stage, line: &str) -> Entry {
        let plan = Reported {
            lines: vec![line.into()],
            ..Reported::default()
        };
        Entry {
            release: release.into(),
            stage,
            plan: (!line.is_empty()).then_some(plan),
            ..Entry::default()
        }
    }

    #[test]
    fn a_deploy_takes_the_place_of_its_plan_and_keeps_its_warnings() {
        let rendered = Entry {
            warnings: vec!["look".into()],
            ..entry("web", Stage::Rendered, "")
        };
        let releases = Releases::new(vec![
            rendered,
            entry("web", Stage::Planned, "would"),
            entry("db", Stage::Planned, "might"),
            entry("web", Stage::Deployed, "did"),
            entry("db", Stage::Failed, ""),
            entry("quiet", Stage::Rendered, ""),
        ]);
        assert_eq!(
            releases.summary(),
            "becalm: summary of 2 releases\n  db: planned\n    might\n  db: failed\n  web: deployed\n    did\n    warning: look"
        );
    }

    #[test]
    fn releases_of_one_name_are_told_apart_by_their_place() {
        let on = |context: &str| Entry {
            context: context.into(),
            ..entry("web", Stage::Planned, "same")
        };
        let summary = Releases::new(vec![on("us"), on("eu")]).summary();
        assert!(summary.contains("web on eu") && summary.contains("web on us"));
    }

    #[test]
    fn a_request_needs_a_match_in_one_release_only() {
        let with = |release: &str, matched: &str, unmatched: &str| Entry {
            matched: vec![matched.into()],
            unmatched: vec![unmatched.into()],
            ..entry(release, Stage::Deployed, "")
        };
        let releases = Releases::new(vec![with("web", "a", "b"), with("db", "b", "c")]);
        assert_eq!(releases.unmatched(vec!["a".into(), "d".into()]), ["c", "d"]);
    }

    #[test]
    fn no_name_or_message_can_break_out_of_the_markdown() {
        let failed = Entry {
            errors: vec!["```\n# heading".into()],
            ..entry("a`b", Stage::Failed, "")
        };
        assert_eq!(
            Releases::new(vec![failed]).markdown(&[]),
            "## `` a`b ``: failed\n\n**Errors**\n\n````text\n```\n# heading\n````\n"
        );
    }
}
