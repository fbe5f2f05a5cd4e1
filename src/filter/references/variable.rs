//! What the name of an environment variable says about its value.

/// Words which say that a variable holds something other than the name of a Job, as in `JOB_HOST`.
const OTHER_THINGS: &[&str] = &[
    "HOST",
    "HOSTNAME",
    "URL",
    "URI",
    "ADDR",
    "ADDRESS",
    "ENDPOINT",
    "SERVICE",
    "SERVICEACCOUNT",
    "SVC",
    "ACCOUNT",
    "IMAGE",
    "NAMESPACE",
    "CONTAINER",
    "DAEMONSET",
    "POD",
    "QUEUE",
    "COMMAND",
    "CMD",
    "SCRIPT",
    "ARG",
    "ARGUMENT",
    "TYPE",
    "MODE",
    "PASSWORD",
    "PASS",
    "TOKEN",
    "KEY",
    "DSN",
    "DIR",
    "PATH",
    "FILE",
];

/// Words that may end either sort of name: `JOB_DB_USER` is an account, but `JOB_CREATE_USER` a Job.
const UNCLEAR_THINGS: &[&str] = &[
    "USER",
    "USERNAME",
    "ROLE",
    "GROUP",
    "DB",
    "DATABASE",
    "SCHEMA",
    "TABLE",
    "BUCKET",
    "TOPIC",
    "SECRET",
    "CONFIGMAP",
];

/// Words that add nothing: `JOB_NAME` says what `JOB` does.
const FILLERS: [&str; 3] = ["NAME", "NAMES", "ID"];

pub enum Content {
    /// `DEPENDENCY_JOBS`
    JobNames,
    /// `JOB_HOST`, `CRONJOB_NAME`
    SomethingElse,
    /// `JOB_DB_USER`, `TARGET`
    Unclear,
}

/// Judges a name in upper case.
///
/// `SERVICE_INIT_JOB` names a Job and `JOB_SERVICE` does not, so only the words after the last `JOB` can say no.
pub fn content_of(variable: &str) -> Content {
    let (before_job, rest) = match variable.rsplit_once("JOB") {
        Some((before, after)) => (Some(before), after),
        None => (None, variable),
    };
    let mut words_from_end = rest
        .rsplit(['_', '-', '.'])
        .filter(|word| !FILLERS.contains(word));
    let last = words_from_end.next().unwrap_or_default();
    let other_thing_earlier = words_from_end.any(|word| is_among(OTHER_THINGS, word));

    if is_among(OTHER_THINGS, last) {
        return Content::SomethingElse;
    }
    match before_job {
        None if other_thing_earlier => Content::SomethingElse,
        None => Content::Unclear,
        Some(before) if before.trim_end_matches('_').ends_with("CRON") => Content::SomethingElse,
        Some(_) if other_thing_earlier || is_among(UNCLEAR_THINGS, last) => Content::Unclear,
        Some(_) => Content::JobNames,
    }
}

/// Whether the table has the word or its singular.
fn is_among(table: &[&str], word: &str) -> bool {
    table.contains(&word)
        || word
            .strip_suffix('S')
            .is_some_and(|singular| table.contains(&singular))
}
