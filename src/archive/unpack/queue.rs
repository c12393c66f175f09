//! Hands batches to the workers, and takes their outcomes in order.

use std::sync::Arc;

use super::batch::{FinishedFolder, SmallMember, WriteBatch};
use super::name_set::NameSet;
use super::rules::Rules;
use super::stage::MemberResult;
use crate::archive::member::shown;
use crate::archive::open_files;
use crate::io::Buffer;
use crate::report::Reporter;
use crate::work::{OrderedQueue, Pool};

pub(super) struct Queue {
    pub rules: Arc<Rules>,
    pub reporter: Reporter,
    /// The names of the members that this run has put in place.
    pub restored: NameSet,
    /// The batch that is being filled.
    batch: WriteBatch,
    tasks: OrderedQueue<WriteBatch>,
    /// The names of the members and folders that the batches have yet to finish.
    pending: NameSet,
    /// The buffers of finished batches, for reuse.
    free: Vec<Buffer>,
    /// How many files a worker may hold open, to sync them together.
    most_waiting: usize,
}

impl Queue {
    pub fn new(rules: Rules, threads: usize, reporter: &Reporter) -> Self {
        let pool = open_files::pool(threads);
        Self {
            rules: Arc::new(rules),
            restored: NameSet::default(),
            reporter: reporter.clone(),
            batch: WriteBatch::default(),
            pending: NameSet::default(),
            free: Vec::new(),
            most_waiting: open_files::raise_limit() / 4 / pool.depth(),
            tasks: OrderedQueue::new(pool),
        }
    }

    pub fn pool(&self) -> &Pool {
        &self.tasks.pool
    }

    /// Where the data of the next small member goes.
    pub fn bytes(&mut self) -> &mut Buffer {
        &mut self.batch.bytes
    }

    pub fn add(&mut self, small: SmallMember) {
        self.pending.insert(&small.member.name);
        self.batch.add(small);
        self.pass_on_if_full();
    }

    pub fn add_folder(&mut self, finished: FinishedFolder) {
        self.pending.insert(&finished.name);
        self.batch.add_folder(finished);
        self.pass_on_if_full();
    }

    fn pass_on_if_full(&mut self) {
        if self.batch.is_full() {
            self.pass_on();
            while self.tasks.len() > self.pool().depth() {
                self.take_outcomes();
            }
        }
    }

    fn pass_on(&mut self) {
        let batch = std::mem::take(&mut self.batch);
        self.batch.bytes = self.free.pop().unwrap_or_default();
        let (rules, most_waiting) = (Arc::clone(&self.rules), self.most_waiting);
        match batch.is_worth_a_thread() {
            true => self.tasks.push(move || batch.write(&rules, most_waiting)),
            false => self.tasks.push_done(batch.write(&rules, most_waiting)),
        }
    }

    fn take_outcomes(&mut self) {
        let Some(WriteBatch { mut bytes, outcomes, folders, .. }) = self.tasks.pop() else {
            return;
        };
        bytes.clear();
        self.free.push(bytes);
        for (name, outcome) in outcomes {
            self.pending.remove(&name);
            self.record(&name, outcome);
        }
        for finished in folders {
            self.pending.remove(&finished.name);
            if let Err(error) = finished.finish(&self.rules) {
                self.reporter.member_error(&error.context(shown(&finished.name)));
            }
        }
    }

    /// Notes whether the member `name` is in place, and reports on it.
    pub fn record(&mut self, name: &[u8], outcome: MemberResult) {
        match outcome {
            Ok(_) => self.restored.insert(name),
            Err(_) => self.restored.remove(name),
        }
        self.report(name, outcome.flatten());
    }

    pub fn report(&mut self, name: &[u8], result: anyhow::Result<()>) {
        match result {
            Ok(()) if self.reporter.is_verbose() => self.reporter.detail(shown(name)),
            Ok(()) => {}
            Err(error) => self.reporter.member_error(&error.context(shown(name))),
        }
    }

    /// Waits for whatever is still to be done to `name`.
    pub fn settle(&mut self, name: &[u8]) {
        if self.pending.contains(name) {
            self.settle_all();
        }
    }

    pub fn settle_all(&mut self) {
        self.pass_on();
        while !self.tasks.is_empty() {
            self.take_outcomes();
        }
    }
}
