//! The few fields that keep their deployed value although the chart computes another.
//!
//! Say that plain Helm deployed `token: {{ print (randAlphaNum 32) "salt" | sha256sum }}`. The draw
//! cannot be read back, so it gets a stand-in, and the field is *pinned*: it keeps its deployed value
//! for as long as the chart computes the same from the stand-in. A pin is always a whole field.

mod former_stamps;
pub mod on_request;

use std::collections::HashSet;

use serde_json::Value;

use super::versions;
use crate::diagnostic::{Diagnostic, Result};
use crate::digest::Digest;
use crate::k8s::compare::lists::counterpart;
use crate::k8s::{Object, config, pod};
use crate::replay::adopt::StartingRecord;
use crate::replay::context::Context;
use crate::replay::deploy::Deploy;
use crate::replay::instrument::{Product, Setup, Versions};
use crate::replay::record::{Pin, PinCause, Record, Standing};
use crate::replay::render::{Experiment, Field, Purpose, Render, Variation};

/// What differs from the deployed objects, by whether a pin hides it.
#[derive(Default)]
pub struct Pinning {
    pub pinned: Vec<(Field, PinCause)>,
    pub changes: Vec<Field>,
    /// The pins on unreadable values that had to go.
    pub lost: Vec<Field>,
    pub on_request: Vec<KeptField>,
    pub warnings: Vec<Diagnostic>,
}

/// A field that `--keep-value` keeps as a whole.
pub struct KeptField {
    pub field: Field,
    pub value: Value,
    /// Whether it is pinned for later deploys too. With no draw in it, that could hide a real change for good.
    pub lasts: bool,
    /// Whether the last deploy has pinned it so already.
    pub is_stored: bool,
}

pub fn pin(render: &Render, field: &Field, cause: PinCause) -> Pin {
    let object = render.object_of(field);
    Pin {
        object: render.name_of(object),
        field: field.path.to_string(),
        computed: digest(field.path.get(object)),
        cause,
    }
}

fn digest(value: &Value) -> String {
    Digest::of_value(value).mark(&Default::default())
}

/// The earlier pins at a field, whatever they computed. A list item may have moved since.
fn pins_at<'r>(earlier: &'r Record, render: &Render, field: &Field) -> Vec<&'r Pin> {
    if earlier.pins.is_empty() || field.object >= render.visible {
        return Vec::new();
    }
    let without_positions =
        |path: &str| path.replace(|character: char| character.is_ascii_digit(), "");
    let own = pin(render, field, PinCause::Checksum);
    let is_here = |pin: &&Pin| {
        pin.object == own.object
            && (pin.field == own.field
                || pin.computed == own.computed
                    && without_positions(&pin.field) == without_positions(&own.field))
    };
    earlier.pins.iter().filter(is_here).collect()
}

/// Whether an earlier pin still holds the field.
pub fn holds(earlier: &Record, render: &Render, field: &Field) -> bool {
    let computed = || digest(field.path.get(render.object_of(field)));
    pins_at(earlier, render, field)
        .iter()
        .any(|pin| pin.cause == PinCause::Unreadable && pin.computed == computed())
}

/// `record` has the draws of `render`.
pub fn pin_fields(
    context: Context,
    render: &Render,
    earlier: &StartingRecord,
    record: &Record,
    on_request: Vec<KeptField>,
) -> Result<Pinning> {
    let mut pinning = Pinning::default();
    for kept in on_request.iter().filter(|kept| kept.lasts) {
        pinning
            .pinned
            .push((kept.field.clone(), PinCause::Unreadable));
    }
    for field in context.deploy.changes(render) {
        if on_request.iter().any(|kept| kept.field == field) {
            continue;
        }
        let pins = pins_at(&earlier.record, render, &field);
        let computed = || digest(field.path.get(render.object_of(&field)));
        match pins.iter().find(|pin| pin.computed == computed()) {
            Some(pin) => pinning.pinned.push((field, pin.cause)),
            None if earlier.may_have_other_line_breaks
                && differs_by_line_breaks(context.deploy, render, &field) =>
            {
                pinning.pinned.push((field, PinCause::LineBreaks));
            }
            None => {
                if pins.iter().any(|pin| pin.cause == PinCause::Unreadable) {
                    pinning.lost.push(field.clone());
                }
                pinning.changes.push(field);
            }
        }
    }
    let mut unpinned = pinning.changes.clone();
    unpinned.retain(|field| pins_at(&earlier.record, render, field).is_empty());
    for field in former_stamps::among(unpinned, context, render, record, &mut pinning.warnings)? {
        pinning.changes.retain(|change| *change != field);
        pinning.pinned.push((field, PinCause::FormerStamp));
    }
    pinning.pin_checksums(context, render, &earlier.record)?;
    pinning.unpin_shared_draws(context, render, record)?;
    if let Some(kept) = on_request
        .iter()
        .find(|kept| pinning.lost.contains(&kept.field))
    {
        let id = render.object_of(&kept.field).id();
        let error = Diagnostic::new(format!(
            "{id} cannot keep {}: the value behind it cannot be read back, and other fields need it too",
            kept.field.path
        ));
        return Err(error
            .nothing_changed()
            .hint("name those with --keep-value as well, or set the value in the chart's values"));
    }
    pinning.on_request = on_request;
    // Pods that are replaced anyway get the checksums that the chart computes.
    let restarting = pinning
        .changes
        .iter()
        .filter(|field| field.is_in_pod_template(render.object_of(field)));
    let restarting: HashSet<usize> = restarting.map(|field| field.object).collect();
    pinning.unpin_where(|field, _| {
        restarting.contains(&field.object) && field.is_checksum(render.object_of(field))
    });
    pinning
        .lost
        .retain(|field| !field.is_checksum(render.object_of(field)));
    Ok(pinning)
}

/// Helm 4 adds empty lines to a folded block, and drops the line breaks that end a document.
fn differs_by_line_breaks(deploy: &Deploy, render: &Render, field: &Field) -> bool {
    fn without_empty_lines(value: &Value) -> Value {
        match value {
            Value::String(text) => text.lines().filter(|line| !line.is_empty()).collect(),
            Value::Array(items) => items.iter().map(without_empty_lines).collect(),
            other => other.clone(),
        }
    }
    let object = render.object_of(field);
    // A hook runs anyway.
    !object.is_hook()
        && without_empty_lines(field.path.get(object))
            == without_empty_lines(deploy.deployed_value(render, field))
}

impl Pinning {
    /// Turns the pins that it picks into changes. Tells whether there was any.
    fn unpin_where(&mut self, picks: impl Fn(&Field, PinCause) -> bool) -> bool {
        let released: Vec<_> = self
            .pinned
            .extract_if(.., |(field, cause)| picks(field, *cause))
            .collect();
        for (field, cause) in &released {
            if *cause == PinCause::Unreadable {
                self.lost.push(field.clone());
            }
            self.changes.push(field.clone());
        }
        !released.is_empty()
    }

    /// A checksum may cover a label with the chart's version, or a password that `lookup` could not
    /// find at the install. So the chart is rendered as it was then. If the checksum is then as
    /// deployed, nothing else that it covers has changed.
    fn pin_checksums(&mut self, context: Context, render: &Render, earlier: &Record) -> Result<()> {
        let deploy = context.deploy;
        let is_checksum = |field: &&Field| {
            field.object < render.visible && field.is_checksum(render.object_of(field))
        };
        let mut checksums: Vec<Field> = self.changes.iter().filter(is_checksum).cloned().collect();
        checksums.retain(|field| {
            deploy.deployed_value(render, field).is_string() && !render.object_of(field).is_hook()
        });
        if checksums.is_empty() {
            return Ok(());
        }
        let found = render
            .log
            .lookups_among(&render.objects, deploy.namespace(), true);
        let setup = Setup {
            versions: versions::deployed(context, render)?,
            missing: &found & &earlier.missing,
            as_install: earlier.was_install && !found.is_disjoint(&earlier.missing),
            ..Setup::default()
        };
        if setup.versions.is_empty() && setup.missing.is_empty() {
            return Ok(());
        }
        let mut record = render.replay();
        if !setup.missing.is_empty() {
            record.draws.extend(earlier.draws.clone());
        }
        let Ok(then) = context.renderer.experiment(&Experiment {
            setup: setup.clone(),
            ..context.experiment(Purpose::TestChecksums, record)
        }) else {
            let warning = "the chart does not render with its deployed version, so checksums that cover the version change";
            self.warnings.push(Diagnostic::new(warning));
            return Ok(());
        };
        let (partners, present) = (render.pair(&then), versions::present(context)?);
        for field in checksums {
            let object = render.object_of(&field);
            let Some(as_then) =
                partners[field.object].map(|then| counterpart(object, &field.path, then))
            else {
                continue;
            };
            let is_as_deployed = as_then == deploy.deployed_value(render, &field)
                || pins_at(earlier, render, &field)
                    .iter()
                    .any(|pin| pin.computed == digest(as_then));
            let may_hide_a_version = !setup.versions.is_empty()
                && may_carry_a_version(object, &field, &setup.versions, &present);
            if is_as_deployed
                && !may_hide_a_version
                && !may_cover_other_content(deploy, render, &partners, object)
            {
                self.changes.retain(|change| *change != field);
                self.pinned.push((field, PinCause::Checksum));
            }
        }
        Ok(())
    }

    /// The places of one draw must agree. So once a stand-in or a sorted order shows in any field,
    /// it replaces the deployed one in all.
    fn unpin_shared_draws(
        &mut self,
        context: Context,
        render: &Render,
        record: &Record,
    ) -> Result<()> {
        let is_real = |field: &&Field| !field.is_checksum(render.object_of(field));
        let changed: HashSet<usize> = self
            .changes
            .iter()
            .filter(is_real)
            .map(|field| field.object)
            .collect();
        self.unpin_where(|field, cause| {
            matches!(cause, PinCause::Order | PinCause::LineBreaks)
                && changed.contains(&field.object)
        });
        let is_of_a_draw = |cause| matches!(cause, PinCause::Unreadable | PinCause::Order);
        if changed.is_empty() || !self.pinned.iter().any(|(_, cause)| is_of_a_draw(*cause)) {
            return Ok(());
        }
        let is_unreadable = |position: &usize| {
            let draw = &render.draws()[*position];
            let is_stand_in = record
                .draws
                .get(&draw.key)
                .is_some_and(|it| it.standing == Standing::StandIn);
            is_stand_in && !draw.call.is_moment() || draw.product() == Product::Order
        };
        let unreadable: Vec<usize> = (0..render.draws().len()).filter(is_unreadable).collect();
        let influence = context.influence(Purpose::TraceDraws, render, Variation::Other);
        let moved = influence.fields(&unreadable)?;
        let shows = |changes: &[Field], field: &Field| {
            let is_pinned = self.pinned.iter().any(|(pinned, _)| pinned.overlaps(field));
            !is_pinned && is_real(&field) && changes.iter().any(|change| change.overlaps(field))
        };
        if !moved.iter().any(|field| shows(&self.changes, field)) {
            return Ok(());
        }
        let dependences = influence.of_each(&unreadable, moved)?;
        loop {
            let is_changed = |field: &Field| {
                is_real(&field) && self.changes.iter().any(|change| change.overlaps(field))
            };
            let shown: HashSet<usize> = dependences
                .iter()
                .filter(|it| is_changed(&it.field))
                .flat_map(|it| it.causes.clone())
                .collect();
            let uses_one = |field: &Field, cause| {
                let mut overlapping = dependences.iter().filter(|it| it.field.overlaps(field));
                is_of_a_draw(cause)
                    && overlapping.any(|it| it.causes.iter().any(|draw| shown.contains(draw)))
            };
            if !self.unpin_where(uses_one) {
                return Ok(());
            }
        }
    }
}

/// Whether the field may be how the pods learn of a new version. `moved` are the deployed versions that differ now.
fn may_carry_a_version(
    workload: &Value,
    field: &Field,
    moved: &Versions,
    present: &[String],
) -> bool {
    // A commit's hash may be the application's version, and `2026.01.15` may lose its dots.
    let text = field.path.get(workload).as_str().unwrap_or_default();
    let decoded = config::decode_text(text);
    let spells = |version: &String| {
        let bare = version
            .to_lowercase()
            .replace(|it: char| !it.is_ascii_alphanumeric(), "");
        bare.contains(&text.to_lowercase()) || decoded.as_ref().is_some_and(|it| bare.contains(it))
    };
    // With such an image, the restart is the upgrade.
    let can_move = |container: &Value| {
        let tag = pod::split_image(container.text("image")).1;
        pod::floats(container) || !tag.contains(|it: char| it.is_ascii_digit())
    };
    let is_new_application = moved.values().any(|old| old.contains_key("appVersion"));
    field.metadata_key().is_none()
        || present.iter().any(spells)
        || is_new_application && pod::all_containers(workload).any(can_move)
}

/// Whether the version is also in the content of a ConfigMap or Secret that the workload reads, or
/// that no pod mounts and that it may therefore read through the API.
fn may_cover_other_content(
    deploy: &Deploy,
    render: &Render,
    then: &[Option<&Value>],
    workload: &Value,
) -> bool {
    render.objects.iter().zip(then).any(|(object, then)| {
        object.known_kind().is_config()
            && deploy.counts(object)
            && then.is_none_or(|then| config::content(then) != config::content(object))
            && (pod::reads_config(workload, object)
                || !render
                    .objects
                    .iter()
                    .any(|other| pod::reads_config(other, object)))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::yaml::path::{Path, Step};

    #[test]
    fn only_a_checksum_beside_a_fixed_image_hides_no_version() {
        let annotation = |key| Path::keys(["template", "metadata", "annotations", key]);
        let container = Path::keys(["template", "spec", "containers"]).then(Step::Index(0));
        let variable = container.key("env").then(Step::Index(0)).key("value");
        let carries = |path: &Path, image: &str, moved: &str| {
            let workload = json!({"template": {
                "metadata": {"annotations": {"sum": "9f86d081", "day": "20260220"}},
                "spec": {"containers": [{"image": image, "env": [{"value": "9f86d081"}]}]},
            }});
            let field = Field {
                object: 0,
                path: path.clone(),
            };
            let moved = serde_json::from_value(json!({"": {moved: "1"}})).unwrap();
            may_carry_a_version(&workload, &field, &moved, &["2026.02.20".into()])
        };
        assert!(!carries(&annotation("sum"), "app:1", "appVersion"));
        assert!(!carries(&annotation("sum"), "app:stable", "version"));
        assert!(carries(&annotation("sum"), "app:stable", "appVersion"));
        assert!(carries(&annotation("day"), "app:1", "appVersion"));
        assert!(carries(&variable, "app:1", "version"));
    }
}
