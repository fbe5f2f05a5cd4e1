//! Gives each versioned object its name, or finds what stands in the way of renaming it.

use std::collections::HashMap;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use serde_json::Value;

use super::Survey;
use super::catalogue::Member;
use super::fingerprint::Partial;
use super::mentions::Mention;
use super::verdict::Verdict;
use crate::diagnostic::Result;
use crate::digest::{Canonical, Digest, NAME_DIGITS};
use crate::k8s::manifest::Source;
use crate::k8s::{Kind, Object, job, pod};
use crate::yaml::path::Path;

/// The longest name of anything but a Job.
const NAME_LIMIT: usize = 253;

pub struct Version {
    pub fingerprint: Digest,
    pub name: String,
    /// Why the name does not follow the content after all.
    pub obstacle: Option<Obstacle>,
    /// Whether any other object refers to this one, or may.
    pub mentioned: bool,
}

pub enum Obstacle {
    /// This member refers to the object and cannot be edited.
    Fixed(usize),
    /// This member may refer to the object at this place.
    Doubt(usize, Path),
    /// A ConfigMap that no pod reads is found by its name from outside.
    Unread,
}

struct Candidate {
    index: usize,
    partial: Partial,
    name_limit: usize,
}

/// What the mentions of one object by others add up to.
#[derive(Default)]
struct Mentioned {
    fixed: Option<Obstacle>,
    doubt: Option<Obstacle>,
    read: bool,
}

impl Survey<'_> {
    pub(super) fn name_versions(&mut self) -> Result<()> {
        if !self.catalogue.has_versioned() {
            return Ok(());
        }
        // A mention in config may be encoded, and then does not show in the text.
        let wanted = |member: &Member, source: &Source| {
            member.versioned || member.kind.is_config() || self.may_mention(source.document.text)
        };
        let study = |member: &Member, object: &mut Value| {
            let mentions = self.mentions(member, object);
            let candidate = member.versioned.then(|| Candidate {
                index: member.index,
                partial: self.partial(member, object, &pod::templates(object), &mentions),
                name_limit: if member.kind == Kind::Job {
                    job::name_limit(&object["spec"])
                } else {
                    NAME_LIMIT
                },
            });
            // Paths are kept only where a message may need them.
            let brief = |found: &Mention| {
                (
                    found.target,
                    found.verdict,
                    (!found.is_reference()).then(|| found.path.clone()),
                )
            };
            Some((candidate, mentions.iter().map(brief).collect::<Vec<_>>()))
        };
        let mut candidates = Vec::new();
        let mut mentioned: HashMap<usize, Mentioned> = HashMap::new();
        for (from, (candidate, mentions)) in self.each_object(wanted, study)? {
            candidates.extend(candidate);
            self.mentioning[from] = !mentions.is_empty();
            let Member { hidden, policy, .. } = &self.catalogue.members[from];
            for (target, verdict, doubt) in
                mentions.into_iter().filter(|(target, ..)| *target != from)
            {
                let sum = mentioned.entry(target).or_default();
                if *hidden || policy.ignore && doubt.is_none() {
                    sum.fixed.get_or_insert(Obstacle::Fixed(from));
                }
                sum.doubt = sum
                    .doubt
                    .take()
                    .or(doubt.map(|path| Obstacle::Doubt(from, path)));
                sum.read |= verdict == Verdict::Read;
            }
        }
        let version = |(candidate, fingerprint): (&Candidate, Digest)| {
            let member = &self.catalogue.members[candidate.index];
            let sum = mentioned.remove(&member.index);
            let (mentioned, obstacle) = (
                sum.is_some(),
                self.obstacle(member, sum.unwrap_or_default()),
            );
            let name = match self.options.equivalent(&member.id, fingerprint) {
                Some(deployed) => deployed.name().to_owned(),
                None if obstacle.is_some() => member.name.clone(),
                None => versioned_name(
                    &member.id.name,
                    &fingerprint.mark(&self.options.hash_key),
                    candidate.name_limit,
                ),
            };
            (
                member.index,
                Version {
                    fingerprint,
                    name,
                    obstacle,
                    mentioned,
                },
            )
        };
        self.versions = candidates
            .iter()
            .zip(fingerprints(&candidates))
            .map(version)
            .collect();
        Ok(())
    }

    fn obstacle(&self, member: &Member, mentioned: Mentioned) -> Option<Obstacle> {
        // Only the helper can update a Job without renaming it, so the plain filter renames and warns.
        let optional = member.policy.versioned.is_none()
            && (member.kind != Kind::Job || self.options.helper.is_some());
        let unread =
            (member.kind == Kind::ConfigMap && !mentioned.read).then_some(Obstacle::Unread);
        mentioned
            .fixed
            .or(mentioned.doubt.or(unread).filter(|_| optional))
            .filter(|_| member.name == member.id.name)
    }
}

/// An object's fingerprint covers those of the objects that it refers to. Objects that refer to each other in a
/// circle share all of their inputs.
fn fingerprints(candidates: &[Candidate]) -> Vec<Digest> {
    // Candidates are in the order of their members.
    let targets = |from: usize| {
        let position = |target| {
            candidates
                .binary_search_by_key(target, |candidate| candidate.index)
                .ok()
        };
        candidates[from]
            .partial
            .refers_to
            .iter()
            .filter_map(position)
    };
    let mut graph = DiGraph::<(), (), usize>::default();
    candidates.iter().for_each(|_| _ = graph.add_node(()));
    graph.extend_with_edges(
        (0..candidates.len()).flat_map(|from| targets(from).map(move |target| (from, target))),
    );
    let mut done = vec![None; candidates.len()];
    // Each circle comes after those that it refers to.
    for circle in kosaraju_scc(&graph) {
        let members = || circle.iter().map(|node| node.index());
        let own = |position: usize| candidates[position].partial.own;
        let beyond = members()
            .flat_map(targets)
            .filter_map(|target| done[target]);
        let shared = Canonical::default()
            .set(members().map(own))
            .set(beyond)
            .finish();
        members().for_each(|at| {
            done[at] = Some(
                Canonical::default()
                    .digest(&own(at))
                    .digest(&shared)
                    .finish(),
            )
        });
    }
    done.into_iter().flatten().collect()
}

/// The hash covers the whole base name, so names that are cut to the same stem stay distinct.
fn versioned_name(base: &str, hash: &str, limit: usize) -> String {
    let stem = &base[..base.floor_char_boundary(limit - NAME_DIGITS - 1)];
    format!(
        "{}-{}",
        stem.trim_end_matches(['-', '.']),
        &hash[..NAME_DIGITS]
    )
}
