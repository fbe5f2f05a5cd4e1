//! Which older generations are deleted after a deploy or by `becalm prune`, and on what condition.
//!
//! A plan cannot know whether a Job will have ended or a pod have gone by the time that Helm is done. So it names each
//! object that may be pruned together with a [`Condition`], and [`Pruning::sweep`] tests those against the cluster as
//! it then is. No other object is touched.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::current::{Current, Users, lineage};
use super::reason::PruneReason;
use crate::k8s::{Id, Kind, Object, job, marks, owners};
use crate::plan::decide::jobs::{FinishedJobs, Retention};
use crate::release::Release;
use crate::settings::Settings;

#[derive(Default)]
pub struct Pruning {
    /// The newest first.
    pub candidates: Vec<Candidate>,
}

pub struct Candidate {
    pub live: Value,
    pub condition: Condition,
}

#[derive(Debug)]
pub enum Condition {
    /// An old Deployment goes once this new version is available, or at once if there is none.
    Replaced(Option<Value>),
    Job(Retention),
    /// An old ConfigMap or Secret goes if nothing uses it. Otherwise it is handed over to its users.
    Unused,
    /// After an uninstall, whatever Helm has left goes.
    Uninstalled,
}

/// The cluster at the moment of pruning.
pub struct AtPruning<'a> {
    /// A candidate that is not among these has gone.
    pub generations: &'a [Value],
    /// `None` if the user may not list pods. Any config may then be in use.
    pub pods: Option<&'a [Value]>,
    /// The UIDs of the old Deployments whose new version is not available.
    pub still_serving: HashSet<&'a str>,
}

/// What the conditions come to.
#[derive(Default)]
pub struct Sweep<'a> {
    pub deletions: Vec<Deletion<'a>>,
    pub handovers: Vec<Handover<'a>>,
}

pub struct Deletion<'a> {
    pub live: &'a Value,
    pub reason: PruneReason,
}

/// Makes the users of old config its owners, so that the garbage collector removes it with the last of them.
pub struct Handover<'a> {
    pub config: &'a Value,
    /// A JSON merge patch.
    pub patch: Value,
}

impl Pruning {
    /// `outdated` are live objects that are of an older generation than `current`.
    pub fn of<'v>(
        outdated: impl Iterator<Item = &'v Value>,
        current: &Current,
        settings: &Settings,
    ) -> Self {
        let mut outdated: Vec<&Value> = outdated.collect();
        outdated
            .sort_by_key(|live| Reverse((live.metadata().text("creationTimestamp"), live.name())));
        let mut candidates = Vec::new();
        for live in outdated {
            let successor = current.successor(live);
            let condition = match live.known_kind() {
                Kind::Deployment => Condition::Replaced(successor.cloned()),
                Kind::Job => Condition::Job(Retention::of(live, successor, settings)),
                Kind::ConfigMap | Kind::Secret => Condition::Unused,
                _ => continue,
            };
            candidates.push(Candidate {
                live: live.clone(),
                condition,
            });
        }
        Self { candidates }
    }

    /// For `becalm prune`: every older generation among these live objects.
    pub fn of_all(generations: &[Value], current: &Current, settings: &Settings) -> Self {
        let outdated = generations.iter().filter(|live| current.is_outdated(live));
        Self::of(outdated, current, settings)
    }

    /// For an uninstall: every generation of the release.
    pub fn of_uninstall(generations: &[Value], release: &Release) -> Self {
        let nothing = Current::new(std::iter::empty(), release);
        let mut candidates = Vec::new();
        for live in generations.iter().filter(|live| nothing.is_outdated(live)) {
            candidates.push(Candidate {
                live: live.clone(),
                condition: Condition::Uninstalled,
            });
        }
        Self { candidates }
    }

    /// The candidates, without the Jobs that are sure to be among the newest `prune.keep`.
    pub fn at_risk(&self) -> Vec<&Candidate> {
        let mut seen: HashMap<Id, usize> = HashMap::new();
        let mut at_risk = Vec::new();
        for candidate in &self.candidates {
            if let Condition::Job(retention) = &candidate.condition {
                let rank = seen.entry(lineage(&candidate.live)).or_default();
                *rank += 1;
                if *rank <= retention.keep && !retention.is_stopped {
                    continue;
                }
            }
            at_risk.push(candidate);
        }
        at_risk
    }

    /// Each candidate that is still there as it is now, with its condition. One that was meanwhile marked to be kept,
    /// or taken over by another release, is no candidate any more.
    pub fn remaining<'a>(&self, generations: &'a [Value]) -> Vec<(&'a Value, &Condition)> {
        let by_uid: HashMap<&str, &Value> =
            generations.iter().map(|live| (live.uid(), live)).collect();
        let mut remaining = Vec::new();
        for Candidate { live, condition } in &self.candidates {
            let Some(now) = by_uid.get(live.uid()).copied() else {
                continue;
            };
            let has_same_release = [marks::RELEASE_NAME, marks::RELEASE_NAMESPACE]
                .iter()
                .all(|key| now.annotation(key) == live.annotation(key));
            if has_same_release && !now.is_kept_by_chart() && !now.is_hook() {
                remaining.push((now, condition));
            }
        }
        remaining
    }

    pub fn sweep<'a>(&self, now: &AtPruning<'a>) -> Sweep<'a> {
        let mut sweep = Sweep::default();
        let mut finished = FinishedJobs::new();
        let (mut configs, mut workloads) = (Vec::new(), Vec::new());
        for (live, condition) in self.remaining(now.generations) {
            let reason = match condition {
                Condition::Replaced(_) if now.still_serving.contains(live.uid()) => {
                    workloads.push(live);
                    None
                }
                Condition::Replaced(_) => Some(PruneReason::OldDeployment),
                Condition::Job(retention) => retention.ends(live, &mut finished),
                Condition::Unused => {
                    configs.push(live);
                    None
                }
                Condition::Uninstalled => {
                    let is_deleted_by_helm = live.is_terminating() && !live.is_retired();
                    (!is_deleted_by_helm).then_some(PruneReason::Uninstalled)
                }
            };
            if let Some(reason) = reason {
                sweep.deletions.push(Deletion { live, reason });
            }
        }
        let Some(pods) = now.pods else {
            return sweep;
        };
        // A Job that is between two pods needs its config as much as a pod does.
        let deleted: HashSet<&str> = sweep
            .deletions
            .iter()
            .map(|deletion| deletion.live.uid())
            .collect();
        for live in now.generations {
            if job::is_running(live) && !deleted.contains(live.uid()) {
                workloads.push(live);
            }
        }
        let users = Users::new(pods.iter().chain(workloads));
        for config in configs {
            match users.of(config) {
                [] => sweep.deletions.push(Deletion {
                    live: config,
                    reason: PruneReason::UnusedConfig,
                }),
                users => sweep.handovers.push(Handover::to(users, config)),
            }
        }
        sweep
    }
}

impl<'a> Handover<'a> {
    /// The mark tells a deploy that takes the config back to free it of these owners.
    fn to(users: &[&Value], config: &'a Value) -> Self {
        let owners: Value = users.iter().copied().map(owners::reference_to).collect();
        let patch = json!({"metadata": {"ownerReferences": owners, "annotations": {marks::RETIRED: "true"}}});
        Self { config, patch }
    }
}
