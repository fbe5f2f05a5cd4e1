//! Sends each object that may change to the API server, as a dry run of what Helm will send. What an answer means is
//! decided in `plan::refusal`.

use std::collections::HashMap;

use http::StatusCode;
use kube::api::DeleteParams;
use serde_json::Value;

use crate::cluster::{Answer, CONCURRENCY, Failure, Sender, Write};
use crate::k8s::kinds::NEVER_DELETED;
use crate::k8s::{Id, Object, Status, compare, immutable, owners};
use crate::parallel;
use crate::plan::refusal::{self, Meaning};
use crate::plan::{
    Claim, Doubt, Draft, DryRun, Method, Patch, Prerequisites, Rejection, leave, patch,
};
use crate::release::Deployed;
use crate::yaml::path::{Path, items};

/// How often a replacement is tried. It carries a resource version, which a controller may outdate at any time.
const REPLACE_ATTEMPTS: usize = 3;

/// These say that the server cannot answer now, and nothing about the object.
const NO_ANSWER: [StatusCode; 3] = [
    StatusCode::UNAUTHORIZED,
    StatusCode::TOO_MANY_REQUESTS,
    StatusCode::SERVICE_UNAVAILABLE,
];

/// The server's answer about an object.
enum Reply<T> {
    Yes(T),
    No(StatusCode, Status),
}

/// A rejection is an answer about the object. A timeout or a busy server is none, and ends the preflight.
fn reply<T>(answer: Answer<T>) -> Answer<Reply<T>> {
    match answer {
        Ok(result) => Ok(Reply::Yes(result)),
        Err(Failure::Status(code, status)) if !NO_ANSWER.contains(&code) => {
            Ok(Reply::No(code, status))
        }
        Err(failure) => Err(failure),
    }
}

pub(super) fn of_each_object(deployed: &Deployed, draft: &Draft) -> Answer<HashMap<Id, DryRun>> {
    let stored = draft.intent.stored(deployed.snapshot());
    let prerequisites = Prerequisites::new(
        &draft.manifest.objects,
        &stored,
        &deployed.release,
        draft.intent.first_event(),
    );
    let runner = DryRunner {
        deployed,
        draft,
        stored,
        prerequisites,
    };
    let objects: Vec<&Value> = draft.manifest.without_hooks().collect();
    let answers = parallel::map(&objects, CONCURRENCY, |object| runner.run(object));
    let mut dry_runs = HashMap::new();
    for (object, answer) in objects.into_iter().zip(answers) {
        if let Some(dry_run) = answer? {
            dry_runs.insert(deployed.release.id(object), dry_run);
        }
    }
    Ok(dry_runs)
}

struct DryRunner<'a> {
    deployed: &'a Deployed,
    draft: &'a Draft,
    stored: HashMap<Id, &'a Value>,
    prerequisites: Prerequisites<'a>,
}

impl DryRunner<'_> {
    /// `None` if the object is sure not to change, or if it or the release has no name yet.
    fn run(&self, wanted: &Value) -> Answer<Option<DryRun>> {
        let release = &self.deployed.release;
        let id = release.id(wanted);
        if let Some(words) = self.deployed.unreadable.get(&id) {
            let doubt = Doubt::Forbidden(Status::from(words.clone()).summary());
            return Ok(Some(DryRun::Unchecked(doubt)));
        }
        if wanted.name().is_empty() || release.name.is_empty() {
            return Ok(None);
        }
        let live = self.deployed.live.get(&id);
        let sent = patch::as_sent(wanted, release);
        let stored = patch::as_sent(self.stored.get(&id).unwrap_or(&wanted), release);
        let is_unchanged =
            stored == sent && live.is_some_and(|live| compare::is_in_place(&sent, live));
        if is_unchanged && self.draft.intent.method != Method::Replace {
            return Ok(None);
        }
        Ok(Some(
            match reply(self.send_as_helm(&stored, &sent, live))? {
                Reply::Yes(result) => DryRun::Accepted {
                    result,
                    contested: Vec::new(),
                },
                Reply::No(code, status) => self.follow_up(&sent, live, code, status)?,
            },
        ))
    }

    fn write(&self, object: &Value, write: Write) -> Answer<Value> {
        self.deployed
            .cluster
            .write(object, write, Sender::HelmDryRun)
    }

    fn send_as_helm(&self, stored: &Value, sent: &Value, live: Option<&Value>) -> Answer<Value> {
        match (self.draft.intent.method, live) {
            (Method::Apply { force }, _) => self.write(sent, Write::Apply { force }),
            (_, None) => self.write(sent, Write::Create),
            (Method::Patch, Some(live)) => {
                self.write(sent, Write::Merge(&patch::client_side(stored, sent, live)))
            }
            (Method::Replace, Some(live)) => self.replace(sent, live),
        }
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
            let newer = self.deployed.cluster.get(sent)?.unwrap_or_default();
            version.set(&mut replacement, version.get(&newer).clone());
        }
        self.write(&replacement, Write::Replace)
    }

    /// Asks whatever else it takes to understand the server's "no".
    fn follow_up(
        &self,
        sent: &Value,
        live: Option<&Value>,
        code: StatusCode,
        status: Status,
    ) -> Answer<DryRun> {
        match refusal::classify(sent, live, code, &status, &self.prerequisites) {
            Meaning::Unchecked(doubt) => Ok(DryRun::Unchecked(doubt)),
            Meaning::Malformed => Ok(DryRun::Refused(Box::new(Rejection {
                status,
                is_invalid: true,
                ..Rejection::default()
            }))),
            Meaning::Conflict => self.contest(sent, live, status),
            Meaning::Refused => self.try_replacing(sent, live, status),
            Meaning::RefusedIfPermitted(doubt) => {
                let verb = if self.draft.intent.method == Method::Replace {
                    "update"
                } else {
                    "patch"
                };
                match self.deployed.cluster.allows(verb, sent) {
                    Ok(true) => self.try_replacing(sent, live, status),
                    Ok(false) | Err(_) => Ok(DryRun::Unchecked(doubt)),
                }
            }
        }
    }

    /// A conflict under server-side apply does not count if it is with Helm itself, or over fields that becalm takes
    /// from their manager first. The object is then sent again, by force.
    fn contest(&self, sent: &Value, live: Option<&Value>, status: Status) -> Answer<DryRun> {
        let id = self.deployed.release.id(sent);
        let contested = self.draft.left_fields.get(&id).cloned().unwrap_or_default();
        let is_ours_to_take = |(field, message): &(String, String)| {
            message.contains("\"helm\"")
                || contested
                    .iter()
                    .any(|pattern| leave::covers_conflict(pattern, field))
        };
        if !status.causes.iter().all(is_ours_to_take) {
            return self.try_replacing(sent, live, status);
        }
        match reply(self.write(sent, Write::Apply { force: true }))? {
            Reply::Yes(result) => Ok(DryRun::Accepted { result, contested }),
            Reply::No(_, status) => self.try_replacing(sent, live, status),
        }
    }

    /// For a refused object, asks whether it could be deleted and created instead, and what that would take.
    fn try_replacing(&self, sent: &Value, live: Option<&Value>, status: Status) -> Answer<DryRun> {
        let mut rejection = Rejection {
            status,
            ..Rejection::default()
        };
        let live = match live {
            Some(live) if !rejection.status.conflict => live,
            _ => return Ok(DryRun::Refused(Box::new(rejection))),
        };
        // The server admits and validates a new object before it notices that the name is taken.
        match reply(self.write(sent, Write::Create))? {
            Reply::No(StatusCode::UNPROCESSABLE_ENTITY, status) if !status.needs_allocation() => {
                rejection.status = status;
                rejection.is_invalid = true;
            }
            // A quota is no obstacle, since the delete frees the object's share of it.
            Reply::No(StatusCode::FORBIDDEN | StatusCode::BAD_REQUEST, status)
                if status.exceeded_quota().is_none() =>
            {
                rejection.replacement_forbidden = Some(status);
            }
            _ => {}
        }
        if !immutable::is_never_deleted(live) {
            let deletion = self
                .deployed
                .cluster
                .delete(live, DeleteParams::background().dry_run());
            if let Reply::No(_, status) = reply(deletion)? {
                rejection.replacement_forbidden.get_or_insert(status);
            }
            let mut data = self.data_near(live, &mut rejection)?;
            rejection.claims = self.claims_to_resize(sent, &data)?;
            data.retain(|other| owners::is_owned_by(other, live));
            rejection.owned_data = data;
        }
        Ok(DryRun::Refused(Box::new(rejection)))
    }

    /// The objects that are never deleted and that this one could own. Notes it if some cannot be seen.
    fn data_near(&self, live: &Value, rejection: &mut Rejection) -> Answer<Vec<Value>> {
        let namespace = [live.namespace().to_owned()].into();
        let mut data = Vec::new();
        for (api_version, kind) in NEVER_DELETED {
            // An object in a namespace can own only objects in that namespace.
            if live.namespace().is_empty() || kind == "PersistentVolumeClaim" {
                let listing = self.deployed.list(api_version, kind, &namespace, "")?;
                data.extend(listing.objects);
                if let Some(words) = listing.forbidden.into_iter().next() {
                    rejection.unseen_data.get_or_insert(words);
                }
            }
        }
        Ok(data)
    }

    /// A StatefulSet's PVCs whose size is not that of its new templates.
    fn claims_to_resize(&self, sent: &Value, claims: &[Value]) -> Answer<Vec<Claim>> {
        let storage = Path::keys(["spec", "resources", "requests", "storage"]);
        let mut resized = Vec::new();
        for template in items(&sent["spec"]["volumeClaimTemplates"]) {
            let size = storage.get(template);
            let prefix = format!("{}-{}-", template.name(), sent.name());
            for claim in claims {
                let ordinal = claim.name().strip_prefix(&prefix).unwrap_or_default();
                if ordinal.parse::<u32>().is_err() || storage.get(claim) == size {
                    continue;
                }
                let patch = Patch::ResizeClaim(size.clone()).forward();
                let objection = match reply(self.write(claim, Write::Merge(&patch)))? {
                    // The same size, spelled in another way.
                    Reply::Yes(result) if storage.get(&result) == storage.get(claim) => continue,
                    Reply::Yes(_) => None,
                    Reply::No(_, status) => Some(status),
                };
                resized.push(Claim {
                    live: claim.clone(),
                    size: size.clone(),
                    objection,
                });
            }
        }
        Ok(resized)
    }
}
