//! `becalm helm` behaves as `helm` does: its flags, output, signals and exit status.

use std::fs;

use rustix::process::Signal;
use serde_json::json;

use crate::support::*;

on_both_helms!(
    install_upgrade_and_template_take_flags_anywhere,
    values_carry_over_as_with_helm,
    a_dry_run_changes_nothing,
    a_client_dry_run_is_not_refused_for_what_lookup_keeps,
    the_users_post_renderer_runs_first_with_its_arguments,
    a_failing_post_renderer_stops_the_upgrade,
    a_first_install_brings_its_namespace_and_crd,
    ctrl_c_cancels_the_upgrade,
    sigterm_reaches_helm,
);
on_one_helm!(
    Helm::V4;
    values_come_from_stdin,
    output_is_streamed,
);
on_one_helm!(
    Helm::V3;
    other_subcommands_pass_through,
    releases_may_be_stored_in_config_maps,
);

fn other_subcommands_pass_through(helm: Helm) {
    let release = Release::new(helm, "classic");
    release.deploy(&[]);
    for arguments in [
        &["version"][..],
        &["get", "manifest", "shop"],
        &["status", "absent"],
        &["no-such-command"],
    ] {
        let (plain, helped) = (
            release.helm(arguments),
            release.becalm(&[&["helm"], arguments].concat()),
        );
        assert_eq!(
            (helped.status, helped.stdout, helped.stderr),
            (plain.status, plain.stdout, plain.stderr)
        );
    }
}

fn install_upgrade_and_template_take_flags_anywhere(helm: Helm) {
    let release = Release::new(helm, "classic");
    let render = || {
        release
            .becalm(&["helm", "template", "shop", "./chart"])
            .succeeded()
            .printed(&["becalm/name"])
            .stdout
    };
    assert_eq!(render(), render());

    release
        .becalm(&[
            "helm",
            "--kube-context",
            "first",
            "install",
            "--set",
            "image=app:2",
            "shop",
            "./chart",
        ])
        .succeeded();
    let upgrade = [
        "helm",
        "--kube-context=first",
        "upgrade",
        "-o",
        "json",
        "shop",
        "--set",
        "image=app:2",
        "./chart",
    ];
    assert_eq!(
        release
            .becalm(&upgrade)
            .succeeded()
            .changed_nothing()
            .json()["version"],
        2
    );

    let generated = release
        .becalm(&["helm", "install", "--generate-name", "./chart"])
        .succeeded();
    assert_eq!(generated.new_jobs().len(), 1);
}

fn values_come_from_stdin(helm: Helm) {
    let release = Release::new(helm, "passwords");
    release.deploy(&[]);
    let outcome = release.with_stdin("host: replica\n").deploy(&["-f", "-"]);
    assert_eq!(outcome.changed(), ["Deployment/web", "Secret/client"]);
    assert!(
        outcome.after["Secret/client"]
            .data("url")
            .ends_with("@replica/shop")
    );

    // A pipe can be read only once, like stdin.
    let piped = format!(
        "becalm helm upgrade shop ./chart -n {} -f <(echo 'host: replica')",
        release.namespace
    );
    release
        .run(&["bash", "-c", &piped])
        .succeeded()
        .changed_nothing();
}

fn values_carry_over_as_with_helm(helm: Helm) {
    let release = Release::new(helm, "passwords");
    let upgrade = |flags: &[&str]| {
        release
            .becalm(&[&["helm", "upgrade", "shop", "./chart"], flags].concat())
            .succeeded()
    };
    release.deploy(&["--set=host=replica"]);
    upgrade(&[]).changed_nothing();
    assert_eq!(
        upgrade(&["--reuse-values", "--set=image=web:2"]).changed(),
        ["Deployment/web"]
    );
}

fn releases_may_be_stored_in_config_maps(helm: Helm) {
    let release = Release::new(helm, "passwords").with_env("HELM_DRIVER", "configmap");
    release.deploy(&[]);
    release.deploy(&[]).changed_nothing();
}

fn a_dry_run_changes_nothing(helm: Helm) {
    let release = Release::new(helm, "stateful");
    release.deploy(&[]);
    for flag in ["--dry-run", "--dry-run=server"] {
        release
            .deploy(&[flag, "--set=role=writer,image=web:2"])
            .changed_nothing()
            .printed(&["web:2"]);
    }
    assert_eq!(release.revisions(), ["deployed"]);
}

fn a_client_dry_run_is_not_refused_for_what_lookup_keeps(helm: Helm) {
    let release = Release::new(helm, "objects");
    release.template(
        r#"
{{- $live := lookup "v1" "Secret" .Release.Namespace "db" }}
apiVersion: v1
kind: Secret
metadata: {name: db}
data:
  password: {{ if $live }}{{ $live.data.password }}{{ else }}{{ randAlphaNum 16 | b64enc }}{{ end }}
"#,
    );
    release.deploy(&[]);
    release.deploy(&[]);
    let dry_run = release.deploy(&["--dry-run"]).changed_nothing();
    dry_run.said(&["passwords are not checked", "--dry-run=server"]);
}

/// Makes `--post-renderer own` run this script.
pub fn add_post_renderer(release: &Release, script: &str) {
    let path = release.write("bin/own", script);
    if release.helm == Helm::V4 {
        let plugin = json!({
            "apiVersion": "v1", "type": "postrenderer/v1", "name": "own", "version": "0.1.0",
            "runtime": "subprocess", "runtimeConfig": {"platformCommand": [{"command": path}]},
        });
        release.write("own/plugin.yaml", &plugin.to_string());
        release
            .run(&["helm", "plugin", "install", "./own"])
            .succeeded();
    }
}

fn the_users_post_renderer_runs_first_with_its_arguments(helm: Helm) {
    let release = Release::new(helm, "classic");
    add_post_renderer(&release, "#!/bin/sh\nexec sed \"s/app:1/$1:$2/\"\n");
    let deploy = |tag| {
        release.deploy(&[
            "--post-renderer",
            "own",
            "--post-renderer-args=own",
            "--post-renderer-args",
            tag,
        ])
    };
    deploy("1");
    deploy("1").changed_nothing();
    let after = deploy("2").caused(&["Deployment/shop"], &["shop"]).after;
    assert_eq!(after["Job/shop"].image(), "example.test/own:2");
}

fn a_failing_post_renderer_stops_the_upgrade(helm: Helm) {
    let release = Release::new(helm, "classic");
    release.deploy(&[]);
    add_post_renderer(&release, "#!/bin/sh\necho out of patches >&2\nexit 3\n");
    release
        .upgrade(&["--post-renderer=own", "--set=image=app:2"])
        .refused(&["out of patches"]);
    assert_eq!(release.revisions(), ["deployed"]);
}

fn a_first_install_brings_its_namespace_and_crd(helm: Helm) {
    let mut release = Release::new(helm, "classic");
    release.namespace += "-new";
    let group = format!("{}.example.test", release.namespace);
    let schema = json!({"openAPIV3Schema": {"type": "object"}});
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("pools.{group}")},
        "spec": {
            "group": group, "scope": "Namespaced", "names": {"kind": "Pool", "plural": "pools"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    });
    release.write("chart/crds/pools.json", &crd.to_string());
    release.write(
        "chart/templates/pool.yaml",
        &format!("apiVersion: {group}/v1\nkind: Pool\nmetadata:\n  name: main\n"),
    );
    release
        .deploy(&["--create-namespace"])
        .caused(&[], &["shop"]);
    release
        .kubectl(&["get", &format!("pools.{group}/main")])
        .succeeded();
    release.deploy(&[]).changed_nothing();
}

fn output_is_streamed(helm: Helm) {
    let release = Release::new(helm, "classic");
    release.add_gates();
    let mut upgrade = release.start_upgrade(&["--debug", "--set=gates.pre=slow-gate"]);
    upgrade.until_it_says("pre-gate");
    release.move_pods("slow-gate", PodState::Succeeded);
    upgrade.finish().succeeded();
}

fn interrupt_an_upgrade(helm: Helm, interrupt: fn(&Running)) {
    let release = Release::new(helm, "passwords");
    release.add_gates();
    release.deploy(&[]);
    let mut upgrade = release.start_upgrade(&["--set=image=web:2,gates.pre=slow-gate"]);
    upgrade.until_pod("slow-gate");
    interrupt(&upgrade);
    upgrade.finish().failed().changed_nothing();

    // Helm had the time to record the failure, and is not left pending.
    assert_eq!(release.revisions(), ["deployed", "failed"]);
    assert_eq!(fs::read_dir(release.folder.join("tmp")).unwrap().count(), 0);
    assert_eq!(
        release.deploy(&["--set=image=web:2"]).changed(),
        ["Deployment/web"]
    );
}

fn ctrl_c_cancels_the_upgrade(helm: Helm) {
    interrupt_an_upgrade(helm, Running::press_ctrl_c);
}

fn sigterm_reaches_helm(helm: Helm) {
    interrupt_an_upgrade(helm, |upgrade| upgrade.signal(Signal::TERM));
}

#[test]
fn what_only_becalm_needs_is_named_when_it_is_missing() {
    let release = Release::new(Helm::V3, "classic");
    release
        .with_env("TMPDIR", "/nonexistent")
        .upgrade(&[])
        .refused(&["TMPDIR"]);
    release
        .upgrade(&["--tiemout", "5m"])
        .refused(&["unknown flag `--tiemout`"]);

    let mut random = fastrand::Rng::with_seed(1);
    let noise: Vec<u8> = (0..900_000).map(|_| random.u8(..)).collect();
    fs::write(release.folder.join("chart/noise.bin"), noise).unwrap();
    release.upgrade(&[]).refused(&["size limit", ".helmignore"]);
}

#[test]
fn a_hang_up_under_nohup_ends_neither_becalm_nor_its_child() {
    let script = "kill -HUP $PPID $$; echo alive";
    Release::new(Helm::V3, "classic")
        .run(&["nohup", "becalm", "exec", "--", "sh", "-c", script])
        .succeeded()
        .printed(&["alive"]);
}

#[test]
fn ctrl_c_ends_the_wait_for_a_silent_server() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let address = format!("--kube-apiserver=https://{}", server.local_addr().unwrap());
    let mut running = Release::new(Helm::V3, "classic").start_upgrade(&[&address]);
    let _connection = running.until("a request", || server.accept().ok());
    running.press_ctrl_c();
    running
        .finish()
        .refused(&["interrupted while the cluster did not answer"]);
}
