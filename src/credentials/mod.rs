//! Turns the credential flags into keys that lock and unlock files.

mod copies;
mod key_guard;
mod keys;
mod lock;
pub(crate) mod options;
pub(crate) mod passphrase;
mod plugins;
mod protected;
pub(crate) mod signing;
mod sources;

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};

pub(crate) use self::key_guard::KeyGuard;
use self::keys::Keys;
pub(crate) use self::lock::Lock;
use self::options::CredentialFlags;
use self::passphrase::{Origin, PassphraseInput};
use self::plugins::Host;
pub(crate) use self::protected::Protected;
use self::protected::{KeyPassphrase, Share};
use crate::cli::args::plugin_timeout_from_env;
use crate::decryptor::Decryptor;
use crate::encryptor::Encryptor;
use crate::error::Error;
use crate::file::EncryptedFile;
use crate::format::SlotType;
use crate::fs::identity::Identity;
use crate::fs::paths;
use crate::keys::{KeyType, Recipient, SecretKey};
use crate::report::Reporter;
use crate::report::failure::Failure;
use crate::report::names::{HIDDEN_KEY, show};
use crate::sys::{self, FileId, Patient};

pub(crate) struct Credentials {
    pub keys: Vec<SecretKey>,
    pub protected: Vec<Arc<Protected>>,
    /// Whether a key came from a regular file, which `--rm` spares.
    has_key_file: bool,
    key_commands: Vec<OsString>,
    plugins: Arc<Host>,
    /// Those of the protected keys that show one without being opened.
    pub public_halves: Vec<Recipient>,
    key_passphrase: Arc<KeyPassphrase>,
    /// Those that the flags name.
    variables: Vec<OsString>,
    pub recipients: Vec<Recipient>,
    /// What the comments of the recipients files call them.
    pub names: HashMap<Recipient, String>,
    pub passphrase: Option<Arc<PassphraseInput>>,
    /// The files that these came from, which no output may replace.
    pub files: Vec<Identity>,
}

impl Credentials {
    /// Reads the key files. A passphrase is left until it is needed.
    pub fn load(flags: &CredentialFlags, stdin_is_data: bool, reporter: &Reporter) -> Result<Self> {
        let mut files = CredentialFiles { ids: Vec::new(), stdin_is_data };
        let file = flags.key_passphrase_file.as_ref().map(|path| files.open(path)).transpose()?;
        let origin = file.map(|(name, file)| Origin::File { name, file });
        let key_passphrase = Arc::new(KeyPassphrase::new(origin, flags.kdf_limit, reporter));
        let timeout =
            flags.plugin_timeout.map_or_else(plugin_timeout_from_env, |it| Ok(Some(it)))?;
        Self::read(flags, files, key_passphrase, Arc::new(Host::new(timeout, reporter)), reporter)
    }

    /// Reads the `--new-…` credentials, which share these ones' key passphrases and plugin settings.
    pub fn load_new(&self, flags: &CredentialFlags, reporter: &Reporter) -> Result<Self> {
        let files = CredentialFiles { ids: Vec::new(), stdin_is_data: false };
        Self::read(flags, files, self.key_passphrase.clone(), self.plugins.clone(), reporter)
    }

    fn read(
        flags: &CredentialFlags,
        mut files: CredentialFiles,
        key_passphrase: Arc<KeyPassphrase>,
        plugins: Arc<Host>,
        reporter: &Reporter,
    ) -> Result<Self> {
        let origin = passphrase_origin(flags, &mut files)?;
        let Keys { plain: keys, protected, has_file } =
            Keys::read(flags, &mut files, &key_passphrase)?;
        let variables = flags.key_variables.iter().chain(&flags.passphrase_env).cloned().collect();
        let listed = files.parse_all(&flags.recipient_files, |name, file| {
            let on_hidden = |line| {
                reporter.warn(format_args!(
                    "{name}: line {line}: a public key stands in a comment, and so is no recipient"
                ));
            };
            match flags.is_of_owners {
                true => Recipient::read_owners(Patient(file), on_hidden),
                false => Recipient::read_file_with_names(Patient(file), on_hidden),
            }
        })?;
        let mut recipients: Vec<_> = listed.iter().map(|(key, _)| key.clone()).collect();
        let names = listed.into_iter().filter_map(|(key, name)| Some((key, name?))).collect();
        for (number, text) in (1..).zip(&flags.recipients) {
            recipients.push(parse_recipient(text).context(format!("recipient {number}"))?);
        }
        let passphrase =
            origin.map(|origin| Arc::new(PassphraseInput::new(origin, flags.is_new, reporter)));
        let credentials = Self {
            plugins,
            keys,
            has_key_file: has_file,
            key_commands: flags.key_commands.clone(),
            public_halves: protected.iter().filter_map(|key| key.recipient()).collect(),
            protected,
            key_passphrase,
            variables,
            recipients,
            names,
            passphrase,
            files: files.ids,
        };
        credentials.plugins.hide(credentials.secret_variables().map(Into::into));
        Ok(credentials)
    }

    /// Makes every protected key ready to encrypt to. An SSH key shows its public half, and any
    /// other has to be opened.
    pub fn open_protected(&mut self) -> Result<()> {
        for protected in &self.protected {
            match protected.recipient() {
                Some(recipient) => self.recipients.push(recipient),
                None => self.keys.extend(protected.open()?),
            }
        }
        self.protected.retain(|protected| protected.recipient().is_some());
        Ok(())
    }

    /// Opens the protected keys now, adds all to `encryptor`, and checks the set.
    pub fn encryptor(&mut self, encryptor: Encryptor) -> Result<Encryptor> {
        self.open_protected()?;
        Ok(self.lock(encryptor)?.encryptor()?.clone())
    }

    /// Adds all but the passphrase, the identities of plugins, and keys that are still protected.
    pub fn encryptor_of_keys(&self, encryptor: Encryptor) -> Encryptor {
        let keys = self.keys.iter().filter(|key| !is_plugin(key));
        let encryptor = keys.fold(encryptor.plugins(self.plugins.clone()), Encryptor::key);
        self.recipients.iter().fold(encryptor, Encryptor::recipient)
    }

    pub fn with_passphrase(&self, encryptor: Encryptor) -> Encryptor {
        self.passphrase.iter().fold(encryptor, |all, source| all.passphrase_from(source.clone()))
    }

    /// What needs no person comes first.
    pub fn unlocker(&self, decryptor: Decryptor) -> Unlocker {
        let passphrase = self.passphrase.clone();
        let prompts = |source: &&Arc<PassphraseInput>| matches!(source.origin, Origin::Prompt);
        let (typed, at_hand): (Vec<_>, Vec<_>) = passphrase.iter().partition(prompts);
        let add = |decryptor: Decryptor, source: &Arc<PassphraseInput>| {
            decryptor.passphrase_from(source.clone())
        };
        let keys = self.unlocker_of_keys(at_hand.into_iter().fold(decryptor, add));
        Unlocker { decryptor: typed.into_iter().fold(keys.decryptor, add), passphrase, ..keys }
    }

    /// Native keys come first. A protected key file may hold both kinds, and so has two turns.
    fn unlocker_of_keys(&self, decryptor: Decryptor) -> Unlocker {
        let mut decryptor = decryptor.plugins(self.plugins.clone());
        for is_plugin in [false, true] {
            let keys = self.keys.iter().filter(|key| self::is_plugin(key) == is_plugin);
            decryptor = keys.fold(decryptor, Decryptor::key);
            for of in self.protected.iter().cloned() {
                decryptor = decryptor.keys_from(Arc::new(Share { of, is_plugin }));
            }
        }
        let has_keys = !(self.keys.is_empty() && self.protected.is_empty());
        Unlocker {
            decryptor,
            has_keys,
            has_plugin: self.keys.iter().any(is_plugin),
            passphrase: None,
        }
    }

    /// `decryptor` with only `key`, which is one of these.
    pub fn trying(&self, key: &SecretKey, decryptor: Decryptor) -> Decryptor {
        decryptor.plugins(self.plugins.clone()).key(key)
    }

    /// The variables that hold a secret, which other programs have no business seeing.
    pub fn secret_variables(&self) -> impl Iterator<Item = &OsStr> {
        let fixed = [passphrase::ENV, protected::ENV].map(OsStr::new);
        self.variables.iter().map(OsString::as_os_str).chain(fixed)
    }
}

/// A decryptor, and the hints for a file that it cannot open.
pub(crate) struct Unlocker {
    decryptor: Decryptor,
    has_keys: bool,
    has_plugin: bool,
    passphrase: Option<Arc<PassphraseInput>>,
}

impl Unlocker {
    pub fn decryptor(&self) -> &Decryptor {
        &self.decryptor
    }

    pub fn unlock(&self, file: &mut EncryptedFile) -> Result<()> {
        let refusal = match file.unlock(&self.decryptor) {
            Err(refusal @ Error::WrongKey(_)) => Failure::of(refusal),
            outcome => return Ok(outcome?),
        };
        let slots = || file.headers().iter().flat_map(|header| header.slots());
        let has = |kind| slots().any(|slot| slot.slot_type() == Some(kind));
        Err(match has(SlotType::Passphrase) {
            true if self.passphrase.is_none() => refusal.hint("add -p to type its passphrase"),
            true => self.with_oddity(refusal),
            false if !self.has_keys => refusal.hint("name the key file with -k"),
            false if self.has_plugin && slots().any(|slot| matches!(slot.type_number(), 3 | 4)) => {
                refusal.hint(
                    "a plugin cannot open a slot that release 0.1 made for an age1… or age1pq1… key; someone who can open the file can renew that slot with `aegisx rekey --add`",
                )
            }
            false => refusal,
        }
        .into())
    }

    fn with_oddity(&self, refusal: Failure) -> Failure {
        match self.passphrase.as_ref().and_then(|passphrase| passphrase.oddity()) {
            Some(oddity) => refusal.hint(format!("the passphrase {oddity}, and that counts")),
            None => refusal,
        }
    }

    /// For each slot of the file's header, whether these credentials open it.
    pub fn opened_slots(&self, file: &mut EncryptedFile) -> Result<Vec<bool>> {
        let opened = file.slots_opened_by(&self.decryptor)?;
        let slots = file.header().slots().iter().zip(&opened);
        let passphrases: Vec<_> = slots.filter(|(slot, _)| slot.cost().is_some()).collect();
        // One that opens nothing was mistyped, and the slot that it was meant for would stay.
        if self.passphrase.is_some()
            && !passphrases.is_empty()
            && !passphrases.iter().any(|slot| *slot.1)
        {
            return Err(self
                .with_oddity(Failure::of(Error::WrongKey("wrong passphrase".into())))
                .into());
        }
        Ok(opened)
    }
}

pub(crate) fn is_plugin(key: &SecretKey) -> bool {
    key.key_type() == KeyType::Plugin
}

fn passphrase_origin(
    flags: &CredentialFlags,
    files: &mut CredentialFiles,
) -> Result<Option<Origin>> {
    let names_a_key = [&flags.keys, &flags.recipient_files].iter().any(|paths| !paths.is_empty())
        || [&flags.key_variables, &flags.key_commands, &flags.recipients]
            .iter()
            .any(|words| !words.is_empty());
    Ok(Some(if let Some(path) = &flags.passphrase_file {
        let (name, file) = files.open(path)?;
        Origin::File { name, file }
    } else if let Some(descriptor) = flags.passphrase_fd {
        let name = format!("descriptor {descriptor}");
        let file = sys::inherited(descriptor).context(name.clone())?;
        files.record(&file, None, descriptor == 0).context(name.clone())?;
        Origin::File { name, file }
    } else if let Some(variable) = &flags.passphrase_env {
        Origin::Env(variable.clone())
    } else if let Some(command) = &flags.passphrase_command {
        Origin::Command(command.clone())
    } else if flags.prompt {
        Origin::Prompt
    } else if names_a_key {
        return Ok(None);
    } else if !flags.is_new && std::env::var_os(passphrase::ENV).is_some() {
        Origin::Env(passphrase::ENV.into())
    } else {
        Origin::Prompt
    }))
}

fn parse_recipient(text: &OsString) -> Result<Recipient> {
    let lossy = text.to_string_lossy();
    lossy.parse().map_err(|error: Error| match Failure::of(error) {
        failure if Path::new(text).is_file() => {
            failure.hint("-r takes the key itself; -R takes a file of them").into()
        }
        failure if Path::new(text).is_dir() => failure
            .hint("-r takes a public key; for a folder, use `aegisx pack` or --recursive")
            .into(),
        failure if looks_secret(&lossy) => {
            failure.hint("`aegisx keygen -y FILE` prints the public key of a key file").into()
        }
        failure => failure.into(),
    })
}

/// Whether `text` could be a secret key in any form, even a mistyped one.
fn looks_secret(text: &str) -> bool {
    SecretKey::appears_in(text) || text.parse::<SecretKey>().is_ok()
}

struct CredentialFiles {
    ids: Vec<Identity>,
    stdin_is_data: bool,
}

impl CredentialFiles {
    fn parse_all<K>(
        &mut self,
        paths: &[PathBuf],
        read: impl Fn(&str, &File) -> crate::error::Result<Vec<K>>,
    ) -> Result<Vec<K>> {
        let mut all = Vec::new();
        for path in paths {
            let (name, file) = self.open(path)?;
            all.extend(read(&name, &file).context(name)?);
        }
        Ok(all)
    }

    fn open(&mut self, path: &Path) -> Result<(String, File)> {
        let is_stdin = path == Path::new("-");
        let name = if is_stdin { "stdin".to_owned() } else { show(path) };
        let file = if is_stdin { sys::stdin() } else { File::open(path) }.map_err(|error| {
            let text = path.to_string_lossy();
            if looks_secret(&text) {
                Failure::new(format!(
                    "{HIDDEN_KEY}: this flag takes the name of a file, not the key itself"
                ))
            } else if text.parse::<Recipient>().is_ok() {
                Failure::new("this flag takes the name of a file, not a public key")
                    .hint("to encrypt to a public key, use -r")
            } else {
                Failure::of(anyhow::Error::new(error).context(name.clone()))
            }
        })?;
        self.record(&file, (!is_stdin).then_some(path), paths::is_stdin(path))
            .context(name.clone())?;
        Ok((name, file))
    }

    fn record(&mut self, file: &File, path: Option<&Path>, is_stdin: bool) -> Result<()> {
        let metadata = sys::metadata_of(file)?;
        let id = FileId::of(&metadata);
        // Under another name, a regular file has its own position, but a pipe's bytes come once.
        let is_stdin_pipe = || -> Result<bool> {
            Ok(!metadata.is_file()
                && id.is_some()
                && id == FileId::of(&sys::metadata_of(&sys::stdin()?)?))
        };
        if self.stdin_is_data && (is_stdin || is_stdin_pipe()?) {
            return Err(Failure::usage("stdin cannot carry both a credential and the data").into());
        }
        self.ids.push(
            path.map_or_else(|| Identity::of(file), |path| Ok(Identity::at(path, &metadata)))?,
        );
        Ok(())
    }
}
