//! Where the values land that have no place, because they are short, hashed or encoded.
//!
//! An experiment *traces* such a value to the fields that depend on it, and the record keeps the
//! result. It is done again only for a new draw, or once one of those fields changes.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::live_secrets;
use crate::diagnostic::{Diagnostic, Result};
use crate::k8s::{Kind, Object, config};
use crate::replay::context::Context;
use crate::replay::record::{Address, Entry, Key, Standing};
use crate::replay::render::{Field, Purpose, Render, Variation};
use crate::yaml::path::Path;

/// By the key of each draw without a place.
pub type Traces = HashMap<Key, Vec<Address>>;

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
    // With no cluster, only the same chart is ever rendered again.
    if unseen.is_empty() || !context.previous.baseline.is_in_a_cluster() {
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
    !traced.is_empty()
        && context
            .previous
            .changes(render)
            .iter()
            .any(|field| traced.contains(&render.address(field)))
}

/// A warning for each key of a live Secret that someone has replaced, where Helm is about to put
/// back what it computes from a kept value. The new one cannot be turned into a draw.
pub fn overwritten(context: Context, render: &Render, kept: &HashSet<&Address>) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    for (index, object) in render.objects.iter().enumerate() {
        if kept.is_empty() || object.known_kind() != Kind::Secret {
            continue;
        }
        for key in config::content(object).into_keys() {
            let field = Field {
                object: index,
                path: Path::keys(["data", key]),
            };
            if kept.contains(&render.address(&field))
                && live_secrets::edited_text(context.previous, render, &field).is_some()
            {
                let warning = format!(
                    "{} gets its earlier generated value back at {}: the one in the live Secret cannot be taken over",
                    object.id(),
                    field.path
                );
                warnings.push(Diagnostic::new(warning).hint("--rotate gives it a new one"));
            }
        }
    }
    warnings
}
