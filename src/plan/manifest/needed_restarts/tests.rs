use std::collections::HashMap;

use serde_json::{Value, json};

use super::follow_config_put_back;
use crate::k8s::hook::Operation;
use crate::k8s::{Object, manifest, marks};
use crate::plan::manifest::{Surroundings, Target, prepare, restored};
use crate::plan::{DryRun, Facts, Inputs, Intent, Manifest, Method};
use crate::release::{Baseline, History, Release, Revision, RevisionStatus};
use crate::replay::Rendered;
use crate::settings::{Options, Requests};

const NONE: [&str; 0] = [];

fn object(id: &str, rest: &str) -> Value {
    let (kind, name) = id.split_once('/').unwrap();
    let api_version = match kind {
        "Deployment" => "apps/v1",
        "Job" => "batch/v1",
        _ => "v1",
    };
    let mut object: Value = serde_yaml::from_str(&format!("{{{rest}}}")).unwrap();
    (object["apiVersion"], object["kind"]) = (api_version.into(), kind.into());
    object["metadata"]["name"] = name.into();
    object
}

/// `pod` is part of its pod's spec, and `container` part of its only container.
fn workload(id: &str, annotations: &str, pod: &str, container: &str) -> Value {
    let spec = format!("{{containers: [{{{container}}}], {pod}}}");
    let template = format!("{{metadata: {{annotations: {{{annotations}}}}}, spec: {spec}}}");
    object(id, &format!("spec: {{template: {template}}}"))
}

fn web(pod: &str, container: &str) -> Value {
    workload("Deployment/web", "rollme: x", pod, container)
}

fn settings(level: &str) -> Value {
    object("ConfigMap/settings", &format!("data: {{level: {level}}}"))
}

fn revision(number: u64, status: RevisionStatus, objects: &[Value]) -> Revision {
    Revision {
        number,
        status,
        objects: objects.to_vec(),
        ..Revision::default()
    }
}

fn baseline(revisions: Vec<Revision>, live: &[Value]) -> Baseline {
    let live = live.iter().map(|it| (it.id(), it.clone())).collect();
    Baseline::of_release(Release::default(), History(revisions), live)
}

fn deployed(objects: &[Value]) -> Baseline {
    baseline(
        vec![revision(7, RevisionStatus::Deployed, objects)],
        objects,
    )
}

fn with_inputs<T>(operation: Operation, run: impl FnOnce(Inputs) -> T) -> T {
    let intent = Intent {
        operation,
        method: Method::Patch,
        runs_hooks: true,
        takes_ownership: false,
        is_helm_3: false,
        is_contradictory: false,
        confuses_versions: false,
    };
    run(Inputs {
        intent,
        options: &Options::default(),
        requests: &Requests::default(),
    })
}

fn surroundings(rendered: &Rendered, baseline: &Baseline) -> Surroundings {
    Surroundings {
        floating: super::Floating::find(rendered, baseline, &Default::default()),
        ..Surroundings::default()
    }
}

/// `drawn` are the objects with a drawn stamp or name.
fn upgrade(baseline: &Baseline, objects: &[Value], drawn: &[&Value]) -> Manifest {
    let rendered = Rendered {
        stream: manifest::stream_of(objects),
        objects: objects.to_vec(),
        drawn_stamps: drawn.iter().map(|it| it.id()).collect(),
        ..Rendered::default()
    };
    let surroundings = surroundings(&rendered, baseline);
    with_inputs(Operation::Upgrade, |inputs| {
        prepare(
            inputs,
            Target::Chart(rendered.into()),
            baseline,
            surroundings,
        )
        .unwrap()
    })
}

fn roll_back(baseline: &Baseline, number: u64, objects: &[Value]) -> Manifest {
    let target = revision(number, RevisionStatus::Superseded, objects);
    let rendered = restored::as_rendered(&target, baseline, &Default::default());
    let surroundings = surroundings(&rendered, baseline);
    with_inputs(Operation::Rollback, |inputs| {
        prepare(
            inputs,
            Target::Revision(target.into()),
            baseline,
            surroundings,
        )
        .unwrap()
    })
}

fn reasons(manifest: &Manifest) -> Vec<String> {
    let mut all = Vec::new();
    for (id, reasons) in &manifest.needed_restarts {
        all.extend(reasons.iter().map(|reason| format!("{id}: {reason}")));
    }
    all.sort();
    all
}

fn mark(workload: &Value) -> Option<&str> {
    workload["spec"]["template"].annotation(marks::RESTARTED)
}

#[test]
fn a_stamp_stands_for_the_objects_that_the_pod_names() {
    let restarts = |web: Value| {
        let baseline = deployed(&[web.clone(), settings("info")]);
        mark(&upgrade(&baseline, &[web, settings("debug")], &[]).objects[0]) == Some("8")
    };
    assert!(restarts(web("", "args: [--configmap=settings]")));
    assert!(restarts(web(
        "",
        "env: [{name: FROM, value: shop/settings}]"
    )));
    assert!(!restarts(web("", "name: settings, image: 'settings:1'")));
    assert!(!restarts(web("serviceAccountName: settings", "")));
    assert!(!restarts(web(
        "",
        "args: ['http://settings', 'settings:80', settings.svc]"
    )));
    assert!(!restarts(workload(
        "Deployment/web",
        "",
        "",
        "args: [settings]"
    )));
}

#[test]
fn a_new_chart_version_on_a_named_object_is_no_change() {
    let web = web("serviceAccountName: web", "");
    let account = |metadata: &str| object("ServiceAccount/web", &format!("metadata: {metadata}"));
    let baseline = deployed(&[web.clone(), account("{labels: {helm.sh/chart: shop-1}}")]);
    let after = |metadata| reasons(&upgrade(&baseline, &[web.clone(), account(metadata)], &[]));
    assert_eq!(after("{labels: {helm.sh/chart: shop-2}}"), NONE);
    assert_eq!(
        after("{annotations: {role: writer}}"),
        ["Deployment/web: its pods name ServiceAccount/web, which changes"]
    );
}

#[test]
fn a_change_that_a_failed_upgrade_made_still_restarts_the_pods_that_name_it() {
    let web = web("", "args: [settings]");
    let new = [web.clone(), settings("debug")];
    let revisions = vec![
        revision(1, RevisionStatus::Deployed, &[web, settings("info")]),
        revision(2, RevisionStatus::Failed, &new),
    ];
    assert_eq!(
        mark(&upgrade(&baseline(revisions, &new), &new, &[]).objects[0]),
        Some("3")
    );
}

#[test]
fn a_job_runs_with_the_pods_that_pull_its_image() {
    let job = |image: &str| workload("Job/migrate-1", "", "", &format!("image: '{image}'"));
    let web = web("", "image: 'shop:latest'");
    let runs = |job: &Value, drawn: &[&Value]| {
        let objects = [web.clone(), job.clone()];
        let manifest = upgrade(&deployed(&objects), &objects, drawn);
        manifest.needed_restarts.contains_key(&job.id())
    };
    let (same, other) = (job("shop:latest"), job("tools:latest"));
    assert!(runs(&same, &[&web, &same]));
    assert!(!runs(&other, &[&web, &other]));
    assert!(!runs(&same, &[&web]), "Helm would not run it");
    assert!(!runs(&same, &[&same]), "the pods stay");
}

#[test]
fn a_rollback_restarts_for_what_an_upgrade_would() {
    let hook = "metadata: {annotations: {helm.sh/hook: pre-rollback}}";
    for (web, now, then) in [
        (
            web("", "args: [settings]"),
            settings("debug"),
            settings("info"),
        ),
        (web("", "image: shop"), settings("info"), settings("info")),
        (
            web("", ""),
            settings("info"),
            object("ServiceAccount/default", hook),
        ),
    ] {
        let manifest = roll_back(&deployed(&[web.clone(), now]), 6, &[web, then]);
        let edited = manifest.substitution.unwrap().edited;
        assert_eq!(Vec::from_iter(edited.iter().map(mark)), [Some("8")]);
    }
}

#[test]
fn a_rollback_leaves_the_pods_that_the_failed_upgrade_never_reached() {
    let objects = [web("", "image: shop")];
    let revisions = vec![
        revision(1, RevisionStatus::Deployed, &objects),
        revision(2, RevisionStatus::Failed, &objects),
    ];
    assert_eq!(
        reasons(&roll_back(&baseline(revisions, &objects), 1, &objects)),
        NONE
    );
}

#[test]
fn config_that_is_put_back_restarts_those_who_read_the_key() {
    let reader = |id: &str, key: &str| {
        let source = json!({"configMapKeyRef": {"name": "settings", "key": key}});
        workload(id, "", "", &format!("env: [{{valueFrom: {source}}}]"))
    };
    let readers = [
        reader("Deployment/web", "level"),
        reader("Deployment/other", "colour"),
        reader("Job/migrate", "level"),
    ];
    let stored = [&readers[..], &[settings("info")]].concat();
    let live = [&readers[..], &[settings("trace")]].concat();
    let baseline = baseline(vec![revision(7, RevisionStatus::Deployed, &stored)], &live);
    let after = |result: Value| {
        let mut manifest = upgrade(&baseline, &stored, &[]);
        let contested = Vec::new();
        let mut facts = Facts {
            dry_runs: HashMap::from([(result.id(), DryRun::Accepted { result, contested })]),
            ..Facts::default()
        };
        with_inputs(Operation::Upgrade, |inputs| {
            follow_config_put_back(inputs, &mut manifest, &mut facts, &baseline).unwrap();
        });
        reasons(&manifest)
    };
    assert_eq!(
        after(settings("info")),
        ["Deployment/web: ConfigMap/settings was changed in the cluster, and is put back"]
    );
    assert_eq!(
        after(settings("trace")),
        NONE,
        "a webhook wrote it, and does so again"
    );
}
