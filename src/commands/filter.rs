//! The stage from `Rendered` to `Filtered`, which an upgrade, a plan and a template share.

use super::Task;
use crate::diagnostic::Result;
use crate::plan::outside::LiveConfig;
use crate::plan::{FilterInputs, Filtered};
use crate::preflight;
use crate::release::Before;
use crate::replay::{Generated, Rendered};

pub fn filter(task: &Task, rendered: Rendered, before: &Before) -> Result<Filtered> {
    let mut options = task.options.clone();
    if options.run_id.is_none() {
        options.run_id = Some(jiff::Timestamp::now().as_nanosecond().to_string());
    }
    let inputs = FilterInputs {
        before,
        options: &options,
        // Whatever applies a render applies the hooks of an install again, too.
        is_helm_3: task.is_helm_3()? && before.observed.is_none(),
    };
    let outside_config = match before.deployed {
        Some(deployed) => {
            preflight::outside_config(&deployed.cluster, &inputs.outside_config(&rendered))?
        }
        None => LiveConfig::new(),
    };
    let filtered = inputs.filter(rendered, &outside_config)?;
    explain(task, &filtered);
    Ok(filtered)
}

fn explain(task: &Task, filtered: &Filtered) {
    for Generated {
        object,
        field,
        reason,
        ..
    } in &filtered.generated
    {
        let state = if reason.keeps() { "kept" } else { "new" };
        tracing::debug!(%object, %field, %state, %reason, "generated value");
        if task.options.explain {
            (task.progress)(&format!("{object}: {field} is {state}: {reason}"));
        }
    }
    for explanation in &filtered.explanations {
        (task.progress)(explanation);
    }
}
