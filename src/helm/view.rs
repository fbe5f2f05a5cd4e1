//! A view of a chart in which the revision and the time are other ones. Helm has no flag for either.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use regex::{Captures, Regex};

use super::{CommandLine, Helm, chart};
use crate::diagnostic::{Context, Result};
use crate::volatile::{CLOCK_SHIFT, REVISION_SHIFT};

/// Helm renders the deepest template first, and all templates share one `.Release`.
const DEPTH: usize = 24;
/// Inside a template action: a string or a comment.
const LITERAL: &str = r#""(?:\\.|[^"\\])*"|`[^`]*`|/\*.*?\*/"#;

/// Builds the view in `folder` and gives its path. With `upgrades_only`, an install keeps its true revision.
pub fn build(
    helm: &Helm,
    line: &CommandLine,
    folder: &Path,
    upgrades_only: bool,
) -> Result<PathBuf> {
    let attempt = "cannot prepare the chart for an extra render";
    let source = std::path::absolute(chart::unpacked(helm, line, &folder.join("unpacked"))?)
        .context(attempt)?;
    let view = folder.join("chart");
    mirror(&source, &view, false, DEPTH).context(attempt)?;
    let shift = format!(
        "{{{{- $_ := set .Release \"Revision\" (int (add .Release.Revision {REVISION_SHIFT})) }}}}"
    );
    let template = if upgrades_only {
        format!("{{{{- if .Release.IsUpgrade }}}}{shift}{{{{- end }}}}")
    } else {
        shift
    };
    let deepest = view
        .join("templates/becalm-revision")
        .join(["d"; DEPTH].join("/"));
    fs::create_dir_all(&deepest)
        .and_then(|()| fs::write(deepest.join("shift.yaml"), template))
        .context(attempt)?;
    Ok(view)
}

/// Links to everything but the templates that read the clock, which are rewritten. Folders that lead to templates are
/// real, so that nothing is ever written into the user's chart.
fn mirror(source: &Path, view: &Path, in_templates: bool, depth: usize) -> io::Result<()> {
    fs::create_dir(view)?;
    for entry in fs::read_dir(source)? {
        let name = entry?.file_name();
        let (original, copy) = (source.join(&name), view.join(&name));
        let is_template = in_templates || name == "templates";
        let leads_to_templates =
            is_template || name == "charts" || source.ends_with("charts") && depth < DEPTH;
        if original.is_dir() && leads_to_templates && depth > 0 {
            mirror(&original, &copy, is_template, depth - 1)?;
        } else if let Some(text) = is_template
            .then(|| fs::read_to_string(&original).ok())
            .flatten()
            .and_then(|text| later(&text))
        {
            fs::write(copy, text)?;
        } else {
            symlink(original, copy)?;
        }
    }
    Ok(())
}

/// The template with each call of `now` shifted; `None` if it has none.
pub fn later(template: &str) -> Option<String> {
    let is_word_end = |text: &str| !text.starts_with(char::is_alphanumeric);
    template.match_indices("now").find(|(at, _)| {
        template[..*at].ends_with([' ', '(', '{']) && is_word_end(&template[at + 3..])
    })?;
    let action = Regex::new(&format!(r"(?s)\{{\{{(?:{LITERAL}|.)*?\}}\}}")).ok()?;
    let word = Regex::new(&format!("(?s){LITERAL}|[$.A-Za-z0-9_]+")).ok()?;
    let shift = |word: &Captures| {
        if &word[0] == "now" {
            format!("(dateModify \"+{CLOCK_SHIFT}s\" now)")
        } else {
            word[0].to_owned()
        }
    };
    let shifted = action.replace_all(template, |action: &Captures| {
        word.replace_all(&action[0], shift).into_owned()
    });
    (shifted != template).then(|| shifted.into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_calls_of_now_are_shifted() {
        let shifted = later("at: {{ dateInZone \"15 04\" now \"UTC\" }} now").unwrap();
        assert_eq!(
            shifted,
            format!(
                "at: {{{{ dateInZone \"15 04\" (dateModify \"+{CLOCK_SHIFT}s\" now) \"UTC\" }}}} now"
            )
        );
        assert_eq!(
            later(
                "now {{ .Values.now }} {{ $now }} {{ \"a now b\" }} {{`{{ now }}`}} {{/* by now */}}"
            ),
            None
        );
    }
}
