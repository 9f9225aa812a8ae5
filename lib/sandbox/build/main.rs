//! Builds the JavaScript engine: C to WebAssembly, a snapshot of it once started, and machine code
//! for that snapshot. So the shipped binary needs no compiler, and no binary is committed.

mod clang;
#[path = "../src/engine/layout.rs"]
mod layout;
mod patches;
mod snapshot;

use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::{env, fs};

use layout::Layout;
use wasmtime::error::Context as _;
use wasmtime::{Engine, Result, ensure};

fn main() -> ExitCode {
    for input in ["guest", "build", "src/engine/layout.rs"] {
        println!("cargo::rerun-if-changed={input}");
    }
    println!("cargo::rerun-if-env-changed=CLANG");
    match build() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("cannot build the JavaScript engine: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn build() -> Result<()> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let module = snapshot::take(&clang::compile(&out)?)?;
    let target = env::var("TARGET")?;
    for (layout, file) in [
        (Layout::Guarded, "guarded.cwasm"),
        (Layout::Compact, "compact.cwasm"),
    ] {
        let mut config = layout.config();
        // A named target turns off the detection of this machine's CPU features.
        config.target(&target)?;
        if target.starts_with("x86_64") {
            // SAFETY: the flag only selects instructions, and wasmtime checks the CPU on loading.
            unsafe { config.cranelift_flag_enable("x86-64-v2") };
        }
        fs::write(
            out.join(file),
            Engine::new(&config)?.precompile_module(&module)?,
        )?;
    }
    Ok(())
}

/// Runs a command and gives its standard output.
fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let done = command
        .output()
        .with_context(|| format!("cannot run {program}"))?;
    ensure!(
        done.status.success(),
        "{program} failed:\n{}",
        String::from_utf8_lossy(&done.stderr)
    );
    Ok(String::from_utf8(done.stdout)?)
}
