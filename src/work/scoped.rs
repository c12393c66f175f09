//! Work that borrows from the caller, and so is over when the call returns.

use std::sync::mpsc::{Receiver, sync_channel};

use rayon::ThreadPool;

use super::threads::{affordable, start_pool};
use crate::error::{Error, Result};

/// Each worker of [`in_order`] has buffers of its own, so this bounds the memory on a large machine.
const MAX_WORKERS: usize = 8;

/// Calls `work` with each number below `tasks`, side by side, and `take` with each result, in order
/// and on this thread. It stops at the first error. Each worker gets a state from `new_state`.
///
/// This is part of the library, so it leaves the signals of the process alone.
pub(crate) fn in_order<S, T: Send>(
    tasks: u64,
    threads: usize,
    new_state: impl Fn() -> Result<S> + Sync,
    work: impl Fn(&mut S, u64) -> Result<T> + Sync,
    mut take: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    let run = &|state: &mut Option<S>, task| match state {
        Some(state) => work(state, task),
        None => work(state.insert(new_state()?), task),
    };
    // Worker w of n does tasks w, w + n and so on. This thread is worker 0.
    let mut take_all = |helpers: Vec<Receiver<Result<T>>>| {
        let (mut state, workers) = (None, helpers.len() as u64 + 1);
        (0..tasks).try_for_each(|task| {
            take(match (task % workers) as usize {
                0 => run(&mut state, task)?,
                // If that worker has panicked, the scope passes the panic on.
                worker => helpers[worker - 1].recv().map_err(|_| Error::Poisoned)??,
            })
        })
    };
    with_helpers(tasks.min(threads.min(MAX_WORKERS) as u64) as usize, |pool| {
        let Some(pool) = pool else { return take_all(Vec::new()) };
        let workers = pool.current_num_threads() + 1;
        pool.in_place_scope(|scope| {
            let mut helpers = Vec::new();
            for worker in 1..workers as u64 {
                let (sender, results) = sync_channel(1);
                helpers.push(results);
                scope.spawn(move |_| {
                    let mut state = None;
                    for task in (worker..tasks).step_by(workers) {
                        if sender.send(run(&mut state, task)).is_err() {
                            break;
                        }
                    }
                });
            }
            take_all(helpers)
        })
    })
}

/// Calls `work` once on each of at most `threads` threads, of which this one is the first.
///
/// `work` may wait for a prompt or for Argon2 while it holds a lock. A rayon thread that waits runs
/// other tasks of its pool meanwhile, which could want the same lock. So the calls are a broadcast,
/// which no thread can steal, and the pool has nothing else to do.
#[cfg(feature = "cli")]
pub(crate) fn on_threads(threads: usize, work: impl Fn() + Sync) {
    if threads > 1 {
        crate::sys::cleanup::watch();
    }
    with_helpers(threads, |pool| match pool {
        None => work(),
        Some(pool) => pool.in_place_scope(|scope| {
            scope.spawn_broadcast(|_, _| work());
            work();
        }),
    });
}

/// Calls `body` with a pool that makes up `threads` together with this thread, if any can be had.
/// The pool's threads have ended when this returns.
fn with_helpers<R>(threads: usize, body: impl FnOnce(Option<&ThreadPool>) -> R) -> R {
    std::thread::scope(|scope| {
        let pool = start_pool(affordable(threads.saturating_sub(1)), |thread, worker| {
            thread.spawn_scoped(scope, || worker.run()).map(drop)
        });
        body(pool.as_ref())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_come_in_order_and_stop_at_the_first_error() {
        for threads in [0, 1, 2, 5, 64] {
            let mut taken = Vec::new();
            let work = |(): &mut (), task| match task {
                70.. => Err(Error::Unavailable(task.to_string())),
                _ => Ok(task),
            };
            let take = |task| {
                taken.push(task);
                Ok(())
            };
            let error = in_order(100, threads, || Ok(()), work, take).unwrap_err();
            assert_eq!(error.to_string(), "70");
            assert_eq!(taken, Vec::from_iter(0..70));
        }
    }

    #[cfg(feature = "cli")]
    #[test]
    fn a_worker_that_waits_for_another_pool_takes_no_second_call() {
        let callers = std::sync::Mutex::new(std::collections::HashSet::new());
        on_threads(6, || {
            let mut callers = callers.lock().unwrap();
            with_helpers(2, |pool| pool.unwrap().install(std::thread::yield_now));
            callers.insert(std::thread::current().id());
        });
        assert_eq!(callers.into_inner().unwrap().len(), 6);
    }
}
