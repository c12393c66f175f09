//! Whose signatures a run accepts.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Result;

use super::mirror_paths::MirrorTops;
use crate::companion::NamedCompanions;
use crate::credentials::Credentials;
use crate::format::Header;
use crate::fs::paths::is_stdin;
use crate::report::failure::Failure;
use crate::signature::{Claim, Label, Signature, Verifier};

/// What `--signer`, `--label` and `--max-age` require.
#[derive(Default)]
pub(crate) struct TrustOptions {
    /// The files that list the keys which may sign.
    pub signers: Vec<PathBuf>,
    pub label: Option<Label>,
    pub max_age: Option<Duration>,
}

/// Decides which signatures are accepted.
pub(crate) struct Trust {
    verifier: Verifier,
    mirror_tops: MirrorTops,
}

impl Trust {
    /// Nothing, if no signer is required. The files of signers join the credentials' files, which
    /// no output may replace.
    pub fn new(
        options: &TrustOptions,
        named: &NamedCompanions,
        credentials: &mut Credentials,
        stdin_is_data: bool,
    ) -> Result<Option<Self>> {
        if options.signers.is_empty() {
            return Ok(None);
        }
        let signature_is_stdin = named.signature.as_deref().is_some_and(is_stdin);
        if signature_is_stdin && stdin_is_data {
            return Err(Failure::usage("stdin cannot carry both the signature and the data").into());
        }
        let signers =
            credentials.read_signers(&options.signers, stdin_is_data || signature_is_stdin)?;
        let verifier = options.label.iter().cloned().fold(Verifier::new(signers), Verifier::label);
        let verifier = options.max_age.into_iter().fold(verifier, Verifier::max_age);
        Ok(Some(Self { verifier, mirror_tops: MirrorTops::default() }))
    }

    /// The same for the earlier archives that a night of a backup builds on, which may be of any age.
    pub fn at_any_age(&self) -> Self {
        let verifier = self.verifier.clone().max_age(Duration::MAX);
        Self { verifier, mirror_tops: MirrorTops::default() }
    }

    /// What `signature` says of the file with `header`, if it is good enough. A pipe has no `path`.
    pub(super) fn accept(
        &self,
        signature: &Signature,
        header: &Header,
        path: Option<&Path>,
    ) -> Result<Claim> {
        let claim = self.verifier.accept(signature, header, SystemTime::now())?;
        if let Some((path, signed)) = path.zip(claim.statement.mirror_path()) {
            self.mirror_tops.check(path, signed)?;
        }
        Ok(claim)
    }
}
