//! etcd, the API server and the controller manager, on loopback.

use std::fs;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock, Mutex};

use serde_json::{Value, json};

use super::api::Api;
use super::node::Node;
use super::process::{Process, scratch_folder};
use super::{tools, wait_for};

/// Each user's token is its name. `tenant` may do nothing until a test binds a role to it.
const USERS: &str = "admin,admin,admin,system:masters\ntenant,tenant,tenant\n";

const NO_WEBHOOKS: &str = "ServiceAccount,MutatingAdmissionWebhook,ValidatingAdmissionWebhook";

pub struct ControlPlane {
    /// The name of the context in its kubeconfig.
    pub name: String,
    pub api: Api,
    settings: Settings,
    api_server: Mutex<Option<Process>>,
    _others: [Process; 2],
    _node: Node,
}

impl ControlPlane {
    pub fn shared() -> Arc<Self> {
        static SHARED: LazyLock<Arc<ControlPlane>> = LazyLock::new(|| ControlPlane::start("first"));
        Arc::clone(&SHARED)
    }

    /// Another one that tests share, for those that need two.
    pub fn second() -> Arc<Self> {
        static SECOND: LazyLock<Arc<ControlPlane>> =
            LazyLock::new(|| ControlPlane::start("second"));
        Arc::clone(&SECOND)
    }

    /// A private one, which a test may stop or fill with cluster-scoped objects. It ends when dropped.
    pub fn start(name: &str) -> Arc<Self> {
        Self::without_plugins(name, NO_WEBHOOKS, None)
    }

    /// A private one with this self-signed certificate, which also signs those of its clients.
    pub fn serving(certificate: &Path, key: &Path) -> Arc<Self> {
        Self::without_plugins("signed", NO_WEBHOOKS, Some([certificate, key]))
    }

    /// A private one that calls validating webhooks. The others do not, since no chart's webhook runs.
    pub fn with_webhooks() -> Arc<Self> {
        Self::without_plugins("guarded", "ServiceAccount,MutatingAdmissionWebhook", None)
    }

    fn without_plugins(
        name: &str,
        disabled_plugins: &'static str,
        own: Option<[&Path; 2]>,
    ) -> Arc<Self> {
        let [port, etcd_port, peer_port] = free_ports();
        let settings = Settings {
            name: name.into(),
            folder: scratch_folder("control-plane-"),
            port,
            etcd_port,
            disabled_plugins,
            is_self_signed: own.is_some(),
        };
        if let Some([certificate, key]) = own {
            let file = settings.certificate_authority();
            fs::create_dir(settings.folder.join("certs")).unwrap();
            fs::copy(certificate, &file).unwrap();
            fs::copy(key, file.with_extension("key")).unwrap();
        }
        fs::write(settings.folder.join("users.csv"), USERS).unwrap();
        let etcd = settings.start_etcd(peer_port);
        let (api_server, api) = settings.start_api_server();
        let controllers = settings.start_controllers();
        Arc::new(Self {
            name: name.into(),
            _node: Node::start(api.clone()),
            api,
            settings,
            api_server: Mutex::new(Some(api_server)),
            _others: [controllers, etcd],
        })
    }

    pub fn url(&self) -> String {
        self.settings.url()
    }

    pub fn certificate_authority(&self) -> PathBuf {
        self.settings.certificate_authority()
    }

    /// A kubeconfig for `admin` or `tenant`. Those of different control planes and users can be merged.
    pub fn kubeconfig(&self, user: &str) -> Value {
        self.settings.kubeconfig(user)
    }

    pub fn stop_api_server(&self) {
        self.api_server.lock().unwrap().take();
    }

    pub fn restart_api_server(&self) {
        self.stop_api_server();
        *self.api_server.lock().unwrap() = Some(self.settings.start_api_server().0);
    }
}

struct Settings {
    name: String,
    folder: PathBuf,
    port: u16,
    etcd_port: u16,
    disabled_plugins: &'static str,
    is_self_signed: bool,
}

impl Settings {
    fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.port)
    }

    fn etcd_url(&self) -> String {
        format!("http://127.0.0.1:{}", self.etcd_port)
    }

    fn certificate_authority(&self) -> PathBuf {
        self.folder.join("certs/apiserver.crt")
    }

    fn kubeconfig(&self, user: &str) -> Value {
        let name = &self.name;
        let cluster =
            json!({"server": self.url(), "certificate-authority": self.certificate_authority()});
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "contexts": [{"name": name, "context": {"cluster": name, "user": user}}],
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": user, "user": {"token": user}}],
        })
    }

    fn start_etcd(&self, peer_port: u16) -> Process {
        let flags = [
            "--data-dir=etcd",
            "--unsafe-no-fsync",
            &format!("--listen-client-urls={}", self.etcd_url()),
            &format!("--advertise-client-urls={}", self.etcd_url()),
            &format!("--listen-peer-urls=http://127.0.0.1:{peer_port}"),
        ];
        serve("etcd", &self.folder, &flags)
    }

    fn start_api_server(&self) -> (Process, Api) {
        let flags = [
            &format!("--etcd-servers={}", self.etcd_url()),
            &format!("--secure-port={}", self.port),
            "--bind-address=127.0.0.1",
            "--cert-dir=certs",
            "--token-auth-file=users.csv",
            "--authorization-mode=RBAC",
            // It makes its serving key before it reads these, so that key can sign tokens too.
            "--service-account-key-file=certs/apiserver.key",
            "--service-account-signing-key-file=certs/apiserver.key",
            "--service-account-issuer=https://127.0.0.1",
            // Nothing that a chart creates can make it dial an address off this machine.
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=127.96.0.0/16",
            &format!("--disable-admission-plugins={}", self.disabled_plugins),
            // A watch or a list can then start at any past moment.
            "--watch-cache=false",
            "--etcd-compaction-interval=0",
        ];
        let (mut flags, mut kubeconfig) = (flags.to_vec(), self.kubeconfig("admin"));
        if self.is_self_signed {
            flags.push("--client-ca-file=certs/apiserver.crt");
            // The tests' own client is kube's, which takes no authority's certificate for a server's.
            kubeconfig["clusters"][0]["cluster"]["insecure-skip-tls-verify"] = true.into();
        }
        let mut server = serve("kube-apiserver", &self.folder, &flags);
        let api = wait_for("the API server", || {
            assert!(
                server.status().is_none(),
                "the API server exited:\n{}",
                server.stderr()
            );
            let api = Api::connect(&kubeconfig).ok()?;
            api.try_call("GET", "/readyz", &Value::Null)
                .is_ok()
                .then_some(api)
        });
        (server, api)
    }

    fn start_controllers(&self) -> Process {
        fs::write(
            self.folder.join("kubeconfig"),
            self.kubeconfig("admin").to_string(),
        )
        .unwrap();
        let flags = [
            "--kubeconfig=kubeconfig",
            "--secure-port=0",
            "--leader-elect=false",
            "--kube-api-qps=500",
            "--kube-api-burst=1000",
            "--controllers=deployment,replicaset,statefulset,daemonset,job,ttl-after-finished,garbagecollector,\
             namespace,pvc-protection",
        ];
        serve("kube-controller-manager", &self.folder, &flags)
    }
}

fn serve(program: &str, folder: &Path, flags: &[&str]) -> Process {
    let program = tools::bin("kubernetes").join(program);
    Process::spawn(
        Command::new(program)
            .args(flags)
            .current_dir(folder)
            .env_clear(),
        "",
    )
}

/// Ports below the range that outgoing connections use, so none is taken before its server is up.
pub fn free_ports<const N: usize>() -> [u16; N] {
    let probes: [TcpListener; N] = std::array::from_fn(|_| {
        wait_for("a free port", || {
            TcpListener::bind(("127.0.0.1", fastrand::u16(10_000..30_000))).ok()
        })
    });
    probes.map(|probe| probe.local_addr().unwrap().port())
}
