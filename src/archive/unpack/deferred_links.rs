//! Hard links that are wanted, to members that were passed over. They wait for a second pass.

use std::collections::HashMap;

/// The most memory that the names of the waiting links may take.
const MAX_WEIGHT: usize = 32 << 20;

struct Link {
    position: u64,
    is_served: bool,
}

#[derive(Default)]
pub(super) struct DeferredLinks {
    links: HashMap<Vec<u8>, Link>,
    /// The names and positions of the links to each member.
    by_original: HashMap<Vec<u8>, Vec<(Vec<u8>, u64)>>,
    weight: usize,
}

impl DeferredLinks {
    pub fn is_empty(&self) -> bool {
        self.links.is_empty()
    }

    /// Defers the link `name`, and says whether there was room to remember it.
    pub fn add(&mut self, name: &[u8], original: &[u8], position: u64) -> bool {
        self.weight += original.len() + 2 * name.len() + 256;
        if self.weight <= MAX_WEIGHT {
            self.links.insert(name.to_vec(), Link { position, is_served: false });
            self.by_original.entry(original.to_vec()).or_default().push((name.to_vec(), position));
        }
        self.weight <= MAX_WEIGHT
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
