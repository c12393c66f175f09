//! The members that are read in their turn: large files, files with holes or with other names, and
//! those that have changed while they were read ahead.
//!
//! A file that changes is read once more. A small file's first reading is simply dropped. That of a
//! large file has left by then, so the next header says what to make of it.

use std::sync::Arc;

use super::Packer;
use super::data::{Data, Reading};
use super::source::{Remark, Source};
use super::walk::{Entry, Place};
use crate::archive::member::{Fate, Kind, Member, split};
use crate::archive::tar::{padded, write_headers};
use crate::error::Result;
use crate::io::Buffer;
use crate::sys::Time;

/// Data this long gets zstd frames of its own, so that passing over it decompresses none of it.
const OWN_FRAMES_FROM: u64 = 1 << 20;
/// Where the symlink leads that other tars put in the place of a file with filler.
const NOT_PACKED_WHOLE: &[u8] = b"aegisx: this file could not be packed whole";

/// The first name of a file that has more.
pub(super) struct FirstName {
    name: Box<[u8]>,
    /// A number may go to a new file while the tree is read.
    looks: (u64, Time),
    names_to_come: u64,
}

impl Packer {
    pub(super) fn start_late_member(
        &mut self,
        entry: Entry,
        is_second_reading: bool,
    ) -> Result<()> {
        let mut source = match Source::open(&entry, &self.own_files) {
            Ok(source) => Source { is_second_reading, ..source },
            Err(remark) => {
                self.tell(&entry.path, remark);
                return Ok(());
            }
        };
        match self.earlier_name(&source) {
            Some(name) => source.make_link_to(name),
            None => source.find_holes(),
        }
        self.start_reading(entry, source)
    }

    fn start_reading(&mut self, entry: Entry, source: Source) -> Result<()> {
        let data = Data::new(source);
        if !data.source.is_small() {
            self.start_headers(&data.source.member, &[])?;
            self.has_own_frames = data.left >= OWN_FRAMES_FROM;
            self.data = Some((data, entry));
            return Ok(());
        }
        let mut bytes = Buffer::default();
        let (mut source, reading) = data.read_all(&mut bytes)?;
        match reading {
            Reading::Failed(error) => return self.give_up(&entry, source, error),
            Reading::Changed | Reading::Shrank(_) if !source.is_second_reading => {
                return self.read_again(entry, source);
            }
            Reading::Changed => source.member.kept_changing = true,
            Reading::Shrank(len) => source.member.cut(len),
            Reading::Sound | Reading::Grew => {}
        }
        self.start_headers(&source.member, &bytes[..padded(source.member.stored_len()) as usize])?;
        self.keep(&entry, source, &reading);
        Ok(())
    }

    /// For a large file, once all the bytes that its header has promised are out.
    pub(super) fn finish_reading(&mut self, entry: Entry, data: Data) -> Result<()> {
        let (mut source, reading) = data.finish();
        source.member.previous = Some(Fate::Replaced);
        match reading {
            Reading::Failed(error) => return self.give_up(&entry, source, error),
            Reading::Changed | Reading::Shrank(_) if !source.is_second_reading => {
                self.tell(&entry.path, Remark::PackedTwice);
                return self.read_again(entry, source);
            }
            Reading::Changed => self.start_headers(&self.changed_note(&entry, &source), &[])?,
            Reading::Shrank(len) => {
                self.start_headers(&filler_note(&source, Fate::Cut(len)), &[])?
            }
            Reading::Sound | Reading::Grew => {}
        }
        self.keep(&entry, source, &reading);
        Ok(())
    }

    fn read_again(&mut self, entry: Entry, mut source: Source) -> Result<()> {
        source.is_second_reading = true;
        match source.renew() {
            Ok(()) => self.start_reading(entry, source),
            Err(error) => self.give_up(&entry, source, error),
        }
    }

    fn give_up(&mut self, entry: &Entry, source: Source, error: std::io::Error) -> Result<()> {
        let has_member_out = source.member.previous.is_some();
        if has_member_out {
            self.start_headers(&filler_note(&source, Fate::Lost), &[])?;
        }
        self.tell(&entry.path, Remark::Unreadable(error));
        Ok(())
    }

    fn keep(&mut self, entry: &Entry, source: Source, reading: &Reading) {
        let Source { member, status, .. } = &source;
        if source.has_other_names()
            && !matches!(member.kind, Kind::HardLink(_))
            && matches!(reading, Reading::Sound | Reading::Grew)
            && let Some(id) = status.id.clone()
        {
            let (name, looks) = (member.name[..].into(), (status.len, status.modified));
            self.first_names.insert(id, FirstName { name, looks, names_to_come: status.links - 1 });
        }
        self.count(&entry.path, source.is_content);
        source.remarks(reading).for_each(|remark| self.tell(&entry.path, remark));
    }

    fn start_headers(&mut self, member: &Member, data: &[u8]) -> Result<()> {
        self.batch.bytes.truncate(self.batch_len);
        write_headers(member, &mut self.batch.bytes)?;
        self.batch.bytes.append(data)?;
        self.start_member(self.batch_len..self.batch.bytes.len());
        Ok(())
    }

    fn earlier_name(&mut self, source: &Source) -> Option<Vec<u8>> {
        let status = &source.status;
        let id = status.id.as_ref().filter(|_| source.has_other_names())?;
        let looks = (status.len, status.modified);
        let first = self.first_names.get_mut(id).filter(|first| first.looks == looks)?;
        first.names_to_come -= 1;
        match first.names_to_come {
            0 => Some(self.first_names.remove(id)?.name.into()),
            _ => Some(first.name.to_vec()),
        }
    }

    /// An entry that changes nothing for other tars: the file's folder once more. Only a file that
    /// was named by itself has none, and gets a hard link to itself, which not every tar likes.
    fn changed_note(&self, entry: &Entry, source: &Source) -> Member {
        let folder = match &entry.place {
            Place::In { folder, .. } if !entry.is_named => {
                let (place, name) = (Place::Folder(Arc::clone(folder)), split(&entry.name).0);
                let (path, name) = (entry.path.with_file_name(""), name.to_vec());
                Source::open(&Entry { place, path, name, is_named: false }, &self.own_files).ok()
            }
            _ => None,
        };
        let link = || bodiless(source, Kind::HardLink(entry.name.clone()));
        Member { previous: Some(Fate::Changed), ..folder.map_or_else(link, |it| it.member) }
    }
}

/// An entry that keeps other tars from leaving filler as the file.
fn filler_note(source: &Source, fate: Fate) -> Member {
    Member { previous: Some(fate), ..bodiless(source, Kind::Symlink(NOT_PACKED_WHOLE.to_vec())) }
}

fn bodiless(source: &Source, kind: Kind) -> Member {
    let mut attributes = source.member.attributes.clone();
    attributes.xattrs.clear();
    Member::new(source.member.name.clone(), kind, attributes)
}
