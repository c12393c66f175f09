//! The folders from the top to the current member, each opened from the one above it and never
//! through a symlink. A new one stays private until it is left, and gets its attributes then.

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};

use super::attributes;
use super::batch::{FinishedFolder, PendingAttributes};
use super::name_set::NameSet;
use super::queue::Queue;
use crate::archive::member::{Attributes, Kind, Member, parts, shown, split};
use crate::fs::leftovers;
use crate::fs::paths::{folded, folder_of};
use crate::report::Reporter;
use crate::report::names::{count, show};
use crate::sys::{self, Access, FileKind, Folder};

/// How many bytes of extended attributes the open folders may have waiting. Any more are set at once.
const MAX_WAITING: usize = 4 << 20;

struct Level {
    folder: Arc<Folder>,
    /// The length of its name, which is the start of the tree's `path`.
    name_len: usize,
    /// Whether this run has made it, or taken it over.
    is_own: bool,
    /// Whether it was there before, and lets people in whom the archive's folders kept out.
    is_too_open: bool,
    /// Whether the archive keeps other users out of it, or out of a folder above it.
    is_private: bool,
    pending: PendingAttributes,
}

pub(super) struct Tree {
    /// The name of the last level.
    path: Vec<u8>,
    /// The first is the top.
    levels: Vec<Level>,
    /// The attributes of the folders that are made only if a wanted member turns up in them.
    pub above_wanted: HashMap<Vec<u8>, Attributes>,
    /// Whether headers have been lost, which may be those of folders that were private.
    pub has_met_gap: bool,
    /// How many folders were made private because their headers may have been lost.
    guessed: u64,
    /// How many existing folders are as private as an interrupted run leaves them.
    kept_private: u64,
    /// The folders that have been found too open, for tars that come back to one.
    too_open: NameSet,
    /// The folders that were there before, and have been rid of leftovers.
    swept: NameSet,
    /// How many members were made private because their folder is too open.
    shielded: u64,
    /// On Windows, the symlinks of which the archive does not say that they lead to a folder.
    unsure_links: Vec<Vec<u8>>,
}

impl Tree {
    pub fn open(top: &Path, is_synced: bool) -> io::Result<Self> {
        let is_missing = |path: &&Path| !path.as_os_str().is_empty() && !path.exists();
        let to_sync: Vec<_> =
            top.ancestors().take_while(|path| is_synced && is_missing(path)).collect();
        if !top.exists() {
            std::fs::create_dir_all(top)?;
        }
        to_sync.into_iter().try_for_each(|path| sys::sync_folder(folder_of(path)))?;
        let folder = Arc::new(Folder::open(top)?);
        leftovers::sweep(&folder);
        let is_own = folder.entries()?.next().is_none();
        let top = Level {
            folder,
            name_len: 0,
            is_own,
            is_too_open: false,
            is_private: false,
            pending: PendingAttributes::Nothing,
        };
        Ok(Self {
            path: Vec::new(),
            levels: vec![top],
            above_wanted: HashMap::new(),
            has_met_gap: false,
            guessed: 0,
            kept_private: 0,
            too_open: NameSet::default(),
            swept: NameSet::default(),
            shielded: 0,
            unsure_links: Vec::new(),
        })
    }

    pub fn top(&self) -> &Arc<Folder> {
        &self.levels[0].folder
    }

    /// Whether the archive keeps other users out of the current folder.
    pub fn is_private(&self) -> bool {
        self.levels.last().is_some_and(|level| level.is_private)
    }

    /// Narrows the mode of a member of the current folder, if need be. A file of mode 0644 may have relied on a folder of mode
    /// 0700, so if the folder that is there does not keep people out, the member must.
    pub fn shield(&mut self, attributes: &mut Attributes) {
        if self.last().is_too_open && attributes.mode & 0o077 != 0 {
            attributes.mode &= !0o077;
            self.shielded += 1;
        }
    }

    fn last(&mut self) -> &mut Level {
        self.levels.last_mut().expect("the top is left last")
    }

    /// The folder of this normalized name, and whether it is this run's own.
    pub fn enter(&mut self, name: &[u8], queue: &mut Queue) -> Result<(Arc<Folder>, bool)> {
        // The top is a folder above every wanted member, and may be what keeps them private.
        if let Some(attributes) = self.above_wanted.remove(&b""[..]) {
            self.restore(b"", attributes, queue)?;
        }
        let is_within = |path: &[u8]| matches!(name.strip_prefix(path), Some([] | [b'/', ..]));
        while self.levels.len() > 1 && !is_within(&self.path) {
            self.leave(queue);
        }
        for part in parts(&name[self.path.len()..]) {
            let start = self.path.len() + usize::from(!self.path.is_empty());
            let inner = &name[..start + part.len()];
            let attributes = self.above_wanted.remove(inner);
            self.descend(inner, attributes, queue).with_context(|| shown(inner))?;
        }
        let last = self.last();
        Ok((Arc::clone(&last.folder), last.is_own))
    }

    /// Restores a member that is a folder.
    pub fn restore(
        &mut self,
        name: &[u8],
        attributes: Attributes,
        queue: &mut Queue,
    ) -> Result<()> {
        if self.levels.iter().any(|level| self.path[..level.name_len] == *name) {
            self.enter(name, queue)?;
            return self.adopt(attributes, queue);
        }
        self.enter(split(name).0, queue)?;
        self.descend(name, Some(attributes), queue)
    }

    fn descend(
        &mut self,
        name: &[u8],
        mut attributes: Option<Attributes>,
        queue: &mut Queue,
    ) -> Result<()> {
        queue.settle(name);
        let is_guessed = self.has_met_gap && attributes.is_none();
        let (own_name, above) = (sys::name_from(split(name).1)?, self.last());
        let is_private = is_guessed || above.is_private;
        let starts_closed = attributes.is_some() || is_guessed || above.is_too_open;
        let access = if starts_closed { Access::Owner } else { Access::Default };
        let made = above.folder.make_folder(own_name, access);
        let is_new = made.is_ok();
        let folder = open_inner(&above.folder, own_name).map_err(|error| match made {
            Err(cause) if cause.kind() != io::ErrorKind::AlreadyExists => cause.into(),
            _ => error,
        })?;
        let is_own = is_new || above.is_own || queue.restored.contains(name);
        let may_be_too_open = above.is_too_open || self.too_open.contains(name);
        let is_too_open = !is_own && may_be_too_open && folder.own_status()?.mode & 0o011 != 0;
        let mut pending = PendingAttributes::Nothing;
        if is_new {
            if cfg!(target_os = "macos") && starts_closed {
                // An inherited ACL would let people in whatever the mode is.
                let _ = folder.with_file(|file| Ok(sys::make_private(file)));
            }
            self.guessed += u64::from(is_guessed);
            queue.restored.insert(name);
        } else if is_own {
            // Some tars come back to a folder. What it was given the first time must last.
            let status = folder.own_status()?;
            pending = PendingAttributes::ModeAndTime(status.mode, status.modified);
            let_in(&folder, status.mode);
        }
        if !is_new && !queue.restored.contains(name) && !self.swept.contains(name) {
            self.swept.insert(name);
            leftovers::sweep(&folder);
        }
        if let Some(attributes) = attributes.as_mut().filter(|_| is_own) {
            self.shield(attributes);
        }
        let folder = Arc::new(folder);
        self.levels.push(Level {
            folder,
            name_len: name.len(),
            is_own,
            is_too_open,
            is_private,
            pending,
        });
        self.path = name.to_vec();
        attributes.map_or(Ok(()), |attributes| self.adopt(attributes, queue))
    }

    /// Has the last level get `attributes`, unless it was there before and must stay as it is.
    fn adopt(&mut self, attributes: Attributes, queue: &mut Queue) -> Result<()> {
        self.last().is_private |= attributes.mode & 0o001 == 0;
        let (folder, rules) = (Arc::clone(&self.last().folder), &queue.rules);
        if !self.last().is_own && !rules.force {
            let status = folder.own_status()?;
            let is_closed = self.levels.len() > 1 && status.mode & 0o777 == 0o700;
            self.kept_private += u64::from(is_closed && attributes.mode & 0o077 != 0);
            if cfg!(unix) && attributes::is_more_open(&status, &attributes, rules) {
                self.last().is_too_open = true;
                self.too_open.insert(&self.path);
            }
            return Ok(());
        }
        let mut applied =
            folder.with_file(|file| Ok(attributes::take_over(&attributes, file, rules)))?;
        queue.restored.insert(&self.path);
        let waiting = || self.levels.iter().map(|level| level.pending.weight()).sum::<usize>();
        let pending = if !attributes.xattrs.is_empty() && waiting() > MAX_WAITING {
            let early = folder.with_file(|file| Ok(attributes::apply(&attributes, file, rules)))?;
            applied = applied.and(early.result);
            let_in(&folder, early.mode);
            PendingAttributes::ModeAndTime(early.mode, attributes.modified)
        } else {
            PendingAttributes::Attributes(attributes)
        };
        let last = self.last();
        (last.is_own, last.pending) = (true, pending);
        applied
    }

    fn leave(&mut self, queue: &mut Queue) {
        let Some(Level { folder, pending, .. }) = self.levels.pop() else { return };
        queue.add_folder(FinishedFolder { name: self.path.clone(), folder, pending });
        self.path.truncate(self.levels.last().map_or(0, |level| level.name_len));
    }

    /// Tells of the folders and members that are more private than the archive says.
    pub fn warn_of_private_modes(&self, archive: &str, top: &Path, reporter: &Reporter) {
        if self.guessed > 0 {
            let folders = count(self.guessed, "folder");
            reporter
                .warn(format_args!("{archive}: {folders} got mode 0700, as the real one is lost"));
        }
        if self.kept_private > 0 {
            reporter.warn(format_args!(
            "{}: kept mode 0700 on {}\nhint: if an earlier run was cut short, finish it with -f",
            show(top),
            count(self.kept_private, "existing folder")
        ));
        }
        if self.shielded > 0 {
            reporter.warn(format_args!(
                "{}: made {} private, as an existing folder is more open than the archive's\n\
                 hint: with -f, existing folders get the archive's modes",
                show(top),
                count(self.shielded, "member")
            ));
        }
    }

    /// Windows must know whether a symlink leads to a folder, but an archive from Unix does not say,
    /// and the target may come after the link. So such links are checked at the end.
    pub fn note_symlink(&mut self, Member { name, kind, attributes, .. }: &Member) {
        if cfg!(windows) && matches!(kind, Kind::Symlink(_)) && !attributes.is_folder_link {
            self.unsure_links.push(name.clone());
        }
    }

    fn correct_link_kinds(&mut self, queue: &mut Queue) {
        let mut links = std::mem::take(&mut self.unsure_links);
        // A link may lead to another that is corrected after it.
        while !links.is_empty() {
            queue.settle_all();
            let before = links.len();
            links.retain(|name| match self.correct_link_kind(name, queue) {
                Ok(is_corrected) => !is_corrected,
                Err(error) => {
                    queue.report(name, Err(error));
                    false
                }
            });
            if links.len() == before {
                break;
            }
        }
    }

    fn correct_link_kind(&mut self, name: &[u8], queue: &mut Queue) -> Result<bool> {
        if !queue.restored.contains(name) {
            return Ok(false);
        }
        let (above, own_name) = split(name);
        let (folder, own_name) = (self.enter(above, queue)?.0, sys::name_from(own_name)?);
        let time = folder.status(own_name)?.modified;
        let is_corrected = folder.correct_link_kind(own_name)?;
        if is_corrected {
            attributes::lacks(folder.set_link_time(own_name, time), "time")?;
        }
        Ok(is_corrected)
    }

    pub fn leave_all(mut self, queue: &mut Queue) {
        self.correct_link_kinds(queue);
        while !self.levels.is_empty() {
            self.leave(queue);
        }
    }

    /// Whether `name`, which is in the current folder, is another file than an earlier one that is
    /// spelled almost like it. If it is there, some folder on its way must list both spellings.
    pub fn tells_apart(&self, name: &[u8]) -> Result<bool> {
        for (level, part) in self.levels.iter().zip(parts(name)) {
            let part = sys::name_from(part)?;
            let key = folded(part);
            let alike = level.folder.entries()?.flatten().filter(|entry| folded(&entry.0) == key);
            if level.folder.status(part).is_err() || alike.count() > 1 {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Opens a folder that is there, and leaves the current one as it is.
    pub fn find(&self, name: &[u8]) -> Result<Arc<Folder>> {
        let is_above = |level: &&Level| {
            level.name_len == 0
                || matches!(name.strip_prefix(&self.path[..level.name_len]), Some([] | [b'/', ..]))
        };
        let nearest = self.levels.iter().rfind(is_above).context("the top has been left")?;
        parts(&name[nearest.name_len..]).try_fold(Arc::clone(&nearest.folder), |folder, part| {
            open_inner(&folder, sys::name_from(part)?).map(Arc::new)
        })
    }
}

fn open_inner(above: &Folder, name: &std::ffi::OsStr) -> Result<Folder> {
    above.open_folder(name).map_err(|error| match above.status(name).map(|status| status.kind) {
        Ok(FileKind::Symlink) => anyhow!("is a symlink, and nothing is restored through one"),
        Ok(FileKind::Folder) | Err(_) => error.into(),
        Ok(_) => anyhow!("is not a folder, and is never replaced by one"),
    })
}

/// Lets this user write in a folder that has `mode`. If this fails, so will the folder's members,
/// and their errors say why.
fn let_in(folder: &Folder, mode: u32) {
    if mode & 0o700 != 0o700 {
        let _ = folder.with_file(|file| sys::set_exact_mode(file, mode | 0o700));
    }
}
