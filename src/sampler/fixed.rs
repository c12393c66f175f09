//! Fixed-point arithmetic that never branches or indexes on a value.

use core::array;

use subtle::{Choice, ConditionallySelectable};

/// An unsigned number with 64 whole bits and 192 fraction bits, low limb first.
#[derive(Clone, Copy)]
pub(crate) struct FixedPoint(pub(super) [u64; 4]);

impl FixedPoint {
    pub(super) const FRACTION_BYTES: usize = 24;
    pub(crate) const ZERO: Self = Self([0; 4]);
    pub(super) const ALMOST_ONE: Self = Self([u64::MAX, u64::MAX, u64::MAX, 0]);

    pub(super) fn from_fraction([low, middle, high]: [u64; 3]) -> Self {
        Self([low, middle, high, 0])
    }

    /// Uniform bytes give a uniform number in [0, 1).
    pub(super) fn from_fraction_bytes(bytes: &[u8; Self::FRACTION_BYTES]) -> Self {
        let (limbs, _) = bytes.as_chunks();
        Self::from_fraction(array::from_fn(|i| u64::from_le_bytes(limbs[i])))
    }

    pub(super) fn whole(self) -> u64 {
        self.0[3]
    }

    pub(super) fn fraction(self) -> Self {
        let [low, middle, high, _] = self.0;
        Self([low, middle, high, 0])
    }

    pub(crate) fn plus(mut self, other: Self) -> Self {
        let mut carry = false;
        for (limb, other) in self.0.iter_mut().zip(other.0) {
            (*limb, carry) = limb.carrying_add(other, carry);
        }
        self
    }

    pub(crate) fn minus(mut self, other: Self) -> Self {
        let mut borrow = false;
        for (limb, other) in self.0.iter_mut().zip(other.0) {
            (*limb, borrow) = limb.borrowing_sub(other, borrow);
        }
        self
    }

    pub(crate) fn times(mut self, factor: u64) -> Self {
        let mut carry = 0;
        for limb in &mut self.0 {
            (*limb, carry) = limb.carrying_mul(factor, carry);
        }
        self
    }

    /// The product of the two fraction parts, short by less than 6 · 2⁻¹⁹² because the partial
    /// products below the last limb are left out.
    pub(super) fn fraction_product(self, other: Self) -> Self {
        let ([a0, a1, a2, _], [b0, b1, b2, _]) = (self.0, other.0);

        let (_, low) = a0.carrying_mul(b2, 0);

        let (_, carry) = a1.carrying_mul(b1, 0);
        let (low, middle) = a1.carrying_mul_add(b2, low, carry);

        let (_, carry) = a2.carrying_mul(b0, 0);
        let (low, carry) = a2.carrying_mul_add(b1, low, carry);
        let (middle, high) = a2.carrying_mul_add(b2, middle, carry);

        Self([low, middle, high, 0])
    }

    /// Shifts right by a secret `distance` below 128. It selects among fixed shifts, since a
    /// variable one across limbs would index or branch.
    pub(super) fn shifted_right(mut self, distance: u64) -> Self {
        for bit in 0..7 {
            let wanted = Choice::from((distance >> bit) as u8 & 1);
            self.conditional_assign(&self.shifted_right_by_public(1 << bit), wanted);
        }
        self
    }

    /// `distance` is at most 64.
    fn shifted_right_by_public(self, distance: u32) -> Self {
        Self(array::from_fn(|i| {
            let above = self.0.get(i + 1).copied().unwrap_or(0);
            ((u128::from(above) << 64 | u128::from(self.0[i])) >> distance) as u64
        }))
    }

    /// The sign bit of the difference decides, so both numbers must be below 2⁶³.
    pub(crate) fn exceeds(self, other: Self) -> Choice {
        Choice::from((other.minus(self).whole() >> 63) as u8)
    }
}

impl ConditionallySelectable for FixedPoint {
    fn conditional_select(a: &Self, b: &Self, choice: Choice) -> Self {
        Self(array::from_fn(|i| u64::conditional_select(&a.0[i], &b.0[i], choice)))
    }
}
