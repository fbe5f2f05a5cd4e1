//! `becalm.yaml`. The doc comments here are the descriptions in its JSON Schema.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use wildmatch::WildMatch;

use super::policy::{Hook, Policy, Restart, Rollback, Rollout, Run};
use super::stamps::Stamps;
use crate::diagnostic::{Diagnostic, Place, Result, unknown};
use crate::k8s::compare::{Comparison, Holder};
use crate::k8s::{Id, Object, pod};
use crate::k8s::{claim, hook};
use crate::yaml::path::{Path, Pattern};

const FORMAT_VERSION: u32 = 1;

/// Settings for becalm. Annotations on an object override them.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The format of this file: 1.
    version: Option<u32>,
    pub(crate) stamps: Stamps,
    /// What annotations can say, for objects of charts that you do not own. Later entries win.
    objects: Vec<ObjectRule>,
    /// Settles mentions of a name that becalm cannot judge. Later entries win.
    references: Vec<Reference>,
    pub(crate) prune: Prune,
    /// How many targets to work on at once. The default is 4.
    pub(crate) parallel: Option<NonZeroUsize>,
    /// Clusters that `--context` can name.
    pub(crate) targets: BTreeMap<String, Target>,
}

/// Picks the objects that meet every condition given.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Match {
    /// A kind, in any case.
    kind: Option<String>,
    /// The name as the chart renders it. It may hold `*` and `?`.
    name: Option<String>,
    /// Labels on the object itself.
    labels: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ObjectRule {
    r#match: Match,
    /// Leave the object exactly as rendered.
    ignore: Option<Flag>,
    /// When a workload restarts, or whether a ConfigMap's or Secret's changes restart anything.
    restart: Option<Restart>,
    /// When a Job runs.
    run: Option<Run>,
    /// Whether a Job, ConfigMap, Secret or Deployment is named after its content.
    versioned: Option<Flag>,
    /// What happens to a running Job of an older generation.
    rollout: Option<Rollout>,
    /// The object may be deleted and created when an update is refused.
    recreate: Option<Flag>,
    /// Paths that another controller manages.
    #[schemars(with = "Option<Vec<String>>")]
    leave: Option<Vec<Pattern>>,
    /// When an upgrade runs a hook.
    hook: Option<Hook>,
    /// Whether a rollback runs a Job again.
    rollback: Option<Rollback>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Reference {
    /// The object that is mentioned, as KIND/NAME.
    to: String,
    /// The objects that mention it. The default is all.
    #[serde(default)]
    r#in: Match,
    /// Where in them, such as `spec.template.spec.containers[*].args`. The default is every doubtful mention.
    #[schemars(with = "Option<String>")]
    path: Option<Pattern>,
    /// True, the default: the mention follows a rename. False: it only shares the name.
    follow: Option<Flag>,
}

/// What `becalm prune` leaves.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Prune {
    /// How many finished Jobs of older generations to keep, for each Job or CronJob.
    pub keep: usize,
}

/// One cluster. Relative paths start at the folder of this file.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Target {
    pub kubeconfig: Option<PathBuf>,
    /// A context in the kubeconfig.
    pub context: Option<String>,
    pub namespace: Option<String>,
    /// Values files for this cluster.
    pub values: Vec<PathBuf>,
    /// The Helm program for this cluster.
    pub helm: Option<PathBuf>,
}

/// A boolean, which may be quoted as in an annotation.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[schemars(schema_with = "flag_schema", inline)]
enum Flag {
    #[serde(rename = "true", alias = "True", alias = "TRUE", alias = "yes")]
    True,
    #[serde(rename = "false", alias = "False", alias = "FALSE", alias = "no")]
    False,
}

fn flag_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"enum": [true, false, "true", "false"]})
}

impl From<Flag> for bool {
    fn from(flag: Flag) -> Self {
        matches!(flag, Flag::True)
    }
}

/// What the user says that a mention of an object's name is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Declared {
    /// `follow: true`
    Reference,
    /// `follow: false`
    OnlySharesTheName,
}

impl Match {
    fn picks(&self, object: &Value) -> bool {
        if let Some(kind) = &self.kind
            && !kind.eq_ignore_ascii_case(object.kind())
        {
            return false;
        }
        if let Some(name) = &self.name
            && !WildMatch::new(name).matches(object.base_name())
        {
            return false;
        }
        self.labels
            .iter()
            .all(|(key, value)| object.label(key) == Some(value))
    }
}

impl ObjectRule {
    /// The policy with whatever this entry states in place of what it said before.
    fn applied_to(&self, policy: Policy) -> Policy {
        Policy {
            ignore: self.ignore.map_or(policy.ignore, bool::from),
            restart: self.restart.or(policy.restart),
            run: self.run.unwrap_or(policy.run),
            versioned: self.versioned.map(bool::from).or(policy.versioned),
            rollout: self.rollout.or(policy.rollout),
            recreate: self.recreate.map_or(policy.recreate, bool::from),
            leave: self.leave.clone().unwrap_or(policy.leave),
            hook: self.hook.unwrap_or(policy.hook),
            rollback: self.rollback.unwrap_or(policy.rollback),
        }
    }
}

impl Settings {
    /// Whether a comparison passes over this label or annotation.
    pub fn is_noise(&self, comparison: Comparison, key: &str, holder: Holder) -> bool {
        self.stamps.contains(key) || comparison.passes_over(key, holder)
    }
    /// Reads the text of a `becalm.yaml`.
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}');
        // An empty file reads as null.
        let settings: Option<Self> = serde_yaml::from_str(text).map_err(explain)?;
        let settings = settings.unwrap_or_default();

        if let Some(version) = settings.version
            && version != FORMAT_VERSION
        {
            return Err(Diagnostic::new(format!(
                "format version {version} is not known; this becalm reads {FORMAT_VERSION}"
            )));
        }
        for Reference { to, .. } in &settings.references {
            if !to.contains('/') {
                let message = format!("`to: {to}` is not of the form KIND/NAME");
                return Err(Diagnostic::new(message));
            }
        }
        Ok(settings)
    }

    /// What the user wants for an object, or the first of its annotations that is wrong.
    pub(crate) fn checked_policy(&self, object: &Value) -> Result<Policy> {
        let mut mistakes = Vec::new();
        let policy = self.read_policy(object, &mut mistakes);
        match mistakes.into_iter().next() {
            Some(mistake) => Err(mistake),
            None => Ok(policy),
        }
    }

    /// The same, but a wrong annotation is passed over and the others count. The filter refuses what a chart gets
    /// wrong, but never sees a live object, or a revision from plain Helm.
    pub(crate) fn policy(&self, object: &Value) -> Policy {
        self.read_policy(object, &mut Vec::new())
    }

    /// Later sources win: this file, the annotations of the object's templates, its own.
    fn read_policy(&self, object: &Value, mistakes: &mut Vec<Diagnostic>) -> Policy {
        let mut policy = Policy::default();
        // Helm deletes a hook before it runs it again, and a claim's data would go with it.
        if claim::is_claim(object) && !hook::is_deleted_after_success(object) {
            policy.hook = Hook::OnChange;
        }
        for rule in &self.objects {
            if rule.r#match.picks(object) {
                policy = rule.applied_to(policy);
            }
        }
        // Many charts let users annotate only pods, so a template's annotations count too.
        for template in pod::templates(object) {
            mistakes.extend(policy.read_annotations(template.get(object)));
        }
        mistakes.extend(policy.read_annotations(&object["spec"]["jobTemplate"]));
        mistakes.extend(policy.read_annotations(object));
        policy
    }

    /// What `references` says about a mention of `target` at `path` in the object `from`.
    ///
    /// `doubtful` is whether becalm cannot judge that mention by itself.
    pub(crate) fn declared(
        &self,
        target: &Id,
        from: &Value,
        path: impl Fn() -> Path,
        doubtful: bool,
    ) -> Option<Declared> {
        for entry in self.references.iter().rev() {
            if !entry.to.eq_ignore_ascii_case(&target.to_string()) || !entry.r#in.picks(from) {
                continue;
            }
            let declared = match entry.follow {
                None | Some(Flag::True) => Declared::Reference,
                Some(Flag::False) => Declared::OnlySharesTheName,
            };
            let applies = match &entry.path {
                Some(pattern) => pattern.covers(&path()),
                // Otherwise `follow: true` would also rename a Service or a container that shares the name.
                None => doubtful || declared == Declared::OnlySharesTheName,
            };
            if applies {
                return Some(declared);
            }
        }
        None
    }
}

/// Turns serde's "unknown field `x`, expected one of `a`, `b`" into a message that suggests only the nearest word.
///
/// serde_yaml hands out its errors as text alone. Any other message is passed on as it is.
fn explain(error: serde_yaml::Error) -> Diagnostic {
    let message = error.to_string();
    let what = if message.contains("unknown field") {
        "key"
    } else if message.contains("unknown variant") {
        "value"
    } else {
        return Diagnostic::new(message);
    };
    let mut quoted = message.split('`').skip(1).step_by(2);
    let (Some(word), Some(location)) = (quoted.next(), error.location()) else {
        return Diagnostic::new(message);
    };
    // `True` and `TRUE` are accepted, but not worth suggesting.
    let known = quoted.filter(|known| *known == known.to_lowercase());
    unknown(what, word, known).at(Place {
        line: Some(location.line()),
        ..Place::default()
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_wrong_annotation_does_not_hide_the_others() {
        let annotations = json!({"becalm/hook": "onchange", "becalm/ignore": "true"});
        let live = json!({"kind": "Job", "metadata": {"annotations": annotations}});
        assert!(Settings::default().checked_policy(&live).is_err());
        assert!(Settings::default().policy(&live).ignore);
    }
}
