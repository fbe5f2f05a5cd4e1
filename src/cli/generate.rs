//! `becalm generate`: files that follow from the command line's and the settings' own definitions.

use std::fs;
use std::path::PathBuf;

use clap::{Command, Subcommand};
use clap_complete::Shell;

use super::common::console;
use super::syntax::help;
use crate::diagnostic::{Context, Result};
use crate::report;
use crate::settings::Settings;

/// Fits the docs' lines of 120 characters.
const REFERENCE_WIDTH: usize = 110;

#[derive(Subcommand)]
pub enum Product {
    /// Print a completion script
    Completions {
        /// The shell that will read it
        shell: Shell,
    },
    /// Write a man page for each command
    Man {
        /// Where to write them
        folder: PathBuf,
    },
    /// Print the JSON Schema of becalm.yaml
    Schema,
    /// Print the help of every command as Markdown
    Reference,
}

pub fn run(product: &Product, mut becalm: Command) -> Result<u8> {
    match product {
        Product::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut becalm, "becalm", &mut script);
            console::print(&String::from_utf8_lossy(&script))
        }
        Product::Man { folder } => fs::create_dir_all(folder)
            .and_then(|()| clap_mangen::generate_to(becalm, folder))
            .context(format!("cannot write man pages in {}", folder.display())),
        Product::Schema => {
            console::print(&report::json(&schemars::schema_for!(Settings).to_value()))
        }
        Product::Reference => console::print(&reference(becalm)),
    }
    .map(|()| 0)
}

/// The same text on any terminal and in any environment.
fn reference(becalm: Command) -> String {
    let mut becalm = help::grouped(becalm)
        .term_width(REFERENCE_WIDTH)
        .disable_help_subcommand(true)
        .mut_args(|flag| flag.hide_env_values(true));
    becalm.build();
    format!(
        "# Commands\n\nThis page is what `becalm generate reference` prints.\n{}",
        sections(&mut becalm)
    )
}

fn sections(command: &mut Command) -> String {
    let help: String = command
        .render_help()
        .to_string()
        .lines()
        .flat_map(|line| [line.trim_end(), "\n"])
        .collect();
    let own = format!(
        "\n## {}\n\n```text\n{help}```\n",
        command.get_bin_name().unwrap_or_default()
    );
    command
        .get_subcommands_mut()
        .fold(own, |page, subcommand| page + &sections(subcommand))
}
