//! A destination while a run holds it, with all that is known of its earlier nights.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::on_disk::encrypted_files;
use super::owners::Owners;
use crate::convert::Sealer;
use crate::fs::group;
use crate::fs::paths::folder_of;
use crate::mirror_record::{MIRROR_FOLDER, Owner, Place, Record};
use crate::report::Reporter;
use crate::report::names::show;
use crate::select::{Destination, Inventory, Selection};
use crate::signature::MirrorPath;
use crate::state::table::Table;
use crate::state::{self, Fingerprints, Hold, Snapshot};
use crate::sys::Access;

pub(super) struct Mirror<'a> {
    pub sealer: &'a Sealer,
    pub reporter: &'a Reporter,
    /// `--output-dir`. Without it there is no place for a record, and only the state knows the outputs.
    pub top: Option<&'a Path>,
    pub record: Record,
    /// Whether the record was there when the run began, be it damaged.
    pub had_record: bool,
    pub state: Snapshot,
    pub had_state: bool,
    pub hold: Hold,
    pub owners: Owners,
    /// The lost mount points under which tonight has refused a file, and which must not be forgotten.
    pub guarded_mount_points: HashSet<Place>,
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
        let (mut record, mut had_record, mut may_load_state) =
            (Record::new()?, false, top.is_none());
        if let Some(top) = top {
            match Record::read(top)? {
                Table::Absent => {}
                Table::Sound(sound) => (record, had_record, may_load_state) = (sound, true, true),
                Table::Damaged => {
                    reporter.warn(format_args!(
                        "{}: damaged, and is made anew",
                        show(Record::path(top))
                    ));
                    // The signatures have the id. Every output must be claimed again, so the state is of no use.
                    (record.id, had_record) = (Record::id_at(top).unwrap_or(record.id), true);
                }
            }
        }
        let state = may_load_state.then(|| hold.load(top.and(Some(record.id)))).flatten();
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
            owners: Owners::default(),
            guarded_mount_points: HashSet::new(),
            lock,
        })
    }

    /// Call it once the inputs are known, and before [`Self::owners`] is used.
    pub fn identify_sources(&mut self, inventory: &Inventory) {
        if self.top.is_some() {
            self.owners = Owners::identify(inventory, self.state.host, &mut self.record);
        }
    }

    pub fn is_first_night_of(&self, owner: Owner) -> bool {
        if self.top.is_some() { !self.record.has_files_of(owner) } else { !self.had_state }
    }

    /// The files in the mirror that tonight's sources have written. This opens every file there.
    pub fn own_files(&self) -> impl Iterator<Item = PathBuf> {
        let owners = || self.owners.all.iter().copied();
        let top = self.top.filter(|_| owners().any(|owner| self.record.has_files_of(owner)));
        top.into_iter().flat_map(encrypted_files).filter_map(move |(path, tag, _)| {
            owners()
                .any(|owner| self.record.has_file(self.place(&path), owner, tag))
                .then_some(path)
        })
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
        Fingerprints::new(self.state.salt, self.state.credentials)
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
