//! A real control plane with a simulated node, and releases to deploy on it.

mod api;
pub mod certificates;
mod control_plane;
pub mod file_server;
mod history;
pub mod kubelet;
mod node;
mod objects;
mod outcome;
mod plan;
mod process;
pub mod proxy;
mod release;
mod rest;
pub mod synced;
pub mod tools;
mod truth;
pub mod webhook;

use std::time::{Duration, Instant};

pub use control_plane::{ControlPlane, free_ports};
pub use node::PodState;
pub use objects::{Object, Objects};
pub use outcome::{Outcome, Running};
pub use plan::Plan;
pub use process::scratch_folder;
pub use release::{Release, Via};
pub use tools::Helm;

/// Compares with a list of names that should be empty.
pub const NONE: [&str; 0] = [];

/// Only a hang takes this long, even on a busy machine.
const PATIENCE: Duration = Duration::from_secs(120);

/// Makes the tests `scenario::helm3` and `scenario::helm4` of each `fn scenario(helm: Helm)`.
macro_rules! on_both_helms {
    ($($scenario:ident),+ $(,)?) => {$(
        mod $scenario {
            #[test]
            fn helm3() {
                super::$scenario($crate::support::Helm::V3);
            }

            #[test]
            fn helm4() {
                super::$scenario($crate::support::Helm::V4);
            }
        }
    )+};
}
pub(crate) use on_both_helms;

/// For scenarios that take one path through becalm with either Helm, so that a second run would prove nothing.
macro_rules! on_one_helm {
    ($helm:expr; $($scenario:ident),+ $(,)?) => {
        $(mod $scenario {
            use crate::support::Helm;

            #[test]
            fn one_helm() {
                super::$scenario($helm);
            }
        })+
    };
}
pub(crate) use on_one_helm;

/// Polls until `probe` gives a value.
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(
            (start.elapsed() / 20).clamp(Duration::from_millis(10), Duration::from_millis(250)),
        );
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}
