//! `aegisx keygen`

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::Path;

use anyhow::{Context, Result};
use zeroize::Zeroizing;

use crate::cli::args::{KeyKind, Keygen, Speed};
use crate::credentials::{Credentials, is_plugin};
use crate::fs::output::{Content, Outputs, Target};
use crate::fs::paths::descriptor_behind;
use crate::fs::staged::Durability;
use crate::keys::{KeyType, Recipient, SecretKey};
use crate::report::Reporter;
use crate::report::failure::Failure;
use crate::report::names::show;
use crate::sys;

/// More than any key file takes, so that its buffer is never moved and left unwiped.
const KEY_FILE_CAPACITY: usize = 4096;
/// A longer public key would fill the screen.
const SHOWN_KEY_LEN: usize = 100;

pub(super) fn run(args: &Keygen, reporter: &Reporter) -> Result<()> {
    let target = args.output.as_deref().map_or(Target::Stdout { asked: false }, Target::from_flag);
    if let Target::Named(path) = &target
        && path.is_file()
        && descriptor_behind(path).is_none()
    {
        return Err(Failure::new(format!("{}: already exists", show(path)))
            .hint("keygen never replaces a file; choose another name")
            .into());
    }
    // A key that a power cut loses takes every file made for it along.
    let mut outputs = Outputs::new(Durability::SyncedIfPossible, reporter);
    let flags = args.credential_flags();
    let mut credentials = flags.map(|it| Credentials::load(&it, false, reporter)).transpose()?;
    if let Some(credentials) = &credentials {
        let what = if args.public_of.is_some() { "the key file" } else { "the passphrase file" };
        outputs.protect(&credentials.files, what);
    }
    let content = if args.public_of.is_some() { Content::Text } else { Content::Secret };
    let mut output = outputs.open(&target, content).context(target.name())?;
    if content == Content::Secret && output.staged().is_none() {
        keep_private(output.file(), reporter).context(target.name())?;
    }

    let (text, new_key) = match (&args.public_of, &mut credentials) {
        (Some(path), Some(credentials)) => (public_keys(path, credentials)?, None),
        (_, protection) => {
            let key = generate(args.kind)?;
            let text = key_file(&key)?;
            match protection {
                Some(protection) => (protect(&text, protection, args, reporter)?, Some(key)),
                None => (text, Some(key)),
            }
        }
    };
    let sink = output.sink();
    sink.put(&[&text]).and_then(|()| sink.finish()).context(target.name())?;
    outputs.commit(output).context(target.name())?;

    if let Target::Named(path) = &target
        && let Some(recipient) = new_key.as_ref().and_then(SecretKey::recipient)
        && io::stderr().is_terminal()
    {
        introduce(&recipient, path, reporter);
    }
    Ok(())
}

/// For a file that the shell has made, as in `keygen > key`.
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

fn generate(kind: KeyKind) -> crate::error::Result<SecretKey> {
    SecretKey::generate(match kind {
        KeyKind::Pq => KeyType::PostQuantum,
        KeyKind::X25519 => KeyType::X25519,
        KeyKind::Symmetric => KeyType::Symmetric,
    })
}

fn key_file(key: &SecretKey) -> Result<Zeroizing<Vec<u8>>> {
    let mut text = Zeroizing::new(Vec::with_capacity(KEY_FILE_CAPACITY));
    if let Some(recipient) = key.recipient() {
        text.extend(format!("# public key: {recipient}\n").bytes());
    }
    key.write_to(&mut *text)?;
    Ok(text)
}

fn protect(
    text: &[u8],
    passphrase: &mut Credentials,
    args: &Keygen,
    reporter: &Reporter,
) -> Result<Zeroizing<Vec<u8>>> {
    let setup = Speed::default().setup(args.kdf_limit, reporter)?;
    let encryptor = passphrase.encryptor(setup.encryptor(args.kdf.cost()).armor(true))?;
    let mut armor = Zeroizing::new(Vec::new());
    encryptor.encrypt(text, &mut *armor, drop)?;
    Ok(armor)
}

fn introduce(recipient: &Recipient, path: &Path, reporter: &Reporter) {
    match recipient.to_string() {
        key if key.len() <= SHOWN_KEY_LEN => reporter.note(format_args!("public key: {key}")),
        key => reporter.note(format_args!(
            "the public key has {} characters; `aegisx keygen -y {}` prints it",
            key.len(),
            show(path)
        )),
    }
}

fn public_keys(path: &Path, credentials: &mut Credentials) -> Result<Zeroizing<Vec<u8>>> {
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
    Ok(Zeroizing::new(lines.into_bytes()))
}
