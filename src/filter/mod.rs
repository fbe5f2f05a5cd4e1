//! The filter: a stream and options in, the steadied stream and notes out. No clock, network or state.

mod index;
mod krm;
mod rules;

use std::borrow::Cow;
use std::collections::HashSet;

use serde_json::Value;

use crate::diagnostic::Result;
use crate::digest::Digest;
use crate::k8s::manifest::{self, Source};
use crate::k8s::{Id, pod};
use crate::settings::Options;
use index::{Member, Survey};

pub use index::mentions::words;
pub use krm::ResourceList;
pub use rules::Notes;

/// Helm 4 takes empty output for a failure.
pub const NOTHING: &str = "# becalm: there is nothing to render\n";

pub struct Rendered<'a> {
    /// The output in order. What no rule edited is borrowed from the input.
    pub pieces: Vec<Cow<'a, str>>,
    pub notes: Notes,
    /// Under the helper, the versioned objects that another object refers to, or may.
    pub mentioned: HashSet<Id>,
}

/// `stream` has been through [`manifest::untangle`]. `hidden_hooks` are read but not printed.
pub fn render<'a>(
    stream: &'a str,
    hidden_hooks: &'a str,
    options: &'a Options,
) -> Result<Rendered<'a>> {
    let survey = Survey::new(stream, hidden_hooks, options)?;
    let touched = survey.each_source(|position, source| {
        let members = survey.catalogue.in_document(position);
        if position >= survey.visible || !members.iter().any(|member| survey.may_change(member)) {
            return Ok(None);
        }
        let mut notes = Notes::default();
        Ok(Some((
            position,
            edit(&survey, source, members, &mut notes)?,
            notes,
        )))
    })?;
    let mentioned = survey
        .versions
        .iter()
        .filter(|(_, version)| version.mentioned && options.helper.is_some());
    let mentioned = mentioned
        .map(|(index, _)| survey.catalogue.members[*index].id.clone())
        .collect();
    let mut rendered = Rendered {
        pieces: Vec::new(),
        notes: Notes::default(),
        mentioned,
    };
    let mut done = 0;
    for (position, edited, notes) in touched {
        rendered.notes.append(notes);
        if let Some(edited) = edited {
            let document = survey.sources[position].document;
            rendered
                .pieces
                .extend([stream[done..document.offset].into(), edited.into()]);
            done = document.offset + document.text.len();
        }
    }
    rendered.pieces.push(stream[done..].into());
    if stream.trim_start_matches('\u{feff}').trim().is_empty() {
        rendered.pieces = vec![NOTHING.into()];
    }
    Ok(rendered)
}

fn edit(
    survey: &Survey,
    source: &Source,
    members: &[Member],
    notes: &mut Notes,
) -> Result<Option<String>> {
    let tree = source.parse()?;
    let mut root = tree.value();
    let mut changed = false;
    for (member, object) in members.iter().zip(manifest::objects_in(&mut root)) {
        if let Some(edited) = rules::apply(survey, member, object, notes)
            .map_err(|error| source.locate(error, object))?
        {
            *object = edited;
            changed = true;
        }
    }
    if changed {
        source.rewrite(&tree, &root)
    } else {
        Ok(None)
    }
}

/// The fingerprint of each workload and each versioned object of a stream, by its name before versioning.
pub fn fingerprints(stream: &str, options: &Options) -> Result<Vec<(Id, Digest)>> {
    let survey = Survey::new(stream, "", options)?;
    let measure = |member: &Member, object: &mut Value| {
        let wanted = !member.hook && (member.versioned || !pod::templates(object).is_empty());
        wanted.then(|| (member.id.clone(), survey.fingerprint(member, object)))
    };
    Ok(survey
        .each_object(|_, _| true, measure)?
        .map(|(_, found)| found)
        .collect())
}
