//! A vector of twice the width, made of two registers.

use std::ops::{BitAnd, BitXor};

use super::vector::{AesVector, BLOCK, Vector};

/// Two vectors in lockstep. The six rounds of an AEGIS-256 update can't keep the AES units busy
/// while they wait on each other; twelve can, and still fit in sixteen registers.
#[derive(Clone, Copy)]
pub(super) struct Pair<V>(V, V);

impl<V: Vector> Vector for Pair<V> {
    type Cpu = V::Cpu;
    const LANES: usize = 2 * V::LANES;

    #[inline(always)]
    fn splat(cpu: V::Cpu, block: &[u8; BLOCK]) -> Self {
        Self(V::splat(cpu, block), V::splat(cpu, block))
    }

    #[inline(always)]
    fn load(cpu: V::Cpu, bytes: &[u8]) -> Self {
        Self(V::load(cpu, bytes), V::load(cpu, &bytes[V::LANES * BLOCK..]))
    }

    #[inline(always)]
    fn store(self, bytes: &mut [u8]) {
        self.0.store(bytes);
        self.1.store(&mut bytes[V::LANES * BLOCK..]);
    }
}

impl<V: AesVector> AesVector for Pair<V> {
    #[inline(always)]
    fn aes_round(self, key: Self) -> Self {
        Self(self.0.aes_round(key.0), self.1.aes_round(key.1))
    }
}

impl<V: Vector> BitXor for Pair<V> {
    type Output = Self;

    #[inline(always)]
    fn bitxor(self, other: Self) -> Self {
        Self(self.0 ^ other.0, self.1 ^ other.1)
    }
}

impl<V: Vector> BitAnd for Pair<V> {
    type Output = Self;

    #[inline(always)]
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0, self.1 & other.1)
    }
}
