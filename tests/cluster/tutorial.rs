//! docs/start.md: its commands as they stand there, and what the page says they do.

use std::os::unix::fs::symlink;

use crate::markdown::{blocks, commands};
use crate::support::*;

const PAGE: &str = "docs/start.md";

on_both_helms!(each_step_does_what_the_page_says,);
on_one_helm!(
    Helm::V4;
    plain_helm_takes_over_again,
);

/// Runs the commands under a heading in a shell, one by one.
fn follow<const COMMANDS: usize>(release: &Release, heading: &str) -> [Outcome; COMMANDS] {
    let block = blocks(PAGE, heading, "sh").concat();
    let lines: Vec<&str> = block.lines().collect();
    let lines: [&str; COMMANDS] = lines.try_into().expect(heading);
    lines.map(|line| release.run(&["sh", "-c", line]))
}

fn each_step_does_what_the_page_says(helm: Helm) {
    let release = Release::new(helm, "objects");
    let examples = concat!(env!("CARGO_MANIFEST_DIR"), "/examples");
    symlink(examples, release.folder.join("examples")).unwrap();
    let namespace = format!("--namespace={}", release.namespace);
    release
        .run(&["kubectl", "config", "set-context", "--current", &namespace])
        .succeeded();

    let [install, first_password, upgrade, password] = follow(&release, "1. See the problem");
    install.succeeded().caused(&[], &["migrate"]);
    upgrade.succeeded().caused(&["Deployment/web"], &[]);
    let password = password.succeeded().stdout;
    assert_ne!(password, first_password.succeeded().stdout);

    let [check] = follow(&release, "2. Find the cause");
    check.exited(1).printed(&["Secret/db", "Deployment/web"]);

    let [upgrade, kept] = follow(&release, "3. Upgrade with no change");
    upgrade.succeeded().caused(&[], &[]);
    assert_eq!(kept.stdout, password);

    let heading = "4. Preview a change";
    let [plan] = follow(&release, heading);
    let shown = blocks(PAGE, heading, "text").concat();
    let shown: Vec<&str> = shown.lines().collect();
    plan.succeeded().changed_nothing().printed(&shown);

    let [upgrade] = follow(&release, "5. Make the change");
    upgrade.succeeded().caused(&["Deployment/web"], &[]);

    let [upgrade, jobs] = follow(&release, "6. Change a Job");
    upgrade.succeeded().caused(&[], &["migrate"]);
    jobs.succeeded().printed(&["migrate-"]);
    assert_eq!(release.versions("Job/migrate").len(), 1);

    let [upgrade, rotated] = follow(&release, "7. Ask for a new password");
    upgrade.succeeded().caused(&["Deployment/web"], &[]);
    assert_ne!(rotated.succeeded().stdout, password);

    let heading = "8. Get past a refusal";
    let [refused, answered] = follow(&release, heading);
    let shown = blocks(PAGE, heading, "text").concat();
    let shown: Vec<&str> = shown.lines().collect();
    refused.failed().changed_nothing().said(&shown);
    assert!(answered.succeeded().caused(&[], &[]).kept("Secret/db"));

    let [uninstall] = follow(&release, "9. Clean up");
    uninstall.succeeded();
    release.wait_until_gone("Deployment/web");
    release.wait_until_gone("Job/migrate");
}

fn plain_helm_takes_over_again(helm: Helm) {
    let release = Release::new(helm, "shop");
    let release = release.with_env("HELM_NAMESPACE", &release.namespace);
    release.write("becalm.yaml", "prune: {keep: 1}\n");
    for image in ["example.test/migrate:1", "example.test/migrate:2"] {
        release.deploy(&["--set", &format!("migrate.image={image}")]);
        release.wait_for_condition("Job/migrate", "Complete");
    }
    assert_eq!(release.versions("Job/migrate").len(), 2);

    let block = &blocks(PAGE, "Stop using becalm", "sh")[0];
    for command in commands(block) {
        release.run(&command).succeeded();
    }
    wait_until("only the Job with the chart's name to be left", || {
        let jobs = release.versions("Job/migrate");
        jobs.iter().map(Object::name).eq(["migrate"])
    });
    let web = release.get("Deployment/web");
    assert!(!web.pod_template().to_string().contains("becalm/"));
}
