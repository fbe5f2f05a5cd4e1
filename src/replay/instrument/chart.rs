//! Rewrites a whole chart, and packs it with the runtime and a record.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use memchr::memmem;
use serde::Serialize;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::lexer::Malformed;
use super::outline::Outline;
use super::reach::Reach;
use super::reporting::Reporting;
use super::{call, file};
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::helm::chart::{self, Chart};
use crate::helm::supplied::Supplied;
use crate::release::key;
use crate::replay::record::{self, Record};

const RUNTIME: &str = include_str!("runtime.tpl");
const RUNTIME_FILE: &str = "templates/_becalm-runtime.tpl";
/// Helm renders deeper files first, and then in reverse order of name, so this one comes last.
const LOG_FILE: &str = "templates/!becalm-log.yaml";
/// Helm stores no subchart. A record that is too large to store goes into this one.
const RECORD_SUBCHART: &str = "becalm-record";
/// Of `helm.sh/hook`, whose dot `--set` has a backslash before.
const END_OF_HOOK_KEY: &[u8] = b"sh/hook";

pub struct ChartCopy {
    pub original: Chart,
    /// The content of [`key::FILE`], for Helm to store.
    pub key_template: Option<String>,
    /// Only the files that differ.
    rewritten: BTreeMap<String, Vec<u8>>,
    reach: Reach,
    sites: HashMap<String, CallSite>,
    reporting: Reporting,
    /// What was asked for. A chart without hooks has less to report.
    pub wanted_reporting: Reporting,
}

/// Where a call stands in the user's chart.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CallSite {
    pub file: String,
    pub line: usize,
}

/// `version` and `appVersion`, by the folder of the chart or subchart.
pub type Versions = BTreeMap<String, Map<String, Value>>;

/// How a render differs from the one that the user asked for, besides its draws.
#[derive(Clone, Default, Serialize)]
pub struct Setup {
    /// Replace those in `Chart.yaml`.
    pub versions: Versions,
    /// What `lookup` is not to find, as KIND/NAMESPACE/NAME.
    pub missing: BTreeSet<String>,
    /// Whether the chart is told that this is an install.
    pub as_install: bool,
    pub record_in_subchart: bool,
}

impl ChartCopy {
    pub fn new(original: Chart, supplied: &Supplied, wanted_reporting: Reporting) -> Result<Self> {
        let mut reporting = wanted_reporting;
        let (mut paths, mut outlines) = (Vec::new(), Vec::new());
        let mut texts: Vec<&[u8]> = supplied.texts.iter().map(Vec::as_slice).collect();
        for (path, text) in &original.files {
            if chart::is_template(path) {
                let outline = Outline::of(text).map_err(|Malformed(offset)| {
                    let CallSite { file, line } = CallSite::at(path, text, offset);
                    Diagnostic::new(format!("cannot read the template {file} at line {line}"))
                })?;
                paths.push(path);
                outlines.push(outline);
            } else if !path.ends_with("README.md")
                && !chart::split_path(path).1.starts_with("crds/")
            {
                texts.push(text);
            }
        }
        let reach = Reach::of(&outlines);
        let (mut rewritten, mut sites) = (BTreeMap::new(), HashMap::new());
        for (path, outline) in paths.into_iter().zip(&outlines) {
            let (text, mut offsets) = file::rewrite(outline, path, &reach);
            rewritten.insert(path.clone(), text);
            offsets.sort_by_key(|(_, offset)| *offset);
            let (mut place, mut counted) = (CallSite::at(path, b"", 0), 0);
            for (site, offset) in offsets {
                place.line += memchr::memchr_iter(b'\n', &outline.text[counted..offset]).count();
                counted = offset;
                sites.insert(site, place.clone());
            }
        }
        let mut all_texts = outlines.iter().map(|outline| outline.text).chain(texts);
        let may_have_hooks = !supplied.is_complete
            || all_texts.any(|text| memmem::find(text, END_OF_HOOK_KEY).is_some());
        if reporting == Reporting::Hooks && !may_have_hooks {
            reporting = Reporting::Nothing;
        }
        Ok(Self {
            rewritten,
            reach,
            sites,
            reporting,
            wanted_reporting,
            original,
            key_template: None,
        })
    }

    pub fn may_draw(&self) -> bool {
        self.reach.any
    }

    /// If not, the chart itself renders the same and tells as much.
    pub fn is_needed_for(&self, record: &Record) -> bool {
        let is_subchart_crd =
            |path: &String| path.starts_with("charts/") && chart::is_in_crds(path);
        self.may_draw()
            || self.key_template.is_some()
            || self.reporting != Reporting::Nothing
            || !record.pins.is_empty()
            || self.original.files.keys().any(is_subchart_crd)
            || !record.hooks.outside.is_empty()
    }

    pub fn may_look_up(&self) -> bool {
        let looks_up = |text: &Vec<u8>| memmem::find(text, b"becalm.lookup").is_some();
        self.rewritten.values().any(looks_up)
    }

    pub fn has_site(&self, site: &str) -> bool {
        self.sites.contains_key(site)
    }

    /// The last of these call sites that stands in a file. One inside a `tpl` text does not.
    pub fn locate(&self, sites: &[String]) -> Option<&CallSite> {
        sites.iter().rev().find_map(|site| self.sites.get(site))
    }

    /// Whether a text for `tpl` has to be rewritten. Helm reports one that is malformed.
    pub fn draws_in(&self, text: &str) -> bool {
        file::text_edits(text, &self.reach).is_ok_and(|edits| !edits.is_empty())
    }

    /// The copy as an archive for Helm.
    pub fn pack(&self, record: &Record, setup: &Setup) -> Result<Vec<u8>> {
        let added = self.added_files(record, setup)?;
        let mut files: BTreeMap<&str, &[u8]> = BTreeMap::new();
        for (path, bytes) in self
            .original
            .files
            .iter()
            .chain(&self.rewritten)
            .chain(&added)
        {
            files.insert(path, bytes);
        }
        chart::archive(files.into_iter()).context("cannot pack a copy of the chart")
    }

    /// The files of the top chart, which Helm stores with the revision.
    pub fn stored_files(&self) -> impl Iterator<Item = &[u8]> {
        let files = self.original.files.iter();
        let own = files.filter(|(path, _)| !path.starts_with("charts/"));
        own.map(|(path, bytes)| self.rewritten.get(path).unwrap_or(bytes).as_slice())
            .chain([RUNTIME.as_bytes()])
    }

    fn added_files(&self, record: &Record, setup: &Setup) -> Result<BTreeMap<String, Vec<u8>>> {
        let depth = self
            .rewritten
            .keys()
            .map(|path| path.matches('/').count())
            .max();
        let start_file = format!(
            "templates/{}start.yaml",
            "becalm/".repeat(depth.unwrap_or(1))
        );
        let settings = record::as_template_text(&self.settings(record, setup));
        let mut files = vec![
            (
                RUNTIME_FILE.into(),
                format!(r#"{RUNTIME}{{{{define "becalm.setup"}}}}{settings}{{{{end}}}}"#),
            ),
            (start_file, r#"{{template "becalm.start" .}}"#.into()),
            (LOG_FILE.into(), r#"{{template "becalm.log" .}}"#.into()),
        ];
        files.extend(
            self.key_template
                .clone()
                .map(|text| (key::FILE.into(), text)),
        );
        let mut record_folder = String::new();
        if setup.record_in_subchart {
            record_folder = format!("charts/{RECORD_SUBCHART}/");
            let metadata = json!({"apiVersion": "v2", "name": RECORD_SUBCHART, "version": "1.0.0"});
            files.push((
                format!("{record_folder}{}", chart::METADATA),
                metadata.to_string(),
            ));
        }
        files.push((record_folder + record::FILE, record.to_template()));
        if !setup.versions.is_empty() {
            files.extend(self.metadata_with(&setup.versions)?);
        }
        Ok(files
            .into_iter()
            .map(|(path, text)| (path, text.into_bytes()))
            .collect())
    }

    /// What the runtime reads as `$state.setup`.
    fn settings(&self, record: &Record, setup: &Setup) -> Value {
        let mut edits = Map::new();
        for text in &record.texts {
            let own = file::text_edits(text, &self.reach).unwrap_or_default();
            let own = own
                .into_iter()
                .map(|(range, new)| json!([range.start, range.end, new]));
            edits.insert(hex::encode(Sha256::digest(text)), own.collect());
        }
        json!({
            "twins": self.reach.names.iter().map(|name| (name, true)).collect::<BTreeMap<_, _>>(),
            "words": format!(r"\b({}|include|template|tpl|lookup)\b", call::words()),
            "edits": edits,
            "missing": setup.missing,
            "skipped_hooks": record.hooks.skipped,
            "as_install": setup.as_install,
            "reporting": self.reporting,
            "subchart": if setup.record_in_subchart { RECORD_SUBCHART } else { "" },
        })
    }

    /// Each `Chart.yaml` with these versions.
    fn metadata_with(&self, versions: &Versions) -> Result<Vec<(String, String)>> {
        let mut charts = self.original.metadata()?;
        let mut moved = Vec::new();
        for (folder, metadata) in &mut charts {
            if let (Some(wanted), Some(fields)) = (versions.get(*folder), metadata.as_object_mut())
            {
                moved.push(fields.get("name").cloned().unwrap_or_default());
                fields.extend(wanted.clone());
            }
        }
        let mut files = Vec::new();
        for (folder, mut metadata) in charts {
            // Helm drops the alias of a subchart whose version is not the one asked for.
            let dependencies = metadata
                .get_mut("dependencies")
                .and_then(Value::as_array_mut);
            for dependency in dependencies.into_iter().flatten() {
                if dependency.is_object() && moved.contains(&dependency["name"]) {
                    dependency["version"] = ">=0.0.0-0".into();
                }
            }
            files.push((format!("{folder}{}", chart::METADATA), metadata.to_string()));
        }
        Ok(files)
    }
}

impl CallSite {
    fn at(path: &str, text: &[u8], offset: usize) -> Self {
        let before = text.get(..offset).unwrap_or(text);
        Self {
            file: path.replace(".tgz.d/", ".tgz/"),
            line: memchr::memchr_iter(b'\n', before).count() + 1,
        }
    }
}
