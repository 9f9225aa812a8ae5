//! Shrinks a script that waits in a crowd.
//!
//! A small script changes a few bytes on each of some twenty pages. While it waits, only those bytes
//! are kept, and its memory goes back to the system.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;

use crate::PAGE_BYTES;

const BLOCK_BYTES: usize = 64;
/// The smallest page that systems have.
const STRIDE_BYTES: usize = 4096;

/// The memory of an instance that has not run yet, without the empty part of its stack.
pub struct Pristine {
    start: usize,
    bytes: Box<[u8]>,
}

impl Pristine {
    pub fn of(memory: &[u8]) -> Self {
        let pages = memory.chunks(PAGE_BYTES);
        let empty = pages.take_while(|page| page.iter().all(|byte| *byte == 0));
        let start = empty.count() * PAGE_BYTES;
        let bytes = memory[start..].into();
        Self { start, bytes }
    }

    /// Keeps `memory` folded for as long as `work` waits. What a script has grown by stays as it is.
    pub async fn fold_during<T>(&self, memory: &mut [u8], work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        if let Poll::Ready(done) = poll_fn(|cx| Poll::Ready(work.as_mut().poll(cx))).await {
            return done;
        }
        let memory = &mut memory[self.start..][..self.bytes.len()];
        let changes = self.changes(memory);
        release(memory);
        let done = work.await;
        // On Linux, the pages come back pristine and none is written here.
        for (page, pristine) in memory
            .chunks_mut(STRIDE_BYTES)
            .zip(self.bytes.chunks(STRIDE_BYTES))
        {
            if page != pristine {
                page.copy_from_slice(pristine);
            }
        }
        for (index, block) in changes {
            memory.as_chunks_mut().0[index] = block;
        }
        done
    }

    fn changes(&self, memory: &[u8]) -> Box<[(usize, [u8; BLOCK_BYTES])]> {
        let pairs = memory
            .as_chunks()
            .0
            .iter()
            .zip(self.bytes.as_chunks::<BLOCK_BYTES>().0);
        let changed = pairs.enumerate().filter(|(_, (now, before))| now != before);
        changed.map(|(index, (now, _))| (index, *now)).collect()
    }
}

/// Leaves the contents unspecified.
fn release(memory: &mut [u8]) {
    // SAFETY: these are whole pages of a private mapping, and we alone may read or write them.
    // They stay mapped, so this is no more than writing other bytes to them.
    unsafe {
        libc::madvise(
            memory.as_mut_ptr().cast(),
            memory.len(),
            libc::MADV_DONTNEED,
        )
    };
}
