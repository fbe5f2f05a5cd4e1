//! A chart that is as awkward as public ones are, through a release's life.

use crate::support::*;

on_both_helms!(an_awkward_chart_lives_a_whole_life);

fn an_awkward_chart_lives_a_whole_life(helm: Helm) {
    let release = Release::new(helm, "operator");
    let generated = || {
        let tls = release.get("Secret/operator-tls");
        [
            tls.data("tls.key"),
            tls.data("htpasswd"),
            release.get("Secret/cache").data("password"),
        ]
    };
    let verbs = || {
        let role = [
            "get",
            "role",
            "shop:odd name?#&+=é",
            "--output=jsonpath={.rules[0].verbs[*]}",
        ];
        release.kubectl(&role).succeeded().stdout
    };
    release.via(Via::PlainHelm).deploy(&[]);
    let installed = generated();

    // becalm takes the release over from plain Helm.
    release.deploy(&[]).caused(&[], &[]);
    release.deploy(&[]).changed_nothing();
    release
        .deploy(&["--set=logLevel=debug,webhookVerbs={get,list}"])
        .caused(&["Deployment/operator"], &[]);
    assert_eq!(verbs(), "get list");

    release
        .becalm(&["helm", "rollback", "shop"])
        .succeeded()
        .caused(&["Deployment/operator"], &[]);
    assert_eq!(verbs(), "get");

    release.edit("chart/Chart.yaml", "1.0.0+build.7", "1.1.0");
    release.deploy(&[]).caused(&[], &[]);
    assert_eq!(generated(), installed);

    release
        .deploy(&["--set=cache.password=chosen"])
        .caused(&["StatefulSet/cache"], &[]);
    release.becalm(&["helm", "uninstall", "shop"]).succeeded();
    let left = release.kubectl(&["get", "roles,deployments", "--output=name"]);
    assert_eq!(left.succeeded().stdout, "");
}
