//! The filter as a KRM function: kustomize and kpt hand over one `ResourceList`, and want it back with its items edited.

use std::collections::{BTreeMap, HashSet};

use memchr::memmem;
use serde_json::{Map, Value};

use crate::diagnostic::{Diagnostic, Place, Result, unknown};
use crate::filter::{Rendered, render};
use crate::k8s::manifest::{self, Source};
use crate::k8s::{Id, Object};
use crate::settings::Options;
use crate::settings::{self, Settings};
use crate::yaml::path::{Path, entries};
use crate::yaml::{self, Tree};

/// Around its one document, a `ResourceList` has at most a few empty ones.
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
        // A chart's stream shows what it is within a few separators, which spares a search of all of it.
        let separators = memmem::find_iter(stream.as_bytes(), b"\n---")
            .take(MAX_SEPARATORS + 1)
            .count();
        (separators <= MAX_SEPARATORS
            && memmem::find(stream.as_bytes(), KIND.as_bytes()).is_some())
        .then_some(())?;
        let is_content = |line: &str| !line.trim().is_empty() && !line.trim().starts_with('#');
        let sources = manifest::sources(stream).ok()?;
        let mut filled = sources
            .into_iter()
            .filter(|source| source.document.text.lines().any(is_content));
        let source = filled.next().filter(|_| filled.next().is_none())?;
        let tree = source.parse().ok()?;
        let head = tree.excerpt(&["apiVersion", "kind"]);
        (head.kind() == KIND && head.group() == GROUP).then_some(Self {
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
        let text = settings_text(&self.tree.excerpt(&["functionConfig"])["functionConfig"]);
        text.and_then(|text| text.as_deref().map(Settings::parse).transpose())
            .map_err(|error| error.without_line().at(place))
    }

    /// The items get what they would as a plain stream, and keep their tracking annotations.
    pub fn render(&self, options: &Options) -> Result<Rendered<'a>> {
        let mut root = self.tree.value();
        let mut items = manifest::objects_in(&mut root);
        items.retain(|item| {
            item.annotation(LOCAL_ONLY)
                .is_none_or(|local| local == "false")
        });
        let (stand_ins, warnings) = under_previous_names(&items);
        let bare: Vec<Value> = items
            .iter()
            .map(|item| &**item)
            .chain(&stand_ins)
            .map(untracked)
            .collect();
        let stream = manifest::stream_of(&bare);
        let Rendered {
            pieces,
            mut notes,
            mentioned,
        } = render(&stream, "", options).map_err(Diagnostic::without_line)?;
        let edits = bare.iter().zip(manifest::objects(&pieces.concat())?);
        for (item, (_, mut edited)) in items
            .into_iter()
            .zip(edits)
            .filter(|(_, (bare, edited))| *bare != edited)
        {
            for (key, value) in
                entries(&item.metadata()["annotations"]).filter(|(key, _)| is_tracking(key))
            {
                Path::keys(["metadata", "annotations", key]).set(&mut edited, value.clone());
            }
            *item = edited;
        }
        notes.warnings.extend(warnings);
        let document = self.source.document;
        let (before, after) = (
            &self.stream[..document.offset],
            &self.stream[document.offset + document.text.len()..],
        );
        let text = self
            .source
            .rewrite(&self.tree, &root)?
            .map_or(document.text.into(), Into::into);
        Ok(Rendered {
            pieces: vec![before.into(), text, after.into()],
            notes,
            mentioned,
        })
    }
}

/// A ConfigMap holds the settings file. Any other kind has its keys under `spec`, or beside `metadata`.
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

fn is_tracking(key: &str) -> bool {
    TRACKING_PREFIXES
        .iter()
        .any(|prefix| key.starts_with(prefix))
}

fn untracked(item: &Value) -> Value {
    let mut bare = item.clone();
    for (key, _) in entries(&item.metadata()["annotations"]).filter(|(key, _)| is_tracking(key)) {
        bare.remove_metadata("annotations", key);
    }
    bare
}

/// kustomize adds `namePrefix` to a ConfigMap before its functions run, and to the pods' references only afterwards.
/// A copy under each earlier name lets the rules see what those pods read.
fn under_previous_names(items: &[&mut Value]) -> (Vec<Value>, Vec<Diagnostic>) {
    let present: HashSet<Id> = items.iter().map(|item| item.id()).collect();
    let mut bearers: BTreeMap<Id, Vec<&Value>> = BTreeMap::new();
    for config in items.iter().filter(|item| item.known_kind().is_config()) {
        let names: HashSet<&str> = config
            .annotation(PREVIOUS_NAMES)
            .iter()
            .flat_map(|list| list.split(','))
            .collect();
        for id in names.into_iter().map(|name| Id {
            name: name.into(),
            ..config.id()
        }) {
            bearers.entry(id).or_default().push(config);
        }
    }
    let (mut stand_ins, mut warnings) = (Vec::new(), Vec::new());
    for (id, configs) in bearers {
        match configs[..] {
            [only] if only.id() == id => {}
            [only] if !present.contains(&id) => {
                let mut copy = only.clone();
                Path::keys(["metadata", "name"]).set(&mut copy, id.name.into());
                copy.annotate("becalm/versioned", "false");
                stand_ins.push(copy);
            }
            _ => warnings.push(
                Diagnostic::new(format!(
                    "several objects were once {id}, so a change to one may not reach its readers"
                ))
                .hint("run becalm on the finished output instead: `kustomize build | becalm`"),
            ),
        }
    }
    (stand_ins, warnings)
}
