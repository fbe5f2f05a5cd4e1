//! The inputs that hold the chart's values, with the meaning and the order that the Helm provider gives them.

use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::diagnostic::{Context, Result};
use crate::helm::CommandLine;

#[derive(Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Values {
    /// YAML documents.
    values: Vec<Option<String>>,
    set: Vec<Setting>,
    set_list: Vec<List>,
    set_sensitive: Vec<Setting>,
}

#[derive(Deserialize, Serialize)]
struct Setting {
    name: String,
    value: Option<String>,
    r#type: Type,
}

#[derive(Clone, Copy, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Type {
    Auto,
    String,
    /// Unlike Helm's `--set-literal`, this is YAML under a key at the top.
    Literal,
}

#[derive(Deserialize, Serialize)]
struct List {
    name: String,
    value: Vec<Option<String>>,
}

impl Values {
    /// The files go into `folder`.
    pub fn add_to(&self, line: &mut CommandLine, folder: &Path) -> Result<()> {
        let mut count = 0;
        let mut file_with = |text: &str| {
            count += 1;
            let file = folder.join(format!("values-{count}"));
            let written = fs::write(&file, text).context("cannot copy the values");
            written.map(|()| file.display().to_string())
        };
        for document in self.values.iter().flatten() {
            line.add("values", &file_with(document)?);
        }
        let lists = Vec::from_iter(self.set_list.iter().map(List::as_setting));
        let all = Vec::from_iter(self.set.iter().chain(&lists).chain(&self.set_sensitive));
        for (position, setting) in all.iter().enumerate() {
            let (name, value) = (&setting.name, setting.value.as_deref().unwrap_or_default());
            // Helm reads its flags by their kind, and not in their order.
            if all[position + 1..].iter().any(|later| later.name == *name) {
                continue;
            }
            // Every user of the machine can read a command line.
            let is_sensitive = position >= all.len() - self.set_sensitive.len();
            match (setting.r#type, setting.as_text().filter(|_| is_sensitive)) {
                (Type::Literal, _) => line.add("values", &file_with(&format!("{name}: {value}"))?),
                (_, Some(text)) => line.add("set-file", &format!("{name}={}", file_with(&text)?)),
                (Type::Auto, None) => line.add("set", &format!("{name}={value}")),
                (Type::String, None) => line.add("set-string", &format!("{name}={value}")),
            }
        }
        Ok(())
    }
}

impl List {
    fn as_setting(&self) -> Setting {
        let items = Vec::from_iter(self.value.iter().flatten().map(String::as_str));
        Setting {
            name: self.name.clone(),
            value: Some(format!("{{{}}}", items.join(","))),
            r#type: Type::Auto,
        }
    }
}

impl Setting {
    /// The string that Helm makes of the value. `None` if it makes anything else: a list, a number, a second setting.
    fn as_text(&self) -> Option<String> {
        let value = self.value.as_deref().filter(|it| !it.starts_with('{'))?;
        let (mut text, mut characters) = (String::new(), value.chars());
        while let Some(character) = characters.next() {
            match character {
                ',' => return None,
                '\\' => text.extend(characters.next()),
                other => text.push(other),
            }
        }
        let is_typed = ["true", "false", "null", "0"].contains(&text.to_lowercase().as_str())
            || !text.starts_with('0') && text.parse::<i64>().is_ok();
        (self.r#type == Type::String || !is_typed).then_some(text)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_last_setting_of_a_name_counts_and_a_sensitive_text_is_on_no_command_line() {
        let setting = |name, value, kind| json!({"name": name, "value": value, "type": kind});
        let values = json!({
            "set": [setting("tag", "1", "string"), setting("tag", "2", "auto"), setting("hosts", "a", "string")],
            "set_list": [{"name": "hosts", "value": ["b", "c"]}],
            "set_sensitive": [setting("password", r"007\,x", "auto"), setting("port", "80", "auto")],
        });
        let (mut line, folder) = (CommandLine::default(), tempfile::tempdir().unwrap());
        let values = Values::deserialize(values).unwrap();
        values.add_to(&mut line, folder.path()).unwrap();
        let file = line.take("set-file").unwrap().replace("password=", "");
        assert_eq!(fs::read_to_string(file).unwrap(), "007,x");
        assert_eq!(
            line.arguments(),
            ["--set=tag=2", "--set=hosts={b,c}", "--set=port=80"]
        );
    }
}
