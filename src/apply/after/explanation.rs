//! Keeps a deploy's explanation in Helm's own record of the revision, as a file of the stored chart. The values that a
//! rollback has undone go beside it.
//!
//! There it needs no right that Helm does not need, outlasts Helm's later writes, and goes with the revision.

use serde_json::{Value, json};

use crate::apply::helm_record::{Arrival, Record};
use crate::apply::own_revision::OwnRevision;
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::k8s::config;
use crate::plan::Plan;
use crate::plan::explanation::{Explanation, FORMAT_VERSION};
use crate::release::{Revision, Store, stored_file};
use crate::replay::{Successors, as_template_text};
use crate::yaml::path::Path;

/// Helm renders no file whose name starts with `_`.
const FILE: &str = "templates/_becalm-explanation.tpl";

/// Once Helm has ended. Does nothing if it stored no revision.
pub(in crate::apply) fn store(
    store: Store,
    own: OwnRevision,
    plan: &Plan,
    arrival: Option<Arrival>,
) -> Result<()> {
    let attempt = "cannot store what `becalm why` is to tell";
    if let Some(record) = arrival.and_then(Arrival::take).filter(|it| own.is_in(it)) {
        match with_explanation(record, plan, own.number).write(store) {
            Err(failure) if failure.is_conflict() => {}
            written => return written.context(attempt),
        }
    }
    match own.read(store).context(attempt)? {
        Some(record) => with_explanation(record, plan, own.number)
            .write(store)
            .context(attempt),
        None => Ok(()),
    }
}

fn with_explanation(mut record: Record, plan: &Plan, revision: u64) -> Record {
    let text = as_template_text(&json!(Explanation::of(plan, revision)));
    if let Some(templates) = Path::keys(["chart", "templates"]).get_mut(&mut record.release) {
        let mut files = templates
            .as_array_mut()
            .map(std::mem::take)
            .unwrap_or_default();
        files.retain(|file| file["name"] != FILE);
        files.push(json!({"name": FILE, "data": config::encode(&text)}));
        if let Some(text) = plan.manifest.successors.to_template(revision) {
            files.retain(|file| file["name"] != Successors::FILE);
            files.push(json!({"name": Successors::FILE, "data": config::encode(&text)}));
        }
        *templates = files.into();
    }
    record
}

/// `None` if the revision has none of its own.
pub fn read(revision: &Revision) -> Result<Option<Explanation>> {
    let Some(file) = stored_file(&revision.chart, FILE) else {
        return Ok(None);
    };
    let attempt = format!(
        "cannot read the explanation of revision {}",
        revision.number
    );
    let json: Value = serde_json::from_slice(&file).context(&attempt)?;
    if json["revision"] != revision.number {
        return Ok(None);
    }
    if json["version"] != FORMAT_VERSION {
        return Err(Diagnostic::new(format!(
            "{attempt}: it is from a later becalm"
        )));
    }
    serde_json::from_value(json).map(Some).context(&attempt)
}
