//! The jumps, from one shift to the next, that are worth a try.

use std::ops::Range;

use super::clues::Clues;
use super::map::{Gap, Map, Shift};
use crate::error::Result;
use crate::io::StorageExt;

/// The round sizes of the parts into which `split`, `dd` and uploads cut files.
pub(super) const COARSE_STEPS: [u64; 2] = [1 << 20, 1_000_000];
pub(super) const FINE_STEPS: [u64; 3] = [4096, 1000, 512];
/// Further off than this many fine steps, only missing segments are looked for, and no repeats.
const MAX_FINE_REPEAT: u64 = 32;
/// For parts whose size is not round: the most parts that the file is supposed to have been cut
/// into.
const MAX_PARTS: u64 = 1000;
/// The longest jump that is tried, in such parts.
const MAX_PARTS_JUMPED: u64 = 16;

#[derive(Clone, Copy)]
pub(super) struct Guess {
    pub jump: Shift,
    /// Whether it is worth a try even at a segment that has been found.
    pub may_repeat: bool,
}

impl Guess {
    /// This guess, and its variants for armor: text is cut after a round number of characters or
    /// lines, not of decoded bytes. `line` is the bytes and the characters of one line. The cuts
    /// damage the lines that they hit, so each variant is tried within two lines either way.
    pub fn in_lines(self, shift: Shift, line: Option<(u64, u64)>) -> impl Iterator<Item = Self> {
        let is_round = self.jump != 0 && (self.jump % 4096 == 0 || self.jump % 1000 == 0);
        let units = line
            .filter(|_| is_round)
            .into_iter()
            .flat_map(|(bytes, characters)| [(bytes, characters), (bytes, 1)]);
        let scaled = units.flat_map(move |(bytes, per_line)| {
            let (bytes, per_line) = (Shift::from(bytes), Shift::from(per_line));
            let lines = (shift + self.jump * bytes / per_line).div_euclid(bytes);
            (lines - 2..=lines + 2).map(move |lines| Self { jump: lines * bytes - shift, ..self })
        });
        [self].into_iter().chain(scaled)
    }
}

/// Sizes that the parts may have had, if they were not round, as with `split -n`. Each divides some
/// length that would then be a whole number of parts.
pub(super) fn part_lens(map: &Map, clues: &Clues) -> Result<Vec<u64>> {
    let size = map.storage.end()?;
    let mut wholes = vec![size];
    wholes.extend(clues.starts.first());
    if let Some((mark, _)) = clues.marks.first() {
        wholes.extend([mark.origin().unsigned_abs() as u64, size.saturating_sub(mark.end)]);
    }
    let shares = wholes.into_iter().flat_map(|whole| {
        (1..=MAX_PARTS)
            .filter(move |&parts| whole.is_multiple_of(parts))
            .map(move |parts| whole / parts)
    });
    let is_round = |len: u64| FINE_STEPS.iter().any(|&step| len.is_multiple_of(step));
    let mut lens: Vec<_> =
        shares.filter(|&len| len >= 2 * map.full_len() && !is_round(len)).collect();
    lens.sort_unstable_by(|a, b| b.cmp(a));
    lens.dedup();
    lens.truncate(MAX_PARTS_JUMPED as usize * 2);
    Ok(lens)
}

/// Jumps of more than `counts.start` steps and up to `counts.end`, the likeliest first.
pub(super) fn by_distance(
    gap: &Gap,
    counts: Range<u64>,
    part_lens: Vec<u64>,
    found_step: u64,
    full_len: u64,
) -> impl Iterator<Item = Guess> + use<> {
    // What the gap has lost may be a few parts of any one size.
    let lost = gap.after.map_or(0, |after| after - gap.before);
    let shares = (2..=8).filter(move |parts| lost != 0 && lost % parts == 0);
    let shares = shares.flat_map(move |parts| (1..parts).map(move |n| lost / parts * n));
    let is_first = counts.start == 0;
    let near = [0].into_iter().chain(shares).filter(move |_| is_first);
    let few = counts.start + 1..=counts.end.min(MAX_PARTS_JUMPED);
    let parts = part_lens
        .into_iter()
        .flat_map(move |len| few.clone().map(move |count| Shift::from(count) * Shift::from(len)));
    let parts = parts.flat_map(|jump| [jump, -jump]);

    let coarse = [found_step].into_iter().filter(|&step| step > 1).chain(COARSE_STEPS);
    let fine = [full_len].into_iter().chain(FINE_STEPS).chain([1]);
    let steps = coarse.map(|step| (step, true)).chain(fine.map(|step| (step, false)));
    let multiples = steps.flat_map(move |(step, is_coarse)| {
        (counts.start + 1..=counts.end).flat_map(move |count| {
            let jump = Shift::from(count) * Shift::from(step);
            let may_repeat = is_coarse || count <= MAX_FINE_REPEAT;
            [jump, -jump].map(|jump| Guess { jump, may_repeat })
        })
    });
    near.chain(parts).map(|jump| Guess { jump, may_repeat: true }).chain(multiples)
}

/// Jumps, however long, by which `gap` would start with what one of the missing `runs` starts with.
pub(super) fn by_target(
    map: &Map,
    gap: &Gap,
    runs: Range<u64>,
) -> impl Iterator<Item = Guess> + use<> {
    let full_len = Shift::from(map.full_len());
    let starts = map.missing_starts().take(runs.end as usize).skip(runs.start as usize);
    let rough = starts.map(|index| map.home(index) - gap.before - Shift::from(gap.range.start));
    let rough: Vec<_> = rough.filter(|jump| jump.abs() >= full_len).collect();
    let steps = [map.full_len()].into_iter().chain(COARSE_STEPS).chain(FINE_STEPS).map(Shift::from);
    steps.flat_map(move |step| {
        // Each of the two cuts lies somewhere in a segment.
        let counts = move |jump: Shift| {
            (jump - full_len).div_euclid(step) + 1..=(jump + full_len).div_euclid(step)
        };
        rough
            .clone()
            .into_iter()
            .flat_map(counts)
            .map(move |count| Guess { jump: count * step, may_repeat: false })
    })
}
