//! The limits that `ulimit -v` and `ulimit -d` put on the memory of this process.
//!
//! Rust aborts when an ordinary allocation fails. So under such a limit, large allocations and new
//! threads have to leave room for the small allocations that follow them.

#[cfg(target_os = "linux")]
use std::sync::LazyLock;
use std::sync::{Mutex, PoisonError};

/// What is kept free for small allocations, such as names and the message of an error.
const RESERVE: u64 = 4 << 20;
/// A smaller allocation is not worth a look at the memory that is left.
const LARGE: usize = 128 << 10;

/// Calls `allocate`, which takes `len` bytes, unless that would leave less than the reserve.
pub(crate) fn allocate_within_limit<T>(
    len: usize,
    allocate: impl FnOnce() -> Option<T>,
) -> Option<T> {
    static TURN: Mutex<()> = Mutex::new(());
    if len < LARGE || !has_memory_limit() {
        return allocate();
    }
    // Two threads must not both count on the same free memory.
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let fits = memory_left().is_none_or(|left| left.saturating_sub(RESERVE) >= len as u64);
    if fits { allocate() } else { None }
}

/// The limits on the address space and on its writable part, in bytes.
#[cfg(target_os = "linux")]
static LIMITS: LazyLock<[Option<u64>; 2]> = LazyLock::new(|| {
    use rustix::process::{Resource, getrlimit};
    [Resource::As, Resource::Data].map(|resource| getrlimit(resource).current)
});

/// Whether [`memory_left`] has anything to say. The system is asked only once.
#[cfg(target_os = "linux")]
fn has_memory_limit() -> bool {
    LIMITS.iter().any(Option::is_some)
}

/// How many more bytes this process may map, if it has a limit.
#[cfg(target_os = "linux")]
pub(crate) fn memory_left() -> Option<u64> {
    if !has_memory_limit() {
        return None;
    }
    let status = std::fs::read("/proc/self/status").ok()?;
    let status = String::from_utf8_lossy(&status);
    let left = |(limit, label): (&Option<u64>, &str)| {
        let value = status.lines().find_map(|line| line.strip_prefix(label))?;
        let used_kib: u64 = value.split_whitespace().next()?.parse().ok()?;
        limit.map(|limit| limit.saturating_sub(used_kib << 10))
    };
    LIMITS.iter().zip(["VmSize:", "VmData:"]).filter_map(left).min()
}

#[cfg(not(target_os = "linux"))]
fn has_memory_limit() -> bool {
    false
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn memory_left() -> Option<u64> {
    None
}

/// glibc gives each thread a heap ("arena") that reserves 64 MiB of address space, so that sixteen
/// idle threads use up a gigabyte. This keeps those heaps to an eighth of the limit, if there is one.
#[cfg(all(feature = "cli", target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code)]
pub(crate) fn fit_heaps_to_memory_limit() {
    const HEAP_LEN: u64 = 64 << 20;
    const DEFAULT_HEAPS_PER_CORE: u64 = 8;
    let [Some(address_space), _] = *LIMITS else { return };
    let heaps = (address_space / 8 / HEAP_LEN).max(1);
    if heaps < DEFAULT_HEAPS_PER_CORE * super::base::available_cores() as u64 {
        // SAFETY: this takes no pointer, and is called before the process has a second thread.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, heaps as libc::c_int) };
    }
}

#[cfg(all(feature = "cli", not(all(target_os = "linux", target_env = "gnu"))))]
pub(crate) fn fit_heaps_to_memory_limit() {}
