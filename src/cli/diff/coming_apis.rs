//! `helm diff upgrade --disable-validation --api-versions ...`, with which helmfile compares a release whose CRDs an
//! earlier release has yet to bring. A *coming* API is one that the cluster does not serve, and that is stated there or
//! defined in the chart's own `crds/`.
//!
//! A plan sees the cluster as it is. So the chart is also rendered as the helm-diff plugin would render it.

use crate::cluster::Cluster;
use crate::diagnostic::Result;
use crate::helm::{CommandLine, Helm, crds};
use crate::k8s::{Id, Object, definition, manifest};

/// Flags of an upgrade that `helm template` does not have, or has no use for here.
const NOT_FOR_TEMPLATE: [&str; 11] = [
    "cleanup-on-fail",
    "create-namespace",
    "debug",
    "history-max",
    "install",
    "post-renderer",
    "post-renderer-args",
    "reset-then-reuse-values",
    "reset-values",
    "reuse-values",
    "server-side",
];

/// What the diff's flags say about the cluster that the release will meet.
#[derive(Default)]
pub struct Capabilities {
    /// Each as `GROUP/VERSION` or `GROUP/VERSION/KIND`.
    api_versions: Vec<String>,
    kube_version: Option<String>,
}

pub struct ComingApis {
    pub names: Vec<String>,
    /// The objects that the chart has in them.
    pub objects: Vec<Id>,
}

impl Capabilities {
    pub fn take(line: &mut CommandLine) -> Self {
        let lists = line.take_all("api-versions");
        let names = lists.iter().flat_map(|list| list.split(','));
        Self {
            api_versions: names
                .filter(|it| !it.is_empty())
                .map(String::from)
                .collect(),
            kube_version: line.take("kube-version"),
        }
    }

    /// Adds the APIs that an install brings by itself.
    pub fn add_own(&mut self, helm: &Helm, line: &CommandLine) -> Result<()> {
        let own = crds::of_install(helm, &as_template(line))?;
        self.api_versions
            .extend(own.iter().flat_map(definition::capabilities));
        Ok(())
    }

    /// `None` if the cluster serves all that is stated. An error if the chart does not render even with it.
    pub fn coming(&self, helm: &Helm, line: &CommandLine) -> Result<Option<ComingApis>> {
        if self.api_versions.is_empty() {
            return Ok(None);
        }
        let cluster = Cluster::connect(line)?;
        let mut names = Vec::new();
        for name in &self.api_versions {
            if !cluster.has_capability(name)? {
                names.push(name.clone());
            }
        }
        if names.is_empty() {
            return Ok(None);
        }

        let mut template = as_template(line);
        template.add("api-versions", &self.api_versions.join(","));
        if let Some(version) = &self.kube_version {
            template.add("kube-version", version);
        }
        let mut objects = Vec::new();
        for object in manifest::objects(&helm.ask(&template)?)? {
            if !object.is_hook() && !cluster.serves(object.text("apiVersion"), object.kind())? {
                objects.push(object.id());
            }
        }
        Ok(Some(ComingApis { names, objects }))
    }
}

fn as_template(upgrade: &CommandLine) -> CommandLine {
    let mut template = upgrade.clone();
    template.set_subcommand("template");
    template.remove(&NOT_FOR_TEMPLATE);
    template
}

impl ComingApis {
    /// What is printed for the change.
    pub fn text(&self) -> String {
        let mut text = format!(
            "The chart uses what the cluster does not serve yet, which counts as a change: {}\n",
            self.names.join(", ")
        );
        for object in &self.objects {
            text += &format!("+ {object}\n");
        }
        text
    }
}
