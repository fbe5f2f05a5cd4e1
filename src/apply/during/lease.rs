//! Keeps the heartbeat, and keeps Helm from running without it.
//!
//! From its first beat on, a deploy holds a *lease* on the release, which each beat renews. If the lease runs out, as
//! when a laptop sleeps or the network drops, Helm is paused. It goes on once a beat gets through, which shows that
//! nobody has taken over. If somebody has, or no beat gets through, Helm is killed.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use serde_json::Value;

use super::helm_end::HelmEnd;
use crate::apply::heartbeat::{self, BEAT_EVERY, REQUEST_TIMEOUT, REVOKED, SILENCE};
use crate::apply::own_revision::OwnRevision;
use crate::apply::waiter::Progress;
use crate::diagnostic::{Diagnostic, Result};
use crate::helm::storage::{self, RevisionStatus};
use crate::helm::{process, tether};
use crate::k8s::{Object, marks};
use crate::release::Store;

/// It ends a beat before another deploy may take over.
const TERM: Duration = SILENCE.saturating_sub(BEAT_EVERY);
/// How long Helm stays paused. Enough for a network to come back after a sleep.
const PATIENCE: Duration = Duration::from_secs(20);
/// How often to look at the record, which loses its heartbeat whenever Helm starts a hook.
const LOOK_EVERY: Duration = Duration::from_millis(500);
/// How often to look at the clock. After a sleep, Helm runs for this long at most.
const TICK: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, PartialEq)]
pub enum Loss {
    TakenOver,
    NotRenewed,
}

impl Loss {
    pub fn error(self, release: &str) -> Diagnostic {
        let cause = match self {
            Self::TakenOver => format!("another command has taken over release {release}"),
            Self::NotRenewed => format!("cannot renew this deploy's lease on release {release}"),
        };
        Diagnostic::new(format!("{cause}, so Helm was stopped"))
            .hint("run the command again, if it is still the one that you want")
    }
}

/// A moment on both clocks. The monotonic one stands still during a sleep, and the other can be set back.
#[derive(Clone, Copy)]
struct Moment {
    monotonic: Instant,
    wall: SystemTime,
}

impl Moment {
    fn now() -> Self {
        Self {
            monotonic: Instant::now(),
            wall: SystemTime::now(),
        }
    }

    fn age(self) -> Duration {
        let by_wall = self.wall.elapsed().unwrap_or_default();
        self.monotonic.elapsed().max(by_wall)
    }
}

#[derive(Clone, Copy, Default)]
struct State {
    /// When the last beat that got through was sent.
    renewed: Option<Moment>,
    loss: Option<Loss>,
}

impl State {
    fn is_older_than(self, age: Duration) -> bool {
        self.renewed.is_some_and(|renewed| renewed.age() > age)
    }
}

struct Lease<'a> {
    store: Store<'a>,
    own: OwnRevision,
    /// Helm's records of this revision and of the next.
    record: Value,
    successor: Value,
    state: Mutex<State>,
}

/// Runs until Helm ends.
pub fn keep(store: Store, own: OwnRevision, end: &HelmEnd, progress: Progress) -> Option<Loss> {
    let lease = Lease {
        store,
        own,
        record: storage::identity(store.name, own.number)?,
        successor: storage::identity(store.name, own.number + 1)?,
        state: Mutex::default(),
    };
    thread::scope(|scope| {
        // A request may hang, and the clock must be watched meanwhile.
        scope.spawn(|| lease.enforce(end, progress));
        let mut count = 0;
        while !end.comes_within(LOOK_EVERY) && lease.state().loss.is_none() {
            count += 1;
            // A beat that fails is only a missed one.
            let _ = lease.look(count);
        }
    });
    let state = *lease.state();
    // After a sleep, a Helm that had only its record left to write may be quicker than the clock is looked at.
    let has_slept_through = || state.is_older_than(TERM) && lease.has_successor() == Ok(true);
    (state.loss).or_else(|| has_slept_through().then_some(Loss::TakenOver))
}

impl Lease<'_> {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn has_successor(&self) -> Result<bool> {
        let cluster = self.store.cluster;
        Ok((cluster.get_metadata(&self.successor, REQUEST_TIMEOUT)?).is_some())
    }

    fn lose(&self, loss: Loss) {
        self.state().loss.get_or_insert(loss);
    }

    fn look(&self, count: u64) -> Result<()> {
        let (cluster, state, now) = (self.store.cluster, *self.state(), Moment::now());
        let is_held = state.renewed.is_some();
        // In this order, a deploy that follows Helm's own end does not pass for one that overtook it.
        let has_successor = is_held && self.has_successor()?;
        let seen = cluster.get_metadata(&self.record, REQUEST_TIMEOUT)?;
        let Some(seen) = seen.filter(|it| it.annotation(marks::HEARTBEAT) != Some(REVOKED)) else {
            if is_held {
                self.lose(Loss::TakenOver);
            }
            return Ok(());
        };
        let is_pending = RevisionStatus::of_record(&seen).is_pending();
        let is_due = !is_held || !heartbeat::is_on(&seen) || state.is_older_than(BEAT_EVERY);
        if has_successor && (is_pending || state.is_older_than(TERM)) {
            self.lose(Loss::TakenOver);
        } else if !is_pending {
            // Helm is about to exit, and has nothing left to be kept from.
            self.state().renewed = None;
        } else if is_due && (is_held || self.own.read(self.store)?.is_some()) {
            heartbeat::beat(cluster, &self.record, &seen, count)?;
            self.state().renewed = Some(now);
        }
        Ok(())
    }

    fn enforce(&self, end: &HelmEnd, progress: Progress) {
        let mut paused: Option<Instant> = None;
        while !end.comes_within(TICK) {
            let state = *self.state();
            if state.loss.is_some() {
                return tether::kill_helm();
            }
            match (paused, state.is_older_than(TERM)) {
                (None, false) => {}
                (None, true) => {
                    tether::pause_helm();
                    paused = Some(Instant::now());
                    progress("Helm is paused until this deploy's lease on the release is renewed");
                }
                (Some(_), false) => {
                    tether::continue_helm();
                    paused = None;
                    progress("the lease is renewed, and Helm goes on");
                }
                (Some(since), true) => {
                    if since.elapsed() > PATIENCE || process::check_interrupt().is_err() {
                        self.lose(Loss::NotRenewed);
                    }
                }
            }
        }
    }
}
