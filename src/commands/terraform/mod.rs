//! Renders a chart for the module in `terraform/`. It reads the cluster, and never writes to it.
//!
//! The Helm provider has Helm built in, so becalm cannot stand in for that. Instead the provider deploys the *carrier*:
//! a chart whose one template prints the manifest that it is given as a value.

mod carrier;
mod changes;
mod witness;

use std::ops::ControlFlow::{Break, Continue};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Consumer;
use super::Task;
use super::printer::{Printer, Ready};
use super::sources::live;
use crate::cluster::Cluster;
use crate::diagnostic::{Diagnostic, Result};
use crate::digest::{Canonical, Digest};
use crate::helm::chart::Chart;
use crate::helm::{CommandLine, Major, crds, make_repeatable};
use crate::k8s::{Object, definition};
use crate::release::{History, Revision, RevisionStatus, Store};
use crate::replay;
pub use carrier::Answer;
use carrier::{Cargo, Label};
use witness::Witness;

/// The module's inputs, beyond those that make a `helm template`.
pub struct Module {
    /// The module's own folder `chart`.
    pub carrier: PathBuf,
    pub postrender: Option<PostRender>,
    pub skips_crds: bool,
    /// Of every input that calls for an upgrade, but for the chart.
    pub digest: Digest,
}

#[derive(Deserialize, Serialize)]
pub struct PostRender {
    binary_path: String,
    args: Vec<String>,
}

pub fn run(task: &Task, mut line: CommandLine, module: &Module) -> Result<Answer> {
    let cluster = live::connect(task, &line)?;
    let _download = make_repeatable(task.helm, &mut line)?;
    let chart = Chart::load(Path::new(line.chart().unwrap_or_default()))?;
    let inputs = digest_of(&chart, module);
    let release = line.release().unwrap_or_default();
    let history = Store::new(task.helm, &line, &cluster, release).history()?;

    // As for any `helm_release`, the same inputs mean an empty plan. A second render need not be like the first: the
    // chart now sees an upgrade, and finds what it looks up.
    if let Some(latest) = history.latest_if_deployed()
        && let Some(deployed) = Cargo::read(&latest.values)
        && deployed.inputs == inputs
        && deployed.label.witness.is_in(&cluster)?
    {
        return deployed.answer(&module.carrier, &[]);
    }

    refuse_after_failed_move(&history, release, &cluster)?;
    let witness = Witness::find(&cluster)?;
    let mut definitions = Vec::new();
    if is_installed(&history) {
        line.add("is-upgrade", "true");
    } else if !module.skips_crds {
        definitions = missing_definitions(task, &line, &cluster)?;
    }
    let ready = render(task, &line, module, &cluster, &definitions)?;
    let metadata = chart.metadata()?;
    let own = metadata.iter().find(|(folder, _)| folder.is_empty());
    let own = own.map_or(&Value::Null, |(_, metadata)| metadata);
    let deployed = history.current().map_or(&[][..], |it| &it.objects);
    let label = Label {
        format: carrier::FORMAT,
        chart: format!("{} {}", own.text("name"), own.text("version")),
        changes: changes::between(deployed, &ready.objects, &cluster.namespace),
        witness,
        crds: carrier::name_for(&definitions),
    };
    let cargo = Cargo {
        label,
        inputs,
        manifest: carrier::encode(&ready.stream),
    };
    Ok(Answer {
        warnings: ready.warnings,
        ..cargo.answer(&module.carrier, &definitions)?
    })
}

fn digest_of(chart: &Chart, module: &Module) -> String {
    let mut form = Canonical::default();
    form.digest(&module.digest);
    for (path, bytes) in &chart.files {
        form.text(path).bytes(bytes);
    }
    hex::encode(form.finish().as_bytes())
}

/// The provider hides the values that its state calls sensitive. After a failed move the state is still the plain
/// resource's, and the latest revision is the carrier's.
fn refuse_after_failed_move(history: &History, release: &str, cluster: &Cluster) -> Result<()> {
    let is_carried = |revision: &Revision| Cargo::read(&revision.values).is_some();
    let Some(plain) = history
        .0
        .first()
        .filter(|it| it.status == RevisionStatus::Deployed)
    else {
        return Ok(());
    };
    if is_carried(plain) || !history.latest().is_some_and(is_carried) {
        return Ok(());
    }
    let error = Diagnostic::new(format!(
        "the move of release {release} into the module has failed, so a plan would print its Secrets"
    ));
    Err(error.hint(format!(
        "run `helm rollback {release} {} -n {}`, and apply again",
        plain.number, cluster.namespace
    )))
}

/// Terraform replaces a release whose install has failed.
fn is_installed(history: &History) -> bool {
    let latest = history.latest();
    latest.is_some_and(|it| it.number > 1 || it.status == RevisionStatus::Deployed)
}

/// All of `crds/`, unless the cluster already serves what that defines.
fn missing_definitions(task: &Task, line: &CommandLine, cluster: &Cluster) -> Result<Vec<Value>> {
    let (all, served) = (crds::of_install(task.helm, line)?, cluster.capabilities());
    let is_served = |object: &Value| {
        let mut names = definition::capabilities(object).into_iter();
        object.is_definition() && names.all(|name| served.contains(&name))
    };
    Ok(if all.iter().all(is_served) {
        Vec::new()
    } else {
        all
    })
}

/// Renders for the cluster as the provider's Helm would find it, once it has created these `definitions`.
fn render(
    task: &Task,
    line: &CommandLine,
    module: &Module,
    cluster: &Cluster,
    definitions: &[Value],
) -> Result<Ready> {
    let mut printer = Printer::new(task, line.clone(), Consumer::Terraform)?;
    let session = &mut printer.session;
    if let Some(PostRender { binary_path, args }) = &module.postrender {
        session.post_render_with(binary_path.clone(), args.clone());
    }
    // Only the session gets these flags: Helm is to ask the cluster for its APIs, and to validate nothing.
    if !definitions.is_empty() {
        let mut names = cluster.capabilities();
        names.extend(definitions.iter().flat_map(definition::capabilities));
        session.line.add("api-versions", &names.join(","));
        session.line.add("kube-version", &cluster.version()?);
    } else if task.helm.major()? == Major::Three {
        session.line.add("validate", "true");
    } else {
        session.line.add("dry-run", "server");
    }
    let without_lookups = session.line.clone();
    let warning = if definitions.is_empty() || task.helm.major()? == Major::Three {
        live::allow_lookups(session)?
    } else {
        let warning = Diagnostic::new(
            "`lookup` finds nothing in this install: Helm 4 cannot both ask the cluster and count on the chart's CRDs",
        );
        replay::may_look_up(session)
            .then(|| warning.hint("name Helm 3 in BECALM_HELM, or create the CRDs first"))
    };
    let mut rendered = live::render(task, cluster, &printer);
    // To look up a kind that is not served yet is an error.
    if !matches!(rendered, Ok(Continue(_)))
        && !definitions.is_empty()
        && printer.session.line != without_lookups
    {
        printer.session.line = without_lookups;
        rendered = live::render(task, cluster, &printer);
    }
    match rendered? {
        Continue(mut ready) => {
            ready.helm = None;
            ready.warnings.extend(warning);
            Ok(ready)
        }
        Break(_) => Err(Diagnostic::new("Helm cannot render the chart")),
    }
}
