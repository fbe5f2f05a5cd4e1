//! Helm 4 takes only plugins as post-renderers: writing becalm's, and running the user's.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use regex::{Captures, Regex};
use serde_json::{Value, json};

use super::program::link_to_self;
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::k8s::Object;
use crate::yaml::{self, path::items};

const MANIFEST: &str = "plugin.yaml";
const POST_RENDERER: &str = "postrenderer/v1";

/// The folders that Helm loads plugins from, as `helm env` would say without the cost of running it.
pub fn folders() -> Vec<PathBuf> {
    let set = |name: &str| env::var_os(name).filter(|value| !value.is_empty());
    if let Some(list) = set("HELM_PLUGINS") {
        return env::split_paths(&list).collect();
    }
    let in_home = if cfg!(target_os = "macos") {
        "Library"
    } else {
        ".local/share"
    };
    let data = set("XDG_DATA_HOME").map_or_else(
        || env::home_dir().unwrap_or_default().join(in_home),
        PathBuf::from,
    );
    vec![
        set("HELM_DATA_HOME")
            .map_or_else(|| data.join("helm"), PathBuf::from)
            .join("plugins"),
    ]
}

pub fn is_installed(name: &str) -> bool {
    let has_it = |shared: &PathBuf| !named(shared, name).is_empty();
    folders().iter().any(has_it)
}

/// Links each of the user's plugins into `folder`. Helm 4 finds no downloader plugin, such as the one
/// for `secrets://`, if HELM_PLUGINS names several folders.
pub(super) fn link_all_into(folder: &Path) -> Result<()> {
    let attempt = "cannot link Helm's plugins";
    for shared in folders() {
        let entries = match fs::read_dir(&shared) {
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            entries => entries.context(attempt)?,
        };
        for entry in entries {
            let entry = entry.context(attempt)?;
            let link = folder.join(entry.file_name());
            if entry.path().join(MANIFEST).exists() && !link.exists() {
                symlink(std::path::absolute(entry.path()).context(attempt)?, link)
                    .context(attempt)?;
            }
        }
    }
    Ok(())
}

/// Makes `folder` a post-renderer plugin that runs becalm under the plugin's name.
pub fn write(folder: &Path, name: &str) -> Result<()> {
    let attempt = format!("cannot write the plugin in {}", folder.display());
    fs::create_dir_all(folder).context(&attempt)?;
    // Helm splits a command at spaces before it expands variables, so only a link survives a path with spaces.
    let link = folder.join(name);
    if link.is_symlink() {
        fs::remove_file(&link).context(&attempt)?;
    }
    link_to_self(&link)?;
    let manifest = json!({
        "apiVersion": "v1",
        "type": POST_RENDERER,
        "name": name,
        "version": env!("CARGO_PKG_VERSION"),
        "runtime": "subprocess",
        "runtimeConfig": {"platformCommand": [{"command": format!("${{HELM_PLUGIN_DIR}}/{name}")}]},
    });
    fs::write(folder.join(MANIFEST), yaml::document(&manifest)).context(&attempt)
}

/// Helm 4 loads nothing from a folder in which two plugins share a name. So this gives another name to the plugin
/// behind `helm NAME`, if there is one, and returns it. In Helm 4's own format the command need not follow the name.
pub fn make_way_for(shared: &Path, name: &str) -> Result<Option<String>> {
    let is_legacy = |plugin: &Installed| plugin.manifest["apiVersion"].is_null();
    let Some(Installed {
        folder,
        manifest: legacy,
    }) = named(shared, name).into_iter().find(is_legacy)
    else {
        return Ok(None);
    };
    let attempt = format!("cannot rename the plugin in {}", folder.display());
    // A plugin that was installed from a folder is a link to it, and that folder is the user's.
    if folder.is_symlink() {
        let programs = fs::canonicalize(&folder).context(&attempt)?.join("bin");
        fs::remove_file(&folder)
            .and_then(|()| fs::create_dir(&folder))
            .context(&attempt)?;
        symlink(programs, folder.join("bin")).context(&attempt)?;
    }
    let new_name = format!("{name}-cli");
    let manifest = json!({
        "apiVersion": "v1",
        "type": "cli/v1",
        "name": new_name,
        "version": legacy["version"],
        "runtime": "subprocess",
        "config": {"usage": name, "shortHelp": legacy.text("usage"), "longHelp": legacy.text("description")},
        "runtimeConfig": {"platformCommand": legacy["platformCommand"]},
    });
    fs::write(folder.join(MANIFEST), yaml::document(&manifest)).context(&attempt)?;
    Ok(Some(new_name))
}

struct Installed {
    folder: PathBuf,
    manifest: Value,
}

fn named(shared: &Path, name: &str) -> Vec<Installed> {
    let read = |entry: fs::DirEntry| {
        let manifest: Value =
            serde_yaml::from_slice(&fs::read(entry.path().join(MANIFEST)).ok()?).ok()?;
        (manifest["name"] == name).then(|| Installed {
            folder: entry.path(),
            manifest,
        })
    };
    fs::read_dir(shared)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(read)
        .collect()
}

/// The command of an installed post-renderer plugin, as Helm would run it.
pub(super) fn command(name: &str) -> Result<Command> {
    let mut plugins = folders()
        .into_iter()
        .flat_map(|shared| named(&shared, name));
    let Installed { folder, manifest } = plugins
        .find(|plugin| plugin.manifest["type"] == POST_RENDERER)
        .ok_or_else(|| {
            Diagnostic::new(format!("there is no post-renderer plugin named {name}"))
                .hint("Helm 4 takes a plugin's name, not a path")
        })?;
    let chosen =
        for_this_platform(&manifest["runtimeConfig"]["platformCommand"]).ok_or_else(|| {
            Diagnostic::new(format!(
                "the post-renderer plugin {name} has no subprocess command for this platform"
            ))
        })?;
    let own = HashMap::from([
        ("HELM_PLUGIN_NAME", name.to_owned()),
        ("HELM_PLUGIN_DIR", folder.display().to_string()),
    ]);
    let variable = Regex::new(r"\$\{([^}]*)\}|\$(\w+)").context("invalid pattern")?;
    let lookup = |found: &Captures| {
        let name = found.extract::<1>().1[0];
        own.get(name)
            .cloned()
            .or_else(|| env::var(name).ok())
            .unwrap_or_default()
    };
    let words = chosen
        .text("command")
        .split(' ')
        .chain(items(&chosen["args"]).filter_map(Value::as_str));
    let mut words = words.map(|word| variable.replace_all(word, lookup).into_owned());
    let mut command = Command::new(words.next().unwrap_or_default());
    command.args(words).envs(&own);
    Ok(command)
}

/// The most specific entry that fits, by Go's names for systems and processors.
fn for_this_platform(commands: &Value) -> Option<&Value> {
    let os = env::consts::OS.replace("macos", "darwin");
    let arch = env::consts::ARCH
        .replace("x86_64", "amd64")
        .replace("aarch64", "arm64");
    [(os.as_str(), arch.as_str()), (&os, ""), ("", "")]
        .into_iter()
        .find_map(|(os, arch)| {
            items(commands).find(|entry| {
                entry.text("os").eq_ignore_ascii_case(os)
                    && entry.text("arch").eq_ignore_ascii_case(arch)
            })
        })
}
