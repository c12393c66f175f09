//! Starts as many threads as can be had.

use std::io;
use std::thread::Builder;

use rayon::{ThreadBuilder, ThreadPool, ThreadPoolBuilder};

use crate::sys::limits::memory_left;

const STACK_LEN: usize = 2 << 20;
/// About what a busy thread takes: its stack, its buffers, and a zstd context.
const MEMORY_PER_THREAD: u64 = 16 << 20;

/// How many of `wanted` threads there is memory for, which may be none. Under a limit, a pool takes
/// at most half of what is left, since other pools may run beside it.
pub(super) fn affordable(wanted: usize) -> usize {
    if wanted == 0 {
        return 0;
    }
    memory_left().map_or(wanted, |left| (left / 2 / MEMORY_PER_THREAD).min(wanted as u64) as usize)
}

/// Starts a pool of `wanted` threads, or of fewer if the system refuses some. `spawn` starts one.
pub(super) fn start_pool(
    wanted: usize,
    mut spawn: impl FnMut(Builder, ThreadBuilder) -> io::Result<()>,
) -> Option<ThreadPool> {
    let mut count = wanted;
    while count > 0 {
        let pool = ThreadPoolBuilder::new()
            .num_threads(count)
            .spawn_handler(|worker| spawn(Builder::new().stack_size(STACK_LEN), worker))
            .build();
        match pool {
            Ok(pool) => return Some(pool),
            Err(_) => count /= 2,
        }
    }
    None
}
