//! The `soft` backend: bitsliced AES rounds in portable Rust, with no table and no branch.
//!
//! Two blocks become eight 32-bit words, the planes. Plane `b` holds bit `b` of all 32 bytes,
//! each at position `8 * row + 2 * column + lane`. The state stays in this form from the first
//! update to the tag; only message and output blocks are converted.

mod sbox;

use std::ops::{BitAnd, BitXor};

use super::Cipher;
use super::mode::{self, Job};
use super::state::{State128, State256};
use super::vector::{BLOCK, Vector};

type Planes = [u32; 8];

pub(super) fn run(job: Job<'_>) {
    match job.cipher {
        Cipher::Aegis128L => mode::run::<State128<Sliced<1, 1>>, 1>((), job),
        Cipher::Aegis128X2 => mode::run::<State128<Sliced<2, 1>>, 1>((), job),
        Cipher::Aegis128X4 => mode::run::<State128<Sliced<4, 2>>, 1>((), job),
        Cipher::Aegis256 => mode::run::<State256<Sliced<1, 1>>, 1>((), job),
        Cipher::Aegis256X2 => mode::run::<State256<Sliced<2, 1>>, 1>((), job),
        Cipher::Aegis256X4 => mode::run::<State256<Sliced<4, 2>>, 1>((), job),
    }
}

/// `LANES` blocks, as the planes of `PAIRS` pairs. A single lane leaves half of its pair idle.
#[derive(Clone, Copy)]
struct Sliced<const LANES: usize, const PAIRS: usize>([Planes; PAIRS]);

impl<const LANES: usize, const PAIRS: usize> Vector for Sliced<LANES, PAIRS> {
    type Cpu = ();
    const LANES: usize = LANES;

    fn splat((): (), block: &[u8; BLOCK]) -> Self {
        Self::load((), [*block; LANES].as_flattened())
    }

    #[inline(always)]
    fn load((): (), bytes: &[u8]) -> Self {
        let columns = bytes[..LANES * BLOCK].as_chunks().0;
        let mut pairs = [[0; 8]; PAIRS];
        for (i, column) in columns.iter().enumerate() {
            pairs[i / 8][word_of_column(i)] = u32::from_le_bytes(*column);
        }
        pairs.iter_mut().for_each(transpose);
        Self(pairs)
    }

    #[inline(always)]
    fn store(mut self, bytes: &mut [u8]) {
        self.0.iter_mut().for_each(transpose);
        let columns = bytes[..LANES * BLOCK].as_chunks_mut().0;
        for (i, column) in columns.iter_mut().enumerate() {
            *column = self.0[i / 8][word_of_column(i)].to_le_bytes();
        }
    }

    #[inline(always)]
    fn aes_rounds<const N: usize>(blocks: [Self; N], mut keys: [Self; N]) -> [Self; N] {
        let mut batches = [[[0; 4]; 8]; 4];
        for i in 0..N * PAIRS {
            for bit in 0..8 {
                batches[i / 4][bit][i % 4] = blocks[i / PAIRS].0[i % PAIRS][bit];
            }
        }
        for batch in &mut batches[..(N * PAIRS).div_ceil(4)] {
            keyless_rounds(batch);
        }
        for i in 0..N * PAIRS {
            for bit in 0..8 {
                keys[i / PAIRS].0[i % PAIRS][bit] ^= batches[i / 4][bit][i % 4];
            }
        }
        keys
    }
}

impl<const LANES: usize, const PAIRS: usize> BitXor for Sliced<LANES, PAIRS> {
    type Output = Self;

    #[inline(always)]
    fn bitxor(mut self, other: Self) -> Self {
        for i in 0..8 * PAIRS {
            self.0.as_flattened_mut()[i] ^= other.0.as_flattened()[i];
        }
        self
    }
}

impl<const LANES: usize, const PAIRS: usize> BitAnd for Sliced<LANES, PAIRS> {
    type Output = Self;

    #[inline(always)]
    fn bitand(mut self, other: Self) -> Self {
        for i in 0..8 * PAIRS {
            self.0.as_flattened_mut()[i] &= other.0.as_flattened()[i];
        }
        self
    }
}

/// Where the `i`th column in memory goes among its pair's words: `2 * column + lane`.
const fn word_of_column(i: usize) -> usize {
    2 * (i % 4) + i / 4 % 2
}

/// Swaps bit `b` of each byte of word `w` with bit `w` of that byte of word `b`. This turns
/// columns into planes, and back.
#[inline(always)]
fn transpose(words: &mut Planes) {
    for (distance, mask) in [(1, 0x5555_5555), (2, 0x3333_3333), (4, 0x0f0f_0f0f)] {
        for low in 0..8 {
            if low & distance == 0 {
                let difference = ((words[low] >> distance) ^ words[low + distance]) & mask;
                words[low] ^= difference << distance;
                words[low + distance] ^= difference;
            }
        }
    }
}

#[inline(never)]
fn keyless_rounds(batch: &mut [[u32; 4]; 8]) {
    for i in 0..4 {
        let mut planes = [0; 8];
        for bit in 0..8 {
            planes[bit] = batch[bit][i];
        }
        planes = sbox::sub_bytes(planes);
        for bit in 0..8 {
            planes[bit] = shift_rows(planes[bit]);
        }
        planes = mix_columns(planes);
        for bit in 0..8 {
            batch[bit][i] = planes[bit];
        }
    }
}

/// Rotates row `r`, which is byte `r` of the plane, by `r` columns of two bits each.
#[inline(always)]
fn shift_rows(plane: u32) -> u32 {
    // In row 1, `abcd` becomes `cbad` and then `bcda`.
    let plane = swap_bits(plane, 4, 0x0c0f_0300);
    swap_bits(plane, 2, 0x3300_3300)
}

/// Swaps the bits in `mask` with those `distance` places above them.
#[inline(always)]
fn swap_bits(word: u32, distance: u32, mask: u32) -> u32 {
    let difference = (word ^ (word >> distance)) & mask;
    word ^ difference ^ (difference << distance)
}

/// Row `r` becomes `2·(a[r] + a[r+1]) + a[r+1] + (a[r+2] + a[r+3])` in GF(2⁸).
#[inline(always)]
fn mix_columns(planes: Planes) -> Planes {
    let mut sums = [0; 8];
    let mut mixed = [0; 8];
    for bit in 0..8 {
        let next_row = planes[bit].rotate_right(8);
        sums[bit] = planes[bit] ^ next_row;
        mixed[bit] = next_row ^ sums[bit].rotate_right(16);
    }
    // Doubling moves each plane up, and reduces the top one by x⁸ = x⁴ + x³ + x + 1.
    let [s0, s1, s2, s3, s4, s5, s6, s7] = sums;
    let doubled = [s7, s0 ^ s7, s1, s2 ^ s7, s3 ^ s7, s4, s5, s6];
    for bit in 0..8 {
        mixed[bit] ^= doubled[bit];
    }
    mixed
}
