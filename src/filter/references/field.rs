//! Judges whether a word that equals an object's name refers to that object, by the field that it stands in.
//!
//! With a Job called `migrate`, the word does in `args: [wait, job/migrate]`, and does not in `serviceName: migrate`
//! or `args: [shop, migrate]`.

use std::cell::OnceCell;
use std::ops::Range;

use serde_json::Value;

use super::command::{self, Command};
use super::kinds::{KindNames, VERSIONED_KINDS};
use super::mention::Meaning;
use super::text::{is_name_character, last_word, unescape};
use super::variable::{self, Content};
use crate::k8s::selector::is_selector_field;
use crate::k8s::{Kind, Object, config, job};
use crate::yaml::path::items;

/// Fields whose value is never the name of a versioned object.
const UNRELATED_FIELDS: &[&str] = &[
    "image",
    "serviceName",
    "serviceAccountName",
    "serviceAccount",
    "namespace",
    "mountPath",
    "subPath",
    "path",
    "key",
    "claimName",
    "host",
    "hosts",
    "dnsNames",
    "hostname",
    "subdomain",
    "priorityClassName",
    "resourceNames",
    "jobLabel",
    "containerName",
    "generateName",
];

/// Fields in which `name` is that of the part itself, or of an object of another kind.
const NAMED_PARTS: &[&str] = &[
    "metadata",
    "containers",
    "initContainers",
    "volumes",
    "volumeMounts",
    "ports",
    "env",
    "service",
    "webhooks",
    "backendRefs",
    "groups",
];

const LABEL_MAPPINGS: [&str; 4] = ["labels", "matchLabels", "selector", "matchExpressions"];

/// Near a name, these suggest that it is a Job's: `--wait-for=migrate`.
const WAITING_WORDS: [&str; 4] = ["wait", "after", "depend", "require"];

/// How much of a string is read on either side of a word, and how many of a container's arguments. Both are more than
/// a kubectl command needs. Without a limit, a long script that is full of names would take quadratic time.
const CONTEXT_BYTES: usize = 400;
const CONTEXT_ARGUMENTS: usize = 40;

/// A mapping or list on the way down to a value, and which of its children leads there.
#[derive(Clone, Copy)]
pub struct Ancestor<'v> {
    pub parent: &'v Value,
    pub turn: Turn<'v>,
}

/// Like a step of a `Path`, but borrowed, since the search passes every value of a stream.
#[derive(Clone, Copy, PartialEq)]
pub enum Turn<'v> {
    Key(&'v str),
    Item(usize),
}

/// Where a mention looks for its object.
pub enum Namespace {
    /// In the namespace of the object that holds the mention.
    Own,
    /// `-n shop`
    Stated(String),
    /// `-n $NAMESPACE`
    Unknown,
}

impl Namespace {
    fn from_text(written: Option<&str>) -> Self {
        let Some(name) = written else {
            return Self::Own;
        };
        let is_literal = name
            .chars()
            .all(|character| is_name_character(character) && !character.is_uppercase());
        if is_literal && !name.is_empty() {
            Self::Stated(name.into())
        } else {
            Self::Unknown
        }
    }
}

/// What a word means, if anything, and in which namespace.
pub struct Judgement {
    pub meaning: Option<Meaning>,
    pub namespace: Namespace,
}

impl Judgement {
    const fn new(meaning: Option<Meaning>, namespace: Namespace) -> Self {
        Self { meaning, namespace }
    }
}

/// The text before and after a word.
struct Surroundings {
    before: String,
    after: String,
}

const ONLY_SHARES_THE_NAME: Judgement = Judgement::new(None, Namespace::Own);

/// One string of an object, with what surrounds it.
pub struct Field<'v> {
    text: &'v str,
    /// The keys that lead to the string, from the innermost outward.
    keys: Vec<&'v str>,
    /// The nearest mapping around the string.
    mapping: &'v Value,
    /// The container that the string is an argument or a variable of. Otherwise the same as `mapping`.
    container: &'v Value,
    /// Where the string stands in the container's `command` and `args` together.
    argument: Option<usize>,
    /// The kinds that the script or the container names through a variable, as in `job/$NAME`.
    kinds_named_by_variable: OnceCell<Vec<Kind>>,
}

impl<'v> Field<'v> {
    pub fn new(ancestors: &[Ancestor<'v>], text: &'v str) -> Self {
        let mut keys = Vec::new();
        let mut mappings = Vec::new();
        for Ancestor { parent, turn } in ancestors.iter().rev() {
            if let Turn::Key(key) = turn {
                keys.push(*key);
                mappings.push(*parent);
            }
        }
        let mapping = mappings.first().copied().unwrap_or(&Value::Null);
        let container = match keys[..] {
            [_, "env", ..] => mappings[1],
            _ => mapping,
        };
        let argument = match ancestors {
            [.., list, item] => match (list.turn, item.turn) {
                (Turn::Key("command"), Turn::Item(position)) => Some(position),
                (Turn::Key("args"), Turn::Item(position)) => {
                    Some(container["command"].as_array().map_or(0, Vec::len) + position)
                }
                _ => None,
            },
            _ => None,
        };
        Self {
            text,
            keys,
            mapping,
            container,
            argument,
            kinds_named_by_variable: OnceCell::new(),
        }
    }

    /// Judges whether the word at `range` names an object of this kind.
    pub fn judge(&self, names: &KindNames, range: &Range<usize>) -> Judgement {
        if range.len() == self.text.len()
            && let Some(meaning) = self.judge_whole_value(names)
        {
            let namespace = self.mapping["namespace"].as_str();
            return Judgement::new(Some(meaning), Namespace::from_text(namespace));
        }
        if self.is_unrelated() {
            return ONLY_SHARES_THE_NAME;
        }

        let Surroundings { before, after } = self.text_around(range);
        let command = Command::new(self.container.text("image"), &before, &after);
        if command.states_kind(names) {
            let namespace = Namespace::from_text(command.namespace());
            return Judgement::new(Some(Meaning::Reference), namespace);
        }
        // A program may well fetch config by a URL such as `configmap://shop/settings`.
        let may_fetch_config = names.kind.is_config() && command.is_in_custom_url();
        if command.names_something_else() || (command.is_in_file_path() && !may_fetch_config) {
            return ONLY_SHARES_THE_NAME;
        }

        let variable = command
            .assigned_variable()
            .or(self.variable())
            .unwrap_or_default()
            .to_uppercase();
        match variable::content_of(&variable) {
            Content::JobNames if names.kind == Kind::Job => judge_in_list_of_jobs(&command),
            Content::SomethingElse if !names.kind.is_config() => ONLY_SHARES_THE_NAME,
            _ if self.is_doubtful(names, &command, &variable) => {
                Judgement::new(Some(Meaning::Doubtful), Namespace::Own)
            }
            _ => ONLY_SHARES_THE_NAME,
        }
    }

    /// The key of the string, or of the list that it is in.
    fn key(&self) -> &'v str {
        self.keys.first().copied().unwrap_or_default()
    }

    fn parent_key(&self) -> &'v str {
        self.keys.get(1).copied().unwrap_or_default()
    }

    /// Whether the string is one of the values of a ConfigMap or Secret.
    fn is_config_value(&self) -> bool {
        matches!(self.keys[..], [_, section] if config::SECTIONS.contains(&section))
    }

    /// The environment variable that the string is the value of, or will be through `envFrom`.
    fn variable(&self) -> Option<&'v str> {
        let key = self.key();
        if key == "value" && self.parent_key().to_lowercase().contains("env") {
            return Some(self.mapping.text("name"));
        }
        let looks_like_one = !key.contains(|character: char| character.is_ascii_lowercase());
        if looks_like_one && (self.parent_key() == "env" || self.is_config_value()) {
            return Some(key);
        }
        None
    }

    /// Judges a field whose whole value is the name. `None` if it is no field that is known to hold one.
    fn judge_whole_value(&self, names: &KindNames) -> Option<Meaning> {
        if config::REFERENCES.contains(&(names.kind, self.key(), self.parent_key())) {
            Some(Meaning::ConfigRead)
        } else if self.key() == "resourceNames" {
            judge_in_rbac_rule(self.mapping, names)
        } else if self.is_typed_reference(names)
            || (names.kind == Kind::Job && self.selects_by_job_name())
        {
            Some(Meaning::Reference)
        } else {
            None
        }
    }

    /// As in `{kind: Job, name: migrate}`.
    fn is_typed_reference(&self, names: &KindNames) -> bool {
        let kind = match self.mapping["kind"].as_str() {
            Some(kind) => kind,
            // KEDA's default.
            None if self.parent_key() == "scaleTargetRef" => "Deployment",
            None => return false,
        };
        self.key() == "name" && kind.eq_ignore_ascii_case(names.singular)
    }

    /// As in `matchLabels: {job-name: migrate}` or `{key: job-name, operator: In, values: [migrate]}`.
    fn selects_by_job_name(&self) -> bool {
        let label = match self.key() {
            "values" => self.mapping.text("key"),
            key => key,
        };
        let is_selector = |key: &&str| is_selector_field(key) || key.starts_with("match");
        job::NAME_LABELS.contains(&label) && self.keys.iter().any(is_selector)
    }

    /// Whether the field is known to hold something other than a reference.
    fn is_unrelated(&self) -> bool {
        // The keys of a ConfigMap or Secret are the user's own, and may be anything.
        if self.is_config_value() {
            return false;
        }
        let (key, parent) = (self.key(), self.parent_key());
        let is_bookkeeping =
            parent == "annotations" && (key.contains("becalm/") || key.contains("helm.sh/"));
        let is_other_name =
            key == "name" && (NAMED_PARTS.contains(&parent) || self.mapping["kind"].is_string());
        let reads_other_config = config::REFERENCES
            .iter()
            .any(|(_, known_key, known_parent)| (*known_key, *known_parent) == (key, parent));
        is_bookkeeping
            || is_other_name
            || reads_other_config
            || LABEL_MAPPINGS.contains(&parent)
            || UNRELATED_FIELDS.contains(&key)
    }

    /// A range of the container's `command` and `args` together.
    fn arguments(&self, range: Range<usize>) -> impl Iterator<Item = &'v str> {
        // Slices, unlike flattened iterators, skip in constant time.
        let list = |key| {
            self.container[key]
                .as_array()
                .map_or(&[][..], Vec::as_slice)
        };
        let all = list("command").iter().chain(list("args"));
        all.skip(range.start)
            .take(range.len())
            .map(|word| word.as_str().unwrap_or_default())
    }

    /// With a container's arguments joined into one line.
    fn text_around(&self, range: &Range<usize>) -> Surroundings {
        let mut before = Vec::new();
        let mut after = vec![start_of(&self.text[range.end..])];
        if let Some(own) = self.argument {
            let earlier = own.saturating_sub(CONTEXT_ARGUMENTS)..own;
            let later = own + 1..own + CONTEXT_ARGUMENTS;
            before.extend(self.arguments(earlier).map(end_of));
            after.extend(self.arguments(later).map(start_of));
        }
        before.push(end_of(&self.text[..range.start]));
        Surroundings {
            before: unescape(before.join(" ")),
            after: unescape(after.join(" ")),
        }
    }

    /// Whether a word that is no known reference may still be one.
    fn is_doubtful(&self, names: &KindNames, command: &Command, variable: &str) -> bool {
        // Config is renamed only when every mention of it is understood. For other kinds something must hint at them.
        if names.kind.is_config() {
            return true;
        }
        // The key of a whole file says nothing about one line of it.
        let is_file = self.text.trim_end().contains('\n');
        let key = if is_file { "" } else { self.key() };
        let context = [command.before, command.after, variable, key]
            .join(" ")
            .to_lowercase()
            .replace("cronjob", "");
        let waits = WAITING_WORDS.iter().any(|word| context.contains(word));
        (waits && names.kind == Kind::Job)
            || context.contains(names.singular)
            || self.kinds_named_by_variable().contains(&names.kind)
    }

    fn kinds_named_by_variable(&self) -> &[Kind] {
        self.kinds_named_by_variable.get_or_init(|| {
            let mut parts: Vec<&str> = self.arguments(0..CONTEXT_ARGUMENTS).collect();
            parts.push(self.text);
            let script = parts.join(" ");
            VERSIONED_KINDS
                .iter()
                .filter(|names| command::names_by_variable(&script, names))
                .map(|names| names.kind)
                .collect()
        })
    }
}

fn start_of(text: &str) -> &str {
    &text[..text.floor_char_boundary(CONTEXT_BYTES)]
}

fn end_of(text: &str) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(CONTEXT_BYTES))..]
}

/// Judges an item of a rule's `resourceNames`.
fn judge_in_rbac_rule(rule: &Value, names: &KindNames) -> Option<Meaning> {
    // `jobs/status` counts as `jobs`.
    let resources: Vec<&str> = items(&rule["resources"])
        .filter_map(|resource| resource.as_str()?.split('/').next())
        .collect();
    let in_group = items(&rule["apiGroups"]).any(|group| group == names.group || group == "*");
    let covers_kind = resources.contains(&names.plural) || (in_group && resources.contains(&"*"));
    if !covers_kind {
        None
    } else if resources.iter().all(|resource| *resource == names.plural) {
        Some(Meaning::Reference)
    } else {
        Some(Meaning::SharedListItem)
    }
}

/// Judges a word in a variable that lists Jobs, each as `NAME`, `NAMESPACE:NAME`, `NAMESPACE/NAME` or
/// `{"name": "NAME"}`.
fn judge_in_list_of_jobs(command: &Command) -> Judgement {
    let is_key_or_namespace =
        command.after.starts_with([':', '=']) || command.after.starts_with("\":");
    if is_key_or_namespace {
        return ONLY_SHARES_THE_NAME;
    }

    let json_key = command
        .before
        .strip_suffix('"')
        .and_then(|before| before.trim_end().strip_suffix("\":"))
        .map(last_word);
    match json_key {
        Some("name") => Judgement::new(Some(Meaning::Reference), Namespace::Unknown),
        Some(_) => Judgement::new(None, Namespace::Unknown),
        None => {
            let namespace = command.before.strip_suffix([':', '/']).map(last_word);
            Judgement::new(Some(Meaning::Reference), Namespace::from_text(namespace))
        }
    }
}
