//! `becalm setup`.

use crate::support::*;

#[test]
fn registers_the_plugin_and_is_safe_to_repeat() {
    let release = Release::new(Helm::V4, "classic");
    let render = || release.helm(&["template", "./chart", "--post-renderer", "becalm"]);
    render().failed();
    for _ in 0..2 {
        release.run(&["becalm", "setup"]).succeeded();
        render().succeeded().printed(&["becalm/name"]);
    }
}

#[test]
fn does_not_break_the_plugins_of_helm_3_unannounced() {
    let release = Release::new(Helm::V4, "classic");
    let helm3 = Helm::V3.bin().join("helm");
    std::os::unix::fs::symlink(helm3, release.folder.join("bin/helm3")).unwrap();
    release.write(
        "hello/plugin.yaml",
        "name: hello\nversion: 0.1.0\ncommand: echo hello\n",
    );
    release
        .run(&["helm3", "plugin", "install", "./hello"])
        .succeeded();
    release.run(&["helm3", "hello"]).succeeded();

    let setup = release.run(&["becalm", "setup"]);
    let announced = (setup.stdout + &setup.stderr).contains("Helm 3");
    assert!(announced || release.run(&["helm3", "hello"]).status.success());
}
