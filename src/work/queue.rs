//! Work that owns its data, and so can run on while the caller does something else.

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::sync::mpsc::{self, Receiver};

use rayon::ThreadPool;

use super::threads::{affordable, start_pool};
use crate::sys::cleanup;

/// Threads that are started on first use. With one thread, or none to be had, the caller does the work.
pub(crate) struct Pool {
    threads: usize,
    started: OnceCell<Option<ThreadPool>>,
}

impl Pool {
    pub fn new(threads: usize) -> Self {
        let threads = if threads > 1 { affordable(threads) } else { threads };
        Self { threads, started: OnceCell::new() }
    }

    /// How many tasks keep all the threads busy while the caller takes a result.
    pub fn depth(&self) -> usize {
        if self.threads > 1 { self.threads + 2 } else { 1 }
    }

    pub fn start<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Task<T> {
        let Some(pool) = self.started.get_or_init(|| self.start_threads()) else {
            return Task::Done(work());
        };
        let (sender, receiver) = mpsc::sync_channel(1);
        pool.spawn(move || _ = sender.send(work()));
        Task::Running(receiver)
    }

    fn start_threads(&self) -> Option<ThreadPool> {
        if self.threads <= 1 {
            return None;
        }
        // Otherwise a signal could reach one of the new threads, and end the process with no cleanup.
        cleanup::watch();
        start_pool(self.threads, |thread, worker| thread.spawn(|| worker.run()).map(drop))
    }
}

/// The result of work that may still be running.
pub(crate) enum Task<T> {
    Running(Receiver<T>),
    Done(T),
}

impl<T> Task<T> {
    fn is_done(&mut self) -> bool {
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

/// Tasks whose results are taken in the order in which they were added.
pub(crate) struct OrderedQueue<T> {
    pub pool: Pool,
    tasks: VecDeque<Task<T>>,
}

impl<T: Send + 'static> OrderedQueue<T> {
    pub fn new(pool: Pool) -> Self {
        Self { pool, tasks: VecDeque::new() }
    }

    /// Adds a task for the pool's threads.
    pub fn push(&mut self, work: impl FnOnce() -> T + Send + 'static) {
        self.tasks.push_back(self.pool.start(work));
    }

    /// Adds the result of work that was not worth another thread.
    pub fn push_done(&mut self, result: T) {
        self.tasks.push_back(Task::Done(result));
    }

    /// Waits for the oldest task, if there is one.
    pub fn pop(&mut self) -> Option<T> {
        self.tasks.pop_front().map(Task::wait)
    }

    /// Whether [`Self::pop`] would return a result at once.
    pub fn is_next_done(&mut self) -> bool {
        self.tasks.front_mut().is_some_and(Task::is_done)
    }

    pub fn len(&self) -> usize {
        self.tasks.len()
    }

    pub fn is_empty(&self) -> bool {
        self.tasks.is_empty()
    }

    /// Whether one more task would only wait for a thread.
    pub fn is_full(&self) -> bool {
        self.len() >= self.pool.depth()
    }

    /// Drops all results, without waiting for the tasks that still run.
    pub fn clear(&mut self) {
        self.tasks.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_that_ends_late_keeps_its_place() {
        let mut queue = OrderedQueue::new(Pool::new(2));
        let (release, released) = mpsc::channel();
        queue.push(move || released.recv().map(|()| "first").unwrap());
        queue.push_done("second");
        assert!(!queue.is_next_done());
        queue.push(move || release.send(()).map(|()| "third").unwrap());
        assert!(std::iter::from_fn(|| queue.pop()).eq(["first", "second", "third"]));
    }
}
