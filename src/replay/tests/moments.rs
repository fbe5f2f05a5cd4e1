use serde_json::{Value, json};

use super::fake::{Release, Template, workload};

fn migration(chart: &mut Template) -> Vec<Value> {
    let name = format!("migrate-{}", chart.revision("job"));
    vec![
        workload(
            "Job",
            &name,
            json!({"name": "main", "image": chart.value("image")}),
        ),
        workload(
            "Deployment",
            "waits",
            json!({"name": "main", "args": [format!("job/migrate-{}", chart.revision("waits"))]}),
        ),
        workload(
            "Deployment",
            "apart",
            json!({"name": "main", "args": [chart.revision("apart")]}),
        ),
    ]
}

fn argument(release: &Release, name: &str) -> Value {
    release.objects()[name]["spec"]["template"]["spec"]["containers"][0]["args"][0].clone()
}

#[test]
fn a_revision_stays_until_its_object_changes_and_then_moves_with_what_names_it() {
    let mut release = Release::with(json!({"image": "task:1"}));
    assert!(
        release
            .deploy(migration)
            .deploy(migration)
            .objects()
            .contains_key("migrate-1")
    );
    assert!(
        release
            .set("image", "task:2")
            .deploy(migration)
            .objects()
            .contains_key("migrate-3")
    );
    assert_eq!(
        [argument(&release, "waits"), argument(&release, "apart")],
        ["job/migrate-3", "1"]
    );
}

#[test]
fn a_claim_keeps_its_name_when_its_workload_changes() {
    fn with_claim(chart: &mut Template) -> Vec<Value> {
        let name = format!("files-{}", chart.revision("claim"));
        let claim = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}});
        vec![
            claim,
            workload(
                "Deployment",
                "web",
                json!({"name": "main", "image": chart.value("image"), "args": [name]}),
            ),
        ]
    }
    let mut release = Release::with(json!({"image": "web:1"}));
    release
        .deploy(with_claim)
        .set("image", "web:2")
        .deploy(with_claim);
    assert!(release.objects().contains_key("files-1"));
    assert_eq!(argument(&release, "web"), "files-1");
}
