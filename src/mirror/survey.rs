//! Looks at each input and at its output, and says what tonight has to do about it.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;

use super::mirror::Mirror;
use super::on_disk::{data_len_at, header_at, tag_at};
use super::output::{OutputCheck, StoredAs};
use crate::companion::{is_encrypted, is_written_by_aegisx};
use crate::fs::identity::are_one;
use crate::fs::output::Target;
use crate::fs::paths::{descriptor_behind, folder_of, followed};
use crate::fs::rights::Rights;
use crate::fs::stamp::has_time;
use crate::mirror_record::{FileTag, Owner, Ownership, Place};
use crate::report::names::show;
use crate::select::{Found, Inventory, Origin, Request, jobs};
use crate::state::{Entry, Fingerprints};
use crate::sys::{self, Metadata};

/// The inputs of one run.
pub(super) struct Inputs<'a> {
    pub inventory: Inventory,
    pub request: Request<'a>,
}

impl Inputs<'_> {
    /// The input with this index, unless it is known to fail.
    pub fn file(&self, index: usize) -> Option<(&Path, Origin)> {
        match &self.inventory.inputs[index] {
            Found::File(path, origin) => Some((path, *origin)),
            Found::Job(_) => None,
        }
    }

    /// The path of its output, if that is a file.
    pub fn output(&self, index: usize) -> Option<PathBuf> {
        let (path, origin) = self.file(index)?;
        self.output_of(path, origin)
    }

    fn output_of(&self, path: &Path, origin: Origin) -> Option<PathBuf> {
        match self.inventory.target(path, origin, &self.request).ok()? {
            Target::Derived(output) => Some(output),
            Target::Named(named) if descriptor_behind(&named).is_none() => Some(followed(&named)),
            _ => None,
        }
    }
}

/// What was found for one input. A survey has one for each input of the inventory, in its order.
pub(super) struct Look {
    /// That of its output.
    pub place: Option<Place>,
    pub status: Status,
}

pub(super) enum Status {
    /// The state's entry with this index still holds.
    Current(u32),
    /// The input is stored, but its entry must be this one from now on.
    Refreshed(Box<Entry>),
    /// A walk has met it, and now it is gone.
    Vanished,
    Changed(Box<Change>),
}

#[derive(Default)]
pub(super) struct Change {
    pub input_time: Option<SystemTime>,
    pub input_len: u64,
    /// The encrypted file that the new output would replace.
    pub occupant: Option<Occupant>,
    /// Whether a file that aegisx did not write has the output's name.
    pub is_taken: bool,
    /// Whether a folder has the name that the output or a companion needs.
    pub is_blocked: bool,
    /// Whether it would replace an output that was made while a disk was mounted above it.
    pub is_under_lost_mount_point: bool,
    /// Whether another input's output has a name that some file system would take for the same.
    pub has_namesake: bool,
    /// Whether this file system does.
    pub is_shared: bool,
}

pub(super) struct Occupant {
    pub ownership: Ownership,
    pub tag: Option<FileTag>,
    pub time: Option<SystemTime>,
    /// Release 0.1 kept no record, so only these show that an unrecorded file was made from the input.
    pub has_input_time: bool,
    pub has_input_size: bool,
}

impl Look {
    pub fn change(&self) -> Option<&Change> {
        match &self.status {
            Status::Changed(change) => Some(change),
            _ => None,
        }
    }

    pub fn is_up_to_date(&self) -> bool {
        matches!(self.status, Status::Current(_) | Status::Refreshed(_))
    }

    /// Whether the mirror has an output of its own for this input, however old.
    pub fn has_own_output(&self) -> bool {
        let occupant = self.change().and_then(|change| change.occupant.as_ref());
        self.is_up_to_date() || occupant.is_some_and(|it| it.ownership == Ownership::Own)
    }
}

/// For an input that has not changed it takes two `stat` calls, and one more for each companion.
pub(super) fn survey(mirror: &Mirror, inputs: &Inputs, threads: usize) -> Result<Vec<Look>> {
    let prints = mirror.fingerprints();
    let surveyor =
        Surveyor { mirror, inputs, prints: &prints, check: OutputCheck::new(mirror, &prints)? };
    let looks = jobs::map(&inputs.inventory.inputs, threads, |found| surveyor.look(found));
    // Whatever could not be looked at gets a job, which then says why.
    let unknown = || Look { place: None, status: Status::Changed(Box::default()) };
    let mut looks: Vec<_> = looks.into_iter().map(|look| look.unwrap_or_else(unknown)).collect();
    mark_namesakes(&mut looks, inputs, mirror);
    Ok(looks)
}

/// The name of an output in the state.
pub(super) fn name_in_state(mirror: &Mirror, prints: &Fingerprints, output: &Path) -> u64 {
    if mirror.top.is_some() { prints.of(mirror.relative(output)) } else { prints.of_path(output) }
}

struct Surveyor<'a> {
    mirror: &'a Mirror<'a>,
    inputs: &'a Inputs<'a>,
    prints: &'a Fingerprints,
    check: OutputCheck<'a>,
}

impl Surveyor<'_> {
    fn look(&self, found: &Found) -> Option<Look> {
        let &Found::File(ref path, origin) = found else { return None };
        let output = self.inputs.output_of(path, origin)?;
        let place = self.mirror.place(&output);
        let input = match sys::metadata(path) {
            Err(error)
                if error.kind() == ErrorKind::NotFound && matches!(origin, Origin::Walked(_)) =>
            {
                return Some(Look { place: Some(place), status: Status::Vanished });
            }
            input => input.ok().filter(Metadata::is_file),
        };
        let existing = sys::symlink_metadata(&output).ok();
        let index = self.mirror.state.find(name_in_state(self.mirror, self.prints, &output));
        if let (Some(index), Some(input), Some(existing)) = (index, &input, &existing)
            && let Some(status) = self.if_up_to_date(index, (path, input), (&output, existing))
        {
            return Some(Look { place: Some(place), status });
        }
        let is_folder = |place: PathBuf| sys::symlink_metadata(place).is_ok_and(|it| it.is_dir());
        let change = Change {
            input_time: input.as_ref().and_then(|input| input.modified().ok()),
            input_len: input.as_ref().map_or(0, Metadata::len),
            is_taken: existing.as_ref().is_some_and(|it| {
                !it.is_dir() && is_written_by_aegisx(&output, it).is_ok_and(|is| !is)
            }),
            is_blocked: existing.as_ref().is_some_and(Metadata::is_dir)
                || self.check.companion_places(&output).any(is_folder),
            occupant: (existing.filter(|it| it.is_file() && it.len() > 0)).and_then(|existing| {
                self.occupant(
                    (&output, &existing),
                    self.mirror.owners.of(origin, path),
                    index,
                    input.as_ref(),
                )
            }),
            ..Change::default()
        };
        Some(Look { place: Some(place), status: Status::Changed(change.into()) })
    }

    fn if_up_to_date(
        &self,
        index: usize,
        (path, input): (&Path, &Metadata),
        (output, existing): (&Path, &Metadata),
    ) -> Option<Status> {
        let entry = self.mirror.state.entries[index];
        let stored = StoredAs::from(entry.stored);
        let now =
            self.prints.if_unchanged(entry.input, path, input).filter(|_| existing.is_file())?;
        let mut quick_print = stored.quick_print;
        let seen = self.check.quick_print(output, existing);
        if !self.is_same_output(output, seen, quick_print) {
            // A rekey, a repair or a copy of the whole mirror leaves the output good.
            let header = self.check.header_if_alike(output)?;
            let is_same =
                self.check.header_print(&header, stored.slot_count as usize) == stored.header_print;
            (is_same && has_time(existing, input.modified().ok()?)).then_some(())?;
            let seen = self.with_input_mode(path, input, output).unwrap_or(seen);
            quick_print = self.check.with_tag(seen, FileTag::of(header.file_id()));
        } else if now.inode == entry.input.inode {
            return Some(Status::Current(index as u32));
        }
        let stored = StoredAs { quick_print, ..stored }.into();
        Some(Status::Refreshed(Entry { input: now, stored, ..entry }.into()))
    }

    /// On FAT, `stat` may say the same of an older output that has come back from a copy of the mirror. The
    /// record has come back with it, and does not have the newer output's tag.
    fn is_same_output(&self, output: &Path, seen: u64, stored: u64) -> bool {
        match self.mirror.top {
            Some(_) => self
                .mirror
                .record
                .tags_of(self.mirror.place(output))
                .any(|tag| self.check.with_tag(seen, tag) == stored),
            None => seen == stored,
        }
    }

    /// Gives the output its input's mode again, where a copy has changed that. Returns the new print.
    fn with_input_mode(&self, path: &Path, input: &Metadata, output: &Path) -> Option<u64> {
        let rights = Rights::of(input)?.limited_to(sys::allowed_by_acl_at(path));
        (!self.mirror.sealer.rules.is_dry).then(|| rights.give_at(output))?.ok()?;
        Some(self.check.quick_print(output, &sys::symlink_metadata(output).ok()?))
    }

    /// Nothing, if the file is no encrypted one. The rules for all outputs then protect it.
    fn occupant(
        &self,
        (output, existing): (&Path, &Metadata),
        owner: Owner,
        index: Option<usize>,
        input: Option<&Metadata>,
    ) -> Option<Occupant> {
        let header = header_at(output);
        if header.is_none() && !is_encrypted(output).ok()? {
            return None;
        }
        let tag = header.as_ref().map(|header| FileTag::of(header.file_id()));
        let stored = index.map(|index| StoredAs::from(self.mirror.state.entries[index].stored));
        let has_input_time =
            input.and_then(|it| it.modified().ok()).is_some_and(|time| has_time(existing, time));
        let is_in_state = header.as_ref().zip(stored).is_some_and(|(header, stored)| {
            stored.owner == owner
                && self.check.header_print(header, stored.slot_count as usize)
                    == stored.header_print
        });
        let ownership =
            match self.mirror.record.ownership(self.mirror.place(output), owner, tag, existing) {
                // The user has named this very file.
                _ if !self.inputs.request.derives_names() => Ownership::Own,
                // A run that is killed may not have added an output beside its input to the state.
                _ if self.mirror.top.is_none() && has_input_time => Ownership::Own,
                Ownership::Unrecorded if is_in_state => Ownership::Own,
                ownership => ownership,
            };
        let input = input.filter(|_| ownership == Ownership::Unrecorded);
        Some(Occupant {
            ownership,
            tag,
            time: existing.modified().ok(),
            has_input_time,
            has_input_size: input.is_some_and(|input| data_len_at(output) == Some(input.len())),
        })
    }
}

/// Two inputs with one output would take turns at it from night to night. On some file systems `a`
/// and `A` are such a pair.
fn mark_namesakes(looks: &mut [Look], inputs: &Inputs, mirror: &Mirror) {
    let mut order: Vec<_> =
        (0..looks.len() as u32).filter(|&it| looks[it as usize].place.is_some()).collect();
    let folded = |index: &u32| looks[*index as usize].place.map(|place| place.folded);
    order.sort_unstable_by_key(folded);
    let groups = order.chunk_by(|a, b| folded(a) == folded(b)).filter(|group| group.len() > 1);
    let groups: Vec<Vec<_>> =
        groups.map(|group| group.iter().map(|&it| it as usize).collect()).collect();
    for group in groups {
        let describe = |&index: &usize| {
            inputs.output(index).map(|path| (index, looks[index].place, tag_at(&path), path))
        };
        let outputs: Vec<_> = group.iter().filter_map(describe).collect();
        for (index, place, tag, path) in &outputs {
            // Each payload has a tag of its own, which mostly spares a listing of the folder.
            let mut others = outputs.iter().filter(|other| other.0 != *index);
            let is_shared =
                others.any(|other| other.1 == *place || other.2 == *tag && are_one(path, &other.3));
            let status = &mut looks[*index].status;
            if is_shared && !matches!(status, Status::Changed(_)) {
                *status = Status::Changed(Box::default());
            }
            if let Status::Changed(change) = status {
                (change.has_namesake, change.is_shared) = (true, is_shared);
            }
        }
        if let [(_, one, _, a), (_, other, _, b), ..] = &outputs[..]
            && one != other
            && sys::is_cloud_mount(folder_of(a))
        {
            let (a, b) = (show(a), show(b));
            mirror
                .reporter
                .warn(format_args!("{a}: this cloud's server may take it and {b} for one file"));
        }
    }
}
