//! `--previous`: an earlier render, as it was printed.

use std::collections::HashMap;

use crate::diagnostic::Result;
use crate::helm::CommandLine;
use crate::k8s::manifest;
use crate::release::{Baseline, EarlierRender, Release, Source, StoredRecord};

/// There is no earlier render before the first.
pub fn baseline(line: &CommandLine, text: Option<&str>) -> Result<Baseline> {
    let namespace = line.value("namespace").map(String::from);
    let namespace = namespace.or(std::env::var("HELM_NAMESPACE").ok());
    let release = Release {
        name: line.release().unwrap_or_default().into(),
        namespace: namespace.unwrap_or("default".into()),
    };
    let source = match text {
        Some(text) => Source::File(EarlierRender {
            objects: manifest::objects(text)?,
            record: Some(StoredRecord::Sealed(text.into())),
            ..EarlierRender::default()
        }),
        None => Source::Nothing,
    };
    Ok(Baseline::of_render(release, source, HashMap::new()))
}
