//! Makes plans fit into one comment on a pull request, and says what that leaves out.

use serde::{Deserialize, Serialize};

use super::markdown::code;
use super::some;

/// GitHub takes 65,536 characters. The rest is for what a pipeline puts around the report.
pub(super) const LIMIT: usize = 63_000;
const WAY_OUT: &str = "`--explain` or JSON has everything";

/// The plan of one release in Markdown, in the parts that may be left out.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Page {
    /// These three are for a table of releases, and are plain text.
    pub chart: String,
    pub tally: String,
    pub attention: Vec<String>,
    /// The heading, and what needs attention.
    pub top: String,
    /// The table of objects, and the steps.
    pub overview: String,
    pub diffs: Vec<Diff>,
    /// The objects whose diff is left out.
    pub left_out: Vec<String>,
    pub digest: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Diff {
    pub object: String,
    pub text: String,
}

impl Page {
    pub fn text(&self) -> String {
        let mut parts = vec![self.top.clone(), self.overview.clone()];
        if !self.left_out.is_empty() {
            let objects = some(self.left_out.iter().map(|object| code(object)));
            parts.push(format!(
                "**Left out to fit a comment:** the diff of {objects}. {WAY_OUT}.\n"
            ));
        }
        parts.extend(self.diffs.iter().map(|diff| diff.text.clone()));
        parts.extend(
            self.digest
                .as_ref()
                .map(|it| format!("Digest: {}\n", code(it))),
        );
        parts.retain(|part| !part.is_empty());
        parts.join("\n")
    }

    fn leave_out_longest_diff(&mut self) -> bool {
        let longest = (0..self.diffs.len()).max_by_key(|at| self.diffs[*at].text.len());
        let diff = longest.map(|at| self.diffs.remove(at));
        diff.map(|diff| self.left_out.push(diff.object)).is_some()
    }

    /// The overview goes first, since the top has what needs attention.
    fn leave_out_more(&mut self) -> bool {
        let note = |what| format!("**Left out to fit a comment:** {what}. {WAY_OUT}.\n");
        let (short, shortest) = (note("the changes"), note("this plan"));
        if self.top == shortest {
            return false;
        }
        self.left_out.clear();
        if self.overview == short {
            self.overview.clear();
            self.top = shortest;
        } else {
            self.overview = short;
        }
        true
    }
}

/// Shortens the longest page until all fit, beside `other` bytes of text. No overview goes while any diff is left.
pub(super) fn fit(pages: &mut [Page], other: usize) {
    let mut lengths: Vec<usize> = pages.iter().map(|page| page.text().len()).collect();
    for shorten in [Page::leave_out_longest_diff, Page::leave_out_more] {
        let mut open: Vec<usize> = (0..pages.len()).collect();
        while other + lengths.iter().sum::<usize>() > LIMIT
            && let Some(longest) = open.iter().copied().max_by_key(|at| lengths[*at])
        {
            if shorten(&mut pages[longest]) {
                lengths[longest] = pages[longest].text().len();
            } else {
                open.retain(|at| *at != longest);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn page(overview: usize, diffs: &[usize]) -> Page {
        let diff = |length: &usize| Diff {
            object: format!("ConfigMap/of-{length}"),
            text: "x".repeat(*length),
        };
        Page {
            top: "deleted: PersistentVolumeClaim/files\n".into(),
            overview: "y".repeat(overview),
            diffs: diffs.iter().map(diff).collect(),
            ..Page::default()
        }
    }

    #[test]
    fn the_longest_diff_goes_first_and_is_named() {
        let mut pages = [page(10, &[100, 70_000]), page(10, &[200])];
        fit(&mut pages, 0);
        assert!(pages[0].text().contains("the diff of `ConfigMap/of-70000`"));
        assert_eq!(pages.map(|page| page.diffs.len()), [1, 1]);
    }

    #[test]
    fn what_needs_attention_outlasts_the_changes() {
        let mut pages = vec![page(5_000, &[3_000; 20]); 40];
        fit(&mut pages, 10_000);
        let texts = Vec::from_iter(pages.iter().map(Page::text));
        assert!(texts.concat().len() <= 53_000);
        assert!(
            texts
                .iter()
                .all(|it| it.contains("files") && it.contains("Left out"))
        );
    }
}
