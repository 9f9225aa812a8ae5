//! The allocator, and how soon it gives freed memory back.

use std::ffi::c_long;

use libmimalloc_sys::{mi_option_set, mi_option_t};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// `mi_option_purge_delay` in mimalloc.h, which the bindings leave out.
const PURGE_DELAY: mi_option_t = 15;

/// Reading a description frees large buffers that nothing will use again.
pub fn release_at_once() {
    set_purge_delay(0);
}

/// Each call needs buffers like the last one's, and asking the system for them anew is slow.
pub fn keep_for_reuse() {
    set_purge_delay(1000);
    #[cfg(target_os = "linux")]
    unmap_start_up_code();
}

/// Most of the code that has run so far reads configuration, and serving does not need it. Pages
/// that it does need come back from the page cache, and the system may reclaim the others first.
#[cfg(target_os = "linux")]
fn unmap_start_up_code() {
    unsafe extern "C" {
        static __executable_start: u8;
        static etext: u8;
    }
    let (start, end) = (&raw const __executable_start, &raw const etext);
    // SAFETY: the linker puts only read-only parts of the file between these two symbols, so the
    // pages hold the same bytes when they are next read.
    unsafe {
        libc::madvise(
            start.cast_mut().cast(),
            end.addr() - start.addr(),
            libc::MADV_DONTNEED,
        )
    };
}

fn set_purge_delay(milliseconds: c_long) {
    // SAFETY: it stores one integer, and either value suits a thread that reads it meanwhile.
    unsafe { mi_option_set(PURGE_DELAY, milliseconds) }
}
