//! Lends the tests' control planes to `scripts/bench`: `control_planes FOLDER NAME...` writes the kubeconfig
//! `FOLDER/NAME` for each, prints `ready`, and stops them when its input closes.

#[allow(dead_code, unused_imports, unused_macros)]
#[path = "../tests/cluster/support/mod.rs"]
mod support;

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let mut arguments = env::args().skip(1);
    let folder = PathBuf::from(arguments.next().unwrap_or_default());
    let planes: Vec<_> = arguments
        .map(|name| support::ControlPlane::start(&name))
        .collect();
    for plane in &planes {
        fs::write(
            folder.join(&plane.name),
            plane.kubeconfig("admin").to_string(),
        )?;
    }
    println!("ready");
    io::copy(&mut io::stdin(), &mut io::sink()).map(drop)
}
