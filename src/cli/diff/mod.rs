//! `helm diff upgrade`, answered by the plan.
//!
//! The helm-diff plugin renders without becalm, so it reports changes that the helper would never make. helmfile asks
//! it what to deploy. The flags and exit statuses here are the plugin's.

mod coming_apis;

use anstream::ColorChoice;
use regex::Regex;

use super::common::console;
use super::common::environment::{self, Resolved};
use super::exec::journal::{self, Journal};
use super::exec::review;
use super::syntax::flags;
use super::syntax::global::Global;
use crate::commands::{Task, upgrade};
use crate::diagnostic::{Context, Diagnostic, Result, unknown};
use crate::helm::{CommandLine, Major, make_repeatable, plugin, process, switch_value};
use crate::k8s::{Id, hook};
use crate::plan::Decided;
use crate::plan::review::Expectation;
use crate::release::RevisionStatus;
use crate::report::{self, plan::suppress::Suppression};
use coming_apis::Capabilities;

/// The plugin's own flags that take the next word as their value.
const VALUED: [&str; 3] = ["find-renames", "suppress", "suppress-output-line-regex"];

const SHORT: [(&str, &str); 3] = [
    ("-q", "--suppress-secrets"),
    ("-C", "--context"),
    ("-D", "--find-renames"),
];

/// What a plan does anyway, or has no use for. It compares values and not text, and shows each change under its
/// field. Whether `crds/` counts is for `--upgrade-crds` to say.
const WITHOUT_EFFECT: [&str; 6] = [
    "context",
    "find-renames",
    "include-crds",
    "normalize-manifests",
    "output",
    "strip-trailing-cr",
];

/// Under `--detailed-exitcode`.
const HAS_CHANGES: u8 = 2;

/// A `helm diff upgrade` that becalm answers.
pub struct Diff {
    /// The upgrade that it asks about.
    line: CommandLine,
    suppression: Suppression,
    color: Option<bool>,
    has_detailed_code: bool,
    allows_unreleased: bool,
    includes_tests: bool,
    /// Whether drift alone calls for a deploy.
    is_three_way: bool,
    /// If not, an update that the server refuses counts as a change. An earlier release may yet make it possible.
    validates: bool,
    /// As in the plugin, they count only without validation.
    capabilities: Capabilities,
}

struct Answer {
    plan: Decided,
    /// Whether a deploy has anything to do. A release whose last deploy failed needs another.
    needs_deploy: bool,
}

/// `None` for any other command, and for a diff that is the plugin's to answer.
pub fn recognize(arguments: &[String]) -> Result<Option<Diff>> {
    let line = parse(arguments);
    if line.subcommand() != "diff"
        || line.operands().first() != Some(&"upgrade")
        || line.is_on("help")
    {
        return Ok(None);
    }
    let format = line.value("output").map(String::from);
    let format = format.or(environment::variable("HELM_DIFF_OUTPUT"));
    if is_left_to_plugin()? || format.is_some_and(|format| format != "diff") {
        journal::note_plugin(&line, Vec::new());
        return Ok(None);
    }
    let Some(obstacle) = obstacle(&line) else {
        return Diff::new(line).map(Some);
    };
    if !plugin::is_installed("diff") {
        return Err(obstacle.hint("leave the flag out, or install the helm-diff plugin"));
    }
    journal::warn_of_plugin(&line, &obstacle.detail(
        "The helm-diff plugin answers instead, and may show changes that becalm would not make.",
    ));
    Ok(None)
}

fn is_left_to_plugin() -> Result<bool> {
    match environment::variable("BECALM_DIFF").as_deref() {
        None | Some("plan") => Ok(false),
        Some("plugin") => Ok(true),
        Some(other) => Err(unknown("BECALM_DIFF value", other, ["plan", "plugin"])),
    }
}

/// The plugin's `--color` is a switch, and Helm's takes a word. Helm does not know the plugin's short flags.
fn parse(arguments: &[String]) -> CommandLine {
    let mut spelled = Vec::new();
    for argument in arguments {
        let short = SHORT.iter().find(|(short, _)| argument.starts_with(short));
        // Before `diff`, a flag is Helm's own or the secrets plugin's.
        let is_the_plugins = spelled.iter().any(|word| word == "diff");
        spelled.push(match short {
            _ if !is_the_plugins => argument.clone(),
            _ if argument == "--color" => "--color=true".into(),
            Some((short, long)) if argument == short => (*long).into(),
            Some((short, long)) => {
                let value = argument[short.len()..].trim_start_matches('=');
                format!("{long}={value}")
            }
            None => argument.clone(),
        });
    }
    flags::parse_with(&[], &spelled, &VALUED)
}

/// A flag that no plan can honour.
fn obstacle(line: &CommandLine) -> Option<Diagnostic> {
    let cannot = |flag: &str, why: &str| {
        Diagnostic::new(format!(
            "becalm cannot answer `helm diff upgrade --{flag}`: {why}"
        ))
    };
    for flag in ["show-secrets", "show-secrets-decoded"] {
        if line.is_on(flag) {
            return Some(cannot(flag, "a plan never shows a secret value"));
        }
    }
    if line.is_on("dry-run") && line.value("dry-run") != Some("server") {
        return Some(cannot("dry-run", "a plan needs the cluster"));
    }
    None
}

fn take_switch(line: &mut CommandLine, flag: &str) -> bool {
    line.take_switch(flag).unwrap_or(false)
}

impl Diff {
    fn new(mut line: CommandLine) -> Result<Self> {
        line.remove_subcommand();
        line.remove(&WITHOUT_EFFECT);
        line.remove(&["dry-run", "show-secrets", "show-secrets-decoded"]);

        let mut suppression = Suppression {
            kinds: line.take_all("suppress"),
            lines: Vec::new(),
        };
        if take_switch(&mut line, "suppress-secrets") {
            suppression.kinds.push("Secret".into());
        }
        for pattern in line.take_all("suppress-output-line-regex") {
            let pattern = Regex::new(&pattern).context("--suppress-output-line-regex is wrong")?;
            suppression.lines.push(pattern);
        }

        let stated = line
            .take("color")
            .or(environment::variable("HELM_DIFF_COLOR"));
        let mut color = stated.and_then(|word| switch_value(&word));
        if take_switch(&mut line, "no-color") {
            color = Some(false);
        }

        let is_three_way = take_switch(&mut line, "three-way-merge")
            || environment::variable("HELM_DIFF_THREE_WAY_MERGE").as_deref() == Some("true");
        let installs = take_switch(&mut line, "install");
        let allows_unreleased = take_switch(&mut line, "allow-unreleased") || installs;
        line.add("install", "true");
        // The plugin has no such flag, so a caller that will pass it to the upgrade cannot say so here.
        line.add("create-namespace", "true");
        Ok(Self {
            has_detailed_code: take_switch(&mut line, "detailed-exitcode"),
            includes_tests: take_switch(&mut line, "include-tests"),
            validates: !take_switch(&mut line, "disable-validation"),
            capabilities: Capabilities::take(&mut line),
            line,
            suppression,
            color,
            allows_unreleased,
            is_three_way,
        })
    }

    pub fn run(mut self, global: Global, is_shim: bool) -> Result<u8> {
        let mut resolved = Resolved::new(global, &mut self.line)?;
        let reviewed = review::Reviewed::take_from(&mut resolved)?;
        if self.line.operands().len() != 2 {
            return Err(Diagnostic::new(
                "`helm diff upgrade` takes a release and a chart",
            ));
        }
        let journal = Journal::of_command(&self.line, &resolved);
        let task = Task {
            unmatched: journal::unmatched(is_shim),
            ..resolved.task()
        };
        // Without validation, the chart may be rendered a second time.
        let repeatable = (!self.validates).then(|| make_repeatable(task.helm, &mut self.line));
        let _inputs = journal.noting_failure(repeatable.transpose())?;
        let planned = self.plan(&task);
        let mut coming = None;
        if !self.validates {
            if planned.is_err() {
                journal.noting_failure(self.capabilities.add_own(task.helm, &self.line))?;
            }
            coming = journal.noting_failure(self.capabilities.coming(task.helm, &self.line))?;
        }
        // A chart may refuse to render until the API is there.
        if let Some(coming) = &coming
            && let Err(error) = &planned
        {
            process::check_interrupt()?;
            let warning = Diagnostic::new("there is no plan for the cluster as it is now");
            resolved.warn(&[warning.detail(error.to_string())]);
            console::print(&coming.text())?;
            return Ok(self.exit_code(true));
        }
        // The plugin would not fail here, and only the deploy that follows can free a release that was cut off.
        if planned.is_err()
            && let Some(status) = upgrade::pending_status(&task, &self.line)
        {
            console::print(&format!(
                "The release is {status}, which counts as a change. Helm renders nothing for it.\n"
            ))?;
            return Ok(self.exit_code(true));
        }
        let Answer {
            mut plan,
            needs_deploy,
        } = journal.noting_failure(planned)?;
        let coming = coming.filter(|coming| !coming.objects.is_empty());
        self.suppression.apply(&mut plan);
        // A release also differs from its review by no longer changing.
        let counts = needs_deploy || reviewed.has_changes_to(&plan.release, journal.context());
        let unreviewed = unreviewed(&plan, &task).filter(|_| counts);
        let is_refused = self.validates && !plan.refusals.is_empty() || unreviewed.is_some();
        plan.refusals.extend(unreviewed);
        journal.note_plan(&plan);

        if needs_deploy {
            let color = match self.color {
                Some(true) => ColorChoice::Always,
                Some(false) => ColorChoice::Never,
                None => ColorChoice::Auto,
            };
            console::print_in(color, &report::plan::text(&plan, resolved.depth()))?;
        } else if coming.is_none() {
            // Callers take any output for a change.
            (task.progress)(&report::plan::headline(&plan));
        }
        if let Some(coming) = &coming {
            console::print(&coming.text())?;
        }
        if !needs_deploy || !console::is_one_stream() {
            resolved.warn(&plan.warnings);
            if is_refused {
                plan.refusals.iter().for_each(console::error);
            } else {
                resolved.warn(&plan.refusals);
            }
        }
        if is_refused {
            return Ok(1);
        }
        Ok(self.exit_code(needs_deploy || coming.is_some()))
    }

    fn exit_code(&self, has_changes: bool) -> u8 {
        if has_changes && self.has_detailed_code {
            HAS_CHANGES
        } else {
            0
        }
    }

    fn plan(&self, task: &Task) -> Result<Answer> {
        let mut line = self.line.clone();
        if task.helm.major()? == Major::Three {
            line.remove(&["server-side"]);
        }
        let (plan, pipeline) = upgrade::plan(task, line.clone())?;
        let (mut plan, deployed) = (plan.into_report(), pipeline.baseline);
        // The plugin has no `--force-conflicts`, so the upgrade may yet have it. If not, that is refused in its turn.
        if !plan.refusals.is_empty() && task.helm.major()? == Major::Four {
            line.add("force-conflicts", "true");
            if let Ok((forced, _)) = upgrade::plan(task, line)
                && forced.refusals.is_empty()
            {
                let conflicts = std::mem::replace(&mut plan, forced.into_report()).refusals;
                plan.warnings.extend(conflicts);
            }
        }
        if !self.allows_unreleased {
            let hint = "--allow-unreleased shows what an install would create";
            deployed.require_release().map_err(|it| it.hint(hint))?;
        }
        if self.line.is_on("no-hooks") {
            plan.hooks.clear();
        } else if !self.includes_tests {
            let stored = deployed.history.0.iter().flat_map(|it| &it.objects);
            let tests = plan
                .manifest
                .objects
                .iter()
                .chain(stored)
                .filter(|it| hook::is_only_a_test(it));
            let tests: Vec<Id> = tests.map(|test| deployed.release.id(test)).collect();
            let namespace = &deployed.release.namespace;
            plan.hooks.retain(|hook| {
                !hook.events.is_empty() || !tests.contains(&hook.id.clone().or_in(namespace))
            });
        }
        if let Some(latest) = deployed.history.latest()
            && latest.status != RevisionStatus::Deployed
        {
            plan.warnings.push(Diagnostic::new(format!(
                "the status of revision {} is {}, which counts as a change",
                latest.number, latest.status
            )));
        }
        let is_settled = deployed.history.latest_if_deployed().is_some();
        if !is_settled || !plan.refusals.is_empty() {
            return Ok(Answer {
                plan,
                needs_deploy: true,
            });
        }
        if plan.is_only_drift() && !self.is_three_way {
            leave_out_drift(&mut plan);
        }
        let needs_deploy = plan.is_worth_deploying();
        Ok(Answer { plan, needs_deploy })
    }
}

/// The error for a plan that `--expect` does not name. `helmfile apply` deploys nothing once a diff has failed.
fn unreviewed(plan: &Decided, task: &Task) -> Option<Diagnostic> {
    // A variable that is still empty stops only a deploy.
    let expectation = Expectation::of(task.requests).ok()?;
    plan.check_against(expectation).err()
}

/// The plugin compares manifests. A deploy that it would not ask for could undo a scale, or rerun an expired Job.
fn leave_out_drift(plan: &mut Decided) {
    for change in std::mem::take(&mut plan.changes) {
        if change.is_drift {
            let put_back = change.drift_warning();
            plan.warnings.retain(|it| Some(it) != put_back.as_ref());
            let warning = format!(
                "{} is not in the cluster as the chart has it; the next deploy puts it back",
                change.id
            );
            let hint = "--three-way-merge shows that, and counts it as a change";
            plan.warnings.push(Diagnostic::new(warning).hint(hint));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(text: &str) -> CommandLine {
        parse(&Vec::from_iter(text.split(' ').map(String::from)))
    }

    #[test]
    fn the_plugins_flags_are_taken_out_and_helms_stay() {
        let diff = Diff::new(line(
            "--kube-context eu diff upgrade --allow-unreleased --color web -C 3 ./chart -q --suppress Job -D0.5 \
             --kube-version 1.34.3 --reset-values --detailed-exitcode --three-way-merge -f a.yaml",
        ))
        .unwrap();
        assert_eq!(
            diff.line.arguments().join(" "),
            "--kube-context eu upgrade web ./chart --reset-values -f a.yaml --install=true --create-namespace=true"
        );
        assert_eq!(diff.suppression.kinds, ["Job", "Secret"]);
        assert_eq!(diff.color, Some(true));
        assert!(diff.has_detailed_code && diff.allows_unreleased && diff.validates);
    }

    #[test]
    fn the_secrets_plugin_keeps_its_place_and_its_flags() {
        let diff = Diff::new(line("secrets -q diff upgrade web ./chart")).unwrap();
        assert!(diff.suppression.kinds.is_empty());
        assert_eq!(diff.line.arguments()[..3], ["secrets", "-q", "upgrade"]);
    }

    #[test]
    fn what_no_plan_can_do_is_named() {
        for flag in ["--show-secrets", "--show-secrets-decoded", "--dry-run"] {
            let found = obstacle(&line(&format!("diff upgrade web ./chart {flag}")));
            assert!(found.unwrap().to_string().contains(&format!("{flag}`")));
        }
        for flag in ["--show-secrets=false", "--dry-run=server"] {
            assert_eq!(obstacle(&line(&format!("diff upgrade a b {flag}"))), None);
        }
    }
}
