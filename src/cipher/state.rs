//! The state machines of AEGIS-128L and AEGIS-256, for as many lanes as a vector holds.

use super::ring::{Ring, Schedule};
use super::vector::{BLOCK, Rate, Vector};

const C0: [u8; BLOCK] = 0x000101020305080d1522375990e97962_u128.to_be_bytes();
const C1: [u8; BLOCK] = 0xdb3d18556dc22ff12011314273b528dd_u128.to_be_bytes();

pub(super) type Cpu<S> = <<S as State>::Vector as Vector>::Cpu;

/// The state of a group of lanes. Lanes never interact until their tags are summed.
pub(super) trait State: Copy {
    type Vector: Vector;
    type Rate: Rate<Self::Vector>;

    const SCHEDULE: Schedule;

    /// All zeros.
    fn blank(cpu: Cpu<Self>) -> Self;

    /// The state after initialization. `context` is what tells the lanes apart.
    fn new(cpu: Cpu<Self>, key: &[u8], nonce: &[u8], context: Self::Vector) -> Self;

    fn keystream(&self) -> Self::Rate;

    fn update(&mut self, message: Self::Rate);

    /// The part of `update` that can start before the message is known.
    fn turn(&mut self);

    /// The rest of `update`.
    fn inject(&mut self, message: Self::Rate);

    /// Mixes in the encoded lengths, which ends the message.
    fn finalize(&mut self, lengths: Self::Vector);

    fn short_tag(&self) -> Self::Vector;

    fn long_tag(&self) -> [Self::Vector; 2];
}

#[derive(Clone, Copy)]
pub(super) struct State128<R>(R);

impl<V: Vector, R: Ring<8, Vector = V>> State for State128<R> {
    type Vector = V;
    type Rate = [V; 2];
    const SCHEDULE: Schedule = R::SCHEDULE;

    #[inline(always)]
    fn blank(cpu: V::Cpu) -> Self {
        Self(R::new([V::splat(cpu, &[0; BLOCK]); 8]))
    }

    #[inline(always)]
    fn new(cpu: V::Cpu, key: &[u8], nonce: &[u8], context: V) -> Self {
        let (c0, c1) = (V::splat(cpu, &C0), V::splat(cpu, &C1));
        let (k, n): (V, V) = (splat_block(cpu, key, 0), splat_block(cpu, nonce, 0));
        let mut ring = R::new([k ^ n, c1, c0, c1, k ^ n, k ^ c0, k ^ c1, k ^ c0]);
        for _ in 0..10 {
            ring.xor_block(3, context);
            ring.xor_block(7, context);
            ring.update([n, k]);
        }
        Self(ring)
    }

    #[inline(always)]
    fn keystream(&self) -> [V; 2] {
        let [_, s1, s2, s3, _, s5, s6, s7] = self.0.blocks();
        [(s2 & s3) ^ s6 ^ s1, (s6 & s7) ^ s2 ^ s5]
    }

    #[inline(always)]
    fn update(&mut self, message: [V; 2]) {
        self.0.update(message);
    }

    #[inline(always)]
    fn turn(&mut self) {
        self.0.turn();
    }

    #[inline(always)]
    fn inject(&mut self, message: [V; 2]) {
        self.0.inject(message);
    }

    #[inline(always)]
    fn finalize(&mut self, lengths: V) {
        let t = self.0.blocks()[2] ^ lengths;
        for _ in 0..7 {
            self.0.update([t, t]);
        }
    }

    #[inline(always)]
    fn short_tag(&self) -> V {
        let [s0, s1, s2, s3, s4, s5, s6, _] = self.0.blocks();
        s0 ^ s1 ^ s2 ^ s3 ^ s4 ^ s5 ^ s6
    }

    #[inline(always)]
    fn long_tag(&self) -> [V; 2] {
        let [s0, s1, s2, s3, s4, s5, s6, s7] = self.0.blocks();
        [s0 ^ s1 ^ s2 ^ s3, s4 ^ s5 ^ s6 ^ s7]
    }
}

#[derive(Clone, Copy)]
pub(super) struct State256<R>(R);

impl<V: Vector, R: Ring<6, Vector = V>> State for State256<R> {
    type Vector = V;
    type Rate = [V; 1];
    const SCHEDULE: Schedule = R::SCHEDULE;

    #[inline(always)]
    fn blank(cpu: V::Cpu) -> Self {
        Self(R::new([V::splat(cpu, &[0; BLOCK]); 6]))
    }

    #[inline(always)]
    fn new(cpu: V::Cpu, key: &[u8], nonce: &[u8], context: V) -> Self {
        let (c0, c1) = (V::splat(cpu, &C0), V::splat(cpu, &C1));
        let (k0, k1): (V, V) = (splat_block(cpu, key, 0), splat_block(cpu, key, 1));
        let (n0, n1): (V, V) = (splat_block(cpu, nonce, 0), splat_block(cpu, nonce, 1));
        let mut ring = R::new([k0 ^ n0, k1 ^ n1, c1, c0, k0 ^ c0, k1 ^ c1]);
        for _ in 0..4 {
            for message in [k0, k1, k0 ^ n0, k1 ^ n1] {
                ring.xor_block(3, context);
                ring.xor_block(5, context);
                ring.update([message]);
            }
        }
        Self(ring)
    }

    #[inline(always)]
    fn keystream(&self) -> [V; 1] {
        let [_, s1, s2, s3, s4, s5] = self.0.blocks();
        // The order of the terms is worth 3% of the time to decrypt.
        [(s2 & s3) ^ s5 ^ s4 ^ s1]
    }

    #[inline(always)]
    fn update(&mut self, message: [V; 1]) {
        self.0.update(message);
    }

    #[inline(always)]
    fn turn(&mut self) {
        self.0.turn();
    }

    #[inline(always)]
    fn inject(&mut self, message: [V; 1]) {
        self.0.inject(message);
    }

    #[inline(always)]
    fn finalize(&mut self, lengths: V) {
        let t = self.0.blocks()[3] ^ lengths;
        for _ in 0..7 {
            self.0.update([t]);
        }
    }

    #[inline(always)]
    fn short_tag(&self) -> V {
        let [low, high] = self.long_tag();
        low ^ high
    }

    #[inline(always)]
    fn long_tag(&self) -> [V; 2] {
        let [s0, s1, s2, s3, s4, s5] = self.0.blocks();
        [s0 ^ s1 ^ s2, s3 ^ s4 ^ s5]
    }
}

/// Block `index` of a key or nonce, in every lane.
#[inline(always)]
fn splat_block<V: Vector>(cpu: V::Cpu, bytes: &[u8], index: usize) -> V {
    V::splat(cpu, &bytes.as_chunks().0[index])
}
