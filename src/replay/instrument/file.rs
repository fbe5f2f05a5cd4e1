//! Puts a rewritten template file together.
//!
//! A named template may be given any context, even a bare number, so the runtime's state cannot
//! travel in that. Instead each named template that leads to a draw gets a *twin*, which is given
//! the state beside its context:
//!
//! ```text
//! {{ define "password" }}{{ randAlphaNum . }}{{ end }}
//! {{define "becalm:password"}}{{$becalm := index . 0}}...{{range slice . 2}}{{$ := .}}...{{end}}{{end}}
//! ```
//!
//! `range` over one element sets the dot, even to an empty value. A file's top level becomes a
//! twin too, which the runtime calls.

use super::call;
use super::lexer::Malformed;
use super::outline::{Body, Outline};
use super::reach::Reach;
use super::rewrite::{self, Edit, Rewritten, closing, opening, twin_name};
use crate::digest::Digest;

/// Takes apart what a twin is given. It lacks the end of its last action.
const TWIN_START: &str =
    "{{$becalm := index . 0}}{{$becalm_at := index . 1}}{{range slice . 2}}{{$ := .";

/// The new text, and each call site with its offset in the old one.
pub fn rewrite(outline: &Outline, path: &str, reach: &Reach) -> (Vec<u8>, Vec<(String, usize)>) {
    let (mut text, mut sites) = (Vec::new(), Vec::new());
    let top = &outline.bodies[0];
    if outline.is_blank(top) {
        text.extend(outline.text);
    } else {
        // Only this file calls the twin, so any name will do that no other file has.
        let name = Digest::of_bytes(path.as_bytes()).mark(&Default::default());
        let owner = crate::helm::chart::split_path(path).1;
        let rewritten = rewrite::body(outline, top, owner, reach);
        let call = format!(
            r#"{{{{template "becalm.file" list . {}}}}}"#,
            twin_name(&name)
        );
        text.extend(call.as_bytes());
        text.extend(twin(outline, top, &name, rewritten.edits));
        sites = rewritten.sites;
        for body in &outline.bodies[1..] {
            text.extend(original(outline, body));
        }
    }
    let twins = twins(outline, reach);
    text.extend(twins.text);
    sites.extend(twins.sites);
    (text, sites)
}

#[derive(Default)]
struct Twins {
    text: Vec<u8>,
    sites: Vec<(String, usize)>,
}

/// The twins of the named templates that lead to a draw.
fn twins(outline: &Outline, reach: &Reach) -> Twins {
    let mut twins = Twins::default();
    for body in &outline.bodies[1..] {
        let name = body.name.unwrap_or_default();
        if reach.names.contains(name) && !outline.is_blank(body) {
            let mut rewritten = rewrite::body(outline, body, name, reach);
            rewritten.edits.extend(dot_edits(outline, body));
            twins
                .text
                .extend(twin(outline, body, name, rewritten.edits));
            twins.sites.extend(rewritten.sites);
        }
    }
    twins
}

/// The edits for a text on its way into `tpl`; none if it leads to no draw.
pub fn text_edits(text: &str, reach: &Reach) -> Result<Vec<Edit>, Malformed> {
    let outline = Outline::of(text.as_bytes())?;
    let (top, named) = (&outline.bodies[0], &outline.bodies[1..]);
    let start = format!("{{{{with .becalm}}}}{TWIN_START}}}}}");
    let end = |text: &[u8]| format!("{}{{{{end}}}}", end_after(text, false));
    if named.is_empty() {
        let Rewritten { mut edits, .. } = rewrite::body(&outline, top, "tpl", reach);
        if !edits.is_empty() {
            edits.insert(0, (0..0, start));
            edits.push((text.len()..text.len(), end(text.as_bytes())));
        }
        return Ok(edits);
    }
    // A `define` cannot stand inside a `range`, so such a text is put together anew, as a file is.
    let mut reach = reach.clone();
    reach.add(std::slice::from_ref(&outline));
    let edits = rewrite::body(&outline, top, "tpl", &reach).edits;
    let mut whole = start.into_bytes();
    whole.extend(without_inner(&outline, top, edits));
    whole.extend(end(&whole).into_bytes());
    for body in named {
        whole.extend(original(&outline, body));
    }
    whole.extend(twins(&outline, &reach).text);
    let whole = String::from_utf8_lossy(&whole).into_owned();
    Ok(vec![(0..text.len(), whole)])
}

/// Go reads a field of no context at all as empty. `range` cannot give the dot that value, but a variable can hold it.
/// So `.password` becomes `$becalm_dot.password` wherever the dot is the template's own.
fn dot_edits(outline: &Outline, body: &Body) -> Vec<Edit> {
    let mut edits = Vec::new();
    for operand in outline.uses_of_the_context(body) {
        // As a method of the dot, this has become a draw.
        if operand.word == call::FORMAT {
            continue;
        }
        let start = operand.span.start;
        let end = if operand.word == "." {
            start + 1
        } else {
            start
        };
        edits.push((start..end, " $becalm_dot".into()));
    }
    edits
}

/// An `end` that cannot run into a `{` before it.
fn end_after(text: &[u8], trims: bool) -> String {
    if text.ends_with(b"{") {
        " {{- end}}".into()
    } else {
        format!("{}end}}}}", opening(trims))
    }
}

fn original(outline: &Outline, body: &Body) -> Vec<u8> {
    let (trims_start, trims_end) = trims(outline, body);
    let name = body.name.unwrap_or_default();
    let mut text = format!(r#"{{{{define "{name}"{}"#, closing(trims_start)).into_bytes();
    text.extend(without_inner(outline, body, Vec::new()));
    text.extend(end_after(&text, trims_end).as_bytes());
    text
}

fn twin(outline: &Outline, body: &Body, name: &str, edits: Vec<Edit>) -> Vec<u8> {
    let (trims_start, trims_end) = trims(outline, body);
    let start = format!(
        "{{{{define {}}}}}{{{{$becalm_dot := last .}}}}",
        twin_name(name)
    );
    let mut text = format!("{start}{TWIN_START}{}", closing(trims_start)).into_bytes();
    text.extend(without_inner(outline, body, edits));
    text.extend((end_after(&text, trims_end) + "{{end}}").as_bytes());
    text
}

/// Whether white space goes at the start of a body, and at its end.
fn trims(outline: &Outline, body: &Body) -> (bool, bool) {
    match outline.delimiters_of(body) {
        Some((start, end)) => (start.trims_after, end.trims_before),
        None => (false, false),
    }
}

/// A body's text with its edits, and without the bodies inside it, which Go allows only at the top
/// level. A `define` leaves a comment that trims as it did, and a `block` leaves its call.
fn without_inner(outline: &Outline, body: &Body, mut edits: Vec<Edit>) -> Vec<u8> {
    for inner in &body.inner {
        let Some((start, end)) = outline.delimiters_of(&outline.bodies[*inner]) else {
            continue;
        };
        let (before, after) = (opening(start.trims_before), closing(end.trims_after));
        match (&start.name, start.keyword) {
            (Some(name), Some("block")) => {
                edits.push((
                    start.span.start..name.span.start,
                    format!("{before}template "),
                ));
                edits.push((
                    start.span.end - closing(start.trims_after).len()..end.span.end,
                    after.into(),
                ));
            }
            _ => edits.push((
                start.span.start..end.span.end,
                format!("{before}/**/{after}"),
            )),
        }
    }
    edits.sort_by_key(|(range, _)| (range.start, range.end));
    rewrite::apply(outline.text, body.span.clone(), &edits)
}
