//! Reads the members of a pax, ustar, GNU or old tar, in bounded memory.

use std::io;

use anyhow::{Context, Result, anyhow};
use tar::{GnuExtSparseHeader, GnuSparseHeader, Header};

use super::acl::TextAcls;
use super::block::{BLOCK, MAX_PAX_LEN, checksum_holds, is_zeros, padded};
use super::errors::{malformed, not_a_tar, over_limit};
use super::mark::Marker;
use super::notes::{Notes, group_name};
use super::pax;
use super::sparse::{Map, bad_map};
use crate::archive::bytes::Bytes;
use crate::archive::member::{Attributes, Kind, MAX_NAME_LEN, Member, ReadFault, parts, shown};
use crate::io::Buffer;
use crate::report::failure::{Failure, FailureKind};
use crate::sys::{Owner, Time};

/// No offset or length gets near where sums overflow.
const MAX_LEN: u64 = 1 << 62;
/// An extended attribute takes several times as much memory as its shortest pax record.
const MAX_XATTRS: usize = 1 << 14;

/// The members of a tar, one after the other.
pub(crate) struct Members<'a> {
    bytes: Box<dyn Bytes + 'a>,
    /// The offset of the next header.
    position: u64,
    /// The offsets at which the current member starts, and the entry that was read last.
    start: u64,
    entry_start: u64,
    /// Whether the entry that was read last has the archive's mark.
    is_marked: bool,
    /// The offset of the first unread byte of the current member's data.
    data: u64,
    global: Numbers,
    /// The archive's marker, which is unknown until a member has been read. Only `pack` writes one.
    marker: Option<Option<Marker>>,
    last_name: Option<Vec<u8>>,
    /// Whether a header has said that the archive holds only the changes to a tree.
    pub is_incremental: bool,
    /// Whether an entry so far has said that its night lacks files.
    pub is_incomplete: bool,
    /// What [`Self::conclude`] has found after the current member.
    ahead: Option<Result<Option<Member>>>,
    scratch: Buffer,
}

/// What pax records may say of all the members that follow.
#[derive(Clone, Copy, Default)]
struct Numbers {
    user: Option<u32>,
    group: Option<u32>,
    modified: Option<Time>,
}

/// What the extensions before a header say of its member.
#[derive(Default)]
struct Extended {
    numbers: Numbers,
    name: Option<Vec<u8>>,
    link: Option<Vec<u8>>,
    stored_len: Option<u64>,
    xattrs: Vec<(Vec<u8>, Vec<u8>)>,
    acls: TextAcls,
    group_name: Option<Vec<u8>>,
    is_folder_link: bool,
    notes: Notes,
    sparse_name: Option<Vec<u8>>,
    /// The length of a sparse file, holes included.
    len: Option<u64>,
    map: Map,
    map_starts_data: bool,
}

impl Extended {
    fn take(&mut self, key: &[u8], value: &[u8]) -> Result<(), Failure> {
        match key {
            _ if key.starts_with(pax::XATTR) => {
                if self.xattrs.len() == MAX_XATTRS {
                    return Err(over_limit("a member has at most 16,384 extended attributes"));
                }
                self.xattrs.push((pax::xattr_name(&key[pax::XATTR.len()..]), value.to_vec()));
            }
            _ if value.is_empty() => {}
            b"path" => self.name = Some(value.to_vec()),
            b"linkpath" => self.link = Some(value.to_vec()),
            b"size" => self.stored_len = Some(pax::number(value)?),
            b"uid" => self.numbers.user = Some(pax::number(value)?),
            b"gid" => self.numbers.group = Some(pax::number(value)?),
            b"gname" => self.group_name = group_name(value),
            b"comment" => self.notes.take(value),
            b"mtime" => self.numbers.modified = Some(pax::parse_time(value)?),
            _ if key.starts_with(b"SCHILY.acl.") => self.acls.take(key, value),
            b"LIBARCHIVE.symlinktype" => self.is_folder_link = value == b"dir",
            b"GNU.sparse.name" => self.sparse_name = Some(value.to_vec()),
            b"GNU.sparse.size" | b"GNU.sparse.realsize" => self.len = Some(pax::number(value)?),
            b"GNU.sparse.major" if value == b"1" => self.map_starts_data = true,
            b"GNU.sparse.major" if value != b"0" => return Err(bad_map()),
            b"GNU.sparse.offset" | b"GNU.sparse.numbytes" | b"GNU.sparse.map" => {
                for number in value.split(|&byte| byte == b',') {
                    self.map.push(pax::number(number)?)?;
                }
            }
            _ => {}
        }
        Ok(())
    }
}

impl<'a> Members<'a> {
    pub fn new(bytes: Box<dyn Bytes + 'a>) -> Self {
        Self {
            bytes,
            position: 0,
            start: 0,
            entry_start: 0,
            is_marked: false,
            data: 0,
            global: Numbers::default(),
            marker: None,
            last_name: None,
            is_incremental: false,
            is_incomplete: false,
            ahead: None,
            scratch: Buffer::default(),
        }
    }

    /// The next member, and nothing only once the file's end has authenticated. `on_gap` is told of
    /// damage that could be passed.
    pub fn next(&mut self, mut on_gap: impl FnMut(anyhow::Error)) -> Result<Option<Member>> {
        loop {
            let error = match self.next_sound() {
                Ok(Some(member)) => return Ok(Some(member)),
                Ok(None) => return self.read_to_end().map(|()| None),
                Err(error) => error,
            };
            let place = match &self.last_name {
                Some(name) => format!("after {}", shown(name)),
                None => "at its start".into(),
            };
            if !self.find_marked_member()? {
                return Err(
                    error.context(format!("unreadable {place}, so any later members are lost"))
                );
            }
            on_gap(error.context(format!("members are lost {place}")));
        }
    }

    /// The next member, with no search for one after damage, and `None` at the tar's end.
    pub fn next_sound(&mut self) -> Result<Option<Member>> {
        while let Some(member) = self.ahead.take().unwrap_or_else(|| self.member())? {
            // An entry that reports any other fault only carries its note.
            if member.previous.is_none_or(|fault| fault == ReadFault::Replaced) {
                (self.start, self.last_name) = (self.entry_start, Some(member.name.clone()));
                return Ok(Some(member));
            }
        }
        Ok(None)
    }

    /// Adds the next `len` bytes of the current member's data to `buffer`.
    pub fn read(&mut self, buffer: &mut Buffer, len: usize) -> Result<()> {
        let is_whole = self.bytes.append_to(buffer, self.data, len)?;
        self.data += len as u64;
        if is_whole { Ok(()) } else { Err(cut_short().into()) }
    }

    /// Reads the next header, which tells whether anything went wrong while the current member was
    /// packed, and corrects `member`. Its data cannot be read after this.
    pub fn conclude(&mut self, member: &mut Member) -> Option<ReadFault> {
        if member.kind != Kind::File {
            return None;
        }
        self.fault_ahead()?.inspect(|&fault| member.correct(fault))
    }

    /// What the next header says of the current member, if that header can be read.
    pub fn fault_ahead(&mut self) -> Option<Option<ReadFault>> {
        let next = self.ahead.take().unwrap_or_else(|| self.member());
        Some(self.ahead.insert(next).as_ref().ok()?.as_ref().and_then(|next| next.previous))
    }

    /// Whether [`Self::conclude`] has found that the next member replaces the current one.
    pub fn is_second_reading_next(&self) -> bool {
        matches!(&self.ahead, Some(Ok(Some(next))) if next.previous == Some(ReadFault::Replaced))
    }

    /// Whether there may be more to read after [`Self::read`] has failed.
    pub fn can_go_on(&mut self) -> bool {
        self.bytes.past_damage().is_some()
    }

    /// The offset of the current member's first header.
    pub fn start(&self) -> u64 {
        self.start
    }

    /// Whether the member that has just been read starts at `offset`, and has a mark to prove that.
    pub fn is_marked_at(&self, offset: u64) -> bool {
        self.is_marked && self.start == offset
    }

    /// Counts only the marks that have this id.
    pub fn expect_marker(&mut self, marker: Marker) {
        self.marker = Some(Some(marker));
    }

    /// Makes the header at `offset` the next one.
    pub fn seek(&mut self, offset: u64) {
        (self.position, self.ahead) = (offset.min(MAX_LEN), None);
    }

    pub fn bytes(&mut self) -> &mut dyn Bytes {
        &mut *self.bytes
    }

    pub fn can_rewind(&self) -> bool {
        self.bytes.can_seek()
    }

    pub fn rewind(&mut self) {
        (self.position, self.global, self.last_name) = (0, Numbers::default(), None);
        self.ahead = None;
    }

    /// Puts `len` bytes in the scratch buffer, and moves on to the next block.
    fn take(&mut self, len: usize) -> Result<&[u8]> {
        self.scratch.clear();
        if !self.bytes.append_to(&mut self.scratch, self.position, len)? {
            return Err(if self.position == 0 { not_a_tar() } else { cut_short() }.into());
        }
        self.position += padded(len as u64);
        Ok(&self.scratch)
    }

    fn member(&mut self) -> Result<Option<Member>> {
        loop {
            match self.entry()? {
                Some((member, true)) if member.kind == Kind::Folder => {}
                entry => return Ok(entry.map(|(member, _)| member)),
            }
        }
    }

    /// The next entry, and whether it claims only to carry the index.
    fn entry(&mut self) -> Result<Option<(Member, bool)>> {
        self.entry_start = self.position;
        let (start, mut extended) = (self.position, Extended::default());
        let (mut marker, mut room, mut is_extended) = (None, MAX_PAX_LEN as u64, false);
        loop {
            let offset = self.position;
            let header = Header::from_byte_slice(self.take(BLOCK)?).clone();
            match header.as_bytes() {
                block if is_zeros(block) && !is_extended => return Ok(None),
                block if checksum_holds(block) => {}
                _ if offset == 0 => return Err(not_a_tar().into()),
                _ => return Err(malformed(&format!("no header at offset {offset}")).into()),
            }
            let flag = header.as_old().linkflag[0];
            if !b"xXgLKV".contains(&flag) {
                // If another program has moved this entry, the one before it may be any other.
                if marker.is_none() {
                    extended.notes = Notes::default();
                }
                let is_carrier = extended.notes.is_carrier;
                self.is_incremental |= extended.notes.is_incremental;
                self.is_incomplete |= extended.notes.is_incomplete;
                let member = self.describe(&header, extended)?;
                self.is_marked = *self.marker.get_or_insert(marker) == marker && marker.is_some();
                return Ok(Some((member, is_carrier)));
            }
            let len = field(&header.as_old().size, header.entry_size())?;
            room = (room.checked_sub(len))
                .ok_or_else(|| over_limit("the headers of a member take at most 4 MiB"))?;
            let data = self.take(len as usize)?;
            let text = || data.split(|&byte| byte == 0).next().map(<[u8]>::to_vec);
            is_extended |= !b"gV".contains(&flag);
            match flag {
                b'L' => extended.name = extended.name.or_else(text),
                b'K' => extended.link = extended.link.or_else(text),
                b'V' => {}
                b'g' => {
                    let (records, mut all) = (data.to_vec(), Extended::default());
                    all.numbers = self.global;
                    pax::parse(&records, |key, value| all.take(key, value))?;
                    self.global = all.numbers;
                }
                _ => {
                    marker = marker.or(Marker::of(data, start));
                    pax::parse(data, |key, value| extended.take(key, value))?;
                }
            }
        }
    }

    fn describe(&mut self, header: &Header, mut extended: Extended) -> Result<Member> {
        let (old, Numbers { user, group, modified }) = (header.as_old(), extended.numbers);
        let name = extended.sparse_name.take().or(extended.name.take());
        let mut name = name.unwrap_or_else(|| header.path_bytes().into_owned());
        let link = extended.link.take();
        let link = link.unwrap_or_else(|| header.link_name_bytes().unwrap_or_default().into());
        if name.len().max(link.len()) > MAX_NAME_LEN {
            return Err(over_limit("a name in a tar takes at most 64 KiB").into());
        }
        let device = |number: io::Result<Option<u32>>| number.ok().flatten().unwrap_or(0);
        let (major, minor) = (|| device(header.device_major()), || device(header.device_minor()));
        let flag = old.linkflag[0];
        let kind = match flag {
            b'0' | 0 | b'7' if name.ends_with(b"/") => Kind::Folder,
            b'0' | 0 | b'7' | b'S' => Kind::File,
            b'1' => Kind::HardLink(link),
            b'2' => Kind::Symlink(link),
            b'3' => Kind::CharacterDevice(major(), minor()),
            b'4' => Kind::BlockDevice(major(), minor()),
            b'5' | b'D' => Kind::Folder,
            b'6' => Kind::Fifo,
            _ => Kind::Unknown,
        };
        // Some programs call the top folder `/`.
        if kind == Kind::Folder && name.starts_with(b"/") && parts(&name).next().is_none() {
            name = b"./".to_vec();
        }
        let id = |given: Option<u32>, raw: &[u8], parsed| match given {
            Some(id) => Ok(id),
            None => u32::try_from(field(raw, parsed)?).map_err(|_| malformed("a bad owner")),
        };
        let Notes { group_name: noted_group, is_folder_link, kept_changing, previous, .. } =
            std::mem::take(&mut extended.notes);
        let mut attributes = Attributes {
            mode: field(&old.mode, header.mode().map(u64::from))? as u32 & 0o7777,
            group_name: (noted_group.or(extended.group_name.take()))
                .or_else(|| group_name(header.groupname_bytes()?)),
            owner: Owner {
                user: id(user.or(self.global.user), &old.uid, header.uid())?,
                group: id(group.or(self.global.group), &old.gid, header.gid())?,
            },
            modified: match modified.or(self.global.modified) {
                Some(time) => time,
                None => Time { seconds: field(&old.mtime, header.mtime())? as i64, nanos: 0 },
            },
            xattrs: std::mem::take(&mut extended.xattrs),
            lacks_acl: false,
            is_folder_link: is_folder_link || extended.is_folder_link,
        };
        std::mem::take(&mut extended.acls).add_to(&mut attributes);
        let stored_len = match extended.stored_len {
            _ if (b'1'..=b'6').contains(&flag) => 0,
            // A folder has no data, whatever its size says. Only GNU's incremental form has a listing.
            _ if kind == Kind::Folder && flag != b'D' => 0,
            Some(len) => len,
            None => field(&old.size, header.entry_size())?,
        };
        if flag == b'S' {
            self.read_old_map(header, &mut extended)?;
        }
        let end = self.position.saturating_add(stored_len);
        if end.max(extended.len.unwrap_or(0)) > MAX_LEN {
            return Err(malformed("a member is larger than any file").into());
        }
        let mut member = Member { kept_changing, previous, ..Member::new(name, kind, attributes) };
        if member.kind == Kind::File {
            member.len = extended.len.unwrap_or(stored_len);
            while extended.map_starts_data {
                extended.map_starts_data = !extended.map.push_text(self.take(BLOCK)?)?;
            }
            let data_len = end.checked_sub(self.position).ok_or_else(bad_map)?;
            if extended.len.is_some() || data_len != stored_len {
                member.extents = Some(extended.map.finish(member.len, data_len)?);
            }
        }
        (self.data, self.position) = (self.position, padded(end));
        Ok(member)
    }

    /// Reads GNU's old form of a sparse map, which is in the header and in blocks that follow it.
    fn read_old_map(&mut self, header: &Header, extended: &mut Extended) -> Result<()> {
        let gnu = header.as_gnu().ok_or_else(bad_map)?;
        extended.len = Some(field(&gnu.realsize, gnu.real_size())?);
        let mut push = |entries: &[GnuSparseHeader]| {
            entries.iter().filter(|entry| !entry.is_empty()).try_for_each(|entry| {
                extended.map.push(field(&entry.offset, entry.offset())?)?;
                extended.map.push(field(&entry.numbytes, entry.length())?)
            })
        };
        push(&gnu.sparse)?;
        let (mut more, mut goes_on) = (GnuExtSparseHeader::new(), gnu.is_extended());
        while goes_on {
            more.as_mut_bytes().copy_from_slice(self.take(BLOCK)?);
            push(more.sparse())?;
            goes_on = more.is_extended();
        }
        Ok(())
    }

    /// Only the file's own end shows that nothing was cut off, or hides after tar's.
    pub fn read_to_end(&mut self) -> Result<()> {
        loop {
            match self.bytes.at(self.position)? {
                [] => return Ok(()),
                bytes if is_zeros(bytes) => self.position += bytes.len() as u64,
                _ => {
                    let hint = "if it is another tar, pipe `aegisx decrypt -o -` into `tar -xi`";
                    return Err(anyhow!(
                        Failure::new("more data follows the tar's end").hint(hint)
                    ));
                }
            }
        }
    }

    /// After damage, moves to the next member that proves to be one, and says whether there is any.
    fn find_marked_member(&mut self) -> Result<bool> {
        let past_damage = self.bytes.past_damage().filter(|_| self.marker != Some(None));
        let Some(mut offset) = past_damage.map(padded) else { return Ok(false) };
        loop {
            self.position = offset + BLOCK as u64;
            let found = self.take(BLOCK).map(|records| Marker::of(records, offset));
            offset = match found {
                Ok(Some(found)) if self.marker.is_none_or(|own| own == Some(found)) => break,
                Ok(_) => offset + BLOCK as u64,
                Err(error) => match self.bytes.past_damage() {
                    Some(next) => padded(next),
                    None if crate::report::failure::is_damage(&error) => return Ok(false),
                    None => return Err(error).context("unreadable after its damage"),
                },
            };
        }
        self.position = offset;
        Ok(true)
    }
}

/// A number in a header. Some tars leave a field blank for 0.
fn field(raw: &[u8], parsed: io::Result<u64>) -> Result<u64, Failure> {
    match parsed {
        Err(_) if raw.iter().all(|byte| matches!(byte, 0 | b' ')) => Ok(0),
        parsed => parsed.map_err(|_| malformed("a bad number in a header")),
    }
}

fn cut_short() -> Failure {
    Failure::of_kind(FailureKind::Damaged, "truncated: the tar in it stops before its end")
        .hint("the program that made the tar must have died before it was done")
}
