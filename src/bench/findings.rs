//! What follows from the measurements, and what does not because it is noise.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use super::disk::DiskRates;
use super::kdf::Trial;
use super::measure::{Case, Measured, Measurements, Rate};
use crate::cipher::{Backend, Cipher, Family};
use crate::format::SegmentSize;

/// If the time kept off a core or the spread of the rates is past one of these, the machine was busy.
const MAX_WAITING: f64 = 0.1;
const MAX_MEDIAN_SPREAD: f64 = 0.2;
const MAX_SPREAD: f64 = 0.5;
/// Rates closer than this are a tie, however steady they were.
const MIN_NOISE: f64 = 0.01;
/// The factor by which a disk and a cipher must differ for one to be called the limit.
const QUIET_MARGIN: f64 = 1.1;
const BUSY_MARGIN: f64 = 2.0;

pub(crate) struct Findings {
    pub date: SystemTime,
    pub cpu: String,
    pub measurements: Measurements,
    /// The best one first.
    pub backends: Vec<Backend>,
    pub ciphers: Vec<Cipher>,
    /// The ciphers that the best backend prefers, in the default family and then in the other.
    pub defaults: [Cipher; 2],
    pub sizes: Vec<usize>,
    /// The one of `sizes` that is nearest to a segment. The advice rests on it.
    pub headline: usize,
    pub threads: usize,
    /// A run of Argon2 at the default cost.
    pub argon2: Trial,
    /// The time that was asked for, and the run that came nearest to it.
    pub kdf_target: Option<(Duration, Trial)>,
    pub disk: Option<(PathBuf, DiskRates)>,
}

/// The slower of a disk and a cipher.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Bottleneck {
    Disk,
    Cipher,
}

/// The size that says most about the speed on files.
pub(super) fn nearest_to_a_segment(sizes: impl IntoIterator<Item = usize>) -> Option<usize> {
    sizes
        .into_iter()
        .min_by_key(|&size| size.max(1).ilog2().abs_diff(SegmentSize::DEFAULT.plain().ilog2()))
}

/// Whether other load has spoiled the figures.
///
/// `waiting` is the share of the time that a running thread was kept off its core, and `spreads`
/// are those of the one-core rates at the headline size.
pub(super) fn is_busy(waiting: f64, spreads: impl Iterator<Item = f64>) -> bool {
    let mut spreads: Vec<_> = spreads.collect();
    spreads.sort_by(f64::total_cmp);
    waiting > MAX_WAITING
        || spreads.get(spreads.len() / 2).is_some_and(|&median| median > MAX_MEDIAN_SPREAD)
        || spreads.last().is_some_and(|&widest| widest > MAX_SPREAD)
}

impl Findings {
    pub fn is_busy(&self) -> bool {
        let spreads = |row: &Measured| [row.encrypt.spread, row.decrypt.spread];
        is_busy(self.measurements.waiting, self.ranking(None).into_iter().flat_map(spreads))
    }

    /// The fastest cases in files, which the noise does not tell apart. A default among them comes first, so
    /// that the advice is the same from run to run. There are none if the machine was busy.
    pub fn fastest(&self, family: Option<Family>) -> Vec<Case> {
        let ranking = self.ranking(family);
        let Some(best) = ranking.first().filter(|_| !self.is_busy()) else { return Vec::new() };
        let tied = ranking.iter().filter(|other| !is_ahead(best.batch.both(), other.batch.both()));
        let mut cases: Vec<_> = tied.map(|other| other.case).collect();
        cases.sort_by_key(|case| {
            !(case.backend == self.backends[0] && self.defaults.contains(&case.cipher))
        });
        cases
    }

    /// What `encrypt` would use, if that was timed. It owes nothing to the measurements.
    pub fn default_case(&self) -> Case {
        let timed = self.defaults.into_iter().find(|cipher| self.ciphers.contains(cipher));
        let cipher = timed.unwrap_or(self.ciphers[self.ciphers.len() - 1]);
        Case { backend: self.backends[0], cipher, bytes: self.headline, threads: 1 }
    }

    /// The default cipher on all threads, which is what a disk has to keep up with.
    pub fn against_disk(&self) -> &Measured {
        let case = Case { threads: self.threads, ..self.default_case() };
        self.find(case).expect("every cipher is timed on all threads at the headline size")
    }

    /// None if the figures do not tell. Load slows a cipher far more than a disk, so on a busy
    /// machine the cipher is never blamed.
    pub fn bottleneck(&self, disk: f64, cipher: Rate) -> Option<Bottleneck> {
        let margin = if self.is_busy() { BUSY_MARGIN } else { QUIET_MARGIN };
        if cipher.mib_per_s > margin * disk {
            Some(Bottleneck::Disk)
        } else {
            (disk > margin * cipher.mib_per_s && !self.is_busy()).then_some(Bottleneck::Cipher)
        }
    }

    /// `rate` over the AES limit on as many threads.
    pub fn share(&self, case: Case, rate: Rate) -> Option<f64> {
        Some(rate.mib_per_s / self.limit(case.cipher.family(), case.threads)?.mib_per_s)
    }

    pub fn limit(&self, family: Family, threads: usize) -> Option<Rate> {
        let mut limits = self.measurements.limits.iter();
        Some(limits.find(|limit| (limit.family, limit.threads) == (family, threads))?.rate)
    }

    /// The smallest size from which `cipher` stays ahead of ν = 1 by more than the noise.
    pub fn overtakes_at(&self, backend: Backend, cipher: Cipher) -> Option<usize> {
        let leads = |&&bytes: &&usize| {
            let case = Case { backend, cipher, bytes, threads: 1 };
            let pair = self.find(case).zip(self.base(case));
            pair.is_some_and(|(measured, base)| is_ahead(measured.encrypt, base.encrypt))
        };
        self.sizes.iter().rev().take_while(leads).last().copied()
    }

    /// The same case at ν = 1.
    pub fn base(&self, case: Case) -> Option<&Measured> {
        self.find(Case { cipher: Cipher::new(case.cipher.family(), 1)?, ..case })
    }

    pub fn find(&self, case: Case) -> Option<&Measured> {
        self.measurements.results.iter().find(|measured| measured.case == case)
    }

    /// The one-core results at the headline size, with the fastest in a batch first.
    fn ranking(&self, family: Option<Family>) -> Vec<&Measured> {
        let competes = |Measured { case, .. }: &&Measured| {
            case.bytes == self.headline
                && case.threads == 1
                && family.is_none_or(|family| family == case.cipher.family())
        };
        let mut ranking: Vec<_> = self.measurements.results.iter().filter(competes).collect();
        ranking.sort_by(|a, b| b.batch.both().mib_per_s.total_cmp(&a.batch.both().mib_per_s));
        ranking
    }
}

fn is_ahead(rate: Rate, other: Rate) -> bool {
    let noise = rate.spread.max(other.spread).max(MIN_NOISE);
    other.mib_per_s < rate.mib_per_s * (1.0 - noise)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_headline_is_the_size_nearest_to_a_segment() {
        assert_eq!(nearest_to_a_segment([0, 4096, 256 << 10, usize::MAX]), Some(256 << 10));
        assert_eq!(nearest_to_a_segment([64 << 10, 100_000]), Some(64 << 10));
    }
}
