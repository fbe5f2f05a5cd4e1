//! Which fields depend on each draw.
//!
//! A value that is short, hashed or encoded has no place. An experiment *traces* it to its fields, and the record keeps
//! the result. That is done again only for a new draw, or once one of those fields changes.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::Value;

use crate::diagnostic::Result;
use crate::k8s::{Kind, Object};
use crate::replay::context::Context;
use crate::replay::record::{Address, Entry, Key, Standing};
use crate::replay::render::{Field, Purpose, Render, Variation, texts_of};
use crate::settings::Restart;

/// By the key of each draw without a place.
pub type Traces = HashMap<Key, Vec<Address>>;

/// By the position of each draw.
pub type Dependents = Vec<Vec<Field>>;

fn unseen(render: &Render) -> Vec<usize> {
    let is_unseen = |position: &usize| {
        let draw = &render.draws()[*position];
        draw.is_recorded() && !draw.call.is_moment() && render.places[*position].is_empty()
    };
    (0..render.draws().len()).filter(is_unseen).collect()
}

/// `known` are the traces from an earlier render of this deploy.
pub fn traces(
    context: Context,
    render: &Render,
    earlier: &BTreeMap<Key, Entry>,
    known: &Traces,
) -> Result<Traces> {
    let unseen = unseen(render);
    let key = |position: &usize| render.draws()[*position].key.clone();
    if unseen.is_empty() {
        return Ok(Traces::new());
    }
    if unseen.iter().all(|draw| known.contains_key(&key(draw))) {
        return Ok(known.clone());
    }
    let recorded = |draw: &usize| {
        let entry = earlier.get(&key(draw))?;
        let traced = entry.traced.clone()?;
        let is_current = entry.standing != Standing::Withdrawn;
        Some((key(draw), if is_current { traced } else { Vec::new() }))
    };
    if let Some(traces) = unseen.iter().map(recorded).collect()
        && !any_has_changed(context, render, earlier)
    {
        return Ok(traces);
    }
    let influence = context.influence(Purpose::TraceDraws, render, Variation::Other);
    let mut fields = influence.fields(&unseen)?;
    // Names, stamps and checksums have rules of their own.
    fields.retain(|field| {
        field.metadata_key().is_none() && !field.is_name() && !field.path.0.is_empty()
    });
    let mut traces: Traces = unseen.iter().map(|draw| (key(draw), Vec::new())).collect();
    if !fields.is_empty() {
        for dependence in influence.of_each(&unseen, fields)? {
            for draw in &dependence.causes {
                traces
                    .entry(key(draw))
                    .or_default()
                    .push(render.address(&dependence.field));
            }
        }
    }
    Ok(traces)
}

/// The field of a stand-in always differs from the deployed one.
fn any_has_changed(context: Context, render: &Render, earlier: &BTreeMap<Key, Entry>) -> bool {
    let real = earlier
        .values()
        .filter(|it| it.standing != Standing::StandIn);
    let traced: HashSet<&Address> = real.flat_map(|it| it.traced.iter().flatten()).collect();
    // In `.Values.password | default (randAlphaNum 16)` the draw is unused until the value is no longer set.
    let has_unused = earlier.values().any(Entry::is_unused);
    if traced.is_empty() && !has_unused {
        return false;
    }
    context.deploy.changes(render).iter().any(|field| {
        let is_in_a_secret =
            render.object_of(field).known_kind() == Kind::Secret && field.content_key().is_some();
        has_unused && is_in_a_secret || traced.contains(&render.address(field))
    })
}

/// For each draw, the fields that depend on it: its places, and else those that it was traced to. Every rule goes by
/// this list. A time or a revision has none, since `moments/` says when that moves on.
pub fn dependents(context: Context, render: &Render, traces: &Traces) -> Result<Dependents> {
    let addresses: HashSet<&Address> = traces.values().flatten().collect();
    let objects: HashSet<&String> = addresses.iter().map(|it| &it.object).collect();
    let mut fields: HashMap<Address, Vec<Field>> = HashMap::new();
    for (object, value) in render.objects.iter().enumerate() {
        if objects.contains(&render.name_of(value)) {
            for (path, _) in texts_of(value) {
                let field = Field { object, path };
                fields
                    .entry(render.address(&field))
                    .or_default()
                    .push(field);
            }
        }
    }
    let mut dependents = Dependents::new();
    for (draw, places) in render.draws().iter().zip(&render.places) {
        let mut own: Vec<Field> = places.iter().map(|place| place.field.clone()).collect();
        for address in traces.get(&draw.key).into_iter().flatten() {
            own.extend(fields.get(address).into_iter().flatten().cloned());
        }
        own.dedup();
        dependents.push(if draw.call.is_moment() {
            Vec::new()
        } else {
            own
        });
    }
    add_labels_and_names(context, render, &mut dependents)?;
    Ok(dependents)
}

/// A trace leaves out the fields that only matter where the user asks for a new value.
fn add_labels_and_names(
    context: Context,
    render: &Render,
    dependents: &mut Dependents,
) -> Result<()> {
    let deploy = context.deploy;
    let asks_for_new = |object: &Value| {
        let policy = deploy.policy(object);
        policy.ignore
            || policy.restart == Some(Restart::Always)
            || deploy.request.requests.rotates_part_of(object)
    };
    let unseen = unseen(render);
    if unseen.is_empty() || !render.objects.iter().any(asks_for_new) {
        return Ok(());
    }
    let influence = context.influence(Purpose::TraceDraws, render, Variation::Other);
    let moved = influence.fields(&unseen)?;
    if moved
        .iter()
        .any(|field| asks_for_new(render.object_of(field)))
    {
        for dependence in influence.of_each(&unseen, moved)? {
            for draw in dependence.causes {
                if !dependents[draw].contains(&dependence.field) {
                    dependents[draw].push(dependence.field.clone());
                }
            }
        }
    }
    Ok(())
}
