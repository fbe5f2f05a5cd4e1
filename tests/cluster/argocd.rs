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
    as_plugin(release, parameters).run(&words)
}

fn as_plugin(release: &Release, parameters: &Value) -> Release {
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
    let address = release.publish("library");
    let dependency = format!(
        "dependencies: [{{name: cache, version: 1.0.0, repository: \"{address}\"}}]\nversion:"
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
    fs::rename(
        release.folder.join("link.yaml"),
        release.folder.join("chart/token"),
    )
    .unwrap();
    generate(&release, &offline)
        .exited(1)
        .said(&["chart/token leads outside"]);
}

/// As Argo CD does, with its mark on each object.
fn sync(release: &Release, application: &str, stream: &str) -> Outcome {
    let mut objects = objects(stream);
    objects.retain(|object| object["kind"] != "CustomResourceDefinition");
    for object in &mut objects {
        let id = format!("{application}:/{}:-/-", object["kind"].as_str().unwrap());
        object["metadata"]["annotations"]["argocd.argoproj.io/tracking-id"] = id.into();
    }
    let documents = Vec::from_iter(objects.iter().map(Value::to_string));
    apply(release, &documents.join("\n---\n"), &[])
}

#[test]
fn a_chart_gets_at_no_value_that_is_not_its_applications() {
    let (ours, theirs) = (
        Release::new(Helm::V3, "objects"),
        Release::new(Helm::V3, "objects"),
    );
    let secret = |namespace: &str, password: &str| {
        format!(
            "apiVersion: v1\nkind: Secret\nmetadata: {{name: db, namespace: {namespace}}}\nstringData:\n  password: {password}\n"
        )
    };
    let password = "ofAnotherTeam0123456";
    apply(&theirs, &secret(&theirs.namespace, password), &[]);
    sync(&ours, "bank", &secret(&ours.namespace, password));

    for namespace in [&ours.namespace, &theirs.namespace] {
        ours.template(&secret(namespace, "{{ randAlphaNum 20 }}"));
        let refused = generate(&ours, &Value::Null).exited(1);
        let refused = refused.said(&[
            "Secret/db is not the Application team_shop's",
            "kube-context",
        ]);
        assert!(refused.stdout.is_empty() && !refused.stderr.contains(password));
    }

    // A chart can deploy a memory of its own making, which lists the other team's Secret as generated.
    ours.template(
        &secret(&theirs.namespace, "{{ randAlphaNum 20 }}").replace("name: db", "name: later"),
    );
    let first = generate(&ours, &Value::Null).succeeded().stdout;
    sync(
        &ours,
        "team_shop",
        &find(&first, "Secret", "becalm.").to_string(),
    );
    apply(
        &theirs,
        &secret(&theirs.namespace, password).replace("name: db", "name: later"),
        &[],
    );
    assert!(
        !generate(&ours, &Value::Null)
            .succeeded()
            .stdout
            .contains(password)
    );

    let looked_up = format!(
        r#"{{{{ lookup "v1" "Secret" "{}" "db" | toJson | quote }}}}"#,
        theirs.namespace
    );
    ours.template(&secret(&ours.namespace, &looked_up));
    let rendered = generate(&ours, &Value::Null).succeeded().stdout;
    assert_eq!(
        find(&rendered, "Secret", "db")["stringData"]["password"],
        "{}"
    );
}

#[test]
fn another_version_of_kubernetes_shows_that_the_destination_is_elsewhere() {
    let release = Release::new(Helm::V4, "synced");
    let elsewhere = |parameters: &Value| {
        let plugin = as_plugin(&release, parameters).with_env("KUBE_VERSION", "1.31.0");
        plugin.run(&["env", "--chdir=chart", "becalm", "argocd"])
    };
    elsewhere(&Value::Null)
        .exited(1)
        .said(&["1.31.0", "`kube-context`"]);
    let context = &release.plane.kubeconfig("admin")["current-context"];
    elsewhere(&json!([{"name": "kube-context", "string": context}])).succeeded();
}

#[test]
fn a_rotation_in_the_parameters_acts_once() {
    let release = Release::new(Helm::V3, "synced");
    let password = |parameters: &Value| {
        sync(
            &release,
            "team_shop",
            &generate(&release, parameters).succeeded().stdout,
        );
        release.get("Secret/shop-db").data("password")
    };
    let first = password(&Value::Null);
    let rotate = json!([{"name": "rotate", "array": ["Secret/shop-db:password"]}]);
    let second = password(&rotate);
    assert_ne!(second, first);
    assert_eq!(password(&rotate), second);

    let mistyped = json!([{"name": "rotate", "array": ["Secret/shop-bd"]}]);
    generate(&release, &mistyped)
        .exited(1)
        .said(&["Secret/shop-bd names nothing"]);
}

#[test]
fn a_commit_renews_what_argo_cd_would_renew_and_nothing_else() {
    let release = Release::new(Helm::V4, "synced");
    let hook = "{apiVersion: batch/v1, kind: Job, metadata: {name: check-{{ randAlpha 6 | lower }}, annotations: {helm.sh/hook: pre-upgrade}},
        spec: {template: {spec: {restartPolicy: Never, containers: [{name: check, image: example.test/check:1}]}}}}";
    release.write("chart/templates/hook.yaml", hook);
    let at = |commit: &str| {
        let release = release.with_env("ARGOCD_APP_REVISION", commit);
        generate(&release, &Value::Null).succeeded().stdout
    };
    let first = at("a");
    sync(&release, "team_shop", &first);
    assert_eq!(at("a"), first);

    // Argo CD compares no hooks, so the Application stays in sync.
    let second = at("b");
    let differing = objects(&second)
        .into_iter()
        .filter(|it| !objects(&first).contains(it));
    let differing = Vec::from_iter(differing);
    assert_eq!(differing, [find(&second, "Job", "check-")]);
    assert_ne!(
        differing[0]["metadata"],
        find(&first, "Job", "check-")["metadata"]
    );

    let workloads = "chart/templates/workloads.yaml";
    release.edit(workloads, "web:1", "web:latest");
    release.edit(
        workloads,
        "checksum/secret:",
        "rollme: {{ randAlphaNum 5 | quote }}\n        checksum/secret:",
    );
    sync(&release, "team_shop", &at("c"));
    let pulled = at("d");
    assert!(!sync(&release, "team_shop", &pulled).kept("Deployment/shop-web"));
    assert_eq!(at("d"), pulled);
}

#[test]
fn a_refusal_names_the_parameter_that_answers_it() {
    let release = Release::new(Helm::V4, "synced");
    let claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
        spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}";
    release.write("chart/templates/claim.yaml", claim);
    sync(
        &release,
        "team_shop",
        &generate(&release, &Value::Null).succeeded().stdout,
    );

    release.write("chart/templates/claim.yaml", "");
    release.edit(
        "chart/templates/secret.yaml",
        "randAlphaNum 20",
        "randAlphaNum 30",
    );
    let refused = generate(&release, &Value::Null).exited(1);
    refused.said(&[
        "--abandon Secret/shop-db",
        "--abandon PersistentVolumeClaim/data",
        "the plugin's parameter",
    ]);

    let abandon =
        json!([{"name": "abandon", "array": ["Secret/shop-db", "PersistentVolumeClaim/data"]}]);
    let rendered = generate(&release, &abandon).succeeded().stdout;
    let password = &find(&rendered, "Secret", "shop-db")["stringData"]["password"];
    assert_eq!(password.as_str().unwrap().len(), 30);

    let keep = json!([
        {"name": "abandon", "array": ["PersistentVolumeClaim/data"]},
        {"name": "keep-value", "array": ["Secret/shop-db:password"]},
    ]);
    let rendered = generate(&release, &keep).succeeded().stdout;
    let password = &find(&rendered, "Secret", "shop-db")["stringData"]["password"];
    assert_eq!(*password, release.get("Secret/shop-db").data("password"));
}

/// The first release's plugin rendered as `--live` does.
#[test]
fn a_password_that_the_chart_looked_up_stays_once_lookup_is_off() {
    let release = Release::new(Helm::V3, "synced");
    let template = r#"
{{- $found := lookup "v1" "Secret" .Release.Namespace "kept" }}
apiVersion: v1
kind: Secret
metadata: {name: kept}
data:
  token: {{ if $found }}{{ $found.data.token }}{{ else }}{{ randAlphaNum 20 | b64enc }}{{ end }}
"#;
    release.write("chart/templates/kept.yaml", template);
    let native = [
        "template",
        "shop",
        "./chart",
        "--api-versions=monitoring.example.test/v1",
    ];
    sync(
        &release,
        "team_shop",
        &release.helm(&native).succeeded().stdout,
    );
    let with_lookups = release.becalm(&[&["--live", "helm"], &native[..]].concat());
    sync(&release, "team_shop", &with_lookups.succeeded().stdout);

    let first = generate(&release, &Value::Null).succeeded().stdout;
    // The Job only loses its TTL.
    assert_eq!(
        changed(&sync(&release, "team_shop", &first)),
        ["Job/shop-migrate"]
    );
    assert_eq!(generate(&release, &Value::Null).succeeded().stdout, first);
}

#[test]
fn the_documented_application_renders() {
    let application: Value =
        serde_yaml::from_str(&blocks("docs/gitops.md", "An application", "yaml")[0]).unwrap();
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
    for file in [
        "kustomization",
        "plugin",
        "kubeconfig",
        "role",
        "cluster-role",
        "sidecar",
    ] {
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
    assert_eq!(objects(&built).len(), 5);
}
