//! Works through a stream's documents on several threads, in batches so that little is kept for each.

use std::iter::Flatten;
use std::vec;

use crate::diagnostic::Result;
use crate::k8s::manifest::Source;
use crate::parallel;

const LARGEST_BATCH: usize = 64;
/// Enough that a few large documents do not leave threads idle.
const BATCHES_PER_THREAD: usize = 16;

/// Frees each batch once it has been passed.
pub type Gathered<R> = Flatten<vec::IntoIter<Vec<R>>>;

/// What `work` finds in each document, or the first error, in stream order.
pub fn gather<'a, Found: IntoIterator<Item: Send>>(
    sources: &[Source<'a>],
    threads: usize,
    work: impl Fn(usize, &Source<'a>) -> Result<Found> + Sync,
) -> Result<Gathered<Found::Item>> {
    let size = (sources.len() / threads / BATCHES_PER_THREAD).clamp(1, LARGEST_BATCH);
    let starts: Vec<usize> = (0..sources.len()).step_by(size).collect();
    let batches = parallel::map(&starts, threads, |start| {
        let mut found = Vec::new();
        for (position, source) in sources.iter().enumerate().skip(*start).take(size) {
            found.extend(work(position, source)?);
        }
        found.shrink_to_fit();
        Ok(found)
    });
    Ok(batches
        .into_iter()
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .flatten())
}
