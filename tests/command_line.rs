//! Help, completions and mistakes on the command line. None of it needs Helm or a cluster.

use assert_cmd::Command;

const MANIFEST: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: motto\n";
const POISON: &str = "nothing must be deployed";

struct Ended {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

/// Runs becalm with a Helm that only prints its arguments, and with no kubeconfig.
fn becalm(line: &str, stdin: &str) -> Ended {
    let folder = tempfile::tempdir().unwrap();
    let helm = folder.path().join("helm");
    std::os::unix::fs::symlink(which::which("echo").unwrap(), &helm).unwrap();
    let output = Command::new(env!("CARGO_BIN_EXE_becalm"))
        .args(line.split(' '))
        .env_clear()
        .env("PATH", folder.path())
        .env("HOME", folder.path())
        .write_stdin(stdin)
        .output()
        .unwrap();
    Ended {
        code: output.status.code(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

#[test]
fn help_is_the_same_wherever_the_flag_stands() {
    for (command, operands, flag) in [
        ("check", "./chart --set a=b", "--output"),
        ("plan", "shop ./chart -n eu", "--detailed-exitcode"),
        ("prune", "shop --keep 1", "--cascade"),
        ("variant up", "canary shop ./chart", "--replicas"),
        ("variant list", "shop", "--all-targets"),
        ("variant clean", "baseline shop", "--dry-run"),
        ("render", "manifests.yaml", "--explain"),
    ] {
        let help = becalm(&format!("{command} --help"), "").stdout;
        assert!(
            help.contains(&format!("Usage: becalm {command}")) && help.contains(flag),
            "{help}"
        );
        for line in [
            format!("{command} {operands} --help"),
            format!("help {command}"),
        ] {
            let ended = becalm(&line, "");
            assert_eq!((ended.code, &ended.stdout), (Some(0), &help), "{line}");
        }
        let ended = becalm(&format!("--quiet {command} {operands} -h"), "");
        assert!(
            ended.code == Some(0) && ended.stdout.contains(flag),
            "{command}"
        );
    }
}

#[test]
fn help_that_is_meant_for_another_program_reaches_it() {
    for line in ["helm upgrade shop --help", "exec helm upgrade shop --help"] {
        assert_eq!(becalm(line, "").stdout, "upgrade shop --help\n", "{line}");
    }
}

#[test]
fn the_value_of_a_flag_does_not_ask_for_help() {
    let ended = becalm("prune shop --keep --help", "");
    assert!(
        ended.code == Some(1) && ended.stderr.contains("--keep takes a number"),
        "{}",
        ended.stderr
    );
}

#[test]
fn flags_may_stand_before_the_variant() {
    let ended = becalm("variant up -n eu --replicas many baseline shop", "");
    assert!(
        ended.stderr.contains("--replicas takes a number"),
        "{}",
        ended.stderr
    );
    let ended = becalm("variant clean -n eu canery shop", "");
    assert!(
        ended.stderr.contains("did you mean `canary`"),
        "{}",
        ended.stderr
    );
}

#[test]
fn completions_offer_the_flags_of_each_command() {
    let script = becalm("generate completions fish", "").stdout;
    for (command, flag) in [
        ("check", "output"),
        ("plan", "detailed-exitcode"),
        ("plan", "rotate"),
        ("prune", "keep"),
        ("from up", "share-volumes"),
    ] {
        let offers = |line: &str| {
            line.contains(&format!(" {command}\"")) && line.contains(&format!("-l {flag} "))
        };
        assert!(
            script
                .lines()
                .any(|line| offers(&line.replace("_from", " from"))),
            "{command} --{flag}"
        );
    }
}

#[test]
fn a_mistyped_command_gets_a_suggestion_and_no_poison() {
    let ended = becalm("plna shop ./chart", "");
    assert_eq!((ended.code, ended.stdout.as_str()), (Some(1), ""));
    assert!(ended.stderr.contains("'plan'"), "{}", ended.stderr);
}

#[test]
fn a_command_of_helms_gets_the_way_to_run_it() {
    for (line, meant) in [
        ("upgrade --install shop ./chart", "`becalm helm upgrade`"),
        ("--rerun migrate rollback shop", "`becalm helm rollback`"),
    ] {
        let ended = becalm(line, "");
        assert_eq!((ended.code, ended.stdout.as_str()), (Some(1), ""));
        assert!(ended.stderr.contains(meant), "{}", ended.stderr);
    }
    assert!(becalm("upgrade", MANIFEST).stdout.contains(POISON));
}

#[test]
fn help_starts_with_what_is_needed_every_day_and_leaves_nothing_out() {
    let help = becalm("--help", "").stdout;
    let (everyday, rest) = help.split_once("When a deploy is refused:").unwrap();
    for name in ["helm", "plan", "why", "exec", "check", "--rotate"] {
        assert!(everyday.contains(&format!("  {name} ")), "{name}: {help}");
    }
    let others = "name prune variant render argocd terraform setup generate --abandon --live";
    for name in others.split(' ') {
        let entry = format!("  {name} ");
        assert!(
            rest.contains(&entry) && !everyday.contains(&entry),
            "{name}: {help}"
        );
    }
}

#[test]
fn a_post_renderer_with_bad_arguments_poisons_its_output() {
    for (line, stdin) in [
        ("--explian", MANIFEST),
        ("--explian", ""),
        ("render --explian", MANIFEST),
        ("--config", MANIFEST),
        ("becalm.yaml", MANIFEST),
    ] {
        let ended = becalm(line, stdin);
        assert!(
            ended.code == Some(1) && ended.stdout.contains(POISON),
            "{line}"
        );
    }
}

#[test]
fn a_flag_that_does_not_apply_is_refused() {
    for (line, flag) in [
        ("--live helm upgrade shop ./chart", "--live"),
        ("helm rollback shop --rotate Secret/db", "--rotate"),
        (
            "helm template shop ./chart --upgrade-crds",
            "--upgrade-crds",
        ),
        ("--if-changed helm list", "--if-changed"),
        ("--report a.md helm upgrade shop ./chart", "--report"),
        ("plan shop ./chart --expect abc", "--expect"),
        ("--rerun migrate why shop", "--rerun"),
        ("--rotate Secret/db variant up baseline shop", "--rotate"),
        ("--rotate Secret/db", "--rotate"),
    ] {
        let ended = becalm(line, MANIFEST);
        assert_eq!(ended.code, Some(1), "{line}");
        assert!(
            ended.stderr.contains(&format!("{flag} does not apply")),
            "{line}: {}",
            ended.stderr
        );
    }
    for line in [
        "--live --rotate Secret/db exec helm list",
        "--live=false --quiet helm list",
    ] {
        assert_eq!(becalm(line, "").stdout, "list\n", "{line}");
    }
}

#[test]
fn a_mistyped_false_does_not_turn_a_switch_on() {
    for line in [
        "--upgrade-crds=flase helm upgrade shop ./chart",
        "helm upgrade shop ./chart --upgrade-crds=flase",
        "prune shop --all-targets=flase",
    ] {
        let ended = becalm(line, "");
        assert!(
            ended.stderr.contains("neither true nor false"),
            "{line}: {}",
            ended.stderr
        );
    }
}
