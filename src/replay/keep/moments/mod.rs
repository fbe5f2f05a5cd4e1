//! Which times and revisions move on to the present.
//!
//! ```text
//! Job/migrate-3     image: app:2                  changed, so it gets revision 4
//! Deployment/web    args: [wait, job/migrate-3]   mentions that name, so it moves too
//! ConfigMap/info    data: {revision: "3"}         unchanged and not linked, so it stays
//! ```
//!
//! Moments that refer to each other are *linked*, and move or stay together. They move if an object
//! that holds one changes or runs, unless one stands where a change would lose data or be refused. One that the chart
//! does more with than show it always moves: see `decisions.rs`.

mod decisions;

use std::collections::{BTreeSet, HashMap, HashSet};

use petgraph::unionfind::UnionFind;
use serde_json::Value;

use super::reason::Reason;
use crate::diagnostic::Result;
use crate::k8s::job::{self, State};
use crate::k8s::{Kind, Object, compare, hook, immutable, pod, selector};
use crate::release::expired_jobs;
use crate::replay::context::Context;
use crate::replay::deploy::Deploy;
use crate::replay::instrument::Product;
use crate::replay::record::Record;
use crate::replay::render::influence::Dependence;
use crate::replay::render::{Field, Influence, Purpose, Render, Variation, field};
use crate::replay::stamps;
use crate::settings::{Restart, Run};
use crate::yaml::path::Step;

/// What an object asks of the moments in it.
#[derive(Clone, Copy, PartialEq)]
enum Wish {
    Stay,
    /// An unchanged hook runs all the same. It gets the present unless that disturbs another object.
    MoveIfFree,
    Move,
}

/// The positions of the kept moments that are to be the present. `changes` are the real ones.
pub fn outdated(
    context: Context,
    render: &Render,
    reasons: &[Reason],
    changes: &[Field],
    earlier: &Record,
) -> Result<HashSet<usize>> {
    let is_kept = |position: &usize| {
        matches!(
            render.draws()[*position].product(),
            Product::Time | Product::Revision
        ) && reasons[*position].keeps()
    };
    let kept: Vec<usize> = (0..render.draws().len()).filter(is_kept).collect();
    if kept.is_empty() {
        return Ok(HashSet::new());
    }
    let influence = context.influence(Purpose::TestMoments, render, Variation::Present);
    // The chart may `fail` on a date that has passed. The next render then says so in its own words.
    let Ok(present) = influence.varied(&kept) else {
        return Ok(kept.into_iter().collect());
    };
    let deciding = deciding(context.deploy, &influence, &present, &kept);
    if !deciding.is_empty() {
        return Ok(deciding);
    }
    let wishes = wishes(context.deploy, render, changes, earlier);
    let is_wished = |object: usize| wishes[object] != Wish::Stay;
    let mut fields = render.differences(&present);
    // A checksum follows what it covers, and the filter replaces a stamp.
    fields.retain(|field| {
        let object = render.object_of(field);
        let is_only_checksum = field.is_checksum(object) && !is_drawn_in(render, &kept, field);
        context.deploy.counts(object) && !is_only_checksum
    });
    if !fields.iter().any(|field| is_wished(field.object)) {
        return Ok(HashSet::new());
    }
    let uses = uses(&influence, &kept, fields)?;
    Ok(choose(context.deploy, render, &present, &uses, &wishes))
}

/// A field that the present would change, and the moments that it may depend on.
struct Use {
    field: Field,
    draws: Vec<usize>,
}

fn uses(influence: &Influence, kept: &[usize], fields: Vec<Field>) -> Result<Vec<Use>> {
    let render = influence.render;
    // The moments of different files share renders, since each lands in the objects of its own.
    let groups = by_rank_in_file(render, kept);
    let mut uses = Vec::new();
    for Dependence { field, causes } in influence.of_groups(&groups, fields)? {
        let all = Vec::from_iter(causes.iter().flat_map(|group| groups[*group].clone()));
        let draws = used_in(render, &all, &render.templates[field.object]);
        uses.push(Use { field, draws });
    }
    Ok(uses)
}

/// Those of the draws that a file uses. If that is none, any may have reached it through the values.
fn used_in(render: &Render, draws: &[usize], file: &str) -> Vec<usize> {
    let mut near = draws.to_vec();
    near.retain(|draw| render.draws()[*draw].files.contains_key(file));
    if near.is_empty() {
        draws.to_vec()
    } else {
        near
    }
}

/// The moments behind the chart's decisions. In doubt, that is all those of the file.
fn deciding(
    deploy: &Deploy,
    influence: &Influence,
    present: &Render,
    kept: &[usize],
) -> HashSet<usize> {
    let render = influence.render;
    let mut deciding = HashSet::new();
    for file in decisions::files_with_new_objects(deploy, render, present) {
        deciding.extend(used_in(render, kept, file));
    }
    let fields = decisions::fields(deploy, render, present);
    if fields.is_empty() {
        return deciding;
    }
    let uses = uses(influence, kept, fields.clone()).unwrap_or_default();
    for (position, field) in fields.iter().enumerate() {
        match uses.get(position).filter(|it| !it.draws.is_empty()) {
            Some(found) => deciding.extend(&found.draws),
            None => deciding.extend(used_in(render, kept, &render.templates[field.object])),
        }
    }
    deciding
}

/// Whether a moment is drawn in the object's own file, and so may be what the field shows. The
/// seconds since the epoch look like a checksum too.
fn is_drawn_in(render: &Render, moments: &[usize], field: &Field) -> bool {
    let template = &render.templates[field.object];
    moments
        .iter()
        .any(|draw| template.is_empty() || render.draws()[*draw].scope == *template)
}

/// The first moment of each file, then the second of each, and so on.
fn by_rank_in_file(render: &Render, draws: &[usize]) -> Vec<Vec<usize>> {
    let knows_files = render.templates.iter().all(|template| !template.is_empty());
    let mut counts: HashMap<&str, usize> = HashMap::new();
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for draw in draws {
        let file = if knows_files {
            &render.draws()[*draw].scope[..]
        } else {
            ""
        };
        let rank = counts.entry(file).or_default();
        groups.resize(groups.len().max(*rank + 1), Vec::new());
        groups[*rank].push(*draw);
        *rank += 1;
    }
    groups
}

fn choose(
    deploy: &Deploy,
    render: &Render,
    present: &Render,
    uses: &[Use],
    wishes: &[Wish],
) -> HashSet<usize> {
    let selected = selector::labels_in(&render.objects);
    let partners = render.pair(present);
    let mut linked = UnionFind::new(render.draws().len());
    let mut first_with: HashMap<String, usize> = HashMap::new();
    let names: HashSet<&str> = render.objects.iter().map(Object::name).collect();
    // First, which moments are linked.
    for Use { field, draws } in uses {
        for link in links(render, field, partners[field.object], &selected, &names) {
            for draw in draws {
                linked.union(*first_with.entry(link.clone()).or_insert(*draw), *draw);
            }
        }
    }
    // Then what the objects ask of each linked set, which goes by one of its draws.
    let stamps = deploy.settings_for(render).stamps;
    let mut wanted = HashSet::new();
    let mut wanted_if_free = HashSet::new();
    let mut in_use = HashSet::new();
    let mut frozen = HashSet::new();
    for Use { field, draws } in uses {
        let linked_sets = || draws.iter().map(|draw| linked.find(*draw));
        let is_renamed =
            partners[field.object].is_none_or(|it| it.name() != render.object_of(field).name());
        if must_not_move(deploy, render.object_of(field), field, is_renamed) {
            frozen.extend(linked_sets());
        }
        match wishes[field.object] {
            Wish::Move => wanted.extend(linked_sets()),
            Wish::MoveIfFree => wanted_if_free.extend(linked_sets()),
            Wish::Stay if field.is_stamp(&stamps) => {}
            Wish::Stay => in_use.extend(linked_sets()),
        }
    }
    wanted.extend(&wanted_if_free - &in_use);
    let moves = |draw: &usize| {
        wanted.contains(&linked.find(*draw)) && !frozen.contains(&linked.find(*draw))
    };
    uses.iter()
        .flat_map(|it| it.draws.clone())
        .filter(moves)
        .collect()
}

/// What two fields have in common if one refers to the other: a word such as `migrate-3`, or a label
/// that a selector uses. A bare number or date links nothing.
fn links(
    render: &Render,
    field: &Field,
    present: Option<&Value>,
    selected: &HashSet<String>,
    names: &HashSet<&str>,
) -> Vec<String> {
    let object = render.object_of(field);
    let text = field::all_text_at(object, &field.path);
    let keys: Vec<&str> = field.path.outward().take(2).collect();
    if let [key, "labels" | "matchLabels" | "selector"] = keys[..]
        && selected.contains(key)
    {
        return vec![format!("{key}={text}")];
    }
    let now = present
        .map(|it| field::all_text_at(it, &field.path))
        .unwrap_or_default();
    let words = |text: &str| -> HashSet<String> {
        let is_part = |character: char| character.is_alphanumeric() || "-_".contains(character);
        let pairs = text
            .split(|it| !is_part(it) && !"=./".contains(it))
            .filter(|it| it.contains('='));
        let dotted = text.split(|it| !is_part(it) && it != '.');
        text.split(|it| !is_part(it))
            .chain(pairs)
            .chain(dotted)
            .map(String::from)
            .collect()
    };
    let is_link = |word: &String| {
        let has_letters = word
            .as_bytes()
            .windows(2)
            .any(|pair| pair.iter().all(u8::is_ascii_alphabetic));
        let is_selector = word.split_once('=').map(|(key, _)| selected.contains(key));
        names.contains(word.as_str())
            || field.metadata_key().is_none()
                && is_selector
                    .unwrap_or(has_letters && word.contains(|it: char| it.is_ascii_digit()))
    };
    (&words(&text) - &words(&now))
        .into_iter()
        .filter(is_link)
        .collect()
}

/// A claim under a new name is an empty volume, and an immutable field cannot take the present.
fn must_not_move(deploy: &Deploy, object: &Value, field: &Field, is_renamed: bool) -> bool {
    let holds_data = object.kind() == "PersistentVolumeClaim"
        || !pod::claim_templates(object).is_empty() && object.known_kind() == Kind::StatefulSet;
    let is_replaced =
        is_renamed || object.known_kind() == Kind::Job || object.known_kind().is_config();
    deploy.partner(object).is_some()
        && (holds_data && (field.is_name() || field.path.0.is_empty())
            || !is_replaced && immutable::covers(object, &field.path))
}

/// One for each object. It moves if it changes, reads config that changes, runs again, or is asked to.
fn wishes(deploy: &Deploy, render: &Render, changes: &[Field], earlier: &Record) -> Vec<Wish> {
    let mut changed: HashSet<usize> = HashSet::new();
    for field in changes {
        let object = render.object_of(field);
        if replaces_what_runs(object, field)
            && !expired_jobs::is_among(object, &earlier.expiring_jobs)
        {
            changed.insert(field.object);
        }
    }
    let configs = changed
        .iter()
        .map(|index| &render.objects[*index])
        .filter(|it| it.known_kind().is_config());
    let configs: Vec<&Value> = configs
        .filter(|it| deploy.policy(it).restart != Some(Restart::Never))
        .collect();
    let skipped = stamps::hooks_to_skip(deploy, render, &render.objects);
    let wish = |(index, object): (usize, &Value)| {
        let (policy, requests) = (deploy.policy(object), deploy.request.requests);
        let reads_a_change = policy.restart != Some(Restart::Never)
            && pod::all_reads(object).any(|read| {
                configs
                    .iter()
                    .any(|config| reads_a_changed_key(deploy, &read, config))
            });
        let is_asked = policy.ignore
            || policy.restart == Some(Restart::Always)
            || requests.rotates(object, None);
        let runs_again = object.known_kind() == Kind::Job
            && !object.is_hook()
            && (policy.run == Run::Always
                || requests.reruns(object)
                || has_to_run_again(deploy, object));
        if object.is_hook() && skipped.contains(&hook::key(object)) {
            Wish::Stay
        } else if changed.contains(&index) || reads_a_change || is_asked || runs_again {
            Wish::Move
        } else if deploy.runs(object) && pod::runs_pods(object) {
            Wish::MoveIfFree
        } else {
            Wish::Stay
        }
    };
    let mut wishes: Vec<Wish> = render.objects.iter().enumerate().map(wish).collect();
    follow_floating_tags(deploy, render, &mut wishes);
    wishes
}

/// Pods that restart to pull an image get the present, and so does a Job that runs along with them.
fn follow_floating_tags(deploy: &Deploy, render: &Render, wishes: &mut [Wish]) {
    let release = &deploy.baseline.release;
    // With `--resolve-images`, only the plan knows whether they do.
    let mut pulling = HashSet::new();
    if !deploy.request.requests.resolve_images {
        pulling = stamps::pulling(deploy, render);
    }
    let mut pulled = BTreeSet::new();
    for (object, wish) in render.objects.iter().zip(wishes.iter_mut()) {
        if pulling.contains(&release.base_id(object)) {
            *wish = Wish::Move;
        }
        if *wish == Wish::Move && stamps::may_pull(deploy, object) {
            pulled.extend(pod::floating_images(object));
        }
    }
    for (object, wish) in render.objects.iter().zip(wishes) {
        if object.known_kind() == Kind::Job
            && !object.is_hook()
            && !pod::images(object).is_disjoint(&pulled)
        {
            *wish = Wish::Move;
        }
    }
}

/// More replicas or a longer deadline are no reason to replace pods that hold a moment.
fn replaces_what_runs(object: &Value, field: &Field) -> bool {
    let is_fixed_in_a_job = match &field.path.0[..] {
        [Step::Key(section), Step::Key(key), ..] if section == "spec" => {
            object.known_kind() == Kind::Job && !job::UPDATABLE.contains(&key.as_str())
        }
        _ => false,
    };
    field.path.0.is_empty()
        || pod::templates(object).is_empty()
        || field.is_in_pod_template(object)
        || is_fixed_in_a_job
}

fn reads_a_changed_key(deploy: &Deploy, read: &pod::Read, config: &Value) -> bool {
    let old = deploy.partner(config).unwrap_or(&Value::Null);
    read.is_of(config) && !compare::changed_keys(read, old, config).is_empty()
}

/// Whether the Job failed, or was deleted by something other than its TTL.
fn has_to_run_again(deploy: &Deploy, job: &Value) -> bool {
    let baseline = deploy.baseline;
    if !baseline.is_release() {
        return false;
    }
    match deploy.live(job) {
        Some(live) => job::state(live) == State::Failed,
        None => !job::expires(job) && baseline.unreadable.keys().all(|id| id.kind != "Job"),
    }
}
