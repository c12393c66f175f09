//! Work that runs on other threads, and whose results are taken in order.

use std::cell::OnceCell;
use std::sync::mpsc::{self, Receiver};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::member::MAX_DEPTH;
use crate::sys::{self, cleanup};

/// More would take memory, and only wait for the file system's locks.
const MAX_FOR_FILES: usize = 8;
/// That of macOS, where the limit is not asked for.
const USUAL_OPEN_FILES: usize = 256;

pub(super) struct Workers {
    threads: usize,
    /// Started on first use. With one thread, or none to be had, the caller does the work.
    pool: OnceCell<Option<ThreadPool>>,
}

impl Workers {
    pub fn new(threads: usize) -> Self {
        Self { threads, pool: OnceCell::new() }
    }

    /// For batches of files, each of which holds some folders open. Also returns how many files may be.
    pub fn for_files(threads: usize) -> (Self, usize) {
        let open_files = match sys::allow_open_files(2 * MAX_DEPTH as u64 + 256) as usize {
            0 => USUAL_OPEN_FILES,
            known => known,
        };
        let affordable = open_files.saturating_sub(64) / 16;
        (Self::new(threads.min(MAX_FOR_FILES).min(affordable).max(1)), open_files)
    }

    /// How many tasks keep all of them busy while the caller takes a result.
    pub fn appetite(&self) -> usize {
        if self.threads > 1 { self.threads + 2 } else { 1 }
    }

    pub fn start<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Task<T> {
        let start_pool = || {
            cleanup::watch();
            ThreadPoolBuilder::new().num_threads(self.threads).build().ok()
        };
        let Some(pool) = self.pool.get_or_init(|| (self.threads > 1).then(start_pool)?) else {
            return Task::Done(work());
        };
        let (sender, receiver) = mpsc::sync_channel(1);
        pool.spawn(move || _ = sender.send(work()));
        Task::Running(receiver)
    }
}

pub(super) enum Task<T> {
    Running(Receiver<T>),
    Done(T),
}

impl<T> Task<T> {
    pub fn is_done(&mut self) -> bool {
        if let Self::Running(receiver) = self
            && let Ok(result) = receiver.try_recv()
        {
            *self = Self::Done(result);
        }
        matches!(self, Self::Done(_))
    }

    pub fn wait(self) -> T {
        match self {
            Self::Running(receiver) => receiver.recv().expect("a worker's panic ends the process"),
            Self::Done(result) => result,
        }
    }
}
