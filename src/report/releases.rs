//! All the releases that one `becalm exec` has seen: its closing summary, and the file of `--report`.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::comment::{self, Page};
use super::markdown::{block, code, escaped};
use super::plan::{self, Depth, summary};
use super::{count, printable, some};
use crate::plan::Decided;

/// What a Helm command did with a release.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    #[default]
    Rendered,
    Planned,
    /// helmfile has asked whether the release exists, as it does before an uninstall. It has no plan at first.
    ToBeUninstalled,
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
            Self::ToBeUninstalled => "will be uninstalled",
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
    /// Among the latter, each `--rotate` whose object is there, with no generated value to replace.
    pub idle: Vec<String>,
    /// For a release that is to be uninstalled: the arguments of that `helm uninstall`.
    pub uninstall: Vec<String>,
}

/// A plan in each format.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Reported {
    lines: Vec<String>,
    page: Page,
    json: Value,
    /// Whether it changes nothing and runs nothing.
    is_idle: bool,
}

impl Reported {
    pub fn of(plan: &Decided, stage: Stage, depth: Depth) -> Self {
        let runs_hooks = stage != Stage::Planned && plan.running_hooks().next().is_some();
        let is_idle = plan.is_empty() && !runs_hooks;
        let mut lines = vec![plan::headline(plan)];
        // Nothing of a refused plan happens.
        if !is_idle && plan.refusals.is_empty() {
            lines.extend(summary::lines(plan));
        }
        Self {
            lines,
            page: plan::page(plan, depth),
            json: plan::json(plan),
            is_idle,
        }
    }

    pub fn digest(&self) -> Option<&str> {
        self.page.digest.as_deref()
    }
}

impl Entry {
    /// To a program its outcome stays `planned`, with errors.
    fn is_refused(&self) -> bool {
        self.stage == Stage::Planned && !self.errors.is_empty()
    }

    fn outcome(&self) -> &'static str {
        if self.is_refused() {
            "refused"
        } else {
            self.stage.in_words()
        }
    }

    /// Whether there is no more to say than that the release has no changes.
    fn is_quiet(&self) -> bool {
        let is_idle = self.plan.as_ref().is_some_and(|plan| plan.is_idle);
        (is_idle || self.stage == Stage::Unchanged)
            && self.warnings.is_empty()
            && self.errors.is_empty()
    }

    /// Its plan, after the messages that are not in there.
    fn page(&self) -> Page {
        let mut page = self
            .plan
            .as_ref()
            .map(|it| it.page.clone())
            .unwrap_or_default();
        let mut others = Vec::new();
        for (word, messages) in [("error", &self.errors), ("warning", &self.warnings)] {
            let missing = messages.iter().filter(|it| !page.top.contains(*it));
            others.extend(missing.map(|message| format!("{word}: {message}")));
        }
        if !others.is_empty() {
            page.top = format!("{}\n{}", block("text", &others.join("\n")), page.top);
        }
        page
    }

    fn row(&self, page: &Page) -> String {
        let mut attention = page.attention.clone();
        for (number, noun) in [
            (self.warnings.len(), "warning"),
            (self.errors.len(), "error"),
        ] {
            if number > 0 {
                attention.push(count(number, noun));
            }
        }
        let mut stage = self.outcome().to_owned();
        if self.is_refused() || matches!(self.stage, Stage::ToBeUninstalled | Stage::Failed) {
            stage = format!("**{stage}**");
        }
        let (name, chart) = (code(&self.name()), escaped(&page.chart));
        format!(
            "| {name} | {stage} | {chart} | {} | {} |\n",
            page.tally,
            attention.join(", ")
        )
    }

    /// What stands before its page, which is folded unless it has an error.
    fn fold(&self) -> String {
        let open = if self.errors.is_empty() { "" } else { " open" };
        let name = self.name().replace('&', "&amp;").replace('<', "&lt;");
        format!(
            "<details{open}><summary><code>{name}</code>: {}</summary>\n\n",
            self.outcome()
        )
    }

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
                Stage::ToBeUninstalled => later.stage != Stage::Rendered,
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
            // helmfile asks about a release after its deploy too.
            let is_known =
                |it: &Entry| it.identity() == entry.identity() && it.stage != Stage::Rendered;
            if entry.stage == Stage::ToBeUninstalled
                && entry.plan.is_none()
                && kept.iter().any(is_known)
            {
                continue;
            }
            let outdone: Vec<Entry> = kept
                .extract_if(.., |earlier| earlier.is_outdone_by(&entry))
                .collect();
            for earlier in outdone {
                entry.matched.extend(earlier.matched);
                entry.unmatched.extend(earlier.unmatched);
                entry.idle.extend(earlier.idle);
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

    pub fn to_be_uninstalled(&self) -> impl Iterator<Item = &Entry> {
        self.0
            .iter()
            .filter(|it| it.stage == Stage::ToBeUninstalled)
    }

    /// Without those that helmfile has asked about, and that turned out not to exist.
    fn entries(&self) -> impl Iterator<Item = &Entry> {
        let is_absent = |it: &Entry| it.stage == Stage::ToBeUninstalled && it.plan.is_none();
        self.0.iter().filter(move |entry| !is_absent(entry))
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

    pub fn is_idle(&self, request: &String) -> bool {
        self.0.iter().any(|entry| entry.idle.contains(request))
    }

    /// The commands that did more than render.
    pub fn handled(&self) -> impl Iterator<Item = &Entry> {
        self.entries().filter(|it| it.stage != Stage::Rendered)
    }

    /// Empty if there is nothing to tell. A render that went well is no news.
    pub fn summary(&self) -> String {
        let mut told: Vec<&Entry> = self.entries().collect();
        told.retain(|entry| entry.stage != Stage::Rendered || !entry.warnings.is_empty());
        let mut lines = Vec::new();
        for entry in told.iter().filter(|entry| !entry.is_quiet()) {
            lines.push(format!("  {}: {}", entry.name(), entry.outcome()));
            let mut details = Vec::new();
            details.extend(entry.errors.iter().map(|it| format!("error: {it}")));
            if let Some(plan) = &entry.plan {
                details.extend(plan.lines.clone());
            }
            details.extend(entry.warnings.iter().map(|it| format!("warning: {it}")));
            for line in details.iter().flat_map(|detail| detail.lines()) {
                lines.push(format!("    {}", printable(line)));
            }
        }
        let quiet = told.iter().filter(|entry| entry.is_quiet());
        let quiet: Vec<String> = quiet.map(|entry| entry.name()).collect();
        if !quiet.is_empty() {
            lines.push(format!("  no changes: {}", some(quiet)));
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
        for entry in self.entries() {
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

    pub fn markdown(&self, errors: &[String], depth: Depth) -> String {
        const END_OF_FOLD: &str = "\n</details>\n";
        let (quiet, mut told): (Vec<&Entry>, Vec<&Entry>) =
            self.entries().partition(|it| it.is_quiet());
        told.sort_by_key(|it| (it.errors.is_empty(), it.stage != Stage::ToBeUninstalled));
        let mut pages: Vec<Page> = told.iter().map(|entry| entry.page()).collect();

        let mut parts = Vec::new();
        if !errors.is_empty() {
            parts.push(format!(
                "**Errors**\n\n{}",
                block("text", &errors.join("\n"))
            ));
        }
        if !told.is_empty() {
            let rows: String = told
                .iter()
                .zip(&pages)
                .map(|(it, page)| it.row(page))
                .collect();
            parts.push(format!(
                "| Release | Outcome | Chart | Changes | Attention |\n|---|---|---|---|---|\n{rows}"
            ));
        }
        if !quiet.is_empty() {
            let names: Vec<String> = quiet.iter().map(|entry| code(&entry.name())).collect();
            parts.push(format!("No changes: {}.\n", names.join(", ")));
        } else if told.is_empty() {
            parts.push("No release was planned or deployed.\n".into());
        }
        if depth == Depth::Folded {
            let folds: usize = told
                .iter()
                .map(|it| it.fold().len() + END_OF_FOLD.len() + 1)
                .sum();
            comment::fit(&mut pages, parts.concat().len() + folds);
        }
        for (entry, page) in told.iter().zip(&pages) {
            let text = page.text();
            if !text.is_empty() {
                parts.push([&entry.fold(), &text, END_OF_FOLD].concat());
            }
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
            ..entry("<a`b", Stage::Failed, "")
        };
        let report = Releases::new(vec![failed]).markdown(&[], Depth::Folded);
        assert!(report.contains("| `` <a`b `` | **failed** |"), "{report}");
        assert!(report.contains("<details open><summary><code>&lt;a`b</code>"));
        assert!(report.contains("````text\nerror: ```\n# heading\n````\n"));
    }

    #[test]
    fn only_a_release_that_helmfile_does_nothing_else_with_is_to_be_uninstalled() {
        let asked = |release| entry(release, Stage::ToBeUninstalled, "");
        let releases = Releases::new(vec![
            asked("diffed"),
            entry("diffed", Stage::Planned, "would"),
            entry("synced", Stage::Deployed, "did"),
            asked("synced"),
            asked("ledger"),
        ]);
        let leaving = Vec::from_iter(releases.to_be_uninstalled().map(|it| &it.release));
        assert_eq!(leaving, ["ledger"]);
    }
}
