//! Splits arguments into words and flags, as Helm does.

use super::flags::{SHORT, VALUED, WRAPPER, WRAPPER_SWITCHES};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token {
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

pub(super) fn words(tokens: &[Token]) -> impl Iterator<Item = &str> {
    tokens.iter().filter_map(|token| match token {
        Token::Word(word) => Some(word.as_str()),
        _ => None,
    })
}

/// Which of the words is the subcommand.
pub(super) fn subcommand_index(tokens: &[Token]) -> usize {
    usize::from(words(tokens).next() == Some(WRAPPER))
}

pub(super) fn subcommand(tokens: &[Token]) -> &str {
    words(tokens)
        .nth(subcommand_index(tokens))
        .unwrap_or_default()
}

/// The flags in `also_valued` take the next word, like those of Helm that have a value.
pub(super) fn parse<S: AsRef<str>>(
    arguments: impl IntoIterator<Item = S>,
    also_valued: &[&str],
) -> Vec<Token> {
    let mut line = Parser::default();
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
    line.0
}

/// The tokens so far.
#[derive(Default)]
struct Parser(Vec<Token>);

impl Parser {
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
        let installs = matches!(subcommand(&self.0), "install" | "template");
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
}
