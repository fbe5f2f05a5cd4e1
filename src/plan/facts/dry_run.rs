//! Sends each object that may change to the API server, as a dry run of what Helm will send. What an answer means is
//! decided in `plan::refusal`.

use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

use http::StatusCode;
use serde_json::{Value, json};

use super::replacement::try_replacing;
use super::reply::{Reply, reply};
use crate::cluster::{Answer, CONCURRENCY, Cluster, Sender, Write};
use crate::diagnostic::Result;
use crate::k8s::{Id, Object, Status, StatusCause, compare, marks, service};
use crate::parallel;
use crate::plan::decide::refusal::{self, Meaning};
use crate::plan::manifest::amend;
use crate::plan::manifest::live_values::leave;
use crate::plan::update::correction::StoredVersions;
use crate::plan::update::prerequisites::Prerequisites;
use crate::plan::update::{patch, strategy};
use crate::plan::{
    Correction, DeadEnd, Definition, Doubt, DryRun, Facts, Intent, Manifest, Method, Rejection,
};
use crate::release::{Baseline, Revision, Store};
use crate::yaml::path::Path;

/// How often a replacement is tried. It carries a resource version, which a controller may outdate at any time.
const REPLACE_ATTEMPTS: usize = 3;

/// The facts that come from dry runs. `definitions` are the CRDs that are applied before all else.
pub(super) fn of_each_object(
    store: Store,
    intent: Intent,
    manifest: &Manifest,
    baseline: &Baseline,
    definitions: &[Definition],
) -> Result<Facts> {
    let stored = intent.stored(baseline);
    let prerequisites = Prerequisites::new(
        &manifest.objects,
        definitions,
        &stored,
        baseline,
        intent.first_event(),
    );
    let mut facts = Facts {
        hook_for_definitions: prerequisites.hook_for_definitions().cloned(),
        ..Facts::default()
    };
    let runner = DryRunner {
        cluster: store.cluster,
        uncorrected: uncorrected(store, intent, baseline)?,
        intent,
        baseline,
        manifest,
        stored,
        others: intent.unknown_to_helm(baseline),
        prerequisites,
        may_deploy: OnceLock::new(),
    };
    let objects: Vec<&Value> = manifest.without_hooks().collect();
    let answers = parallel::map(&objects, CONCURRENCY, |object| runner.run(object));
    for (object, answer) in objects.into_iter().zip(answers) {
        let id = baseline.release.id(object);
        let Some((dry_run, correction)) = answer? else {
            continue;
        };
        if matches!(dry_run, DryRun::Refused(_))
            && let Some(plain) = amend::without_new_hash(object, runner.stored.get(&id).copied())
        {
            let dry_run = runner.run(&plain)?.map(|(dry_run, _)| dry_run);
            if matches!(dry_run, None | Some(DryRun::Accepted { .. })) {
                facts.without_hash.insert(id.clone(), (plain, dry_run));
            }
        }
        if let Some(correction) = correction {
            facts.corrections.insert(id.clone(), correction);
        }
        facts.dry_runs.insert(id, dry_run);
    }
    Ok(facts)
}

/// The objects that the stored revision had to correct, each as the revisions before it had them. A fault may have cut
/// that correction off, and Helm has succeeded all the same.
fn uncorrected(
    store: Store,
    intent: Intent,
    baseline: &Baseline,
) -> Result<HashMap<Id, Vec<Value>>> {
    let release = &baseline.release;
    let corrected_in = |revision: &Revision| {
        let number = revision.number.to_string();
        let is_marked = |it: &&Value| it.annotation(marks::CORRECTED) == Some(&number);
        HashSet::<Id>::from_iter(
            revision
                .objects
                .iter()
                .filter(is_marked)
                .map(|it| release.id(it)),
        )
    };
    let mut versions: HashMap<Id, Vec<Value>> = HashMap::new();
    let Some(current) = baseline
        .history
        .current()
        .filter(|_| intent.method != Method::Replace)
    else {
        return Ok(versions);
    };
    let (mut open, mut number) = (corrected_in(current), current.number);
    while !open.is_empty()
        && number > 1
        && let Some(earlier) = store.revision(number - 1)?
    {
        for object in earlier.objects.iter().filter(|it| !it.is_hook()) {
            if open.contains(&release.id(object)) {
                let version = patch::as_sent(object, release);
                versions
                    .entry(release.id(object))
                    .or_default()
                    .push(version);
            }
        }
        if earlier.status.has_succeeded() {
            open = &open & &corrected_in(&earlier);
        }
        number = earlier.number;
    }
    Ok(versions)
}

struct DryRunner<'a> {
    cluster: &'a Cluster,
    intent: Intent,
    baseline: &'a Baseline,
    manifest: &'a Manifest,
    stored: HashMap<Id, &'a Value>,
    /// Each object's versions in the revisions that Helm does not compare with.
    others: HashMap<Id, Vec<&'a Value>>,
    uncorrected: HashMap<Id, Vec<Value>>,
    prerequisites: Prerequisites<'a>,
    may_deploy: OnceLock<bool>,
}

/// The versions of one object.
#[derive(Clone, Copy)]
struct Versions<'a> {
    stored: &'a Value,
    sent: &'a Value,
    live: Option<&'a Value>,
}

impl DryRunner<'_> {
    /// `None` if the object is sure not to change, or if it or the release has no name yet.
    fn run(&self, wanted: &Value) -> Answer<Option<(DryRun, Option<Correction>)>> {
        let (release, method) = (&self.baseline.release, self.intent.method);
        let id = release.id(wanted);
        if let Some(words) = self.baseline.unreadable.get(&id) {
            let status = Status::from(words.clone());
            return Ok(Some((
                self.without_right(wanted, status.summary(), status),
                None,
            )));
        }
        if wanted.name().is_empty() || release.name.is_empty() {
            return Ok(None);
        }
        let sent = &patch::as_sent(wanted, release);
        let stored = &patch::as_sent(self.stored.get(&id).unwrap_or(&wanted), release);
        let live = self.baseline.live.get(&id);
        let versions = Versions { stored, sent, live };
        let Some(live) = live else {
            return Ok(Some((self.as_helm(versions)?, None)));
        };
        let others = self.others.get(&id).into_iter().flatten();
        let others: Vec<Value> = others.map(|it| patch::as_sent(it, release)).collect();
        let in_history = StoredVersions {
            stored,
            failed: &others,
            uncorrected: self.uncorrected.get(&id).map_or(&[], Vec::as_slice),
        };
        if let Some(correction) = Correction::needed_for(sent, in_history, live, method) {
            return self.with_correction(versions, live, correction).map(Some);
        }
        if stored == sent && compare::is_in_place(sent, live) && method != Method::Replace {
            return Ok(None);
        }
        Ok(Some((self.as_helm(versions)?, None)))
    }

    fn as_helm(&self, versions: Versions) -> Answer<DryRun> {
        let Versions { stored, sent, live } = versions;
        if let Some(live) = live
            && let Some(path) = strategy::to_switch(sent, live, self.intent.method)
        {
            // A dry run cannot follow becalm's own step, so it is asked about all else.
            let mut rest = sent.clone();
            path.set(&mut rest, json!({"type": path.get(live)["type"]}));
            let mut dry_run = self.as_helm(Versions {
                sent: &rest,
                ..versions
            })?;
            if let DryRun::Accepted { result, .. } = &mut dry_run {
                path.set(result, path.get(sent).clone());
            }
            return Ok(dry_run);
        }
        let answer = match (self.intent.method, live) {
            (Method::Apply { force }, _) => self.write(sent, Write::Apply { force }),
            (_, None) => self.write(sent, Write::Create),
            (Method::Patch, Some(live)) => {
                self.patch(live, &patch::client_side(stored, sent, live))
            }
            (Method::Replace, Some(live)) => self.replace(sent, live),
        };
        self.judge(versions, answer)
    }

    /// Gives the correction back unless it turns out to change nothing.
    fn with_correction(
        &self,
        versions: Versions,
        live: &Value,
        correction: Correction,
    ) -> Answer<(DryRun, Option<Correction>)> {
        let mut by_helm = self.as_helm(versions)?;
        if self.intent.method != Method::Patch {
            if let DryRun::Accepted { result, .. } = &mut by_helm {
                *result = correction.applied_to(result);
            }
            return Ok((by_helm, Some(correction)));
        }
        let patched = patch::client_side(versions.stored, versions.sent, live);
        let mut whole = correction.applied_to(&patched);
        let may_matter = whole != patched;
        if let Some(path) = strategy::to_switch(versions.sent, live, Method::Patch) {
            path.set(&mut whole, path.get(versions.sent).clone());
        }
        let corrected = self.judge(versions, self.patch(live, &whole))?;
        let DryRun::Accepted { result, .. } = &corrected else {
            // Without the server's word, a patch too many does no harm.
            let is_unchecked = matches!(corrected, DryRun::Unchecked(_));
            return Ok((
                corrected,
                (is_unchecked && may_matter).then_some(correction),
            ));
        };
        let helm_fails =
            !matches!(by_helm, DryRun::Accepted { .. }) || correction.is_out_of_order();
        Ok(match (correction.repeats_in_words(), &by_helm) {
            (Some(words), _) if helm_fails => (
                try_replacing(self.cluster, versions.sent, Some(live), words.into())?,
                None,
            ),
            (Some(_), _) => (corrected, Some(correction)),
            (None, DryRun::Accepted { result: plain, .. })
                if !compare::has_same_content(plain, result) =>
            {
                (corrected, Some(correction))
            }
            (None, DryRun::Refused(_)) => {
                match self.restoration(versions.stored, live, &correction)? {
                    Some(patch) => {
                        let restoration = Some(patch);
                        (
                            corrected,
                            Some(Correction {
                                restoration,
                                ..correction
                            }),
                        )
                    }
                    None => (by_helm, None),
                }
            }
            (None, DryRun::Unchecked(_)) if may_matter => (corrected, Some(correction)),
            (None, _) => (by_helm, None),
        })
    }

    /// The merge patch that takes an object back from a failed upgrade to the deployed revision, if the server accepts it.
    fn restoration(
        &self,
        stored: &Value,
        live: &Value,
        correction: &Correction,
    ) -> Answer<Option<Value>> {
        let back = Correction {
            wanted: stored.clone(),
            ..correction.clone()
        };
        let restored = back.applied_to(&patch::client_side(stored, stored, live));
        let is_accepted = matches!(reply(self.patch(live, &restored))?, Reply::Yes(_));
        Ok((is_accepted && restored != *live).then(|| patch::between(live, &restored)))
    }

    fn write(&self, object: &Value, write: Write) -> Answer<Value> {
        self.cluster.write(object, write, Sender::HelmDryRun)
    }

    fn patch(&self, live: &Value, whole: &Value) -> Answer<Value> {
        self.write(live, Write::Merge(&patch::between(live, whole)))
    }

    fn replace(&self, sent: &Value, live: &Value) -> Answer<Value> {
        let version = Path::keys(["metadata", "resourceVersion"]);
        let mut replacement = sent.clone();
        version.set(&mut replacement, version.get(live).clone());
        for _ in 1..REPLACE_ATTEMPTS {
            match self.write(&replacement, Write::Replace) {
                Err(failure) if failure.is_conflict() => {}
                answer => return answer,
            }
            let newer = self.cluster.get(sent)?.unwrap_or_default();
            version.set(&mut replacement, version.get(&newer).clone());
        }
        self.write(&replacement, Write::Replace)
    }

    /// Asks whatever else it takes to understand the server's answer.
    fn judge(&self, versions: Versions, answer: Answer<Value>) -> Answer<DryRun> {
        let Versions { stored, sent, live } = versions;
        let (code, status) = match reply(answer)? {
            Reply::No(code, status) => (code, status),
            Reply::Yes(mut result) => {
                service::forget_made_up(&mut result, sent, live.unwrap_or(&Value::Null));
                return match refusal::stays_headless(stored, sent, &result) {
                    Some(status) => try_replacing(self.cluster, sent, live, status),
                    None => Ok(DryRun::Accepted {
                        result,
                        contested: Vec::new(),
                    }),
                };
            }
        };
        match refusal::classify(sent, live, code, &status, &self.prerequisites) {
            Meaning::Unchecked(doubt) => Ok(DryRun::Unchecked(doubt)),
            Meaning::Malformed => Ok(DryRun::Refused(Box::new(Rejection {
                status,
                is_invalid: true,
                ..Rejection::default()
            }))),
            Meaning::DeadEnd(dead_end) => Ok(refused(dead_end, status)),
            Meaning::Conflict => self.contest(sent, live, status),
            Meaning::Refused => try_replacing(self.cluster, sent, live, status),
            Meaning::Forbidden => {
                let verb = match (live, self.intent.method) {
                    (None, _) => "create",
                    (Some(_), Method::Replace) => "update",
                    (Some(_), _) => "patch",
                };
                let words = refusal::in_words(sent, StatusCode::FORBIDDEN, &status);
                match self.cluster.allows(verb, sent) {
                    Ok(true) => try_replacing(self.cluster, sent, live, status),
                    Ok(false) => Ok(self.without_right(sent, words, status)),
                    Err(_) => Ok(DryRun::Unchecked(Doubt::Server(words))),
                }
            }
        }
    }

    /// A user who may deploy would fail at this object, half way. One who may only read learns nothing about it.
    fn without_right(&self, object: &Value, words: String, status: Status) -> DryRun {
        let may_deploy = self.may_deploy.get_or_init(|| {
            let revision = json!({"apiVersion": "v1", "kind": "Secret"});
            matches!(self.cluster.allows("create", &revision), Ok(true))
        });
        if *may_deploy && !self.prerequisites.may_grant_rights_to(object) {
            refused(DeadEnd::NoRight, status)
        } else {
            DryRun::Unchecked(Doubt::Forbidden(words))
        }
    }

    /// A conflict under server-side apply does not count if it is with Helm itself, or over fields that becalm takes
    /// from their manager first. The object is then sent again, by force.
    fn contest(&self, sent: &Value, live: Option<&Value>, status: Status) -> Answer<DryRun> {
        let id = self.baseline.release.id(sent);
        let contested = self
            .manifest
            .left_fields
            .get(&id)
            .cloned()
            .unwrap_or_default();
        let is_ours_to_take = |StatusCause { field, message }: &StatusCause| {
            message.contains("\"helm\"")
                || contested
                    .iter()
                    .any(|pattern| leave::covers_conflict(pattern, field))
        };
        if !status.causes.iter().all(is_ours_to_take) {
            return try_replacing(self.cluster, sent, live, status);
        }
        match reply(self.write(sent, Write::Apply { force: true }))? {
            Reply::Yes(result) => Ok(DryRun::Accepted { result, contested }),
            Reply::No(_, status) => try_replacing(self.cluster, sent, live, status),
        }
    }
}

fn refused(dead_end: DeadEnd, status: Status) -> DryRun {
    DryRun::Refused(Box::new(Rejection {
        status,
        dead_end: Some(dead_end),
        ..Rejection::default()
    }))
}
