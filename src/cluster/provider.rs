//! Reaches a cluster by the settings of Terraform's Helm provider: its attribute `kubernetes`, and its variables.

use std::path::{self, Path, PathBuf};
use std::{env, io};

use base64::prelude::*;
use serde_json::{Value, json};

use super::kubeconfig;
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::helm::{CommandLine, switch_value};
use crate::k8s::Object;
use crate::yaml::path::{entries, items};

const CONTEXT: &str = "terraform";

/// Each setting that has a variable. The attribute wins.
const VARIABLES: [(&str, &str); 14] = [
    ("host", "KUBE_HOST"),
    ("username", "KUBE_USER"),
    ("password", "KUBE_PASSWORD"),
    ("insecure", "KUBE_INSECURE"),
    ("tls_server_name", "KUBE_TLS_SERVER_NAME"),
    ("client_certificate", "KUBE_CLIENT_CERT_DATA"),
    ("client_key", "KUBE_CLIENT_KEY_DATA"),
    ("cluster_ca_certificate", "KUBE_CLUSTER_CA_CERT_DATA"),
    ("config_path", "KUBE_CONFIG_PATH"),
    ("config_context", "KUBE_CTX"),
    ("config_context_auth_info", "KUBE_CTX_AUTH_INFO"),
    ("config_context_cluster", "KUBE_CTX_CLUSTER"),
    ("token", "KUBE_TOKEN"),
    ("proxy_url", "KUBE_PROXY_URL"),
];

/// Points `line` at a kubeconfig in `folder` that means what the settings do. With none, it goes where Helm would.
pub fn connect_by(attribute: &Value, line: &mut CommandLine, folder: &Path) -> Result<()> {
    let settings = settings(attribute, |name| env::var(name).ok());
    if entries(&settings).next().is_none() {
        return Ok(());
    }
    let mut files = files(&settings);
    if files.is_empty() && settings["host"].is_null() {
        files = kubeconfig::files(line);
    }
    // The paths in a kubeconfig start from its folder.
    let files: io::Result<Vec<PathBuf>> = files.iter().map(path::absolute).collect();
    let base = kubeconfig::merge(&files.context("cannot find the kubeconfig")?)?;
    let text = overlay(&json!(base), &settings)?.to_string();
    let file = folder.join("kubeconfig");
    kubeconfig::write_for_helm(&file, &text)?;
    line.add("kubeconfig", &file.display().to_string());
    line.add("kube-context", CONTEXT);
    Ok(())
}

/// Those that are set, by the attribute's names.
fn settings(attribute: &Value, variable: impl Fn(&str) -> Option<String>) -> Value {
    let mut settings = serde_json::Map::new();
    for (key, name) in VARIABLES {
        settings.extend(variable(name).map(|value| (key.to_owned(), value.into())));
    }
    for (key, value) in entries(attribute).filter(|(_, value)| !value.is_null()) {
        settings.insert(key.clone(), value.clone());
    }
    // Unlike the others, this variable wins.
    if let Some(list) = variable("KUBE_CONFIG_PATHS").filter(|list| !list.is_empty()) {
        settings.remove("config_path");
        settings.insert("config_paths".into(), list.split(':').collect());
    }
    settings.retain(|_, value| value != "");
    settings.into()
}

fn files(settings: &Value) -> Vec<PathBuf> {
    let names = [&settings["config_path"]].into_iter();
    let mut files = Vec::new();
    for name in names
        .chain(items(&settings["config_paths"]))
        .filter_map(Value::as_str)
    {
        files.push(match (name.strip_prefix("~/"), env::home_dir()) {
            (Some(inside), Some(home)) => home.join(inside),
            _ => name.into(),
        });
    }
    // Of several, client-go passes over those that are missing.
    if files.len() > 1 {
        files.retain(|file| file.exists());
    }
    files
}

/// A kubeconfig of one context: the one that the settings pick from `base`, with their values in place of its own.
fn overlay(base: &Value, settings: &Value) -> Result<Value> {
    let pick = |list: &str, section: &str, setting: &str, default: &Value| {
        let name = settings.get(setting).unwrap_or(default);
        match items(&base[list]).find(|entry| entry["name"] == *name) {
            Some(entry) if entry[section].is_object() => Ok(entry[section].clone()),
            None if !settings[setting].is_null() => Err(Diagnostic::new(format!(
                "cannot use the kubeconfig: it has no {section} {}",
                settings.text(setting)
            ))),
            _ => Ok(json!({})),
        }
    };
    let context = pick(
        "contexts",
        "context",
        "config_context",
        &base["current-context"],
    )?;
    let mut cluster = pick(
        "clusters",
        "cluster",
        "config_context_cluster",
        &context["cluster"],
    )?;
    let mut user = pick(
        "users",
        "user",
        "config_context_auth_info",
        &context["user"],
    )?;
    overlay_cluster(&mut cluster, settings);
    overlay_user(&mut user, settings);
    Ok(json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": CONTEXT,
        "contexts": [{"name": CONTEXT, "context": {"cluster": CONTEXT, "user": CONTEXT}}],
        "clusters": [{"name": CONTEXT, "cluster": cluster}],
        "users": [{"name": CONTEXT, "user": user}],
    }))
}

fn overlay_cluster(cluster: &mut Value, settings: &Value) {
    copy(settings, "host", cluster, "server");
    copy(settings, "tls_server_name", cluster, "tls-server-name");
    copy(settings, "proxy_url", cluster, "proxy-url");
    copy_pem(
        settings,
        "cluster_ca_certificate",
        cluster,
        "certificate-authority",
    );
    if settings["insecure"] == true || switch_value(settings.text("insecure")) == Some(true) {
        remove(
            cluster,
            &["certificate-authority", "certificate-authority-data"],
        );
        cluster["insecure-skip-tls-verify"] = true.into();
    }
}

fn overlay_user(user: &mut Value, settings: &Value) {
    if let Some(exec) = settings.get("exec") {
        let variables =
            entries(&exec["env"]).map(|(name, value)| json!({"name": name, "value": value}));
        user["exec"] = json!({
            "apiVersion": exec["api_version"],
            "command": exec["command"],
            "args": Vec::from_iter(items(&exec["args"])),
            "env": Vec::from_iter(variables),
            "interactiveMode": "IfAvailable",
        });
    }
    if !settings["token"].is_null() {
        remove(user, &["tokenFile", "exec", "auth-provider"]);
    }
    for key in ["token", "username", "password"] {
        copy(settings, key, user, key);
    }
    copy_pem(settings, "client_certificate", user, "client-certificate");
    copy_pem(settings, "client_key", user, "client-key");
}

fn copy(settings: &Value, setting: &str, section: &mut Value, key: &str) {
    if let Some(value) = settings.get(setting) {
        section[key] = value.clone();
    }
}

/// `key` is the one that names a file.
fn copy_pem(settings: &Value, setting: &str, section: &mut Value, key: &str) {
    if let Some(pem) = settings[setting].as_str() {
        remove(section, &[key]);
        section[format!("{key}-data")] = BASE64_STANDARD.encode(pem).into();
    }
}

fn remove(section: &mut Value, keys: &[&str]) {
    if let Some(fields) = section.as_object_mut() {
        fields.retain(|key, _| !keys.contains(&key.as_str()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn base() -> Value {
        json!({
            "current-context": "eu",
            "contexts": [
                {"name": "eu", "context": {"cluster": "eu", "user": "me"}},
                {"name": "us", "context": {"cluster": "us", "user": "me"}},
            ],
            "clusters": [
                {"name": "eu", "cluster": {"server": "https://eu.example.test"}},
                {"name": "us", "cluster": {"server": "https://us.example.test", "certificate-authority": "/us.crt"}},
            ],
            "users": [{"name": "me", "user": {"tokenFile": "/token"}}],
        })
    }

    #[test]
    fn the_attribute_wins_over_a_variable_and_both_over_the_file() {
        let variable = |name: &str| match name {
            "KUBE_CTX" => Some("eu".into()),
            "KUBE_TOKEN" => Some("stated".into()),
            _ => None,
        };
        let attribute =
            json!({"config_context": "us", "cluster_ca_certificate": "PEM", "token": null});
        let config = overlay(&base(), &settings(&attribute, variable)).unwrap();
        assert_eq!(
            config["clusters"][0]["cluster"],
            json!({"server": "https://us.example.test", "certificate-authority-data": "UEVN"})
        );
        assert_eq!(config["users"][0]["user"], json!({"token": "stated"}));
    }

    #[test]
    fn a_context_that_the_file_lacks_is_not_replaced_by_its_current_one() {
        let error = overlay(&base(), &json!({"config_context": "asia"})).unwrap_err();
        assert!(error.to_string().contains("no context asia"));
    }
}
