//! Gives a restored file its owner, mode, time and extended attributes. Where its group or its ACL
//! cannot be had, fewer people get access, never more.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::sync::atomic::Ordering;

use anyhow::{Context, Result, anyhow};

use super::privileges::{SETGID, SETUID};
use super::rules::Rules;
use crate::archive::groups;
use crate::archive::member::{ACL, Attributes, CAPABILITIES, DEFAULT_ACL};
use crate::sys::{self, Acl, FileKind, Folder, Status};

const PRIVATE: u32 = 0o7700;

/// The mode that a file was given, and the first failure.
pub(super) struct Applied {
    pub mode: u32,
    pub result: Result<()>,
}

/// Sets every attribute, even after one has failed. The file must be new, or a folder that has been through [`take_over`].
pub(super) fn apply(attributes: &Attributes, file: &File, rules: &Rules) -> Applied {
    let owner = if rules.sets_owners { sys::set_owner(file, attributes.owner) } else { Ok(()) };
    let has_group = group_for(attributes, rules).is_some_and(|it| sys::give_group(file, it));
    // Extended attributes go first: setting one takes the right to write, which the ACL or the mode
    // may end.
    let others = attributes.xattrs.iter().filter(|(name, _)| name != ACL.as_bytes());
    let xattrs = others.map(|(name, value)| apply_xattr(file, name, value));
    let xattrs = xattrs.fold(Ok(()), Result::and);
    let (mode, acl) = apply_acl(attributes, file, has_group);
    if !has_group && acl.is_ok() && (mode != attributes.mode || attributes.acl().is_some()) {
        rules.lost_groups.fetch_add(1, Ordering::Relaxed);
    }
    let Applied { mode, result } = apply_mode(attributes, file, mode, has_group);
    let result = lacks(owner, "owner")
        .and(result)
        .and(lacks(sys::set_time(file, attributes.modified), "time"))
        .and(xattrs)
        .and(acl);
    Applied { mode, result }
}

/// Setuid and setgid are set only along with the owner and the group that they were meant for. A
/// program would otherwise run with the rights of whoever has restored it.
fn apply_mode(attributes: &Attributes, file: &File, wanted: u32, has_group: bool) -> Applied {
    let mut mode = wanted;
    if cfg!(unix) && wanted & (SETUID | SETGID) != 0 {
        let status = sys::status_of(file).ok();
        if status.as_ref().is_none_or(|it| it.owner.user != attributes.owner.user) {
            mode &= !SETUID;
        }
        if !has_group && status.is_none_or(|it| it.kind != FileKind::Folder) {
            mode &= !SETGID;
        }
    }
    let mut result = lacks(sys::set_exact_mode(file, mode), "mode");
    if mode != wanted {
        let cause = anyhow!("it could not get the owner or the group that it had");
        result = result.and(Err(cause.context("restored without its setuid or setgid")));
    }
    Applied { mode, result }
}

/// Sets any extended attribute but the access ACL.
fn apply_xattr(file: &File, name: &[u8], value: &[u8]) -> Result<()> {
    let set = || sys::set_xattr(file, name, value);
    match str::from_utf8(name) {
        Ok(DEFAULT_ACL) => lacks(parse_acl(value).and_then(|_| set()), "default ACL"),
        Ok(CAPABILITIES) => lacks(set(), "capabilities"),
        _ => lacks(set(), "extended attributes"),
    }
}

fn parse_acl(value: &[u8]) -> io::Result<Acl> {
    match Acl::from_xattr(value) {
        None => Err(io::ErrorKind::InvalidData.into()),
        Some(acl) if acl.has_unknown_name() => {
            Err(io::Error::other("it names a user or a group that this host does not know"))
        }
        Some(acl) => Ok(acl),
    }
}

/// Root restores every number as it is, since it may be working for another system.
pub(super) fn group_for(attributes: &Attributes, rules: &Rules) -> Option<u32> {
    if rules.sets_owners { Some(attributes.owner.group) } else { groups::local_number(attributes) }
}

/// Sets the ACL, and returns the mode that is safe to set with the result.
fn apply_acl(attributes: &Attributes, file: &File, has_group: bool) -> (u32, Result<()>) {
    let mut result = Ok(());
    if let Some(value) = attributes.acl() {
        let set = |mut acl: Acl| {
            let mode = if has_group { attributes.mode } else { acl.lose_group(attributes.mode) };
            sys::set_xattr(file, ACL.as_bytes(), &acl.to_xattr()).map(|()| mode)
        };
        match parse_acl(value).and_then(set) {
            Ok(mode) => return (mode, Ok(())),
            Err(error) => result = lacks(Err(error), "ACL"),
        }
    }
    let mode = attributes.mode_without_acl();
    match remove_acl(file, ACL) {
        Ok(()) => (if has_group { mode } else { sys::mode_in_other_group(mode) }, result),
        // The group's bits would become the mask of an ACL that is not the archive's.
        Err(error) => (mode & PRIVATE, result.and(Err(error))),
    }
}

fn acl_of(file: &File, name: &str) -> Option<Vec<u8>> {
    cfg!(target_os = "linux").then(|| sys::xattr(file, OsStr::new(name)).ok()?)?
}

/// Removes an ACL that the file has inherited, or had before. It may let in more users than the
/// archive does.
fn remove_acl(file: &File, name: &str) -> Result<()> {
    let removed = acl_of(file, name).map(|_| sys::remove_xattr(file, OsStr::new(name)));
    lacks(removed.unwrap_or(Ok(())), "own ACL")
}

/// Readies a folder for its members. Until it gets `attributes`, it lets in only those whom both
/// they and its present mode let in.
pub(super) fn take_over(attributes: &Attributes, file: &File, rules: &Rules) -> Result<()> {
    let now = sys::status_of(file)?;
    let own = match acl_of(file, ACL) {
        Some(value) => Acl::from_xattr(&value).map_or(0, |acl| acl.mode_without(now.mode)),
        None => now.mode,
    };
    let mut archived = attributes.mode_without_acl();
    if group_for(attributes, rules) != Some(now.owner.group) {
        archived = sys::mode_in_other_group(archived);
    }
    let mode = 0o700 | own & archived & 0o077 | (now.mode | attributes.mode) & 0o1000;
    if mode != now.mode {
        // If this fails, so will the folder's members, and their errors say why.
        let _ = sys::set_exact_mode(file, mode);
    }
    remove_acl(file, ACL).and(remove_acl(file, DEFAULT_ACL))
}

/// Whether a folder that stays as it is lets someone pass whom the archive's folder kept out.
pub(super) fn is_more_open(now: &Status, archived: &Attributes, rules: &Rules) -> bool {
    let has_group = group_for(archived, rules) == Some(now.owner.group);
    let mode = if has_group { archived.mode } else { sys::mode_in_other_group(archived.mode) };
    now.mode & !mode & 0o011 != 0
}

pub(super) fn apply_to_symlink(
    attributes: &Attributes,
    (folder, name): (&Folder, &OsStr),
    sets_owner: bool,
) -> Result<()> {
    let owner = if sets_owner { folder.set_link_owner(name, attributes.owner) } else { Ok(()) };
    lacks(owner, "owner").and(lacks(folder.set_link_time(name, attributes.modified), "time"))
}

pub(super) fn lacks(result: io::Result<()>, what: &str) -> Result<()> {
    result.with_context(|| format!("restored without its {what}"))
}
