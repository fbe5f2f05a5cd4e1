//! Leaves out of a plan's diff what helm-diff's `--suppress` flags name. The objects still count as changed.

use regex::Regex;
use serde_json::Value;

use crate::plan::{Content, Decided, FieldChange};

pub struct Suppression {
    pub kinds: Vec<String>,
    /// Patterns for a line of YAML, such as `helm.sh/chart: .*`.
    pub lines: Vec<Regex>,
}

impl Suppression {
    pub fn apply(&self, plan: &mut Decided) {
        for change in &mut plan.changes {
            self.apply_to(&change.id.kind, &mut change.fields);
            change.content = self.rest_of(&change.id.kind, change.content.take());
        }
        for hook in &mut plan.hooks {
            self.apply_to(&hook.id.kind, &mut hook.fields);
            hook.content = self.rest_of(&hook.id.kind, hook.content.take());
        }
    }

    /// A file with a line that matches is left out whole.
    fn rest_of(&self, kind: &str, content: Option<Content>) -> Option<Content> {
        let content = content.filter(|_| !self.kinds.iter().any(|it| it == kind))?;
        if self.lines.is_empty() {
            return Some(content);
        }
        Some(content.keeping(&|_, key, value| {
            value.is_object() || self.without_lines(key, value) == *value
        }))
    }

    fn apply_to(&self, kind: &str, fields: &mut Vec<FieldChange>) {
        if self.kinds.iter().any(|suppressed| suppressed == kind) {
            fields.clear();
        }
        fields.retain_mut(|field| {
            let key = field.path.outward().next().unwrap_or_default();
            let before = self.without_lines(key, &field.before);
            let after = self.without_lines(key, &field.after);
            let is_untouched = before == field.before && after == field.after;
            (field.before, field.after) = (before, after);
            is_untouched || field.before != field.after
        });
    }

    fn without_lines(&self, key: &str, value: &Value) -> Value {
        let matches = |line: &str| self.lines.iter().any(|pattern| pattern.is_match(line));
        match value {
            Value::String(text) if text.contains('\n') => {
                let kept = text.split_inclusive('\n').filter(|line| !matches(line));
                kept.collect::<String>().into()
            }
            Value::String(text) if matches(&format!("{key}: {text}")) => Value::Null,
            other if matches(&format!("{key}: {other}")) => Value::Null,
            other => other.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::Detail;
    use crate::yaml::path::Path;

    fn field(key: &str, before: &str, after: &str) -> FieldChange {
        FieldChange {
            path: Path::keys(["data", key]),
            before: before.into(),
            after: after.into(),
            place: Default::default(),
            detail: Detail::Values,
            noise: None,
            drift: None,
        }
    }

    #[test]
    fn matching_lines_go_and_the_others_stay() {
        let suppression = Suppression {
            kinds: vec!["Secret".into()],
            lines: vec![Regex::new("version[:=]").unwrap()],
        };
        let mut fields = vec![
            field("version", "1", "2"),
            field("level", "info", "debug"),
            field("file", "version=1\nport=1\n", "version=2\nport=2\n"),
        ];
        suppression.apply_to("ConfigMap", &mut fields);
        let shown: Vec<&Value> = fields.iter().map(|field| &field.after).collect();
        assert_eq!(shown, ["debug", "port=2\n"]);
        suppression.apply_to("Secret", &mut fields);
        assert!(fields.is_empty());
    }
}
