//! The properties that the targets in `fuzz/` check. Each function panics if its property does not hold.

use crate::diagnostic::Result;
use crate::filter::Notes;
use crate::filter::render;
use crate::helm::CommandLine;
use crate::k8s::{Object, manifest};
pub use crate::replay::properties::template;
use crate::settings::Options;
pub use crate::yaml::properties::{quick_reader, scalar, splice, splitter};

/// Only objects with a reported change differ from the input, and a second pass changes nothing.
pub fn filter(input: &str) {
    let options = Options {
        explain: true,
        ..Options::default()
    };
    let run = |input: &str| -> Result<(String, Notes)> {
        let stream = manifest::untangle(input)?;
        render(&stream, "", &options).map(|rendered| (rendered.pieces.concat(), rendered.notes))
    };
    let Ok((output, notes)) = run(input) else {
        return;
    };
    assert_eq!(run(&output).map(|(again, _)| again), Ok(output.clone()));
    // The filter passes over CRDs unread, so it may accept what does not parse.
    let Ok(before) = manifest::objects(input) else {
        return;
    };
    let after = manifest::objects(&output).expect("the output parses");
    assert_eq!(before.len(), after.len());
    for (old, _) in before.iter().zip(&after).filter(|(old, new)| old != new) {
        assert!(
            notes
                .changes
                .iter()
                .any(|edit| edit.object == old.base_id()),
            "{old} changed without a word"
        );
    }
}

/// Helm's arguments, split at spaces, mean the same once they have been parsed and spelled again.
pub fn command_line(arguments: &str) {
    let line = CommandLine::parse(arguments.split(' '));
    assert_eq!(CommandLine::parse(line.arguments()), line);
    assert!(line.release().is_none() || line.chart().is_some());
    assert!(line.timeout().is_ok() || line.value("timeout").is_some());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_fuzzing_has_found_stays_mended() {
        let findings: Vec<String> =
            serde_json::from_str(include_str!("../tests/data/findings.json")).unwrap();
        for text in &findings {
            [
                splitter,
                scalar,
                quick_reader,
                splice,
                filter,
                command_line,
                template,
            ]
            .iter()
            .for_each(|property| property(text));
        }
    }
}
