//! The ring of blocks that both families keep as their state.

use super::vector::{AesVector, Vector};

/// How to lay out the main loop. It affects only speed.
pub(super) struct Schedule {
    /// The steps in each pass through the loop.
    pub unroll: usize,
    /// The same, where several messages run side by side.
    pub comb_unroll: usize,
    /// The groups of lanes, one or two, that take each step together. The six rounds of an AEGIS-256
    /// update can't keep the AES units busy while they wait on each other. Twelve can, and still
    /// fit in sixteen registers.
    pub abreast: usize,
    /// Whether a step starts its rounds before it makes its keystream. A CPU favours its oldest
    /// instructions, so this keeps the XORs from delaying the AES units, but it takes enough
    /// registers for two states.
    pub rounds_first: bool,
    /// The same, but only to decrypt a cipher of one group. That has just enough registers left.
    pub rounds_first_to_decrypt: bool,
}

/// The blocks `S0` to `S(N-1)`, for as many lanes as a vector holds.
///
/// This is a trait, not an array, because bitslicing is fast only if it treats the whole ring as
/// one batch.
pub(super) trait Ring<const N: usize>: Copy {
    type Vector: Vector;

    const SCHEDULE: Schedule;

    fn new(blocks: [Self::Vector; N]) -> Self;

    fn blocks(&self) -> [Self::Vector; N];

    fn xor_block(&mut self, index: usize, value: Self::Vector);

    /// `S'j = AESRound(S(j-1 mod N), Sj)` for every `j`.
    fn turn(&mut self);

    /// `S(4i) ^= message[i]` for every `i`.
    #[inline(always)]
    fn inject<const M: usize>(&mut self, message: [Self::Vector; M]) {
        for (i, block) in message.iter().enumerate() {
            self.xor_block(4 * i, *block);
        }
    }

    /// The specification's `Update`.
    #[inline(always)]
    fn update<const M: usize>(&mut self, message: [Self::Vector; M]) {
        self.turn();
        self.inject(message);
    }
}

/// With AES instructions, each block has a register.
///
/// Taken literally, `Update` makes `S0` wait for a round and then an XOR in every step, and that
/// chain is the slowest in the cipher. But a round ends by adding its key, so the key and the
/// message can trade places: in `AESRound(S(N-1), m) ^ S0`, `S0` waits only for the XOR.
impl<V: AesVector, const N: usize> Ring<N> for [V; N] {
    type Vector = V;
    const SCHEDULE: Schedule = Schedule {
        unroll: match (N, V::AVX512) {
            (8, true) => 8,
            (8, false) => 4,
            (_, true) => 3,
            (_, false) => 1,
        },
        comb_unroll: match (N, V::AVX512) {
            (8, true) => 4,
            (_, true) => 3,
            (_, false) => 1,
        },
        abreast: if N == 6 { 2 } else { 1 },
        rounds_first: V::AVX512,
        rounds_first_to_decrypt: N == 8 && !V::SSE,
    };

    #[inline(always)]
    fn new(blocks: Self) -> Self {
        blocks
    }

    #[inline(always)]
    fn blocks(&self) -> Self {
        *self
    }

    #[inline(always)]
    fn xor_block(&mut self, index: usize, value: V) {
        self[index] = self[index] ^ value;
    }

    /// A message that is not known yet can't be a key, but zero can. That takes one more XOR,
    /// which pays only if ternary logic fuses it with the one in `inject`.
    #[inline(always)]
    fn turn(&mut self) {
        let zero = self[0].zeroed();
        match (V::AVX512, N) {
            (true, 8) => self.update([zero; 2]),
            (true, _) => self.update([zero; 1]),
            (false, _) => self.update([]),
        }
    }

    #[inline(always)]
    fn update<const M: usize>(&mut self, message: [V; M]) {
        let old = *self;
        // Last block first, so that each result can take the register of its key.
        for j in (0..N).rev() {
            let previous = old[(j + N - 1) % N];
            self[j] = if j % 4 == 0 && j / 4 < M {
                previous.aes_round(message[j / 4]) ^ old[j]
            } else {
                previous.aes_round(old[j])
            };
        }
    }
}
