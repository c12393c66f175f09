//! Which names this run is writing, and has written.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

/// This many take about 40 MiB. There must be a limit, since a small archive can hold any number of names.
const MAX_REMEMBERED: usize = 3_500_000;

/// A set of names that stores only a keyed hash of each, to bound its memory.
#[derive(Default)]
pub(super) struct NameSet {
    key: RandomState,
    hashes: HashSet<u64>,
}

impl NameSet {
    pub fn insert(&mut self, name: &[u8]) {
        if !self.is_full() {
            self.hashes.insert(self.key.hash_one(name));
        }
    }

    pub fn remove(&mut self, name: &[u8]) {
        self.hashes.remove(&self.key.hash_one(name));
    }

    pub fn contains(&self, name: &[u8]) -> bool {
        self.hashes.contains(&self.key.hash_one(name))
    }

    /// Whether names may have been forgotten.
    pub fn is_full(&self) -> bool {
        self.hashes.len() >= MAX_REMEMBERED
    }
}
