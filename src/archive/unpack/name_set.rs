//! Which names this run is writing, and has written.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

/// A set of names that stores only a keyed hash of each, which takes about 12 bytes.
#[derive(Default)]
pub(super) struct NameSet {
    key: RandomState,
    hashes: HashSet<u64>,
}

impl NameSet {
    pub fn insert(&mut self, name: &[u8]) {
        self.hashes.insert(self.key.hash_one(name));
    }

    pub fn remove(&mut self, name: &[u8]) {
        self.hashes.remove(&self.key.hash_one(name));
    }

    pub fn contains(&self, name: &[u8]) -> bool {
        self.hashes.contains(&self.key.hash_one(name))
    }
}
