//! Pauses Helm between rendering and applying.
//!
//! Helm runs becalm as its post-renderer under the name [`NAME`]. That process only relays the stream over a private
//! socket to the becalm that started Helm, and relays the answer back. No manifest touches the disk.

use std::env;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::{Output, Stdio};
use std::thread::{self, JoinHandle};

use rustix::process::Pid;

use super::command_line::CommandLine;
use super::dry_run::DryRun;
use super::folder::PrivateFolder;
use super::held_output::HeldOutput;
use super::program::{Helm, Major};
use super::tether::Tether;
use super::{plugin, process};
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::k8s::manifest::MAX_BYTES;

pub const NAME: &str = "becalm-relay";
const SOCKET_VARIABLE: &str = "BECALM_RELAY_SOCKET";
/// Ends a message. A stream that was cut short may still parse, and Helm would delete what is missing.
const COMPLETE: u8 = 0;

/// The post-renderer's side.
pub fn serve(stream: &str) -> Result<String> {
    let socket = env::var_os(SOCKET_VARIABLE)
        .ok_or_else(|| Diagnostic::new("only `becalm helm` runs the relay"))?;
    let mut connection = UnixStream::connect(socket).context("becalm has gone")?;
    send(&mut connection, stream).context("becalm has gone")?;
    receive(&mut connection).ok_or_else(|| Diagnostic::new("becalm stopped the deploy"))
}

fn send(connection: &mut UnixStream, stream: &str) -> io::Result<()> {
    connection.write_all(stream.as_bytes())?;
    connection.write_all(&[COMPLETE])?;
    connection.shutdown(Shutdown::Write)
}

fn receive(connection: &mut UnixStream) -> Option<String> {
    let mut bytes = Vec::new();
    connection
        .take(2 * MAX_BYTES as u64)
        .read_to_end(&mut bytes)
        .ok()?;
    bytes.pop().filter(|last| *last == COMPLETE)?;
    String::from_utf8(bytes).ok()
}

/// Where Helm's stdout and stderr go.
pub enum Streams {
    /// Into the [`Output`].
    Captured,
    /// To the user, once Helm is resumed. `secrets` are taken out of stdout.
    Held { secrets: Vec<String> },
}

/// A running Helm. Dropped before it is resumed, it fails without having applied anything.
pub struct Relay {
    pid: Pid,
    listener: UnixListener,
    connection: Option<UnixStream>,
    exit: Option<JoinHandle<Result<Output>>>,
    held: Option<HeldOutput>,
    _folder: PrivateFolder,
}

impl Relay {
    pub fn start(
        helm: &Helm,
        line: &CommandLine,
        streams: Streams,
        stdin: Option<&[u8]>,
    ) -> Result<Self> {
        let folder = process::private_folder()?;
        let (socket, plugin_folder) = (
            folder.path().join("becalm-socket"),
            folder.path().join(NAME),
        );
        let listener = UnixListener::bind(&socket).context("cannot open a private socket")?;
        plugin::write(&plugin_folder, NAME)?;
        let (mut line, takes_plugin) = (line.clone(), helm.major()? == Major::Four);
        line.add(
            "post-renderer",
            &if takes_plugin {
                NAME.into()
            } else {
                plugin_folder.join(NAME).display().to_string()
            },
        );
        let mut command = helm.command(&line.arguments());
        command.env(SOCKET_VARIABLE, &socket);
        if takes_plugin {
            plugin::link_all_into(folder.path())?;
            command.env("HELM_PLUGINS", folder.path());
        }
        let mut held = None;
        match streams {
            Streams::Captured => {
                command.stdin(Stdio::null());
                command.stdout(Stdio::piped()).stderr(Stdio::piped());
            }
            Streams::Held { secrets } => {
                let output =
                    HeldOutput::attach(&mut command, secrets).context("cannot open a pipe")?;
                output.set_dry_run(DryRun::of(&line));
                held = Some(output);
            }
        }
        let running = process::spawn(&mut command, stdin)?;
        let pid = running.pid();
        let exit = thread::spawn(move || {
            let output = running.wait();
            // Wakes `rendered`, if Helm never got that far.
            let _ = UnixStream::connect(socket);
            output
        });
        Ok(Self {
            pid,
            listener,
            connection: None,
            exit: Some(exit),
            held,
            _folder: folder,
        })
    }

    /// Waits until Helm has rendered the chart, and gives the stream; `None` if Helm ended first.
    pub fn rendered(&mut self) -> Option<String> {
        let (connection, _) = self.listener.accept().ok()?;
        receive(self.connection.insert(connection))
    }

    /// Lets Helm go on with this stream, and waits for its end.
    pub fn resume(mut self, stream: &str) -> Result<Output> {
        // Until now, Helm would have failed by itself without becalm.
        let mut tether = Tether::start()?;
        tether.tie(self.pid);
        if let Some(held) = &self.held {
            held.release();
        }
        if let Some(connection) = &mut self.connection {
            // If Helm has gone, its status tells.
            let _ = send(connection, stream);
        }
        self.finish()
    }

    /// The same, but stdout goes into the [`Output`].
    pub fn resume_unheard(self, stream: &str) -> Result<Output> {
        if let Some(held) = &self.held {
            held.keep_stdout();
        }
        self.resume(stream)
    }

    /// Waits for a Helm that is not paused.
    pub fn finish(&mut self) -> Result<Output> {
        if self.connection.is_none() {
            self.rendered();
        }
        self.connection = None;
        let lost = || Diagnostic::new("lost track of Helm");
        let exit = self.exit.take().ok_or_else(lost)?;
        let mut output = exit.join().map_err(|_| lost())??;
        if let Some(held) = self.held.take() {
            let finished = held.finish();
            if finished.is_too_large && !output.status.success() {
                return Err(too_large());
            }
            (output.stdout, output.stderr) = (finished.stdout, finished.stderr);
        }
        Ok(output)
    }
}

fn too_large() -> Diagnostic {
    Diagnostic::new("the release is over the size limit of 1 MiB for a revision that Helm stores")
        .detail(
            "becalm adds several KB to the stored chart, so plain Helm may just have fitted it in.",
        )
        .hint(
            "list the files that no template reads in the chart's .helmignore, or split the chart",
        )
}

impl Drop for Relay {
    fn drop(&mut self) {
        if self.exit.is_some() {
            let _ = self.finish();
        }
    }
}
