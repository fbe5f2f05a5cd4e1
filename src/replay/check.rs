//! `becalm check`: what differs from render to render, what that causes, and the call behind it.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::Serialize;

use super::instrument::{CallSite, ChartCopy, Draw, Product};
use super::interface::Request;
use super::record::Record;
use super::render::{
    Audience, Experiment, Field, HelmRenderer, Influence, Purpose, Render, Renderer, Variation,
};
use super::run::copy_of;
use crate::diagnostic::Result;
use crate::helm::supplied::Supplied;
use crate::helm::{CommandLine, Helm, Session};
use crate::k8s::{Id, Kind, Object, immutable, pod, selector};
use crate::settings::Settings;
use crate::yaml::path::Path;

/// What a plain `helm upgrade` with no change does because of a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    Restart,
    Rerun,
    Rotation,
    Refusal,
    /// The object is updated, and nothing else happens.
    Update,
}

/// What moves in a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Draw(Product),
    Checksum,
    /// Two plain renders differ, and no draw explains it. Replay cannot keep it either.
    Unreached,
}

#[derive(Debug)]
pub struct Finding {
    pub object: Id,
    pub template: String,
    pub path: Path,
    pub cause: Cause,
    /// Each call behind it, with its function.
    pub calls: BTreeSet<(CallSite, String)>,
    pub effect: Effect,
    /// Whether the filter cures it with the present settings.
    pub cured: bool,
    /// The key under which it could be declared a stamp.
    pub stamp: Option<String>,
    /// The floating images that this stamp's restart pulls, and that nothing pulls once the filter steadies it.
    pub pulls: Vec<String>,
    /// Whether the chart may keep the value by itself, through `lookup`.
    pub may_be_moot: bool,
}

/// `line` is a `helm template`.
pub fn check(helm: &Helm, request: Request, mut line: CommandLine) -> Result<Vec<Finding>> {
    line.remove(&["debug", "output-dir", "show-only"]);
    let session = Session::new(helm, line)?;
    let renderer = HelmRenderer::new(&session, Audience::Becalm, "");
    let (first, second) = (renderer.plain_render()?, renderer.plain_render()?);
    let copy = copy_of(&session, &Supplied::read(&session, &Default::default()))?;
    let base = Experiment::new(Purpose::Check, &copy, Record::default());
    let render = renderer.experiment(&base)?;

    // The draws of one call site are varied together.
    let mut by_site: BTreeMap<&[String], Vec<usize>> = BTreeMap::new();
    for (position, draw) in render
        .draws()
        .iter()
        .enumerate()
        .filter(|(_, draw)| draw.product() != Product::Date)
    {
        by_site
            .entry(&draw.sites[draw.sites.len().saturating_sub(1)..])
            .or_default()
            .push(position);
    }
    let groups: Vec<Vec<usize>> = by_site.into_values().collect();
    let influence = Influence {
        renderer: &renderer,
        base,
        render: &render,
        variation: Variation::Other,
    };
    let varied = influence.varied(&groups.concat())?;
    let mut causes: BTreeMap<Field, Vec<&Draw>> = BTreeMap::new();
    for dependence in influence.of_groups(&groups, render.differences(&varied))? {
        let draws = dependence
            .causes
            .iter()
            .map(|group| &render.draws()[groups[*group][0]]);
        causes.insert(dependence.field, draws.collect());
    }
    let checker = Checker::new(&request.options.settings, &copy, &render, &causes);
    let mut findings: Vec<Finding> = causes
        .iter()
        .filter_map(|(field, draws)| checker.finding(&render, field, draws))
        .collect();

    let replayed = first.pair(&render);
    for field in first.differences(&second) {
        let is_explained = |known: &Field| {
            replayed[field.object]
                .is_some_and(|object| std::ptr::eq(object, render.object_of(known)))
                && known.overlaps(&Field {
                    object: known.object,
                    path: field.path.clone(),
                })
        };
        let is_reordered = |(known, draws): (&Field, &Vec<&Draw>)| {
            draws.iter().any(|draw| draw.product() == Product::Order)
                && render.object_of(known).id() == first.object_of(&field).id()
        };
        if !causes.keys().any(is_explained) && !causes.iter().any(is_reordered) {
            findings.extend(checker.finding(&first, &field, &[]));
        }
    }
    Ok(findings)
}

struct Checker<'a> {
    settings: &'a Settings,
    copy: &'a ChartCopy,
    /// The keys of the labels that any selector uses.
    selected: HashSet<String>,
    /// The draws that land in an object which the chart looks up.
    looked_up: HashSet<&'a str>,
}

impl<'a> Checker<'a> {
    fn new(
        settings: &'a Settings,
        copy: &'a ChartCopy,
        render: &Render,
        causes: &BTreeMap<Field, Vec<&'a Draw>>,
    ) -> Self {
        let mut looked_up = HashSet::new();
        for (field, draws) in causes {
            let object = render.object_of(field);
            let is_it = |name: &String| {
                name.starts_with(&format!("{}/", object.kind()))
                    && name.ends_with(&format!("/{}", object.name()))
            };
            if render.log.lookups.keys().any(is_it) {
                looked_up.extend(draws.iter().map(|draw| draw.key.as_str()));
            }
        }

        Self {
            settings,
            copy,
            selected: selector::labels_in(&render.objects),
            looked_up,
        }
    }

    /// Hooks are made anew on every deploy anyway, so only config among them counts.
    fn finding(&self, render: &Render, field: &Field, draws: &[&Draw]) -> Option<Finding> {
        let object = render.object_of(field);
        let is_content = object.known_kind().is_config() && field.content_key().is_some();
        let is_shown = render
            .places
            .iter()
            .flatten()
            .any(|place| place.field == *field);
        let cause = match draws.iter().map(|draw| draw.product()).max() {
            None => Cause::Unreached,
            Some(_) if field.is_checksum(object) && !is_shown => Cause::Checksum,
            Some(product) => Cause::Draw(product),
        };
        let effect = match object.known_kind() {
            _ if object.is_hook() && !is_content => return None,
            Kind::Job if field.is_name() => Effect::Rerun,
            _ if immutable::covers(object, &field.path) => Effect::Refusal,
            _ if field.is_in_pod_template(object) => Effect::Restart,
            _ if field.is_name() && !pod::templates(object).is_empty() => Effect::Restart,
            _ if is_content || cause == Cause::Draw(Product::Certificate) => Effect::Rotation,
            _ => Effect::Update,
        };
        // The filter leaves an object's own labels, and those that a selector needs.
        let is_label = field.path.outward().nth(1) == Some("labels");
        let is_fixed =
            |key: &&str| is_label && (field.path.0.len() == 3 || self.selected.contains(*key));
        let stamp = field
            .metadata_key()
            .filter(|key| !is_fixed(key))
            .map(String::from);
        let locate =
            |draw: &&Draw| Some((self.copy.locate(&draw.sites)?.clone(), draw.call.0.clone()));
        let mut pulls = Vec::new();
        if effect == Effect::Restart
            && stamp.is_some()
            && self.settings.policy(object).restart.is_none()
        {
            pulls.extend(pod::floating_images(object).into_iter().map(String::from));
        }
        Some(Finding {
            object: object.id(),
            template: render.templates[field.object].clone(),
            path: field.path.clone(),
            cause,
            calls: draws.iter().filter_map(locate).collect(),
            effect,
            cured: stamp
                .as_ref()
                .is_some_and(|key| self.settings.stamps.contains(key)),
            stamp,
            pulls,
            may_be_moot: draws
                .iter()
                .any(|draw| self.looked_up.contains(draw.key.as_str())),
        })
    }
}
