//! Gives each member its offset in the tar, and puts the index into headers.
//!
//! Nothing but a member can end a tar that every program reads. So the index goes into repeats of
//! the archive's first folder. An archive with no folder has its last member hold the end of the
//! index, which is why small members are held back there until the next one comes. A backup cannot do
//! without its index, so there an empty folder is made up instead.

use super::frames::Frames;
use crate::archive::index::{Entry, Fact, IndexWriter, NightFacts, Records};
use crate::archive::member::{Attributes, Kind, Member};
use crate::archive::tar::{self, BLOCK, END, Marker, padded};
use crate::error::Result;
use crate::io::Buffer;

/// The index is kept for the end, where one read gets it all, unless it grows longer than this.
const MAX_WAITING_LEN: usize = 8 << 20;
/// The same with no folder, where all that waits at the end must fit in one header.
const MAX_WAITING_LEN_WITHOUT_FOLDER: usize = 64 << 10;
/// A header that has more records than this gets none of the index.
const MAX_OWN_RECORDS_LEN: usize = 128 << 10;
/// An archive with fewer members keeps their order, even if that leaves it with no index.
const MIN_MEMBERS_TO_REORDER: usize = 16;
/// Only this many of the last paths can change their order.
const MAX_REORDERED: usize = 64;

const MADE_UP_FOLDER: &[u8] = b".aegisx-index";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Alone,
    /// The first archive of a backup's chain.
    Full,
    /// It holds only what has changed, and its index describes the whole tree.
    Incremental,
}

/// One entry of the tar.
pub(super) struct Piece<'a> {
    pub member: Member,
    /// Its headers, and its data if that is small.
    pub bytes: &'a mut [u8],
    /// How many bytes of data are to follow those.
    pub streamed_len: u64,
}

pub(super) struct Layout {
    form: Form,
    pub marker: Marker,
    index: IndexWriter,
    /// The unchanged folders above the latest member that have no headers in this tar yet.
    above: Vec<Member>,
    /// The offset of the latest member.
    pub latest: u64,
    /// The offset of the next member.
    offset: u64,
    member_count: usize,
    /// How many paths were named. With no folder among them, that many members are to be expected.
    path_count: usize,
    /// The headers of the folder that is repeated to hold the index.
    folder: Option<Buffer>,
    /// The small member that is held back while there is no such folder, and its bytes.
    held: Option<Member>,
    held_bytes: Buffer,
    /// Whether members take blocks of the index until none is left.
    is_draining: bool,
    has_ended: bool,
    /// Whether it is a night that lacks files.
    is_incomplete: bool,
    pub frames: Frames,
}

impl Layout {
    pub fn new(path_count: usize, form: Form) -> anyhow::Result<Self> {
        Ok(Self {
            marker: Marker::new()?,
            form,
            index: match form {
                Form::Incremental => IndexWriter::incremental(),
                Form::Alone | Form::Full => IndexWriter::default(),
            },
            above: Vec::new(),
            latest: 0,
            offset: 0,
            member_count: 0,
            path_count,
            folder: None,
            held: None,
            held_bytes: Buffer::default(),
            is_draining: false,
            has_ended: false,
            is_incomplete: false,
            frames: Frames::default(),
        })
    }

    pub fn add_fact(&mut self, fact: Fact) {
        self.index.add_fact(fact);
    }

    pub fn set_night(&mut self, night: &NightFacts) {
        self.index.set_night(night);
        self.is_incomplete = !night.is_complete;
    }

    /// Takes the entry of a member that an earlier archive holds.
    pub fn add_unchanged(&mut self, entry: Entry, output: &mut Buffer) -> Result<()> {
        self.keep_folders_above(&entry.member.name);
        if entry.member.kind == Kind::Folder {
            if self.folder.is_none() {
                self.folder = Some(headers_of(&entry.member)?);
            }
            self.above.push(entry.member.clone());
        }
        self.index.add_unchanged(entry);
        // There may be no member for a long time that could take the blocks.
        while self.index.waiting_len() > MAX_WAITING_LEN {
            let mut carrier = self.carrier()?;
            self.frames.end_at(self.offset);
            self.marker.stamp(&mut carrier, self.offset);
            let records = self.index.take_blocks(self.records_end(&carrier));
            self.write_with(&carrier, records, output)?;
        }
        Ok(())
    }

    fn keep_folders_above(&mut self, name: &[u8]) {
        let is_above = |folder: &[u8]| {
            folder.is_empty() || matches!(name.strip_prefix(folder), Some([b'/', ..]))
        };
        self.above.retain(|folder| is_above(&folder.name));
    }

    /// A reader that has no index needs the folders above a member, since they may be what keeps it
    /// private. The index has them already, and so gets no entries for these headers.
    fn repeat_folders_above(&mut self, name: &[u8], output: &mut Buffer) -> Result<()> {
        self.keep_folders_above(name);
        for folder in std::mem::take(&mut self.above) {
            let mut headers = self.with_start(headers_of(&folder)?)?;
            self.frames.start_member(self.offset, &headers, 0, 0);
            self.marker.stamp(&mut headers, self.offset);
            self.offset += headers.len() as u64;
            output.append(&headers)?;
        }
        Ok(())
    }

    fn is_at_start_of_incremental(&self) -> bool {
        self.offset == 0 && self.form == Form::Incremental
    }

    /// The next entry, with the comment that the first one of an incremental archive has.
    fn with_start(&self, entry: Buffer) -> Result<Buffer> {
        if self.is_at_start_of_incremental() {
            tar::as_start_of_incremental(&entry)
        } else {
            Ok(entry)
        }
    }

    fn carrier(&self) -> Result<Buffer> {
        let attributes = Attributes { mode: 0o700, ..Attributes::default() };
        self.with_start(match &self.folder {
            Some(folder) => tar::as_index_carrier(folder)?,
            None => tar::as_index_carrier(&headers_of(&Member::new(
                MADE_UP_FOLDER.into(),
                Kind::Folder,
                attributes,
            ))?)?,
        })
    }

    /// Takes the next entry. The tar goes on with what this adds to `output`, and then with the
    /// piece's own bytes, if this returns `true`.
    pub fn add(&mut self, piece: Piece, output: &mut Buffer) -> Result<bool> {
        self.member_count += 1;
        let has_room = has_room(piece.bytes);
        if self.folder.is_none() && piece.member.kind == Kind::Folder && has_room {
            self.folder = Some(Buffer::copy_of(piece.bytes)?);
        }
        // Nothing may come between a file and the entry that reports a fault in it.
        if piece.member.previous.is_some() {
            return self.place(piece, output);
        }
        if self.form != Form::Alone {
            self.repeat_folders_above(&piece.member.name, output)?;
            if !self.is_at_start_of_incremental() {
                return self.place(piece, output);
            }
            let mut bytes = tar::as_start_of_incremental(piece.bytes)?;
            if self.place(Piece { bytes: &mut bytes, ..piece }, output)? {
                output.append(&bytes)?;
            }
            return Ok(false);
        }
        let can_be_last = self.folder.is_none() && piece.streamed_len == 0 && has_room;
        // A large file cannot be last, so near the end it overtakes the member that is held back.
        let is_near_end = self.member_count + MAX_REORDERED > self.path_count;
        let overtakes =
            piece.streamed_len > 0 && is_near_end && self.member_count >= MIN_MEMBERS_TO_REORDER;
        if !overtakes {
            self.release_held(output)?;
        }
        if !can_be_last {
            return self.place(piece, output);
        }
        self.held_bytes.clear();
        self.held_bytes.append(piece.bytes)?;
        self.held = Some(piece.member);
        Ok(false)
    }

    fn release_held(&mut self, output: &mut Buffer) -> Result<()> {
        let Some(member) = self.held.take() else { return Ok(()) };
        let mut bytes = std::mem::take(&mut self.held_bytes);
        if self.place(Piece { member, bytes: &mut bytes, streamed_len: 0 }, output)? {
            output.append(&bytes)?;
        }
        self.held_bytes = bytes;
        Ok(())
    }

    /// Returns `false` if it has added a longer form of the piece to `output`.
    fn place(&mut self, piece: Piece, output: &mut Buffer) -> Result<bool> {
        let Piece { member, bytes, streamed_len } = piece;
        self.frames.start_member(self.offset, bytes, member.stored_len(), streamed_len);
        self.marker.stamp(bytes, self.offset);
        self.index.add(member, self.offset);
        self.latest = self.offset;
        let most = match self.folder {
            _ if self.is_draining => 0,
            None if self.form == Form::Alone => MAX_WAITING_LEN_WITHOUT_FOLDER,
            _ => MAX_WAITING_LEN,
        };
        self.is_draining = self.index.waiting_len() > most;
        let takes_blocks = self.is_draining && has_room(bytes);
        if takes_blocks {
            let records = self.index.take_blocks(self.records_end(bytes));
            self.write_with(bytes, records, output)?;
        } else {
            self.offset += bytes.len() as u64;
        }
        self.frames.start_data(self.offset, streamed_len);
        self.offset += streamed_len;
        Ok(!takes_blocks)
    }

    /// Adds the next part of the tar's end to `output`, and says whether there was any.
    pub fn end(&mut self, output: &mut Buffer) -> Result<bool> {
        if self.has_ended {
            return Ok(false);
        }
        let has_carrier = self.folder.is_some() || self.form != Form::Alone;
        let (mut bytes, is_repeat) = match self.held.take() {
            _ if self.is_incomplete => (tar::as_end_of_incomplete(&self.carrier()?)?, true),
            _ if has_carrier => (self.carrier()?, true),
            Some(member) => {
                self.index.add(member, self.offset);
                (std::mem::take(&mut self.held_bytes), false)
            }
            None => {
                self.has_ended = true;
                return output.append(&END).map(|()| true);
            }
        };
        self.index.end_blocks();
        self.frames.end_at(self.offset);
        self.marker.stamp(&mut bytes, self.offset);
        let mut records = self.index.take_blocks(self.records_end(&bytes));
        let is_complete = self.index.waiting_len() == 0;
        if is_complete {
            let own_len = tar::records_len(&bytes) as u64;
            let rest_len = (bytes.len() + END.len()) as u64 - padded(own_len);
            let tar_len = |added: usize| self.offset + padded(own_len + added as u64) + rest_len;
            self.index.add_root(&mut records, self.marker, tar_len);
        }
        self.write_with(&bytes, records, output)?;
        self.has_ended = is_complete || !is_repeat;
        if self.has_ended {
            output.append(&END)?;
        }
        Ok(true)
    }

    /// Where the next member's own pax records will end.
    fn records_end(&self, headers: &[u8]) -> u64 {
        self.offset + (BLOCK + tar::records_len(headers)) as u64
    }

    fn write_with(&mut self, bytes: &[u8], records: Records, output: &mut Buffer) -> Result<()> {
        let start = output.len();
        tar::append_with_records(output, bytes, &records.bytes)?;
        records.block_starts.into_iter().for_each(|offset| self.frames.start_block(offset));
        self.offset += (output.len() - start) as u64;
        Ok(())
    }
}

fn headers_of(member: &Member) -> Result<Buffer> {
    let mut headers = Buffer::default();
    tar::write_headers(member, &mut headers).map(|()| headers)
}

fn has_room(headers: &[u8]) -> bool {
    tar::records_len(headers) <= MAX_OWN_RECORDS_LEN
}
