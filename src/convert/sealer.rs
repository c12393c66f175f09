//! What every command that encrypts needs: the credentials, the settings and the companions.

use std::path::PathBuf;

use anyhow::Result;

use super::conversion::Conversion;
use super::rules::OutputRules;
use crate::cipher::Cipher;
use crate::companion::NamedCompanions;
use crate::credentials::{CredentialEncryptor, CredentialOptions, Credentials};
use crate::error;
use crate::format::Argon2Cost;
use crate::fs::input::Input;
use crate::fs::output::Content;
use crate::io::{Sink, Source};
use crate::keys;
use crate::payload::{Digest, NewFile};
use crate::report::failure::Failure;
use crate::report::names;
use crate::select::{Direction, Job, Naming, Plan};
use crate::setup::Setup;
use crate::signature::Label;
use crate::stored::{CompanionOptions, NewStoredFile};
use crate::zstd;

/// The settings that an encrypted file shows with no key.
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub cipher: Cipher,
    /// If the user has not chosen ν, it is the one that suits this CPU, and any other will do too.
    pub is_nu_chosen: bool,
    pub segment_size: usize,
    pub is_padded: bool,
    pub is_armored: bool,
    pub is_compressed: bool,
}

pub(crate) struct EncryptOptions {
    pub credentials: CredentialOptions,
    pub kdf_cost: Argon2Cost,
    pub shape: Shape,
    pub level: zstd::Level,
    pub parity_percent: Option<u8>,
    pub signing_key: Option<PathBuf>,
    pub label: Option<Label>,
    pub named: NamedCompanions,
    pub rules: OutputRules,
}

/// Encrypts the files of one run. It asks for no passphrase until the first of them needs it.
pub(crate) struct Sealer {
    pub shape: Shape,
    pub kdf_cost: Argon2Cost,
    /// It is no part of the shape, so a mirror is not encrypted anew when only this changes.
    pub level: zstd::Level,
    pub rules: OutputRules,
    pub companions: CompanionOptions,
    pub label: Option<Label>,
    pub credentials: Credentials,
    pub setup: Setup,
    encryptor: CredentialEncryptor,
}

/// A [`Sealer`] at work on one plan.
pub(crate) struct Sealing<'a> {
    pub sealer: &'a Sealer,
    pub conversion: Conversion<'a>,
}

impl Sealer {
    /// `stdin_is_data` says that stdin cannot carry a credential.
    pub fn new(options: EncryptOptions, stdin_is_data: bool, mut setup: Setup) -> Result<Self> {
        let EncryptOptions {
            credentials,
            kdf_cost,
            shape,
            level,
            parity_percent,
            signing_key,
            label,
            named,
            rules,
        } = options;
        if shape.is_compressed {
            zstd::check_built_in()?;
            setup.threads = level.affordable_threads(setup.threads);
        }
        let reporter = &setup.reporter;
        let mut credentials = Credentials::load(&credentials, stdin_is_data, reporter)?;
        let signer = signing_key
            .map(|path| credentials.load_signing_key(path, label.clone(), stdin_is_data, reporter))
            .transpose()?;
        let settings = (setup.encryptor(kdf_cost).cipher(shape.cipher))
            .segment_size(shape.segment_size)
            .pad(shape.is_padded)
            .armor(shape.is_armored);
        let encryptor = credentials.lazy_encryptor(settings)?;
        let companions =
            CompanionOptions { named, parity_percent, signer, is_armored: shape.is_armored };
        Ok(Self { shape, kdf_cost, level, rules, companions, label, credentials, setup, encryptor })
    }

    pub fn naming(&self) -> Naming {
        Naming {
            direction: Direction::Encrypt,
            destination: self.rules.destination.clone(),
            is_compressed: self.shape.is_compressed,
        }
    }

    pub fn begin<'a>(&'a self, plan: &'a Plan) -> Sealing<'a> {
        let content = if self.shape.is_armored { Content::Text } else { Content::Ciphertext };
        let named = &self.companions.named;
        let conversion =
            Conversion::new(plan, &self.rules, named, &self.credentials, content, &self.setup);
        Sealing { sealer: self, conversion }
    }

    /// Draws a file key and makes the slots. That may prompt, so call it only once the file's input
    /// and output have been opened.
    pub fn new_file(&self, threads: usize) -> Result<NewFile> {
        self.new_file_with_id(keys::random()?, threads)
    }

    /// The same with a random `file_id` that the caller has drawn.
    pub fn new_file_with_id(&self, file_id: [u8; 16], threads: usize) -> Result<NewFile> {
        if let Some(signer) = &self.companions.signer {
            signer.prepare()?;
        }
        let new_file = || anyhow::Ok(self.encryptor.encryptor()?.new_file_with_id(file_id)?);
        // Whatever is wrong with a credential would be wrong for every other file too.
        let mut file = new_file().map_err(|error| Failure::of(error).ending_run())?;
        file.set_threads(threads);
        self.setup.reporter.detail(format_args!(
            "{} on {}, in segments of {}",
            self.shape.cipher,
            self.setup.backend,
            names::size(self.shape.segment_size as u64)
        ));
        Ok(file)
    }

    /// Encrypts `source` as it is, and returns the digest if the file is to be signed.
    pub fn seal(
        &self,
        file: NewFile,
        source: Source,
        sink: &mut (dyn Sink + Send),
        progress: impl FnMut(u64) + Send,
    ) -> error::Result<Option<Digest>> {
        match self.companions.signer {
            Some(_) => file.encrypt_and_digest(source, sink, progress).map(Some),
            None => file.encrypt(source, sink, progress).map(|_| None),
        }
    }
}

impl Sealing<'_> {
    /// Opens the output of `job` and its companions.
    pub fn stage(&self, job: &Job, input: Option<&Input>) -> Result<NewStoredFile<'_>> {
        let Sealer { companions, setup, .. } = self.sealer;
        let output = self.conversion.open_output(job, input)?;
        NewStoredFile::stage(
            output,
            &self.conversion.outputs,
            companions,
            job.size,
            &setup.reporter,
        )
    }
}
