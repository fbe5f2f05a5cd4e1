//! The Helm that waits with the final render.

use std::process::Output;

use super::rendered::Rendered;
use crate::diagnostic::Result;
use crate::filter::NOTHING;
use crate::helm::documents;
use crate::helm::relay::Relay;
use crate::k8s::manifest;

/// Ends what becalm gives Helm 3, so that the hooks which Helm prints after it can be told apart.
const END: &str = "# becalm: the hooks follow";

/// Dropped, it ends without having applied anything.
pub struct Paused {
    pub(super) helm: Relay,
    /// Whether the stream was made from the files' own output, and has to be put into Helm 4's form.
    pub(super) is_verbatim: bool,
    /// Whether `--hide-secret` was taken from Helm 3, which would hide Secrets from becalm too.
    pub(super) hides_secrets: bool,
}

impl Paused {
    /// Lets Helm go on with this manifest, and waits for its end.
    pub fn resume(self, stream: &str) -> Result<Output> {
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
