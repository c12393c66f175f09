//! Finds segments that have moved.
//!
//! When bytes are inserted, lost or reordered, the segments after them lie at a [`Shift`] from
//! their original offsets. Only a tag can tell where a segment belongs, so the search guesses
//! shifts.
//!
//! It starts with the shifts that the headers and end marks in the input suggest, and tries each on
//! the whole input (a sweep). Then it tries single spots in each gap that is left (a probe), with
//! shifts near those of the segments beside the gap: in coarse steps before fine ones, and further
//! afield at each level. All guesses draw on one budget, which keeps the time linear.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

use super::clues::Clues;
use super::guesses::{self, COARSE_STEPS, FINE_STEPS, Guess};
use super::map::{Gap, Map, Piece, Shift};
use crate::error::Result;
use crate::format::looks_random;
use crate::io::StorageExt;

/// The whole input is read once for each of this many shifts that the landmarks give.
const MAX_SWEEPS: usize = 3;
/// How many end marks, and neighbours of a cut segment, are worth a try.
const MAX_LEADS: usize = 4;
/// What is taken from the budget for a guess that is ruled out without running the cipher.
const COST_WITHOUT_CIPHER: u64 = 256;

const EVERYWHERE: Range<u64> = 0..u64::MAX;

/// The bytes that guesses may run through the cipher. A small file gets far more for its size.
fn budget(map: &Map) -> Result<u64> {
    let len = map.storage.end()?;
    let generous = len.max(64 * map.full_len()).saturating_mul(512).min(8 << 30);
    Ok(generous.saturating_add(len.saturating_mul(4)))
}

/// Fills `map`. The first `proven` segments are known to be in their places. If the input was
/// armor, `line` is the bytes and the characters of each line.
pub(super) fn run(
    map: &mut Map,
    clues: &Clues,
    proven: u64,
    line: Option<(u64, u64)>,
    late_start: Option<u64>,
) -> Result<()> {
    for &offset in &clues.starts {
        map.claim(offset..offset, Some(-Shift::from(offset)), -Shift::from(offset));
    }
    for (mark, _) in &clues.marks {
        // If parts are out of order, the next one starts here, at a round offset of the original.
        map.claim(mark.end..mark.end, Some(-mark.origin()), -Shift::from(mark.end));
    }
    for edge in clues.whole_other_files.iter().flat_map(|file| [file.start, file.end]) {
        let shift =
            map.gap_at(edge).map_or(0, |gap| gap.before - Shift::from(edge - gap.range.start));
        map.claim(edge..edge, None, shift);
    }
    if proven > 0 {
        map.add(Piece { indices: 0..proven, offset: map.home(0) as u64, seam: None });
    }
    let budget = budget(map)?;
    let swept = clues.shifts().into_iter().take(MAX_SWEEPS).collect();
    let part_lens = guesses::part_lens(map, clues)?;
    Search {
        map,
        clues,
        line,
        late_start,
        part_lens,
        swept,
        budget,
        step: 0,
        seams_tried: HashSet::new(),
    }
    .run()
}

struct Search<'a, 'map> {
    map: &'a mut Map<'map>,
    clues: &'a Clues,
    line: Option<(u64, u64)>,
    /// Where the file seems to start, if other ciphertext comes before that. Even with a complete
    /// map, the search goes on there: a repeated segment would show that those bytes are this
    /// file's.
    late_start: Option<u64>,
    part_lens: Vec<u64>,
    /// The shifts that have been tried everywhere.
    swept: Vec<Shift>,
    budget: u64,
    /// The greatest common divisor of the jumps found so far. If the file was split into parts,
    /// this may be their size.
    step: u64,
    seams_tried: HashSet<(u64, Shift, Shift)>,
}

impl Search<'_, '_> {
    fn run(mut self) -> Result<()> {
        for shift in self.swept.clone() {
            for gap in self.own_gaps(EVERYWHERE) {
                self.sweep(gap.range, shift)?;
            }
        }
        let at_first_level = |gaps: Vec<Gap>| gaps.into_iter().map(|gap| (0, gap.range.start));
        let mut queue: BTreeSet<_> = at_first_level(self.own_gaps(EVERYWHERE)).collect();
        let mut has_new_segments = true;
        while let Some((level, start)) = queue.pop_first().filter(|_| self.budget > 0) {
            // Joining the segments that were cut in two closes gaps on which a deep search would be
            // wasted.
            if level > 1 && std::mem::take(&mut has_new_segments) {
                self.use_neighbours()?;
            }
            if self.map.is_complete()
                && self.late_start.is_none_or(|start| self.map.has_piece_before(start))
            {
                return Ok(());
            }
            let (Some(gap), step) = (self.map.gaps.get(&start).cloned(), self.step) else {
                continue;
            };
            if self.probe_gap(&gap, level)? {
                has_new_segments = true;
                let changed = if self.step == step { gap.range } else { EVERYWHERE };
                queue.extend(at_first_level(self.own_gaps(changed)));
            } else if reach(level) < self.most_reach(&gap) {
                queue.insert((level + 1, start));
            }
        }
        for gap in self.own_gaps(EVERYWHERE) {
            self.sweep_from_edges(&gap, EVERYWHERE)?;
        }
        // The search may have used up the budget, so these last, cheap tries get one of their own.
        self.budget = budget(self.map)? / 4;
        self.use_neighbours()
    }

    /// The gaps that start in `range`, but for those that another file fills.
    fn own_gaps(&self, range: Range<u64>) -> Vec<Gap> {
        let is_own = |gap: &&Gap| {
            !self.clues.whole_other_files.iter().any(|file| file.contains(&gap.range.start))
        };
        self.map.gaps.range(range).map(|(_, gap)| gap).filter(is_own).cloned().collect()
    }

    /// How many steps away the probes of `gap` may go. A large gap may hide many segments, and so
    /// is worth more tries.
    fn most_reach(&self, gap: &Gap) -> u64 {
        let len = gap.range.end - gap.range.start;
        let full_len = self.map.full_len();
        let most = (len / full_len).saturating_mul(64).max(1024);
        match self.map.missing_count() {
            _ if len < full_len => 0,
            // A gap of exactly one segment allows few guesses, so they are cheap. A slightly longer
            // one most likely holds the remains of two segments.
            _ if len < 2 * full_len => {
                if len == full_len {
                    most
                } else {
                    16
                }
            }
            // The shift is the same on both sides, so no bytes were inserted or lost here. The gap
            // is plain damage, unless it holds segments that are missing elsewhere.
            Some(missing) if gap.after == Some(gap.before) => {
                most.min(missing.saturating_mul(full_len / FINE_STEPS[2]))
            }
            _ => most,
        }
    }

    /// Tries every segment that starts in `range`, at one shift. Says whether any was found.
    fn sweep(&mut self, range: Range<u64>, shift: Shift) -> Result<bool> {
        let (mut from, mut any) = (range.start, false);
        while let Some((index, offset)) =
            self.map.slot(from, shift).filter(|slot| slot.1 < range.end)
        {
            any |= self.map.try_at(index, offset)?;
            from = offset + 1;
        }
        Ok(any)
    }

    /// Sweeps `gap` with the shifts of the segments on either side, at these distances from them.
    /// The run of segments may have been interrupted only by damage, and go on at the same shift.
    fn sweep_from_edges(&mut self, gap: &Gap, distances: Range<u64>) -> Result<bool> {
        let Range { start, end } = gap.range;
        let [near, far] =
            [distances.start, distances.end].map(|distance| distance.min(end - start));
        let forwards = Some((start + near..start + far, gap.before));
        let backwards = gap.after.map(|after| (end - far..end - near, after));
        let mut any = false;
        for (range, shift) in [forwards, backwards].into_iter().flatten() {
            if !self.swept.contains(&shift) {
                self.spend(range.end - range.start);
                any |= self.sweep(range, shift)?;
            }
        }
        Ok(any)
    }

    fn probe_gap(&mut self, gap: &Gap, level: u32) -> Result<bool> {
        let (full_len, far) = (self.map.full_len(), reach(level));
        let Range { start, end } = gap.range;
        let near = level.checked_sub(1).map_or(0, reach);
        let [from, to] = [near, far].map(|count| count.saturating_mul(full_len));
        if self.sweep_from_edges(gap, from..to)? {
            return Ok(true);
        }
        // A probe takes the first segment from its spot on. The cut that ended the neighbour lies
        // within a segment of the edge, and the main probes must stay clear of it.
        let latest = end.saturating_sub(2 * full_len - 1).max(start);
        let edges = [latest.min(start + full_len), latest.saturating_sub(full_len).max(start)];
        let shifts: Vec<_> = [gap.before].into_iter().chain(gap.after).collect();
        // The probes at the edges go on where those of the level before left off. Probes inside the
        // gap start afresh at each level, and so go less far.
        let mut probes: Vec<_> =
            edges.into_iter().zip(shifts.chunks(1)).map(|edge| (edge, near..far)).collect();
        if level.is_multiple_of(2) {
            let spots = (1 << (level / 2).min(20)).min((latest - start) / full_len + 1);
            let inner = (0..spots).map(|i| start + (latest - start) / spots * i).chain([latest]);
            probes.extend(inner.map(|spot| ((spot, &shifts[..]), 0..far / (4 * spots + 4) + 2)));
        }
        for ((spot, shifts), counts) in probes {
            let guesses =
                guesses::by_distance(gap, counts, self.part_lens.clone(), self.step, full_len);
            if self.budget > 0 && self.probe(spot..end, shifts, guesses)? {
                return Ok(true);
            }
        }
        let guesses = guesses::by_target(self.map, gap, near / 4..far / 4);
        self.probe(edges[0]..end, &shifts[..1], guesses)
    }

    /// Tries `guesses` around each of `shifts` on the first full segment in `range`.
    fn probe(
        &mut self,
        range: Range<u64>,
        shifts: &[Shift],
        guesses: impl Iterator<Item = Guess>,
    ) -> Result<bool> {
        let (spot, full_len) = (range.start, self.map.full_len());
        let window =
            self.map.storage.bytes_at(spot, (range.end - spot).min(2 * full_len) as usize)?;
        self.spend(window.len() as u64);
        let line = self.line;
        let tries = guesses.flat_map(|guess| {
            shifts.iter().flat_map(move |&shift| {
                guess.in_lines(shift, line).map(move |guess| (shift, guess))
            })
        });
        for (shift, Guess { jump, may_repeat }) in tries {
            let Some((index, offset)) = self.map.slot(spot, shift + jump) else { continue };
            let rest = usize::try_from(offset - spot).ok().and_then(|skip| window.get(skip..));
            let sealed = (rest.and_then(|rest| rest.get(..full_len as usize)))
                .filter(|sealed| (may_repeat || !self.map.has(index)) && looks_sealed(sealed));
            if !self.spend(if sealed.is_some() { full_len } else { COST_WITHOUT_CIPHER }) {
                break;
            }
            if let Some(sealed) = sealed
                && self.map.try_add(index, sealed, offset, None)?
            {
                self.step = gcd(self.step, jump.unsigned_abs() as u64);
                self.grow(index, offset)?;
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Takes the segments on both sides of one that was just found.
    fn grow(&mut self, index: u64, offset: u64) -> Result<()> {
        let full_len = self.map.full_len();
        for back in 1..=index.min(offset / full_len) {
            if !self.map.try_at(index - back, offset - back * full_len)? {
                break;
            }
        }
        let mut ahead = 1;
        while self.map.try_at(index + ahead, offset + ahead * full_len)? {
            ahead += 1;
        }
        Ok(())
    }

    fn use_neighbours(&mut self) -> Result<()> {
        self.find_stated_last()?;
        self.join_cut_segments()
    }

    /// The number and the length of the last segment by each end mark, and that mark's shift.
    fn stated_lasts(&self) -> Vec<(u64, usize, Shift)> {
        let full_len = self.map.full_len();
        let marks = self.clues.marks.iter().take(MAX_LEADS).filter(|_| self.map.last.is_none());
        marks
            .map(|(mark, _)| (mark.stated.payload_len, -mark.origin()))
            .map(|(len, shift)| (len / full_len, (len % full_len) as usize, shift))
            .collect()
    }

    /// An end mark gives the last segment's length, even if it no longer stands after it.
    fn find_stated_last(&mut self) -> Result<()> {
        let highest = self.map.pieces.iter().max_by_key(|piece| piece.indices.end);
        let shifts =
            [&self.swept[..], highest.map(|piece| self.map.shift_of(piece)).as_slice()].concat();
        for (index, len, own_shift) in self.stated_lasts() {
            for shift in shifts.iter().chain([&own_shift]) {
                if let Ok(offset) = u64::try_from(self.map.home(index) - shift)
                    && self.map.gap_at(offset).is_some()
                {
                    self.map.try_add(
                        index,
                        &self.map.storage.bytes_at(offset, len)?,
                        offset,
                        None,
                    )?;
                }
            }
        }
        Ok(())
    }

    /// A segment that straddled two parts has its head after one neighbour, and its tail before
    /// the other.
    fn join_cut_segments(&mut self) -> Result<()> {
        let full_len = self.map.full_len() as usize;
        let mut heads: HashMap<_, Vec<_>> = [(0, self.swept.clone())].into();
        let mut tails = self.stated_lasts();
        for piece in self.map.pieces.iter().filter(|piece| piece.seam.is_none()) {
            let shift = self.map.shift_of(piece);
            heads.entry(piece.indices.end).or_default().push(shift);
            tails.extend(piece.indices.start.checked_sub(1).map(|index| (index, full_len, shift)));
        }
        tails.retain(|&(index, ..)| !self.map.has(index));
        for (index, len, tail) in tails {
            for &head in heads.get(&index).into_iter().flatten().take(MAX_LEADS) {
                if head != tail
                    && self.seams_tried.insert((index, head, tail))
                    && self.join(index, len, head, tail)?
                {
                    break;
                }
            }
        }
        Ok(())
    }

    fn join(&mut self, index: u64, len: usize, head: Shift, tail: Shift) -> Result<bool> {
        let home = self.map.home(index);
        let steps = [self.step].into_iter().chain(COARSE_STEPS).chain(FINE_STEPS);
        let cuts = steps.filter(|&step| step >= FINE_STEPS[2]).flat_map(|step| {
            (step - (home % Shift::from(step)) as u64..len as u64).step_by(step as usize)
        });
        let Ok(offset) = u64::try_from(home - head) else { return Ok(false) };
        let start = self.map.storage.bytes_at(offset, len)?;
        // The tail may be the first thing in the input, so it is counted back from its end.
        let Ok(end) = u64::try_from(home + len as Shift - tail) else { return Ok(false) };
        let ending =
            self.map.storage.bytes_at(end.saturating_sub(len as u64), len.min(end as usize))?;
        for cut in cuts.map(|cut| cut as usize) {
            let rest = ending.len().checked_sub(len - cut).map(|skip| &ending[skip..]);
            if let (Some(start), Some(rest)) = (start.get(..cut), rest)
                && self.spend(len as u64)
            {
                let seam = Some((cut, end - rest.len() as u64));
                if self.map.try_add(index, &[start, rest].concat(), offset, seam)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Says whether there was anything left to spend.
    fn spend(&mut self, bytes: u64) -> bool {
        let had_any = self.budget > 0;
        self.budget = self.budget.saturating_sub(bytes);
        had_any
    }
}

/// How many steps of each size a probe at `level` goes.
fn reach(level: u32) -> u64 {
    2u64.saturating_pow(level + 2)
}

fn looks_sealed(segment: &[u8]) -> bool {
    [segment.first_chunk(), segment.last_chunk()].into_iter().flatten().all(looks_random)
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
