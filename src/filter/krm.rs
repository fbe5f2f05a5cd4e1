//! The filter as a KRM function: kustomize and kpt hand over one `ResourceList`, and want it back with its items edited.

use std::collections::{BTreeMap, HashSet};

use memchr::memmem;
use serde_json::{Map, Value};

use super::render::{Rendered, render};
use crate::diagnostic::{Diagnostic, Place, Result, unknown};
use crate::k8s::manifest::{self, Source};
use crate::k8s::{Id, Object};
use crate::settings::{self, Options, Settings};
use crate::yaml::path::{Path, entries};
use crate::yaml::{self, Tree};

/// A `ResourceList` is one document, with at most a few empty ones around it. A stream with more `---` lines than
/// this is taken for manifests, and is not searched to its end.
const MAX_SEPARATORS: usize = 4;
const KIND: &str = "ResourceList";
const GROUP: &str = "config.kubernetes.io";

/// The annotations with which kustomize and kpt track an item. They spell its name, file and position.
const TRACKING_PREFIXES: [&str; 5] = [
    "config.kubernetes.io/",
    "internal.config.kubernetes.io/",
    "config.k8s.io/",
    "kustomize.config.k8s.io/",
    "internal.kpt.dev/",
];
const LOCAL_ONLY: &str = "config.kubernetes.io/local-config";
const PREVIOUS_NAMES: &str = "internal.config.kubernetes.io/previousNames";

pub struct ResourceList<'a> {
    stream: &'a str,
    source: Source<'a>,
    tree: Tree<'a>,
}

impl<'a> ResourceList<'a> {
    /// `None` unless the stream is one `ResourceList`.
    pub fn find(stream: &'a str) -> Option<Self> {
        let bytes = stream.as_bytes();
        let mut separators = memmem::find_iter(bytes, b"\n---");
        if separators.nth(MAX_SEPARATORS).is_some() {
            return None;
        }
        memmem::find(bytes, KIND.as_bytes())?;

        let mut sources = manifest::sources(stream).ok()?;
        sources.retain(|source| has_content(source.document.text));
        let [source] = sources[..] else {
            return None;
        };
        let tree = source.parse().ok()?;
        let head = tree.excerpt(&["apiVersion", "kind"]);
        if head.kind() != KIND || head.group() != GROUP {
            return None;
        }
        Some(Self {
            stream,
            source,
            tree,
        })
    }

    /// What the `functionConfig` says, if it says anything.
    pub fn settings(&self) -> Result<Option<Settings>> {
        let place = Place {
            object: Some("the functionConfig".into()),
            ..Place::default()
        };
        let locate = |error: Diagnostic| error.without_line().at(place.clone());
        let head = self.tree.excerpt(&["functionConfig"]);
        match settings_text(&head["functionConfig"]).map_err(locate)? {
            Some(text) => Ok(Some(Settings::parse(&text).map_err(locate)?)),
            None => Ok(None),
        }
    }

    /// The items get what they would as a plain stream, and keep their tracking annotations.
    pub fn render(&self, options: &Options) -> Result<Rendered<'a>> {
        let mut root = self.tree.value();
        let mut items = manifest::objects_in(&mut root);
        items.retain(|item| matches!(item.annotation(LOCAL_ONLY), None | Some("false")));

        // The copies come last, so that the first objects of the output are the items.
        let mut warnings = Vec::new();
        let copies = copies_under_previous_names(&items, &mut warnings);
        let mut inputs: Vec<Value> = items.iter().map(|item| without_tracking(item)).collect();
        inputs.extend(copies.iter().map(without_tracking));
        let stream = manifest::stream_of(&inputs);
        let mut filtered = render(&stream, "", options).map_err(Diagnostic::without_line)?;
        filtered.notes.warnings.extend(warnings);

        let outputs = manifest::objects(&filtered.pieces.concat())?;
        for ((item, input), mut output) in items.into_iter().zip(&inputs).zip(outputs) {
            if output == *input {
                continue;
            }
            for (key, value) in tracking_annotations(item) {
                Path::keys(["metadata", "annotations", key]).set(&mut output, value.clone());
            }
            *item = output;
        }

        let document = self.source.document;
        let before = &self.stream[..document.offset];
        let after = &self.stream[document.offset + document.text.len()..];
        let text = match self.source.rewrite(&self.tree, &root)? {
            Some(edited) => edited.into(),
            None => document.text.into(),
        };
        Ok(Rendered {
            pieces: vec![before.into(), text, after.into()],
            notes: filtered.notes,
            mentioned: filtered.mentioned,
        })
    }
}

/// Whether a document has more than blank lines and comments.
fn has_content(text: &str) -> bool {
    text.lines()
        .map(str::trim)
        .any(|line| !line.is_empty() && !line.starts_with('#'))
}

/// The text of a becalm.yaml for a `functionConfig`.
///
/// A ConfigMap holds the file itself. Any other kind has its keys under `spec`, or beside `metadata`.
fn settings_text(config: &Value) -> Result<Option<String>> {
    if config.kind() == "ConfigMap" {
        return match entries(&config["data"]).find(|(key, _)| *key != settings::FILE_NAME) {
            Some((key, _)) => Err(unknown("key", key, [settings::FILE_NAME])),
            None => Ok(config["data"][settings::FILE_NAME]
                .as_str()
                .map(String::from)),
        };
    }
    let mut own: Map<String, Value> = config.as_object().cloned().unwrap_or_default();
    own.retain(|key, value| {
        !["apiVersion", "kind", "metadata"].contains(&key.as_str()) && !value.is_null()
    });
    Ok(match (own.len(), own.get("spec")) {
        (0, _) => None,
        (1, Some(spec)) => Some(yaml::document(spec)),
        _ => Some(yaml::document(&own.into())),
    })
}

fn tracking_annotations(item: &Value) -> impl Iterator<Item = (&String, &Value)> {
    entries(&item.metadata()["annotations"]).filter(|(key, _)| {
        TRACKING_PREFIXES
            .iter()
            .any(|prefix| key.starts_with(prefix))
    })
}

fn without_tracking(item: &Value) -> Value {
    let mut copy = item.clone();
    for (key, _) in tracking_annotations(item) {
        copy.remove_metadata("annotations", key);
    }
    copy
}

/// A copy of each ConfigMap and Secret under each name that it had before, and warnings where that is ambiguous.
///
/// kustomize adds `namePrefix` to a ConfigMap before its functions run, and to the pods' references only afterwards.
/// Without the copies, the rules would not see what those pods read.
fn copies_under_previous_names(items: &[&mut Value], warnings: &mut Vec<Diagnostic>) -> Vec<Value> {
    let mut by_previous_id: BTreeMap<Id, Vec<&Value>> = BTreeMap::new();
    for config in items.iter().filter(|item| item.known_kind().is_config()) {
        let Some(list) = config.annotation(PREVIOUS_NAMES) else {
            continue;
        };
        let names: HashSet<&str> = list.split(',').collect();
        for name in names {
            let id = Id {
                name: name.into(),
                ..config.id()
            };
            by_previous_id.entry(id).or_default().push(config);
        }
    }

    let present: HashSet<Id> = items.iter().map(|item| item.id()).collect();
    let mut copies = Vec::new();
    for (id, configs) in by_previous_id {
        match configs[..] {
            [only] if only.id() == id => {}
            [only] if !present.contains(&id) => {
                let mut copy = only.clone();
                Path::keys(["metadata", "name"]).set(&mut copy, id.name.into());
                copy.annotate("becalm/versioned", "false");
                copies.push(copy);
            }
            _ => warnings.push(
                Diagnostic::new(format!(
                    "several objects were once {id}, so a change to one may not reach its readers"
                ))
                .hint("run becalm on the finished output instead: `kustomize build | becalm`"),
            ),
        }
    }
    copies
}
