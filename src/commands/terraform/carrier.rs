//! The carrier's values and its folder. Helm stores the values with each revision, so this is a stored format.
//!
//! ```yaml
//! format: 1
//! chart: shop 1.5.0
//! changes: ["~ Deployment/web restarts"]
//! witness: {kind: Namespace, namespace: "", name: kube-system, uid: 5c1f…}
//! inputs: 9b7d…                       # sensitive
//! manifest: '"---\nkind: Secret\n…"'  # sensitive
//! ```

use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::witness::Witness;
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::digest::Digest;
use crate::helm::chart::Chart;
use crate::k8s::manifest;

pub const FORMAT: u32 = 1;
/// For the copies of the carrier that have `crds/`. They hold no secret.
const COPIES: &str = ".terraform/becalm";

/// All that the carrier is given.
#[derive(Deserialize)]
pub struct Cargo {
    #[serde(flatten)]
    pub label: Label,
    /// A digest of what the manifest was rendered from.
    pub inputs: String,
    /// As [`encode`] gives it.
    pub manifest: String,
}

/// The part that Terraform's plan shows.
#[derive(Deserialize, Serialize)]
pub struct Label {
    pub format: u32,
    pub chart: String,
    pub changes: Vec<String>,
    pub witness: Witness,
    /// The name of the carrier's copy, if the install needed one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub crds: Option<String>,
}

/// The arguments of `helm_release`.
pub struct Answer {
    pub chart: String,
    pub values: String,
    pub inputs: String,
    pub manifest: String,
    pub warnings: Vec<Diagnostic>,
}

impl Cargo {
    /// `None` for the values of any other chart.
    pub fn read(values: &Value) -> Option<Self> {
        let cargo = Self::deserialize(values).ok()?;
        // The name becomes a path.
        let is_safe = cargo
            .label
            .crds
            .iter()
            .all(|name| hex::decode(name).is_ok());
        (cargo.label.format == FORMAT && is_safe).then_some(cargo)
    }

    /// The provider loads the chart in every plan, also where the `definitions` were created long ago.
    pub fn answer(self, carrier: &Path, definitions: &[Value]) -> Result<Answer> {
        let mut chart = carrier.to_owned();
        if let Some(name) = &self.label.crds {
            chart = Path::new(COPIES).join(name);
            copy(carrier, &chart, definitions)?;
        }
        Ok(Answer {
            chart: chart.display().to_string(),
            values: serde_yaml::to_string(&self.label).context("cannot write the values")?,
            inputs: self.inputs,
            // The provider reads it as Helm reads `--set-string`.
            manifest: self.manifest.replace('\\', r"\\").replace(',', r"\,"),
            warnings: Vec::new(),
        })
    }
}

pub fn name_for(definitions: &[Value]) -> Option<String> {
    let digest = Digest::of_bytes(json!(definitions).to_string().as_bytes());
    (!definitions.is_empty()).then(|| digest.mark(&Default::default()))
}

/// A JSON string in ASCII. Terraform would normalise other characters, and so change a file in a ConfigMap.
pub fn encode(manifest: &str) -> String {
    let mut ascii = String::with_capacity(manifest.len());
    for unit in json!(manifest).to_string().encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() => ascii.push(byte.into()),
            _ => ascii += &format!(r"\u{unit:04x}"),
        }
    }
    ascii
}

/// Another instance of the module may be using the same copy, so each file appears whole.
fn copy(carrier: &Path, folder: &Path, definitions: &[Value]) -> Result<()> {
    let mut files = Chart::load(carrier)?.files;
    if !definitions.is_empty() {
        files.insert(
            "crds/all.yaml".into(),
            manifest::stream_of(definitions).into(),
        );
    }
    for (name, bytes) in files {
        let file = folder.join(name);
        let attempt = format!("cannot write {}", file.display());
        fs::create_dir_all(file.parent().unwrap_or(folder)).context(&attempt)?;
        let draft = tempfile::NamedTempFile::new_in(COPIES).context(&attempt)?;
        fs::write(&draft, bytes).context(&attempt)?;
        draft.persist(&file).context(&attempt)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_is_handed_back_as_it_was_given() {
        let label = "format: 1\nchart: shop 1.5.0\nchanges:\n- + Secret/db\n\
            witness:\n  kind: Namespace\n  namespace: ''\n  name: kube-system\n  uid: a-b\n";
        let mut values: Value = serde_yaml::from_str(label).unwrap();
        values["inputs"] = "9b7d".into();
        values["manifest"] = r#""a: [1, 2]\n""#.into();
        let cargo = Cargo::read(&values).unwrap();
        let answer = cargo.answer(Path::new("becalm/chart"), &[]).unwrap();
        assert_eq!(answer.values, label);
        assert_eq!(answer.manifest, r#""a: [1\, 2]\\n""#);

        values["crds"] = "../../elsewhere".into();
        assert!(Cargo::read(&values).is_none());
    }

    #[test]
    fn a_manifest_travels_as_ascii() {
        assert_eq!(encode("e\u{301}: 🙂\n"), r#""e\u0301: \ud83d\ude42\n""#);
    }
}
