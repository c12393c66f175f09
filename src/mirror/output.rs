//! Whether an output in the mirror is what this run would write.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::mirror::{Mirror, SignedPaths};
use crate::companion::{Kind, open_regular};
use crate::convert::{Sealer, Shape};
use crate::file::{Completeness, EncryptedFile};
use crate::format::Header;
use crate::fs::stamp::is_coarse;
use crate::io::Source;
use crate::mirror_record::FileTag;
use crate::signature::Signer;
use crate::state::Fingerprints;
use crate::stored;
use crate::sys::{self, Metadata};

/// Judges outputs by the flags of one run.
pub(super) struct OutputCheck<'a> {
    sealer: &'a Sealer,
    prints: &'a Fingerprints,
    signer: Option<Signer>,
    pub signed_paths: SignedPaths<'a>,
    /// A hash of the flags that shape an output and its companions.
    settings: u64,
}

impl<'a> OutputCheck<'a> {
    pub fn new<'m: 'a>(mirror: &Mirror<'m>, prints: &'a Fingerprints) -> Result<Self> {
        let sealer = mirror.sealer;
        let signer = sealer.companions.signer.as_ref().map(|it| it.signer()).transpose()?;
        let Shape { cipher, is_nu_chosen, segment_size, is_padded, is_armored, is_compressed } =
            sealer.shape;
        let settings = prints.of((
            (cipher.to_string(), is_nu_chosen, segment_size, is_padded, is_armored, is_compressed),
            sealer.companions.parity_percent,
            signer.as_ref().map(Signer::fingerprint),
            sealer.label.as_ref().map(|label| label.as_str()),
        ));
        Ok(Self { sealer, prints, signer, signed_paths: mirror.signed_paths(), settings })
    }

    /// A hash of the flags, and of what `stat` says of the output and of the companions that it should
    /// have. While that stays the same, the output need not be opened.
    pub fn quick_print(&self, path: &Path, metadata: &Metadata) -> u64 {
        let facts = |it: &Metadata| {
            // Such a file system numbers its files anew each time that it is mounted.
            let inode = if is_coarse(it) { 0 } else { sys::inode_of(it) };
            (it.len(), it.modified().ok(), sys::change_time(it), inode)
        };
        let companions = self.companion_places(path).map(|place| sys::metadata(place).ok());
        self.prints.of((
            self.settings,
            facts(metadata),
            Vec::from_iter(companions.map(|it| it.as_ref().map(facts))),
        ))
    }

    /// The quick print as the state keeps it. Only a record could confirm the tag.
    pub fn with_tag(&self, quick_print: u64, tag: FileTag) -> u64 {
        if self.sealer.rules.destination.folder().is_some() {
            tag.mixed_with(quick_print)
        } else {
            quick_print
        }
    }

    /// Where the companions go that the flags ask for.
    pub fn companion_places(&self, path: &Path) -> impl Iterator<Item = PathBuf> {
        let wanted = &self.sealer.companions;
        let kinds = [
            wanted.parity_percent.and(Some(Kind::Parity)),
            self.signer.as_ref().and(Some(Kind::Signature)),
        ];
        kinds.into_iter().flatten().filter_map(move |kind| wanted.named.of(path).place(kind))
    }

    /// A hash of the payload's identity and of the first `slot_count` slots. A slot that `rekey --add`
    /// has put after those does not change it, but the loss of one of them does.
    pub fn header_print(&self, header: &Header, slot_count: usize) -> u64 {
        let slots = header.slots().iter().take(slot_count).map(|slot| slot.id());
        self.prints.of((header.fixed(), Vec::from_iter(slots)))
    }

    /// The header of the output, if that is whole and has this run's flags and companions. It reads
    /// only the two ends of a binary file.
    pub fn header_if_alike(&self, path: &Path) -> Option<Header> {
        let stored = open_regular(path).ok()??;
        let mut file = Source::storage(&stored).and_then(EncryptedFile::open).ok()?;
        let header = file.header().clone();
        let Sealer { shape, companions: wanted, label, .. } = self.sealer;
        let companions = wanted.named.of(path);
        // A file that lacks its signature is encrypted anew: to sign it would vouch for the store.
        let is_alike = header.cipher().family() == shape.cipher.family()
            && (!shape.is_nu_chosen || shape.cipher == header.cipher())
            && header.segment_size() == shape.segment_size
            && header.is_padded() == shape.is_padded
            && file.is_armored() == shape.is_armored
            && wanted.parity_percent.is_none_or(|it| stored::has_parity(companions, &header, it))
            && self.signer.as_ref().is_none_or(|it| {
                stored::is_signed_by(
                    companions,
                    &header,
                    it,
                    label.as_ref(),
                    self.signed_paths.of(path).as_ref(),
                )
            })
            && file.inspect().ok()?.completeness == Completeness::Whole;
        is_alike.then_some(header)
    }
}

/// A mirror's part of an entry of the state.
#[derive(Clone, Copy)]
pub(super) struct StoredAs {
    pub owner: u32,
    pub slot_count: u32,
    pub header_print: u64,
    pub quick_print: u64,
}

impl From<[u64; 3]> for StoredAs {
    fn from([halves, header_print, quick_print]: [u64; 3]) -> Self {
        Self { owner: (halves >> 32) as u32, slot_count: halves as u32, header_print, quick_print }
    }
}

impl From<StoredAs> for [u64; 3] {
    fn from(stored: StoredAs) -> Self {
        [
            u64::from(stored.owner) << 32 | u64::from(stored.slot_count),
            stored.header_print,
            stored.quick_print,
        ]
    }
}
