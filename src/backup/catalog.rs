//! The nights of a backup, as the names in its folder show them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::folder;
use super::names::{ArchiveName, ChainName, INCOMPLETE_MARK};
use crate::archive::NightInChain;
use crate::companion::NamedCompanions;
use crate::file::Completeness;
use crate::format::{END_SIGNATURE, Header};
use crate::fs::leftovers::is_temporary;
use crate::io::StorageExt;
use crate::remote::{self, is_remote};
use crate::report::Reporter;
use crate::report::failure;
use crate::select::Job;
use crate::setup::Setup;
use crate::stored::{Findings, Opened, StoredFile};

#[derive(Clone)]
pub(crate) struct Night {
    pub name: ArchiveName,
    /// Nothing, if its folder has been given another name.
    pub chain: Option<ChainName>,
    pub path: PathBuf,
    pub size: u64,
    pub job: Job,
    pub has_parity: bool,
    pub has_signature: bool,
}

impl Night {
    /// The night that a dry run would store.
    pub(super) fn planned(name: ArchiveName, chain: ChainName, path: PathBuf) -> Self {
        let job = Job::of_listed(path.clone(), 0);
        Self {
            name,
            chain: Some(chain),
            path,
            size: 0,
            job,
            has_parity: false,
            has_signature: false,
        }
    }

    /// Its header, if that is sound and the file has the size that its end mark states.
    pub(super) fn header_if_whole(&self, reporter: &Reporter) -> Result<Option<Header>> {
        let (opened, named) = (Opened::of(&self.job)?, NamedCompanions::default());
        match StoredFile::new(&self.job, opened.store(), &named, 1, reporter).inspect(None) {
            Ok(it) => Ok((it.inspection.completeness == Completeness::Whole).then_some(it.header)),
            Err(error) if failure::is_damage(&error) => Ok(None),
            Err(error) if failure::ends_run(&error) => Err(error),
            Err(error) => Err(error).context(self.job.name.clone()),
        }
    }

    /// Whether all of it has been written. It may be damaged even so.
    fn has_end(&self) -> Result<bool> {
        let (opened, len) = (Opened::of(&self.job)?, END_SIGNATURE.len());
        let storage = opened.store().storage().context("is no regular file")?;
        Ok(storage.bytes_at(self.size.saturating_sub(len as u64), len)? == END_SIGNATURE)
    }

    /// Reads all of it, if it has parity.
    pub(super) fn check_against_parity(&self, setup: &Setup) -> Result<()> {
        if !self.has_parity {
            return Ok(());
        }
        let (opened, named) = (Opened::of(&self.job)?, NamedCompanions::default());
        StoredFile::new(&self.job, opened.store(), &named, setup.threads, &setup.reporter)
            .verify_by_parity(false, &mut Findings::default())
    }
}

pub(crate) struct Catalog {
    pub folder: PathBuf,
    /// In the order of their numbers. Their times may be in any order, since clocks get set.
    pub nights: Vec<Night>,
    /// What is left of uploads that never came to their end.
    pub(super) unfinished: Vec<Night>,
    /// The archives that are gone, and have left a parity file or a signature.
    pub(super) gone: Vec<Night>,
    /// For each chain, the files in its folder that aegisx has written, in an order in which they
    /// can be removed: no archive goes before one that builds on it, or before its companions.
    pub(super) chains: BTreeMap<ChainName, Vec<PathBuf>>,
}

impl Catalog {
    /// `folder` is a backup, or the folder of one chain. It need not exist.
    pub fn read(folder: &Path) -> Result<Self> {
        let listing = folder::list(folder)?;
        let (nights, unfinished, gone, chains) = Default::default();
        let mut catalog = Self { folder: folder.to_owned(), nights, unfinished, gone, chains };
        // rclone lists a file as if it were alone in a folder.
        if !matches!(&listing[..], [(name, _)] if is_remote(folder) && *name == remote::file_name(folder))
        {
            catalog.take_in(&listing);
            catalog.set_aside_unfinished()?;
        }
        Ok(catalog)
    }

    fn take_in(&mut self, listing: &[(String, u64)]) {
        let own_name = match is_remote(&self.folder) {
            true => Some(remote::file_name(&self.folder)),
            false => Path::new(".")
                .join(&self.folder)
                .canonicalize()
                .ok()
                .and_then(|it| Some(it.file_name()?.to_str()?.to_owned())),
        };
        let own_chain = own_name.as_deref().and_then(ChainName::parse);
        // For each archive's path: its chain, its name, and the size of each file by what follows that name.
        let mut sets = BTreeMap::<&str, (_, _, BTreeMap<&str, u64>)>::new();
        for (path, size) in listing {
            let (chain, file) = match path.split_once('/') {
                None => (own_chain, &path[..]),
                Some((folder, file)) => {
                    let Some(chain) = ChainName::parse(folder) else { continue };
                    let files = self.chains.entry(chain).or_default();
                    files.extend(
                        is_temporary(file.as_ref()).then(|| remote::join(&self.folder, path)),
                    );
                    (Some(chain), file)
                }
            };
            if let Some((name, rest)) = ArchiveName::parse(file) {
                let archive = &path[..path.len() - rest.len()];
                sets.entry(archive).or_insert((chain, name, BTreeMap::new())).2.insert(rest, *size);
            }
        }
        let mut sets = Vec::from_iter(sets);
        sets.sort_by_key(|&(_, (chain, name, _))| (name, chain));
        for (archive, (chain, mut name, files)) in sets {
            let is_companion =
                |rest: &&str| [".parity", ".sig"].contains(rest) || rest.starts_with(".undo");
            if let Some(own) = chain
                .and_then(|chain| self.chains.get_mut(&chain))
                .filter(|_| archive.contains('/'))
            {
                // Without its mark, an incomplete night would pass for a complete one.
                let last =
                    ["", INCOMPLETE_MARK].into_iter().filter(|rest| files.contains_key(rest));
                let rests = files.keys().copied().filter(is_companion).chain(last);
                own.splice(
                    ..0,
                    rests.map(|rest| remote::join(&self.folder, &format!("{archive}{rest}"))),
                );
            }
            name.is_complete &= !files.contains_key(INCOMPLETE_MARK);
            let (path, size) = (remote::join(&self.folder, archive), files.get("").copied());
            let [has_parity, has_signature] =
                [".parity", ".sig"].map(|rest| files.get(rest).is_some_and(|&size| size > 0));
            let job = Job::of_listed(path.clone(), size.unwrap_or(0));
            let night = Night {
                name,
                chain,
                path,
                size: size.unwrap_or(0),
                job,
                has_parity,
                has_signature,
            };
            match size {
                Some(_) => self.nights.push(night),
                None if has_parity || has_signature => self.gone.push(night),
                None => {}
            }
        }
    }

    /// An upload that is killed may leave a file without its end, and the next run takes that number
    /// again. So only the newest number on a remote, and numbers that come twice, need a look.
    fn set_aside_unfinished(&mut self) -> Result<()> {
        let newest = self.nights.last().map(|night| night.name.number);
        for twins in
            std::mem::take(&mut self.nights).chunk_by(|a, b| a.name.number == b.name.number)
        {
            let is_newest_upload = Some(twins[0].name.number) == newest && is_remote(&self.folder);
            let (mut whole, mut cut) = (Vec::new(), Vec::new());
            for night in twins.iter().cloned() {
                // Companions are uploaded after their file.
                let is_whole = twins.len() == 1 && !is_newest_upload
                    || night.has_parity
                    || night.has_signature
                    || night.has_end().with_context(|| night.job.name.clone())?;
                if is_whole { &mut whole } else { &mut cut }.push(night);
            }
            let are_nights = whole.is_empty() && !is_newest_upload;
            if are_nights { &mut self.nights } else { &mut self.unfinished }.extend(cut);
            self.nights.extend(whole);
        }
        Ok(())
    }

    /// The nights of the same chain that come before `night`.
    pub(super) fn before<'a>(&'a self, night: &Night) -> impl Iterator<Item = &'a Night> + use<'a> {
        let (chain, number) = (night.chain, night.name.number);
        self.nights.iter().filter(move |it| it.chain == chain && it.name.number < number)
    }

    /// The numbers that `night` builds on, and that no archive has.
    pub(super) fn missing_before(&self, night: &Night) -> impl Iterator<Item = u64> + use<> {
        let present: BTreeSet<_> = self.before(night).map(|it| it.name.number).collect();
        let first =
            night.chain.filter(|_| !night.name.is_full).map_or(u64::MAX, |chain| chain.first);
        (first..night.name.number).filter(move |number| !present.contains(number))
    }

    pub(super) fn in_chain(&self, night: &Night) -> NightInChain {
        let earlier = self.before(night).filter(|_| !night.name.is_full);
        NightInChain {
            job: night.job.clone(),
            number: night.name.number,
            time: night.name.time,
            backup: night.chain.map(|chain| chain.tag.0),
            is_full: night.name.is_full,
            earlier: earlier.map(|it| (it.name.number, it.job.clone())).collect(),
            newest_complete: self
                .nights
                .iter()
                .rfind(|it| it.name.is_complete)
                .map(|it| it.name.number),
        }
    }

    pub(super) fn folder_of(&self, chain: ChainName) -> PathBuf {
        remote::join(&self.folder, &chain.to_string())
    }
}
