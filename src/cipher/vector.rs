//! What AEGIS asks of a CPU.
//!
//! Code that is generic over [`Vector`] gets a backend's instructions only by being inlined into
//! that backend's `#[target_feature]` entry point. So all of it is `#[inline(always)]`, and none
//! of it touches a vector inside a closure, which would be compiled without those features.

use std::ops::{BitAnd, BitXor};

/// The bytes in an AES block.
pub(super) const BLOCK: usize = 16;

/// The largest ν.
pub(super) const MAX_LANES: usize = 4;

/// One AES block for each of `LANES` lanes. Every operation takes constant time.
pub(super) trait Vector: Copy + BitXor<Output = Self> + BitAnd<Output = Self> {
    /// Proof that the CPU has the instructions for this type. No vector can be made without it,
    /// so each vector is such a proof too.
    type Cpu: Copy;

    const LANES: usize;

    /// The same block in every lane.
    fn splat(cpu: Self::Cpu, block: &[u8; BLOCK]) -> Self;

    /// Reads the first `LANES` blocks of `bytes`.
    fn load(cpu: Self::Cpu, bytes: &[u8]) -> Self;

    /// Overwrites the first `LANES` blocks of `bytes`.
    fn store(self, bytes: &mut [u8]);

    /// Asks for the cache line at `address`, which need not be valid, if this vector gains from that.
    #[inline(always)]
    fn prefetch(_address: *const u8) {}
}

/// A vector with an instruction for the AES round.
pub(super) trait AesVector: Vector {
    /// Whether there are 32 registers, and any three-input logic is a single instruction.
    const AVX512: bool = false;
    /// Whether every instruction overwrites an operand, so that copies take up registers.
    const SSE: bool = false;

    /// `MixColumns(ShiftRows(SubBytes(self))) ^ key`.
    fn aes_round(self, key: Self) -> Self;

    #[inline(always)]
    #[allow(clippy::eq_op, reason = "this needs no `Cpu`, and compiles to a constant")]
    fn zeroed(self) -> Self {
        self ^ self
    }
}

/// The vectors that one update absorbs or one keystream covers. In memory they lie `stride`
/// bytes apart, with the blocks of other lanes between them.
pub(super) trait Rate<V: Vector>: Copy {
    const VECTORS: usize;

    fn load(cpu: V::Cpu, bytes: &[u8], stride: usize) -> Self;
    fn store(self, bytes: &mut [u8], stride: usize);
    fn xor(self, other: Self) -> Self;
}

impl<V: Vector, const N: usize> Rate<V> for [V; N] {
    const VECTORS: usize = N;

    #[inline(always)]
    fn load(cpu: V::Cpu, bytes: &[u8], stride: usize) -> Self {
        let mut vectors = [V::load(cpu, bytes); N];
        for i in 1..N {
            vectors[i] = V::load(cpu, &bytes[i * stride..]);
        }
        vectors
    }

    #[inline(always)]
    fn store(self, bytes: &mut [u8], stride: usize) {
        for i in 0..N {
            self[i].store(&mut bytes[i * stride..]);
        }
    }

    #[inline(always)]
    fn xor(mut self, other: Self) -> Self {
        for i in 0..N {
            self[i] = self[i] ^ other[i];
        }
        self
    }
}
