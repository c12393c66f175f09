//! Hands batches to the workers, and takes their outcomes in order.

use std::collections::VecDeque;
use std::sync::Arc;

use super::batch::{Batch, Job, Left};
use super::names::Names;
use super::rules::Rules;
use super::stage::Outcome;
use crate::archive::buffer::Buffer;
use crate::archive::member::shown;
use crate::archive::workers::{Task, Workers};
use crate::report::Reporter;

pub(super) struct Queue {
    pub rules: Arc<Rules>,
    pub workers: Workers,
    pub reporter: Reporter,
    /// What this run has put in place.
    pub restored: Names,
    batch: Batch,
    tasks: VecDeque<Task<Batch>>,
    pending: Names,
    free: Vec<Buffer>,
    /// How many files a worker may hold open, to sync them together.
    most_waiting: usize,
}

impl Queue {
    pub fn new(rules: Rules, threads: usize, reporter: &Reporter) -> Self {
        let (workers, open_files) = Workers::for_files(threads);
        Self {
            rules: Arc::new(rules),
            restored: Names::default(),
            reporter: reporter.clone(),
            batch: Batch::default(),
            tasks: VecDeque::new(),
            pending: Names::default(),
            free: Vec::new(),
            most_waiting: open_files / 4 / workers.appetite(),
            workers,
        }
    }

    /// Where the data of the next job goes.
    pub fn bytes(&mut self) -> &mut Buffer {
        &mut self.batch.bytes
    }

    pub fn add(&mut self, job: Job) {
        self.pending.insert(&job.member.name);
        self.batch.add(job);
        self.pass_on_if_full();
    }

    pub fn add_folder(&mut self, left: Left) {
        self.pending.insert(&left.name);
        self.batch.add_folder(left);
        self.pass_on_if_full();
    }

    fn pass_on_if_full(&mut self) {
        if self.batch.is_full() {
            self.pass_on();
            while self.tasks.len() > self.workers.appetite() {
                self.take_outcomes();
            }
        }
    }

    fn pass_on(&mut self) {
        let batch = std::mem::take(&mut self.batch);
        self.batch.bytes = self.free.pop().unwrap_or_default();
        let (rules, most_waiting) = (Arc::clone(&self.rules), self.most_waiting);
        self.tasks.push_back(match batch.is_worth_a_thread() {
            true => self.workers.start(move || batch.write(&rules, most_waiting)),
            false => Task::Done(batch.write(&rules, most_waiting)),
        });
    }

    fn take_outcomes(&mut self) {
        let Some(task) = self.tasks.pop_front() else { return };
        let Batch { mut bytes, outcomes, folders, .. } = task.wait();
        bytes.clear();
        self.free.push(bytes);
        for (name, outcome) in outcomes {
            self.pending.remove(&name);
            self.record(&name, outcome);
        }
        for left in folders {
            self.pending.remove(&left.name);
            if let Err(error) = left.finish(&self.rules) {
                self.reporter.member_error(&error.context(shown(&left.name)));
            }
        }
    }

    pub fn record(&mut self, name: &[u8], outcome: Outcome) {
        match outcome {
            Ok(_) => self.restored.insert(name),
            Err(_) => self.restored.remove(name),
        }
        self.tell(name, outcome.flatten());
    }

    pub fn tell(&mut self, name: &[u8], result: anyhow::Result<()>) {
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
