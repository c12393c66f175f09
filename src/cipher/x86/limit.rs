//! Bare AES rounds, as fast as the CPU can issue them.
//!
//! This is assembly because a compiler may spill the intrinsics' operands, and halve the rate.

use std::arch::asm;

use super::Hardware;

/// More than latency times throughput on any CPU so far, so that no round waits for another.
const REGISTERS: u64 = 15;

macro_rules! passes {
    ($count:expr, $round:literal $(, $after:literal)?) => {
        asm!(
            "2:",
            ".irp i, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14",
            $round,
            ".endr",
            "dec rcx",
            "jnz 2b",
            $($after,)?
            inout("rcx") $count => _,
            clobber_abi("sysv64"),
            options(nomem, nostack),
        )
    };
}

impl Hardware {
    /// Runs at least `blocks` rounds of one block each, in the widest registers.
    pub(in super::super) fn spin_aes(self, blocks: u64) {
        let count = |lanes| blocks.div_ceil(REGISTERS * lanes).max(1);
        // SAFETY: `self` proves the instructions, which write only to clobbered registers.
        unsafe {
            match self {
                Self::Vaes512(_) => passes!(count(4), r"vaesenc zmm\i, zmm\i, zmm15", "vzeroupper"),
                Self::Vaes256(_) => passes!(count(2), r"vaesenc ymm\i, ymm\i, ymm15", "vzeroupper"),
                Self::AesniAvx(_) => passes!(count(1), r"vaesenc xmm\i, xmm\i, xmm15"),
                Self::Aesni(_) => passes!(count(1), r"aesenc xmm\i, xmm15"),
            }
        }
    }
}
