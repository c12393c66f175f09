//! Times Argon2id, and for `--kdf-target` finds a cost that takes a given time.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::encryptor::Encryptor;
use crate::format::Argon2Cost;
use crate::keys::Passphrase;

/// Memory is chosen in steps of this many KiB, and is at least two of them.
const STEP_KIB: u32 = 8 << 10;
const MIN_KIB: u32 = 2 * STEP_KIB;
/// The file must also open on a smaller machine than this one.
const MAX_KIB: u32 = 1 << 20;
/// The most memory × passes that a reader accepts without `--kdf-limit`.
const MAX_WORK_KIB: u32 = 16 << 20;
const MAX_TRIALS: usize = 3;
/// A time within this factor of the target ends the search.
const CLOSE_ENOUGH: f64 = 1.1;

/// What to know about a cost before using it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Caveat {
    WeakerThanDefault,
    /// With one more pass, a file would open only with a raised `--kdf-limit`.
    AtKdfLimit,
}

/// A cost of Argon2id, and its time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Trial {
    pub cost: Argon2Cost,
    pub time: Duration,
}

impl Trial {
    pub fn run(cost: Argon2Cost, threads: usize) -> Result<Self> {
        let passphrase = Passphrase::new("bench")?;
        Self::best_of(cost, || {
            // An encryptor runs Argon2 only for its first file.
            let encryptor =
                Encryptor::new().threads(threads).passphrase(&passphrase).kdf_cost(cost);
            let start = Instant::now();
            drop(encryptor.new_file()?);
            Ok(start.elapsed())
        })
    }

    /// A first run may take twice as long, while the system finds the memory. That time is no work
    /// for an attacker, and counting it would lead to too weak a cost.
    fn best_of(cost: Argon2Cost, mut time: impl FnMut() -> Result<Duration>) -> Result<Self> {
        Ok(Self { cost, time: time()?.min(time()?) })
    }

    pub fn caveat(&self) -> Option<Caveat> {
        if work(self.cost) < work(Argon2Cost::default()) {
            Some(Caveat::WeakerThanDefault)
        } else if work(self.cost) + self.cost.memory_kib > MAX_WORK_KIB {
            Some(Caveat::AtKdfLimit)
        } else {
            None
        }
    }

    /// The factor, from 1 up, between this time and `target`.
    fn miss(&self, target: Duration) -> f64 {
        self.time.max(target).div_duration_f64(self.time.min(target))
    }

    /// The cost that would take `target`, if time went with work. Memory hurts an attacker most, so
    /// passes are added only once it is at `max_kib`.
    fn scaled_to(&self, target: Duration, max_kib: u32) -> Argon2Cost {
        let default = Argon2Cost::default();
        let work = f64::from(work(self.cost)) * target.div_duration_f64(self.time);
        let passes = (work / f64::from(max_kib)).ceil() as u32;
        let passes = passes.clamp(default.passes, MAX_WORK_KIB / max_kib);
        let steps = (work / f64::from(passes * STEP_KIB)).round() as u32;
        let memory_kib = steps.saturating_mul(STEP_KIB).clamp(MIN_KIB, max_kib);
        Argon2Cost { memory_kib, passes, ..default }
    }
}

fn work(cost: Argon2Cost) -> u32 {
    cost.memory_kib * cost.passes
}

/// Starts from the trial `first`, tries a few more costs with `run`, and returns the trial whose time
/// came closest to `target`.
pub(crate) fn search(
    target: Duration,
    first: Trial,
    available_memory: Option<u64>,
    mut run: impl FnMut(Argon2Cost) -> Result<Trial>,
) -> Result<Trial> {
    let half_kib =
        available_memory.map_or(MAX_KIB, |bytes| (bytes >> 11).min(MAX_KIB.into()) as u32);
    let max_kib = (half_kib / STEP_KIB * STEP_KIB).max(first.cost.memory_kib);
    let (mut best, mut last) = (first, first);
    for _ in 0..MAX_TRIALS {
        let cost = last.scaled_to(target, max_kib);
        if best.miss(target) <= CLOSE_ENOUGH || cost == last.cost {
            break;
        }
        last = run(cost)?;
        if last.miss(target) < best.miss(target) {
            best = last;
        }
    }
    Ok(best)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The result and the number of runs, where the default takes half a second and time goes with
    /// work to the power `curve`.
    fn found(seconds: f64, available_mib: Option<u64>, curve: f64) -> (Trial, usize) {
        let model = |cost| {
            let ratio = f64::from(work(cost)) / f64::from(work(Argon2Cost::default()));
            Trial { cost, time: Duration::from_secs_f64(0.5 * ratio.powf(curve)) }
        };
        let (target, first) = (Duration::from_secs_f64(seconds), model(Argon2Cost::default()));
        let mut runs = 0;
        let best = search(target, first, available_mib.map(|mib| mib << 20), |cost| {
            runs += 1;
            Ok(model(cost))
        });
        (best.unwrap(), runs)
    }

    #[test]
    fn memory_grows_first_and_then_passes() {
        for (seconds, available, memory, passes, runs, caveat) in [
            (0.001, None, 16, 3, 1, Some(Caveat::WeakerThanDefault)),
            (0.25, None, 128, 3, 1, Some(Caveat::WeakerThanDefault)),
            (0.52, None, 256, 3, 0, None),
            (1.0, None, 512, 3, 1, None),
            (4.0, Some(64_000), 1024, 6, 1, None),
            (4.0, Some(1030), 512, 12, 1, None),
            (4.0, Some(100), 256, 24, 1, None),
            (3600.0, None, 1024, 16, 1, Some(Caveat::AtKdfLimit)),
        ] {
            let (best, ran) = found(seconds, available, 1.0);
            let cost = Argon2Cost { memory_kib: memory << 10, passes, lanes: 4 };
            assert_eq!((best.cost, ran, best.caveat()), (cost, runs, caveat), "{seconds} s");
        }
    }

    #[test]
    fn a_slow_run_does_not_count() {
        for seconds in [[2, 1], [1, 2]] {
            let mut times = seconds.into_iter().map(Duration::from_secs);
            let trial = Trial::best_of(Argon2Cost::default(), || Ok(times.next().unwrap()));
            assert_eq!(trial.unwrap().time, Duration::from_secs(1));
        }
    }

    #[test]
    fn a_wrong_guess_is_corrected_in_a_few_runs() {
        let (best, runs) = found(3.0, None, 1.2);
        assert!((2.7..3.3).contains(&best.time.as_secs_f64()) && runs == 2, "{best:?}, {runs}");
        assert_eq!(found(1.0, None, 2.0).1, MAX_TRIALS);
    }

    #[test]
    fn the_highest_cost_is_the_highest_that_the_default_limit_accepts() {
        for available in [None, Some(700), Some(1500)] {
            let Argon2Cost { memory_kib, passes, lanes } = found(3600.0, available, 1.0).0.cost;
            let encryptor = Encryptor::new().passphrase(&Passphrase::new("test").unwrap());
            assert!(
                encryptor
                    .clone()
                    .kdf_cost(Argon2Cost { memory_kib, passes, lanes })
                    .check()
                    .is_ok()
            );
            assert!(
                encryptor
                    .kdf_cost(Argon2Cost { memory_kib, passes: passes + 1, lanes })
                    .check()
                    .is_err()
            );
        }
    }
}
