//! Whether Helm can store a revision with its record.

use std::io::{self, Write};

use base64::prelude::*;
use flate2::Compression;
use flate2::write::GzEncoder;

use super::format::Record;
use crate::replay::instrument::ChartCopy;
use crate::replay::render::Render;

/// A Secret holds 1 MiB, and Helm puts base64 into it. The rest is for the values, the notes, the
/// filter's marks and the error of this estimate.
const MAX_PACKED_BYTES: usize = (1 << 20) / 4 * 3 * 95 / 100;
/// A smaller record is within the error of the estimate, and is not worth giving up.
const NEGLIGIBLE_BYTES: usize = 1 << 10;

/// Packs the revision roughly as Helm does, but only if it is large enough for that to matter.
pub fn fits(copy: &ChartCopy, record: &Record, render: &Render) -> bool {
    let record = record.to_template();
    let files = || copy.stored_files().chain([record.as_bytes()]);
    let hooks = || {
        render
            .log
            .files
            .values()
            .filter(|_| !render.log.is_verbatim)
    };
    let texts = || hooks().chain([&render.stream]);
    let unpacked = files()
        .map(<[u8]>::len)
        .chain(texts().map(String::len))
        .sum::<usize>();
    if unpacked < MAX_PACKED_BYTES / 4 * 3 || record.len() < NEGLIGIBLE_BYTES {
        return true;
    }
    packed_size(files(), texts().map(String::as_str)).is_ok_and(|size| size <= MAX_PACKED_BYTES)
}

/// How many bytes Helm can store beside a chart of plain text.
pub fn room_beside(files: &str, manifest: &str) -> usize {
    packed_size([files.as_bytes()], [manifest])
        .map_or(0, |size| MAX_PACKED_BYTES.saturating_sub(size))
}

/// Helm stores a chart's files in base64, and manifests as they are.
fn packed_size<'a>(
    files: impl IntoIterator<Item = &'a [u8]>,
    manifests: impl IntoIterator<Item = &'a str>,
) -> io::Result<usize> {
    let mut packed = GzEncoder::new(Vec::new(), Compression::default());
    for file in files {
        packed.write_all(BASE64_STANDARD.encode(file).as_bytes())?;
    }
    for manifest in manifests {
        serde_json::to_writer(&mut packed, manifest)?;
    }
    Ok(packed.finish()?.len())
}
