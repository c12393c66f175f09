//! Rebuilds the damaged blocks of one group.

use super::ProtectedFile;
use super::blocks::{Blocks, find_fill};
use super::checksum::checksum;
use super::code::Decoder;
use crate::error::Result;
use crate::io::zeroed;

/// A decoder takes up to 64 MiB.
pub(super) const MAX_DECODERS: usize = 4;

#[derive(Default)]
pub(super) struct Rebuilt {
    /// The rebuilt blocks, by their numbers in the payload, and without the zeros that follow its end.
    pub blocks: Vec<(u64, Vec<u8>)>,
    /// Whether the group has no other damaged block.
    pub is_complete: bool,
}

impl ProtectedFile<'_> {
    /// Only blocks that match their checksums are decoded from, and only such are returned.
    pub(super) fn rebuild(&self, group: u64, decoder: &mut Decoder) -> Result<Rebuilt> {
        let (shape, payload) = (self.parity.descriptor.shape, self.payload());
        let Some(table) = self.parity.table(group)? else { return Ok(Rebuilt::default()) };
        let mut buffer = payload.buffer(shape.data)?;
        let most = buffer.len() / shape.block_len;
        decoder.start_group()?;
        let mut add =
            |from: &Blocks, number: u64, first_index: usize, count: usize| -> Result<usize> {
                let blocks = &mut buffer[..count * shape.block_len];
                let sums = from.read_summed(number, blocks)?;
                let mut added = 0;
                for ((index, block), sum) in
                    (first_index..).zip(blocks.chunks(shape.block_len)).zip(sums)
                {
                    if sum == Some(table[index]) {
                        decoder.add(index, block)?;
                        added += 1;
                    }
                }
                Ok(added)
            };
        let mut sound = 0;
        for piece in shape.pieces(0..shape.data, most) {
            sound += add(&payload, shape.block_of(group, piece.start), piece.start, piece.len())?;
        }
        let (damaged, parity) = (shape.data - sound, self.parity.parity_blocks(group));
        for index in 0..shape.parity {
            if sound < shape.data && damaged <= shape.parity {
                sound += add(&parity, index as u64, shape.data + index, 1)?;
            }
        }
        if sound < shape.data {
            return Ok(Rebuilt::default());
        }

        let mut blocks = Vec::new();
        decoder.decode(|index, block| {
            let number = shape.block_of(group, index);
            let extent = payload.extent(number, 1);
            let (stored, padding) = block.split_at((extent.end - extent.start) as usize);
            // Parity that was made of a wiped file must not wipe a sound copy of it.
            let is_possible = find_fill(stored).is_none() && padding.iter().all(|&byte| byte == 0);
            if checksum(block) == table[index] && is_possible {
                let mut copy = zeroed(stored.len())?;
                copy.copy_from_slice(stored);
                blocks.push((number, copy));
            }
            Ok(())
        })?;
        Ok(Rebuilt { is_complete: blocks.len() == damaged, blocks })
    }
}
