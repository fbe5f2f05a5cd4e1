//! Finds out the facts from which `decide.rs` says whether a value is kept.

use std::collections::HashSet;

use serde_json::Value;

use super::decide::DrawFacts;
use crate::diagnostic::Result;
use crate::k8s::{Object, hook, pod};
use crate::replay::context::Context;
use crate::replay::previous::Previous;
use crate::replay::render::{Experiment, Field, Purpose, Render, Spelling, Variation, field};
use crate::settings::Restart;

/// The facts that follow from where each draw lands. `kept` are the draws that have an earlier
/// value so far.
pub fn of_places(context: Context, render: &Render, kept: &[usize]) -> Result<Vec<DrawFacts>> {
    let previous = context.previous;
    let mut fields: Vec<Vec<Field>> = Vec::new();
    for places in &render.places {
        fields.push(places.iter().map(|place| place.field.clone()).collect());
    }
    add_unseen_fields(context, render, kept, &mut fields)?;
    let changed: HashSet<usize> = if render.objects.iter().any(field::needs_a_new_name_to_change) {
        previous
            .changes(render)
            .into_iter()
            .map(|field| field.object)
            .collect()
    } else {
        HashSet::new()
    };
    let skipped = previous.hooks.to_skip(&render.objects);
    let mut all = Vec::new();
    for (position, fields) in fields.iter().enumerate() {
        let spellings = || render.places[position].iter().map(|place| place.spelling);
        let mut facts = DrawFacts {
            is_shown: spellings().any(|spelling| spelling != Spelling::PrivateKey),
            needs_its_key: spellings().any(|spelling| spelling == Spelling::PrivateKey),
            ..DrawFacts::default()
        };
        // Whether a time or a revision moves on is for `moments.rs` to say.
        if !render.draws()[position].call.is_moment() {
            let only_in_hooks = fields.iter().all(|field| render.object_of(field).is_hook());
            facts.only_restarts_pods = !fields.is_empty()
                && fields
                    .iter()
                    .all(|field| restarts_always(previous, render, field));
            for field in fields {
                let object = render.object_of(field);
                facts.rotation_is_asked |= rotation_is_asked(previous, render, field);
                facts.is_in_an_ignored_object |= is_ignored(previous, render, field);
                facts.is_in_a_deleted_object |= was_deleted(previous, render, object);
                let is_replaced = only_in_hooks
                    && previous.runs(object)
                    && pod::runs_pods(object)
                    && !skipped.contains(&hook::key(object))
                    || field::needs_a_new_name_to_change(object) && changed.contains(&field.object);
                facts.names_what_is_replaced |= field.is_name() && is_replaced;
            }
        }
        all.push(facts);
    }
    Ok(all)
}

/// `--rotate` on a workload does not reach a value that only its checksum covers.
fn rotation_is_asked(previous: &Previous, render: &Render, field: &Field) -> bool {
    let object = render.object_of(field);
    if !previous
        .request
        .requests
        .rotates(object, field.content_key())
    {
        return false;
    }
    let mut places = render.places.iter().flatten();
    !field.is_checksum(object) || places.any(|place| place.field == *field)
}

fn is_ignored(previous: &Previous, render: &Render, field: &Field) -> bool {
    let object = render.object_of(field);
    previous.policy(object).ignore && !field.is_checksum(object)
}

fn restarts_always(previous: &Previous, render: &Render, field: &Field) -> bool {
    field.metadata_key().is_some()
        && previous.policy(render.object_of(field)).restart == Some(Restart::Always)
}

/// Whether the object was deployed, and the chart's `lookup` no longer finds it. That says nothing
/// of a hook that Helm deletes once it has run.
fn was_deleted(previous: &Previous, render: &Render, object: &Value) -> bool {
    let stays = !hook::is_deleted_after_success(object);
    previous.has_lookups
        && render.log.looked_up(object, previous.namespace()) == Some(false)
        && previous.partner(object).is_some()
        && (!object.is_hook() || previous.runs(object) && stays)
}

/// A value that is short or hashed has no place. Where that could hide a wish for a new one, an
/// experiment finds its fields.
fn add_unseen_fields(
    context: Context,
    render: &Render,
    kept: &[usize],
    fields: &mut [Vec<Field>],
) -> Result<()> {
    let previous = context.previous;
    let mut unseen = kept.to_vec();
    unseen.retain(|draw| fields[*draw].is_empty() && !render.draws()[*draw].call.is_moment());
    let has_a_wish = |object: &Value| {
        let policy = previous.policy(object);
        policy.ignore || policy.restart == Some(Restart::Always)
    };
    if unseen.is_empty()
        || previous.request.requests.rotate.is_empty() && !render.objects.iter().any(has_a_wish)
    {
        return Ok(());
    }
    let influence = context.influence(Purpose::TraceDraws, render, Variation::Other);
    let moved = influence.fields(&unseen)?;
    let is_wished = |field: &Field| {
        rotation_is_asked(previous, render, field)
            || is_ignored(previous, render, field)
            || restarts_always(previous, render, field)
    };
    if moved.iter().any(is_wished) {
        for dependence in influence.of_each(&unseen, moved)? {
            for draw in dependence.causes {
                fields[draw].push(dependence.field.clone());
            }
        }
    }
    Ok(())
}

/// Those of the draws that the chart would not use with the stored values, because `lookup` gives
/// it the deployed one. If it uses one now, that is its own switch for a new password.
pub fn kept_by_lookup(context: Context, render: &Render, draws: &[usize]) -> Result<Vec<usize>> {
    let is_looked_up = |field: &Field| {
        render
            .log
            .looked_up(render.object_of(field), context.previous.namespace())
            == Some(true)
    };
    let mut suspects = draws.to_vec();
    suspects.retain(|draw| {
        render.places[*draw]
            .iter()
            .any(|place| is_looked_up(&place.field))
    });
    let (Some(values), false) = (context.stored_values(), suspects.is_empty()) else {
        return Ok(Vec::new());
    };
    let mut record = render.replay();
    for draw in &suspects {
        record.draws.remove(&render.draws()[*draw].key);
    }
    let then = context.renderer.experiment(&Experiment {
        values: Some(values),
        ..context.experiment(Purpose::TestLookup, record)
    })?;
    let used = then
        .draws()
        .iter()
        .zip(&then.places)
        .filter(|(_, places)| !places.is_empty());
    let used: HashSet<_> = used
        .flat_map(|(_, places)| places)
        .map(|place| &place.address)
        .collect();
    suspects.retain(|draw| {
        render.places[*draw]
            .iter()
            .all(|place| !used.contains(&place.address))
    });
    Ok(suspects)
}
