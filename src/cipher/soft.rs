//! The `soft` backend: bitsliced AES rounds in portable Rust, with no table and no branch.
//!
//! The state stays sliced from the first update to the tag. Only the data is converted.

mod round;
mod sbox;
mod sliced;

use std::array;

use super::Cipher;
use super::mode::{self, Job, Message};
use super::ring::{Ring, Schedule};
use super::state::{State128, State256};
use super::vector::{BLOCK, Vector};
use round::keyless_round;
use sliced::Sliced;

pub(super) fn run(job: Job<'_>, messages: &mut [Message<'_>]) -> usize {
    let run: fn((), Job<'_>, &mut [Message<'_>]) -> usize = match job.cipher {
        Cipher::Aegis128L => mode::run::<State128<SlicedRing<1, 2>>, 1, 1>,
        Cipher::Aegis128X2 => mode::run::<State128<SlicedRing<2, 4>>, 1, 1>,
        Cipher::Aegis128X4 => mode::run::<State128<SlicedRing<4, 8>>, 1, 1>,
        Cipher::Aegis256 => mode::run::<State256<SlicedRing<1, 2>>, 1, 1>,
        Cipher::Aegis256X2 => mode::run::<State256<SlicedRing<2, 3>>, 1, 1>,
        Cipher::Aegis256X4 => mode::run::<State256<SlicedRing<4, 6>>, 1, 1>,
    };
    run((), job, messages)
}

/// A ring as `[bit][word]`. With the words of a plane side by side, the compiler can run the
/// round on several at once wherever the target has SIMD.
///
/// A word has room for four lanes, so with fewer, several blocks share it: block `j` is in word
/// `j % WORDS`, moved up by `j / WORDS * LANES` lanes.
#[derive(Clone, Copy)]
struct SlicedRing<const LANES: usize, const WORDS: usize>([[u64; WORDS]; 8]);

/// The bits of a word that belong to its first `count` lanes.
const fn first_lanes(count: usize) -> u64 {
    0x1111_1111_1111_1111 * ((1 << count) - 1)
}

// What is `inline(never)` here and in `Sliced` is large, and would be copied to a dozen places.
impl<const N: usize, const LANES: usize, const WORDS: usize> Ring<N> for SlicedRing<LANES, WORDS> {
    type Vector = Sliced<LANES>;
    const SCHEDULE: Schedule = Schedule {
        unroll: 1,
        comb_unroll: 1,
        abreast: 1,
        rounds_first: false,
        rounds_first_to_decrypt: false,
    };

    fn new(blocks: [Sliced<LANES>; N]) -> Self {
        let mut ring = Self([[0; WORDS]; 8]);
        for (index, block) in blocks.iter().enumerate() {
            Ring::<N>::xor_block(&mut ring, index, *block);
        }
        ring
    }

    #[inline(always)]
    fn blocks(&self) -> [Sliced<LANES>; N] {
        let mut blocks = [Sliced([0; 8]); N];
        for (index, block) in blocks.iter_mut().enumerate() {
            for (bits, plane) in block.0.iter_mut().zip(&self.0) {
                *bits = (plane[index % WORDS] >> (index / WORDS * LANES)) & first_lanes(LANES);
            }
        }
        blocks
    }

    #[inline(always)]
    fn xor_block(&mut self, index: usize, value: Sliced<LANES>) {
        for (plane, bits) in self.0.iter_mut().zip(&value.0) {
            plane[index % WORDS] ^= bits << (index / WORDS * LANES);
        }
    }

    #[inline(never)]
    fn turn(&mut self) {
        const { assert!(N.is_multiple_of(WORDS) && N / WORDS * LANES <= 4) };
        let mut rounds = [[0; WORDS]; 8];
        for word in 0..WORDS {
            let round = keyless_round(array::from_fn(|bit| self.0[bit][word]));
            for (plane, bits) in rounds.iter_mut().zip(round) {
                plane[word] = bits;
            }
        }
        // After the last word comes the first again: one block up, or back to block 0.
        let last_block = (N / WORDS - 1) * LANES;
        for (plane, round) in self.0.iter_mut().zip(&rounds) {
            let last = round[WORDS - 1];
            plane[0] ^= (last & first_lanes(last_block)) << LANES;
            plane[0] ^= (last >> last_block) & first_lanes(LANES);
            for word in 1..WORDS {
                plane[word] ^= round[word - 1];
            }
        }
    }
}
