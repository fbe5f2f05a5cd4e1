//! Frees a release that becalm's own Helm left pending, when it was killed or lost the cluster.
//!
//! This one recovery comes before the rest of the plan is known, since Helm renders nothing for a pending release.

use std::thread;
use std::time::{Duration, Instant};

use super::note::{self, Here};
use super::records;
use crate::apply::heartbeat::{self, Pulse};
use crate::apply::helm_record;
use crate::apply::waiter::Progress;
use crate::diagnostic::Result;
use crate::plan::recovery;
use crate::release::{Baseline, History, Revision, Store};

/// A Helm whose becalm has just been killed is gone by then.
const TIME_TO_END: Duration = Duration::from_secs(4);
const PAUSE: Duration = Duration::from_millis(100);

/// Marks the release's pending revision as failed, as Helm would have, if its deploy can do no more. True if the release
/// is worth reading again.
pub fn free_release(store: Store, history: &History, progress: Progress) -> Result<bool> {
    let pending = history.latest().filter(|latest| latest.status.is_pending());
    let here = ask_this_machine(store, pending);
    let Some(number) = pending.map(|pending| pending.number) else {
        return Ok(false);
    };
    let Some(record) = helm_record::read(store, number)? else {
        return Ok(false);
    };
    let cause = match here {
        _ if !record.status().is_pending() => return Ok(true),
        Here::Running => return Ok(false),
        Here::CutOff => "was cut off on this machine",
        Here::Unknown if !heartbeat::is_on(&record.object) => return Ok(false),
        Here::Unknown => {
            let history = History(store.since_deployed()?);
            let baseline = Baseline::read(store.cluster, store.release(), history, &[])?;
            if let Some(id) = recovery::left_to_apply(&baseline) {
                progress(&format!(
                    "not taking over revision {number}: its Helm may have yet to apply {id}"
                ));
                return Ok(false);
            }
            match heartbeat::listen(store.cluster, &record.object, progress)? {
                Pulse::Silent => "was cut off",
                Pulse::Ended => return Ok(true),
                Pulse::Alive => return Ok(false),
            }
        }
    };
    if records::mark_failed(store, record)? {
        progress(&format!(
            "revision {number} {cause}, and is now marked as failed"
        ));
    }
    Ok(true)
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
