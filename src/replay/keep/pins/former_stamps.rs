//! The filter goes by keys alone, and so did earlier releases of the helper. They deployed `release-date: 2026-03-01` as
//! `release-date: 7a1e2c37e5420f5e`. Such a *former stamp* is pinned, so that the hash alone restarts nothing.

use crate::diagnostic::{Diagnostic, Result};
use crate::k8s::compare::lists::counterpart;
use crate::k8s::{Object, marks};
use crate::replay::adopt::with_stored_values;
use crate::replay::context::Context;
use crate::replay::record::{Entry, Record, Standing};
use crate::replay::render::{Field, Purpose, Render, Variation};

/// The former stamps among some changed fields. `record` has the draws of `render`.
pub fn among(
    mut fields: Vec<Field>,
    context: Context,
    render: &Render,
    record: &Record,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Vec<Field>> {
    let deploy = context.deploy;
    let deployed = |field: &Field| {
        deploy
            .deployed_value(render, field)
            .as_str()
            .unwrap_or_default()
    };
    fields.retain(|field| {
        let object = render.object_of(field);
        let may_be_one = deploy.is_stamp(field) && !object.is_hook()
            || marks::is_fixed_checksum(deployed(field));
        may_be_one && field.object < render.visible && field.is_in_pod_template(object)
    });
    if fields.is_empty() {
        return Ok(Vec::new());
    }
    // A stamp from before becalm stayed as it was, and nobody needed to read its draw back.
    let unreadable = made_of(context, render, record, |entry| {
        entry.standing == Standing::StandIn
    })?;
    fields.retain(|field| {
        let text = deployed(field);
        text == marks::STEADY
            || marks::is_hash(text)
            || marks::is_fixed_checksum(text)
            || !text.is_empty() && unreadable.contains(field)
    });
    if fields.is_empty() {
        return Ok(Vec::new());
    }

    // The user may have changed the value in this very deploy. If that cannot be ruled out, the pods restart.
    let Ok(then) = with_stored_values(context, render) else {
        return Ok(Vec::new());
    };
    let mut drawn = Vec::new();
    if then.is_none() {
        drawn = made_of(context, render, record, |_| true)?;
    }
    let partners = then.as_deref().map(|then| render.pair(then));
    let mut former = Vec::new();
    for field in fields {
        let object = render.object_of(&field);
        match &partners {
            Some(partners) => {
                let as_then =
                    partners[field.object].map(|then| counterpart(object, &field.path, then));
                if as_then != Some(field.path.get(object)) {
                    continue;
                }
            }
            None if drawn.contains(&field) => {}
            None => warnings.push(
                Diagnostic::new(format!(
                    "{} keeps the hash at {}: the earlier render does not say what it stood for",
                    object.id(),
                    field.path
                ))
                .hint("if you have just changed that value, restart the pods"),
            ),
        }
        former.push(field);
    }
    Ok(former)
}

/// The fields that depend on some of the draws.
fn made_of(
    context: Context,
    render: &Render,
    record: &Record,
    picks: fn(&Entry) -> bool,
) -> Result<Vec<Field>> {
    let mut draws = Vec::from_iter(0..render.draws().len());
    draws.retain(|position| {
        record
            .draws
            .get(&render.draws()[*position].key)
            .is_some_and(picks)
    });
    context
        .influence(Purpose::TraceDraws, render, Variation::Other)
        .fields(&draws)
}
