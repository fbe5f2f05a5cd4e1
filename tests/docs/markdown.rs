//! Reads the project's pages, so that tests run what the pages say.

use std::fs;
use std::path::Path;

pub fn read(file: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(file)).expect(file)
}

/// The code blocks in one language between a heading and the next of the second level.
pub fn blocks(file: &str, heading: &str, language: &str) -> Vec<String> {
    let page = read(file);
    let section = page
        .split_once(&format!("# {heading}\n"))
        .expect(heading)
        .1
        .split("\n## ")
        .next()
        .unwrap();
    let fenced = section.split("```").skip(1).step_by(2);
    let found: Vec<String> = fenced
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .map(String::from)
        .collect();
    assert!(
        !found.is_empty(),
        "{file} has no {language} block under {heading}"
    );
    found
}

/// The words of each command in a block, without its comment.
pub fn commands(block: &str) -> Vec<Vec<&str>> {
    block
        .lines()
        .map(|line| {
            line.split_whitespace()
                .take_while(|word| *word != "#")
                .collect()
        })
        .collect()
}
