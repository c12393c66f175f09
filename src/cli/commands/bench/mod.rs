//! `aegisx bench`

mod measure;
mod report;

use std::io::{self, IsTerminal};

use aegisx::{Backend, Cipher, Error};
use anyhow::Result;

use self::measure::{Case, Measurements};
use self::report::Report;
use super::setup;
use crate::cli::args::{BackendName, Bench, DEFAULT_SEGMENT_SIZE, with_nu};
use crate::cli::failure::Exit;
use crate::cli::sys;
use crate::cli::terminal::console::Console;

const SWEEP: [usize; 10] =
    [64, 128, 256, 512, 1 << 10, 4 << 10, 16 << 10, 64 << 10, 256 << 10, 1 << 20];

pub(super) fn run(args: &Bench, console: &Console) -> Result<Exit> {
    let name = args.cipher.map(|name| with_nu(name, args.nu)).transpose()?;
    let nu = name.map_or(args.nu, |name| name.nu);
    let is_wanted = |cipher: &Cipher| {
        name.is_none_or(|name| name.family == cipher.family())
            && nu.is_none_or(|nu| nu == cipher.nu())
    };
    let ciphers: Vec<_> = Cipher::all().filter(is_wanted).collect();
    let backends = backends(args.backend, console)?;
    let threads = args.threads.unwrap_or_else(sys::available_cores);

    let mut sizes = if args.sizes.is_empty() { SWEEP.to_vec() } else { args.sizes.clone() };
    sizes.sort_unstable();
    sizes.dedup();
    // The size that says most about files is the one nearest to a segment's.
    let segment = DEFAULT_SEGMENT_SIZE;
    let headline = sizes
        .iter()
        .copied()
        .min_by_key(|size| size.ilog2().abs_diff(segment.ilog2()))
        .unwrap_or(segment);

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
    if io::stderr().is_terminal() {
        console.note(format_args!("measuring for about {:.0?}", args.time));
    }
    let measurements = Measurements::take(&cases, headline, threads, args.time)?;
    let report = Report { measurements, backends, ciphers, sizes, headline, threads };
    console.print(if args.json {
        format!("{}\n", report.json())
    } else {
        report.text(io::stdout().is_terminal())
    })?;
    Ok(Exit::Success)
}

fn backends(name: Option<BackendName>, console: &Console) -> Result<Vec<Backend>> {
    if name != Some(BackendName::All) {
        return Ok(vec![setup::backend(name, console)?]);
    }
    let works = |&backend: &Backend| match backend.check() {
        Err(Error::Unavailable(_)) => {
            setup::warn_of_failed_check(backend, console);
            false
        }
        checked => checked.is_ok(),
    };
    let backends: Vec<_> = Backend::all().filter(works).collect();
    anyhow::ensure!(!backends.is_empty(), "no backend works on this CPU");
    Ok(backends)
}
