//! Writes edits to a manifest's objects into the text that Helm reads.

use serde_json::Value;

use crate::diagnostic::Result;
use crate::filter::NOTHING;
use crate::k8s::manifest::replace;
use crate::plan::Manifest;

/// Takes these objects in place of the manifest's own, one for each. `None` leaves one out.
pub fn set_objects(manifest: &mut Manifest, objects: Vec<Option<Value>>) -> Result<()> {
    // On a deploy with no change this spares parsing the whole stream.
    if objects
        .iter()
        .map(Option::as_ref)
        .eq(manifest.objects.iter().map(Some))
    {
        return Ok(());
    }
    match &mut manifest.substitution {
        Some(substitution) => {
            for (new, old) in objects.iter().zip(&manifest.objects) {
                if let Some(new) = new.as_ref().filter(|new| *new != old) {
                    substitution.edited.retain(|it| it != old);
                    substitution.edited.push(new.clone());
                }
            }
        }
        None => {
            manifest.stream =
                or_nothing(&replace(&manifest.stream, objects.iter().cloned())?).into()
        }
    }
    manifest.objects = objects.into_iter().flatten().collect();
    Ok(())
}

/// The stream, or a document without objects in place of an empty one, which Helm 4 takes for a failure.
pub fn or_nothing(stream: &str) -> &str {
    if stream.trim().is_empty() {
        NOTHING
    } else {
        stream
    }
}
