//! Compiles QuickJS and `guest/engine.c` to one WebAssembly module.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

use serde_json::Value;
use wasmtime::error::Context as _;
use wasmtime::{Result, format_err};

use crate::{output, patches};

/// The C stack, which is part of the sandbox's memory.
const STACK_BYTES: usize = 512 << 10;

const FLAGS: &str = "--target=wasm32-wasi -O2 -DNDEBUG -D_GNU_SOURCE -nostdlibinc -fno-strict-aliasing \
    -mcpu=mvp -mbulk-memory -mnontrapping-fptoint -msign-ext -c";

pub fn compile(out: &Path) -> Result<Vec<u8>> {
    let clang = find_clang()?;
    let package = find_quickjs(out)?;
    let quickjs = package.join("quickjs");
    let patched = patches::apply(fs::read_to_string(quickjs.join("quickjs.c"))?)?;
    fs::write(out.join("quickjs.c"), &patched)?;

    let mut ours = vec![patched];
    for file in [
        "engine.c",
        "data.c",
        "frozen.c",
        "nursery.c",
        "writer.c",
        "host.h",
    ] {
        ours.push(fs::read_to_string(Path::new("guest").join(file))?);
    }
    let includes = [
        out.to_owned(),
        "guest/include".into(),
        package.join("vendor/wasi-libc/include"),
        package.join("wasm-shim/include"),
        quickjs.clone(),
    ];
    let object = |source: PathBuf, warnings: &[&str], inputs: &[String]| {
        let mut command = Command::new(&clang);
        command.args(FLAGS.split_whitespace()).args(warnings);
        command.arg(format!("-DSTACK_BYTES={STACK_BYTES}"));
        for folder in &includes {
            command.arg("-isystem").arg(folder);
        }
        let object = out.join(source.with_extension("o").file_name().unwrap_or_default());
        run_unless_current(command.arg(&source).arg("-o").arg(&object), inputs, &object)?;
        Ok(object)
    };
    let objects = thread::scope(|scope| {
        let engine = scope.spawn(|| object("guest/engine.c".into(), &["-Wall", "-Werror"], &ours));
        let mut objects = [
            "libregexp.c",
            "libunicode.c",
            "dtoa.c",
            "../wasm-shim/shim.c",
        ]
        .map(|file| object(quickjs.join(file), &["-w"], &[]))
        .into_iter()
        .collect::<Result<Vec<_>>>()?;
        objects.push(engine.join().expect("compiling does not panic")?);
        wasmtime::error::Ok(objects)
    })?;

    let module = out.join("engine.wasm");
    output(
        linker()?
            // Without --stack-first, a stack overflow would silently overwrite other data.
            .args(["--no-entry", "--strip-all", "--stack-first", "-z"])
            .arg(format!("stack-size={STACK_BYTES}"))
            .args(objects)
            .arg(package.join("vendor/wasi-libc/lib/libc.a"))
            .arg("-o")
            .arg(&module),
    )?;
    Ok(fs::read(module)?)
}

fn run_unless_current(command: &mut Command, inputs: &[String], product: &Path) -> Result<()> {
    let mut hasher = DefaultHasher::new();
    (format!("{command:?}"), inputs).hash(&mut hasher);
    let (stamp, fingerprint) = (product.with_extension("stamp"), hasher.finish().to_string());
    if !product.exists() || fs::read_to_string(&stamp).ok().as_ref() != Some(&fingerprint) {
        output(command)?;
        fs::write(stamp, fingerprint)?;
    }
    Ok(())
}

fn find_clang() -> Result<PathBuf> {
    let candidates = match env::var_os("CLANG") {
        Some(named) => vec![PathBuf::from(named)],
        None => vec!["clang".into(), "../../.tools/bin/clang".into()],
    };
    let targets_wasm = |clang: &&PathBuf| {
        output(Command::new(clang).arg("--print-targets")).is_ok_and(|list| list.contains("wasm32"))
    };
    candidates.iter().find(targets_wasm).cloned().ok_or_else(|| {
        format_err!(
            "found no clang that targets WebAssembly (tried {candidates:?}). Install one \
             (`apt install clang`, `dnf install clang`, `brew install llvm`), or set CLANG to its path"
        )
    })
}

/// The linker that comes with Rust. Toolchains from Linux distributions leave it to LLVM's.
fn linker() -> Result<Command> {
    let sysroot = output(Command::new(env::var("RUSTC")?).args(["--print", "sysroot"]))?;
    let host = env::var("HOST")?;
    let bundled = Path::new(sysroot.trim()).join(format!("lib/rustlib/{host}/bin/rust-lld"));
    if !bundled.exists() {
        return Ok(Command::new("wasm-ld"));
    }
    let mut command = Command::new(bundled);
    command.args(["-flavor", "wasm"]);
    Ok(command)
}

/// The folder of `rquickjs-sys`, at the version and checksum of the workspace's lock file.
///
/// Cargo tells where a package is only through `cargo metadata`, which downloads every dependency
/// for every platform. So it is asked about a manifest that has just this one.
fn find_quickjs(out: &Path) -> Result<PathBuf> {
    let probe = out.join("probe");
    fs::create_dir_all(&probe)?;
    fs::copy("../../Cargo.lock", probe.join("Cargo.lock")).context("cannot read Cargo.lock")?;
    fs::write(
        probe.join("Cargo.toml"),
        "[workspace]\n[package]\nname = 'probe'\nedition = '2024'\n[lib]\npath = 'lib.rs'\n\
         [dependencies]\nrquickjs-sys = { version = '*', default-features = false }\n",
    )?;
    let ask = |flags: &[&str]| {
        let mut command = Command::new(env::var("CARGO")?);
        command.args(["metadata", "--format-version=1"]).args(flags);
        output(command.arg("--manifest-path").arg(probe.join("Cargo.toml")))
    };
    let metadata: Value = serde_json::from_str(&ask(&["--offline"]).or_else(|_| ask(&[]))?)?;
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    packages
        .find(|package| package["name"] == "rquickjs-sys")
        .and_then(|package| Path::new(package["manifest_path"].as_str()?).parent())
        .map(Path::to_owned)
        .context("cargo does not know rquickjs-sys")
}
