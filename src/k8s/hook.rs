//! Helm hooks, and the events that they run on.

use std::fmt::{self, Display};

use serde_json::Value;

use super::{Object, marks};

/// One entry of the annotation `helm.sh/hook`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    PreInstall,
    PostInstall,
    /// From Helm 2. Later versions never run such a hook.
    CrdInstall,
    PreUpgrade,
    PostUpgrade,
    PreRollback,
    PostRollback,
    PreDelete,
    PostDelete,
    /// A test, or a word that becalm does not know. No deploy runs such a hook.
    Other,
}

const EVENTS: [(&str, Event); 9] = [
    ("pre-install", Event::PreInstall),
    ("post-install", Event::PostInstall),
    ("crd-install", Event::CrdInstall),
    ("pre-upgrade", Event::PreUpgrade),
    ("post-upgrade", Event::PostUpgrade),
    ("pre-rollback", Event::PreRollback),
    ("post-rollback", Event::PostRollback),
    ("pre-delete", Event::PreDelete),
    ("post-delete", Event::PostDelete),
];

impl Event {
    fn parse(name: &str) -> Self {
        let row = EVENTS.iter().find(|(known, _)| *known == name.trim());
        row.map_or(Self::Other, |(_, event)| *event)
    }

    fn is_of_install(self) -> bool {
        matches!(
            self,
            Self::PreInstall | Self::PostInstall | Self::CrdInstall
        )
    }
}

impl Display for Event {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let row = EVENTS.iter().find(|(_, event)| event == self);
        out.write_str(row.map_or("other", |(name, _)| name))
    }
}

/// What Helm does to a release.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Install,
    Upgrade,
    Rollback,
    Uninstall,
}

impl Operation {
    /// The event whose hooks run before Helm sends the manifest, and the one whose hooks run afterwards.
    pub fn events(self) -> [Event; 2] {
        match self {
            Self::Install => [Event::PreInstall, Event::PostInstall],
            Self::Upgrade => [Event::PreUpgrade, Event::PostUpgrade],
            Self::Rollback => [Event::PreRollback, Event::PostRollback],
            Self::Uninstall => [Event::PreDelete, Event::PostDelete],
        }
    }
}

/// The events that an object runs on, in the order of its annotation. None if it is no hook.
pub fn events(object: &Value) -> Vec<Event> {
    match object.annotation(marks::HOOK) {
        Some(list) => list.split(',').map(Event::parse).collect(),
        None => Vec::new(),
    }
}

/// Whether `helm test` alone runs it. `test-success` is from Helm 2.
pub fn is_only_a_test(object: &Value) -> bool {
    let is_test = |event: &str| matches!(event.trim(), "test" | "test-success");
    let events = object.annotation(marks::HOOK);
    events.is_some_and(|events| events.split(',').all(is_test))
}

/// Those of an object's events that this operation fires.
pub fn events_during(object: &Value, operation: Operation) -> Vec<Event> {
    let mut events = events(object);
    events.retain(|event| operation.events().contains(event));
    events
}

/// Whether Helm may apply this hook again once the release is installed. If not, what the install gave it stays.
pub fn runs_after_install(hook: &Value) -> bool {
    events(hook).iter().any(|event| !event.is_of_install())
}

/// Whether Helm deletes the hook as soon as it, and the others of its event, have succeeded.
pub fn is_deleted_after_success(hook: &Value) -> bool {
    hook.annotation(marks::HOOK_DELETE_POLICY)
        .is_some_and(|policy| policy.contains("succeeded"))
}

/// Helm runs the hooks of an event by rising weight, and then by name.
pub fn order(hook: &Value) -> (i64, &str) {
    let weight = hook.annotation("helm.sh/hook-weight").unwrap_or_default();
    (weight.parse().unwrap_or(0), hook.name())
}

/// KIND/NAMESPACE/NAME, with the namespace only if the hook states it.
pub fn key(hook: &Value) -> String {
    [hook.kind(), hook.namespace(), hook.name()].join("/")
}

/// Keeps an upgrade from running a hook, which Helm still stores. The events of an install take the place of the
/// upgrade's, since Helm drops a hook without any. `becalm.skip` in `replay/instrument/runtime.tpl` does the same.
pub fn skip(hook: &mut Value) {
    let events = hook.annotation(marks::HOOK).unwrap_or_default().to_owned();
    hook.annotate(marks::HOOK, &events.replace("-upgrade", "-install"));
    hook.annotate(marks::SKIPPED, &events);
}

/// Undoes [`skip`]. False if the hook was not skipped.
pub fn unskip(hook: &mut Value) -> bool {
    let Some(events) = hook.annotation(marks::SKIPPED).map(String::from) else {
        return false;
    };
    hook.annotate(marks::HOOK, &events);
    hook.remove_metadata("annotations", marks::SKIPPED);
    true
}

/// Whether Helm deletes what is left of the hook's last run before the next. That is the default.
pub fn is_deleted_before_it_runs(hook: &Value) -> bool {
    hook.annotation(marks::HOOK_DELETE_POLICY)
        .is_none_or(|policy| policy.contains("before-hook-creation"))
}

/// Whether Helm waits for a hook of this kind to end.
pub fn has_pods(kind: &str) -> bool {
    matches!(kind, "Job" | "Pod")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn hook(events: &str) -> Value {
        json!({"metadata": {"annotations": {marks::HOOK: events}}})
    }

    #[test]
    fn an_operation_fires_only_its_own_events() {
        let hook = hook("post-upgrade, pre-install ,pre-upgrade,test");
        assert_eq!(
            events_during(&hook, Operation::Upgrade),
            [Event::PostUpgrade, Event::PreUpgrade]
        );
        assert_eq!(events_during(&hook, Operation::Rollback), []);
    }

    #[test]
    fn only_a_hook_of_the_install_alone_never_runs_again() {
        assert!(!runs_after_install(&hook(
            "pre-install, post-install,crd-install"
        )));
        assert!(runs_after_install(&hook("pre-install,pre-upgrade")));
        assert!(runs_after_install(&hook("test")));
    }
}
