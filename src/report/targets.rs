//! The reports of several clusters as one.

use serde_json::{Value, json};

use super::{Format, markdown, printable};
use crate::variant::worker::Report;
use crate::yaml::path::entries;

pub struct Reports {
    /// False if there is only the cluster that Helm would use.
    pub are_named: bool,
    pub reports: Vec<ClusterReport>,
}

pub struct ClusterReport {
    pub name: String,
    pub report: Report,
}

impl Reports {
    /// A failure anywhere outweighs the 2 that stands for changes.
    pub fn code(&self) -> u8 {
        let codes = || self.reports.iter().map(|it| it.report.code);
        if codes().any(|code| code == 1) {
            1
        } else {
            codes().max().unwrap_or(0)
        }
    }

    /// `targets`, with each cluster's own report inside.
    pub fn json(&self) -> Value {
        let entry = |ClusterReport { name, report }: &ClusterReport| {
            let mut entry =
                json!({"cluster": name, "ok": report.code != 1, "errors": report.errors});
            for (key, value) in entries(&report.json) {
                entry[key] = value.clone();
            }
            entry
        };
        json!({"targets": self.reports.iter().map(entry).collect::<Value>()})
    }

    /// In the formats of `plan` and `prune`. The JSON of a single cluster keeps the fields that it has without targets.
    pub fn in_format(&self, format: Format) -> String {
        match format {
            Format::Json => {
                let mut all = self.json();
                if let [only] = &self.reports[..] {
                    for (key, value) in entries(&only.report.json) {
                        all[key] = value.clone();
                    }
                }
                super::json(&all)
            }
            Format::Markdown => {
                self.sections("## ", "\n\n")
                    + "## Summary\n\n"
                    + &markdown::block("text", self.summary().trim_end())
            }
            Format::Text | Format::Config => self.text(""),
        }
    }

    /// Each line of the summary starts with `margin`.
    pub fn text(&self, margin: &str) -> String {
        if !self.are_named {
            return self
                .reports
                .iter()
                .map(|it| it.report.text.as_str())
                .collect();
        }
        self.sections("# ", "\n")
            + &self
                .summary()
                .lines()
                .map(|line| format!("{margin}{line}\n"))
                .collect::<String>()
    }

    fn sections(&self, before: &str, after: &str) -> String {
        let said = self.reports.iter().filter(|it| !it.report.text.is_empty());
        said.map(|ClusterReport { name, report }| {
            format!("{before}{}{after}{}\n", printable(name), report.text)
        })
        .collect()
    }

    pub fn summary(&self) -> String {
        let row = |ClusterReport { name, report }: &ClusterReport| {
            let error = report.errors.first().and_then(|error| error.lines().next());
            let outcome = if report.code == 1 { "failed" } else { "ok" };
            [
                name.clone(),
                format!("{outcome}: {}", error.unwrap_or(&report.result)),
            ]
        };
        table(["CLUSTER", "RESULT"], self.reports.iter().map(row))
    }
}

pub(super) fn table<const N: usize>(
    heading: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> String {
    let rows: Vec<[String; N]> = [heading.map(String::from)]
        .into_iter()
        .chain(rows.map(|row| row.map(|cell| printable(&cell))))
        .collect();
    let widths: [usize; N] = std::array::from_fn(|at| {
        rows.iter()
            .map(|row| row[at].chars().count())
            .max()
            .unwrap_or(0)
    });
    let line = |row: &[String; N]| {
        let cells: String = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell:width$}  "))
            .collect();
        format!("{}\n", cells.trim_end())
    };
    rows.iter().map(line).collect()
}
