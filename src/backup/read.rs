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
    let named = named_night(path, reporter)?;
    let catalog = if named.is_none() { catalog_at(path, reporter)? } else { None };
    let Some(catalog) = catalog else {
        let needs_backup = Failure::usage("--at needs the folder of a backup");
        return if at.is_some() { Err(needs_backup).context(show(path)) } else { Ok(named) };
    };
    let night = choose(&catalog, at).with_context(|| show(path))?;
    let ArchiveName { number, time, .. } = night.name;
    if at.is_none() {
        warn_of_unfinished(&catalog, reporter);
    }
    reporter.detail(format_args!("{}: night {number}, of {}", show(path), format_time(time)));
    Ok(Some(catalog.in_chain(night)))
}

/// The night of an archive that is named directly, perhaps through a symlink such as `latest`.
fn named_night(path: &Path, reporter: &Reporter) -> Result<Option<NightInChain>> {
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
    let (catalog, path) = (Catalog::read(&folder, reporter)?, remote::join(&folder, &name));
    Ok(catalog.nights.iter().find(|night| night.path == path).map(|night| catalog.in_chain(night)))
}

/// Nothing, unless `path` is a folder that has, or has had, a night.
pub(super) fn catalog_at(path: &Path, reporter: &Reporter) -> Result<Option<Catalog>> {
    if !is_remote(path) && (!path.is_dir() || is_stdin(path)) {
        return Ok(None);
    }
    let catalog = Catalog::read(path, reporter)?;
    let is_backup =
        !(catalog.nights.is_empty() && catalog.gone.is_empty() && catalog.unfinished.is_empty());
    Ok(is_backup.then_some(catalog))
}

fn choose(catalog: &Catalog, at: Option<When>) -> Result<&Night, Failure> {
    let fits = |night: &&Night| at.is_none_or(|at| at.is_not_before(night.name));
    let night = catalog.nights.iter().rfind(fits);
    // An older night must not pass for one that is known to be lost.
    let is_newer = |lost: &&Night| night.is_none_or(|night| night.name.number < lost.name.number);
    let next =
        night.and_then(|night| catalog.nights.iter().find(|it| it.name.number > night.name.number));
    let hole = match at {
        Some(When::Number(number)) => next
            .and_then(|it| catalog.missing_before(it).find(|&it| it >= number))
            .filter(|&it| it == number),
        _ => None,
    };
    let lost = catalog.gone.iter().filter(is_newer).rfind(fits).map(|it| it.name.number).or(hole);
    let hint = "`aegisx list --history` shows the nights that there are, and --at chooses one";
    match (lost, night) {
        (Some(number), _) => Err(Failure::of_kind(
            FailureKind::Damaged,
            format!("the archive of night {number} is missing"),
        )
        .hint(hint)),
        (None, Some(night)) => Ok(night),
        (None, None) if at.is_some() => {
            Err(Failure::new("it has no night as early as that").hint(hint))
        }
        (None, None) => Err(Failure::new("it has no night")),
    }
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
    let mut catalog =
        catalog_at(path, reporter)?.ok_or_else(no_backup).with_context(|| show(path))?;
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
