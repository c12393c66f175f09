//! Turns one entry of the walk into a member.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::baseline::{Baseline, Stored};
use super::holes;
use super::log::{IsContent, Remark};
use super::own_files::OwnFiles;
use super::walk::{Entry, Place};
use crate::archive::groups;
use crate::archive::member::{ACL, Attributes, Kind, Member, keeps_xattr};
use crate::archive::tar::MAX_XATTRS_WEIGHT;
use crate::fs::leftovers;
use crate::select::is_metadata_name;
use crate::state::InputPrint;
use crate::sys::{self, FileKind, Folder, Metadata, Status};

/// The largest file that is read ahead. For a larger one, the system calls that open it count for
/// little beside its data.
const MAX_SMALL_LEN: u64 = 256 << 10;

type Xattrs = Vec<(Vec<u8>, Vec<u8>)>;

/// What is known before any entry is opened.
#[derive(Default)]
pub(super) struct Known {
    pub own_files: OwnFiles,
    /// Only for a night of a backup.
    pub baseline: Option<Arc<Baseline>>,
}

/// A path that has been opened, and the member that it becomes.
pub(super) struct OpenEntry {
    pub member: Member,
    pub status: Status,
    /// A regular file, and how it looked before any of it was read.
    pub file: Option<(File, Metadata)>,
    pub is_content: IsContent,
    pub is_second_reading: bool,
    pub xattrs_error: Option<io::Error>,
    /// Where an earlier archive of the backup holds it, if it is unchanged. It has no `file` then.
    pub earlier: Option<Stored>,
    /// How it looked before it was read, if the next night of the backup may go by that.
    pub print: Option<InputPrint>,
}

impl OpenEntry {
    pub fn open(entry: &Entry, Known { own_files, baseline }: &Known) -> Result<Self, Remark> {
        if let Some(unchanged) = baseline.as_ref().and_then(|it| Self::if_unchanged(entry, it)) {
            return Ok(unchanged);
        }
        if let Place::OtherFileSystem = entry.place {
            return Err(Remark::NotEntered);
        }
        let mut source = Self::look_at(entry).map_err(|error| match error.kind() {
            // A cloud mount lists a file that is being uploaded, and cannot open it.
            io::ErrorKind::NotFound if is_temporary(entry) => Remark::OwnOutput,
            io::ErrorKind::NotFound
                if !entry.is_named && !matches!(entry.place, Place::Unreadable(_)) =>
            {
                Remark::Vanished
            }
            _ => Remark::Unreadable(error),
        })?;
        let is_own = source.file.as_ref().is_some_and(|it| own_files.contains(&entry.path, &it.1));
        let was_no_folder =
            matches!(entry.place, Place::In { listed, .. } if listed != Some(FileKind::Folder));
        match source.status.kind {
            FileKind::Folder if was_no_folder && entry.is_second_look => {
                Err(Remark::Unreadable(io::Error::other("it keeps being replaced")))
            }
            FileKind::Folder if was_no_folder => Err(Remark::BecameFolder),
            FileKind::Socket => Err(Remark::Socket),
            _ if is_own => Err(Remark::OwnOutput),
            _ => {
                baseline.iter().for_each(|baseline| source.compare_metadata(baseline));
                Ok(source)
            }
        }
    }

    /// Describes a regular file without opening it, if an earlier archive holds it as it is.
    fn if_unchanged(entry: &Entry, baseline: &Baseline) -> Option<Self> {
        let Place::In { folder, name, listed: Some(FileKind::File) } = &entry.place else {
            return None;
        };
        let stored = baseline.find(&entry.name)?;
        let status = folder.status(name).ok().filter(|status| status.kind == FileKind::File)?;
        let mut source = Self::new(entry, Kind::File, status, None);
        source.describe(Ok(Vec::new()));
        let open = || folder.open_file(name);
        source.earlier =
            Some(baseline.if_unchanged(stored, &source.member, &source.status, open)?);
        Some(source)
    }

    /// Finds out whether a member that has no data is unchanged.
    pub fn compare_metadata(&mut self, baseline: &Baseline) {
        let Self { member, status, .. } = &*self;
        let has_no_data = member.kind != Kind::File && self.xattrs_error.is_none();
        let stored = has_no_data.then(|| baseline.find(&member.name)).flatten();
        let never_opened = || Err(io::ErrorKind::Unsupported.into());
        self.earlier =
            stored.and_then(|it| baseline.if_unchanged(it, member, status, never_opened));
    }

    /// Call it just before the data is read.
    pub fn take_print(&mut self, path: &Path, Known { baseline, .. }: &Known) {
        let baseline = baseline.as_ref().filter(|_| self.xattrs_error.is_none());
        let Self { member, status, file, .. } = &*self;
        self.print = baseline.and_then(|it| it.before_reading(member, status, file.as_ref(), path));
    }

    fn new(entry: &Entry, kind: Kind, status: Status, file: Option<(File, Metadata)>) -> Self {
        Self {
            is_content: is_content(entry, &kind),
            member: Member::new(entry.name.clone(), kind, Attributes::default()),
            status,
            file,
            is_second_reading: false,
            xattrs_error: None,
            earlier: None,
            print: None,
        }
    }

    fn look_at(entry: &Entry) -> io::Result<Self> {
        let (mut file, mut xattrs, mut target) = (None, Ok(Vec::new()), Vec::new());
        let status = match &entry.place {
            Place::Unreadable(error) => {
                let copy = error.raw_os_error().map(io::Error::from_raw_os_error);
                return Err(copy.unwrap_or_else(|| io::Error::other(error.to_string())));
            }
            Place::OtherFileSystem => return Err(io::ErrorKind::CrossesDevices.into()),
            Place::Folder(folder) => {
                xattrs = folder.with_file(xattrs_of);
                folder.own_status()?
            }
            Place::In { folder, name, listed } => {
                let status;
                (status, file) = open_if_file(folder, name, *listed == Some(FileKind::File))?;
                if let Some(file) = &file {
                    xattrs = xattrs_of(file);
                }
                if status.kind == FileKind::Symlink {
                    target = folder.read_link(name)?;
                }
                status
            }
        };
        let (major, minor) = status.device;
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
        let file = file.map(|file| sys::metadata_of(&file).map(|it| (file, it))).transpose()?;
        let mut source = Self::new(entry, kind, status, file);
        source.describe(xattrs);
        Ok(source)
    }

    fn describe(&mut self, xattrs: io::Result<Xattrs>) {
        let Status { mut mode, owner, modified, len, is_folder_link, .. } = self.status;
        let xattrs = xattrs.unwrap_or_else(|error| {
            // An ACL may be among them, and the group's bits would then be only its mask.
            let has_no_acl = |(file, _): &(File, _)| {
                cfg!(not(target_os = "linux")) || matches!(sys::xattr(file, ACL.as_ref()), Ok(None))
            };
            if !self.file.as_ref().is_some_and(has_no_acl) {
                mode &= 0o7700;
            }
            self.xattrs_error = Some(error);
            Vec::new()
        });
        let group_name = groups::name_of(owner.group);
        self.member.attributes = Attributes {
            mode,
            owner,
            group_name,
            modified,
            xattrs,
            lacks_acl: false,
            is_folder_link,
        };
        self.member.len = if self.member.kind == Kind::File { len } else { 0 };
    }

    /// Reads the open file's metadata again, and describes the member from that.
    pub fn renew(&mut self) -> io::Result<()> {
        (self.xattrs_error, self.print) = (None, None);
        let Some((file, metadata)) = &mut self.file else { return Ok(()) };
        (*metadata, self.status) = (sys::fresh_metadata(file)?, sys::status_of(file)?);
        let xattrs = xattrs_of(file);
        self.describe(xattrs);
        self.find_holes();
        Ok(())
    }

    /// Whether its data is held in memory until it is known to be sound.
    pub fn is_small(&self) -> bool {
        self.member.stored_len() <= MAX_SMALL_LEN
    }

    pub fn has_other_names(&self) -> bool {
        self.status.links > 1 && self.status.kind != FileKind::Folder
    }

    pub fn make_link_to(&mut self, earlier_name: Vec<u8>) {
        (self.member.kind, self.member.len, self.file) = (Kind::HardLink(earlier_name), 0, None);
        self.member.attributes.xattrs.clear();
        self.earlier = None;
    }

    pub fn find_holes(&mut self) {
        self.member.extents = self.extents_between_holes();
    }

    /// Whether nothing has been written into the holes that the member leaves out.
    pub fn has_same_holes(&self) -> bool {
        self.member.extents.is_none() || self.member.extents == self.extents_between_holes()
    }

    fn extents_between_holes(&self) -> Option<Vec<Range<u64>>> {
        holes::extents_of(&self.file.as_ref()?.0, &self.status)
    }
}

/// The status of what has this name now, and the open file if it is a regular one.
fn open_if_file(
    folder: &Folder,
    name: &OsStr,
    was_file: bool,
) -> io::Result<(Status, Option<File>)> {
    if !was_file {
        let status = folder.status(name)?;
        if status.kind != FileKind::File {
            return Ok((status, None));
        }
    }
    match folder.open_file(name) {
        Ok(file) => Ok((sys::status_of(&file)?, Some(file))),
        // Something that cannot be opened, such as a symlink, may have taken the name.
        Err(error) => match folder.status(name) {
            Ok(status) if status.kind != FileKind::File => Ok((status, None)),
            _ => Err(error),
        },
    }
}

/// A symlink or a device that was named is no content, since the data behind it was meant. Nor is
/// what a killed run or a file manager has left on a disk that is otherwise empty.
fn is_content(entry: &Entry, kind: &Kind) -> IsContent {
    let is_metadata = entry.path.file_name().is_some_and(is_metadata_name)
        || entry.parent.as_ref().is_some_and(|folder| folder.is_metadata);
    match kind {
        _ if is_metadata || is_temporary(entry) => IsContent::No,
        Kind::File => IsContent::Yes,
        Kind::Folder => IsContent::No,
        _ if entry.is_named => IsContent::No,
        Kind::Symlink(_) => IsContent::UnlessDangling,
        _ => IsContent::Yes,
    }
}

fn is_temporary(entry: &Entry) -> bool {
    entry.path.file_name().is_some_and(leftovers::is_temporary)
}

fn xattrs_of(file: &File) -> io::Result<Xattrs> {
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
