//! The clusters that `--context` names, and how a command's line changes for each.

use std::path::{Path, PathBuf};

use crate::cluster;
use crate::diagnostic::{Diagnostic, Place, Result, unknown};
use crate::helm::{CommandLine, Helm};
use crate::settings::{Settings, Target};

/// Flags and variables that speak of one cluster, and so would be wrong for a target.
pub const FOR_ONE_CLUSTER: [(&str, &str); 5] = [
    ("kube-context", "HELM_KUBECONTEXT"),
    ("kube-apiserver", "HELM_KUBEAPISERVER"),
    ("kube-token", "HELM_KUBETOKEN"),
    ("kube-ca-file", "HELM_KUBECAFILE"),
    ("kube-tls-server-name", "HELM_KUBETLS_SERVER_NAME"),
];

/// What a command needs of a target besides its cluster.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Needs {
    Nothing,
    Helm,
    HelmAndValues,
}

/// One cluster to run a command on: a target of becalm.yaml, a kubeconfig context, or the one that Helm would use.
pub struct Destination {
    pub name: String,
    /// False for the cluster that Helm would use.
    pub is_named: bool,
    /// The command, for this cluster alone.
    pub line: CommandLine,
    pub helm: Option<PathBuf>,
}

pub fn are_named(line: &CommandLine) -> bool {
    line.value("context").is_some() || line.is_on("all-targets")
}

/// Refuses whatever can be seen to be wrong without asking a cluster. Paths in the settings start at `folder`.
pub fn resolve(
    mut line: CommandLine,
    settings: &Settings,
    folder: &Path,
    needs: Needs,
) -> Result<Vec<Destination>> {
    let (is_named, wants_all) = (are_named(&line), line.is_on("all-targets"));
    let mut names = line.take_all("context");
    line.remove(&["all-targets"]);
    if !is_named {
        let name = cluster::contexts(&line)?.chosen.unwrap_or("default".into());
        return Ok(vec![Destination {
            name,
            is_named,
            line,
            helm: None,
        }]);
    }
    if let Some((flag, _)) = FOR_ONE_CLUSTER
        .iter()
        .find(|(flag, _)| line.value(flag).is_some())
    {
        return Err(Diagnostic::new(format!(
            "--{flag} cannot be used with --context or --all-targets"
        )));
    }
    if wants_all && settings.targets.is_empty() {
        return Err(Diagnostic::new(
            "--all-targets needs `targets` in becalm.yaml",
        ));
    }
    if wants_all {
        names.extend(settings.targets.keys().cloned());
    }
    let mut destinations: Vec<Destination> = Vec::new();
    for name in names {
        if destinations.iter().any(|known| known.name == name) {
            continue;
        }
        destinations.push(match settings.targets.get(&name) {
            Some(target) => {
                from_settings(&name, target, line.clone(), folder, needs).map_err(|error| {
                    error.at(Place {
                        object: Some(format!("target {name}")),
                        ..Place::default()
                    })
                })?
            }
            None => {
                let mut line = line.clone();
                choose_context(
                    &mut line,
                    &name,
                    "target or context",
                    settings.targets.keys(),
                )?;
                Destination {
                    name,
                    is_named,
                    line,
                    helm: None,
                }
            }
        });
    }
    Ok(destinations)
}

fn from_settings(
    name: &str,
    target: &Target,
    mut line: CommandLine,
    folder: &Path,
    needs: Needs,
) -> Result<Destination> {
    let file = |path: &PathBuf| {
        let path = folder.join(path);
        if !path.exists() {
            return Err(Diagnostic::new(format!(
                "there is no file {}",
                path.display()
            )));
        }
        Ok(path.display().to_string())
    };
    if let Some(kubeconfig) = &target.kubeconfig {
        line.remove(&["kubeconfig"]);
        line.add("kubeconfig", &file(kubeconfig)?);
    }
    match (&target.context, &target.kubeconfig) {
        (Some(context), _) => choose_context(&mut line, context, "context", [].iter())?,
        // A target that names no cluster must not quietly mean the current one.
        (None, None) => choose_context(&mut line, name, "context", [].iter())?,
        (None, Some(_)) => {}
    }
    if let Some(namespace) = &target.namespace
        && line.value("namespace").is_none()
    {
        line.add("namespace", namespace);
    }
    if needs == Needs::HelmAndValues {
        for values in &target.values {
            line.add("values", &file(values)?);
        }
    }
    let mut helm = None;
    if let Some(stated) = &target.helm
        && needs >= Needs::Helm
    {
        // As in a shell, a bare name is looked up on PATH.
        let program = if stated.components().count() > 1 {
            folder.join(stated)
        } else {
            stated.clone()
        };
        helm = Some(Helm::find(Some(&program))?.program().to_owned());
    }
    Ok(Destination {
        name: name.into(),
        is_named: true,
        line,
        helm,
    })
}

/// `others` are further names to suggest.
fn choose_context<'a>(
    line: &mut CommandLine,
    context: &str,
    what: &str,
    others: impl Iterator<Item = &'a String>,
) -> Result<()> {
    let mut known = cluster::contexts(line)?.all;
    if !known.iter().any(|name| name == context) {
        known.extend(others.cloned());
        return Err(
            unknown(what, context, known.iter().map(String::as_str)).detail("Nothing was started.")
        );
    }
    line.add("kube-context", context);
    Ok(())
}
