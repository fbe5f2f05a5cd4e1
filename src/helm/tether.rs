//! Keeps a Helm that is applying from outliving becalm, and lets becalm pause and stop it.
//!
//! The *tether* is a second becalm process, called [`NAME`]. It reads Helm's process ID from a pipe, and waits for the
//! pipe's end, which comes however becalm dies. Then it ends Helm.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicI32, Ordering};
use std::time::{Duration, Instant};
use std::{fs, thread};

use rustix::process::{Pid, Signal, kill_process, test_kill_process};

use super::process;
use crate::diagnostic::{Context, Result};

pub const NAME: &str = "becalm-tether";
/// After SIGTERM, Helm marks its revision as failed. It goes on applying until it has, so it does not get long.
const TIME_TO_END: Duration = Duration::from_secs(3);
const PAUSE: Duration = Duration::from_millis(20);

/// The process ID of the Helm that is tied, or 0.
static TIED: AtomicI32 = AtomicI32::new(0);

/// It is to be dropped once Helm has ended.
pub(super) struct Tether(Child);

impl Tether {
    pub fn start() -> Result<Self> {
        let attempt = "cannot start the process that ends Helm with becalm";
        let mut command = Command::new(std::env::current_exe().context(attempt)?);
        command.arg0(NAME).stdin(Stdio::piped());
        command.stdout(Stdio::null()).stderr(Stdio::null());
        command.spawn().map(Self).context(attempt)
    }

    pub fn tie(&mut self, helm: Pid) {
        TIED.store(helm.as_raw_pid(), Ordering::SeqCst);
        if let Some(pipe) = &mut self.0.stdin {
            let _ = pipe.write_all(helm.as_raw_pid().to_string().as_bytes());
        }
    }
}

impl Drop for Tether {
    fn drop(&mut self) {
        TIED.store(0, Ordering::SeqCst);
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Holds the tied Helm where it is.
pub fn pause_helm() {
    signal_helm(Signal::STOP);
}

pub fn continue_helm() {
    signal_helm(Signal::CONT);
}

/// It gets no time to record its failure, since it would go on applying meanwhile.
pub fn kill_helm() {
    signal_helm(Signal::KILL);
}

fn signal_helm(signal: Signal) {
    if let Some(helm) = Pid::from_raw(TIED.load(Ordering::SeqCst)) {
        signal_all(&with_descendants(helm), signal);
    }
}

/// The tether's side.
pub fn serve() {
    // A Ctrl-C reaches this process too, and becalm may be killed afterwards.
    let _ = process::forward_signals();
    let Some(helm) = parse(&io::read_to_string(io::stdin()).unwrap_or_default()) else {
        return;
    };
    let mut left = with_descendants(helm);
    signal_all(&left, Signal::TERM);
    let deadline = Instant::now() + TIME_TO_END;
    while !left.is_empty() && Instant::now() < deadline {
        thread::sleep(PAUSE);
        left.retain(|pid| test_kill_process(*pid).is_ok());
    }
    signal_all(&left, Signal::KILL);
}

fn parse(digits: &str) -> Option<Pid> {
    Pid::from_raw(digits.parse().ok().filter(|number| *number > 0)?)
}

fn signal_all(processes: &[Pid], signal: Signal) {
    for pid in processes {
        let _ = kill_process(*pid, signal);
    }
}

/// Under `helm secrets` or a wrapper script, the Helm that applies is a descendant. Only Linux lists those.
fn with_descendants(pid: Pid) -> Vec<Pid> {
    let mut all = vec![pid];
    let threads = fs::read_dir(format!("/proc/{}/task", pid.as_raw_pid()));
    for thread in threads.into_iter().flatten().flatten() {
        let children = fs::read_to_string(thread.path().join("children")).unwrap_or_default();
        for child in children.split_whitespace().filter_map(parse) {
            all.extend(with_descendants(child));
        }
    }
    all
}
