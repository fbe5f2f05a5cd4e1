//! What `becalm variant` brought up, found or deleted.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::targets::{ClusterReport, Reports, table};
use super::{count, prune};
use crate::apply::prune::Pruned;
use crate::k8s::{Id, Object, manifest, marks};
use crate::variant::Variant;
use crate::variant::clean::Cleaned;
use crate::variant::up::{Effect, Launched};
use crate::variant::worker::Report;
use crate::yaml::path::items;

/// Each unit of an age, in seconds.
const UNITS: [(i64, char); 3] = [(86_400, 'd'), (3_600, 'h'), (60, 'm')];

fn verb(effect: Effect) -> &'static str {
    match effect {
        Effect::Created => "created",
        Effect::Updated => "updated",
        Effect::Recreated => "recreated",
        Effect::Unchanged => "unchanged",
    }
}

/// The report of some deletions, each on a line after `margin`.
fn deletions(deleted: &[Pruned], dry_run: bool, margin: &str) -> Report {
    let lines = |failed| {
        deleted
            .iter()
            .filter(move |it| it.failure.is_some() == failed)
            .map(|it| prune::line(it, dry_run))
    };
    Report {
        code: u8::from(lines(true).next().is_some()),
        text: lines(false)
            .map(|line| format!("{margin}{line}\n"))
            .collect(),
        json: json!({"dryRun": dry_run, "deleted": prune::json(deleted, dry_run)["pruned"]}),
        errors: lines(true).collect(),
        ..Report::default()
    }
}

pub fn up(launched: &Launched, variant: Variant, dry_run: bool) -> Report {
    let mut report = deletions(&launched.removed, dry_run, if dry_run { "# " } else { "" });
    report
        .errors
        .extend(launched.failure.iter().map(ToString::to_string));
    report.code = u8::from(!report.errors.is_empty());
    report.warnings = launched.warnings.iter().map(ToString::to_string).collect();
    if dry_run {
        report.result = format!("would apply {}", count(launched.manifests.len(), "object"));
        report
            .text
            .insert_str(0, &manifest::stream_of(&launched.manifests));
        report.json["manifests"] = launched.manifests.clone().into();
        return report;
    }
    let entry = |(id, effect): &(Id, Effect)| json!({"object": id.to_string(), "namespace": id.namespace, "action": verb(*effect)});
    let applied: String = launched
        .applied
        .iter()
        .map(|(id, effect)| format!("{} {id}\n", verb(*effect)))
        .collect();
    report.result = format!("the {variant} is available");
    report.text.insert_str(0, &applied);
    report.json["applied"] = launched.applied.iter().map(entry).collect();
    report
}

pub fn clean(Cleaned { deleted, warnings }: &Cleaned, dry_run: bool) -> Report {
    let mut report = deletions(deleted, dry_run, "");
    report.result = prune::tally(deleted, dry_run);
    report.warnings = warnings.iter().map(ToString::to_string).collect();
    if deleted.is_empty() {
        report.text = "Nothing to clean.\n".into();
    }
    report
}

pub fn list(deployments: &[Value], now: Timestamp) -> Report {
    let entry = |live: &Value| {
        let (created, containers) = (
            live.metadata().text("creationTimestamp"),
            &live["spec"]["template"]["spec"]["containers"],
        );
        json!({
            "variant": live.label(marks::VARIANT),
            "object": live.id().to_string(),
            "namespace": live.namespace(),
            "images": items(containers).map(|container| container.text("image")).collect::<Value>(),
            "ready": live["status"]["readyReplicas"].as_u64().unwrap_or(0),
            "replicas": live["spec"]["replicas"],
            "created": created,
            "ageSeconds": created.parse().map_or(0, |created: Timestamp| (now.as_second() - created.as_second()).max(0)),
        })
    };
    let mut sorted: Vec<&Value> = deployments.iter().collect();
    sorted.sort_by_key(|live| (live.label(marks::VARIANT), live.id()));
    let json = json!({"variants": sorted.into_iter().map(entry).collect::<Value>()});
    Report {
        result: count(deployments.len(), "Deployment"),
        json,
        ..Report::default()
    }
}

/// One table for the lists of all clusters, and the summary if it lacks any of them.
pub fn list_table(all: &Reports) -> String {
    let row = |cluster: &String, entry: &Value| {
        [
            cluster.clone(),
            entry.text("variant").into(),
            entry.text("object").into(),
            items(&entry["images"])
                .filter_map(Value::as_str)
                .collect::<Vec<_>>()
                .join(","),
            format!("{}/{}", entry["ready"], entry["replicas"]),
            age(entry["ageSeconds"].as_i64().unwrap_or(0)),
        ]
    };
    let rows: Vec<_> = all
        .reports
        .iter()
        .flat_map(|ClusterReport { name, report }| {
            items(&report.json["variants"]).map(|it| row(name, it))
        })
        .collect();
    let found = match (rows.is_empty(), all.code()) {
        (true, 0) => "No variants.\n".into(),
        (true, _) => String::new(),
        _ => table(
            ["CLUSTER", "VARIANT", "WORKLOAD", "IMAGES", "READY", "AGE"],
            rows.into_iter(),
        ),
    };
    if all.are_named && all.code() != 0 {
        format!("{found}\n{}", all.summary())
    } else {
        found
    }
}

/// In the largest unit of which there are at least two.
fn age(seconds: i64) -> String {
    let (length, unit) = UNITS
        .into_iter()
        .find(|(length, _)| seconds >= 2 * length)
        .unwrap_or((1, 's'));
    format!("{}{unit}", seconds / length)
}
