//! Finds what looks like the host name of an Indexed Job's pod.
//!
//! Such a name is `JOB-INDEX.SUBDOMAIN`, as in `train-0.workers` or `train-${i}.workers`, so it changes when the Job is
//! renamed.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

/// The index is a number, or is filled in by a shell, by Kubernetes or by a format string. So may the subdomain be.
static POD_HOST: LazyLock<Regex> = LazyLock::new(|| {
    let placeholder = r"\$[A-Za-z_0-9]+|\$?\{[^{}\s]*\}|\$\(+[^()\n]*\)+|%[ds]";
    Regex::new(&format!(
        r"([A-Za-z0-9_.-]+)-(?:[0-9]+|{placeholder})\.(?:([a-z0-9-]+)|[$\{{%])"
    ))
    .expect("a fixed pattern")
});

pub struct PodHost<'t> {
    /// Where the Job's name stands in the text.
    pub job: Range<usize>,
    /// `None` if it is filled in at run time.
    pub subdomain: Option<&'t str>,
}

pub fn find(text: &str) -> impl Iterator<Item = PodHost<'_>> {
    POD_HOST.captures_iter(text).filter_map(|found| {
        Some(PodHost {
            job: found.get(1)?.range(),
            subdomain: found.get(2).map(|subdomain| subdomain.as_str()),
        })
    })
}
