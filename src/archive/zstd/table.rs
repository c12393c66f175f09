//! The seek table: a skippable frame with the two sizes of each frame, and a footer.

use crate::archive::buffer::Buffer;
use crate::archive::plaintext::Bytes;
use crate::report::failure::Failure;

const FRAME_MAGIC: u32 = 0x184d_2a5e;
const FOOTER_MAGIC: u32 = 0x8f92_eab1;
const FOOTER_LEN: u64 = 9;
const HAS_CHECKSUMS: u8 = 0x80;
/// The format's own limit.
const MAX_FRAMES: usize = 1 << 27;
/// Of a longer table only every few frames are kept.
const MAX_KEPT: u32 = 1 << 20;

#[derive(Default)]
pub(super) struct NewTable(Vec<u8>);

impl NewTable {
    pub fn add(&mut self, frame_len: usize, content_len: usize) -> Result<(), Failure> {
        if self.0.len() / 8 == MAX_FRAMES {
            return Err(Failure::new("it is too large for zstd's seekable format"));
        }
        self.0.extend(
            [frame_len, content_len].into_iter().flat_map(|len| (len as u32).to_le_bytes()),
        );
        Ok(())
    }

    pub fn write(&self, output: &mut Buffer) {
        let len = self.0.len() as u32;
        output.append(&FRAME_MAGIC.to_le_bytes());
        output.append(&(len + FOOTER_LEN as u32).to_le_bytes());
        output.append(&self.0);
        output.append(&(len / 8).to_le_bytes());
        output.append(&[0]);
        output.append(&FOOTER_MAGIC.to_le_bytes());
    }
}

/// Where a frame starts.
#[derive(Clone, Copy, Default)]
pub(super) struct Start {
    pub compressed: u64,
    pub content: u64,
}

/// The start of each frame, and last that of the table.
pub(super) struct Table(Vec<Start>);

impl Table {
    /// Nothing unless a sound table ends `bytes`, and accounts for all that comes before it.
    pub fn read(bytes: &mut impl Bytes) -> Option<Self> {
        let (len, mut scratch) = (bytes.len()?, Buffer::default());
        let mut pair_at = |offset| {
            scratch.clear();
            bytes.append_to(&mut scratch, offset, 8).ok().filter(|&is_whole| is_whole)?;
            let both = u64::from_le_bytes(*scratch.first_chunk()?);
            Some((both as u32, (both >> 32) as u32))
        };
        let (count, flags) = pair_at(len.checked_sub(FOOTER_LEN)?)?;
        let (flags, (_, magic)) = (flags as u8, pair_at(len - 8)?);
        let entry_len = if flags & HAS_CHECKSUMS == 0 { 8 } else { 12 };
        let table_len = u64::from(count) * entry_len + FOOTER_LEN;
        let first = len.checked_sub(table_len).filter(|_| magic == FOOTER_MAGIC)?;
        let start = first.checked_sub(8)?;
        if flags & 0x7c != 0 || pair_at(start)? != (FRAME_MAGIC, table_len.try_into().ok()?) {
            return None;
        }
        let (mut starts, mut next) = (Vec::new(), Start::default());
        for number in 0..count {
            starts.extend(number.is_multiple_of(count.div_ceil(MAX_KEPT)).then_some(next));
            let (compressed, content) = pair_at(first + u64::from(number) * entry_len)?;
            next.compressed += u64::from(compressed);
            next.content += u64::from(content);
        }
        starts.push(next);
        (next.compressed == start).then_some(Self(starts))
    }

    /// The frame that holds this offset of the content.
    pub fn frame_of(&self, offset: u64) -> Start {
        self.0[self.0.partition_point(|start| start.content <= offset) - 1]
    }

    pub fn frame_after(&self, offset: u64) -> Option<Start> {
        self.0.get(self.0.partition_point(|start| start.content <= offset)).copied()
    }
}
