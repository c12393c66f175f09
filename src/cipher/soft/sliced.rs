//! Blocks in bitsliced form.
//!
//! Four blocks become eight 64-bit words, the planes. Plane `b` holds bit `b` of all 64 bytes,
//! each at position `16 * row + 4 * column + lane`.

use std::array;
use std::ops::{BitAnd, BitXor};

use super::{BLOCK, Vector};

pub(super) type Planes = [u64; 8];

/// `LANES` blocks. The bits of the other lanes are zero.
#[derive(Clone, Copy)]
pub(super) struct Sliced<const LANES: usize>(pub Planes);

impl<const LANES: usize> Vector for Sliced<LANES> {
    type Cpu = ();
    const LANES: usize = LANES;

    #[inline(never)]
    fn splat((): (), block: &[u8; BLOCK]) -> Self {
        let first = Sliced::<1>::load((), block);
        Self(first.0.map(|plane| (0..LANES).fold(0, |all, lane| all | plane << lane)))
    }

    #[inline(never)]
    fn load((): (), bytes: &[u8]) -> Self {
        let halves = bytes[..LANES * BLOCK].as_chunks().0;
        let mut words = [0; 8];
        for (i, half) in halves.iter().enumerate() {
            words[4 * (i % 2) + i / 2] = u64::from_le_bytes(*half);
        }
        // An address, as index | position, now reads c1 l1 l0 | c0 r1 r0 b2 b1 b0, for column,
        // lane, row and bit. These take it to b2 b1 b0 | r1 r0 c1 c0 l1 l0.
        exchange::<4, 8>(&mut words);
        exchange::<4, 16>(&mut words);
        exchange::<4, 32>(&mut words);
        exchange::<4, 4>(&mut words);
        exchange::<2, 2>(&mut words);
        exchange::<1, 1>(&mut words);
        Self(words)
    }

    #[inline(never)]
    fn store(self, bytes: &mut [u8]) {
        let mut words = self.0;
        exchange::<1, 1>(&mut words);
        exchange::<2, 2>(&mut words);
        exchange::<4, 4>(&mut words);
        exchange::<4, 32>(&mut words);
        exchange::<4, 16>(&mut words);
        exchange::<4, 8>(&mut words);
        let halves = bytes[..LANES * BLOCK].as_chunks_mut().0;
        for (i, half) in halves.iter_mut().enumerate() {
            *half = words[4 * (i % 2) + i / 2].to_le_bytes();
        }
    }
}

impl<const LANES: usize> BitXor for Sliced<LANES> {
    type Output = Self;

    #[inline]
    fn bitxor(self, other: Self) -> Self {
        Self(array::from_fn(|bit| self.0[bit] ^ other.0[bit]))
    }
}

impl<const LANES: usize> BitAnd for Sliced<LANES> {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(array::from_fn(|bit| self.0[bit] & other.0[bit]))
    }
}

/// Each of the 512 bits has an address: a word's index, and a position in that word. This moves
/// them all, so that the index bit worth `WORD` and the position bit worth `POSITION` trade places.
#[inline(always)]
fn exchange<const WORD: usize, const POSITION: u32>(words: &mut [u64; 8]) {
    let low_positions = const { u64::MAX / ((1 << POSITION) + 1) };
    for low in 0..8 {
        if low & WORD == 0 {
            let difference = ((words[low] >> POSITION) ^ words[low + WORD]) & low_positions;
            words[low] ^= difference << POSITION;
            words[low + WORD] ^= difference;
        }
    }
}
