use std::time::Duration;

use super::CommandLine;

fn parse(line: &str) -> CommandLine {
    CommandLine::parse(line.split(' '))
}

#[test]
fn flags_may_stand_anywhere() {
    let line = parse("secrets --kube-context upgrade upgrade --set a=b web -n shop ./chart --wait");
    assert_eq!(
        (line.subcommand(), line.release(), line.chart()),
        ("upgrade", Some("web"), Some("./chart"))
    );
    assert_eq!(
        line.on_same_cluster(&["list"]).arguments(),
        ["list", "--kube-context", "upgrade", "-n", "shop"]
    );
}

#[test]
fn flags_of_the_logger_and_the_secrets_plugin_do_not_hide_the_subcommand() {
    for start in [
        "-v 6",
        "--v 6",
        "secrets --evaluate-templates",
        "secrets --ignore-missing-values true",
        "secrets -q -b vals",
    ] {
        let line = parse(&format!("{start} upgrade web chart"));
        assert_eq!(
            (line.subcommand(), line.release()),
            ("upgrade", Some("web")),
            "{start}"
        );
    }
}

#[test]
fn a_deploy_behind_a_plugin_or_an_unknown_flag_is_noticed() {
    assert_eq!(
        parse("vault upgrade web chart").hidden_deploy(),
        Some("upgrade")
    );
    assert_eq!(
        parse("--future 1 install web chart").hidden_deploy(),
        Some("install")
    );
    assert_eq!(parse("plugin install url").hidden_deploy(), None);
    assert_eq!(parse("diff upgrade web chart").hidden_deploy(), None);
}

#[test]
fn short_flags_combine() {
    let line = parse("upgrade -if - -nshop -f=b.yaml web chart");
    assert!(line.is_on("install"));
    assert_eq!(line.values("values").collect::<Vec<_>>(), ["-", "b.yaml"]);
    assert_eq!(
        (line.value("namespace"), line.release()),
        (Some("shop"), Some("web"))
    );
}

#[test]
fn server_side_takes_a_word_only_when_upgrading() {
    assert_eq!(
        parse("install --server-side web chart").release(),
        Some("web")
    );
    assert_eq!(
        parse("upgrade --server-side false web chart").release(),
        Some("web")
    );
}

#[test]
fn what_is_not_edited_keeps_its_spelling() {
    let mut line = parse("install --dry-run --future=1 -x --post-renderer a -- -web chart");
    assert_eq!(line.take("post-renderer").as_deref(), Some("a"));
    line.add("debug", "true");
    assert_eq!(
        line.arguments().join(" "),
        "install --dry-run --future=1 -x --debug=true -- -web chart"
    );
}

#[test]
fn a_flag_that_lacks_its_value_does_not_swallow_an_added_one() {
    let mut line = parse("upgrade web chart --description");
    line.add("dry-run", "server");
    assert_eq!(
        line.arguments().join(" "),
        "upgrade web chart --dry-run=server --description"
    );
}

#[test]
fn timeouts_are_go_durations() {
    for (text, millis) in [
        ("1m30s", 90_000),
        ("1.5h", 5_400_000),
        ("250ms", 250),
        ("5m0s", 300_000),
        ("0", 0),
        ("30s1m", 90_000),
        ("1m1m", 120_000),
        ("+.5s", 500),
        ("1.s", 1000),
        ("2000µs", 2),
        ("-1s", 0),
    ] {
        assert_eq!(
            parse(&format!("upgrade --timeout={text}")).timeout(),
            Ok(Duration::from_millis(millis))
        );
    }
}

#[test]
fn a_switch_is_read_in_each_of_helms_spellings() {
    for (flags, is_on) in [
        ("--dry-run", true),
        ("--dry-run=server", true),
        ("--dry-run=T", true),
        ("--dry-run=false --dry-run", true),
        ("--dry-run --dry-run=False", false),
        ("--dry-run=0", false),
        ("--dry-run=none", false),
        ("--dry-run=", false),
    ] {
        let line = parse(&format!("upgrade web chart {flags}"));
        assert_eq!(
            (line.check_switches(), line.is_on("dry-run")),
            (Ok(()), is_on),
            "{flags}"
        );
    }
    for flag in [
        "--dry-run=off",
        "--atomic=yes",
        "--atomic=",
        "--wait=soon",
        "-i=no",
    ] {
        assert!(
            parse(&format!("upgrade {flag}")).check_switches().is_err(),
            "{flag}"
        );
    }
}

#[test]
fn the_value_of_an_unknown_flag_is_not_taken_for_the_chart() {
    let check = |line| parse(line).check_operands(|flag| Ok(flag == "--new-switch"));
    for (line, message) in [
        ("upgrade web chart --tiemout 5m", "did you mean `timeout`"),
        ("template chart -x 5m", "unknown flag `-x`"),
        ("upgrade web chart --atomic true", "there are 3"),
    ] {
        assert!(
            check(line).unwrap_err().to_string().contains(message),
            "{line}"
        );
    }
    for line in [
        "upgrade --new-switch web --wait chart",
        "upgrade --new=1 web chart --last",
        "secrets -q upgrade -i web chart",
    ] {
        assert_eq!(check(line), Ok(()), "{line}");
    }
}
