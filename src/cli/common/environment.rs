//! Resolves the settings file and the environment into options, once. No rule reads either.

use std::collections::HashMap;
use std::path::Path;
use std::{env, fs};

use serde_json::Value;

use super::console;
use super::input;
use crate::apply::Progress;
use crate::cli::syntax::global::Global;
use crate::cli::syntax::scope::only_renders;
use crate::commands::{Task, Unmatched};
use crate::diagnostic::{Context, Diagnostic, Place, Result};
use crate::digest::HashKey;
use crate::helm::{CommandLine, Helm, process};
use crate::k8s::Object;
use crate::report::plan::Depth;
use crate::settings::{ExpectedReport, FILE_NAME, Options, Requests, Settings};
use crate::yaml::path::items;

/// What a command that runs Helm starts from.
pub struct Resolved {
    pub global: Global,
    pub options: Options,
    pub helm: Helm,
    requests: Requests,
}

impl Resolved {
    /// becalm's own options may also stand among Helm's flags, and are taken out of them.
    pub fn new(global: Global, line: &mut CommandLine) -> Result<Self> {
        process::forward_signals()?;
        let global = global.absorb(line);
        let mut requests = global.requests();
        if !only_renders(line) {
            requests.previous = global
                .previous
                .as_deref()
                .map(|file| input::read(Some(file)));
        }
        let options = Options {
            explain: global.explain,
            ..options(global.config.as_deref())?
        };
        let helm = helm()?;
        helm.check(line)?;
        Ok(Self {
            global,
            options,
            helm,
            requests,
        })
    }

    /// In place of the report that `--expect` names.
    pub fn expect(&mut self, digests: Vec<String>, report: ExpectedReport) {
        self.requests.expected_report = Some(report);
        self.requests.expect = Some(digests);
    }

    pub fn depth(&self) -> Depth {
        Depth::of(self.options.explain)
    }

    pub fn task(&self) -> Task<'_> {
        let progress: Progress = if self.global.quiet {
            &|_| {}
        } else {
            &|line| console::note(&format!("becalm: {line}"))
        };
        Task {
            helm: &self.helm,
            options: &self.options,
            requests: &self.requests,
            unmatched: Unmatched::Error,
            progress,
        }
    }

    pub fn warn(&self, warnings: &[Diagnostic]) {
        if !self.global.quiet {
            warnings.iter().for_each(console::warning);
        }
    }
}

/// When Helm runs becalm as a plugin, that is the Helm to use.
pub fn helm() -> Result<Helm> {
    let mut program = variable("BECALM_HELM");
    if program.is_none() && is_helm_plugin() {
        program = variable("HELM_BIN");
    }
    Helm::find(program.as_deref().map(Path::new))
}

pub fn is_helm_plugin() -> bool {
    variable("HELM_PLUGIN_NAME").is_some_and(|name| name.starts_with("becalm"))
}

pub fn options(config: Option<&Path>) -> Result<Options> {
    Ok(Options {
        settings: settings(config)?,
        hash_key: HashKey::new(
            env::var_os("BECALM_HASH_KEY")
                .unwrap_or_default()
                .as_encoded_bytes(),
        ),
        run_id: variable("BECALM_RUN_ID"),
        ..Options::default()
    })
}

/// An empty variable is an unset one.
pub fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

pub fn settings_file(config: Option<&Path>) -> Option<&Path> {
    config
        .filter(|file| !file.as_os_str().is_empty())
        .or(Some(Path::new(FILE_NAME)).filter(|file| file.exists()))
}

fn settings(config: Option<&Path>) -> Result<Settings> {
    let Some(file) = settings_file(config) else {
        return Ok(Settings::default());
    };
    let text = fs::read_to_string(file).context(format!("cannot read {}", file.display()))?;
    Settings::parse(&text).map_err(|error| {
        error.at(Place {
            object: Some(file.display().to_string()),
            ..Place::default()
        })
    })
}

/// When Skaffold chains becalm, the tag that it will give each image afterwards.
pub fn skaffold_images() -> Result<Option<HashMap<String, String>>> {
    let Some(command_line) = variable("SKAFFOLD_CMDLINE") else {
        return Ok(None);
    };
    let words = shlex::split(&command_line)
        .ok_or_else(|| Diagnostic::new("SKAFFOLD_CMDLINE has an unclosed quote"))?;
    let joined = words
        .iter()
        .find_map(|word| word.strip_prefix("--build-artifacts="));
    let apart = words
        .iter()
        .skip_while(|word| *word != "--build-artifacts")
        .nth(1);
    let Some(file) = joined.or(apart.map(String::as_str)) else {
        return Ok(Some(HashMap::new()));
    };
    let attempt = format!("cannot read Skaffold's build artifacts in {file}");
    let artifacts: Value =
        serde_json::from_slice(&fs::read(file).context(&attempt)?).context(&attempt)?;
    Ok(Some(
        items(&artifacts["builds"])
            .map(|build| (build.text("imageName").into(), build.text("tag").into()))
            .collect(),
    ))
}
