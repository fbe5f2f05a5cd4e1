//! Plans of upgrades that the server accepts as they are, read as a user would.

use serde_json::{Value, json};

use super::{Depth, summary};
use crate::k8s::hook::Operation;
use crate::k8s::{Object, manifest};
use crate::plan::{self, DryRun, Facts, Inputs, Intent, Manifest, Method, Plan, patch};
use crate::release::{Baseline, ChartVersion, History, Release, Revision};
use crate::settings::{Options, Requests};

const WEB: &str = "apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {helm.sh/chart: shop-1.4.0}}
spec:
  replicas: 1
  template:
    metadata: {annotations: {checksum/config: old}}
    spec:
      containers:
        - name: web
          image: example.test/team/shop:1
          envFrom: [{configMapRef: {name: settings}}]
          env: [{name: A, value: a}, {name: POOL_SIZE, value: '100'}]
---
";
const SETTINGS: &str = "apiVersion: v1
kind: ConfigMap
metadata: {name: settings, labels: {helm.sh/chart: shop-1.4.0}}
data: {LEVEL: info, ZONE: north}
---
";
const ROLE: &str = "apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: reader, labels: {helm.sh/chart: shop-1.4.0}}
rules: [{resources: [pods], verbs: [get]}, {resources: [jobs], verbs: [list]}]
---
";

fn upgrade(deployed: &str, wanted: &str) -> Plan {
    upgrade_after_edit(deployed, wanted, |_| {})
}

/// From version 1.4.0 of the chart to 1.5.0.
fn upgrade_after_edit(deployed: &str, wanted: &str, edit: impl Fn(&mut Value)) -> Plan {
    let release = Release {
        name: "shop".into(),
        namespace: "eu".into(),
    };
    let [deployed, wanted] = [deployed, &wanted.replace("shop-1.4.0", "shop-1.5.0")]
        .map(|stream| manifest::objects(stream).unwrap());
    let live = deployed.iter().map(|object| {
        let mut live = patch::as_sent(object, &release);
        edit(&mut live);
        (release.id(object), live)
    });
    let live = live.collect();
    let accepted = wanted.iter().map(|object| {
        let (result, contested) = (object.clone(), Vec::new());
        (release.id(object), DryRun::Accepted { result, contested })
    });
    let facts = Facts {
        dry_runs: accepted.collect(),
        pods: Some(Vec::new()),
        ..Facts::default()
    };
    let history = History(vec![Revision {
        number: 7,
        objects: deployed,
        chart: json!({"metadata": {"version": "1.4.0"}}),
        ..Revision::default()
    }]);
    let inputs = Inputs {
        intent: Intent {
            operation: Operation::Upgrade,
            method: Method::Patch,
            runs_hooks: true,
            takes_ownership: false,
            is_helm_3: true,
            is_contradictory: false,
            confuses_versions: false,
        },
        options: &Options::default(),
        requests: &Requests::default(),
    };
    let manifest = Manifest {
        chart: ChartVersion::of(&json!({"version": "1.5.0"})),
        objects: wanted,
        ..Manifest::default()
    };
    let baseline = Baseline::of_release(release, history, live);
    plan::decide(inputs, manifest, facts, &baseline).unwrap()
}

fn text(plan: &Plan, depth: Depth) -> String {
    anstream::adapter::strip_str(&super::text(plan, depth)).to_string()
}

#[track_caller]
fn assert_shows(plan: &Plan, lines: &str) {
    let text = text(plan, Depth::Folded);
    assert!(text.contains(lines), "{text}");
}

#[test]
fn a_plan_has_what_needs_attention_then_causes_then_details() {
    let service =
        "{apiVersion: v1, kind: Service, metadata: {name: cache}, spec: {ports: [{port: 80}]}}";
    let binding =
        "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: admin},
        roleRef: {kind: ClusterRole, name: edit}}";
    let wanted = [WEB, SETTINGS, ROLE, binding]
        .concat()
        .replace("shop:1", "shop:2")
        .replace("'100'", "'500'")
        .replace("config: old", "config: new")
        .replace("info, ZONE: north", "debug");
    let plan = upgrade(&[WEB, SETTINGS, ROLE, service].concat(), &wanted);
    assert_eq!(
        text(&plan, Depth::Folded),
        "Release shop: chart 1.4.0 -> 1.5.0, revision 7 -> 8

deleted: Service/cache

~ Deployment/web restarts: image example.test/team/shop:1 -> example.test/team/shop:2; 2 keys of ConfigMap/settings
    container web, env POOL_SIZE: 100 -> 500
~ ConfigMap/settings
    LEVEL: info -> debug
  - ZONE: north
+ RoleBinding/admin
    roleRef: {name: edit, kind: ClusterRole}
- Service/cache
    spec: {ports: [{port: 80}]}

1 object changes only its version labels (--explain shows all).
1 to create, 3 to update, 1 to delete; 1 restart, 0 Job runs.
"
    );
    let everything = text(&plan, Depth::Everything);
    assert_eq!(everything.matches("shop-1.4.0 -> shop-1.5.0").count(), 3);
    assert_eq!(
        summary::lines(&plan),
        [
            "Deployment/web restarts: image shop:1 -> shop:2, 2 keys of ConfigMap/settings, env POOL_SIZE",
            "deleted: Service/cache",
            "created: RoleBinding/admin"
        ]
    );
}

#[test]
fn noise_is_named_where_it_alone_restarts_pods() {
    let plan = upgrade(WEB, &WEB.replace("config: old", "config: new"));
    assert_shows(
        &plan,
        "~ Deployment/web restarts: pod annotation checksum/config\n\n",
    );
}

#[test]
fn an_item_in_front_of_others_is_one_change() {
    let wanted = [WEB, ROLE]
        .concat()
        .replace("rules: [", "rules: [{resources: [secrets], verbs: [get]}, ")
        .replace("env: [", "env: [{name: FIRST, value: x}, ");
    assert_shows(
        &upgrade(&[WEB, ROLE].concat(), &wanted),
        "  + container web, env FIRST: x\n~ Role/reader\n  + rules[0]: {resources: [secrets], verbs: [get]}\n\n",
    );
}

#[test]
fn a_new_order_shows_beside_other_changes() {
    let wanted = WEB.replace(
        "{name: A, value: a}, {name: POOL_SIZE, value: '100'}",
        "{name: POOL_SIZE, value: '100'}, {name: A, value: b}",
    );
    assert_shows(
        &upgrade(WEB, &wanted),
        "env A: a -> b\n    container web, env: in another order",
    );
    let (pods, jobs) = (
        "{resources: [pods], verbs: [get]}",
        "{resources: [jobs], verbs: [list]}",
    );
    let swapped = ROLE.replace(&format!("{pods}, {jobs}"), &format!("{jobs}, {pods}"));
    assert_shows(
        &upgrade(ROLE, &swapped),
        "rules[0].resources: [pods] -> [jobs]",
    );
}

#[test]
fn a_label_on_many_objects_is_shown_once() {
    let many = |labels: &str| -> String {
        let one = |number| {
            SETTINGS.replace(
                "settings, labels: {",
                &format!("part-{number}, labels: {{{labels}"),
            )
        };
        (0..6).map(one).collect()
    };
    assert_shows(
        &upgrade(&many(""), &many("team: a, ")),
        "8\n\n~ 6 objects: ConfigMap/part-0, ConfigMap/part-1, ConfigMap/part-2, ConfigMap/part-3 and 2 more\n  + label team: a\n\n",
    );
}

#[test]
fn two_versions_of_a_job_are_one_object() {
    let chart = |suffix: &str, tag: &str| {
        let job = format!(
            "{{apiVersion: batch/v1, kind: Job, metadata: {{name: migrate-{suffix}, annotations: {{becalm/name: migrate}}}},
            spec: {{template: {{spec: {{containers: [{{name: main, image: 'migrate:{tag}'}}]}}}}}},
            status: {{conditions: [{{type: Complete, status: 'True'}}]}}}}"
        );
        WEB.replace("value: a", &format!("value: job/migrate-{suffix}")) + &job
    };
    assert_shows(
        &upgrade(&chart("1a2b", "1"), &chart("3c4d", "2")),
        "8\n\n~ Deployment/web restarts: a new name in env A\n~ Job/migrate runs: image migrate:1 -> migrate:2\n\n1 to update, 1 to replace;",
    );
}

#[test]
fn no_format_shows_a_value_of_a_secret() {
    let secret = |name: &str, level: &str| {
        let file = format!("password = open-sesame\nlevel = {level}\n");
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {"app.ini": file}}).to_string() + "\n---\n"
    };
    let deployed = secret("file", "chatty") + &secret("old", "gone");
    let plan = upgrade(
        &deployed,
        &(secret("file", "hushed") + &secret("new", "fresh")),
    );
    assert_shows(
        &plan,
        "    app.ini:\n      line 2 changes: level = (hidden)\n+ Secret/new\n    data: {app.ini: (hidden)}\n",
    );
    for report in [
        text(&plan, Depth::Everything),
        super::markdown(&plan, Depth::Folded),
        super::json(&plan).to_string(),
    ] {
        for value in [
            "sesame",
            "chatty",
            "hushed",
            "gone",
            "fresh",
            &hex::encode("password"),
        ] {
            assert!(!report.contains(value), "{report}");
        }
    }
}

#[test]
fn only_another_managers_edit_is_drift() {
    let warnings = |manager: &str, wanted: &str| {
        let plan = upgrade_after_edit(SETTINGS, wanted, |live| {
            live["data"]["LEVEL"] = "edited".into();
            live["metadata"]["managedFields"] =
                json!([{"manager": manager, "fieldsV1": {"f:data": {"f:LEVEL": {}}}}]);
        });
        Vec::from_iter(plan.warnings.iter().map(ToString::to_string))
    };
    let start = "ConfigMap/settings: LEVEL was changed in the cluster by kubectl-edit, and is";
    assert_eq!(
        warnings("kubectl-edit", SETTINGS),
        [format!("{start} put back")]
    );
    let changed = SETTINGS.replace("info", "debug");
    assert_eq!(
        warnings("kubectl-edit", &changed),
        [format!("{start} overwritten")]
    );
    assert_eq!(warnings("helm", SETTINGS), [""; 0]);

    let removed = upgrade_after_edit(SETTINGS, SETTINGS, |live| {
        live.remove_metadata("labels", "helm.sh/chart")
    });
    assert_eq!(removed.warnings, []);
    let removed = upgrade_after_edit(SETTINGS, SETTINGS, |live| {
        live["data"] = json!({"LEVEL": "info"})
    });
    assert_shows(
        &removed,
        "  + ZONE: north (drift: removed in the cluster)\n",
    );
}

#[test]
fn nothing_restarts_is_not_said_where_pods_come_or_go() {
    let lines = |deployed: &str, wanted: &str| summary::lines(&upgrade(deployed, wanted));
    assert_eq!(lines(WEB, WEB), ["nothing restarts and no Job runs"]);
    assert_eq!(lines("", WEB), ["created: Deployment/web"]);
    assert_eq!(lines(WEB, ""), ["Deployment/web is deleted"]);
    assert_eq!(
        lines(WEB, &WEB.replace("replicas: 1", "replicas: 3")),
        ["Deployment/web changes its pods: replicas 1 -> 3"]
    );
    assert_eq!(summary::lines_after_failure(&upgrade(WEB, WEB)), [""; 0]);
}
