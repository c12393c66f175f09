//! `--update`: whether an output is what this run would write. It needs no key, and reads only the
//! two ends of a binary file.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::cipher::Family;
use crate::companion::{Companion, Kind, fixed_of, open_regular};
use crate::error::Error;
use crate::file::{Completeness, EncryptedFile};
use crate::format::Header;
use crate::fs::identity::Identity;
use crate::fs::rights::Rights;
use crate::fs::stamp::Stamp;
use crate::io::{Source, Storage};
use crate::parity::Parity;
use crate::signature::{Label, Signature, Signer, Verifier};
use crate::sys::{self, Metadata};

/// By night the outputs have left the cache, so a look mostly waits, however few the cores.
pub(crate) const LOOKS_AT_ONCE: usize = 8;

/// The flags of a run, as far as its outputs show them.
pub(crate) struct Update {
    pub family: Family,
    /// Only if it was asked for, since the default differs from one CPU to the next.
    pub nu: Option<u8>,
    pub segment_size: usize,
    pub is_padded: bool,
    pub is_armored: bool,
    /// Only the name shows it.
    pub is_compressed: bool,
    pub parity: Option<u8>,
    pub parity_file: Option<PathBuf>,
    pub signer: Option<Signer>,
    pub label: Option<Label>,
    pub signature: Option<PathBuf>,
    pub deletes: bool,
    pub threads: usize,
}

/// An output that is up to date.
pub(crate) struct Current {
    pub output: PathBuf,
    pub input: Identity,
    /// The input's, if that is all that has changed.
    pub new_rights: Option<Rights>,
}

impl Update {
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
        let has_same_flags = header.cipher().family() == self.family
            && self.nu.is_none_or(|nu| nu == header.cipher().nu())
            && header.segment_size() == self.segment_size
            && header.is_padded() == self.is_padded
            && file.is_armored() == self.is_armored
            && self.has_parity(path, header)?
            && self.has_signature(path, header)?;
        let found = has_same_flags.then(|| file.inspect())?.ok()?;
        let has_same_size =
            self.is_compressed || found.data_len.map_or(len < size, |stored| stored == len);
        Some(found.completeness == Completeness::Whole && has_same_size)
    }

    fn has_parity(&self, path: &Path, header: &Header) -> Option<bool> {
        let Some(percent) = self.parity else { return Some(true) };
        let file = open_companion(Kind::Parity, self.parity_file.as_deref(), path)?;
        let parity = Parity::open(file).ok()?;
        Some(parity.percent() == percent && parity.has_saved(header).ok()?)
    }

    /// A file that lacks one is encrypted anew: to sign what is stored would vouch for the store.
    fn has_signature(&self, path: &Path, header: &Header) -> Option<bool> {
        let Some(signer) = &self.signer else { return Some(true) };
        let file = open_companion(Kind::Signature, self.signature.as_deref(), path)?;
        let verifier = Verifier::new(vec![signer.clone()]);
        let claim =
            verifier.accept(&Signature::read(file).ok()?, header, SystemTime::now()).ok()?;
        Some(claim.statement.label() == self.label.as_ref())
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

fn open_companion(kind: Kind, named: Option<&Path>, of: &Path) -> Option<File> {
    open_regular(&named.map_or_else(|| kind.beside(of), Path::to_owned)).ok()?
}

/// Whether `path` holds an encrypted file, be it damaged or a later release's.
pub(crate) fn is_encrypted(path: &Path) -> io::Result<bool> {
    let Some(file) = open_regular(path)? else { return Ok(false) };
    match Source::storage(&file).and_then(EncryptedFile::open) {
        Err(Error::Read(error)) => Err(error),
        Ok(_) | Err(Error::Truncated(_) | Error::DamagedHeader(_) | Error::Unsupported(_)) => {
            Ok(true)
        }
        Err(_) => Ok(fixed_of(&file).is_some()),
    }
}

/// Whether `--update` may replace what is at `path`: something that aegisx wrote, or the empty file
/// that a power cut can leave of it.
pub(crate) fn is_replaceable(path: &Path, metadata: &Metadata) -> std::io::Result<bool> {
    Ok(metadata.is_file()
        && (metadata.len() == 0
            || Kind::ALL.into_iter().any(|kind| has_magic(kind, path))
            || is_encrypted(path)?))
}

fn has_magic(kind: Kind, path: &Path) -> bool {
    Companion::at(kind, path).is_ok_and(|found| found.is_some())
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
