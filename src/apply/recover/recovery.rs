//! Frees a release that becalm's own Helm left pending, when it was killed or lost the cluster.
//!
//! Any machine can tell such a release by its heartbeat, which takes a while. The machine that deployed knows at once:
//! each deploy keeps a note in the user's cache folder, under a lock that its Helm inherits. A note that can be locked
//! belongs to processes that are gone.
//!
//! This comes before there is a plan, since Helm renders nothing for a pending release.

use std::env;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use rustix::io::{FdFlags, fcntl_setfd};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tempfile::NamedTempFile;

use crate::apply::during::heartbeat::{self, Pulse};
use crate::apply::helm_record;
use crate::apply::own_revision::now;
use crate::apply::waiter::Progress;
use crate::diagnostic::Result;
use crate::release::{History, Revision, RevisionStatus, Store};

/// How long Helm may take to date an upgrade once it is let go.
const SECONDS_TO_DATE: i64 = 5;
const NOTE_PREFIX: &str = "deploy-";

/// The release that a note is about.
#[derive(PartialEq, Serialize, Deserialize)]
struct Subject {
    server: String,
    namespace: String,
    release: String,
}

/// What a note says. Times are in seconds since the epoch.
#[derive(Serialize, Deserialize)]
struct Entry {
    subject: Subject,
    revision: u64,
    opened_at: i64,
    resumed_at: i64,
}

impl Entry {
    /// A revision with another date is somebody else's. Helm dates an install before it renders, and an upgrade after.
    fn is_of(&self, revision: &Revision) -> bool {
        let earliest = if revision.status == RevisionStatus::PendingInstall {
            self.opened_at
        } else {
            self.resumed_at
        };
        revision.number == self.revision
            && (earliest..=self.resumed_at + SECONDS_TO_DATE).contains(&revision.deployed_at)
    }
}

impl Subject {
    fn of(store: Store) -> Self {
        Self {
            server: store.cluster.server(),
            namespace: store.cluster.namespace.clone(),
            release: store.name.into(),
        }
    }
}

fn folder() -> Option<PathBuf> {
    let cache = match env::var_os("XDG_CACHE_HOME") {
        Some(cache) if !cache.is_empty() => PathBuf::from(cache),
        _ => env::home_dir()?.join(".cache"),
    };
    Some(cache.join("becalm"))
}

/// The note of one deploy. Where none can be written, a pending release is left to the user, as with plain Helm.
pub struct Note {
    file: Option<NamedTempFile>,
    opened_at: i64,
}

impl Note {
    /// Must come before Helm starts.
    pub fn open() -> Self {
        let open = |folder: PathBuf| -> io::Result<NamedTempFile> {
            fs::create_dir_all(&folder)?;
            let file = tempfile::Builder::new()
                .prefix(NOTE_PREFIX)
                .tempfile_in(folder)?;
            file.as_file().lock()?;
            fcntl_setfd(&file, FdFlags::empty())?;
            Ok(file)
        };
        Self {
            file: folder().and_then(|folder| open(folder).ok()),
            opened_at: now(),
        }
    }

    pub fn opened_at(&self) -> i64 {
        self.opened_at
    }

    /// Must come at the moment that Helm is let go.
    pub fn write(&self, store: Store, revision: u64) {
        let opened_at = self.opened_at;
        let entry = json!(Entry {
            subject: Subject::of(store),
            revision,
            opened_at,
            resumed_at: now()
        });
        if let Some(file) = &self.file {
            let _ = file.as_file().write_all(entry.to_string().as_bytes());
        }
    }

    /// After a failure, the note stays unless Helm is seen to have recorded that failure.
    pub fn close_after_failure(self, store: Store) {
        let Some(file) = self.file else {
            return;
        };
        let is_written = file
            .as_file()
            .metadata()
            .is_ok_and(|metadata| metadata.len() > 0);
        let is_recorded = || {
            store
                .history()
                .is_ok_and(|history| !history.is_in_progress())
        };
        if is_written && !is_recorded() {
            let _ = file.keep();
        }
    }
}

/// Marks the release's pending revision as failed, as Helm would have, if its deploy is dead. True if the release is
/// worth reading again.
pub fn free_release(store: Store, history: &History, progress: Progress) -> Result<bool> {
    let pending = history.latest().filter(|latest| latest.status.is_pending());
    let here = read_notes(store, pending);
    let Some(revision) = pending.map(|pending| pending.number) else {
        return Ok(false);
    };
    let Some(record) = helm_record::find(store, revision)? else {
        return Ok(false);
    };
    let cause = match here {
        Here::Running => return Ok(false),
        Here::CutOff => "was cut off on this machine",
        Here::Unknown => match heartbeat::listen(store.cluster, &record, progress)? {
            Pulse::Dead => "was cut off",
            Pulse::Ended => return Ok(true),
            Pulse::Alive | Pulse::NotBecalms => return Ok(false),
        },
    };
    if helm_record::mark_failed(store, record)? {
        progress(&format!(
            "revision {revision} {cause}, and is now marked as failed"
        ));
    }
    Ok(true)
}

/// What the notes on this machine say of a pending revision.
enum Here {
    /// Its Helm is there, even if its becalm was killed and the heartbeat has stopped.
    Running,
    CutOff,
    Unknown,
}

/// Also removes the notes that are of no more use.
fn read_notes(store: Store, pending: Option<&Revision>) -> Here {
    let mut here = Here::Unknown;
    for path in note_paths() {
        let Ok(file) = File::open(&path) else {
            continue;
        };
        let is_in_use = file.try_lock().is_err();
        // A note without an entry is of a deploy that has not let its Helm go.
        let is_of_pending = match serde_json::from_reader::<_, Entry>(&file) {
            Ok(entry) if entry.subject != Subject::of(store) => continue,
            Ok(entry) => pending.is_some_and(|pending| entry.is_of(pending)),
            Err(_) => false,
        };
        match (is_of_pending, is_in_use) {
            (true, true) => return Here::Running,
            (true, false) => here = Here::CutOff,
            (false, true) => {}
            (false, false) => drop(fs::remove_file(path)),
        }
    }
    here
}

fn note_paths() -> Vec<PathBuf> {
    let Some(Ok(files)) = folder().map(fs::read_dir) else {
        return Vec::new();
    };
    files
        .flatten()
        .filter(|file| file.file_name().to_string_lossy().starts_with(NOTE_PREFIX))
        .map(|file| file.path())
        .collect()
}
