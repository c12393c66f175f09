use std::convert::Infallible;

use dashu_float::FBig;
use dashu_float::round::mode::HalfEven;

use super::fixed::FixedPoint;
use super::gaussian::gaussian;
use super::tables::{AREA, EXPONENT_SCALE, FLOORS, RECTANGLES, TAYLOR, WIDTHS};
use super::{ATTEMPT_BYTES, SIGMA, TAIL_CUT, attempt, sample};

type Real = FBig<HalfEven>;

fn real(n: impl Into<u128>) -> Real {
    Real::from(n.into()).with_precision(320).value()
}

fn two_to(exponent: isize) -> Real {
    real(1_u8) << exponent
}

fn from_limbs(limbs: &[u64]) -> Real {
    let push = |high: Real, &limb: &u64| (high << 64) + real(limb);
    limbs.iter().rev().fold(real(0_u8), push) >> 192
}

fn within(a: &Real, b: &Real, tolerance: &Real) -> bool {
    a - b <= *tolerance && b - a <= *tolerance
}

fn twice_variance() -> Real {
    real(2 * SIGMA * SIGMA)
}

fn rho(x: u32) -> Real {
    (-real(x) * real(x) / twice_variance()).exp()
}

/// ρ(0), ρ(1), … ρ(`TAIL_CUT`). Each ratio of neighbours is ρ(1)² times the last, which is much
/// quicker than an exponential for each.
fn every_rho() -> impl Iterator<Item = (u32, Real)> {
    let (mut value, mut ratio) = (rho(0), rho(1));
    let step = &ratio * &ratio;
    (0..=TAIL_CUT).map(move |x| {
        let current = value.clone();
        value *= &ratio;
        ratio *= &step;
        (x, current)
    })
}

/// The width and exact floor of each rectangle that it takes to reach ρ(0).
fn stack(area: u64) -> Vec<(u32, Real)> {
    let mut rectangles = vec![(TAIL_CUT + 1, real(0_u8))];
    loop {
        let (width, floor) = rectangles.last().unwrap();
        let top = floor + real(area) / real(*width);
        if top >= real(1_u8) {
            return rectangles;
        }
        let crossing_squared = -top.ln() * twice_variance();
        let last_x = u64::try_from(crossing_squared.floor().to_int().value()).unwrap().isqrt();
        rectangles.push((last_x as u32 + 1, top));
    }
}

#[test]
fn rectangles_follow_from_sigma() {
    assert!(stack(AREA - 1).len() > RECTANGLES);
    let (widths, floors): (Vec<_>, Vec<_>) = stack(AREA).into_iter().unzip();
    assert_eq!(widths, WIDTHS);
    for (exact, [low, high]) in floors.iter().zip(FLOORS) {
        assert!(within(&from_limbs(&[0, low, high]), exact, &two_to(-129)));
    }
}

#[test]
fn series_constants_follow_from_sigma() {
    let ln_2 = real(2_u8).ln();
    let half_unit = two_to(-193);
    let scale = real(1_u8) / (twice_variance() * &ln_2);
    assert!(within(&from_limbs(&EXPONENT_SCALE), &scale, &half_unit));

    let mut term = real(1_u8);
    for (k, limbs) in (1_u32..).zip(&TAYLOR) {
        term = term * &ln_2 / real(k);
        assert!(within(&from_limbs(limbs), &term, &half_unit), "term {k}");
    }
}

#[test]
fn tables_fit_in_two_kibibytes() {
    let rectangles = size_of_val(&WIDTHS) + size_of_val(&FLOORS);
    let series = size_of_val(&EXPONENT_SCALE) + size_of_val(&TAYLOR);
    assert!(rectangles + series <= 2048);
}

#[test]
fn gaussian_is_precise_at_every_point() {
    let tolerance = two_to(-134);
    for (x, exact) in every_rho() {
        assert!(within(&from_limbs(&gaussian(x).0), &exact, &tolerance), "x = {x}");
    }
}

/// The 192 bits of a number in [0, 1), rounded down.
fn fraction_bytes(fraction: Real) -> Vec<u8> {
    let numerator = (fraction << 192).floor().to_int().value();
    (0..FixedPoint::FRACTION_BYTES)
        .map(|i| u8::try_from((&numerator >> (8 * i)) & 0xff_i32).unwrap())
        .collect()
}

fn outcome(rectangle: usize, negative: bool, across: &Real, up: &Real) -> (i32, bool) {
    let selector = vec![rectangle as u8 | u8::from(negative) << 7];
    let random = [fraction_bytes(across.clone()), fraction_bytes(up.clone()), selector].concat();
    let (candidate, accepted) = attempt(&random.try_into().unwrap());
    (candidate, accepted.into())
}

fn almost_one() -> Real {
    real(1_u8) - two_to(-192)
}

#[test]
fn candidates_change_at_exact_multiples_of_the_width() {
    let (zero, unit) = (real(0_u8), two_to(-192));
    for (i, &width) in WIDTHS.iter().enumerate() {
        let candidate = |across: Real| outcome(i, false, &across, &zero).0 as u32;
        assert_eq!(candidate(zero.clone()), 0);
        assert_eq!(candidate(almost_one()), width - 1);
        for x in [1, width / 3, width - 1] {
            let boundary = real(x) / real(width);
            assert_eq!(candidate(&boundary - &unit), x - 1);
            assert_eq!(candidate(&boundary + &unit), x);
        }
    }
}

#[test]
fn the_tail_cut_is_reached_on_both_sides() {
    let corner = |negative| outcome(0, negative, &almost_one(), &real(0_u8));
    assert_eq!(corner(false), (TAIL_CUT as i32, true));
    assert_eq!(corner(true), (-(TAIL_CUT as i32), true));
}

#[test]
fn zero_is_accepted_under_one_sign_only() {
    let zero = real(0_u8);
    for i in 0..RECTANGLES {
        assert_eq!(outcome(i, false, &zero, &zero), (0, true));
        assert_eq!(outcome(i, true, &zero, &zero), (0, false));
    }
}

/// No statistical test sees an error of 2⁻¹²⁸, so this one probes the edge of the accepted region.
#[test]
fn points_are_accepted_up_to_the_curve_and_no_further() {
    // The rounding of a floor, and the error of the Gaussian function.
    let margin = two_to(-129) + two_to(-134);
    for (i, (width, floor)) in stack(AREA).into_iter().enumerate() {
        let height = real(AREA) / real(width);
        let accepted = |x: u32, up: Real| {
            let across = real(2 * x + 1) / real(2 * width);
            let (candidate, accepted) = outcome(i, false, &across, &up);
            assert_eq!(candidate, x as i32);
            accepted
        };

        let first_exposed = WIDTHS.get(i + 1).copied().unwrap_or(0);
        if first_exposed > 0 {
            assert!(accepted(first_exposed - 1, almost_one()), "rectangle {i}");
        }
        for x in [first_exposed, first_exposed.midpoint(width), width - 1] {
            let curve = rho(x) - &floor;
            assert!(accepted(x, (&curve - &margin) / &height), "x = {x}");
            assert!(!accepted(x, (&curve + &margin) / &height), "x = {x}");
        }
    }
}

/// SplitMix64.
fn seeded_source(mut state: u64) -> impl FnMut(&mut [u8]) -> Result<(), Infallible> {
    move |bytes| {
        for chunk in bytes.chunks_mut(8) {
            state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
            let z = (state ^ (state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
            let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
            chunk.copy_from_slice(&(z ^ (z >> 31)).to_le_bytes()[..chunk.len()]);
        }
        Ok(())
    }
}

/// Pearson's statistic over 76 bins of σ/10. The outer two take the tails beyond 3.7σ, which lie
/// wholly in the bottom rectangle.
fn chi_square(samples: &[i32], sigma: f64) -> f64 {
    const BINS: usize = 76;
    let bin = |g: i32| {
        let from_centre = g.div_euclid(SIGMA as i32 / 10);
        (from_centre + BINS as i32 / 2).clamp(0, BINS as i32 - 1) as usize
    };

    let (mut weights, mut counts) = ([0.0; BINS], [0.0; BINS]);
    for g in -(TAIL_CUT as i32)..=TAIL_CUT as i32 {
        weights[bin(g)] += (-(f64::from(g) / sigma).powi(2) / 2.0).exp();
    }
    for &g in samples {
        counts[bin(g)] += 1.0;
    }

    let scale = samples.len() as f64 / weights.iter().sum::<f64>();
    let expected = weights.map(|weight| weight * scale);
    (counts.iter().zip(expected))
        .map(|(count, expected)| (count - expected).powi(2) / expected)
        .sum()
}

#[test]
fn samples_fit_sigma_and_not_one_two_percent_off() {
    // The 99.9th percentile for 75 degrees of freedom.
    const CRITICAL: f64 = 118.6;

    let mut source = seeded_source(1);
    let samples: Vec<i32> = (0..300_000).map(|_| sample(&mut source).unwrap()).collect();
    let [fit, narrow, wide] =
        [1.0, 0.98, 1.02].map(|factor| chi_square(&samples, factor * f64::from(SIGMA)));
    println!("χ² = {fit:.1} at σ, {narrow:.1} at 0.98σ, {wide:.1} at 1.02σ");
    assert!(fit < CRITICAL);
    assert!(narrow > CRITICAL && wide > CRITICAL);
}

#[test]
fn a_rejection_draws_again_and_a_failed_draw_is_reported() {
    let above_the_peak = [0xff; ATTEMPT_BYTES];
    let mut draws = [Ok(above_the_peak), Err("no entropy")].into_iter();
    let result = sample(|bytes| draws.next().unwrap().map(|draw| bytes.copy_from_slice(&draw)));
    assert_eq!(result, Err("no entropy"));
}
