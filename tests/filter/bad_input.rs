use serde_json::Value;

use crate::support::*;

const SECRET: &str = "a: b\n---\n# Source: shop/templates/login.yaml\nkind: Secret\napiVersion: v1\nmetadata:\n  \
                      labels:\n    name: label\n  name: login\nstringData:\n";

#[test]
fn an_error_names_line_object_and_template_but_no_value() {
    let faults = [
        "*hunter2",
        "\"hunter2\\q\"",
        "hunter2: x",
        "@hunter2",
        "[hunter2}",
        "!hunter2!x y",
        "hunter2\u{1}",
    ];
    for fault in faults {
        let message =
            Filter::default().refusal(format!("{SECRET}  password: {fault}\n---\nc: d\n"));
        assert!(
            message.contains("at line 11, in Secret/login, from shop/templates/login.yaml"),
            "{message}"
        );
        assert!(!message.contains("hunter2"), "{message}");
    }
}

#[test]
fn helm_4_names_the_template_in_an_annotation() {
    let login = secret("login", "a: b").with(
        ANNOTATIONS,
        "postrenderer.helm.sh/postrender-filename: shop/login.yaml",
    );
    assert!(
        Filter::default()
            .refusal(stream(&[login]) + "\t- x\n")
            .contains("in Secret/login, from shop/login.yaml")
    );
}

#[test]
fn explanations_and_warnings_hold_no_secret_value() {
    let script = secret(
        "login",
        "JOB: migrate, wait.sh: 'run --password hunter2 --job migrate; kubectl get job/migrate'",
    );
    let reader = deployment("web").with(CONTAINER, "envFrom: [{secretRef: {name: login}}]");
    let run = Filter::explaining().run(&[job("migrate"), script, reader]);
    assert!(
        run.stderr.contains("warning: Secret/login may refer") && !run.stderr.contains("hunter2"),
        "{}",
        run.stderr
    );
}

#[test]
fn empty_input_gives_a_comment() {
    for input in ["", "\n \n", "\u{feff}"] {
        let output = Filter::default().text(input).stdout;
        assert!(
            output.starts_with("# ") && output.lines().count() == 1,
            "{output}"
        );
    }
    assert_eq!(
        Filter::default().text("---\n# nothing\n---\n").stdout,
        "---\n# nothing\n---\n"
    );
}

#[test]
fn what_is_past_a_limit_or_not_text_is_refused() {
    let doubling: String = (1..64)
        .map(|n| format!("a{n}: &a{n} [*a{m}, *a{m}]\n", m = n - 1))
        .collect();
    let cases = [
        (
            format!("a: {}", "[".repeat(100_000)).into_bytes(),
            "nesting",
        ),
        (
            format!("a0: &a0 x\n{doubling}").into_bytes(),
            "aliases expand",
        ),
        (
            format!("a0: &a0 x\n{}", doubling.replace('\n', "\n---\n")).into_bytes(),
            "aliases expand",
        ),
        (
            "---\n".repeat(1_000_001).into_bytes(),
            "more than 1000000 documents",
        ),
        (
            "{}".repeat(1_000_001).into_bytes(),
            "more than 1000000 documents",
        ),
        (b"a: 1\nb: \xff\n".to_vec(), "not UTF-8\n  at line 2"),
    ];
    for (input, cause) in cases {
        assert!(Filter::default().refusal(input).contains(cause), "{cause}");
    }
}

#[test]
fn the_deepest_nesting_that_is_allowed_works_on_every_thread() {
    let deep = format!("{}job/migrate{}", "{a: ".repeat(195), "}".repeat(195));
    let input = stream(&[job("migrate")]) + &format!("---\nkind: Deep\nspec: {deep}\n").repeat(100);
    assert_eq!(
        Filter::default()
            .text(&input)
            .stdout
            .matches("job/migrate-")
            .count(),
        100
    );
}

#[test]
fn null_metadata_is_filled_in_and_other_shapes_are_refused() {
    for metadata in [
        "metadata: null",
        "metadata: {}",
        "metadata: {labels: null, annotations: {}}",
    ] {
        let output = filter(&[job("migrate").with(TEMPLATE, metadata)]);
        assert_eq!(
            output[0].at(POD_LABELS)["job-name"],
            filter(&[job("migrate")])[0].name()
        );
    }
    let message = Filter::default().refusal(stream(&[
        job("migrate").with(TEMPLATE, "metadata: {labels: [a]}")
    ]));
    assert!(
        message.contains("cannot set spec.template.metadata.labels")
            && message.contains("in Job/migrate")
    );
}

#[test]
fn an_anchor_shared_across_documents_is_not_edited_through() {
    let web = |name, template| {
        format!("---\napiVersion: apps/v1\nkind: Deployment\nmetadata: {name}\nspec:\n{template}\n")
    };
    let first = web(
        "{name: a}",
        "  template: &pod {metadata: {labels: {date: x}}, spec: {containers: []}}",
    );
    let second = web(
        "{name: b, annotations: {becalm/ignore: 'true'}}",
        "  template: *pod",
    );
    let output = Filter::default().text(&(first + &second)).objects();
    assert_ne!(output[0].at(POD_LABELS)["date"], "x");
    assert_eq!(output[1].at(POD_LABELS)["date"], "x");
}

#[test]
fn a_failure_in_skaffolds_chain_stops_the_deploy() {
    let chained =
        Filter::default().variable("SKAFFOLD_CMDLINE", "filter --build-artifacts=builds.json");
    assert!(
        chained
            .refusal(stream(&[job("migrate")]))
            .contains("builds.json")
    );
    let odd = job("migrate").with(POD, "containers: [text]");
    let output = chained
        .file("builds.json", r#"{"builds": [{}]}"#)
        .objects(&[odd]);
    assert_eq!(output[0].at(CONTAINER), &Value::from("text"));
}
