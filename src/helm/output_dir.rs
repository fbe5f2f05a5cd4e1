//! `helm template --output-dir`. Helm 3 writes those files without its post-renderer, so becalm
//! writes them in its place.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path, PathBuf};

use crate::diagnostic::{Context, Result};
use crate::k8s::manifest;

/// For a document whose `# Source:` comment a post-renderer has dropped.
const UNKNOWN_SOURCE: &str = "post-rendered.yaml";

/// Writes each document into the file that it came from. Gives what Helm prints for that.
pub fn write(stream: &str, folder: &Path) -> Result<String> {
    let mut files: BTreeMap<PathBuf, String> = BTreeMap::new();
    let mut printed = String::new();
    // Helm passes a file of `crds/` on whole, with one comment before all of its documents.
    let mut crd_file = None;
    for source in manifest::sources(stream)? {
        let stated = source.template();
        if stated.is_some() {
            crd_file = stated.clone().filter(|file| is_crd_file(file));
        } else if source.parse()?.value().is_null() {
            continue;
        }
        let name = stated.as_deref().or(crd_file.as_deref());
        let inside = Path::new(name.unwrap_or(UNKNOWN_SOURCE))
            .components()
            .filter(|part| matches!(part, Component::Normal(_)));
        let path = folder.join(PathBuf::from_iter(inside));
        if stated.is_some() || crd_file.is_none() {
            printed += &format!("wrote {}\n", path.display());
        }
        files
            .entry(path)
            .or_default()
            .extend(["---\n", source.document.text]);
    }
    for (path, text) in files {
        let attempt = format!("cannot write {}", path.display());
        fs::create_dir_all(path.parent().unwrap_or(folder)).context(&attempt)?;
        fs::write(&path, text).context(&attempt)?;
    }
    Ok(printed)
}

/// Such as `shop/crds/a.yaml` and `shop/charts/db/crds/a.yaml`, but not `shop/templates/crds/a.yaml`.
fn is_crd_file(source: &str) -> bool {
    let mut folders_of_charts = source.split('/').skip(1).step_by(2);
    folders_of_charts.find(|folder| *folder != "charts") == Some("crds")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_of_several_crds_stays_one_file() {
        let crds = "---\n# Source: shop/charts/db/crds/all.yaml\n---\nkind: A\n---\nkind: B\n";
        let template = "---\n# Source: shop/templates/crds/c.yaml\nkind: C\n";
        let added = "---\nkind: D\n";
        let folder = tempfile::tempdir().unwrap();
        let printed = write(&[crds, template, added].concat(), folder.path()).unwrap();
        let read = |file| fs::read_to_string(folder.path().join(file)).unwrap();
        assert_eq!(read("shop/charts/db/crds/all.yaml"), crds);
        assert_eq!(read("shop/templates/crds/c.yaml"), template);
        assert_eq!(read("post-rendered.yaml"), added);
        assert_eq!(printed.lines().count(), 3);
    }
}
