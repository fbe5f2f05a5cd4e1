//! `becalm why` and `becalm name`.

use serde_json::{Value, json};

use crate::support::*;

on_both_helms!(a_revision_says_what_it_did_for_as_long_as_helm_keeps_it);

fn why(release: &Release, revision: &str) -> Outcome {
    release.becalm(&["why", "shop", "--revision", revision, "--output", "json"])
}

fn objects(entries: &Value) -> Vec<&str> {
    entries
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| entry["object"].as_str().unwrap())
        .collect()
}

fn a_revision_says_what_it_did_for_as_long_as_helm_keeps_it(helm: Helm) {
    let release = Release::new(helm, "migrations");
    release.deploy(&[]);
    let second = release
        .with_options(&["--rotate", "Secret/db"])
        .deploy(&["--set=level=debug"]);
    release.deploy(&["--set=level=debug"]);
    let job = second.after["Job/migrate"].clone();
    let name = release
        .becalm(&["name", "shop", "job/migrate"])
        .succeeded()
        .stdout;
    assert_eq!(name, format!("{}\n", job.name()));
    release
        .becalm(&["name", "shop", "Job/migrat"])
        .exited(1)
        .said(&["`Job/migrate`"]);

    let told = why(&release, "2").succeeded();
    let reasons = json!(["ConfigMap/settings: key LEVEL", "Secret/db: key password"]);
    assert_eq!(told.json()["restarted"][0]["reasons"], reasons);
    assert_eq!(objects(&told.json()["restarted"]), ["Deployment/web"]);
    assert_eq!(objects(&told.json()["ran"]), [job.id()]);
    assert_eq!(objects(&told.json()["rotated"]), ["Secret/db"]);
    for objects in [&second.before, &second.after] {
        assert!(!told.stdout.contains(&objects["Secret/db"].data("password")));
    }
    release
        .becalm(&["why", "shop"])
        .succeeded()
        .printed(&["Revision 3", "Nothing restarted"]);

    // Helm copies the stored chart of revision 2, and drops revision 1.
    release
        .helm(&["rollback", "shop", "2", "--history-max=3"])
        .succeeded();
    why(&release, "4").exited(1).said(&["has no explanation"]);
    why(&release, "1").exited(1).said(&["no revision 1"]);
}

#[test]
fn a_reinstall_is_explained_under_the_number_that_helm_gives_it() {
    let release = Release::new(Helm::V3, "migrations").with_env("HELM_DRIVER", "configmap");
    release.deploy(&[]);
    release
        .helm(&["uninstall", "shop", "--keep-history"])
        .succeeded();
    let job = release.deploy(&["--set=schema=migrate:2"]).after["Job/migrate"].id();
    assert_eq!(
        objects(&why(&release, "2").succeeded().json()["ran"]),
        [job]
    );
}
