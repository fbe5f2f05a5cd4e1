//! Child processes that hear becalm's signals, so that becalm can outlive them and clean up.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Mutex, PoisonError};
use std::thread;

use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;
use tempfile::TempDir;

use crate::diagnostic::{Context, Diagnostic, Result};

static CHILDREN: Mutex<Vec<Pid>> = Mutex::new(Vec::new());
static CAUGHT: AtomicI32 = AtomicI32::new(0);

pub const PRIVATE_PREFIX: &str = "becalm-run-";
/// The path of a socket is limited to about a hundred bytes.
const LONGEST_TEMP_DIR: usize = 64;

/// From now on a signal goes to the children, and becalm stops at its next [`check_interrupt`].
pub fn forward_signals() -> Result<()> {
    let mut signals = SignalsInfo::<WithOrigin>::new([SIGINT, SIGTERM, SIGHUP, SIGQUIT])
        .context("cannot handle signals")?;
    thread::spawn(move || {
        for origin in &mut signals {
            CAUGHT.store(origin.signal, Ordering::SeqCst);
            // The terminal has already sent its Ctrl-C to the children.
            let forwarded = origin.signal != SIGINT || origin.process.is_some();
            for child in CHILDREN
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .iter()
                .filter(|_| forwarded)
            {
                let _ = Signal::from_named_raw(origin.signal)
                    .map(|signal| kill_process(*child, signal));
            }
        }
    });
    Ok(())
}

pub fn check_interrupt() -> Result<()> {
    if CAUGHT.load(Ordering::SeqCst) == 0 {
        Ok(())
    } else {
        Err(Diagnostic::new("interrupted"))
    }
}

/// Lets becalm go on after a signal, until the next one.
pub fn forget_interrupt() {
    CAUGHT.store(0, Ordering::SeqCst);
}

/// A folder that only this user can enter, and that goes when it is dropped.
pub fn private_folder() -> Result<TempDir> {
    let parent =
        Some(std::env::temp_dir()).filter(|parent| parent.as_os_str().len() <= LONGEST_TEMP_DIR);
    let owner_only = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    let folder = tempfile::Builder::new()
        .prefix(PRIVATE_PREFIX)
        .permissions(owner_only)
        .tempdir_in(parent.unwrap_or("/tmp".into()));
    folder.context("cannot create a temporary folder")
}

pub struct Running {
    child: Child,
    input: Vec<u8>,
}

/// Starts a command. It gets `input` on stdin, if there is any.
pub fn spawn(command: &mut Command, input: Option<&[u8]>) -> Result<Running> {
    check_interrupt()?;
    if input.is_some() {
        command.stdin(Stdio::piped());
    }
    let child = command
        .spawn()
        .context(format!("cannot run {}", command.get_program().display()))?;
    CHILDREN
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .push(Pid::from_child(&child));
    Ok(Running {
        child,
        input: input.unwrap_or_default().to_vec(),
    })
}

impl Running {
    pub fn wait(mut self) -> Result<Output> {
        let pid = Pid::from_child(&self.child);
        if let Some(mut stdin) = self.child.stdin.take() {
            // A child may exit without reading its input; its status tells.
            thread::spawn(move || stdin.write_all(&self.input));
        }
        let output = self.child.wait_with_output();
        CHILDREN
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .retain(|other| *other != pid);
        output.context("cannot wait for a child process")
    }
}

/// Runs a command and gives its stdout. `name` stands for it in an error.
pub fn capture(name: &str, command: &mut Command, input: &[u8]) -> Result<String> {
    stdout_of(
        name,
        spawn(
            command.stdout(Stdio::piped()).stderr(Stdio::piped()),
            Some(input),
        )?
        .wait()?,
    )
}

pub fn stdout_of(name: &str, output: Output) -> Result<String> {
    check_interrupt()?;
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        let telling: Vec<&str> = stderr
            .lines()
            .filter(|line| !line.contains("found symbolic link"))
            .collect();
        return Err(
            Diagnostic::new(format!("{name} failed ({})", output.status))
                .detail(telling.join("\n").trim()),
        );
    }
    String::from_utf8(output.stdout).context(format!("cannot read what {name} printed"))
}

/// As a shell reports it.
pub fn exit_code(status: ExitStatus) -> u8 {
    status
        .code()
        .or(status.signal().map(|signal| 128 + signal))
        .map_or(1, |code| code as u8)
}
