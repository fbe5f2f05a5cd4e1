//! Asks registries about floating tags, under `--resolve-images`.

use std::collections::HashMap;

use crate::cluster::CONCURRENCY;
use crate::diagnostic::Diagnostic;
use crate::plan::manifest::needed_restarts::Floating;
use crate::release::Baseline;
use crate::replay::Rendered;
use crate::settings::{Requests, Settings};
use crate::{parallel, registry};

/// The floating tags of a render, and a warning for each whose digest was asked for in vain.
pub fn floating_tags(
    rendered: &Rendered,
    baseline: &Baseline,
    settings: &Settings,
    requests: &Requests,
) -> (Floating, Vec<Diagnostic>) {
    let mut floating = Floating::find(rendered, baseline, settings);
    let mut warnings = Vec::new();
    if requests.resolve_images {
        let images = floating.images();
        let answers = parallel::map(&images, CONCURRENCY, |image| registry::digest(image));
        let mut digests = HashMap::new();
        for (image, answer) in images.into_iter().zip(answers) {
            match answer {
                Ok(digest) => {
                    tracing::debug!(image, digest, "resolved");
                    digests.insert(image.to_owned(), digest);
                }
                Err(cause) => {
                    let warning = Diagnostic::new(format!("cannot tell whether {image} has moved"));
                    warnings.push(warning.detail(cause.to_string()));
                }
            }
        }
        floating.digests = Some(digests);
    }
    (floating, warnings)
}
