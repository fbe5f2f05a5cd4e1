//! `becalm argocd`: the command of the Argo CD plugin in `examples/argocd`.
//!
//! It turns Argo CD's variables into a `helm template`. Whoever writes an Application need not be trusted with the
//! sidecar, so no parameter becomes a flag of its own, and none names a file outside the repository.

use std::collections::{BTreeMap, HashSet};
use std::path::{Component, Path, PathBuf};
use std::{env, fs};

use serde::Deserialize;

use super::common::console;
use super::common::environment::{Resolved, variable};
use super::render;
use super::syntax::global::Global;
use crate::commands::Consumer;
use crate::commands::argocd::Application;
use crate::commands::template::{self, Values};
use crate::diagnostic::{Context, Diagnostic, Result, unknown};
use crate::helm::{CommandLine, dependencies, process};

const PARAMETERS: [&str; 11] = [
    "release-name",
    "values-files",
    "values",
    "helm-parameters",
    "helm-string-parameters",
    "skip-crds",
    "kube-context",
    "live",
    "rotate",
    "abandon",
    "keep-value",
];

/// One of `spec.source.plugin.parameters`.
#[derive(Deserialize)]
struct Parameter {
    name: String,
    string: Option<String>,
    array: Option<Vec<String>>,
    map: Option<BTreeMap<String, String>>,
}

/// What an Application asks for.
#[derive(Debug, Default, PartialEq)]
struct Parameters {
    release: Option<String>,
    values_files: Vec<String>,
    values: Option<String>,
    settings: Vec<Setting>,
    skips_crds: bool,
    context: Option<String>,
    is_offline: bool,
    rotate: Vec<String>,
    abandon: Vec<String>,
    keep_value: Vec<String>,
}

#[derive(Debug, PartialEq)]
struct Setting {
    /// Helm's `set` or `set-string`.
    flag: &'static str,
    /// As KEY=VALUE.
    assignment: String,
}

pub fn run(global: Global) -> Result<u8> {
    let Some(name) = variable("ARGOCD_APP_NAME") else {
        return Err(Diagnostic::new("ARGOCD_APP_NAME is not set").hint(
            "Argo CD runs this command as a plugin; elsewhere use `becalm --live helm template`",
        ));
    };
    let parameters =
        Parameters::parse(&variable("ARGOCD_APP_PARAMETERS").unwrap_or("null".into()))?;
    let chart = env::current_dir().and_then(fs::canonicalize);
    let chart = chart.context("cannot find the chart's folder")?;
    let source_path = variable("ARGOCD_APP_SOURCE_PATH").unwrap_or_default();
    let root = repository_root(&chart, &source_path);
    let mut seen = HashSet::new();
    refuse_outside(root, &chart, &mut seen)?;
    for dependency in dependencies::local_folders(&chart) {
        refuse_outside(root, &dependency, &mut seen)?;
    }
    let copies = process::private_folder()?;

    let mut line = parameters.command_line(&name)?;
    for (flag, name) in [
        ("namespace", "ARGOCD_APP_NAMESPACE"),
        ("kube-version", "KUBE_VERSION"),
        ("api-versions", "KUBE_API_VERSIONS"),
    ] {
        if let Some(value) = variable(name) {
            line.add(flag, &value);
        }
    }
    // Helm splits a file's name at commas, and downloads one that looks like a URL. So it gets copies.
    for (number, values) in parameters.read_values(root, &chart)?.iter().enumerate() {
        let copy = copies.path().join(format!("values-{number}.yaml"));
        fs::write(&copy, values).context("cannot copy the values")?;
        line.add("values", &copy.display().to_string());
    }

    let resolved = Resolved::new(global, &mut line)?;
    let known = variable("HELM_REPOSITORY_CONFIG").map(PathBuf::from);
    dependencies::build(&resolved.helm, &chart, known.as_deref())?;
    let source = if parameters.is_offline {
        Values::Nowhere
    } else {
        Values::Live
    };
    let consumer = Consumer::ArgoCd(Application {
        name,
        namespace: variable("ARGOCD_APP_NAMESPACE").unwrap_or_default(),
        commit: variable("ARGOCD_APP_REVISION").unwrap_or("none".into()),
        kube_version: variable("KUBE_VERSION"),
        names_its_cluster: parameters.context.is_some(),
    });
    let printed = template::run(&resolved.task(), line, &source, consumer)?;
    render::write(&[printed.stdout])?;
    resolved.warn(&printed.outcome.warnings);
    printed.outcome.errors.iter().for_each(console::error);
    Ok(printed.outcome.code)
}

impl Parameter {
    fn mistyped(&self, wanted: &str) -> Diagnostic {
        Diagnostic::new(format!(
            "the plugin's parameter `{}` takes {wanted}",
            self.name
        ))
    }

    fn text(&self) -> Result<String> {
        self.string
            .clone()
            .ok_or_else(|| self.mistyped("a `string`"))
    }

    fn switch(&self) -> Result<bool> {
        let parsed = self.text()?.parse();
        parsed.map_err(|_| self.mistyped("the string \"true\" or \"false\""))
    }

    /// Argo CD may leave an empty collection out, so only a value of another type is a mistake.
    fn list(&self) -> Result<Vec<String>> {
        if self.string.is_some() || self.map.is_some() {
            return Err(self.mistyped("an `array`"));
        }
        Ok(self.array.clone().unwrap_or_default())
    }

    fn settings(&self, flag: &'static str) -> Result<Vec<Setting>> {
        if self.string.is_some() || self.array.is_some() {
            return Err(self.mistyped("a `map`"));
        }
        let pairs = self.map.iter().flatten();
        Ok(pairs
            .map(|(key, value)| Setting {
                flag,
                assignment: format!("{key}={}", as_one_value(value)),
            })
            .collect())
    }
}

/// As Argo CD does for its own Helm parameters: a comma is part of the value, unless that is a list such as `{a,b}`.
fn as_one_value(value: &str) -> String {
    if value.starts_with('{') && value.ends_with('}') {
        return value.into();
    }
    let mut escaped = String::new();
    for character in value.chars() {
        if character == ',' && !escaped.ends_with('\\') {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

impl Parameters {
    /// From `ARGOCD_APP_PARAMETERS`. A parser's message could quote a password.
    fn parse(json: &str) -> Result<Self> {
        let stated: Option<Vec<Parameter>> = serde_json::from_str(json)
            .map_err(|_| Diagnostic::new("ARGOCD_APP_PARAMETERS is no list of parameters"))?;
        let mut parameters = Self::default();
        for parameter in stated.unwrap_or_default() {
            let not_empty = |text: String| Some(text).filter(|text| !text.is_empty());
            match parameter.name.as_str() {
                "release-name" => parameters.release = not_empty(parameter.text()?),
                "values-files" => parameters.values_files.extend(parameter.list()?),
                "values" => parameters.values = not_empty(parameter.text()?),
                "helm-parameters" => parameters.settings.extend(parameter.settings("set")?),
                "helm-string-parameters" => parameters
                    .settings
                    .extend(parameter.settings("set-string")?),
                "skip-crds" => parameters.skips_crds = parameter.switch()?,
                "kube-context" => parameters.context = not_empty(parameter.text()?),
                "live" => parameters.is_offline = !parameter.switch()?,
                "rotate" => parameters.rotate.extend(parameter.list()?),
                "abandon" => parameters.abandon.extend(parameter.list()?),
                "keep-value" => parameters.keep_value.extend(parameter.list()?),
                other => return Err(unknown("plugin parameter", other, PARAMETERS)),
            }
        }
        Ok(parameters)
    }

    /// An Application outside Argo CD's own namespace is called `NAMESPACE_NAME`. Argo CD names the release `NAME`.
    fn command_line(&self, application_name: &str) -> Result<CommandLine> {
        let own_name = application_name
            .split_once('_')
            .map_or(application_name, |(_, name)| name);
        let release = self.release.as_deref().unwrap_or(own_name);
        if !release.starts_with(|first: char| first.is_ascii_alphanumeric()) {
            return Err(Diagnostic::new(format!(
                "`{release}` is no name for a release"
            )));
        }
        // Argo CD runs no Helm test.
        let mut line = CommandLine::parse(["template", release, ".", "--skip-tests"]);
        if !self.skips_crds {
            line.add("include-crds", "true");
        }
        if let Some(context) = &self.context {
            line.add("kube-context", context);
        }
        for setting in &self.settings {
            line.add(setting.flag, &setting.assignment);
        }
        for (flag, names) in [
            ("rotate", &self.rotate),
            ("abandon", &self.abandon),
            ("keep-value", &self.keep_value),
        ] {
            names.iter().for_each(|name| line.add(flag, name));
        }
        Ok(line)
    }

    /// The content of each file, and then the inline values. As in Argo CD, `/` is the repository's root.
    fn read_values(&self, root: &Path, chart: &Path) -> Result<Vec<Vec<u8>>> {
        let mut all = Vec::new();
        for name in &self.values_files {
            let attempt = format!("cannot read the values file {name}");
            let file = match name.strip_prefix('/') {
                Some(from_root) => root.join(from_root),
                None => chart.join(name),
            };
            let file = fs::canonicalize(file).context(&attempt)?;
            if !file.starts_with(root) {
                return Err(Diagnostic::new(format!(
                    "{attempt}: it is outside the repository"
                )));
            }
            all.push(fs::read(file).context(&attempt)?);
        }
        all.extend(self.values.clone().map(String::into_bytes));
        Ok(all)
    }
}

/// Helm follows links, and would hand the sidecar's token to a chart as one of its files.
fn refuse_outside(root: &Path, path: &Path, seen: &mut HashSet<PathBuf>) -> Result<()> {
    // A link that leads nowhere gives nothing away.
    let Ok(real) = fs::canonicalize(path) else {
        return Ok(());
    };
    let shown = path.strip_prefix(root).unwrap_or(path).display();
    if !real.starts_with(root) {
        let error = format!("{shown} leads outside the repository");
        return Err(Diagnostic::new(error));
    }
    if real.is_dir() && seen.insert(real.clone()) {
        let attempt = format!("cannot read {shown}");
        for entry in fs::read_dir(&real).context(&attempt)? {
            refuse_outside(root, &entry.context(&attempt)?.path(), seen)?;
        }
    }
    Ok(())
}

/// The chart's folder without the Application's `path`, or without as much of that as Argo CD has sent.
fn repository_root<'c>(chart: &'c Path, source_path: &str) -> &'c Path {
    let mut root = chart;
    for part in Path::new(source_path).components().rev() {
        match (part, root.parent()) {
            (Component::Normal(name), Some(parent)) if root.file_name() == Some(name) => {
                root = parent
            }
            _ => break,
        }
    }
    root
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arguments(name: &str, parameters: &str) -> Result<Vec<String>> {
        Ok(Parameters::parse(parameters)?
            .command_line(name)?
            .arguments())
    }

    #[test]
    fn the_release_is_named_as_argo_cd_would_name_it() {
        let stated = r#"[{"name": "release-name", "string": "store"}]"#;
        for (name, parameters, release) in [
            ("shop", "null", "shop"),
            ("team_shop", "[]", "shop"),
            ("shop", stated, "store"),
        ] {
            assert_eq!(arguments(name, parameters).unwrap()[1], release);
        }
    }

    #[test]
    fn each_parameter_is_one_argument() {
        let parameters = r#"[{"name": "helm-parameters", "map": {"hosts": "{a,b}", "note": "a, b\\,c $(d) --e"}}]"#;
        assert_eq!(
            arguments("shop", parameters).unwrap()[5..],
            ["--set=hosts={a,b}", r"--set=note=a\, b\,c $(d) --e"]
        );
    }

    #[test]
    fn mistakes_are_named_and_quote_no_value() {
        for (parameters, message) in [
            (
                r#"[{"name": "value-files", "array": []}]"#,
                "did you mean `values-files`",
            ),
            (
                r#"[{"name": "values-files", "string": "hunter2"}]"#,
                "takes an `array`",
            ),
            (r#"[{"name": "live", "string": "hunter2"}]"#, "`live` takes"),
            (
                r#"[{"name": "values", "map": "hunter2"}]"#,
                "no list of parameters",
            ),
            (
                r#"[{"name": "release-name", "string": "--debug"}]"#,
                "no name for a release",
            ),
        ] {
            let error = arguments("shop", parameters).unwrap_err().to_string();
            assert!(
                error.contains(message) && !error.contains("hunter2"),
                "{error}"
            );
        }
    }

    #[test]
    fn the_root_is_never_above_what_argo_cd_sent() {
        for (chart, path, root) in [
            ("/tmp/7f/apps/shop", "./apps/shop/", "/tmp/7f"),
            ("/tmp/7f/shop", "apps/shop", "/tmp/7f"),
            ("/tmp/7f", ".", "/tmp/7f"),
            ("/tmp/7f", "", "/tmp/7f"),
        ] {
            assert_eq!(repository_root(Path::new(chart), path), Path::new(root));
        }
    }
}
