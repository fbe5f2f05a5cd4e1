//! `becalm exec` around helmfile and scripts.

use crate::support::*;

on_both_helms!(
    helmfile_deploys_twice_without_a_change,
    it_is_reentrant_and_passes_its_options_on
);

fn helmfile_deploys_twice_without_a_change(helm: Helm) {
    let release = Release::new(helm, "passwords");
    release.write(
        "helmfile.yaml",
        &format!(
            "releases: [{{name: shop, namespace: {}, chart: ./chart}}]\n",
            release.namespace
        ),
    );
    let sync = |flags: &[&str]| {
        release
            .run(&[&["becalm", "exec", "--", "helmfile", "sync"], flags].concat())
            .succeeded()
    };
    sync(&[]);
    sync(&[]).changed_nothing();
    assert_eq!(
        sync(&["--set", "logLevel=debug"]).changed(),
        ["Deployment/web", "Secret/file"]
    );
}

fn it_is_reentrant_and_passes_its_options_on(helm: Helm) {
    let release = Release::new(helm, "classic");
    let upgrade = [
        "helm",
        "upgrade",
        "--install",
        "shop",
        "./chart",
        "-n",
        &release.namespace,
    ];
    let run = |prefix: &[&str]| release.run(&[prefix, &upgrade].concat()).succeeded();
    run(&["becalm", "exec", "--"]).caused(&[], &["shop"]);
    run(&["becalm", "exec", "--", "becalm", "exec", "--"]).changed_nothing();
    run(&["becalm", "exec", "--", "becalm"]).changed_nothing();
    release.wait_for_condition("Job/shop", "Complete");
    run(&["becalm", "--rerun", "shop", "exec", "--"]).caused(&[], &["shop"]);
}

#[test]
fn it_gives_the_commands_streams_and_exit_status() {
    let release = Release::new(Helm::V3, "classic").with_stdin("from stdin");
    let outcome = release.run(&[
        "becalm",
        "exec",
        "--",
        "sh",
        "-c",
        "cat; echo to stderr >&2; exit 7",
    ]);
    assert_eq!(outcome.exited(7).said(&["to stderr"]).stdout, "from stdin");
    assert_eq!(
        std::fs::read_dir(release.folder.join("tmp"))
            .unwrap()
            .count(),
        0
    );
    release
        .run(&["becalm", "exec", "--", "no-such-program"])
        .failed()
        .said(&["no-such-program"]);
}
