//! The `vaes512`, `vaes256` and `aesni` backends.
//!
//! The vectors offer only two-input logic. Under AVX-512 the compiler fuses it into `vpternlog`.

#![allow(unsafe_code)]

mod limit;
pub(super) mod shield;

use std::arch::x86_64::*;
use std::ops::{BitAnd, BitXor};

use super::mode::{self, Job, Message};
use super::state::{Cpu, State, State128, State256};
use super::vector::{AesVector, BLOCK, Vector};
use super::{Backend, Cipher};

pub(super) fn cpu_features() -> Vec<&'static str> {
    let features = [
        ("aes", is_x86_feature_detected!("aes")),
        ("avx", is_x86_feature_detected!("avx")),
        ("avx2", is_x86_feature_detected!("avx2")),
        ("vaes", is_x86_feature_detected!("vaes")),
        ("avx512f", is_x86_feature_detected!("avx512f")),
        ("avx512vl", is_x86_feature_detected!("avx512vl")),
    ];
    let found = features.into_iter().filter(|&(_, found)| found);
    found.map(|(name, _)| name).collect()
}

/// Defines a token that only detection can make, and the entry point that it unlocks. One list
/// serves for both, so no feature can be enabled without being detected.
macro_rules! token {
    ($(#[$doc:meta])* $name:ident $(extends $base:ident)?: $($feature:tt),+) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub(super) struct $name {
            $(base: $base,)?
            _detected: (),
        }

        impl $name {
            fn detect() -> Option<Self> {
                let found = $(is_x86_feature_detected!($feature))&&+;
                found.then_some(Self { $(base: $base::detect()?,)? _detected: () })
            }

            fn run<S: State, const GROUPS: usize, const COMB: usize>(
                self,
                cpu: Cpu<S>,
                job: Job<'_>,
                messages: &mut [Message<'_>],
            ) -> usize {
                $(#[target_feature(enable = $feature)])+
                fn entry<S: State, const GROUPS: usize, const COMB: usize>(
                    cpu: Cpu<S>,
                    job: Job<'_>,
                    messages: &mut [Message<'_>],
                ) -> usize {
                    mode::run::<S, GROUPS, COMB>(cpu, job, messages)
                }
                // SAFETY: `self` exists, so `detect` found every feature that `entry` enables.
                unsafe { entry::<S, GROUPS, COMB>(cpu, job, messages) }
            }
        }
    };
}

token! {
    /// Proof of AES-NI.
    Aesni: "aes"
}
token! {
    /// Proof of AES-NI in the three-operand encoding, which saves register copies.
    Avx extends Aesni: "aes", "avx"
}
token! {
    /// Proof of 256-bit VAES.
    Vaes256 extends Avx: "aes", "avx2", "vaes"
}
token! {
    /// Proof of 512-bit VAES, and of ternary logic and 32 registers at every width.
    Vaes512 extends Vaes256: "aes", "avx2", "vaes", "fma", "f16c", "avx512f", "avx512vl"
}

/// An instruction set that this CPU has.
#[derive(Clone, Copy, Debug)]
pub(super) enum Hardware {
    Vaes512(Vaes512),
    Vaes256(Vaes256),
    AesniAvx(Avx),
    Aesni(Aesni),
}

impl Hardware {
    /// Best first.
    pub(super) fn detect() -> impl Iterator<Item = Self> {
        let found = [
            Vaes512::detect().map(Self::Vaes512),
            Vaes256::detect().map(Self::Vaes256),
            Avx::detect().map(Self::AesniAvx),
            Aesni::detect().map(Self::Aesni),
        ];
        found.into_iter().flatten()
    }

    pub(super) fn backend(self) -> Backend {
        match self {
            Self::Vaes512(_) => Backend::Vaes512,
            Self::Vaes256(_) => Backend::Vaes256,
            Self::AesniAvx(_) | Self::Aesni(_) => Backend::Aesni,
        }
    }

    #[cfg(test)]
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::AesniAvx(_) => "aesni+avx",
            _ => self.backend().name(),
        }
    }

    /// Runs the first of `all`, or the first two side by side, and returns how many it ran.
    pub(super) fn run(self, job: Job<'_>, all: &mut [Message<'_>]) -> usize {
        let combed = if all.len() >= 2 { self.run_two(job, all) } else { None };
        combed.unwrap_or_else(|| self.run_one(job, all))
    }

    /// Runs two messages side by side, wherever that has measured faster. It takes registers for two
    /// states. The widths for `vaes512` were chosen on a Zen 5.
    fn run_two(self, job: Job<'_>, all: &mut [Message<'_>]) -> Option<usize> {
        use Cipher::*;
        Some(match (self, job.cipher) {
            (Self::Vaes512(cpu), cipher) => match cipher {
                Aegis128L => {
                    cpu.run::<State128<[Xmm<true>; 8]>, 1, 2>(cpu.base.base.base, job, all)
                }
                Aegis128X2 => cpu.run::<State128<[Ymm<true>; 8]>, 1, 2>(cpu.base, job, all),
                Aegis128X4 => cpu.run::<State128<[Zmm<true>; 8]>, 1, 2>(cpu, job, all),
                Aegis256 => cpu.run::<State256<[Xmm<true>; 6]>, 1, 2>(cpu.base.base.base, job, all),
                Aegis256X2 => cpu.run::<State256<[Ymm<true>; 6]>, 1, 2>(cpu.base, job, all),
                Aegis256X4 => cpu.run::<State256<[Zmm<true>; 6]>, 1, 2>(cpu, job, all),
            },
            (Self::Vaes256(cpu), Aegis256X2) => cpu.run::<State256<[Ymm; 6]>, 1, 2>(cpu, job, all),
            (Self::Vaes256(Vaes256 { base: cpu, .. }) | Self::AesniAvx(cpu), Aegis256) => {
                cpu.run::<State256<[Xmm; 6]>, 1, 2>(cpu.base, job, all)
            }
            _ => return None,
        })
    }

    /// Splits the cipher's lanes into a vector type and a number of groups.
    fn run_one(self, job: Job<'_>, all: &mut [Message<'_>]) -> usize {
        use Cipher::*;
        match self {
            Self::Vaes512(cpu) => match job.cipher {
                Aegis128L => {
                    cpu.run::<State128<[Xmm<true>; 8]>, 1, 1>(cpu.base.base.base, job, all)
                }
                Aegis128X2 => cpu.run::<State128<[Ymm<true>; 8]>, 1, 1>(cpu.base, job, all),
                Aegis128X4 => cpu.run::<State128<[Zmm<true>; 8]>, 1, 1>(cpu, job, all),
                Aegis256 => cpu.run::<State256<[Xmm<true>; 6]>, 1, 1>(cpu.base.base.base, job, all),
                Aegis256X2 => cpu.run::<State256<[Ymm<true>; 6]>, 1, 1>(cpu.base, job, all),
                Aegis256X4 => cpu.run::<State256<[Zmm<true>; 6]>, 1, 1>(cpu, job, all),
            },
            Self::Vaes256(cpu) => match job.cipher {
                Aegis128L | Aegis256 => Self::AesniAvx(cpu.base).run_one(job, all),
                Aegis128X2 => cpu.run::<State128<[Ymm; 8]>, 1, 1>(cpu, job, all),
                Aegis128X4 => cpu.run::<State128<[Ymm; 8]>, 2, 1>(cpu, job, all),
                Aegis256X2 => cpu.run::<State256<[Ymm; 6]>, 1, 1>(cpu, job, all),
                Aegis256X4 => cpu.run::<State256<[Ymm; 6]>, 2, 1>(cpu, job, all),
            },
            Self::AesniAvx(cpu) => match job.cipher {
                Aegis128L => cpu.run::<State128<[Xmm; 8]>, 1, 1>(cpu.base, job, all),
                Aegis128X2 => cpu.run::<State128<[Xmm; 8]>, 2, 1>(cpu.base, job, all),
                Aegis128X4 => cpu.run::<State128<[Xmm; 8]>, 4, 1>(cpu.base, job, all),
                Aegis256 => cpu.run::<State256<[Xmm; 6]>, 1, 1>(cpu.base, job, all),
                Aegis256X2 => cpu.run::<State256<[Xmm; 6]>, 2, 1>(cpu.base, job, all),
                Aegis256X4 => cpu.run::<State256<[Xmm; 6]>, 4, 1>(cpu.base, job, all),
            },
            Self::Aesni(cpu) => match job.cipher {
                Aegis128L => cpu.run::<State128<[Sse; 8]>, 1, 1>(cpu, job, all),
                Aegis128X2 => cpu.run::<State128<[Sse; 8]>, 2, 1>(cpu, job, all),
                Aegis128X4 => cpu.run::<State128<[Sse; 8]>, 4, 1>(cpu, job, all),
                Aegis256 => cpu.run::<State256<[Sse; 6]>, 1, 1>(cpu, job, all),
                Aegis256X2 => cpu.run::<State256<[Sse; 6]>, 2, 1>(cpu, job, all),
                Aegis256X4 => cpu.run::<State256<[Sse; 6]>, 4, 1>(cpu, job, all),
            },
        }
    }
}

/// Defines a [`Vector`] from its intrinsics, all of which `$cpu` must vouch for. Its
/// parameters only tune the loops; they enable no instruction.
macro_rules! vector {
    (
        $name:ident($register:ty) needs $cpu:ty,
        $broadcast:path, $load:ident, $store:ident, $xor:ident, $and:ident, $aesenc:ident
    ) => {
        #[derive(Clone, Copy)]
        struct $name<const AVX512: bool = false, const SSE: bool = false>($register);

        impl<const AVX512: bool, const SSE: bool> Vector for $name<AVX512, SSE> {
            type Cpu = $cpu;
            const LANES: usize = size_of::<$register>() / BLOCK;

            #[inline(always)]
            fn splat(_: $cpu, block: &[u8; BLOCK]) -> Self {
                // SAFETY: the token proves the instructions, and `block` has the 16 bytes read.
                Self(unsafe { $broadcast(_mm_loadu_si128(block.as_ptr().cast())) })
            }

            #[inline(always)]
            fn load(_: $cpu, bytes: &[u8]) -> Self {
                let bytes = &bytes[..size_of::<$register>()];
                // SAFETY: the token proves the instruction, which reads `bytes` at any alignment.
                Self(unsafe { $load(bytes.as_ptr().cast()) })
            }

            #[inline(always)]
            fn store(self, bytes: &mut [u8]) {
                let bytes = &mut bytes[..size_of::<$register>()];
                // SAFETY: `self` proves the instruction, which writes `bytes` at any alignment.
                unsafe { $store(bytes.as_mut_ptr().cast(), self.0) }
            }

            /// Only where a vector is a cache line is this one instruction for each line.
            #[inline(always)]
            fn prefetch(address: *const u8) {
                if size_of::<$register>() == 64 {
                    // SAFETY: every x86-64 CPU has the instruction, and it accepts any address.
                    unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
                }
            }
        }

        impl<const AVX512: bool, const SSE: bool> AesVector for $name<AVX512, SSE> {
            const AVX512: bool = AVX512;
            const SSE: bool = SSE;

            #[inline(always)]
            fn aes_round(self, key: Self) -> Self {
                // SAFETY: the operands prove the instruction.
                Self(unsafe { $aesenc(self.0, key.0) })
            }
        }

        impl<const AVX512: bool, const SSE: bool> BitXor for $name<AVX512, SSE> {
            type Output = Self;

            #[inline(always)]
            fn bitxor(self, other: Self) -> Self {
                // SAFETY: the operands prove the instruction.
                Self(unsafe { $xor(self.0, other.0) })
            }
        }

        impl<const AVX512: bool, const SSE: bool> BitAnd for $name<AVX512, SSE> {
            type Output = Self;

            #[inline(always)]
            fn bitand(self, other: Self) -> Self {
                // SAFETY: the operands prove the instruction.
                Self(unsafe { $and(self.0, other.0) })
            }
        }
    };
}

type Sse = Xmm<false, true>;

vector! {
    Xmm(__m128i) needs Aesni,
    std::convert::identity, _mm_loadu_si128, _mm_storeu_si128,
    _mm_xor_si128, _mm_and_si128, _mm_aesenc_si128
}
vector! {
    Ymm(__m256i) needs Vaes256,
    _mm256_broadcastsi128_si256, _mm256_loadu_si256, _mm256_storeu_si256,
    _mm256_xor_si256, _mm256_and_si256, _mm256_aesenc_epi128
}
vector! {
    Zmm(__m512i) needs Vaes512,
    _mm512_broadcast_i32x4, _mm512_loadu_si512, _mm512_storeu_si512,
    _mm512_xor_si512, _mm512_and_si512, _mm512_aesenc_epi128
}
