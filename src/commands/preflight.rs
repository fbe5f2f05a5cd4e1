//! Asks the server about each changed object, with a dry run of what Helm will send, and gathers the rest of what a
//! plan is decided from.

use std::collections::HashMap;

use http::StatusCode;
use serde_json::{Value, json};

use super::Task;
use crate::cluster::{Answer, CONCURRENCY, Failure, Sender, Write};
use crate::diagnostic::{Diagnostic, Result};
use crate::helm::CommandLine;
use crate::k8s::{Id, Kind, Object, immutable};
use crate::parallel;
use crate::plan::prune::{self, Current};
use crate::plan::{
    self, Claim, Groundwork, Mask, Method, Plan, Refusal, Rejection, Situation, Verdict, leave,
    patch,
};
use crate::release::Deployed;
use crate::yaml::path::{Path, Pattern, items};

/// A replacement carries a resource version, which a controller may outdate at any time.
const ATTEMPTS: usize = 3;

/// What Helm is about to do.
pub struct Intent<'a> {
    pub line: &'a CommandLine,
    /// With hooks.
    pub wanted: &'a [Value],
    /// The manifest that Helm compares with.
    pub stored: &'a [Value],
    pub baseline: &'a HashMap<Id, Value>,
    pub method: Method,
    pub left: HashMap<Id, Vec<Pattern>>,
    pub secrets: &'a [String],
    /// They may quote Helm, and so are masked like the rest.
    pub warnings: Vec<Diagnostic>,
    pub outside_changes: HashMap<Id, Vec<String>>,
}

/// `server_side` is how the revision that Helm goes by was applied; `None` for an install.
pub fn method(line: &CommandLine, major: u32, server_side: Option<bool>) -> Method {
    let stated = line
        .value("server-side")
        .filter(|value| *value != "auto")
        .map(|_| line.is_on("server-side"));
    if line.is_on("force") || line.is_on("force-replace") {
        Method::Replace
    } else if major > 3 && stated.or(server_side).unwrap_or(true) {
        Method::Apply {
            force: line.is_on("force-conflicts"),
        }
    } else {
        Method::Patch
    }
}

/// The live objects must have been fetched.
pub fn plan(task: &Task, site: &Deployed, intent: Intent) -> Result<Plan> {
    let release = &site.release;
    let stored: HashMap<Id, &Value> = intent
        .stored
        .iter()
        .filter(|object| !object.is_hook())
        .map(|object| (release.id(object), object))
        .collect();
    let manifest: Vec<&Value> = intent
        .wanted
        .iter()
        .filter(|object| !object.is_hook())
        .collect();
    let groundwork = Groundwork::new(
        intent.wanted,
        &stored,
        release,
        first_hooks(intent.line, site),
    );
    let rehearsal = Rehearsal {
        site,
        intent: &intent,
        stored: &stored,
        groundwork,
    };
    let verdicts = parallel::map(&manifest, CONCURRENCY, |object| {
        Ok(rehearsal
            .judge(object)?
            .map(|verdict| (release.id(object), verdict)))
    });
    let verdicts: HashMap<Id, Verdict> = verdicts
        .into_iter()
        .filter_map(Answer::transpose)
        .collect::<Answer<_>>()?;
    let neighbours = site.neighbours(
        manifest.iter().copied().chain(stored.values().copied()),
        false,
    )?;
    let current = Current::new(manifest.iter().copied(), release);
    let replaced = stored
        .values()
        .filter_map(|object| site.live_of(object))
        .filter(|live| {
            current
                .successor(live)
                .is_some_and(|new| new.name() != live.name())
        });
    let pods = site.pods_near(
        neighbours
            .iter()
            .filter(|live| current.has_outlived(live))
            .chain(replaced),
    )?;
    let mask = Mask::new(
        intent
            .wanted
            .iter()
            .chain(intent.stored)
            .chain(intent.baseline.values())
            .chain(site.live.values()),
        intent.secrets,
    );
    let may_see_pods = pods.is_some();
    let mut plan = plan::decide(&Situation {
        release,
        settings: &task.options.settings,
        requests: task.requests,
        mask: &mask,
        wanted: intent.wanted,
        baseline: intent.baseline,
        current: &current,
        live: &site.live,
        takes_ownership: intent.line.is_on("take-ownership")
            || intent.line.subcommand() == "rollback",
        outside_changes: &intent.outside_changes,
        stored,
        verdicts,
        neighbours,
        pods,
    });
    plan.warnings.extend(
        intent
            .warnings
            .iter()
            .map(|warning| Diagnostic::new(mask.apply(&warning.to_string()))),
    );
    if !may_see_pods {
        plan.warnings.push(Diagnostic::new(
            "you may not list pods, so old config does not wait for those that use it",
        ));
    }
    Ok(plan)
}

/// The event whose hooks run before Helm sends an update.
fn first_hooks(line: &CommandLine, site: &Deployed) -> Option<&'static str> {
    match line.subcommand() {
        _ if line.is_on("no-hooks") => None,
        "rollback" => Some("pre-rollback"),
        _ if site.history.latest().is_none() => Some("pre-install"),
        _ => Some("pre-upgrade"),
    }
}

struct Rehearsal<'a> {
    site: &'a Deployed,
    intent: &'a Intent<'a>,
    stored: &'a HashMap<Id, &'a Value>,
    groundwork: Groundwork<'a>,
}

impl Rehearsal<'_> {
    /// `None` if the object is sure not to change.
    fn judge(&self, object: &Value) -> Answer<Option<Verdict>> {
        let release = &self.site.release;
        let id = release.id(object);
        if let Some(reason) = self.site.unreadable.get(&id) {
            return Ok(Some(Verdict::Unchecked(reason.clone().into())));
        }
        if object.name().is_empty() || release.name.is_empty() {
            return Ok(None);
        }
        let (sent, live) = (patch::as_sent(object, release), self.site.live.get(&id));
        let stored = self
            .stored
            .get(&id)
            .map_or_else(|| sent.clone(), |stored| patch::as_sent(stored, release));
        let is_settled = |live| stored == sent && patch::is_in_place(&sent, live);
        if live.is_some_and(is_settled) && self.intent.method != Method::Replace {
            return Ok(None);
        }
        match answered(self.send(&stored, &sent, live))? {
            Ok(result) => Ok(Some(Verdict::Accepted {
                result,
                contested: Vec::new(),
            })),
            Err((code, refusal)) => self.weigh(&sent, live, code, refusal).map(Some),
        }
    }

    /// Tells a refusal that Helm would meet too from one that says nothing about the deploy.
    fn weigh(
        &self,
        sent: &Value,
        live: Option<&Value>,
        code: StatusCode,
        refusal: Refusal,
    ) -> Answer<Verdict> {
        if let Some(doubt) = self.groundwork.doubt(sent, &refusal) {
            return Ok(Verdict::Unchecked(doubt.into()));
        }
        if is_malformed(sent, code, &refusal) {
            return Ok(Verdict::Refused(Box::new(Rejection {
                refusal,
                invalid: true,
                ..Rejection::default()
            })));
        }
        let is_refused = match (code, live) {
            (StatusCode::CONFLICT, Some(_)) if !refusal.causes.is_empty() => {
                return self.contest(sent, live, refusal);
            }
            (StatusCode::UNPROCESSABLE_ENTITY, _) => !refusal.needs_allocation(),
            // A webhook may want another object of the release to exist before this one does.
            (StatusCode::BAD_REQUEST, Some(_)) => !refusal.is_about_dry_run(),
            // Rules about roles come before validation, and may pass once the rest is applied.
            (StatusCode::FORBIDDEN | StatusCode::NOT_FOUND, Some(live))
                if sent.group().starts_with("rbac.") =>
            {
                immutable::changes_role(sent, live)
            }
            // Admission refuses with the same status as RBAC.
            (StatusCode::FORBIDDEN, Some(_)) => {
                !refusal.is_about_dry_run()
                    && self.site.cluster.allows(self.verb(), sent).unwrap_or(false)
            }
            _ => false,
        };
        match is_refused {
            true => self.reject(sent, live, refusal),
            false if sent.known_kind() == Kind::Secret => {
                Ok(Verdict::Unchecked(code.to_string().into()))
            }
            false => Ok(Verdict::Unchecked(refusal)),
        }
    }

    /// A conflict under server-side apply is none if it is with Helm itself, or over fields that becalm takes back.
    fn contest(&self, sent: &Value, live: Option<&Value>, refusal: Refusal) -> Answer<Verdict> {
        let left = self
            .intent
            .left
            .get(&self.site.release.id(sent))
            .cloned()
            .unwrap_or_default();
        let is_ours_to_take = |(field, message): &(String, String)| {
            message.contains("\"helm\"")
                || left
                    .iter()
                    .any(|pattern| leave::covers_conflict(pattern, field))
        };
        if !refusal.causes.iter().all(is_ours_to_take) {
            return self.reject(sent, live, refusal);
        }
        match answered(self.rehearse(sent, Write::Apply { force: true }))? {
            Ok(result) => Ok(Verdict::Accepted {
                result,
                contested: left,
            }),
            Err((_, refusal)) => self.reject(sent, live, refusal),
        }
    }

    fn verb(&self) -> &'static str {
        if self.intent.method == Method::Replace {
            "update"
        } else {
            "patch"
        }
    }

    fn rehearse(&self, object: &Value, write: Write) -> Answer<Value> {
        self.site
            .cluster
            .write(object, write, Sender::HelmRehearsal)
    }

    fn send(&self, stored: &Value, sent: &Value, live: Option<&Value>) -> Answer<Value> {
        match (self.intent.method, live) {
            (Method::Apply { force }, _) => self.rehearse(sent, Write::Apply { force }),
            (_, None) => self.rehearse(sent, Write::Create),
            (Method::Patch, Some(live)) => {
                self.rehearse(sent, Write::Merge(&patch::client_side(stored, sent, live)))
            }
            (Method::Replace, Some(live)) => {
                let replace = |live: &Value| {
                    let mut versioned = sent.clone();
                    Path::keys(["metadata", "resourceVersion"])
                        .set(&mut versioned, live.metadata()["resourceVersion"].clone());
                    self.rehearse(&versioned, Write::Replace)
                };
                (1..ATTEMPTS).fold(replace(live), |answer, _| match answer {
                    Err(failure) if failure.is_conflict() => {
                        replace(&self.site.cluster.get(sent)?.unwrap_or_default())
                    }
                    answer => answer,
                })
            }
        }
    }

    /// Asks whether the object could be replaced instead, and what that would take.
    fn reject(&self, sent: &Value, live: Option<&Value>, refusal: Refusal) -> Answer<Verdict> {
        let mut rejection = Rejection {
            refusal,
            ..Rejection::default()
        };
        if let Some(live) = live.filter(|_| !rejection.refusal.conflict) {
            // The server admits and validates a new object before it notices that the name is taken.
            match answered(self.rehearse(sent, Write::Create))? {
                Err((StatusCode::UNPROCESSABLE_ENTITY, refusal)) if !refusal.needs_allocation() => {
                    rejection = Rejection {
                        refusal,
                        invalid: true,
                        ..rejection
                    };
                }
                // The delete frees the object's share of a quota.
                Err((StatusCode::FORBIDDEN | StatusCode::BAD_REQUEST, refusal)) => {
                    rejection.forbidden =
                        Some(refusal).filter(|refusal| refusal.exceeded_quota().is_none());
                }
                _ => {}
            }
            if !immutable::is_never_deleted(live) {
                let deletion = answered(self.site.cluster.delete(live, "Background", true))?;
                rejection.forbidden = rejection
                    .forbidden
                    .or(deletion.err().map(|(_, refusal)| refusal));
                let precious = self.precious_near(live)?;
                rejection.claims = self.claims_to_resize(sent, &precious)?;
                rejection.owned = precious
                    .into_iter()
                    .filter(|other| prune::is_owned_by(other, live))
                    .collect();
            }
        }
        Ok(Verdict::Refused(Box::new(rejection)))
    }

    /// The objects that are never deleted and that this one could own.
    fn precious_near(&self, live: &Value) -> Answer<Vec<Value>> {
        let namespace = [live.namespace().to_owned()].into();
        let kinds = immutable::NEVER_DELETED.iter();
        let ownable = kinds
            .filter(|(_, kind)| live.namespace().is_empty() || *kind == "PersistentVolumeClaim");
        let lists =
            ownable.map(|(api_version, kind)| self.site.list(api_version, kind, &namespace, ""));
        Ok(lists.collect::<Answer<Vec<_>>>()?.concat())
    }

    /// A StatefulSet's claims whose size is not that of its new templates.
    fn claims_to_resize(&self, sent: &Value, claims: &[Value]) -> Answer<Vec<Claim>> {
        let size = Path::keys(["spec", "resources", "requests", "storage"]);
        let mut resized = Vec::new();
        for template in items(&sent["spec"]["volumeClaimTemplates"]) {
            let prefix = format!("{}-{}-", template.name(), sent.name());
            let is_instance = |claim: &&Value| {
                claim
                    .name()
                    .strip_prefix(&prefix)
                    .is_some_and(|ordinal| ordinal.parse::<u32>().is_ok())
            };
            for claim in claims
                .iter()
                .filter(is_instance)
                .filter(|claim| size.get(claim) != size.get(template))
            {
                let patch =
                    json!({"spec": {"resources": {"requests": {"storage": size.get(template)}}}});
                let objection = match answered(self.rehearse(claim, Write::Merge(&patch)))? {
                    // The same size, spelled in another way.
                    Ok(result) if size.get(&result) == size.get(claim) => continue,
                    Ok(_) => None,
                    Err((_, refusal)) => Some(refusal.summary(&Mask::default())),
                };
                resized.push(Claim {
                    live: claim.clone(),
                    patch,
                    objection,
                });
            }
        }
        Ok(resized)
    }
}

/// Sets what the server says about the request apart from its not being able to say, which ends the preflight.
fn answered<T>(answer: Answer<T>) -> Answer<std::result::Result<T, (StatusCode, Refusal)>> {
    const NO_ANSWER: [StatusCode; 3] = [
        StatusCode::UNAUTHORIZED,
        StatusCode::TOO_MANY_REQUESTS,
        StatusCode::SERVICE_UNAVAILABLE,
    ];
    match answer {
        Err(Failure::Status(code, refusal)) if !NO_ANSWER.contains(&code) => {
            Ok(Err((code, refusal)))
        }
        answer => answer.map(Ok),
    }
}

/// Whether the server cannot even read the object as one of its kind. A hook may yet change a custom kind's schema.
fn is_malformed(sent: &Value, code: StatusCode, refusal: &Refusal) -> bool {
    let is_unreadable = match code {
        StatusCode::BAD_REQUEST => !refusal.is_from_webhook() && !refusal.is_about_dry_run(),
        StatusCode::INTERNAL_SERVER_ERROR => refusal.is_about_schema(),
        _ => false,
    };
    is_unreadable && immutable::is_built_in(sent)
}
