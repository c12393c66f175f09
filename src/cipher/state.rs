//! The state machines of AEGIS-128L and AEGIS-256, for as many lanes as a vector holds.

use super::vector::{BLOCK, Rate, Vector};

const C0: [u8; BLOCK] = 0x000101020305080d1522375990e97962_u128.to_be_bytes();
const C1: [u8; BLOCK] = 0xdb3d18556dc22ff12011314273b528dd_u128.to_be_bytes();

pub(super) type Cpu<S> = <<S as State>::Vector as Vector>::Cpu;

/// The state of a group of lanes. Lanes never interact until their tags are summed.
pub(super) trait State: Copy {
    type Vector: Vector;
    type Rate: Rate<Self::Vector>;

    /// Every block set to `vector`.
    fn filled(vector: Self::Vector) -> Self;

    /// The state after initialization. `context` is what tells the lanes apart.
    fn new(cpu: Cpu<Self>, key: &[u8], nonce: &[u8], context: Self::Vector) -> Self;

    fn keystream(&self) -> Self::Rate;

    /// The specification's `Update`, which has `S'j = AESRound(Sj-1, Sj ^ m)` where a message
    /// block enters. This computes `AESRound(Sj-1, m) ^ Sj`: the same value, but `Sj` waits for
    /// one XOR a step, not for an XOR and a round, which would be the slowest loop in the cipher.
    fn update(&mut self, message: Self::Rate);

    /// Mixes in the encoded lengths, which ends the message.
    fn finalize(&mut self, lengths: Self::Vector);

    fn short_tag(&self) -> Self::Vector;
    fn long_tag(&self) -> [Self::Vector; 2];
}

/// Block `index` of a key or nonce, in every lane.
#[inline(always)]
fn splat_block<V: Vector>(cpu: V::Cpu, bytes: &[u8], index: usize) -> V {
    V::splat(cpu, &bytes.as_chunks().0[index])
}

#[derive(Clone, Copy)]
pub(super) struct State128<V>([V; 8]);

impl<V: Vector> State for State128<V> {
    type Vector = V;
    type Rate = [V; 2];

    #[inline(always)]
    fn filled(vector: V) -> Self {
        Self([vector; 8])
    }

    #[inline(always)]
    fn new(cpu: V::Cpu, key: &[u8], nonce: &[u8], context: V) -> Self {
        let (c0, c1) = (V::splat(cpu, &C0), V::splat(cpu, &C1));
        let k: V = splat_block(cpu, key, 0);
        let n: V = splat_block(cpu, nonce, 0);
        let mut state = Self([k ^ n, c1, c0, c1, k ^ n, k ^ c0, k ^ c1, k ^ c0]);
        for _ in 0..10 {
            state.0[3] = state.0[3] ^ context;
            state.0[7] = state.0[7] ^ context;
            state.update([n, k]);
        }
        state
    }

    #[inline(always)]
    fn keystream(&self) -> [V; 2] {
        let [_, s1, s2, s3, _, s5, s6, s7] = self.0;
        [s6 ^ s1 ^ (s2 & s3), s2 ^ s5 ^ (s6 & s7)]
    }

    #[inline(always)]
    fn update(&mut self, [m0, m1]: [V; 2]) {
        let [s0, s1, s2, s3, s4, s5, s6, s7] = self.0;
        self.0 = V::aes_rounds(
            [s7, s0, s1, s2, s3, s4, s5, s6],
            [m0, s1, s2, s3, m1, s5, s6, s7],
        );
        self.0[0] = self.0[0] ^ s0;
        self.0[4] = self.0[4] ^ s4;
    }

    #[inline(always)]
    fn finalize(&mut self, lengths: V) {
        let t = self.0[2] ^ lengths;
        for _ in 0..7 {
            self.update([t, t]);
        }
    }

    #[inline(always)]
    fn short_tag(&self) -> V {
        let [s0, s1, s2, s3, s4, s5, s6, _] = self.0;
        s0 ^ s1 ^ s2 ^ s3 ^ s4 ^ s5 ^ s6
    }

    #[inline(always)]
    fn long_tag(&self) -> [V; 2] {
        let [s0, s1, s2, s3, s4, s5, s6, s7] = self.0;
        [s0 ^ s1 ^ s2 ^ s3, s4 ^ s5 ^ s6 ^ s7]
    }
}

#[derive(Clone, Copy)]
pub(super) struct State256<V>([V; 6]);

impl<V: Vector> State for State256<V> {
    type Vector = V;
    type Rate = [V; 1];

    #[inline(always)]
    fn filled(vector: V) -> Self {
        Self([vector; 6])
    }

    #[inline(always)]
    fn new(cpu: V::Cpu, key: &[u8], nonce: &[u8], context: V) -> Self {
        let (c0, c1) = (V::splat(cpu, &C0), V::splat(cpu, &C1));
        let (k0, k1): (V, V) = (splat_block(cpu, key, 0), splat_block(cpu, key, 1));
        let (n0, n1): (V, V) = (splat_block(cpu, nonce, 0), splat_block(cpu, nonce, 1));
        let mut state = Self([k0 ^ n0, k1 ^ n1, c1, c0, k0 ^ c0, k1 ^ c1]);
        for _ in 0..4 {
            for message in [k0, k1, k0 ^ n0, k1 ^ n1] {
                state.0[3] = state.0[3] ^ context;
                state.0[5] = state.0[5] ^ context;
                state.update([message]);
            }
        }
        state
    }

    #[inline(always)]
    fn keystream(&self) -> [V; 1] {
        let [_, s1, s2, s3, s4, s5] = self.0;
        [s1 ^ s4 ^ s5 ^ (s2 & s3)]
    }

    #[inline(always)]
    fn update(&mut self, [m]: [V; 1]) {
        let [s0, s1, s2, s3, s4, s5] = self.0;
        self.0 = V::aes_rounds([s5, s0, s1, s2, s3, s4], [m, s1, s2, s3, s4, s5]);
        self.0[0] = self.0[0] ^ s0;
    }

    #[inline(always)]
    fn finalize(&mut self, lengths: V) {
        let t = self.0[3] ^ lengths;
        for _ in 0..7 {
            self.update([t]);
        }
    }

    #[inline(always)]
    fn short_tag(&self) -> V {
        let [low, high] = self.long_tag();
        low ^ high
    }

    #[inline(always)]
    fn long_tag(&self) -> [V; 2] {
        let [s0, s1, s2, s3, s4, s5] = self.0;
        [s0 ^ s1 ^ s2, s3 ^ s4 ^ s5]
    }
}
