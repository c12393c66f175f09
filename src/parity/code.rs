//! The Reed-Solomon erasure code.
//!
//! The code is always the library's "high rate" one. Left to itself, the library would choose
//! between that and another, by a rule that is not part of our format.

use reed_solomon_simd::engine::{DefaultEngine, Engine, ShardsRefMut, utils};
use reed_solomon_simd::rate::{HighRateDecoder, RateDecoder};

use super::blocks::buffer_for;
use super::shape::Shape;
use crate::error::{Error, Result};
use crate::io::{Buffer, Storage};
use crate::sys::limits::allocate_within_limit;

/// The code works on this many bytes of each block at a time.
const LANE_LEN: usize = 64;

/// The transform makes several passes over its data, so it gets this much at a time, which stays in
/// an L2 cache.
const TILE_LEN: usize = 256 << 10;

/// Takes a group a batch of blocks at a time, and so needs a small part of the memory that the
/// library's own encoder does, which holds the whole group.
///
/// The code treats each lane of the blocks on its own. So a batch is cut into columns, and a tile
/// holds one column of every block.
pub(super) struct Encoder {
    engine: DefaultEngine,
    shape: Shape,
    batch: Buffer,
    tile: Buffer,
    /// The polynomial whose first values are the parity: the sum of one for each batch. It is kept
    /// as one tile after another.
    sum: Buffer,
}

impl Encoder {
    pub fn new(shape: Shape, input: &dyn Storage) -> Result<Self> {
        let len = shape.parity.next_power_of_two() * shape.block_len;
        let (batch, sum) = (buffer_for(input, len)?, buffer_for(input, len)?);
        let mut tile = Buffer::default();
        tile.grow(len.min(TILE_LEN))?;
        Ok(Self { engine: engine()?, shape, batch, tile, sum })
    }

    /// The parity blocks of a group. `read` fills a buffer with its data blocks from an index on.
    pub fn encode(
        &mut self,
        mut read: impl FnMut(usize, &mut [u8]) -> Result<()>,
    ) -> Result<&[u8]> {
        let Shape { block_len, data, parity, .. } = self.shape;
        let size = parity.next_power_of_two();
        let column_len = block_len.min(TILE_LEN / size);
        let columns = (0..block_len).step_by(column_len);
        for first in (0..data).step_by(size) {
            let count = size.min(data - first);
            let blocks = &mut self.batch[..count * block_len];
            read(first, blocks)?;
            for (start, sum) in columns.clone().zip(self.sum.chunks_mut(size * column_len)) {
                let width = sum.len() / size;
                let tile = if first == 0 { &mut *sum } else { &mut self.tile[..size * width] };
                for (row, block) in tile.chunks_mut(width).zip(blocks.chunks(block_len)) {
                    row.copy_from_slice(&block[start..][..width]);
                }
                tile[count * width..].fill(0);
                self.engine.ifft(&mut shards(tile, width), 0, size, count, size + first);
                if first > 0 {
                    utils::xor(sum.as_chunks_mut().0, self.tile[..size * width].as_chunks().0);
                }
            }
        }
        let blocks = &mut self.batch[..self.shape.parity_len()];
        for (start, sum) in columns.zip(self.sum.chunks_mut(size * column_len)) {
            let width = sum.len() / size;
            self.engine.fft(&mut shards(sum, width), 0, size, parity, 0);
            for (block, row) in blocks.chunks_mut(block_len).zip(sum.chunks(width)) {
                block[start..][..width].copy_from_slice(row);
            }
        }
        Ok(blocks)
    }
}

fn shards(bytes: &mut [u8], block_len: usize) -> ShardsRefMut<'_> {
    ShardsRefMut::new(bytes.len() / block_len, block_len / LANE_LEN, bytes.as_chunks_mut().0)
}

/// Rebuilds a group's data from any of its blocks, data or parity, as many as it has of data.
pub(super) struct Decoder {
    inner: HighRateDecoder<DefaultEngine>,
    shape: Shape,
}

impl Decoder {
    pub fn new(shape: Shape) -> Result<Self> {
        let Shape { block_len, data, parity, .. } = shape;
        let engine = engine()?;
        let len = (data + parity.next_power_of_two()).next_power_of_two() * block_len;
        let new = || HighRateDecoder::new(data, parity, block_len, engine, None);
        let inner = if_memory_allows(len, new)?.map_err(refused)?;
        Ok(Self { inner, shape })
    }

    pub fn start_group(&mut self) -> Result<()> {
        let Shape { block_len, data, parity, .. } = self.shape;
        self.inner.reset(data, parity, block_len).map_err(refused)
    }

    /// The parity blocks are numbered after the data blocks.
    pub fn add(&mut self, index: usize, block: &[u8]) -> Result<()> {
        match index.checked_sub(self.shape.data) {
            None => self.inner.add_original_shard(index, block),
            Some(index) => self.inner.add_recovery_shard(index, block),
        }
        .map_err(refused)
    }

    /// Shows `take` each data block that was not added, with its index.
    pub fn decode(&mut self, mut take: impl FnMut(usize, &[u8]) -> Result<()>) -> Result<()> {
        let decoded = self.inner.decode().map_err(refused)?;
        decoded.restored_original_iter().try_for_each(|(index, block)| take(index, block))
    }
}

fn engine() -> Result<DefaultEngine> {
    const TABLES_LEN: usize = 9 << 20;
    if_memory_allows(TABLES_LEN, DefaultEngine::new)
}

/// Calls `make`, which takes `len` bytes. The library aborts if it cannot allocate, so the
/// allocation is tried first.
fn if_memory_allows<T>(len: usize, make: impl FnOnce() -> T) -> Result<T> {
    let fits = || std::hint::black_box(&mut Vec::<u8>::new()).try_reserve_exact(len).is_ok();
    allocate_within_limit(len, || fits().then(make)).ok_or_else(|| Error::out_of_memory(len))
}

fn refused(error: reed_solomon_simd::Error) -> Error {
    Error::Unavailable(format!("the Reed-Solomon decoder failed: {error}"))
}
