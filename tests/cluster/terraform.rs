//! The module in `terraform/`, with real OpenTofu and its real providers.

use serde_json::json;

use crate::markdown::blocks;
use crate::support::*;

on_both_helms!(an_install_brings_its_crds_and_runs_its_hooks);

/// A root module beside the release's chart. Nothing is downloaded.
fn root(helm: Helm, chart: &str) -> Release {
    let release = Release::new(helm, chart).with_tools("tofu");
    release.copy_in("terraform", "becalm");
    let mirror = json!(tools::bin("tofu").with_file_name("plugins"));
    let settings = format!(
        "disable_checkpoint = true\nprovider_installation {{\n filesystem_mirror {{ path = {mirror} }}\n}}"
    );
    release.with_env("TF_CLI_CONFIG_FILE", release.write("tofurc", &settings))
}

/// `kubernetes` is the provider's attribute, which the blocks find as `local.kubernetes`.
fn configure(release: &Release, kubernetes: &serde_json::Value, blocks: &str) {
    let providers = r#"
terraform {
  required_providers {
    helm = { source = "registry.terraform.io/hashicorp/helm" }
  }
}
provider "helm" {
  kubernetes = local.kubernetes
}"#;
    let blocks = blocks.replace("\"prod\"", &json!(release.namespace).to_string());
    let locals = format!("locals {{\n kubernetes = {kubernetes}\n}}");
    release.write("main.tf", &[providers, &locals, &blocks].join("\n"));
    release.run(&["tofu", "init", "-no-color"]).succeeded();
}

fn apply(release: &Release) -> Outcome {
    release.run(&[
        "tofu",
        "apply",
        "-auto-approve",
        "-input=false",
        "-no-color",
    ])
}

#[track_caller]
fn assert_empty_plan(release: &Release) {
    let plan = ["tofu", "plan", "-detailed-exitcode", "-no-color"];
    release.run(&plan).succeeded();
}

#[test]
fn a_release_moves_in_by_the_recipe_and_keeps_its_password() {
    let release = root(Helm::V3, "synced");
    let kubernetes = json!({"config_path": release.kubeconfig()});
    release.write("values.yaml", "level: info");
    let plain = r#"
resource "helm_release" "shop" {
  name      = "shop"
  namespace = "prod"
  chart     = "./chart"
  values    = [file("values.yaml")]
}"#;
    configure(&release, &kubernetes, plain);
    apply(&release).succeeded();
    let secret = release.get("Secret/shop-db");

    let recipe = &blocks("docs/gitops.md", "Terraform", "hcl")[0];
    configure(&release, &kubernetes, recipe);
    let invalid = "{apiVersion: v1, kind: ConfigMap, metadata: {name: Invalid, annotations: {helm.sh/hook: post-upgrade}}}";
    release.write("chart/templates/invalid.yaml", invalid);
    apply(&release).failed().caused(&[], &[]);
    release.write("chart/templates/invalid.yaml", "");
    let refused = apply(&release).failed().said(&["has failed"]);
    release.helm(&["rollback", "shop", "1"]).succeeded();

    let moved = apply(&release).succeeded().caused(&[], &[]);
    assert_empty_plan(&release);

    release.write("values.yaml", "level: debug");
    let configured = apply(&release).succeeded();
    let configured = configured
        .caused(&["Deployment/shop-web"], &[])
        .printed(&["~ Deployment/shop-web restarts"]);
    release.write("values.yaml", "{level: debug, schema: 2}");
    let migrated = apply(&release).succeeded().caused(&[], &["shop-migrate"]);
    for step in [refused, moved, configured, migrated] {
        assert!(step.kept("Secret/shop-db"));
        for value in [&secret.data("password"), secret.text("/data/password")] {
            assert!(!step.to_string().contains(value) && !step.stdout.contains(value));
        }
    }
}

/// The values are not known before the apply, the chart is in a repository, and only the provider's settings lead to
/// the cluster.
fn an_install_brings_its_crds_and_runs_its_hooks(helm: Helm) {
    let release = root(helm, "objects");
    let group = format!("{}.example.test", release.namespace);
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("pools.{group}")},
        "spec": {
            "group": group, "scope": "Namespaced", "names": {"kind": "Pool", "plural": "pools"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}}],
        },
    });
    release.write("chart/crds/pool.yaml", &crd.to_string());
    let template = r#"
{{- if and (.Capabilities.APIVersions.Has "GROUP/v1/Pool") (not (lookup "GROUP/v1" "Pool" .Release.Namespace "other")) }}
apiVersion: GROUP/v1
kind: Pool
metadata: {name: main}
{{- end }}
---
apiVersion: v1
kind: Secret
metadata: {name: db}
stringData:
  generated: {{ randAlphaNum 20 }}
  chosen: {{ .Values.chosen | quote }}
  file: {{ .Files.Get "text" | quote }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: hook
  annotations: {helm.sh/hook: "post-install,post-upgrade"}
data:
  upgrade: {{ .Release.IsUpgrade | quote }}
  level: {{ .Values.level }}
"#;
    release.template(&template.replace("GROUP", &group));
    let text = "e\u{301}, {{ .Values }} \\n ${HOME} $(id)";
    release.write("chart/text", text);
    let repository = release.publish("chart");

    let kubeconfig = release.plane.kubeconfig("admin");
    let kubernetes = json!({
        "host": release.plane.url(),
        "token": kubeconfig["users"][0]["user"]["token"],
        "cluster_ca_certificate": std::fs::read_to_string(release.plane.certificate_authority()).unwrap(),
    });
    let module = r#"
resource "terraform_data" "level" {
  input = trimspace(file("level"))
}
module "shop" {
  source        = "./becalm"
  kubernetes    = local.kubernetes
  name          = "shop"
  namespace     = "prod"
  repository    = "REPOSITORY"
  chart         = "objects"
  set           = [{ name = "level", value = terraform_data.level.output }]
  set_sensitive = [{ name = "chosen", value = "hunter2\\,hunter3" }]
}"#;
    let tofu = release.with_env("KUBECONFIG", release.folder.join("none"));
    release.write("level", "info");
    configure(
        &tofu,
        &kubernetes,
        &module.replace("REPOSITORY", &repository),
    );
    let installed = apply(&tofu).succeeded();
    release.look_up(&format!("pools.{group}/main"));
    let secret = release.get("Secret/db");
    assert_eq!(
        [secret.data("chosen"), secret.data("file")],
        ["hunter2,hunter3", text]
    );
    assert_eq!(release.get("ConfigMap/hook").data("upgrade"), "false");

    // As in a fresh checkout.
    std::fs::remove_dir_all(release.folder.join(".terraform/becalm")).unwrap();
    assert_empty_plan(&tofu);

    release.write("level", "debug");
    let upgraded = apply(&tofu).succeeded();
    assert!(upgraded.kept("Secret/db") && upgraded.replaced("ConfigMap/hook"));
    assert_eq!(release.get("ConfigMap/hook").data("upgrade"), "true");
    for step in [installed, upgraded] {
        let printed = step.stdout + &step.stderr;
        assert!(!printed.contains("hunter2") && !printed.contains(&secret.data("generated")));
    }
}

#[test]
fn nothing_that_was_read_from_one_cluster_is_deployed_to_another() {
    let here = root(Helm::V3, "synced");
    let there = here.also_on(ControlPlane::second());
    here.write("values.yaml", "{}");
    let recipe = &blocks("docs/gitops.md", "Terraform", "hcl")[0];
    let forgetful = recipe.replace("kubernetes = local.kubernetes", "skip_crds = true");
    configure(
        &here,
        &json!({"config_path": there.kubeconfig()}),
        &forgetful,
    );
    apply(&here).failed().said(&["another cluster"]);
    assert_eq!(there.revisions(), NONE);
}
