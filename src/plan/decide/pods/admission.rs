//! Which pods are new, and what it means that the server turns one away.
//!
//! The deploy stops only if the pod's controller is sure to get the same answer. If that may depend on who asks or when,
//! there is a warning.

use serde_json::Value;

use crate::diagnostic::Diagnostic;
use crate::k8s::hook::Operation;
use crate::k8s::kinds::ADMISSION;
use crate::k8s::{Object, Status, deployment, job, pod, readiness};
use crate::plan::decide::situation::Situation;
use crate::plan::manifest::needed_restarts::restarts_for_put_back;
use crate::plan::model::change::Decisions;
use crate::plan::{Action, Change, DryRun, Facts, Inputs, Manifest, NewPod};
use crate::release::{Baseline, HookRun};

/// Why the server turns a pod away.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    PodSecurity,
    PriorityClass,
    RuntimeClass,
    LimitRange,
    /// A pod is validated more strictly than its template, and after a LimitRange has filled in its defaults.
    Invalid,
    Account,
    /// A webhook, an admission policy or a quota.
    Policy,
    /// The answer is not about the pod.
    NoVerdict,
}

/// The admission plugins all answer 403, so only their words tell them apart.
const WORDS: [(&str, Cause); 10] = [
    ("cannot create resource \"pods\"", Cause::NoVerdict),
    ("denied the request", Cause::Policy),
    ("denied request", Cause::Policy),
    ("violates PodSecurity", Cause::PodSecurity),
    ("no PriorityClass with name", Cause::PriorityClass),
    ("pod rejected: RuntimeClass", Cause::RuntimeClass),
    (" usage per ", Cause::LimitRange),
    (" limit to request ratio per ", Cause::LimitRange),
    ("error looking up service account", Cause::Account),
    (" quota: ", Cause::Policy),
];

impl Cause {
    pub fn of(status: &Status) -> Self {
        if let Some((_, cause)) = WORDS.iter().find(|row| status.message.contains(row.0)) {
            return *cause;
        }
        let fields = status.fields();
        if !fields.is_empty() && fields.iter().all(|field| field.starts_with("spec.")) {
            Self::Invalid
        } else {
            Self::NoVerdict
        }
    }

    /// A word that a hook has in it if it removes this cause.
    fn keyword(self) -> &'static str {
        match self {
            Self::PodSecurity => "pod-security",
            Self::PriorityClass => "priorityclass",
            Self::RuntimeClass => "runtimeclass",
            Self::LimitRange | Self::Invalid => "limitrange",
            Self::Account | Self::Policy | Self::NoVerdict => "kubectl",
        }
    }

    fn way_out(self) -> &'static str {
        match self {
            Self::PodSecurity => {
                "change the pod's securityContext, or the namespace's label pod-security.kubernetes.io/enforce"
            }
            Self::PriorityClass | Self::RuntimeClass => {
                "create that class first, or name one that exists"
            }
            Self::LimitRange => "set resources that the namespace's LimitRange allows",
            Self::Invalid => {
                "correct the pod template; a LimitRange may have added to its resources"
            }
            Self::Account | Self::Policy | Self::NoVerdict => {
                "if no new pod appears, `kubectl get events` has the server's answer"
            }
        }
    }
}

/// The pods of each template that is new or changes, also in a hook that runs. `facts` has the dry runs.
pub fn new_pods(
    inputs: Inputs,
    manifest: &Manifest,
    baseline: &Baseline,
    facts: &Facts,
) -> Vec<NewPod> {
    let mut pods = Vec::new();
    let hooks = manifest.running_hooks(inputs.intent);
    for wanted in manifest.without_hooks().chain(hooks) {
        let id = baseline.release.id(wanted);
        let live = baseline.live_of(wanted);
        let settings = &inputs.options.settings;
        let is_restarted = restarts_for_put_back(wanted, facts, baseline, settings);
        let (workload, earlier) = match facts.dry_runs.get(&id) {
            _ if wanted.is_hook() => (wanted, last_run(wanted, baseline)),
            None if is_restarted => (wanted, None),
            None => continue,
            Some(DryRun::Accepted { result, .. }) => (result, live),
            Some(_) => (wanted, baseline.predecessor(wanted)),
        };
        let pod_of = |workload| pod::made_by(workload, &id.namespace);
        // A bare Pod has had a dry run of its own.
        let is_checked = wanted.kind() == "Pod" && !wanted.is_hook() && live.is_some();
        if let Some(pod) = pod_of(workload)
            && (is_restarted || earlier.and_then(pod_of).as_ref() != Some(&pod))
            && wants_pods(workload)
            && !is_checked
            && !wanted.name().is_empty()
            && !settings.policy(wanted).ignore
        {
            pods.push(NewPod {
                workload_id: id,
                workload: workload.clone(),
                pod,
                objection: None,
            });
        }
    }
    pods
}

/// The hook as it was stored, if it has succeeded so.
fn last_run<'b>(hook: &Value, baseline: &'b Baseline) -> Option<&'b Value> {
    let latest = baseline.history.latest()?;
    let stored = latest
        .objects
        .iter()
        .find(|it| it.is_hook() && it.id() == hook.id())?;
    (latest.run_of(stored) == Some(HookRun::Succeeded)).then_some(stored)
}

fn wants_pods(workload: &Value) -> bool {
    let spec = &workload["spec"];
    spec["replicas"] != 0 && spec["suspend"] != true && job::completions(spec) != 0
}

/// The fields that hide the server's other objections to a pod, if this one is to an object that may yet come.
pub fn fields_to_try_without(
    cause: Cause,
    pod: &Value,
    manifest: &Manifest,
) -> &'static [&'static str] {
    let comes = |kind: &str, field: &str| {
        let mut objects = manifest.objects.iter();
        objects.any(|it| it.kind() == kind && it.name() == pod["spec"].text(field))
    };
    match cause {
        Cause::Account => &["serviceAccountName", "serviceAccount"],
        Cause::PriorityClass if comes("PriorityClass", "priorityClassName") => {
            &["priorityClassName"]
        }
        Cause::RuntimeClass if comes("RuntimeClass", "runtimeClassName") => &["runtimeClassName"],
        _ => &[],
    }
}

pub(in crate::plan::decide) fn decide(situation: &Situation, decisions: &mut Decisions) {
    for new in &situation.facts.new_pods {
        let (id, Some(status)) = (&new.workload_id, &new.objection) else {
            continue;
        };
        let cause = Cause::of(status);
        let is_refused = |change: &Change| change.id == *id && change.action == Action::Refused;
        if decisions.changes.iter().any(is_refused)
            || decisions
                .changes
                .iter()
                .any(|it| changes_admission(it, cause, new))
            || a_hook_may_remove(cause, new, situation)
        {
            continue;
        }
        let summary = status.summary();
        let words = summary
            .split_once("is forbidden: ")
            .map_or(&*summary, |it| it.1);
        let explain = |message: String| {
            let detail = situation.redactor.apply(words);
            Diagnostic::new(message)
                .detail(detail)
                .hint(cause.way_out())
        };
        if cause == Cause::Policy || !needs_the_pod_now(new, situation) {
            let warning = explain(format!("the server may refuse the new pods of {id}"));
            decisions.warn(warning);
            continue;
        }
        let refusal = explain(format!("the server would refuse the new pods of {id}"));
        decisions.refuse(refusal);
        if let Some(change) = decisions.changes.iter_mut().find(|it| it.id == *id) {
            change.refuse();
        }
    }
}

/// Whether the deploy changes the rule that turns the pod away. A controller tries again, so the order does not matter.
fn changes_admission(change: &Change, cause: Cause, new: &NewPod) -> bool {
    let (id, namespace) = (&change.id, new.pod.namespace());
    let changes = |word: &str| {
        change.action != Action::Update
            || (change.fields.iter()).any(|field| field.path.to_string().contains(word))
    };
    match (id.kind.as_str(), cause) {
        ("MutatingWebhookConfiguration", _) => changes("webhooks"),
        ("Namespace", Cause::PodSecurity) => id.name == namespace && changes("pod-security"),
        ("LimitRange", Cause::LimitRange | Cause::Invalid) => {
            id.namespace == namespace && changes("spec")
        }
        (kind, Cause::Policy) => kind == "ResourceQuota" || ADMISSION.contains(&kind),
        _ => false,
    }
}

/// By being such a rule, or by speaking of it in its command or in a script that it reads.
fn a_hook_may_remove(cause: Cause, new: &NewPod, situation: &Situation) -> bool {
    let Situation {
        manifest, release, ..
    } = situation;
    let mentions = |text: String| text.to_lowercase().contains(cause.keyword());
    let reads_a_mention = |hook: &Value| {
        pod::all_reads(hook).any(|read| {
            let mut objects = manifest.objects.iter();
            objects.any(|it| it.name() == read.name && mentions(it["data"].to_string()))
        })
    };
    let mut hooks = manifest.running_hooks(situation.intent);
    hooks.any(|hook| {
        let made = pod::made_by(hook, "").unwrap_or_default();
        release.id(hook) != new.workload_id
            && (ADMISSION.contains(&hook.kind())
                || pod::containers(&made).any(|it| mentions(it.to_string()))
                || reads_a_mention(hook))
    })
}

/// False where the deploy can do all that it is meant to without a new pod.
fn needs_the_pod_now(new: &NewPod, situation: &Situation) -> bool {
    let (workload, spec) = (&new.workload, &new.pod["spec"]);
    let live = situation.live.get(&new.workload_id);
    let is_replaced = live.is_none() || readiness::replaces_pods(workload);
    match workload.kind() {
        // Its pods may be the very ones that still run.
        _ if situation.intent.operation == Operation::Rollback => false,
        "Deployment" if live.is_some_and(deployment::has_older_pods) => false,
        "CronJob" => false,
        "Job" | "Pod" => true,
        "StatefulSet" if live.is_some() => {
            is_replaced && readiness::partition(workload) < readiness::replicas(workload)
        }
        // It may be meant for nodes that this cluster lacks.
        "DaemonSet" if !spec["nodeSelector"].is_null() || !spec["affinity"].is_null() => {
            is_replaced && live.is_some_and(|it| it["status"]["desiredNumberScheduled"] != 0)
        }
        _ => is_replaced,
    }
}
