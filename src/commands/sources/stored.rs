//! The baseline of a release: Helm's revisions, and the values that are remembered for its volumes.

use std::thread;

use crate::diagnostic::{Diagnostic, Result};
use crate::k8s::{Object, config};
use crate::parallel;
use crate::release::{Baseline, History, Store};
use crate::replay::Memory;

/// Without the live version of the revisions' objects, which can be read while Helm starts.
pub fn baseline(store: Store) -> Result<Baseline> {
    let mut baseline = store.baseline_of(History::default());
    let secret = Memory::secret_of(&baseline.release);
    let history = thread::scope(|scope| {
        let memory = scope.spawn(|| baseline.fetch(store.cluster, [&secret]));
        let history = store.history()?;
        parallel::join(memory)?;
        Result::Ok(history)
    })?;
    baseline.set_history(history);
    if let Some(live) = baseline
        .live_of(&secret)
        .filter(|live| Memory::is_held_by_claims(live))
    {
        let packed = config::content_at(live, Memory::KEY).unwrap_or_default();
        let memory = Memory::unpack(&packed).map_err(|problem| {
            let error = format!(
                "cannot use {}, which has the passwords of this release's volumes: {problem}",
                secret.id()
            );
            Diagnostic::new(error)
                .nothing_changed()
                .hint("restore it, or delete it and set those passwords in the chart's values")
        })?;
        baseline.remembered = memory.as_earlier_render();
    }
    Ok(baseline)
}
