//! Which live values an object keeps.

use super::*;
use crate::release::expired_jobs::{self, JobRecord};

/// The containers that go to Helm, with the rest of their workload.
fn left(rendered: &str, deployed: &Value, live: &str) -> Value {
    let (mut object, pattern) = (
        web(rendered),
        "spec.template.spec.containers[*].cpu".parse().unwrap(),
    );
    leave::apply(
        &mut object,
        &[pattern],
        deployed,
        &web(live),
        false,
        &HashKey::default(),
    );
    object
}

#[test]
fn a_left_field_stays_until_the_chart_changes_it_wherever_its_container_moves() {
    let (chart, resized) = ("[{name: main, cpu: 1}]", "[{name: main, cpu: 5}]");
    let deployed = left(chart, &web(chart), resized);
    assert_eq!(deployed["spec"], web(resized)["spec"]);
    assert_eq!(
        left("[{name: main, cpu: 2}]", &deployed, resized),
        web("[{name: main, cpu: 2}]")
    );
    let moved = left("[{name: proxy}, {name: main, cpu: 1}]", &deployed, resized);
    assert_eq!(
        moved["spec"],
        web("[{name: proxy}, {name: main, cpu: 5}]")["spec"]
    );

    let mut restored = deployed;
    leave::restore(&mut restored, &web(chart), &HashKey::default());
    assert_eq!(restored["spec"], web(chart)["spec"]);
}

#[test]
fn replicas_stay_live_only_while_an_autoscaler_goes_on_scaling_them() {
    let scaled = |replicas| with(web("[]"), "spec.replicas", replicas);
    let own = object(
        "autoscaling/v2",
        "HorizontalPodAutoscaler/web",
        "spec: {scaleTargetRef: {name: web}}",
    );
    let foreign = annotated(own.clone(), marks::RELEASE_NAME, "other");
    let replicas = |wanted: Vec<Value>, autoscalers: &[Value]| {
        let manifest = Manifest {
            stream: crate::k8s::manifest::stream_of(&wanted),
            objects: wanted,
            ..Manifest::default()
        };
        let history = History(vec![Revision {
            objects: vec![scaled("1")],
            ..Revision::default()
        }]);
        let baseline =
            Baseline::of_release(release(), history, [(scaled("5").id(), scaled("5"))].into());
        let inputs = Inputs {
            intent: UPGRADE,
            options: &Options::default(),
            requests: &Requests::default(),
        };
        keep_live_values(inputs, manifest, &baseline, autoscalers)
            .unwrap()
            .objects[0]["spec"]["replicas"]
            .clone()
    };
    assert_eq!(replicas(vec![scaled("1")], &[]), 1);
    assert_eq!(replicas(vec![scaled("1")], &[foreign]), 5);
    let live = std::slice::from_ref(&own);
    assert_eq!(replicas(vec![scaled("1"), own.clone()], live), 5);
    assert_eq!(replicas(vec![scaled("2"), own.clone()], live), 2);
    assert_eq!(replicas(vec![scaled("1")], live), 1);
}

#[test]
fn a_null_does_not_clear_a_left_field() {
    let (chart, resized) = ("[{name: main, cpu: null}]", "[{name: main, cpu: 5}]");
    assert_eq!(
        left(chart, &web(chart), resized)["spec"],
        web(resized)["spec"]
    );
}

#[test]
fn a_chart_version_in_a_selector_is_kept_with_all_that_must_match() {
    let chart = |version: &str| {
        let labels = format!("{{app: web, chart: {version}}}");
        let template =
            format!("template: {{metadata: {{labels: {labels}}}, spec: {{containers: []}}}}");
        [
            object(
                "apps/v1",
                "Deployment/web",
                &format!("spec: {{selector: {{matchLabels: {labels}}}, {template}}}"),
            ),
            object(
                "v1",
                "Service/web",
                &format!("spec: {{selector: {labels}}}"),
            ),
            object(
                "batch/v1",
                "Job/also-selected",
                &format!("spec: {{{template}}}"),
            ),
        ]
    };
    let (deployed, mut objects) = (chart("shop-1"), chart("shop-2"));
    labels::selectors(
        &mut objects,
        |object| deployed.iter().find(|old| old.id() == object.id()),
        &Options::default(),
    );
    assert_eq!(objects, deployed);
}

#[test]
fn the_baseline_is_the_revision_that_the_live_object_came_from() {
    let [deployed, failed] = ["[{image: a}]", "[{image: b}]"].map(|containers| [web(containers)]);
    let revision = |objects: &[Value]| Revision {
        objects: objects.to_vec(),
        ..Revision::default()
    };
    for [live] in [&deployed, &failed] {
        let history = History(vec![revision(&deployed), revision(&failed)]);
        let baseline = Baseline::of_release(release(), history, [(live.id(), live.clone())].into());
        assert_eq!(baseline.given(), [live]);
    }
}

#[test]
fn outside_config_changes_only_with_the_keys_that_are_read() {
    let workload = web("[{env: [{valueFrom: {configMapKeyRef: {name: shared, key: read}}}]}]");
    let reads = Vec::from_iter(crate::k8s::pod::all_reads(&workload));
    let key = ReleaseKey::from_uid("a");
    let read = |data: &str, deployed: Option<(&Value, i64)>| {
        let live = object("v1", "ConfigMap/shared", &format!("data: {data}"));
        outside::read(&[(&reads[0], &live)], deployed, &HashKey::default(), key)
    };
    let open = json!(read("{read: a, other: a}", None).hashes).to_string();
    // The first is from before the release had a key.
    for record in [&open, &key.conceal_within(&open)] {
        let deployed = annotated(workload.clone(), marks::OUTSIDE_HASH, record);
        let changed = |data| read(data, Some((&deployed, 0))).changed;
        assert_eq!(changed("{read: a, other: b}"), [""; 0]);
        assert_eq!(changed("{read: b, other: a}"), ["ConfigMap/shared"]);
    }
    assert_ne!(key.conceal_within(&open), open);
}

#[test]
fn a_job_that_expired_before_the_release_had_a_key_has_still_succeeded() {
    let key = ReleaseKey::from_uid("a");
    let mut record = JobRecord::identity(&release());
    record["data"] = json!({"eu_seed": "0123456789abcdef", "revision": "7"});
    let history = History(vec![Revision {
        number: 7,
        ..Revision::default()
    }]);
    let mut baseline = Baseline::of_release(release(), history, [(record.id(), record)].into());
    baseline.key = key;
    let has_succeeded = |generation| {
        let job = object("batch/v1", "Job/seed", "spec: {}");
        let job = annotated(job, marks::GENERATION, &key.conceal(generation));
        expired_jobs::has_succeeded(&job, &baseline)
    };
    assert!(has_succeeded("0123456789abcdef"));
    assert!(!has_succeeded("0123456789abcdee"));
}
