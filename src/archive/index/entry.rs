//! The entries of a page. Each states only how it differs from the one before it.

use super::wire::{Fields, put_number, put_signed, put_string};
use crate::archive::groups;
use crate::archive::member::{Attributes, Kind, MAX_NAME_LEN, Member, ReadFault, normalized};
use crate::archive::tar::BLOCK;

const KIND_BITS: u64 = 0x07;
const NEW_MODE: u64 = 0x08;
const NEW_OWNER: u64 = 0x10;
const NEW_TIME: u64 = 0x20;
const HAS_XATTRS: u64 = 0x40;
const KEPT_CHANGING: u64 = 0x80;
const HAS_FAULT: u64 = 0x100;
/// A string for later releases to fill, which this one skips.
const HAS_EXTENSION: u64 = 0x200;
const NEW_NIGHT: u64 = 0x400;
const KNOWN_FLAGS: u64 = 0x7ff;

/// What the index says of one member.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    /// The member as its header has it, but with no extended attributes and no map of holes.
    pub member: Member,
    /// The night of a backup whose archive holds the member, or 0 if this archive does.
    pub night: u64,
    /// Where the member's first header starts in that tar.
    pub offset: u64,
    pub has_xattrs: bool,
    /// What the next header says went wrong with this member.
    pub fault: Option<ReadFault>,
}

impl Entry {
    pub fn new(mut member: Member, offset: u64) -> Self {
        let has_xattrs = !std::mem::take(&mut member.attributes.xattrs).is_empty();
        member.attributes.mode &= 0o7777;
        member.extents = None;
        Self { member, night: 0, offset, has_xattrs, fault: None }
    }

    /// Whether `header`, the member that the tar has at this offset, is the one that is described.
    pub fn agrees_with(&self, header: &Member) -> bool {
        let (own, theirs) = (&self.member, header);
        let is_same_kind = match (&own.kind, &theirs.kind) {
            // A header cuts off numbers that are too long for it, and no device is ever restored.
            (Kind::CharacterDevice(..), Kind::CharacterDevice(..))
            | (Kind::BlockDevice(..), Kind::BlockDevice(..)) => true,
            (own, theirs) => own == theirs,
        };
        let numbers = |Member { attributes, len, kept_changing, .. }: &Member| {
            (attributes.mode, attributes.owner, attributes.modified, *len, *kept_changing)
        };
        is_same_kind
            && own.name == theirs.name
            && numbers(own) == numbers(theirs)
            && own.attributes.group_name == theirs.attributes.group_name
            && (self.has_xattrs || theirs.attributes.xattrs.is_empty())
    }

    /// The name without the slash that ends a folder's.
    pub fn normalized_name(&self) -> Vec<u8> {
        normalized(&self.member.name)
    }
}

/// What the entries so far have said. It starts anew with each page, so that a page stands alone.
#[derive(Clone, Default)]
struct Previous {
    name: Vec<u8>,
    attributes: Attributes,
    night: u64,
    /// The block at which the next member would start if headers took no room.
    block: u64,
}

impl Previous {
    fn move_past(&mut self, offset: u64, len: u64) {
        self.block = offset / BLOCK as u64 + len.div_ceil(BLOCK as u64);
    }
}

#[derive(Default)]
pub(crate) struct PageWriter {
    pub bytes: Vec<u8>,
    previous: Previous,
}

impl PageWriter {
    /// The member's name must be normalized.
    pub fn push(&mut self, Entry { member, night, offset, has_xattrs, fault }: Entry) {
        let Member { name, kind, attributes, len, kept_changing, .. } = member;
        let (output, before) = (&mut self.bytes, &self.previous.attributes);
        let mut flags = match kind {
            Kind::File | Kind::Unknown => 0,
            Kind::HardLink(_) => 1,
            Kind::Symlink(_) => 2,
            Kind::CharacterDevice(..) => 3,
            Kind::BlockDevice(..) => 4,
            Kind::Folder => 5,
            Kind::Fifo => 6,
        };
        let has_new_owner =
            attributes.owner != before.owner || attributes.group_name != before.group_name;
        for (flag, is_set) in [
            (NEW_MODE, attributes.mode != before.mode),
            (NEW_OWNER, has_new_owner),
            (NEW_TIME, attributes.modified != before.modified),
            (HAS_XATTRS, has_xattrs),
            (KEPT_CHANGING, kept_changing),
            (HAS_FAULT, fault.is_some()),
            (NEW_NIGHT, night != self.previous.night),
        ] {
            flags |= if is_set { flag } else { 0 };
        }
        put_number(output, flags);
        if flags & NEW_NIGHT != 0 {
            put_number(output, night);
            self.previous.night = night;
        }
        let shared = shared_len(&name, &self.previous.name);
        put_number(output, shared as u64);
        put_string(output, &name[shared..]);
        put_signed(output, (offset / BLOCK as u64) as i64 - self.previous.block as i64);
        match &kind {
            Kind::File | Kind::Unknown => put_number(output, len),
            Kind::HardLink(target) | Kind::Symlink(target) => put_string(output, target),
            &Kind::CharacterDevice(major, minor) | &Kind::BlockDevice(major, minor) => {
                put_number(output, major.into());
                put_number(output, minor.into());
            }
            Kind::Folder | Kind::Fifo => {}
        }
        if flags & NEW_MODE != 0 {
            put_number(output, attributes.mode.into());
        }
        if flags & NEW_OWNER != 0 {
            put_number(output, attributes.owner.user.into());
            put_number(output, attributes.owner.group.into());
            put_string(output, attributes.group_name.as_deref().unwrap_or_default());
        }
        if flags & NEW_TIME != 0 {
            put_signed(output, attributes.modified.seconds.wrapping_sub(before.modified.seconds));
            put_signed(
                output,
                i64::from(attributes.modified.nanos) - i64::from(before.modified.nanos),
            );
        }
        match fault {
            None => {}
            Some(ReadFault::Replaced) => put_number(output, 0),
            Some(ReadFault::Changed) => put_number(output, 1),
            Some(ReadFault::Lost) => put_number(output, 2),
            Some(ReadFault::Cut(len)) => [3, len].into_iter().for_each(|it| put_number(output, it)),
        }
        (self.previous.name, self.previous.attributes) = (name, attributes);
        self.previous.move_past(offset, len);
    }
}

/// Only whole folders are shared. Otherwise the size of the archive would tell how alike two names
/// are, and whoever can add a file could guess the name of its neighbour byte by byte.
fn shared_len(name: &[u8], previous: &[u8]) -> usize {
    let common = name.iter().zip(previous).take_while(|(a, b)| a == b).count();
    match name.get(common) {
        Some(b'/') if common == previous.len() => common,
        _ => memchr::memrchr(b'/', &name[..common]).map_or(0, |slash| slash + 1),
    }
}

/// Decodes one entry at a time, since a short page can spell a great many long names.
#[derive(Clone, Default)]
pub(crate) struct PageReader {
    bytes: Vec<u8>,
    taken: usize,
    previous: Previous,
}

impl PageReader {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { bytes, ..Self::default() }
    }

    /// Whether every entry has been taken. If not, an iteration that has ended met a malformed one.
    pub fn is_done(&self) -> bool {
        self.taken == self.bytes.len()
    }
}

impl Iterator for PageReader {
    type Item = Entry;

    fn next(&mut self) -> Option<Entry> {
        let mut fields = Fields(&self.bytes[self.taken..]);
        let entry = parse(&mut fields, &mut self.previous)?;
        self.taken = self.bytes.len() - fields.0.len();
        Some(entry)
    }
}

fn parse(fields: &mut Fields, previous: &mut Previous) -> Option<Entry> {
    let flags = fields.number().filter(|flags: &u64| flags & !KNOWN_FLAGS == 0)?;
    if flags & NEW_NIGHT != 0 {
        previous.night = fields.number()?;
    }
    let shared = fields.number().filter(|&shared: &usize| shared <= previous.name.len())?;
    previous.name.truncate(shared);
    previous.name.extend_from_slice(fields.string(MAX_NAME_LEN - shared)?);
    let offset = previous.block.checked_add_signed(fields.signed()?)?.checked_mul(BLOCK as u64)?;
    let mut len = 0;
    let kind = match flags & KIND_BITS {
        0 => {
            len = fields.number()?;
            Kind::File
        }
        1 => Kind::HardLink(fields.string(MAX_NAME_LEN)?.to_vec()),
        2 => Kind::Symlink(fields.string(MAX_NAME_LEN)?.to_vec()),
        3 => Kind::CharacterDevice(fields.number()?, fields.number()?),
        4 => Kind::BlockDevice(fields.number()?, fields.number()?),
        5 => Kind::Folder,
        6 => Kind::Fifo,
        _ => return None,
    };
    previous.move_past(offset, len);
    parse_attributes(fields, flags, &mut previous.attributes)?;
    let fault = if flags & HAS_FAULT == 0 { None } else { Some(parse_fault(fields)?) };
    if flags & HAS_EXTENSION != 0 {
        fields.string(usize::MAX)?;
    }

    // The name is spelled as a header spells it.
    let mut name = if previous.name.is_empty() { b".".to_vec() } else { previous.name.clone() };
    name.extend((kind == Kind::Folder).then_some(b'/'));
    let member = Member {
        len,
        kept_changing: flags & KEPT_CHANGING != 0,
        ..Member::new(name, kind, previous.attributes.clone())
    };
    Some(Entry {
        member,
        night: previous.night,
        offset,
        has_xattrs: flags & HAS_XATTRS != 0,
        fault,
    })
}

fn parse_attributes(fields: &mut Fields, flags: u64, attributes: &mut Attributes) -> Option<()> {
    if flags & NEW_MODE != 0 {
        attributes.mode = fields.number().filter(|&mode: &u32| mode <= 0o7777)?;
    }
    if flags & NEW_OWNER != 0 {
        (attributes.owner.user, attributes.owner.group) = (fields.number()?, fields.number()?);
        let name = fields.string(groups::MAX_NAME_LEN)?;
        attributes.group_name = (!name.is_empty()).then(|| name.to_vec());
    }
    if flags & NEW_TIME != 0 {
        let time = &mut attributes.modified;
        time.seconds = time.seconds.wrapping_add(fields.signed()?);
        let nanos = i64::from(time.nanos).checked_add(fields.signed()?)?;
        time.nanos = u32::try_from(nanos).ok().filter(|&nanos| nanos < 1_000_000_000)?;
    }
    Some(())
}

fn parse_fault(fields: &mut Fields) -> Option<ReadFault> {
    match fields.number::<u64>()? {
        0 => Some(ReadFault::Replaced),
        1 => Some(ReadFault::Changed),
        2 => Some(ReadFault::Lost),
        3 => fields.number().map(ReadFault::Cut),
        _ => None,
    }
}
