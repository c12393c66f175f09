//! One attempt of the rejection sampler, in constant time.

use subtle::{Choice, ConditionallySelectable, ConstantTimeEq};

use super::fixed::FixedPoint;
use super::gaussian::gaussian;
use super::tables::{AREA, FLOORS, RECTANGLES, WIDTHS};

/// A fraction for each coordinate, then a byte for the rectangle and the sign.
pub(crate) const ATTEMPT_BYTES: usize = 2 * FixedPoint::FRACTION_BYTES + 1;

/// Turns uniform bytes into a candidate, and whether to accept it.
///
/// The bytes pick a point in the stack of rectangles. As the areas are equal, the point is uniform,
/// so it falls under the curve at x with a probability proportional to ρ(x).
pub(crate) fn attempt(random: &[u8; ATTEMPT_BYTES]) -> (i32, Choice) {
    let [coordinates @ .., selector] = random;
    let (coordinates, _) = coordinates.as_chunks();
    let across = FixedPoint::from_fraction_bytes(&coordinates[0]);
    let up = FixedPoint::from_fraction_bytes(&coordinates[1]);
    let negative = Choice::from(selector >> 7);
    let (width, floor) = rectangle(*selector);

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

/// The width and floor of rectangle `index % RECTANGLES`. Every entry is read, so the cache can't
/// tell which was wanted: each bit of the index, from the top, keeps half of those that remain.
fn rectangle(index: u8) -> (u64, FixedPoint) {
    let (mut widths, mut floors) = (WIDTHS, FLOORS);
    for bit in (0..RECTANGLES.ilog2()).rev() {
        let upper = Choice::from(index >> bit & 1);
        keep_half(&mut widths[..2 << bit], upper);
        keep_half(floors[..2 << bit].as_flattened_mut(), upper);
    }
    let [low, high] = floors[0];
    (u64::from(widths[0]), FixedPoint::from_fraction([0, low, high]))
}

/// Leaves the chosen half of `entries` at the front.
fn keep_half<T: ConditionallySelectable>(entries: &mut [T], upper: Choice) {
    let (front, back) = entries.split_at_mut(entries.len() / 2);
    for (kept, other) in front.iter_mut().zip(back) {
        kept.conditional_assign(other, upper);
    }
}
