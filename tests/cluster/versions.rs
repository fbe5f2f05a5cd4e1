//! Versioned Deployments and their config under the helper.

use rustix::process::Signal;

use crate::support::*;

on_one_helm!(
    Helm::V3;
    some_pod_is_ready_throughout_a_version_change,
    the_old_version_goes_on_serving_if_the_new_one_never_does,
    a_deploy_that_another_overtakes_prunes_nothing,
    a_change_of_replicas_is_no_new_version,
    versions_that_cannot_overlap_are_refused,
    old_config_stays_while_a_pod_uses_it,
    a_user_who_may_not_list_pods_can_still_upgrade,
    a_kill_at_each_step_is_followed_by_a_run_that_converges,
    plain_helm_can_roll_back_and_uninstall_once_settled,
    rollback_and_uninstall_work_while_two_versions_are_there,
);

fn serving(helm: Helm, flags: &[&str]) -> Release {
    let release = Release::new(helm, "versioned");
    release.add_gates();
    release.deploy(flags);
    release.wait_for_condition("Deployment/web", "Available");
    release
}

fn is_serving(pod: &Object) -> bool {
    pod.label("app") == Some("web") && pod.has_condition("Ready") && !pod.is_terminating()
}

#[track_caller]
fn wait_for_one_version(release: &Release, image: &str) {
    assert_eq!(release.get("Deployment/web").image(), image);
    wait_until("the old config to go", || {
        release.versions("ConfigMap/theme").len() == 1
    });
}

fn some_pod_is_ready_throughout_a_version_change(helm: Helm) {
    let release = serving(helm, &[]);
    let (old, history) = (release.get("Deployment/web").id(), release.history());
    let set = "--set=image=slow:2,colour=red";
    let plan = release.plan(&[set]);
    assert_eq!(plan.change(&old).action, "delete");

    let mut upgrade = release.start_upgrade(&[set]);
    upgrade.until_pod("slow:2");
    upgrade.until("Helm to finish", || {
        (release.revisions().last()? == "deployed").then_some(())
    });
    assert_eq!(release.versions("Deployment/web").len(), 2);
    assert_eq!(release.versions("ConfigMap/theme").len(), 2);
    release.move_pods("slow:2", PodState::Ready);
    let after = upgrade.finish().succeeded().after;

    let new = &after["Deployment/web"];
    assert_eq!(plan.change(&new.id()).action, "create");
    assert_eq!(
        after["HorizontalPodAutoscaler/web"].text("/spec/scaleTargetRef/name"),
        new.name()
    );
    wait_for_one_version(&release, "slow:2");
    assert_eq!(history.fewest_pods_at_once(is_serving), 1);
}

fn the_old_version_goes_on_serving_if_the_new_one_never_does(helm: Helm) {
    let release = serving(helm, &[]);
    let (old, history) = (release.get("Deployment/web").id(), release.history());
    assert!(
        release
            .upgrade(&["--set=image=crash:2,colour=red", "--timeout=3s"])
            .exited(1)
            .said(&["Deployment/web"])
            .kept(&old)
    );
    assert!(release.becalm(&["prune", "shop"]).kept(&old));
    assert_eq!(release.versions("ConfigMap/theme").len(), 2);

    release.deploy(&["--set=image=web:3,colour=green"]);
    wait_for_one_version(&release, "web:3");
    assert_eq!(history.fewest_pods_at_once(is_serving), 1);
}

fn a_deploy_that_another_overtakes_prunes_nothing(helm: Helm) {
    let release = serving(helm, &[]);
    let old = release.get("Deployment/web").id();
    let mut upgrade = release.start_upgrade(&["--set=image=slow:2"]);
    upgrade.until_it_says("to be available");
    let mut going_back = release.start_upgrade(&["--set=gates.pre=slow-gate"]);
    going_back.until_pod("slow-gate");

    release.move_pods("slow:2", PodState::Ready);
    assert!(upgrade.finish().succeeded().kept(&old));
    release.move_pods("slow-gate", PodState::Succeeded);
    assert_eq!(
        going_back.finish().succeeded().after["Deployment/web"].id(),
        old
    );
}

fn a_change_of_replicas_is_no_new_version(helm: Helm) {
    let outcome = serving(helm, &[])
        .deploy(&["--set=replicas=2"])
        .caused(&[], &[]);
    assert!(!outcome.replaced("Deployment/web"));
    assert_eq!(outcome.after["Deployment/web"]["spec"]["replicas"], 2);
}

fn versions_that_cannot_overlap_are_refused(helm: Helm) {
    let release = serving(helm, &[]);
    release
        .upgrade(&["--set=strategy=Recreate"])
        .refused(&["Deployment/web", "Recreate"]);
    release
        .upgrade(&["--set=claim=uploads"])
        .refused(&["Deployment/web", "uploads"]);
}

fn old_config_stays_while_a_pod_uses_it(helm: Helm) {
    let release = serving(helm, &["--set=versioned=false"]);
    let old = release.get("ConfigMap/theme").id();
    assert!(
        release
            .deploy(&["--set=versioned=false,image=slow:2,colour=red"])
            .kept(&old)
    );
    assert!(release.becalm(&["prune", "shop"]).succeeded().kept(&old));
    release.move_pods("slow:2", PodState::Ready);
    wait_for_one_version(&release, "slow:2");
    assert_eq!(release.get("ConfigMap/theme").data("colour"), "red");
}

fn a_user_who_may_not_list_pods_can_still_upgrade(helm: Helm) {
    let resources = [
        "secrets",
        "configmaps",
        "services",
        "deployments",
        "horizontalpodautoscalers",
    ];
    let rules = serde_json::json!([{"apiGroups": ["*"], "resources": resources, "verbs": ["*"]}]);
    let release = serving(helm, &["--set=versioned=false"]).as_tenant(&rules);
    release
        .deploy(&["--set=versioned=false,colour=red"])
        .said(&["may not list pods"]);
    assert_eq!(release.get("ConfigMap/theme").data("colour"), "red");
}

fn a_kill_at_each_step_is_followed_by_a_run_that_converges(helm: Helm) {
    let release = serving(helm, &[]);
    let history = release.history();
    // Before Helm applies, after it has, and while the new version starts.
    let steps = [
        (
            "web:2",
            "gates.pre=slow-gate",
            "slow-gate",
            PodState::Failed,
        ),
        (
            "web:3",
            "gates.post=slow-gate",
            "slow-gate",
            PodState::Failed,
        ),
        (
            "web:4",
            "gates.post=slow-gate",
            "slow-gate",
            PodState::Succeeded,
        ),
        ("slow:5", "gates.post=", "slow:5", PodState::Ready),
    ];
    for (image, gate, awaited, end) in steps {
        let set = format!("--set=image={image},colour=of-{image}");
        let mut upgrade = release.start_upgrade(&[&set, "--set", gate]);
        upgrade.until_pod(awaited);
        upgrade.signal(Signal::KILL);
        release.move_pods(awaited, end);
        upgrade.finish().failed();
        release.deploy(&[&set]);
        wait_for_one_version(&release, image);
    }
    assert_eq!(history.fewest_pods_at_once(is_serving), 1);
}

fn plain_helm_can_roll_back_and_uninstall_once_settled(helm: Helm) {
    let release = serving(helm, &[]);
    release.deploy(&["--set=image=web:2,colour=red"]);
    wait_for_one_version(&release, "web:2");
    let after = release.helm(&["rollback", "shop", "1"]).succeeded().after;
    assert_eq!(after["Deployment/web"].image(), "example.test/web:1");
    release.helm(&["uninstall", "shop"]).succeeded();
    release.wait_until_empty();
}

fn rollback_and_uninstall_work_while_two_versions_are_there(helm: Helm) {
    let release = serving(helm, &[]);
    let old = release.get("Deployment/web").id();
    let broken = ["--set=image=crash:2,colour=red", "--timeout=2s"];
    release.upgrade(&broken).failed();
    assert!(
        release
            .becalm(&["helm", "rollback", "shop", "1"])
            .succeeded()
            .kept(&old)
    );
    wait_for_one_version(&release, "example.test/web:1");

    release.upgrade(&broken).failed();
    assert_eq!(release.versions("Deployment/web").len(), 2);
    release.becalm(&["helm", "uninstall", "shop"]).succeeded();
    release.wait_until_empty();
}
