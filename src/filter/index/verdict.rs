//! Judges whether a word that equals an object's name refers to that object.

use std::cell::OnceCell;
use std::ops::Range;

use serde_json::Value;

use super::command::{Command, SPELLINGS, Spelling, last_word};
use super::mentions::{Trail, is_name_character};
use crate::k8s::selector::is_selector_field;
use crate::k8s::{Kind, Object, config, job};
use crate::yaml::path::items;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// A field through which a pod or a controller reads config.
    Read,
    Reference,
    /// A list item that also names an object of another kind, so the old name has to stay beside the new one.
    Shared,
    Doubtful,
}

/// The namespace in which a mention looks for its object.
pub enum Scope {
    /// That of the object that holds the mention.
    Own,
    Stated(String),
    /// One that is known only at run time.
    Unknown,
}

/// Words of a variable's name which say that it holds something else, as in `JOB_HOST`.
const OTHER_SUBJECTS: &str = "HOST HOSTNAME URL URI ADDR ADDRESS ENDPOINT SERVICE SERVICEACCOUNT SVC ACCOUNT IMAGE \
                              NAMESPACE CONTAINER DAEMONSET POD QUEUE COMMAND CMD SCRIPT ARG ARGUMENT TYPE MODE \
                              PASSWORD PASS TOKEN KEY DSN DIR PATH FILE";
/// Words that may end either sort of name: `JOB_DB_USER` is an account, but `JOB_CREATE_USER` a Job.
const UNCLEAR_SUBJECTS: &str =
    "USER USERNAME ROLE GROUP DB DATABASE SCHEMA TABLE BUCKET TOPIC SECRET CONFIGMAP";
/// Fields whose value is never the name of a versioned object.
const INERT_FIELDS: &str = "image serviceName serviceAccountName serviceAccount namespace mountPath subPath path key \
                            claimName host hosts dnsNames hostname subdomain priorityClassName resourceNames jobLabel \
                            containerName generateName";
/// Mappings whose `name` is their own, or that of an object of another kind.
const NAMED_PARTS: &str = "metadata containers initContainers volumes volumeMounts ports env service webhooks \
                           backendRefs groups";
const LABEL_MAPPINGS: &str = "labels matchLabels selector matchExpressions";
/// Beside the word for its kind, these suggest that a name is a Job's.
const WAITING_WORDS: [&str; 4] = ["wait", "after", "depend", "require"];

/// How far to either side a word's context reaches, in bytes and in a container's arguments.
const REACH: usize = 400;
const ARGUMENT_REACH: usize = 40;

fn is_listed(table: &str, word: &str) -> bool {
    table.split(' ').any(|known| known == word)
}

/// One string of an object, with what surrounds it.
pub(super) struct Site<'v> {
    text: &'v str,
    /// From the innermost outward.
    keys: Vec<&'v str>,
    /// The nearest mapping.
    holder: &'v Value,
    /// The container that the string is an argument or a variable of. Otherwise the holder.
    container: &'v Value,
    /// Where the string stands in the container's `command` and `args` together.
    argument: Option<usize>,
    /// The kinds for whose name a variable stands somewhere in the script or the container.
    indirect: OnceCell<Vec<Kind>>,
}

impl<'v> Site<'v> {
    pub fn new(trail: &Trail<'v>, text: &'v str) -> Self {
        let keys: Vec<&str> = trail
            .iter()
            .rev()
            .filter_map(|(_, step)| step.ok())
            .collect();
        let mut mappings = trail
            .iter()
            .rev()
            .filter(|(_, step)| step.is_ok())
            .map(|(mapping, _)| *mapping);
        let holder = mappings.next().unwrap_or(&Value::Null);
        let container = if keys.get(1) == Some(&"env") {
            mappings.next().unwrap_or(holder)
        } else {
            holder
        };
        let argument = match trail {
            [.., (_, Ok("command")), (_, Err(index))] => Some(*index),
            [.., (_, Ok("args")), (_, Err(index))] => {
                Some(container["command"].as_array().map_or(0, Vec::len) + index)
            }
            _ => None,
        };
        Self {
            text,
            keys,
            holder,
            container,
            argument,
            indirect: OnceCell::new(),
        }
    }

    /// `None` if the word merely shares the name.
    pub fn judge(&self, spelling: &Spelling, range: &Range<usize>) -> (Option<Verdict>, Scope) {
        if range.len() == self.text.len()
            && let Some(verdict) = self.judge_field(spelling)
        {
            return (Some(verdict), scope(self.holder["namespace"].as_str()));
        }
        if self.is_inert() {
            return (None, Scope::Own);
        }
        let (before, after) = self.text_around(range);
        let command = Command::new(self.container.text("image"), &before, &after);
        if command.spells_out(spelling) {
            return (Some(Verdict::Reference), scope(command.namespace()));
        }
        // A program may well fetch config by a URL of its own kind.
        let is_file =
            command.is_in_file_path() && !(spelling.kind.is_config() && command.has_own_scheme());
        if command.names_something_else() || is_file {
            return (None, Scope::Own);
        }
        let variable = command
            .assigned_variable()
            .or(self.variable())
            .unwrap_or_default()
            .to_uppercase();
        match names_jobs(&variable) {
            Some(true) if spelling.kind == Kind::Job => judge_list_item(&command),
            Some(false) if !spelling.kind.is_config() => (None, Scope::Own),
            _ => (
                self.is_suspect(spelling, &command, &variable)
                    .then_some(Verdict::Doubtful),
                Scope::Own,
            ),
        }
    }

    fn key(&self, depth: usize) -> &'v str {
        self.keys.get(depth).copied().unwrap_or_default()
    }

    fn is_config_value(&self) -> bool {
        self.keys.len() == 2 && config::SECTIONS.contains(&self.key(1))
    }

    /// The environment variable that the string is the value of, or will be through `envFrom`.
    fn variable(&self) -> Option<&'v str> {
        let (field, parent) = (self.key(0), self.key(1));
        if field == "value" && parent.to_lowercase().contains("env") {
            return Some(self.holder.text("name"));
        }
        let spelled_as_one = !field.contains(|next: char| next.is_ascii_lowercase());
        (spelled_as_one && (parent == "env" || self.is_config_value())).then_some(field)
    }

    /// A field whose whole value is the name.
    fn judge_field(&self, spelling: &Spelling) -> Option<Verdict> {
        let (kind, field, parent) = (spelling.kind, self.key(0), self.key(1));
        if config::REFERENCES.contains(&(kind, field, parent)) {
            return Some(Verdict::Read);
        }
        if field == "resourceNames" {
            let resources = items(&self.holder["resources"])
                .filter_map(|resource| resource.as_str()?.split('/').next());
            let in_group = items(&self.holder["apiGroups"])
                .any(|group| group == spelling.group || group == "*");
            let covered = resources
                .clone()
                .any(|resource| resource == spelling.plural || resource == "*" && in_group);
            let alone = resources
                .clone()
                .all(|resource| resource == spelling.plural);
            return covered.then_some(if alone {
                Verdict::Reference
            } else {
                Verdict::Shared
            });
        }
        let stated_kind = self.holder["kind"]
            .as_str()
            .or((parent == "scaleTargetRef").then_some("Deployment"));
        let typed = field == "name"
            && stated_kind.is_some_and(|stated| stated.eq_ignore_ascii_case(spelling.singular));
        let label = if field == "values" {
            self.holder.text("key")
        } else {
            field
        };
        let selects = job::NAME_LABELS.contains(&label)
            && self
                .keys
                .iter()
                .any(|key| is_selector_field(key) || key.starts_with("match"));
        (typed || kind == Kind::Job && selects).then_some(Verdict::Reference)
    }

    fn is_inert(&self) -> bool {
        let (field, parent) = (self.key(0), self.key(1));
        let bookkeeping = parent == "annotations"
            && ["becalm/", "helm.sh/"]
                .iter()
                .any(|prefix| field.contains(prefix));
        let other_name =
            field == "name" && (is_listed(NAMED_PARTS, parent) || self.holder["kind"].is_string());
        let other_config = config::REFERENCES
            .iter()
            .any(|row| (row.1, row.2) == (field, parent));
        let listed = || is_listed(LABEL_MAPPINGS, parent) || is_listed(INERT_FIELDS, field);
        !self.is_config_value() && (bookkeeping || other_name || other_config || listed())
    }

    /// The container's command and arguments in a range.
    fn arguments(&self, range: Range<usize>) -> impl Iterator<Item = &'v str> {
        let list = |field| {
            self.container[field]
                .as_array()
                .map_or(&[][..], Vec::as_slice)
        };
        let all = list("command").iter().chain(list("args"));
        all.skip(range.start)
            .take(range.len())
            .map(|word| word.as_str().unwrap_or_default())
    }

    /// What is within reach on either side of the word, with a container's arguments joined into one line.
    fn text_around(&self, range: &Range<usize>) -> (String, String) {
        let start = |text: &'v str| &text[..text.floor_char_boundary(REACH)];
        let end =
            |text: &'v str| &text[text.ceil_char_boundary(text.len().saturating_sub(REACH))..];
        let (earlier, later) = self.argument.map_or((0..0, 0..0), |at| {
            (
                at.saturating_sub(ARGUMENT_REACH)..at,
                at + 1..at + ARGUMENT_REACH,
            )
        });
        let before: Vec<&str> = self
            .arguments(earlier)
            .chain([&self.text[..range.start]])
            .map(end)
            .collect();
        let after: Vec<&str> = [&self.text[range.end..]]
            .into_iter()
            .chain(self.arguments(later))
            .map(start)
            .collect();
        (unescape(before.join(" ")), unescape(after.join(" ")))
    }

    /// Config is renamed only when every mention is understood. For the other kinds, something must hint at them.
    fn is_suspect(&self, spelling: &Spelling, command: &Command, variable: &str) -> bool {
        let field = if self.text.trim_end().contains('\n') {
            ""
        } else {
            self.key(0)
        };
        let context = [command.before, command.after, variable, field]
            .join(" ")
            .to_lowercase()
            .replace("cronjob", "");
        let waits =
            spelling.kind == Kind::Job && WAITING_WORDS.iter().any(|word| context.contains(word));
        let indirect = || {
            let script = self
                .arguments(0..ARGUMENT_REACH)
                .chain([self.text])
                .collect::<Vec<_>>()
                .join(" ");
            let found = SPELLINGS
                .iter()
                .filter(|kind| kind.takes_variable_in(&script));
            found.map(|found| found.kind).collect()
        };
        spelling.kind.is_config()
            || waits
            || context.contains(spelling.singular)
            || self.indirect.get_or_init(indirect).contains(&spelling.kind)
    }
}

/// Joins continued lines, and reads the escapes that a selector has in a URL.
fn unescape(text: String) -> String {
    let escapes = [
        ("\\\n", " "),
        ("%3D", "="),
        ("%3d", "="),
        ("%2F", "/"),
        ("%2f", "/"),
        ("%2C", ","),
        ("%2c", ","),
    ];
    if !text.contains(['\\', '%']) {
        return text;
    }
    escapes.iter().fold(text, |text, (escape, meaning)| {
        text.replace(escape, meaning)
    })
}

/// What a variable's name says of its value: that it names Jobs, that it does not, or nothing sure.
/// `SERVICE_INIT_JOB` names one and `JOB_SERVICE` does not, so only what follows the last `JOB` can say no.
fn names_jobs(variable: &str) -> Option<bool> {
    let (lead, rest) = variable
        .rsplit_once("JOB")
        .map_or((None, variable), |(lead, rest)| (Some(lead), rest));
    let is_in = |table, word: &str| {
        is_listed(table, word)
            || word
                .strip_suffix('S')
                .is_some_and(|one| is_listed(table, one))
    };
    let is_cron = lead.is_some_and(|lead| lead.trim_end_matches('_').ends_with("CRON"));
    let mut words = rest
        .rsplit(['_', '-', '.'])
        .filter(|word| !["NAME", "NAMES", "ID"].contains(word));
    let last = words.next().unwrap_or_default();
    let is_other = |word| is_in(OTHER_SUBJECTS, word);
    match lead {
        _ if is_cron || is_other(last) => Some(false),
        None => words.any(is_other).then_some(false),
        Some(_) => (!is_in(UNCLEAR_SUBJECTS, last) && !words.any(is_other)).then_some(true),
    }
}

/// In a variable that lists Jobs: `NAME`, `NAMESPACE:NAME`, `NAMESPACE/NAME` or `{"name": "NAME"}`.
fn judge_list_item(command: &Command) -> (Option<Verdict>, Scope) {
    let key = command
        .before
        .strip_suffix('"')
        .and_then(|lead| lead.trim_end().strip_suffix("\":"));
    if command.after.starts_with([':', '=']) || command.after.starts_with("\":") {
        return (None, Scope::Own);
    }
    match (key, command.before.strip_suffix([':', '/'])) {
        (Some(key), _) => (
            (last_word(key) == "name").then_some(Verdict::Reference),
            Scope::Unknown,
        ),
        (_, namespace) => (Some(Verdict::Reference), scope(namespace.map(last_word))),
    }
}

fn scope(stated: Option<&str>) -> Scope {
    match stated {
        None => Scope::Own,
        Some(name)
            if !name.is_empty()
                && name
                    .chars()
                    .all(|next| is_name_character(next) && !next.is_uppercase()) =>
        {
            Scope::Stated(name.into())
        }
        Some(_) => Scope::Unknown,
    }
}
