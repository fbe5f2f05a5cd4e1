//! Colour, `--quiet` and `BECALM_LOG`.

use crate::support::*;

const ESCAPE: char = '\x1b';

/// Runs a command on a terminal, and gives all that it shows.
pub fn on_a_terminal(release: &Release, command: &str) -> String {
    let arguments: &[&str] = if cfg!(target_os = "macos") {
        &["script", "-q", "/dev/null", "sh", "-c", command]
    } else {
        &["script", "-qc", command, "/dev/null"]
    };
    release.with_env("TERM", "xterm").run(arguments).stdout
}

#[test]
fn reports_and_errors_have_colour_only_on_a_terminal_without_no_color() {
    let release = Release::new(Helm::V3, "classic");
    let plan = format!("becalm plan shop ./chart -n {}", release.namespace);
    for (command, word) in [
        (plan.as_str(), "Deployment/shop"),
        ("becalm render missing.yaml", "error"),
    ] {
        let piped = release
            .run(&["sh", "-c", &format!("{command} 2>&1")])
            .stdout;
        let shown = [&release, &release.with_env("NO_COLOR", "1")]
            .map(|release| on_a_terminal(release, command));
        for (text, is_coloured) in [(&shown[0], true), (&shown[1], false), (&piped, false)] {
            assert!(
                text.contains(word) && text.contains(ESCAPE) == is_coloured,
                "{text:?}"
            );
        }
    }
}

#[test]
fn quiet_drops_the_summary_but_not_helms_output_or_an_error() {
    let release = Release::new(Helm::V3, "classic");
    release.deploy(&[]).said(&["becalm:"]);
    for quiet in [
        release.with_options(&["--quiet"]),
        release.with_env("BECALM_QUIET", "1"),
    ] {
        assert_eq!(quiet.deploy(&[]).printed(&["STATUS: deployed"]).stderr, "");
        quiet
            .upgrade(&["--config", "missing.yaml"])
            .failed()
            .said(&["missing.yaml"]);
    }
}

#[test]
fn the_log_has_requests_and_decisions_but_no_secret_at_any_level() {
    let release = Release::new(Helm::V3, "shop");
    let first = release.deploy(&["--set=password=first-password"]);
    assert!(!first.stderr.contains("API request"));
    let log = release
        .with_env("BECALM_LOG", "trace")
        .deploy(&["--set=password=second-password"])
        .said(&[
            "API request",
            "method=PATCH",
            "dryRun=All",
            "planned",
            "Deployment/",
        ])
        .stderr;
    // The two passwords, their base64, and the header with the kubeconfig's token.
    for secret in [
        "first-password",
        "second-password",
        "Zmlyc3QtcGFzc3dvcm",
        "c2Vjb25kLXBhc3N3b3Jk",
        "Bearer",
    ] {
        assert!(!log.contains(secret), "{secret} in {log}");
    }
}
