//! What the text and the Markdown show of a plan's changes and steps, and in which order.
//!
//! A field that only follows from something else, such as a version label, is *folded*: it is left out, and an object
//! that has nothing else is only counted.

use std::collections::BTreeSet;

use super::causes;
use super::frame::{self, holds_data};
use super::lines::{self, Line};
use super::shared::{self, Shared, is_alike};
use super::steps::{self, When};
use super::values;
use crate::k8s::Id;
use crate::k8s::hook::Operation;
use crate::plan::{Action, Change, Content, Decided, FieldChange, Hook, HookChange, Noise};
use crate::report::{count, some};
use crate::screen::printable;

/// A CRD's schema has thousands of lines, and they are the operator's business.
const MOST_LINES_OF_A_DEFINITION: usize = 20;
/// Whole objects are long, so they come last.
const ORDER: [Action; 5] = [
    Action::Refused,
    Action::Recreate,
    Action::Update,
    Action::Create,
    Action::Delete,
];

/// How much of a plan is shown.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    Folded,
    /// Under `--explain`.
    Everything,
}

impl Depth {
    pub fn of(explain: bool) -> Self {
        if explain {
            Self::Everything
        } else {
            Self::Folded
        }
    }
}

pub(super) struct Outline {
    pub items: Vec<Item>,
    pub sections: Vec<Section>,
    /// A sentence each, on hooks and on what is folded.
    pub remarks: Vec<String>,
}

/// One changed object or hook.
pub(super) struct Item {
    pub action: Action,
    pub object: String,
    /// Such as `restarts`.
    pub effect: Option<&'static str>,
    pub causes: Vec<String>,
    pub lines: Vec<Line>,
}

pub(super) struct Section {
    pub heading: &'static str,
    pub lines: Vec<String>,
}

impl Outline {
    pub fn of(plan: &Decided, depth: Depth) -> Self {
        let mut builder = Builder {
            plan,
            depth,
            shared: Vec::new(),
            items: Vec::new(),
            folded_objects: 0,
            folded_noise: BTreeSet::new(),
            folded_tests: 0,
        };
        if depth == Depth::Folded {
            builder.shared = shared::find(plan);
        }
        for change in &plan.changes {
            builder.add_change(change);
        }
        for hook in plan.changed_hooks() {
            builder.add_hook(hook);
        }
        builder.add_shared();
        builder.items.sort_by_key(|item| {
            (
                ORDER.iter().position(|it| *it == item.action),
                item.effect.is_none(),
            )
        });
        Self {
            remarks: builder.remarks(),
            items: builder.items,
            sections: sections(plan, depth),
        }
    }
}

struct Builder<'a> {
    plan: &'a Decided,
    depth: Depth,
    shared: Vec<Shared<'a>>,
    items: Vec<Item>,
    /// The objects and hooks that have nothing but noise, and which noise that is.
    folded_objects: usize,
    folded_noise: BTreeSet<Noise>,
    folded_tests: usize,
}

impl Builder<'_> {
    fn add_change(&mut self, change: &Change) {
        if self.depth == Depth::Everything {
            let mut causes = change.reasons_in_words();
            causes.retain(|cause| {
                change
                    .fields
                    .iter()
                    .all(|it| it.place.to_string() != *cause)
            });
            let mut lines = Vec::from_iter(change.fields.iter().flat_map(lines::of_field));
            lines.extend(self.content(change.content.as_ref()));
            let object = frame::object(&change.id, self.plan);
            return self.push(change.action, object, effect(change), causes, lines);
        }
        if change.action == Action::Refused {
            // The error above says why.
            let lines = change.fields.iter().filter(|it| it.noise.is_none());
            let lines = lines.flat_map(lines::of_field).collect();
            let object = frame::object(&change.id, self.plan);
            return self.push(Action::Refused, object, effect(change), Vec::new(), lines);
        }
        if !self.plan.changes.iter().any(|new| new.succeeds(change)) {
            self.add_folded(change);
        }
    }

    fn add_folded(&mut self, change: &Change) {
        let (mut action, mut id) = (change.action, change.id.clone());
        let mut causes = causes::above_diff(change);
        // The two versions of a Job are one object to the user, who knows it by the chart's name.
        if change.action == Action::Create {
            id.name.clone_from(&change.name_in_chart);
            if change.is_a_version() {
                action = Action::Update;
            }
        }
        for old in self.plan.changes.iter().filter(|old| change.succeeds(old)) {
            let fate = causes::circumstances(old);
            causes.extend(fate.iter().map(|fate| format!("{}: {fate}", old.id)));
        }
        if change.action == Action::Delete && change.is_a_version() {
            causes = change.reasons_in_words();
        }
        let mut lines = self.diff(&change.id, &change.fields);
        if self.plan.operation != Operation::Uninstall {
            lines.extend(self.content(change.content.as_ref()));
        }
        if id.kind == "CustomResourceDefinition" && lines.len() > MOST_LINES_OF_A_DEFINITION {
            let more = count(
                lines.split_off(MOST_LINES_OF_A_DEFINITION).len(),
                "more line",
            );
            lines.push(Line::new(
                ' ',
                &format!("... and {more}, which --explain shows"),
            ));
        }
        let has_no_news = causes.is_empty() && lines.is_empty() && effect(change).is_none();
        if !has_no_news || !self.fold(&change.fields) {
            self.push(
                action,
                frame::object(&id, self.plan),
                effect(change),
                causes,
                lines,
            );
        }
    }

    fn add_hook(&mut self, hook: &Hook) {
        let is_folded = self.depth == Depth::Folded;
        let action = match hook.change {
            HookChange::New => Action::Create,
            HookChange::Removed => Action::Delete,
            HookChange::Changed | HookChange::Unchanged => Action::Update,
        };
        let (mut causes, mut lines) = (Vec::new(), self.content(hook.content.as_ref()));
        if action == Action::Update && is_folded {
            causes = causes::images(&hook.fields, |old, new| format!("{old} -> {new}"));
            lines = self.diff(&hook.id, &hook.fields);
            if causes.is_empty() && lines.is_empty() && self.fold(&hook.fields) {
                return;
            }
        } else if action == Action::Update {
            lines.extend(hook.fields.iter().flat_map(lines::of_field));
        }
        if hook.is_test && is_folded {
            self.folded_tests += 1;
            return;
        }
        let object = format!("hook {}", frame::object(&hook.id, self.plan));
        let effect = (!hook.events.is_empty()).then_some("runs");
        self.push(action, object, effect, causes, lines);
    }

    /// One item for the fields that the same objects share.
    fn add_shared(&mut self) {
        let mut shared = std::mem::take(&mut self.shared);
        while let Some(objects) = shared.first().map(|it| it.objects.clone()) {
            let fields = shared.extract_if(.., |it| it.objects == objects);
            let lines = fields.flat_map(|it| lines::of_field(it.field)).collect();
            let names = some(objects.iter().map(|id| frame::object(id, self.plan)));
            self.push(
                Action::Update,
                count(objects.len(), "object"),
                None,
                vec![names],
                lines,
            );
        }
    }

    fn push(
        &mut self,
        action: Action,
        object: String,
        effect: Option<&'static str>,
        causes: Vec<String>,
        mut lines: Vec<Line>,
    ) {
        if self.depth == Depth::Folded {
            lines = lines.into_iter().map(Line::without_long_base64).collect();
        }
        self.items.push(Item {
            action,
            object,
            effect,
            causes: causes.iter().map(|cause| printable(cause)).collect(),
            lines,
        });
    }

    /// Without noise, and without what a heading tells.
    fn diff(&self, id: &Id, fields: &[FieldChange]) -> Vec<Line> {
        let is_shared = |field: &FieldChange| {
            let mut shared = self.shared.iter();
            shared.any(|it| is_alike(it.field, field) && it.objects.contains(&id))
        };
        fields
            .iter()
            .filter(|it| it.noise.is_none() && !causes::is_new_image(it) && !is_shared(it))
            .flat_map(lines::of_field)
            .collect()
    }

    fn content(&self, content: Option<&Content>) -> Vec<Line> {
        let Some(content) = content else {
            return Vec::new();
        };
        lines::of_content(&match self.depth {
            Depth::Folded => content.without_noise().shown(&self.plan.redactor),
            Depth::Everything => content.shown(&self.plan.redactor),
        })
    }

    /// For an object with nothing left to show. False if it has no field at all, as after `--suppress`.
    fn fold(&mut self, fields: &[FieldChange]) -> bool {
        let noise: Option<Vec<Noise>> = fields.iter().map(|field| field.noise).collect();
        if let Some(noise) = noise.filter(|noise| !noise.is_empty()) {
            self.folded_objects += 1;
            self.folded_noise.extend(noise);
        }
        !fields.is_empty()
    }

    fn remarks(&self) -> Vec<String> {
        let mut remarks = Vec::new();
        if self.depth == Depth::Folded {
            remarks
                .extend(running_hooks(self.plan).map(|hooks| format!("Hooks that run: {hooks}")));
        }
        let mut folded = Vec::new();
        let noise: Vec<&str> = self.folded_noise.iter().map(|it| it.in_words()).collect();
        match self.folded_objects {
            0 => {}
            1 => folded.push(format!("1 object changes only its {}", noise.join(" or "))),
            many => folded.push(format!(
                "{many} objects change only their {}",
                noise.join(" or ")
            )),
        }
        match self.folded_tests {
            0 => {}
            1 => folded.push("1 test hook changes".into()),
            many => folded.push(format!("{many} test hooks change")),
        }
        match values::held(self.plan).len() {
            kept if kept == 0 || self.plan.is_empty() || self.depth == Depth::Everything => {}
            kept => folded.push(format!("{} kept", count(kept, "value"))),
        }
        if !folded.is_empty() {
            remarks.push(format!("{} (--explain shows all).", folded.join("; ")));
        }
        remarks
    }
}

fn effect(change: &Change) -> Option<&'static str> {
    match change.action {
        Action::Refused => Some("is refused"),
        Action::Recreate if change.runs => Some("runs again"),
        Action::Recreate if change.restarts => Some("is recreated and restarts"),
        Action::Recreate => Some("is recreated"),
        Action::Delete if holds_data(&change.id) => Some("goes with all that it holds"),
        _ if change.restarts => Some("restarts"),
        _ if change.runs => Some("runs"),
        _ => None,
    }
}

/// Beside hooks with pods, the others are mostly their ServiceAccounts and roles, and are only counted.
fn running_hooks(plan: &Decided) -> Option<String> {
    let (with_pods, others): (Vec<&Hook>, Vec<&Hook>) =
        plan.running_hooks().partition(|hook| hook.has_pods());
    let names = |hooks: &[&Hook]| {
        printable(&some(
            hooks
                .iter()
                .map(|hook| format!("{} ({})", hook.id, hook.event_list())),
        ))
    };
    match (&with_pods[..], &others[..]) {
        ([], []) => None,
        ([], hooks) | (hooks, []) => Some(names(hooks)),
        (hooks, others) => Some(format!(
            "{}, and {} without pods",
            names(hooks),
            others.len()
        )),
    }
}

fn sections(plan: &Decided, depth: Depth) -> Vec<Section> {
    let mut sections = Vec::new();
    let mut add = |heading, lines: Vec<String>| {
        if !lines.is_empty() {
            let lines = lines.iter().map(|line| printable(line)).collect();
            sections.push(Section { heading, lines });
        }
    };
    if depth == Depth::Folded && plan.is_empty() && !plan.steps.precede_helm() {
        return Vec::new();
    }
    let mut steps = steps::describe(plan);
    steps.retain(|step| depth == Depth::Everything || !step.is_bookkeeping());
    for (heading, when) in [
        ("Steps before Helm applies", When::Before),
        ("Steps afterwards", When::After),
    ] {
        let due = steps.iter().filter(|step| step.when == when);
        add(heading, due.map(|step| step.description.clone()).collect());
    }
    let skipped = plan.on_change_hooks.skipped.iter();
    add(
        "Hooks that are skipped",
        skipped.map(ToString::to_string).collect(),
    );
    if depth == Depth::Everything {
        let hooks = plan.running_hooks();
        let hooks = hooks.map(|hook| format!("{} ({})", hook.id, hook.event_list()));
        add("Hooks that run", hooks.collect());
        add(
            "Kept values",
            values::held(plan).iter().map(values::Entry::line).collect(),
        );
        add(
            "New values",
            values::new(plan).iter().map(values::Entry::line).collect(),
        );
    }
    sections
}
