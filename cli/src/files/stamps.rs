//! Notices that files have changed.
//!
//! It polls, which also works through symbolic links, on network and container mounts, and with
//! editors that replace a file.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::MetadataExt,
    path::PathBuf,
    time::{Duration, SystemTime},
};

const POLL: Duration = Duration::from_millis(150);
/// Keeps polling thousands of files to about a hundredth of a core.
const POLL_PER_FILE: Duration = Duration::from_micros(300);
/// How long files must stay as they are, so that none is read while it is being written.
const SETTLE: Duration = Duration::from_millis(60);

/// The time, size and inode of each file that exists.
#[derive(Default, PartialEq, Eq)]
pub struct Stamps(BTreeMap<PathBuf, (SystemTime, u64, u64)>);

impl Stamps {
    pub fn of(files: impl IntoIterator<Item = PathBuf>) -> Self {
        let stamp = |file: PathBuf| {
            let metadata = fs::metadata(&file).ok()?;
            Some((
                file,
                (metadata.modified().ok()?, metadata.len(), metadata.ino()),
            ))
        };
        Self(files.into_iter().filter_map(stamp).collect())
    }

    /// Makes files that were written since `start` count as changed.
    pub fn unsure_since(mut self, start: SystemTime) -> Self {
        let since = start..=SystemTime::now();
        self.0.retain(|_, (modified, ..)| !since.contains(modified));
        self
    }

    /// Waits until the files that `list` gives differ from these.
    pub async fn changed(&self, list: impl Fn() -> Vec<PathBuf>) {
        loop {
            tokio::time::sleep(POLL.max(POLL_PER_FILE * self.0.len() as u32)).await;
            let now = Self::of(list());
            if now != *self {
                tokio::time::sleep(SETTLE).await;
                if now == Self::of(list()) {
                    return;
                }
            }
        }
    }
}
