//! Runs work side by side on rayon's threads, and hands the results back in order.
//!
//! Each piece of work gets a pool of its own, so that a task which blocks can starve no other work.
//! A thread that cannot be started, or that there is no memory for, is done without: at worst, the
//! calling thread does everything.
//!
//! - [`in_order`] is for numbered tasks that borrow from the caller.
//! - `on_threads` is for workers that take their tasks from a list that they share.
//! - `OrderedQueue` is for a stream, which starts tasks and takes results a few at a time.
//!
//! The cipher has its own pipeline, in `payload/`.

#[cfg(feature = "cli")]
mod queue;
mod scoped;
mod threads;

#[cfg(feature = "cli")]
pub(crate) use self::queue::{OrderedQueue, Pool, Task};
pub(crate) use self::scoped::in_order;
#[cfg(feature = "cli")]
pub(crate) use self::scoped::on_threads;
