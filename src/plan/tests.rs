use std::collections::HashMap;

use serde_json::{Value, json};

use super::decide::refusal;
use super::manifest::{labels, outside};
use super::model::diff;
use super::model::prune::AtPruning;
use super::model::prune::Pruning;
use super::model::reason::ChangeReason;
use super::update::prerequisites::Prerequisites;
use super::*;
use crate::digest::{HashKey, ReleaseKey};
use crate::k8s::hook::{Event, Operation};
use crate::k8s::{Object, Status, compare, marks, readiness};
use crate::release::Release;
use crate::release::{Baseline, History, Revision};
use crate::secrets::Redactor;
use crate::settings::Options;
use crate::settings::{Requests, Settings};
use crate::yaml::path::Path;

const UPGRADE: Intent = Intent {
    operation: Operation::Upgrade,
    method: Method::Patch,
    runs_hooks: true,
    takes_ownership: false,
    is_helm_3: false,
    is_contradictory: false,
    confuses_versions: false,
};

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

fn naming(field: &str, message: &str) -> Status {
    Status {
        causes: vec![(field.into(), message.into())],
        ..Status::default()
    }
}

/// An upgrade in which the server refuses every update, or else is not asked.
#[derive(Default)]
struct Scene {
    wanted: Vec<Value>,
    /// Stored and live.
    deployed: Vec<Value>,
    /// Only live.
    leftovers: Vec<Value>,
    refusal: Option<Status>,
    settings: Settings,
    requests: Requests,
    is_rollback_on_helm_3: bool,
}

impl Scene {
    fn plan(&self) -> Plan {
        let release = &release();
        let history = History(vec![Revision {
            number: 7,
            objects: self.deployed.clone(),
            ..Revision::default()
        }]);
        let generations = [&self.deployed[..], &self.leftovers].concat();
        let live = generations
            .iter()
            .map(|live| (live.id(), live.clone()))
            .collect();
        let intent = if self.is_rollback_on_helm_3 {
            Intent {
                operation: Operation::Rollback,
                is_helm_3: true,
                ..UPGRADE
            }
        } else {
            UPGRADE
        };
        let dry_run = |object| {
            let rejection = Rejection {
                status: self.refusal.clone()?,
                ..Rejection::default()
            };
            Some((release.id(object), DryRun::Refused(Box::new(rejection))))
        };
        let facts = Facts {
            dry_runs: self.wanted.iter().filter_map(dry_run).collect(),
            generations,
            pods: Some(Vec::new()),
            ..Facts::default()
        };
        let options = &Options {
            settings: self.settings.clone(),
            ..Options::default()
        };
        let inputs = Inputs {
            intent,
            options,
            requests: &self.requests,
        };
        let manifest = Manifest {
            objects: self.wanted.clone(),
            ..Manifest::default()
        };
        decide(
            inputs,
            manifest,
            facts,
            &Baseline::of_release(release.clone(), history, live),
        )
        .unwrap()
    }

    /// The waits and edits, each in a few words.
    fn steps(&self) -> Vec<String> {
        let Steps { waits, edits, .. } = self.plan().into_report().steps;
        let waits = waits.iter().map(|wait| match wait {
            Wait::JobEnd { job, if_stuck } => format!("await {} or {if_stuck:?}", job.name()),
            Wait::Gone(live) => format!("see {} gone", live.name()),
        });
        let edits = edits.iter().map(|edit| match edit {
            Edit::Delete {
                live, propagation, ..
            } => format!("delete {} {propagation:?}", live.name()),
            Edit::Patch { live, patch } => format!("{patch:?} {}", live.name()),
            Edit::FreeClaims { live } => format!("free the claims of {}", live.name()),
            Edit::Disown { live, .. } => format!("disown {}", live.name()),
            Edit::SwitchStrategy { live, .. } => format!("switch {}", live.id()),
        });
        waits.chain(edits).collect()
    }

    fn of(live: Value, wanted: Value, refusal: Option<Status>) -> Self {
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
    fn a_refusal_quotes_no_value() {
        let summary = |refusal: Status| refusal.summary();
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
        let fields = diff::fields(before, after, &Settings::default(), &Redactor::default());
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
            r#"spec.template.spec.containers[0].env[0] {"name":"DB_PASSWORD","value":"(hidden)"} null"#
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
        assert!(readiness::replaces_pods(&web("[]")) && !readiness::replaces_pods(&on_delete));
    }
}

mod patches {
    use super::*;

    #[test]
    fn a_patch_keeps_what_others_added_and_drops_what_the_chart_dropped() {
        let live = web("[{name: main, image: a, tty: true, stdin: true}, {name: injected}]");
        let patched = patch::client_side(
            &web("[{name: main, image: a, tty: true}]"),
            &web("[{name: main, image: b}]"),
            &live,
        );
        let containers = yaml("[{name: main, image: b, stdin: true}, {name: injected}]");
        assert_eq!(
            patch::between(&live, &patched),
            json!({"spec": {"template": {"spec": {"containers": containers}}}})
        );
    }

    #[test]
    fn a_custom_kind_is_patched_without_regard_to_drift() {
        for api_version in ["example.test/v1", "policy.networking.k8s.io/v1"] {
            let [stored, live] =
                ["size: 1", "size: 2"].map(|rest| object(api_version, "Thing/a", rest));
            assert_eq!(patch::client_side(&stored, &stored, &live), live);
        }
    }

    #[test]
    fn a_null_or_a_longer_live_list_is_worth_a_dry_run() {
        let live = web("[{name: main, args: [a, b], image: c}]");
        assert!(compare::is_in_place(
            &web("[{name: main, args: [a, b]}]"),
            &live
        ));
        assert!(!compare::is_in_place(
            &web("[{name: main, args: [a]}]"),
            &live
        ));
        assert!(!compare::is_in_place(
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
            scene.steps()
        };
        assert_eq!(steps("[orphan]", None), ["see store gone"]);
        assert_eq!(
            steps("[orphan]", Some(naming("spec", "Forbidden"))),
            ["see store gone"]
        );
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
            .steps()
        };
        assert_eq!(
            steps("a"),
            ["await migrate or KeepWaiting", "delete migrate Foreground"]
        );
        assert_eq!(steps("b"), ["delete migrate Foreground"]);
    }

    #[test]
    fn a_stateful_set_is_replaced_only_on_request_and_never_takes_its_claims_along() {
        let store = |selector: &str| {
            let spec = format!(
                "spec: {{selector: {selector}, persistentVolumeClaimRetentionPolicy: {{whenDeleted: Delete}}}}"
            );
            object("apps/v1", "StatefulSet/store", &spec)
        };
        let mut scene = Scene::of(
            store("{a: b}"),
            store("{a: b}"),
            Some(naming("spec", "Forbidden")),
        );
        assert!(
            scene.plan().refusals[0]
                .to_string()
                .contains("--recreate StatefulSet/store")
        );
        scene.requests.recreate.push("StatefulSet/store".into());
        assert_eq!(scene.steps(), ["RetainClaims store", "delete store Orphan"]);
        scene.wanted = vec![store("{a: c}")];
        assert!(
            scene.plan().refusals[0]
                .to_string()
                .contains("would take its claims along")
        );
    }

    #[test]
    fn a_claim_is_not_replaced_even_on_request_and_a_refused_plan_has_no_steps() {
        let objects = vec![
            job("migrate", "a"),
            object("v1", "PersistentVolumeClaim/data", "spec: {}"),
        ];
        let mut scene = Scene {
            wanted: objects.clone(),
            deployed: objects,
            refusal: Some(naming("spec", "Forbidden")),
            ..Scene::default()
        };
        scene
            .requests
            .recreate
            .push("PersistentVolumeClaim/data".into());
        let actions: Vec<Action> = scene
            .plan()
            .changes
            .iter()
            .map(|change| change.action)
            .collect();
        assert_eq!(actions, [Action::Recreate, Action::Refused]);
        assert_eq!(scene.steps(), [""; 0]);
    }

    #[test]
    fn a_no_counts_as_a_refusal_only_if_helm_would_get_it_too() {
        use crate::plan::decide::refusal::Meaning;
        use http::StatusCode as Code;

        let (service, prerequisites) = (object("v1", "Service/web", ""), Prerequisites::default());
        let classify = |code, status: &Status, live| {
            refusal::classify(&service, live, code, status, &prerequisites)
        };
        let (invalid, port_taken) = (
            naming("spec", "Invalid"),
            naming("spec.ports", "already allocated"),
        );
        let webhook = Status::from("admission webhook denied it".to_owned());
        let live = Some(&service);
        assert_eq!(
            classify(Code::UNPROCESSABLE_ENTITY, &invalid, live),
            Meaning::Refused
        );
        assert_eq!(classify(Code::CONFLICT, &invalid, live), Meaning::Conflict);
        assert_eq!(
            classify(Code::BAD_REQUEST, &invalid, None),
            Meaning::Malformed
        );
        assert_eq!(
            classify(Code::BAD_REQUEST, &webhook, live),
            Meaning::Refused
        );
        assert_eq!(
            classify(Code::BAD_REQUEST, &webhook, None),
            Meaning::Refused
        );
        assert_eq!(
            classify(Code::UNPROCESSABLE_ENTITY, &port_taken, live),
            Meaning::DeadEnd(DeadEnd::Allocated)
        );
        assert_eq!(
            classify(Code::FORBIDDEN, &webhook, live),
            Meaning::Forbidden
        );

        let quoting = Status::from("hunter2 is too short".to_owned());
        assert_eq!(
            refusal::classify(
                &secret("hunter2"),
                None,
                Code::BAD_GATEWAY,
                &quoting,
                &prerequisites
            ),
            Meaning::Unchecked(Doubt::Server("502 Bad Gateway".into()))
        );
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
            let deployed = &Baseline::of_release(release(), History::default(), HashMap::new());
            let prerequisites = Prerequisites::new(&wanted, &[], &HashMap::new(), deployed, event);
            prerequisites
                .doubt(&object("v1", id, rest), false, &message.to_owned().into())
                .is_some()
        };
        assert!(is_in_doubt(
            "StatefulSet/store",
            "",
            "",
            Some(Event::PreUpgrade)
        ));
        assert!(!is_in_doubt(
            "StatefulSet/store",
            "",
            "",
            Some(Event::PreRollback)
        ));
        assert!(!is_in_doubt(
            "Service/store",
            "",
            "",
            Some(Event::PreUpgrade)
        ));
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
        let pruning = Pruning::of_all(
            live,
            &Current::new(manifest.iter(), &release),
            &Settings::default(),
        );
        swept(&pruning, live, pods)
    }

    fn swept(pruning: &Pruning, generations: &[Value], pods: Option<&[Value]>) -> Vec<String> {
        let sweep = pruning.sweep(&AtPruning {
            generations,
            pods,
            still_serving: Default::default(),
        });
        sweep
            .deletions
            .iter()
            .map(|deletion| deletion.live.name().to_owned())
            .collect()
    }

    #[test]
    fn only_what_the_plan_names_is_pruned_and_only_if_it_is_still_the_releases() {
        let old = complete(job("old", "a"));
        let pruning = Scene {
            leftovers: vec![old.clone()],
            ..Scene::default()
        }
        .plan()
        .into_report()
        .steps
        .pruning;
        assert_eq!(
            swept(
                &pruning,
                &[old.clone(), complete(job("unplanned", "a"))],
                None
            ),
            ["old"]
        );
        for changed in [
            annotated(old.clone(), marks::RESOURCE_POLICY, "keep"),
            annotated(old.clone(), marks::RELEASE_NAME, "other"),
            with(old, "metadata.uid", "another"),
        ] {
            assert_eq!(swept(&pruning, &[changed], None), [""; 0]);
        }
    }

    #[test]
    fn a_job_that_is_let_finish_is_pruned_only_if_it_has() {
        let [old, new] = ["migrate-1", "migrate-2"]
            .map(|name| annotated(versioned(job(name, name)), "becalm/rollout", "gradual"));
        let pruning = Scene::of(old.clone(), new, None)
            .plan()
            .into_report()
            .steps
            .pruning;
        assert_eq!(swept(&pruning, std::slice::from_ref(&old), None), [""; 0]);
        assert_eq!(swept(&pruning, &[complete(old)], None), ["migrate-1"]);
    }

    #[test]
    fn an_old_deployment_that_still_serves_stays_and_becomes_the_owner_of_its_config() {
        let deployment = |version: u32| {
            let spec = format!(
                "spec: {{template: {{spec: {{volumes: [{{name: a, configMap: {{name: theme-{version}}}}}]}}}}}}"
            );
            versioned(object(
                "apps/v1",
                &format!("Deployment/web-{version}"),
                &spec,
            ))
        };
        let scene = Scene {
            deployed: vec![theme(1), deployment(1)],
            wanted: vec![theme(2), deployment(2)],
            ..Scene::default()
        };
        assert_eq!(scene.steps(), ["Retire theme-1", "Retire web-1"]);
        let pruning = scene.plan().into_report().steps.pruning;
        assert_eq!(
            swept(&pruning, &scene.deployed, Some(&[])),
            ["web-1", "theme-1"]
        );

        let sweep = pruning.sweep(&AtPruning {
            generations: &scene.deployed,
            pods: Some(&[]),
            still_serving: ["Deployment/web-1"].into(),
        });
        assert!(sweep.deletions.is_empty());
        assert_eq!(
            sweep.handovers[0].patch["metadata"]["ownerReferences"][0]["name"],
            "web-1"
        );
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
        let scene = Scene {
            wanted,
            deployed,
            ..Scene::default()
        };
        assert_eq!(scene.steps(), ["Retire theme-1", "Retire migrate-1"]);
        assert_eq!(
            swept(&scene.plan().steps.pruning, &scene.deployed, Some(&[])),
            [""; 0]
        );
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
}

mod job_decisions {
    use std::time::Duration;

    use super::*;

    fn is_stuck(job: &Value, pods: &[&Value]) -> bool {
        jobs::is_stuck(job, pods, Duration::ZERO)
    }

    #[test]
    fn a_job_runs_again_if_it_failed_or_is_asked_to_and_not_otherwise() {
        let wanted = job("migrate", "a");
        let failed = with(
            wanted.clone(),
            "status.conditions",
            "[{type: Failed, status: 'True'}]",
        );
        let scene = Scene::of(failed, wanted.clone(), None);
        assert_eq!(
            scene.plan().changes[0].reasons,
            [ChangeReason::FailedLastTime]
        );
        assert_eq!(scene.steps(), ["delete migrate Foreground"]);

        let mut scene = Scene::of(complete(wanted.clone()), wanted, None);
        assert!(scene.plan().changes.is_empty() && scene.steps().is_empty());
        scene.requests.rerun.push("migrate".into());
        assert_eq!(scene.steps(), ["delete migrate Background"]);
    }

    #[test]
    fn the_rollout_of_the_new_job_decides_about_the_running_one_unless_that_is_kept() {
        let steps = |rollout: Option<&str>, is_kept| {
            let [mut old, mut new] =
                ["migrate-1", "migrate-2"].map(|name| versioned(job(name, name)));
            if let Some(rollout) = rollout {
                new.annotate("becalm/rollout", rollout);
            }
            if is_kept {
                old.annotate(marks::RESOURCE_POLICY, "keep");
            }
            Scene::of(old, new, None).steps()
        };
        assert_eq!(steps(None, false), ["await migrate-1 or Delete"]);
        assert_eq!(
            steps(Some("immediate"), false),
            ["delete migrate-1 Foreground"]
        );
        assert_eq!(steps(Some("gradual"), false), ["Retire migrate-1"]);
        assert_eq!(steps(Some("immediate"), true), ["await migrate-1 or Leave"]);
        assert_eq!(steps(Some("gradual"), true), [""; 0]);
    }

    #[test]
    fn a_rollback_to_a_retired_job_runs_it_again_and_declares_it_to_helm_3() {
        let [old, new] =
            ["migrate-1", "migrate-2"].map(|name| complete(versioned(job(name, name))));
        let scene = Scene {
            leftovers: vec![annotated(old.clone(), marks::RETIRED, "true")],
            is_rollback_on_helm_3: true,
            ..Scene::of(new, old.clone(), None)
        };
        let plan = scene.plan();
        assert_eq!(plan.changes[0].reasons, [ChangeReason::BackToItsSpec]);
        let declaration = plan.into_report().steps.declaration.unwrap();
        assert_eq!((declaration.revision, declaration.objects), (7, vec![old]));
    }

    #[test]
    fn a_job_with_a_ttl_is_recorded_only_if_it_is_known_to_have_succeeded() {
        let wanted = with(job("migrate", "a"), "spec.ttlSecondsAfterFinished", "0");
        let recorded = |before: &Value, after: Option<Value>| {
            let plan = Scene::of(before.clone(), wanted.clone(), None).plan();
            plan.steps
                .job_record
                .as_ref()
                .unwrap()
                .data(&[after], plan.revision)
        };
        let (done, entry) = (
            complete(wanted.clone()),
            Some(json!({"eu_migrate": "a", "revision": "8"})),
        );
        assert_eq!(recorded(&wanted, Some(done.clone())), entry);
        assert_eq!(recorded(&done, None), entry);
        assert_eq!(recorded(&wanted, None), None);
        assert_eq!(recorded(&done, Some(wanted.clone())), None);
    }

    #[test]
    fn a_job_without_pods_is_stuck_only_after_a_while() {
        let is_stuck_after =
            |seconds| jobs::is_stuck(&Value::Null, &[], Duration::from_secs(seconds));
        assert!(!is_stuck_after(15) && is_stuck_after(16));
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
        let [deployed, failed] =
            ["[{image: a}]", "[{image: b}]"].map(|containers| [web(containers)]);
        let revision = |objects: &[Value]| Revision {
            objects: objects.to_vec(),
            ..Revision::default()
        };
        for [live] in [&deployed, &failed] {
            let history = History(vec![revision(&deployed), revision(&failed)]);
            let baseline =
                Baseline::of_release(release(), history, [(live.id(), live.clone())].into());
            assert_eq!(baseline.given(), [live]);
        }
    }

    #[test]
    fn outside_config_changes_only_with_the_keys_that_are_read() {
        let workload = web("[{env: [{valueFrom: {configMapKeyRef: {name: shared, key: read}}}]}]");
        let uses = outside::uses(&workload, "eu");
        let key = ReleaseKey::from_uid("a");
        let read = |data: &str, deployed: Option<(&Value, i64)>| {
            let live = object("v1", "ConfigMap/shared", &format!("data: {data}"));
            outside::read(&[(&uses[0], &live)], deployed, &HashKey::default(), key)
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
            crate::plan::model::job_record::has_succeeded(&job, &baseline)
        };
        assert!(has_succeeded("0123456789abcdef"));
        assert!(!has_succeeded("0123456789abcdee"));
    }
}
