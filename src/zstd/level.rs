//! How hard zstd works, and the memory that this takes.

use std::ops::RangeInclusive;
use std::str::FromStr;

use crate::sys;

const LEVELS: RangeInclusive<u8> = 1..=22;
/// Above this level, zstd's tables outgrow what a thread is otherwise allowed.
const HIGHEST_CHEAP_LEVEL: u8 = 8;
/// What a thread takes at the highest levels. A frame is small, and that bounds zstd's tables.
const COSTLY_THREAD_MEMORY: u64 = 64 << 20;

/// A compression level, as the `zstd` command numbers them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Level(u8);

impl Default for Level {
    /// The default of the `zstd` command.
    fn default() -> Self {
        Self(3)
    }
}

impl FromStr for Level {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let level = text.parse().ok().filter(|level| LEVELS.contains(level));
        level.map(Self).ok_or("expected a level from 1 to 22")
    }
}

impl Level {
    #[cfg(feature = "zstd")]
    pub(super) fn number(self) -> i32 {
        self.0.into()
    }

    /// How many of `wanted` threads can compress at this level in half of the memory that is left.
    pub fn affordable_threads(self, wanted: usize) -> usize {
        if self.0 <= HIGHEST_CHEAP_LEVEL {
            return wanted;
        }
        let left = sys::limits::memory_left().into_iter().chain(sys::memory::available()).min();
        left.map_or(wanted, |left| {
            (left / 2 / COSTLY_THREAD_MEMORY).min(wanted as u64).max(1) as usize
        })
    }
}
