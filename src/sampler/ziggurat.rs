//! One attempt of the rejection sampler, in constant time.

use subtle::{Choice, ConditionallySelectable, ConstantTimeEq};

use super::fixed::Fixed;
use super::gaussian::gaussian;
use super::tables::{AREA, FLOORS, RECTANGLES, WIDTHS};

/// A byte for the rectangle and the sign, then a fraction for each coordinate.
pub(crate) const ATTEMPT_BYTES: usize = 1 + 2 * Fixed::FRACTION_BYTES;

/// Turns uniform bytes into a candidate, and whether to accept it.
///
/// The bytes pick a point in the stack of rectangles. As the areas are equal, the point is uniform,
/// so it falls under the curve at x with a probability proportional to ρ(x).
pub(crate) fn attempt(random: &[u8; ATTEMPT_BYTES]) -> (i32, Choice) {
    let [selector, coordinates @ ..] = random;
    let (coordinates, _) = coordinates.as_chunks();
    let across = Fixed::from_fraction_bytes(&coordinates[0]);
    let up = Fixed::from_fraction_bytes(&coordinates[1]);
    let negative = Choice::from(selector >> 7);
    let width = u64::from(look_up(&WIDTHS, *selector));
    let floor = Fixed::from_fraction_u128(look_up(&FLOORS, *selector));

    // With 192 bits and a width below 2¹⁸, each x gets its share to within a factor 1 ± 2⁻¹⁷⁴.
    let x = across.times(width).whole() as u32;

    // The point's height is floor + up · AREA / width. Scaling both sides by the width removes the
    // division, and with it any rounding of the rectangles' areas.
    let scaled_height = floor.times(width).plus(up.times(AREA));
    let under_curve = gaussian(x).times(width).exceeds(scaled_height);

    // Both signs lead to zero, which would double its weight.
    let negative_zero = negative & x.ct_eq(&0);

    let magnitude = x.cast_signed();
    let candidate = i32::conditional_select(&magnitude, &magnitude.wrapping_neg(), negative);
    (candidate, under_curve & !negative_zero)
}

/// `table[index % RECTANGLES]`. Every entry is read, so the cache can't tell which was wanted.
///
/// Each bit of the index, from the top, selects one half of the entries that remain.
fn look_up<T: ConditionallySelectable>(table: &[T; RECTANGLES], index: u8) -> T {
    let mut entries = *table;
    for bit in (0..RECTANGLES.ilog2()).rev() {
        let upper_wanted = Choice::from(index >> bit & 1);
        let (lower, upper) = entries.split_at_mut(1 << bit);
        for (kept, other) in lower.iter_mut().zip(upper) {
            kept.conditional_assign(other, upper_wanted);
        }
    }
    entries[0]
}
