//! Reads the shell command in which a word stands, far enough to tell what the word names.
//!
//! In the examples, `NAME` is that word.

use super::kinds::KindNames;
use super::text::{is_name_character, last_word, words};
use crate::k8s::Kind;

/// Programs that take `VERB KIND NAME...`.
const CLIENTS: [&str; 2] = ["kubectl", "oc"];
/// Their verbs that act on an object that exists.
const VERBS: [&str; 11] = [
    "get", "wait", "describe", "delete", "logs", "patch", "label", "annotate", "scale", "status",
    "restart",
];
/// Flags whose value is the name of something else, such as a namespace.
const NAMING_FLAGS: [&str; 6] = [
    "-n",
    "--namespace",
    "-c",
    "--container",
    "--context",
    "--as",
];
/// Further flags that take a value.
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
/// Parts of the names of k8s-wait-for's image and script, which take `KIND NAME`.
const WAITERS: [&str; 2] = ["wait-for", "wait_for"];
/// What k8s-wait-for takes in place of `job`. No other program has these words.
const WAITER_MODES: [&str; 2] = ["job-wr", "job-we"];
/// Words in the name of a variable that holds a folder: `$DATA_DIR/jobs/migrate`.
const FOLDERS: [&str; 3] = ["HOME", "DIR", "PWD"];
/// The same, unless the rest of the command is about the web: `curl $API_ROOT/jobs/migrate`.
const LIKELY_FOLDERS: [&str; 2] = ["PATH", "ROOT"];
/// Words in a command which show that a variable in it starts a URL.
const WEB_WORDS: [&str; 10] = [
    "CURL", "WGET", "HTTP", "URL", "URI", "API", "HOST", "SERVER", "ENDPOINT", "BASE",
];

const QUOTES: [char; 2] = ['"', '\''];
const COMMAND_ENDS: [char; 4] = ['\n', ';', '|', '&'];

/// One command, as the text on either side of the word.
pub struct Command<'t> {
    /// The image of the container that runs it, whose entry point may be the program.
    image: &'t str,
    pub before: &'t str,
    pub after: &'t str,
}

impl<'t> Command<'t> {
    /// Cuts the script on both sides of the word down to one command.
    pub fn new(image: &'t str, before: &'t str, after: &'t str) -> Self {
        Self {
            image,
            before: before.rsplit(COMMAND_ENDS).next().unwrap_or_default(),
            after: after.split(COMMAND_ENDS).next().unwrap_or_default(),
        }
    }

    /// Whether the command says that the word names an object of this kind: `job/NAME`, `/jobs/NAME` in a URL,
    /// `job-name=NAME`, `--deployment=NAME` or `kubectl get job NAME`.
    pub fn states_kind(&self, names: &KindNames) -> bool {
        let before = self.before.trim_end_matches(QUOTES);
        if let Some(path) = before.strip_suffix('/') {
            return self.states_kind_before_slash(path, names);
        }
        let key = last_word(before.trim_end_matches(['=', '!', ' ']));
        let is_assigned = before.ends_with('=');
        match (names.kind, key) {
            (Kind::Job, "job-name" | "-ljob-name") if is_assigned => true,
            (Kind::Deployment, "--deployment") => true,
            (_, "metadata.name") if is_assigned => self.follows_kind_argument(names),
            _ => {
                before.ends_with([' ', '\t'])
                    && !takes_value(self.previous_argument())
                    && self.follows_kind_argument(names)
            }
        }
    }

    /// `path` is the command up to the slash before the word.
    fn states_kind_before_slash(&self, path: &str, names: &KindNames) -> bool {
        let noun = last_word(path);
        let is_longer_path = path[..path.len() - noun.len()].ends_with('/');
        if is_longer_path {
            return noun == names.plural && self.is_in_web_url();
        }
        // `job/NAME` is hardly ever a file, but `jobs/NAME` and `deploy/NAME` are common relative paths.
        let is_unmistakable = names.kind == Kind::Job && noun != names.plural;
        names.matches(noun)
            && !self.after.starts_with('/')
            && (is_unmistakable || self.runs_client())
    }

    /// Whether the word is one of the names after a kind, as in `kubectl get job seed NAME` or `wait_for.sh job NAME`.
    fn follows_kind_argument(&self, names: &KindNames) -> bool {
        let positional = self.positional_arguments();
        if let Some(last) = positional.last() {
            if names.kind == Kind::Job && WAITER_MODES.contains(last) {
                return true;
            }
            if names.matches(last) && self.is_waiter_argument(&positional) {
                return true;
            }
        }

        let is_verb_and_kind = |pair: &[&str]| VERBS.contains(&pair[0]) && names.matches(pair[1]);
        let Some(verb) = positional.windows(2).position(is_verb_and_kind) else {
            return false;
        };
        let is_name = |word: &&str| {
            word.starts_with('$') || (*word != "--" && word.chars().all(is_name_character))
        };
        let after_kind = &positional[verb + 2..];
        after_kind.iter().all(is_name) && self.runs_client()
    }

    /// The arguments before the word, without flags and their values.
    fn positional_arguments(&self) -> Vec<&'t str> {
        let mut positional = Vec::new();
        let mut rest = arguments(self.before);
        while let Some(word) = rest.next() {
            if takes_value(word) {
                rest.next();
            } else if !word.starts_with('-') || word == "--" {
                positional.push(word);
            }
        }
        positional
    }

    /// Whether the word goes to a waiting script, and not to the command that wait-for-it and its like run after `--`.
    fn is_waiter_argument(&self, positional: &[&str]) -> bool {
        let mut since_waiter = positional.iter().rev().take_while(|word| !is_waiter(word));
        self.runs_waiter() && since_waiter.all(|word| *word != "--")
    }

    /// Whether the word is a host, a namespace, a container, a label, another kind's object or part of a message.
    pub fn names_something_else(&self) -> bool {
        let previous = self.previous_argument();
        if self.is_host() || OTHER_NOUNS.contains(&previous.trim_start_matches('-')) {
            return true;
        }
        // As in `svc/NAME`, `-n NAME` or `-l app=NAME`. Only for these programs is that sure.
        let is_other_argument =
            self.before.ends_with('/') || NAMING_FLAGS.contains(&previous) || self.is_label_value();
        if is_other_argument && (self.runs_client() || self.runs_waiter()) {
            return true;
        }
        self.is_in_message()
    }

    /// As in `NAME:5432`, `http://NAME` or `user@NAME`.
    fn is_host(&self) -> bool {
        let has_port = matches!(self.after.as_bytes(), [b':', b'0'..=b'9', ..]);
        has_port
            || ["http://", "https://", "@"]
                .iter()
                .any(|lead| self.before.ends_with(lead))
    }

    /// As in `echo "waiting for NAME"`, or in a comment. A bare `echo NAME` may hand the name on, and is no message.
    fn is_in_message(&self) -> bool {
        let innermost = self.before.rsplit(['(', '`']).next().unwrap_or_default();
        let from_echo =
            arguments(innermost).skip_while(|word| !["echo", "printf", "#"].contains(word));
        from_echo.count() > 1 && !self.writes_a_file()
    }

    fn writes_a_file(&self) -> bool {
        // Of `>&2` only the `>` is left, since `&` ends a command.
        self.after
            .split_once('>')
            .is_some_and(|(_, file)| !file.is_empty() && !file.contains("/dev/"))
    }

    /// As in `-l app=NAME` or `--selector=tier=db,app=NAME`.
    fn is_label_value(&self) -> bool {
        let is_flag = |word: &str| word.starts_with("-l") || word.starts_with("--selector");
        let mut this_argument_and_previous = arguments(self.before).rev().take(2);
        self.before.ends_with('=') && this_argument_and_previous.any(is_flag)
    }

    /// As in `/etc/NAME`, `./NAME`, `NAME/main.sql`, `$HOME/bin/NAME` or `s3://bucket/NAME`.
    pub fn is_in_file_path(&self) -> bool {
        let prefix = self.attached_prefix();
        if prefix.starts_with(['/', '.']) || self.after.starts_with('/') {
            return true;
        }
        // `$SOMETHING/jobs/NAME` may be a URL of the API server, unless the variable is named like a folder.
        let may_be_api_url = prefix.ends_with("/jobs/")
            && !contains_any(prefix, &FOLDERS)
            && !contains_any(prefix, &LIKELY_FOLDERS);
        let has_root = (prefix.starts_with('$') && !may_be_api_url) || prefix.contains("://");
        has_root && prefix.matches('/').count() > 1
    }

    /// Whether the word is in a URL with a scheme other than HTTP.
    pub fn is_in_custom_url(&self) -> bool {
        self.attached_prefix()
            .split_once("://")
            .is_some_and(|(scheme, _)| !scheme.contains("http"))
    }

    fn is_in_web_url(&self) -> bool {
        let argument = self.before.rsplit(' ').next().unwrap_or_default();
        let has_scheme = argument.contains("http://") || argument.contains("https://");
        let has_api_path = self.before.contains("/namespaces/") || self.before.contains("/apis/");
        if has_scheme || has_api_path {
            return true;
        }
        // As in `curl $SERVER/jobs/NAME`.
        let variable = argument
            .rsplit_once('$')
            .and_then(|(_, rest)| words(rest).next());
        variable.is_some_and(|(_, name)| {
            !contains_any(name, &FOLDERS) && contains_any(self.before, &WEB_WORDS)
        })
    }

    /// The namespace in `/namespaces/NS/` or `-n NS`, as written.
    pub fn namespace(&self) -> Option<&'t str> {
        if let Some((_, rest)) = self.before.rsplit_once("/namespaces/") {
            return rest.split('/').next();
        }
        // An `-n` before the client belongs to another program, as in `xargs -n 1 kubectl`.
        let from_client = &self.before[self.client_position().unwrap_or(0)..];
        let mut words = arguments(from_client)
            .chain(arguments(self.after))
            .flat_map(|word| word.splitn(2, '='));
        words.find(|word| ["-n", "--namespace"].contains(word))?;
        words.next()
    }

    /// The variable in `VARIABLE=NAME` or `VARIABLE="seed NAME"`.
    pub fn assigned_variable(&self) -> Option<&'t str> {
        let (target, value_so_far) = self.before.rsplit_once('=')?;
        let is_inside_value = match value_so_far.strip_prefix(QUOTES) {
            Some(quoted) => !quoted.contains(QUOTES),
            None => !value_so_far.contains(' '),
        };
        let is_in_subcommand = value_so_far.contains(['(', '`']);
        if !is_inside_value || is_in_subcommand {
            return None;
        }
        let variable = last_word(target);
        let is_upper_case = variable
            .bytes()
            .all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'));
        (is_upper_case && !variable.is_empty()).then_some(variable)
    }

    fn runs_client(&self) -> bool {
        self.client_position().is_some()
            || words(self.image).any(|(_, word)| CLIENTS.contains(&word))
    }

    fn runs_waiter(&self) -> bool {
        is_waiter(self.image) || is_waiter(self.before)
    }

    /// Where the last `kubectl` or `oc` before the word starts.
    fn client_position(&self) -> Option<usize> {
        let is_client = |word: &str| {
            CLIENTS
                .iter()
                .any(|client| word.eq_ignore_ascii_case(client))
        };
        let (position, _) = words(self.before)
            .filter(|(_, word)| is_client(word))
            .last()?;
        Some(position)
    }

    /// The flag in `--flag NAME` and in `--flag=NAME` alike.
    fn previous_argument(&self) -> &'t str {
        arguments(self.before)
            .next_back()
            .unwrap_or_default()
            .trim_end_matches('=')
    }

    /// What is attached to the front of the word, back to a space, a quote or an equals sign.
    fn attached_prefix(&self) -> &'t str {
        self.before
            .rsplit([' ', '\t', '"', '\'', '=', '`'])
            .next()
            .unwrap_or_default()
    }
}

/// Whether a script names an object of this kind through a variable, as in `job/$NAME` or `job "$NAME"`.
pub fn names_by_variable(script: &str, names: &KindNames) -> bool {
    script.match_indices('$').any(|(dollar, _)| {
        script[..dollar]
            .trim_end_matches(QUOTES)
            .strip_suffix(['/', ' '])
            .is_some_and(|before| names.matches(last_word(before)))
    })
}

/// Whether the text, in any case, contains one of these upper-case words.
fn contains_any(text: &str, words: &[&str]) -> bool {
    let text = text.to_uppercase();
    words.iter().any(|word| text.contains(word))
}

fn is_waiter(text: &str) -> bool {
    WAITERS.iter().any(|waiter| text.contains(waiter))
}

fn takes_value(flag: &str) -> bool {
    NAMING_FLAGS.contains(&flag) || VALUE_FLAGS.contains(&flag)
}

fn arguments(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split_ascii_whitespace()
        .map(|word| word.trim_matches(QUOTES))
        .filter(|word| !word.is_empty())
}
