//! `becalm check`: renders a chart several times with no cluster, and finds what differs.

use super::Task;
use crate::diagnostic::Result;
use crate::helm::CommandLine;
use crate::replay::{self, Finding};

pub fn run(task: &Task, line: CommandLine) -> Result<Vec<Finding>> {
    replay::check(task.request(), line)
}
