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

pub use super::folder::private_folder;
use crate::diagnostic::{Context, Diagnostic, Result};

static CHILDREN: Mutex<Vec<Pid>> = Mutex::new(Vec::new());
static CAUGHT: AtomicI32 = AtomicI32::new(0);

/// From now on a signal goes to the children, and becalm stops at its next [`check_interrupt`].
pub fn forward_signals() -> Result<()> {
    let mut handled = vec![SIGINT, SIGTERM, SIGQUIT];
    // As under `nohup`. With a handler here, the children would no longer ignore it either.
    if !is_ignored(SIGHUP) {
        handled.push(SIGHUP);
    }
    let mut signals = SignalsInfo::<WithOrigin>::new(handled).context("cannot handle signals")?;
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

#[allow(unsafe_code)]
fn is_ignored(signal: i32) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only fills in the current one.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut current) == 0
            && current.sa_sigaction == libc::SIG_IGN
    }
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
    pub(super) fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub fn wait(mut self) -> Result<Output> {
        let pid = self.pid();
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
