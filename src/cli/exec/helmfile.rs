//! helmfile can name its own Helm, and would then go past the `helm` that `becalm exec` puts on PATH.
//!
//! helmfile's flag and variable override every `helmBinary`, so becalm names itself there.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use crate::cli::common::environment;
use crate::diagnostic::{Diagnostic, Result};
use crate::helm::{Helm, SHIM_NAME};

/// Reaches a helmfile that a script starts.
pub const VARIABLE: &str = "HELMFILE_HELM_BINARY";
/// What helmfile reads when it is given no file.
const DEFAULT_FILES: [&str; 3] = ["helmfile.yaml", "helmfile.yaml.gotmpl", "helmfile.d"];

fn is_helmfile(command: &[OsString]) -> bool {
    Path::new(&command[0]).ends_with("helmfile")
}

/// The command's arguments, with `helm` as the Helm of a helmfile. Its older versions have only the flag.
pub fn arguments_with(command: &[OsString], helm: &Path) -> Vec<OsString> {
    let mut arguments = command[1..].to_vec();
    if is_helmfile(command) {
        // The last use of a flag counts.
        let end = arguments.iter().position(|word| word == "--");
        let end = end.unwrap_or(arguments.len());
        arguments.splice(end..end, ["--helm-binary".into(), helm.into()]);
    }
    arguments
}

/// A release must not move to another version of Helm unasked. `helm` is the one that becalm would run.
pub fn refuse_other_helm(command: &[OsString], helm: &Helm) -> Result<()> {
    if environment::variable("BECALM_HELM").is_some() {
        return Ok(());
    }
    let real = |program: &Path| fs::canonicalize(which::which(program).ok()?).ok();
    let own = std::env::current_exe().unwrap_or_default();
    for named in named_helms(command) {
        let program = real(&named);
        if named != Path::new(SHIM_NAME) && program != real(helm.program()) && program != real(&own)
        {
            let error = Diagnostic::new(format!(
                "helmfile names the Helm {}, but becalm would run {}",
                named.display(),
                helm.program().display()
            ));
            return Err(error.hint("name the Helm to use in BECALM_HELM"));
        }
    }
    Ok(())
}

/// As far as that shows without running helmfile.
fn named_helms(command: &[OsString]) -> Vec<PathBuf> {
    let flag = |short, long| {
        is_helmfile(command)
            .then(|| value_of(command, short, long))
            .flatten()
    };
    let stated = flag("-b", "--helm-binary").or(environment::variable(VARIABLE));
    if let Some(stated) = stated.filter(|name| name != SHIM_NAME) {
        return vec![stated.into()];
    }
    if !is_helmfile(command) {
        return Vec::new();
    }
    match flag("-f", "--file").or(environment::variable("HELMFILE_FILE_PATH")) {
        Some(path) => named_in(Path::new(&path)),
        None => DEFAULT_FILES
            .iter()
            .flat_map(|it| named_in(Path::new(it)))
            .collect(),
    }
}

/// The last use of a flag, as `-b helm`, `-bhelm`, `-b=helm`, `--helm-binary helm` or `--helm-binary=helm`.
fn value_of(command: &[OsString], short: &str, long: &str) -> Option<String> {
    let mut found = None;
    let mut words = command.iter().map(|word| word.to_string_lossy());
    while let Some(word) = words.next() {
        if word == short || word == long {
            found = words.next().map(String::from);
        } else if let Some(value) = word
            .strip_prefix(&format!("{long}="))
            .or(word.strip_prefix(short))
        {
            found = Some(value.trim_start_matches('=').into());
        }
    }
    found
}

/// Each `helmBinary` in a file or a folder of them. A helmfile is a template, so it is read by its lines.
fn named_in(path: &Path) -> Vec<PathBuf> {
    let files = match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
        Err(_) => vec![path.to_owned()],
    };
    let mut named = Vec::new();
    // To read a pipe would take its content from helmfile.
    for file in files.iter().filter(|file| file.is_file()) {
        let text = fs::read_to_string(file).unwrap_or_default();
        for line in text.trim_start_matches('\u{feff}').lines() {
            let Some(value) = line.strip_prefix("helmBinary:") else {
                continue;
            };
            let value = value.split(" #").next().unwrap_or_default();
            match value.trim().trim_matches(['"', '\'']) {
                "" => {}
                relative if relative.contains('/') => named.push(file.with_file_name(relative)),
                name => named.push(name.into()),
            }
        }
    }
    named
}

#[cfg(test)]
mod tests {
    use super::*;

    fn command(line: &str) -> Vec<OsString> {
        line.split(' ').map(OsString::from).collect()
    }

    #[test]
    fn the_helm_that_a_helmfile_names_is_found() {
        for flag in [
            "-b helm4",
            "-bhelm4",
            "-b=helm4",
            "-b a --helm-binary helm4",
            "--helm-binary=helm4",
        ] {
            let named = named_helms(&command(&format!("bin/helmfile sync {flag}")));
            assert_eq!(named, [Path::new("helm4")], "{flag}");
        }
        let folder = tempfile::tempdir().unwrap();
        let text = "\u{feff}helmBinary: \"bin/helm\" # pinned\r\n---\r\nhelmBinary: /opt/helm\r\n# helmBinary: old\r\n";
        fs::write(folder.path().join("a.yaml"), text).unwrap();
        assert_eq!(
            named_in(folder.path()),
            [folder.path().join("bin/helm"), "/opt/helm".into()]
        );
    }

    #[test]
    fn only_helmfile_gets_the_flag() {
        let arguments = |line| arguments_with(&command(line), Path::new("/shim/helm"));
        assert_eq!(
            arguments("helmfile -b a sync"),
            command("-b a sync --helm-binary /shim/helm")
        );
        assert_eq!(arguments("skaffold run -b a"), command("run -b a"));
    }
}
