//! `--atomic` and `--rollback-on-failure`, which becalm carries out in Helm's place.
//!
//! Helm's own rollback would kill a running migration and start the old one, and it trips over an object that becalm
//! replaced. So Helm only gets `--wait`, and after a failure comes `becalm helm rollback` or `uninstall`.

use serde_json::Value;

use super::pipeline::Pipeline;
use super::{Task, rollback, uninstall};
use crate::apply::{Ending, Outcome, Waiter, Waiting, waits};
use crate::diagnostic::{Diagnostic, Result};
use crate::helm::{CommandLine, process};
use crate::k8s::{Kind, Object};
use crate::release::{History, Revision, RevisionStatus};
use crate::settings::{Requests, Rollout};

/// The flags of an upgrade that Helm passes on to its rollback.
const FOR_ROLLBACK: [&str; 9] = [
    "force",
    "force-conflicts",
    "force-replace",
    "no-hooks",
    "recreate-pods",
    "server-side",
    "timeout",
    "wait",
    "wait-for-jobs",
];
const FOR_UNINSTALL: [&str; 2] = ["no-hooks", "timeout"];

pub(super) struct Atomic {
    /// As the user spelled it.
    flag: &'static str,
}

impl Atomic {
    /// Takes the flag out of Helm's command line. It stays where becalm cannot name the release, or has nothing to undo.
    pub fn take_from(
        task: &Task,
        line: &mut CommandLine,
        history: &History,
    ) -> Result<Option<Self>> {
        let flags = ["atomic", "rollback-on-failure"];
        let Some(flag) = flags.into_iter().find(|flag| line.is_on(flag)) else {
            return Ok(None);
        };
        let is_helm_3 = task.is_helm_3()?;
        let is_unknown_to_helm = is_helm_3 && line.value(flags[1]).is_some();
        if is_unknown_to_helm || line.release().is_none() || line.is_on("dry-run") {
            return Ok(None);
        }
        line.remove(&flags);
        if last_success(history).is_some() {
            // That would delete a new Job at once. The rollback removes the same objects.
            line.remove(&["cleanup-on-fail"]);
        }
        if !Waiting::of(line, is_helm_3).workloads {
            line.add("wait", if is_helm_3 { "true" } else { "watcher" });
        }
        Ok(Some(Self { flag }))
    }

    /// Adds to the errors what has become of the release. The pipeline has it as it was before the deploy.
    pub fn undo_failure(&self, pipeline: &Pipeline, outcome: &mut Outcome) {
        let Pipeline {
            line,
            baseline: before,
            ..
        } = pipeline;
        let (Ending::Failed(_), Some(own)) = (&outcome.ending, outcome.own_revision) else {
            return;
        };
        // Helm rolls back after a Ctrl-C too. A second one ends that.
        process::forget_interrupt();
        let name = &before.release.name;
        // Helm may have failed before it stored anything, and another deploy may have come since.
        let failed = match pipeline.store().history() {
            Ok(mut history) => history
                .0
                .pop()
                .filter(|latest| own.is(latest) && latest.status == RevisionStatus::Failed),
            Err(cause) => {
                let error = Diagnostic::new(format!(
                    "cannot tell whether release {name} has to be rolled back"
                ));
                outcome.errors.push(error.detail(cause.to_string()));
                return;
            }
        };
        let Some(failed) = failed else {
            return;
        };
        let verdict = if line.subcommand() == "install" || before.history.latest().is_none() {
            self.uninstall(pipeline, &failed, outcome)
        } else {
            self.roll_back(pipeline, outcome)
        };
        outcome.errors.push(verdict);
    }

    fn roll_back(&self, pipeline: &Pipeline, outcome: &mut Outcome) -> Diagnostic {
        let Pipeline {
            task,
            line,
            baseline: before,
            ..
        } = pipeline;
        let name = &before.release.name;
        let Some(good) = last_success(&before.history) else {
            return Diagnostic::new(format!(
                "release {name} failed, and has no successful revision to roll back to"
            ));
        };
        let number = good.number.to_string();
        (task.progress)(&format!("rolling back to revision {number}"));
        // Like Helm's own, this rollback drops no revision.
        let rollback = with_flags(
            line,
            &["rollback", name, &number, "--history-max=0"],
            &FOR_ROLLBACK,
        );
        let requests = &Requests {
            recreate: task.requests.recreate.clone(),
            abandon: task.requests.abandon.clone(),
            ..Requests::default()
        };
        match absorb(
            rollback::run(&Task { requests, ..**task }, &rollback),
            outcome,
        ) {
            Ok(()) => Diagnostic::new(format!(
                "release {name} failed, and has been rolled back due to {} being set",
                self.flag
            )),
            Err(causes) => not_undone(
                pipeline,
                "rolled back",
                &format!("rollback {name} {number}"),
                &causes,
            ),
        }
    }

    fn uninstall(
        &self,
        pipeline: &Pipeline,
        failed: &Revision,
        outcome: &mut Outcome,
    ) -> Diagnostic {
        let Pipeline {
            task,
            line,
            baseline: before,
            ..
        } = pipeline;
        let name = &before.release.name;
        let is_plain_job = |job: &&Value| job.known_kind() == Kind::Job && !job.is_hook();
        let mut jobs: Vec<&Value> = failed.objects.iter().filter(is_plain_job).collect();
        jobs.extend(failed.unfinished_hook_jobs());
        jobs.retain(|job| task.options.settings.policy(job).rollout != Some(Rollout::Immediate));
        let run = || {
            let waiter = Waiter::new(line.timeout()?, task.progress);
            waits::until_jobs_end(&pipeline.cluster, jobs, waiter)?;
            // Another deploy may have mended the release during that wait.
            History(vec![failed.clone()]).refuse_if_moved(name, &pipeline.store().list()?)?;
            // `--expect` named the install.
            let requests = &Requests::default();
            uninstall::run(
                &Task { requests, ..**task },
                &with_flags(line, &["uninstall", name], &FOR_UNINSTALL),
            )
        };
        match absorb(run(), outcome) {
            Ok(()) => Diagnostic::new(format!(
                "release {name} failed, and has been uninstalled due to {} being set",
                self.flag
            )),
            Err(causes) => not_undone(
                pipeline,
                "uninstalled",
                &format!("uninstall {name}"),
                &causes,
            ),
        }
    }
}

fn last_success(history: &History) -> Option<&Revision> {
    let has_succeeded = |revision: &&Revision| revision.status.has_succeeded();
    history.0.iter().rfind(has_succeeded)
}

/// Another command on the same cluster, with these of the line's flags.
fn with_flags(line: &CommandLine, words: &[&str], flags: &[&str]) -> CommandLine {
    let mut command = line.on_same_cluster(words);
    for flag in flags {
        match line.value(flag) {
            // Helm 4 warns of `--wait=true`.
            Some("true") if *flag == "wait" => {
                command = CommandLine::parse([command.arguments(), vec!["--wait".into()]].concat())
            }
            Some(value) => command.add(flag, value),
            None => {}
        }
    }
    command
}

/// Adds what the undoing has to say to the deploy's outcome. The error has its errors.
fn absorb(
    undoing: Result<Outcome>,
    outcome: &mut Outcome,
) -> std::result::Result<(), Vec<Diagnostic>> {
    let undoing = undoing.map_err(|error| vec![error])?;
    outcome.pruned.extend(undoing.pruned);
    outcome.warnings.extend(undoing.warnings);
    if undoing.code == 0 {
        Ok(())
    } else {
        Err(undoing.errors)
    }
}

/// Says what state the release is in, and which command finishes the job.
fn not_undone(
    pipeline: &Pipeline,
    undone: &str,
    command: &str,
    causes: &[Diagnostic],
) -> Diagnostic {
    let name = &pipeline.baseline.release.name;
    let mut error = Diagnostic::new(format!("release {name} failed, and has not been {undone}"));
    if causes.is_empty() {
        error = error.detail("Helm failed at that too, and has said why.");
    }
    for cause in causes {
        error = error.detail(cause.clone().cause_alone().to_string());
    }
    if let Ok(history) = pipeline.store().history()
        && let Some(Revision { number, status, .. }) = history.latest()
    {
        error = error.detail(format!(
            "Revision {number} is {status}. What it applied stays in the cluster, and its Jobs are left running."
        ));
    }
    let command = pipeline.cluster.suggest(&format!("becalm helm {command}"));
    error.hint(format!("deploy a fix, or run {command} later"))
}
