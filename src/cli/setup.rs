//! `becalm setup`.

use std::fs;

use clap::Args;

use super::common::{console, environment};
use crate::diagnostic::{Diagnostic, Result};
use crate::helm::{Helm, Major, plugin};

const NAME: &str = "becalm";
/// Not `becalm`, which is where `helm plugin install` puts a clone of this repository.
const FOLDER: &str = "becalm-post-renderer";

#[derive(Args)]
pub struct Arguments {
    /// Go on although a Helm 3 that shares the folder will stop loading its plugins
    #[arg(long)]
    force: bool,
}

pub fn run(arguments: &Arguments) -> Result<u8> {
    let helms = environment::helm().into_iter().chain(Helm::all());
    let (threes, fours): (Vec<Helm>, Vec<Helm>) = helms
        .filter(|helm| helm.major().is_ok())
        .partition(|helm| helm.major() == Ok(Major::Three));
    if fours.is_empty() && !threes.is_empty() && !arguments.force {
        console::print(
            "Helm 3 needs no setup: pass `--post-renderer becalm`, with becalm on PATH.\n",
        )?;
        return Ok(0);
    }
    let folders = plugin::folders();
    let (shared, folder) = (&folders[0], folders[0].join(FOLDER));
    let others = fs::read_dir(shared)
        .into_iter()
        .flatten()
        .flatten()
        .filter(|entry| entry.file_name() != FOLDER)
        .count();
    let helm3 = threes.first().map_or("a Helm 3".into(), |helm| {
        format!("the Helm 3 at {}", helm.program().display())
    });
    let danger = Diagnostic::new(format!(
        "{helm3} that reads {} loads none of its plugins while a Helm 4 plugin is there",
        shared.display()
    ))
    .hint("give Helm 4 a HELM_DATA_HOME of its own, or use `becalm helm`, which needs no setup");
    if others > 0 && !threes.is_empty() && !arguments.force && !folder.exists() {
        return Err(
            danger.detail("Nothing was changed. `becalm setup --force` goes on all the same.")
        );
    }
    console::warning(&danger);
    if let Some(new_name) = plugin::make_way_for(shared, NAME)? {
        console::print(&format!(
            "Helm 4 allows one plugin per name, so the one behind `helm {NAME}` is now listed as {new_name}.\n"
        ))?;
    }
    plugin::write(&folder, NAME)?;
    console::print(&format!(
        "Registered the plugin in {}. Pass `--post-renderer {NAME}` to Helm 4.\n",
        folder.display()
    ))?;
    Ok(0)
}
