//! The ring of blocks that both families keep as their state.

use super::vector::{AesVector, Vector};

/// When a message is known, compared with the state that absorbs it. It affects only speed.
#[derive(Clone, Copy)]
pub(super) enum Arrival {
    Early,
    /// The message was decrypted with this very state.
    Late,
}

/// The blocks `S0` to `S(N-1)`, for as many lanes as a vector holds.
///
/// This is a trait, not an array, because bitslicing is fast only if it treats the whole ring as
/// one batch.
pub(super) trait Ring<const N: usize>: Copy {
    type Vector: Vector;

    /// Whether the main loop gains by taking several steps in each turn.
    const UNROLL: bool;

    fn new(blocks: [Self::Vector; N]) -> Self;

    fn blocks(&self) -> [Self::Vector; N];

    fn xor_block(&mut self, index: usize, value: Self::Vector);

    /// `S'j = AESRound(S(j-1 mod N), Sj)` for every `j`, then `S'(4i) ^= message[i]`.
    fn update<const M: usize>(&mut self, message: [Self::Vector; M], arrival: Arrival);
}

/// With AES instructions, each block has a register.
impl<V: AesVector, const N: usize> Ring<N> for [V; N] {
    type Vector = V;

    /// Six blocks are bound by latency, and 512-bit steps are long enough as they are.
    const UNROLL: bool = N == 8 && V::LANES < 4;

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

    #[inline(always)]
    fn update<const M: usize>(&mut self, message: [V; M], arrival: Arrival) {
        let old = *self;
        // Last block first, so that each result can take the register of its key.
        for j in (0..N).rev() {
            let previous = old[(j + N - 1) % N];
            self[j] = if j % 4 == 0 && j / 4 < M {
                absorbing_round(previous, old[j], message[j / 4], arrival)
            } else {
                previous.aes_round(old[j])
            };
        }
    }
}

/// `AESRound(previous, block) ^ message`.
///
/// A round ends by adding its key, so `block` and `message` can each be added there or after it.
/// What is added after it need not wait for the round, and these waits set the cipher's speed.
#[inline(always)]
fn absorbing_round<V: AesVector>(previous: V, block: V, message: V, arrival: Arrival) -> V {
    match arrival {
        _ if V::TERNARY_LOGIC => previous.aes_round(previous.zeroed()) ^ (block ^ message),
        Arrival::Early => previous.aes_round(message) ^ block,
        Arrival::Late => previous.aes_round(block) ^ message,
    }
}
