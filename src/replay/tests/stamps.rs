use serde_json::{Value, json};

use super::fake::{Chart, Release, Template, hash, workload};

fn web(annotations: Value) -> Vec<Value> {
    let mut web = workload("Deployment", "web", json!({"name": "main"}));
    web["spec"]["template"]["metadata"]["annotations"] = annotations;
    vec![web]
}

fn dated(chart: &mut Template) -> Vec<Value> {
    web(json!({"date": chart.value("date")}))
}

fn hash_the_date(object: &mut Value) {
    object["spec"]["template"]["metadata"]["annotations"]["date"] = "7a1e2c37e5420f5e".into();
}

fn has_former_stamp(release: &Release) -> bool {
    !release.rendered.former_stamps.is_empty()
}

#[test]
fn a_key_is_a_stamp_only_if_a_draw_made_its_whole_value() {
    fn chart(chart: &mut Template) -> Vec<Value> {
        chart.random("unused", 8);
        web(json!({
            "rollme": chart.random("rollme", 8),
            "timestamp": chart.seconds("timestamp").to_string(),
            "random": format!("build-41-{}", chart.random("random", 8)),
            "release-date": "2027-01-01",
            "today": chart.date("today", 0, ["2006-01-02", "%F"]),
            "redeploy": "1",
            "revision": chart.revision("revision"),
        }))
    }
    let mut release = Release::default();
    assert_eq!(
        Vec::from_iter(&release.deploy(chart).rendered.stamp_keys),
        ["rollme", "timestamp"]
    );
}

#[test]
fn the_hash_of_a_constant_stays_until_the_constant_changes() {
    let mut release = Release::with(json!({"date": "spring"}));
    release.deploy(dated).edit_deployed(hash_the_date);
    assert!(has_former_stamp(release.deploy(dated)));
    assert!(has_former_stamp(
        release.edit_deployed(hash_the_date).deploy(dated)
    ));
    assert!(!has_former_stamp(
        release
            .edit_deployed(hash_the_date)
            .set("date", "autumn")
            .deploy(dated)
    ));
}

#[test]
fn a_constant_that_changes_in_the_hand_over_is_a_change() {
    let mut release = Release::with(json!({"date": "spring"}));
    release.deploy(dated).edit_deployed(hash_the_date);
    assert!(!has_former_stamp(
        release.set("date", "autumn").deploy(dated)
    ));
}

#[test]
fn an_edit_to_a_constant_in_the_template_is_a_change() {
    let mut release = Release::default();
    release.deploy(|_| web(json!({"date": "spring"})));
    assert!(!has_former_stamp(
        release.deploy(|_| web(json!({"date": "autumn"})))
    ));
}

#[test]
fn a_stamp_that_cannot_be_read_back_restarts_nothing() {
    let chart: Chart = |chart| web(json!({"rollme": hash(&chart.random("rollme", 8))}));
    let mut release = Release::default();
    assert!(has_former_stamp(
        release.deploy_with_plain_helm(chart).deploy(chart)
    ));
}
