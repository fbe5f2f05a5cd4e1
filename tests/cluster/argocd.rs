//! The plugin in `examples/argocd`. Its command runs with the variables that Argo CD sets and the rights of its role,
//! and kubectl applies the result. Argo CD itself does not run.

use std::fs;

use serde_json::{Value, json};

use crate::markdown::{blocks, read};
use crate::support::synced::{apply, changed, find, objects};
use crate::support::*;

on_both_helms!(the_plugin_takes_an_application_over);

fn shipped(file: &str) -> Value {
    serde_yaml::from_str(&read(&format!("examples/argocd/{file}"))).unwrap()
}

/// As argocd-cmp-server does, in the application's folder and with no shell around the command.
fn generate(release: &Release, parameters: &Value) -> Outcome {
    let plugin = shipped("plugin.yaml");
    let command = plugin["spec"]["generate"]["command"].as_array().unwrap();
    let mut words = vec!["env", "--chdir=chart"];
    words.extend(command.iter().filter_map(Value::as_str));
    release
        .with_env("ARGOCD_APP_NAME", "team_shop")
        .with_env("ARGOCD_APP_NAMESPACE", &release.namespace)
        .with_env("ARGOCD_APP_SOURCE_PATH", "chart")
        .with_env("ARGOCD_APP_PARAMETERS", parameters.to_string())
        .with_env("KUBE_VERSION", "1.34.3")
        .with_env(
            "KUBE_API_VERSIONS",
            "apps/v1,apps/v1/Deployment,monitoring.example.test/v1",
        )
        .run(&words)
}

fn the_plugin_takes_an_application_over(helm: Helm) {
    let release = Release::new(helm, "synced");
    let sidecar = release.as_tenant(&shipped("role.yaml")["rules"]);
    let render = |parameters: &Value| generate(&sidecar, parameters).succeeded().stdout;
    let native = [
        "template",
        "shop",
        "./chart",
        "--api-versions=monitoring.example.test/v1",
    ];
    apply(&release, &release.helm(&native).succeeded().stdout, &[]);
    // The sidecar's rights come with a delay.
    wait_until("the role", || {
        sidecar.kubectl(&["get", "secrets"]).status.success()
    });

    let skip_crds = json!({"name": "skip-crds", "string": "true"});
    let first = render(&json!([skip_crds]));
    let synced = apply(&release, &first, &[]);
    // The Job only loses its TTL.
    assert_eq!(changed(&synced), ["Job/shop-migrate"]);
    assert!(!synced.replaced("Job/shop-migrate"));
    assert_eq!(render(&json!([skip_crds])), first);

    release.write("environments/a,b.yaml", "{level: debug, schema: 5}");
    let note = "a, b; $(touch marker) --set level=x";
    let parameters = json!([
        {"name": "values-files", "array": ["/environments/a,b.yaml"]},
        {"name": "values", "string": "schema: 2"},
        {"name": "helm-parameters", "map": {"note": note}},
    ]);
    let hook = "{apiVersion: batch/v1, kind: Job, metadata: {name: check, annotations: {argocd.argoproj.io/hook: PreSync}},
        spec: {template: {spec: {restartPolicy: Never, containers: [{name: check, image: example.test/check}]}}}}";
    release.write("chart/templates/hook.yaml", hook);
    let second = render(&parameters);
    assert_eq!(find(&second, "Job", "check")["metadata"]["name"], "check");
    find(&second, "CustomResourceDefinition", "widgets");
    assert_eq!(
        find(&second, "ConfigMap", "shop")["data"],
        json!({"level": "debug", "note": note, "monitored": "true"})
    );
    assert_eq!(
        find(&second, "Secret", "shop"),
        find(&first, "Secret", "shop")
    );
    let job = find(&second, "Job", "shop-migrate-");
    assert_eq!(
        job["spec"]["template"]["spec"]["containers"][0]["image"],
        "example.test/migrate:2"
    );
    assert_eq!(
        job["metadata"]["annotations"]["argocd.argoproj.io/sync-options"],
        "PruneLast=true"
    );
}

#[test]
fn the_plugin_builds_dependencies_and_stays_in_the_repository() {
    let release = Release::new(Helm::V3, "synced");
    release.write(
        "library/Chart.yaml",
        "{apiVersion: v2, name: cache, version: 1.0.0}",
    );
    release.write(
        "library/templates/a.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: cache}}",
    );
    release
        .helm(&["package", "library", "--destination", "served"])
        .succeeded();
    release.helm(&["repo", "index", "served"]).succeeded();
    let files = release.files_in("served").into_iter();
    let files = files.map(|file| {
        (
            format!("/{}", file.file_name().unwrap().display()),
            fs::read(&file).unwrap(),
        )
    });
    let address = file_server::serve(files.collect());
    let dependency = format!(
        "dependencies: [{{name: cache, version: 1.0.0, repository: \"http://{address}\"}}]\nversion:"
    );
    release.edit("chart/Chart.yaml", "version:", &dependency);
    // With a lock, Helm builds only from repositories that it knows.
    release.helm(&["dependency", "update", "chart"]).succeeded();
    fs::remove_dir_all(release.folder.join("chart/charts")).unwrap();

    let offline =
        json!([{"name": "live", "string": "false"}, {"name": "release-name", "string": "store"}]);
    let rendered = generate(&release, &offline)
        .succeeded()
        .said(&["Secret/store-db"])
        .stdout;
    find(&rendered, "ConfigMap", "cache");

    let elsewhere = Release::new(Helm::V3, "synced")
        .folder
        .join("chart/values.yaml");
    std::os::unix::fs::symlink(elsewhere, release.folder.join("link.yaml")).unwrap();
    let outside = json!([{"name": "values-files", "array": ["../link.yaml"]}]);
    assert_eq!(
        generate(&release, &outside)
            .exited(1)
            .said(&["outside the repository"])
            .stdout,
        ""
    );
}

#[test]
fn the_documented_application_renders() {
    let application: Value =
        serde_yaml::from_str(&blocks("docs/argocd.md", "An application", "yaml")[0]).unwrap();
    let plugin = &application["spec"]["source"]["plugin"];
    assert_eq!(plugin["name"], shipped("plugin.yaml")["metadata"]["name"]);
    let release = Release::new(Helm::V4, "synced");
    release.write("chart/values-prod.yaml", "level: warn");
    let rendered = generate(&release, &plugin["parameters"]).succeeded().stdout;
    assert_eq!(
        find(&rendered, "ConfigMap", "shop")["data"]["level"],
        "warn"
    );
}

/// The Deployment stands in for Argo CD's own, with the volumes that the sidecar shares.
#[test]
fn the_component_adds_a_sidecar_that_the_api_server_accepts() {
    let release = Release::new(Helm::V3, "synced");
    for file in ["kustomization", "plugin", "kubeconfig", "role", "sidecar"] {
        release.write(
            &format!("becalm/{file}.yaml"),
            &read(&format!("examples/argocd/{file}.yaml")),
        );
    }
    let labels = json!({"app": "repo-server"});
    let pod = json!({
        "containers": [{"name": "argocd-repo-server", "image": "example.test/argocd:1"}],
        "volumes": [{"name": "var-files", "emptyDir": {}}, {"name": "plugins", "emptyDir": {}}],
    });
    let server = json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "argocd-repo-server"},
        "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}},
    });
    release.write("server.yaml", &server.to_string());
    release.write(
        "kustomization.yaml",
        "{resources: [server.yaml], components: [becalm]}",
    );
    let built = release.run(&["kustomize", "build", "."]).succeeded().stdout;
    apply(&release, &built, &["--dry-run=server", "--validate=strict"]);

    let pod = &find(&built, "Deployment", "argocd")["spec"]["template"]["spec"];
    assert_eq!(pod["containers"].as_array().unwrap().len(), 2);
    let config = find(&built, "ConfigMap", "becalm-plugin");
    let mut volumes = pod["volumes"].as_array().unwrap().iter();
    assert!(volumes.any(|volume| volume["configMap"]["name"] == config["metadata"]["name"]));
    assert_eq!(objects(&built).len(), 3);
}
