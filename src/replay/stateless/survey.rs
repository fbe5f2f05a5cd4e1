//! A first look at what a chart renders. With no release to list the deployed objects, it says which to look for.

use std::path::Path;
use std::sync::Arc;

use memchr::memmem;
use serde_json::Value;
use wildmatch::WildMatch;

use crate::diagnostic::Result;
use crate::helm::Session;
use crate::helm::chart::Chart;
use crate::helm::supplied::Supplied;
use crate::k8s::Object;
use crate::release::Baseline;
use crate::replay::adopt::starting;
use crate::replay::context::{Context, Occasion};
use crate::replay::deploy::Deploy;
use crate::replay::interface::Request;
use crate::replay::render::{Audience, Field, HelmRenderer, Purpose, Render, Renderer, Variation};
use crate::replay::run::copy_of;
use crate::yaml::path::{Path as FieldPath, leaves};

/// A rendered object that the earlier render lacks.
pub struct Newcomer {
    pub object: Value,
    /// The fields that depend on a draw.
    pub generated: Vec<FieldPath>,
    /// Where the chart finds its own objects by `lookup`: the checksums, which may have covered a draw at the install.
    pub checksums: Vec<FieldPath>,
    /// If part of its name does: the names that it may have been given.
    pub names: Option<WildMatch>,
}

impl Newcomer {
    pub fn is_generated(&self) -> bool {
        !self.generated.is_empty()
    }

    /// Whether a deployed object has its name, but for a version and for the generated parts.
    pub fn may_be(&self, deployed: &Value) -> bool {
        match &self.names {
            Some(names) => names.matches(deployed.base_name()),
            None => deployed.base_name() == self.object.name(),
        }
    }
}

pub fn newcomers(
    request: Request,
    session: &Session,
    baseline: &Baseline,
) -> Result<Vec<Newcomer>> {
    let renderer = HelmRenderer::new(session, Audience::Becalm, &baseline.release.namespace);
    let deploy = Deploy::new(request, baseline, &session.line);
    let Ok(copy) = copy_of(session, &Supplied::read(session, &Value::Null)) else {
        let render = renderer.plain_render()?;
        return Ok(list(&render, &unknown(&deploy, &render), &[]));
    };
    let context = Context {
        renderer: &renderer,
        copy: &copy,
        deploy: &deploy,
        occasion: Occasion::default(),
    };
    let record = starting::stored(baseline).unwrap_or_default();
    let render = match renderer.experiment(&context.experiment(Purpose::ListObjects, record)) {
        Ok(render) => render,
        // Only the chart itself gives an error with the user's own file, line and text.
        Err(_) => Arc::new(renderer.plain_render()?),
    };
    let unknown = unknown(&deploy, &render);
    if unknown.is_empty() {
        return Ok(Vec::new());
    }
    let mut draws: Vec<usize> = (0..render.draws().len()).collect();
    draws.retain(|draw| render.draws()[*draw].is_recorded());
    let generated = match context
        .influence(Purpose::ListObjects, &render, Variation::Other)
        .fields(&draws)
    {
        Ok(fields) => fields,
        // Any of them may be.
        Err(_) => unknown
            .iter()
            .map(|object| Field {
                object: *object,
                path: FieldPath::default(),
            })
            .collect(),
    };
    let mut newcomers = list(&render, &unknown, &generated);
    let found = render
        .log
        .lookups_among(&render.objects, deploy.namespace(), true);
    if !found.is_empty() {
        for (newcomer, position) in newcomers.iter_mut().zip(unknown) {
            newcomer.checksums = sha256_annotations(&newcomer.object, position);
        }
    }
    Ok(newcomers)
}

/// A shorter digest may be a commit's, which is a real change.
fn sha256_annotations(object: &Value, position: usize) -> Vec<FieldPath> {
    let mut paths = Vec::new();
    for (path, value) in leaves(object) {
        let field = Field {
            object: position,
            path,
        };
        let is_sha256 = value.as_str().is_some_and(|text| text.len() == 64);
        if is_sha256 && field.metadata_key().is_some() && field.is_checksum(object) {
            paths.push(field.path);
        }
    }
    paths
}

/// No memory has CRDs, so they are looked for only where there is none.
fn unknown(deploy: &Deploy, render: &Render) -> Vec<usize> {
    let mut unknown = Vec::new();
    for (position, object) in render.objects.iter().enumerate() {
        let is_known = deploy.earlier_self(render, object).is_some()
            || object.is_definition() && !deploy.objects.is_empty();
        if !is_known && !object.name().is_empty() {
            unknown.push(position);
        }
    }
    unknown
}

fn list(render: &Render, positions: &[usize], generated: &[Field]) -> Vec<Newcomer> {
    let mut newcomers = Vec::new();
    for position in positions {
        let mut places = render.places.iter().flatten();
        let in_name = places.find(|place| place.field.object == *position && place.field.is_name());
        let pattern = in_name.and_then(|place| place.address.object.rsplit('/').next());
        newcomers.push(Newcomer {
            object: render.objects[*position].clone(),
            generated: generated
                .iter()
                .filter(|field| field.object == *position)
                .map(|field| field.path.clone())
                .collect(),
            checksums: Vec::new(),
            names: pattern.map(WildMatch::new),
        });
    }
    newcomers
}

/// Whether a template may call `lookup`, or a text that can go through `tpl`.
pub fn may_look_up(session: &Session) -> bool {
    let supplied = Supplied::read(session, &Value::Null);
    let Ok(chart) = Chart::load(Path::new(session.line.chart().unwrap_or_default())) else {
        return true;
    };
    let files = chart
        .files
        .iter()
        .filter(|(path, _)| !path.ends_with(".md"));
    let mut texts = files.map(|(_, text)| text).chain(&supplied.texts);
    !supplied.is_complete || texts.any(|text| calls_lookup(text))
}

/// `nslookup` is common in charts.
fn calls_lookup(text: &[u8]) -> bool {
    let starts_a_word = |at: usize| !text[..at].last().is_some_and(u8::is_ascii_alphanumeric);
    memmem::find(text, b"{{").is_some() && memmem::find_iter(text, b"lookup").any(starts_a_word)
}
