//! Keeps secrets out of the timing, and from lingering in the vector registers.

use std::arch::{asm, is_aarch64_feature_detected};

/// The bit of the DIT register that asks for data-independent timing. Without it, ARM promises
/// constant time for no instruction.
const DIT_ON: u64 = 1 << 24;

/// Repeats `$line` for each vector register.
macro_rules! for_each {
    ($line:literal $(, $memory:expr)?) => {
        asm!(
            ".irp i, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
            $line,
            ".endr",
            $(in("x0") $memory,)?
            clobber_abi("C"),
            options(nostack),
        )
    };
}

/// Runs `work` with data-independent timing if the CPU has that mode, and then clears the vector
/// registers. The thread gets its own mode back.
#[inline(always)]
pub(in super::super) fn shielded<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: the feature that `replace_dit` enables is detected first.
    let before = has_dit().then(|| unsafe { replace_dit(DIT_ON) });
    let result = super::super::shield::out_of_line(work);
    // SAFETY: NEON is part of the target, and this writes only to clobbered registers.
    unsafe { for_each!(r"movi v\i\().2d, #0") };
    if let Some(before) = before {
        // SAFETY: `before` exists, so the feature was detected.
        unsafe { replace_dit(before) };
    }
    result
}

fn has_dit() -> bool {
    #[cfg(test)]
    if *probe::DIT_IS_UNANNOUNCED {
        return true;
    }
    is_aarch64_feature_detected!("dit")
}

#[target_feature(enable = "dit")]
fn replace_dit(mode: u64) -> u64 {
    let before;
    // SAFETY: the register is enabled, and changes only how long instructions take.
    unsafe { asm!("mrs {}, dit", "msr dit, {}", out(reg) before, in(reg) mode, options(nostack)) };
    before
}

#[cfg(test)]
pub(in super::super) mod probe {
    use std::sync::LazyLock;

    use super::*;

    /// QEMU 7.2's best CPU has the mode, but does not tell programs so.
    pub static DIT_IS_UNANNOUNCED: LazyLock<bool> =
        LazyLock::new(|| std::env::var("QEMU_CPU").is_ok_and(|cpu| cpu == "max"));

    /// Sets every bit of every vector register.
    pub fn fill_registers() {
        // SAFETY: NEON is part of the target, and this writes only to clobbered registers.
        unsafe { for_each!(r"movi v\i\().16b, #255") };
    }

    /// The vector registers as `work` leaves them, less what the ABI has it restore.
    pub fn registers_after(work: &mut dyn FnMut()) -> Vec<u8> {
        let mut registers = vec![[0; 16]; 32];
        let memory = registers.as_mut_ptr();
        std::hint::black_box(work)();
        // SAFETY: NEON is part of the target, and this writes within `registers`.
        unsafe { for_each!(r"str q\i, [x0, #16 * \i]", memory) };
        registers[8..16].iter_mut().for_each(|register| register[..8].fill(0));
        registers.concat()
    }

    #[test]
    fn timing_is_data_independent_inside_and_as_it_was_after() {
        if !has_dit() {
            return println!("This CPU has no data-independent timing mode");
        }
        // SAFETY: the feature was detected.
        let replace = |mode| unsafe { replace_dit(mode) };
        for mode in [DIT_ON, 0] {
            replace(mode);
            assert_eq!(shielded(|| replace(DIT_ON)), DIT_ON);
            assert_eq!(replace(mode), mode);
        }
    }
}
