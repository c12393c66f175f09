//! Signs a file that is encrypted anew, once its old signature has been checked.

use std::path::Path;

use anyhow::{Context, Result};

use crate::companion::NamedCompanions;
use crate::credentials::Credentials;
use crate::credentials::signing::FileSigner;
use crate::file::VerifiedFile;
use crate::payload::Digest;
use crate::report::Reporter;
use crate::signature::Statement;
use crate::stored::trust::{Trust, TrustOptions};

/// Whose signatures are accepted, and the key that makes the new ones.
pub(crate) struct Resigner {
    pub(super) trust: Trust,
    pub(super) signer: FileSigner,
}

impl Resigner {
    pub fn load(
        trust: &TrustOptions,
        signing_key: &Path,
        named: &NamedCompanions,
        credentials: &mut Credentials,
        reporter: &Reporter,
    ) -> Result<Self> {
        let trust =
            Trust::new(trust, named, credentials, false)?.context("no signer is trusted")?;
        let signer = credentials.load_signing_key(signing_key.into(), None, false, reporter)?;
        Ok(Self { trust, signer })
    }
}

/// A file that has proved to be the one that a trusted signer signed.
pub(super) struct SignedOriginal<'a> {
    /// It gives only the bytes that were checked, even if the file is changed meanwhile.
    pub file: VerifiedFile<'a>,
    pub statement: Statement,
    pub signer: &'a FileSigner,
}

impl SignedOriginal<'_> {
    /// Signs the file that replaces this one. The label, the path and the time stay, so that an old backup
    /// never passes `--max-age` as a fresh one.
    pub fn sign_replacement(&self, digest: Digest) -> Result<Vec<u8>> {
        let statement =
            Statement::new(digest, self.statement.time(), self.statement.label().cloned())?
                .with_mirror_path(self.statement.mirror_path().cloned());
        Ok(self.signer.signature_of(&statement)?.to_bytes())
    }
}
