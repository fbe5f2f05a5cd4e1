//! The commands under "Use" in the README, as they stand there. A script stands in for Skaffold.

use crate::markdown::{blocks, commands};
use crate::support::*;

on_both_helms!(the_helpers_commands_work, the_filters_commands_work);

/// Runs a block twice. The second time nothing may restart or run.
fn run_block(helm: Helm, index: usize) {
    let release = Release::new(helm, "shop");
    let release = release.with_env("HELM_NAMESPACE", &release.namespace);
    release.write(
        "bin/skaffold",
        "#!/bin/sh\nexec helm upgrade --install shop ./chart\n",
    );
    release.write(
        "helmfile.yaml",
        "releases: [{name: shop, chart: ./chart}]\n",
    );
    let block = &blocks("README.md", "Use", "sh")[index];
    let run = |command: &Vec<&str>| {
        release
            .run(command)
            .exited(i32::from(command[1] == "check"))
    };
    commands(block)
        .iter()
        .for_each(|command| drop(run(command)));
    assert!(
        release
            .get("Deployment/web")
            .0
            .to_string()
            .contains("becalm/config-hash")
    );
    commands(block)
        .iter()
        .for_each(|command| drop(run(command).caused(&[], &[])));
}

fn the_helpers_commands_work(helm: Helm) {
    run_block(helm, 0);
}

#[test]
fn the_commands_for_helmfile_work() {
    run_block(Helm::V4, 1);
}

fn the_filters_commands_work(helm: Helm) {
    run_block(helm, 2);
}
