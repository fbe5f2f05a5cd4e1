//! The `Status` with which the API server turns a request down.
//!
//! The status code says whether an update is refused. Wording only tells apart the few causes that share a code.

#[derive(Clone, Debug, Default)]
pub struct Status {
    pub message: String,
    pub causes: Vec<StatusCause>,
    /// The code was 409. With causes, that means that another field manager owns those fields.
    pub conflict: bool,
}

/// What is wrong with one field.
#[derive(Clone, Debug)]
pub struct StatusCause {
    pub field: String,
    pub message: String,
}

impl StatusCause {
    pub fn new(field: &str, message: &str) -> Self {
        Self {
            field: field.into(),
            message: message.into(),
        }
    }
}

impl From<String> for Status {
    fn from(message: String) -> Self {
        Self {
            message,
            ..Self::default()
        }
    }
}

impl Status {
    /// The server's own validation names fields. An admission policy does not.
    pub fn names_a_field(&self) -> bool {
        self.causes.iter().any(|it| !it.field.is_empty())
    }

    /// A node port or an address may be taken now and be freed by the same deploy.
    pub fn needs_allocation(&self) -> bool {
        !self.causes.is_empty()
            && self
                .causes
                .iter()
                .all(|it| it.message.contains("already allocated"))
    }

    pub fn exceeded_quota(&self) -> Option<&str> {
        self.message
            .split_once("exceeded quota: ")?
            .1
            .split(',')
            .next()
    }

    pub fn missing_namespace(&self) -> Option<&str> {
        let rest = self.message.strip_prefix("namespaces \"")?;
        rest.strip_suffix("\" not found")
    }

    /// The fields that it is about. Empty if it names none.
    pub fn fields(&self) -> Vec<&str> {
        let mut fields: Vec<&str> = self.causes.iter().map(|it| &it.field[..]).collect();
        if self.is_about_schema() {
            let words = self.message.split_whitespace();
            fields.extend(words.filter_map(|word| word.strip_prefix('.')?.strip_suffix(':')));
        }
        fields.retain(|field| !field.is_empty() && *field != "<nil>");
        fields
    }

    pub fn is_from_webhook(&self) -> bool {
        self.message.starts_with("admission webhook")
    }

    pub fn is_about_dry_run(&self) -> bool {
        self.message
            .to_lowercase()
            .replace([' ', '-'], "")
            .contains("dryrun")
    }

    /// Server-side apply reports an object that does not fit its schema as an internal error.
    pub fn is_about_schema(&self) -> bool {
        self.message
            .starts_with("failed to create typed patch object")
    }

    /// One line, without the values that the server quotes in its usual places. It may still hold a secret.
    pub fn summary(&self) -> String {
        if self.causes.is_empty() {
            return first_line(&self.message).into();
        }
        let complaint = |it: &StatusCause| match it.field.trim_start_matches('.') {
            "" => first_line(&it.message).to_owned(),
            field => format!("{field}: {}", without_value(first_line(&it.message))),
        };
        let complaints: Vec<String> = self.causes.iter().map(complaint).collect();
        complaints.join("; ")
    }
}

/// A list of errors starts on the line after its heading, and a type error ends with the value.
fn first_line(message: &str) -> &str {
    let message = message
        .split_once("errors:\n")
        .map_or(message, |(_, list)| list.trim_start());
    let line = message.lines().next().unwrap_or_default();
    line.split_once(", got ")
        .map_or(line, |(complaint, _)| complaint)
}

/// `Invalid value: {...}: field is immutable` may quote a whole structure.
fn without_value(complaint: &str) -> String {
    let Some((kind, rest)) = complaint.split_once(": ") else {
        return complaint.into();
    };
    if !rest.starts_with(['"', '[']) && !rest.contains('{') {
        return complaint.into();
    }
    let value_end = ["\": ", "}: ", "]: "]
        .iter()
        .filter_map(|end| Some(rest.rfind(end)? + end.len()))
        .max();
    value_end.map_or_else(|| kind.into(), |end| format!("{kind}: {}", &rest[end..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_summary_quotes_no_value() {
        let structure =
            r#"Invalid value: {"args":["{\"a\": 1}"],"env":"hunter2"}: field is immutable"#;
        let immutable = Status {
            causes: vec![StatusCause::new("spec.template", structure)],
            ..Status::default()
        };
        assert_eq!(
            immutable.summary(),
            "spec.template: Invalid value: field is immutable"
        );
        let mistyped = "failed to create typed patch object: .stringData.pin: expected string, got &{Value:1234}";
        let summary = Status::from(mistyped.to_owned()).summary();
        assert!(summary.ends_with(".stringData.pin: expected string"));
    }
}
