//! `--sparse`: finds the runs of zeros in what is written.

use crate::error::Result;
use crate::io::Sink;

/// The size of a block on most file systems, and so of the smallest hole.
pub(super) const BLOCK: usize = 4096;
static ZEROS: [u8; BLOCK] = [0; BLOCK];

#[derive(Default)]
pub(super) struct Sparse {
    position: u64,
    /// Those just before `position`, which are not passed on until the run ends.
    zeros: u64,
}

impl Sparse {
    pub fn put(&mut self, mut bytes: &[u8], sink: &mut impl Sink) -> Result<()> {
        while !bytes.is_empty() {
            let to_boundary = BLOCK - (self.position % BLOCK as u64) as usize;
            let (first, rest) = bytes.split_at(to_boundary.min(bytes.len()));
            let is_zero = |block: &[u8]| block == &ZEROS[..block.len()];
            let is_hole = is_zero(first);
            let alike = rest.chunks(BLOCK).take_while(|block| is_zero(block) == is_hole);
            let (run, rest) = bytes.split_at(first.len() + alike.map(<[u8]>::len).sum::<usize>());
            if is_hole {
                self.put_zeros(run.len() as u64);
            } else {
                self.end_run(sink)?;
                sink.put(&[run])?;
                self.position += run.len() as u64;
            }
            bytes = rest;
        }
        Ok(())
    }

    pub fn put_zeros(&mut self, count: u64) {
        self.position += count;
        self.zeros += count;
    }

    pub fn end_run(&mut self, sink: &mut impl Sink) -> Result<()> {
        match std::mem::take(&mut self.zeros) {
            0 => Ok(()),
            count => sink.put_zeros(count),
        }
    }
}
