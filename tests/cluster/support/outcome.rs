//! What a command printed, and what it did to the namespace.

use std::fmt;
use std::process::ExitStatus;

use rustix::process::Signal;
use serde_json::Value;

use super::objects::{Object, Snapshot};
use super::process::Process;
use super::release::Release;
use super::{NONE, wait_for};

/// A command that has been started. Dropping it kills the command and its children.
pub struct Running {
    pub(super) release: Release,
    pub(super) command: String,
    pub(super) before: Snapshot,
    pub(super) process: Process,
}

impl Running {
    /// Waits for something that must happen while the command is still running.
    #[track_caller]
    pub fn until<T>(&mut self, what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
        wait_for(what, || {
            let found = probe();
            let ended = self.process.status();
            assert!(
                ended.is_none(),
                "`{}` ended while waiting for {what}:\n{}",
                self.command,
                self.process.stderr()
            );
            found
        })
    }

    /// Waits for the node to start a pod with this image.
    #[track_caller]
    pub fn until_pod(&mut self, image: &str) {
        let release = self.release.clone();
        self.until(&format!("a pod of {image}"), || {
            release.unfinished_pods(image).pop()
        });
    }

    /// Waits for `word` on stderr.
    #[track_caller]
    pub fn until_it_says(&mut self, word: &str) {
        wait_for(&format!("{word:?} on stderr"), || {
            let (ended, stderr) = (self.process.status(), self.process.stderr());
            assert!(
                ended.is_none(),
                "`{}` ended while waiting for it to say {word:?}:\n{stderr}",
                self.command
            );
            stderr.contains(word).then_some(())
        });
    }

    /// Signals the command alone, not its children.
    pub fn signal(&self, signal: Signal) {
        self.process.signal(signal);
    }

    /// Kills the command's own children, and neither the command nor theirs.
    pub fn kill_children(&self) {
        self.process.kill_children();
    }

    /// Signals the whole process group, as a terminal does.
    pub fn press_ctrl_c(&self) {
        self.process.signal_group(Signal::INT);
    }

    /// `STOP` and `CONT` for the whole process group stand for a laptop's sleep.
    pub fn signal_with_children(&self, signal: Signal) {
        self.process.signal_group(signal);
    }

    /// As when a CI runner is cut off.
    pub fn kill_with_children(&self) {
        self.process.signal_group(Signal::KILL);
    }

    /// Waits for the command, and for any child that it left behind with its output.
    #[track_caller]
    pub fn finish(mut self) -> Outcome {
        let process = &mut self.process;
        let status = wait_for(&self.command, || {
            process.status().filter(|_| process.output_closed())
        });
        let (stdout, stderr) = (process.stdout(), process.stderr());
        let after = self.release.snapshot();
        let outcome = Outcome {
            command: self.command,
            status,
            stdout,
            stderr,
            before: self.before,
            after,
        };
        // The test runner shows this only for a test that fails.
        println!("{outcome}");
        outcome
    }
}

pub struct Outcome {
    command: String,
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    pub before: Snapshot,
    pub after: Snapshot,
}

impl fmt::Display for Outcome {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let stdout: String = self.stdout.chars().take(4000).collect();
        write!(
            out,
            "$ {}\n{stdout}{}[{}]",
            self.command, self.stderr, self.status
        )
    }
}

/// Assertions, which can be chained.
impl Outcome {
    #[track_caller]
    pub fn exited(self, code: i32) -> Self {
        assert_eq!(
            self.status.code(),
            Some(code),
            "the exit status of `{}`",
            self.command
        );
        self
    }

    #[track_caller]
    pub fn succeeded(self) -> Self {
        self.exited(0)
    }

    #[track_caller]
    pub fn failed(self) -> Self {
        assert!(!self.status.success(), "`{}` succeeded", self.command);
        self
    }

    /// Each word is on stderr.
    #[track_caller]
    pub fn said(self, words: &[&str]) -> Self {
        for word in words {
            assert!(self.stderr.contains(word), "stderr lacks {word:?}");
        }
        self
    }

    /// Each word is on stdout.
    #[track_caller]
    pub fn printed(self, words: &[&str]) -> Self {
        for word in words {
            assert!(self.stdout.contains(word), "stdout lacks {word:?}");
        }
        self
    }

    /// Exactly these workloads got another pod template, and exactly these Jobs ran.
    #[track_caller]
    pub fn caused(self, restarts: &[&str], jobs: &[&str]) -> Self {
        assert_eq!(self.restarted(), restarts, "the workloads that restarted");
        assert_eq!(self.new_jobs(), jobs, "the Jobs that ran");
        self
    }

    #[track_caller]
    pub fn changed_nothing(self) -> Self {
        assert_eq!(self.changed(), NONE, "the objects that changed");
        self
    }

    /// It exited with 1, changed nothing, and named these things.
    #[track_caller]
    pub fn refused(self, words: &[&str]) -> Self {
        self.exited(1).changed_nothing().said(words)
    }
}

/// Observations. Lists are sorted.
impl Outcome {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).expect("JSON on stdout")
    }

    /// The workloads, as `Kind/name`, that were there before and now have another pod template.
    pub fn restarted(&self) -> Vec<String> {
        let has_new_template = |new: &&Object| {
            new.kind() != "Job"
                && self
                    .before
                    .get(&new.id())
                    .is_some_and(|old| old.pod_template() != new.pod_template())
        };
        self.after
            .iter()
            .filter(|object| object.is_released())
            .filter(has_new_template)
            .map(Object::id)
            .collect()
    }

    /// The Jobs that were created, hooks apart, by the name that the chart gave them.
    pub fn new_jobs(&self) -> Vec<&str> {
        let is_new = |job: &&Object| {
            job.is_released() && self.before.iter().all(|old| old.uid() != job.uid())
        };
        self.after
            .of_kind("Job")
            .filter(is_new)
            .map(Object::chart_name)
            .collect()
    }

    /// The objects of a release that came, went, were replaced or have other content.
    pub fn changed(&self) -> Vec<String> {
        let released = self
            .before
            .iter()
            .chain(self.after.iter())
            .filter(|object| object.is_released());
        let mut ids: Vec<String> = released
            .map(Object::id)
            .filter(|id| !self.kept(id))
            .collect();
        ids.sort();
        ids.dedup();
        ids
    }

    /// Whether `Kind/name` is still the same object, with the same content.
    pub fn kept(&self, id: &str) -> bool {
        let both = self.before.get(id).zip(self.after.get(id));
        both.is_some_and(|(old, new)| old.uid() == new.uid() && old.content() == new.content())
    }

    /// Whether `Kind/name` was deleted and created.
    #[track_caller]
    pub fn replaced(&self, id: &str) -> bool {
        self.before[id].uid() != self.after[id].uid()
    }
}
