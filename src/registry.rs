//! Asks a container registry which digest a tag stands for, with the user's Docker credentials.

use std::net::IpAddr;
use std::time::Duration;

use docker_credential::DockerCredential;
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference};

use crate::diagnostic::{Context, Diagnostic, Result};
use crate::helm::process;

/// For one image. Not knowing costs only a restart, so a deploy does not wait long.
const TIMEOUT: Duration = Duration::from_secs(10);
/// The name under which Docker keeps the login for Docker Hub.
const DOCKER_HUB_LOGIN: &str = "https://index.docker.io/v1/";
/// The user name that goes with an identity token in place of a password, as Azure's registry defines it.
const TOKEN_USER: &str = "00000000-0000-0000-0000-000000000000";

/// The digest of the image's manifest, or of its index if it has several platforms.
pub fn digest(image: &str) -> Result<String> {
    process::check_interrupt()?;
    let reference: Reference = image.parse().context("it is no image reference")?;
    let login = login(reference.registry());
    // The HTTP client takes the process's default. It is an error only if that is set already.
    #[allow(deprecated)]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let answer = ask(&reference, &login, ClientProtocol::Https);
    // As in Docker, only a registry on this machine may do without TLS.
    if answer.is_err() && is_loopback(reference.registry()) {
        return ask(&reference, &login, ClientProtocol::Http);
    }
    answer
}

fn ask(reference: &Reference, login: &RegistryAuth, protocol: ClientProtocol) -> Result<String> {
    let attempt = format!("cannot ask {}", reference.registry());
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .context(&attempt)?;
    let answer = runtime.block_on(async {
        let config = ClientConfig {
            protocol,
            ..ClientConfig::default()
        };
        let client = Client::try_from(config).context(&attempt)?;
        match tokio::time::timeout(TIMEOUT, client.fetch_manifest_digest(reference, login)).await {
            Ok(answer) => answer.context(&attempt),
            Err(_) => Err(Diagnostic::new(format!("{attempt}: it does not answer"))),
        }
    });
    // A lookup of the host's name may still be under way.
    runtime.shutdown_background();
    answer
}

/// Without a login that can be read, the registry is asked anonymously, and says whether that is enough.
fn login(registry: &str) -> RegistryAuth {
    let name = match registry {
        "docker.io" => DOCKER_HUB_LOGIN,
        other => other,
    };
    match docker_credential::get_credential(name) {
        Ok(DockerCredential::UsernamePassword(user, password)) => {
            RegistryAuth::Basic(user, password)
        }
        Ok(DockerCredential::IdentityToken(token)) => RegistryAuth::Basic(TOKEN_USER.into(), token),
        Err(_) => RegistryAuth::Anonymous,
    }
}

fn is_loopback(registry: &str) -> bool {
    let host = registry.rsplit_once(':').map_or(registry, |(host, _)| host);
    host == "localhost"
        || host
            .parse()
            .is_ok_and(|address: IpAddr| address.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_is_asked_without_tls() {
        for local in ["localhost", "localhost:5000", "127.0.0.1:5000"] {
            assert!(is_loopback(local), "{local}");
        }
        for remote in [
            "localhost.example.test",
            "192.0.2.1:5000",
            "127.0.0.1.example.test",
        ] {
            assert!(!is_loopback(remote), "{remote}");
        }
    }
}
