//! Spares the Helm of an upgrade the questions whose answers becalm has read already. For each, Helm would download
//! and unpack every stored revision.

use crate::helm::CommandLine;
use crate::release::History;

/// Helm's own default for `--history-max`.
const DEFAULT_HISTORY_MAX: &str = "10";

/// `history_max` is the value of `HELM_MAX_HISTORY`. If the release changes meanwhile, the plan refuses the deploy.
pub(super) fn take(line: &mut CommandLine, history: &History, history_max: Option<&str>) {
    let Some(latest) = history.latest_if_deployed() else {
        return;
    };
    if line.subcommand() != "upgrade" {
        return;
    }
    // Is there a release?
    line.remove(&["install"]);
    // Is an old revision due to be dropped?
    let most = line.value("history-max").or(history_max);
    let most = most.unwrap_or(DEFAULT_HISTORY_MAX).parse::<u64>();
    if most.is_ok_and(|most| latest.number < most) {
        line.add("history-max", "0");
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::release::{Revision, RevisionStatus};

    #[test]
    fn helm_is_left_every_question_whose_answer_may_be_yes() {
        use RevisionStatus::{Deployed, Failed};
        let cases = [
            (9, Deployed, "upgrade -i", None, "upgrade --history-max=0"),
            (10, Deployed, "upgrade --install", None, "upgrade"),
            (3, Deployed, "upgrade", Some("3"), "upgrade"),
            (
                3,
                Deployed,
                "upgrade --history-max=2",
                Some("20"),
                "upgrade --history-max=2",
            ),
            (1, Failed, "upgrade -i", None, "upgrade -i"),
            (1, Deployed, "install", None, "install"),
        ];
        for (number, status, typed, variable, expected) in cases {
            let history = History(vec![Revision {
                number,
                status,
                ..Revision::default()
            }]);
            let mut line = CommandLine::parse(typed.split(' '));
            take(&mut line, &history, variable);
            assert_eq!(line.arguments().join(" "), expected, "{typed}");
        }
    }
}
