//! `becalm check`: renders a chart several times with no cluster, and finds what differs.

use super::Task;
use crate::diagnostic::Result;
use crate::helm::CommandLine;
use crate::k8s::{Id, Object, manifest};
use crate::replay::{self, Effect, Finding};

/// What `helm template` calls a release that is given no name.
pub const STAND_IN_NAME: &str = "release-name";

pub struct Checked {
    pub findings: Vec<Finding>,
    /// All of the chart's objects, where a pattern for a name must be tried on them. `None` if they are not known.
    pub objects: Option<Vec<Id>>,
}

impl Checked {
    pub fn is_empty(&self) -> bool {
        self.findings.is_empty()
    }
}

pub fn run(task: &Task, line: CommandLine) -> Result<Checked> {
    let findings = replay::check(task.helm, task.request(), line.clone())?;
    let needs_pattern = |finding: &Finding| {
        finding.effect == Effect::Rotation && finding.object.name.contains(STAND_IN_NAME)
    };
    let mut objects = None;
    if findings.iter().any(needs_pattern) && can_render_again(&line) {
        objects = Some(all_objects(task, line)?);
    }
    Ok(Checked { findings, objects })
}

/// Values from stdin or a pipe are used up.
fn can_render_again(line: &CommandLine) -> bool {
    let mut files = line
        .values("values")
        .chain(line.values("set-file"))
        .flat_map(|list| list.split([',', '=']));
    let is_pipe =
        |file: &str| std::fs::metadata(file).is_ok_and(|it| !it.is_file() && !it.is_dir());
    !files.any(|file| file.trim() == "-" || file.starts_with("/dev/") || is_pipe(file))
}

fn all_objects(task: &Task, mut line: CommandLine) -> Result<Vec<Id>> {
    line.remove(&[
        "debug",
        "output-dir",
        "show-only",
        "post-renderer",
        "post-renderer-args",
    ]);
    let objects = manifest::objects(&task.helm.ask(&line)?)?;
    Ok(objects.iter().map(Object::id).collect())
}
