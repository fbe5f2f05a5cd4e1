//! Files that follow from the code.

use crate::markdown::read;
use crate::{becalm, stdout};

#[test]
fn the_command_reference_is_current_in_any_environment() {
    let printed = stdout(
        becalm(&["generate", "reference"])
            .env("COLUMNS", "40")
            .env("BECALM_RERUN", "migrate"),
    );
    assert!(
        printed == read("docs/commands.md"),
        "docs/commands.md is stale: run scripts/generate"
    );
}

#[test]
fn the_schema_is_current() {
    let printed = stdout(&mut becalm(&["generate", "schema"]));
    assert!(
        printed == read("becalm.schema.json"),
        "becalm.schema.json is stale: run scripts/generate"
    );
}

#[test]
fn the_helm_plugin_has_the_version_of_the_crate() {
    assert!(read("plugin.yaml").contains(concat!("\nversion: ", env!("CARGO_PKG_VERSION"), "\n")));
}
