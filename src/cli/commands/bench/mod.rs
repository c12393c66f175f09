//! `aegisx bench`

mod compare;
mod json;
#[cfg(test)]
mod tests;
mod text;
mod words;

use std::io::{self, IsTerminal};

use anyhow::Result;

use super::setup;
use crate::bench::{self, BenchOptions, Stage, saved};
use crate::cipher::{Backend, Cipher};
use crate::cli::args::{BackendName, Bench, with_nu};
use crate::error::Error;
use crate::report::Reporter;
use crate::sys;

pub(super) fn run(args: &Bench, reporter: &Reporter) -> Result<()> {
    if !args.compare.is_empty() {
        return reporter.print(compare::side_by_side(&saved::read_all(&args.compare)?));
    }
    let findings = bench::run(options(args, reporter)?, |stage| announce(stage, reporter))?;
    reporter.print(match args.json {
        true => format!("{}\n", json::json(&findings)),
        false => text::text(&findings, io::stdout().is_terminal()),
    })
}

fn options(args: &Bench, reporter: &Reporter) -> Result<BenchOptions> {
    let name = args.cipher.map(|name| with_nu(name, args.nu)).transpose()?;
    let nu = name.map_or(args.nu, |name| name.nu);
    let is_wanted = |cipher: &Cipher| {
        name.is_none_or(|name| name.family == cipher.family())
            && nu.is_none_or(|nu| nu == cipher.nu())
    };
    Ok(BenchOptions {
        backends: backends(args.backend, reporter)?,
        ciphers: Cipher::all().filter(is_wanted).collect(),
        sizes: args.sizes.clone(),
        threads: args.threads.unwrap_or_else(sys::available_cores),
        time: args.time,
        folder: args.dir.clone(),
        kdf_target: args.kdf_target,
    })
}

fn backends(name: Option<BackendName>, reporter: &Reporter) -> Result<Vec<Backend>> {
    if name != Some(BackendName::All) {
        return Ok(vec![setup::backend(name, reporter)?]);
    }
    let works = |&backend: &Backend| match backend.check() {
        Err(Error::Unavailable(_)) => {
            setup::warn_of_failed_check(backend, reporter);
            false
        }
        checked => checked.is_ok(),
    };
    let backends: Vec<_> = Backend::all().filter(works).collect();
    anyhow::ensure!(!backends.is_empty(), "no backend works on this CPU");
    Ok(backends)
}

/// Tells someone who is watching what they are waiting for.
fn announce(stage: Stage, reporter: &Reporter) {
    if io::stderr().is_terminal() {
        reporter.note(match stage {
            Stage::Ciphers(time) => format!("measuring for about {time:.0?}"),
            Stage::Disk(time) => format!("timing the disk for up to about {time:.0?}"),
            Stage::KdfSearch(time) => format!("looking for an Argon2 cost that takes {time:?}"),
        });
    }
}
