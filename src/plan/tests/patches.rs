//! What Helm's client-side patch makes of an object.

use super::*;

#[test]
fn a_patch_keeps_what_others_added_and_drops_what_the_chart_dropped() {
    let live = web("[{name: main, image: a, tty: true, stdin: true}, {name: injected}]");
    let patched = patch::client_side(
        &web("[{name: main, image: a, tty: true}]"),
        &web("[{name: main, image: b}]"),
        &live,
    );
    let containers = yaml("[{name: main, image: b, stdin: true}, {name: injected}]");
    assert_eq!(
        patch::between(&live, &patched),
        json!({"spec": {"template": {"spec": {"containers": containers}}}})
    );
}

#[test]
fn a_custom_kind_is_patched_without_regard_to_drift() {
    for api_version in ["example.test/v1", "policy.networking.k8s.io/v1"] {
        let [stored, live] =
            ["size: 1", "size: 2"].map(|rest| object(api_version, "Thing/a", rest));
        assert_eq!(patch::client_side(&stored, &stored, &live), live);
    }
}

#[test]
fn a_null_or_a_longer_live_list_is_worth_a_dry_run() {
    let live = web("[{name: main, args: [a, b], image: c}]");
    assert!(compare::is_in_place(
        &web("[{name: main, args: [a, b]}]"),
        &live
    ));
    assert!(!compare::is_in_place(
        &web("[{name: main, args: [a]}]"),
        &live
    ));
    assert!(!compare::is_in_place(
        &web("[{name: main, image: null}]"),
        &live
    ));
}
