//! Reaches the same cluster as Helm, as the same user.

use std::path::{Path, PathBuf};
use std::{env, fs};

use http::Uri;
use kube::Config;
use kube::config::{AuthInfo, Cluster, Kubeconfig};

use super::kubeconfig::{self, merge};
use super::proxy;
use super::tls::Trust;
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::helm::CommandLine;

const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// Where the API server is, and who the user is. Both have Helm's flags applied.
pub(super) struct Connection {
    pub server: Uri,
    pub proxy: Option<Uri>,
    pub trust: Trust,
    pub cluster: Cluster,
    pub user: AuthInfo,
    /// The user's name in the kubeconfig.
    pub user_name: String,
    pub namespace: String,
    /// The kubeconfig's files.
    pub files: Vec<PathBuf>,
}

/// What Helm's flags, or else its variables, say in place of the kubeconfig.
#[derive(Default)]
struct Overrides {
    context: Option<String>,
    namespace: Option<String>,
    server: Option<String>,
    authority_file: Option<String>,
    insecure: bool,
    tls_server_name: Option<String>,
    token: Option<String>,
    user: Option<String>,
    groups: Vec<String>,
    /// The namespace of the pod that becalm runs in, if it does.
    pod_namespace: Option<String>,
}

impl Overrides {
    fn read(line: &CommandLine) -> Self {
        let setting = |flag, variable| setting(line, flag, variable);
        let mut groups: Vec<String> = line.values("kube-as-group").map(String::from).collect();
        if groups.is_empty() {
            let listed = env::var("HELM_KUBEASGROUPS").unwrap_or_default();
            groups.extend(
                listed
                    .trim()
                    .split(',')
                    .filter(|group| !group.is_empty())
                    .map(String::from),
            );
        }
        Self {
            context: setting("kube-context", "HELM_KUBECONTEXT"),
            namespace: setting("namespace", "HELM_NAMESPACE"),
            server: setting("kube-apiserver", "HELM_KUBEAPISERVER"),
            authority_file: setting("kube-ca-file", "HELM_KUBECAFILE"),
            insecure: setting(
                "kube-insecure-skip-tls-verify",
                "HELM_KUBEINSECURE_SKIP_TLS_VERIFY",
            )
            .is_some_and(|value| ["1", "t", "true"].contains(&value.to_lowercase().as_str())),
            tls_server_name: setting("kube-tls-server-name", "HELM_KUBETLS_SERVER_NAME"),
            token: setting("kube-token", "HELM_KUBETOKEN"),
            user: setting("kube-as-user", "HELM_KUBEASUSER"),
            groups,
            pod_namespace: pod_namespace(),
        }
    }

    fn context(&self, kubeconfig: &Kubeconfig) -> Option<String> {
        self.context.clone().or(kubeconfig.current_context.clone())
    }

    fn edit_cluster(&self, cluster: &mut Cluster) {
        if let Some(server) = &self.server {
            cluster.server = Some(server.clone());
        }
        // The file's name for the certificate goes with the file's server.
        if self.server.is_some() || self.tls_server_name.is_some() {
            cluster.tls_server_name = self.tls_server_name.clone();
        }
        // A flag about trust replaces whatever the file says about it.
        if self.insecure || self.authority_file.is_some() {
            (
                cluster.certificate_authority,
                cluster.certificate_authority_data,
            ) = (self.authority_file.clone(), None);
            cluster.insecure_skip_tls_verify = Some(self.insecure);
        }
    }

    fn edit_user(&self, user: &mut AuthInfo) {
        if let Some(token) = self.token.clone() {
            (user.token, user.token_file, user.exec, user.auth_provider) =
                (Some(token.into()), None, None, None);
        }
        user.impersonate = self.user.clone().or(user.impersonate.take());
        if !self.groups.is_empty() {
            user.impersonate_groups = Some(self.groups.clone());
        }
    }
}

/// The flags that lead kubectl to the cluster of this command line.
pub fn kubectl_flags(line: &CommandLine) -> Vec<String> {
    let overrides = Overrides::read(line);
    let flags = [
        ("kubeconfig", line.value("kubeconfig").map(String::from)),
        ("context", overrides.context),
        ("server", overrides.server),
    ];
    flags
        .into_iter()
        .filter_map(|(flag, value)| Some(format!("--{flag}={}", value?)))
        .collect()
}

impl Connection {
    pub fn read(line: &CommandLine) -> Result<Self> {
        Self::resolve(kubeconfig::files(line), &Overrides::read(line))
    }

    /// Spells out the namespace and a chosen context, since a variable for either may have been set for one command.
    /// Leaves out a token.
    pub fn flags(&self, line: &CommandLine) -> String {
        let mut others = line.on_same_cluster(&[]);
        others.remove(&[
            "namespace",
            "kube-context",
            "kube-token",
            "burst-limit",
            "qps",
        ]);
        let mut words = vec!["-n".to_owned(), self.namespace.clone()];
        if let Some(context) = Overrides::read(line).context {
            words.extend(["--kube-context".into(), context]);
        }
        words.extend(others.arguments());
        // Only a NUL cannot be quoted, and no argument holds one.
        shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
    }

    fn resolve(files: Vec<PathBuf>, overrides: &Overrides) -> Result<Self> {
        let kubeconfig = merge(&files)?;
        let Selected {
            context,
            mut cluster,
            mut user,
        } = match overrides.context(&kubeconfig) {
            Some(name) => select(kubeconfig, &name)?,
            None if overrides.server.is_some() => Selected::default(),
            None => in_pod()?,
        };
        overrides.edit_cluster(&mut cluster);
        overrides.edit_user(&mut user);
        let server = address(&cluster)?;
        let namespaces = [
            overrides.namespace.clone(),
            context.namespace,
            overrides.pod_namespace.clone(),
        ];
        let namespace = namespaces.into_iter().flatten().find(|it| !it.is_empty());
        Ok(Self {
            proxy: proxy::choose(&server, cluster.proxy_url.as_deref(), |name| {
                env::var(name).ok()
            })?,
            trust: trust(&cluster)?,
            server,
            cluster,
            user,
            user_name: context.user.unwrap_or_default(),
            namespace: namespace.unwrap_or("default".into()),
            files,
        })
    }
}

/// A context, with the cluster and the user that it names.
#[derive(Default)]
struct Selected {
    context: kube::config::Context,
    cluster: Cluster,
    user: AuthInfo,
}

fn select(kubeconfig: Kubeconfig, name: &str) -> Result<Selected> {
    let context = kubeconfig.contexts.into_iter().find(|it| it.name == name);
    let Some(context) = context.and_then(|it| it.context) else {
        return Err(Diagnostic::new(format!(
            "cannot use the kubeconfig: it has no context {name}"
        )));
    };
    // Flags may supply what is missing of these.
    let cluster = kubeconfig
        .clusters
        .into_iter()
        .find(|it| it.name == context.cluster);
    let user = kubeconfig
        .auth_infos
        .into_iter()
        .find(|it| Some(&it.name) == context.user.as_ref());
    Ok(Selected {
        context,
        cluster: cluster.and_then(|it| it.cluster).unwrap_or_default(),
        user: user.and_then(|it| it.auth_info).unwrap_or_default(),
    })
}

fn in_pod() -> Result<Selected> {
    let config = Config::incluster().map_err(|_| {
        Diagnostic::new("the cluster is unreachable: no kubeconfig names a context")
            .hint("set KUBECONFIG or --kube-context")
    })?;
    let cluster = Cluster {
        server: Some(config.cluster_url.to_string()),
        certificate_authority: Some(format!("{SERVICE_ACCOUNT}/ca.crt")),
        ..Cluster::default()
    };
    Ok(Selected {
        cluster,
        user: config.auth_info,
        ..Selected::default()
    })
}

fn address(cluster: &Cluster) -> Result<Uri> {
    let Some(server) = &cluster.server else {
        return Err(Diagnostic::new(
            "cannot use the kubeconfig: the context's cluster has no server",
        ));
    };
    let scheme = if server.contains("://") {
        ""
    } else {
        "https://"
    };
    format!("{scheme}{server}")
        .parse()
        .context("cannot use the server's address")
}

fn trust(cluster: &Cluster) -> Result<Trust> {
    if cluster.insecure_skip_tls_verify == Some(true) {
        return Ok(Trust::Any);
    }
    let (data, file) = (
        cluster.certificate_authority_data.as_deref(),
        cluster.certificate_authority.as_deref(),
    );
    Ok(
        match kubeconfig::content("certificate authority", data, file)? {
            Some(pem) => Trust::Authorities(pem),
            None => Trust::System,
        },
    )
}

/// In a pod, Helm falls back on the pod's namespace even when a kubeconfig names another cluster.
fn pod_namespace() -> Option<String> {
    let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
    let account = Path::new(SERVICE_ACCOUNT);
    let is_in_pod = variable("KUBERNETES_SERVICE_HOST").is_some()
        && variable("KUBERNETES_SERVICE_PORT").is_some()
        && account.join("token").is_file();
    if !is_in_pod {
        return None;
    }
    if let Some(namespace) = variable("POD_NAMESPACE") {
        return Some(namespace);
    }
    let mounted = fs::read_to_string(account.join("namespace")).ok()?;
    Some(mounted.trim().to_owned())
}

pub struct Contexts {
    pub all: Vec<String>,
    /// The one that Helm would use.
    pub chosen: Option<String>,
}

pub fn contexts(line: &CommandLine) -> Result<Contexts> {
    let kubeconfig = merge(&kubeconfig::files(line))?;
    let chosen = Overrides::read(line).context(&kubeconfig);
    Ok(Contexts {
        all: kubeconfig
            .contexts
            .into_iter()
            .map(|context| context.name)
            .collect(),
        chosen,
    })
}

fn setting(line: &CommandLine, flag: &str, variable: &str) -> Option<String> {
    line.value(flag)
        .map(String::from)
        .or_else(|| env::var(variable).ok())
        .filter(|value| !value.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    const SHOP: &str = "
current-context: shop
contexts: [{name: shop, context: {cluster: shop, namespace: ''}}]
clusters: [{name: shop, cluster: {server: 'https://shop.example.test', tls-server-name: inner.example.test}}]
";

    fn resolved(files: &[&str], overrides: Overrides) -> Connection {
        let folder = tempfile::tempdir().unwrap();
        let paths: Vec<PathBuf> = (0..files.len())
            .map(|index| folder.path().join(index.to_string()))
            .collect();
        paths
            .iter()
            .zip(files)
            .for_each(|(path, text)| fs::write(path, text).unwrap());
        Connection::resolve(paths, &overrides).unwrap()
    }

    #[test]
    fn an_empty_current_context_gives_way_to_a_later_file() {
        let config = resolved(&["current-context: ''", SHOP], Overrides::default());
        assert_eq!(config.server.host(), Some("shop.example.test"));
    }

    #[test]
    fn a_context_without_a_namespace_means_the_pods_or_the_default() {
        assert_eq!(resolved(&[SHOP], Overrides::default()).namespace, "default");
        let in_pod = || Overrides {
            pod_namespace: Some("runners".into()),
            ..Overrides::default()
        };
        assert_eq!(resolved(&[SHOP], in_pod()).namespace, "runners");
        assert_eq!(
            resolved(&[&SHOP.replace("''", "eu")], in_pod()).namespace,
            "eu"
        );
        assert_eq!(
            resolved(
                &[SHOP],
                Overrides {
                    namespace: Some("us".into()),
                    ..in_pod()
                }
            )
            .namespace,
            "us"
        );
    }

    #[test]
    fn another_server_drops_the_files_name_for_the_certificate() {
        for files in [&[SHOP][..], &[]] {
            let config = resolved(
                files,
                Overrides {
                    server: Some("other.example.test".into()),
                    ..Overrides::default()
                },
            );
            assert_eq!(config.server, "https://other.example.test/");
            assert_eq!(config.cluster.tls_server_name, None);
        }
    }
}
