//! Finds what the packed folders hold besides the members, and passes over what `pack` would leave out.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::change::Change;
use super::findings::Findings;
use crate::archive::cursor::{Cursor, Found, path_of};
use crate::archive::index::{Facts, Omission};
use crate::archive::member::{ancestors, shown, split};
use crate::archive::read::ArchiveOptions;
use crate::companion::is_written_by_aegisx;
use crate::fs::identity::{FileMap, Identity};
use crate::fs::paths::is_stdin;
use crate::report::names::count;
use crate::select::exclude::{Excludes, Glob};
use crate::select::{CACHE_TAG, Contents, Filter};
use crate::sys::{self, FileKind, Folder};
use crate::{archive, state};

/// The archive and its companions, which it cannot hold even if they lie in the tree.
pub(super) struct OwnFiles {
    /// Whether each is the archive itself, or the folder of the backup.
    files: FileMap<bool>,
    is_backup: bool,
}

impl OwnFiles {
    pub fn of(ArchiveOptions { path, night, companions, .. }: &ArchiveOptions) -> Self {
        let mut files = FileMap::default();
        let companions = companions.of(path).own().into_iter().map(|it| (it.path, false));
        let in_backup = night.as_ref().filter(|night| night.backup.is_some());
        let backup = in_backup.and_then(|night| night.job.path.as_ref()?.ancestors().nth(2));
        let archives = [path.as_path()].into_iter().chain(backup).map(|it| (it.to_owned(), true));
        for (file, is_archive) in companions.chain(archives) {
            if let Some(metadata) = sys::metadata(&file).ok().filter(|_| !is_stdin(path)) {
                files.insert(&Identity::at(&file, &metadata), is_archive);
            }
        }
        Self { files, is_backup: night.is_some() }
    }
}

pub(super) struct Search<'a, 'f> {
    top: &'a Path,
    cursor: Cursor,
    findings: &'a mut Findings<'f>,
    own_files: OwnFiles,
    /// The folders that `pack` was given, by their names as members: each path as it was typed, and absolute.
    roots: HashMap<Vec<u8>, [PathBuf; 2]>,
    filter: Filter,
    /// The globs that start at `/` or `~`, and so may spell where a file was.
    absolute_globs: Vec<Glob>,
    unreadable: Vec<Vec<u8>>,
    /// The folders that `--one-file-system` kept `pack` out of.
    not_entered: HashSet<Vec<u8>>,
}

impl<'a, 'f> Search<'a, 'f> {
    pub fn new(
        top: &'a Path,
        cursor: Cursor,
        facts: Option<Facts>,
        own_files: OwnFiles,
        findings: &'a mut Findings<'f>,
    ) -> Self {
        let Facts { folders, globs, skips_caches, stays_on_one_system, left_out, .. } =
            facts.unwrap_or_default();
        // A glob that cannot be read excludes nothing, so more is reported, and never less.
        let globs: Vec<Glob> = globs.iter().filter_map(|text| text.parse().ok()).collect();
        let is_absolute =
            |it: &&Glob| Path::new(it.text()).has_root() || it.text().starts_with('~');
        let as_path = |bytes: Vec<u8>| PathBuf::from(&*String::from_utf8_lossy(&bytes));
        let left_out_as = |is_it: fn(&Omission) -> bool| {
            left_out.iter().filter(move |it| is_it(&it.1)).map(|it| it.0.clone())
        };
        Self {
            top,
            cursor,
            findings,
            own_files,
            roots: folders
                .into_iter()
                .map(|it| (it.name, [it.path, it.absolute_path].map(as_path)))
                .collect(),
            absolute_globs: globs.iter().filter(is_absolute).cloned().collect(),
            filter: Filter { globs, skips_caches, stays_on_one_system },
            unreadable: left_out_as(|it| matches!(it, Omission::Unreadable)).collect(),
            not_entered: left_out_as(|it| matches!(it, Omission::NotEntered)).collect(),
        }
    }

    /// `parents` hold members, but were not packed themselves. Nothing in them counts as added, and yet
    /// someone may be about to delete them.
    pub fn warn_of_neighbours(&mut self, parents: &BTreeSet<Vec<u8>>) {
        let above: HashSet<_> = parents.iter().flat_map(|name| ancestors(name)).collect();
        let entries =
            parents.iter().flat_map(|parent| self.new_entries(parent).unwrap_or_default());
        let mut others = entries.map(|(name, _)| name).filter(|name| !above.contains(&name[..]));
        if let Some(first) = others.next() {
            let names = count(1 + others.count() as u64, "name");
            self.findings.reporter.warn(format_args!(
                "not compared: {names} beside the packed paths, such as {}, which the archive lacks",
                shown(&first)
            ));
        }
    }

    /// Lists each of `folders`, and each folder that turns out to have been added.
    pub fn run(mut self, mut folders: BTreeSet<Vec<u8>>) -> Result<()> {
        // A path that was named and could not be read lies in no folder that is listed.
        for name in std::mem::take(&mut self.unreadable) {
            if archive::unpack::check_name(&name).is_err() || self.findings.is_member(&name) {
                continue;
            }
            match self.cursor.status(&name) {
                Ok(None) => {}
                Ok(Some(status)) => self.add(name, status.kind, &mut folders)?,
                Err(error) => self.findings.fail(&name, false, error.into()),
            }
        }
        // Without an index, a folder may be known only from the files in it.
        let implied = folders.iter().flat_map(|name| ancestors(name));
        let implied: HashSet<_> =
            implied.filter(|name| !self.findings.is_member(name)).map(<[u8]>::to_vec).collect();
        while let Some(folder) = folders.pop_first() {
            match self.new_entries(&folder) {
                Ok(entries) => {
                    for (name, kind) in entries {
                        match implied.contains(&name) {
                            true => _ = folders.insert(name),
                            false => self.add(name, kind, &mut folders)?,
                        }
                    }
                }
                Err(error) => self.findings.fail(&folder, true, error.into()),
            }
        }
        Ok(())
    }

    fn add(
        &mut self,
        name: Vec<u8>,
        kind: FileKind,
        folders: &mut BTreeSet<Vec<u8>>,
    ) -> Result<()> {
        let is_folder = kind == FileKind::Folder;
        self.findings.add(&name, is_folder, Change::Added)?;
        if is_folder {
            folders.insert(name);
        }
        Ok(())
    }

    /// What the folder of this name holds that is no member, and that `pack` would have taken.
    fn new_entries(&mut self, folder_name: &[u8]) -> io::Result<Vec<(Vec<u8>, FileKind)>> {
        let mut entries = Vec::new();
        if self.findings.ignores(folder_name, true) {
            return Ok(entries);
        }
        let Found::Folder(folder) = self.cursor.enter(folder_name)? else { return Ok(entries) };
        let slash: &[u8] = if folder_name.is_empty() { b"" } else { b"/" };
        let mut known_contents = None;
        for entry in folder.entries()? {
            let (own_name, kind) = entry?;
            let name = [folder_name, slash, own_name.as_encoded_bytes()].concat();
            if self.findings.is_member(&name) {
                continue;
            }
            let kind = kind.map_or_else(|| folder.status(&own_name).map(|it| it.kind), Ok)?;
            let contents = match known_contents {
                Some(contents) => contents,
                None => *known_contents.insert(self.contents_of(&folder, folder_name)?),
            };
            let is_in_reach = contents == Contents::All
                || contents == Contents::OnlyCacheTag && own_name == CACHE_TAG;
            if is_in_reach && !self.is_left_out(&name, kind)? {
                entries.push((name, kind));
            } else {
                self.findings.reporter.detail(format_args!("{}: excluded", shown(&name)));
            }
        }
        Ok(entries)
    }

    fn contents_of(&mut self, folder: &Folder, name: &[u8]) -> io::Result<Contents> {
        let status = folder.own_status()?;
        // What was entered then is compared now, whatever has been mounted since.
        let is_mount = (self.not_entered.contains(name) || !self.findings.is_member(name))
            && self.cursor.status(split(name).0)?.is_some_and(|it| it.system != status.system);
        let path = path_of(self.top, name)?;
        Ok(match state::is_state_folder(&path, status.id) {
            true => Contents::Nothing,
            false => self.filter.contents_of(&path, is_mount),
        })
    }

    fn is_left_out(&self, name: &[u8], kind: FileKind) -> io::Result<bool> {
        let path = path_of(self.top, name)?;
        let may_be_own =
            kind == FileKind::File || kind == FileKind::Folder && self.own_files.is_backup;
        match may_be_own.then(|| self.own_files.files.get_by_name(&path)).flatten() {
            Some(true) => {
                let warning = "the archive lies in the tree, so move it before you delete that";
                self.findings.reporter.warn(format_args!("{}: {warning}", shown(name)));
                return Ok(true);
            }
            Some(false) if is_written_by_aegisx(&path, &sys::metadata(&path)?)? => return Ok(true),
            _ => {}
        }
        Ok(kind == FileKind::Socket || self.is_excluded(name, kind == FileKind::Folder)?)
    }

    /// A glob may depend on the folder that was named. Where several of those lie above a name, it
    /// is excluded only if it is so for each.
    fn is_excluded(&self, name: &[u8], is_folder: bool) -> io::Result<bool> {
        let mut is_excluded = false;
        let roots = ancestors(name).filter_map(|above| self.roots.get_key_value(above));
        for (root_name, [typed, absolute]) in roots {
            let rest = &name[root_name.len()..];
            // A path as it was typed says nothing about where it leads from the current folder.
            is_excluded =
                self.filter.excludes().cover_by_spelling(typed, &path_of(typed, rest)?, is_folder)
                    || Excludes(&self.absolute_globs).cover(
                        absolute,
                        &path_of(absolute, rest)?,
                        is_folder,
                    );
            if !is_excluded {
                break;
            }
        }
        Ok(is_excluded)
    }
}
