//! One run of the benchmarks: what is timed, and in which order.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};

use super::disk::Disk;
use super::findings::{Findings, nearest_to_a_segment};
use super::kdf::{self, Trial};
use super::measure::{Case, FAMILIES, Measurements};
use crate::cipher::{Backend, Cipher};
use crate::format::{Argon2Cost, SegmentSize};
use crate::report::names::show;
use crate::sys;

const DEFAULT_SIZES: [usize; 10] =
    [64, 128, 256, 512, 1 << 10, 4 << 10, 16 << 10, 64 << 10, 256 << 10, 1 << 20];

pub(crate) struct BenchOptions {
    /// At least one, with the best one first.
    pub backends: Vec<Backend>,
    pub ciphers: Vec<Cipher>,
    /// The lengths of the messages. With none, a range of lengths is timed.
    pub sizes: Vec<usize>,
    /// For the rate on all cores.
    pub threads: usize,
    /// How long to time the ciphers, and again the disk.
    pub time: Duration,
    /// A folder on the disk to time.
    pub folder: Option<PathBuf>,
    /// The time for which to find an Argon2 cost.
    pub kdf_target: Option<Duration>,
}

/// A part of the run that takes long, with the time that it was given.
pub(crate) enum Stage {
    Ciphers(Duration),
    Disk(Duration),
    KdfSearch(Duration),
}

/// Measures what `options` ask for. `on_stage` is told as each stage starts.
pub(crate) fn run(options: BenchOptions, on_stage: impl Fn(Stage)) -> Result<Findings> {
    let sizes = sizes(&options);
    let headline = nearest_to_a_segment(sizes.clone()).unwrap_or(SegmentSize::DEFAULT.plain());
    let cases = cases(&options, &sizes, headline);
    let BenchOptions { backends, ciphers, threads, time, folder, kdf_target, .. } = options;

    // A folder that cannot be used is refused before the ciphers have taken their time.
    let open = |folder: &Path| Disk::open(folder).with_context(|| show(folder));
    let disk = folder.as_deref().map(open).transpose()?;

    on_stage(Stage::Ciphers(time));
    let measurements = Measurements::take(&cases, headline, threads, time)?;

    let mut disk_rates = None;
    if let Some((disk, folder)) = disk.zip(folder) {
        on_stage(Stage::Disk(time));
        let rates = disk.time(time).with_context(|| show(&folder))?;
        disk_rates = Some((folder, rates));
    }

    let run_argon2 = |cost| Trial::run(cost, threads);
    let argon2 = run_argon2(Argon2Cost::default())?;
    let mut nearest_cost = None;
    if let Some(target) = kdf_target {
        on_stage(Stage::KdfSearch(target));
        let found = kdf::search(target, argon2, sys::memory::available(), run_argon2)?;
        nearest_cost = Some((target, found));
    }

    let [first, second] = FAMILIES.map(|family| backends[0].preferred(family));
    Ok(Findings {
        // A clock that is set before 1970 could not be printed.
        date: SystemTime::now().max(SystemTime::UNIX_EPOCH),
        cpu: sys::cpu_name().unwrap_or_else(|| std::env::consts::ARCH.into()),
        measurements,
        backends,
        ciphers,
        defaults: [first?, second?],
        sizes,
        headline,
        threads,
        argon2,
        kdf_target: nearest_cost,
        disk: disk_rates,
    })
}

fn sizes(options: &BenchOptions) -> Vec<usize> {
    let mut sizes =
        if options.sizes.is_empty() { &DEFAULT_SIZES[..] } else { &options.sizes }.to_vec();
    // A disk is compared with the cipher as it runs on the segments of a file.
    sizes.extend(options.folder.is_some().then_some(SegmentSize::DEFAULT.plain()));
    sizes.sort_unstable();
    sizes.dedup();
    sizes
}

/// Each cipher on each backend: at every size on one thread, and at the headline size on all.
fn cases(options: &BenchOptions, sizes: &[usize], headline: usize) -> Vec<Case> {
    let mut cases = Vec::new();
    for &backend in &options.backends {
        for &cipher in &options.ciphers {
            cases.extend(sizes.iter().map(|&bytes| Case { backend, cipher, bytes, threads: 1 }));
            if options.threads > 1 {
                cases.push(Case { backend, cipher, bytes: headline, threads: options.threads });
            }
        }
    }
    cases
}
