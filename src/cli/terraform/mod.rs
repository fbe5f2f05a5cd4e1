//! `becalm terraform`: the program of the `external` data source in `terraform/main.tf`.
//!
//! The module's inputs come as JSON on stdin, and become a `helm template`. The answer is a JSON object of strings.

mod source;
mod values;

use std::fs;
use std::io::{self, IsTerminal};
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Value, json};

use super::common::environment::{self, Resolved};
use super::common::input;
use super::render;
use super::syntax::global::Global;
use crate::cluster::provider;
use crate::commands::terraform::{self, Module, PostRender};
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::digest::Digest;
use crate::helm::process;
use crate::k8s::Object;
use crate::secrets::seen;
use source::Source;
use values::Values;

/// As `terraform/main.tf` puts them together.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Inputs {
    name: String,
    namespace: String,
    carrier: PathBuf,
    source: Source,
    values: Values,
    postrender: Option<PostRender>,
    /// What goes to `helm_release` as it is.
    release: Value,
    kubernetes: Value,
    config: Option<PathBuf>,
    rotate: Vec<String>,
    abandon: Vec<String>,
    keep_value: Vec<String>,
}

pub fn run(global: Global) -> Result<u8> {
    let inputs = read_inputs()?;
    let folder = process::private_folder()?;
    let mut line = inputs.source.template(&inputs.name)?;
    line.add("namespace", &inputs.namespace);
    inputs.values.add_to(&mut line, folder.path())?;
    provider::connect_by(&inputs.kubernetes, &mut line, folder.path())?;
    if let Some(file) = &inputs.config {
        line.add("config", &file.display().to_string());
    }
    for (flag, names) in [
        ("rotate", &inputs.rotate),
        ("abandon", &inputs.abandon),
        ("keep-value", &inputs.keep_value),
    ] {
        names.iter().for_each(|name| line.add(flag, name));
    }
    let resolved = Resolved::new(global, &mut line)?;

    let module = Module {
        digest: digest(&inputs, &resolved)?,
        skips_crds: inputs.release["skip_crds"] == true,
        carrier: inputs.carrier,
        postrender: inputs.postrender,
    };
    let answer = terraform::run(&resolved.task(), line, &module)?;
    let warnings = Vec::from_iter(answer.warnings.iter().map(ToString::to_string));
    let result = json!({
        "chart": answer.chart,
        "values": answer.values,
        "manifest": answer.manifest,
        "inputs": answer.inputs,
        "warnings": seen::message(&warnings.join("\n\n")),
    });
    render::write(&[result.to_string()])?;
    Ok(0)
}

/// A parser's message could quote a password.
fn read_inputs() -> Result<Inputs> {
    let misfit = || {
        Diagnostic::new("the input is not what this becalm's Terraform module sends")
            .hint("the module in terraform/ runs this command; take it from the same release as the program")
    };
    if io::stdin().is_terminal() {
        return Err(misfit());
    }
    let query: Value = serde_json::from_str(&input::read(None)?).map_err(|_| misfit())?;
    serde_json::from_str(query.text("inputs")).map_err(|_| misfit())
}

/// Of all that calls for an upgrade, but for the chart. A login may differ in each run, and an answer to a refusal
/// changes nothing by itself.
fn digest(inputs: &Inputs, resolved: &Resolved) -> Result<Digest> {
    let mut settings = String::new();
    if let Some(file) = environment::settings_file(resolved.global.config.as_deref()) {
        settings = fs::read_to_string(file).context(format!("cannot read {}", file.display()))?;
    }
    let all = json!([
        inputs.carrier,
        inputs.values,
        inputs.postrender,
        inputs.release,
        settings,
        resolved.task().requests.rotate,
    ]);
    Ok(Digest::of_bytes(all.to_string().as_bytes()))
}
