//! Helm's command line, parsed far enough to read and swap a few flags. The rest passes through in its order.

use std::time::Duration;

use crate::diagnostic::{Diagnostic, Result, unknown};

/// Flags that take the next word as their value. Any other flag has a value only after `=`.
const VALUED: [&str; 54] = [
    "api-versions",
    "backend",
    "backend-args",
    "burst-limit",
    "ca-file",
    "cascade",
    "cert-file",
    "color",
    "colour",
    "content-cache",
    "description",
    "history-max",
    "key-file",
    "keyring",
    "kube-apiserver",
    "kube-as-group",
    "kube-as-user",
    "kube-ca-file",
    "kube-context",
    "kube-tls-server-name",
    "kube-token",
    "kube-version",
    "kubeconfig",
    "labels",
    "log-backtrace-at",
    "log-dir",
    "log-file",
    "name-template",
    "namespace",
    "output",
    "output-dir",
    "password",
    "post-renderer",
    "post-renderer-args",
    "qps",
    "registry-config",
    "repo",
    "repository-cache",
    "repository-config",
    "revision",
    "set",
    "set-file",
    "set-json",
    "set-literal",
    "set-string",
    "show-only",
    "stderrthreshold",
    "template",
    "timeout",
    "username",
    "v",
    "values",
    "version",
    "vmodule",
];

const SHORT: [(char, &str); 11] = [
    ('a', "api-versions"),
    ('b', "backend"),
    ('f', "values"),
    ('g', "generate-name"),
    ('h', "help"),
    ('i', "install"),
    ('l', "labels"),
    ('n', "namespace"),
    ('o', "output"),
    ('s', "show-only"),
    ('v', "v"),
];

/// Flags that say which cluster and namespace to work on, and as whom.
const CONNECTION: [&str; 12] = [
    "namespace",
    "kubeconfig",
    "kube-context",
    "kube-apiserver",
    "kube-as-group",
    "kube-as-user",
    "kube-ca-file",
    "kube-insecure-skip-tls-verify",
    "kube-tls-server-name",
    "kube-token",
    "burst-limit",
    "qps",
];

/// A plugin that runs the rest of the command line as Helm.
const WRAPPER: &str = "secrets";

/// Switches of that plugin, which take the next word if it is `true` or `false`.
const WRAPPER_SWITCHES: [&str; 4] = [
    "decrypt-secrets-in-tmp-dir",
    "evaluate-templates",
    "evaluate-templates-decode-secrets",
    "ignore-missing-values",
];

/// Subcommands that may be followed by a word such as `install`, and deploy nothing.
const NEVER_DEPLOY: [&str; 13] = [
    "__complete",
    "completion",
    "create",
    "diff",
    "get",
    "help",
    "history",
    "lint",
    "plugin",
    "repo",
    "search",
    "show",
    "status",
];

/// The units of a Go duration, in seconds. Of two that start alike, the longer comes first.
const TIME_UNITS: [(&str, f64); 8] = [
    ("ns", 1e-9),
    ("us", 1e-6),
    ("µs", 1e-6),
    ("μs", 1e-6),
    ("ms", 1e-3),
    ("s", 1.0),
    ("m", 60.0),
    ("h", 3600.0),
];

/// Helm's own default.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

#[derive(Clone, Debug, PartialEq)]
enum Token {
    Word(String),
    Flag {
        name: String,
        spelled: String,
        value: Option<String>,
        joined: bool,
    },
    /// `--`, or a final flag that lacks its value. Any flag that is added must come before it.
    End(String),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct CommandLine(Vec<Token>);

impl CommandLine {
    pub fn parse<S: AsRef<str>>(arguments: impl IntoIterator<Item = S>) -> Self {
        Self::parse_with(arguments, &[])
    }

    /// For a line in which flags that Helm does not know may stand. Those in `also_valued` take the next word.
    pub fn parse_with<S: AsRef<str>>(
        arguments: impl IntoIterator<Item = S>,
        also_valued: &[&str],
    ) -> Self {
        let mut line = Self::default();
        let mut arguments = arguments
            .into_iter()
            .map(|argument| argument.as_ref().to_owned())
            .peekable();
        while let Some(argument) = arguments.next() {
            if argument == "--" {
                line.0.push(Token::End(argument));
                line.0.extend(arguments.by_ref().map(Token::Word));
            } else if let Some(flag) = argument.strip_prefix("--") {
                let (name, inline) = flag
                    .split_once('=')
                    .map_or((flag, None), |(name, value)| (name, Some(value)));
                let has_switch_value = WRAPPER_SWITCHES.contains(&name)
                    && arguments
                        .peek()
                        .is_some_and(|next| next == "true" || next == "false");
                let valued = line.takes_value(name)
                    || also_valued.contains(&name)
                    || has_switch_value && inline.is_none();
                line.push_flag(name, format!("--{name}"), valued, inline, &mut arguments);
            } else if let Some(letters) = argument
                .strip_prefix('-')
                .filter(|letters| !letters.is_empty())
            {
                line.push_short_flags(letters, &mut arguments);
            } else {
                line.0.push(Token::Word(argument));
            }
        }
        line
    }

    /// `-if values.yaml`, `-nprod` and `-n=prod`.
    fn push_short_flags(&mut self, letters: &str, arguments: &mut impl Iterator<Item = String>) {
        for (at, letter) in letters.char_indices() {
            let Some((_, name)) = SHORT.iter().find(|(short, _)| *short == letter) else {
                let spelled = if at == 0 {
                    format!("-{letters}")
                } else {
                    format!("-?{}", &letters[at..])
                };
                return self.0.push(Token::Flag {
                    name: String::new(),
                    spelled,
                    value: None,
                    joined: false,
                });
            };
            let rest = &letters[at + 1..];
            let valued = self.takes_value(name);
            let inline = match rest.strip_prefix('=') {
                None if valued && !rest.is_empty() => Some(rest),
                after_equals => after_equals,
            };
            self.push_flag(name, format!("-{letter}"), valued, inline, arguments);
            if inline.is_some() {
                return;
            }
        }
    }

    fn takes_value(&self, flag: &str) -> bool {
        // `--server-side` is a switch when installing, and takes a word when upgrading.
        let installs = matches!(self.subcommand(), "install" | "template");
        VALUED.contains(&flag) || flag == "server-side" && !installs
    }

    fn push_flag(
        &mut self,
        name: &str,
        spelled: String,
        valued: bool,
        inline: Option<&str>,
        arguments: &mut impl Iterator<Item = String>,
    ) {
        let joined = inline.is_some() && (!valued || spelled.starts_with("--"));
        let value = match inline {
            Some(value) => Some(value.to_owned()),
            None if valued => arguments.next(),
            None => None,
        };
        let is_complete = !valued || value.is_some();
        self.0.push(if is_complete {
            Token::Flag {
                name: name.into(),
                spelled,
                value,
                joined,
            }
        } else {
            Token::End(spelled)
        });
    }

    pub fn arguments(&self) -> Vec<String> {
        let spell = |token: &Token| match token {
            Token::Word(word) => vec![word.clone()],
            Token::Flag {
                spelled,
                value: Some(value),
                joined: true,
                ..
            } => vec![format!("{spelled}={value}")],
            Token::Flag { spelled, value, .. } => {
                [spelled].into_iter().chain(value).cloned().collect()
            }
            Token::End(spelled) => vec![spelled.clone()],
        };
        self.0.iter().flat_map(spell).collect()
    }

    fn words(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|token| {
            if let Token::Word(word) = token {
                Some(word.as_str())
            } else {
                None
            }
        })
    }

    pub fn is_wrapped(&self) -> bool {
        self.words().next() == Some(WRAPPER)
    }

    pub fn subcommand(&self) -> &str {
        self.words()
            .nth(usize::from(self.is_wrapped()))
            .unwrap_or_default()
    }

    /// Replaces the first word.
    pub fn set_subcommand(&mut self, subcommand: &str) {
        if let Some(word) = self
            .0
            .iter_mut()
            .find(|token| matches!(token, Token::Word(_)))
        {
            *word = Token::Word(subcommand.into());
        }
    }

    /// Lets the next word take its place: `diff upgrade` becomes `upgrade`.
    pub fn remove_subcommand(&mut self) {
        let mut words = (0..self.0.len()).filter(|at| matches!(self.0[*at], Token::Word(_)));
        if let Some(position) = words.nth(usize::from(self.is_wrapped())) {
            self.0.remove(position);
        }
    }

    /// The words after the subcommand.
    pub fn operands(&self) -> Vec<&str> {
        self.words()
            .skip(usize::from(self.is_wrapped()) + 1)
            .collect()
    }

    /// For a command that takes a chart: the release, unless Helm makes up its name.
    pub fn release(&self) -> Option<&str> {
        if let [release, _, ..] = self.operands()[..] {
            Some(release)
        } else {
            None
        }
    }

    pub fn chart(&self) -> Option<&str> {
        self.operands().last().copied()
    }

    pub fn set_chart(&mut self, chart: &str) {
        if let Some(word) = self
            .0
            .iter_mut()
            .rfind(|token| matches!(token, Token::Word(_)))
        {
            *word = Token::Word(chart.into());
        }
    }

    /// Each use of a flag. One without a value reads as `true`.
    pub fn values(&self, flag: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(move |token| match token {
            Token::Flag { name, value, .. } if name == flag => {
                Some(value.as_deref().unwrap_or("true"))
            }
            _ => None,
        })
    }

    pub fn values_mut(&mut self, flag: &str) -> impl Iterator<Item = &mut String> {
        self.0.iter_mut().filter_map(move |token| match token {
            Token::Flag { name, value, .. } if name == flag => value.as_mut(),
            _ => None,
        })
    }

    /// The last use of a flag, which is the one that counts.
    pub fn value(&self, flag: &str) -> Option<&str> {
        self.values(flag).last()
    }

    pub fn is_on(&self, flag: &str) -> bool {
        self.value(flag).is_some_and(|value| {
            !["false", "0", "f", "none"].contains(&value.to_lowercase().as_str())
        })
    }

    /// Removes a flag and gives its value.
    pub fn take(&mut self, flag: &str) -> Option<String> {
        let value = self.value(flag).map(String::from);
        self.remove(&[flag]);
        value
    }

    /// Removes a flag and gives the value of each use.
    pub fn take_all(&mut self, flag: &str) -> Vec<String> {
        let values = self.values(flag).map(String::from).collect();
        self.remove(&[flag]);
        values
    }

    pub fn remove(&mut self, flags: &[&str]) {
        self.0.retain(
            |token| !matches!(token, Token::Flag { name, .. } if flags.contains(&name.as_str())),
        );
    }

    /// Adds a use of a flag after all others.
    pub fn add(&mut self, flag: &str, value: &str) {
        let end = self
            .0
            .iter()
            .position(|token| matches!(token, Token::End(_)))
            .unwrap_or(self.0.len());
        self.0.insert(
            end,
            Token::Flag {
                name: flag.into(),
                spelled: format!("--{flag}"),
                value: Some(value.into()),
                joined: true,
            },
        );
    }

    /// Another command with some of this one's flags.
    pub fn derive(&self, words: &[&str], flags: &[&str]) -> Self {
        let kept = self.0.iter().filter(
            |token| matches!(token, Token::Flag { name, .. } if flags.contains(&name.as_str())),
        );
        Self(
            Self::parse(words)
                .0
                .into_iter()
                .chain(kept.cloned())
                .collect(),
        )
    }

    /// Another command on the same cluster and namespace.
    pub fn on_same_cluster(&self, words: &[&str]) -> Self {
        self.derive(words, &CONNECTION)
    }

    /// For becalm's own commands: refuses any flag but these and those that say which cluster.
    pub fn allow_only(&self, flags: &[&str]) -> Result<()> {
        let known = || flags.iter().chain(&CONNECTION).copied();
        for token in &self.0 {
            if let Token::Flag { name, spelled, .. } = token
                && !known().any(|flag| flag == name)
            {
                return Err(unknown("flag", spelled, known()));
            }
        }
        Ok(())
    }

    pub fn timeout(&self) -> Result<Duration> {
        let Some(text) = self.value("timeout") else {
            return Ok(DEFAULT_TIMEOUT);
        };
        go_duration(text)
            .ok_or_else(|| Diagnostic::new("--timeout is not a duration such as 5m30s"))
    }

    /// For a line that becalm does not help with: the word that suggests it deploys all the same,
    /// through a plugin or behind a flag that becalm does not know.
    pub fn hidden_deploy(&self) -> Option<&str> {
        if NEVER_DEPLOY.contains(&self.subcommand()) || self.is_on("help") {
            return None;
        }
        self.operands()
            .into_iter()
            .find(|word| ["install", "upgrade", "rollback"].contains(word))
    }
}

/// Numbers with units, in any order. Like Helm, becalm does not wait at all for a negative one.
fn go_duration(text: &str) -> Option<Duration> {
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    if rest == "0" {
        return Some(Duration::ZERO);
    }
    let mut seconds = 0.0;
    loop {
        let (number, after) =
            rest.split_at(rest.find(|it: char| !it.is_ascii_digit() && it != '.')?);
        let (unit, length) = TIME_UNITS
            .iter()
            .find(|(unit, _)| after.starts_with(unit))?;
        seconds += number.parse::<f64>().ok()? * length;
        rest = &after[unit.len()..];
        if rest.is_empty() {
            return Duration::try_from_secs_f64(if text.starts_with('-') { 0.0 } else { seconds })
                .ok();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> CommandLine {
        CommandLine::parse(line.split(' '))
    }

    #[test]
    fn flags_may_stand_anywhere() {
        let line =
            parse("secrets --kube-context upgrade upgrade --set a=b web -n shop ./chart --wait");
        assert_eq!(
            (line.subcommand(), line.release(), line.chart()),
            ("upgrade", Some("web"), Some("./chart"))
        );
        assert_eq!(
            line.on_same_cluster(&["list"]).arguments(),
            ["list", "--kube-context", "upgrade", "-n", "shop"]
        );
    }

    #[test]
    fn flags_of_the_logger_and_the_secrets_plugin_do_not_hide_the_subcommand() {
        for start in [
            "-v 6",
            "--v 6",
            "secrets --evaluate-templates",
            "secrets --ignore-missing-values true",
            "secrets -q -b vals",
        ] {
            let line = parse(&format!("{start} upgrade web chart"));
            assert_eq!(
                (line.subcommand(), line.release()),
                ("upgrade", Some("web")),
                "{start}"
            );
        }
    }

    #[test]
    fn a_deploy_behind_a_plugin_or_an_unknown_flag_is_noticed() {
        assert_eq!(
            parse("vault upgrade web chart").hidden_deploy(),
            Some("upgrade")
        );
        assert_eq!(
            parse("--future 1 install web chart").hidden_deploy(),
            Some("install")
        );
        assert_eq!(parse("plugin install url").hidden_deploy(), None);
        assert_eq!(parse("diff upgrade web chart").hidden_deploy(), None);
    }

    #[test]
    fn short_flags_combine() {
        let line = parse("upgrade -if - -nshop -f=b.yaml web chart");
        assert!(line.is_on("install"));
        assert_eq!(line.values("values").collect::<Vec<_>>(), ["-", "b.yaml"]);
        assert_eq!(
            (line.value("namespace"), line.release()),
            (Some("shop"), Some("web"))
        );
    }

    #[test]
    fn server_side_takes_a_word_only_when_upgrading() {
        assert_eq!(
            parse("install --server-side web chart").release(),
            Some("web")
        );
        assert_eq!(
            parse("upgrade --server-side false web chart").release(),
            Some("web")
        );
    }

    #[test]
    fn what_is_not_edited_keeps_its_spelling() {
        let mut line = parse("install --dry-run --future=1 -x --post-renderer a -- -web chart");
        assert_eq!(line.take("post-renderer").as_deref(), Some("a"));
        line.add("debug", "true");
        assert_eq!(
            line.arguments().join(" "),
            "install --dry-run --future=1 -x --debug=true -- -web chart"
        );
    }

    #[test]
    fn a_flag_that_lacks_its_value_does_not_swallow_an_added_one() {
        let mut line = parse("upgrade web chart --description");
        line.add("dry-run", "server");
        assert_eq!(
            line.arguments().join(" "),
            "upgrade web chart --dry-run=server --description"
        );
    }

    #[test]
    fn timeouts_are_go_durations() {
        for (text, millis) in [
            ("1m30s", 90_000),
            ("1.5h", 5_400_000),
            ("250ms", 250),
            ("5m0s", 300_000),
            ("0", 0),
            ("30s1m", 90_000),
            ("1m1m", 120_000),
            ("+.5s", 500),
            ("1.s", 1000),
            ("2000µs", 2),
            ("-1s", 0),
        ] {
            assert_eq!(
                parse(&format!("upgrade --timeout={text}")).timeout(),
                Ok(Duration::from_millis(millis))
            );
        }
    }
}
