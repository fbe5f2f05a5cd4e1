//! `becalm.yaml`. The doc comments here are the descriptions in its JSON Schema.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};
use serde_json::Value;
use wildmatch::WildMatch;

use super::policy::{Policy, Restart, Rollout, Run};
use super::stamps::Stamps;
use crate::diagnostic::{Diagnostic, Place, Result, unknown};
use crate::k8s::{Id, Object, pod};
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

impl<'de> Deserialize<'de> for Pattern {
    fn deserialize<D: Deserializer<'de>>(input: D) -> std::result::Result<Self, D::Error> {
        String::deserialize(input)?
            .parse()
            .map_err(de::Error::custom)
    }
}

impl Match {
    fn picks(&self, object: &Value) -> bool {
        self.kind
            .as_ref()
            .is_none_or(|kind| kind.eq_ignore_ascii_case(object.kind()))
            && self
                .name
                .as_ref()
                .is_none_or(|name| WildMatch::new(name).matches(object.base_name()))
            && self
                .labels
                .iter()
                .all(|(key, value)| object.label(key) == Some(value))
    }
}

impl Settings {
    /// Reads the text of a `becalm.yaml`.
    pub fn parse(text: &str) -> Result<Self> {
        let settings: Option<Self> =
            serde_yaml::from_str(text.trim_start_matches('\u{feff}')).map_err(explain)?;
        let settings = settings.unwrap_or_default();
        if let Some(version) = settings
            .version
            .filter(|version| *version != FORMAT_VERSION)
        {
            return Err(Diagnostic::new(format!(
                "format version {version} is not known; this becalm reads {FORMAT_VERSION}"
            )));
        }
        if let Some(reference) = settings
            .references
            .iter()
            .find(|reference| !reference.to.contains('/'))
        {
            return Err(Diagnostic::new(format!(
                "`to: {}` is not of the form KIND/NAME",
                reference.to
            )));
        }
        Ok(settings)
    }

    /// Many charts let users annotate pods only, so a pod template's annotations count too.
    pub(crate) fn policy(&self, object: &Value) -> Result<Policy> {
        let mut policy = Policy::default();
        for rule in self
            .objects
            .iter()
            .filter(|rule| rule.r#match.picks(object))
        {
            policy = Policy {
                ignore: rule.ignore.map_or(policy.ignore, bool::from),
                restart: rule.restart.or(policy.restart),
                run: rule.run.unwrap_or(policy.run),
                versioned: rule.versioned.map(bool::from).or(policy.versioned),
                rollout: rule.rollout.or(policy.rollout),
                recreate: rule.recreate.map_or(policy.recreate, bool::from),
                leave: rule.leave.clone().unwrap_or(policy.leave),
            };
        }
        pod::templates(object)
            .iter()
            .try_for_each(|path| policy.read_annotations(path.get(object)))?;
        policy.read_annotations(&object["spec"]["jobTemplate"])?;
        policy.read_annotations(object)?;
        Ok(policy)
    }

    /// Whether the user says that this mention of `target` is a reference. Without a path, a declaration
    /// reaches only mentions that are in doubt.
    pub(crate) fn declared(
        &self,
        target: &Id,
        from: &Value,
        path: impl Fn() -> Path,
        doubtful: bool,
    ) -> Option<bool> {
        let applies = |reference: &&Reference| {
            let follows = reference.follow.is_none_or(bool::from);
            reference.to.eq_ignore_ascii_case(&target.to_string())
                && reference.r#in.picks(from)
                && reference
                    .path
                    .as_ref()
                    .map_or(doubtful || !follows, |pattern| pattern.covers(&path()))
        };
        self.references
            .iter()
            .rfind(applies)
            .map(|reference| reference.follow.is_none_or(bool::from))
    }
}

/// serde lists the known words in backticks after an unknown one; only the nearest is worth showing.
fn explain(error: serde_yaml::Error) -> Diagnostic {
    let message = error.to_string();
    let mut words = message.split('`').skip(1).step_by(2);
    let what = [("unknown field", "key"), ("unknown variant", "value")]
        .into_iter()
        .find(|row| message.contains(row.0));
    match (what, words.next(), error.location()) {
        (Some((_, what)), Some(word), Some(place)) => unknown(
            what,
            word,
            words.filter(|known| *known == known.to_lowercase()),
        )
        .at(Place {
            line: Some(place.line()),
            ..Place::default()
        }),
        _ => Diagnostic::new(message),
    }
}
