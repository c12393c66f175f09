//! The parallel pipeline, for files and pipes alike.
//!
//! Each worker takes a batch, reads it and runs the cipher. Finished batches queue up in order, and
//! whichever worker finds the next one ready writes until none is. So no worker waits for a turn,
//! and the first error in the file is the one reported. Writing in order costs little, because
//! file systems lock a file for each write anyway.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use super::batch::Batch;
use super::feed::Feed;
use crate::error::Result;
use crate::io::{SharedStorage, Source};
use crate::sys::limits::memory_left;

/// For less data than this, starting threads would cost more than it saves.
pub(crate) const PARALLEL_FROM: u64 = 4 << 20;
/// The cap on all batches together. Large segments get fewer workers.
const MAX_IN_FLIGHT: usize = 68 << 20;

/// Batches beyond one a worker, which keep the output busy while a worker is held up.
const EXTRA_BATCHES: usize = 6;
/// What the pipeline leaves free under a memory limit, for the small allocations that follow.
const SPARE_MEMORY: u64 = 4 << 20;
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
pub(super) fn run(
    feed: &mut Feed<Source>,
    threads: usize,
    cipher: impl Fn(&mut Batch) -> Result<()> + Sync,
    emit: impl FnMut(&mut Batch) -> Result<ControlFlow<()>> + Send,
) -> Result<()> {
    let (start, batch_len) = (feed.next_index, feed.batch_len());
    let pipeline = Pipeline {
        storage: feed.input.stored().map(|(storage, _)| storage),
        intake: Mutex::new(Intake { feed, next_ticket: 0, failed: false }),
        cipher,
        queue: Mutex::new(Queue {
            finished: BTreeMap::new(),
            next_ticket: 0,
            emit: Some(emit),
            free: vec![Batch::default()],
            result: Ok(()),
        }),
        freed: Condvar::new(),
        stopped: AtomicBool::new(false),
    };

    let mut more = true;
    while more && lock(&pipeline.intake).feed.known_len(start) < PARALLEL_FROM {
        more = pipeline.step();
    }
    let (workers, batches) = if more { affordable(threads, batch_len) } else { (1, 1) };
    lock(&pipeline.queue).free.splice(..0, (1..batches).map(|_| Batch::default()));
    let helpers = rayon::ThreadPoolBuilder::new().num_threads(workers - 1).stack_size(STACK_LEN);
    let together = |pool: &rayon::ThreadPool| {
        pool.in_place_scope(|scope| {
            scope.spawn_broadcast(|_, _| pipeline.work());
            pipeline.work();
        });
    };
    // If no thread can be started, the calling thread does all the work.
    if more && (workers == 1 || helpers.build_scoped(|thread| thread.run(), together).is_err()) {
        pipeline.work();
    }
    pipeline.queue.into_inner().unwrap_or_else(PoisonError::into_inner).result
}

/// The workers and batches that there is memory for. A thread that runs short while it starts
/// would abort the process, so the allocation is tried first.
fn affordable(threads: usize, batch_len: usize) -> (usize, usize) {
    let can_allocate =
        |len| std::hint::black_box(&mut Vec::<u8>::new()).try_reserve_exact(len).is_ok();
    // Under `ulimit`, the pipeline takes at most half of what is left, since zstd may run beside it.
    let fits_limit = |len| memory_left().is_none_or(|left| len as u64 + SPARE_MEMORY <= left / 2);
    let most = MAX_IN_FLIGHT / batch_len;
    let mut workers = threads.min(most);
    while workers > 1 {
        let batches = most.min(workers + EXTRA_BATCHES);
        let len = batches * batch_len + 2 * workers * STACK_LEN;
        if fits_limit(len) && can_allocate(len) {
            return (workers, batches);
        }
        workers /= 2;
    }
    (1, 1)
}

struct Pipeline<'a, 'source, C, E> {
    storage: Option<&'source SharedStorage<'source>>,
    intake: Mutex<Intake<'a, 'source>>,
    cipher: C,
    queue: Mutex<Queue<E>>,
    freed: Condvar,
    stopped: AtomicBool,
}

struct Intake<'a, 'source> {
    feed: &'a mut Feed<Source<'source>>,
    next_ticket: u64,
    failed: bool,
}

struct Queue<E> {
    finished: BTreeMap<u64, (Batch, Result<()>)>,
    next_ticket: u64,
    /// None while a worker has taken it to write with, which keeps the others from writing.
    emit: Option<E>,
    /// Idle batches. The last one freed is used first: it is the likeliest to be in a cache.
    free: Vec<Batch>,
    result: Result<()>,
}

impl<C, E> Pipeline<'_, '_, C, E>
where
    C: Fn(&mut Batch) -> Result<()>,
    E: FnMut(&mut Batch) -> Result<ControlFlow<()>>,
{
    fn work(&self) {
        // A panic in the caller's reader, writer or callback must not leave the others waiting.
        let _guard = OnDrop(|| {
            if std::thread::panicking() {
                self.stop(&mut lock(&self.queue), Ok(()));
            }
        });
        while self.step() {}
    }

    /// Takes one batch through the cipher, and says whether there may be another.
    fn step(&self) -> bool {
        let is_dry = |queue: &mut Queue<E>| queue.free.is_empty() && !self.is_stopped();
        let waited = self.freed.wait_while(lock(&self.queue), is_dry);
        let Some(mut batch) = waited.ok().and_then(|mut queue| queue.free.pop()) else {
            return false;
        };
        let Some((ticket, taken)) = self.take(&mut batch) else {
            self.free(&mut lock(&self.queue), batch);
            return false;
        };
        let loaded = taken.and_then(|()| batch.load(self.storage));
        let outcome = loaded.and_then(|()| (self.cipher)(&mut batch));
        self.finish(ticket, batch, outcome);
        true
    }

    fn take(&self, batch: &mut Batch) -> Option<(u64, Result<()>)> {
        let mut intake = self.intake.lock().ok()?;
        if intake.failed || self.is_stopped() {
            return None;
        }
        let taken = match intake.feed.next(batch, &self.stopped) {
            Ok(false) => return None,
            taken => taken.map(drop),
        };
        intake.failed = taken.is_err();
        intake.next_ticket += 1;
        Some((intake.next_ticket - 1, taken))
    }

    /// Queues a batch, and emits all that are ready unless another worker is doing so.
    fn finish(&self, ticket: u64, mut batch: Batch, outcome: Result<()>) {
        let mut queue = lock(&self.queue);
        if batch.is_spent {
            // A spent batch's buffer need not wait in the queue, so a slow worker holds up no
            // other.
            let stub = batch.stub();
            self.free(&mut queue, std::mem::replace(&mut batch, stub));
        }
        queue.finished.insert(ticket, (batch, outcome));
        let Some(mut emit) = queue.emit.take() else { return };
        loop {
            let next_ticket = queue.next_ticket;
            let Some((mut batch, outcome)) = queue.finished.remove(&next_ticket) else {
                queue.emit = Some(emit);
                return;
            };
            drop(queue);
            let flow = outcome.and_then(|()| emit(&mut batch));
            queue = lock(&self.queue);
            match flow {
                Ok(ControlFlow::Continue(())) => queue.next_ticket += 1,
                ending => return self.stop(&mut queue, ending.map(drop)),
            }
            if !batch.is_spent {
                self.free(&mut queue, batch);
            }
        }
    }

    fn free(&self, queue: &mut Queue<E>, batch: Batch) {
        queue.free.push(batch);
        self.freed.notify_one();
    }

    fn stop(&self, queue: &mut Queue<E>, result: Result<()>) {
        queue.result = result;
        self.stopped.store(true, Ordering::Relaxed);
        self.freed.notify_all();
    }

    fn is_stopped(&self) -> bool {
        self.stopped.load(Ordering::Relaxed)
    }
}

struct OnDrop<F: Fn()>(F);

impl<F: Fn()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
