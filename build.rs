//! The filter's time on a small input is mostly that of loading the program. So on Linux it is linked as Helm and
//! kubectl are: statically and at a fixed address, which leaves nothing to look up or relocate.
//!
//! Rust's own switch, `crt-static`, cannot be set by a package, and breaks procedural macros when set for a build.

use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

/// Linker scripts that stand in for the shared libraries which rustc names.
const STAND_INS: [(&str, &str); 3] = [
    ("libc.so", "GROUP(-l:libc.a -l:libgcc_eh.a -l:libgcc.a)"),
    ("libm.so", "INPUT(-l:libm.a)"),
    ("libgcc_s.so", "INPUT(-l:libgcc_eh.a)"),
];

/// `close_range` came with glibc 2.34, the first that can look up a host without shared libraries.
const PROBE: &str = r#"
extern "C" { fn close_range(); }
fn main() {
    assert!(std::thread::spawn(|| panic!("{:p}", close_range as *const ())).join().is_err());
}"#;

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=link-order.ld");
    println!("cargo::rustc-check-cfg=cfg(static_glibc)");
    if !variable("TARGET").ends_with("-linux-gnu") {
        return Ok(());
    }
    let folder = variable("OUT_DIR");
    STAND_INS.iter().try_for_each(|(name, script)| fs::write(Path::new(&folder).join(name), script))?;
    let linked_in = ["-no-pie", "-static", &format!("-L{folder}")];
    // When a checkout moves, cargo corrects only the paths in this folder.
    fs::copy("link-order.ld", Path::new(&folder).join("link-order.ld"))?;
    let in_order = format!("-T{folder}/link-order.ld");

    // A system may lack a static glibc, and some linkers refuse these arguments or make a broken program of them.
    let is_static = cfg!(feature = "static") && works_with(&linked_in)?;
    let mut arguments = if is_static { linked_in.to_vec() } else { vec!["-no-pie"] };
    if is_static {
        println!("cargo::rustc-cfg=static_glibc");
    }
    if variable("PROFILE") == "release" && works_with(&[&arguments[..], &[&in_order]].concat())? {
        arguments.push(&in_order);
    }
    arguments.iter().for_each(|argument| println!("cargo::rustc-link-arg-bins={argument}"));
    Ok(())
}

/// Links a small program with this build's own target, linker and flags, and runs it.
fn works_with(arguments: &[&str]) -> io::Result<bool> {
    let (probe, mut rustc) = (Path::new(&variable("OUT_DIR")).join("probe"), Command::new(variable("RUSTC")));
    fs::write(probe.with_extension("rs"), PROBE)?;
    rustc.arg(probe.with_extension("rs")).arg("-o").arg(&probe).args(["--target", &variable("TARGET")]);
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.args(variable("CARGO_ENCODED_RUSTFLAGS").split_terminator('\x1f'));
    rustc.args(arguments.iter().map(|argument| format!("-Clink-arg={argument}")));
    Ok([rustc, Command::new(probe)].iter_mut().all(|step| step.output().is_ok_and(|output| output.status.success())))
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}
