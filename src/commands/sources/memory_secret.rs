//! The Secret `becalm.RELEASE.memory` of a render under `--live`. This is a stored format.
//!
//! | Key | Value |
//! |---|---|
//! | `memory` | see `replay/record/memory.rs` |
//! | `commit` | under Argo CD, the commit that the objects last changed with. Without this key, `lookup` was on |
//! | `rotated` | the requests for a new value that have been met, one on each line |

use serde_json::{Value, json};

use crate::diagnostic::{Diagnostic, Result};
use crate::digest::ReleaseKey;
use crate::helm::{CommandLine, chartify};
use crate::k8s::{self, Object, config};
use crate::release::Release;
use crate::replay::Memory;

const COMMIT: &str = "commit";
const ROTATED: &str = "rotated";
/// `kubectl apply` copies an object into an annotation, which holds 256 KiB. The memory is in base64 there.
const ROOM: usize = 250 * 1024 / 4 * 3;

pub struct MemorySecret {
    pub memory: Memory,
    /// As it is in the Secret, so that an unchanged memory stays the same byte for byte.
    packed: Vec<u8>,
    pub commit: Option<String>,
    pub rotated: Vec<String>,
}

/// Under helmfile's patches a chart is rendered twice, and each render has a memory of its own.
pub fn identity(release: &Release, line: &CommandLine) -> Value {
    if !chartify::is_first_render(line) {
        return Memory::secret_of(release);
    }
    k8s::identity(
        "Secret",
        &release.namespace,
        &format!("becalm.{}.unpatched", release.name),
    )
}

impl MemorySecret {
    /// `None` if the memory is too large.
    pub fn new(memory: Memory, commit: Option<String>) -> Result<Option<Self>> {
        Ok(memory.pack(ROOM)?.map(|packed| Self {
            memory,
            packed,
            commit,
            rotated: Vec::new(),
        }))
    }

    pub fn read(live: &Value) -> Result<Self> {
        let content = config::content(live);
        let text = |key| Some(String::from_utf8_lossy(content.get(key)?).into_owned());
        let packed = content
            .get(Memory::KEY)
            .map(|it| it.to_vec())
            .unwrap_or_default();
        let mut memory = Memory::unpack(&packed)
            .map_err(|problem| Diagnostic::new(format!("cannot use {}: {problem}", live.id())))?;
        // Once a memory is applied, every render has the same key.
        memory.key.get_or_insert(ReleaseKey::from_uid(live.uid()));
        let rotated = text(ROTATED).unwrap_or_default();
        Ok(Self {
            memory,
            packed,
            commit: text(COMMIT),
            rotated: rotated.lines().map(String::from).collect(),
        })
    }

    /// The Secret's `data`.
    pub fn data(&self) -> Value {
        let mut data = json!({Memory::KEY: config::encode_bytes(&self.packed)});
        if let Some(commit) = &self.commit {
            data[COMMIT] = config::encode_bytes(commit.as_bytes()).into();
        }
        if !self.rotated.is_empty() {
            data[ROTATED] = config::encode_bytes(self.rotated.join("\n").as_bytes()).into();
        }
        data
    }
}
