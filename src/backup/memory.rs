//! What the local state holds of a backup besides its members, and whether a night can build on that.

use anyhow::Result;

use super::catalog::{Catalog, Night};
use crate::archive::MountPointPrint;
use crate::convert::Sealer;
use crate::format::Header;
use crate::state::Fingerprints;

#[derive(Default)]
pub(super) struct Memory {
    /// A hash of the flags that shape an archive.
    pub shape: u64,
    /// The archives of the chain that the last night has added to.
    pub chain: Vec<Link>,
    /// The hashes of the absolute paths that were backed up, and of the folders above those. Both are sorted.
    pub paths: Vec<u64>,
    pub above_paths: Vec<u64>,
    pub mount_points: Vec<MountPointPrint>,
}

/// One archive of the chain.
#[derive(Clone, Copy)]
pub(super) struct Link {
    pub number: u64,
    /// The id in its marks.
    pub marker: u64,
    slot_count: u64,
    /// A hash of its file id and of those slots. `rekey --add` and `repair` leave that as it is.
    /// After any other `rekey`, the key of the next night may no longer open the chain.
    header: u64,
}

impl Link {
    pub fn new(number: u64, marker: u64, header: &Header, prints: &Fingerprints) -> Self {
        let slot_count = header.slots().len() as u64;
        Self { number, marker, slot_count, header: hash_of(header, slot_count, prints) }
    }
}

fn hash_of(header: &Header, slot_count: u64, prints: &Fingerprints) -> u64 {
    let slots = header.slots().iter().take(slot_count as usize);
    prints.of((header.fixed(), Vec::from_iter(slots.map(|slot| slot.id()))))
}

impl Memory {
    pub fn from_words(mut words: &[u64]) -> Option<Self> {
        let shape = *words.split_off_first()?;
        let mut list = || {
            let len = usize::try_from(*words.split_off_first()?).ok()?;
            words.split_off(..len).map(<[u64]>::to_vec)
        };
        let (links, paths, above_paths, mount_points) = (list()?, list()?, list()?, list()?);
        let link = |&[number, marker, slot_count, header]: &[u64; 4]| Link {
            number,
            marker,
            slot_count,
            header,
        };
        let chain = links.as_chunks().0.iter().map(link).collect();
        let mount_points = mount_points.as_chunks().0.to_vec();
        Some(Self { shape, chain, paths, above_paths, mount_points })
    }

    pub fn to_words(&self) -> Vec<u64> {
        let links =
            self.chain.iter().flat_map(|it| [it.number, it.marker, it.slot_count, it.header]);
        let mut words = vec![self.shape];
        for list in
            [&Vec::from_iter(links), &self.paths, &self.above_paths, &self.mount_points.concat()]
        {
            words.push(list.len() as u64);
            words.extend(list);
        }
        words
    }

    /// Why the next night cannot build on the newest chain of `catalog`, if it cannot. The state is
    /// trusted only if each archive there is whole, and is the very one that this host has written.
    pub fn flaw_in_chain(
        &self,
        catalog: &Catalog,
        prints: &Fingerprints,
        sealer: &Sealer,
    ) -> Result<Option<String>> {
        let Some(newest) = catalog.nights.last() else { return Ok(None) };
        let nights: Vec<_> = catalog.before(newest).chain([newest]).collect();
        let has = |link: &&Link| nights.iter().any(|night| night.name.number == link.number);
        if self.chain.last().is_none_or(|link| link.number < newest.name.number) {
            return Ok(Some("this host has no state for the last night".into()));
        } else if let Some(link) = self.chain.iter().find(|link| !has(link)) {
            return Ok(Some(format!("the archive of night {} is missing", link.number)));
        } else if nights.len() != self.chain.len() || newest.chain.is_none() {
            return Ok(Some("the chain is not as this host has left it".into()));
        }
        let companions = &sealer.companions;
        let flaw_in = |(night, link): (&&Night, &Link)| {
            let flaw = match night.header_if_whole(&sealer.setup.reporter) {
                Err(error) => return Some(Err(error)),
                Ok(None) => "is cut short or damaged",
                Ok(Some(header)) if hash_of(&header, link.slot_count, prints) != link.header => {
                    "has been rekeyed or replaced"
                }
                Ok(_) if companions.signer.is_some() && !night.has_signature => {
                    "has lost its signature"
                }
                Ok(_) if companions.parity_percent.is_some() && !night.has_parity => {
                    "has lost its parity"
                }
                Ok(_) => return None,
            };
            Some(Ok(format!("the archive of night {} {flaw}", link.number)))
        };
        nights.iter().zip(&self.chain).find_map(flaw_in).transpose()
    }
}
