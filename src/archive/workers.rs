//! The worker pool.

pub(super) use crate::work::{Pool as Workers, Task};

impl Workers {
    pub(super) fn for_files(threads: usize) -> (Self, usize) {
        (super::open_files::pool(threads), super::open_files::raise_limit())
    }

    pub(super) fn appetite(&self) -> usize {
        self.depth()
    }
}
