//! Finds what looks like the host name of an Indexed Job's pod: `JOB-INDEX.SUBDOMAIN`.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

/// The index is a number, or is filled in by a shell, by Kubernetes or by a format string. So may the subdomain be.
static HOST: LazyLock<Regex> = LazyLock::new(|| {
    let placeholder = r"\$[A-Za-z_0-9]+|\$?\{[^{}\s]*\}|\$\(+[^()\n]*\)+|%[ds]";
    Regex::new(&format!(
        r"([A-Za-z0-9_.-]+)-(?:[0-9]+|{placeholder})\.(?:([a-z0-9-]+)|[$\{{%])"
    ))
    .expect("a fixed pattern")
});

pub struct Host<'t> {
    /// Where the Job's name stands in the text.
    pub job: Range<usize>,
    /// `None` if it is filled in at run time.
    pub domain: Option<&'t str>,
}

pub fn hosts(text: &str) -> impl Iterator<Item = Host<'_>> {
    HOST.captures_iter(text).filter_map(|found| {
        Some(Host {
            job: found.get(1)?.range(),
            domain: found.get(2).map(|domain| domain.as_str()),
        })
    })
}
