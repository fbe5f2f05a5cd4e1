//! Runs a kubeconfig's credential plugin, once for as long as its answer is good.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal};
use std::process::{Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};

use base64::prelude::*;
use jiff::Timestamp;
use kube::config::{ExecConfig, ExecInteractiveMode};
use serde_json::{Value, json};

use super::connection::Connection;
use super::tls::{Identity, Trust};
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::helm::process;
use crate::k8s::Object;

/// The extension of a cluster that is meant for its plugin.
const EXTENSION: &str = "client.authentication.k8s.io/exec";

/// By plugin and cluster. One command may connect several times.
static GRANTS: Mutex<BTreeMap<String, Grant>> = Mutex::new(BTreeMap::new());

#[derive(Clone)]
pub(super) struct Plugin {
    pub exec: ExecConfig,
    /// What `provideClusterInfo` tells it.
    cluster: Value,
}

/// A plugin's answer.
#[derive(Clone)]
pub(super) struct Grant {
    pub token: Option<String>,
    pub identity: Option<Identity>,
    pub expires: Option<Timestamp>,
    /// The whole `ExecCredential`, in JSON.
    pub text: String,
}

fn grants() -> MutexGuard<'static, BTreeMap<String, Grant>> {
    GRANTS.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Plugin {
    /// As in client-go, any other credential goes before a plugin.
    pub fn of(connection: &Connection) -> Option<Self> {
        let (user, cluster) = (&connection.user, &connection.cluster);
        let others = [
            &user.token_file,
            &user.username,
            &user.client_certificate,
            &user.client_certificate_data,
        ];
        if user.token.is_some() || others.iter().any(|other| other.is_some()) {
            return None;
        }
        let authority = match &connection.trust {
            Trust::Authorities(pem) => Some(BASE64_STANDARD.encode(pem)),
            Trust::Any | Trust::System => None,
        };
        let extension = cluster
            .extensions
            .iter()
            .flatten()
            .find(|it| it.name == EXTENSION);
        let mut cluster = json!({
            "server": cluster.server,
            "tls-server-name": cluster.tls_server_name,
            "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
            "certificate-authority-data": authority,
            "proxy-url": cluster.proxy_url,
            "config": extension.map(|it| &it.extension),
        });
        cluster.as_object_mut()?.retain(|_, value| !value.is_null());
        Some(Self {
            exec: user.exec.clone()?,
            cluster,
        })
    }

    pub fn program(&self) -> &str {
        self.exec.command.as_deref().unwrap_or_default()
    }

    pub fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        self.exec.env.iter().flatten().filter_map(|entry| {
            let value = entry.get("value").map_or("", String::as_str);
            Some((entry.get("name")?.as_str(), value))
        })
    }

    fn key(&self) -> String {
        json!([self.exec, self.cluster]).to_string()
    }

    /// The lock is held while the plugin runs, so that many threads ask once.
    pub fn grant(&self) -> Result<Grant> {
        let mut grants = grants();
        if let Some(grant) = grants.get(&self.key())
            && grant.expires.is_none_or(|expiry| Timestamp::now() < expiry)
        {
            return Ok(grant.clone());
        }
        let grant = self.run()?;
        grants.insert(self.key(), grant.clone());
        Ok(grant)
    }

    /// For a credential that the server has turned down. Another thread may already have got a new one.
    pub fn forget(&self, token: &Option<String>, identity: &Option<Identity>) {
        let key = self.key();
        grants().retain(|other, grant| {
            *other != key || grant.token != *token || grant.identity != *identity
        });
    }

    /// No error quotes the plugin's arguments, variables or output.
    fn run(&self) -> Result<Grant> {
        let name = format!("the credential plugin {}", self.program());
        let mode = &self.exec.interactive_mode;
        let is_interactive = *mode != Some(ExecInteractiveMode::Never) && io::stdin().is_terminal();
        if *mode == Some(ExecInteractiveMode::Always) && !is_interactive {
            return Err(Diagnostic::new(format!(
                "{name} needs a terminal, and standard input is not one"
            )));
        }
        let mut question = json!({
            "apiVersion": self.exec.api_version,
            "kind": "ExecCredential",
            "spec": {"interactive": is_interactive},
        });
        if self.exec.provide_cluster_info {
            question["spec"]["cluster"] = self.cluster.clone();
        }
        let mut command = Command::new(self.program());
        command
            .args(self.exec.args.iter().flatten())
            .envs(self.variables());
        command
            .env("KUBERNETES_EXEC_INFO", question.to_string())
            .stdout(Stdio::piped());
        if !is_interactive {
            command.stdin(Stdio::null());
        }
        tracing::debug!(program = self.program(), "running the credential plugin");
        let running = process::spawn(&mut command, None).map_err(|cause| {
            Diagnostic::new(format!("{name} did not start"))
                .detail(cause.to_string())
                .detail(self.exec.install_hint.as_deref().unwrap_or_default())
        })?;
        let printed = process::stdout_of(&name, running.wait()?)?;
        Grant::read(&printed).context(format!("cannot use what {name} printed"))
    }
}

impl Grant {
    fn read(printed: &str) -> std::result::Result<Self, &'static str> {
        let answer: Value = serde_json::from_str(printed)
            .or_else(|_| serde_yaml::from_str(printed))
            .map_err(|_| "it is neither JSON nor YAML")?;
        let field = |key| Some(answer["status"].text(key)).filter(|text| !text.is_empty());
        let identity = field("clientCertificateData").zip(field("clientKeyData"));
        if field("token").is_none() && identity.is_none() {
            return Err("it has neither a token nor a certificate with its key");
        }
        let expires = field("expirationTimestamp").map(str::parse).transpose();
        Ok(Self {
            token: field("token").map(String::from),
            identity: identity.map(|(certificate, key)| Identity {
                certificate: certificate.into(),
                key: key.into(),
            }),
            expires: expires.map_err(|_| "its expirationTimestamp is not a time")?,
            text: answer.to_string(),
        })
    }
}
