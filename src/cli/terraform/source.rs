//! The inputs that say where the chart is, read as the Helm provider reads them.

use serde::Deserialize;

use crate::diagnostic::{Diagnostic, Result};
use crate::helm::CommandLine;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Source {
    chart: String,
    repository: Option<String>,
    version: Option<String>,
    username: Option<String>,
    password: Option<String>,
    ca_file: Option<String>,
    cert_file: Option<String>,
    key_file: Option<String>,
    keyring: Option<String>,
    devel: bool,
    verify: bool,
    pass_credentials: bool,
    dependency_update: bool,
}

impl Source {
    /// A `helm template` of this chart.
    pub fn template(&self, release: &str) -> Result<CommandLine> {
        let (name, repository) = (self.chart.trim(), self.repository.as_deref());
        let (chart, address) = match repository.unwrap_or_default().trim_end_matches('/') {
            "" => (name.to_owned(), None),
            registry if registry.starts_with("oci://") => (format!("{registry}/{name}"), None),
            address if address.contains("://") => (name.to_owned(), Some(address.to_owned())),
            _ if name.contains('/') => (name.to_owned(), None),
            folder_or_alias => (format!("{folder_or_alias}/{name}"), None),
        };
        for (word, what) in [(release, "release"), (&chart, "chart")] {
            if word.is_empty() || word.starts_with('-') {
                return Err(Diagnostic::new(format!("`{word}` is no name for a {what}")));
            }
        }
        let mut line = CommandLine::parse(["template", release, &chart]);
        for (flag, value) in [
            ("repo", &address),
            ("version", &self.version),
            ("username", &self.username),
            ("password", &self.password),
            ("ca-file", &self.ca_file),
            ("cert-file", &self.cert_file),
            ("key-file", &self.key_file),
            ("keyring", &self.keyring),
        ] {
            if let Some(value) = value.as_deref().filter(|it| !it.is_empty()) {
                line.add(flag, value);
            }
        }
        for (flag, is_on) in [
            ("devel", self.devel),
            ("verify", self.verify),
            ("pass-credentials", self.pass_credentials),
            ("dependency-update", self.dependency_update),
        ] {
            if is_on {
                line.add(flag, "true");
            }
        }
        Ok(line)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repository_is_a_registry_an_address_an_alias_or_a_folder() {
        for (repository, chart, expected) in [
            ("", "./db", "./db"),
            (
                "oci://example.test/charts/",
                "db",
                "oci://example.test/charts/db",
            ),
            (
                "https://example.test",
                "db",
                "db --repo=https://example.test",
            ),
            ("stable", "db", "stable/db"),
            ("./charts", "db", "./charts/db"),
            ("stable", "other/db", "other/db"),
        ] {
            let source = Source {
                repository: Some(repository.into()),
                chart: chart.into(),
                ..Source::default()
            };
            let line = source.template("shop").unwrap();
            assert_eq!(line.arguments()[2..].join(" "), expected);
        }
    }
}
