//! Restores members under one folder, and nowhere else.
//!
//! This thread reads the archive, makes folders and decides where each member goes. Workers write.

mod attributes;
mod batch;
mod deferred_links;
mod hard_links;
mod name_set;
mod names;
mod preview;
mod privileges;
mod queue;
mod rules;
mod stage;
mod tree;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::{Context, Result, anyhow, ensure};

use self::batch::SmallMember;
use self::deferred_links::DeferredLinks;
use self::name_set::NameSet;
pub(crate) use self::names::NameOptions;
use self::names::Namer;
pub(super) use self::names::check_name;
pub(super) use self::preview::preview;
use self::privileges::Privileges;
use self::queue::Queue;
pub(crate) use self::rules::Options;
use self::rules::Rules;
use self::stage::{IS_PROTECTED, MemberResult, Place, StagedMember};
use self::tree::Tree;
use super::index::Selection;
use super::member::{
    ACL, Kind, Member, ReadFault, WAS_UNREADABLE, ancestors, keeps_xattr, normalized, parts, shown,
    split,
};
use super::read::OpenArchive;
use super::reader::Members;
use super::wanted::Wanted;
use crate::fs::entry::Entry;
use crate::fs::identity::FileMap;
use crate::fs::paths::folded_bytes;
use crate::io::Buffer;
use crate::report::names::{count, show};
use crate::setup::Setup;
use crate::sys;
use crate::work::Task;

/// A larger file is written a piece at a time, while the next is decrypted.
const MAX_SMALL_LEN: u64 = 256 << 10;
/// With a glob, every folder may lie above a wanted member, and only so many can be remembered.
const MAX_ABOVE_WEIGHT: usize = 32 << 20;
/// Large enough that waking a worker for each counts for little.
const PIECE_LEN: usize = 1 << 20;

/// Restores the wanted members of `archive` under the folder `top`.
pub(super) fn unpack(
    archive: OpenArchive,
    top: &Path,
    names: NameOptions,
    options: Options,
    setup: &Setup,
) -> Result<()> {
    let OpenArchive { name: archive, members, wanted, own_files, .. } = archive;
    sys::unmask_owner();
    let tree = Tree::open(top, options.is_synced).with_context(|| show(top))?;
    let privileges = Privileges::new(options.same_permissions);
    let rules = Rules::new(options, own_files, tree.top());
    let mut protected = FileMap::default();
    rules.protected.iter().for_each(|file| protected.insert(file, ()));
    let top_mode = tree.top().own_status().with_context(|| show(top))?.mode;
    let mut run = Unpacking {
        archive,
        top,
        protected,
        members,
        wanted,
        names: Namer::new(names, top_mode),
        above_weight: 0,
        tree,
        queue: Queue::new(rules, setup.threads, &setup.reporter),
        pieces: Default::default(),
        folded_names: NameSet::default(),
        deferred_links: DeferredLinks::default(),
        privileges,
        lost_xattrs: 0,
    };
    let ended = run.each_member(Unpacking::take, None, true);
    let ended = ended.and(run.restore_deferred_links());
    run.names.warn(archive, &setup.reporter);
    let Unpacking { tree, mut queue, wanted, privileges, lost_xattrs, .. } = run;
    let reporter = &setup.reporter;
    tree.warn_of_private_modes(archive, top, reporter);
    tree.leave_all(&mut queue);
    queue.settle_all();
    if let Err(error) = queue.rules.syncs.finish().context("could not be synced") {
        queue.reporter.error(&error.context(show(top)));
    }
    let lost_groups = queue.rules.lost_groups.load(Ordering::Relaxed);
    if queue.rules.were_ignored.load(Ordering::Relaxed) {
        reporter
            .warn(format_args!("{}: this file system has not kept every mode and time", show(top)));
    }
    privileges.sum_up(archive, reporter);
    for (number, what) in [
        (lost_groups, "the group, and the rights that depend on it,"),
        (lost_xattrs, "ACLs, or extended attributes that belong to the system,"),
    ] {
        if number > 0 {
            reporter
                .warn(format_args!("{archive}: dropped {what} from {}", count(number, "member")));
        }
    }
    match ended {
        Ok(()) => wanted.report_missing(reporter),
        Err(error) => queue.reporter.error(&error),
    }
    Ok(())
}

struct Unpacking<'a> {
    archive: &'a str,
    top: &'a Path,
    /// The protected files by name, for file systems that give each spelling of a name its own inode.
    protected: FileMap<()>,
    members: Members<'a>,
    wanted: Wanted,
    names: Namer,
    /// About how much memory the folders take that may lie above a wanted member.
    above_weight: usize,
    tree: Tree,
    queue: Queue,
    /// For a large file: one piece is written while the other is filled.
    pieces: [Buffer; 2],
    /// With `-f`: the names so far, without the differences that some file system ignores.
    folded_names: NameSet,
    deferred_links: DeferredLinks,
    privileges: Privileges,
    lost_xattrs: u64,
}

impl Unpacking<'_> {
    /// Calls `step` with each member. It reports what is wrong with one member itself, and returns an
    /// error only if the archive cannot be read on. It looks for the wanted members,
    /// or else for the `originals` of hard links.
    fn each_member(
        &mut self,
        step: fn(&mut Self, Member) -> Result<()>,
        originals: Option<&dyn Selection>,
        reports_gaps: bool,
    ) -> Result<()> {
        loop {
            let on_gap = |gap: anyhow::Error| {
                self.tree.has_met_gap = true;
                if reports_gaps {
                    self.queue.reporter.error(&gap.context(self.archive.to_owned()));
                }
            };
            let Some(member) = self
                .members
                .next(originals.unwrap_or(&self.wanted), on_gap)
                .with_context(|| self.archive.to_owned())?
            else {
                return Ok(());
            };
            step(self, member)?;
        }
    }

    fn take(&mut self, mut member: Member) -> Result<()> {
        let source = normalized(&member.name);
        if self.wanted.takes(&source) {
            match self.names.assign(&source, &mut member) {
                Ok(Some(name)) => {
                    self.deferred_links.cancel(&name);
                    self.names.shield(&name, &mut member);
                    return self.restore(Member { name, ..member });
                }
                Ok(None) => {}
                Err(error) => self.queue.reporter.member_error(&error.context(shown(&member.name))),
            }
        } else if member.kind == Kind::Folder
            && self.wanted.lies_above_one(&source)
            && let Some(name) = self.names.assign_above(&source, &mut member)
        {
            self.remember_folder(name, member);
        }
        Ok(())
    }

    /// Keeps the attributes of a folder that is made only if a wanted member turns up in it.
    fn remember_folder(&mut self, name: Vec<u8>, mut folder: Member) {
        self.names.shield(&name, &mut folder);
        self.drop_privileges(&mut folder);
        self.above_weight += name.len() + folder.attributes.weight() + 192;
        if self.above_weight > MAX_ABOVE_WEIGHT {
            self.tree.above_wanted.retain(|other, _| ancestors(&name).any(|above| above == other));
            // If the tar comes back to a forgotten folder, that is made private.
            (self.above_weight, self.tree.has_met_gap) = (0, true);
        }
        self.tree.above_wanted.insert(name, folder.attributes);
    }

    /// Takes from `member` the privileges and the extended attributes that it does not get.
    fn drop_privileges(&mut self, member: &mut Member) {
        self.privileges.filter(member, &self.queue.reporter);
        let Member { attributes, kind, .. } = member;
        if !keeps_xattr(ACL.as_bytes()) {
            attributes.mode = attributes.mode_without_acl();
        }
        let xattrs = attributes.xattrs.len();
        attributes.xattrs.retain(|(name, _)| keeps_xattr(name));
        if !matches!(kind, Kind::HardLink(_)) {
            self.lost_xattrs +=
                u64::from(attributes.xattrs.len() != xattrs || attributes.lacks_acl);
        }
    }

    /// `member` has a normalized name that stays under the top.
    fn restore(&mut self, mut member: Member) -> Result<()> {
        self.drop_privileges(&mut member);
        self.tree.note_symlink(&member);
        let name = member.name.clone();
        let outcome = match &member.kind {
            Kind::Folder => {
                let result = self.tree.restore(&name, member.attributes, &mut self.queue);
                self.queue.report(&name, result);
                return Ok(());
            }
            Kind::CharacterDevice(..) | Kind::BlockDevice(..) => {
                Err(anyhow!("refused: it is a device"))
            }
            Kind::Unknown => Err(anyhow!("refused: it is of an unknown type")),
            Kind::HardLink(original) => match self.hard_link(&name, original) {
                Ok(false) => return Ok(()),
                linked => linked.map(|_| Ok(())),
            },
            Kind::File | Kind::Symlink(_) | Kind::Fifo => {
                match self.place(&name).map(|place| self.write(member, place)) {
                    Ok(Ok(Some(outcome))) => outcome,
                    Ok(Ok(None)) => return Ok(()),
                    Ok(Err(error)) => return self.lose(&name, error),
                    Err(error) => Err(error),
                }
            }
        };
        self.queue.record(&name, outcome);
        Ok(())
    }

    /// Reports a member whose data cannot be read.
    fn lose(&mut self, name: &[u8], error: anyhow::Error) -> Result<()> {
        self.queue.restored.remove(name);
        let lost = format!("{}: {} is lost", self.archive, shown(name));
        if !self.members.can_go_on() {
            return Err(error.context(format!("{lost}, and all after it")));
        }
        self.queue.reporter.error(&error.context(lost));
        Ok(())
    }

    fn place(&mut self, name: &[u8]) -> Result<Place> {
        ensure!(!name.is_empty(), "refused: only a folder can have that name");
        let (above, own_name) = split(name);
        let own_name = sys::name_from(own_name)?;
        let (folder, is_own) = self.tree.enter(above, &mut self.queue)?;
        self.queue.settle(name);
        // Of two members with one name, the later is the newer.
        let is_repeat = self.queue.restored.contains(name);
        if self.queue.rules.force && !is_repeat {
            self.refuse_other_spellings(name)?;
        }
        let may_replace = self.queue.rules.force || is_repeat;
        let is_private = self.tree.is_private();
        Ok(Place {
            entry: Entry::within(folder, own_name),
            may_replace,
            may_be_taken: !is_own,
            is_private,
        })
    }

    /// Keeps `-f` off files that only the file system takes to have this name.
    fn refuse_other_spellings(&mut self, name: &[u8]) -> Result<()> {
        let path = parts(name).try_fold(self.top.to_owned(), |path, part| {
            sys::name_from(part).map(|it| path.join(it))
        })?;
        let protected = self.protected.get_by_name(&path).or(self.protected.get_in_cloud(&path));
        ensure!(protected.is_none(), IS_PROTECTED);
        let key = folded_name(name);
        if self.folded_names.contains(key.as_bytes()) {
            self.queue.settle_all();
            ensure!(
                self.tree.tells_apart(name)?,
                "to this file system, it has the name of an earlier member"
            );
        }
        self.folded_names.insert(key.as_bytes());
        Ok(())
    }

    /// Returns None for a member that is left to a worker, or that the next member replaces. An error
    /// is one of reading the archive.
    fn write(&mut self, mut member: Member, mut place: Place) -> Result<Option<MemberResult>> {
        if !matches!(member.kind, Kind::Symlink(_)) {
            self.tree.shield(&mut member.attributes);
        }
        place.is_private |= member.attributes.mode & 0o004 == 0;
        if member.len > MAX_SMALL_LEN || member.extents.is_some() {
            let staged = self.write_in_pieces(&member, place)?;
            if let Some(fault @ (ReadFault::Replaced | ReadFault::Lost)) =
                self.members.conclude(&mut member)
            {
                return Ok(self.discard(&member.name, fault));
            }
            return Ok(Some(staged.and_then(|mut staged| {
                staged.finish(&member, &self.queue.rules)?;
                staged.commit_alone()
            })));
        }
        let bytes = self.queue.bytes();
        let start = bytes.len();
        self.members.read(bytes, member.len as usize).inspect_err(|_| bytes.truncate(start))?;
        if let Some(fault @ (ReadFault::Replaced | ReadFault::Lost)) =
            self.members.conclude(&mut member)
        {
            bytes.truncate(start);
            return Ok(self.discard(&member.name, fault));
        }
        let data = start..start + member.len as usize;
        self.queue.add(SmallMember { member, place, data });
        Ok(None)
    }

    /// Drops a member that `pack` has taken back. It never gets a name, and so replaces nothing.
    fn discard(&mut self, name: &[u8], fault: ReadFault) -> Option<MemberResult> {
        self.folded_names.remove(folded_name(name).as_bytes());
        (fault == ReadFault::Lost).then(|| Err(anyhow!("not restored: {WAS_UNREADABLE}")))
    }

    /// The outer error is the archive's, and the inner one the file's.
    fn write_in_pieces(&mut self, member: &Member, place: Place) -> Result<Result<StagedMember>> {
        let rules = Arc::clone(&self.queue.rules);
        let [mut piece, other] = std::mem::take(&mut self.pieces);
        let mut writing = Task::Done((StagedMember::create(place, &rules), other));
        let mut read = Ok(());
        'extents: for extent in member.stored_extents() {
            for offset in extent.clone().step_by(PIECE_LEN) {
                if matches!(writing, Task::Done((Err(_), _))) {
                    break 'extents;
                }
                piece.clear();
                read = self
                    .members
                    .read(&mut piece, (extent.end - offset).min(PIECE_LEN as u64) as usize);
                if read.is_err() {
                    break 'extents;
                }
                let (staged, free) = writing.wait();
                let full = std::mem::replace(&mut piece, free);
                writing = match staged {
                    Ok(mut staged) => self.queue.pool().start(move || {
                        (staged.write(offset, &full, extent.end).map(|()| staged), full)
                    }),
                    failed => Task::Done((failed, full)),
                };
            }
        }
        let (staged, other) = writing.wait();
        self.pieces = [piece, other];
        read.map(|()| staged)
    }
}

fn folded_name(name: &[u8]) -> String {
    parts(name).map(folded_bytes).collect::<Vec<_>>().join("/")
}
