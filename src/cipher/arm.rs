//! The `neon` backend: the ARMv8 AES instructions.
//!
//! The vector offers only two-input logic. With SHA3 the compiler fuses its XORs into `eor3`.

#![allow(unsafe_code)]

mod limit;
pub(super) mod shield;

use std::arch::aarch64::*;
use std::arch::is_aarch64_feature_detected;
use std::ops::{BitAnd, BitXor};

use super::mode::{self, Job, Message};
use super::state::{State, State128, State256};
use super::vector::{AesVector, BLOCK, Vector};
use super::{Backend, Cipher};

pub(super) fn cpu_features() -> Vec<&'static str> {
    let features = [
        ("neon", is_aarch64_feature_detected!("neon")),
        ("aes", is_aarch64_feature_detected!("aes")),
        ("sha3", is_aarch64_feature_detected!("sha3")),
    ];
    let found = features.into_iter().filter(|&(_, found)| found);
    found.map(|(name, _)| name).collect()
}

/// Proof of NEON and AES.
#[derive(Clone, Copy, Debug)]
pub(super) struct Aes(());

impl Aes {
    fn detect() -> Option<Self> {
        let found = is_aarch64_feature_detected!("neon") && is_aarch64_feature_detected!("aes");
        found.then_some(Self(()))
    }
}

/// Proof of NEON, AES and SHA3.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sha3(Aes);

impl Sha3 {
    fn detect() -> Option<Self> {
        is_aarch64_feature_detected!("sha3").then_some(Self(Aes::detect()?))
    }
}

/// An instruction set that this CPU has.
#[derive(Clone, Copy, Debug)]
pub(super) enum Hardware {
    NeonSha3(Sha3),
    Neon(Aes),
}

impl Hardware {
    /// Best first.
    pub(super) fn detect() -> impl Iterator<Item = Self> {
        let found = [Sha3::detect().map(Self::NeonSha3), Aes::detect().map(Self::Neon)];
        found.into_iter().flatten()
    }

    pub(super) fn backend(self) -> Backend {
        Backend::Neon
    }

    #[cfg(test)]
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::NeonSha3(_) => "neon+sha3",
            Self::Neon(_) => "neon",
        }
    }

    /// Runs the first message, and returns 1. A register holds one lane, so each lane is a group.
    pub(super) fn run(self, job: Job<'_>, messages: &mut [Message<'_>]) -> usize {
        match job.cipher {
            Cipher::Aegis128L => self.enter::<State128<[Neon; 8]>, 1>(job, messages),
            Cipher::Aegis128X2 => self.enter::<State128<[Neon; 8]>, 2>(job, messages),
            Cipher::Aegis128X4 => self.enter::<State128<[Neon; 8]>, 4>(job, messages),
            Cipher::Aegis256 => self.enter::<State256<[Neon; 6]>, 1>(job, messages),
            Cipher::Aegis256X2 => self.enter::<State256<[Neon; 6]>, 2>(job, messages),
            Cipher::Aegis256X4 => self.enter::<State256<[Neon; 6]>, 4>(job, messages),
        }
    }

    fn enter<S: State<Vector = Neon>, const GROUPS: usize>(
        self,
        job: Job<'_>,
        messages: &mut [Message<'_>],
    ) -> usize {
        match self {
            // SAFETY: a `Sha3` proves every feature that `with_sha3` enables.
            Self::NeonSha3(Sha3(cpu)) => unsafe { with_sha3::<S, GROUPS>(cpu, job, messages) },
            // SAFETY: an `Aes` proves every feature that `with_aes` enables.
            Self::Neon(cpu) => unsafe { with_aes::<S, GROUPS>(cpu, job, messages) },
        }
    }
}

#[target_feature(enable = "neon,aes,sha3")]
fn with_sha3<S: State<Vector = Neon>, const GROUPS: usize>(
    cpu: Aes,
    job: Job<'_>,
    messages: &mut [Message<'_>],
) -> usize {
    mode::run::<S, GROUPS, 1>(cpu, job, messages)
}

#[target_feature(enable = "neon,aes")]
fn with_aes<S: State<Vector = Neon>, const GROUPS: usize>(
    cpu: Aes,
    job: Job<'_>,
    messages: &mut [Message<'_>],
) -> usize {
    mode::run::<S, GROUPS, 1>(cpu, job, messages)
}

#[derive(Clone, Copy)]
struct Neon(uint8x16_t);

impl Vector for Neon {
    type Cpu = Aes;
    const LANES: usize = 1;

    #[inline(always)]
    fn splat(cpu: Aes, block: &[u8; BLOCK]) -> Self {
        Self::load(cpu, block)
    }

    #[inline(always)]
    fn load(_: Aes, bytes: &[u8]) -> Self {
        let bytes = &bytes[..BLOCK];
        // SAFETY: the token proves the instruction, which reads `bytes` at any alignment.
        Self(unsafe { vld1q_u8(bytes.as_ptr()) })
    }

    #[inline(always)]
    fn store(self, bytes: &mut [u8]) {
        let bytes = &mut bytes[..BLOCK];
        // SAFETY: `self` proves the instruction, which writes `bytes` at any alignment.
        unsafe { vst1q_u8(bytes.as_mut_ptr(), self.0) }
    }
}

impl AesVector for Neon {
    /// `aese` adds its key before the round, not after, so it gets zero. It overwrites its first
    /// operand, and a zero is cheaper to make again than a block is to copy.
    #[inline(always)]
    fn aes_round(self, key: Self) -> Self {
        // SAFETY: the operands prove the instructions.
        Self(unsafe { vaesmcq_u8(vaeseq_u8(vdupq_n_u8(0), self.0)) }) ^ key
    }
}

impl BitXor for Neon {
    type Output = Self;

    #[inline(always)]
    fn bitxor(self, other: Self) -> Self {
        // SAFETY: the operands prove the instruction.
        Self(unsafe { veorq_u8(self.0, other.0) })
    }
}

impl BitAnd for Neon {
    type Output = Self;

    #[inline(always)]
    fn bitand(self, other: Self) -> Self {
        // SAFETY: the operands prove the instruction.
        Self(unsafe { vandq_u8(self.0, other.0) })
    }
}
