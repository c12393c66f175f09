//! Starts as many threads as can be had.

use std::io;
use std::thread::Builder;

use rayon::{ThreadBuilder, ThreadPool, ThreadPoolBuilder};

const STACK_LEN: usize = 2 << 20;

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
