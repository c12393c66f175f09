//! `--signing-key` and `--signer`: the SSH keys that sign files, and those that are trusted to.

use std::ffi::OsString;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::SystemTime;

use anyhow::{Context, Result};
use zeroize::Zeroizing;

use super::files::CredentialFiles;
use super::loaded::Credentials;
use super::protected::KeyPassphrase;
use crate::fs::output::Output;
use crate::keys::SshKey;
use crate::payload::Digest;
use crate::report::Reporter;
use crate::report::failure::Failure;
use crate::report::names::show;
use crate::signature::{Label, MirrorPath, Signature, Signer, SigningKey, Statement};
use crate::sys::Blocking;

/// Far more than any key takes.
const MAX_KEY_LEN: usize = 64 << 10;
/// A key is ready in a namespace of its own, so that the trial can never pass for the signature of a file.
const TRIAL_NAMESPACE: &str = "aegisx-trial";

impl Credentials {
    /// Reads the signing key at `path`, which joins the files that no output may replace. Its
    /// signatures will have this `label`.
    pub fn load_signing_key(
        &mut self,
        path: PathBuf,
        label: Option<Label>,
        stdin_is_data: bool,
        reporter: &Reporter,
    ) -> Result<FileSigner> {
        let mut files = CredentialFiles::new(stdin_is_data);
        let (name, file) = files.open(&path)?;
        self.files.append(&mut files.opened);
        // The buffer never grows, and so leaves no copy of the key behind.
        let mut text = Zeroizing::new(Vec::with_capacity(MAX_KEY_LEN + 1));
        Blocking(&file).take(MAX_KEY_LEN as u64).read_to_end(&mut text).context(name.clone())?;
        Ok(FileSigner {
            key: Key::parse(&text, path).context(name.clone())?,
            name,
            label,
            passphrase: Arc::clone(&self.key_passphrase),
            hidden_variables: self.secret_variables().map(Into::into).collect(),
            reporter: reporter.clone(),
            ready: OnceLock::new(),
            turn: Mutex::default(),
        })
    }

    /// The keys in the files of `--signer`, which join those that no output may replace.
    pub fn read_signers(&mut self, paths: &[PathBuf], stdin_is_data: bool) -> Result<Vec<Signer>> {
        let mut files = CredentialFiles::new(stdin_is_data);
        let signers = files.read_all(paths, |_, file| Signer::read_file(Blocking(file)))?;
        self.files.append(&mut files.opened);
        Ok(signers)
    }
}

enum Key {
    Private(SshKey),
    /// The private key is in an agent or on a token. ssh-keygen finds it by the file at `path`.
    External {
        signer: Signer,
        path: PathBuf,
    },
}

impl Key {
    fn parse(text: &[u8], path: PathBuf) -> Result<Self> {
        let signer = match (SshKey::parse(text), Signer::read_file(text)) {
            (Ok(key), _) => match Signer::of(&key)? {
                signer if signer.is_on_token() => signer,
                _ => return Ok(Self::Private(key)),
            },
            (_, Ok(mut signers)) if signers.len() == 1 => signers.remove(0),
            (_, Ok(_)) => anyhow::bail!("it holds several public keys, and one key signs"),
            (Err(error), _) if text.trim_ascii_start().starts_with(b"--") => {
                return Err(error.into());
            }
            (_, Err(error)) => {
                return Err(error)
                    .context("neither an OpenSSH private key nor a usable public one");
            }
        };
        anyhow::ensure!(path.is_file(), "ssh-keygen needs this key in a regular file");
        Ok(Self::External { signer, path })
    }
}

/// Signs the files of one run.
pub(crate) struct FileSigner {
    name: String,
    key: Key,
    label: Option<Label>,
    passphrase: Arc<KeyPassphrase>,
    hidden_variables: Vec<OsString>,
    reporter: Reporter,
    ready: OnceLock<Result<ReadyKey, Failure>>,
    /// ssh-keygen may prompt or wait for a touch, so files take turns.
    turn: Mutex<()>,
}

/// A key that has been opened or tried, and is known to sign.
enum ReadyKey {
    Private(SigningKey),
    External { signer: Signer, path: PathBuf },
}

impl FileSigner {
    /// The public half of the key, which takes no passphrase.
    pub fn signer(&self) -> Result<Signer> {
        match &self.key {
            Key::Private(key) => Signer::of(key).context(self.name.clone()),
            Key::External { signer, .. } => Ok(signer.clone()),
        }
    }

    /// Finds out, once for all files, whether the key can sign. This may prompt.
    pub fn prepare(&self) -> Result<()> {
        self.ready().map(drop)
    }

    /// Fills `output` with a signature of `digest`, dated now.
    pub fn sign(
        &self,
        digest: Digest,
        path: Option<MirrorPath>,
        output: &mut Output,
    ) -> Result<()> {
        let statement =
            Statement::new(digest, SystemTime::now(), self.label.clone())?.with_mirror_path(path);
        let (signature, sink) = (self.signature_of(&statement)?, output.sink());
        let written = sink.put(&[&signature.to_bytes()]).and_then(|()| sink.finish());
        written
            .with_context(|| output.staged().map(|staged| show(&staged.path)).unwrap_or_default())
    }

    pub fn signature_of(&self, statement: &Statement) -> Result<Signature> {
        let signature = match self.ready()? {
            ReadyKey::Private(key) => key.sign(statement).map_err(Into::into),
            ReadyKey::External { signer, path } => {
                let armor = self.ssh_keygen(path, Signature::NAMESPACE, &statement.message());
                armor.and_then(|armor| {
                    Signature::from_armor(statement, &armor, signer).map_err(|error| {
                        anyhow::anyhow!("ssh-keygen gave a useless answer: {error}")
                    })
                })
            }
        };
        signature.context(self.name.clone())
    }

    fn ready(&self) -> Result<&ReadyKey> {
        let ready = self
            .ready
            .get_or_init(|| self.try_key().map_err(|error| Failure::of(error).ending_run()));
        ready.as_ref().map_err(|failure| failure.clone().into())
    }

    fn try_key(&self) -> Result<ReadyKey> {
        match &self.key {
            Key::Private(key) => {
                let key = match key.is_protected() {
                    true => {
                        self.passphrase.open(&self.name, |passphrase| key.unlock(passphrase))?
                    }
                    false => key.clone(),
                };
                SigningKey::new(key).map(ReadyKey::Private).context(self.name.clone())
            }
            Key::External { signer, path } => {
                self.ssh_keygen(path, TRIAL_NAMESPACE, "").context(self.name.clone())?;
                Ok(ReadyKey::External { signer: signer.clone(), path: path.clone() })
            }
        }
    }

    /// Signs `message`. ssh-keygen shares our stderr, since that is where it asks for a touch and says what went wrong.
    fn ssh_keygen(&self, key: &Path, namespace: &str, message: &str) -> Result<Vec<u8>> {
        let mut command = Command::new("ssh-keygen");
        command.args(["-q", "-Y", "sign", "-n", namespace, "-f"]).arg(key);
        for variable in &self.hidden_variables {
            command.env_remove(variable);
        }
        // A statement fits in any pipe, so it is all there before ssh-keygen can fail.
        let (stdin, mut pipe) = std::io::pipe()?;
        pipe.write_all(message.as_bytes())?;
        drop(pipe);
        command.stdin(stdin).stderr(Stdio::inherit());
        let _turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
        let ran =
            self.reporter.lend_terminal(|| command.output()).context("ssh-keygen cannot be run")?;
        if !ran.status.success() {
            return Err(Failure::new(format!(
                "ssh-keygen could not sign with it ({})",
                ran.status
            ))
            .hint("`ssh-add -l` lists the keys that the agent has; or give the private key")
            .into());
        }
        Ok(ran.stdout)
    }
}
