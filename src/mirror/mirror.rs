//! A destination while a run holds it, with all that is known of its earlier nights.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::convert::Sealer;
use crate::fs::group;
use crate::fs::paths::folder_of;
use crate::mirror_record::{MIRROR_FOLDER, Owner, Place, Record};
use crate::report::Reporter;
use crate::report::names::show;
use crate::select::{Destination, Origin, Selection, Tree};
use crate::signature::MirrorPath;
use crate::state::table::Table;
use crate::state::{self, Fingerprints, Hold, Snapshot};
use crate::sys::Access;

pub(super) struct Mirror<'a> {
    pub sealer: &'a Sealer,
    pub reporter: &'a Reporter,
    /// `--output-dir`. Without it an output lies beside its input or where `-o` says, so there is no
    /// doubt whose it is, and the record stays empty.
    pub top: Option<&'a Path>,
    pub record: Record,
    /// Whether the record was there when the run began, be it damaged.
    pub had_record: bool,
    pub state: Snapshot,
    pub had_state: bool,
    pub hold: Hold,
    /// The owner of each tree's outputs, and then that of files which were named or listed.
    owners: Vec<Owner>,
    /// It keeps out runs that have another state, such as another user's.
    lock: Option<File>,
}

impl<'a> Mirror<'a> {
    /// It changes nothing at the destination.
    pub fn open(sealer: &'a Sealer, selection: &Selection) -> Result<Self> {
        let (reporter, rules) = (&sealer.setup.reporter, &sealer.rules);
        let top = rules.destination.folder();
        let hold =
            Hold::take(&destination_of(&rules.destination, selection), rules.is_dry, reporter)?;
        let is_made = top.is_some_and(|top| top.join(MIRROR_FOLDER).is_dir());
        let lock = top.filter(|_| is_made && !rules.is_dry).map(lock).transpose()?.flatten();
        let (record, had_record) = match top.map_or(Ok(Table::Absent), Record::read)? {
            Table::Sound(record) => (record, true),
            Table::Absent => (Record::new()?, false),
            Table::Damaged => {
                let path = Record::path(top.unwrap_or(Path::new("")));
                reporter.warn(format_args!("{}: damaged, and is made anew", show(path)));
                (Record::new()?, true)
            }
        };
        let state = hold.load(top.and(Some(record.id)));
        let had_state = state.is_some();
        let state = state.map_or_else(Snapshot::new, Ok)?;
        Ok(Self {
            sealer,
            reporter,
            top,
            record,
            had_record,
            state,
            had_state,
            hold,
            owners: Vec::new(),
            lock,
        })
    }

    /// Call it once the inputs are known, and before [`Self::owner`].
    pub fn identify_sources(&mut self, trees: &[Tree]) {
        let host = self.state.host;
        let of_loose_files = self.record.owner(host, [Path::new(""); 2]);
        for tree in trees {
            let spelled: PathBuf =
                std::path::absolute(&tree.source).unwrap_or_default().components().collect();
            let resolved = tree.source.canonicalize().unwrap_or_else(|_| spelled.clone());
            let owner = if tree.is_listed {
                of_loose_files
            } else {
                self.record.owner(host, [&spelled, &resolved])
            };
            self.owners.push(owner);
        }
        self.owners.push(of_loose_files);
    }

    pub fn owner(&self, origin: Origin) -> Owner {
        match origin {
            Origin::Walked(index) => self.owners[index as usize],
            Origin::Named | Origin::Listed => self.owners[self.owners.len() - 1],
        }
    }

    /// The part of an output's path that is the same however the mirror is reached.
    pub fn relative<'p>(&self, output: &'p Path) -> &'p Path {
        self.top.and_then(|top| output.strip_prefix(top).ok()).unwrap_or(output)
    }

    pub fn place(&self, output: &Path) -> Place {
        match self.top {
            Some(_) => Place::of(self.relative(output)),
            None => Place::of(&std::path::absolute(output).unwrap_or_else(|_| output.into())),
        }
    }

    /// It lets jobs name their outputs' places while the mirror itself is being changed.
    pub fn signed_paths(&self) -> SignedPaths<'a> {
        SignedPaths { top: self.top, id: self.record.id }
    }

    /// They match only the inputs that were stored for the credentials which the state has now.
    pub fn fingerprints(&self) -> Fingerprints {
        let Snapshot { salt, credentials, passphrase_epoch, .. } = self.state;
        Fingerprints::new(salt, credentials ^ passphrase_epoch)
    }

    /// Makes the record durable, if it has changed. Outputs may be written only after their claims.
    pub fn save_record(&mut self) -> Result<()> {
        let Some(top) = self.top.filter(|_| self.record.is_modified && !self.sealer.rules.is_dry)
        else {
            return Ok(());
        };
        let folder = top.join(MIRROR_FOLDER);
        if !folder.is_dir() {
            fs::create_dir_all(&folder).with_context(|| show(&folder))?;
            group::sync_folders([top, folder_of(top)])?;
        }
        if self.lock.is_none() {
            self.lock = lock(top)?;
            if !self.had_record && Record::path(top).exists() {
                return Err(state::another_run()).context(show(top));
            }
        }
        self.record.write(top).with_context(|| show(Record::path(top)))?;
        self.had_record = true;
        self.hold.remember_destination();
        Ok(())
    }

    /// Not if another run has made the mirror since this one looked.
    pub fn may_delete(&self) -> bool {
        self.had_record || self.sealer.rules.is_dry
    }

    pub fn save_state(&self) {
        self.hold.save(self.top.and(Some(self.record.id)), &self.state);
    }
}

/// Gives no lock where the mirror is read-only, since nothing can be written there anyway.
fn lock(top: &Path) -> Result<Option<File>> {
    match state::lock_file(&top.join(MIRROR_FOLDER).join("lock"), Access::Default) {
        Err(error) if error.kind() == ErrorKind::WouldBlock => {
            Err(state::another_run()).context(show(top))
        }
        lock => Ok(lock.ok()),
    }
}

/// The path that a run holds, and under which the host keeps its state.
fn destination_of(destination: &Destination, selection: &Selection) -> PathBuf {
    match (destination, selection.names().first()) {
        (Destination::File(path) | Destination::Folder(path), _) => path.clone(),
        (Destination::BesideInput, Some(first)) if first.is_dir() => first.clone(),
        (Destination::BesideInput, Some(first)) => folder_of(first).to_owned(),
        (Destination::BesideInput, None) => ".".into(),
    }
}

#[derive(Clone, Copy)]
pub(super) struct SignedPaths<'a> {
    top: Option<&'a Path>,
    id: u64,
}

impl SignedPaths<'_> {
    /// What the signature of `output` says of its place.
    pub fn of(self, output: &Path) -> Option<MirrorPath> {
        Some(MirrorPath::new(self.id, output.strip_prefix(self.top?).ok()?))
    }
}
