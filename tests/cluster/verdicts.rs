//! The plan's verdict on each update in `immutable.yaml`, which records what the API server does with it.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::*;

on_both_helms!(the_plan_agrees_with_the_api_server);

/// The accepted updates that leave the live object as it is. The plan must list every other.
const WITHOUT_EFFECT: [&str; 6] = [
    // They spell out a default.
    "job-empty-list-added",
    "secret-type-default-spelled-out",
    "service-cluster-ip-empty-string",
    "statefulset-claim-type-meta",
    // becalm gives each Job a manual selector, and keeps the chart's version out of its pods.
    "job-manual-selector",
    "job-suspended-template-label",
];

#[derive(Deserialize)]
struct Case {
    id: String,
    field: String,
    refused: bool,
    before: Value,
    after: Value,
}

impl Case {
    fn object(&self) -> String {
        Object(self.before.clone()).id()
    }

    fn is_refused(&self) -> bool {
        match self.id.as_str() {
            // Helm 3's patch clears the old strategy's settings. Under server-side apply becalm does.
            "deployment-strategy-recreate" => false,
            // The server takes the update, and keeps the Service headless.
            "service-from-headless-omitted" => true,
            _ => self.refused,
        }
    }

    fn disagreement(&self, plan: &Plan) -> Option<String> {
        let object = self.object();
        let is_version = |other: &str| {
            let hash = other
                .strip_prefix(&object)
                .and_then(|rest| rest.strip_prefix('-'));
            hash.is_some_and(|hash| hash.bytes().all(|byte| byte.is_ascii_hexdigit()))
        };
        let changes = plan
            .changes
            .iter()
            .filter(|change| change.object == object || is_version(&change.object));
        let actions: Vec<&str> = changes.map(|change| change.action.as_str()).collect();
        let stopped = actions
            .iter()
            .any(|action| ["refused", "recreate"].contains(action));
        let agrees = if self.is_refused() {
            let label_held = actions.is_empty() && self.field.ends_with("labels.chart");
            stopped || label_held || actions.contains(&"create")
        } else if WITHOUT_EFFECT.contains(&self.id.as_str()) {
            actions.is_empty()
        } else {
            !stopped && !actions.is_empty()
        };
        (!agrees).then(|| {
            format!(
                "{}: refused by the server is {}, planned {actions:?}",
                self.id, self.refused
            )
        })
    }
}

/// Brings about the states that the cases' notes ask for.
fn prepare(release: &Release, cases: &[Case]) {
    release.add_storage_class("growable", true);
    release.add_storage_class("fixed", false);
    for case in cases {
        if case.id.starts_with("pvc-bound") {
            release.bind_claim(&case.id);
        } else if case.before["kind"] == "Job" && case.before.to_string().contains("quick") {
            release.wait_for_condition(&case.object(), "Complete");
        }
    }
}

fn the_plan_agrees_with_the_api_server(helm: Helm) {
    let cases: Vec<Case> = serde_yaml::from_str(include_str!("immutable.yaml")).unwrap();
    assert_eq!(cases.len(), 150);
    // The cases have fixed addresses, ports and cluster-wide names.
    let release = Release::on(ControlPlane::start("verdicts"), helm, "objects");
    let choose = |updated: &dyn Fn(&Case) -> bool| {
        let objects: Vec<&Value> = cases
            .iter()
            .map(|case| {
                if updated(case) {
                    &case.after
                } else {
                    &case.before
                }
            })
            .collect();
        release.write("objects.json", &json!({"objects": objects}).to_string());
        ["-f", "objects.json"]
    };
    let settings = "objects:\n  - {match: {kind: Job}, rollout: immediate}\n";
    release.write("becalm.yaml", settings);
    release.deploy(&choose(&|_| false));
    prepare(&release, &cases);

    let plan = release.plan(&choose(&|_| true));
    let disagreements: Vec<String> = cases
        .iter()
        .filter_map(|case| case.disagreement(&plan))
        .collect();
    assert!(disagreements.is_empty(), "{disagreements:#?}");

    // With leave to recreate everything, what holds data is still refused.
    release.write(
        "recreate.yaml",
        &format!("{settings}  - {{match: {{name: '*'}}, recreate: true}}\n"),
    );
    let drastic = release
        .with_options(&["--config", "recreate.yaml"])
        .plan(&choose(&|_| true));
    let holds_data = |case: &&Case| {
        ["pvc-", "pv-", "crd-"]
            .iter()
            .any(|prefix| case.id.starts_with(prefix))
    };
    for case in cases.iter().filter(holds_data).filter(|case| case.refused) {
        assert_eq!(
            drastic.change(&case.object()).action,
            "refused",
            "{}",
            case.id
        );
    }
    assert_eq!(
        drastic
            .change("StorageClass/storageclass-provisioner")
            .action,
        "recreate"
    );

    // Whatever the plan did not refuse goes through.
    let refused = plan.objects(|change| change.action == "refused");
    release.deploy(&choose(&|case| !refused.contains(&case.object().as_str())));
}
