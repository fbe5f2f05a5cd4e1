//! Lends each Helm the answer that becalm got from a credential plugin, so that the user is asked once.
//!
//! A private kubeconfig goes before the user's, and replaces the plugin with a script from Helm's environment. So no
//! file and no command line holds a credential. The script gives becalm's answer when a Helm first asks. A Helm asks
//! again only when that has expired or was turned down, and then the script runs the real plugin.

use std::env;
use std::ffi::OsString;

use kube::config::{ExecConfig, ExecInteractiveMode};
use serde_json::json;

use super::connection::Connection;
use super::kubeconfig;
use super::plugin::Plugin;
use crate::diagnostic::Result;
use crate::helm::{PrivateFolder, process};

const SCRIPT_VARIABLE: &str = "BECALM_CREDENTIAL_SCRIPT";

pub(super) struct Loan {
    plugin: Plugin,
    /// The value of KUBECONFIG for Helm.
    kubeconfigs: OsString,
    /// Holds the private kubeconfig, and an empty folder for each Helm that has asked.
    folder: PrivateFolder,
}

impl Loan {
    /// `None` if a list of paths or a shell cannot express this set-up. Helm then runs the plugin itself.
    pub fn new(connection: &Connection, plugin: &Plugin) -> Result<Option<Self>> {
        let folder = process::private_folder()?;
        let file = folder.path().join("kubeconfig");
        let Ok(kubeconfigs) = env::join_paths([&file].into_iter().chain(&connection.files)) else {
            return Ok(None);
        };
        if !plugin.variables().all(|(name, _)| is_shell_name(name)) {
            return Ok(None);
        }
        // A Helm that only renders has no terminal, and needs none for the script.
        let mode = match plugin.exec.interactive_mode {
            Some(ExecInteractiveMode::Never) => ExecInteractiveMode::Never,
            _ => ExecInteractiveMode::IfAvailable,
        };
        let mut user = connection.user.clone();
        (user.password, user.client_key_data) = (None, None);
        user.other.clear();
        user.exec = Some(ExecConfig {
            command: Some("/bin/sh".into()),
            args: Some(vec!["-c".into(), format!("eval \"${SCRIPT_VARIABLE}\"")]),
            env: None,
            interactive_mode: Some(mode),
            ..plugin.exec.clone()
        });
        let users = json!([{"name": connection.user_name, "user": user}]);
        let text = json!({"apiVersion": "v1", "kind": "Config", "users": users}).to_string();
        kubeconfig::write_for_helm(&file, &text)?;
        Ok(Some(Self {
            plugin: plugin.clone(),
            kubeconfigs,
            folder,
        }))
    }

    /// For a Helm that starts now. With none, it runs the plugin itself, and reports what is wrong with it.
    pub fn variables(&self) -> Vec<(&'static str, OsString)> {
        match self.script() {
            Some(script) => vec![
                ("KUBECONFIG", self.kubeconfigs.clone()),
                (SCRIPT_VARIABLE, script.into()),
            ],
            None => Vec::new(),
        }
    }

    fn script(&self) -> Option<String> {
        let quote = |text: &str| Some(shlex::try_quote(text).ok()?.into_owned());
        let grant = self.plugin.grant().ok()?;
        let mut may_lend = format!(
            "mkdir {}/$PPID 2>/dev/null",
            quote(self.folder.path().to_str()?)?
        );
        if let Some(expiry) = grant.expires {
            may_lend += &format!(" && [ \"$(date +%s)\" -lt {} ]", expiry.as_second());
        }
        let mut script = format!("unset {SCRIPT_VARIABLE}\n");
        script += &format!(
            "if {may_lend}; then printf %s {}; exit; fi\n",
            quote(&grant.text)?
        );
        for (name, value) in self.plugin.variables() {
            script += &format!("export {name}={}\n", quote(value)?);
        }
        script += &format!("exec {}", quote(self.plugin.program())?);
        for argument in self.plugin.exec.args.iter().flatten() {
            script += &format!(" {}", quote(argument)?);
        }
        Some(script)
    }
}

fn is_shell_name(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name
            .chars()
            .all(|it| it.is_ascii_alphanumeric() || it == '_')
}
