//! The listener's certificate, kept current with its files.

use std::{fs, path::PathBuf, sync::Arc};

use anyhow::{Context, anyhow};
use toolgate_proxy::Certificate;

use crate::files::Stamps;

/// Takes the paths of the chain and of its key.
pub fn follow((chain, key): (PathBuf, PathBuf)) -> anyhow::Result<Arc<Certificate>> {
    let files = [chain, key];
    let mut stamps = Stamps::of(files.clone());
    let certificate = load(&files, Certificate::new)?;
    let current = certificate.clone();
    tokio::spawn(async move {
        loop {
            stamps.changed(|| files.to_vec()).await;
            stamps = Stamps::of(files.clone());
            match load(&files, |chain, key| current.replace(chain, key)) {
                Ok(()) => tracing::info!("serving with a new certificate"),
                Err(error) => tracing::error!("{error:#}; the last good certificate stays in use"),
            }
        }
    });
    Ok(certificate)
}

fn load<T>(
    [chain, key]: &[PathBuf; 2],
    parse: impl FnOnce(&[u8], &[u8]) -> Result<T, String>,
) -> anyhow::Result<T> {
    let read = |file: &PathBuf| fs::read(file).with_context(|| file.display().to_string());
    parse(&read(chain)?, &read(key)?).map_err(|cause| anyhow!("--tls-cert and --tls-key: {cause}"))
}
