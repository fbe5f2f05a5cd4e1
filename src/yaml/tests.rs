use serde_json::{Value, json};

use super::error::SyntaxError;
use super::path::{Path, Pattern, Step, leaves};
use super::stream::{inline_shared_anchors, split};
use super::tree::Tree;
use super::{properties, quick};

fn read(stream: &str) -> Result<Vec<Value>, SyntaxError> {
    let values = split(stream)?
        .iter()
        .map(|document| Ok(Tree::parse(document.text)?.value()))
        .collect::<Result<Vec<_>, _>>()?;
    let unlisted = |value: Value| {
        value["items"]
            .as_array()
            .cloned()
            .unwrap_or_else(|| vec![value])
    };
    Ok(values
        .into_iter()
        .filter(|value| !value.is_null())
        .flat_map(unlisted)
        .collect())
}

/// Manifests that Kubernetes reads, each with what it reads in them.
fn awkward_manifests() -> Vec<(String, String, Vec<Value>)> {
    let cases: Vec<Value> =
        serde_json::from_str(include_str!("../../tests/data/yaml.json")).unwrap();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let readable = cases.iter().filter(|case| case["malformed"].is_null());
    readable
        .filter_map(|case| {
            Some((
                text(&case["id"]),
                text(&case["input"]),
                case["kubernetes_reads"].as_array()?.clone(),
            ))
        })
        .collect()
}

fn edit(text: &str, change: impl FnOnce(&mut Value)) -> String {
    let tree = Tree::parse(text).unwrap();
    let mut value = tree.value();
    change(&mut value);
    tree.rewrite(&value).unwrap().unwrap()
}

#[test]
fn awkward_manifests_read_as_in_kubernetes() {
    let cases = awkward_manifests();
    assert!(cases.len() > 130);
    let misread = cases
        .iter()
        .filter(|(_, input, expected)| read(input).as_ref() != Ok(expected));
    assert_eq!(
        misread
            .map(|(id, input, _)| (id, read(input)))
            .collect::<Vec<_>>(),
        []
    );
}

#[test]
fn every_scalar_of_an_awkward_manifest_can_be_replaced() {
    for (id, input, _) in awkward_manifests() {
        for document in split(&input).unwrap() {
            let original = Tree::parse(document.text).unwrap().value();
            if !original.is_object() {
                continue;
            }
            for (path, _) in leaves(&original) {
                let mut wanted = original.clone();
                path.set(&mut wanted, json!({"added": ["1e3", "a\u{2028}\nb"]}));
                let edited = edit(document.text, |value| *value = wanted.clone());
                assert_eq!(
                    Tree::parse(&edited).unwrap().value(),
                    wanted,
                    "{id} at {path}"
                );
            }
        }
    }
}

#[test]
fn the_quick_reader_agrees_with_libyaml_or_declines() {
    let seed = "# top\na: 1\nb:\n  - x: \"q\" # c\n    y:\n    - 'r'\n    -\n    - - z\n  - |-\n    one\n\n     two\n\
                c: |\n  text\n\nl: >\n  é\n  'a''b'\nd: {e: [f, g:1], h: {}}\ni:\n  {}\n\"j\": k l\nm:\n";
    let pieces = [
        "\n", " ", "  ", "-", "- ", ":", ": ", "#", " #", "\"", "'", "|", "[", "]", "{", "}", ",",
        "a", "...", "?", "\\", "\\n", ">", "+",
    ];
    let mut random = fastrand::Rng::with_seed(7);
    let mut accepted = 0;
    for _ in 0..20_000 {
        let mut text = seed.to_owned();
        for _ in 0..random.usize(0..4) {
            let at = text.floor_char_boundary(random.usize(..text.len() - 3));
            let piece = if random.bool() {
                pieces[random.usize(..pieces.len())]
            } else {
                ""
            };
            text.replace_range(at..text.floor_char_boundary(at + random.usize(0..3)), piece);
        }
        accepted += usize::from(quick::parse(&text).is_some());
        properties::quick_reader(&text);
    }
    assert!(
        accepted > 5_000,
        "only {accepted} mutants took the quick path"
    );
}

#[test]
fn an_edit_keeps_every_other_byte() {
    let text = "# note\r\nmode: 0644 # octal\r\nlabels:\r\nname: a\r\nname: b\r\n";
    let edited = edit(text, |value| {
        value["labels"]["on"] = "1e3".into();
        value["name"] = "c".into();
    });
    assert_eq!(
        edited,
        "# note\r\nmode: 0644 # octal\r\nlabels:\r\n  \"on\": \"1e3\"\r\nname: a\r\nname: \"c\"\r\n"
    );
}

#[test]
fn an_edit_does_not_travel_through_an_anchor() {
    let text = "a: &shared\n  k: v\nb: *shared # kept\n";
    assert_eq!(
        edit(text, |value| value["a"]["k"] = "w".into()),
        "a: &shared\n  k: \"w\"\nb: {\"k\":\"v\"} # kept\n"
    );
    assert_eq!(
        edit(text, |value| value["b"]["k"] = "w".into()),
        "a: &shared\n  k: v\nb:\n  k: \"w\" # kept\n"
    );
}

#[test]
fn a_script_stays_a_block() {
    let edited = edit("run: |\n  one\n    two\nnext: 1\n", |value| {
        value["run"] = "one\n  three\n".into()
    });
    assert_eq!(edited, "run: |\n  one\n    three\nnext: 1\n");
}

#[test]
fn json_stays_json() {
    let edited = edit("{\"a\": {\"b\": 1}}", |value| {
        value["a"]["c"] = json!({"d": "e"})
    });
    assert_eq!(
        serde_json::from_str::<Value>(&edited).unwrap(),
        json!({"a": {"b": 1, "c": {"d": "e"}}})
    );
    assert_eq!(
        read("{\"a\": \"\\ud83d\\ude00\"}\n{\"b\": 1}").unwrap(),
        [json!({"a": "😀"}), json!({"b": 1})]
    );
}

#[test]
fn aliases_to_earlier_documents_are_spelled_out() {
    let inlined =
        inline_shared_anchors("a: &d\n  k: v\n---\nb: *d\nc:\n  !!merge <<: *d\n").unwrap();
    assert_eq!(
        read(&inlined).unwrap()[1],
        json!({"b": {"k": "v"}, "c": {"k": "v"}})
    );
}

#[test]
fn nesting_and_alias_expansion_are_limited() {
    let problem = |text: &str| Tree::parse(text).unwrap_err().problem;
    assert!(problem(&"[".repeat(100_000)).contains("nesting"));
    assert!(problem(&"- ".repeat(100_000)).contains("nesting"));
    let doubling: String = (1..64)
        .map(|n| format!("a{n}: &a{n} [*a{m}, *a{m}]\n", m = n - 1))
        .collect();
    assert!(problem(&format!("a0: &a0 x\n{doubling}")).contains("aliases expand"));
    let deepening: String = (1..300)
        .map(|n| format!("a{n}: &a{n} [*a{}]\n", n - 1))
        .collect();
    assert!(problem(&format!("a0: &a0 x\n{deepening}")).contains("nesting"));
    assert!(problem("a: &a [*a]").contains("contains itself"));
}

#[test]
fn patterns_cover_paths() {
    let pattern: Pattern = "spec.list[*][\"a.b\"]".parse().unwrap();
    let path = Path::keys(["spec", "list"]).then(Step::Index(3)).key("a.b");
    assert_eq!(path.to_string(), "spec.list[3][\"a.b\"]");
    assert!(pattern.covers(&path) && pattern.covers(&path.key("inside")));
    assert!(!pattern.covers(&Path::keys(["spec", "list"])));
    assert!("spec..list".parse::<Pattern>().is_err() && "a[x]".parse::<Pattern>().is_err());
}
