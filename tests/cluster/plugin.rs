//! `helm plugin install`. The plugin takes its program from PATH here, so nothing is built.

use crate::markdown::read;
use crate::support::*;

on_both_helms!(from_a_git_url_it_deploys_and_plans,);
on_one_helm!(
    Helm::V4;
    without_a_program_or_cargo_it_says_what_it_needs,
);

/// Makes the repository `source/becalm`, and gives its URL.
fn repository(release: &Release) -> String {
    for file in ["plugin.yaml", "Cargo.toml", "scripts/plugin-hook"] {
        release.write(&format!("source/becalm/{file}"), &read(file));
    }
    let git = [
        "git",
        "-C",
        "source/becalm",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.test",
    ];
    for arguments in [&["init"][..], &["add", "."], &["commit", "--message=Start"]] {
        release.run(&[&git, arguments].concat()).succeeded();
    }
    format!("file://{}/source/becalm", release.folder.display())
}

fn install(release: &Release, source: &str) -> Outcome {
    let flags: &[&str] = if release.helm == Helm::V4 {
        &["--verify=false"]
    } else {
        &[]
    };
    release.run(&[&["helm", "plugin", "install", source], flags].concat())
}

fn from_a_git_url_it_deploys_and_plans(helm: Helm) {
    let release = Release::new(helm, "passwords");
    let release = release.with_env("HELM_DATA_HOME", release.folder.join("helm data"));
    install(&release, &repository(&release)).succeeded();
    release
        .run(&["helm", "plugin", "update", "becalm"])
        .succeeded();
    std::fs::remove_file(release.folder.join("bin/becalm")).unwrap();

    release
        .helm(&["becalm", "helm", "install", "shop", "./chart"])
        .succeeded();
    release
        .helm(&["becalm", "upgrade", "shop", "./chart"])
        .succeeded()
        .changed_nothing();
    assert_eq!(release.revisions(), ["superseded", "deployed"]);
    let plan = ["becalm", "plan", "shop", "./chart", "--detailed-exitcode"];
    release.helm(&plan).succeeded();
    release
        .helm(&[&plan[..], &["--set=logLevel=debug"]].concat())
        .exited(2)
        .printed(&["Deployment/web"]);
}

fn without_a_program_or_cargo_it_says_what_it_needs(helm: Helm) {
    let release = Release::new(helm, "classic");
    let url = repository(&release);
    std::fs::remove_file(release.folder.join("bin/becalm")).unwrap();
    // The hook's own programs, without a cargo that the system may have.
    for program in ["bash", "dirname", "git", "sed"] {
        let link = release.folder.join("bin").join(program);
        std::os::unix::fs::symlink(which::which(program).unwrap(), link).unwrap();
    }
    let release = release.with_env(
        "PATH",
        std::env::join_paths([release.folder.join("bin"), helm.bin()]).unwrap(),
    );
    install(&release, &url)
        .failed()
        .said(&["on PATH, or cargo"]);
}

fn both_work(release: &Release) {
    release
        .helm(&["becalm", "template", "./chart"])
        .succeeded()
        .printed(&["becalm/name"]);
    release
        .helm(&["template", "./chart", "--post-renderer", "becalm"])
        .succeeded()
        .printed(&["becalm/name"]);
}

#[test]
fn on_helm_4_the_post_renderer_can_be_added_and_the_plugin_installed_again() {
    let release = Release::new(Helm::V4, "classic");
    let url = repository(&release);
    install(&release, &url).succeeded();
    release
        .run(&["helm", "becalm", "setup"])
        .succeeded()
        .printed(&["becalm-cli"]);
    both_work(&release);
    release
        .run(&["helm", "plugin", "uninstall", "becalm-cli"])
        .succeeded();
    install(&release, &url).succeeded();
    both_work(&release);
}

#[test]
fn on_helm_4_a_folder_can_be_installed_after_setup_and_is_not_edited() {
    let release = Release::new(Helm::V4, "classic");
    repository(&release);
    release.run(&["becalm", "setup"]).succeeded();
    install(&release, "./source/becalm").succeeded();
    both_work(&release);
    assert_eq!(
        release.read("source/becalm/plugin.yaml"),
        read("plugin.yaml")
    );
}
