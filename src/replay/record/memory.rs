//! The *memory*: what one `helm template` leaves for the next, where no Helm release stores that render. This is a
//! stored format.
//!
//! Under `--live` it is a Secret of the manifest. Under helmfile's patches it is a file of the chart that helmfile
//! makes, and Helm stores that. It is JSON in gzip:
//!
//! ```text
//! {"version": 2, "record": {…}, "objects": […], "digest": "5c1f0e3a9b7d2c44", "run_id": "1766764800", "key": "v1:9f86…"}
//! ```

use std::io::{Read, Write};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use super::format::Record;
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::digest::{Digest, ReleaseKey};
use crate::k8s::{Object, manifest};
use crate::release::{EarlierRender, Revision, StoredRecord, stored_file};
use crate::yaml::path::items;

/// Version 1 has no key.
const FORMAT_VERSION: u64 = 2;

#[derive(Clone)]
pub struct Memory {
    pub record: Record,
    /// With the hooks, and without CRDs. Empty if there was no room for them.
    pub objects: Vec<Value>,
    /// Of all the objects.
    digest: String,
    /// The token that the Jobs with `becalm/run: always` were named by.
    pub run_id: String,
    /// Under `--live`. The first memories had none.
    pub key: Option<ReleaseKey>,
}

fn digest_of(objects: &[Value]) -> String {
    Digest::of_bytes(json!(objects).to_string().as_bytes()).mark(&Default::default())
}

impl Memory {
    /// Its name in a chart.
    pub const FILE: &str = "becalm-memory";

    pub fn new(record: Record, objects: &[Value], run_id: &str) -> Self {
        let mut kept = objects.to_vec();
        kept.retain(|object| !object.is_definition());
        Self {
            record,
            objects: kept,
            digest: digest_of(objects),
            run_id: run_id.into(),
            key: None,
        }
    }

    pub fn is_of(&self, objects: &[Value]) -> bool {
        self.digest == digest_of(objects)
    }

    pub fn has_values(&self) -> bool {
        !self.record.draws.is_empty() || !self.record.pins.is_empty()
    }

    /// In at most `room` bytes, without the objects if need be. `None` if even that is too large.
    pub fn pack(&self, room: usize) -> Result<Option<Vec<u8>>> {
        for objects in [&self.objects[..], &[]] {
            let json = json!({
                "version": FORMAT_VERSION,
                "record": self.record.to_json(),
                "objects": objects,
                "digest": self.digest,
                "run_id": self.run_id,
                "key": self.key.and_then(ReleaseKey::to_text),
            });
            let mut packed = GzEncoder::new(Vec::new(), Compression::default());
            let attempt = "cannot pack the generated values";
            packed
                .write_all(json.to_string().as_bytes())
                .context(attempt)?;
            let packed = packed.finish().context(attempt)?;
            if packed.len() <= room {
                return Ok(Some(packed));
            }
        }
        Ok(None)
    }

    /// A parser's message could quote a generated value, so the error gives none.
    pub fn unpack(packed: &[u8]) -> Result<Self> {
        let damaged = || Diagnostic::new("it is damaged");
        let mut text = Vec::new();
        let mut reader = GzDecoder::new(packed).take(manifest::MAX_BYTES as u64);
        reader.read_to_end(&mut text).map_err(|_| damaged())?;
        let json: Value = serde_json::from_slice(&text).map_err(|_| damaged())?;
        if json["version"].as_u64().ok_or_else(damaged)? > FORMAT_VERSION {
            return Err(Diagnostic::new("it is from a later becalm"));
        }
        let record = Record::from_json(json["record"].to_string().as_bytes());
        Ok(Self {
            record: record.map_err(|_| damaged())?,
            objects: items(&json["objects"])
                .filter(|it| it.is_object())
                .cloned()
                .collect(),
            digest: json.text("digest").into(),
            run_id: json.text("run_id").into(),
            key: ReleaseKey::parse(json.text("key")),
        })
    }

    /// The one in the chart that Helm stored with a revision, if it has one.
    pub fn in_revision(revision: &Revision) -> Option<Result<Self>> {
        stored_file(&revision.chart, Self::FILE).map(|file| Self::unpack(&file))
    }

    /// For a baseline.
    pub fn as_earlier_render(&self) -> EarlierRender {
        EarlierRender {
            objects: self.objects.clone(),
            record: Some(StoredRecord::Json(self.record.to_json())),
            ..EarlierRender::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gzip(text: &str) -> Vec<u8> {
        let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
        packed.write_all(text.as_bytes()).unwrap();
        packed.finish().unwrap()
    }

    #[test]
    fn version_1_opens() {
        let text = r#"{"version": 1, "record": {"version": 1, "values": "v"}, "objects": [{"kind": "Secret"}],
            "digest": "d", "run_id": "7"}"#;
        let memory = Memory::unpack(&gzip(text)).unwrap();
        assert_eq!(memory.objects, [json!({"kind": "Secret"})]);
        assert_eq!(
            [memory.record.values, memory.digest, memory.run_id],
            ["v", "d", "7"]
        );
    }

    #[test]
    fn a_later_version_is_told_from_damage() {
        let problem = |packed: &[u8]| Memory::unpack(packed).err().unwrap().to_string();
        assert_eq!(
            problem(&gzip(r#"{"version": 3}"#)),
            "it is from a later becalm"
        );
        assert_eq!(problem(&gzip(r#"{"version": 1}"#)), "it is damaged");
        assert_eq!(problem(b"plain"), "it is damaged");
    }

    #[test]
    fn the_objects_go_first_where_room_is_short() {
        let noise: Vec<String> = (0..500u32).map(|it| digest_of(&[it.into()])).collect();
        let objects = [json!({"data": noise})];
        let memory = Memory::new(Record::default(), &objects, "");
        let within = |room| Some(Memory::unpack(&memory.pack(room).unwrap()?).unwrap());
        assert_eq!(within(100_000).unwrap().objects, objects);
        let small = within(1000).unwrap();
        assert!(small.objects.is_empty() && small.is_of(&objects));
        assert!(within(10).is_none());
    }
}
