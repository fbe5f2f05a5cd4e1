//! What Helm prints for a dry run, without its secrets.
//!
//! Plain Helm shows throwaway passwords there. Under becalm they are the ones in force.

use serde_json::Value;

use super::command_line::CommandLine;
use crate::k8s::manifest;
use crate::secrets::Redactor;
use crate::yaml::path::{Path, Step};
use crate::yaml::{self, Tree};

/// Each of these lines comes before a YAML document.
const DIVIDERS: [&str; 5] = [
    "---",
    "USER-SUPPLIED VALUES:",
    "COMPUTED VALUES:",
    "HOOKS:",
    "MANIFEST:",
];
const NOTES: &str = "\nNOTES:\n";

/// The format in which Helm prints the release.
#[derive(Clone, Copy)]
pub enum DryRun {
    Table,
    Json,
    Yaml,
}

impl DryRun {
    /// `helm template` takes `--dry-run` too, and prints a manifest that is to be applied.
    pub fn of(line: &CommandLine) -> Option<Self> {
        if !line.is_on("dry-run") || line.subcommand() == "template" {
            return None;
        }
        Some(match line.value("output") {
            Some("json") => Self::Json,
            Some("yaml") => Self::Yaml,
            _ => Self::Table,
        })
    }

    pub fn redact(self, printed: &str, redactor: &Redactor) -> String {
        let redacted = match self {
            Self::Table => Some(of_table(printed, redactor)),
            Self::Json => serde_json::from_str(printed)
                .ok()
                .map(|it| format!("{}\n", of_release(it, redactor))),
            Self::Yaml => Tree::parse(printed)
                .ok()
                .map(|it| yaml::document(&of_release(it.value(), redactor))),
        };
        // A Helm that fails prints no release.
        match redacted {
            Some(text) if !printed.trim().is_empty() => text,
            _ => redactor.prose(printed),
        }
    }
}

fn of_release(mut release: Value, redactor: &Redactor) -> Value {
    let paths_in = |list: Path, key: &str| -> Vec<Path> {
        let count = list.get(&release).as_array().map_or(0, Vec::len);
        (0..count)
            .map(|index| list.then(Step::Index(index)).key(key))
            .collect()
    };
    let mut manifests = paths_in(Path::keys(["hooks"]), "manifest");
    manifests.push(Path::keys(["manifest"]));
    // The chart's files are in base64, and some are packed besides.
    let files = ["templates", "files"].map(|list| paths_in(Path::keys(["chart", list]), "data"));
    for file in files.concat() {
        file.set(&mut release, "".into());
    }
    let mut shown = redactor.value("", &release);
    for path in manifests {
        if let Some(stream) = path.get(&release).as_str() {
            path.set(&mut shown, of_documents(stream, redactor).into());
        }
    }
    shown
}

fn of_table(table: &str, redactor: &Redactor) -> String {
    let (documents, notes) = table.split_at(table.find(NOTES).unwrap_or(table.len()));
    of_documents(documents, redactor) + &redactor.prose(notes)
}

fn of_documents(text: &str, redactor: &Redactor) -> String {
    let (mut shown, mut document) = (String::new(), String::new());
    for line in text.split_inclusive('\n') {
        if DIVIDERS.contains(&line.trim_end()) {
            shown += &of_document(&std::mem::take(&mut document), redactor);
            shown += line;
        } else if line.trim_start().starts_with('#') {
            document += &redactor.prose(line);
        } else {
            document += line;
        }
    }
    shown + &of_document(&document, redactor)
}

fn of_document(text: &str, redactor: &Redactor) -> String {
    let Ok(tree) = Tree::parse(text) else {
        return redactor.prose(text);
    };
    let mut value = tree.value();
    for object in manifest::objects_in(&mut value) {
        *object = redactor.object(object);
    }
    // No field holds a comment at the end of a line, or a key.
    match tree.rewrite(&value) {
        Ok(edited) => redactor.apply(edited.as_deref().unwrap_or(text)),
        Err(_) => redactor.apply(&yaml::document(&value)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const SECRET: &str =
        "---\n# Source: a.yaml\napiVersion: v1\nkind: Secret\nstringData:\n  pin: '12'\n";

    fn redact(format: DryRun, printed: &str) -> String {
        format.redact(printed, &Redactor::new([], &["hunter22".into()]))
    }

    #[test]
    fn a_table_keeps_its_form() {
        let table = format!(
            "NAME: shop\nCOMPUTED VALUES:\ndbPassword: x\nHOOKS:\nMANIFEST:\n{SECRET}\nNOTES:\nLog in with hunter22\n"
        );
        let expected = table
            .replace(": x", ": (hidden)")
            .replace("hunter22", "(hidden)");
        let shown = redact(DryRun::Table, &table).replace('"', "");
        assert_eq!(shown, expected.replace("'12'", "(hidden)"));
    }

    #[test]
    fn json_and_yaml_stay_what_they_are() {
        let release = json!({
            "name": "shop", "manifest": SECRET, "hooks": [{"manifest": SECRET}], "config": {"token": "x"},
            "chart": {"files": [{"name": "a", "data": "eA=="}]}, "info": {"notes": "use hunter22"},
        });
        let json = serde_json::from_str(&redact(DryRun::Json, &release.to_string())).unwrap();
        let yaml = redact(DryRun::Yaml, &yaml::document(&release));
        for shown in [json, Tree::parse(&yaml).unwrap().value()] {
            for stream in [&shown["manifest"], &shown["hooks"][0]["manifest"]] {
                let objects = manifest::objects(stream.as_str().unwrap()).unwrap();
                assert_eq!(objects[0]["stringData"]["pin"], "(hidden)");
            }
            assert_eq!(shown["name"], "shop");
            assert_eq!(shown["config"]["token"], "(hidden)");
            assert_eq!(shown["info"]["notes"], "use (hidden)");
            assert_eq!(shown["chart"]["files"][0]["data"], "");
        }
    }
}
