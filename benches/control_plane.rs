//! Lends the tests' control plane to `scripts/bench`: `control_plane FILE` writes its kubeconfig there, prints `ready`,
//! and stops it when its input closes.

#[allow(dead_code, unused_imports, unused_macros)]
#[path = "../tests/cluster/support/mod.rs"]
mod support;

use std::{env, fs, io};

fn main() -> io::Result<()> {
    let plane = support::ControlPlane::start("bench");
    let file = env::args().nth(1).unwrap_or_default();
    fs::write(file, plane.kubeconfig("admin").to_string())?;
    println!("ready");
    io::copy(&mut io::stdin(), &mut io::sink()).map(drop)
}
