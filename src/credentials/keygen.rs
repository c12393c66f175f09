//! Writes a new key file, or the public keys of an existing one. Neither ever replaces a file.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result};
use zeroize::Zeroizing;

use super::default_key::DefaultKey;
use super::loaded::Credentials;
use super::options::CredentialOptions;
use super::plugins::is_plugin;
use crate::encryptor::Encryptor;
use crate::fs::output::{Content, Output, OutputOptions, Outputs, Target};
use crate::fs::paths::{descriptor_behind, folder_of};
use crate::fs::staged::Durability;
use crate::keys::{KeyType, Recipient, SecretKey};
use crate::report::Reporter;
use crate::report::failure::Failure;
use crate::report::names::show;
use crate::sys;

/// More than any key file takes, so that its buffer is never moved and left unwiped.
const KEY_FILE_CAPACITY: usize = 4096;

/// The passphrase that protects a new key file.
pub(crate) struct Protection {
    pub passphrase: CredentialOptions,
    /// An encryptor with the Argon2 cost to use, and no credential.
    pub settings: Encryptor,
}

/// Generates a key and writes it to `target`. Returns its public half, unless it is symmetric.
pub(crate) fn write_new_key(
    key_type: KeyType,
    protection: Option<Protection>,
    target: &Target,
    reporter: &Reporter,
) -> Result<Option<Recipient>> {
    make_folder_of_default_key(target)?;
    let mut outputs = outputs_for(target, reporter)?;
    let mut protector = None;
    if let Some(Protection { passphrase, settings }) = protection {
        let credentials = Credentials::load(&passphrase, false, reporter)?;
        outputs.protect(&credentials.files, "the passphrase file");
        protector = Some((credentials, settings));
    }
    let output = outputs.open(target, Content::Secret).context(target.name())?;
    if output.staged().is_none() {
        output.file().map_or(Ok(()), |file| keep_private(file, reporter)).context(target.name())?;
    }

    let key = SecretKey::generate(key_type)?;
    let mut text = key_file(&key)?;
    if let Some((mut credentials, settings)) = protector {
        let mut armor = Zeroizing::new(Vec::new());
        credentials.encryptor(settings.armor(true))?.encrypt(&text[..], &mut *armor, drop)?;
        text = armor;
    }
    commit(&text, output, &outputs).context(target.name())?;
    Ok(key.recipient())
}

/// Writes the public keys of the key file at `path`, one a line. `options` say how to open it if
/// it is protected.
pub(crate) fn write_public_keys(
    path: &Path,
    options: CredentialOptions,
    target: &Target,
    reporter: &Reporter,
) -> Result<()> {
    let mut outputs = outputs_for(target, reporter)?;
    let options = CredentialOptions { keys: vec![path.into()], ..options };
    let mut credentials = Credentials::load(&options, false, reporter)?;
    outputs.protect(&credentials.files, "the key file");
    let output = outputs.open(target, Content::Text).context(target.name())?;
    let lines = public_keys(path, &mut credentials)?;
    commit(lines.as_bytes(), output, &outputs).context(target.name())
}

/// A new user has no folder for the default key yet. Any other missing folder may be a typo.
fn make_folder_of_default_key(target: &Target) -> Result<()> {
    let Target::Named(path) = target else { return Ok(()) };
    let absolute = |path: &Path| std::path::absolute(path).ok();
    if DefaultKey::place().is_some_and(|default| absolute(&default.path) == absolute(path)) {
        let mut builder = std::fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(folder_of(path)).context(show(folder_of(path)))?;
    }
    Ok(())
}

fn outputs_for(target: &Target, reporter: &Reporter) -> Result<Outputs> {
    if let Target::Named(path) = target
        && path.is_file()
        && descriptor_behind(path).is_none()
    {
        return Err(Failure::new(format!("{}: already exists", show(path)))
            .hint("keygen never replaces a file; choose another name")
            .into());
    }
    // A key that a power cut loses takes every file made for it along.
    let options = OutputOptions { durability: Durability::SyncedIfPossible, ..Default::default() };
    Ok(Outputs::new(options, reporter))
}

fn commit(text: &[u8], mut output: Output, outputs: &Outputs) -> Result<()> {
    output.sink().put(&[text])?;
    output.sink().finish()?;
    outputs.commit(output)
}

/// Hides from other users a file that the shell has made, as in `keygen > key`.
fn keep_private(file: &File, reporter: &Reporter) -> Result<()> {
    if !sys::metadata_of(file).is_ok_and(|it| it.is_file()) || sys::make_private(file) {
        return Ok(());
    }
    if sys::others_can_read(file) && !sys::is_own(file) {
        return Err(Failure::new("others can read it, and its mode cannot be changed")
            .hint("name a new file with -o")
            .into());
    }
    reporter.warn("this file system ignores mode 0600, so others may be able to read the key");
    Ok(())
}

fn key_file(key: &SecretKey) -> Result<Zeroizing<Vec<u8>>> {
    let mut text = Zeroizing::new(Vec::with_capacity(KEY_FILE_CAPACITY));
    if let Some(recipient) = key.recipient() {
        text.extend(format!("# public key: {recipient}\n").bytes());
    }
    key.write_to(&mut *text)?;
    Ok(text)
}

fn public_keys(path: &Path, credentials: &mut Credentials) -> Result<String> {
    credentials.open_protected()?;
    let halves = credentials.keys.iter().filter_map(SecretKey::recipient);
    let recipients = halves.chain(credentials.recipients.keys.iter().cloned());
    let lines: String = recipients.map(|recipient| format!("{recipient}\n")).collect();
    if credentials.keys.iter().any(is_plugin) {
        return Err(Failure::new(format!(
            "{}: only an age plugin knows the public key of its identity",
            show(path)
        ))
        .hint("a comment in the file usually gives it; or encrypt with the identity by -k")
        .into());
    }
    if lines.is_empty() {
        return Err(Failure::new(format!("{}: a symmetric key has no public key", show(path)))
            .hint("encrypt with it by -k")
            .into());
    }
    Ok(lines)
}
