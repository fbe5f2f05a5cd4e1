//! The README and the pages under `docs/`.

use std::fs;
use std::path::Path;

use regex::Regex;
use serde_json::Value;

use crate::markdown::{blocks, commands, read};
use crate::{PROJECT, becalm, stdout};

fn pages() -> Vec<String> {
    let names = fs::read_dir(Path::new(PROJECT).join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name());
    names
        .map(|name| format!("docs/{}", name.display()))
        .collect()
}

/// The program is built already, and a second cargo would replace it under the other tests.
#[test]
fn the_first_command_of_the_readme_gives_its_before_and_after() {
    let block = &blocks("README.md", "becalm", "sh")[0];
    let command = &commands(block)[0];
    let arguments = command
        .strip_prefix(&["cargo", "run", "--locked", "--quiet", "--"])
        .unwrap();
    let (before, after) = (
        read(arguments.last().unwrap()),
        stdout(&mut becalm(arguments)),
    );
    for shown in blocks("README.md", "Use", "diff")[0].lines() {
        let (sign, line) = shown.split_at(1);
        let found = [&before, &after].map(|text| text.lines().any(|real| real == line));
        assert_eq!(found, [sign != "+", sign != "-"], "{shown}");
    }
}

#[test]
fn the_readme_lists_every_page() {
    let readme = read("README.md");
    pages()
        .iter()
        .for_each(|page| assert!(readme.contains(&format!("]({page})")), "{page}"));
}

#[test]
fn the_example_settings_are_accepted() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(
        &file,
        &blocks("docs/reference.md", "becalm.yaml", "yaml")[0],
    )
    .unwrap();
    becalm(&["render", "examples/shop.yaml", "--config"])
        .arg(file.path())
        .assert()
        .success();
}

#[test]
fn every_key_and_variable_is_described() {
    let page = read("docs/reference.md");
    let schema: Value = serde_json::from_str(&read("becalm.schema.json")).unwrap();
    let types = schema["$defs"]
        .as_object()
        .unwrap()
        .values()
        .chain([&schema]);
    let keys = types
        .filter_map(|definition| definition["properties"].as_object())
        .flat_map(|keys| keys.keys());
    let (reference, variable) = (read("docs/commands.md"), Regex::new(r"BECALM_\w+").unwrap());
    for word in keys
        .map(String::as_str)
        .chain(variable.find_iter(&reference).map(|found| found.as_str()))
    {
        assert!(
            page.contains(&format!("`{word}`")),
            "docs/reference.md lacks {word}"
        );
    }
}

#[test]
fn the_layout_lists_the_modules_in_their_order() {
    let names = |pattern: &str, text: &str| -> Vec<String> {
        Regex::new(pattern)
            .unwrap()
            .captures_iter(text)
            .map(|found| found[1].into())
            .collect()
    };
    let listed = names(r"(?m)^\| `(\w+)` \|", &read("docs/architecture.md"));
    assert_eq!(
        listed,
        names(r"(?m)^(?:pub )?mod (\w+);", &read("src/lib.rs"))
    );
}

#[test]
fn links_lead_to_files_and_headings_that_exist() {
    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]+))?\)").unwrap();
    let anchor = |heading: &str| {
        let words = heading
            .trim_start_matches(['#', ' '])
            .to_lowercase()
            .replace(' ', "-");
        words.replace(
            |letter: char| !letter.is_alphanumeric() && letter != '-',
            "",
        )
    };
    let mut broken = Vec::new();
    for page in pages()
        .into_iter()
        .chain(["README.md", "CHANGELOG.md", "CONTRIBUTING.md"].map(String::from))
    {
        let own = Path::new(PROJECT).join(&page);
        for found in link.captures_iter(&read(&page)) {
            let target = if found[1].is_empty() {
                own.clone()
            } else {
                own.with_file_name(&found[1])
            };
            let text = fs::read_to_string(&target).unwrap_or_default();
            let mut anchors = text
                .lines()
                .filter(|line| line.starts_with('#'))
                .map(anchor);
            if !target.exists()
                || found
                    .get(2)
                    .is_some_and(|wanted| !anchors.any(|real| real == wanted.as_str()))
            {
                broken.push(format!("{page}: {}", &found[0]));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_files_that_contributors_are_sent_to_exist() {
    let page = read("CONTRIBUTING.md") + &read("docs/architecture.md");
    let path = Regex::new(r"`((?:src|tests|scripts)/[a-z_/.]+)`").unwrap();
    let named: Vec<&str> = path
        .captures_iter(&page)
        .map(|found| found.get(1).unwrap().as_str())
        .collect();
    assert!(named.len() > 10, "{named:?}");
    for file in named {
        assert!(Path::new(PROJECT).join(file).exists(), "{file}");
    }
}
