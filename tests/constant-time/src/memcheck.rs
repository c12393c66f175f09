//! Memcheck tracks which bits are undefined, and reports each branch or address that depends on
//! one. Calling secrets undefined turns that into a check for timing leaks.

use std::hint::black_box;
use std::ptr;

use crabgrind::memcheck::{MemState, mark_memory, vbits};
use crabgrind::valgrind::count_errors;

/// Takes `&mut`, so that the compiler forgets what it knew of the value and reads it again.
fn mark<T: ?Sized>(value: &mut T, state: MemState) {
    let len = size_of_val(value);
    let address = black_box(ptr::from_mut(value)).cast_const().cast();
    mark_memory(address, len, state).expect("run this under Valgrind");
    black_box(value);
}

pub fn secret<T>(mut value: T) -> T {
    mark(&mut value, MemState::Undefined);
    value
}

pub fn declassify<T>(mut value: T) -> T {
    mark(&mut value, MemState::Defined);
    value
}

/// Whether a secret has flowed into `value`. If none has, a clean run proves nothing.
pub fn is_secret<T>(value: &T) -> bool {
    let mut undefined = vec![0; size_of::<T>()];
    vbits(ptr::from_ref(value).cast(), &mut undefined).expect("run this under Valgrind");
    undefined.iter().any(|&bits| bits != 0)
}

/// How many times `work` branches or indexes on a secret.
pub fn count_leaks(work: impl FnOnce()) -> usize {
    let before = count_errors();
    black_box(work)();
    count_errors() - before
}
