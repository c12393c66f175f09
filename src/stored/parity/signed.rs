//! With no key, a signature is the only second opinion on what the parity makes of a file.

use std::io;
use std::path::PathBuf;

use anyhow::Result;

use super::make::Stored;
use crate::companion::signature::Found;
use crate::companion::{Companion, Kind, fixed_of};
use crate::file::EncryptedFile;
use crate::io::{Source, Storage};
use crate::parity::{ProtectedFile, Scrub};
use crate::payload::Digest;
use crate::report::failure::{Failure, FailureKind};
use crate::select::plan::Job;
use crate::stored::damage::with_recovery_hint;

/// The digests that the intact signatures of a file state. Who signed is not checked, since
/// they guard against accidents here, and not against forgery.
fn signed_digests(job: &Job, fixed: Option<[u8; 32]>) -> Vec<Digest> {
    let beside = job.path.iter().flat_map(|path| Kind::Signature.places(path));
    let named = job.named_companion(Kind::Signature).map(Into::into);
    let read = |place: PathBuf| {
        Companion::at(Kind::Signature, &place).ok()?.filter(|it| Some(it.fixed) == fixed)?;
        match Found::at(&place).ok()?? {
            Found::Intact(signature) => signature.unchecked_digest(),
            _ => None,
        }
    };
    beside.chain(named).filter_map(read).collect()
}

/// A new signature or new parity would vouch for whatever has changed since the file was signed.
pub(crate) fn refuse_if_not_as_signed(
    job: &Job,
    fixed: [u8; 32],
    digest: impl FnOnce() -> Result<Digest>,
) -> Result<()> {
    let signed = signed_digests(job, Some(fixed));
    if signed.is_empty() || signed.contains(&digest()?) {
        return Ok(());
    }
    let message = "it is no longer what its signature states, so it is damaged or was changed";
    let hint = "restore it from another copy. If `aegisx verify` passes with a key, and you know that the file is yours, remove the signature";
    Err(Failure::of_kind(FailureKind::Damaged, message).hint(hint).into())
}

impl Stored<'_> {
    /// For `protect` with no key.
    pub fn check_against_signature(&self) -> Result<()> {
        let has_signature =
            self.job.places_of_companion(Kind::Signature).iter().any(|it| it.exists());
        let Some(fixed) = has_signature.then(|| fixed_of(&self.input.file)).flatten() else {
            return Ok(());
        };
        let digest = || self.digest_of(self.input.source()).map_err(with_recovery_hint);
        refuse_if_not_as_signed(self.job, fixed, digest)
    }

    /// Whether a signature shows the repair to be right. It refuses one that a signature
    /// contradicts: parity that was made of a damaged copy would put that damage into a sound one.
    pub fn confirm_repair(&self, protected: &ProtectedFile, scrub: &Scrub) -> Result<bool> {
        let signed = signed_digests(self.job, protected.header().map(|header| header.fixed()));
        if signed.is_empty() {
            return Ok(false);
        }
        // A partial repair can match no signature, so it is held back only from a file that does.
        let (is_confirmed, is_doubtful) = if scrub.is_repairable() {
            let len = match scrub.extra_len {
                0 => protected.size()?,
                extra => self.input.file.size()?.saturating_sub(extra),
            };
            let digest = self.digest_of(Source::storage(&Start { of: protected, len }));
            protected.forget_rebuilt();
            let matches = match digest {
                Err(error) if !error.is_damage() => return Err(error.into()),
                digest => digest.is_ok_and(|digest| signed.contains(&digest)),
            };
            (matches, !matches)
        } else {
            (false, self.digest_of(self.input.source()).is_ok_and(|it| signed.contains(&it)))
        };
        if is_doubtful && !scrub.damaged.is_empty() {
            let message = "not repaired, because its parity and its signature disagree";
            let hint = "either may have been made of a damaged copy, so keep both, and give `aegisx repair` a credential to decide with";
            return Err(Failure::of_kind(FailureKind::Damaged, message).hint(hint).into());
        }
        Ok(is_confirmed)
    }

    fn digest_of(&self, source: crate::error::Result<Source>) -> crate::error::Result<Digest> {
        let mut file = EncryptedFile::open(source?)?;
        file.set_threads(self.threads);
        self.reporter.add_work(self.job.size.unwrap_or(0));
        file.digest(self.reporter.progress())
    }
}

/// A file without the extra bytes after its end.
struct Start<'a> {
    of: &'a (dyn Storage + Sync),
    len: u64,
}

impl Storage for Start<'_> {
    fn size(&self) -> io::Result<u64> {
        Ok(self.len)
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let len = self.len.saturating_sub(offset).min(buffer.len() as u64);
        self.of.read_at(&mut buffer[..len as usize], offset)
    }
}
