use serde_json::{Value, json};

use super::fake::{NEW_YEAR, Release, Template, hash, secret, workload};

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

#[test]
fn a_job_that_has_expired_keeps_its_name_until_it_changes() {
    fn expiring(chart: &mut Template) -> Vec<Value> {
        let mut job = migration(chart).remove(0);
        job["spec"]["ttlSecondsAfterFinished"] = 60.into();
        vec![job]
    }
    let mut release = Release::with(json!({"image": "task:1"}));
    release.deploy(expiring);
    for (image, name) in [("task:1", "migrate-1"), ("task:2", "migrate-3")] {
        release.drop_deployed().set("image", image).deploy(expiring);
        assert!(release.objects().contains_key(name), "{image}");
    }
}

const DAY: i64 = 86_400;
const DATE: [&str; 2] = ["2006-01-02T15:04:05", "%FT%T"];

/// The one key of a chart's one Secret, after the install and after a deploy on the next day.
fn then_and_later(chart: super::fake::Chart) -> [String; 2] {
    let mut release = Release::default();
    let then = release.deploy(chart).read("info", "key");
    [
        then,
        release.wait(DAY + 60).deploy(chart).read("info", "key"),
    ]
}

fn info(text: impl ToString) -> Vec<Value> {
    vec![secret("info", json!({"key": text.to_string()}))]
}

#[test]
fn a_moment_that_is_only_shown_stays() {
    let charts: [super::fake::Chart; 5] = [
        |chart| info(format!("since {}", chart.seconds("at"))),
        |chart| info(chart.date("at", 0, DATE)),
        |chart| info(chart.date("at", 0, DATE).replace(':', "-").to_lowercase()),
        |chart| info(chart.date("at", 3, ["04 15 * * *", "%M %H * * *"])),
        |chart| info(format!("revision {} of 2, or 12", chart.revision("at"))),
    ];
    for chart in charts {
        let [then, later] = then_and_later(chart);
        assert_eq!(later, then);
    }
}

#[test]
fn a_moment_that_is_compared_or_computed_with_is_the_present() {
    let later = |chart| then_and_later(chart)[1].clone();
    assert_eq!(
        later(|chart| info(chart.seconds("at") < NEW_YEAR + DAY)),
        "false"
    );
    assert_eq!(later(|chart| info(chart.seconds("at") - NEW_YEAR)), "86460");
    assert_eq!(
        later(|chart| info(chart.date("at", 24, DATE))),
        "2027-01-03T00:01:00"
    );
    assert_eq!(later(|chart| info(chart.revision("at") == "1")), "false");
}

#[test]
fn a_decision_gives_the_present_to_all_that_its_call_reaches_and_no_more() {
    fn chart(chart: &mut Template) -> Vec<Value> {
        let (now, other) = (chart.seconds("decides"), chart.seconds("shown"));
        vec![
            secret("access", json!({"open": (now == NEW_YEAR).to_string()})),
            secret("same", json!({"at": now.to_string()})),
            secret("other", json!({"at": other.to_string()})),
        ]
    }
    let mut release = Release::default();
    release.deploy(chart).wait(5).deploy(chart);
    assert_eq!(
        [release.read("same", "at"), release.read("other", "at")],
        ["1798761605", "1798761600"]
    );
}

#[test]
fn an_object_that_only_the_present_has_is_deployed() {
    fn chart(chart: &mut Template) -> Vec<Value> {
        if chart.seconds("at") > NEW_YEAR {
            info("here")
        } else {
            Vec::new()
        }
    }
    assert_eq!(
        Release::default()
            .deploy(chart)
            .wait(1)
            .deploy(chart)
            .read("info", "key"),
        "here"
    );
}

#[test]
fn a_name_with_a_hash_of_the_time_stays() {
    fn chart(chart: &mut Template) -> Vec<Value> {
        let name = format!("task-{}", &hash(&chart.seconds("at").to_string())[..8]);
        vec![
            workload("Deployment", "web", json!({"args": [name]})),
            workload("Job", &name, json!({})),
        ]
    }
    let mut release = Release::default();
    let first = argument(release.deploy(chart), "web");
    assert_eq!(argument(release.wait(DAY).deploy(chart), "web"), first);
}

#[test]
fn a_token_that_the_chart_renews_after_its_expiry_is_new() {
    fn chart(chart: &mut Template) -> Vec<Value> {
        let now = chart.seconds("now");
        let content = match (chart.lookup("api", "token"), chart.lookup("api", "expires")) {
            (Some(token), Some(expires)) if now < expires.parse().unwrap() => {
                json!({"token": token, "expires": expires})
            }
            _ => json!({"token": chart.random("token", 32), "expires": (now + DAY).to_string()}),
        };
        vec![secret("api", content)]
    }
    for deploys_before_the_expiry in [0, 1] {
        let mut release = Release::default();
        let first = release.deploy(chart).read("api", "token");
        for _ in 0..deploys_before_the_expiry {
            assert_eq!(release.wait(60).deploy(chart).read("api", "token"), first);
        }
        assert_ne!(release.wait(DAY).deploy(chart).read("api", "token"), first);
        assert!(
            release
                .reasons()
                .contains(&crate::replay::Reason::ChartAsks)
        );
    }
}

#[test]
fn a_job_gets_the_present_when_pods_pull_its_image() {
    fn chart(chart: &mut Template) -> Vec<Value> {
        let container = json!({"image": chart.value("image")});
        let mut web = workload("Deployment", "web", container.clone());
        web["spec"]["template"]["metadata"]["annotations"]["rollme"] =
            chart.random("rollme", 8).into();
        vec![
            web,
            workload(
                "Job",
                &format!("migrate-{}", chart.revision("job")),
                container,
            ),
        ]
    }
    for (image, job) in [("shop:latest", "migrate-2"), ("shop:1.2.3", "migrate-1")] {
        let mut release = Release::with(json!({"image": image}));
        assert!(
            release
                .deploy(chart)
                .deploy(chart)
                .objects()
                .contains_key(job),
            "{image}"
        );
    }
}
