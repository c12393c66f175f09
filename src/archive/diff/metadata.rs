//! Compares what a member's header says with the file of its name.

use std::fs::File;
use std::io;

use super::change::{Aspect, Aspects};
use super::content::Contents;
use crate::archive::cursor::status_in;
use crate::archive::groups;
use crate::archive::member::{Attributes, Kind, Member, keeps_xattr, split};
use crate::sys::{self, FileKind, Folder, Status, Time};

/// What holds for every member of a run, on whichever thread it is compared.
#[derive(Clone, Copy)]
pub(super) struct Rules {
    /// Whether files are left unread.
    pub is_quick: bool,
    /// Whether a time with no fraction may have lost it, as in most formats of tar.
    pub has_coarse_times: bool,
    pub is_root: bool,
}

/// What is known of a file before its contents are compared.
pub(super) struct Look {
    pub differences: Aspects,
    /// The open file, if its contents have yet to be compared.
    pub contents: Option<Contents>,
}

/// Looks at the file that has the member's normalized name, if `folder` has one.
pub(super) fn look(member: &Member, folder: &Folder, rules: Rules) -> io::Result<Option<Look>> {
    let own_name = split(&member.name).1;
    let status = match own_name {
        b"" => Some(folder.own_status()?),
        _ => status_in(folder, own_name)?,
    };
    let Some(status) = status else { return Ok(None) };
    if !is_same_type(&member.kind, &status) {
        return Ok(Some(Look { differences: Aspects::of(Aspect::Type), contents: None }));
    }
    let (attributes, mut contents) = (&member.attributes, None);
    let mut differences = compare_status(member, &status, rules);
    match &member.kind {
        Kind::Symlink(target) => {
            let found = folder.read_link(sys::name_from(own_name)?)?;
            differences.add_if(Aspect::Target, found != *target);
        }
        Kind::Folder if !rules.is_quick => {
            let is_same = |folder: &Folder| folder.with_file(|it| has_same_xattrs(it, attributes));
            let is_same = match own_name {
                b"" => is_same(folder)?,
                _ => is_same(&folder.open_folder(sys::name_from(own_name)?)?)?,
            };
            differences.add_if(Aspect::Xattrs, !is_same);
        }
        Kind::File if !rules.is_quick && status.len == member.len => {
            let file = folder.open_file(sys::name_from(own_name)?)?;
            differences.add_if(Aspect::Xattrs, !has_same_xattrs(&file, attributes)?);
            contents = Some(Contents::new(file, status));
        }
        _ => {}
    }
    Ok(Some(Look { differences, contents }))
}

fn is_same_type(kind: &Kind, status: &Status) -> bool {
    match (kind, status.kind) {
        (&Kind::CharacterDevice(major, minor), FileKind::CharacterDevice)
        | (&Kind::BlockDevice(major, minor), FileKind::BlockDevice) => {
            status.device == (major, minor)
        }
        (Kind::File, FileKind::File)
        | (Kind::Folder, FileKind::Folder)
        | (Kind::Symlink(_), FileKind::Symlink)
        | (Kind::Fifo, FileKind::Fifo) => true,
        _ => false,
    }
}

fn compare_status(member: &Member, status: &Status, rules: Rules) -> Aspects {
    let (Member { kind, attributes, len, .. }, mut found) = (member, Aspects::default());
    found.add_if(Aspect::Size, *kind == Kind::File && status.len != *len);
    // A folder's time changes with each name in it, even one that is excluded, or is the archive's.
    let is_same_time = is_same_time(attributes.modified, status.modified, rules);
    found.add_if(Aspect::Time, *kind != Kind::Folder && !is_same_time);
    if cfg!(unix) {
        let has_mode = !matches!(kind, Kind::Symlink(_));
        found.add_if(Aspect::Mode, has_mode && status.mode != attributes.mode);
        found.add_if(Aspect::Owner, !is_same_owner(attributes, status, rules));
    }
    found
}

fn is_same_time(archived: Time, found: Time, rules: Rules) -> bool {
    let tick = if cfg!(windows) { 100 } else { 1 };
    archived.seconds == found.seconds
        && (archived.nanos / tick == found.nanos / tick
            || archived.nanos == 0 && rules.has_coarse_times)
}

/// Anyone but root owns what they restore, and so has no use for a comparison of users.
fn is_same_owner(attributes: &Attributes, Status { owner, .. }: &Status, rules: Rules) -> bool {
    *owner == attributes.owner
        || !rules.is_root
            && (owner.user != attributes.owner.user
                || groups::local_number(attributes) == Some(owner.group))
}

/// Only the extended attributes that an archive keeps count. ACLs are among them.
fn has_same_xattrs(file: &File, attributes: &Attributes) -> io::Result<bool> {
    if cfg!(windows) {
        return Ok(true);
    }
    let mut names = sys::xattr_names(file)?;
    names.retain(|name| keeps_xattr(name.as_encoded_bytes()));
    let archived = || attributes.xattrs.iter().filter(|(name, _)| keeps_xattr(name));
    for name in &names {
        let value = archived().rfind(|it| it.0 == name.as_encoded_bytes()).map(|it| &it.1);
        if sys::xattr(file, name)?.as_ref() != value {
            return Ok(false);
        }
    }
    Ok(archived().all(|it| names.iter().any(|name| it.0 == name.as_encoded_bytes())))
}
