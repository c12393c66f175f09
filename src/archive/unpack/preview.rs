//! `unpack --dry-run`: prints the names that a restore would write, and reports what it would refuse.

use std::io;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::name_set::NameSet;
use super::names::{NameOptions, Namer, check_name};
use super::stage::IS_PROTECTED;
use crate::archive::cursor::{Cursor, Found, status_in};
use crate::archive::member::{
    Kind, Member, ReadFault, WAS_UNREADABLE, ancestors, normalized, shown, split,
};
use crate::archive::read::OpenArchive;
use crate::fs::identity::Identity;
use crate::report::Reporter;
use crate::report::failure::Failure;
use crate::report::names::show;
use crate::sys::{self, FileKind};

const PRINTED_AT_ONCE: usize = 32 << 10;
const NO_FOLDER: &str = "a symlink or a file stands where it needs a folder";

pub(in crate::archive) fn preview(
    archive: OpenArchive,
    top: &Path,
    names: NameOptions,
    force: bool,
    reporter: &Reporter,
) -> Result<()> {
    let OpenArchive { name: archive, mut members, mut wanted, own_files, .. } = archive;
    let cursor = match Cursor::open(top) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        cursor => Some(cursor.with_context(|| show(top))?),
    };
    let (folders, others) = Default::default();
    let mut tree = ImaginedTree { cursor, force, protected: own_files, folders, others };
    let (mut names, mut text) = (Namer::new(names, 0), String::new());
    // The names in the archive that a hard link could get its data from.
    let mut originals = NameSet::default();
    let report_damage = |error: anyhow::Error| reporter.error(&error.context(archive.to_owned()));
    let end = loop {
        let mut member = match members.next_metadata(&wanted, report_damage) {
            Ok(Some(member)) => member,
            end => break end,
        };
        let source = normalized(&member.name);
        if !wanted.takes(&source) {
            continue;
        }
        let fault = members.conclude(&mut member);
        if fault == Some(ReadFault::Replaced) {
            continue;
        }
        let planned = names.assign(&source, &mut member).and_then(|name| {
            let Some(name) = name else { return Ok(None) };
            ensure!(fault != Some(ReadFault::Lost), "not restored: {WAS_UNREADABLE}");
            if let Kind::HardLink(original) = &member.kind {
                check_name(original)?;
                let source = normalized(original);
                let is_left_out = !wanted.covers(&source) || names.leaves_out(original);
                let can_link = originals.contains(&source);
                let can_fetch = is_left_out && members.can_rewind();
                ensure!(can_link || can_fetch, "a hard link to a member that is not restored");
            }
            tree.add(&name, &member).map(|()| Some(name))
        });
        match planned {
            Ok(Some(name)) => {
                originals.insert(&source);
                let slash = if member.kind == Kind::Folder { "/" } else { "" };
                text += &format!("{}{slash}\n", shown(&name));
            }
            Ok(None) => {}
            Err(error) => reporter.member_error(&error.context(shown(&member.name))),
        }
        if text.len() >= PRINTED_AT_ONCE {
            reporter.print(std::mem::take(&mut text))?;
        }
    };
    reporter.print(text)?;
    names.warn(archive, reporter);
    match end {
        Ok(_) => wanted.report_missing(reporter),
        Err(error) => report_damage(error),
    }
    Ok(())
}

/// The tree as it is, with the members so far.
struct ImaginedTree {
    /// `None` if the top does not exist yet.
    cursor: Option<Cursor>,
    force: bool,
    protected: Vec<Identity>,
    folders: NameSet,
    others: NameSet,
}

impl ImaginedTree {
    fn add(&mut self, name: &[u8], member: &Member) -> Result<()> {
        let is_folder = member.kind == Kind::Folder;
        match member.kind {
            Kind::CharacterDevice(..) | Kind::BlockDevice(..) => bail!("refused: it is a device"),
            Kind::Unknown => bail!("refused: it is of an unknown type"),
            _ => {
                ensure!(is_folder || !name.is_empty(), "refused: only a folder can have that name")
            }
        }
        for path in ancestors(name).filter(|path| !path.is_empty()) {
            sys::name_from(split(path).1)?;
        }
        let folder = if is_folder { name } else { split(name).0 };
        ensure!(!ancestors(folder).any(|above| self.others.contains(above)), NO_FOLDER);
        ensure!(is_folder || !self.folders.contains(name), "a folder is in its place");
        match self.cursor.as_mut().map(|cursor| cursor.enter(folder)).transpose()? {
            Some(Found::Obstacle) => bail!(NO_FOLDER),
            Some(Found::Folder(folder)) if !is_folder => self.check_occupant(&folder, name)?,
            _ => {}
        }
        ancestors(folder).for_each(|above| self.folders.insert(above));
        if !is_folder {
            self.others.insert(name);
        }
        Ok(())
    }

    fn check_occupant(&self, folder: &sys::Folder, name: &[u8]) -> Result<()> {
        let Some(occupant) = status_in(folder, split(name).1)? else { return Ok(()) };
        ensure!(occupant.kind != FileKind::Folder, "a folder is in its place");
        let is_it = |file: &Identity| occupant.id.is_some() && file.id() == occupant.id;
        ensure!(!self.protected.iter().any(is_it), IS_PROTECTED);
        let hint = "use -f to replace files, or -C to choose another folder";
        if self.force { Ok(()) } else { Err(anyhow!(Failure::new("already exists").hint(hint))) }
    }
}
