//! `BECALM_LOG`: a log on stderr of each Helm call, API request and decision.

use tracing_subscriber::filter::{EnvFilter, filter_fn};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use super::{console, environment};
use crate::diagnostic::Diagnostic;
use crate::screen;

/// The variable is a level such as `debug`, or a filter such as `becalm::plan=debug`. `1` and `true` mean `debug`.
pub fn start() {
    let Some(setting) = environment::variable("BECALM_LOG") else {
        return;
    };
    let directives = match setting.as_str() {
        "1" | "true" => "debug",
        "0" | "false" => return,
        directives => directives,
    };
    let wanted = match EnvFilter::try_new(directives) {
        Ok(wanted) => wanted,
        Err(error) => {
            let warning = Diagnostic::new(format!("BECALM_LOG is ignored: {error}"));
            return console::warning(&warning.hint("try BECALM_LOG=debug"));
        }
    };
    // A library's own log may quote a token or the body of a request.
    let only_becalm = filter_fn(|event| event.target().starts_with("becalm::"));
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(|| screen::Stderr)
        .log_internal_errors(false);
    let _ = tracing_subscriber::registry()
        .with(wanted)
        .with(only_becalm)
        .with(lines)
        .try_init();
}
