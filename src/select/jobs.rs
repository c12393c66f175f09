//! Runs many files side by side, and reports on them in order.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex, PoisonError};

use anyhow::Result;

use super::job::Job;
use crate::fs::group;
use crate::report::Reporter;
use crate::report::failure;
use crate::work::on_threads;

/// From this size on, the library gives one file several threads.
const LARGE_FILE: u64 = 4 << 20;
/// Each file in progress takes a few descriptors.
const MAX_SMALL_AT_ONCE: usize = 64;
/// Each large file has a pipeline of its own, so this bounds their memory.
const MAX_LARGE_AT_ONCE: usize = 4;

/// What came of one file.
pub(crate) struct Outcome {
    /// The text for stdout.
    pub report: String,
    pub result: Result<()>,
}

impl From<Result<()>> for Outcome {
    fn from(result: Result<()>) -> Self {
        Self { report: String::new(), result }
    }
}

/// Calls `work` with each job and the threads that it may use. One failure doesn't stop the rest.
pub(crate) fn run_all(
    jobs: &[Job],
    threads: usize,
    reporter: &Reporter,
    work: impl Fn(&Job, usize) -> Outcome + Sync,
) -> Result<()> {
    let finish =
        |outcomes: Vec<(&Job, Outcome)>| outcomes.into_iter().map(|(_, outcome)| outcome).collect();
    run_in_groups(jobs, threads, reporter, work, |_| None, finish)
}

/// Like [`run_all`], but in two steps, so that small files can share one sync. `work` writes a job's
/// outputs, and `finish` commits a group of them and gives an outcome for each job. `may_wait` says
/// how many outputs a job holds open, or `None` if the job must be finished at once and by itself.
pub(crate) fn run_in_groups<T>(
    jobs: &[Job],
    threads: usize,
    reporter: &Reporter,
    work: impl Fn(&Job, usize) -> T + Sync,
    may_wait: impl Fn(&T) -> Option<usize> + Sync,
    finish: impl Fn(Vec<(&Job, T)>) -> Vec<Outcome> + Sync,
) -> Result<()> {
    let stopped = AtomicBool::new(false);
    let in_order = Mutex::new(InOrder {
        reporter,
        waiting: BTreeMap::new(),
        reported: 0,
        failed: 0,
        fatal: None,
    });
    let is_small =
        |job: &Job| job.obstacle.is_some() || job.size.is_some_and(|size| size < LARGE_FILE);
    let mut first = 0;
    for alike in jobs.chunk_by(|a, b| is_small(a) == is_small(b)) {
        let at_once = if is_small(&alike[0]) { MAX_SMALL_AT_ONCE } else { MAX_LARGE_AT_ONCE };
        let workers = threads.min(at_once).min(alike.len());
        let most_waiting = LazyLock::new(|| group::most_files(workers));
        let next = AtomicUsize::new(0);
        let report = |waiting: Vec<(usize, T)>| {
            let (numbers, made): (Vec<_>, Vec<_>) =
                waiting.into_iter().map(|(number, made)| (number, (&jobs[number], made))).unzip();
            let outcomes = finish(made);
            // A fatal error is reported only in its turn, but no other file should start meanwhile.
            let ends_run =
                outcomes.iter().any(|it| it.result.as_ref().is_err_and(failure::ends_run));
            let mut in_order = in_order.lock().unwrap_or_else(PoisonError::into_inner);
            numbers
                .into_iter()
                .zip(outcomes)
                .for_each(|(number, outcome)| in_order.add(number, outcome));
            stopped.fetch_or(ends_run || in_order.fatal.is_some(), Ordering::Relaxed);
        };
        on_threads(workers, || {
            let (mut waiting, mut open, mut bytes) = (Vec::new(), 0, 0);
            while !stopped.load(Ordering::Relaxed) {
                let index = next.fetch_add(1, Ordering::Relaxed);
                let Some(job) = alike.get(index) else { break };
                let made = work(job, threads / workers);
                let Some(outputs) =
                    (alike.len() > 1 && is_small(job)).then(|| may_wait(&made)).flatten()
                else {
                    report(vec![(first + index, made)]);
                    continue;
                };
                open += outputs;
                waiting.push((first + index, made));
                bytes += job.size.unwrap_or(0);
                if open >= *most_waiting || bytes >= group::MAX_BYTES {
                    report(std::mem::take(&mut waiting));
                    (open, bytes) = (0, 0);
                }
            }
            report(waiting);
        });
        first += alike.len();
    }

    let InOrder { failed, fatal, .. } =
        in_order.into_inner().unwrap_or_else(PoisonError::into_inner);
    reporter.sum_up_errors();
    if failed > 0 && jobs.len() > 1 && fatal.is_none() {
        reporter.always(format_args!("{failed} of {} files failed", jobs.len()));
    }
    fatal.map_or(Ok(()), Err)
}

/// Calls `look` on each of `items`, side by side, and returns the results in order. It is meant for
/// very many quick calls, such as one `stat` for each file.
pub(crate) fn map<T: Sync, R: Send>(
    items: &[T],
    threads: usize,
    look: impl Fn(&T) -> Option<R> + Sync,
) -> Vec<Option<R>> {
    const AT_A_TIME: usize = 64;
    let mut results: Vec<_> = items.iter().map(|_| None).collect();
    let chunks = Mutex::new(items.chunks(AT_A_TIME).zip(results.chunks_mut(AT_A_TIME)));
    let next = || chunks.lock().unwrap_or_else(PoisonError::into_inner).next();
    on_threads(threads.min(MAX_SMALL_AT_ONCE).min(items.len().div_ceil(AT_A_TIME)), || {
        while let Some((items, results)) = next() {
            results.iter_mut().zip(items).for_each(|(result, item)| *result = look(item));
        }
    });
    results
}

/// Reports the outcomes in the order of the jobs, whatever order they come in.
struct InOrder<'a> {
    reporter: &'a Reporter,
    /// Outcomes that came before their turn.
    waiting: BTreeMap<usize, Outcome>,
    reported: usize,
    failed: usize,
    fatal: Option<anyhow::Error>,
}

impl InOrder<'_> {
    fn add(&mut self, index: usize, outcome: Outcome) {
        self.waiting.insert(index, outcome);
        while self.fatal.is_none()
            && let Some(Outcome { report, result }) = self.waiting.remove(&self.reported)
        {
            self.reported += 1;
            if !report.is_empty() {
                self.fatal = self.reporter.print(report).err();
            }
            match result {
                Ok(()) => {}
                Err(error) if failure::ends_run(&error) => self.fatal = Some(error),
                Err(error) => {
                    self.reporter.error(&error);
                    self.failed += 1;
                }
            }
        }
    }
}
