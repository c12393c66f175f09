//! How much memory there is to be had.

use std::fs;

/// The bytes that Linux could give this process without swapping, within its container's limit.
/// Other systems lack these files.
pub(crate) fn available() -> Option<u64> {
    let number = |path: &str, label: &str| {
        let text = fs::read_to_string(path).ok()?;
        let rest = text.lines().find_map(|line| line.strip_prefix(label))?;
        rest.split_whitespace().next()?.parse::<u64>().ok()
    };
    let system = number("/proc/meminfo", "MemAvailable:").map(|kib| kib << 10);
    system.into_iter().chain(number("/sys/fs/cgroup/memory.max", "")).min()
}
