//! Keeps secrets from lingering in the vector registers.

use std::arch::asm;

/// Runs `work`, and then clears the vector registers.
///
/// It clears all that the CPU has, whatever the backend, since `memcpy` uses the widest.
#[inline(always)]
pub(in super::super) fn shielded<T>(work: impl FnOnce() -> T) -> T {
    let result = super::super::shield::out_of_line(work);
    // SAFETY: each instruction is detected first, and writes only to clobbered registers.
    unsafe {
        if is_x86_feature_detected!("avx512vl") {
            // This zeroes the whole register, and unlike the 512-bit form never lowers the clock.
            asm!(
                ".irp i, 16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
                r"vpxord xmm\i, xmm\i, xmm\i",
                ".endr",
                clobber_abi("sysv64"),
                options(nostack),
            );
        }
        if is_x86_feature_detected!("avx") {
            asm!("vzeroall", clobber_abi("sysv64"), options(nostack));
        } else {
            asm!(
                ".irp i, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15",
                r"xorps xmm\i, xmm\i",
                ".endr",
                clobber_abi("sysv64"),
                options(nostack),
            );
        }
    }
    result
}

#[cfg(test)]
pub(in super::super) mod probe {
    use std::arch::asm;

    /// Repeats `$line` for each of the first 16 registers, or of the last 16.
    macro_rules! for_each {
        (low, $($rest:tt)*) => { for_each!(".irp i, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15", $($rest)*) };
        (high, $($rest:tt)*) => { for_each!(".irp i, 16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31", $($rest)*) };
        ($list:literal, $line:literal, $memory:expr) => {
            asm!($list, $line, ".endr", in("rax") $memory, clobber_abi("sysv64"))
        };
    }

    /// Sets every bit of every vector register.
    pub fn fill_registers() {
        let ones = [u8::MAX; 64];
        // SAFETY: each instruction is detected first, reads `ones`, and writes clobbered registers.
        unsafe {
            if is_x86_feature_detected!("avx512vl") {
                for_each!(low, r"vmovups zmm\i, [rax]", ones.as_ptr());
                for_each!(high, r"vmovups zmm\i, [rax]", ones.as_ptr());
            } else if is_x86_feature_detected!("avx") {
                for_each!(low, r"vmovups ymm\i, [rax]", ones.as_ptr());
            } else {
                for_each!(low, r"movups xmm\i, [rax]", ones.as_ptr());
            }
        }
    }

    /// The vector registers as `work` leaves them, less what the ABI has it restore.
    pub fn registers_after(work: &mut dyn FnMut()) -> Vec<u8> {
        let mut registers = vec![[0; 64]; 32];
        let memory = registers.as_mut_ptr();
        let (avx512, avx) = (is_x86_feature_detected!("avx512vl"), is_x86_feature_detected!("avx"));
        std::hint::black_box(work)();
        // SAFETY: each instruction was detected, and writes within `registers`.
        unsafe {
            if avx512 {
                for_each!(low, r"vmovups [rax + 64 * \i], zmm\i", memory);
                for_each!(high, r"vmovups [rax + 64 * \i], zmm\i", memory);
            } else if avx {
                for_each!(low, r"vmovups [rax + 64 * \i], ymm\i", memory);
            } else {
                for_each!(low, r"movups [rax + 64 * \i], xmm\i", memory);
            }
        }
        if cfg!(windows) {
            registers[6..16].iter_mut().for_each(|register| register[..16].fill(0));
        }
        registers.concat()
    }
}
