//! Hard links that are wanted, to members that were passed over. They wait for a second pass.
//!
//! If their names take too much memory, they are restored in rounds. Each round collects and serves the
//! links whose originals have their hash in one range, so that all links to one file stay together.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::ops::RangeInclusive;

/// The most memory that the names of one round may take.
const MAX_WEIGHT: usize = 64 << 20;

struct Link {
    position: u64,
    is_served: bool,
}

pub(super) struct DeferredLinks {
    links: HashMap<Vec<u8>, Link>,
    /// The names and positions of the links to each member.
    by_original: HashMap<Vec<u8>, Vec<(Vec<u8>, u64)>>,
    weight: usize,
    key: RandomState,
    /// The hashes of the originals of this round.
    round: RangeInclusive<u64>,
}

impl Default for DeferredLinks {
    fn default() -> Self {
        let (links, by_original, key) = Default::default();
        Self { links, by_original, weight: 0, key, round: 0..=u64::MAX }
    }
}

impl DeferredLinks {
    pub fn is_empty(&self) -> bool {
        self.links.is_empty()
    }

    /// Defers the link `name`, if it belongs to this round.
    pub fn add(&mut self, name: &[u8], original: &[u8], position: u64) {
        if !self.round.contains(&self.key.hash_one(original)) {
            return;
        }
        self.weight += weight(name, original);
        self.links.insert(name.to_vec(), Link { position, is_served: false });
        self.by_original.entry(original.to_vec()).or_default().push((name.to_vec(), position));
        if self.weight > MAX_WEIGHT && self.by_original.len() > 1 {
            self.halve_round();
        }
    }

    /// Leaves about half of the links to later rounds.
    fn halve_round(&mut self) {
        let (start, end) = self.round.clone().into_inner();
        self.round = start..=start.midpoint(end);
        let is_later =
            |original: &Vec<u8>, _: &mut _| !self.round.contains(&self.key.hash_one(original));
        for (original, links) in self.by_original.extract_if(is_later) {
            for (name, position) in links {
                self.weight -= weight(&name, &original);
                if self.links.get(&name).is_some_and(|link| link.position == position) {
                    self.links.remove(&name);
                }
            }
        }
    }

    /// Forgets the links of this round, and says whether another is needed.
    pub fn next_round(&mut self) -> bool {
        let Some(start) = self.round.end().checked_add(1) else { return false };
        *self = Self { key: self.key.clone(), round: start..=u64::MAX, ..Self::default() };
        true
    }

    /// The names of the members that links wait for, in order.
    pub fn originals(&self) -> Vec<Vec<u8>> {
        let mut names: Vec<_> = self.by_original.keys().cloned().collect();
        names.sort_unstable();
        names
    }

    /// Forgets the link `name`, because a later member has that name and so replaces it.
    pub fn cancel(&mut self, name: &[u8]) {
        self.links.remove(name);
    }

    /// The names of the links that come after the `original` at this position.
    pub fn serve(&mut self, original: &[u8], position: u64) -> Vec<Vec<u8>> {
        let mut names = Vec::new();
        for (name, own) in self.by_original.get(original).into_iter().flatten() {
            let link = self.links.get_mut(name).filter(|link| link.position == *own);
            if let Some(link) = link.filter(|link| link.position > position) {
                link.is_served = true;
                names.push(name.clone());
            }
        }
        names
    }

    /// Each link whose original never came, with the name of that original.
    pub fn unserved(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.by_original.iter().flat_map(|(original, links)| {
            let waits = |(name, position): &&(Vec<u8>, u64)| {
                self.links.get(name).is_some_and(|it| it.position == *position && !it.is_served)
            };
            links.iter().filter(waits).map(|(name, _)| (&name[..], &original[..]))
        })
    }
}

/// About how much memory a link takes.
fn weight(name: &[u8], original: &[u8]) -> usize {
    2 * (name.len() + original.len()) + 256
}
