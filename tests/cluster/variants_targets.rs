//! `variant`, `plan` and `prune` on several clusters at once.

use std::net::TcpListener;
use std::sync::Arc;

use rustix::process::{Pid, Signal, test_kill_process};
use serde_json::{Value, json};

use crate::support::*;
use crate::variants::{installed, pieces, variant};

const SETTINGS: &str = "deploy/becalm.yaml";

/// The release on two clusters, as the targets `eu`, with Helm 4, and `us`, with Helm 3 and a colour of its own.
fn on_two(second: Arc<ControlPlane>) -> (Release, Release) {
    let eu = installed(Helm::V4);
    let us = eu
        .also_on(second)
        .with_env("BECALM_HELM", Helm::V3.bin().join("helm"));
    eu.write("deploy/us.yaml", "colour: green");
    eu.write("deploy/us.conf", &us.plane.kubeconfig("admin").to_string());
    let helm3 = Helm::V3.bin().join("helm");
    eu.write(
        "deploy/bin/helm",
        &format!(
            "#!/bin/sh\ntouch us-helm-ran\nexec '{}' \"$@\"\n",
            helm3.display()
        ),
    );
    let targets = json!({
        "eu": {"context": eu.plane.name, "namespace": eu.namespace},
        "us": {"kubeconfig": "us.conf", "namespace": eu.namespace, "values": ["us.yaml"], "helm": "bin/helm"},
    });
    eu.write(SETTINGS, &json!({"targets": targets}).to_string());
    us.deploy(&["-f", "deploy/us.yaml"]);
    (eu.with_options(&["--config", SETTINGS]), us)
}

fn each<'a>(report: &'a Value, field: &str) -> Vec<&'a Value> {
    report["targets"]
        .as_array()
        .unwrap()
        .iter()
        .map(|target| &target[field])
        .collect()
}

/// A kubeconfig whose credential plugin never answers. The plugin leaves its process id in `plugin-ids`.
fn with_hanging_plugin(release: &Release) -> Value {
    let plugin = release.write(
        "plugin",
        "#!/bin/sh\necho $$ >> plugin-ids\nexec sleep 600\n",
    );
    release.write("plugin-ids", "");
    let mut kubeconfig = release.plane.kubeconfig("admin");
    let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": plugin, "interactiveMode": "Never"});
    kubeconfig["users"][0]["user"] = json!({"exec": exec});
    kubeconfig
}

#[track_caller]
fn wait_until_plugins_end(release: &Release) {
    let ids: Vec<i32> = release
        .read("plugin-ids")
        .lines()
        .map(|id| id.parse().unwrap())
        .collect();
    assert!(!ids.is_empty());
    // In a container, nothing may be there to collect an orphan that has ended.
    let is_zombie = |id| {
        std::fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(|stat| stat.contains(") Z "))
    };
    let has_ended =
        |id: &i32| test_kill_process(Pid::from_raw(*id).unwrap()).is_err() || is_zombie(*id);
    wait_until("the plugins to end", || ids.iter().all(has_ended));
}

#[test]
fn the_whole_round_on_two_clusters() {
    let (eu, us) = on_two(ControlPlane::second());
    variant(&eu, "up baseline shop --context eu --context us")
        .succeeded()
        .printed(&["# eu", "# us"]);
    variant(
        &eu.with_stdin("image: example.test/web:2"),
        "up canary shop ./chart -f - --all-targets",
    )
    .succeeded();
    assert!(eu.folder.join("us-helm-ran").exists());
    for (cluster, colour) in [(&eu, "blue"), (&us, "green")] {
        assert_eq!(
            cluster.get("Deployment/shop-web-baseline").image(),
            "example.test/web:1"
        );
        assert_eq!(
            cluster.get("Deployment/shop-web-canary").image(),
            "example.test/web:2"
        );
        assert_eq!(
            cluster.get("ConfigMap/shop-theme-canary").data("colour"),
            colour
        );
        assert_eq!(
            cluster.get("Secret/shop-db-canary").data("password"),
            cluster.get("Secret/shop-db").data("password")
        );
    }

    // Without -n, each target's own namespace counts.
    let table = eu
        .run(&[
            "becalm",
            "variant",
            "list",
            "shop",
            "--all-targets",
            "--config",
            SETTINGS,
        ])
        .succeeded();
    let rows: Vec<Vec<&str>> = table
        .stdout
        .lines()
        .map(|row| row.split_whitespace().collect())
        .collect();
    assert_eq!(
        rows[0],
        ["CLUSTER", "VARIANT", "WORKLOAD", "IMAGES", "READY", "AGE"]
    );
    assert_eq!(
        rows[7][..5],
        [
            "us",
            "canary",
            "Deployment/shop-web-canary",
            "example.test/web:2",
            "1/1"
        ]
    );
    assert_eq!(rows.len(), 9);
    let listed = variant(&eu, "list shop --context us --context first --output json")
        .succeeded()
        .json();
    assert_eq!(each(&listed, "cluster"), ["us", "first"]);
    assert_eq!(
        listed["targets"][1]["variants"][2]["images"],
        json!(["example.test/web:2"])
    );

    let promoted = ["--set", "image=example.test/web:2"];
    eu.deploy(&promoted).caused(&["Deployment/shop-web"], &[]);
    us.deploy(&[&promoted[..], &["-f", "deploy/us.yaml"]].concat())
        .caused(&["Deployment/shop-web"], &[]);
    std::fs::remove_dir_all(eu.folder.join("chart")).unwrap();
    for name in ["canary", "baseline"] {
        variant(&eu, &format!("clean {name} shop --all-targets"))
            .succeeded()
            .printed(&["us       ok: deleted 4 objects"]);
        assert_eq!([pieces(&eu, name), pieces(&us, name)].concat(), NONE);
    }
    variant(&eu, "list shop --all-targets")
        .succeeded()
        .printed(&["No variants."]);
    assert_eq!(eu.files_in("tmp"), [] as [std::path::PathBuf; 0]);
}

#[test]
fn plan_and_prune_take_the_same_targets() {
    let (eu, _) = on_two(ControlPlane::second());
    eu.run_plan(&["--all-targets", "--detailed-exitcode"])
        .succeeded()
        .printed(&["eu       ok: No changes"]);
    eu.write("red.yaml", "colour: red");
    let both = eu
        .run_plan(&[
            "--all-targets",
            "--detailed-exitcode",
            "-f",
            "red.yaml",
            "-o",
            "json",
        ])
        .exited(2)
        .json();
    assert_eq!(
        each(&both, "changes")
            .iter()
            .map(|it| it.as_array().unwrap().len())
            .collect::<Vec<_>>(),
        [2, 0]
    );
    let mut one = eu
        .run_plan(&["--context", "eu", "-f", "red.yaml", "-o", "json"])
        .succeeded()
        .json();
    one.as_object_mut().unwrap().remove("targets").unwrap();
    assert_eq!(
        one,
        eu.run_plan(&["-f", "red.yaml", "-o", "json"])
            .succeeded()
            .json()
    );
    eu.run_plan(&["--all-targets", "--set", "tier=front", "-o", "markdown"])
        .exited(1)
        .printed(&["## us", "failed"]);

    let owner = json!({"meta.helm.sh/release-name": "shop", "meta.helm.sh/release-namespace": eu.namespace, "becalm/name": "old"});
    let metadata = json!({"name": "old-0123456789", "annotations": owner, "labels": {"app.kubernetes.io/managed-by": "Helm"}});
    eu.create(&json!({"kind": "ConfigMap", "metadata": metadata}));
    let pruned = eu.becalm(&["prune", "shop", "--all-targets"]).succeeded();
    pruned.printed(&[
        "eu       ok: deleted 1 object",
        "us       ok: deleted 0 objects",
    ]);
    assert!(eu.versions("ConfigMap/old").is_empty());
}

#[test]
fn a_wrong_target_is_refused_before_anything_starts() {
    let shop = installed(Helm::V3);
    let targets =
        json!({"eu": {"context": "first"}, "us": {}, "asia": {"kubeconfig": "absent.conf"}});
    shop.write("becalm.yaml", &json!({"targets": targets}).to_string());
    let up = |flags: &str| variant(&shop, &format!("up baseline shop --context eu {flags}"));
    up("--context frist").refused(&["unknown target or context `frist`", "did you mean `first`"]);
    up("--context us").refused(&["unknown context `us`", "target us"]);
    up("--context asia").refused(&["absent.conf"]);
    up("--kube-context first").refused(&["--kube-context"]);
    assert_eq!(pieces(&shop, "baseline"), NONE);
    variant(&shop, "up baseline shop")
        .succeeded()
        .said(&["only the current context", "--all-targets"]);
}

#[test]
fn a_cluster_that_is_down_does_not_stop_the_other_and_a_second_run_finishes() {
    let (eu, us) = on_two(ControlPlane::start("fragile"));
    variant(&eu, "up baseline shop --all-targets").succeeded();
    us.plane.stop_api_server();
    let summary = ["eu       ok", "us       failed"];
    variant(&eu, "clean baseline shop --context us --context eu")
        .exited(1)
        .printed(&summary)
        .said(&["[us]", "unreachable"]);
    variant(&eu, "up canary shop ./chart --all-targets")
        .exited(1)
        .printed(&summary);
    variant(&eu, "list shop --all-targets")
        .exited(1)
        .printed(&summary)
        .printed(&["shop-web-canary"]);
    assert_eq!(pieces(&eu, "baseline"), NONE);

    us.plane.restart_api_server();
    assert_eq!(pieces(&us, "baseline").len(), 4);
    variant(&eu, "clean baseline shop --all-targets")
        .succeeded()
        .printed(&["Nothing to clean.", "deleted 4 objects"]);
    assert_eq!(pieces(&us, "baseline"), NONE);
}

#[test]
fn a_hanging_server_helm_or_credential_plugin_times_out_alone() {
    let shop = installed(Helm::V3);
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut kubeconfig = shop.plane.kubeconfig("admin");
    kubeconfig["clusters"][0]["cluster"]["server"] =
        format!("https://{}", silent.local_addr().unwrap()).into();
    shop.write("silent.conf", &kubeconfig.to_string());
    shop.write("plugin.conf", &with_hanging_plugin(&shop).to_string());
    let targets = json!({
        "helm": {"context": "first", "helm": "./plugin"},
        "plugin": {"kubeconfig": "plugin.conf"},
        "silent": {"kubeconfig": "silent.conf"},
        "sound": {"context": "first"},
    });
    shop.write("becalm.yaml", &json!({"targets": targets}).to_string());
    for command in ["up canary shop ./chart", "clean canary shop"] {
        let outcome = variant(
            &shop,
            &format!("{command} --all-targets --timeout 15s -o json"),
        )
        .exited(1);
        let report = outcome.said(&["[plugin] timed out after 15s"]).json();
        let needs_helm = command.starts_with("up");
        assert_eq!(each(&report, "ok"), [!needs_helm, false, false, true]);
        assert_eq!(
            pieces(&shop, "canary").len(),
            if needs_helm { 4 } else { 0 }
        );
    }
    wait_until_plugins_end(&shop);
    assert_eq!(shop.files_in("tmp"), [] as [std::path::PathBuf; 0]);
}

#[test]
fn no_work_goes_on_after_an_interrupt_or_a_kill() {
    let shop = Release::new(Helm::V3, "variants");
    for signal in [Signal::INT, Signal::KILL] {
        shop.write("kubeconfig", &with_hanging_plugin(&shop).to_string());
        let mut running = shop.start_becalm(&["variant", "clean", "canary", "shop"]);
        running.until("the plugin", || {
            (!shop.read("plugin-ids").is_empty()).then_some(())
        });
        running.signal(signal);
        running.finish().failed();
        wait_until_plugins_end(&shop);
    }
}

#[test]
fn parallel_bounds_the_targets_at_work() {
    // With this driver the release is read through Helm.
    let shop = Release::new(Helm::V3, "variants").with_env("HELM_DRIVER", "memory");
    let most_at_once = |parallel: usize, body: &str| {
        shop.write("log", "");
        shop.write(
            "slow",
            &format!("#!/bin/sh\necho + >> log\n{body}\necho - >> log\nexit 1\n"),
        );
        let target = json!({"context": "first", "helm": "./slow"});
        let settings =
            json!({"parallel": parallel, "targets": {"a": target, "b": target, "c": target}});
        shop.write("becalm.yaml", &settings.to_string());
        shop.becalm(&["prune", "shop", "--all-targets"]).exited(1);
        let step = |count: &mut i32, line: &str| {
            *count += if line == "+" { 1 } else { -1 };
            Some(*count)
        };
        shop.read("log").lines().scan(0, step).max()
    };
    assert_eq!(most_at_once(1, "sleep 0.3"), Some(1));
    assert_eq!(
        most_at_once(
            2,
            "until [ \"$(grep -c + log)\" -ge 2 ]; do sleep 0.1; done; sleep 0.3"
        ),
        Some(2)
    );
}
