//! No secret value is in any output of becalm, or in a file that it leaves or that others can read.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::support::*;

on_one_helm!(
    Helm::V4;
    no_output_or_leftover_file_holds_a_secret,
    a_refusal_does_not_show_a_secret,
    temporary_files_are_private,
    a_dry_run_shows_no_password_in_force
);

on_both_helms!(no_hash_confirms_a_guess);

const PLANTED: [&str; 2] = ["planted-Xv7Rt4Kp9Wn3", "planted-Qm2Hd8Lz5Cb1"];

fn reveals(text: &str, secrets: &[&str]) -> bool {
    secrets.iter().any(|secret| {
        text.contains(secret) || text.contains(STANDARD.encode(secret).trim_end_matches('='))
    })
}

fn file_reveals(path: &Path, secrets: &[&str]) -> bool {
    fs::read(path).is_ok_and(|bytes| reveals(&String::from_utf8_lossy(&bytes), secrets))
}

#[track_caller]
fn assert_hidden(release: &Release, outcomes: &[Outcome], secrets: &[&str]) {
    for outcome in outcomes {
        assert!(
            !reveals(&outcome.stdout, secrets) && !reveals(&outcome.stderr, secrets),
            "a secret is in:\n{outcome}"
        );
    }
    for file in release
        .files_in(".")
        .iter()
        .filter(|file| !file.is_symlink())
    {
        assert!(
            !file_reveals(file, secrets),
            "a secret is in {}",
            file.display()
        );
    }
}

/// Plans in each format, and then upgrades.
fn every_report(release: &Release, flags: &[&str]) -> Vec<Outcome> {
    let plan = |format| release.run_plan(&[flags, &["--output", format]].concat());
    vec![
        plan("text"),
        plan("json"),
        plan("markdown"),
        release.upgrade(flags),
    ]
}

fn no_output_or_leftover_file_holds_a_secret(helm: Helm) {
    let release = Release::new(helm, "passwords");
    release.add_gates();
    let mut outcomes = every_report(&release, &[]);
    let generated = release.get("Secret/db").data("password");
    let file = release.get("Secret/file").data("app.ini");
    let token = file
        .lines()
        .find_map(|line| line.strip_prefix("token = "))
        .unwrap();

    let from_stdin = release.with_stdin(&format!("password: {}\nlogLevel: debug\n", PLANTED[0]));
    outcomes.extend(every_report(&from_stdin, &["-f", "-"]));
    assert_eq!(release.get("Secret/db").data("password"), PLANTED[0]);
    let set = format!("--set=password={}", PLANTED[1]);
    outcomes.push(
        release
            .upgrade(&[&set, "--set=hook=true,gates.post=fail"])
            .failed(),
    );
    outcomes.push(
        release
            .becalm(&["helm", "rollback", "shop", "1"])
            .succeeded(),
    );
    outcomes.push(release.becalm(&["check", "./chart", &set]).exited(1));
    assert_hidden(
        &release,
        &outcomes,
        &[&generated, token, PLANTED[0], PLANTED[1]],
    );
}

fn a_refusal_does_not_show_a_secret(helm: Helm) {
    let release = Release::new(helm, "stateful");
    release.deploy(&[&format!("--set=key={}", PLANTED[0])]);
    let outcomes = every_report(&release, &[&format!("--set=key={}", PLANTED[1])]);
    let refusals: Vec<Outcome> = outcomes
        .into_iter()
        .map(|outcome| outcome.exited(1))
        .collect();
    assert_hidden(&release, &refusals, &PLANTED);
}

fn temporary_files_are_private(helm: Helm) {
    let release =
        Release::new(helm, "passwords").with_stdin(&format!("password: {}\n", PLANTED[0]));
    release.add_gates();
    let mut install = release.start_upgrade(&["-f", "-", "--set=gates.pre=slow-gate"]);
    install.until_pod("slow-gate");
    for entry in fs::read_dir(release.folder.join("tmp"))
        .unwrap()
        .map(Result::unwrap)
    {
        assert_eq!(
            entry.metadata().unwrap().permissions().mode() & 0o077,
            0,
            "others can read {entry:?}"
        );
    }
    install.press_ctrl_c();
    assert_hidden(&release, &[install.finish().failed()], &PLANTED);
}

fn a_dry_run_shows_no_password_in_force(helm: Helm) {
    let release = Release::new(helm, "passwords");
    release.deploy(&[]);
    let password = release.get("Secret/db").data("password");
    let dry_run = |format| {
        release
            .deploy(&["--dry-run=server", "--output", format])
            .printed(&["(hidden)"])
    };
    assert_hidden(
        &release,
        &["table", "json", "yaml"].map(dry_run),
        &[&password],
    );
}

const GUESSED: &str = r#"apiVersion: v1
kind: Secret
metadata: {name: db, annotations: {rollme: '{{ .Values.stamp }}'}}
stringData: {password: {{ .Values.password }}}
{{- range $kind := list "Deployment" "Job" }}
---
apiVersion: {{ eq $kind "Job" | ternary "batch" "apps" }}/v1
kind: {{ $kind }}
metadata: {name: web}
spec:
  {{- if eq $kind "Deployment" }}
  selector: {matchLabels: {app: web}}
  {{- end }}
  template:
    metadata: {labels: {app: '{{ eq $kind "Job" | ternary "job" "web" }}'}}
    spec:
      restartPolicy: {{ eq $kind "Job" | ternary "Never" "Always" }}
      containers: [{name: main, image: 'web:1', envFrom: [{secretRef: {name: db}}]}]
{{- end }}"#;

fn no_hash_confirms_a_guess(helm: Helm) {
    let release = Release::new(helm, "objects");
    release.template(GUESSED);
    let [first, second] = [
        "--set=stamp=1,password=summer",
        "--set=stamp=1,password=autumn",
    ];
    // Whether a render of one's own with this password has a hash that is in the text.
    let confirms = |guess: &str, text: &str| {
        let own = release
            .becalm(&["helm", "template", "shop", "./chart", guess])
            .succeeded();
        let hashes = regex::Regex::new(r"\b[0-9a-f]{10,16}\b").unwrap();
        hashes
            .find_iter(&own.stdout)
            .any(|hash| text.contains(hash.as_str()))
    };
    let deployed = || release.helm(&["get", "manifest", "shop"]).stdout;

    // The filter has no key. To get one changes nothing.
    release.via(Via::Filter).deploy(&[first]);
    assert!(confirms(first, &deployed()));
    let printed = release
        .deploy(&[first, "--output=json"])
        .changed_nothing()
        .json();
    let mut templates = printed["chart"]["templates"].as_array().unwrap().iter();
    let key = templates
        .find(|file| file["name"] == "templates/_becalm-key.tpl")
        .unwrap();
    assert_eq!(key["data"], "");

    let plan = release.run_plan(&[second, "--output=json"]).succeeded();
    assert!(!confirms(second, &plan.stdout));
    let outcome = release
        .deploy(&[second])
        .caused(&["Deployment/web"], &["web"]);
    assert!(!confirms(second, &deployed()));
    let jobs = outcome.after.versions("Job/web");
    assert!(jobs.iter().all(|job| plan.stdout.contains(job.name())));
    release.deploy(&[second]).changed_nothing();
}
