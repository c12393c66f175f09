//! `--dir`: times a disk as a backup meets it, with synced writes and uncached reads.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, anyhow, ensure};

use super::measure::rate;
use crate::io::Buffer;
use crate::report::names::size;
use crate::sys;
use crate::sys::scratch::Scratch;

const REQUEST_LEN: u64 = 1 << 20;
const IN_FLIGHT: usize = 8;
const FIRST_WAVE: u64 = IN_FLIGHT as u64 * REQUEST_LEN;
const MAX_LEN: u64 = 1 << 30;
/// The file may take one part in this many of the free space.
const FREE_SHARE: u64 = 4;

#[derive(Clone, Copy, Debug)]
pub(crate) struct DiskRates {
    /// In MiB/s, syncs included.
    pub write: f64,
    pub read: f64,
    /// How much was written.
    pub bytes: u64,
    pub is_direct: bool,
}

pub(crate) struct Disk {
    scratch: Scratch,
    max_len: u64,
}

impl Disk {
    /// Creates the scratch file. Call it before any thread starts, so that a signal cannot leave the
    /// file behind.
    pub fn open(folder: &Path) -> Result<Self> {
        ensure!(fs::metadata(folder)?.is_dir(), "not a folder");
        // The error's own message may name a file that the user never sees.
        let scratch = Scratch::create(folder)
            .map_err(|error| anyhow!("cannot write and read a file there: {}", error.kind()))?;
        let max_len = max_len(scratch.free_space());
        ensure!(
            max_len >= FIRST_WAVE,
            "timing a disk takes {} free",
            size(FREE_SHARE * FIRST_WAVE)
        );
        Ok(Self { scratch, max_len })
    }

    /// Half of the budget is for writing, and half for reading.
    pub fn time(mut self, budget: Duration) -> Result<DiskRates> {
        let mut buffers = Buffer::for_device(FIRST_WAVE as usize)?;
        let buffers = &mut buffers[..];
        // Like ciphertext, this cannot be compressed.
        getrandom::fill(buffers).map_err(|error| anyhow!("no random bytes: {error}"))?;
        self.wake(&mut buffers[..REQUEST_LEN as usize])?;

        let scratch = &self.scratch;
        let (bytes, write) = in_waves(self.max_len, budget / 2, |wave| {
            sys::reserve(&scratch.file, wave.clone());
            side_by_side(buffers, wave, |buffer, offset| {
                make_unique(buffer, offset);
                scratch.write_at(buffer, offset)
            })?;
            sys::sync_if_possible(&scratch.file)
        })
        .context("cannot write")?;
        scratch.evict();
        let (_, read) = in_waves(bytes, budget / 2, |wave| {
            side_by_side(buffers, wave, |buffer, offset| scratch.read_at(buffer, offset))
        })
        .context("cannot read")?;
        Ok(DiskRates { write, read, bytes, is_direct: scratch.is_direct })
    }

    /// One untimed request each way spins the disk up, and shows whether direct I/O really works.
    fn wake(&mut self, buffer: &mut [u8]) -> Result<()> {
        let mut attempt = |scratch: &Scratch| {
            scratch.write_at(buffer, 0).context("cannot write")?;
            scratch.read_at(buffer, 0).context("cannot read")
        };
        let is_refusal = |error: &anyhow::Error| {
            error.downcast_ref().map(io::Error::kind) == Some(ErrorKind::InvalidInput)
        };
        match attempt(&self.scratch) {
            Err(error) if is_refusal(&error) && self.scratch.stop_direct().is_ok() => {
                attempt(&self.scratch)
            }
            result => result,
        }
    }
}

fn max_len(free: Option<u64>) -> u64 {
    free.map_or(MAX_LEN, |free| MAX_LEN.min(free / FREE_SHARE)) / REQUEST_LEN * REQUEST_LEN
}

/// Works through up to `len` bytes, and returns how many, with the rate.
///
/// The page cache could take in a second what a slow disk needs minutes to sync. So the work goes in
/// waves, each of which is finished before the next is sized.
fn in_waves(
    len: u64,
    budget: Duration,
    mut work: impl FnMut(Range<u64>) -> io::Result<()>,
) -> io::Result<(u64, f64)> {
    let (start, mut done, mut wave) = (Instant::now(), 0, FIRST_WAVE);
    while wave > 0 {
        work(done..done + wave)?;
        done += wave;
        wave = next_wave(done, len, start.elapsed(), budget);
    }
    Ok((done, rate(done, start.elapsed())))
}

/// What fits in the time that is left, and no more than doubles the total. A wave too small to keep
/// every request in flight would understate the disk.
fn next_wave(done: u64, len: u64, spent: Duration, budget: Duration) -> u64 {
    let affordable = done as f64 * budget.saturating_sub(spent).div_duration_f64(spent);
    (affordable as u64).min(done).min(len - done) / FIRST_WAVE * FIRST_WAVE
}

/// Hands the requests of `range` out in order, to one thread for each buffer.
fn side_by_side(
    buffers: &mut [u8],
    range: Range<u64>,
    request: impl Fn(&mut [u8], u64) -> io::Result<()> + Sync,
) -> io::Result<()> {
    let next = AtomicU64::new(range.start);
    let work = |buffer: &mut [u8]| {
        std::iter::repeat_with(|| next.fetch_add(REQUEST_LEN, Ordering::Relaxed))
            .take_while(|offset| range.contains(offset))
            .try_for_each(|offset| request(buffer, offset))
    };
    thread::scope(|scope| {
        let threads: Vec<_> = (buffers.chunks_mut(REQUEST_LEN as usize))
            .map(|buffer| thread::Builder::new().spawn_scoped(scope, || work(buffer)))
            .collect();
        threads.into_iter().try_for_each(|thread| thread?.join().expect("a request never panics"))
    })
}

/// Stamps each block with its place, so that a store that deduplicates must write them all.
fn make_unique(buffer: &mut [u8], offset: u64) {
    for (block, place) in buffer.chunks_mut(Scratch::ALIGN).zip(offset..) {
        block[..8].copy_from_slice(&place.to_le_bytes());
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::sync::Mutex;

    use super::*;

    const MIB: u64 = 1 << 20;

    #[test]
    fn the_file_takes_at_most_a_gibibyte_and_a_quarter_of_the_free_space() {
        assert_eq!(max_len(None), 1024 * MIB);
        assert_eq!(max_len(Some(u64::MAX)), 1024 * MIB);
        assert_eq!(max_len(Some(103 * MIB)), 25 * MIB);
    }

    #[test]
    #[cfg(unix)]
    fn a_refused_direct_request_is_made_again_through_the_cache() {
        let mut disk = Disk::open(&std::env::temp_dir()).unwrap();
        // No disk has sectors of this size.
        disk.wake(&mut [7; 100]).unwrap();
        assert_eq!(disk.scratch.file.metadata().unwrap().len(), 100);
    }

    #[test]
    fn waves_stop_at_the_size_or_the_time() {
        let total_mib = |mib_per_s: f64, len: u64| {
            let (mut done, mut wave) = (0, FIRST_WAVE);
            while wave > 0 {
                done += wave;
                let spent = Duration::from_secs_f64((done / MIB) as f64 / mib_per_s);
                wave = next_wave(done, len * MIB, spent, Duration::from_secs(2));
            }
            done / MIB
        };
        assert_eq!(total_mib(1.0, 1024), 8);
        assert_eq!(total_mib(102.0, 1024), 200);
        assert_eq!(total_mib(5000.0, 1024), 1024);
        assert_eq!(total_mib(5000.0, 25), 24);
    }

    #[test]
    fn each_request_is_made_once_and_no_two_blocks_are_alike() {
        let (offsets, stamps) = (Mutex::new(Vec::new()), Mutex::new(HashSet::new()));
        side_by_side(&mut vec![0; 3 << 20], 8 * MIB..16 * MIB, |buffer, offset| {
            make_unique(buffer, offset);
            offsets.lock().unwrap().push(offset / MIB);
            stamps.lock().unwrap().extend(buffer.chunks(4096).map(|block| block[..8].to_vec()));
            Ok(())
        })
        .unwrap();
        let mut offsets = offsets.into_inner().unwrap();
        offsets.sort_unstable();
        assert_eq!(offsets, Vec::from_iter(8..16));
        assert_eq!(stamps.into_inner().unwrap().len(), 8 * 256);
    }
}
