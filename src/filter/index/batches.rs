//! Works through a stream's documents on several threads.
//!
//! A thread takes a batch of documents at a time and keeps one list of results for it, which needs far less memory
//! than a list for each document.

use std::iter::Flatten;
use std::vec;

use crate::diagnostic::Result;
use crate::k8s::manifest::Source;
use crate::parallel;

/// Documents in a batch. Larger batches save little more memory, and share the work out less evenly.
const LARGEST_BATCH: usize = 64;
/// Enough that a few large documents do not leave threads idle.
const BATCHES_PER_THREAD: usize = 16;

/// Results in stream order. Each batch is freed once the iterator has passed it.
pub type Gathered<R> = Flatten<vec::IntoIter<Vec<R>>>;

/// What `work` finds in each document, given its number, or else the first error in stream order.
pub fn gather<'a, Found: IntoIterator<Item: Send>>(
    sources: &[Source<'a>],
    threads: usize,
    work: impl Fn(usize, &Source<'a>) -> Result<Found> + Sync,
) -> Result<Gathered<Found::Item>> {
    let size = (sources.len() / threads / BATCHES_PER_THREAD).clamp(1, LARGEST_BATCH);
    let starts: Vec<usize> = (0..sources.len()).step_by(size).collect();
    let batches = parallel::map(&starts, threads, |start| {
        let mut found = Vec::new();
        for (document, source) in sources.iter().enumerate().skip(*start).take(size) {
            found.extend(work(document, source)?);
        }
        found.shrink_to_fit();
        Ok(found)
    });
    let batches: Vec<_> = batches.into_iter().collect::<Result<_>>()?;
    Ok(batches.into_iter().flatten())
}
