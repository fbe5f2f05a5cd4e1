//! `--keep-value` for a value that cannot be read back: the whole field keeps the text that is in force.

use serde_json::Value;

use super::{KeptField, holds};
use crate::diagnostic::{Diagnostic, Result};
use crate::k8s::compare::lists::counterpart;
use crate::k8s::{Object, config};
use crate::replay::deploy::Deploy;
use crate::replay::keep::chooser::Chooser;
use crate::replay::keep::evidence::in_force::live_object;
use crate::replay::keep::matching::has_a_counter;
use crate::replay::keep::reason::Reason;
use crate::replay::record::{Record, Standing};
use crate::replay::render::{Field, Render, field};
use crate::settings::{names_key, names_part_of};

/// The named fields that no draw could keep. Their new draws become stand-ins in `record`.
pub fn whole_fields(
    deploy: &Deploy,
    render: &Render,
    chooser: &Chooser,
    reasons: &[Reason],
    earlier: &Record,
    record: &mut Record,
) -> Result<Vec<KeptField>> {
    let mut kept = Vec::new();
    for (field, texts) in &chooser.in_force.0 {
        // Helm 3 lets nothing edit a hook.
        if !texts.is_to_be_kept
            || field.object >= render.visible
            || texts.current() == field::text_at(render.object_of(field), &field.path).as_deref()
        {
            continue;
        }
        let mut draws = Vec::from_iter(0..reasons.len());
        draws.retain(|draw| chooser.dependents[*draw].contains(field));
        let is_real = |draw: &usize| {
            let entry = record.draws.get(&render.draws()[*draw].key);
            reasons[*draw].keeps() && entry.is_some_and(|entry| entry.standing != Standing::StandIn)
        };
        let is_answered = |draw: &usize| {
            reasons[*draw] == Reason::KeptOnRequest
                || is_real(draw) && has_a_counter(&render.draws()[*draw].elements)
        };
        let is_shown = |draw: &usize| !render.places[*draw].is_empty();
        // The text around the values may have changed for real.
        if draws.iter().any(is_answered) || draws.iter().all(is_real) && draws.iter().any(is_shown)
        {
            continue;
        }
        let Some(value) = value_in_force(deploy, render, field)? else {
            continue;
        };
        for draw in draws.iter().filter(|draw| !reasons[**draw].keeps()) {
            record
                .draws
                .entry(render.draws()[*draw].key.clone())
                .and_modify(|entry| entry.standing = Standing::StandIn);
        }
        kept.push(KeptField {
            field: field.clone(),
            is_stored: holds(earlier, render, field)
                && value == *deploy.deployed_value(render, field),
            value,
            lasts: !draws.is_empty(),
        });
    }
    Ok(kept)
}

/// A warning for each `--keep-value` whose object has no such field, or none with a value in force.
pub fn with_nothing_to_keep(
    requests: &[String],
    render: &Render,
    chooser: &Chooser,
) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    for request in requests {
        let has_a_value = chooser.in_force.0.iter().any(|(field, texts)| {
            let object = render.object_of(field);
            texts.current().is_some()
                && names_key(request, object, Some(&field.key_in_requests(object)))
        });
        if !has_a_value
            && render
                .objects
                .iter()
                .any(|object| names_part_of(request, object))
        {
            let warning = Diagnostic::new(format!("--keep-value {request} has nothing to keep"));
            warnings
                .push(warning.detail("the chart has no such key, or no value is deployed in it"));
        }
    }
    warnings
}

/// As the rendered field has to spell it.
fn value_in_force(deploy: &Deploy, render: &Render, field: &Field) -> Result<Option<Value>> {
    let object = render.object_of(field);
    let live = live_object(deploy, object)?;
    let mut holders = live.iter().chain(deploy.partner(object));
    let Some(key) = field
        .content_key()
        .filter(|_| object.known_kind().is_config())
    else {
        return Ok(holders
            .map(|old| counterpart(object, &field.path, old).clone())
            .find(|value| !value.is_null()));
    };
    let Some(bytes) =
        holders.find_map(|old| config::content_at(old, key).filter(|bytes| !bytes.is_empty()))
    else {
        return Ok(None);
    };
    let section = field.path.outward().last().unwrap_or_default();
    if config::is_encoded(object.known_kind(), section) {
        return Ok(Some(config::encode_bytes(&bytes).into()));
    }
    Ok(str::from_utf8(&bytes).ok().map(Value::from))
}
