//! The recipe for Tilt, as real Tilt reads it. kubectl applies the result.

use serde_json::Value;

use crate::markdown::blocks;
use crate::support::synced::{apply, find};
use crate::support::*;

#[test]
fn a_tiltfile_can_name_a_job_and_keeps_its_password() {
    let release = Release::new(Helm::V3, "synced").with_tools("tilt");
    let release = release.with_env("TILT_DISABLE_ANALYTICS", "true").with_env(
        "DOCKER_HOST",
        format!("unix://{}/no-docker", release.folder.display()),
    );
    let namespace = format!("--namespace={}", release.namespace);
    release
        .run(&["kubectl", "config", "set-context", "--current", &namespace])
        .succeeded();
    let recipe = &blocks("docs/gitops.md", "Tilt", "python")[0];
    release.write(
        "Tiltfile",
        &format!("allow_k8s_contexts(k8s_context())\n{recipe}"),
    );
    let load = || {
        let result = release
            .run(&["tilt", "alpha", "tiltfile-result"])
            .succeeded()
            .json();
        let manifests = result["Manifests"].as_array().unwrap();
        let web = manifests
            .iter()
            .find(|it| it["Name"] == "shop-web")
            .unwrap();
        assert_eq!(web["ResourceDependencies"][0], "shop-migrate");
        let yaml = |it: &Value| it["DeployTarget"]["yaml"].as_str().unwrap().to_owned();
        Vec::from_iter(manifests.iter().map(yaml)).join("\n---\n")
    };
    let first = load();
    apply(&release, &first, &[]);

    release.edit("chart/values.yaml", "schema: 1", "schema: 2");
    let second = load();
    assert_eq!(
        find(&second, "Job", "shop")["metadata"]["name"],
        "shop-migrate"
    );
    for (kind, name) in [("Secret", "shop-db"), ("Deployment", "shop-web")] {
        assert_eq!(find(&second, kind, name), find(&first, kind, name));
    }
}
