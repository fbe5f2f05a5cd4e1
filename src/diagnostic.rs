//! Errors and warnings: what went wrong, where, and the way out.

use std::fmt::{self, Display};

pub type Result<T> = std::result::Result<T, Diagnostic>;

/// A message for the user. It never holds a value from a Secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic(Box<Parts>);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Parts {
    message: String,
    place: Place,
    details: Vec<String>,
    hint: Option<String>,
    /// Whether the command stopped before it touched anything.
    nothing_changed: bool,
}

/// Where in a stream something is, as far as it is known.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Place {
    pub line: Option<usize>,
    pub object: Option<String>,
    pub template: Option<String>,
}

impl Diagnostic {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self(Box::new(Parts {
            message: message.into(),
            ..Parts::default()
        }))
    }

    pub(crate) fn hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint = Some(hint.into());
        self
    }

    pub(crate) fn detail(mut self, detail: impl AsRef<str>) -> Self {
        self.0
            .details
            .extend(detail.as_ref().lines().map(String::from));
        self
    }

    /// Assures the user that the command stopped before it touched anything.
    pub(crate) fn nothing_changed(mut self) -> Self {
        self.0.nothing_changed = true;
        self
    }

    /// For quoting within another message, where neither that assurance nor the way out holds.
    pub(crate) fn cause_alone(mut self) -> Self {
        self.0.nothing_changed = false;
        self.0.hint = None;
        self
    }

    /// For an error in text that becalm wrote itself, whose lines the user cannot look up.
    pub(crate) fn without_line(mut self) -> Self {
        self.0.place.line = None;
        self
    }

    /// Fills in the parts of the place that are not known yet.
    pub(crate) fn at(mut self, place: Place) -> Self {
        let known = &mut self.0.place;
        known.line = known.line.or(place.line);
        known.object = known.object.take().or(place.object);
        known.template = known.template.take().or(place.template);
        self
    }
}

impl Display for Diagnostic {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Parts {
            message,
            place,
            details,
            hint,
            nothing_changed,
        } = &*self.0;
        out.write_str(message)?;

        let mut whereabouts = Vec::new();
        if let Some(line) = place.line {
            whereabouts.push(format!("at line {line}"));
        }
        if let Some(object) = &place.object {
            whereabouts.push(format!("in {object}"));
        }
        if let Some(template) = &place.template {
            whereabouts.push(format!("from {template}"));
        }
        if !whereabouts.is_empty() {
            write!(out, "\n  {}", whereabouts.join(", "))?;
        }

        for detail in details {
            write!(out, "\n  {detail}")?;
        }
        if *nothing_changed {
            out.write_str("\n  Nothing was changed.")?;
        }
        if let Some(hint) = hint {
            write!(out, "\n  help: {hint}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Diagnostic {}

/// Says what was being attempted when a library call failed.
pub(crate) trait Context<T> {
    fn context(self, attempt: impl Display) -> Result<T>;
}

impl<T, E: Display> Context<T> for std::result::Result<T, E> {
    fn context(self, attempt: impl Display) -> Result<T> {
        self.map_err(|cause| Diagnostic::new(format!("{attempt}: {cause}")))
    }
}

/// Refuses a word that is not among the known ones, and suggests the nearest.
pub(crate) fn unknown<'a>(
    what: &str,
    word: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> Diagnostic {
    let error = Diagnostic::new(format!("unknown {what} `{word}`"));
    let word = word.to_lowercase();
    let nearest = known
        .into_iter()
        .min_by_key(|candidate| strsim::damerau_levenshtein(&word, candidate));
    match nearest {
        Some(nearest) => error.hint(format!("did you mean `{nearest}`?")),
        None => error,
    }
}
