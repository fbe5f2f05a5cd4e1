//! Runs a command for one cluster in a becalm of its own, the *worker*.
//!
//! A cluster can hang a request, Helm, or a credential plugin under either. A process group is the one thing that can
//! be ended with all that it has started, and that is then sure to write nothing more.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::{CommandExt, parent_id};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{env, thread};

use rustix::process::{Pid, Signal, kill_current_process_group, kill_process_group};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::clusters::{Destination, FOR_ONE_CLUSTER};
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::helm::process;

/// Holds the process id of the becalm that waits for the report.
const PARENT_VARIABLE: &str = "BECALM_WORKER_OF";
/// Time beyond `--timeout` in which a worker that is alive says what it was waiting for.
const GRACE: Duration = Duration::from_secs(5);
/// How often an interrupt, a timeout or the death of the parent is looked for: too short for anyone to notice.
const TICK: Duration = Duration::from_millis(100);

/// What a command has to say about one cluster.
#[derive(Default, Serialize, Deserialize)]
pub struct Report {
    pub code: u8,
    /// A few words for the summary.
    pub result: String,
    pub text: String,
    pub json: Value,
    pub warnings: Vec<String>,
    pub errors: Vec<String>,
}

impl From<Diagnostic> for Report {
    fn from(error: Diagnostic) -> Self {
        Self {
            code: 1,
            errors: vec![error.to_string()],
            ..Self::default()
        }
    }
}

/// Whether this process is a worker.
pub fn is_worker() -> bool {
    env::var(PARENT_VARIABLE).is_ok_and(|parent| parent == parent_id().to_string())
}

/// No signal to the parent's group reaches a worker, so it sees to its own end if the parent is killed.
pub fn end_with_parent() {
    thread::spawn(|| {
        while is_worker() {
            thread::sleep(TICK);
        }
        let _ = kill_current_process_group(Signal::KILL);
    });
}

/// `input` is the worker's stdin, and `say` gets each line of its stderr.
pub fn run(destination: &Destination, input: &[u8], say: impl Fn(&str)) -> Result<Report> {
    process::check_interrupt()?;
    let timeout = destination.line.timeout()?;
    // A worker that is killed cannot remove its temporary files.
    let folder = process::private_folder()?;
    let (stdin, mut feed) = io::pipe().context("cannot pass stdin on")?;
    let input = input.to_vec();
    thread::spawn(move || feed.write_all(&input));
    let mut command = Command::new(env::current_exe().context("cannot find becalm's own program")?);
    command
        .arg0("becalm")
        .args(destination.line.arguments())
        .process_group(0);
    command
        .env(PARENT_VARIABLE, std::process::id().to_string())
        .env("TMPDIR", folder.path());
    command.envs(destination.helm.iter().map(|helm| ("BECALM_HELM", helm)));
    if destination.is_named {
        for (_, variable) in FOR_ONE_CLUSTER {
            command.env_remove(variable);
        }
    }
    command
        .stdin(stdin)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.spawn().context("cannot start a worker")?;
    let printed = listen(&mut child, timeout, say);
    if printed.is_err() {
        let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
    }
    let status = child.wait().context("cannot wait for a worker")?;
    serde_json::from_str(&printed?)
        .map_err(|_| Diagnostic::new(format!("becalm ended without a result ({status})")))
}

enum Heard {
    Progress(String),
    Report(String),
}

/// Gives the line that the worker prints at its end.
fn listen(child: &mut Child, timeout: Duration, say: impl Fn(&str)) -> Result<String> {
    let (sender, heard) = mpsc::channel();
    if let (Some(stdout), Some(stderr)) = (child.stdout.take(), child.stderr.take()) {
        let progress = sender.clone();
        thread::spawn(move || {
            let mut lines = BufReader::new(stderr)
                .split(b'\n')
                .map_while(std::result::Result::ok);
            lines.try_for_each(|line| {
                progress.send(Heard::Progress(String::from_utf8_lossy(&line).into()))
            })
        });
        thread::spawn(move || {
            sender
                .send(Heard::Report(BufReader::new(stdout).lines().next()?.ok()?))
                .ok()
        });
    }
    let (started, mut report) = (Instant::now(), None);
    loop {
        match heard.recv_timeout(TICK) {
            Ok(Heard::Progress(line)) => say(&line),
            Ok(Heard::Report(line)) => report = Some(line),
            // An agent that a credential plugin has started may keep stderr open for good.
            Err(RecvTimeoutError::Timeout) if report.is_none() => {}
            Err(_) => return Ok(report.unwrap_or_default()),
        }
        if report.is_none() {
            process::check_interrupt()?;
            if started.elapsed() > timeout.saturating_add(GRACE) {
                return Err(Diagnostic::new(format!("timed out after {timeout:?}"))
                    .detail("The cluster, Helm or a credential plugin did not answer in time.")
                    .hint("run the command again to finish, with a longer --timeout if the cluster is only slow"));
            }
        }
    }
}
