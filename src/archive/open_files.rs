//! How many files `pack` and `unpack` may hold open, and so how many threads they use.

use super::member::MAX_DEPTH;
use crate::sys;
use crate::work::Pool;

/// More threads would take memory, and only wait for the file system's locks.
const MAX_THREADS: usize = 8;
/// The default limit of macOS, for systems that are not asked for theirs.
const USUAL_LIMIT: usize = 256;

/// Makes room for the open folders of the deepest tree, if it can. Returns the limit on open files.
pub(super) fn raise_limit() -> usize {
    match sys::allow_open_files(2 * MAX_DEPTH as u64 + 256) as usize {
        0 => USUAL_LIMIT,
        known => known,
    }
}

/// A pool for batches of files. Each batch holds some folders open.
pub(super) fn pool(threads: usize) -> Pool {
    let affordable = raise_limit().saturating_sub(64) / 16;
    Pool::new(threads.min(MAX_THREADS).min(affordable))
}
