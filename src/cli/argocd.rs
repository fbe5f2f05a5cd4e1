//! `becalm argocd`: the command of the Argo CD plugin in `examples/argocd`.
//!
//! It turns Argo CD's variables into a `helm template`. Whoever writes an Application need not be trusted with the
//! sidecar, so no parameter becomes a flag of its own, and none names a file outside the repository.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::{env, fs};

use serde::Deserialize;

use super::environment::{Resolved, variable};
use super::global::Global;
use super::{console, render};
use crate::commands::Consumer;
use crate::commands::template::{self, Values};
use crate::diagnostic::{Context, Diagnostic, Result, unknown};
use crate::helm::{CommandLine, dependencies, process};

const PARAMETERS: [&str; 8] = [
    "release-name",
    "values-files",
    "values",
    "helm-parameters",
    "helm-string-parameters",
    "skip-crds",
    "kube-context",
    "live",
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
struct Application {
    release: Option<String>,
    values_files: Vec<String>,
    values: Option<String>,
    settings: Vec<Setting>,
    skips_crds: bool,
    context: Option<String>,
    is_offline: bool,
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
    let application =
        Application::parse(&variable("ARGOCD_APP_PARAMETERS").unwrap_or("null".into()))?;
    let chart = env::current_dir().and_then(fs::canonicalize);
    let chart = chart.context("cannot find the chart's folder")?;
    let copies = process::private_folder()?;

    let mut line = application.command_line(&name)?;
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
    for (number, values) in application.read_values(&chart)?.iter().enumerate() {
        let copy = copies.path().join(format!("values-{number}.yaml"));
        fs::write(&copy, values).context("cannot copy the values")?;
        line.add("values", &copy.display().to_string());
    }

    let resolved = Resolved::new(global, &mut line)?;
    let known = variable("HELM_REPOSITORY_CONFIG").map(PathBuf::from);
    dependencies::build(&resolved.helm, &chart, known.as_deref())?;
    let source = if application.is_offline {
        Values::Nowhere
    } else {
        Values::Live
    };
    let printed = template::run(&resolved.task(), line, &source, Consumer::ArgoCd)?;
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

impl Application {
    /// From `ARGOCD_APP_PARAMETERS`. A parser's message could quote a password.
    fn parse(json: &str) -> Result<Self> {
        let parameters: Option<Vec<Parameter>> = serde_json::from_str(json)
            .map_err(|_| Diagnostic::new("ARGOCD_APP_PARAMETERS is no list of parameters"))?;
        let mut application = Self::default();
        for parameter in parameters.unwrap_or_default() {
            let not_empty = |text: String| Some(text).filter(|text| !text.is_empty());
            match parameter.name.as_str() {
                "release-name" => application.release = not_empty(parameter.text()?),
                "values-files" => application.values_files.extend(parameter.list()?),
                "values" => application.values = not_empty(parameter.text()?),
                "helm-parameters" => application.settings.extend(parameter.settings("set")?),
                "helm-string-parameters" => application
                    .settings
                    .extend(parameter.settings("set-string")?),
                "skip-crds" => application.skips_crds = parameter.switch()?,
                "kube-context" => application.context = not_empty(parameter.text()?),
                "live" => application.is_offline = !parameter.switch()?,
                other => return Err(unknown("plugin parameter", other, PARAMETERS)),
            }
        }
        Ok(application)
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
        Ok(line)
    }

    /// The content of each file, and then the inline values. As in Argo CD, `/` is the repository's root.
    fn read_values(&self, chart: &Path) -> Result<Vec<Vec<u8>>> {
        let root = repository_root(
            chart,
            &variable("ARGOCD_APP_SOURCE_PATH").unwrap_or_default(),
        );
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
        Ok(Application::parse(parameters)?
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
