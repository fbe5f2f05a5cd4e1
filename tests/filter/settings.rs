use crate::support::*;

fn names(filter: &Filter, jobs: &[serde_json::Value]) -> Vec<bool> {
    filter
        .objects(jobs)
        .iter()
        .zip(jobs)
        .map(|(output, input)| output.name() != input.name())
        .collect()
}

#[test]
fn later_entries_win_and_annotations_win_over_all() {
    let filter = Filter::settings(
        "objects:\n\
         - {match: {kind: job}, versioned: false}\n\
         - {match: {name: 'db-*'}, versioned: true}\n\
         - {match: {name: 'db-*', labels: {tier: old}}, ignore: 'true'}\n",
    );
    let jobs = [
        job("seed"),
        job("db-init"),
        job("db-sync").with("/metadata/labels", "tier: old"),
        job("db-check").with(ANNOTATIONS, "becalm/versioned: 'false'"),
    ];
    assert_eq!(names(&filter, &jobs), [false, true, false, false]);
}

#[test]
fn the_file_can_be_named_and_saved_in_many_ways() {
    let text = "objects:\n- match: {}\n  ignore: true\n";
    let elsewhere = Filter::settings("").file("my settings.yaml", text);
    let filters = [
        elsewhere
            .clone()
            .argument("--config")
            .argument("my settings.yaml"),
        elsewhere
            .clone()
            .variable("BECALM_CONFIG", "my settings.yaml"),
        Filter::settings(&format!("\u{feff}{}", text.replace('\n', " \r\n"))),
        Filter::settings(&text.replace("true", "True")),
        Filter::settings(&format!(
            "---\n# Jobs stay\nstamps:\nreferences:\nprune:\n{text}"
        )),
    ];
    filters
        .iter()
        .for_each(|filter| assert_eq!(names(filter, &[job("seed")]), [false]));
    assert_eq!(names(&elsewhere, &[job("seed")]), [true]);
}

#[test]
fn mistakes_in_the_file_are_refused() {
    let files = [
        "stamp: {add: [a]}",
        "objects:\n- match: {kind: Job}\n  restart: nevr",
        "objects: [{match: {}, ignore: maybe}]",
        "objects: [{match: {}, leave: ['spec..replicas']}]",
        "references: [{to: migrate}]",
        "version: 2",
        "stamps: [",
    ];
    let refusals = files.map(|text| {
        format!(
            "{text}\n{}",
            Filter::settings(text).refusal(stream(&[job("seed")]))
        )
    });
    insta::assert_snapshot!(refusals.join("\n"));
    assert!(
        Filter::default()
            .argument("--config=absent.yaml")
            .refusal("")
            .contains("cannot read absent.yaml")
    );
}

#[test]
fn mistakes_in_annotations_are_refused() {
    let annotations = [
        "becalm/restrat: never",
        "becalm/run: alway",
        "becalm/leave: 'a[b]'",
    ];
    let refusals = annotations
        .map(|text| Filter::default().refusal(stream(&[job("seed").with(ANNOTATIONS, text)])));
    insta::assert_snapshot!(refusals.join("\n"));
}
