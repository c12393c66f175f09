//! Walks messages through AEGIS: associated data, then the data, then the tag.
//!
//! Where ν is wider than a vector, the lanes are split into groups, which take turns over each
//! tile of the data. One group's state then stays in registers, and the tile in the L1 cache.
//!
//! Where there are registers to spare, several messages take each step together. The rounds of one
//! message wait for each other, and the rounds of another message fill those gaps. The AEGIS paper
//! calls this a comb scheduler.

use std::{array, mem};

use inout::InOutBuf;
use zeroize::optimization_barrier;

use super::Cipher;
use super::state::{Cpu, State};
use super::vector::{BLOCK, MAX_LANES, Rate, Vector};

/// The bytes that one group of lanes works through before the next takes its turn.
pub(super) const TILE: usize = 4096;

/// How far ahead of the cipher its input is fetched.
const PREFETCH: usize = 2048;

/// The bytes in a step of the widest cipher.
pub(super) const MAX_STEP: usize = 2 * MAX_LANES * BLOCK;

/// The most messages that any backend runs side by side.
pub(crate) const MAX_COMB: usize = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Encrypt,
    Decrypt,
}

/// An input and the place for its output, which are either the same bytes or apart.
pub(crate) type Data<'a> = InOutBuf<'a, 'a, u8>;

/// One message to encrypt or decrypt.
pub(crate) struct Message<'a> {
    pub nonce: &'a [u8],
    pub data: Data<'a>,
    /// Receives the tag in either direction. A short tag takes the first half.
    pub tag: [u8; 2 * BLOCK],
}

/// What the messages of one run share.
#[derive(Clone, Copy)]
pub(super) struct Job<'a> {
    pub cipher: Cipher,
    pub direction: Direction,
    pub key: &'a [u8],
    pub ad: &'a [u8],
    /// 16 or 32.
    pub tag_len: usize,
}

/// Runs the first `COMB` of `messages`, which must have one length, and returns `COMB`. Each gets
/// `GROUPS` states of type `S`, which must add up to the cipher.
#[inline(always)]
pub(super) fn run<S: State, const GROUPS: usize, const COMB: usize>(
    cpu: Cpu<S>,
    job: Job<'_>,
    messages: &mut [Message<'_>],
) -> usize {
    debug_assert_eq!(Lanes::<S, GROUPS>::NU, usize::from(job.cipher.nu()));
    let messages: &mut [_; COMB] = messages.first_chunk_mut().expect("enough messages");
    let len = messages[0].data.len();
    let mut comb = [Lanes::<S, GROUPS>::blank(cpu); COMB];
    for (lanes, message) in comb.iter_mut().zip(&*messages) {
        lanes.initialize(job.key, message.nonce);
        if !job.ad.is_empty() {
            lanes.absorb(job.ad);
        }
    }

    let whole = len - len % Lanes::<S, GROUPS>::STEP;
    match job.direction {
        Direction::Encrypt => Lanes::crypt_steps(&mut comb, Direction::Encrypt, messages, whole),
        Direction::Decrypt => Lanes::crypt_steps(&mut comb, Direction::Decrypt, messages, whole),
    }

    for (lanes, message) in comb.iter_mut().zip(messages) {
        if whole < len {
            let rest = message.data.reborrow().split_at(whole).1;
            lanes.crypt_partial_step(job.direction, rest.into_out_with_copied_in());
        }
        lanes.finalize(job.ad.len(), len, &mut message.tag[..job.tag_len]);
        lanes.wipe();
    }
    COMB
}

/// All ν lanes of one message.
#[derive(Clone, Copy)]
struct Lanes<S: State, const GROUPS: usize> {
    cpu: Cpu<S>,
    groups: [S; GROUPS],
}

impl<S: State, const GROUPS: usize> Lanes<S, GROUPS> {
    const NU: usize = GROUPS * S::Vector::LANES;
    /// The bytes in one group's vector.
    const WIDTH: usize = S::Vector::LANES * BLOCK;
    /// The bytes from a lane's first block in a step to its second.
    const STRIDE: usize = Self::NU * BLOCK;
    /// The bytes that one update of every lane takes.
    const STEP: usize = S::Rate::VECTORS * Self::STRIDE;
    /// The groups that go through a tile together.
    const ABREAST: usize = if GROUPS == 1 { 1 } else { S::SCHEDULE.abreast };

    /// For each lane, a block that holds its index and ν - 1.
    const CONTEXTS: [[u8; BLOCK]; MAX_LANES] = {
        let mut contexts = [[0; BLOCK]; MAX_LANES];
        let mut lane = 0;
        while lane < Self::NU {
            contexts[lane][0] = lane as u8;
            contexts[lane][1] = Self::NU as u8 - 1;
            lane += 1;
        }
        contexts
    };

    #[inline(always)]
    fn blank(cpu: Cpu<S>) -> Self {
        Self { cpu, groups: [S::blank(cpu); GROUPS] }
    }

    #[inline(always)]
    fn initialize(&mut self, key: &[u8], nonce: &[u8]) {
        for (index, state) in self.groups.iter_mut().enumerate() {
            let context = &Self::CONTEXTS.as_flattened()[index * Self::WIDTH..];
            *state = S::new(self.cpu, key, nonce, S::Vector::load(self.cpu, context));
        }
    }

    /// Absorbs `bytes`, padded with zeros to whole steps.
    #[inline(always)]
    fn absorb(&mut self, bytes: &[u8]) {
        let mut padded = [0; MAX_STEP];
        for mut step in bytes.chunks(Self::STEP) {
            if step.len() < Self::STEP {
                padded[..step.len()].copy_from_slice(step);
                step = &padded[..Self::STEP];
            }
            for (index, state) in self.groups.iter_mut().enumerate() {
                let blocks = &step[index * Self::WIDTH..];
                let message = S::Rate::load(self.cpu, blocks, Self::STRIDE);
                state.update(message);
            }
        }
        wipe(&mut padded);
    }

    /// Encrypts or decrypts the first `len` bytes of each message, which are whole steps.
    #[inline(always)]
    fn crypt_steps<const COMB: usize>(
        comb: &mut [Self; COMB],
        direction: Direction,
        messages: &mut [Message<'_>; COMB],
        len: usize,
    ) {
        let tile_len = if GROUPS == Self::ABREAST { usize::MAX } else { TILE };
        let mut start = 0;
        while start < len {
            let end = start + tile_len.min(len - start);
            for turn in 0..GROUPS / Self::ABREAST {
                let mut tiles = no_data();
                for (tile, message) in tiles.iter_mut().zip(&mut *messages) {
                    *tile = message.data.reborrow().split_at(end).0.split_at(start).1;
                }
                Self::crypt_tile(comb, turn * Self::ABREAST, direction, tiles);
            }
            start = end;
        }
    }

    /// Encrypts or decrypts the share of `tiles` that falls to `ABREAST` groups, from `first` on.
    #[inline(always)]
    fn crypt_tile<const COMB: usize>(
        comb: &mut [Self; COMB],
        first: usize,
        direction: Direction,
        mut tiles: [Data<'_>; COMB],
    ) {
        let (cpu, offset) = (comb[0].cpu, first * Self::WIDTH);
        // A copy can live in registers.
        let mut states = [[comb[0].groups[first]; 2]; COMB];
        for i in 0..COMB {
            states[i] = [comb[i].groups[first], comb[i].groups[first + Self::ABREAST - 1]];
        }
        let unroll = if COMB == 1 { S::SCHEDULE.unroll } else { S::SCHEDULE.comb_unroll };
        if unroll > 1 {
            Self::crypt_passes(cpu, &mut states, direction, &mut tiles, offset, unroll);
        }
        Self::crypt_passes(cpu, &mut states, direction, &mut tiles, offset, 1);
        for i in 0..COMB {
            comb[i].groups[first..][..Self::ABREAST].copy_from_slice(&states[i][..Self::ABREAST]);
        }
    }

    /// The main loop. Each pass takes `steps` steps off the front of every tile.
    #[inline(always)]
    fn crypt_passes<const COMB: usize>(
        cpu: Cpu<S>,
        states: &mut [[S; 2]; COMB],
        direction: Direction,
        tiles: &mut [Data<'_>; COMB],
        offset: usize,
        steps: usize,
    ) {
        let pass_len = steps * Self::STEP;
        // The tiles have one length. Testing each lets the compiler drop the bounds checks.
        while tiles.iter().all(|tile| tile.len() >= pass_len) {
            // The compiler unrolls the loop below only if it sees that these lengths are constant.
            let mut passes: [Data<'_>; COMB] = no_data();
            for (pass, tile) in passes.iter_mut().zip(&mut *tiles) {
                *pass = tile.reborrow().split_at(pass_len).0;
            }
            for step in 0..steps {
                for i in 0..COMB {
                    #[allow(clippy::needless_range_loop, reason = "the bound must be a constant")]
                    for group in 0..Self::ABREAST {
                        let start = step * Self::STEP + offset + group * Self::WIDTH;
                        let blocks = passes[i].reborrow().split_at(start).1;
                        if COMB > 1 {
                            Self::prefetch(blocks.get_in());
                        }
                        Self::crypt_step(cpu, &mut states[i][group], direction, blocks);
                    }
                }
            }
            for tile in &mut *tiles {
                *tile = mem::replace(tile, empty()).split_at(pass_len).1;
            }
        }
    }

    /// A batch that a disk has just delivered is in no cache, and the CPU's own prefetcher runs too
    /// little ahead. This saves a quarter of the time there.
    #[inline(always)]
    fn prefetch(blocks: &[u8]) {
        for vector in 0..S::Rate::VECTORS {
            S::Vector::prefetch(blocks.as_ptr().wrapping_add(PREFETCH + vector * Self::STRIDE));
        }
    }

    /// Encrypts or decrypts one group's share of a step, which starts at `blocks`.
    #[inline(always)]
    fn crypt_step(cpu: Cpu<S>, state: &mut S, direction: Direction, mut blocks: Data<'_>) {
        let input = S::Rate::load(cpu, blocks.get_in(), Self::STRIDE);
        let earlier = *state;
        let rounds_first = S::SCHEDULE.rounds_first
            || S::SCHEDULE.rounds_first_to_decrypt
                && direction == Direction::Decrypt
                && GROUPS == 1;
        if rounds_first {
            state.turn();
        }
        let output = input.xor(earlier.keystream());
        output.store(blocks.get_out(), Self::STRIDE);
        match (rounds_first, direction) {
            (true, Direction::Encrypt) => state.inject(input),
            (true, Direction::Decrypt) => state.inject(output),
            (false, Direction::Encrypt) => state.update(input),
            // The plaintext comes too late for `update` to use it as a round key.
            (false, Direction::Decrypt) => {
                state.turn();
                state.inject(output);
            }
        }
    }

    /// Encrypts or decrypts less than a step. The state absorbs the plaintext padded with zeros,
    /// never the unused keystream.
    #[inline(always)]
    fn crypt_partial_step(&mut self, direction: Direction, data: &mut [u8]) {
        let mut keystream = [0; MAX_STEP];
        for (index, state) in self.groups.iter().enumerate() {
            let blocks = &mut keystream[index * Self::WIDTH..];
            state.keystream().store(blocks, Self::STRIDE);
        }
        if direction == Direction::Decrypt {
            xor_into(data, &keystream);
        }
        self.absorb(data);
        if direction == Direction::Encrypt {
            xor_into(data, &keystream);
        }
        wipe(&mut keystream);
    }

    /// Writes the XOR of the lanes' tags.
    #[inline(always)]
    fn finalize(&mut self, ad_len: usize, data_len: usize, tag: &mut [u8]) {
        let bits = [8 * ad_len as u64, 8 * data_len as u64].map(u64::to_le_bytes);
        let lengths = S::Vector::splat(self.cpu, &bits.as_flattened().as_chunks().0[0]);

        let mut sum = [S::Vector::splat(self.cpu, &[0; BLOCK]); 2];
        for state in &mut self.groups {
            state.finalize(lengths);
            match tag.len() {
                BLOCK => sum[0] = sum[0] ^ state.short_tag(),
                _ => sum = sum.xor(state.long_tag()),
            }
        }

        let mut lanes = [[0; BLOCK]; MAX_LANES];
        for (half, vector) in tag.as_chunks_mut::<BLOCK>().0.iter_mut().zip(sum) {
            vector.store(lanes.as_flattened_mut());
            let tags = lanes[..S::Vector::LANES].iter();
            let sum = tags.fold(0, |sum, tag| sum ^ u128::from_ne_bytes(*tag));
            *half = sum.to_ne_bytes();
        }
        wipe(lanes.as_flattened_mut());
    }

    /// Overwrites the state, from which the key could be worked out. Copies that the compiler
    /// spilled are out of reach, and the registers are left to `shielded`.
    #[inline(always)]
    fn wipe(&mut self) {
        *self = Self::blank(self.cpu);
        optimization_barrier(&self.groups);
    }
}

#[inline(always)]
fn empty<'a>() -> Data<'a> {
    Data::from(&mut [][..])
}

/// An array to fill in a loop. Its `map` is not always inlined, which would halve the rate.
#[inline(always)]
fn no_data<'a, const COMB: usize>() -> [Data<'a>; COMB] {
    array::from_fn(|_| empty())
}

#[inline(never)]
fn xor_into(bytes: &mut [u8], mask: &[u8]) {
    for (byte, mask) in bytes.iter_mut().zip(mask) {
        *byte ^= mask;
    }
}

/// Like `Zeroize`, but with whole-vector stores in place of a volatile write for each byte.
#[inline(always)]
pub(super) fn wipe(bytes: &mut [u8]) {
    bytes.fill(0);
    optimization_barrier(bytes);
}
