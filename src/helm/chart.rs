//! A chart's files in memory, as Helm would load them, with every packed subchart unpacked.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Read};
use std::path::Path;

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde_json::Value;

use super::ignore::Rules;
use crate::diagnostic::{Context, Result};

pub const METADATA: &str = "Chart.yaml";
pub const VALUES: &str = "values.yaml";

/// Helm refuses a chart that unpacks to more than this.
const MAX_BYTES: u64 = 100 << 20;
/// Ends a loop of symbolic links, or of archives inside archives.
const MAX_DEPTH: usize = 48;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

#[derive(Clone, Default)]
pub struct Chart {
    /// By their path in the chart, such as `charts/redis-1.0.0/templates/secret.yaml`.
    pub files: BTreeMap<String, Vec<u8>>,
}

/// Splits a path into the folder of the chart or subchart that the file belongs to, and the rest:
/// `charts/redis/` and `templates/secret.yaml`. The top chart's folder is empty.
pub fn split_path(path: &str) -> (&str, &str) {
    let mut rest = path;
    while let Some((_, inner)) = rest
        .strip_prefix("charts/")
        .and_then(|inside| inside.split_once('/'))
    {
        rest = inner;
    }
    path.split_at(path.len() - rest.len())
}

pub fn is_template(path: &str) -> bool {
    split_path(path).1.starts_with("templates/")
}

/// Whether Helm takes the file for CRDs.
pub fn is_in_crds(path: &str) -> bool {
    let name = split_path(path).1.to_lowercase();
    name.starts_with("crds/")
        && [".yaml", ".yml", ".json"]
            .iter()
            .any(|it| name.ends_with(it))
}

impl Chart {
    /// Reads a folder or an archive.
    pub fn load(path: &Path) -> Result<Self> {
        let mut loader = Loader::default();
        let loaded = if path.is_dir() {
            loader.add_folder(path, "", &Rules::of_chart(path)?, 0)
        } else {
            fs::read(path).and_then(|archive| loader.add_archive("", &archive, 0))
        };
        loaded.context(format!("cannot read the chart {}", path.display()))?;
        Ok(loader.chart)
    }

    /// A chart that renders on any cluster, with the same values, subcharts and `crds/`.
    pub fn without_templates(mut self) -> Self {
        self.files.retain(|path, _| !is_template(path));
        if let Some(bytes) = self.files.get_mut(METADATA)
            && let Ok(Value::Object(mut metadata)) = serde_yaml::from_slice(bytes)
            && metadata.remove("kubeVersion").is_some()
        {
            *bytes = Value::Object(metadata).to_string().into_bytes();
        }
        self
    }

    /// Writes an archive into the folder, and gives its path.
    pub fn pack_into(&self, folder: &Path) -> Result<String> {
        let files = self.files.iter();
        let packed = archive(files.map(|(path, bytes)| (&path[..], &bytes[..])));
        let file = folder.join("chart.tgz");
        let written = packed.and_then(|bytes| fs::write(&file, bytes));
        written.context("cannot write a copy of the chart")?;
        Ok(file.display().to_string())
    }

    /// The folder and the parsed `Chart.yaml` of the chart and of each subchart.
    pub fn metadata(&self) -> Result<Vec<(&str, Value)>> {
        let mut found = Vec::new();
        for (path, bytes) in &self.files {
            if let (folder, METADATA) = split_path(path) {
                let metadata =
                    crate::k8s::manifest::objects(&String::from_utf8_lossy(bytes))?.pop();
                found.push((folder, metadata.unwrap_or_default()));
            }
        }
        Ok(found)
    }
}

/// Packs files as `helm package` does. Helm applies no `.helmignore` to an archive.
pub fn archive<'a>(files: impl Iterator<Item = (&'a str, &'a [u8])>) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::none()));
    for (path, bytes) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        header.set_mode(0o644);
        archive.append_data(&mut header, format!("chart/{path}"), bytes)?;
    }
    archive.into_inner()?.finish()
}

#[derive(Default)]
struct Loader {
    chart: Chart,
    bytes_read: u64,
}

impl Loader {
    fn add_folder(
        &mut self,
        folder: &Path,
        prefix: &str,
        rules: &Rules,
        depth: usize,
    ) -> io::Result<()> {
        if depth > MAX_DEPTH {
            return Err(io::Error::other("its folders are nested too deeply"));
        }
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let path = format!("{prefix}{}", entry.file_name().to_string_lossy());
            let target = fs::metadata(entry.path())?;
            if rules.ignores(&path, target.is_dir()) {
                continue;
            }
            if target.is_dir() {
                self.add_folder(&entry.path(), &format!("{path}/"), rules, depth + 1)?;
            } else if target.is_file() {
                self.add_file(path, fs::File::open(entry.path())?, depth)?;
            } else {
                return Err(io::Error::other(format!("{path} is not a regular file")));
            }
        }
        Ok(())
    }

    fn add_archive(&mut self, prefix: &str, archive: &[u8], depth: usize) -> io::Result<()> {
        if depth > MAX_DEPTH {
            return Err(io::Error::other("its archives are nested too deeply"));
        }
        for entry in tar::Archive::new(GzDecoder::new(archive)).entries()? {
            let entry = entry?;
            let kind = entry.header().entry_type();
            if kind.is_dir() || kind.is_pax_global_extensions() {
                continue;
            }
            // An archive holds one folder, whose name means nothing. Windows may have packed it.
            let name = String::from_utf8_lossy(&entry.path_bytes()).replace('\\', "/");
            let parts: Vec<&str> = name
                .split('/')
                .skip(1)
                .filter(|part| !["", "."].contains(part))
                .collect();
            if parts.is_empty() {
                return Err(io::Error::other("a file lies outside the chart's folder"));
            }
            self.add_file(format!("{prefix}{}", parts.join("/")), entry, depth)?;
        }
        Ok(())
    }

    fn add_file(&mut self, path: String, file: impl Read, depth: usize) -> io::Result<()> {
        // Helm passes over a subchart whose name starts like this.
        let (folder, name) = split_path(&path);
        let is_hidden = |name: &str| name.contains("charts/_") || name.contains("charts/.");
        if is_hidden(folder) || name.starts_with("charts/") && is_hidden(name) {
            return Ok(());
        }
        let mut bytes = Vec::new();
        let allowed = MAX_BYTES.saturating_sub(self.bytes_read);
        self.bytes_read += file.take(allowed + 1).read_to_end(&mut bytes)? as u64;
        if self.bytes_read > MAX_BYTES {
            return Err(io::Error::other("it is larger than Helm's limit"));
        }
        if name.starts_with("charts/") && name.ends_with(".tgz") {
            // The suffix keeps it apart from a folder of the same name.
            return self.add_archive(&format!("{path}.d/"), &bytes, depth + 1);
        }
        if bytes.starts_with(BYTE_ORDER_MARK) {
            bytes.drain(..BYTE_ORDER_MARK.len());
        }
        self.chart.files.insert(path, bytes);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_belongs_to_the_innermost_subchart() {
        let path = "charts/a/charts/b/templates/charts/c.yaml";
        assert_eq!(
            split_path(path),
            ("charts/a/charts/b/", "templates/charts/c.yaml")
        );
        assert_eq!(split_path("charts/a.tgz"), ("", "charts/a.tgz"));
        assert!(!is_template("files/templates/a.yaml"));
    }

    #[test]
    fn nested_archives_are_unpacked_and_only_the_folder_is_subject_to_helmignore() {
        let pack = |files: &[(&str, &[u8])]| archive(files.iter().copied()).unwrap();
        let inner = pack(&[("notes.md", b"\xef\xbb\xbfinner")]);
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("charts")).unwrap();
        for (path, bytes) in [
            (".helmignore", b"*.md\n".to_vec()),
            ("notes.md", b"outer".to_vec()),
            ("charts/_old.tgz", b"no archive".to_vec()),
            ("charts/a.tgz", pack(&[("charts/b.tgz", &inner)])),
        ] {
            fs::write(folder.path().join(path), bytes).unwrap();
        }
        let files = Chart::load(folder.path()).unwrap().files;
        let nested = "charts/a.tgz.d/charts/b.tgz.d/notes.md";
        assert_eq!(Vec::from_iter(files.keys()), [".helmignore", nested]);
        assert_eq!(files[nested], b"inner");
    }
}
