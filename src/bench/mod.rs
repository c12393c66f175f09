//! `aegisx bench`

mod compare;
mod disk;
mod findings;
mod json;
mod kdf;
mod measure;
#[cfg(test)]
mod tests;
mod text;

use std::io::{self, IsTerminal};
use std::time::SystemTime;

use anyhow::{Context, Result};

use self::disk::Disk;
use self::findings::Findings;
use self::kdf::Trial;
use self::measure::{Case, FAMILIES, Measurements};
use crate::cipher::{Backend, Cipher, Family};
use crate::cli::args::{BackendName, Bench, DEFAULT_SEGMENT_SIZE, with_nu};
use crate::cli::commands::setup;
use crate::error::Error;
use crate::format::Argon2Cost;
use crate::report::Reporter;
use crate::report::names::show;
use crate::sys;

const SWEEP: [usize; 10] =
    [64, 128, 256, 512, 1 << 10, 4 << 10, 16 << 10, 64 << 10, 256 << 10, 1 << 20];

pub(crate) fn run(args: &Bench, reporter: &Reporter) -> Result<()> {
    reporter.print(if !args.compare.is_empty() {
        compare::side_by_side(&args.compare)?
    } else if args.json {
        format!("{}\n", json::json(&measure(args, reporter)?))
    } else {
        text::text(&measure(args, reporter)?, io::stdout().is_terminal())
    })?;
    Ok(())
}

fn measure(args: &Bench, reporter: &Reporter) -> Result<Findings> {
    let name = args.cipher.map(|name| with_nu(name, args.nu)).transpose()?;
    let nu = name.map_or(args.nu, |name| name.nu);
    let is_wanted = |cipher: &Cipher| {
        name.is_none_or(|name| name.family == cipher.family())
            && nu.is_none_or(|nu| nu == cipher.nu())
    };
    let ciphers: Vec<_> = Cipher::all().filter(is_wanted).collect();
    let backends = backends(args.backend, reporter)?;
    let threads = args.threads.unwrap_or_else(crate::sys::available_cores);

    let mut sizes = if args.sizes.is_empty() { SWEEP.to_vec() } else { args.sizes.clone() };
    // A disk is held against the cipher as it runs on a file.
    sizes.extend(args.dir.is_some().then_some(DEFAULT_SEGMENT_SIZE));
    sizes.sort_unstable();
    sizes.dedup();
    let headline = nearest_to_a_segment(sizes.clone()).unwrap_or(DEFAULT_SEGMENT_SIZE);

    let mut cases = Vec::new();
    for &backend in &backends {
        for &cipher in &ciphers {
            cases.extend(sizes.iter().map(|&bytes| Case { backend, cipher, bytes, threads: 1 }));
            cases.extend((threads > 1).then_some(Case {
                backend,
                cipher,
                bytes: headline,
                threads,
            }));
        }
    }

    let open = |folder| Disk::open(folder).with_context(|| show(folder)).map(|disk| (folder, disk));
    let disk = args.dir.as_deref().map(open).transpose()?;
    let announce = |what: std::fmt::Arguments| {
        if io::stderr().is_terminal() {
            reporter.note(what);
        }
    };
    announce(format_args!("measuring for about {:.0?}", args.time));
    let measurements = Measurements::take(&cases, headline, threads, args.time)?;
    let disk = disk.map(|(folder, disk)| {
        announce(format_args!("timing the disk for up to about {:.0?}", args.time));
        anyhow::Ok((folder.to_owned(), disk.time(args.time).with_context(|| show(folder))?))
    });
    let disk = disk.transpose()?;
    let argon2 = Trial::run(Argon2Cost::default(), threads)?;
    let kdf_target = args.kdf_target.map(|target| {
        announce(format_args!("looking for an Argon2 cost that takes {target:?}"));
        let run = |cost| Trial::run(cost, threads);
        anyhow::Ok((target, kdf::search(target, argon2, sys::memory::available(), run)?))
    });
    let kdf_target = kdf_target.transpose()?;
    let [first, second] = FAMILIES.map(|family| backends[0].preferred(family));
    Ok(Findings {
        // A clock that is set before 1970 could not be printed.
        date: SystemTime::now().max(SystemTime::UNIX_EPOCH),
        measurements,
        backends,
        ciphers,
        defaults: [first?, second?],
        sizes,
        headline,
        threads,
        argon2,
        kdf_target,
        disk,
    })
}

/// The size that says most about files.
fn nearest_to_a_segment(sizes: impl IntoIterator<Item = usize>) -> Option<usize> {
    sizes.into_iter().min_by_key(|&size| size.max(1).ilog2().abs_diff(DEFAULT_SEGMENT_SIZE.ilog2()))
}

fn cpu() -> String {
    sys::cpu_name().unwrap_or_else(|| std::env::consts::ARCH.into())
}

fn family_name(family: Family) -> &'static str {
    if family == Family::Aegis128X { "128x" } else { "256x" }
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
