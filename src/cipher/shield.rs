//! What the shields of `x86` and `arm` share.

/// A real call, so that the compiler can move no part of `work` past what shields it.
#[inline(never)]
pub(super) fn out_of_line<T>(work: impl FnOnce() -> T) -> T {
    work()
}
