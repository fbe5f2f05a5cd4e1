//! Which live objects are an Application's own.
//!
//! The plugin may read the namespaces of several teams, and a chart names whatever objects it likes. One that rendered
//! another team's `Secret/db` with a random password would have the live password read back into its manifest.

use serde_json::Value;

use crate::cluster::Cluster;
use crate::diagnostic::{Diagnostic, Result};
use crate::k8s::compare::applied::{INSTANCE_LABEL, last_applied};
use crate::k8s::{Object, kubectl, marks};
use crate::yaml::path::items;

/// As `APPLICATION:GROUP/KIND:NAMESPACE/NAME`.
const TRACKING_ID: &str = "argocd.argoproj.io/tracking-id";
/// The label that Argo CD's manual suggests in place of `app.kubernetes.io/instance`.
const TRACKING_LABEL: &str = "argocd.argoproj.io/instance";

const NAME_THE_CLUSTER: &str =
    "set the parameter `kube-context` to the destination's context in the sidecar's kubeconfig";

/// What Argo CD tells a plugin. The destination's cluster is not among it.
#[derive(Clone, Default)]
pub struct Application {
    /// As Argo CD tracks it: `shop`, or `team_shop` for one outside Argo CD's own namespace.
    pub name: String,
    /// The destination's. Empty if it has none.
    pub namespace: String,
    /// The commit, or the version of a chart from a repository.
    pub commit: String,
    /// The destination's, such as `1.34.3`.
    pub kube_version: Option<String>,
    /// Whether the parameter `kube-context` says which cluster to read.
    pub names_its_cluster: bool,
}

impl Application {
    /// The Application that Argo CD has marked an object for.
    pub fn tracking(live: &Value) -> Option<&str> {
        let annotated = live.annotation(TRACKING_ID);
        annotated
            .and_then(|id| id.split(':').next())
            .or(live.label(TRACKING_LABEL))
    }

    /// Argo CD may track by a label instead, which says less.
    pub fn mark(&self, object: &mut Value) {
        object.annotate(TRACKING_ID, &self.tracking_id(object));
    }

    fn tracking_id(&self, object: &Value) -> String {
        let id = object.id().or_in(&self.namespace);
        format!(
            "{}:{}/{}:{}/{}",
            self.name, id.group, id.kind, id.namespace, id.name
        )
    }

    /// Why nothing may be taken from this live object. `None` if it is this Application's.
    pub fn objection(&self, live: &Value) -> Option<Diagnostic> {
        let id = live.id();
        let reason = match Self::tracking(live) {
            Some(name) if name == self.name => return None,
            Some(_) => "another Application tracks it",
            None if !id.namespace.is_empty() && id.namespace != self.namespace => {
                "it is outside the destination's namespace, and has no tracking annotation"
            }
            None if !is_synced(live) => "neither Argo CD nor kubectl has applied it",
            None if live.label(INSTANCE_LABEL).is_some_and(|it| it != self.name) => {
                "its label app.kubernetes.io/instance has another name"
            }
            None => return None,
        };
        let object = format!("{}/{}", id.kind.to_lowercase(), id.name);
        let annotation = format!("{TRACKING_ID}={}", self.tracking_id(live));
        let arguments = ["annotate", "--overwrite", &object, &annotation];
        let command = kubectl::command(&arguments, &id.namespace, &[]);
        let objection = format!("{id} is not the Application {}'s: {reason}", self.name);
        Some(Diagnostic::new(objection).hint(format!(
            "if the Application is for another cluster, {NAME_THE_CLUSTER}. To hand the object over, run `{command}`"
        )))
    }

    /// For an object that the sidecar's roles do not cover.
    pub fn forbidden(&self, error: Diagnostic) -> Diagnostic {
        error.hint(format!(
            "bind the ClusterRole becalm-reader in that namespace, and add the kind to it if it lacks that; \
             an object without a namespace needs becalm-cluster-reader. For another cluster, {NAME_THE_CLUSTER}"
        ))
    }

    /// Before an Application has a memory in a cluster, another version of Kubernetes shows that it is the wrong one.
    pub fn check_cluster(&self, cluster: &Cluster) -> Result<()> {
        let Some(wanted) = self
            .kube_version
            .as_deref()
            .filter(|_| !self.names_its_cluster)
        else {
            return Ok(());
        };
        let found = cluster.version()?;
        if minor_version(wanted) == minor_version(&found) {
            return Ok(());
        }
        let error = format!(
            "the destination runs Kubernetes {wanted}, and the cluster that the plugin reads runs {found}"
        );
        Err(Diagnostic::new(error).hint(NAME_THE_CLUSTER))
    }

    /// For a render whose values are all new. That is right only before the first sync.
    pub fn nothing_found(&self) -> Option<Diagnostic> {
        let warning = Diagnostic::new(
            "generated values are new, as the cluster that the plugin reads has nothing of this Application",
        );
        let hint = format!("if the Application is for another cluster, {NAME_THE_CLUSTER}");
        (!self.names_its_cluster).then(|| warning.hint(hint))
    }
}

/// False for what Helm, a controller or `kubectl create` has made.
fn is_synced(live: &Value) -> bool {
    let mut managers = items(&live.metadata()["managedFields"]);
    let has_applied = |entry: &Value| {
        entry.text("manager").starts_with("argocd")
            || entry["manager"] == "kubectl" && entry["operation"] == "Apply"
    };
    // A controller that copies an object may copy kubectl's annotation with it.
    let applied = last_applied(live);
    let is_noted = applied.kind() == live.kind()
        && applied.name() == live.name()
        && live.annotation(marks::RELEASE_NAME).is_none();
    is_noted || managers.any(has_applied)
}

/// `v1.34.3-eks-1` gives 1 and 34.
fn minor_version(version: &str) -> Vec<&str> {
    let numbers = version.split(|it: char| !it.is_ascii_digit());
    numbers.filter(|it| !it.is_empty()).take(2).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn shop() -> Application {
        Application {
            name: "shop".into(),
            namespace: "prod".into(),
            ..Application::default()
        }
    }

    fn secret(namespace: &str, manager: &str, mut metadata: Value) -> Value {
        metadata["name"] = "db".into();
        metadata["namespace"] = namespace.into();
        metadata["managedFields"] = json!([{"manager": manager, "operation": "Apply"}]);
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata})
    }

    #[test]
    fn an_object_is_read_only_if_nothing_says_that_it_is_anothers() {
        let tracked =
            |name| json!({"annotations": {TRACKING_ID: format!("{name}:/Secret:prod/db")}});
        let labelled = |name| json!({"labels": {INSTANCE_LABEL: name}});
        let argo = "argocd-controller";
        for (namespace, manager, metadata, is_own) in [
            ("prod", "helm", tracked("shop"), true),
            ("other", argo, tracked("shop"), true),
            ("prod", argo, tracked("shop-staging"), false),
            (
                "prod",
                argo,
                json!({"labels": {TRACKING_LABEL: "bank"}}),
                false,
            ),
            ("prod", argo, labelled("shop"), true),
            ("prod", argo, labelled("bank"), false),
            ("other", argo, labelled("shop"), false),
            ("prod", "helm", labelled("shop"), false),
            ("prod", "kubectl", json!({}), true),
            ("other", "kubectl", json!({}), false),
            ("prod", "cert-manager", json!({}), false),
        ] {
            let live = secret(namespace, manager, metadata);
            assert_eq!(shop().objection(&live).is_none(), is_own, "{live}");
        }
    }

    #[test]
    fn the_command_in_an_objection_hands_the_object_over() {
        let mut live = secret("other", "helm", json!({}));
        let objection = shop().objection(&live).unwrap().to_string();
        assert!(objection.contains("argocd.argoproj.io/tracking-id=shop:/Secret:other/db"));
        live.annotate(TRACKING_ID, "shop:/Secret:other/db");
        assert_eq!(shop().objection(&live), None);
    }

    #[test]
    fn a_vendors_suffix_is_no_other_version() {
        assert_eq!(minor_version("v1.34.3-eks-1"), minor_version("1.34+"));
        assert_ne!(minor_version("v1.34.3"), minor_version("1.33.3"));
    }
}
