//! Times the ciphers, Argon2 and a disk, and reads the results that earlier runs have saved.
//!
//! All of it returns plain data. The tables and the JSON are made in `cli/commands/bench`.

pub(crate) mod disk;
pub(crate) mod findings;
pub(crate) mod kdf;
pub(crate) mod measure;
mod run;
pub(crate) mod saved;
mod stopwatch;

pub(crate) use self::run::{BenchOptions, Stage, run};
