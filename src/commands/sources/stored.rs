//! The baseline of a release: Helm's revisions, the live objects, and the values that are remembered for its volumes.

use crate::diagnostic::{Diagnostic, Result};
use crate::k8s::{Object, config};
use crate::release::{Baseline, Store};
use crate::replay::Memory;

pub fn baseline(store: Store) -> Result<Baseline> {
    let release = store.release();
    let secret = Memory::secret_of(&release);
    let mut baseline = Baseline::read(
        store.cluster,
        release,
        store.history()?,
        std::slice::from_ref(&secret),
    )?;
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
