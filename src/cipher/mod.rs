//! AEGIS-128X and AEGIS-256X (RFC 10032).
//!
//! From the bottom up:
//!
//! - `vector`: what AEGIS asks of a CPU. `x86`, `arm` and `soft` provide it.
//! - `ring` and `state`: the update function and the two families, over any vector.
//! - `mode`: walks one message through them, or several side by side.
//! - `flavour`, `self_test` and `engine`: find the CPU's code, check it, and offer it safely.
//!
//! `x86` and `arm` each have a `shield`, which wraps every run, and a `limit` for `aegisx bench`.
//!
//! Nothing here depends on the rest of the crate, so that the benchmarks and the constant-time
//! check can compile this folder as it is.

#[cfg(target_arch = "aarch64")]
mod arm;
mod backend;
mod engine;
mod flavour;
mod mode;
mod ring;
mod self_test;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod shield;
mod soft;
mod state;
mod tags;
#[cfg(test)]
mod tests;
mod variant;
mod vector;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use backend::Backend;
pub(crate) use engine::{BackendError, Engine};
pub(crate) use flavour::cpu_features;
pub(crate) use mode::{Data, MAX_COMB, Message};
pub(crate) use tags::tags_match;
pub use variant::{Cipher, Family};
