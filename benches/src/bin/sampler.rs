//! Times 10⁶ samples from the Ziggurat sampler beside a plain cumulative-table sampler.

use std::convert::Infallible;
use std::hint::black_box;
use std::time::{Duration, Instant};

#[path = "../../../src/sampler/mod.rs"]
mod sampler;

use sampler::fixed::FixedPoint;
use sampler::gaussian::gaussian;
use sampler::{SIGMA, TAIL_CUT};

const SAMPLES: u32 = 1_000_000;
const ROUNDS: usize = 11;

/// Inversion by binary search, at 128 bits. Its memory accesses give the sample away.
struct CumulativeTable {
    /// Entry x is 2¹²⁸ · P(|g| ≤ x). The last, which would be 2¹²⁸, is left out.
    bounds: Vec<u128>,
}

impl CumulativeTable {
    fn new() -> Self {
        let weights = (0..=TAIL_CUT).map(|x| {
            let signs = if x == 0 { 1 } else { 2 };
            gaussian(x).times(signs)
        });
        let mut sums: Vec<FixedPoint> = weights
            .scan(FixedPoint::ZERO, |sum, weight| {
                *sum = sum.plus(weight);
                Some(*sum)
            })
            .collect();
        let total = sums.pop().expect("the support is not empty");
        let bounds = sums.into_iter().map(|sum| quotient(sum, total)).collect();
        Self { bounds }
    }

    fn sample<E>(&self, mut fill: impl FnMut(&mut [u8]) -> Result<(), E>) -> Result<i32, E> {
        let mut random = [0; 17];
        fill(&mut random)?;
        let [uniform @ .., sign] = random;
        let uniform = u128::from_le_bytes(uniform);
        let magnitude = self.bounds.partition_point(|&bound| bound <= uniform) as i32;
        Ok(if sign & 1 == 1 { -magnitude } else { magnitude })
    }
}

/// ⌊2¹²⁸ · part / total⌋ by long division, for a part below the total.
fn quotient(mut part: FixedPoint, total: FixedPoint) -> u128 {
    (0..128).fold(0, |bits, _| {
        part = part.times(2);
        let fits = !bool::from(total.exceeds(part));
        if fits {
            part = part.minus(total);
        }
        bits << 1 | u128::from(fits)
    })
}

/// SplitMix64 costs next to nothing, so it leaves the samplers' own work exposed.
fn split_mix(mut state: u64) -> impl FnMut(&mut [u8]) -> Result<(), Infallible> {
    let mut next = move || {
        state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (state ^ (state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (z ^ (z >> 31)).to_le_bytes()
    };
    move |bytes| {
        let (words, rest) = bytes.as_chunks_mut();
        words.fill_with(&mut next);
        rest.copy_from_slice(&next()[..rest.len()]);
        Ok(())
    }
}

/// Also checks the samples' spread, so that a broken sampler can't post a time.
fn time<E>(mut draw: impl FnMut() -> Result<i32, E>) -> Result<Duration, E> {
    let mut sum_of_squares = 0;
    let start = Instant::now();
    for _ in 0..SAMPLES {
        sum_of_squares += i64::from(black_box(draw()?)).pow(2);
    }
    let elapsed = start.elapsed();
    let sigma = (sum_of_squares as f64 / f64::from(SAMPLES)).sqrt();
    assert!((sigma / f64::from(SIGMA) - 1.0).abs() < 0.005, "σ = {sigma}");
    Ok(elapsed)
}

fn median_ms(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times[times.len() / 2].as_secs_f64() * 1e3
}

fn compare<E>(
    source: &str,
    table: &CumulativeTable,
    mut fill: impl FnMut(&mut [u8]) -> Result<(), E>,
) -> Result<(), E> {
    let (mut ziggurat, mut cumulative) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        ziggurat.push(time(|| sampler::sample(&mut fill))?);
        cumulative.push(time(|| table.sample(&mut fill))?);
    }
    let (ziggurat, cumulative) = (median_ms(ziggurat), median_ms(cumulative));
    let ratio = ziggurat / cumulative;
    println!("{source:<14}{ziggurat:>9.1} ms{cumulative:>15.1} ms{ratio:>8.2}");
    Ok(())
}

fn main() -> Result<(), getrandom::Error> {
    let table = CumulativeTable::new();
    println!("{SAMPLES} samples at σ = {SIGMA}, medians of {ROUNDS} interleaved rounds");
    println!("cumulative table: {} bytes\n", size_of_val(&*table.bounds));
    println!("random source     Ziggurat  cumulative table   ratio");
    let Ok(()) = compare("SplitMix64", &table, split_mix(1));
    compare("getrandom", &table, getrandom::fill)
}
