//! Under `becalm helm`, a volatile value keeps what the cluster was last given, and no real change is swallowed.

use std::thread::sleep;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::support::*;

on_both_helms!(
    generated_passwords_and_their_checksums_are_held,
    a_password_found_by_lookup_stays,
    config_in_a_hook_or_outside_the_release_restarts_a_stamped_workload,
    a_job_that_a_hook_names_can_still_be_found,
);
on_one_helm!(
    Helm::V4;
    a_file_gets_the_new_setting_and_the_old_token,
    a_password_that_the_user_sets_wins,
    a_failed_install_has_already_given_its_password,
    a_password_that_never_reached_the_cluster_is_not_held,
    a_certificate_near_its_end_is_renewed,
    times_revisions_and_random_values_are_held_under_any_key,
    a_date_that_the_user_sets_is_never_volatile,
    a_job_with_a_doubtful_mention_keeps_its_name,
);
on_one_helm!(
    Helm::V3;
    a_url_gets_the_new_host_and_the_old_password,
    rotate_renews_a_password_everywhere,
    a_failed_upgrade_has_already_given_its_password,
    a_certificate_is_held_and_renewed_as_one_unit,
    a_salted_hash_is_held_only_while_it_matches,
    a_packed_chart_is_held_like_a_folder,
    a_job_with_a_moving_name_runs_only_when_it_changes,
);

/// The password, once it is known to be the same in each place.
#[track_caller]
fn password(objects: &Objects) -> String {
    let password = objects["Secret/db"].data("password");
    assert!(
        objects["Secret/client"]
            .data("url")
            .contains(&format!(":{password}@")),
        "the URL has another password"
    );
    password
}

fn generated_passwords_and_their_checksums_are_held(helm: Helm) {
    let release = Release::new(helm, "passwords");
    release.deploy(&[]);
    release.deploy(&[]).changed_nothing().said(&["Secret/db"]);
    release.deploy(helm.force()).changed_nothing();
    assert_eq!(
        release.deploy(&["--set=image=web:2"]).changed(),
        ["Deployment/web"]
    );
}

fn a_file_gets_the_new_setting_and_the_old_token(helm: Helm) {
    let release = Release::new(helm, "passwords");
    let file = release.deploy(&[]).after["Secret/file"].data("app.ini");
    let outcome = release
        .deploy(&["--set=logLevel=debug"])
        .caused(&["Deployment/web"], &[])
        .said(&["Deployment/web"]);
    assert_eq!(
        outcome.after["Secret/file"].data("app.ini"),
        file.replace("= info", "= debug")
    );
    release.deploy(&["--set=logLevel=debug"]).changed_nothing();
}

fn a_url_gets_the_new_host_and_the_old_password(helm: Helm) {
    let release = Release::new(helm, "passwords");
    let first = password(&release.deploy(&[]).after);
    let after = release
        .deploy(&["--set=host=replica"])
        .caused(&["Deployment/web"], &[])
        .after;
    assert_eq!(password(&after), first);
    assert!(
        after["Secret/client"]
            .data("url")
            .ends_with("@replica/shop")
    );
}

fn a_password_that_the_user_sets_wins(helm: Helm) {
    let release = Release::new(helm, "passwords");
    release.deploy(&[]);
    // As long as a generated one, and of the same alphabet.
    let outcome = release.deploy(&["--set=password=Zq8Lm2Xv7Rt4Kp9Wn3Yb6Hd1"]);
    let after = outcome
        .caused(&["Deployment/web", "StatefulSet/db"], &[])
        .after;
    assert_eq!(password(&after), "Zq8Lm2Xv7Rt4Kp9Wn3Yb6Hd1");
}

fn rotate_renews_a_password_everywhere(helm: Helm) {
    let release = Release::new(helm, "passwords");
    release.deploy(&[]);
    for rotating in [
        release.with_options(&["--rotate", "Secret/db"]),
        release.with_env("BECALM_ROTATE", "Secret/db"),
    ] {
        let outcome = rotating
            .deploy(&[])
            .caused(&["Deployment/web", "StatefulSet/db"], &[]);
        assert_ne!(password(&outcome.after), password(&outcome.before));
        assert!(outcome.kept("Secret/file"));
    }
    release.deploy(&[]).changed_nothing();
}

fn a_failed_install_has_already_given_its_password(helm: Helm) {
    let release = Release::new(helm, "passwords");
    release.add_gates();
    let first = password(&release.upgrade(&["--set=gates.post=fail"]).failed().after);
    assert_eq!(
        password(&release.deploy(&[]).changed_nothing().after),
        first
    );
}

fn a_failed_upgrade_has_already_given_its_password(helm: Helm) {
    let release = Release::new(helm, "passwords");
    release.add_gates();
    release.deploy(&[]);
    let failed = release
        .with_options(&["--rotate", "Secret/db"])
        .upgrade(&["--set=gates.post=fail"])
        .failed();
    assert_ne!(password(&failed.after), password(&failed.before));
    release.deploy(&[]).changed_nothing();
}

fn a_password_that_never_reached_the_cluster_is_not_held(helm: Helm) {
    let release = Release::new(helm, "passwords");
    release.add_gates();
    release.deploy(&[]);
    release
        .with_options(&["--rotate", "Secret/db"])
        .upgrade(&["--set=gates.pre=fail"])
        .failed()
        .changed_nothing();
    release.deploy(&[]).changed_nothing();
}

fn a_password_found_by_lookup_stays(helm: Helm) {
    let release = Release::new(helm, "passwords");
    let stored =
        r#"(lookup "v1" "Secret" .Release.Namespace "db" | dig "data" "password" "" | b64dec)"#;
    release.edit(
        "chart/templates/_config.tpl",
        "default (randAlphaNum 24)",
        &format!("default {stored} | default (randAlphaNum 24)"),
    );
    release.deploy(&[]);
    release.deploy(&[]).changed_nothing();

    // What the chart looks up is an input, so a change to it is real.
    release.patch(
        "Secret/db",
        &serde_json::json!({"stringData": {"password": "set-by-hand"}}),
    );
    assert_eq!(password(&release.deploy(&[]).after), "set-by-hand");
}

/// The certificate, once it is known that its CA signed it and that the webhook trusts that CA.
#[track_caller]
pub fn certificate(release: &Release) -> String {
    let secret = release.get("Secret/tls");
    let [authority, leaf] = ["ca.crt", "tls.crt"].map(|key| secret.data(key));
    let webhooks = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";
    let webhook = Object(
        release
            .plane
            .api
            .get(&format!("{webhooks}/{}", release.namespace)),
    );
    assert_eq!(
        webhook.text("/webhooks/0/clientConfig/caBundle"),
        STANDARD.encode(&authority)
    );

    let [authority_pem, leaf_pem, key_pem] = [&authority, &leaf, &secret.data("tls.key")]
        .map(|text| x509_parser::pem::parse_x509_pem(text.as_bytes()).unwrap().1);
    let [authority, parsed] = [&authority_pem, &leaf_pem].map(|pem| pem.parse_x509().unwrap());
    let signer = &authority.public_key().subject_public_key.data;
    ring::signature::UnparsedPublicKey::new(&ring::signature::RSA_PKCS1_2048_8192_SHA256, signer)
        .verify(
            parsed.tbs_certificate.as_ref(),
            &parsed.signature_value.data,
        )
        .expect("a certificate that this CA signed");
    let key = ring::rsa::KeyPair::from_der(&key_pem.contents).unwrap();
    assert_eq!(
        key.public().as_ref(),
        &*parsed.public_key().subject_public_key.data,
        "the key of this certificate"
    );
    leaf
}

fn a_certificate_is_held_and_renewed_as_one_unit(helm: Helm) {
    let release = Release::new(helm, "certificates");
    release.deploy(&[]);
    let mut last = certificate(&release);
    release.deploy(&[]).changed_nothing();
    assert_eq!(certificate(&release), last);

    for flag in [
        "--set=name=shop.example.test",
        "--set=name=shop.example.test,subject=shop",
    ] {
        release.deploy(&[flag]).caused(&["Deployment/web"], &[]);
        let renewed = certificate(&release);
        assert_ne!(renewed, last);
        last = renewed;
    }
}

fn a_certificate_near_its_end_is_renewed(helm: Helm) {
    let release = Release::new(helm, "certificates").never_at_rest();
    release.deploy(&["--set=days=0"]);
    let expired = certificate(&release);
    sleep(Duration::from_secs(1));
    release
        .deploy(&["--set=days=0"])
        .caused(&["Deployment/web"], &[])
        .said(&["Secret/tls"]);
    assert_ne!(certificate(&release), expired);
}

#[test]
fn a_certificate_that_the_chart_keeps_gets_a_warning_near_its_end() {
    let release = Release::new(Helm::V3, "objects");
    release.template(
        r#"{{- $live := lookup "v1" "Secret" .Release.Namespace "tls" | dig "data" "tls.crt" "" }}
apiVersion: v1
kind: Secret
metadata: {name: tls}
data:
  tls.crt: {{ $live | default ((genCA "web" (int .Values.days)).Cert | b64enc) }}"#,
    );
    release.deploy(&["--set=days=0"]);
    sleep(Duration::from_secs(1));
    release
        .deploy(&["--set=days=0"])
        .said(&["tls.crt in Secret/tls expired on 2", "delete Secret/tls"]);
    release.kubectl(&["delete", "Secret/tls"]).succeeded();
    release.deploy(&["--set=days=90"]);
    assert!(!release.deploy(&["--set=days=90"]).stderr.contains("expire"));
}

fn a_salted_hash_is_held_only_while_it_matches(helm: Helm) {
    let release = Release::new(helm, "htpasswd");
    release.deploy(&[]);
    release.deploy(&[]).changed_nothing();

    // Going back is a change too, though that password has been seen before.
    for (user, password) in [
        ("admin", "second-password"),
        ("root", "second-password"),
        ("admin", "first-password"),
    ] {
        let outcome = release.deploy(&[&format!("--set=user={user},password={password}")]);
        let entry =
            outcome.caused(&["Deployment/registry"], &[]).after["Secret/auth"].data("htpasswd");
        let hash = entry
            .strip_prefix(&format!("{user}:"))
            .expect("the user's entry");
        assert!(bcrypt::verify(password, hash).unwrap());
    }
}

fn times_revisions_and_random_values_are_held_under_any_key(helm: Helm) {
    let release = Release::new(helm, "volatile");
    // These zones are 26 hours apart, so the second render is on another day.
    release.with_env("TZ", "Etc/GMT+12").deploy(&[]);
    sleep(Duration::from_secs(1));
    release
        .with_env("TZ", "Etc/GMT-14")
        .deploy(&[])
        .changed_nothing();
    release.deploy(&[]).changed_nothing();
}

fn a_packed_chart_is_held_like_a_folder(helm: Helm) {
    let release = Release::new(helm, "volatile");
    release
        .helm(&["package", "./chart", "--version=1.0.0"])
        .succeeded();
    let deploy = || {
        release
            .becalm(&["helm", "upgrade", "--install", "shop", "volatile-1.0.0.tgz"])
            .succeeded()
    };
    deploy();
    sleep(Duration::from_secs(1));
    deploy().changed_nothing();
}

fn a_date_that_the_user_sets_is_never_volatile(helm: Helm) {
    let release = Release::new(helm, "volatile").with_env("TZ", "UTC");
    release.deploy(&[]);
    let today = jiff::Timestamp::now().strftime("%F").to_string();
    let outcome = release
        .deploy(&[&format!("--set=licensedUntil={today}")])
        .caused(&["Deployment/web"], &[]);
    assert_eq!(
        outcome.after["Deployment/web"].container()["args"][1],
        format!("--licensed-until={today}")
    );
    let [old, new] = [&outcome.before, &outcome.after]
        .map(|objects| objects["ConfigMap/cluster"].data("cluster.conf"));
    assert_eq!(new, old.replace("2031-05-17", &today));
}

fn a_job_with_a_moving_name_runs_only_when_it_changes(helm: Helm) {
    let release = Release::new(helm, "volatile");
    assert_eq!(release.deploy(&[]).new_jobs().len(), 3);
    assert_eq!(release.deploy(&["--set=image=task:2"]).new_jobs().len(), 3);
    sleep(Duration::from_secs(1));
    assert_eq!(release.deploy(&["--set=image=task:2"]).new_jobs(), NONE);
}

fn config_in_a_hook_or_outside_the_release_restarts_a_stamped_workload(helm: Helm) {
    let release = Release::new(helm, "unseen");
    release
        .kubectl(&[
            "create",
            "configmap",
            "outside",
            "--from-literal=level=info",
        ])
        .succeeded();
    release.deploy(&[]);
    release.deploy(&[]).changed_nothing();
    release
        .deploy(&["--set=level=debug"])
        .caused(&["Deployment/hooked"], &[]);
    release.patch(
        "ConfigMap/outside",
        &serde_json::json!({"data": {"level": "debug"}}),
    );
    release
        .deploy(&["--set=level=debug"])
        .caused(&["Deployment/outside"], &[]);
}

fn a_job_that_a_hook_names_can_still_be_found(helm: Helm) {
    let release = Release::new(helm, "jobs");
    let hook = "
apiVersion: batch/v1
kind: Job
metadata:
  name: verify
  annotations: {helm.sh/hook: 'post-install,post-upgrade'}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: wait, image: kubectl, command: [kubectl, wait, job/shop]}]
";
    release.write("chart/templates/hook.yaml", hook);
    for image in ["migrate:1", "migrate:2"] {
        let outcome = release
            .deploy(&[&format!("--set=image={image}")])
            .caused(&[], &["shop"]);
        let job = outcome.after["Job/shop"].name();
        assert_eq!(
            outcome.after["Job/verify"].container()["command"][2],
            format!("job/{job}")
        );
        if helm == Helm::V3 {
            outcome.said(&["Job/shop", "hook"]);
        }
    }
}

fn a_job_with_a_doubtful_mention_keeps_its_name(helm: Helm) {
    let release = Release::new(helm, "waiting");
    release.edit(
        "chart/templates/web.yaml",
        "[kubectl, wait, --for=condition=complete, job/migrate]",
        "[./await, migrate]",
    );
    release.deploy(&[]).said(&["Job/migrate", "Deployment/web"]);
    let outcome = release.deploy(&["--set=image=migrate:2"]);
    assert!(outcome.replaced("Job/migrate"));
    assert_eq!(outcome.after["Job/migrate"].name(), "migrate");
}
