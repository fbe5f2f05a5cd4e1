//! The Helm that waits with the final render.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::Path;
use std::process::Output;

use crate::diagnostic::{Diagnostic, Result};
use crate::filter::NOTHING;
use crate::helm::chart::Chart;
use crate::helm::relay::{Relay, Streams};
use crate::helm::{Session, documents, process};
use crate::k8s::{Object, hook, manifest};
use crate::replay::interface::Rendered;

/// Ends what becalm gives Helm 3, so that the hooks which Helm prints after it can be told apart.
const END: &str = "# becalm: the hooks follow";

/// Dropped, it ends without having applied anything.
pub struct Paused {
    pub(super) helm: Relay,
    /// Whether the stream was made from the files' own output, and has to be put into Helm 4's form.
    pub(super) is_verbatim: bool,
    /// Whether `--hide-secret` was taken from Helm 3, which would hide Secrets from becalm too.
    pub(super) hides_secrets: bool,
    /// As KIND/NAMESPACE/NAME.
    pub(super) skipped_hooks: BTreeSet<String>,
}

impl Paused {
    pub(in crate::replay) fn skipping(self, skipped_hooks: BTreeSet<String>) -> Self {
        Self {
            skipped_hooks,
            ..self
        }
    }

    /// Only Helm 4 has hooks in the stream. For Helm 3, the chart's copy has done this.
    fn with_hooks_skipped<'s>(&self, stream: &'s str) -> Result<Cow<'s, str>> {
        if self.skipped_hooks.is_empty() {
            return Ok(stream.into());
        }
        let mut objects = manifest::objects(stream)?;
        for object in &mut objects {
            if object.is_hook() && self.skipped_hooks.contains(&hook::key(object)) {
                hook::skip(object);
            }
        }
        Ok(manifest::replace(stream, objects.into_iter().map(Some))?.into())
    }

    /// Lets Helm go on with this manifest, and waits for its end.
    pub fn resume(self, stream: &str) -> Result<Output> {
        let stream = &*self.with_hooks_skipped(stream)?;
        if self.is_verbatim {
            let answer = documents::for_helm_4(stream)?;
            self.helm
                .resume(if answer.is_empty() { NOTHING } else { &answer })
        } else if self.hides_secrets {
            self.helm.resume(&documents::hide_secrets(stream)?)
        } else {
            self.helm.resume(stream)
        }
    }

    /// For a `helm template` of Helm 4 that reads the cluster. Once it has a manifest, it refuses every object that
    /// exists and is not Helm's. So it ends here, and one that has no cluster and no templates prints in its place.
    pub fn without_the_cluster(mut self, session: &Session) -> Result<Self> {
        let mut line = session.line.clone();
        let chart = Chart::load(Path::new(line.chart().unwrap_or_default()))?;
        let mut chart = chart.without_templates();
        // Helm passes a post-renderer over if there is nothing for it.
        let filler = b"{apiVersion: v1, kind: ConfigMap, metadata: {name: filler}}";
        chart
            .files
            .insert("templates/filler.yaml".into(), filler.into());
        let folder = process::private_folder()?;
        line.set_chart(&chart.pack_into(folder.path())?);
        line.remove(&["dry-run", "validate", "dependency-update"]);
        self.helm = session.start(
            &line,
            Streams::Held {
                secrets: Vec::new(),
            },
        )?;
        if self.helm.rendered().is_none() {
            self.helm.resume("")?;
            return Err(Diagnostic::new("Helm cannot print the manifest"));
        }
        Ok(self)
    }

    /// Ends a `helm template` of Helm 3 unheard, and moves the hooks that it prints into the stream.
    /// If it `validates`, it gets the manifest to do that with.
    pub fn add_hooks_to(self, rendered: &mut Rendered, validates: bool) -> Result<Output> {
        let stream = if validates {
            rendered.stream.as_str()
        } else {
            ""
        };
        let output = self.helm.resume_unheard(&format!("{stream}\n{END}\n"))?;
        let printed = String::from_utf8_lossy(&output.stdout);
        let hooks = printed
            .rsplit_once(END)
            .map_or("", |(_, hooks)| hooks.trim_start());
        rendered.objects.extend(manifest::objects(hooks)?);
        rendered.stream.push_str(hooks);
        rendered.hidden_hooks.clear();
        Ok(output)
    }
}
