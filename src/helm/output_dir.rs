//! `helm template --output-dir`. Helm 3 writes those files without its post-renderer, so becalm
//! writes them in its place.

use std::fs;
use std::path::{Component, Path, PathBuf};

use crate::diagnostic::{Context, Result};
use crate::k8s::manifest;

/// For a document whose `# Source:` comment a post-renderer has dropped.
const UNKNOWN_SOURCE: &str = "post-rendered.yaml";

/// Writes each document into the file of its template. Gives what Helm prints for that.
pub fn write(stream: &str, folder: &Path) -> Result<String> {
    let mut files: Vec<(PathBuf, String)> = Vec::new();
    let mut printed = String::new();
    for source in manifest::sources(stream)? {
        if source.parse()?.value().is_null() && source.template().is_none() {
            continue;
        }
        let name = source.template().unwrap_or(UNKNOWN_SOURCE.into());
        let inside = Path::new(&name)
            .components()
            .filter(|part| matches!(part, Component::Normal(_)));
        let path = folder.join(PathBuf::from_iter(inside));
        printed += &format!("wrote {}\n", path.display());
        let document = format!("---\n{}", source.document.text);
        match files.iter_mut().find(|(other, _)| *other == path) {
            Some((_, text)) => text.push_str(&document),
            None => files.push((path, document)),
        }
    }
    for (path, text) in files {
        let attempt = format!("cannot write {}", path.display());
        fs::create_dir_all(path.parent().unwrap_or(folder)).context(&attempt)?;
        fs::write(&path, text).context(&attempt)?;
    }
    Ok(printed)
}
