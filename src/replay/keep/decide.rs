//! Why did this password change? [`decide`] is the one place that says whether a value is kept.
//!
//! Its answer is a [`Reason`], which `--explain` prints. `chooser.rs` calls it for each draw, with
//! the facts that `evidence/` finds. Two things are settled before it is asked:
//!
//! - Which earlier value is this draw's: `matching/`. There is none if the call's arguments have
//!   changed, or if it is in doubt whose value it was. [`DrawFacts::displaces`] then says which.
//! - A field that adoption could trace to no draw: `pins/` keeps it whole, or reports it as lost.
//!
//! A *moment* is a draw of the time or the revision. A *wish* is any sign that the user or the chart
//! wants a new value, such as `--rotate`.

use super::reason::{Loss, Reason};
use crate::replay::adopt::verify;
use crate::replay::instrument::Product;
use crate::replay::record::{Entry, Standing};

/// All that is known of one draw. `evidence/` finds it out.
#[derive(Default)]
pub struct DrawFacts {
    /// The clock, in seconds since the epoch.
    pub now: i64,
    /// How the earlier value came to be this draw's.
    pub origin: Origin,
    /// Why the deployed value could not be read back.
    pub loss: Option<Loss>,
    /// Why the value that stood in its place is not its own.
    pub displaces: Option<Reason>,
    /// Whether the manifest shows the value, in a field that is not pinned. For a certificate, its key does not count.
    pub is_shown: bool,
    /// Whether the manifest shows a certificate's key, or a new certificate is signed with it.
    pub needs_its_key: bool,
    pub rotation_is_asked: bool,
    pub is_in_an_ignored_object: bool,
    /// Whether it is only in labels and annotations of pods with `becalm/restart: always`.
    pub only_restarts_pods: bool,
    /// Whether it is in the name of a hook that runs, or of an immutable object that changes.
    pub names_what_is_replaced: bool,
    /// Whether it is in a field that the chart looks up, and that was deployed and is gone.
    pub was_deleted: bool,
    /// Whether the chart would have kept it by `lookup`, had the values stayed the same.
    pub chart_asks_for_new: bool,
    /// Whether the live Secret has something else in its place, which cannot be taken over.
    pub is_replaced_unusably: bool,
    /// For a moment: whether the objects that hold it move on.
    pub is_outdated: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Origin {
    #[default]
    SameCall,
    MovedCall,
    ReadBack,
    LiveSecret,
    KeepValue,
}

/// `earlier` is the entry that `matching/` found for the draw.
pub fn decide(earlier: Option<&Entry>, facts: &DrawFacts) -> Reason {
    // A wish for a new value wins. Some hold only for a value that would be kept.
    let is_kept = earlier.is_some();
    for (is_wished, reason) in [
        (facts.rotation_is_asked && is_kept, Reason::Rotated),
        (facts.is_in_an_ignored_object, Reason::Ignored),
        (facts.only_restarts_pods && is_kept, Reason::RestartsAlways),
        (
            facts.names_what_is_replaced && is_kept,
            Reason::NamesWhatIsReplaced,
        ),
        (facts.was_deleted, Reason::ObjectDeleted),
        (facts.chart_asks_for_new, Reason::ChartAsks),
        (
            facts.is_replaced_unusably && is_kept,
            Reason::UnusableReplacement,
        ),
        (facts.is_outdated && is_kept, Reason::ObjectChanges),
    ] {
        if is_wished {
            return reason;
        }
    }
    let Some(earlier) = earlier else {
        return facts.displaces.unwrap_or(Reason::FirstUse);
    };
    if let Some(loss) = facts.loss {
        return Reason::Lost(loss);
    }
    if facts.is_shown && !earlier.call.is_moment() {
        match earlier.standing {
            // It may have been replaced because it leaked.
            Standing::Withdrawn => return Reason::Withdrawn,
            Standing::StandIn => return Reason::FirstUse,
            Standing::Current | Standing::Undone => {}
        }
    }
    if earlier.call.product() == Product::Certificate {
        if verify::life(&earlier.value).is_none_or(|life| is_expiring(life, facts.now)) {
            return Reason::Expiring;
        }
        if earlier.private_key.is_empty() && facts.needs_its_key {
            return Reason::KeyUnknown;
        }
    }
    match facts.origin {
        _ if earlier.standing == Standing::Undone => Reason::Reinstated,
        Origin::KeepValue => Reason::KeptOnRequest,
        Origin::SameCall => Reason::Unchanged,
        Origin::MovedCall => Reason::CallMoved,
        Origin::ReadBack => Reason::ReadBack,
        Origin::LiveSecret => Reason::ReplacedInCluster,
    }
}

/// With a third of its life left, as cert-manager does it, there are many deploys to renew it in.
pub fn is_expiring((start, end): (i64, i64), now: i64) -> bool {
    3 * (end - now) < end - start
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::replay::instrument::Call;

    fn password(standing: Standing) -> Entry {
        Entry {
            call: Call("randAlphaNum".into()),
            value: "x7Kq2mB9".into(),
            standing,
            ..Entry::default()
        }
    }

    #[test]
    fn a_certificate_is_renewed_in_the_last_third_of_its_life() {
        let (day, life) = (86_400, (0, 90 * 86_400));
        for (age, is_renewed) in [(0, false), (59, false), (61, true), (91, true)] {
            assert_eq!(
                is_expiring(life, age * day),
                is_renewed,
                "after {age} of 90 days"
            );
        }
    }

    #[test]
    fn a_wish_wins_over_a_value_from_the_live_secret() {
        let facts = DrawFacts {
            origin: Origin::LiveSecret,
            ..DrawFacts::default()
        };
        let earlier = password(Standing::Current);
        assert_eq!(decide(Some(&earlier), &facts), Reason::ReplacedInCluster);
        let facts = DrawFacts {
            rotation_is_asked: true,
            ..facts
        };
        assert_eq!(decide(Some(&earlier), &facts), Reason::Rotated);
    }

    #[test]
    fn a_withdrawn_value_never_comes_back() {
        let earlier = password(Standing::Withdrawn);
        assert!(decide(Some(&earlier), &DrawFacts::default()).keeps());
        assert!(
            !decide(
                Some(&earlier),
                &DrawFacts {
                    is_shown: true,
                    ..DrawFacts::default()
                }
            )
            .keeps()
        );
    }
}
