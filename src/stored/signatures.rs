//! Finds the signature of a stored file: to learn who made the file, to see whether the signature
//! is damaged, or as a second opinion on the file's bytes when there is no key.

use std::fs::File;
use std::io;
use std::path::Path;

use anyhow::{Context, Result};
use humantime::format_rfc3339_seconds;

use super::file::StoredFile;
use super::trust::Trust;
use crate::companion::Kind;
use crate::companion::signature::{Found, damaged};
use crate::format::Header;
use crate::fs::paths::{descriptor_behind, is_stdin};
use crate::payload::Digest;
use crate::report::failure::{Failure, FailureKind};
use crate::report::names::show;
use crate::signature::Claim;
use crate::sys::{self, Blocking};

/// The condition of a file's signatures. It says nothing about who signed.
#[derive(Default)]
pub(super) struct SignatureHealth {
    pub damage: Option<Failure>,
    /// Set if the signature is lost or is another file's. `--signer` has its own errors for that.
    pub loss: Option<Failure>,
    /// Why a signature may be of no use, though nothing is known to be wrong with the file's own.
    pub doubts: Vec<String>,
}

impl StoredFile<'_> {
    /// What a trusted signer says of the file with `header`. The caller must still check that the
    /// file has the digest which the claim states.
    pub fn claim(&self, trust: &Trust, header: &Header) -> Result<&Claim> {
        if let Some(claim) = self.claim.get() {
            return Ok(claim);
        }
        let claim = self.read_claim(trust, header)?;
        Ok(self.claim.get_or_init(|| claim))
    }

    fn read_claim(&self, trust: &Trust, header: &Header) -> Result<Claim> {
        let mut places = self.companions.places(Kind::Signature);
        if places.len() > 1 {
            // Either a symlink or its target may have a stale signature, so one that fits the file
            // comes first. After that the target's does, since `sign` renews that one.
            places.reverse();
            places.sort_by_cached_key(|place| self.fixed_stated_at(place) != Some(header.fixed()));
        }
        for place in &places {
            let found = match self.companions.named(Kind::Signature) {
                Some(named) => read_named(named),
                None => self.signature_at(place),
            };
            return match found.with_context(|| show(place))? {
                None => continue,
                Some(Found::Intact(signature)) => {
                    trust.accept(&signature, header, self.companions.file_by_name())
                }
                Some(Found::Damaged(why)) => Err(damaged(place, why).into()),
                Some(Found::OfAnotherProgram(error) | Found::Unknown(error)) => {
                    Err(error).context(show(place))
                }
            };
        }
        let missing =
            |why: &str| Failure::of_kind(FailureKind::Signature, format!("no signature: {why}"));
        Err(match places.first() {
            Some(place) => missing(&format!("there is no file {}", show(place))),
            None => missing("a pipe has none beside it").hint("name it with --signature"),
        }
        .into())
    }

    /// Says who signed, as a detail, since cron mails whatever a job prints.
    pub(super) fn mention_signer(&self) {
        if let Some(claim) = self.claim.get() {
            self.reporter.detail(format_args!("{}: {}", self.name, describe_claim(claim)));
        }
    }

    pub(super) fn signature_health(&self) -> SignatureHealth {
        let mut health = SignatureHealth::default();
        // A descriptor can be read only once, and that is left to `claim`.
        let named = self.companions.named(Kind::Signature);
        if named.is_some_and(|path| is_stdin(path) || descriptor_behind(path).is_some()) {
            return health;
        }
        let places = self.companions.places(Kind::Signature);
        for place in &places {
            let fault = match self.signature_at(place) {
                Ok(None) if self.store.is_broken_link(place) => {
                    "is a symlink that leads nowhere".into()
                }
                Ok(None | Some(Found::OfAnotherProgram(_))) => continue,
                Ok(Some(Found::Damaged(why))) => {
                    health.damage = Some(damaged(place, why));
                    continue;
                }
                Ok(Some(Found::Intact(_))) if !self.is_stale_signature(place) => continue,
                Ok(Some(Found::Intact(_))) => {
                    "belongs to another file, or to an earlier one of this name".into()
                }
                Ok(Some(Found::Unknown(error))) => {
                    format!(
                        "is damaged beyond recognition, or is not a signature for aegisx ({error})"
                    )
                }
                Err(error) => {
                    health.doubts.push(format!("{} cannot be read: {error}", show(place)));
                    continue;
                }
            };
            let fault = format!("{} {fault}", show(place));
            // A symlink such as `latest` moves on, so what lies beside it may be for an earlier target.
            if Some(place) != places.last() {
                health.doubts.push(fault);
                continue;
            }
            let hint = "restore the file and its signature from another copy. If you know that the file is the right one, remove the signature";
            health.loss = Some(Failure::of_kind(FailureKind::Damaged, fault).hint(hint));
        }
        health
    }

    fn is_stale_signature(&self, place: &Path) -> bool {
        self.fixed_stated_at(place).zip(self.fixed()).is_some_and(|(stated, own)| stated != own)
    }

    /// The digests that intact signatures state for the file with `fixed`. Who signed is not
    /// checked, since the signatures guard against accidents here, and not against forgery.
    pub(super) fn stated_digests(&self, fixed: Option<[u8; 32]>) -> Vec<Digest> {
        let stated_at = |place: &Path| {
            self.fixed_stated_at(place).filter(|&stated| Some(stated) == fixed)?;
            match self.signature_at(place).ok()?? {
                Found::Intact(signature) => signature.unchecked_digest(),
                _ => None,
            }
        };
        self.companions.all_places(Kind::Signature).iter().filter_map(|it| stated_at(it)).collect()
    }

    /// A new signature or new parity would vouch for whatever has changed since the file was signed.
    /// `digest` is called only if the file has a signature.
    pub(super) fn refuse_if_not_as_signed(
        &self,
        fixed: [u8; 32],
        digest: impl FnOnce() -> Result<Digest>,
    ) -> Result<()> {
        let stated = self.stated_digests(Some(fixed));
        if stated.is_empty() || stated.contains(&digest()?) {
            return Ok(());
        }
        let message = "it is no longer what its signature states, so it is damaged or was changed";
        let hint = "restore it from another copy. If `aegisx verify` passes with a key, and you know that the file is yours, remove the signature";
        Err(Failure::of_kind(FailureKind::Damaged, message).hint(hint).into())
    }

    fn signature_at(&self, place: &Path) -> io::Result<Option<Found>> {
        self.store.open_companion(place)?.map(|bytes| Found::in_storage(&*bytes)).transpose()
    }

    /// The `fixed` of the file that the signature at `place` is for.
    fn fixed_stated_at(&self, place: &Path) -> Option<[u8; 32]> {
        Kind::Signature.fixed_in(&*self.store.open_companion(place).ok()??).ok()?
    }
}

/// Unlike a signature that lies beside its file, one that a flag names may be a pipe.
fn read_named(path: &Path) -> io::Result<Option<Found>> {
    match if is_stdin(path) { sys::stdin() } else { File::open(path) } {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        file => Found::read(Blocking(&file?)).map(Some),
    }
}

/// Who signed a file, when, and with which label.
pub(crate) fn describe_claim(Claim { signer, statement, .. }: &Claim) -> String {
    let who = match signer.name() {
        Some(name) => format!("{} ({})", show(name), signer.fingerprint()),
        None => signer.fingerprint(),
    };
    let label = match statement.label() {
        Some(label) => format!("the label {}", show(label.as_str())),
        None => "no label".into(),
    };
    format!("signed by {who} at {}, with {label}", format_rfc3339_seconds(statement.time()))
}
