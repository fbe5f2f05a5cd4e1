//! `scripts/package`.

use std::fs;
use std::path::Path;

use assert_cmd::Command;
use sha2::{Digest, Sha256};

use crate::{PROJECT, stdout};

#[test]
fn the_archive_has_a_working_program_its_pages_and_a_true_checksum() {
    let folder = tempfile::Builder::new()
        .prefix("with space")
        .tempdir()
        .unwrap();
    let mut package = Command::new(Path::new(PROJECT).join("scripts/package"));
    let printed = stdout(package.arg(folder.path()).arg(env!("CARGO_BIN_EXE_becalm")));
    let (archive, bytes) = (
        Path::new(printed.trim_end()),
        fs::read(printed.trim_end()).unwrap(),
    );
    let name = archive.file_name().unwrap().to_str().unwrap();
    let checksum = fs::read_to_string(folder.path().join(format!("{name}.sha256"))).unwrap();
    assert_eq!(
        checksum,
        format!("{}  {name}\n", hex::encode(Sha256::digest(bytes)))
    );

    Command::new("tar")
        .arg("-xzf")
        .arg(archive)
        .current_dir(&folder)
        .assert()
        .success();
    let root = folder.path().join(name.trim_end_matches(".tar.gz"));
    for (file, word) in [
        ("LICENSE", "Apache License"),
        ("share/man/man1/becalm.1", "becalm\\-plan(1)"),
        ("share/man/man1/becalm-plan.1", "RELEASE"),
        ("share/bash-completion/completions/becalm", "--recreate"),
        ("share/zsh/site-functions/_becalm", "#compdef becalm"),
        (
            "share/fish/vendor_completions.d/becalm.fish",
            "complete -c becalm",
        ),
    ] {
        assert!(
            fs::read_to_string(root.join(file))
                .expect(file)
                .contains(word),
            "{file} lacks {word}"
        );
    }
    let mut unpacked = Command::new(root.join("bin/becalm"));
    assert!(
        stdout(
            unpacked
                .args(["render", "examples/shop.yaml"])
                .current_dir(&root)
        )
        .contains("becalm/config-hash")
    );
}
