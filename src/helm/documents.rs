//! The documents of a chart's files, as plain Helm would send them to the cluster.
//!
//! Helm 4 parses and prints the manifest before a post-renderer, and again after it, and each trip
//! changes some values. becalm avoids the first by having the chart's copy report each file's own
//! output. It gets through the second by quoting what would not survive it.

use std::collections::BTreeMap;

use super::program::Version;
use crate::diagnostic::Result;
use crate::k8s::{Object, manifest, marks};

const SOURCE: &str = "# Source: ";

/// The documents of one file's output. How much white space Helm leaves at the end of each has
/// changed between versions, and shows in a block that keeps its last line breaks.
pub fn split(output: &str, version: Version) -> Vec<String> {
    let output = format!("\n{}", output.replace("<no value>", "").trim_start());
    let parts: Vec<&str> = output.split("\n---").collect();
    let mut documents = Vec::new();
    for (position, part) in parts.iter().enumerate() {
        let is_last = position + 1 == parts.len();
        let document = match version.numbers {
            _ if part.trim().is_empty() => continue,
            numbers if numbers >= [4, 2, 0] && is_last => format!("{}\n", part.trim_start()),
            numbers if numbers >= [4, 2, 4] => format!("{}\n\n", part.trim_start()),
            _ => format!("{}\n", part.trim()),
        };
        documents.push(document);
    }
    documents
}

/// A stream like the one that Helm 3 gives a post-renderer, from the output of each file.
pub fn stream_of(files: &BTreeMap<String, String>, version: Version) -> String {
    let mut stream = String::new();
    for (file, output) in files {
        for document in split(output, version) {
            stream.extend(["---\n", SOURCE, file, "\n", &document]);
        }
    }
    stream
}

/// Adds an object to such a stream, as if the top chart had a template of this name.
pub fn append(stream: &mut String, file: &str, object: &serde_json::Value) -> Result<()> {
    let sources = manifest::with_templates(stream)?;
    let chart = sources
        .iter()
        .find_map(|(_, template)| template.split_once('/'));
    let template = format!(
        "{}/templates/{file}",
        chart.map_or("chart", |(name, _)| name)
    );
    if !stream.ends_with('\n') {
        stream.push('\n');
    }
    stream.extend([
        "---\n",
        SOURCE,
        &template,
        "\n",
        &crate::yaml::document(object),
    ]);
    Ok(())
}

/// Such a stream as Helm 4 wants it back: with each file's name in an annotation.
pub fn for_helm_4(stream: &str) -> Result<String> {
    let mut answer = String::with_capacity(stream.len());
    for source in manifest::sources(stream)? {
        let tree = source.parse()?;
        let mut value = tree.value();
        if !value.is_object() {
            continue;
        }
        if let Some(file) = source.template() {
            value.annotate(marks::HELM_FILENAME, &file);
        }
        // Helm would look for that annotation in the first of two blocks, and leave it in the last.
        // It may take a List apart, and with it an anchor from its aliases.
        if tree.repeats_a_key("metadata") || manifest::is_list(&value) {
            answer.extend(["---\n", &crate::yaml::document(&value)]);
            continue;
        }
        let annotated = source.rewrite(&tree, &value)?;
        let text = annotated.as_deref().unwrap_or(source.document.text);
        // Helm writes that comment itself.
        let text = match text.split_once('\n') {
            Some((first, rest)) if first.starts_with(SOURCE) => rest,
            _ => text,
        };
        answer.extend(["---\n", &crate::yaml::without_fragile_scalars(text, &value)]);
    }
    Ok(answer)
}

/// The stream with a comment for each Secret, as `--hide-secret` leaves it.
pub fn hide_secrets(stream: &str) -> Result<String> {
    let mut hidden = String::new();
    for source in manifest::sources(stream)? {
        hidden.push_str(source.document.separator);
        let head = source.parse()?.excerpt(&["apiVersion", "kind"]);
        if head["apiVersion"] == "v1" && head.kind() == "Secret" {
            hidden.extend(source.template().map(|file| format!("{SOURCE}{file}\n")));
            hidden.push_str("# HIDDEN: The Secret output has been suppressed\n");
        } else {
            hidden.push_str(source.document.text);
        }
    }
    Ok(hidden)
}
