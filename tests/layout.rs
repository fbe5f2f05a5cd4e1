//! The structure of `src/`: which file may use which.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

/// The modules that talk to Helm, the API server and registries, and the only ones of the crate that they may use.
const ADAPTERS: [&str; 3] = ["helm", "cluster", "registry"];
const FOUNDATION: [&str; 7] = [
    "diagnostic",
    "parallel",
    "secrets",
    "screen",
    "yaml",
    "k8s",
    "digest",
];

/// The files of `release/` that hold a cluster's client.
const READERS: [&str; 3] = [
    "release/listing.rs",
    "release/lookups.rs",
    "release/store.rs",
];
const PURE_STD: [&str; 11] = [
    "borrow",
    "cell",
    "cmp",
    "collections",
    "fmt",
    "iter",
    "mem",
    "ops",
    "ptr",
    "slice",
    "str",
];

static USE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^ *(pub(?:\([a-z]+\))? )?use ([^;]+);").unwrap());
static INLINE_PATH: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)\b[a-z_0-9]+(?:::\w+)+").unwrap());
/// It names a module, and uses nothing of it.
static VISIBILITY: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"pub\(in [a-z_:]+\)").unwrap());
static SOURCES: LazyLock<Crate> = LazyLock::new(Crate::read);

/// A path from the crate's root, such as `["plan", "jobs", "is_stuck"]`.
type ItemPath = Vec<String>;

struct Source {
    /// Relative to `src/`.
    file: String,

    /// What its code uses.
    imports: Vec<ItemPath>,
    /// What it passes on with `pub use`.
    exports: Vec<ItemPath>,
}

/// Each file by the path of its module.
struct Crate(BTreeMap<ItemPath, Source>);

impl Crate {
    fn read() -> Self {
        let mut sources = BTreeMap::new();
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
        let mut pending = vec![root.clone()];
        while let Some(path) = pending.pop() {
            if path.is_dir() {
                pending.extend(
                    fs::read_dir(path)
                        .unwrap()
                        .map(|entry| entry.unwrap().path()),
                );
                continue;
            }
            let file = path.strip_prefix(&root).unwrap().to_str().unwrap();
            let Some(stem) = file.strip_suffix(".rs") else {
                continue;
            };
            let module: ItemPath = stem
                .split('/')
                .filter(|part| *part != "mod")
                .map(String::from)
                .collect();
            if !["lib", "main"].contains(&stem) && !module.iter().any(|part| part == "tests") {
                let source = Source::parse(file, &module, &fs::read_to_string(&path).unwrap());
                sources.insert(module, source);
            }
        }
        Self(sources)
    }

    /// The file that defines an item, wherever that is re-exported. `None` for an item of another crate.
    fn home(&self, item: &[String]) -> Option<&Source> {
        let length = (1..=item.len()).rfind(|length| self.0.contains_key(&item[..*length]))?;
        let source = &self.0[&item[..length]];
        let name = item.get(length);
        match source.exports.iter().find(|export| export.last() == name) {
            Some(export) if export[..] != item[..=length] => self.home(export),
            _ => Some(source),
        }
    }

    /// Each file with each other file that it uses.
    fn edges(&self) -> BTreeSet<(&str, &str)> {
        let mut edges = BTreeSet::new();
        for source in self.0.values() {
            let own = top_module(&source.file);
            let foreign_exports = source.exports.iter().filter(|export| export[0] != own);
            for item in source.imports.iter().chain(foreign_exports) {
                if let Some(home) = self.home(item)
                    && home.file != source.file
                {
                    edges.insert((source.file.as_str(), home.file.as_str()));
                }
            }
        }
        edges
    }

    /// The edges that break a rule.
    fn violations(&self, breaks_rule: impl Fn(&str, &str) -> bool) -> Vec<(&str, &str)> {
        let mut edges = self.edges();
        edges.retain(|(from, to)| breaks_rule(from, to));
        edges.into_iter().collect()
    }
}

impl Source {
    fn parse(file: &str, module: &[String], text: &str) -> Self {
        let before_tests = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let lines: Vec<&str> = before_tests
            .lines()
            .filter(|line| !line.trim_start().starts_with("//"))
            .collect();
        let code = lines.join("\n");
        let code = VISIBILITY.replace_all(&code, "pub");
        let (mut imports, mut exports) = (Vec::new(), Vec::new());
        for found in USE.captures_iter(&code) {
            let list = if found.get(1).is_some() {
                &mut exports
            } else {
                &mut imports
            };
            list.extend(expand(&found[2]).iter().map(|path| absolute(path, module)));
        }
        // Outside a `use`, a path may also start at a child module, as `jobs::is_stuck` does in `plan/mod.rs`.
        for found in INLINE_PATH.find_iter(&USE.replace_all(&code, "")) {
            imports.push(absolute(found.as_str(), module));
        }
        Self {
            file: file.into(),
            imports,
            exports,
        }
    }
}

/// `a::{b, c::{self, d as e}}` gives `a::b`, `a::c` and `a::c::d`.
fn expand(tree: &str) -> Vec<String> {
    let (mut paths, mut prefixes) = (Vec::new(), vec![String::new()]);
    for piece in tree.split_inclusive(['{', ',', '}']) {
        let name = piece
            .trim_end_matches(['{', ',', '}'])
            .split_whitespace()
            .next()
            .unwrap_or_default();
        let path = format!("{}{name}", prefixes.last().unwrap());
        if piece.ends_with('{') {
            prefixes.push(path);
            continue;
        }
        if !name.is_empty() {
            paths.push(path.trim_end_matches("::self").to_owned());
        }
        if piece.ends_with('}') {
            prefixes.pop();
        }
    }
    paths
}

fn absolute(path: &str, module: &[String]) -> ItemPath {
    let mut absolute = module.to_vec();
    for part in path.split("::") {
        match part {
            "crate" => absolute.clear(),
            "super" => drop(absolute.pop()),
            "self" => {}
            name => absolute.push(name.into()),
        }
    }
    absolute
}

fn top_module(file: &str) -> &str {
    file.split(['/', '.']).next().unwrap()
}

#[test]
fn imports_are_followed_to_the_file_that_defines_them() {
    assert_eq!(
        expand("a::{b,\n c::{self, d as e},\n}"),
        ["a::b", "a::c", "a::c::d"]
    );
    let sources = &*SOURCES;
    let edges = sources.edges();
    assert!(edges.contains(&("plan/decide/jobs.rs", "k8s/kinds.rs")));
    assert!(edges.contains(&("plan/decide/mod.rs", "plan/decide/objects.rs")));
}

#[test]
fn a_module_uses_only_those_that_lib_rs_declares_before_it() {
    let declaration = Regex::new(r"(?m)^(?:pub )?mod (\w+);").unwrap();
    let order: Vec<&str> = declaration
        .captures_iter(include_str!("../src/lib.rs"))
        .map(|found| found.extract::<1>().1[0])
        .collect();
    let rank = |file: &str| {
        order
            .iter()
            .position(|module| *module == top_module(file))
            .unwrap()
    };
    assert_eq!(SOURCES.violations(|from, to| rank(from) < rank(to)), []);
}

#[test]
fn no_two_files_import_each_other() {
    let sources = &*SOURCES;
    let edges = sources.edges();
    let is_mutual = |from: &str, to: &str| edges.contains(&(to, from));
    assert_eq!(sources.violations(is_mutual), []);
}

#[test]
fn the_adapters_know_nothing_of_the_domain() {
    let reaches_domain = |from: &str, to: &str| {
        let (from, to) = (top_module(from), top_module(to));
        ADAPTERS.contains(&from) && !ADAPTERS.contains(&to) && !FOUNDATION.contains(&to)
    };
    assert_eq!(SOURCES.violations(reaches_domain), []);
}

/// A function can reach a cluster or Helm only through a value that it is given, whose type it has to import. Files,
/// variables and the clock need no such value, so the paths into `std` and `jiff` are checked too.
#[test]
fn only_the_facts_of_a_plan_take_io() {
    let is_pure = |file: &str| top_module(file) == "plan" && !file.starts_with("plan/facts/");
    let does_io = |file: &str| {
        let is_adapter = ADAPTERS.contains(&top_module(file)) && file != "helm/storage.rs";
        is_adapter || file.starts_with("plan/facts/") || READERS.contains(&file)
    };
    let sources = &*SOURCES;
    assert_eq!(
        sources.violations(|from, to| is_pure(from) && does_io(to)),
        []
    );
    for source in sources.0.values().filter(|it| is_pure(&it.file)) {
        for path in &source.imports {
            let outside = path
                .iter()
                .skip_while(|part| !["std", "jiff"].contains(&part.as_str()));
            let outside = Vec::from_iter(outside.map(String::as_str));
            let is_allowed = match outside[..] {
                ["std", "time", "Duration"] => true,
                ["std", module, ..] => PURE_STD.contains(&module),
                ["jiff", .., item] => item != "now",
                _ => true,
            };
            assert!(is_allowed, "{} uses {}", source.file, outside.join("::"));
        }
    }
}
