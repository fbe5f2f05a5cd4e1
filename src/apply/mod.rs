//! Carries out a plan: its steps, then Helm's part, then what follows a success or a failure. It decides nothing.

mod after;
mod before;
mod delete;
mod during;
mod heartbeat;
mod helm_record;
mod memory;
mod own_revision;
mod recover;
mod rivals;
mod waiter;

use std::process::Output;
use std::thread;
use std::time::Duration;

pub use after::{explanation, prune};
pub use before::{definitions, waits};
pub use delete::Deleter;
pub use during::awaited::Waiting;
pub use own_revision::OwnRevision;
pub use recover::note::Note;
pub use recover::pending::Pending;
pub use waiter::{Progress, Waiter};

use crate::diagnostic::{Context, Diagnostic, Result};
use crate::helm::{Helm, process};
use crate::k8s::hook::Operation;
use crate::k8s::{Kind, Object};
use crate::parallel;
use crate::plan::Plan;
use crate::release::{Baseline, Store};
use after::{job_record, rollout};
use before::edits::Editor;
use during::awaited::Awaited;
use during::failures::{self, Evidence};
use during::helm_end::HelmEnd;
use during::lease::Loss;
use during::record_edits::RecordEdits;
use during::{corrections, lease, stuck_pods, watch};
use helm_record::Arrival;
use prune::Pruned;
use recover::records;
use rivals::Rivals;

/// How a command that Helm ran has ended.
#[derive(Default)]
pub struct Outcome {
    pub code: u8,
    pub ending: Ending,
    /// What Helm has stored, if anything. `None` if the release is known to be another deploy's by now.
    pub own_revision: Option<OwnRevision>,
    pub pruned: Vec<Pruned>,
    pub warnings: Vec<Diagnostic>,
    pub errors: Vec<Diagnostic>,
}

/// What became of the plan.
#[derive(Default)]
pub enum Ending {
    /// There was none, or the command stopped before Helm applied it.
    #[default]
    NotApplied,
    Applied(Plan),
    /// Helm began to apply it, and failed.
    Failed(Plan),
    /// `--expect` named another plan than this.
    Unexpected(Plan),
    /// The dry run of a rollback or an uninstall. Its warnings and refusals are the plan's.
    Previewed(Plan),
    /// `--if-changed` found nothing to do.
    Skipped(Plan),
}

impl Outcome {
    /// With Helm's exit status, and nothing more to say.
    pub fn of(helm: &Output) -> Self {
        Self {
            code: process::exit_code(helm.status),
            ..Self::default()
        }
    }

    pub fn unexpected(plan: Plan, error: Diagnostic) -> Self {
        Self {
            code: 1,
            ending: Ending::Unexpected(plan),
            errors: vec![error],
            ..Self::default()
        }
    }

    fn fail(&mut self, errors: impl IntoIterator<Item = Diagnostic>) {
        self.code = 1;
        self.errors.extend(errors);
    }
}

pub struct Applier<'a> {
    pub store: Store<'a>,
    /// The release as the plan saw it.
    pub baseline: &'a Baseline,
    /// Whether Helm has started already, and waits for the first steps.
    pub is_helm_paused: bool,
    /// For each round of waiting: before the edits, after them, and after Helm.
    pub timeout: Duration,
    /// Take no step, and only let Helm do its own dry run.
    pub is_dry_run: bool,
    pub waiting: Waiting,
    /// Whether a failure will be undone, as `--atomic` asks.
    pub is_atomic: bool,
    /// From before Helm started.
    pub note: Note,
    pub progress: Progress<'a>,
}

impl Applier<'_> {
    /// `run_helm` has Helm apply the plan's manifest, and waits for its end.
    pub fn carry_out(self, plan: Plan, run_helm: impl FnOnce(&Plan) -> Result<Output>) -> Outcome {
        let mut outcome = Outcome {
            warnings: plan.warnings.clone(),
            ..Outcome::default()
        };
        if !plan.refusals.is_empty() {
            outcome.fail(plan.refusals.clone());
            return outcome;
        }
        let mut editor = Editor::new(self.store.cluster, self.progress);
        let mut has_helm_run = false;
        let run_helm = || {
            has_helm_run = true;
            run_helm(&plan)
        };
        let is_uninstall = plan.operation == Operation::Uninstall;
        let helm = if self.is_dry_run {
            run_helm()
        } else if is_uninstall {
            self.before_helm(&plan, &mut editor)
                .and_then(|()| run_helm())
        } else {
            let run_helm = || corrections::while_helm_runs(self.store.cluster, &plan, run_helm);
            self.before_helm(&plan, &mut editor)
                .and_then(|()| self.with_record_edits(&plan, &mut outcome, run_helm))
        };
        match helm {
            Ok(helm) => outcome.code = process::exit_code(helm.status),
            Err(error) => outcome.fail([error]),
        }
        if outcome.code != 0 {
            outcome.errors.extend(self.undo(&plan, &editor));
            if outcome.own_revision.is_some() {
                self.note.close_after_failure(self.store);
            }
            if has_helm_run && !self.is_dry_run {
                outcome.ending = Ending::Failed(plan);
            }
            return outcome;
        }
        if !self.is_dry_run {
            outcome.warnings.extend(editor.lift_shields());
            self.after_helm(&plan, &mut outcome);
        }
        outcome.ending = Ending::Applied(plan);
        outcome
    }

    fn rivals(&self) -> Rivals<'_> {
        Rivals {
            store: self.store,
            history: &self.baseline.history,
        }
    }

    fn waiter(&self) -> Waiter<'_> {
        Waiter::new(self.timeout, self.progress)
    }

    fn before_helm<'p>(&self, plan: &'p Plan, editor: &mut Editor<'p>) -> Result<()> {
        process::check_interrupt()?;
        records::recover(self.store, &plan.steps.recoveries, self.progress)?;
        if !plan.steps.precede_helm() {
            return Ok(());
        }
        let cluster = self.store.cluster;
        let guard: fn() -> Result<()> = if self.is_helm_paused {
            require_helm
        } else {
            || Ok(())
        };
        let may_go_on = || self.rivals().refuse_if_moved().and_then(|()| guard());

        let stuck_jobs = waits::run(cluster, &plan.steps.waits, self.waiter().guarded_by(guard))?;
        may_go_on().map_err(|error| error.nothing_changed())?;
        memory::before_helm(cluster, &plan.steps.remembering)?;
        let deleted = editor.run(&stuck_jobs, &plan.steps.edits)?;
        if deleted.is_empty() {
            return Ok(());
        }
        let waiter = self.waiter().guarded_by(guard);
        for live in deleted {
            waits::until_gone(cluster, live, waiter)?;
        }
        may_go_on()
    }

    fn with_record_edits(
        &self,
        plan: &Plan,
        outcome: &mut Outcome,
        run_helm: impl FnOnce() -> Result<Output>,
    ) -> Result<Output> {
        let mut edits = RecordEdits::new(self.store);
        let helm = edits
            .make(&plan.steps)
            .and_then(|()| self.beside_helm(plan, &edits, outcome, run_helm));
        outcome.warnings.extend(edits.undo().err());
        helm
    }

    /// Runs Helm. Meanwhile it keeps the lease, shows what Helm waits for, and deletes the pods that are stuck.
    fn beside_helm(
        &self,
        plan: &Plan,
        edits: &RecordEdits,
        outcome: &mut Outcome,
        run_helm: impl FnOnce() -> Result<Output>,
    ) -> Result<Output> {
        let Self {
            store, progress, ..
        } = *self;
        let cluster = store.cluster;
        let own = OwnRevision::expected(store, &self.baseline.history, self.note.opened_at());
        self.note.write(store, own.number);
        let awaited = Awaited::of(plan, self.waiting);
        let end = HelmEnd::default();
        let arrival = Arrival::expect(store, own.number);
        let (helm, loss, seen) = thread::scope(|scope| {
            let lease = scope.spawn(|| lease::keep(store, own, &end, progress));
            scope.spawn(|| edits.undo_once_read(own.number, &end));
            let watch =
                scope.spawn(|| watch::run(cluster, &awaited, &plan.redactor, &end, progress));
            let stuck = &plan.steps.stuck_pods;
            let deleter = scope.spawn(|| stuck_pods::delete(cluster, stuck, &end, progress));
            let helm = end.after(run_helm);
            // The other threads may each have a request under way, which this need not wait for.
            if end.is_success() {
                (outcome.warnings).extend(explanation::store(store, own, plan, arrival).err());
            }
            outcome.warnings.extend(parallel::join(deleter));
            (helm, parallel::join(lease), parallel::join(watch))
        });
        if helm.as_ref().is_ok_and(own_revision::was_beaten) {
            return helm;
        }
        if loss != Some(Loss::TakenOver) {
            outcome.own_revision = Some(own);
        }
        if let Some(loss) = loss {
            let mended = records::after_lost_lease(store, own);
            (outcome.warnings).extend(mended.context("cannot mark the revision as failed").err());
            return Err(loss.error(store.name));
        }
        if !end.is_success() {
            (outcome.warnings).extend(explanation::store(store, own, plan, None).err());
            self.name_failures(plan, &awaited, seen, outcome);
        } else if self.is_atomic
            && self.waiting.is_legacy
            && let Err(error) = rollout::until_new_pods_run(cluster, plan, self.waiter())
        {
            self.name_failures(plan, &awaited, seen, outcome);
            let recorded = rollout::record_failure(store, own, &self.baseline.history);
            outcome.errors.extend(recorded.err());
            return Err(error);
        }
        helm
    }

    fn name_failures(
        &self,
        plan: &Plan,
        awaited: &[Awaited],
        seen: Evidence,
        outcome: &mut Outcome,
    ) {
        // After a Ctrl-C nobody wants to wait for logs, and the pods are not why the deploy ended.
        if process::check_interrupt().is_ok() {
            let errors = failures::report(self.store.cluster, awaited, &plan.redactor, seen);
            outcome.errors.extend(errors);
        }
    }

    /// Brings back nothing that another deploy has meanwhile removed from the release.
    fn undo(&self, plan: &Plan, editor: &Editor) -> Vec<Diagnostic> {
        if !editor.has_begun() {
            return Vec::new();
        }
        let release = &self.baseline.release;
        match self.rivals().winner(plan.revision) {
            Ok(Some(winner)) => editor.undo(|live| {
                winner
                    .objects
                    .iter()
                    .any(|object| release.id(object) == release.id(live))
            }),
            // In doubt, an object too many is better than one that is missing.
            Ok(None) | Err(_) => editor.undo(|_| true),
        }
    }

    fn after_helm(&self, plan: &Plan, outcome: &mut Outcome) {
        if !plan.steps.leftovers.is_empty()
            && self.rivals().have_overtaken(plan.revision) == Ok(false)
        {
            let deleted = delete::leftovers(self.store.cluster, &plan.steps.leftovers);
            outcome.warnings.extend(deleted.err());
        }
        let pruned = match plan.operation {
            Operation::Uninstall => {
                prune::after_uninstall(self.store, self.baseline, &plan.steps.pruning)
            }
            _ => prune::after_deploy(
                self.store.cluster,
                self.baseline,
                plan,
                self.rivals(),
                self.waiter(),
                &mut outcome.warnings,
            ),
        };
        match pruned {
            Ok(pruned) => outcome.pruned = pruned,
            Err(error) => {
                // A new version of a Deployment may be what it has waited for in vain.
                let mut awaited = Awaited::of(
                    plan,
                    Waiting {
                        workloads: true,
                        ..Waiting::default()
                    },
                );
                awaited.retain(|it| {
                    it.object.known_kind() == Kind::Deployment && it.object.is_generation()
                });
                self.name_failures(plan, &awaited, Evidence::default(), outcome);
                outcome.fail([error]);
            }
        }
        if let Err(failure) = memory::after_helm(self.store.cluster, &plan.steps.remembering) {
            let warning = format!(
                "cannot drop the remembered values that are back in the release: {failure}"
            );
            outcome.warnings.push(Diagnostic::new(warning));
        }
        if let Some(record) = &plan.steps.job_record
            && let Err(failure) = job_record::write(self.store, record, plan.revision)
        {
            let warning = format!("cannot record the Jobs that succeeded: {failure}");
            outcome.warnings.push(Diagnostic::new(warning));
        }
    }
}

fn require_helm() -> Result<()> {
    if !Helm::are_all_gone() {
        return Ok(());
    }
    // A signal for becalm ends Helm too.
    process::check_interrupt()?;
    Err(
        Diagnostic::new("Helm ended while becalm was waiting, and has applied nothing")
            .hint("run the command again"),
    )
}
