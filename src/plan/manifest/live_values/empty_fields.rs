//! Finds what a chart leaves empty and a controller has filled, in any kind: a Secret's `tls.crt: ""`, a role's
//! `rules: []`. `leave.rs` then keeps the live value.

use std::borrow::Cow;

use serde_json::{Value, json};

use crate::k8s::compare::lists::{counterpart, counterpart_path};
use crate::k8s::{Kind, Object, config, filled, managers};
use crate::yaml::path::{Path, Step, entries, find, is_empty};

/// The places in `object`. Those of the deployed version count too, so that a chart can take such a field over.
pub fn find_filled(object: &Value, deployed: &Value, live: &Value) -> Vec<Path> {
    let filled_in = |version| {
        let mut paths = empty_places(version);
        paths.retain(|path| is_filled_by_another(version, path, live));
        paths
    };
    let mut earlier = filled_in(deployed);
    earlier.extend(filled::read(deployed).into_iter().map(|(path, _)| path));
    let mut found = filled_in(object);
    found.extend((earlier.iter()).filter_map(|path| counterpart_path(deployed, path, object)));
    found
}

/// `kept` is `rendered` with the live values.
pub fn note(kept: &mut Value, rendered: &Value, places: &[Path]) {
    let mut noted = Vec::new();
    for path in places {
        if is_empty(path.get(rendered)) && !is_empty(path.get(kept)) {
            noted.push((path.clone(), path.get(rendered).clone()));
        }
    }
    filled::note(kept, noted);
}

/// Helm's patch takes a bare `data:` for "remove it", with all that a controller has put there. `data: {}` leaves that.
pub fn spell_out_empty_mappings(object: &mut Value, deployed: &Value, live: &Value) {
    for path in empty_places(object) {
        let mut keys = entries(counterpart(object, &path, live)).map(|(key, _)| path.key(key));
        if path.get(object).is_null()
            && is_empty(counterpart(object, &path, deployed))
            && keys.any(|inner| is_filled_by_another(object, &inner, live))
        {
            path.set(object, json!({}));
        }
    }
}

fn empty_places(object: &Value) -> Vec<Path> {
    let mut paths = find(object, |_, value| is_empty(value));
    paths.retain(|path| path.outward().last() != Some("status"));
    paths
}

/// An edit with kubectl is drift, which an upgrade puts back. In a Secret that might lose a credential.
fn is_filled_by_another(object: &Value, path: &Path, live: &Value) -> bool {
    let is_secret = object.known_kind() == Kind::Secret;
    let Some(mut place) = counterpart_path(object, path, live).filter(|it| !is_empty(it.get(live)))
    else {
        return false;
    };
    if is_secret && place.0.first() == Some(&Step::Key("stringData".into())) {
        place.0[0] = Step::Key("data".into());
    }
    let is_another = |manager: &&str| {
        !managers::is_helm(manager) && (is_secret || !manager.starts_with("kubectl"))
    };
    managers::of_whole(live, &place).iter().any(is_another)
}

/// The live object, and if it is a Secret with each text also where a chart has it in `stringData`.
pub fn with_string_data(live: &Value) -> Cow<'_, Value> {
    let mut view = Cow::Borrowed(live);
    if live.known_kind() == Kind::Secret {
        for (key, value) in entries(&live["data"]) {
            if let Some(text) = value.as_str().and_then(config::decode_text) {
                Path::keys(["stringData", key]).set(view.to_mut(), text.into());
            }
        }
    }
    view
}
