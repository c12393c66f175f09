//! `--update`: whether an output is what this run would write. It needs no key, and reads only the
//! two ends of a binary file.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use crate::companion::{Companions, fixed_of, open_regular};
use crate::convert::Sealer;
use crate::file::{Completeness, EncryptedFile};
use crate::fs::identity::Identity;
use crate::fs::rights::Rights;
use crate::fs::stamp::Stamp;
use crate::io::{Source, Storage};
use crate::signature::Signer;
use crate::stored;
use crate::sys::{self, Metadata};

/// By night the outputs have left the cache, so a look mostly waits, however few the cores.
pub(crate) const LOOKS_AT_ONCE: usize = 8;

/// Judges outputs by the settings of one run.
pub(super) struct Update<'a> {
    pub sealer: &'a Sealer,
    pub signer: Option<Signer>,
}

/// An output that is up to date.
pub(crate) struct Current {
    pub output: PathBuf,
    pub input: Identity,
    /// The input's, if that is all that has changed.
    pub new_rights: Option<Rights>,
}

impl Update<'_> {
    /// Whatever cannot be read is out of date, and the attempt to replace it says why.
    pub fn current(&self, input: &Path, output: PathBuf) -> Option<Current> {
        let stored = sys::symlink_metadata(&output).ok().filter(Metadata::is_file)?;
        let source = sys::metadata(input).ok().filter(Metadata::is_file)?;
        let stamp = Stamp::of(&source).filter(|stamp| stamp.is_time_of(&stored))?;
        let stamp = stamp.limited_to(|| sys::allowed_by_acl_at(input));
        self.is_whole_and_alike(&output, stored.len(), source.len())?.then(|| Current {
            output,
            input: Identity::of_bystander(input, &source),
            new_rights: stamp.rights.filter(|rights| !rights.are_those_of(&stored)),
        })
    }

    fn is_whole_and_alike(&self, path: &Path, size: u64, len: u64) -> Option<bool> {
        let stored = Peeked::open(path, size).ok()?;
        let mut file = Source::storage(&stored).and_then(EncryptedFile::open).ok()?;
        let header = file.header();
        let Sealer { shape, companions: wanted, label, .. } = self.sealer;
        let companions = wanted.named.of(path);
        // A file that lacks its signature is encrypted anew: to sign it would vouch for the store.
        let has_same_flags = header.cipher().family() == shape.cipher.family()
            && (!shape.is_nu_chosen || shape.cipher == header.cipher())
            && header.segment_size() == shape.segment_size
            && header.is_padded() == shape.is_padded
            && file.is_armored() == shape.is_armored
            && wanted.parity_percent.is_none_or(|it| stored::has_parity(companions, header, it))
            && self
                .signer
                .as_ref()
                .is_none_or(|it| stored::is_signed_by(companions, header, it, label.as_ref()));
        let found = has_same_flags.then(|| file.inspect())?.ok()?;
        let has_same_size =
            shape.is_compressed || found.data_len.map_or(len < size, |stored| stored == len);
        Some(found.completeness == Completeness::Whole && has_same_size)
    }
}

/// A file whose size and start are known, which halves the system calls of an unchanged night.
struct Peeked {
    file: File,
    size: u64,
    start: Vec<u8>,
}

impl Peeked {
    fn open(path: &Path, size: u64) -> io::Result<Self> {
        let (file, mut start) = (File::open(path)?, vec![0; size.min(4096) as usize]);
        let len = file.read_at(&mut start, 0)?;
        start.truncate(len);
        Ok(Self { file, size, start })
    }
}

impl Storage for Peeked {
    fn size(&self) -> io::Result<u64> {
        Ok(self.size)
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        match offset < self.start.len() as u64 {
            true => self.start.read_at(buffer, offset),
            false => self.file.read_at(buffer, offset),
        }
    }
}

/// Whether two names that fold alike may be one output. Each payload has a `fixed` of its own, which
/// settles that with no listing of their folders.
pub(crate) fn may_be_one(a: &Path, b: &Path) -> bool {
    match (open_regular(a), open_regular(b)) {
        (Ok(None), _) | (_, Ok(None)) => a == b,
        (Ok(Some(a)), Ok(Some(b))) => fixed_of(&a) == fixed_of(&b),
        _ => true,
    }
}

impl Current {
    /// Gives the output its input's new rights, and keeps its companions as private. Says whether the
    /// file system has modes.
    pub fn pass_on(&self, rights: Rights) -> std::io::Result<bool> {
        if !rights.give_at(&self.output)? {
            return Ok(false);
        }
        for path in Companions::beside(&self.output).own().into_iter().map(|it| it.path) {
            let own = sys::mode_of(&sys::metadata(&path)?).unwrap_or_default();
            rights.for_companion(own).give_at(&path)?;
        }
        Ok(true)
    }
}
