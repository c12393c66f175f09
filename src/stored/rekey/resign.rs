//! Signs a file that is encrypted anew, once its old signature has been checked.

use std::path::Path;
use std::time::SystemTime;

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
    /// Signs the file that replaces this one. The label and the path stay, and so does the time
    /// unless another is given.
    pub fn sign_replacement(&self, digest: Digest, time: Option<SystemTime>) -> Result<Vec<u8>> {
        let time = time.unwrap_or(self.statement.time());
        let statement = Statement::new(digest, time, self.statement.label().cloned())?
            .with_mirror_path(self.statement.mirror_path().cloned());
        Ok(self.signer.signature_of(&statement)?.to_bytes())
    }
}
