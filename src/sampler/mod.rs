//! The discrete Gaussian sampler behind padding.
//!
//! It follows Brannigan, O'Neill, Khalid and Rafferty, "Addressing Side-Channel Vulnerabilities in
//! the Discrete Ziggurat Sampler" (SPACE 2018), but without their early accept. The odds of that
//! shortcut depend on the sample, and beyond 3.6σ they are nil, so its timing would leak. Here every
//! attempt does the same work. Timing shows only how many were rejected, which is independent of
//! the sample.
//!
//! Each value's weight is ρ(g) = exp(−g² / 2σ²) to within 2⁻¹²⁸: a rectangle's floor is off by at
//! most 2⁻¹²⁹, the Gaussian function by 2⁻¹³⁴, and the uniform coordinates by far less.

pub(crate) mod fixed;
pub(crate) mod gaussian;
mod tables;
#[cfg(test)]
mod tests;
mod ziggurat;

use zeroize::Zeroizing;

pub(crate) use self::ziggurat::{ATTEMPT_BYTES, attempt};

/// The standard deviation.
pub(crate) const SIGMA: u32 = 19_600;

/// The largest magnitude of a sample.
pub(crate) const TAIL_CUT: u32 = 13 * SIGMA;

/// Draws g from `-TAIL_CUT..=TAIL_CUT` with a probability proportional to ρ(g).
///
/// `fill_random` must give fresh uniform bytes on each call; a constant source can loop forever.
pub(crate) fn sample<E>(mut fill_random: impl FnMut(&mut [u8]) -> Result<(), E>) -> Result<i32, E> {
    let mut random = Zeroizing::new([0; ATTEMPT_BYTES]);
    loop {
        fill_random(random.as_mut_slice())?;
        let (candidate, accepted) = attempt(&random);
        if accepted.into() {
            return Ok(candidate);
        }
    }
}
