//! Reads the shell command in which a word stands, far enough to tell what the word names.

use super::mentions::{is_name_character, words};
use crate::k8s::Kind;

/// How commands and roles spell a kind.
pub struct Spelling {
    pub kind: Kind,
    pub singular: &'static str,
    pub plural: &'static str,
    short: &'static str,
    pub group: &'static str,
}

pub const SPELLINGS: [Spelling; 4] = [
    Spelling {
        kind: Kind::Job,
        singular: "job",
        plural: "jobs",
        short: "job",
        group: "batch",
    },
    Spelling {
        kind: Kind::Deployment,
        singular: "deployment",
        plural: "deployments",
        short: "deploy",
        group: "apps",
    },
    Spelling {
        kind: Kind::ConfigMap,
        singular: "configmap",
        plural: "configmaps",
        short: "cm",
        group: "",
    },
    Spelling {
        kind: Kind::Secret,
        singular: "secret",
        plural: "secrets",
        short: "secret",
        group: "",
    },
];

/// Programs that take `VERB KIND NAME...`, and the verbs that act on an object that exists.
const CLIENTS: [&str; 2] = ["kubectl", "oc"];
const VERBS: [&str; 11] = [
    "get", "wait", "describe", "delete", "logs", "patch", "label", "annotate", "scale", "status",
    "restart",
];
/// Flags whose value names a thing of another sort, and further flags that take a value.
const NAMING_FLAGS: [&str; 6] = [
    "-n",
    "--namespace",
    "-c",
    "--container",
    "--context",
    "--as",
];
const VALUE_FLAGS: [&str; 9] = [
    "-o",
    "--output",
    "-l",
    "--selector",
    "--field-selector",
    "--for",
    "--timeout",
    "--request-timeout",
    "--kubeconfig",
];
/// After one of these, as an argument or as a flag, a name is not that of a versioned object.
const OTHER_NOUNS: [&str; 9] = [
    "host",
    "service",
    "svc",
    "serviceaccount",
    "service-account",
    "pod",
    "cronjob",
    "statefulset",
    "daemonset",
];
/// Parts of the names of k8s-wait-for's image and script, which take `KIND NAME`, and the modes that only it has.
const WAITERS: [&str; 2] = ["wait-for", "wait_for"];
const WAITER_MODES: [&str; 2] = ["job-wr", "job-we"];
/// Words in a variable that holds a folder, and those that leave it to the rest of the command.
const FOLDERS: [&str; 3] = ["HOME", "DIR", "PWD"];
const LIKELY_FOLDERS: [&str; 2] = ["PATH", "ROOT"];
/// Words in a command which show that a variable in it starts a URL.
const WEB_WORDS: [&str; 10] = [
    "CURL", "WGET", "HTTP", "URL", "URI", "API", "HOST", "SERVER", "ENDPOINT", "BASE",
];

const QUOTES: [char; 2] = ['"', '\''];

impl Spelling {
    /// `job`, `Jobs`, `jobs.batch` or `job.v1.batch`.
    fn matches(&self, word: &str) -> bool {
        let (noun, group) = word.split_once('.').unwrap_or((word, self.group));
        [self.singular, self.plural, self.short]
            .iter()
            .any(|form| noun.eq_ignore_ascii_case(form))
            && group.ends_with(self.group)
    }

    /// Whether a variable stands for a name in the script, as in `job/$NAME` or `job "$NAME"`.
    pub fn takes_variable_in(&self, script: &str) -> bool {
        script.match_indices('$').any(|(at, _)| {
            let lead = script[..at]
                .trim_end_matches(QUOTES)
                .strip_suffix(['/', ' ']);
            lead.is_some_and(|lead| self.matches(last_word(lead)))
        })
    }
}

/// One command, without the word that is being judged.
pub struct Command<'t> {
    /// The image of the container that runs it, whose entry point may be the program.
    image: &'t str,
    pub before: &'t str,
    pub after: &'t str,
}

impl<'t> Command<'t> {
    /// Cuts the script on both sides of the word to one command.
    pub fn new(image: &'t str, before: &'t str, after: &'t str) -> Self {
        let ends = ['\n', ';', '|', '&'];
        let (before, after) = (before.rsplit(ends).next(), after.split(ends).next());
        Self {
            image,
            before: before.unwrap_or_default(),
            after: after.unwrap_or_default(),
        }
    }

    /// `job/NAME`, `/jobs/NAME` in a URL, `job-name=NAME`, `--deployment=NAME` and `kubectl get job NAME`.
    pub fn spells_out(&self, spelling: &Spelling) -> bool {
        let before = self.before.trim_end_matches(QUOTES);
        if let Some(path) = before.strip_suffix('/') {
            let noun = last_word(path);
            if path[..path.len() - noun.len()].ends_with('/') {
                return noun == spelling.plural && self.is_in_url();
            }
            // `jobs/NAME` and `deploy/NAME` are also common relative paths.
            let unmistakable = spelling.kind == Kind::Job && noun != spelling.plural;
            return spelling.matches(noun)
                && !self.after.starts_with('/')
                && (unmistakable || self.runs_client());
        }
        let key = last_word(before.trim_end_matches(['=', '!', ' ']));
        let assigned = before.ends_with('=');
        match (spelling.kind, key) {
            (Kind::Job, "job-name" | "-ljob-name") if assigned => true,
            (Kind::Deployment, "--deployment") => true,
            (_, "metadata.name") if assigned => self.lists(spelling),
            _ => before.ends_with([' ', '\t']) && !self.is_flag_value() && self.lists(spelling),
        }
    }

    /// Whether the word is a host, a namespace, a container, a label, another kind's object or part of a message.
    pub fn names_something_else(&self) -> bool {
        let port = self
            .after
            .strip_prefix(':')
            .and_then(|rest| rest.chars().next());
        let is_host = port.is_some_and(|next| next.is_ascii_digit())
            || ["http://", "https://", "@"]
                .iter()
                .any(|lead| self.before.ends_with(lead));
        let previous = self.previous_argument();
        let for_client =
            self.before.ends_with('/') || NAMING_FLAGS.contains(&previous) || self.is_label_value();
        let innermost = self.before.rsplit(['(', '`']).next().unwrap_or_default();
        let mut said =
            arguments(innermost).skip_while(|word| !["echo", "printf", "#"].contains(word));
        is_host
            || OTHER_NOUNS.contains(&previous.trim_start_matches('-'))
            || for_client && (self.runs_client() || self.runs_waiter())
            || said.nth(1).is_some() && !self.writes_a_file()
    }

    /// The `&` of `>&2` has ended the command.
    fn writes_a_file(&self) -> bool {
        self.after
            .split_once('>')
            .is_some_and(|(_, file)| !file.is_empty() && !file.contains("/dev/"))
    }

    /// As in `-l app=NAME` or `--selector=tier=db,app=NAME`.
    fn is_label_value(&self) -> bool {
        let is_flag = |word: &str| word.starts_with("-l") || word.starts_with("--selector");
        self.before.ends_with('=') && arguments(self.before).rev().take(2).any(is_flag)
    }

    pub fn is_in_file_path(&self) -> bool {
        let prefix = glued_prefix(self.before);
        // `$SOMETHING/jobs/NAME` may yet be a URL.
        let is_local = !prefix.ends_with("/jobs/")
            || holds_any(prefix, &FOLDERS)
            || holds_any(prefix, &LIKELY_FOLDERS);
        let has_root = prefix.starts_with('$') && is_local || prefix.contains("://");
        prefix.starts_with(['/', '.'])
            || has_root && prefix.matches('/').count() > 1
            || self.after.starts_with('/')
    }

    /// In a URL that is not for the web.
    pub fn has_own_scheme(&self) -> bool {
        glued_prefix(self.before)
            .split_once("://")
            .is_some_and(|(scheme, _)| !scheme.contains("http"))
    }

    /// From `namespaces/NS/` or `-n NS`, as written.
    pub fn namespace(&self) -> Option<&'t str> {
        let in_url = self
            .before
            .rsplit_once("/namespaces/")
            .and_then(|(_, rest)| rest.split('/').next());
        let own = &self.before[self.client_position().unwrap_or_default()..];
        let mut given = arguments(own)
            .chain(arguments(self.after))
            .flat_map(|word| word.splitn(2, '='));
        let flagged = given
            .find(|word| ["-n", "--namespace"].contains(word))
            .and_then(|_| given.next());
        in_url.or(flagged)
    }

    /// The variable in `NAME=word` or `NAME="one word"`.
    pub fn assigned_variable(&self) -> Option<&'t str> {
        let (lead, value) = self.before.rsplit_once('=')?;
        let inside = value
            .strip_prefix(QUOTES)
            .map_or(!value.contains(' '), |quoted| !quoted.contains(QUOTES));
        let name = last_word(lead);
        let is_variable = name
            .bytes()
            .all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'));
        (inside && is_variable && !name.is_empty() && !value.contains(['(', '`'])).then_some(name)
    }

    fn runs_client(&self) -> bool {
        self.client_position().is_some()
            || CLIENTS
                .iter()
                .any(|client| words(self.image).any(|(_, word)| word == *client))
    }

    fn runs_waiter(&self) -> bool {
        WAITERS
            .iter()
            .any(|waiter| self.image.contains(waiter) || self.before.contains(waiter))
    }

    fn client_position(&self) -> Option<usize> {
        let is_client = |word: &str| {
            CLIENTS
                .iter()
                .any(|client| word.eq_ignore_ascii_case(client))
        };
        words(self.before)
            .filter(|(_, word)| is_client(word))
            .last()
            .map(|(at, _)| at)
    }

    fn is_in_url(&self) -> bool {
        let start = self.before.rsplit(' ').next().unwrap_or_default();
        let variable = start
            .rsplit_once('$')
            .and_then(|(_, rest)| words(rest).next());
        ["http://", "https://"]
            .iter()
            .any(|scheme| start.contains(scheme))
            || ["/namespaces/", "/apis/"]
                .iter()
                .any(|part| self.before.contains(part))
            || variable.is_some_and(|(_, name)| {
                !holds_any(name, &FOLDERS) && holds_any(self.before, &WEB_WORDS)
            })
    }

    fn previous_argument(&self) -> &'t str {
        arguments(self.before)
            .next_back()
            .unwrap_or_default()
            .trim_end_matches('=')
    }

    fn is_flag_value(&self) -> bool {
        takes_value(self.previous_argument())
    }

    /// Whether the command's plain arguments so far end with the kind and, it may be, other names.
    fn lists(&self, spelling: &Spelling) -> bool {
        let mut plain = Vec::new();
        let mut given = arguments(self.before);
        while let Some(word) = given.next() {
            match word {
                _ if takes_value(word) => drop(given.next()),
                _ if word.starts_with('-') && word != "--" => {}
                _ => plain.push(word),
            }
        }
        let is_name = |word: &&str| {
            word.starts_with('$') || *word != "--" && word.chars().all(is_name_character)
        };
        // wait-for-it and its like run another command after `--`.
        let mut since_waiter = plain
            .iter()
            .rev()
            .take_while(|word| !WAITERS.iter().any(|waiter| word.contains(waiter)));
        let is_for_waiter = self.runs_waiter() && since_waiter.all(|word| *word != "--");
        match plain[..] {
            [.., mode] if spelling.kind == Kind::Job && WAITER_MODES.contains(&mode) => true,
            [.., kind] if is_for_waiter && spelling.matches(kind) => true,
            _ => {
                let kind = plain
                    .windows(2)
                    .position(|pair| VERBS.contains(&pair[0]) && spelling.matches(pair[1]));
                kind.is_some_and(|at| plain[at + 2..].iter().all(is_name)) && self.runs_client()
            }
        }
    }
}

fn holds_any(text: &str, words: &[&str]) -> bool {
    let text = text.to_uppercase();
    words.iter().any(|word| text.contains(word))
}

fn takes_value(flag: &str) -> bool {
    NAMING_FLAGS.contains(&flag) || VALUE_FLAGS.contains(&flag)
}

fn arguments(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split_ascii_whitespace()
        .map(|word| word.trim_matches(QUOTES))
        .filter(|word| !word.is_empty())
}

pub fn last_word(text: &str) -> &str {
    text.rsplit(|next| !is_name_character(next))
        .next()
        .unwrap_or_default()
}

/// What is glued to the front of the word, back to a space, a quote or an equals sign.
fn glued_prefix(before: &str) -> &str {
    before
        .rsplit([' ', '\t', '"', '\'', '=', '`'])
        .next()
        .unwrap_or_default()
}
