//! Reads a manifest from a file or from stdin.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::path::Path;

use crate::diagnostic::{Context, Diagnostic, Place, Result};
use crate::k8s::manifest::MAX_BYTES;

pub fn read(file: Option<&Path>) -> Result<String> {
    let file = file.filter(|file| *file != Path::new("-"));
    let attempt = format!(
        "cannot read {}",
        file.map_or("the input".into(), Path::to_string_lossy)
    );
    let source = file
        .map_or_else(
            || io::stdin().as_fd().try_clone_to_owned().map(File::from),
            File::open,
        )
        .context(&attempt)?;
    let size = source.metadata().context(&attempt)?.len() as usize;
    let mut input = Vec::with_capacity(size.min(MAX_BYTES) + 1);
    if size <= MAX_BYTES {
        source
            .take(MAX_BYTES as u64 + 1)
            .read_to_end(&mut input)
            .context(&attempt)?;
    }
    if size.max(input.len()) > MAX_BYTES {
        return Err(Diagnostic::new(format!(
            "the input is larger than the limit of {} MiB",
            MAX_BYTES >> 20
        )));
    }
    String::from_utf8(input).map_err(|error| {
        let line =
            memchr::memchr_iter(b'\n', &error.as_bytes()[..error.utf8_error().valid_up_to()])
                .count()
                + 1;
        let place = Place {
            line: Some(line),
            ..Place::default()
        };
        Diagnostic::new(format!("{attempt}: it is not UTF-8"))
            .at(place)
            .hint("save it as UTF-8, not as UTF-16 or Latin-1")
    })
}
