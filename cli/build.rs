//! Has the linker put the code that serves calls in one place: see `layout.ld`.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=layout.ld");
    let variable = |name| env::var(name).unwrap_or_default();
    // Rust's usual linkers on Linux, lld and GNU ld, take the script. Others, such as mold, do not.
    let flags = variable("CARGO_ENCODED_RUSTFLAGS");
    let has_own_linker = flags.contains("link") || env::var_os("RUSTC_LINKER").is_some();
    if variable("PROFILE") == "release"
        && variable("CARGO_CFG_TARGET_OS") == "linux"
        && !has_own_linker
    {
        println!(
            "cargo::rustc-link-arg-bins=-T{}/layout.ld",
            variable("CARGO_MANIFEST_DIR")
        );
    }
}
