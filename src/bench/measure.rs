//! Times the real `seal` and `open`, and the bare AES rounds that limit them, in interleaved rounds.

use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::stopwatch::{Stopwatch, time_aes};
use crate::cipher::{Backend, Cipher, Family};
use crate::payload::BATCH_LEN;

const PLANNED_ROUNDS: u32 = 21;
const MIN_ROUNDS: usize = 3;
/// Small messages are timed in runs of about this many bytes, so that the clock costs nothing.
const RUN_LEN: usize = 64 << 10;
const MAX_RUN_MESSAGES: usize = 256;
const MIB: f64 = (1 << 20) as f64;
/// The AES limit is timed in runs of this many bytes' worth of rounds, which take some microseconds.
const LIMIT_RUN_LEN: usize = 1 << 20;
/// The clock is watched for other load at least this long, so as to meet a tick of the scheduler.
const MIN_WATCH: Duration = Duration::from_millis(5);
/// A longer gap between two readings of the clock is no mere interrupt: something else ran.
const MAX_INTERRUPT: Duration = Duration::from_micros(100);

/// The default family comes first.
pub(crate) const FAMILIES: [Family; 2] = [Family::Aegis256X, Family::Aegis128X];

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Case {
    pub backend: Backend,
    pub cipher: Cipher,
    pub bytes: usize,
    pub threads: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Rate {
    /// The median of the rounds.
    pub mib_per_s: f64,
    /// Their interquartile range, as a fraction of the median.
    pub spread: f64,
}

impl Rate {
    fn of(mut samples: Vec<f64>) -> Self {
        samples.sort_by(f64::total_cmp);
        let quantile = |fraction: f64| {
            let place = fraction * (samples.len() - 1) as f64;
            let (below, above) = (samples[place.floor() as usize], samples[place.ceil() as usize]);
            below + (above - below) * place.fract()
        };
        Self { mib_per_s: quantile(0.5), spread: (quantile(0.75) - quantile(0.25)) / quantile(0.5) }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Measured {
    pub case: Case,
    /// One message at a time, which is what papers and other libraries report.
    pub encrypt: Rate,
    pub decrypt: Rate,
    pub batch: BatchRates,
}

/// The rates for several messages at once, which is what the segments of a file get.
#[derive(Clone, Copy)]
pub(crate) struct BatchRates {
    pub encrypt: Rate,
    pub decrypt: Rate,
}

impl BatchRates {
    /// The rate of a round trip, for ranking.
    pub fn both(&self) -> Rate {
        Rate {
            mib_per_s: 2.0 / (self.encrypt.mib_per_s.recip() + self.decrypt.mib_per_s.recip()),
            spread: self.encrypt.spread.max(self.decrypt.spread),
        }
    }
}

/// The rate at which a family would run if it did nothing but its AES rounds.
pub(crate) struct Limit {
    pub family: Family,
    pub threads: usize,
    pub rate: Rate,
}

pub(crate) struct Measurements {
    pub results: Vec<Measured>,
    /// Empty on a CPU without AES instructions.
    pub limits: Vec<Limit>,
    pub memcpy: Rate,
    /// The share of the time that a running thread was kept off its core.
    pub waiting: f64,
}

/// Something to time. Each gives two rates: sealing and opening, or one for each of `FAMILIES`.
#[derive(Clone, Copy)]
enum Workload {
    Cipher(Case),
    Batch(Case),
    Limit { backend: Backend, threads: usize },
}

impl Workload {
    fn time(self, slice: Duration, stopwatch: &mut Stopwatch) -> Result<[f64; 2]> {
        match self {
            Self::Cipher(case) => time_cipher(&case, slice, stopwatch),
            Self::Batch(case) => time_batch(&case, slice, stopwatch),
            Self::Limit { backend, .. } => {
                let [a, b] = FAMILIES.map(|family| time_limit(backend, family, slice / 2));
                Ok([a?, b?])
            }
        }
    }

    fn threads(self) -> usize {
        let (Self::Cipher(Case { threads, .. })
        | Self::Batch(Case { threads, .. })
        | Self::Limit { threads, .. }) = self;
        threads
    }
}

impl Measurements {
    /// Each round visits every case once, so that a busy moment costs them all alike.
    pub fn take(
        cases: &[Case],
        memcpy_len: usize,
        threads: usize,
        budget: Duration,
    ) -> Result<Self> {
        // Unlike other work, a measurement cannot make do with fewer threads than it was asked for.
        let pool = ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .context("cannot start threads")?;
        let both_ways = |&case| [Workload::Cipher(case), Workload::Batch(case)];
        let mut workloads: Vec<_> = cases.iter().flat_map(both_ways).collect();
        // The limit is the CPU's, whichever backends are timed.
        let backend = Backend::best(drop)?;
        if backend != Backend::Soft {
            workloads.push(Workload::Limit { backend, threads: 1 });
            workloads.extend((threads > 1).then_some(Workload::Limit { backend, threads }));
        }
        let slice = budget / PLANNED_ROUNDS / (workloads.len() as u32 + 2);
        let mut samples = vec![[Vec::new(), Vec::new()]; workloads.len()];
        let (mut copies, mut waited, mut watched) = (Vec::new(), Duration::ZERO, Duration::ZERO);
        let (mut stopwatch, mut buffer) = (Stopwatch::default(), Vec::new());
        let start = Instant::now();
        while copies.len() < MIN_ROUNDS || start.elapsed() < budget {
            for (&workload, samples) in workloads.iter().zip(&mut samples) {
                let rates = match workload.threads() {
                    1 => workload.time(slice, &mut stopwatch),
                    _ => time_on_all(workload, slice, &pool),
                }?;
                samples.iter_mut().zip(rates).for_each(|(samples, rate)| samples.push(rate));
            }
            copies.push(time_memcpy(memcpy_len, slice, &mut buffer));
            let watch = Instant::now();
            let readings = std::iter::repeat_with(|| watch.elapsed());
            waited += time_lost(readings, slice.max(MIN_WATCH));
            watched += watch.elapsed();
        }

        let (mut results, mut limits) = (Vec::new(), Vec::new());
        let mut single = [Rate::default(); 2];
        for (workload, samples) in workloads.into_iter().zip(samples) {
            match (workload, samples.map(Rate::of)) {
                // The same case follows as a batch.
                (Workload::Cipher(_), rates) => single = rates,
                (Workload::Batch(case), [encrypt, decrypt]) => {
                    let batch = BatchRates { encrypt, decrypt };
                    results.push(Measured { case, encrypt: single[0], decrypt: single[1], batch });
                }
                (Workload::Limit { threads, .. }, rates) => {
                    let families = FAMILIES.into_iter().zip(rates);
                    limits.extend(families.map(|(family, rate)| Limit { family, threads, rate }));
                }
            }
        }
        let waiting = waited.div_duration_f64(watched);
        Ok(Self { results, limits, memcpy: Rate::of(copies), waiting })
    }
}

/// Adds up the long gaps between `readings` of a clock, until one is past `end`. Unlike the spread
/// of a rate, this also shows a load that is steady, and one on the host of a virtual machine.
fn time_lost(readings: impl Iterator<Item = Duration>, end: Duration) -> Duration {
    let (mut lost, mut before) = (Duration::ZERO, Duration::ZERO);
    for now in readings {
        if now - before > MAX_INTERRUPT {
            lost += now - before;
        }
        if now >= end {
            break;
        }
        before = now;
    }
    lost
}

/// MiB/s for sealing and for opening.
fn time_cipher(case: &Case, slice: Duration, stopwatch: &mut Stopwatch) -> Result<[f64; 2]> {
    let &Case { backend, cipher, bytes, .. } = case;
    let count = (RUN_LEN / bytes).clamp(1, MAX_RUN_MESSAGES);
    repeat(slice, count * bytes, || Ok(stopwatch.time(backend, cipher, bytes, count as u16)?))
}

/// The same, for as many messages at once as a file has segments in a batch.
fn time_batch(case: &Case, slice: Duration, stopwatch: &mut Stopwatch) -> Result<[f64; 2]> {
    let &Case { backend, cipher, bytes, .. } = case;
    let count = (BATCH_LEN / bytes).clamp(1, MAX_RUN_MESSAGES);
    repeat(slice, count * bytes, || Ok(stopwatch.time_batch(backend, cipher, bytes, count)?))
}

/// Fills `slice` with calls of `time`, each of which seals and opens `len` bytes.
fn repeat(
    slice: Duration,
    len: usize,
    mut time: impl FnMut() -> Result<[Duration; 2]>,
) -> Result<[f64; 2]> {
    let mut run = || time().map(|[sealing, opening]| (len as u64, sealing, opening));
    // The first run warms the caches, and counts only if it took all the time.
    let (mut total, mut sealing, mut opening) = run()?;
    if sealing + opening < slice {
        (total, sealing, opening) = Default::default();
    }
    while total == 0 || sealing + opening < slice {
        let (len, sealed, opened) = run()?;
        (total, sealing, opening) = (total + len, sealing + sealed, opening + opened);
    }
    Ok([rate(total, sealing), rate(total, opening)])
}

fn time_limit(backend: Backend, family: Family, slice: Duration) -> Result<f64> {
    let (mut total, mut spent) = (0, Duration::ZERO);
    while total == 0 || spent < slice {
        spent += time_aes(backend, family, LIMIT_RUN_LEN)?.context("no AES to time")?;
        total += LIMIT_RUN_LEN as u64;
    }
    Ok(rate(total, spent))
}

/// The sum of the threads' rates, scaled down by however much of the time they didn't run at once.
fn time_on_all(workload: Workload, slice: Duration, pool: &ThreadPool) -> Result<[f64; 2]> {
    let barrier = std::sync::Barrier::new(workload.threads());
    let runs = pool.broadcast(|_| {
        let mut stopwatch = Stopwatch::default();
        // One run touches the memory, before the threads start together.
        let warmed = workload.time(Duration::ZERO, &mut stopwatch);
        barrier.wait();
        warmed?;
        let start = Instant::now();
        anyhow::Ok((workload.time(slice, &mut stopwatch)?, start, Instant::now()))
    });
    let runs = runs.into_iter().collect::<Result<Vec<_>>>()?;
    let (first, last) = (runs.iter().map(|run| run.1).min(), runs.iter().map(|run| run.2).max());
    let wall = first.zip(last).map(|(first, last)| last - first).context("no thread ran")?;
    Ok(runs.iter().fold([0.0; 2], |sum, &(rates, start, end)| {
        let share = (end - start).div_duration_f64(wall);
        [0, 1].map(|i| sum[i] + rates[i] * share)
    }))
}

fn time_memcpy(bytes: usize, slice: Duration, buffer: &mut Vec<u8>) -> f64 {
    // Aligned to a cache line, as the cipher's messages are.
    buffer.resize(2 * bytes + 64, 1);
    let start = buffer.as_ptr().align_offset(64);
    let (from, to) = buffer[start..][..2 * bytes].split_at_mut(bytes);
    let (start, mut total) = (Instant::now(), 0);
    while total == 0 || start.elapsed() < slice {
        for _ in 0..(RUN_LEN / bytes).max(1) {
            black_box(&mut *to).copy_from_slice(black_box(from));
            total += bytes as u64;
        }
    }
    rate(total, start.elapsed())
}

/// In MiB/s.
pub(crate) fn rate(bytes: u64, time: Duration) -> f64 {
    bytes as f64 / MIB / time.as_secs_f64().max(1e-9)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_long_gaps_in_the_clock_are_lost_time() {
        let readings = [1, 2, 60, 61, 3061, 3062, 3100, 7100, 9000].map(Duration::from_micros);
        let lost = time_lost(readings.into_iter(), Duration::from_millis(5));
        assert_eq!(lost, Duration::from_millis(7));
    }

    #[test]
    fn a_rate_is_the_median_and_ignores_outliers() {
        let rate = Rate::of(vec![1.0, 110.0, 100.0, 90.0, 5000.0]);
        assert_eq!(rate, Rate { mib_per_s: 100.0, spread: 0.2 });
    }
}
