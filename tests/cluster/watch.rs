//! What a deploy shows while Helm waits, and after it has failed.

use serde_json::json;

use crate::support::*;

on_both_helms!(a_hook_that_helm_deletes_is_still_named,);
on_one_helm!(
    Helm::V4;
    a_failure_names_the_pod_with_its_events_and_its_log,
);

fn a_failure_names_the_pod_with_its_events_and_its_log(helm: Helm) {
    let release = Release::new(helm, "migrations");
    release.create(&json!({"kind": "Secret", "metadata": {"name": "outside"}, "stringData": {"key": "k3y-from-outside"}}));
    let password = release.deploy(&[]).after["Secret/db"].data("password");
    let log = format!(
        "dialling db://shop:{password}@db with k3y-from-outside\n\x1b[2Jtoken=made-at-run-time\nfatal: no table\n"
    );
    let node = kubelet::with_log(&release.plane, log);

    let values = format!("--set=image=crash,pod.nodeName={node}");
    let mut upgrade = release.start_upgrade(&[&values, "--wait", "--timeout=5s"]);
    let pod = upgrade.until("the pod", || release.unfinished_pods("crash").pop());
    let about = json!({"kind": "Pod", "namespace": release.namespace, "name": pod.name(), "uid": pod.uid()});
    for (name, kind) in [("unhealthy", "Warning"), ("pulled", "Normal")] {
        let message = format!("{name} with {password}");
        let event = json!({"metadata": {"name": name}, "involvedObject": about, "type": kind, "reason": "Probe", "message": message});
        release.plane.api.call(
            "POST",
            &format!("/api/v1/namespaces/{}/events", release.namespace),
            &event,
        );
    }
    let outcome = upgrade.finish().exited(1).said(&[
        "waiting for Deployment/web",
        &format!("Pod/{}, container web: CrashLoopBackOff", pod.name()),
        "event Probe: unhealthy with (hidden)",
        "web | fatal: no table",
        "Deployment/web restarts",
    ]);
    for unwanted in [
        &password,
        "k3y-from-outside",
        "made-at-run-time",
        "\x1b",
        "pulled",
    ] {
        assert!(!outcome.stderr.contains(unwanted), "{unwanted:?}");
    }
}

fn a_hook_that_helm_deletes_is_still_named(helm: Helm) {
    let release = Release::new(helm, "migrations");
    release.add_gates();
    let mut install = release.start_upgrade(&["--set=gates.pre=slow-gate"]);
    install.until_it_says("waiting for Job/pre-gate");
    release.move_pods("slow-gate", PodState::Failed);
    install.finish().exited(1).said(&[
        "Job/pre-gate has failed",
        "container gate: Error (exit code 1)",
    ]);
    assert_eq!(release.versions("Job/pre-gate"), []);
}

#[test]
fn without_the_right_to_watch_it_says_so_once_and_goes_on() {
    let release = Release::new(Helm::V3, "migrations");
    let verbs = ["get", "list", "create", "update", "patch", "delete"];
    let tenant =
        release.as_tenant(&json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": verbs}]));
    let mut install = tenant.start_upgrade(&["--set=image=slow", "--wait"]);
    install.until_it_says("cannot show");
    release.move_pods("slow", PodState::Ready);
    assert_eq!(
        install
            .finish()
            .succeeded()
            .stderr
            .matches("forbidden")
            .count(),
        1
    );
}

#[test]
fn a_terminal_gets_status_lines_that_fit_it() {
    let release = Release::new(Helm::V3, "migrations");
    let install = format!(
        "stty cols 30 rows 20; becalm helm install shop ./chart -n {} --set image=crash --wait --timeout 4s",
        release.namespace
    );
    let shown = crate::console::on_a_terminal(&release, &install);
    let status = regex::Regex::new("    CrashLoopBackOff: web-[a-z0-9]{4}[^a-z0-9]").unwrap();
    assert!(status.find_iter(&shown).count() > 1, "{shown:?}");
    assert!(!shown.contains("waiting for Deployment/web"));
}
