//! Where Helm, Kubernetes and the other programs are.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use super::process::{scratch_folder, write_private};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Helm {
    V3,
    V4,
}

impl Helm {
    pub fn bin(self) -> PathBuf {
        bin(match self {
            Helm::V3 => "helm3",
            Helm::V4 => "helm4",
        })
    }

    /// A folder whose `helm` runs this Helm, but repeats its answer to `version --short`. becalm asks for that in every
    /// command, and starting Helm for it is a sixth of the tests' processor time. In an upgrade that must succeed
    /// it also skips the download of the OpenAPI schemas, which is half of Helm's. The server validates all the same.
    pub(super) fn bin_with_known_version(self) -> PathBuf {
        static FOLDERS: LazyLock<[PathBuf; 2]> =
            LazyLock::new(|| [Helm::V3, Helm::V4].map(Helm::write_wrapper));
        FOLDERS[self as usize].clone()
    }

    fn write_wrapper(self) -> PathBuf {
        let folder = scratch_folder("helm-");
        let real = folder.join("real");
        std::os::unix::fs::symlink(self.bin(), &real).unwrap();
        let answer = Command::new(real.join("helm"))
            .args(["version", "--short"])
            .output()
            .unwrap();
        assert!(answer.status.success(), "{answer:?}");
        let version = String::from_utf8(answer.stdout).unwrap();
        let script = format!(
            r#"#!/bin/sh
[ "$1" = upgrade ] && [ -n "$EXPECTED_TO_SUCCEED" ] && set -- "$@" --disable-openapi-validation
[ "$*" = "version --short" ] || exec "${{0%/*}}/real/helm" "$@"
printf '{version}'
"#
        );
        write_private(&folder.join("helm"), &script);
        folder
    }

    /// The flag that undoes a failed install or upgrade.
    pub fn atomic(self) -> &'static str {
        match self {
            Helm::V3 => "--atomic",
            Helm::V4 => "--rollback-on-failure",
        }
    }

    /// The flags that make an upgrade replace objects instead of patching them.
    pub fn force(self) -> &'static [&'static str] {
        match self {
            Helm::V3 => &["--force"],
            Helm::V4 => &["--force-replace", "--server-side=false"],
        }
    }
}

pub fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The programs of one group of `scripts/tools`, which installs them if need be.
pub fn bin(group: &str) -> PathBuf {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let output = Command::new(in_project("scripts/tools"))
            .stderr(Stdio::inherit())
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "scripts/tools could not install Helm and Kubernetes"
        );
        String::from_utf8(output.stdout).unwrap().trim_end().into()
    });
    FOLDER.join(group).join("bin")
}
