//! The flags of `bench`.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;

use super::values::{self, BackendName, CipherName};

#[derive(Args)]
pub(crate) struct Bench {
    /// Time just these message sizes, as in 64,4K,64K
    #[arg(long, value_name = "SIZES", value_delimiter = ',', value_parser = values::bench_size)]
    pub sizes: Vec<usize>,

    /// How long to time the ciphers, and again the disk
    #[arg(long, value_name = "SECONDS", default_value = "4", value_parser = values::duration)]
    pub time: Duration,

    /// Time just this family or cipher
    #[arg(short, long, value_name = "NAME", value_parser = values::cipher)]
    pub cipher: Option<CipherName>,

    /// Time just this ν
    #[arg(long, value_name = "N", value_parser = values::nu())]
    pub nu: Option<u8>,

    /// The backend to time, or all
    #[arg(long, value_name = "NAME", ignore_case = true)]
    pub backend: Option<BackendName>,

    /// The threads for the rate on all cores
    #[arg(short = 'j', long, value_name = "N", value_parser = values::threads)]
    pub threads: Option<usize>,

    /// Also time the disk of this folder, and say whether it or the cipher is the limit
    ///
    /// It writes and syncs up to 1 GiB, and reads it back, in 8 requests of 1 MiB at a time and
    /// around the page cache. The file is gone however the run ends.
    #[arg(long, value_name = "DIR")]
    pub dir: Option<PathBuf>,

    /// Also find Argon2 flags that take about this long here, as in 1s
    ///
    /// It raises the memory up to 1 GiB, and then the passes, as far as a file still opens without
    /// --kdf-limit.
    #[arg(long, value_name = "SECONDS", value_parser = values::duration)]
    pub kdf_target: Option<Duration>,

    /// Print one JSON object
    #[arg(long)]
    pub json: bool,

    /// Measure nothing, and show results saved with --json side by side
    ///
    /// Each backend of each run is a column, with its ratio to the first. The ratio is left out if
    /// either machine was busy. - is stdin.
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with_all = ["sizes", "time", "cipher", "nu", "backend", "threads", "dir", "kdf_target", "json"])]
    pub compare: Vec<PathBuf>,
}
