//! The record itself. docs/format.md has its bytes.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use twox_hash::XxHash3_64;

use crate::fs::paths::folded;
use crate::fs::staged::Durability;
use crate::fs::stamp::has_time;
use crate::keys;
use crate::state::table::{self, Magic, Table};
use crate::sys::{Access, Metadata};

/// The folder at the top of a mirror that holds its record and its lock.
pub(crate) const MIRROR_FOLDER: &str = ".aegisx-mirror";

const MAGIC: &Magic = b"aegisx mirror 1\n";

/// A source's number in the record.
pub(crate) type Owner = u32;

pub(crate) struct Record {
    /// It is drawn when the mirror is made, and tells apart disks that take turns at one path.
    pub id: u64,
    sources: Vec<Source>,
    /// Sorted by place.
    claims: Vec<Claim>,
    /// The tags of the files whose claims this run has ended.
    superseded: Vec<u64>,
    pub is_modified: bool,
}

/// Hashes of a host's name with the path of a folder: as it was spelled, and with no symlink in it.
/// Either one identifies the source.
type Source = [u64; 2];

/// A path within the mirror.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Place {
    /// It is the same for all the spellings that some file system takes for one name.
    pub folded: u64,
    exact: u32,
}

impl Place {
    pub fn of(path: &Path) -> Self {
        let (mut exact, mut alike) = (Vec::new(), Vec::new());
        for name in path {
            exact.extend_from_slice(name.as_encoded_bytes());
            alike.extend_from_slice(folded(name).as_bytes());
            [&mut exact, &mut alike].into_iter().for_each(|bytes| bytes.push(b'/'));
        }
        Self { folded: XxHash3_64::oneshot(&alike), exact: XxHash3_64::oneshot(&exact) as u32 }
    }
}

/// Says that a source has put something at a place, or is about to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Claim {
    // The place is spread over two fields, which saves a quarter of the memory.
    folded: u64,
    exact: u32,
    owner: Owner,
    what: u64,
    time: u64,
}

const FOLDER: u64 = 0;
/// A folder whose source was a mount point.
const MOUNT_POINT: u64 = 1;

/// What tells one encrypted file from every other: the start of its header's file id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct FileTag(u64);

impl FileTag {
    pub fn of(file_id: [u8; 16]) -> Self {
        Self((u128::from_le_bytes(file_id) as u64).max(MOUNT_POINT + 1))
    }

    /// A hash that stands for both this tag and `hash`.
    pub fn mixed_with(self, hash: u64) -> u64 {
        self.0 ^ hash
    }
}

impl Claim {
    /// `time` is the file's modification time, which stays when `rekey --reencrypt` changes its tag.
    pub fn file(
        place: Place,
        owner: Owner,
        FileTag(what): FileTag,
        time: Option<SystemTime>,
    ) -> Self {
        let since = time.and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
        let time = since.and_then(|since| since.as_nanos().try_into().ok()).unwrap_or(0);
        Self { folded: place.folded, exact: place.exact, owner, what, time }
    }

    fn place(&self) -> Place {
        Place { folded: self.folded, exact: self.exact }
    }

    fn is_file(&self) -> bool {
        self.what > MOUNT_POINT
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ownership {
    Own,
    OfAnotherSource,
    Unrecorded,
}

impl Record {
    pub fn new() -> Result<Self> {
        let id = u64::from_le_bytes(keys::random()?);
        Ok(Self {
            id,
            sources: Vec::new(),
            claims: Vec::new(),
            superseded: Vec::new(),
            is_modified: false,
        })
    }

    pub fn path(top: &Path) -> PathBuf {
        top.join(MIRROR_FOLDER).join("record")
    }

    pub fn read(top: &Path) -> Result<Table<Self>> {
        table::read(&Self::path(top), MAGIC, |words| {
            let [id, source_count, claim_count] = words.take()?;
            let sources = words.rows(source_count, |source| source)?;
            let mut claims = words.rows(claim_count, |[folded, halves, what, time]| Claim {
                folded,
                exact: halves as u32,
                owner: (halves >> 32) as Owner,
                what,
                time,
            })?;
            claims.sort_unstable();
            Ok(Self { id, sources, claims, superseded: Vec::new(), is_modified: false })
        })
    }

    /// The id of the mirror at `top`, if there is one. It reads only the start of the record.
    pub fn id_at(top: &Path) -> Option<u64> {
        table::first_word(&Self::path(top), MAGIC)
    }

    pub fn write(&mut self, top: &Path) -> Result<()> {
        let head = [self.id, self.sources.len() as u64, self.claims.len() as u64];
        let claims = self.claims.iter().flat_map(|claim| {
            [
                claim.folded,
                u64::from(claim.owner) << 32 | u64::from(claim.exact),
                claim.what,
                claim.time,
            ]
        });
        let words = head.into_iter().chain(self.sources.iter().flatten().copied()).chain(claims);
        table::write(
            &Self::path(top),
            MAGIC,
            words,
            Access::Default,
            Durability::SyncedIfPossible,
        )?;
        self.is_modified = false;
        Ok(())
    }

    /// The number of the source that has either of these `paths` on `host`. A new source gets one.
    pub fn owner(&mut self, host: u64, paths: [&Path; 2]) -> Owner {
        let source = paths.map(|path| {
            let bytes = [
                &self.id.to_le_bytes()[..],
                &host.to_le_bytes(),
                path.as_os_str().as_encoded_bytes(),
            ];
            XxHash3_64::oneshot(&bytes.concat())
        });
        let known =
            self.sources.iter().position(|known| known.iter().any(|it| source.contains(it)));
        known.unwrap_or_else(|| {
            self.sources.push(source);
            self.sources.len() - 1
        }) as Owner
    }

    pub fn has_files_of(&self, owner: Owner) -> bool {
        self.claims.iter().any(|claim| claim.owner == owner && claim.is_file())
    }

    /// Whether any source has claimed a file at `place`.
    pub fn has_file_at(&self, place: Place) -> bool {
        self.alike(place).iter().any(Claim::is_file)
    }

    /// Whose the aegisx file at `place` is. `tag` is None if both of its headers are lost.
    pub fn ownership(
        &self,
        place: Place,
        owner: Owner,
        tag: Option<FileTag>,
        metadata: &Metadata,
    ) -> Ownership {
        let claims = || self.alike(place).iter().filter(|claim| claim.is_file());
        let has_tag = |claim: &&Claim| tag.is_none_or(|FileTag(tag)| tag == claim.what);
        let has_its_time = |claim: &&Claim| {
            claim.time != 0
                && has_time(metadata, SystemTime::UNIX_EPOCH + Duration::from_nanos(claim.time))
        };
        let own = || claims().filter(|claim| claim.owner == owner);
        if own().any(|claim| has_tag(&claim)) {
            Ownership::Own
        } else if claims().any(|claim| has_tag(&claim)) {
            Ownership::OfAnotherSource
        } else if own().any(|claim| has_its_time(&claim)) {
            Ownership::Own
        } else {
            Ownership::Unrecorded
        }
    }

    /// Whether `owner` has claimed a file with this tag at `place`.
    pub fn has_file(&self, place: Place, owner: Owner, FileTag(tag): FileTag) -> bool {
        self.alike(place).iter().any(|claim| claim.owner == owner && claim.what == tag)
    }

    /// The tags of the files that are claimed at `place`.
    pub fn tags_of(&self, place: Place) -> impl Iterator<Item = FileTag> {
        self.alike(place).iter().filter(|claim| claim.is_file()).map(|claim| FileTag(claim.what))
    }

    /// Whether this run or the last has claimed a file with this tag, at any place.
    pub fn has_claimed(&self, FileTag(tag): FileTag) -> bool {
        self.superseded.contains(&tag) || self.claims.iter().any(|claim| claim.what == tag)
    }

    /// The tags of the files that are claimed at exactly the places which `is_wanted` accepts.
    pub fn tags_at(&self, is_wanted: impl Fn(Place) -> bool) -> impl Iterator<Item = FileTag> {
        let claims =
            self.claims.iter().filter(move |claim| claim.is_file() && is_wanted(claim.place()));
        claims.map(|claim| FileTag(claim.what))
    }

    pub fn has_folder(&self, place: Place, owner: Owner) -> bool {
        self.alike(place).iter().any(|claim| claim.owner == owner && claim.what == FOLDER)
    }

    /// Whether `owner` has made the folder at `place`, and no other source uses it.
    pub fn is_own_folder(&self, place: Place, owner: Owner) -> bool {
        let owners = || self.alike(place).iter().filter(|it| it.what == FOLDER).map(|it| it.owner);
        owners().next().is_some() && owners().all(|it| it == owner)
    }

    pub fn was_mount_point(&self, place: Place, owner: Owner) -> bool {
        self.alike(place).iter().any(|claim| claim.owner == owner && claim.what == MOUNT_POINT)
    }

    /// Adds claims on files. They end all earlier claims on files at those places, whoever made them.
    pub fn claim_files(&mut self, mut new: Vec<Claim>) {
        new.sort_unstable();
        let is_renewed = |old: &Claim| new.binary_search_by_key(&old.place(), Claim::place).is_ok();
        let ended = self.claims.extract_if(.., |old| old.is_file() && is_renewed(old));
        self.superseded.extend(ended.map(|claim| claim.what));
        self.add(new);
    }

    /// Each folder comes with whether its source is a mount point.
    pub fn claim_folders(&mut self, folders: impl Iterator<Item = (Place, Owner, bool)>) {
        let mut new = Vec::new();
        for (Place { folded, exact }, owner, is_mount_point) in folders {
            let kinds = [FOLDER].into_iter().chain(is_mount_point.then_some(MOUNT_POINT));
            let claims = kinds.map(|what| Claim { folded, exact, owner, what, time: 0 });
            new.extend(claims.filter(|claim| self.claims.binary_search(claim).is_err()));
        }
        self.add(new);
    }

    /// The same for folders that no other source may have any longer.
    pub fn adopt_folders(&mut self, mut folders: Vec<(Place, Owner, bool)>) {
        folders.sort_unstable();
        let new_owner =
            |place| folders.binary_search_by_key(&place, |it| it.0).ok().map(|it| folders[it].1);
        self.retain(|claim| {
            claim.is_file() || new_owner(claim.place()).is_none_or(|it| it == claim.owner)
        });
        self.claim_folders(folders.into_iter());
    }

    /// Ends the claims of `owner` on what it has removed. Each place comes with whether a file was
    /// there, since a folder may be about to take the place of a file, or the reverse.
    pub fn release(&mut self, owner: Owner, mut removed: Vec<(Place, bool)>) {
        removed.sort_unstable();
        let is_removed =
            |claim: &Claim| removed.binary_search(&(claim.place(), claim.is_file())).is_ok();
        self.retain(|claim| claim.owner != owner || !is_removed(claim));
    }

    pub fn forget_mount_point(&mut self, place: Place, owner: Owner) {
        self.retain(|claim| {
            (claim.folded, claim.owner, claim.what) != (place.folded, owner, MOUNT_POINT)
        });
    }

    fn add(&mut self, new: Vec<Claim>) {
        if !new.is_empty() {
            self.claims.extend(new);
            self.claims.sort_unstable();
            self.claims.dedup();
            self.is_modified = true;
        }
    }

    fn retain(&mut self, stays: impl Fn(&Claim) -> bool) {
        let before = self.claims.len();
        self.claims.retain(stays);
        self.is_modified |= self.claims.len() != before;
    }

    /// The claims on every spelling of `place`.
    fn alike(&self, place: Place) -> &[Claim] {
        let start = self.claims.partition_point(|claim| claim.folded < place.folded);
        let rest = &self.claims[start..];
        &rest[..rest.partition_point(|claim| claim.folded == place.folded)]
    }
}
