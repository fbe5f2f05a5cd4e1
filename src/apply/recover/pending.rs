//! Frees a release that becalm's own Helm left pending, when it was killed or lost the cluster.

use std::thread;
use std::time::{Duration, Instant};

use super::{note, records};
use crate::apply::heartbeat;
use crate::apply::helm_record::{self, Record};
use crate::apply::waiter::Progress;
use crate::diagnostic::Result;
use crate::plan::recovery::{Freeing, Here};
use crate::release::{Baseline, History, Revision, Store};

/// A Helm whose becalm has just been killed is gone by then.
const TIME_TO_END: Duration = Duration::from_secs(4);
const PAUSE: Duration = Duration::from_millis(100);

/// A pending revision, and what a deploy does about it.
pub struct Pending {
    pub number: u64,
    pub freeing: Freeing,
    /// As the decision saw it. Any later write to it keeps it from being marked.
    record: Record,
}

impl Pending {
    /// Changes nothing in the cluster. `None` unless the latest revision is still pending.
    pub fn find(store: Store, history: &History) -> Result<Option<Self>> {
        let pending = history.latest().filter(|latest| latest.status.is_pending());
        let here = ask_this_machine(store, pending);
        let Some(&Revision { number, .. }) = pending else {
            return Ok(None);
        };
        let record = helm_record::read(store, number)?;
        let Some(record) = record.filter(|it| it.status().is_pending()) else {
            return Ok(None);
        };
        let mut baseline = None;
        if heartbeat::is_on(&record.object) {
            let history = History(store.since_deployed()?);
            baseline = Some(Baseline::read(store.cluster, store.release(), history)?);
        }
        let freeing = Freeing::decide(here, baseline.as_ref());
        Ok(Some(Self {
            number,
            freeing,
            record,
        }))
    }

    pub fn carry_out(self, store: Store, progress: Progress) -> Result<()> {
        let number = self.number;
        let cause = match self.freeing {
            Freeing::AtOnce => "was cut off on this machine",
            Freeing::IfSilent
                if heartbeat::stays_silent(store.cluster, &self.record.object, progress)? =>
            {
                "was cut off"
            }
            Freeing::IfSilent | Freeing::Never => return Ok(()),
            Freeing::Unsafe(id) => {
                progress(&format!(
                    "not taking over revision {number}: its Helm may have yet to apply {id}"
                ));
                return Ok(());
            }
        };
        if records::mark_failed(store, self.record)? {
            progress(&format!(
                "revision {number} {cause}, and is now marked as failed"
            ));
        }
        Ok(())
    }
}

fn ask_this_machine(store: Store, pending: Option<&Revision>) -> Here {
    let deadline = Instant::now() + TIME_TO_END;
    loop {
        let here = note::read_all(store, pending);
        if here != Here::Running || Instant::now() > deadline {
            return here;
        }
        thread::sleep(PAUSE);
    }
}
