//! The user's own post-renderer, which runs before becalm.

use std::process::Command;

use super::command_line::CommandLine;
use super::program::Major;
use super::{plugin, process};
use crate::diagnostic::{Diagnostic, Result};

/// Set for the user's post-renderer. A becalm that runs there leaves the work to the helper.
pub const UNDER_HELPER: &str = "BECALM_UNDER_HELPER";

pub struct PostRenderer {
    name: String,
    arguments: Vec<String>,
    is_plugin: bool,
}

impl PostRenderer {
    pub fn program(name: String, arguments: Vec<String>) -> Self {
        Self {
            name,
            arguments,
            is_plugin: false,
        }
    }

    /// Takes the post-renderer's flags out of the command line.
    pub fn take(line: &mut CommandLine, major: Major) -> Result<Option<Self>> {
        let (mut names, arguments) = (
            line.take_all("post-renderer"),
            line.take_all("post-renderer-args"),
        );
        names.retain(|name| !name.is_empty());
        if major == Major::Four && names.len() > 1 {
            return Err(Diagnostic::new("Helm 4 takes --post-renderer only once"));
        }
        Ok(names.pop().map(|name| Self {
            name,
            arguments,
            is_plugin: major == Major::Four,
        }))
    }

    pub fn run(&self, stream: &str) -> Result<String> {
        let mut command = if self.is_plugin {
            plugin::command(&self.name)?
        } else {
            Command::new(&self.name)
        };
        let name = format!("the post-renderer {}", self.name);
        let output = process::capture(
            &name,
            command.args(&self.arguments).env(UNDER_HELPER, "1"),
            stream.as_bytes(),
        )?;
        if output.trim().is_empty() && stream.contains("kind") {
            return Err(Diagnostic::new(format!(
                "{name} printed nothing, which would delete the whole release"
            )));
        }
        Ok(output)
    }
}
