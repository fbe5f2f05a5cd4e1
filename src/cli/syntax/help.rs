//! `becalm --help`: what is needed every day comes first.

use std::fmt::Write;

use clap::Command;
use clap::builder::StyledStr;

/// The commands that are not for every day, by heading. clap has headings only for options.
const OTHER_COMMANDS: [(&str, &[&str]); 3] = [
    ("More commands for a release", &["name", "prune", "variant"]),
    (
        "Commands that other tools run",
        &["render", "argocd", "terraform"],
    ),
    ("Commands for setting up", &["setup", "generate"]),
];

const EXAMPLES: &str = "  becalm plan shop ./chart
  becalm helm upgrade --install shop ./chart
  becalm exec -- helmfile apply
  helm upgrade --install shop ./chart --post-renderer becalm

Each option has a variable too, such as BECALM_ROTATE for --rotate.";

/// Moves the other commands to the end of the help. Not for completions or man pages, which would lose them.
pub fn grouped(mut becalm: Command) -> Command {
    let heading_style = *becalm.get_styles().get_header();
    let name_style = *becalm.get_styles().get_literal();
    let mut end = StyledStr::new();
    for (heading, names) in OTHER_COMMANDS {
        let _ = writeln!(end, "{heading_style}{heading}:{heading_style:#}");
        for name in names {
            let about = becalm.find_subcommand(name).and_then(Command::get_about);
            let about = about.cloned().unwrap_or_default();
            let _ = writeln!(end, "  {name_style}{name:<9}{name_style:#}  {about}");
            becalm = becalm.mut_subcommand(name, |command| command.hide(true));
        }
        end.push_str("\n");
    }
    let _ = write!(end, "{heading_style}Examples:{heading_style:#}\n{EXAMPLES}");
    becalm.after_help(end)
}
