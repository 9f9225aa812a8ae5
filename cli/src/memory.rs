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
}

fn set_purge_delay(milliseconds: c_long) {
    // SAFETY: it stores one integer, and either value suits a thread that reads it meanwhile.
    unsafe { mi_option_set(PURGE_DELAY, milliseconds) }
}
