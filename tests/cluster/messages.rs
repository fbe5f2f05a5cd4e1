//! An error comes first, and what it suggests works.

use serde_json::json;

use crate::remedies::installed;
use crate::support::*;

on_both_helms!(a_pending_release_is_freed_by_the_suggested_command,);
on_one_helm!(
    Helm::V4;
    a_refusal_starts_with_becalms_error,
);
on_one_helm!(
    Helm::V3;
    a_stalled_version_is_rolled_back_by_the_suggested_command,
);

/// What the last line of help has in backticks.
fn suggestion(outcome: &Outcome) -> &str {
    let help = outcome.stderr.rsplit_once("help:").unwrap().1;
    help.split('`').nth(1).unwrap()
}

/// With a kubeconfig that has no current context, and the flags that it takes.
fn without_context(release: &Release) -> (Release, [&'static str; 2]) {
    let mut kubeconfig = release.plane.kubeconfig("admin");
    kubeconfig["contexts"][0]["name"] = "eu west".into();
    kubeconfig["current-context"] = "missing".into();
    let file = release.write("other.kubeconfig", &kubeconfig.to_string());
    (
        release.with_env("KUBECONFIG", file),
        ["--kube-context=eu west", "--kube-token=admin"],
    )
}

fn a_refusal_starts_with_becalms_error(helm: Helm) {
    let release = installed(Release::new(helm, "stateful"), &[]);
    let change = "--set=store.size=2Gi";
    let refused = release.upgrade(&[change]).refused(&[]);
    assert!(
        refused
            .stderr
            .starts_with("error: StatefulSet/store cannot be updated")
    );
    assert!(!refused.stderr.contains("relay"));
    let flag: Vec<&str> = suggestion(&refused).split(' ').collect();
    assert!(
        release
            .deploy(&[&[change], &flag[..]].concat())
            .replaced("StatefulSet/store")
    );
}

fn a_pending_release_is_freed_by_the_suggested_command(helm: Helm) {
    let (release, flags) = without_context(&Release::new(helm, "passwords"));
    release.add_gates();
    // becalm would free what it had left pending itself.
    let plain = release.via(Via::PlainHelm);
    // First an install is cut off, and then an upgrade.
    for gate in ["slow-install", "slow-upgrade"] {
        let set = format!("--set=gates.pre={gate}");
        let mut deploy = plain.start_upgrade(&[&flags[..], &[&set]].concat());
        deploy.until_pod(gate);
        deploy.kill_with_children();
        deploy.finish().failed();
        let refused = release.upgrade(&flags).exited(1);
        assert!(!refused.stderr.contains("kube-token"));
        release.run(&["sh", "-c", suggestion(&refused)]).succeeded();
        release.deploy(&flags);
    }
}

fn a_stalled_version_is_rolled_back_by_the_suggested_command(helm: Helm) {
    let (release, flags) = without_context(&Release::new(helm, "objects"));
    let web = json!({"apiVersion": "apps/v1", "kind": "Deployment",
        "metadata": {"name": "web", "annotations": {"becalm/versioned": "true"}},
        "spec": {"selector": {"matchLabels": {"app": "web"}}, "template": {"metadata": {"labels": {"app": "web"}},
            "spec": {"containers": [{"name": "web", "image": "web:1"}]}}}});
    release.write(
        "chart/templates/web.yaml",
        &serde_yaml::to_string(&web).unwrap(),
    );
    release.deploy(&flags);
    release.wait_for_condition("Deployment/web", "Available");
    release.edit("chart/templates/web.yaml", "web:1", "crash");
    let stalled = release
        .upgrade(&[&flags[..], &["--timeout=1s"]].concat())
        .exited(1);
    release.run(&["sh", "-c", suggestion(&stalled)]).succeeded();
    wait_until("the new version to go", || {
        release.versions("Deployment/web").len() == 1
    });
    assert_eq!(release.get("Deployment/web").image(), "web:1");
}

#[test]
fn the_settings_from_check_match_a_real_release() {
    let release = Release::new(Helm::V3, "objects");
    let secret = |name: &str, value: &str| {
        format!(
            "---\napiVersion: v1\nkind: Secret\nmetadata:\n  name: {{{{ .Release.Name }}}}{name}\nstringData:\n  key: {value}\n"
        )
    };
    let random = "{{ randAlphaNum 16 | quote }}";
    let secrets = [
        secret("-db", random),
        secret("-key", random),
        secret("-api-key", "steady"),
        secret("", random),
    ];
    release.write("chart/templates/secrets.yaml", &secrets.concat());
    let web = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"},
        "spec": {"selector": {"matchLabels": {"app": "web"}}, "template": {"metadata": {"labels": {"app": "web"}},
            "spec": {"containers": [{"name": "web", "image": "web", "envFrom": [{"secretRef": {"name": "shop-db"}}]}]}}}});
    release.write(
        "chart/templates/web.yaml",
        &serde_yaml::to_string(&web).unwrap(),
    );

    let checked = release
        .becalm(&["check", "./chart", "--output=config"])
        .exited(1);
    let settings: serde_json::Value = serde_yaml::from_str(&checked.stdout).unwrap();
    // A pattern for the other two would cover the steady Secret too.
    assert_eq!(
        settings["objects"],
        json!([{"match": {"kind": "Secret", "name": "*db"}, "restart": "never"}])
    );
    release.write(
        "becalm.yaml",
        &checked.printed(&["becalm check RELEASE"]).stdout,
    );
    let filtered = release.via(Via::Filter);
    filtered.deploy(&[]);
    filtered.deploy(&[]).caused(&[], &[]);

    release
        .becalm(&["check", "shop", "./chart", "--output=config"])
        .printed(&["name: \"shop-key\""]);
}
