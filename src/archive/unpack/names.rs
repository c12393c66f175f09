//! `--exclude` and `--strip-components`: which members are restored, and under what names.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use anyhow::{Result, bail, ensure};

use super::name_set::NameSet;
use crate::archive::member::{Kind, MAX_DEPTH, Member, ancestors, normalized, parts};
use crate::report::Reporter;
use crate::report::failure::Failure;
use crate::report::names::count;
use crate::select::exclude::Glob;

/// A small archive can hold any number of folders, so only this many have their modes remembered.
const MAX_FOLDER_MODES: usize = 1 << 20;
const GROUP_AND_OTHERS: u32 = 0o077;

/// What the command line says of names.
#[derive(Default)]
pub(crate) struct NameOptions {
    pub excludes: Vec<Glob>,
    /// How many leading components each name loses.
    pub strip: usize,
}

impl NameOptions {
    pub fn excludes(&self, name: &[u8], kind: &Kind) -> bool {
        self.excludes.iter().any(|glob| glob.covers_member(name, *kind == Kind::Folder))
    }

    /// The normalized name that is left of a name as the archive spells it. As in tar, a leading
    /// `.` counts as a component.
    pub fn stripped(&self, name: &[u8]) -> Option<Vec<u8>> {
        if self.strip == 0 {
            return Some(normalized(name));
        }
        let components = name.split(|&byte| byte == b'/').filter(|part| !part.is_empty());
        let left: Vec<_> = components.skip(self.strip).collect();
        (!left.is_empty()).then(|| normalized(&left.join(&b'/')))
    }
}

/// Gives members their names. Stripping must not let one member replace another in silence, nor
/// take a member out of the folder that kept it private.
pub(super) struct Namer {
    pub options: NameOptions,
    /// The mode of the folder that is restored into.
    top_mode: u32,
    /// The members that have got a name, by their names in the archive. Folders don't count.
    sources: NameSet,
    /// The names that those have got.
    targets: NameSet,
    /// The modes of the folders so far, by a hash of the names that they have got.
    folder_modes: HashMap<u64, u32>,
    key: RandomState,
    /// The folders that were stripped off, and keep people out whom the top lets in.
    closed: NameSet,
    /// The names at the top that come from such folders.
    private: NameSet,
    has_made_private: bool,
    /// How many members that are no folders have lost their whole name.
    too_short: u64,
    has_named_any: bool,
}

impl Namer {
    pub fn new(options: NameOptions, top_mode: u32) -> Self {
        Self {
            options,
            top_mode,
            sources: NameSet::default(),
            targets: NameSet::default(),
            folder_modes: HashMap::new(),
            key: RandomState::new(),
            closed: NameSet::default(),
            private: NameSet::default(),
            has_made_private: false,
            too_short: 0,
            has_named_any: false,
        }
    }

    /// The name under which `member` is restored, if it is. `source` is its own name, normalized.
    pub fn assign(&mut self, source: &[u8], member: &mut Member) -> Result<Option<Vec<u8>>> {
        if self.options.excludes(source, &member.kind) {
            return Ok(None);
        }
        check_name(&member.name)?;
        if self.options.strip == 0 {
            self.has_named_any = true;
            return Ok(Some(source.to_vec()));
        }
        let Some(name) = self.options.stripped(&member.name) else {
            if member.kind != Kind::Folder {
                self.too_short += 1;
            } else if self.top_mode & !member.attributes.mode_without_acl() & 0o011 != 0 {
                self.closed.insert(source);
            }
            return Ok(None);
        };
        if member.kind == Kind::Folder {
            self.merge_folder(&name, member);
        } else {
            if self.targets.contains(&name) && !self.sources.contains(source) {
                let failure = "refused: once stripped, it has the name of an earlier member";
                bail!(Failure::new(failure).hint("unpack the two into different folders"));
            }
            self.targets.insert(&name);
            self.sources.insert(source);
        }
        if !name.contains(&b'/') && ancestors(source).any(|above| self.closed.contains(above)) {
            self.private.insert(&name);
        }
        self.has_named_any = true;
        Ok(Some(name))
    }

    /// The same for a folder that is made only if a wanted member turns up in it.
    pub fn assign_above(&mut self, source: &[u8], folder: &mut Member) -> Option<Vec<u8>> {
        let had_named_any = self.has_named_any;
        let name = self.assign(source, folder).ok().flatten();
        self.has_named_any = had_named_any;
        name
    }

    /// Where two folders become one, that lets in only those whom both did.
    fn merge_folder(&mut self, name: &[u8], member: &mut Member) {
        let (hash, mode) = (self.key.hash_one(name), &mut member.attributes.mode);
        if let Some(earlier) = self.folder_modes.get(&hash) {
            *mode &= earlier | !GROUP_AND_OTHERS;
        }
        if self.folder_modes.len() < MAX_FOLDER_MODES {
            self.folder_modes.insert(hash, *mode);
        }
    }

    /// Narrows the mode of the member that has got this name, if it has left a private folder.
    pub fn shield(&mut self, name: &[u8], member: &mut Member) {
        let has_own_mode = !matches!(member.kind, Kind::Symlink(_) | Kind::HardLink(_));
        if self.options.strip > 0 && has_own_mode && self.private.contains(name) {
            self.has_made_private |= member.attributes.mode & GROUP_AND_OTHERS != 0;
            member.attributes.mode &= !GROUP_AND_OTHERS;
        }
    }

    /// The name that an earlier member has got, as a hard link spells it. Another member that has
    /// the same name once it is stripped does not count.
    pub fn of_original(&self, original: &[u8]) -> Option<Vec<u8>> {
        let has_name = self.options.strip == 0 || self.sources.contains(&normalized(original));
        self.options.stripped(original).filter(|_| has_name)
    }

    /// Whether that earlier member was left out for its name, and not because anything failed.
    pub fn leaves_out(&self, original: &[u8]) -> bool {
        self.of_original(original).is_none()
            || self.options.excludes(&normalized(original), &Kind::File)
    }

    pub fn warn(&self, archive: &str, reporter: &Reporter) {
        if self.too_short > 0 {
            let files = count(self.too_short, "file");
            reporter.warn(format_args!("{archive}: --strip-components leaves no name to {files}"));
        } else if !self.has_named_any
            && (self.options.strip > 0 || !self.options.excludes.is_empty())
        {
            reporter.warn(format_args!("{archive}: no member is left to restore"));
        }
        if self.has_made_private {
            reporter.warn(format_args!(
                "{archive}: made the members at the top private, as a folder that was stripped off is\n\
                 hint: they keep their modes in a folder of mode 0700"
            ));
        }
    }
}

/// Refuses a name that could lead out of the folder.
pub(in crate::archive) fn check_name(name: &[u8]) -> Result<()> {
    ensure!(!name.starts_with(b"/"), "refused: its name is absolute");
    ensure!(parts(name).all(|part| part != b".."), "refused: its name has .. in it");
    ensure!(!name.contains(&0), "refused: its name has a NUL in it");
    ensure!(parts(name).count() <= MAX_DEPTH, "refused: it is nested too deeply");
    Ok(())
}
