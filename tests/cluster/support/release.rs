//! One release of a test chart, with a namespace, a home and a working folder of its own.

use std::collections::BTreeMap;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::sync::Mutex;
use std::{env, fs};

use serde::Deserialize;
use serde_json::{Value, json};

use super::history::History;
use super::node::PodState;
use super::objects::{Object, Objects, Snapshot, snapshot};
use super::outcome::{Outcome, Running};
use super::plan::Plan;
use super::process::{Process, scratch_folder, write_private};
use super::{ControlPlane, Helm, api, file_server, rest, tools, truth, wait_for, wait_until};

/// How `upgrade` deploys.
#[derive(Clone, Copy, PartialEq)]
pub enum Via {
    PlainHelm,
    Filter,
    Helper,
}

/// Commands run in `folder`, which holds a copy of the chart as `chart` and a `kubeconfig`.
/// Clones, and the variants below, act on the same namespace and folder.
#[derive(Clone)]
pub struct Release {
    pub helm: Helm,
    pub name: String,
    pub namespace: String,
    pub folder: PathBuf,
    pub plane: Arc<ControlPlane>,
    via: Via,
    /// Whether a plan after a deploy is empty.
    comes_to_rest: bool,
    options: Vec<String>,
    input: String,
    env: BTreeMap<String, OsString>,
}

/// Setting up.
impl Release {
    /// The release `shop` of `testcharts/CHART`, not yet installed, on the shared control plane.
    pub fn new(helm: Helm, chart: &str) -> Self {
        Self::on(ControlPlane::shared(), helm, chart)
    }

    pub fn on(plane: Arc<ControlPlane>, helm: Helm, chart: &str) -> Self {
        let folder = scratch_folder("release-");
        copy_folder(
            &tools::in_project("testcharts").join(chart),
            &folder.join("chart"),
        );
        let [home, temporary, bin] = ["home", "tmp", "bin"].map(|name| folder.join(name));
        for made in [&home, &temporary, &bin] {
            fs::create_dir(made).unwrap();
        }
        std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_becalm"), bin.join("becalm")).unwrap();
        let path = [
            bin,
            helm.bin_with_known_version(),
            tools::bin("kubernetes"),
            tools::bin("peers"),
            "/usr/bin".into(),
            "/bin".into(),
        ];
        let env = [
            ("PATH", env::join_paths(path).unwrap()),
            ("HOME", home.into()),
            ("TMPDIR", temporary.into()),
            ("KUBECONFIG", folder.join("kubeconfig").into()),
        ];
        let release = Self {
            helm,
            name: "shop".into(),
            namespace: format!("test-{:08x}", fastrand::u32(..)),
            folder,
            plane,
            via: Via::Helper,
            comes_to_rest: true,
            options: Vec::new(),
            input: String::new(),
            env: env.map(|(name, value)| (name.into(), value)).into(),
        };
        release.join_cluster();
        release
    }

    /// The same release, namespace and folder on another control plane, with a kubeconfig for that one.
    pub fn also_on(&self, plane: Arc<ControlPlane>) -> Self {
        let kubeconfig = self.folder.join(format!("{}.kubeconfig", plane.name));
        let release = Self {
            plane,
            ..self.with_env("KUBECONFIG", kubeconfig)
        };
        release.join_cluster();
        release
    }

    fn join_cluster(&self) {
        self.plane.api.call(
            "POST",
            "/api/v1/namespaces",
            &json!({"metadata": {"name": self.namespace}}),
        );
        self.write(
            self.kubeconfig(),
            &self.plane.kubeconfig("admin").to_string(),
        );
    }

    pub fn kubeconfig(&self) -> &str {
        self.env["KUBECONFIG"].to_str().unwrap()
    }

    /// Another release in the same namespace.
    pub fn named(&self, name: &str) -> Self {
        Self {
            name: name.into(),
            ..self.clone()
        }
    }

    pub fn via(&self, via: Via) -> Self {
        if via == Via::Filter && self.helm == Helm::V4 {
            self.run(&["becalm", "setup"]).succeeded();
        }
        Self {
            via,
            ..self.clone()
        }
    }

    /// For a release that asks for a change in every deploy, as `becalm/run: always` does.
    pub fn never_at_rest(&self) -> Self {
        Self {
            comes_to_rest: false,
            ..self.clone()
        }
    }

    /// With becalm's own options, such as `--rerun`, before each subcommand.
    pub fn with_options(&self, options: &[&str]) -> Self {
        Self {
            options: options.iter().map(|option| option.to_string()).collect(),
            ..self.clone()
        }
    }

    pub fn with_env(&self, name: &str, value: impl Into<OsString>) -> Self {
        let mut release = self.clone();
        release.env.insert(name.into(), value.into());
        release
    }

    /// With the programs of one more group of `scripts/tools` first on PATH.
    pub fn with_tools(&self, group: &str) -> Self {
        let path = [tools::bin(group)]
            .into_iter()
            .chain(env::split_paths(&self.env["PATH"]));
        self.with_env("PATH", env::join_paths(path).unwrap())
    }

    pub fn with_stdin(&self, input: &str) -> Self {
        Self {
            input: input.into(),
            ..self.clone()
        }
    }

    /// As a user who may do only what these RBAC rules allow, and only in the namespace.
    pub fn as_tenant(&self, rules: &Value) -> Self {
        self.create(&json!({"kind": "Role", "metadata": {"name": "tenant"}, "rules": rules}));
        self.kubectl(&[
            "create",
            "rolebinding",
            "tenant",
            "--role=tenant",
            "--user=tenant",
        ])
        .succeeded();
        self.with_env(
            "KUBECONFIG",
            self.write(
                "tenant.kubeconfig",
                &self.plane.kubeconfig("tenant").to_string(),
            ),
        )
    }

    /// Writes a private file in the folder. One that starts with `#!` is executable, and `bin` is first on PATH.
    pub fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.folder.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        write_private(&path, text);
        path
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.folder.join(name)).unwrap()
    }

    /// Replaces text in a file of the folder, such as the version in `chart/Chart.yaml`.
    #[track_caller]
    pub fn edit(&self, name: &str, old: &str, new: &str) {
        let text = self.read(name);
        assert!(text.contains(old), "{name} lacks {old:?}");
        self.write(name, &text.replace(old, new));
    }

    /// Makes this text the chart's only template. For the chart `objects`.
    pub fn template(&self, text: &str) {
        self.write("chart/templates/objects.yaml", text);
    }

    pub fn bump_chart_version(&self) {
        self.edit("chart/Chart.yaml", "version: 0.1.0", "version: 0.2.0");
    }

    /// Adds the hooks of `testcharts/gates`, with which a test pauses or fails Helm at a known point.
    pub fn add_gates(&self) {
        copy_folder(
            &tools::in_project("testcharts/gates"),
            &self.folder.join("chart/charts/gates"),
        );
    }

    /// Copies a folder of the project, such as `terraform`, into the release's.
    pub fn copy_in(&self, from: &str, to: &str) {
        copy_folder(&tools::in_project(from), &self.folder.join(to));
    }

    /// Packs a chart of the folder, and gives the address of a repository that has it.
    pub fn publish(&self, chart: &str) -> String {
        let package = ["package", chart, "--destination", "served"];
        self.helm(&package).succeeded();
        self.helm(&["repo", "index", "served"]).succeeded();
        let mut files = file_server::Files::new();
        for file in self.files_in("served") {
            let path = format!("/{}", file.file_name().unwrap().display());
            files.insert(path, fs::read(&file).unwrap());
        }
        format!("http://{}", file_server::serve(files))
    }

    /// Every file under a part of the folder.
    pub fn files_in(&self, part: &str) -> Vec<PathBuf> {
        files_under(&self.folder.join(part))
    }
}

/// Running commands. None asserts anything but `deploy` and `plan`.
impl Release {
    pub fn start(&self, words: &[&str]) -> Running {
        // To replace an object Helm reads it and then writes it, and fails if a controller wrote in between.
        if words
            .iter()
            .any(|word| matches!(*word, "--force" | "--force-replace"))
        {
            wait_until("the controllers to rest", || {
                rest::is_reached(&self.snapshot())
            });
        }
        let mut command = Command::new(words[0]);
        command
            .args(&words[1..])
            .current_dir(&self.folder)
            .env_clear()
            .envs(&self.env);
        let before = self.snapshot();
        let process = Process::spawn(&mut command, &self.input);
        Running {
            release: self.clone(),
            command: words.join(" "),
            before,
            process,
        }
    }

    #[track_caller]
    pub fn run(&self, words: &[&str]) -> Outcome {
        self.start(words).finish()
    }

    /// `becalm OPTIONS ARGUMENTS -n NAMESPACE`.
    pub fn start_becalm(&self, arguments: &[&str]) -> Running {
        let options: Vec<&str> = self.options.iter().map(String::as_str).collect();
        self.start(
            &[
                &["becalm"],
                &options[..],
                arguments,
                &["-n", &self.namespace],
            ]
            .concat(),
        )
    }

    #[track_caller]
    pub fn becalm(&self, arguments: &[&str]) -> Outcome {
        self.start_becalm(arguments).finish()
    }

    /// `becalm helm diff upgrade` of the chart.
    pub fn diff(&self, flags: &[&str]) -> Outcome {
        self.becalm(&[&["helm", "diff", "upgrade", &self.name, "./chart"], flags].concat())
    }

    /// Plain `helm ARGUMENTS -n NAMESPACE`.
    #[track_caller]
    pub fn helm(&self, arguments: &[&str]) -> Outcome {
        self.run(&[&["helm"], arguments, &["-n", &self.namespace]].concat())
    }

    #[track_caller]
    pub fn kubectl(&self, arguments: &[&str]) -> Outcome {
        self.run(&[&["kubectl", "-n", &self.namespace], arguments].concat())
    }

    /// `helm upgrade --install` with these flags. As with Helm, no value carries over from an upgrade before.
    pub fn start_upgrade(&self, flags: &[&str]) -> Running {
        let upgrade = [
            &[
                "helm",
                "upgrade",
                "--install",
                &self.name,
                "./chart",
                "--reset-values",
            ],
            flags,
        ]
        .concat();
        match self.via {
            Via::PlainHelm => self.start(&[&upgrade[..], &["-n", &self.namespace]].concat()),
            Via::Filter => self.start(
                &[
                    &upgrade[..],
                    &["-n", &self.namespace, "--post-renderer", "becalm"],
                ]
                .concat(),
            ),
            Via::Helper => self.start_becalm(&upgrade),
        }
    }

    #[track_caller]
    pub fn upgrade(&self, flags: &[&str]) -> Outcome {
        self.start_upgrade(flags).finish()
    }

    /// An upgrade that must succeed. Under the helper it must also do what its plan said, and leave nothing to do.
    #[track_caller]
    pub fn deploy(&self, flags: &[&str]) -> Outcome {
        if self.via != Via::Helper || flags.iter().any(|it| it.starts_with("--dry-run")) {
            return self
                .with_env("EXPECTED_TO_SUCCEED", "1")
                .upgrade(flags)
                .succeeded();
        }
        // As under `becalm exec`, the deploy leaves its plan in this folder.
        let journal = scratch_folder("journal-");
        let outcome = self
            .with_env("BECALM_JOURNAL", &journal)
            .with_env("EXPECTED_TO_SUCCEED", "1")
            .upgrade(flags)
            .succeeded();
        let entry = fs::read(files_under(&journal).pop().expect("the deploy's plan")).unwrap();
        let entry: Value = serde_json::from_slice(&entry).unwrap();
        if entry["stage"] == "unchanged" {
            return outcome.changed_nothing();
        }
        let plan = Plan::deserialize(&entry["plan"]["json"]).unwrap();
        truth::assert_came_true(self, &plan, &outcome.after);
        let is_new_case = !plan.changes.is_empty()
            && (outcome.before.iter().any(Object::is_released)
                || self.is_first_such_install(flags));
        if self.comes_to_rest && is_new_case {
            truth::assert_empty(&self.second_plan(flags));
        }
        outcome
    }

    /// Many tests start with the same install, and its second plan need be made only once.
    fn is_first_such_install(&self, flags: &[&str]) -> bool {
        static SEEN: Mutex<BTreeSet<u64>> = Mutex::new(BTreeSet::new());
        let mut hasher = DefaultHasher::new();
        let mut files = self.files_in("chart");
        files.sort();
        for file in files {
            fs::read(file).ok().hash(&mut hasher);
        }
        (self.helm as usize, &self.options, flags).hash(&mut hasher);
        SEEN.lock().unwrap().insert(hasher.finish())
    }

    /// Without what asks for a change in one deploy only.
    #[track_caller]
    fn second_plan(&self, flags: &[&str]) -> Plan {
        let mut words = vec!["plan", &self.name, "./chart", "--reset-values"];
        words.extend(flags);
        words.extend(["--output", "json"]);
        let mut release = self.clone();
        release.options =
            without_requests(&self.options.iter().map(String::as_str).collect::<Vec<_>>());
        release
            .env
            .retain(|name, _| !["BECALM_RERUN", "BECALM_ROTATE"].contains(&name.as_str()));
        let words = without_requests(&words);
        Plan::of(&release.becalm(&words.iter().map(String::as_str).collect::<Vec<_>>()))
    }

    /// `becalm plan` for the same upgrade, which must change nothing.
    #[track_caller]
    pub fn run_plan(&self, flags: &[&str]) -> Outcome {
        self.becalm(&[&["plan", &self.name, "./chart", "--reset-values"], flags].concat())
            .changed_nothing()
    }

    #[track_caller]
    pub fn plan(&self, flags: &[&str]) -> Plan {
        Plan::of(&self.run_plan(&[flags, &["--output", "json"]].concat()))
    }
}

/// Reading the namespace, and playing the part of the node or another controller. An id is `Kind/name`.
impl Release {
    pub(super) fn snapshot(&self) -> Snapshot {
        snapshot(&self.plane.api, &self.namespace)
    }

    /// The objects of one kind.
    pub fn all(&self, kind: &str) -> Objects {
        Objects::read(&self.plane.api, &self.namespace, [kind], None)
            .expect("a reply from the API server")
    }

    /// Every version of an object, by the name that the chart gave it.
    pub fn versions(&self, id: &str) -> Vec<Object> {
        self.all(id.split('/').next().unwrap())
            .versions(id)
            .into_iter()
            .cloned()
            .collect()
    }

    /// An object of any kind, as kubectl names it.
    #[track_caller]
    pub fn look_up(&self, id: &str) -> Value {
        self.kubectl(&["get", id, "--output=json"])
            .succeeded()
            .json()
    }

    /// The one version of an object.
    #[track_caller]
    pub fn get(&self, id: &str) -> Object {
        self.all(id.split('/').next().unwrap())[id].clone()
    }

    #[track_caller]
    pub fn create(&self, object: &Value) -> Object {
        Object(self.plane.api.call(
            "POST",
            &api::path(&self.namespace, object["kind"].as_str().unwrap()),
            object,
        ))
    }

    /// A JSON merge patch of `Kind/name` or `Kind/name/status`.
    #[track_caller]
    pub fn patch(&self, id: &str, patch: &Value) {
        self.plane
            .api
            .call("PATCH", &api::path(&self.namespace, id), patch);
    }

    pub fn add_storage_class(&self, name: &str, expandable: bool) {
        let class = json!({"metadata": {"name": name}, "provisioner": "example.test/none", "allowVolumeExpansion": expandable});
        self.plane
            .api
            .call("POST", "/apis/storage.k8s.io/v1/storageclasses", &class);
    }

    /// Gives a claim what it asks for, as a provisioner would.
    pub fn bind_claim(&self, name: &str) {
        let id = format!("PersistentVolumeClaim/{name}");
        let capacity = self.get(&id)["spec"]["resources"]["requests"].clone();
        self.patch(
            &format!("{id}/status"),
            &json!({"status": {"phase": "Bound", "capacity": capacity}}),
        );
    }

    /// The status of each of Helm's revisions, oldest first.
    pub fn revisions(&self) -> Vec<String> {
        let query = format!("?labelSelector=owner%3Dhelm,name%3D{}", self.name);
        let records = Object(
            self.plane
                .api
                .get(&(api::path(&self.namespace, "Secret") + &query)),
        );
        let label = |record: &Value, key: &str| {
            record["metadata"]["labels"][key]
                .as_str()
                .unwrap()
                .to_owned()
        };
        let mut records = records.list("/items").to_vec();
        records.sort_by_key(|record| label(record, "version").parse::<u32>().unwrap());
        records
            .iter()
            .map(|record| label(record, "status"))
            .collect()
    }

    /// Waits until a pending revision shows that becalm is deploying it.
    pub fn wait_for_heartbeat(&self, revision: u32) {
        let id = format!("Secret/sh.helm.release.v1.{}.v{revision}", self.name);
        wait_until("a heartbeat", || {
            let record = Object(self.plane.api.get(&api::path(&self.namespace, &id)));
            record.annotation("becalm/heartbeat").is_some()
        });
    }

    pub fn history(&self) -> History {
        History::begin(self.plane.api.clone(), &self.namespace)
    }

    /// The pods with this image that the node has started, and that have yet to end.
    pub fn unfinished_pods(&self, image: &str) -> Vec<Object> {
        let wanted =
            |pod: &&Object| pod.image() == image && pod.has_started() && pod.is_unfinished();
        self.all("Pod").iter().filter(wanted).cloned().collect()
    }

    #[track_caller]
    pub fn wait_for_pods(&self, image: &str, count: usize) -> Vec<Object> {
        wait_for(&format!("{count} pods of {image}"), || {
            Some(self.unfinished_pods(image)).filter(|p| p.len() == count)
        })
    }

    /// Waits for pods with this image, and moves them on.
    #[track_caller]
    pub fn move_pods(&self, image: &str, state: PodState) {
        let pods = wait_for(&format!("a pod of {image}"), || {
            Some(self.unfinished_pods(image)).filter(|p| !p.is_empty())
        });
        for pod in pods {
            self.patch(&format!("{}/status", pod.id()), &state.report(&pod));
        }
    }

    /// Waits until every version of an object has a condition, such as `Complete`, `Failed` or `Available`.
    #[track_caller]
    pub fn wait_for_condition(&self, id: &str, condition: &str) {
        wait_until(&format!("{id} to be {condition}"), || {
            let versions = self.versions(id);
            !versions.is_empty()
                && versions
                    .iter()
                    .all(|object| object.has_condition(condition))
        });
    }

    #[track_caller]
    pub fn wait_until_gone(&self, id: &str) {
        wait_until(&format!("{id} to go"), || self.versions(id).is_empty());
    }

    #[track_caller]
    pub fn wait_until_empty(&self) {
        wait_until("the namespace to be empty", || {
            api::known_kinds().all(|kind| self.all(kind).iter().count() == 0)
        });
    }
}

fn without_requests(words: &[&str]) -> Vec<String> {
    let (mut kept, mut words) = (Vec::new(), words.iter());
    while let Some(word) = words.next() {
        match word.split_once('=') {
            Some(("--rerun" | "--rotate", _)) => {}
            None if ["--rerun", "--rotate"].contains(word) => drop(words.next()),
            _ => kept.push(word.to_string()),
        }
    }
    kept
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    entries
        .flat_map(|path| {
            if path.is_dir() {
                files_under(&path)
            } else {
                vec![path]
            }
        })
        .collect()
}

fn copy_folder(from: &Path, to: &Path) {
    for file in files_under(from) {
        let copy = to.join(file.strip_prefix(from).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::copy(file, copy).unwrap();
    }
}
