//! Text that users keep in files, whatever their editor's marks and line ends.

use std::{
    fs::File,
    io::{self, Read, Write},
    path::Path,
};

use anyhow::{Context, ensure};

const MAX_BYTES: u64 = 64 << 20;

pub fn read(path: &Path) -> anyhow::Result<String> {
    let text = File::open(path).map_err(Into::into).and_then(decode);
    text.with_context(|| format!("cannot read {}", path.display()))
}

/// `-` stands for standard input.
pub fn or_input(name: &str) -> anyhow::Result<String> {
    match name {
        "-" => decode(io::stdin()).context("cannot read standard input"),
        path => read(path.as_ref()),
    }
}

/// Fails if there is such a file.
pub fn create(path: &Path, text: &str) -> anyhow::Result<()> {
    File::create_new(path)
        .and_then(|mut file| file.write_all(text.as_bytes()))
        .with_context(|| format!("cannot create {}", path.display()))
}

fn decode(source: impl Read) -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    let length = source.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(
        length as u64 <= MAX_BYTES,
        "it is larger than the limit of {MAX_BYTES} bytes"
    );
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!malformed, "it is not UTF-8; save it in that encoding");
    Ok(text.replace("\r\n", "\n"))
}
