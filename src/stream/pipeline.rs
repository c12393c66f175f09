//! The parallel pipeline, for files and pipes alike.
//!
//! Each worker takes a batch, reads it, runs the cipher, waits for its turn and writes. So a batch
//! stays in one core's cache, memory is one batch a worker, and the first error in the file is the
//! one reported. Writing in order costs little: file systems lock a file for each write anyway.

use std::ops::ControlFlow;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::feed::{Batch, Feed};
use super::source::Storage;
use super::turns::Turns;
use crate::error::Result;

/// Below this, starting threads would cost more than it saves.
pub(crate) const PARALLEL_FROM: u64 = 4 << 20;
/// The cap on all batches together. Large segments get fewer workers.
const MAX_IN_FLIGHT: usize = 68 << 20;

const STACK_LEN: usize = 1 << 20;

/// How to run one file.
pub(crate) struct Run<'a> {
    pub threads: usize,
    /// Told the number of bytes in each stretch of plaintext that is done.
    pub progress: &'a mut (dyn FnMut(u64) + Send),
}

/// Adapts a callback that wants totals to [`Run::progress`].
pub(crate) fn running_total(mut callback: impl FnMut(u64) + Send) -> impl FnMut(u64) + Send {
    let mut total = 0;
    move |bytes| {
        total += bytes;
        callback(total);
    }
}

/// Runs every batch of `feed` through `cipher`, in parallel, and then through `emit`, in order.
///
/// If `cipher` fails, it first cuts the batch to the segments that are good; they are still emitted.
pub(super) fn run(
    feed: &mut Feed,
    threads: usize,
    cipher: impl Fn(&mut Batch) -> Result<()> + Sync,
    emit: impl FnMut(&Batch) -> Result<ControlFlow<()>> + Send,
) -> Result<()> {
    let workers = threads.min(MAX_IN_FLIGHT / feed.batch_len()).max(1);
    let (start, batch_len) = (feed.next_index, feed.batch_len());
    let pipeline = Pipeline {
        storage: feed.source.storage(),
        intake: Mutex::new(Intake { feed, next_ticket: 0, failed: false }),
        cipher,
        outlet: Mutex::new(Outlet { emit, result: Ok(()) }),
        turns: Turns::new(workers),
    };

    let mut batch = Batch::default();
    let mut more = true;
    while more && lock(&pipeline.intake).feed.known_len(start) < PARALLEL_FROM {
        more = pipeline.step(&mut batch);
    }
    if more {
        let workers = affordable(workers, batch_len);
        // If no thread can be had, this one does all the work.
        let helpers =
            rayon::ThreadPoolBuilder::new().num_threads(workers - 1).stack_size(STACK_LEN);
        let together = |pool: &rayon::ThreadPool| {
            pool.in_place_scope(|scope| {
                scope.spawn_broadcast(|_, _| pipeline.work(&mut Batch::default()));
                pipeline.work(&mut batch);
            });
        };
        if workers == 1 || helpers.build_scoped(|thread| thread.run(), together).is_err() {
            pipeline.work(&mut batch);
        }
    }
    pipeline.outlet.into_inner().unwrap_or_else(PoisonError::into_inner).result
}

/// As many of `workers` as there is memory for. A thread that runs short while it starts would
/// abort the process.
fn affordable(mut workers: usize, batch_len: usize) -> usize {
    let can_allocate =
        |len| std::hint::black_box(&mut Vec::<u8>::new()).try_reserve_exact(len).is_ok();
    while workers > 1 && !can_allocate(2 * workers * (batch_len + STACK_LEN)) {
        workers /= 2;
    }
    workers
}

struct Pipeline<'a, 'source, C, E> {
    storage: Option<&'source (dyn Storage + Sync)>,
    intake: Mutex<Intake<'a, 'source>>,
    cipher: C,
    outlet: Mutex<Outlet<E>>,
    turns: Turns,
}

struct Intake<'a, 'source> {
    feed: &'a mut Feed<'source>,
    next_ticket: u64,
    failed: bool,
}

struct Outlet<E> {
    emit: E,
    result: Result<()>,
}

impl<C, E> Pipeline<'_, '_, C, E>
where
    C: Fn(&mut Batch) -> Result<()>,
    E: FnMut(&Batch) -> Result<ControlFlow<()>>,
{
    fn work(&self, batch: &mut Batch) {
        // A panic in the caller's reader, writer or callback must not leave the others waiting.
        let _guard = StopOnPanic(&self.turns);
        while self.step(batch) {}
    }

    /// Takes one batch through, and says whether there may be another.
    fn step(&self, batch: &mut Batch) -> bool {
        let Some((ticket, taken)) = self.take(batch) else {
            return false;
        };
        let outcome = match taken.and_then(|()| batch.load(self.storage)) {
            Ok(()) => (self.cipher)(batch),
            Err(error) => {
                batch.count = 0;
                Err(error)
            }
        };
        if !self.turns.wait(ticket) {
            return false;
        }
        let mut outlet = lock(&self.outlet);
        let flow =
            if batch.count > 0 { (outlet.emit)(batch) } else { Ok(ControlFlow::Continue(())) };
        outlet.result = match (flow, outcome) {
            (Ok(ControlFlow::Continue(())), Ok(())) => {
                drop(outlet);
                self.turns.advance();
                return true;
            }
            // Damage past the last byte that was wanted is no failure.
            (Ok(ControlFlow::Break(())), _) => Ok(()),
            (Err(error), _) | (_, Err(error)) => Err(error),
        };
        self.turns.stop();
        false
    }

    fn take(&self, batch: &mut Batch) -> Option<(u64, Result<()>)> {
        let mut intake = self.intake.lock().ok()?;
        if intake.failed || self.turns.is_stopped() {
            return None;
        }
        let taken = match intake.feed.next(batch, &self.turns.stopped) {
            Ok(false) => return None,
            taken => taken.map(drop),
        };
        intake.failed = taken.is_err();
        intake.next_ticket += 1;
        Some((intake.next_ticket - 1, taken))
    }
}

struct StopOnPanic<'a>(&'a Turns);

impl Drop for StopOnPanic<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.stop();
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
