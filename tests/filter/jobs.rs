use serde_json::Value;

use crate::support::*;

fn rendered(job: &Value) -> Value {
    filter(std::slice::from_ref(job)).remove(0)
}

#[test]
fn what_can_be_updated_changes_neither_name_nor_template() {
    let base = job("migrate")
        .with("/spec", "completions: 4")
        .with(POD_LABELS, "helm.sh/chart: a-1, chart: a-1, date: a");
    let updates = [
        (
            "/spec",
            "parallelism: 2, suspend: true, activeDeadlineSeconds: 9, ttlSecondsAfterFinished: 9",
        ),
        (
            "/spec",
            "backoffLimit: 1, maxFailedIndexes: 1, podReplacementPolicy: Failed",
        ),
        (
            "/metadata",
            "labels: {a: b}, annotations: {postrenderer.helm.sh/postrender-filename: job.yaml}",
        ),
        (POD_LABELS, "helm.sh/chart: a-2, chart: a-2, date: b"),
    ];
    let old = rendered(&base);
    for (place, fields) in updates {
        let new = rendered(&base.with(place, fields));
        assert_eq!(
            (new.name(), new.at(TEMPLATE)),
            (old.name(), old.at(TEMPLATE)),
            "{fields}"
        );
    }
}

#[test]
fn what_cannot_be_updated_changes_the_name() {
    let base = job("migrate");
    let changes = [
        (CONTAINER, "image: 'shop:2'"),
        (POD_LABELS, "app.kubernetes.io/version: '2'"),
        (POD_ANNOTATIONS, "checksum/config: a"),
        ("/spec", "completions: 2"),
        ("/spec", "parallelism: 2"),
        ("/spec", "completionMode: Indexed"),
        ("/spec", "managedBy: example.com/other"),
        (
            "/spec",
            "manualSelector: true, selector: {matchLabels: {app: a}}",
        ),
    ];
    for (place, fields) in changes {
        assert_ne!(
            rendered(&base.with(place, fields)).name(),
            rendered(&base).name(),
            "{fields}"
        );
    }
    assert_eq!(
        rendered(&base.with("/spec", "completions: 1, parallelism: 2")).name(),
        rendered(&base).name()
    );
}

#[test]
fn config_reruns_a_job_unless_it_opts_out() {
    let name = |config: Value| {
        filter(&[reading(&job("migrate")), config])[0]
            .name()
            .to_owned()
    };
    let [old, new] = ["a: b", "a: c"].map(|data| config_map("settings", data));
    let never = |config: &Value| config.with(ANNOTATIONS, "becalm/restart: never");
    assert_eq!(name(never(&old)), name(never(&new)));
    assert_ne!(name(old), name(new));
}

#[test]
fn long_names_are_cut_and_stay_distinct() {
    let long = |end: &str| job(&format!("{}.{end}", "a".repeat(51)));
    assert_ne!(rendered(&long("one")).name(), rendered(&long("two")).name());
    assert!(
        rendered(&long("one"))
            .name()
            .starts_with(&format!("{}-", "a".repeat(51)))
    );
    assert_eq!(rendered(&job(&"a".repeat(63))).name().len(), 63);
    for (completions, limit) in [(10, 61), (11, 60), (100_000, 57)] {
        let indexed = long("one").with(
            "/spec",
            &format!("completionMode: Indexed, completions: {completions}"),
        );
        assert_eq!(rendered(&indexed).name().len(), limit);
    }
}

#[test]
fn some_jobs_are_left_alone() {
    let stamped = job("migrate").with(POD_ANNOTATIONS, "rollme: x");
    let objects = [
        stamped.with("/metadata", "name: null, generateName: migrate-"),
        hook(&stamped),
        job("other").with("", "apiVersion: batch.volcano.sh/v1alpha1"),
    ];
    assert_eq!(filter(&objects), objects);
}

#[test]
fn an_unversioned_job_keeps_a_template_that_never_moves() {
    let render = |text: &str| {
        let job = reading(&job("migrate")).with(ANNOTATIONS, "becalm/versioned: 'false'");
        filter(&[
            job.with(POD_ANNOTATIONS, &format!("rollme: {text}")),
            config_map("settings", &format!("a: {text}")),
        ])
    };
    let [old, new] = ["one", "two"].map(|text| render(text).remove(0));
    assert_eq!((old.name(), old.at("/spec")), ("migrate", new.at("/spec")));
    assert_ne!(
        old.at(ANNOTATIONS)["becalm/generation"],
        new.at(ANNOTATIONS)["becalm/generation"]
    );
}

#[test]
fn run_always_takes_the_run_id_or_else_the_stamps() {
    let always = job("migrate").with(ANNOTATIONS, "becalm/run: always");
    for place in [ANNOTATIONS, "/metadata/labels", POD_ANNOTATIONS] {
        let render = |run_id, stamp: &str| {
            let stamped = always.with(place, &format!("rollme: {stamp}"));
            let job = Filter::default()
                .variable("BECALM_RUN_ID", run_id)
                .objects(&[stamped])
                .remove(0);
            (job.name().to_owned(), job.at(TEMPLATE).clone())
        };
        assert_ne!(render("", "a").0, render("", "b").0, "{place}");
        assert_ne!(render("1", "a").0, render("2", "a").0, "{place}");
        assert_eq!(render("1", "a"), render("1", "b"), "{place}");
    }
    assert!(
        Filter::default()
            .run(&[always])
            .stderr
            .contains("set BECALM_RUN_ID")
    );
    assert_eq!(
        Filter::default()
            .variable("BECALM_RUN_ID", "1")
            .objects(&[job("a")]),
        filter(&[job("a")])
    );
}

#[test]
fn a_cron_jobs_generation_follows_what_it_runs() {
    let generation = |schedule: &str, job: Value| {
        let fields = format!(
            "schedule: '{schedule}', jobTemplate: {{spec: {}}}",
            job["spec"]
        );
        let output = rendered(&object("batch/v1", "CronJob", "report").with("/spec", &fields));
        assert_eq!(output.name(), "report");
        output
            .at("/spec/jobTemplate/metadata/annotations/becalm~1generation")
            .clone()
    };
    let daily = generation("@daily", job("x"));
    assert_eq!(
        daily,
        generation(
            "@hourly",
            job("x").with(POD_LABELS, "chart: a-2, rollme: x")
        )
    );
    assert_ne!(
        daily,
        generation("@daily", job("x").with(CONTAINER, "image: 'shop:2'"))
    );
    assert_ne!(
        daily,
        generation("@daily", job("x").with("/spec", "completions: 2"))
    );
}

#[test]
fn a_null_label_is_an_empty_one() {
    let name = |labels| {
        filter(&[job("migrate").with(POD_LABELS, labels)])[0]
            .name()
            .to_owned()
    };
    assert_eq!(name("version: null"), name("version: ''"));
    assert_ne!(name("version: null"), name(""));
}

#[test]
fn a_selector_for_other_pods_does_not_make_a_chart_version_count() {
    let name = |version: &str, selected: &str| {
        let labels = format!("app: shop, chart: shop-{version}");
        let service =
            object("v1", "Service", "web").with("/spec/selector", &format!("{labels}, {selected}"));
        filter(&[
            job("migrate")
                .with(POD, "restartPolicy: Never")
                .with(POD_LABELS, &labels),
            service,
        ])[0]
            .name()
            .to_owned()
    };
    assert_eq!(name("1", "component: web"), name("2", "component: web"));
    assert_ne!(
        name("1", "job-name: migrate"),
        name("2", "job-name: migrate")
    );
}
