//! Reads from Helm's command line what it is about to do.

use crate::helm::{CommandLine, Version};
use crate::k8s::hook::Operation;
use crate::plan::{Intent, Method};
use crate::release::Revision;

/// Helm 4 applies server-side if `precedent` was applied so: the latest revision for an upgrade, and the one to go back
/// to for a rollback. An install has none.
pub fn intent(line: &CommandLine, helm: Version, precedent: Option<&Revision>) -> Intent {
    let is_helm_3 = helm.numbers[0] == 3;
    let operation = if line.subcommand() == "rollback" {
        Operation::Rollback
    } else if line.subcommand() == "uninstall" {
        Operation::Uninstall
    } else if precedent.is_some() {
        Operation::Upgrade
    } else {
        Operation::Install
    };
    let is_server_side = match line.value("server-side") {
        None | Some("auto") => precedent.is_none_or(|revision| revision.server_side),
        Some(_) => line.is_on("server-side"),
    };
    let method = if line.is_on("force") || line.is_on("force-replace") {
        Method::Replace
    } else if is_server_side && !is_helm_3 {
        Method::Apply {
            force: line.is_on("force-conflicts"),
        }
    } else {
        Method::Patch
    };
    Intent {
        operation,
        method,
        runs_hooks: !line.is_on("no-hooks"),
        takes_ownership: line.is_on("take-ownership") || operation == Operation::Rollback,
        is_helm_3,
        is_contradictory: method == Method::Replace
            && is_server_side
            && !is_helm_3
            && precedent.is_some(),
        confuses_versions: ([4, 0, 0]..[4, 1, 1]).contains(&helm.numbers),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn helm_4_keeps_the_method_of_the_release_unless_a_flag_names_another() {
        let client_side = Revision::default();
        let apply = Method::Apply { force: false };
        for (flags, is_helm_3, precedent, expected) in [
            ("--install", true, None, Method::Patch),
            ("--install", false, None, apply),
            ("--server-side=false", false, None, Method::Patch),
            (
                "--server-side=auto",
                false,
                Some(&client_side),
                Method::Patch,
            ),
            ("--server-side=true", false, Some(&client_side), apply),
            (
                "--force-conflicts",
                false,
                None,
                Method::Apply { force: true },
            ),
            ("--force-replace", false, None, Method::Replace),
            ("--force", true, Some(&client_side), Method::Replace),
        ] {
            let line = CommandLine::parse(["upgrade", "shop", "chart", flags]);
            assert_eq!(
                intent(
                    &line,
                    Version {
                        numbers: if is_helm_3 { [3, 19, 0] } else { [4, 2, 0] }
                    },
                    precedent
                )
                .method,
                expected,
                "{flags}"
            );
        }
    }
}
