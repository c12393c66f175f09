//! `aegisx verify` of a backup: checks each archive, and says which nights that leaves hurt.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};

use super::catalog::{Catalog, Night};
use super::names::{ArchiveName, ChainName};
use super::read::{catalog_at, warn_of_unfinished};
use crate::archive;
use crate::credentials::Credentials;
use crate::fs::direct::DirectIo;
use crate::report::Reporter;
use crate::report::failure::{self, Failure, FailureKind};
use crate::report::names::{count, show};
use crate::select::{Job, Selection};
use crate::setup::Setup;
use crate::stored::{Depth, Findings, Opened, ReadOptions, StoredFile, Trust, VerifyOptions};

/// The backups that `selection` names, if it names nothing else.
pub(crate) fn catalogs(selection: &Selection) -> Result<Option<Vec<Catalog>>> {
    if selection.is_recursive || selection.has_list() {
        return Ok(None);
    }
    selection
        .names()
        .iter()
        .map(|path| catalog_at(path).transpose())
        .collect::<Option<Result<_>>>()
        .transpose()
}

/// `describe` is given the result and the findings of each night, and returns what to print.
pub(crate) fn verify(
    catalogs: &[Catalog],
    options: VerifyOptions,
    setup: &Setup,
    describe: impl Fn(&Job, &Result<()>, &Findings) -> String,
) -> Result<()> {
    let (VerifyOptions { files, credentials, trust, depth }, reporter) = (options, &setup.reporter);
    let nights = || catalogs.iter().flat_map(|catalog| &catalog.nights);
    files.named.check_file_count(0)?;
    let mut credentials = Credentials::load(&credentials, false, reporter)?;
    let trust = Trust::new(&trust, &files.named, &mut credentials, false)?;
    let reading = |trust| ReadOptions {
        unlocker: credentials.decryptor(setup.decryptor()),
        trust,
        verify_first: false,
    };
    let (unsigned, earlier) = (reading(None), reading(trust.as_ref().map(Trust::at_any_age)));
    let checker = Checker { unsigned, earlier, newest: reading(trust), depth, setup };
    let size = nights().map(|night| night.size).sum();
    reporter.begin_progress("verifying", (depth != Depth::Ends).then_some(size), false);
    for catalog in catalogs {
        checker.check_backup(catalog, &describe)?;
    }
    let unchecked = nights().filter(|night| checker.has_nothing_to_check_with(night)).count();
    if unchecked > 0 {
        reporter.warn(format_args!(
            "only the names and the ends of {} were checked, for lack of parity\n\
             hint: a key or --signer checks every byte, and so does the parity of `backup --parity 5`",
            count(unchecked as u64, "archive")
        ));
    }
    // Among files the lowest exit code wins, and this one must not hide damage.
    let is_sound = reporter.failures().is_empty();
    for newest in
        catalogs.iter().filter_map(|it| it.nights.last()).filter(|it| !it.name.is_complete)
    {
        let error = anyhow!("the newest night, {}, is incomplete", newest.name.number)
            .context(newest.job.name.clone());
        if is_sound { reporter.error(&error) } else { reporter.explain(&error) }
    }
    Ok(())
}

struct Checker<'a> {
    /// For the newest night, for the others, and for a second look that needs no signature.
    newest: ReadOptions,
    earlier: ReadOptions,
    unsigned: ReadOptions,
    depth: Depth,
    setup: &'a Setup,
}

/// What the check of one archive has shown.
#[derive(Default)]
struct Checked {
    /// Set if it has failed.
    fault: Option<FailureKind>,
    /// The id in its marks. It takes a key to see that.
    marker: Option<u64>,
}

impl Checker<'_> {
    fn check_backup(
        &self,
        catalog: &Catalog,
        describe: impl Fn(&Job, &Result<()>, &Findings) -> String,
    ) -> Result<()> {
        let reporter = &self.setup.reporter;
        let (mut checked, mut hurt) = (BTreeMap::new(), BTreeSet::new());
        let mut report = |night: &Night, result: Result<()>, findings: &Findings| {
            let result = match result {
                Err(error) if failure::ends_run(&error) => return Err(error),
                result => result.with_context(|| night.job.name.clone()),
            };
            reporter.print(describe(&night.job, &result, findings))?;
            if let Err(error) = result {
                reporter.error(&error);
                if FailureKind::of(&error) != FailureKind::WrongKey {
                    hurt.insert(night.name.number);
                }
            }
            Ok(())
        };
        for (index, night) in catalog.nights.iter().enumerate() {
            let reading =
                if index + 1 == catalog.nights.len() { &self.newest } else { &self.earlier };
            let (mut findings, mut own) = (Findings::default(), Checked::default());
            let needs = self.check_archive(catalog, night, reading, &mut findings, &mut own);
            own.fault = needs.as_ref().err().map(FailureKind::of);
            let result = needs.and_then(|needs| Ok(check_needs(night, &needs, &checked)?));
            checked.insert((night.chain, night.name.number), own);
            report(night, result, &findings)?;
        }
        for night in &catalog.gone {
            let failure = Failure::of_kind(
                FailureKind::Damaged,
                "is gone, but its companions are still there",
            )
            .hint("restore it from another copy; if it was meant to go, remove its companions too");
            report(night, Err(failure.into()), &Findings::default())?;
        }
        warn_of_unfinished(catalog, reporter);
        if catalog.nights.is_empty() && catalog.gone.is_empty() {
            reporter.error(&anyhow!("it has no night").context(show(&catalog.folder)));
        }
        hurt.extend(report_gaps(catalog, reporter));
        if !hurt.is_empty() {
            let numbers = Vec::from_iter(hurt.iter().map(u64::to_string)).join(", ");
            let nights = if hurt.len() == 1 { "night" } else { "nights" };
            reporter.always(format_args!(
                "{}: the damage hurts {nights} {numbers}",
                show(&catalog.folder)
            ));
        }
        Ok(())
    }

    fn has_nothing_to_check_with(&self, night: &Night) -> bool {
        self.depth == Depth::Companions && !night.has_parity && self.newest.trust.is_none()
    }

    /// Returns the nights that it takes files from, each with the id that its marks must have.
    /// With no key, those are all the earlier nights of the chain.
    fn check_archive(
        &self,
        catalog: &Catalog,
        night: &Night,
        reading: &ReadOptions,
        findings: &mut Findings,
        own: &mut Checked,
    ) -> Result<Vec<(u64, Option<u64>)>> {
        let (Setup { threads, direct_io, reporter, .. }, job) = (self.setup, &night.job);
        let (mut opened, named) = (Opened::of(job)?, Default::default());
        let direct_io = if self.depth == Depth::Ends { DirectIo::Never } else { *direct_io };
        let threads = opened.choose_reads(direct_io, job.size, *threads);
        let file = || StoredFile::new(job, opened.store(), &named, threads, reporter);
        if !self.has_nothing_to_check_with(night) {
            file().verify(reading, self.depth, findings)?;
        } else if night.header_if_whole(reporter)?.is_none() {
            return Err(Failure::of_kind(
                FailureKind::Damaged,
                "it is cut short, or damaged at an end",
            )
            .into());
        }
        if self.depth == Depth::Companions {
            let present =
                catalog.before(night).filter(|_| !night.name.is_full).map(|it| it.name.number);
            return Ok(catalog
                .missing_before(night)
                .take(1)
                .chain(present)
                .map(|it| (it, None))
                .collect());
        }
        let opened = Opened::of(job)?;
        let file = StoredFile::new(job, opened.store(), &named, 1, reporter);
        let (marker, facts) =
            archive::facts_of(&catalog.in_chain(night), &file, &self.unsigned, self.setup)?;
        own.marker = Some(marker);
        Ok(facts.earlier.into_iter().map(|(number, marker)| (number, Some(marker))).collect())
    }
}

/// Reports the numbers that no archive has, and returns the first of each gap within a chain. Only a
/// gap between chains may be the work of `--keep`.
fn report_gaps(catalog: &Catalog, reporter: &Reporter) -> Vec<u64> {
    let (mut lost, mut previous) = (Vec::new(), None);
    for night in &catalog.nights {
        let own_start = night.chain.map_or(night.name.number, |chain| chain.first);
        let (first, last) = (previous.map_or(own_start, |it| it + 1), night.name.number - 1);
        previous = Some(night.name.number);
        let message = match last.checked_sub(first) {
            None => continue,
            Some(0) => format!("it has no archive for night {first}"),
            Some(_) => format!("it has no archive for nights {first} to {last}"),
        };
        if own_start <= last {
            let failure = Failure::of_kind(FailureKind::Damaged, message);
            reporter.error(&anyhow!(failure).context(show(&catalog.folder)));
            lost.push(first.max(own_start));
        } else {
            reporter.warn(format_args!("{}: {message}", show(&catalog.folder)));
        }
    }
    lost
}

fn check_needs(
    night: &Night,
    needs: &[(u64, Option<u64>)],
    checked: &BTreeMap<(Option<ChainName>, u64), Checked>,
) -> Result<(), Failure> {
    for &(number, marker) in needs {
        let (kind, what) = match checked.get(&(night.chain, number)) {
            None => (FailureKind::Damaged, "is missing"),
            Some(Checked { fault: Some(kind), .. }) => (*kind, "has failed its check"),
            Some(earlier) if earlier.marker != marker => {
                (FailureKind::Damaged, "has been replaced by another")
            }
            Some(_) => continue,
        };
        let message =
            format!("night {} builds on night {number}, whose archive {what}", night.name.number);
        return Err(Failure::of_kind(kind, message));
    }
    Ok(())
}

/// `verify --recursive` checks archives one by one. If `jobs` has any of a backup, this reports the
/// nights among them that have lost an archive of their chain.
pub(crate) fn report_broken_chains(jobs: &[Job], reporter: &Reporter) -> Result<()> {
    let is_night = |path: &&PathBuf| {
        path.file_name().and_then(|it| ArchiveName::parse(it.to_str()?)).is_some()
    };
    let folders: BTreeSet<_> = jobs
        .iter()
        .flat_map(|job| &job.path)
        .filter(is_night)
        .filter_map(|path| Path::parent(path))
        .collect();
    for folder in folders {
        let catalog = Catalog::read(folder)?;
        for night in &catalog.nights {
            let needs: Vec<_> =
                catalog.missing_before(night).take(1).map(|number| (number, None)).collect();
            if let Err(failure) = check_needs(night, &needs, &BTreeMap::new()) {
                reporter.error(&anyhow!(failure).context(night.job.name.clone()));
            }
        }
    }
    Ok(())
}
