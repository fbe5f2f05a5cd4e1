//! What Helm does without becalm. The other tests mean something only if the harness can see these things.

use crate::support::*;

on_both_helms!(restarts_pods_when_nothing_changed,);
on_one_helm!(
    Helm::V4;
    dies_half_applied_on_a_changed_job,
);
on_one_helm!(
    Helm::V3;
    runs_two_generations_of_a_job_together,
);

fn restarts_pods_when_nothing_changed(helm: Helm) {
    let release = Release::new(helm, "classic").via(Via::PlainHelm);
    release
        .deploy(&["--wait", "--wait-for-jobs"])
        .caused(&[], &["shop"]);
    release.deploy(&[]).caused(&["Deployment/shop"], &[]);
    release.upgrade(helm.force()).failed().said(&["immutable"]);
}

fn dies_half_applied_on_a_changed_job(helm: Helm) {
    let release = Release::new(helm, "classic").via(Via::PlainHelm);
    release.deploy(&[]);
    let outcome = release
        .upgrade(&["--set=image=app:2"])
        .failed()
        .said(&["immutable"]);
    assert_eq!(outcome.changed(), ["Deployment/shop"]);
    assert_eq!(release.revisions(), ["deployed", "failed"]);
}

fn runs_two_generations_of_a_job_together(helm: Helm) {
    let release = Release::new(helm, "classic").via(Via::PlainHelm);
    release.edit(
        "chart/templates/job.yaml",
        "{{ .Release.Name }}",
        "migrate-{{ .Release.Revision }}",
    );
    std::fs::remove_file(release.folder.join("chart/templates/deployment.yaml")).unwrap();
    release.deploy(&["--set=image=slow-linger:1"]);
    release.wait_for_pods("slow-linger:1", 1);
    let history = release.history();
    release.deploy(&["--set=image=slow:2"]);
    release.wait_for_pods("slow:2", 1);
    release.wait_for_pods("slow-linger:1", 0);
    assert_eq!(history.most_pods_at_once(Object::is_unfinished), 2);
}
