//! Holds back what a Helm prints until it is known to be the one that deploys.
//!
//! becalm may start Helm several times for one command, and may give it a copy of the chart. The
//! user must see each line once, and never an error about the copy. Warnings and the prompts of a
//! credential plugin cannot wait, so stderr passes at once up to Helm's first `Error:`.

use std::collections::HashSet;
use std::io::{self, IsTerminal, PipeReader, Read, Write};
use std::process::Command;
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rustix::io::{FdFlags, fcntl_setfd};

use super::dry_run::DryRun;
use crate::screen;
use crate::secrets::seen;

/// An agent that a credential plugin has started may keep stderr open after Helm has gone.
const STDERR_PATIENCE: Duration = Duration::from_secs(1);

/// The lines of stderr that this process has passed on before a Helm was released.
static SHOWN: Mutex<Option<HashSet<Vec<u8>>>> = Mutex::new(None);

pub struct HeldOutput {
    held: Arc<Mutex<Held>>,
    stdout_reader: JoinHandle<()>,
    stderr_closed: Receiver<()>,
}

#[derive(Default)]
struct Held {
    is_released: bool,
    keeps_stdout: bool,
    /// Texts that are taken out of stdout, which then waits for Helm's end.
    secrets: Vec<String>,
    /// So does the stdout of a dry run.
    dry_run: Option<DryRun>,
    stdout: Vec<u8>,
    error: Vec<u8>,
    is_too_large: bool,
}

/// What is known of a Helm's output once it has ended.
pub struct Finished {
    /// What was not shown.
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// Whether Helm said that it could not store the revision for its size.
    pub is_too_large: bool,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl HeldOutput {
    /// Takes over the command's stdout and stderr. The command must be dropped once it is spawned.
    pub fn attach(command: &mut Command, secrets: Vec<String>) -> io::Result<Self> {
        let ((stdout, stdout_writer), (stderr, stderr_writer)) = (io::pipe()?, io::pipe()?);
        command.stdout(stdout_writer).stderr(stderr_writer);
        // Helm 4 colours its status only for a terminal, which it no longer sees.
        let has_a_choice = ["HELM_COLOR", "NO_COLOR"]
            .iter()
            .any(|name| std::env::var_os(name).is_some());
        if io::stdout().is_terminal() && !has_a_choice {
            command.env("HELM_COLOR", "always");
        }
        // Helm inherits the reading ends, so that a write cannot kill it if becalm is killed.
        fcntl_setfd(&stdout, FdFlags::empty())?;
        fcntl_setfd(&stderr, FdFlags::empty())?;
        let held = Arc::new(Mutex::new(Held {
            secrets,
            ..Held::default()
        }));
        let (for_stdout, for_stderr) = (held.clone(), held.clone());
        let stdout_reader =
            thread::spawn(move || each_chunk(stdout, |chunk| lock(&for_stdout).on_stdout(chunk)));
        let (closed, stderr_closed) = mpsc::channel();
        thread::spawn(move || {
            each_chunk(stderr, |chunk| lock(&for_stderr).on_stderr(chunk));
            let _ = closed.send(());
        });
        Ok(Self {
            held,
            stdout_reader,
            stderr_closed,
        })
    }

    /// Prints what was held, and from now on whatever comes.
    pub fn release(&self) {
        let mut held = lock(&self.held);
        held.is_released = true;
        held.on_stdout(b"");
        let _ = screen::Stderr.write_all(&std::mem::take(&mut held.error));
    }

    /// Must come before the release.
    pub fn set_dry_run(&self, dry_run: Option<DryRun>) {
        lock(&self.held).dry_run = dry_run;
    }

    /// Stdout is for becalm, even after the release.
    pub fn keep_stdout(&self) {
        lock(&self.held).keeps_stdout = true;
    }

    /// Once Helm has ended.
    pub fn finish(self) -> Finished {
        let _ = self.stdout_reader.join();
        let _ = self.stderr_closed.recv_timeout(STDERR_PATIENCE);
        let mut held = lock(&self.held);
        for secret in std::mem::take(&mut held.secrets) {
            held.stdout = String::from_utf8_lossy(&held.stdout)
                .replace(&secret, "")
                .into_bytes();
        }
        if let Some(dry_run) = held.dry_run.take() {
            let printed = String::from_utf8_lossy(&held.stdout);
            held.stdout = seen::with(|redactor| dry_run.redact(&printed, redactor)).into_bytes();
        }
        held.on_stdout(b"");
        Finished {
            stdout: std::mem::take(&mut held.stdout),
            stderr: std::mem::take(&mut held.error),
            is_too_large: held.is_too_large,
        }
    }
}

/// Helm's storage passes on the words of the API server, and its exit status does not tell one failure from another.
fn says_too_large(line: &str) -> bool {
    line.contains("create: failed to create")
        && (line.contains("Too long") || line.contains("too large"))
}

fn each_chunk(mut pipe: PipeReader, mut take: impl FnMut(&[u8])) {
    let mut buffer = vec![0; 1 << 16];
    loop {
        match pipe.read(&mut buffer) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Ok(0) | Err(_) => return,
            Ok(length) => take(&buffer[..length]),
        }
    }
}

/// A closed stdout or stderr is no reason to stop a deploy.
impl Held {
    fn on_stdout(&mut self, chunk: &[u8]) {
        self.stdout.extend(chunk);
        let waits_for_the_end = !self.secrets.is_empty() || self.dry_run.is_some();
        if self.is_released && !waits_for_the_end && !self.keeps_stdout {
            let _ = screen::whole(&self.stdout);
            self.stdout.clear();
        }
    }

    fn on_stderr(&mut self, chunk: &[u8]) {
        for line in chunk.split_inclusive(|byte| *byte == b'\n') {
            if !self.error.is_empty() || line.starts_with(b"Error:") {
                self.error.extend(line);
            }
            self.is_too_large |= says_too_large(&String::from_utf8_lossy(line));
            if !self.is_released {
                if !self.error.is_empty() {
                    continue;
                }
                let is_prompt = !line.ends_with(b"\n");
                if !is_prompt && !lock(&SHOWN).get_or_insert_default().insert(line.to_vec()) {
                    continue;
                }
            }
            let _ = screen::Stderr.write_all(line);
        }
    }
}
