//! Finds the night that `list`, `unpack` or `diff` is to read.

use std::path::Path;

use anyhow::{Context, Result};

use super::catalog::{Catalog, Night};
use super::names::ArchiveName;
use super::when::{When, format_time};
use crate::archive::member::Member;
use crate::archive::{self, ArchiveOptions, NightInChain};
use crate::fs::paths::{followed, is_stdin};
use crate::remote::{self, is_remote};
use crate::report::Reporter;
use crate::report::failure::{Failure, FailureKind};
use crate::report::names::show;
use crate::setup::Setup;

/// Nothing, if `path` is neither a backup nor one of its archives.
pub(crate) fn find_night(
    path: &Path,
    at: Option<When>,
    reporter: &Reporter,
) -> Result<Option<NightInChain>> {
    let named = named_night(path)?;
    let catalog = if named.is_none() { catalog_at(path)? } else { None };
    let Some(catalog) = catalog else {
        let needs_backup = Failure::usage("--at needs the folder of a backup");
        return if at.is_some() { Err(needs_backup).context(show(path)) } else { Ok(named) };
    };
    let night = choose(&catalog, at).with_context(|| show(path))?;
    let ArchiveName { number, time, .. } = night.name;
    warn_of_unfinished(&catalog, reporter);
    reporter.detail(format_args!("{}: night {number}, of {}", show(path), format_time(time)));
    Ok(Some(catalog.in_chain(night)))
}

/// The night of an archive that is named directly, perhaps through a symlink such as `latest`.
fn named_night(path: &Path) -> Result<Option<NightInChain>> {
    let (folder, name) = match is_remote(path) {
        true => (remote::parent(path), remote::file_name(path)),
        false => {
            let path = followed(path);
            let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            (path.with_file_name(""), name)
        }
    };
    if !matches!(ArchiveName::parse(&name), Some((_, ""))) {
        return Ok(None);
    }
    let (catalog, path) = (Catalog::read(&folder)?, remote::join(&folder, &name));
    Ok(catalog.nights.iter().find(|night| night.path == path).map(|night| catalog.in_chain(night)))
}

/// Nothing, unless `path` is a folder that has, or has had, a night.
pub(super) fn catalog_at(path: &Path) -> Result<Option<Catalog>> {
    if !is_remote(path) && (!path.is_dir() || is_stdin(path)) {
        return Ok(None);
    }
    let catalog = Catalog::read(path)?;
    let is_backup =
        !(catalog.nights.is_empty() && catalog.gone.is_empty() && catalog.unfinished.is_empty());
    Ok(is_backup.then_some(catalog))
}

/// Another night must never pass for one that is lost.
fn choose(catalog: &Catalog, at: Option<When>) -> Result<&Night, Failure> {
    const HINT: &str =
        "`aegisx list --history` shows the nights that there are, and --at chooses one";
    let known = || catalog.gone.iter().chain(&catalog.nights).map(|night| night.name);
    let number = match at {
        None => known().map(|name| name.number).max().ok_or(Failure::new("it has no night"))?,
        Some(When::Number(number)) => number,
        Some(When::Time(time)) => {
            // After a wrong clock, the order of the times is not that of the numbers.
            let last = known().filter(|it| it.time <= time).max_by_key(|it| (it.time, it.number));
            let last = last.ok_or(Failure::new("it has no night as early as that").hint(HINT))?;
            // If the next night has left no trace, it may have been early enough too.
            let next = known().map(|it| it.number).filter(|&it| it > last.number).min();
            last.number + u64::from(last.time < time && next > Some(last.number + 1))
        }
    };
    let night = catalog.nights.iter().rfind(|night| night.name.number == number);
    night.ok_or_else(|| {
        let is_lost = known().any(|it| it.number <= number)
            && known().any(|it| it.number >= number)
            || catalog.nights.iter().any(|it| {
                it.chain.is_some_and(|chain| (chain.first..it.name.number).contains(&number))
            });
        match is_lost {
            true => Failure::of_kind(
                FailureKind::Damaged,
                format!("the archive of night {number} is missing"),
            ),
            false => Failure::new(format!("it has no night {number}")),
        }
        .hint(HINT)
    })
}

pub(super) fn warn_of_unfinished(catalog: &Catalog, reporter: &Reporter) {
    let newest = catalog.nights.last().map_or(0, |night| night.name.number);
    for upload in catalog.unfinished.iter().filter(|it| it.name.number > newest) {
        reporter.warn(format_args!(
            "{}: its upload has not finished, so it is no night",
            upload.job.name
        ));
    }
}

/// The nights of the backup at `path`, up to the one that `at` means.
pub(crate) fn history(path: &Path, at: Option<When>, reporter: &Reporter) -> Result<Catalog> {
    let no_backup = || Failure::new("--history needs the folder of a backup, and this is none");
    let mut catalog = catalog_at(path)?.ok_or_else(no_backup).with_context(|| show(path))?;
    warn_of_unfinished(&catalog, reporter);
    if at.is_some() {
        let last = choose(&catalog, at).with_context(|| show(path))?.name.number;
        catalog.nights.retain(|night| night.name.number <= last);
    }
    Ok(catalog)
}

/// Shows `visit` each version of the wanted files, with the first night that has it.
pub(crate) fn versions(
    catalog: &Catalog,
    options: &ArchiveOptions,
    setup: &Setup,
    visit: impl FnMut(&Night, &Member) -> Result<()>,
) -> Result<()> {
    let nights = catalog.nights.iter().map(|night| (night, catalog.in_chain(night)));
    archive::versions(options, nights, setup, visit)
}
