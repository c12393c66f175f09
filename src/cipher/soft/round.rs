//! The AES round on planes.

use super::sbox::sub_bytes;
use super::sliced::Planes;

/// `MixColumns(ShiftRows(SubBytes(planes)))`.
#[inline(always)]
pub(super) fn keyless_round(planes: Planes) -> Planes {
    let mut planes = sub_bytes(planes);
    for plane in &mut planes {
        *plane = shift_rows(*plane);
    }
    mix_columns(planes)
}

/// Rotates each row `r` by `r` columns.
#[inline(always)]
fn shift_rows(plane: u64) -> u64 {
    // In row 1, `abcd` becomes `cbad` and then `bcda`.
    let plane = swap_bits(plane, 8, 0x00f0_00ff_000f_0000);
    swap_bits(plane, 4, 0x0f0f_0000_0f0f_0000)
}

/// Swaps the bits in `mask` with those `distance` places above them.
#[inline(always)]
fn swap_bits(word: u64, distance: u32, mask: u64) -> u64 {
    let difference = (word ^ (word >> distance)) & mask;
    word ^ difference ^ (difference << distance)
}

/// Row `r` becomes `2·(a[r] + a[r+1]) + a[r+1] + (a[r+2] + a[r+3])` in GF(2⁸).
#[inline(always)]
fn mix_columns(planes: Planes) -> Planes {
    let mut sums = [0; 8];
    let mut mixed = [0; 8];
    for bit in 0..8 {
        let next_row = planes[bit].rotate_right(16);
        sums[bit] = planes[bit] ^ next_row;
        mixed[bit] = next_row ^ sums[bit].rotate_right(32);
    }
    // Doubling moves each plane up, and reduces the top one by x⁸ = x⁴ + x³ + x + 1.
    let [s0, s1, s2, s3, s4, s5, s6, s7] = sums;
    let doubled = [s7, s0 ^ s7, s1, s2 ^ s7, s3 ^ s7, s4, s5, s6];
    for bit in 0..8 {
        mixed[bit] ^= doubled[bit];
    }
    mixed
}
