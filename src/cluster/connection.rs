//! Reaches the same cluster as Helm, as the same user.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::{env, fs};

use kube::Config;
use kube::config::{AuthInfo, Cluster, KubeConfigOptions, Kubeconfig, NamedCluster, NamedContext};

use crate::diagnostic::{Context, Diagnostic, Result};
use crate::helm::CommandLine;

const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
/// The context and cluster that stand in for a kubeconfig when only flags name the server.
const FROM_FLAGS: &str = "from-flags";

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
            cluster.server = Some(if server.contains("://") {
                server.clone()
            } else {
                format!("https://{server}")
            });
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

pub(super) async fn config(line: &CommandLine) -> Result<Config> {
    resolve(kubeconfig(line)?, &Overrides::read(line)).await
}

async fn resolve(mut kubeconfig: Kubeconfig, overrides: &Overrides) -> Result<Config> {
    let mut name = overrides.context(&kubeconfig);
    if name.is_none() && overrides.server.is_some() {
        let context = Some(kube::config::Context {
            cluster: FROM_FLAGS.into(),
            ..Default::default()
        });
        kubeconfig.contexts = vec![NamedContext {
            name: FROM_FLAGS.into(),
            context,
            ..Default::default()
        }];
        let cluster = Some(Cluster::default());
        kubeconfig.clusters = vec![NamedCluster {
            name: FROM_FLAGS.into(),
            cluster,
            ..Default::default()
        }];
        name = Some(FROM_FLAGS.into());
    }
    for named in &mut kubeconfig.clusters {
        if let Some(cluster) = &mut named.cluster {
            overrides.edit_cluster(cluster);
        }
    }
    let context = kubeconfig
        .contexts
        .iter()
        .find(|named| Some(&named.name) == name.as_ref());
    let context = context
        .and_then(|named| named.context.clone())
        .unwrap_or_default();
    let cluster = kubeconfig
        .clusters
        .iter()
        .find(|named| named.name == context.cluster);
    let states_proxy = cluster
        .and_then(|named| named.cluster.as_ref()?.proxy_url.as_ref())
        .is_some();

    let mut config = if name.is_some() {
        let options = KubeConfigOptions {
            context: name,
            ..KubeConfigOptions::default()
        };
        Config::from_custom_kubeconfig(kubeconfig, &options)
            .await
            .context("cannot use the kubeconfig")?
    } else {
        Config::incluster().map_err(|_| {
            Diagnostic::new("the cluster is unreachable: no kubeconfig names a context")
                .hint("set KUBECONFIG or --kube-context")
        })?
    };
    // Go sends nothing for this machine through the proxy that the environment names.
    if !states_proxy && config.cluster_url.host().is_some_and(is_loopback) {
        config.proxy_url = None;
    }
    let namespaces = [
        overrides.namespace.clone(),
        context.namespace,
        overrides.pod_namespace.clone(),
    ];
    config.default_namespace = namespaces
        .into_iter()
        .flatten()
        .find(|it| !it.is_empty())
        .unwrap_or("default".into());
    overrides.edit_user(&mut config.auth_info);
    Ok(config)
}

fn is_loopback(host: &str) -> bool {
    host == "localhost"
        || host
            .trim_matches(['[', ']'])
            .parse()
            .is_ok_and(|address: IpAddr| address.is_loopback())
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
    let kubeconfig = kubeconfig(line)?;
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

/// The flag's file, or else those of KUBECONFIG that exist, of which the first wins.
fn kubeconfig(line: &CommandLine) -> Result<Kubeconfig> {
    let listed = env::var_os("KUBECONFIG").filter(|list| !list.is_empty());
    let files: Vec<PathBuf> = match (
        line.value("kubeconfig").filter(|file| !file.is_empty()),
        listed,
    ) {
        (Some(file), _) => vec![file.into()],
        (None, Some(list)) => env::split_paths(&list)
            .filter(|file| file.is_file())
            .collect(),
        (None, None) => env::home_dir()
            .map(|home| home.join(".kube/config"))
            .into_iter()
            .filter(|file| file.is_file())
            .collect(),
    };
    merge(&files)
}

fn merge(files: &[PathBuf]) -> Result<Kubeconfig> {
    files
        .iter()
        .try_fold(Kubeconfig::default(), |merged, file| {
            // The parser's message may quote the file, which holds credentials.
            let unreadable =
                |_| Diagnostic::new(format!("cannot read the kubeconfig {}", file.display()));
            let mut next = Kubeconfig::read_from(file).map_err(unreadable)?;
            // kubectl writes an empty one, which must not hide that of a later file.
            next.current_context.take_if(|name| name.is_empty());
            merged.merge(next).map_err(unreadable)
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    const SHOP: &str = "
current-context: shop
contexts: [{name: shop, context: {cluster: shop, namespace: ''}}]
clusters: [{name: shop, cluster: {server: 'https://shop.example.test', tls-server-name: inner.example.test}}]
";

    fn resolved(files: &[&str], overrides: Overrides) -> Config {
        let folder = tempfile::tempdir().unwrap();
        let paths: Vec<PathBuf> = (0..files.len())
            .map(|index| folder.path().join(index.to_string()))
            .collect();
        paths
            .iter()
            .zip(files)
            .for_each(|(path, text)| fs::write(path, text).unwrap());
        let runtime = tokio::runtime::Builder::new_current_thread()
            .build()
            .unwrap();
        runtime
            .block_on(resolve(merge(&paths).unwrap(), &overrides))
            .unwrap()
    }

    #[test]
    fn an_empty_current_context_gives_way_to_a_later_file() {
        let config = resolved(&["current-context: ''", SHOP], Overrides::default());
        assert_eq!(config.cluster_url.host(), Some("shop.example.test"));
    }

    #[test]
    fn a_context_without_a_namespace_means_the_pods_or_the_default() {
        assert_eq!(
            resolved(&[SHOP], Overrides::default()).default_namespace,
            "default"
        );
        let in_pod = || Overrides {
            pod_namespace: Some("runners".into()),
            ..Overrides::default()
        };
        assert_eq!(resolved(&[SHOP], in_pod()).default_namespace, "runners");
        assert_eq!(
            resolved(&[&SHOP.replace("''", "eu")], in_pod()).default_namespace,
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
            .default_namespace,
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
            assert_eq!(config.cluster_url, "https://other.example.test/");
            assert_eq!(config.tls_server_name, None);
        }
    }
}
