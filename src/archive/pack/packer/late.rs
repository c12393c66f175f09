//! Late members are not read ahead, but in their turn: large files, files with holes or with other
//! names, and files that have changed while they were read ahead.
//!
//! A file that changes is read once more. A small file's first reading is simply dropped. That of a
//! large file has been written by then, so the next header says what to make of it.

use std::sync::Arc;

use super::Packer;
use crate::archive::member::{Kind, Member, ReadFault, split};
use crate::archive::pack::data::{Data, Reading};
use crate::archive::pack::facts;
use crate::archive::pack::log::Remark;
use crate::archive::pack::source::OpenEntry;
use crate::archive::pack::walk::{Entry, Place};
use crate::archive::tar::{padded, write_headers};
use crate::error::Result;
use crate::io::Buffer;

/// A file that was padded with filler is followed by a symlink to this text, which other tars then
/// put in its place.
const NOT_PACKED_WHOLE: &[u8] = b"aegisx: this file could not be packed whole";

impl Packer {
    pub(super) fn start_late_member(
        &mut self,
        entry: Entry,
        is_second_reading: bool,
    ) -> Result<()> {
        let mut source = match OpenEntry::open(&entry, &self.known) {
            Ok(source) => OpenEntry { is_second_reading, ..source },
            Err(Remark::BecameFolder) => {
                self.walk.look_again(entry);
                return Ok(());
            }
            Err(remark) => {
                if let Remark::Vanished = remark {
                    self.walk.look_for(&entry);
                }
                self.remark(&entry.path, remark);
                return Ok(());
            }
        };
        let is_link = self.links.link(&mut source, self.known.baseline.as_deref());
        if source.earlier.is_some() {
            return self.pass_over(&entry, source);
        }
        source.take_print(&entry.path, &self.known);
        if !is_link {
            source.find_holes();
        }
        self.start_reading(entry, source)
    }

    fn start_reading(&mut self, entry: Entry, source: OpenEntry) -> Result<()> {
        let data = Data::new(source);
        if !data.source.is_small() {
            let member = data.source.member.clone();
            self.data = Some((data, entry));
            return self.start_headers(&member, &[]);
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

    /// Judges the reading of a large file, once all the bytes that its header has promised are out.
    pub(super) fn finish_reading(&mut self, entry: Entry, data: Data) -> Result<()> {
        let (mut source, reading) = data.finish();
        source.member.previous = Some(ReadFault::Replaced);
        match reading {
            Reading::Failed(error) => return self.give_up(&entry, source, error),
            Reading::Changed | Reading::Shrank(_) if !source.is_second_reading => {
                self.remark(&entry.path, Remark::PackedTwice);
                return self.read_again(entry, source);
            }
            Reading::Changed => self.start_headers(&self.changed_note(&entry, &source), &[])?,
            Reading::Shrank(len) => {
                self.start_headers(&filler_note(&source, ReadFault::Cut(len)), &[])?
            }
            Reading::Sound | Reading::Grew => {}
        }
        self.keep(&entry, source, &reading);
        Ok(())
    }

    fn read_again(&mut self, entry: Entry, mut source: OpenEntry) -> Result<()> {
        source.is_second_reading = true;
        match source.renew() {
            Ok(()) => self.start_reading(entry, source),
            Err(error) => self.give_up(&entry, source, error),
        }
    }

    fn give_up(&mut self, entry: &Entry, source: OpenEntry, error: std::io::Error) -> Result<()> {
        let has_member_out = source.member.previous.is_some();
        if has_member_out {
            self.start_headers(&filler_note(&source, ReadFault::Lost), &[])?;
        }
        self.remark(&entry.path, Remark::Unreadable(error));
        Ok(())
    }

    /// Records a reading that stays in the archive.
    fn keep(&mut self, entry: &Entry, source: OpenEntry, reading: &Reading) {
        if matches!(reading, Reading::Sound | Reading::Grew) {
            self.links.remember(&source);
        }
        if entry.is_named && source.member.kind == Kind::Folder {
            facts::add_named_folder(&mut self.layout, &entry.path);
        }
        self.log.packed(&entry.path, source.is_content);
        let print = source.print.filter(|_| matches!(reading, Reading::Sound));
        self.count_stored(&source.member, &entry.path, source.is_content, print);
        reading.remarks(source).for_each(|remark| self.remark(&entry.path, remark));
    }

    /// Makes the headers of `member` the next bytes of the tar, followed by `data`.
    fn start_headers(&mut self, member: &Member, data: &[u8]) -> Result<()> {
        self.batch.bytes.truncate(self.batch_len);
        write_headers(member, &mut self.batch.bytes)?;
        self.batch.bytes.append(data)?;
        self.start_member(member.clone(), self.batch_len..self.batch.bytes.len())
    }

    /// An entry that changes nothing for other tars: the file's folder once more. Only a file that
    /// was named by itself has none, and gets a hard link to itself, which not every tar likes.
    fn changed_note(&self, entry: &Entry, source: &OpenEntry) -> Member {
        let folder = match &entry.place {
            Place::In { folder, .. } if !entry.is_named => {
                let (place, name) = (Place::Folder(Arc::clone(folder)), split(&entry.name).0);
                let (path, name) = (entry.path.with_file_name(""), name.to_vec());
                OpenEntry::open(&Entry::new(place, path, name), &self.known).ok()
            }
            _ => None,
        };
        let link = || bodiless(source, Kind::HardLink(entry.name.clone()));
        Member { previous: Some(ReadFault::Changed), ..folder.map_or_else(link, |it| it.member) }
    }
}

/// An entry that keeps other tars from leaving filler as the file.
fn filler_note(source: &OpenEntry, fault: ReadFault) -> Member {
    Member { previous: Some(fault), ..bodiless(source, Kind::Symlink(NOT_PACKED_WHOLE.to_vec())) }
}

fn bodiless(source: &OpenEntry, kind: Kind) -> Member {
    let mut attributes = source.member.attributes.clone();
    attributes.xattrs.clear();
    Member::new(source.member.name.clone(), kind, attributes)
}
