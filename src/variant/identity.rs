//! What makes an object part of a release's baseline or canary: its name and its labels.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde_json::Value;

use crate::diagnostic::Diagnostic;
use crate::digest::{Digest, HashKey, NAME_DIGITS};
use crate::k8s::kinds::IN_VARIANTS;
use crate::k8s::{Object, marks, selector};
use crate::release::Release;

/// Tells what `variant up` made from what a user has labelled to be cleaned with it.
const MANAGER: &str = "becalm";

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Variant {
    /// A fresh copy of what is deployed
    Baseline,
    /// A copy of what an upgrade would deploy
    Canary,
}

impl Variant {
    pub fn name(self) -> &'static str {
        match self {
            Self::Baseline => "baseline",
            Self::Canary => "canary",
        }
    }

    /// `<base>-<variant>`. A name that is cut gets a hash of the whole, so that it stays distinct.
    pub fn name_for(self, kind: &str, base: &str) -> String {
        let limit = IN_VARIANTS
            .iter()
            .find(|row| row.1 == kind)
            .map_or(usize::MAX, |row| row.2);
        let whole = format!("{base}-{self}");
        if whole.len() <= limit {
            return whole;
        }
        let suffix = format!(
            "-{}-{self}",
            &Digest::of_bytes(base.as_bytes()).mark(&HashKey::default())[..NAME_DIGITS]
        );
        base[..base.floor_char_boundary(limit - suffix.len())]
            .trim_end_matches(['-', '.'])
            .to_owned()
            + &suffix
    }
}

impl Display for Variant {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

/// The objects of one variant of a release, or of both.
#[derive(Clone, Copy)]
pub struct VariantSet<'a> {
    pub release: &'a Release,
    /// `None` for both.
    pub variant: Option<Variant>,
}

impl VariantSet<'_> {
    fn labels(&self) -> impl Iterator<Item = (&str, &str)> {
        let Release { name, namespace } = self.release;
        let variant = self.variant.map(|variant| (marks::VARIANT, variant.name()));
        [
            (marks::VARIANT_RELEASE, name.as_str()),
            (marks::VARIANT_NAMESPACE, namespace),
        ]
        .into_iter()
        .chain(variant)
    }

    pub fn selector(&self) -> String {
        selector::query(self.labels())
    }

    pub fn mark(&self, object: &mut Value) {
        for (key, value) in self.labels() {
            object.set_label(key, value);
        }
        object.set_label(marks::MANAGED_BY, MANAGER);
    }

    /// What a Helm release has taken over is that release's, whatever its labels say.
    pub fn contains(&self, live: &Value) -> bool {
        self.labels()
            .all(|(key, value)| live.label(key) == Some(value))
            && live.label(marks::VARIANT).is_some()
            && live.annotation(marks::RELEASE_NAME).is_none()
    }

    /// Whether `variant up` made the object.
    pub fn has_made(&self, live: &Value) -> bool {
        self.contains(live) && is_from_up(live)
    }
}

/// Whether `variant up` made the object, for whichever release.
pub(super) fn is_from_up(live: &Value) -> bool {
    live.label(marks::MANAGED_BY) == Some(MANAGER)
}

/// How many pods a variant has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Replicas {
    Count(u16),
    Percent(u16),
}

impl Replicas {
    /// A share is rounded up, and is one pod even of a primary that has none.
    pub fn beside(self, primary: u64) -> u64 {
        match self {
            Self::Count(count) => count.into(),
            Self::Percent(percent) => primary.saturating_mul(percent.into()).div_ceil(100).max(1),
        }
    }
}

impl FromStr for Replicas {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        let replicas = match text.strip_suffix('%') {
            Some(share) => share
                .parse()
                .ok()
                .filter(|percent| *percent > 0)
                .map(Self::Percent),
            None => text.parse().ok().map(Self::Count),
        };
        replicas.ok_or_else(|| {
            Diagnostic::new(format!(
                "--replicas takes a number such as 2 or a percentage such as 10%, not `{text}`"
            ))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_names_are_cut_and_stay_distinct() {
        let [first, second] =
            ["a", "b"].map(|end| Variant::Canary.name_for("Service", &("x".repeat(62) + end)));
        assert_eq!((first.len(), second.len()), (63, 63));
        assert!(first != second && first.ends_with("-canary"));
        assert_eq!(
            Variant::Baseline.name_for("Secret", &"x".repeat(63)),
            "x".repeat(63) + "-baseline"
        );
    }

    #[test]
    fn a_share_of_the_primary_is_rounded_up() {
        for (text, primary, expected) in [
            ("10%", 11, 2),
            ("50%", 4, 2),
            ("1%", 0, 1),
            ("200%", 2, 4),
            ("0", 9, 0),
        ] {
            assert_eq!(
                text.parse::<Replicas>()
                    .map(|replicas| replicas.beside(primary)),
                Ok(expected),
                "{text}"
            );
        }
        for text in ["", "%", "0%", "-1", "1.5", "two", "99999999999"] {
            assert!(text.parse::<Replicas>().is_err(), "{text}");
        }
    }
}
