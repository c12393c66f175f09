//! Lets workers write in the order in which they took their batches.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// About the time of one batch's write. Waking a sleeper would leave the output idle as long.
const SPIN: Duration = Duration::from_micros(500);

pub(super) struct Turns {
    current: AtomicU64,
    pub stopped: AtomicBool,
    lock: Mutex<()>,
    /// The tickets in use are consecutive, so with one of these a worker none is shared.
    sleepers: Vec<Condvar>,
}

impl Turns {
    pub fn new(workers: usize) -> Self {
        Self {
            current: AtomicU64::new(0),
            stopped: AtomicBool::new(false),
            lock: Mutex::new(()),
            sleepers: (0..workers).map(|_| Condvar::new()).collect(),
        }
    }

    /// Waits for the turn of `ticket`, and returns false if the run stopped first.
    pub fn wait(&self, ticket: u64) -> bool {
        let within =
            |turns| self.is_stopped() || ticket - self.current.load(Ordering::Acquire) <= turns;
        // Only the next in line stays awake.
        self.sleep(ticket, || within(1));
        let start = Instant::now();
        while !within(0) && start.elapsed() < SPIN {
            std::thread::yield_now();
        }
        self.sleep(ticket, || within(0));
        !self.is_stopped()
    }

    pub fn advance(&self) {
        let current = self.current.fetch_add(1, Ordering::Release) + 1;
        self.wake([current, current + 1].map(|ticket| self.sleeper(ticket)));
    }

    pub fn stop(&self) {
        self.stopped.store(true, Ordering::Release);
        self.wake(&self.sleepers);
    }

    pub fn is_stopped(&self) -> bool {
        self.stopped.load(Ordering::Acquire)
    }

    fn sleep(&self, ticket: u64, until: impl Fn() -> bool) {
        if !until() {
            let guard = self.lock.lock().unwrap_or_else(PoisonError::into_inner);
            drop(self.sleeper(ticket).wait_while(guard, |_| !until()));
        }
    }

    fn wake<'a>(&self, sleepers: impl IntoIterator<Item = &'a Condvar>) {
        // Once the lock has been free, a worker has either seen the change or is asleep.
        drop(self.lock.lock());
        sleepers.into_iter().for_each(Condvar::notify_all);
    }

    fn sleeper(&self, ticket: u64) -> &Condvar {
        &self.sleepers[(ticket % self.sleepers.len() as u64) as usize]
    }
}
