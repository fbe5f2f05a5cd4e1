//! How helmfile applies patches. Its library chartify copies the chart, runs `helm template` on the copy, patches the
//! output with kustomize, and puts that in place of the copy's templates. Helm then deploys a chart of plain text.

use std::path::Path;

use super::command_line::CommandLine;

/// The folder inside the copy that the render goes to.
const OUTPUT_FOLDER: &str = "helmx.1.rendered";

/// Whether this is that `helm template`. Its chart is then a temporary copy, which becalm may add a file to.
pub fn is_first_render(line: &CommandLine) -> bool {
    let (Some(chart), Some(output)) = (line.chart(), line.value("output-dir")) else {
        return false;
    };
    line.subcommand() == "template" && Path::new(chart).join(OUTPUT_FOLDER) == Path::new(output)
}

/// Whether helmfile is about to compare or deploy. Only then does it say which cluster it means.
pub fn is_for_a_cluster(line: &CommandLine) -> bool {
    line.value("dry-run") == Some("server") || line.is_on("validate")
}
