//! Properties of whole files, tested in memory.

mod armor;
mod batches;
mod damage;
mod digests;
mod faults;
mod huge;
mod lengths;
mod owners;
mod padding;
mod recovery;
mod rekey;

use proptest::test_runner::{Config, RngSeed};

/// The same cases on every run.
fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(10032),
        failure_persistence: None,
        ..Config::default()
    }
}
