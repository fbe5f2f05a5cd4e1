use std::collections::HashMap;

use serde_json::{Value, json};

use super::prune::Current;
use super::*;
use crate::digest::HashKey;
use crate::k8s::{Object, marks};
use crate::settings::Options;
use crate::settings::Settings;
use crate::yaml::path::Path;

fn release() -> Release {
    Release {
        name: "shop".into(),
        namespace: "eu".into(),
    }
}

/// An object as the release has deployed it. `rest` is YAML.
fn object(api_version: &str, id: &str, rest: &str) -> Value {
    let (kind, name) = id.split_once('/').unwrap();
    let mut object = yaml(&format!(
        "{{apiVersion: {api_version}, kind: {kind}, {rest}}}"
    ));
    for (key, value) in [("name", name), ("namespace", "eu"), ("uid", id)] {
        object["metadata"][key] = value.into();
    }
    patch::as_sent(&object, &release())
}

fn yaml(text: &str) -> Value {
    serde_yaml::from_str(text).unwrap()
}

fn with(mut object: Value, path: &str, value: &str) -> Value {
    Path::keys(path.split('.')).set(&mut object, yaml(value));
    object
}

fn annotated(mut object: Value, key: &str, value: &str) -> Value {
    object.annotate(key, value);
    object
}

fn versioned(object: Value) -> Value {
    let base = object.name().rsplit_once('-').unwrap().0.to_owned();
    annotated(object, marks::NAME, &base)
}

fn secret(value: &str) -> Value {
    object(
        "v1",
        "Secret/db",
        &format!("stringData: {}", json!({"key": value})),
    )
}

fn web(containers: &str) -> Value {
    object(
        "apps/v1",
        "Deployment/web",
        &format!("spec: {{template: {{spec: {{containers: {containers}}}}}}}"),
    )
}

fn job(name: &str, generation: &str) -> Value {
    let spec = "spec: {template: {spec: {containers: [{name: main, envFrom: [{configMapRef: {name: theme-1}}]}]}}}";
    annotated(
        object("batch/v1", &format!("Job/{name}"), spec),
        marks::GENERATION,
        generation,
    )
}

fn complete(job: Value) -> Value {
    with(
        job,
        "status.conditions",
        "[{type: Complete, status: 'True'}]",
    )
}

fn naming(field: &str, message: &str) -> Refusal {
    Refusal {
        causes: vec![(field.into(), message.into())],
        ..Refusal::default()
    }
}

/// A deploy in which the server refuses every update, or else is not asked.
#[derive(Default)]
struct Scene {
    wanted: Vec<Value>,
    /// Stored and live.
    deployed: Vec<Value>,
    leftovers: Vec<Value>,
    refusal: Option<Refusal>,
    settings: Settings,
    requests: Requests,
}

impl Scene {
    fn plan(&self) -> Plan {
        let release = &release();
        let by = |id: fn(&Release, &Value) -> Id| {
            self.deployed
                .iter()
                .map(move |it| (id(release, it), it.clone()))
        };
        let live: HashMap<Id, Value> = by(Release::id).collect();
        let verdict = |object| {
            let rejection = Rejection {
                refusal: self.refusal.clone()?,
                ..Rejection::default()
            };
            Some((release.id(object), Verdict::Refused(Box::new(rejection))))
        };
        decide(&Situation {
            release,
            settings: &self.settings,
            requests: &self.requests,
            mask: &Mask::default(),
            wanted: &self.wanted,
            current: &Current::new(self.wanted.iter(), release),
            stored: live
                .iter()
                .map(|(id, object)| (id.clone(), object))
                .collect(),
            baseline: &by(Release::base_id).collect(),
            live: &live,
            verdicts: self.wanted.iter().filter_map(verdict).collect(),
            neighbours: [&self.deployed[..], &self.leftovers].concat(),
            pods: Some(Vec::new()),
            outside_changes: &HashMap::new(),
            takes_ownership: false,
        })
    }

    fn of(live: Value, wanted: Value, refusal: Option<Refusal>) -> Self {
        Self {
            wanted: vec![wanted],
            deployed: vec![live],
            refusal,
            ..Self::default()
        }
    }
}

mod masking {
    use super::*;

    #[test]
    fn a_secret_is_hidden_however_it_is_spelled() {
        let mask = Mask::new([&secret("p@ss\"word")], &[]);
        for spelled in [
            "p@ss\"word",
            "p@ss\\\"word",
            "p%40ss%22word",
            "cEBzcyJ3b3Jk",
        ] {
            assert_eq!(mask.apply(&format!("é {spelled}.")), "é (hidden).");
        }
    }

    #[test]
    fn values_that_overlap_leave_nothing_showing() {
        let mask = Mask::new([], &["abcdefgh".into(), "efghijkl".into(), "hidden".into()]);
        assert_eq!(mask.apply("<abcdefghijkl>"), "<(hidden)>");
    }

    #[test]
    fn a_short_value_is_hidden_only_on_its_own() {
        let mask = Mask::new([&secret("root")], &[]);
        assert_eq!(
            [mask.apply("root"), mask.apply("chroot")],
            ["(hidden)", "chroot"]
        );
    }

    #[test]
    fn numbers_flags_and_nested_values_are_hidden() {
        let value = yaml(
            "{pin: 123456, port: 80, args: [--db-password=x, --level=2], token: {value: x}, secretName: db}",
        );
        let shown = "{pin: (hidden), port: 80, args: [--db-password=(hidden), --level=2], token: {value: (hidden)}, secretName: db}";
        assert_eq!(
            Mask::new([&secret("123456")], &[]).value("", &value),
            yaml(shown)
        );
    }

    #[test]
    fn a_refusal_quotes_no_value() {
        let summary = |refusal: Refusal| refusal.summary(&Mask::default());
        let structure =
            r#"Invalid value: {"args":["{\"a\": 1}"],"env":"hunter2"}: field is immutable"#;
        assert_eq!(
            summary(naming("spec.template", structure)),
            "spec.template: Invalid value: field is immutable"
        );
        let mistyped = "failed to create typed patch object: .stringData.pin: expected string, got &{Value:1234}";
        assert!(summary(mistyped.to_owned().into()).ends_with(".stringData.pin: expected string"));
    }
}

mod diffs {
    use super::*;

    fn lines(before: &Value, after: &Value) -> Vec<String> {
        let fields = diff::fields(before, after, &Settings::default(), &Mask::default());
        fields
            .iter()
            .map(|field| format!("{} {} {}", field.path, field.before, field.after))
            .collect()
    }

    #[test]
    fn a_renamed_variable_does_not_give_its_old_value_away() {
        let [before, after] = [
            "{name: DB_PASSWORD, value: hunter2}",
            "{name: MODE, value: fast}",
        ]
        .map(|variable| web(&format!("[{{name: main, env: [{variable}]}}]")));
        assert_eq!(
            lines(&before, &after)[1],
            r#"spec.template.spec.containers[0].env[0].value "(hidden)" "fast""#
        );
    }

    #[test]
    fn a_secret_is_compared_by_content_and_never_shown() {
        assert_eq!(
            lines(
                &object("v1", "Secret/db", "data: {key: YQ==}"),
                &secret("a")
            ),
            [""; 0]
        );
        assert_eq!(
            lines(&secret("a"), &secret("b")),
            [r#"data.key "(hidden)" "(hidden)""#]
        );
    }

    #[test]
    fn the_rules_of_an_aggregated_role_are_no_change() {
        let role = |rules| {
            with(
                object("v1", "ClusterRole/view", "aggregationRule: {}"),
                "rules",
                rules,
            )
        };
        assert_eq!(lines(&role("[{verbs: [get]}]"), &role("[]")), [""; 0]);
    }

    #[test]
    fn items_are_matched_by_name() {
        let changed = lines(
            &web("[{name: a}, {name: b}]"),
            &web("[{name: b}, {name: a}]"),
        );
        assert_eq!(
            changed,
            [r#"spec.template.spec.containers ["a","b"] ["b","a"]"#]
        );
    }

    #[test]
    fn pods_that_nothing_replaces_do_not_restart() {
        let on_delete = object(
            "apps/v1",
            "StatefulSet/store",
            "spec: {updateStrategy: {type: OnDelete}}",
        );
        assert!(restarts::replaces_pods(&web("[]")) && !restarts::replaces_pods(&on_delete));
    }
}

mod patches {
    use super::*;

    #[test]
    fn a_patch_keeps_what_others_added_and_drops_what_the_chart_dropped() {
        let live = web("[{name: main, image: a, tty: true, stdin: true}, {name: injected}]");
        let patch = patch::client_side(
            &web("[{name: main, image: a, tty: true}]"),
            &web("[{name: main, image: b}]"),
            &live,
        );
        let containers = yaml("[{name: main, image: b, stdin: true}, {name: injected}]");
        assert_eq!(
            patch,
            json!({"spec": {"template": {"spec": {"containers": containers}}}})
        );
    }

    #[test]
    fn a_custom_kind_is_patched_without_regard_to_drift() {
        for api_version in ["example.test/v1", "policy.networking.k8s.io/v1"] {
            let [stored, live] =
                ["size: 1", "size: 2"].map(|rest| object(api_version, "Thing/a", rest));
            assert_eq!(patch::client_side(&stored, &stored, &live), json!({}));
        }
    }

    #[test]
    fn a_null_or_a_longer_live_list_is_worth_a_dry_run() {
        let live = web("[{name: main, args: [a, b], image: c}]");
        assert!(patch::is_in_place(
            &web("[{name: main, args: [a, b]}]"),
            &live
        ));
        assert!(!patch::is_in_place(
            &web("[{name: main, args: [a]}]"),
            &live
        ));
        assert!(!patch::is_in_place(
            &web("[{name: main, image: null}]"),
            &live
        ));
    }
}

mod remedies {
    use super::*;

    #[test]
    fn only_what_the_server_itself_calls_immutable_is_replaced_unasked() {
        let action = |live: &Value, refusal| {
            Scene::of(live.clone(), live.clone(), Some(refusal))
                .plan()
                .changes[0]
                .action
        };
        let [mutable, immutable] =
            ["data: {}", "immutable: true"].map(|rest| object("v1", "ConfigMap/motto", rest));
        assert_eq!(
            action(&immutable, naming("data", "Forbidden")),
            Action::Recreate
        );
        assert_eq!(
            action(&mutable, naming("data", "Forbidden")),
            Action::Refused
        );
        assert_eq!(
            action(&job("migrate", "a"), naming("", "a policy denied it")),
            Action::Refused
        );
    }

    #[test]
    fn an_object_on_its_way_out_is_not_deleted_again() {
        let wanted = object("apps/v1", "StatefulSet/store", "spec: {}");
        let steps = |finalizers, refusal| {
            let live = with(wanted.clone(), "metadata.deletionTimestamp", "now");
            let mut scene = Scene::of(
                with(live, "metadata.finalizers", finalizers),
                wanted.clone(),
                refusal,
            );
            scene.requests.recreate.push("StatefulSet/store".into());
            scene.plan().steps
        };
        assert!(matches!(
            steps("[orphan]", None)[..],
            [Step::AwaitGone { .. }]
        ));
        assert!(matches!(
            steps("[orphan]", Some(naming("spec", "Forbidden")))[..],
            [Step::AwaitGone { .. }]
        ));
        assert!(steps("[example.test/stuck]", None).is_empty());
    }

    #[test]
    fn a_running_job_of_the_current_generation_is_waited_for_even_under_immediate() {
        let steps = |generation| {
            let wanted = annotated(job("migrate", generation), "becalm/rollout", "immediate");
            Scene::of(
                job("migrate", "a"),
                wanted,
                Some(naming("spec.selector", "Required value")),
            )
            .plan()
            .steps
        };
        assert!(matches!(
            steps("a")[..],
            [
                Step::Outlast {
                    superseded: false,
                    ..
                },
                Step::Delete { .. }
            ]
        ));
        assert!(matches!(steps("b")[..], [Step::Delete { .. }]));
    }

    #[test]
    fn a_refusal_is_in_doubt_if_the_deploy_first_changes_its_cause() {
        let script = "spec: {containers: [{args: ['kubectl delete sts store --cascade=orphan']}]}";
        let wanted = [
            annotated(
                object("v1", "Pod/upgrader", script),
                marks::HOOK,
                "pre-upgrade",
            ),
            object(
                "storage.k8s.io/v1",
                "StorageClass/fast",
                "allowVolumeExpansion: true",
            ),
            object("v1", "ResourceQuota/limits", "spec: {}"),
        ];
        let is_in_doubt = |id: &str, rest: &str, message: &str, event| {
            let groundwork = Groundwork::new(&wanted, &HashMap::new(), &release(), event);
            groundwork
                .doubt(&object("v1", id, rest), &message.to_owned().into())
                .is_some()
        };
        assert!(is_in_doubt(
            "StatefulSet/store",
            "",
            "",
            Some("pre-upgrade")
        ));
        assert!(!is_in_doubt(
            "StatefulSet/store",
            "",
            "",
            Some("pre-rollback")
        ));
        assert!(!is_in_doubt("Service/store", "", "", Some("pre-upgrade")));
        assert!(is_in_doubt(
            "Service/web",
            "",
            "forbidden: exceeded quota: limits, requested: 1",
            None
        ));
        assert!(is_in_doubt(
            "PersistentVolumeClaim/data",
            "spec: {storageClassName: fast}",
            "",
            None
        ));
        assert!(!is_in_doubt(
            "PersistentVolumeClaim/data",
            "spec: {storageClassName: slow}",
            "",
            None
        ));
    }
}

mod pruning {
    use super::*;

    fn stale(manifest: &[Value], live: &[Value], pods: Option<&[Value]>) -> Vec<String> {
        let release = release();
        let stale = prune::stale(
            live.iter(),
            &Current::new(manifest.iter(), &release),
            pods,
            &Settings::default(),
            |_| true,
        );
        stale
            .iter()
            .map(|stale| stale.live.name().to_owned())
            .collect()
    }

    fn theme(version: u32) -> Value {
        versioned(object("v1", &format!("ConfigMap/theme-{version}"), ""))
    }

    #[test]
    fn only_the_releases_own_marked_objects_go() {
        let old = |name| complete(job(name, "a"));
        let live = [
            old("ours"),
            annotated(old("theirs"), marks::RELEASE_NAME, "other"),
            annotated(old("hook"), marks::HOOK, "pre-upgrade"),
            annotated(old("kept"), marks::RESOURCE_POLICY, "keep"),
            object("v1", "ConfigMap/unmarked", ""),
        ];
        assert_eq!(stale(&[], &live, Some(&[])), ["ours"]);
    }

    #[test]
    fn a_failed_revision_does_not_outdate_the_jobs_of_the_deployed_cron_job() {
        let cron_job = |generation: &str| {
            let template = format!(
                "spec: {{jobTemplate: {{metadata: {{annotations: {{becalm/generation: {generation}}}}}}}}}"
            );
            annotated(
                object("batch/v1", "CronJob/report", &template),
                "becalm/rollout",
                "immediate",
            )
        };
        let run = [with(
            job("run", "a"),
            "metadata.ownerReferences",
            "[{kind: CronJob, name: report}]",
        )];
        assert_eq!(stale(&[cron_job("a"), cron_job("b")], &run, None), [""; 0]);
        assert_eq!(stale(&[cron_job("b")], &run, None), ["run"]);
    }

    #[test]
    fn config_stays_while_anything_may_use_it() {
        let pod = object(
            "v1",
            "Pod/web",
            "spec: {volumes: [{name: a, configMap: {name: theme-1}}]}",
        );
        assert_eq!(
            stale(
                &[],
                &[theme(1)],
                Some(&[with(pod.clone(), "status.phase", "Succeeded")])
            ),
            ["theme-1"]
        );
        assert_eq!(stale(&[], &[theme(1)], Some(&[pod])), [""; 0]);
        assert_eq!(stale(&[], &[theme(1)], None), [""; 0]);
    }

    #[test]
    fn a_job_between_two_pods_keeps_its_config() {
        let gradual = |name, generation| {
            annotated(
                versioned(job(name, generation)),
                "becalm/rollout",
                "gradual",
            )
        };
        let (deployed, wanted) = (
            vec![theme(1), gradual("migrate-1", "a")],
            vec![theme(2), gradual("migrate-2", "b")],
        );
        let plan = Scene {
            wanted,
            deployed,
            ..Scene::default()
        }
        .plan();
        assert!(matches!(&plan.steps[0], Step::Patch { live, .. } if live.name() == "theme-1"));
    }

    #[test]
    fn the_plan_counts_the_job_that_it_replaces_among_those_to_keep() {
        let [oldest, old, new] = ["migrate-1", "migrate-2", "migrate-3"]
            .map(|name| complete(versioned(job(name, name))));
        let mut scene = Scene {
            leftovers: vec![oldest],
            ..Scene::of(old, new, None)
        };
        scene.settings.prune.keep = 1;
        assert_eq!(scene.plan().changes.last().unwrap().id.name, "migrate-1");
    }

    #[test]
    fn a_job_is_not_stuck_on_a_failure_that_a_later_pod_made_good() {
        let pod = |time: &str, phase: &str| json!({"metadata": {"creationTimestamp": time}, "status": {"phase": phase}});
        assert!(!is_stuck(
            &Value::Null,
            &[&pod("1", "Failed"), &pod("2", "Succeeded")]
        ));
        assert!(is_stuck(
            &Value::Null,
            &[&pod("1", "Succeeded"), &pod("2", "Failed")]
        ));
        assert!(!is_stuck(
            &Value::Null,
            &[&pod("1", "Failed"), &pod("2", "Running")]
        ));
        assert!(!is_stuck(&Value::Null, &[]));
    }
}

mod live_values {
    use super::*;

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
        keep::selectors(
            &mut objects,
            |object| deployed.iter().find(|old| old.id() == object.id()),
            &Options::default(),
        );
        assert_eq!(objects, deployed);
    }

    #[test]
    fn the_baseline_is_the_revision_that_the_live_object_came_from() {
        let [deployed, failed] =
            ["[{image: a}]", "[{image: b}]"].map(|containers| [web(containers)]);
        for (revision, [live]) in [&deployed, &failed].into_iter().enumerate() {
            let cluster = [(live.id(), live.clone())].into();
            assert_eq!(
                baseline::choose(&[&deployed, &failed], &release(), &cluster),
                [(revision, live)]
            );
        }
    }

    #[test]
    fn outside_config_changes_only_with_the_keys_that_are_read() {
        let workload = web("[{env: [{valueFrom: {configMapKeyRef: {name: shared, key: read}}}]}]");
        let uses = outside::uses(&workload, "eu");
        let read = |data: &str, deployed| {
            let live = object("v1", "ConfigMap/shared", &format!("data: {data}"));
            outside::read(&[(&uses[0], &live)], deployed, &HashKey::default())
        };
        let record = json!(read("{read: a, other: a}", None).hashes).to_string();
        let deployed = annotated(workload.clone(), marks::OUTSIDE_HASH, &record);
        assert_eq!(
            read("{read: a, other: b}", Some((&deployed, 0))).changed,
            [""; 0]
        );
        assert_eq!(
            read("{read: b, other: a}", Some((&deployed, 0))).changed,
            ["ConfigMap/shared"]
        );
    }
}
