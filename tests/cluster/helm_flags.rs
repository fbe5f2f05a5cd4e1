//! Helm's flags mean under becalm what they mean without it.

use crate::support::*;

on_both_helms!(
    validate_asks_the_cluster,
    output_dir_gets_filtered_files,
    helms_warnings_are_shown_once,
    debug_prints_invalid_yaml,
    a_client_dry_run_needs_no_cluster,
    hide_secret_reports_no_restart,
    a_log_level_and_any_duration_are_taken,
);

const TEMPLATE: [&str; 4] = ["helm", "template", "shop", "./chart"];

fn template(release: &Release, flags: &[&str]) -> Outcome {
    release.becalm(&[&TEMPLATE, flags].concat())
}

fn validate_asks_the_cluster(helm: Helm) {
    let release = Release::new(helm, "passwords");
    template(&release, &["--validate"])
        .succeeded()
        .printed(&["kind: Deployment"]);
    release.write(
        "chart/templates/odd.yaml",
        "apiVersion: v1\nkind: Oddity\nmetadata:\n  name: odd\n",
    );
    template(&release, &[]).succeeded();
    template(&release, &["--validate"])
        .failed()
        .said(&["Oddity"]);
}

fn output_dir_gets_filtered_files(helm: Helm) {
    let release = Release::new(helm, "passwords");
    release
        .helm(&["template", "shop", "./chart", "--output-dir=plain"])
        .succeeded();
    template(&release, &["--output-dir=helped"])
        .succeeded()
        .printed(&["wrote helped/passwords"]);
    let names = |folder: &str| {
        let files = release.files_in(folder).into_iter();
        std::collections::BTreeSet::from_iter(
            files.map(|file| file.file_name().unwrap().to_owned()),
        )
    };
    assert_eq!(names("helped"), names("plain"));
    let workloads = release.read("helped/passwords/templates/workloads.yaml");
    assert!(workloads.contains("becalm/config-hash"));
}

fn helms_warnings_are_shown_once(helm: Helm) {
    let release = Release::new(helm, "passwords");
    release.write(
        "chart/Chart.yaml",
        &(release.read("chart/Chart.yaml") + "deprecated: true\n"),
    );
    for outcome in [template(&release, &[]), release.deploy(&[])] {
        assert_eq!(
            (outcome.stderr + &outcome.stdout)
                .matches("chart is deprecated")
                .count(),
            1
        );
    }
}

fn debug_prints_invalid_yaml(helm: Helm) {
    let release = Release::new(helm, "passwords");
    release.write(
        "chart/templates/broken.yaml",
        "kind: ConfigMap\n  name: {{ add 40 2 }}: x\n",
    );
    template(&release, &["--debug"])
        .failed()
        .printed(&["  name: 42: x"])
        .said(&["broken.yaml"]);
}

fn a_client_dry_run_needs_no_cluster(helm: Helm) {
    let release = Release::new(helm, "passwords");
    let [port] = free_ports();
    let nowhere = format!("--kube-apiserver=https://127.0.0.1:{port}");
    let install = ["install", "shop", "./chart", "--dry-run=client", &nowhere];
    let (plain, helped) = (
        release.helm(&install),
        release.becalm(&[&["helm"], &install[..]].concat()),
    );
    // Helm 3 itself asks for the cluster even then.
    assert_eq!(plain.status.success(), helm == Helm::V4);
    assert_eq!(helped.status, plain.status);
    assert_eq!(
        helped.stdout.contains("kind: Deployment"),
        plain.stdout.contains("kind: Deployment")
    );
}

fn hide_secret_reports_no_restart(helm: Helm) {
    let release = Release::new(helm, "passwords");
    release.deploy(&[]);
    let outcome = release
        .deploy(&["--dry-run=server", "--hide-secret"])
        .changed_nothing();
    let outcome = outcome.printed(&["HIDDEN"]).said(&["nothing restarts"]);
    assert!(!outcome.stdout.contains("kind: Secret"));
}

fn a_log_level_and_any_duration_are_taken(helm: Helm) {
    let release = Release::new(helm, "passwords");
    release.deploy(&["--timeout=.5h30.5s1us"]);
    release
        .becalm(&["helm", "-v", "1", "upgrade", "shop", "./chart"])
        .succeeded()
        .changed_nothing();
}
