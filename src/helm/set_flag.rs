//! The syntax of `--set` and its kin: `image.tag=2,hosts[0]=a\,b,ports={80,443}`.

use serde_json::Value;

use crate::yaml::path::{Path, Step, mapping};

/// Helm refuses a larger one.
const MAX_INDEX: usize = 65536;
/// Twice what Helm allows, which counts only keys.
const MAX_STEPS: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    /// `--set`, in which `true`, `null` and `2` are no text.
    Typed,
    /// `--set-string`, and the names of the files in `--set-file`.
    Text,
    Json,
    /// `--set-literal` has one key, and nothing in it is escaped.
    Literal,
}

pub struct Assignment {
    pub path: Path,
    pub value: Value,
}

/// `None` if it is malformed, which Helm will say.
pub fn parse(list: &str, syntax: Syntax) -> Option<Vec<Assignment>> {
    let mut reader = Reader { rest: list, syntax };
    let mut assignments = Vec::new();
    while !reader.rest.is_empty() {
        assignments.push(Assignment {
            path: reader.key()?,
            value: reader.value()?,
        });
    }
    Some(assignments)
}

impl Assignment {
    /// Whatever is in the way gives way.
    pub fn apply_to(self, values: &mut Value) -> Option<()> {
        let mut place = values;
        for step in self.path.0 {
            place = match step {
                Step::Key(key) => {
                    if !place.is_object() {
                        *place = Value::Null;
                    }
                    mapping(place)?.entry(key).or_insert(Value::Null)
                }
                Step::Index(index) => {
                    if !place.is_array() {
                        *place = Value::Array(Vec::new());
                    }
                    let list = place.as_array_mut()?;
                    list.resize(list.len().max(index + 1), Value::Null);
                    list.get_mut(index)?
                }
            };
        }
        *place = self.value;
        Some(())
    }
}

struct Reader<'a> {
    rest: &'a str,
    syntax: Syntax,
}

/// A text, and the character that ended it.
struct Word {
    text: String,
    end: Option<char>,
}

impl Reader<'_> {
    fn until(&mut self, ends: &str) -> Word {
        let (mut text, mut characters) = (String::new(), self.rest.chars());
        let end = loop {
            match characters.next() {
                Some('\\') if self.syntax != Syntax::Literal => text.extend(characters.next()),
                Some(character) if !ends.contains(character) => text.push(character),
                end => break end,
            }
        };
        self.rest = characters.as_str();
        Word { text, end }
    }

    fn key(&mut self) -> Option<Path> {
        let mut steps = Vec::new();
        while steps.len() < MAX_STEPS {
            let Word { text, end } = self.until("=.[");
            if !text.is_empty() {
                steps.push(Step::Key(text));
            }
            match end? {
                _ if steps.is_empty() => return None,
                '=' => return Some(Path(steps)),
                '[' => {
                    let index = self.until("]").text.parse().ok();
                    steps.push(Step::Index(index.filter(|index| *index <= MAX_INDEX)?));
                }
                _ => {}
            }
        }
        None
    }

    fn value(&mut self) -> Option<Value> {
        let value = match self.syntax {
            Syntax::Literal => return Some(std::mem::take(&mut self.rest).into()),
            Syntax::Json => self.json()?,
            _ if self.rest.starts_with('{') => self.list()?,
            _ => {
                let text = self.until(",").text;
                return Some(self.scalar(text));
            }
        };
        self.rest = self.rest.strip_prefix(',').unwrap_or(self.rest);
        Some(value)
    }

    fn json(&mut self) -> Option<Value> {
        self.rest = self.rest.trim_start();
        if self.rest.is_empty() || self.rest.starts_with(',') {
            return Some(Value::Null);
        }
        let mut values = serde_json::Deserializer::from_str(self.rest).into_iter();
        let value = values.next()?.ok()?;
        self.rest = self.rest.get(values.byte_offset()..)?.trim_start();
        Some(value)
    }

    fn list(&mut self) -> Option<Value> {
        self.rest = self.rest.strip_prefix('{')?;
        let mut items = Vec::new();
        loop {
            let Word { text, end } = self.until(",}");
            items.push(self.scalar(text));
            if end? == '}' {
                return Some(items.into());
            }
        }
    }

    fn scalar(&self, text: String) -> Value {
        match text.to_ascii_lowercase().as_str() {
            _ if self.syntax != Syntax::Typed => text.into(),
            "true" => true.into(),
            "false" => false.into(),
            "null" => Value::Null,
            // `007` stays text.
            digits if digits == "0" || !digits.starts_with('0') => match digits.parse::<i64>() {
                Ok(number) => number.into(),
                Err(_) => text.into(),
            },
            _ => text.into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(list: &str, syntax: Syntax) -> Option<Value> {
        let mut values = json!({});
        for assignment in parse(list, syntax)? {
            assignment.apply_to(&mut values)?;
        }
        Some(values)
    }

    #[test]
    fn each_syntax_gives_what_helm_makes_of_it() {
        for (list, syntax, values) in [
            (
                "a.b=2,a.c=007,d=TRUE,e=null,f=,g=1.5,",
                Syntax::Typed,
                json!({"a": {"b": 2, "c": "007"}, "d": true, "e": null, "f": "", "g": "1.5"}),
            ),
            (
                r"a\.b=é\,x=y,c={1,z},d=0",
                Syntax::Typed,
                json!({"a.b": "é,x=y", "c": [1, "z"], "d": 0}),
            ),
            (
                "a[1].b=x,c[0][0]=y",
                Syntax::Typed,
                json!({"a": [null, {"b": "x"}], "c": [["y"]]}),
            ),
            (
                "a=2,b={true}",
                Syntax::Text,
                json!({"a": "2", "b": ["true"]}),
            ),
            (
                r#"a.b={"c": [1, 2]} ,d=3,e="#,
                Syntax::Json,
                json!({"a": {"b": {"c": [1, 2]}}, "d": 3, "e": null}),
            ),
            (
                r"a.b={x,y}\,c=1",
                Syntax::Literal,
                json!({"a": {"b": r"{x,y}\,c=1"}}),
            ),
        ] {
            assert_eq!(read(list, syntax), Some(values), "{list}");
        }
    }

    #[test]
    fn what_is_malformed_gives_nothing() {
        for list in ["a", "=1", "a={1", "a[x]=1", "a[99999]=1", "[0]=1"] {
            assert_eq!(read(list, Syntax::Typed), None, "{list}");
        }
    }
}
