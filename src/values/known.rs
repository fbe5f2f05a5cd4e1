//! What a chart's text tells of its values: which keys it declares, and which its templates seem to read.
//!
//! This is a guess, as a template can compute a key. It only chooses what is worth an experiment.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::bytes::Regex;
use serde_json::{Value, json};

use super::tree::{ancestors, has, name};
use crate::helm::chart::{self, Chart};
use crate::helm::supplied::merge;
use crate::k8s::{Object, manifest};
use crate::yaml::path::{Path, items};

pub const GLOBAL: &str = "global";

static ACTION: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"(?s-u)\{\{.*?\}\}").ok());
/// `.Values.image.tag`, `.tag` or `"tag"`.
static CHAIN: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"(?-u)"[\w./-]+"|(?:\.[A-Za-z_]\w*)+"#).ok());

#[derive(Default)]
pub struct Known {
    /// Of the chart, with those of each subchart under its name or alias.
    pub defaults: Value,
    /// Of the chart alone.
    pub own_defaults: Value,
    /// The keys that are read by their whole path, as in `.Values.image.tag`, or by Helm itself.
    pub read: Value,
    /// False for a chart of plain text, as helmfile makes of one that it patches.
    pub reads_values: bool,
    /// The names that are read from something unknown, as `tag` is in `$image.tag` and `index . "tag"`.
    loose: HashSet<String>,
    /// The names of what is handed on whole, as `image` is in `with .Values.image`.
    handed_on: HashSet<String>,
}

/// A chart or a subchart.
struct Member<'c> {
    folder: &'c str,
    metadata: Value,
}

impl Known {
    /// `user_texts` are the user's values, in which a text for `tpl` may read others.
    pub fn of(chart: &Chart, user_texts: &[Vec<u8>]) -> Self {
        let mut members = Vec::new();
        for (folder, metadata) in chart.metadata().unwrap_or_default() {
            members.push(Member { folder, metadata });
        }
        let mut known = Self {
            own_defaults: document(chart, chart::VALUES),
            ..Self::default()
        };
        if let Some(top) = members.iter().find(|member| member.folder.is_empty()) {
            known.defaults = known.add(chart, &members, top, &Path::default());
        }
        for text in user_texts {
            known.scan(text, &Path::default());
        }
        known
    }

    /// Whether anything suggests that a key is read.
    pub fn may_read(&self, path: &Path) -> bool {
        has(&self.read, path)
            || self.is_loose(path)
            || ancestors(path).any(|above| self.handed_on.contains(name(&above)))
    }

    /// Whether `.Values` is handed on whole somewhere, so that any key may show in the output.
    pub fn may_echo(&self) -> bool {
        self.handed_on.contains("Values")
    }

    /// Whether a key of this name is read from somewhere.
    pub fn is_loose(&self, path: &Path) -> bool {
        self.loose.contains(name(path))
    }

    /// As `image.tag` is by `{{ with .Values.image }}{{ .tag }}`.
    pub fn is_read_in_two_steps(&self, path: &Path) -> bool {
        let parent = path.parent();
        self.is_loose(path)
            && !parent.0.is_empty()
            && (self.handed_on.contains(name(&parent)) || self.is_loose(&parent))
    }

    /// Notes what a chart and its subcharts read, and gives their defaults. Its values are at `root`.
    fn add(&mut self, chart: &Chart, members: &[Member], member: &Member, root: &Path) -> Value {
        for (path, text) in &chart.files {
            let (folder, file) = chart::split_path(path);
            if folder == member.folder && !file.ends_with(".md") && !chart::is_in_crds(path) {
                self.scan(text, root);
            }
        }
        let requirements = document(chart, &format!("{}requirements.yaml", member.folder));
        let dependencies = Vec::from_iter(
            items(&member.metadata["dependencies"]).chain(items(&requirements["dependencies"])),
        );
        for dependency in &dependencies {
            for condition in dependency
                .text("condition")
                .split(',')
                .filter(|it| !it.is_empty())
            {
                self.note_read(root, condition.trim().split('.'));
            }
            for tag in items(&dependency["tags"]).filter_map(Value::as_str) {
                self.note_read(&Path::default(), ["tags", tag]);
            }
        }

        let mut defaults = json!({});
        for subchart in members
            .iter()
            .filter(|other| parent_of(other.folder) == Some(member.folder))
        {
            if is_library(chart, subchart.folder) {
                // Its templates are called with their user's values.
                self.add(chart, members, subchart, root);
            }
            let own_name = subchart.metadata.text("name");
            let uses = dependencies.iter().filter(|it| it.text("name") == own_name);
            let mut keys = Vec::from_iter(uses.map(|it| it["alias"].as_str().unwrap_or(own_name)));
            if keys.is_empty() {
                keys.push(own_name);
            }
            for key in keys {
                self.note_read(root, [key]);
                defaults[key] = self.add(chart, members, subchart, &root.key(key));
            }
        }
        merge(
            &mut defaults,
            document(chart, &format!("{}{}", member.folder, chart::VALUES)),
        );
        defaults
    }

    fn scan(&mut self, text: &[u8], root: &Path) {
        let (Some(action), Some(chain)) = (&*ACTION, &*CHAIN) else {
            return;
        };
        for action in action.find_iter(text).map(|found| found.as_bytes()) {
            if action.starts_with(b"{{/*") || action.starts_with(b"{{- /*") {
                continue;
            }
            for found in chain.find_iter(action) {
                self.note_chain(&String::from_utf8_lossy(found.as_bytes()), root);
            }
        }
    }

    fn note_chain(&mut self, chain: &str, root: &Path) {
        let bare = chain.trim_matches(['"', '.']);
        let names = Vec::from_iter(bare.split('.'));
        self.handed_on
            .extend(names.last().map(|name| name.to_string()));
        let Some(at) = names.iter().position(|name| *name == "Values") else {
            // A quoted key may have a dot in it.
            self.loose
                .extend(names.into_iter().chain([bare]).map(String::from));
            return;
        };
        self.reads_values = true;
        let keys = &names[at + 1..];
        self.note_read(root, keys.iter().copied());
        if keys.first() == Some(&GLOBAL) {
            self.note_read(&Path::default(), keys.iter().copied());
        }
    }

    fn note_read<'k>(&mut self, root: &Path, keys: impl IntoIterator<Item = &'k str>) {
        if let Some(tree) = root.get_mut(&mut self.read) {
            Path::keys(keys).get_mut(tree);
        }
    }
}

/// Empty if the chart lacks the file. Helm has refused a chart in which it is malformed.
fn document(chart: &Chart, path: &str) -> Value {
    let text = String::from_utf8_lossy(chart.files.get(path).map_or(&[], Vec::as_slice));
    let mut merged = json!({});
    for document in manifest::objects(&text).unwrap_or_default() {
        merge(&mut merged, document);
    }
    merged
}

/// Whether it has only named templates, whatever its `type` says.
fn is_library(chart: &Chart, folder: &str) -> bool {
    let start = format!("{folder}templates/");
    let mut templates = chart.files.keys().filter(|path| path.starts_with(&start));
    templates.all(|path| {
        path.ends_with("NOTES.txt")
            || path
                .rsplit('/')
                .next()
                .is_some_and(|name| name.starts_with('_'))
    })
}

/// `charts/a/` for `charts/a/charts/b/`.
fn parent_of(folder: &str) -> Option<&str> {
    let (rest, _) = folder.strip_suffix('/')?.rsplit_once('/')?;
    rest.strip_suffix("charts")
}
