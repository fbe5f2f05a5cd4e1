//! No secret value is in any output of becalm, or in a file that it leaves or that others can read.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::support::*;

mainly_on!(
    Helm::V4;
    no_output_or_leftover_file_holds_a_secret,
    a_refusal_does_not_show_a_secret,
    temporary_files_are_private
);

const PLANTED: [&str; 2] = ["planted-Xv7Rt4Kp9Wn3", "planted-Qm2Hd8Lz5Cb1"];

fn reveals(text: &str, secrets: &[&str]) -> bool {
    secrets.iter().any(|secret| {
        text.contains(secret) || text.contains(STANDARD.encode(secret).trim_end_matches('='))
    })
}

fn file_reveals(path: &Path, secrets: &[&str]) -> bool {
    fs::read(path).is_ok_and(|bytes| reveals(&String::from_utf8_lossy(&bytes), secrets))
}

#[track_caller]
fn assert_hidden(release: &Release, outcomes: &[Outcome], secrets: &[&str]) {
    for outcome in outcomes {
        assert!(
            !reveals(&outcome.stdout, secrets) && !reveals(&outcome.stderr, secrets),
            "a secret is in:\n{outcome}"
        );
    }
    for file in release
        .files_in(".")
        .iter()
        .filter(|file| !file.is_symlink())
    {
        assert!(
            !file_reveals(file, secrets),
            "a secret is in {}",
            file.display()
        );
    }
}

/// Plans in each format, and then upgrades.
fn every_report(release: &Release, flags: &[&str]) -> Vec<Outcome> {
    let plan = |format| release.run_plan(&[flags, &["--output", format]].concat());
    vec![
        plan("text"),
        plan("json"),
        plan("markdown"),
        release.upgrade(flags),
    ]
}

fn no_output_or_leftover_file_holds_a_secret(helm: Helm) {
    let release = Release::new(helm, "passwords");
    release.add_gates();
    let mut outcomes = every_report(&release, &[]);
    let generated = release.get("Secret/db").data("password");
    let file = release.get("Secret/file").data("app.ini");
    let token = file
        .lines()
        .find_map(|line| line.strip_prefix("token = "))
        .unwrap();

    let from_stdin = release.with_stdin(&format!("password: {}\nlogLevel: debug\n", PLANTED[0]));
    outcomes.extend(every_report(&from_stdin, &["-f", "-"]));
    assert_eq!(release.get("Secret/db").data("password"), PLANTED[0]);
    let set = format!("--set=password={}", PLANTED[1]);
    outcomes.push(
        release
            .upgrade(&[&set, "--set=hook=true,gates.post=fail"])
            .failed(),
    );
    outcomes.push(
        release
            .becalm(&["helm", "rollback", "shop", "1"])
            .succeeded(),
    );
    outcomes.push(release.becalm(&["check", "./chart", &set]).exited(1));
    assert_hidden(
        &release,
        &outcomes,
        &[&generated, token, PLANTED[0], PLANTED[1]],
    );
}

fn a_refusal_does_not_show_a_secret(helm: Helm) {
    let release = Release::new(helm, "stateful");
    release.deploy(&[&format!("--set=key={}", PLANTED[0])]);
    let outcomes = every_report(&release, &[&format!("--set=key={}", PLANTED[1])]);
    let refusals: Vec<Outcome> = outcomes
        .into_iter()
        .map(|outcome| outcome.exited(1))
        .collect();
    assert_hidden(&release, &refusals, &PLANTED);
}

fn temporary_files_are_private(helm: Helm) {
    let release =
        Release::new(helm, "passwords").with_stdin(&format!("password: {}\n", PLANTED[0]));
    release.add_gates();
    let mut install = release.start_upgrade(&["-f", "-", "--set=gates.pre=slow-gate"]);
    install.until_pod("slow-gate");
    for entry in fs::read_dir(release.folder.join("tmp"))
        .unwrap()
        .map(Result::unwrap)
    {
        assert_eq!(
            entry.metadata().unwrap().permissions().mode() & 0o077,
            0,
            "others can read {entry:?}"
        );
    }
    install.press_ctrl_c();
    assert_hidden(&release, &[install.finish().failed()], &PLANTED);
}
