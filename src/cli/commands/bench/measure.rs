//! Times the real `seal` and `open`, in interleaved rounds.

use std::hint::black_box;
use std::time::{Duration, Instant};

use aegisx::{Backend, Cipher, Encryptor, Passphrase, Stopwatch};
use anyhow::{Context, Result};
use rayon::{ThreadPool, ThreadPoolBuilder};

const PLANNED_ROUNDS: u32 = 21;
const MIN_ROUNDS: usize = 3;
/// Small messages are timed in runs of about this many bytes, so that the clock costs nothing.
const RUN_LEN: usize = 64 << 10;
const MAX_RUN_MESSAGES: usize = 256;
const MIB: f64 = (1 << 20) as f64;

#[derive(Clone, Copy)]
pub(super) struct Case {
    pub backend: Backend,
    pub cipher: Cipher,
    pub bytes: usize,
    pub threads: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Rate {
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
pub(super) struct Measured {
    pub case: Case,
    pub encrypt: Rate,
    pub decrypt: Rate,
}

impl Measured {
    /// The rate of a round trip, for ranking.
    pub fn both(&self) -> Rate {
        Rate {
            mib_per_s: 2.0 / (self.encrypt.mib_per_s.recip() + self.decrypt.mib_per_s.recip()),
            spread: self.encrypt.spread.max(self.decrypt.spread),
        }
    }
}

pub(super) struct Measurements {
    pub results: Vec<Measured>,
    pub memcpy: Rate,
    pub argon2: Duration,
}

impl Measurements {
    /// Each round visits every case once, so that a busy moment costs them all alike.
    pub fn take(
        cases: &[Case],
        memcpy_len: usize,
        threads: usize,
        budget: Duration,
    ) -> Result<Self> {
        let pool = ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .context("cannot start threads")?;
        let slice = budget / PLANNED_ROUNDS / (cases.len() as u32 + 1);
        let mut samples = vec![(Vec::new(), Vec::new()); cases.len()];
        let mut copies = Vec::new();
        let (mut stopwatch, mut buffer) = (Stopwatch::default(), Vec::new());
        let start = Instant::now();
        while copies.len() < MIN_ROUNDS || start.elapsed() < budget {
            for (case, (encrypt, decrypt)) in cases.iter().zip(&mut samples) {
                let (sealing, opening) = if case.threads > 1 {
                    time_on_all(case, slice, &pool)
                } else {
                    time(case, slice, &mut stopwatch)
                }?;
                encrypt.push(sealing);
                decrypt.push(opening);
            }
            copies.push(time_memcpy(memcpy_len, slice, &mut buffer));
        }
        let measured = |(&case, (encrypt, decrypt))| Measured {
            case,
            encrypt: Rate::of(encrypt),
            decrypt: Rate::of(decrypt),
        };
        Ok(Self {
            results: cases.iter().zip(samples).map(measured).collect(),
            memcpy: Rate::of(copies),
            argon2: time_argon2(threads)?,
        })
    }
}

/// MiB/s for sealing and for opening.
fn time(case: &Case, slice: Duration, stopwatch: &mut Stopwatch) -> Result<(f64, f64)> {
    let &Case { backend, cipher, bytes, .. } = case;
    let count = (RUN_LEN / bytes).clamp(1, MAX_RUN_MESSAGES);
    let mut run = || {
        let [sealing, opening] = stopwatch.time(backend, cipher, bytes, count as u16)?;
        anyhow::Ok((count * bytes, sealing, opening))
    };
    // The first run warms the caches, and counts only if it took all the time.
    let (mut total, mut sealing, mut opening) = run()?;
    if sealing + opening < slice {
        (total, sealing, opening) = Default::default();
    }
    while total == 0 || sealing + opening < slice {
        let (len, sealed, opened) = run()?;
        (total, sealing, opening) = (total + len, sealing + sealed, opening + opened);
    }
    Ok((rate(total, sealing), rate(total, opening)))
}

/// The sum of the threads' rates, scaled down by however much of the time they didn't run at once.
fn time_on_all(case: &Case, slice: Duration, pool: &ThreadPool) -> Result<(f64, f64)> {
    let barrier = std::sync::Barrier::new(case.threads);
    let runs = pool.broadcast(|_| {
        let mut stopwatch = Stopwatch::default();
        let grown = stopwatch.time(case.backend, case.cipher, case.bytes, 0);
        barrier.wait();
        grown?;
        let start = Instant::now();
        anyhow::Ok((time(case, slice, &mut stopwatch)?, start, Instant::now()))
    });
    let runs = runs.into_iter().collect::<Result<Vec<_>>>()?;
    let (first, last) = (runs.iter().map(|run| run.1).min(), runs.iter().map(|run| run.2).max());
    let wall = first.zip(last).map(|(first, last)| last - first).context("no thread ran")?;
    Ok(runs.iter().fold((0.0, 0.0), |sum, &((sealing, opening), start, end)| {
        let share = (end - start).div_duration_f64(wall);
        (sum.0 + sealing * share, sum.1 + opening * share)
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
            total += bytes;
        }
    }
    rate(total, start.elapsed())
}

fn time_argon2(threads: usize) -> Result<Duration> {
    let encryptor = Encryptor::new().threads(threads).passphrase(&Passphrase::new("bench")?);
    let start = Instant::now();
    drop(encryptor.new_file()?);
    Ok(start.elapsed())
}

fn rate(bytes: usize, time: Duration) -> f64 {
    bytes as f64 / MIB / time.as_secs_f64().max(1e-9)
}

#[cfg(test)]
mod tests {
    use super::Rate;

    #[test]
    fn a_rate_is_the_median_and_ignores_outliers() {
        let rate = Rate::of(vec![1.0, 110.0, 100.0, 90.0, 5000.0]);
        assert_eq!(rate, Rate { mib_per_s: 100.0, spread: 0.2 });
    }
}
