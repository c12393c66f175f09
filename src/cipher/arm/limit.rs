//! Bare AES rounds, as fast as the CPU can issue them.
//!
//! This is assembly because a compiler may spill the intrinsics' operands, or part the pairs of
//! instructions that the CPU fuses.

use std::arch::asm;

use super::Hardware;

/// More than latency times throughput on any CPU so far, so that no round waits for another.
const REGISTERS: u64 = 24;

impl Hardware {
    /// Runs at least `blocks` rounds of one block each.
    pub(in super::super) fn spin_aes(self, blocks: u64) {
        // SAFETY: `self` proves every feature that `passes` enables.
        unsafe { passes(blocks.div_ceil(REGISTERS).max(1)) }
    }
}

#[target_feature(enable = "neon,aes")]
fn passes(count: u64) {
    // SAFETY: the instructions are enabled, and write only to clobbered registers.
    unsafe {
        asm!(
            "2:",
            ".irp i, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23",
            r"aese v\i\().16b, v31.16b",
            r"aesmc v\i\().16b, v\i\().16b",
            ".endr",
            "subs x0, x0, #1",
            "b.ne 2b",
            inout("x0") count => _,
            clobber_abi("C"),
            options(nomem, nostack),
        );
    }
}
