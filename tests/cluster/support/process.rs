//! Child processes and folders that never outlive the test process, however it ends.

use std::ffi::OsStr;
use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, LazyLock, Mutex};
use std::thread::{self, JoinHandle};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tempfile::TempDir;

/// A shell that acts when its input closes, which the kernel sees to even after a SIGKILL.
struct Cleaner(Child);

impl Cleaner {
    fn new(action: &str, argument: impl AsRef<OsStr>) -> Self {
        let mut shell = Command::new("bash");
        shell
            .args(["-c", &format!("read -r; {action}"), "cleaner"])
            .arg(argument);
        shell
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        Self(shell.process_group(0).spawn().unwrap())
    }
}

impl Drop for Cleaner {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.0.wait();
    }
}

/// A new folder that is removed when the test process ends.
pub fn scratch_folder(prefix: &str) -> PathBuf {
    static ROOT: LazyLock<(PathBuf, Cleaner)> = LazyLock::new(|| {
        let root = TempDir::with_prefix("becalm-tests-").unwrap().keep();
        // The pause lets the servers that write there die first.
        let cleaner = Cleaner::new(r#"sleep 1; rm -rf "$1""#, &root);
        (root, cleaner)
    });
    TempDir::with_prefix_in(prefix, &ROOT.0).unwrap().keep()
}

/// Writes a file that only its owner can read, and can run if it starts with `#!`.
pub fn write_private(path: &Path, text: &str) {
    let is_script = text.starts_with("#!");
    if is_script {
        // A file that this process opened for writing cannot be run while another thread's fork still holds it.
        let mut writer = Process::spawn(Command::new("tee").arg(path), text);
        assert!(writer.child.wait().unwrap().success());
    } else {
        fs::write(path, text).unwrap();
    }
    let mode = if is_script { 0o700 } else { 0o600 };
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

/// All that a pipe has given so far.
struct Capture {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Capture {
    fn new(mut pipe: impl Read + Send + 'static) -> Self {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let sink = Arc::clone(&bytes);
        let reader = thread::spawn(move || {
            let mut buffer = [0; 8192];
            while let Ok(length @ 1..) = pipe.read(&mut buffer) {
                sink.lock().unwrap().extend_from_slice(&buffer[..length]);
            }
        });
        Self { bytes, reader }
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock().unwrap()).into_owned()
    }
}

/// A child in a process group of its own. Dropping it kills the whole group.
pub struct Process {
    child: Child,
    stdout: Capture,
    stderr: Capture,
    cleaner: Option<Cleaner>,
}

impl Process {
    pub fn spawn(command: &mut Command, input: &str) -> Self {
        // Memory is plentiful and processor time is not.
        command.env("GOGC", "400");
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(0);
        let mut child = command
            .spawn()
            .unwrap_or_else(|error| panic!("{:?}: {error}", command.get_program()));
        let cleaner = Some(Cleaner::new(
            r#"kill -KILL -- "-$1""#,
            child.id().to_string(),
        ));
        let stdout = Capture::new(child.stdout.take().unwrap());
        let stderr = Capture::new(child.stderr.take().unwrap());
        // A command is free to exit without reading its input.
        let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
        Self {
            child,
            stdout,
            stderr,
            cleaner,
        }
    }

    pub fn stdout(&self) -> String {
        self.stdout.text()
    }

    pub fn stderr(&self) -> String {
        self.stderr.text()
    }

    pub fn status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }

    /// Whether every process that shared the child's output has let go of it.
    pub fn output_closed(&self) -> bool {
        self.stdout.reader.is_finished() && self.stderr.reader.is_finished()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn kill_children(&self) {
        for thread in fs::read_dir(format!("/proc/{}/task", self.child.id())).unwrap() {
            let children = fs::read_to_string(thread.unwrap().path().join("children"));
            for child in children.unwrap().split_whitespace() {
                kill_process(Pid::from_raw(child.parse().unwrap()).unwrap(), Signal::KILL).unwrap();
            }
        }
    }

    pub fn signal_group(&self, signal: Signal) {
        kill_process_group(Pid::from_child(&self.child), signal).unwrap();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        drop(self.cleaner.take());
        let _ = self.child.wait();
    }
}
