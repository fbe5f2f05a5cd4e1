//! `becalm plan`.

use serde_json::json;

use crate::generations::GRADUAL;
use crate::support::*;

on_both_helms!(
    no_real_change_is_one_line_and_a_digest,
    a_first_install_is_all_creations,
    hooks_and_held_values_are_shown,
    it_reaches_the_cluster_that_helm_would,
);
on_one_helm!(
    Helm::V4;
    the_upgrade_does_what_the_plan_said,
    each_generated_value_comes_with_its_reason,
);
on_one_helm!(
    Helm::V3;
    each_format_says_what_restarts_and_why,
    the_steps_are_shown_and_not_taken,
    an_object_whose_namespace_comes_with_the_release_does_not_block,
);

fn no_real_change_is_one_line_and_a_digest(helm: Helm) {
    for chart in ["shop", "passwords"] {
        let release = Release::new(helm, chart);
        release.deploy(&[]);
        let report = release
            .run_plan(&["--detailed-exitcode"])
            .succeeded()
            .stdout;
        let lines: Vec<&str> = report.lines().collect();
        assert!(
            lines[0].starts_with("No changes to release shop"),
            "{report}"
        );
        assert!(
            lines.len() == 2 && lines[1].starts_with("Digest: "),
            "{report}"
        );
        assert_eq!(release.plan(&[]).objects(|_| true), NONE);
        assert_eq!(release.revisions(), ["deployed"]);
    }
}

fn each_format_says_what_restarts_and_why(helm: Helm) {
    let release = Release::new(helm, "shop");
    release.deploy(&[]);
    let set = "--set=settings.logLevel=debug";
    let words = [
        "Deployment/web",
        "ConfigMap/settings",
        "logLevel",
        "info",
        "debug",
    ];
    let text = release.run_plan(&[set]).succeeded().printed(&words).stdout;
    assert!(!text.contains('\x1b') && !text.contains("Deployment/worker"));
    release
        .with_env("CLICOLOR_FORCE", "1")
        .run_plan(&[set, "--detailed-exitcode"])
        .exited(2)
        .printed(&["\x1b["]);
    release
        .run_plan(&[set, "--output", "markdown"])
        .succeeded()
        .printed(&words)
        .printed(&["```diff"]);

    let plan = release.plan(&[set]);
    assert_eq!(
        plan.objects(|_| true),
        ["ConfigMap/settings", "Deployment/web"]
    );
    assert_eq!(plan.objects(|change| change.restarts), ["Deployment/web"]);
    let web = plan.change("Deployment/web");
    assert_eq!(
        (web.action.as_str(), web.namespace.as_ref()),
        ("update", Some(&release.namespace))
    );
    assert!(
        web.reasons
            .iter()
            .any(|reason| reason.contains("ConfigMap/settings") && reason.contains("logLevel"))
    );
}

#[track_caller]
fn assert_agreement(release: &Release, flags: &[&str]) {
    let plan = release.plan(flags);
    let outcome = release.deploy(flags);
    let action = |id: &str| match (outcome.before.get(id), outcome.after.get(id)) {
        (None, _) => "create",
        (_, None) => "delete",
        (Some(old), Some(new)) if old.uid() != new.uid() => "recreate",
        _ => "update",
    };
    let done = outcome.changed();
    assert_ne!(done, NONE);
    assert_eq!(plan.objects(|_| true), done);
    for change in &plan.changes {
        assert_eq!(change.action, action(&change.object), "{}", change.object);
    }
    assert_eq!(
        plan.objects(|change| change.restarts && !change.object.starts_with("Job/")),
        outcome.restarted()
    );
}

fn the_upgrade_does_what_the_plan_said(helm: Helm) {
    let release = Release::new(helm, "shop");
    release.deploy(&[]);
    release.wait_for_condition("Job/migrate", "Complete");
    std::fs::remove_file(release.folder.join("chart/templates/agent.yaml")).unwrap();
    release.write(
        "chart/templates/new.yaml",
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: new\n",
    );
    assert_agreement(
        &release,
        &["--set=password=second-password,settings.schema=2"],
    );

    let release = Release::new(helm, "stateful").with_options(&["--recreate", "StatefulSet/store"]);
    release.via(Via::PlainHelm).deploy(&[]);
    assert_agreement(
        &release,
        &["--set=role=writer,motto=second,store.size=2Gi,image=web:2"],
    );
}

fn a_first_install_is_all_creations(helm: Helm) {
    // Without one, the install makes a key, and so the suffix of a Job's name.
    assert_agreement(
        &Release::new(helm, "shop").with_env("BECALM_HASH_KEY", "key"),
        &[],
    );
}

fn hooks_and_held_values_are_shown(helm: Helm) {
    let release = Release::new(helm, "passwords");
    release.add_gates();
    release.deploy(&[]);
    release
        .run_plan(&["--set=image=web:2,gates.pre=gate"])
        .succeeded()
        .printed(&["+ hook Job/pre-gate runs", "values kept"]);
    assert_eq!(release.versions("Job/pre-gate"), []);
}

fn the_steps_are_shown_and_not_taken(helm: Helm) {
    let release = Release::new(helm, "jobs");
    let deployed = release.deploy(&["--set=image=slow:1"]).after;
    let running = deployed
        .of_kind("Job")
        .find(|job| job.image() == "slow:1")
        .unwrap()
        .id();
    assert_eq!(release.plan(&["--set=image=slow:1"]).steps(), NONE);
    assert_eq!(
        release.plan(&[]).steps(),
        [format!("before wait {running}")]
    );
    assert_eq!(
        release.plan(&[GRADUAL]).steps(),
        [
            format!("before retire {running}"),
            format!("after prune {running}")
        ]
    );
    for format in ["text", "markdown"] {
        release
            .run_plan(&[GRADUAL, "--output", format])
            .succeeded()
            .changed_nothing()
            .printed(&[
                "Steps before Helm applies",
                &format!("delete {running} if it has finished"),
            ]);
    }
}

fn each_generated_value_comes_with_its_reason(helm: Helm) {
    let release = Release::new(helm, "passwords");
    release.deploy(&[]);
    let explaining = release.with_options(&["--explain"]);
    let flags = "--set=image=web:2";
    let outcome = explaining.run_plan(&[flags, "--output=json"]).succeeded();
    let plan = outcome.json();
    assert_eq!(plan["generated"], json!([]));
    let held = plan["held"]
        .as_array()
        .unwrap()
        .iter()
        .find(|held| held["object"] == "Secret/db")
        .unwrap();
    let [field, reason] = ["field", "reason"].map(|key| held[key].as_str().unwrap());
    let explanation = format!("Secret/db: {field} is kept: {reason}");
    outcome.said(&[&explanation]);
    explaining
        .run_plan(&[flags])
        .printed(&[&format!("Secret/db: {field} ({reason})")]);
    assert!(!release.deploy(&[]).stderr.contains("is kept"));
    explaining.deploy(&[]).said(&[&explanation]);
}

fn an_object_whose_namespace_comes_with_the_release_does_not_block(helm: Helm) {
    let release = Release::new(helm, "objects");
    release.deploy(&[]);
    let other = format!("{}-other", release.namespace);
    let objects = json!({"objects": [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": other}},
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "inside", "namespace": other}},
    ]});
    release.write("objects.json", &objects.to_string());
    release
        .run_plan(&["-f", "objects.json"])
        .succeeded()
        .printed(&["ConfigMap/inside", "unchecked"]);
    release.deploy(&["-f", "objects.json"]);
    release
        .plane
        .api
        .get(&format!("/api/v1/namespaces/{other}/configmaps/inside"));
}

fn it_reaches_the_cluster_that_helm_would(helm: Helm) {
    let here = Release::new(helm, "stateful");
    let there = here.also_on(ControlPlane::second());
    there.deploy(&[]);
    // Only a dry run on the second cluster can give this verdict.
    let assert_reached = |release: &Release, flags: &[&str]| {
        let plan = release.plan(&[flags, &["--set=store.size=2Gi"]].concat());
        assert_eq!(plan.change("StatefulSet/store").action, "refused");
    };

    assert_reached(&here, &["--kubeconfig", there.kubeconfig()]);
    let both = here.with_env(
        "KUBECONFIG",
        format!("{}:{}", here.kubeconfig(), there.kubeconfig()),
    );
    assert_reached(&both, &["--kube-context", "second"]);
    assert_reached(&both.with_env("HELM_KUBECONTEXT", "second"), &[]);

    here.write("kubeconfig", &here.plane.kubeconfig("tenant").to_string());
    let (url, authority) = (there.plane.url(), there.plane.certificate_authority());
    assert_reached(
        &here,
        &[
            "--kube-apiserver",
            &url,
            "--kube-token=admin",
            "--kube-ca-file",
            authority.to_str().unwrap(),
        ],
    );
    let by_variables = here
        .with_env("HELM_KUBEAPISERVER", &url)
        .with_env("HELM_KUBETOKEN", "admin");
    let trusting = by_variables.with_env("HELM_KUBECAFILE", authority);
    assert_reached(&trusting, &[]);
    let by_name = trusting.with_env("HELM_KUBEAPISERVER", url.replace("127.0.0.1", "localhost"));
    assert_reached(&by_name, &["--kube-tls-server-name=127.0.0.1"]);

    let version = "client.authentication.k8s.io/v1";
    let credential =
        json!({"apiVersion": version, "kind": "ExecCredential", "status": {"token": "admin"}});
    here.write("bin/log-in", &format!("#!/bin/sh\necho '{credential}'\n"));
    let mut kubeconfig = there.plane.kubeconfig("admin");
    kubeconfig["users"][0]["user"] =
        json!({"exec": {"apiVersion": version, "command": "log-in", "interactiveMode": "Never"}});
    here.write("kubeconfig", &kubeconfig.to_string());
    assert_reached(&here, &[]);

    there
        .run_plan(&["--kube-as-user=tenant"])
        .exited(1)
        .said(&["tenant"]);
    assert_reached(
        &there,
        &["--kube-as-user=tenant", "--kube-as-group=system:masters"],
    );
}
