//! The flags that choose the cipher, and how fast a run may go.

use anyhow::Result;
use clap::Args;

use super::environment::{IoMode, cipher_from_env};
use super::groups::OUTPUT;
use super::values::{self, BackendName, CipherName};
use crate::cipher::{Backend, Cipher, Family};
use crate::convert;
use crate::report::failure::Failure;

pub(crate) const DEFAULT_SEGMENT_SIZE: usize = 64 << 10;
pub(super) const SPEED: &str = "Cipher and speed";

#[derive(Args)]
#[command(next_help_heading = SPEED)]
pub(crate) struct Shape {
    /// The cipher: 256x (the default) or 128x [env: AEGISX_CIPHER]
    ///
    /// These two use the ν that suits this CPU. You can also name an exact variant: 128l, 128x2,
    /// 128x4, 256, 256x2 or 256x4.
    #[arg(short, long, value_name = "NAME", value_parser = values::cipher, hide_short_help = true)]
    pub cipher: Option<CipherName>,

    /// How many AEGIS states run side by side (ν); every CPU can read every choice
    #[arg(long, value_name = "N", value_parser = values::nu(), hide_short_help = true)]
    pub nu: Option<u8>,

    /// The plaintext in each segment: a power of two from 4K to 16M [default: 64K]
    #[arg(long, value_name = "SIZE", value_parser = values::segment_size, hide_short_help = true)]
    pub segment_size: Option<usize>,

    /// Write text instead of binary, as for an email
    #[arg(short, long, help_heading = OUTPUT)]
    pub armor: bool,

    /// Hide the exact length
    #[arg(long, help_heading = OUTPUT)]
    pub pad: bool,
}

impl Shape {
    /// Fills in what the flags leave to the environment and to the CPU.
    pub fn settle(&self, is_compressed: bool, backend: Backend) -> Result<convert::Shape> {
        let CipherName { family, nu } = match self.cipher {
            Some(name) => with_nu(name, self.nu)?,
            None => {
                let default = CipherName { family: Family::Aegis256X, nu: None };
                let name = cipher_from_env()?.unwrap_or(default);
                CipherName { nu: self.nu.or(name.nu), ..name }
            }
        };
        let chosen = nu.and_then(|nu| Cipher::new(family, nu));
        Ok(convert::Shape {
            cipher: chosen.map_or_else(|| backend.preferred(family), Ok)?,
            is_nu_chosen: chosen.is_some(),
            segment_size: self.segment_size.unwrap_or(DEFAULT_SEGMENT_SIZE),
            is_padded: self.pad,
            is_armored: self.armor,
            is_compressed,
        })
    }
}

/// Joins `--cipher` and `--nu`.
pub(crate) fn with_nu(name: CipherName, nu: Option<u8>) -> Result<CipherName> {
    match (name.nu, nu) {
        (Some(named), Some(nu)) if named != nu => {
            Err(Failure::usage(format!("that --cipher has ν = {named}, and --nu says {nu}"))
                .hint("with --nu, name the family: 128x or 256x")
                .into())
        }
        _ => Ok(CipherName { nu: name.nu.or(nu), ..name }),
    }
}

#[derive(Args, Default)]
#[command(next_help_heading = SPEED)]
pub(crate) struct Speed {
    /// The most threads to use [default: the cores that this process may use]
    #[arg(short = 'j', long, value_name = "N", value_parser = values::threads, hide_short_help = true)]
    pub threads: Option<usize>,

    /// The AES instructions to use [env: AEGISX_BACKEND]
    #[arg(long, value_name = "NAME", ignore_case = true, hide_short_help = true)]
    pub backend: Option<BackendName>,

    /// Whether file data goes through the page cache [default: auto] [env: AEGISX_IO]
    ///
    /// With auto, aegisx uses direct I/O for an input of 32 MiB or more that is not cached, and for an
    /// output of that size that is synced or comes from such an input. Direct I/O keeps 6 reads and 4
    /// writes in flight, each on a thread, so with a -j below 10, auto uses the cache. The cache is
    /// also used wherever direct I/O is not available.
    #[arg(long, value_name = "MODE", ignore_case = true, hide_short_help = true)]
    pub io: Option<IoMode>,
}
