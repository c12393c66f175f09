//! The Gaussian function, in constant time.

use super::fixed::FixedPoint;
use super::tables::{EXPONENT_SCALE, TAYLOR};

/// ρ(x) = exp(−x² / 2σ²) for x in `0..=TAIL_CUT`, to within 2⁻¹³⁴.
///
/// With x² / (2σ² ln 2) = n + f for a whole n and f in [0, 1), ρ(x) is 2^−f shifted right by n.
pub(crate) fn gaussian(x: u32) -> FixedPoint {
    let x_squared = u64::from(x).wrapping_mul(u64::from(x));
    let exponent = FixedPoint::from_fraction(EXPONENT_SCALE).times(x_squared);
    two_to_minus_fraction(exponent).shifted_right(exponent.whole())
}

/// 2^−f for the fraction part f, as the Taylor series' even terms less its odd ones.
///
/// Each half is a polynomial in f² whose partial sums stay in [0, 1), and the processor can work on
/// both at once. The first term left out is below 0.7 · 2⁻¹³⁴, which dwarfs the roundings.
fn two_to_minus_fraction(f: FixedPoint) -> FixedPoint {
    let f_squared = f.fraction_product(f);
    let [pairs @ .., last] = &TAYLOR;
    let (mut odd, mut even) = (FixedPoint::from_fraction(*last), FixedPoint::ZERO);
    for &[c_odd, c_even] in pairs.as_chunks().0.iter().rev() {
        odd = odd.fraction_product(f_squared).plus(FixedPoint::from_fraction(c_odd));
        even = even.plus(FixedPoint::from_fraction(c_even)).fraction_product(f_squared);
    }
    // Staying below 1 leaves no whole bit, which the compiler would treat as a condition.
    FixedPoint::ALMOST_ONE.plus(even).minus(odd.fraction_product(f)).fraction()
}
