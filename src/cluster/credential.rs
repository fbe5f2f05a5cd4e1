//! The credentials that may change while becalm runs: a token file's, and a credential plugin's.

use std::fs;

use kube::config::AuthInfo;
use secrecy::ExposeSecret;

use super::connection::Connection;
use super::kubeconfig;
use super::plugin::Plugin;
use super::tls::Identity;
use crate::diagnostic::{Context, Diagnostic, Result};

#[derive(Clone, Default, PartialEq)]
pub(super) struct Credential {
    /// It goes before a token in the kubeconfig.
    pub token: Option<String>,
    pub identity: Option<Identity>,
}

impl Credential {
    /// The one to use now. `last` is the one that was used before, if any.
    pub fn current(
        connection: &Connection,
        plugin: Option<&Plugin>,
        last: Option<&Self>,
    ) -> Result<Self> {
        if let Some(plugin) = plugin {
            let grant = plugin.grant()?;
            return Ok(Self {
                token: grant.token,
                identity: grant.identity,
            });
        }
        let user = &connection.user;
        let mut credential = match last {
            Some(last) => last.clone(),
            None => Self {
                token: None,
                identity: identity(user)?,
            },
        };
        if let Some(file) = &user.token_file {
            match fs::read_to_string(file) {
                Ok(text) if !text.trim().is_empty() => credential.token = Some(text.trim().into()),
                // As in client-go, the token that is known stays in use while its file is away.
                _ if credential.token.is_some() || user.token.is_some() => {}
                Ok(_) => return Err(Diagnostic::new(format!("the token file {file} is empty"))),
                Err(error) => {
                    return Err(error).context(format!("cannot read the token file {file}"));
                }
            }
        }
        Ok(credential)
    }
}

fn identity(user: &AuthInfo) -> Result<Option<Identity>> {
    let (data, file) = (
        user.client_certificate_data.as_deref(),
        user.client_certificate.as_deref(),
    );
    let Some(certificate) = kubeconfig::content("client certificate", data, file)? else {
        return Ok(None);
    };
    let data = user
        .client_key_data
        .as_ref()
        .map(ExposeSecret::expose_secret);
    let key =
        kubeconfig::content("client key", data, user.client_key.as_deref())?.ok_or_else(|| {
            Diagnostic::new("the kubeconfig has a client certificate without its key")
        })?;
    Ok(Some(Identity { certificate, key }))
}
