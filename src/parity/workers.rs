//! The worker pool.

pub(super) use crate::work::in_order;
