//! The *note* by which the machine that deployed knows at once that its deploy is dead.
//!
//! Each deploy keeps one in the user's cache folder, under a lock that its Helm inherits. A note that can be locked
//! belongs to processes that are gone.

use std::env;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use rustix::io::{FdFlags, fcntl_setfd};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tempfile::NamedTempFile;

use crate::apply::own_revision::now;
use crate::plan::recovery::Here;
use crate::release::{Revision, RevisionStatus, Store};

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
    pub(in crate::apply) fn write(&self, store: Store, revision: u64) {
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
    pub(in crate::apply) fn close_after_failure(self, store: Store) {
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

/// Also removes the notes that are of no more use.
pub(super) fn read_all(store: Store, pending: Option<&Revision>) -> Here {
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
