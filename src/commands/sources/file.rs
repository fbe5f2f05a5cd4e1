//! `--previous`: an earlier render, as it was printed.

use std::collections::{HashMap, HashSet};

use crate::diagnostic::{Diagnostic, Result};
use crate::helm::CommandLine;
use crate::k8s::{Object, manifest};
use crate::release::{Baseline, EarlierRender, Release, Source, StoredRecord, unversioned};
use crate::replay;
use crate::yaml::path::Path;

/// There is no earlier render before the first.
pub fn baseline(line: &CommandLine, text: Option<&str>) -> Result<Baseline> {
    let namespace = line.value("namespace").map(String::from);
    let namespace = namespace.or(std::env::var("HELM_NAMESPACE").ok());
    let release = Release {
        name: line.release().unwrap_or_default().into(),
        namespace: namespace.unwrap_or("default".into()),
    };
    let source = match text {
        Some(text) => Source::File(read(text)?),
        None => Source::Nothing,
    };
    Ok(Baseline::of_render(release, source, HashMap::new()))
}

/// YAML takes CR for the end of a line, with or without LF.
fn read(text: &str) -> Result<EarlierRender> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let objects = manifest::objects(&text)?;
    let is_blank = |line: &str| {
        line.trim().is_empty() || line.trim_start_matches('\u{feff}').starts_with(['#', '-'])
    };
    if objects.iter().all(|object| object.kind().is_empty()) && !text.lines().all(is_blank) {
        return Err(
            Diagnostic::new("the file of --previous holds no Kubernetes object")
                .hint("it takes the output of `helm template` or `helm get manifest`"),
        );
    }
    Ok(EarlierRender {
        objects,
        record: Some(StoredRecord::Sealed(text)),
        ..EarlierRender::default()
    })
}

/// For an install: the values of the release as it ran elsewhere, as if they were remembered here.
pub fn as_remembered(text: &str, release: &Release) -> Result<EarlierRender> {
    let earlier = read(text)?;
    if earlier.objects.is_empty() {
        return Err(Diagnostic::new(
            "the file of --previous is empty, so every generated value would be new",
        )
        .nothing_changed());
    }
    let mut objects = unversioned(&Vec::from_iter(&earlier.objects));
    // A chart that names only one namespace names the release's, which may have been another.
    let stated: HashSet<&str> = earlier
        .objects
        .iter()
        .map(Object::namespace)
        .filter(|it| !it.is_empty())
        .collect();
    for object in objects
        .iter_mut()
        .filter(|it| stated.len() <= 1 || it.namespace().is_empty())
    {
        Path::keys(["metadata", "namespace"]).set(object, release.namespace.as_str().into());
    }
    Ok(EarlierRender {
        objects,
        record: replay::secrets_of(&earlier),
        ..EarlierRender::default()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_reads_the_same_whatever_ends_its_lines() {
        let text = "---\n# Source: a\nkind: Secret\nstringData:\n  file: |\n    a\n    b\n---\nkind: ConfigMap\n# becalm-record-v1: AA==\n";
        for end in ["\r", "\r\n"] {
            let earlier = read(&text.replace('\n', end)).unwrap();
            assert_eq!(earlier.objects.len(), 2);
            assert_eq!(earlier.objects[0]["stringData"]["file"], "a\nb\n");
            assert!(matches!(earlier.record, Some(StoredRecord::Sealed(own)) if own == text));
        }
    }

    #[test]
    fn a_file_without_objects_is_refused_unless_the_render_was_empty() {
        assert!(read("Error: chart not found\n").is_err() && read("hello\n").is_err());
        assert!(read("---\n# Source: a\n").is_ok());
    }
}
