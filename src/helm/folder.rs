//! Temporary folders. They may hold secrets, so those of a becalm that was killed are removed by the next one.
//!
//! A folder is locked for as long as it is in use. The system lets go of that lock however its process ends.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{self, Path, PathBuf};
use std::sync::Once;
use std::{env, io};

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::geteuid;
use tempfile::TempDir;

use crate::diagnostic::{Context, Result};

const PREFIX: &str = "becalm-tmp-";
/// The path of a socket is limited to about a hundred bytes.
const LONGEST_PARENT: usize = 64;

/// A folder that only this user can enter, and that goes when it is dropped.
pub struct PrivateFolder {
    folder: TempDir,
    lock: File,
}

pub fn private_folder() -> Result<PrivateFolder> {
    static SWEEP: Once = Once::new();
    let parent = parent();
    SWEEP.call_once(|| remove_abandoned(&parent));
    PrivateFolder::create_in(&parent)
        .context("cannot create a temporary folder")
        .map_err(|error| {
            error.hint(format!(
                "set TMPDIR to a folder that you can write to, with a path of at most {LONGEST_PARENT} bytes"
            ))
        })
}

fn parent() -> PathBuf {
    match path::absolute(env::temp_dir()) {
        Ok(parent) if parent.as_os_str().len() <= LONGEST_PARENT => parent,
        _ => "/tmp".into(),
    }
}

/// Whether the path names such a folder, of this becalm or another.
pub(super) fn is_private(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.to_string_lossy().starts_with(PREFIX))
}

impl PrivateFolder {
    fn create_in(parent: &Path) -> io::Result<Self> {
        // Until a new folder is locked, another becalm may take it for abandoned.
        loop {
            let folder = tempfile::Builder::new()
                .prefix(PREFIX)
                .permissions(Permissions::from_mode(0o700))
                .tempdir_in(parent)?;
            let lock = match File::open(folder.path()) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                opened => opened?,
            };
            // On a file system without locks, no becalm gets the lock that it needs to remove the folder.
            let _ = lock.lock_shared();
            if folder.path().exists() {
                return Ok(Self { folder, lock });
            }
        }
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// If becalm is killed, the folder stays for as long as a child that starts from now on lives.
    pub(super) fn keep_for_children(&self) -> Result<()> {
        fcntl_setfd(&self.lock, FdFlags::empty()).context("cannot pass a lock on")
    }
}

/// Removes this user's folders that nobody has locked. A failure is no reason to stop a deploy.
fn remove_abandoned(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let path = entry.path();
        // This does not follow a link.
        if is_private(&path)
            && let Ok(metadata) = entry.metadata()
            && metadata.is_dir()
            && metadata.uid() == geteuid().as_raw()
            && let Ok(lock) = File::open(&path)
            && lock.try_lock().is_ok()
        {
            let _ = fs::remove_dir_all(&path);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_abandoned_folders_are_removed() {
        let parent = tempfile::tempdir().unwrap();
        let living = PrivateFolder::create_in(parent.path()).unwrap();
        let [abandoned, foreign, link] = ["becalm-tmp-killed", "becalm-notes", "becalm-tmp-link"]
            .map(|it| parent.path().join(it));
        for folder in [living.path(), &abandoned, &foreign] {
            fs::create_dir_all(folder).unwrap();
            fs::write(folder.join("values"), "token: a").unwrap();
        }
        std::os::unix::fs::symlink(&foreign, &link).unwrap();

        remove_abandoned(parent.path());
        assert!(!abandoned.exists());
        for folder in [living.path(), &foreign, &link] {
            assert!(folder.join("values").exists(), "{}", folder.display());
        }
    }
}
