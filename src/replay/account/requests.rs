//! What has come of `--rotate` and `--keep-value`, where the values themselves do not tell.

use serde_json::{Value, json};

use crate::diagnostic::Diagnostic;
use crate::k8s::{Kind, Object, config, kubectl};
use crate::replay::context::Context;
use crate::replay::deploy::Deploy;
use crate::replay::interface::{Generated, IdleRotation};
use crate::replay::keep::Reason;
use crate::replay::record::{Memory, Record};
use crate::replay::render::{Field, Render};
use crate::settings::{names_key, names_part_of, rotates_part_of};

/// `changes` are the fields that differ from the deployed ones.
pub fn idle_rotations(
    deploy: &Deploy,
    render: &Render,
    reasons: &[Reason],
    changes: &[Field],
) -> Vec<IdleRotation> {
    let mut renewed = Vec::from_iter(changes);
    for (places, reason) in render.places.iter().zip(reasons) {
        if !reason.keeps() {
            renewed.extend(places.iter().map(|place| &place.field));
        }
    }
    let mut idle = Vec::new();
    for request in &deploy.request.requests.rotate {
        let is_rotated =
            |field: &&Field| names_key(request, render.object_of(field), field.content_key());
        let named = render.objects.iter().find(|object| {
            object.known_kind().is_config()
                && deploy.partner(object).is_some()
                && rotates_part_of(request, object)
        });
        if let Some(object) = named
            && !renewed.iter().any(is_rotated)
        {
            let option = format!("--rotate {request}");
            let complaint =
                Diagnostic::new(format!("{option} finds no generated value to replace"));
            idle.push(IdleRotation {
                complaint: complaint.hint(how_to_rotate(deploy, render, request, object)),
                option,
            });
        }
    }
    idle
}

/// To delete the Secret would replace its other keys too. Without just the one key, many charts fail or render it empty.
fn how_to_rotate(deploy: &Deploy, render: &Render, request: &str, object: &Value) -> String {
    if render.log.looked_up(object, deploy.namespace()) != Some(true) {
        return "if it comes from your values, change it there".into();
    }
    let id = deploy.baseline.release.id(object);
    let mut keys = config::content(object).into_keys();
    let key = keys
        .find(|key| request.ends_with(&format!(":{key}")))
        .unwrap_or("KEY");
    let section = if object.known_kind() == Kind::Secret {
        "stringData"
    } else {
        "data"
    };
    let patch = json!({section: {key: "NEW"}});
    let kind = id.kind.to_lowercase();
    let arguments = ["patch", &kind, &id.name];
    let command = kubectl::command(&arguments, &id.namespace, &deploy.kubectl_flags);
    format!(
        "if the chart keeps it by `lookup`, put a new one into the live {}, and deploy without --rotate: \
         `{command} -p '{patch}'`",
        id.kind
    )
}

/// Under helmfile's patches an earlier render has met `--keep-value`, and the answer is in the chart's memory. It is a
/// new one if the deployed memory has other values.
pub fn kept_before_patches(context: Context, render: &Render) -> Vec<Generated> {
    let requests = &context.deploy.request.requests.keep_value;
    let file = context.copy.original.files.get(Memory::FILE);
    let Some(Ok(memory)) = file
        .filter(|_| !requests.is_empty())
        .map(|it| Memory::unpack(it))
    else {
        return Vec::new();
    };
    let latest = context.deploy.baseline.history.latest();
    if let Some(Ok(stored)) = latest.and_then(Memory::in_revision)
        && keeps_all_of(&stored.record, &memory.record)
    {
        return Vec::new();
    }
    let mut kept = Vec::new();
    for request in requests {
        // A patch may have renamed it.
        let mut objects = render.objects.iter().chain(&memory.objects);
        if let Some(object) = objects.find(|object| names_part_of(request, object)) {
            let key = request.rsplit_once(':').map_or("data", |(_, key)| key);
            kept.push(Generated {
                object: object.id(),
                field: key.into(),
                reason: Reason::KeptOnRequest,
            });
        }
    }
    kept
}

fn keeps_all_of(stored: &Record, record: &Record) -> bool {
    let mut entries = record.draws.values().filter(|it| !it.call.is_moment());
    let has_draws = entries.all(|entry| {
        let mut known = stored.draws.values();
        known.any(|it| it.arguments == entry.arguments && it.value == entry.value)
    });
    has_draws && record.pins.iter().all(|pin| stored.pins.contains(pin))
}
