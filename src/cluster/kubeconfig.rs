//! Reads kubeconfig files as leniently as client-go does.

use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use base64::prelude::*;
use kube::config::Kubeconfig;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

use crate::diagnostic::{Context, Diagnostic, Result};
use crate::helm::CommandLine;

/// The flag's file, or else those of KUBECONFIG that exist.
pub(super) fn files(line: &CommandLine) -> Vec<PathBuf> {
    if let Some(file) = line.value("kubeconfig").filter(|file| !file.is_empty()) {
        return vec![file.into()];
    }
    let mut files: Vec<PathBuf> = match env::var_os("KUBECONFIG") {
        Some(list) if !list.is_empty() => env::split_paths(&list).collect(),
        _ => Vec::from_iter(env::home_dir().map(|home| home.join(".kube/config"))),
    };
    files.retain(|file| file.is_file());
    files
}

/// The first file wins.
pub(super) fn merge(files: &[PathBuf]) -> Result<Kubeconfig> {
    let mut merged = Kubeconfig::default();
    for file in files {
        // The parser's message may quote the file, which holds credentials.
        let unreadable =
            || Diagnostic::new(format!("cannot read the kubeconfig {}", file.display()));
        let read = Kubeconfig::read_from(file).ok();
        let mut next = read
            .or_else(|| read_without_empty_strings(file))
            .ok_or_else(unreadable)?;
        unset_what_is_empty(&mut next);
        merged = merged.merge(next).map_err(|_| unreadable())?;
    }
    Ok(merged)
}

/// Helm warns of a kubeconfig that others may read.
pub(super) fn write_for_helm(file: &Path, text: &str) -> Result<()> {
    let mut options = fs::OpenOptions::new();
    let created = options.write(true).create_new(true).mode(0o600).open(file);
    created
        .and_then(|mut file| file.write_all(text.as_bytes()))
        .context("cannot write a kubeconfig for Helm")
}

/// For a file with an empty string where kube expects one of a few words, as in `interactiveMode: ""`.
fn read_without_empty_strings(file: &Path) -> Option<Kubeconfig> {
    let mut document: Value = serde_yaml::from_slice(&fs::read(file).ok()?).ok()?;
    tidy(&mut document, file.parent()?);
    serde_json::from_value(document).ok()
}

fn tidy(value: &mut Value, folder: &Path) {
    const PATHS: [&str; 4] = [
        "certificate-authority",
        "client-certificate",
        "client-key",
        "tokenFile",
    ];
    if let Value::Array(items) = value {
        items.iter_mut().for_each(|item| tidy(item, folder));
    }
    let Value::Object(fields) = value else {
        return;
    };
    fields.retain(|key, value| value != "" || ["name", "cluster"].contains(&key.as_str()));
    for (key, value) in fields {
        match value.as_str() {
            Some(path)
                if PATHS.contains(&key.as_str()) || key == "command" && path.contains('/') =>
            {
                *value = folder.join(path).to_string_lossy().into();
            }
            _ => tidy(value, folder),
        }
    }
}

/// To Go, an empty string is one that is not set.
fn unset_what_is_empty(kubeconfig: &mut Kubeconfig) {
    let (mut texts, mut paths) = (Vec::new(), Vec::new());
    texts.extend([
        &mut kubeconfig.current_context,
        &mut kubeconfig.kind,
        &mut kubeconfig.api_version,
    ]);
    for cluster in kubeconfig
        .clusters
        .iter_mut()
        .flat_map(|named| &mut named.cluster)
    {
        texts.extend([
            &mut cluster.server,
            &mut cluster.certificate_authority_data,
            &mut cluster.proxy_url,
            &mut cluster.tls_server_name,
        ]);
        paths.push(&mut cluster.certificate_authority);
    }
    for user in kubeconfig
        .auth_infos
        .iter_mut()
        .flat_map(|named| &mut named.auth_info)
    {
        texts.extend([
            &mut user.username,
            &mut user.client_certificate_data,
            &mut user.impersonate,
            &mut user.impersonate_uid,
        ]);
        paths.extend([
            &mut user.token_file,
            &mut user.client_certificate,
            &mut user.client_key,
        ]);
        for secret in [
            &mut user.token,
            &mut user.password,
            &mut user.client_key_data,
        ] {
            secret.take_if(|secret: &mut SecretString| secret.expose_secret().is_empty());
        }
    }
    for text in texts {
        text.take_if(|text| text.is_empty());
    }
    // kube has joined an empty path to the file's folder.
    for path in paths {
        path.take_if(|path| path.is_empty() || path.ends_with('/'));
    }
}

/// What a kubeconfig gives either in base64, which may be wrapped, or as a file.
pub(super) fn content(
    what: &str,
    data: Option<&str>,
    file: Option<&str>,
) -> Result<Option<Vec<u8>>> {
    if let Some(data) = data {
        let joined: String = data.split_whitespace().collect();
        // The decoder's message quotes a byte, which may be of a key.
        let invalid = |_| Diagnostic::new(format!("the kubeconfig's {what} is not base64"));
        return BASE64_STANDARD.decode(joined).map(Some).map_err(invalid);
    }
    let Some(file) = file else {
        return Ok(None);
    };
    fs::read(file)
        .map(Some)
        .context(format!("cannot read the {what} {file}"))
}
