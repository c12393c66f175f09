//! Turns one entry of the walk into a member, and reads its data.

use std::fs::File;
use std::io;
use std::ops::Range;

use aegisx::Storage;

use super::walk::{Entry, Place};
use crate::cli::archive::member::{Attributes, Kind, Member, keeps_xattr, split};
use crate::cli::archive::tar::{BLOCK, MAX_EXTENTS, MAX_XATTRS_WEIGHT, padded};
use crate::cli::files::identity::FileMap;
use crate::cli::sys::{self, FileId, FileKind, Status};

/// What there is to say about a file.
pub(super) enum Remark {
    /// It is not in the archive.
    Unreadable(io::Error),
    /// It is, with zeros for what could not be read.
    PartlyUnreadable(io::Error),
    LacksXattrs(io::Error),
    Changed,
    Shrank,
    Vanished,
    Socket,
    OwnOutput,
}

/// What the archive must not hold.
#[derive(Default)]
pub(crate) struct OwnFiles {
    pub written: Vec<FileId>,
    /// These count only under their own names, and not as hard links with others.
    pub replaced: FileMap<()>,
}

pub(super) struct Source {
    pub member: Member,
    pub status: Status,
    pub remark: Option<Remark>,
    file: Option<File>,
}

impl Source {
    pub fn open(entry: &Entry, own_files: &OwnFiles) -> Result<Self, Remark> {
        let source = Self::look_at(entry).map_err(|error| match error.kind() {
            // A cloud mount lists a file that is being uploaded, and cannot open it.
            io::ErrorKind::NotFound if is_temporary(&entry.name) => Remark::OwnOutput,
            io::ErrorKind::NotFound if !matches!(entry.place, Place::Unreadable(_)) => {
                Remark::Vanished
            }
            _ => Remark::Unreadable(error),
        })?;
        let is_own = source.status.id.as_ref().is_some_and(|id| own_files.written.contains(id))
            || own_files.replaced.get_by_name(&entry.path).is_some();
        match source.status.kind {
            FileKind::Socket => Err(Remark::Socket),
            _ if is_own => Err(Remark::OwnOutput),
            _ => Ok(source),
        }
    }

    fn look_at(entry: &Entry) -> io::Result<Self> {
        let (mut file, mut xattrs, mut target) = (None, Ok(Vec::new()), Vec::new());
        let status = match &entry.place {
            Place::Unreadable(error) => {
                let copy = error.raw_os_error().map(io::Error::from_raw_os_error);
                return Err(copy.unwrap_or_else(|| io::Error::other(error.to_string())));
            }
            Place::Folder(folder) => {
                xattrs = folder.with_file(xattrs_of);
                folder.own_status()?
            }
            Place::In { folder, name, is_file } => {
                let mut status = if *is_file { None } else { Some(folder.status(name)?) };
                if status.as_ref().is_none_or(|status| status.kind == FileKind::File) {
                    let opened = file.insert(folder.open_file(name)?);
                    (status, xattrs) = (Some(sys::status_of(opened)?), xattrs_of(opened));
                }
                let status = status.ok_or(io::ErrorKind::NotFound)?;
                if status.kind == FileKind::Symlink {
                    target = folder.read_link(name)?;
                }
                status
            }
        };
        let Status { mode, owner, modified, device: (major, minor), .. } = status;
        let kind = match status.kind {
            FileKind::File => Kind::File,
            FileKind::Folder => Kind::Folder,
            FileKind::Symlink => Kind::Symlink(target),
            FileKind::Fifo => Kind::Fifo,
            FileKind::CharacterDevice => Kind::CharacterDevice(major, minor),
            FileKind::BlockDevice => Kind::BlockDevice(major, minor),
            FileKind::Socket => Kind::Unknown,
        };
        let file = file.filter(|_| kind == Kind::File);
        let (xattrs, remark) = match xattrs {
            Ok(xattrs) => (xattrs, None),
            Err(error) => (Vec::new(), Some(Remark::LacksXattrs(error))),
        };
        let member = Member {
            name: entry.name.clone(),
            kind,
            attributes: Attributes { mode, owner, modified, xattrs, lacks_acl: false },
            len: if file.is_some() { status.len } else { 0 },
            extents: None,
        };
        Ok(Self { member, status, remark, file })
    }

    pub fn is_content(&self) -> bool {
        self.status.kind != FileKind::Folder
    }

    pub fn has_other_names(&self) -> bool {
        self.status.links > 1 && self.status.kind != FileKind::Folder
    }

    pub fn find_holes(&mut self) {
        let file = self.file.as_ref().filter(|_| self.status.may_have_holes);
        // Where holes cannot be found, they are read as zeros.
        let extents = file.and_then(|file| extents_of(file, self.member.len).ok());
        self.member.extents = extents;
        if self.member.stored_len() == self.member.len {
            self.member.extents = None;
        }
    }

    pub fn into_data(mut self) -> Data {
        let left = padded(self.member.stored_len());
        let mut extents = self.member.take_extents();
        extents.reverse();
        Data { file: self.file, before: self.status, extents, left, remark: self.remark }
    }
}

fn is_temporary(name: &[u8]) -> bool {
    split(name).1.starts_with(b".aegisx-") && name.ends_with(b".tmp")
}

fn xattrs_of(file: &File) -> io::Result<Vec<(Vec<u8>, Vec<u8>)>> {
    let mut all = Attributes::default();
    let mut names = sys::xattr_names(file)?;
    names.retain(|name| keeps_xattr(name.as_encoded_bytes()));
    names.sort_unstable();
    for name in names {
        all.xattrs.extend(sys::xattr(file, &name)?.map(|value| (name.into_encoded_bytes(), value)));
        if all.weight() > MAX_XATTRS_WEIGHT {
            return Err(io::Error::other("they take more than 1 MiB"));
        }
    }
    Ok(all.xattrs)
}

fn extents_of(file: &File, len: u64) -> io::Result<Vec<Range<u64>>> {
    let (mut extents, mut shortest_hole) = (Vec::<Range<u64>>::new(), 1);
    let mut offset = 0;
    while offset < len
        && let Some(data) = sys::next_data(file, offset)?.filter(|data| data.start < len)
    {
        // GNU tar reads each extent from a block of its own.
        let start = (data.start - data.start % BLOCK as u64).max(offset);
        offset = padded(data.end.max(start + 1)).min(len);
        match extents.last_mut() {
            Some(last) if start - last.end < shortest_hole => last.end = offset,
            _ => extents.push(start..offset),
        }
        // Past this many, the shortest holes are stored as zeros.
        while extents.len() > MAX_EXTENTS / 4 {
            shortest_hole *= 2;
            extents.dedup_by(|next, last| {
                (next.start - last.end < shortest_hole).then(|| last.end = next.end).is_some()
            });
        }
    }
    Ok(extents)
}

/// Gives just as many bytes as the header has promised, whatever happens to the file.
pub(super) struct Data {
    file: Option<File>,
    before: Status,
    /// The next one is last.
    extents: Vec<Range<u64>>,
    /// With the padding.
    pub left: u64,
    remark: Option<Remark>,
}

impl Data {
    pub fn read(&mut self, buffer: &mut [u8]) -> usize {
        let fit = |len: u64| len.min(buffer.len() as u64) as usize;
        let (most, in_extent) =
            (fit(self.left), self.extents.last().map(|it| fit(it.end - it.start)));
        let count = match (&self.file, self.extents.last_mut(), in_extent) {
            (Some(file), Some(extent), Some(len @ 1..)) => {
                match file.read_at(&mut buffer[..len], extent.start) {
                    Ok(count @ 1..) => {
                        extent.start += count as u64;
                        self.extents.pop_if(|extent| extent.is_empty());
                        count
                    }
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => 0,
                    failed => {
                        self.remark =
                            Some(failed.map_or_else(Remark::PartlyUnreadable, |_| Remark::Shrank));
                        self.file = None;
                        0
                    }
                }
            }
            _ => {
                buffer[..most].fill(0);
                most
            }
        };
        self.left -= count as u64;
        count
    }

    pub fn finish(self) -> Option<Remark> {
        let is_alike =
            |now: Status| (now.len, now.modified) == (self.before.len, self.before.modified);
        // Those of /proc claim to be empty.
        let has_hidden_data = |file: &File| {
            self.before.len == 0 && file.read_at(&mut [0], 0).is_ok_and(|count| count > 0)
        };
        let has_changed =
            |file: &File| !sys::status_of(file).is_ok_and(is_alike) || has_hidden_data(file);
        let file = self.file.as_ref();
        self.remark.or_else(|| file.is_some_and(has_changed).then_some(Remark::Changed))
    }
}
