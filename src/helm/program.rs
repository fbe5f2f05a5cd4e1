//! Finds the real Helm, and offers becalm in its place.

use std::ffi::OsString;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::{env, fs, thread};

use rustix::io::Errno;
use rustix::process::{WaitId, WaitIdOptions, waitid};

use super::command_line::CommandLine;
use super::folder::{self, PrivateFolder};
use super::held_output::HeldOutput;
use super::process;
use super::tether::Tether;
use crate::diagnostic::{Context, Diagnostic, Result};

/// Called by this name, becalm acts as `becalm helm`.
pub const SHIM_NAME: &str = "helm";

/// Helm's variables that override a kubeconfig. An empty one counts as unset.
const CLUSTER_VARIABLES: [&str; 8] = [
    "HELM_KUBEAPISERVER",
    "HELM_KUBEASGROUPS",
    "HELM_KUBEASUSER",
    "HELM_KUBECAFILE",
    "HELM_KUBECONTEXT",
    "HELM_KUBEINSECURE_SKIP_TLS_VERIFY",
    "HELM_KUBETLS_SERVER_NAME",
    "HELM_KUBETOKEN",
];

/// The major version of Helm. One after 4 is taken for 4.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Major {
    Three,
    Four,
}

/// Gives the variables for a Helm that is about to start.
type Variables = Box<dyn Fn() -> Vec<(&'static str, OsString)> + Send>;
#[derive(Clone, Copy)]
pub struct Version {
    pub numbers: [u32; 3],
}

#[derive(Clone)]
pub struct Helm {
    program: PathBuf,
    /// PATH without becalm's shims, so that nothing under Helm comes back to becalm.
    path: OsString,
    variables: Arc<Mutex<Option<Variables>>>,
    version: Arc<OnceLock<Result<Version>>>,
}

impl Helm {
    /// `preferred` is a name or a path; the default is `helm`.
    pub fn find(preferred: Option<&Path>) -> Result<Self> {
        let folders = env::split_paths(&env::var_os("PATH").unwrap_or_default())
            .filter(|entry| !folder::is_private(entry))
            .collect::<Vec<_>>();
        let path = env::join_paths(folders).context("cannot read PATH")?;
        let name = preferred.unwrap_or(Path::new(SHIM_NAME));
        let own = fs::canonicalize(own_path()?).ok();
        let found = which::which_in_all(name, Some(&path), env::current_dir().unwrap_or_default());
        let program = found
            .into_iter()
            .flatten()
            .find(|program| fs::canonicalize(program).ok() != own)
            .ok_or_else(|| {
                Diagnostic::new(format!(
                    "cannot find Helm: there is no `{}` on PATH",
                    name.display()
                ))
                .hint("install Helm 3 or 4, or name the program in BECALM_HELM")
            })?;
        Ok(Self {
            program,
            path,
            variables: Arc::default(),
            version: Arc::default(),
        })
    }

    /// Every Helm on PATH.
    pub fn all() -> Vec<Self> {
        which::which_all(SHIM_NAME)
            .into_iter()
            .flatten()
            .filter_map(|program| Self::find(Some(&program)).ok())
            .collect()
    }

    pub fn program(&self) -> &Path {
        &self.program
    }

    /// A KUBECONFIG among these variables takes the place of `--kubeconfig`.
    pub fn set_variables(
        &self,
        variables: impl Fn() -> Vec<(&'static str, OsString)> + Send + 'static,
    ) {
        *self
            .variables
            .lock()
            .unwrap_or_else(PoisonError::into_inner) = Some(Box::new(variables));
    }

    /// The same Helm, for which this kubeconfig alone counts, and which caches what it learns in that folder.
    pub fn with_only(&self, kubeconfig: &Path, cache: &Path) -> Self {
        let mut variables = Vec::from(CLUSTER_VARIABLES.map(|name| (name, OsString::new())));
        variables.push(("KUBECONFIG", kubeconfig.into()));
        variables.push(("KUBECACHEDIR", cache.into()));
        let helm = Self {
            variables: Arc::default(),
            ..self.clone()
        };
        helm.set_variables(move || variables.clone());
        helm
    }

    fn variables(&self) -> Vec<(&'static str, OsString)> {
        let source = self
            .variables
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        source.as_ref().map(|source| source()).unwrap_or_default()
    }

    pub fn command(&self, arguments: &[String]) -> Command {
        // Flags are left out: their values may be secrets.
        let subcommand = CommandLine::parse(arguments).subcommand().to_owned();
        tracing::debug!(subcommand, "running Helm");
        let mut command = Command::new(&self.program);
        let variables = self.variables();
        if variables.iter().any(|(name, _)| *name == "KUBECONFIG") {
            let mut line = CommandLine::parse(arguments);
            line.remove(&["kubeconfig"]);
            command.args(line.arguments());
        } else {
            command.args(arguments);
        }
        command.envs(variables).env("PATH", &self.path);
        command
    }

    /// Runs Helm on becalm's own streams.
    pub fn run(&self, line: &CommandLine) -> Result<Output> {
        process::spawn(&mut self.command(&line.arguments()), None)?.wait()
    }

    /// The same for a Helm that applies: it ends with becalm, and prints above the status lines.
    pub fn run_tethered(&self, line: &CommandLine) -> Result<Output> {
        let mut tether = Tether::start()?;
        let mut command = self.command(&line.arguments());
        let held = HeldOutput::attach(&mut command, Vec::new()).context("cannot open a pipe")?;
        held.release();
        let running = process::spawn(&mut command, None)?;
        tether.tie(running.pid());
        drop(command);
        let mut output = running.wait()?;
        let finished = held.finish();
        output.stdout = finished.stdout;
        output.stderr = finished.stderr;
        Ok(output)
    }

    /// Runs Helm and gives its stdout.
    pub fn ask(&self, line: &CommandLine) -> Result<String> {
        process::capture(
            &format!("`helm {}`", line.subcommand()),
            &mut self.command(&line.arguments()),
            b"",
        )
    }

    /// Whether no Helm is running. While one is paused it is becalm's only child, and a thread reaps it when it ends.
    pub fn are_all_gone() -> bool {
        let only_look = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        matches!(waitid(WaitId::All, only_look), Err(Errno::CHILD))
    }

    /// Refuses a line that becalm would misread. Helm is asked about the flags that becalm does not know.
    pub fn check(&self, line: &CommandLine) -> Result<()> {
        line.check_switches()?;
        line.check_operands(|flag| {
            // Helm shows its help unless the flag is unknown, or lacks a value.
            let answer = self.ask(&CommandLine::parse([line.subcommand(), "--help", flag]));
            process::check_interrupt()?;
            Ok(answer.is_ok())
        })
    }

    /// Lets the question for Helm's version run beside other work.
    pub fn ask_version_early(&self) {
        let helm = self.clone();
        thread::spawn(move || helm.major());
    }

    pub fn major(&self) -> Result<Major> {
        Ok(if self.version()?.numbers[0] == 3 {
            Major::Three
        } else {
            Major::Four
        })
    }

    pub fn version(&self) -> Result<Version> {
        let ask = || Version::parse(&self.ask(&CommandLine::parse(["version", "--short"]))?);
        self.version.get_or_init(ask).clone()
    }
}

impl Version {
    /// The oldest that the tests run.
    const OLDEST: [u32; 3] = [3, 9, 0];

    /// From a text such as `v3.19.0+g3d8990f`. Some builds leave out the last number.
    fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        let mut numbers = [0; 3];
        for (number, digits) in numbers
            .iter_mut()
            .zip(text.trim_start_matches('v').split(['.', '+', '-']))
        {
            *number = digits.parse().unwrap_or_default();
        }
        if numbers < Self::OLDEST {
            return Err(Diagnostic::new(format!(
                "becalm works with Helm 3.9 and later, not {text}"
            ))
            .hint("install a newer Helm, or name one in BECALM_HELM"));
        }
        Ok(Self { numbers })
    }

    /// Before this, a dry run's `lookup` finds nothing.
    pub fn has_server_dry_run(self) -> bool {
        self.numbers >= [3, 13, 0]
    }
}

pub(super) fn own_path() -> Result<PathBuf> {
    env::current_exe().context("cannot find becalm's own program")
}

/// Links to becalm under another name, by which it knows what to act as.
pub(super) fn link_to_self(link: &Path) -> Result<()> {
    symlink(own_path()?, link).context(format!("cannot create {}", link.display()))
}

/// A folder whose `helm` is becalm.
pub fn shim() -> Result<PrivateFolder> {
    let folder = process::private_folder()?;
    link_to_self(&folder.path().join(SHIM_NAME))?;
    // A tool that outlives becalm would otherwise go on with the real Helm.
    folder.keep_for_children()?;
    Ok(folder)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_helm_that_is_too_old_is_refused() {
        for text in ["v3.9.0+g7ceeda6", "v3.25", "v4.11.0-rc.1+g0123abc"] {
            assert!(Version::parse(text).is_ok(), "{text}");
        }
        assert!(Version::parse("v3.8.2+g6e3701e").is_err());
    }
}
