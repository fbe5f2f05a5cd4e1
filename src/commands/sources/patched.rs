//! Holds generated values under helmfile's patches, where the chart that Helm deploys has no random calls left.
//!
//! The calls are made in the render before the patches; see `helm/chartify.rs`. That render's memory goes into the
//! patched chart as a file, so Helm stores it with the revision, and the next such render finds it there.

use std::collections::HashMap;
use std::fs;
use std::ops::ControlFlow::{Break, Continue};
use std::path::Path;

use serde_json::Value;

use crate::commands::Consumer;
use crate::commands::Task;
use crate::commands::pipeline::Pipeline;
use crate::commands::printer::{Printed, Printer, Ready};
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::helm::CommandLine;
use crate::k8s::compare::applied::as_applied;
use crate::k8s::compare::lists::counterpart;
use crate::k8s::hook::Operation;
use crate::k8s::{Id, Kind, Object, config, manifest};
use crate::release::{Baseline, EarlierRender, Revision, Source, unversioned};
use crate::replay::{self, Memory, Newcomer};
use crate::yaml::path::Path as FieldPath;

pub fn run(task: &Task, line: CommandLine) -> Result<Printed> {
    let deployed = Pipeline::open(task, line.clone(), line.release())?;
    let printer = Printer::new(task, line, Consumer::Unknown)?;
    let mut warnings = Vec::new();
    let baseline = recall(task, &printer, &deployed.baseline, &mut warnings)?;
    let mut ready = match printer.render(task, &baseline, None)? {
        Continue(ready) => ready,
        Break(outcome) => return Ok(outcome.into()),
    };
    ready.warnings.extend(warnings);
    remember(&printer.line, &mut ready)?;
    printer.print(task, ready)
}

/// The earlier render: from its memory, and else from the patched manifest.
fn recall(
    task: &Task,
    printer: &Printer,
    deployed: &Baseline,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Baseline> {
    let baseline = |earlier, live| {
        let mut baseline =
            Baseline::of_render(deployed.release.clone(), Source::Patched(earlier), live);
        baseline.remembered = deployed.remembered.clone();
        baseline
    };
    let mut earlier = EarlierRender {
        operations: vec![Operation::Install],
        has_lookups: true,
        ..EarlierRender::default()
    };
    let Some(revision) = revision_in_force(deployed) else {
        return Ok(baseline(earlier, HashMap::new()));
    };
    earlier.operations = vec![Operation::Upgrade];
    match Memory::in_revision(revision) {
        Some(Ok(memory)) => {
            let remembered = memory.as_earlier_render();
            (earlier.objects, earlier.record) = (remembered.objects, remembered.record);
        }
        Some(Err(problem)) => warnings.push(
            Diagnostic::new(format!(
                "cannot use the record of generated values in revision {}: {problem}",
                revision.number
            ))
            .detail("They are read back from its manifest."),
        ),
        None => {}
    }
    let stored = unversioned(&deployed.given());
    let newcomers = replay::newcomers(
        task.request(),
        &printer.session,
        &baseline(earlier.clone(), HashMap::new()),
    )?;
    let is_adoption = earlier.objects.iter().all(Object::is_hook);
    earlier.unrecorded = read_back(&newcomers, deployed, &stored, is_adoption, warnings);

    let mut edited = HashMap::new();
    let objects: Vec<&Value> = earlier
        .objects
        .iter()
        .chain(&earlier.unrecorded)
        .filter(|it| !it.is_hook())
        .collect();
    for (object, patched) in objects.iter().zip(pair(&objects, deployed, &stored)) {
        let Some(patched) = patched else { continue };
        let id = deployed.release.id(object);
        // The chart looks for an object where it put it. That it finds none there is no sign of a delete.
        earlier.has_lookups &= id == deployed.release.id(patched);
        // What differs from the patched Secret is someone's edit. What differs from the earlier render may be a patch.
        if object.known_kind() == Kind::Secret
            && let Some(live) = deployed.live_of(patched)
            && config::content(live) != config::content(patched)
        {
            edited.insert(id, live.clone());
        }
    }
    Ok(baseline(earlier, edited))
}

/// After a failed upgrade, the last revision whose Secrets reached the cluster.
fn revision_in_force(deployed: &Baseline) -> Option<&Revision> {
    let gave_a_secret = |revision: &&Revision| {
        deployed
            .given_by(revision)
            .iter()
            .any(|it| it.known_kind() == Kind::Secret && !it.is_hook())
    };
    deployed
        .history
        .0
        .iter()
        .rfind(gave_a_secret)
        .or(deployed.history.latest())
}

/// The stored objects, as near as may be to what they were before the patches.
fn read_back(
    newcomers: &[Newcomer],
    deployed: &Baseline,
    stored: &[Value],
    is_adoption: bool,
    warnings: &mut Vec<Diagnostic>,
) -> Vec<Value> {
    let rendered: Vec<&Value> = newcomers.iter().map(|it| &it.object).collect();
    let partners = pair(&rendered, deployed, stored);
    let mut left: Vec<&Value> = stored.iter().collect();
    left.retain(|object| !partners.contains(&Some(*object)));

    let mut objects = Vec::new();
    for (newcomer, partner) in newcomers.iter().zip(&partners) {
        let object = &newcomer.object;
        let mut alike = left.clone();
        alike.retain(|other| is_alike(object, other));
        if let Some(patched) = partner {
            let mut earlier = unpatched(newcomer, patched);
            FieldPath::keys(["metadata", "name"]).set(&mut earlier, object.name().into());
            objects.push(earlier);
        } else if newcomer.names.is_some()
            && let Some(patched) = alike.iter().find(|other| newcomer.may_be(other))
        {
            left.retain(|other| other != patched);
            objects.push(unpatched(newcomer, patched));
        } else if !newcomer.is_generated() && !object.known_kind().is_config() {
            // A patch may have removed it, and no manifest has the files of `crds/`.
            objects.push(object.clone());
        } else if is_adoption
            && newcomer.is_generated()
            && object.known_kind().is_config()
            && !alike.is_empty()
        {
            warnings.push(Diagnostic::new(format!(
                "{} takes new values: the release has no object of that name to read them back from",
                object.id()
            )));
        }
    }
    objects
}

/// A patch cannot be told from a change in the chart, and a change costs the values that cannot be read back. So a
/// difference counts only where it matters most: in config, and in a Job that would run with an earlier time.
fn unpatched(newcomer: &Newcomer, patched: &Value) -> Value {
    let object = &newcomer.object;
    let (applied, kind) = (as_applied(object, patched), object.known_kind());
    if kind.is_config() || kind == Kind::Job && newcomer.is_generated() {
        return applied;
    }
    let mut earlier = object.clone();
    for path in &newcomer.generated {
        path.set(&mut earlier, counterpart(object, path, &applied).clone());
    }
    for path in &newcomer.checksums {
        let deployed = counterpart(object, path, &applied);
        if deployed.is_string() {
            path.set(&mut earlier, deployed.clone());
        }
    }
    earlier
}

fn is_alike(a: &Value, b: &Value) -> bool {
    (a.group(), a.kind(), a.is_hook()) == (b.group(), b.kind(), b.is_hook())
}

/// For each object, what the patches made of it: its predecessor in the release, under the name and in the namespace that
/// they gave it. `stored` is what that release was given.
fn pair<'s>(
    objects: &[&Value],
    deployed: &Baseline,
    stored: &'s [Value],
) -> Vec<Option<&'s Value>> {
    let (prefix, suffix) = common_affixes(objects, stored);
    let mut partners = Vec::new();
    for object in objects {
        let named = |name: String| {
            let mut id = Id {
                name,
                ..deployed.release.id(object)
            };
            let namesakes = stored
                .iter()
                .filter(|it| it.name() == id.name && is_alike(object, it));
            if let [only] = Vec::from_iter(namesakes)[..] {
                id.namespace = deployed.release.id(only).namespace;
            }
            stored.get(deployed.position_in_given(&id, object.is_hook())?)
        };
        let name = object.name();
        partners.push(named(format!("{prefix}{name}{suffix}")).or_else(|| named(name.into())));
    }
    partners
}

/// The prefix and suffix that explain the most stored names, if they explain more than half and no others do as well.
fn common_affixes<'s>(objects: &[&Value], stored: &'s [Value]) -> (&'s str, &'s str) {
    let mut counts: HashMap<(&str, &str), usize> = HashMap::new();
    for object in objects {
        for other in stored.iter().filter(|other| is_alike(object, other)) {
            if let Some(affixes) = other.name().split_once(object.name()) {
                *counts.entry(affixes).or_default() += 1;
            }
        }
    }
    let most = counts.values().copied().max().unwrap_or_default();
    counts.retain(|_, count| *count == most);
    match Vec::from_iter(counts.into_keys())[..] {
        [affixes] if 2 * most > stored.len() => affixes,
        _ => ("", ""),
    }
}

fn remember(line: &CommandLine, ready: &mut Ready) -> Result<()> {
    let Some(record) = ready.record.take() else {
        return Ok(());
    };
    let memory = Memory::new(record, &ready.objects, "");
    if !memory.has_values() {
        return Ok(());
    }
    let templates = manifest::stream_of(&memory.objects);
    let Some(packed) = memory.pack(replay::room_beside(&ready.stream, &templates))? else {
        ready.warnings.push(
            Diagnostic::new(
                "the release is too near Helm's size limit to store its generated values",
            )
            .detail("The next deploy reads them back from the manifest."),
        );
        return Ok(());
    };
    let file = Path::new(line.chart().unwrap_or_default()).join(Memory::FILE);
    fs::write(&file, packed).context(format!("cannot write {}", file.display()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::release::History;

    fn partners(rendered: &[&str], stored: &[&str]) -> Vec<Option<String>> {
        let secrets = |names: &[&str]| -> Vec<Value> {
            let secret =
                |name| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}});
            names.iter().map(secret).collect()
        };
        let (rendered, stored) = (secrets(rendered), secrets(stored));
        let history = History(vec![Revision {
            objects: stored.clone(),
            ..Revision::default()
        }]);
        let deployed = Baseline::of_release(Default::default(), history, HashMap::new());
        let found = pair(&Vec::from_iter(&rendered), &deployed, &stored).into_iter();
        found.map(|it| Some(it?.name().to_owned())).collect()
    }

    #[test]
    fn a_prefix_on_every_name_is_seen_through() {
        assert_eq!(
            partners(&["db", "db-admin"], &["eu-db-admin", "eu-db"]),
            [Some("eu-db".into()), Some("eu-db-admin".into())]
        );
    }

    #[test]
    fn one_longer_name_is_another_object() {
        assert_eq!(
            partners(&["db", "web"], &["db-admin", "web"]),
            [None, Some("web".into())]
        );
    }
}
