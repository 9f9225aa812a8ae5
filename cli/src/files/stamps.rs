//! Notices that files have changed.
//!
//! It polls, which also works through symbolic links, on network and container mounts, and with
//! editors that replace a file.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    os::unix::fs::{FileTypeExt, MetadataExt},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use tokio::time::sleep;

const POLL: Duration = Duration::from_millis(150);
/// Keeps polling thousands of files to about a hundredth of a core.
const POLL_PER_FILE: Duration = Duration::from_micros(300);
/// How long files must stay as they are, so that none is read while it is being written.
const SETTLE: Duration = Duration::from_millis(60);
/// For how many polls a change waits for other files. Some, such as a log, never settle.
const PATIENCE: usize = 3;
/// Files are stamped from a clock that is up to a tick of the kernel behind.
const CLOCK_LAG: Duration = Duration::from_millis(20);

/// The stamp of each file that exists. One that may still be changing has none, and so differs from
/// whatever it is next found to be.
#[derive(PartialEq, Eq)]
pub struct Stamps(BTreeMap<PathBuf, Option<Stamp>>);

#[derive(PartialEq, Eq)]
struct Stamp {
    /// `cp -p`, `mv` and `tar` keep a file's time of modification, but they cannot keep this one.
    touched: SystemTime,
    modified: Option<SystemTime>,
    length: u64,
    inode: u64,
}

impl Stamp {
    /// A pipe has none: it can be read only once, so it never has news.
    fn of(file: &Path) -> Option<Self> {
        let metadata = fs::metadata(file)
            .or_else(|_| fs::symlink_metadata(file))
            .ok()?;
        let since_epoch = Duration::new(
            metadata.ctime().try_into().unwrap_or_default(),
            metadata.ctime_nsec().try_into().unwrap_or_default(),
        );
        (!metadata.file_type().is_fifo()).then(|| Self {
            touched: SystemTime::UNIX_EPOCH + since_epoch,
            modified: metadata.modified().ok(),
            length: metadata.len(),
            inode: metadata.ino(),
        })
    }
}

impl Stamps {
    pub fn of(files: impl IntoIterator<Item = PathBuf>) -> Self {
        let stamped = |file: PathBuf| Stamp::of(&file).map(|stamp| (file, Some(stamp)));
        Self(files.into_iter().filter_map(stamped).collect())
    }

    /// Makes files that were written since `start` count as changed.
    pub fn unsure_since(mut self, start: SystemTime) -> Self {
        let since = start - CLOCK_LAG..=SystemTime::now();
        for stamp in self.0.values_mut() {
            stamp.take_if(|stamp| since.contains(&stamp.touched));
        }
        self
    }

    pub fn has(&self, file: &Path) -> bool {
        self.0.contains_key(file)
    }

    /// Whether the file is as it was then, or absent as it was then.
    pub fn is_current(&self, file: &Path) -> bool {
        match self.0.get(file) {
            Some(stamp) => stamp.is_some() && *stamp == Stamp::of(file),
            None => fs::symlink_metadata(file).is_err(),
        }
    }

    /// Waits until some of the files that `list` gives differ from these and have settled. Gives
    /// the stamps with which they did.
    pub async fn changed(&self, list: impl Fn() -> Vec<PathBuf>) -> Self {
        let mut polls_with_news = 0;
        loop {
            sleep(POLL.max(POLL_PER_FILE * self.0.len() as u32)).await;
            let mut now = Self::of(list());
            if now == *self {
                continue;
            }
            sleep(SETTLE).await;
            let busy = now.differences(&Self::of(list()));
            if self.differences(&now).is_subset(&busy) {
                continue;
            }
            polls_with_news += 1;
            if busy.is_empty() || polls_with_news >= PATIENCE {
                now.0.extend(busy.into_iter().map(|file| (file, None)));
                return now;
            }
        }
    }

    fn differences(&self, other: &Self) -> BTreeSet<PathBuf> {
        let files = self.0.keys().chain(other.0.keys());
        let differing = files.filter(|file| self.0.get(*file) != other.0.get(*file));
        differing.cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_is_written_after_it_settled_is_not_current() {
        let file = std::env::temp_dir().join(format!("toolgate-stamps-{}", std::process::id()));
        let absent = Stamps::of([file.clone()]);
        assert!(absent.is_current(&file));
        let start = SystemTime::now();
        fs::write(&file, "whole").unwrap();
        let whole = Stamps::of([file.clone()]);
        assert!(whole.is_current(&file) && !absent.is_current(&file));
        let unsure = Stamps::of([file.clone()]).unsure_since(start - Duration::from_secs(2));
        assert!(!unsure.is_current(&file));
        fs::write(&file, "").unwrap();
        assert!(!whole.is_current(&file));
        fs::remove_file(&file).unwrap();
        assert!(unsure != Stamps::of([file]));
    }
}
