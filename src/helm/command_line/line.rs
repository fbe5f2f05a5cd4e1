//! Reads and edits a command line.

use std::time::Duration;

use super::flags::{CONNECTION, WRAPPER, switch_value};
use super::tokens::{self, Token};
use crate::diagnostic::{Diagnostic, Result};

/// Helm's own default.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct CommandLine(pub(super) Vec<Token>);

impl CommandLine {
    pub fn parse<S: AsRef<str>>(arguments: impl IntoIterator<Item = S>) -> Self {
        Self::parse_with(arguments, &[])
    }

    /// For a line in which flags that Helm does not know may stand. Those in `also_valued` take the next word.
    pub fn parse_with<S: AsRef<str>>(
        arguments: impl IntoIterator<Item = S>,
        also_valued: &[&str],
    ) -> Self {
        Self(tokens::parse(arguments, also_valued))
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

    pub fn is_wrapped(&self) -> bool {
        tokens::words(&self.0).next() == Some(WRAPPER)
    }

    pub fn subcommand(&self) -> &str {
        tokens::subcommand(&self.0)
    }

    /// Its place among the tokens.
    pub(super) fn subcommand_position(&self) -> Option<usize> {
        let mut words = (0..self.0.len()).filter(|at| matches!(self.0[*at], Token::Word(_)));
        words.nth(tokens::subcommand_index(&self.0))
    }

    pub fn set_subcommand(&mut self, subcommand: &str) {
        if let Some(position) = self.subcommand_position() {
            self.0[position] = Token::Word(subcommand.into());
        }
    }

    /// Replaces the subcommand and its operands, and keeps the flags.
    pub fn set_words(&mut self, words: &[&str]) {
        let wrapper = self.is_wrapped().then_some(WRAPPER);
        self.0.retain(|token| !matches!(token, Token::Word(_)));
        let words = wrapper
            .iter()
            .chain(words)
            .map(|word| Token::Word((*word).into()));
        self.0.splice(..0, words);
    }

    /// Lets the next word take its place: `diff upgrade` becomes `upgrade`.
    pub fn remove_subcommand(&mut self) {
        if let Some(position) = self.subcommand_position() {
            self.0.remove(position);
        }
    }

    /// The words after the subcommand.
    pub fn operands(&self) -> Vec<&str> {
        tokens::words(&self.0)
            .skip(tokens::subcommand_index(&self.0) + 1)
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

    /// A mode, as in `--dry-run=server`, counts as on.
    pub fn is_on(&self, flag: &str) -> bool {
        self.value(flag)
            .is_some_and(|value| switch_value(value).unwrap_or(value != "none"))
    }

    /// Removes a switch. `None` if it is not stated.
    pub fn take_switch(&mut self, flag: &str) -> Option<bool> {
        let is_on = self.is_on(flag);
        self.take(flag).map(|_| is_on)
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

    /// The same command without the flags that say how to reach the cluster.
    pub fn without_cluster(&self) -> Self {
        let mut line = self.clone();
        for flag in CONNECTION
            .into_iter()
            .filter(|flag| flag.starts_with("kube"))
        {
            line.remove(&[flag]);
        }
        line
    }

    pub fn timeout(&self) -> Result<Duration> {
        let Some(text) = self.value("timeout") else {
            return Ok(DEFAULT_TIMEOUT);
        };
        match text.parse::<kube::core::Duration>() {
            // Like Helm, becalm then does not wait at all.
            Ok(duration) if duration.is_negative() => Ok(Duration::ZERO),
            Ok(duration) if !text.is_empty() => Ok(duration.into()),
            _ => Err(Diagnostic::new("--timeout is not a duration such as 5m30s")),
        }
    }
}
