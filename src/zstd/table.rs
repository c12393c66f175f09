//! The seek table: a skippable frame with the two sizes of each frame, and a footer.

use crate::error::Error;
use crate::io::Buffer;
use crate::report::failure::Failure;

const FRAME_MAGIC: u32 = 0x184d_2a5e;
const FOOTER_MAGIC: u32 = 0x8f92_eab1;
const FOOTER_LEN: u64 = 9;
const HAS_CHECKSUMS: u8 = 0x80;
/// The format's own limit.
const MAX_FRAMES: usize = 1 << 27;
/// Bounds the memory of a table that is read. Of a longer table, only every few frames are kept.
const MAX_KEPT: u32 = 1 << 20;

#[derive(Default)]
pub(super) struct SeekTableWriter(Vec<u8>);

impl SeekTableWriter {
    pub fn add(&mut self, frame_len: usize, content_len: usize) -> Result<(), Failure> {
        if self.0.len() / 8 == MAX_FRAMES {
            return Err(Failure::new("it is too large for zstd's seekable format"));
        }
        self.0.extend(
            [frame_len, content_len].into_iter().flat_map(|len| (len as u32).to_le_bytes()),
        );
        Ok(())
    }

    pub fn write(&self, output: &mut Buffer) -> Result<(), Error> {
        let len = self.0.len() as u32;
        output.append(&FRAME_MAGIC.to_le_bytes())?;
        output.append(&(len + FOOTER_LEN as u32).to_le_bytes())?;
        output.append(&self.0)?;
        output.append(&(len / 8).to_le_bytes())?;
        output.append(&[0])?;
        output.append(&FOOTER_MAGIC.to_le_bytes())
    }
}

/// Where a frame starts, in the compressed stream and in its content.
#[derive(Clone, Copy, Default)]
pub(crate) struct FrameStart {
    pub compressed: u64,
    pub content: u64,
}

/// The start of each frame, and last that of the table.
pub(crate) struct SeekTable(Vec<FrameStart>);

impl SeekTable {
    /// Reads the table that ends a stream of `len` bytes, through `read_at`. Returns `None` unless
    /// the table is sound, and accounts for all the bytes before it.
    pub fn read(len: u64, mut read_at: impl FnMut(u64) -> Option<[u8; 8]>) -> Option<Self> {
        let mut pair_at = |offset| {
            let both = u64::from_le_bytes(read_at(offset)?);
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
        let (mut starts, mut next) = (Vec::new(), FrameStart::default());
        for number in 0..count {
            starts.extend(number.is_multiple_of(count.div_ceil(MAX_KEPT)).then_some(next));
            let (compressed, content) = pair_at(first + u64::from(number) * entry_len)?;
            next.compressed += u64::from(compressed);
            next.content += u64::from(content);
        }
        starts.push(next);
        (next.compressed == start).then_some(Self(starts))
    }

    pub fn content_len(&self) -> u64 {
        self.0.last().map_or(0, |end| end.content)
    }

    /// The frame that holds this offset of the content.
    pub fn frame_of(&self, offset: u64) -> FrameStart {
        self.0[self.0.partition_point(|start| start.content <= offset) - 1]
    }

    pub fn frame_after(&self, offset: u64) -> Option<FrameStart> {
        self.0.get(self.0.partition_point(|start| start.content <= offset)).copied()
    }
}
