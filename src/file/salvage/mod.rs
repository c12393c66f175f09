//! Recovers every segment of a damaged file that still authenticates.
//!
//! `map` notes where each segment lies, and `search` fills the map in from the `clues`. `run` then
//! reads the segments in their own order, and `leftovers` accounts for the rest of the input.

mod clues;
mod findings;
mod guesses;
mod leftovers;
mod map;
mod run;
mod search;

pub use self::findings::{Ignored, Leftover, Loss, Salvaged};
